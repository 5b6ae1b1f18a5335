import subprocess

import numpy as np
import pytest
from tinygrad import Tensor
from tinygrad.codegen import do_to_program
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support.elf import elf_loader
from tinygrad.uop.ops import Ops

import stepwell
import stepwell.tinygrad

PROGRAMS = {
    "sigmoid": (lambda a, b: (a * b).sigmoid(), lambda a, b: 1 / (1 + np.exp(-a * b))),
    "matmul": (lambda a, b: a @ b, lambda a, b: a @ b),
    "distance": (lambda a, b: (a - b).square().sum(1).sqrt(), lambda a, b: np.linalg.norm(a - b, axis=1)),
}


def kernel_of(program):
    inputs = [Tensor.empty(64, 64, device="NULL") for _ in range(2)]
    (call,) = [call for call in program(*inputs).schedule_linear().src if call.src[0].op is Ops.SINK]
    return call.src[0]


@pytest.fixture
def renderer():
    stepwell.tinygrad.enable()
    yield AMDLLVMRenderer(Target("AMD", "LLVM", "gfx942"))
    stepwell.tinygrad.disable()


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_tinygrad_loads_is_right(name, renderer, tmp_path):
    program, reference = PROGRAMS[name]
    assert isinstance(renderer.compiler, stepwell.tinygrad.StepwellCompiler)
    renderer.compiler.cachekey = None
    compiled = do_to_program(kernel_of(program), renderer)
    binary, info = compiled.src[-1].arg, compiled.arg

    # tinygrad's loader takes the descriptor from the start of .rodata, and knows only R_AMDGPU_REL64.
    _, sections, relocations = elf_loader(binary)
    assert [section.header.sh_size for section in sections if section.name == ".rodata"] == [64]
    assert {relocation[2] for relocation in relocations} == {5}

    (tmp_path / "k.o").write_bytes(binary)
    subprocess.run(["ld.lld-22", "-shared", "k.o", "-o", "k.hsaco"], cwd=tmp_path, check=True)
    a, b = np.random.default_rng(0).standard_normal((2, 64, 64)).astype(np.float32)
    out = np.zeros_like(reference(a, b))
    code = (tmp_path / "k.hsaco").read_bytes()
    stepwell.run(code, [out, a, b], kernel=info.function_name, grid=info.global_size, block=info.local_size)
    np.testing.assert_allclose(out, reference(a, b), rtol=1e-4, atol=1e-4)
