"""Makes Triton 3.7 compile its LLVM IR with stepwell, for NVIDIA and AMD: `stepwell.triton.enable()`."""

from collections.abc import Callable
from typing import Any

from triton import knobs

import stepwell

Stages = dict[str, Callable[[str, dict[str, Any]], str | bytes]]


def _compile(source: str, metadata: dict[str, Any], **options: Any) -> bytes:
    program = stepwell.compile(source, name="<triton>", **options)
    metadata["name"] = program.kernels[0].name
    return program.code


def _replace_nvidia(stages: Stages, capability: int, options: Any) -> None:
    from triton.backends.nvidia.compiler import get_features, sm_arch_from_capability

    stages["ptx"] = lambda source, metadata: _compile(
        source,
        metadata,
        cpu=sm_arch_from_capability(capability),
        features=get_features(options, capability),
        contract_fast=options.enable_fp_fusion,
        short_pointers=True,
    ).decode()


def _replace_amd(stages: Stages, options: Any) -> None:
    settings = {"cpu": options.arch, "contract_fast": options.enable_fp_fusion}
    sources: list[str] = []

    def assembly(source: str, metadata: dict[str, Any]) -> str:
        sources.append(source)
        return _compile(source, metadata, filetype="asm", **settings).decode()

    # stepwell has no assembler, so the code object comes from the LLVM IR too.
    stages["amdgcn"] = assembly
    stages["hsaco"] = lambda _, metadata: _compile(sources.pop(), metadata, filetype="hsaco", **settings)


def _hook(backend: Any = None, stages: Stages | None = None, options: Any = None, *_: Any) -> tuple[str, str]:
    """Triton calls this without arguments for a cache key, and with them to let it change the stages."""
    if stages is not None and "ptx" in stages:
        _replace_nvidia(stages, backend.target.arch, options)
    elif stages is not None and "amdgcn" in stages:
        _replace_amd(stages, options)
    key = f"stepwell-{stepwell.__version__}"
    return key, key


def enable() -> None:
    """Triton uses stepwell for the kernels that it compiles from now on."""
    if knobs.runtime.add_stages_inspection_hook not in (None, _hook):
        raise RuntimeError("another tool has set Triton's `add_stages_inspection_hook`")
    knobs.runtime.add_stages_inspection_hook = _hook


def disable() -> None:
    """Triton uses LLVM again."""
    if knobs.runtime.add_stages_inspection_hook is _hook:
        knobs.runtime.add_stages_inspection_hook = None
