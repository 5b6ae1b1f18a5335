"""Compiling text."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from stepwell import _native


class CompileError(Exception):
    """Why an input was refused. It prints as `FILE:LINE:COL: error: ...`, with the source line."""

    file: str | None
    line: int | None
    column: int | None

    def __init__(self, diagnostic: str, message: str, place: tuple[str, int, int] | None) -> None:
        super().__init__(diagnostic, message, place)
        self.diagnostic = diagnostic
        self.message = message
        self.file, self.line, self.column = place or (None, None, None)

    def __str__(self) -> str:
        return self.diagnostic


class Kernel(NamedTuple):
    """What a launch needs. Registers are `None` for PTX, where they are up to NVIDIA's assembler."""

    name: str
    arguments: list[tuple[int, int]]
    """The offset and the size of each parameter."""
    shared_bytes: int
    private_bytes: int
    vector_registers: int | None
    scalar_registers: int | None


class Program(NamedTuple):
    """A compiled module."""

    code: bytes
    kernels: list[Kernel]


_compiler = lru_cache(maxsize=32)(_native.Compiler)


def compile(
    text: str | bytes,
    *,
    cpu: str,
    filetype: Literal["asm", "obj", "hsaco"] | None = None,
    name: str = "<source>",
    features: Sequence[str] = (),
    optimize: bool = True,
    contract_fast: bool = False,
    short_pointers: bool = False,
    threads: int = 1,
) -> Program:
    """Compiles LLVM IR or MLIR, without holding the GIL.

    The code is what the driver for `cpu` loads, PTX or a code object, unless `filetype` asks for another form.
    `name` is what errors call the text. The other options are those of `stepwell-llc`.
    """
    listed = tuple(features.split(",") if isinstance(features, str) else features)
    compiler = _compiler(cpu, filetype, listed, optimize, contract_fast, short_pointers, threads)
    code, kernels = compiler.compile(name, text.encode() if isinstance(text, str) else text)
    return Program(code, [Kernel(*kernel) for kernel in kernels])
