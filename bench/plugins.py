"""Times whole compilations in Triton and tinygrad, with LLVM and with stepwell. It needs a release build of the package.

The kernels are those of the package's tests. Each figure is the least CPU time of five, child processes included.
"""

import os
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

sys.path.append(str(Path(__file__).parent.parent / "tools" / "python" / "tests"))
os.environ.update(TRITON_ALWAYS_COMPILE="1", CCACHE="0", DEV="NULL")

import stepwell.tinygrad
import stepwell.triton
import test_tinygrad
import test_triton
import triton


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def compare(label: str, plugin: ModuleType, work: Callable[..., object], *args: object) -> None:
    def once(switch: Callable[[], None]) -> float:
        switch()
        start = cpu_seconds()
        work(*args)
        return cpu_seconds() - start

    llvm, ours = (min(once(switch) for _ in range(5)) for switch in (plugin.disable, plugin.enable))
    print(f"| {label} | {llvm * 1e3:.0f} ms | {ours * 1e3:.0f} ms |")


def with_tinygrad(name: str) -> None:
    renderer = test_tinygrad.AMDLLVMRenderer(test_tinygrad.Target("AMD", "LLVM", "gfx942"))
    test_tinygrad.do_to_program(test_tinygrad.kernel_of(test_tinygrad.PROGRAMS[name][0]), renderer)


with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
    for name, source in test_triton.SOURCES.items():
        for target in test_triton.TARGETS.values():
            compare(f"Triton, {name}, {target.arch}", stepwell.triton, triton.compile, source, target)
for name in test_tinygrad.PROGRAMS:
    compare(f"tinygrad, {name}, gfx942", stepwell.tinygrad, with_tinygrad, name)
