"""Running kernels on NumPy arrays."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwell import _native
from stepwell._compile import Program

Argument = NDArray[Any] | np.generic | bytes | None


class RunError(Exception):
    """Why a launch was refused, or why it stopped."""


class Stats(NamedTuple):
    """What a run measured: instructions on a simulator, cycles on gfx942's, and time on a card."""

    instructions: int
    cycles: int | None
    microseconds: float | None


def _axes(size: int | Sequence[int]) -> list[int]:
    sizes = list(size) if isinstance(size, Sequence) else [size]
    if not 1 <= len(sizes) <= 3 or not all(0 < n < 2**32 for n in sizes):
        raise ValueError(f"{size} is not one to three positive sizes")
    return sizes + [1] * (3 - len(sizes))


def _buffer(position: int, array: NDArray[Any], buffers: list[NDArray[Any]]) -> tuple[int, int]:
    """The buffer that holds an array, and the array's offset. Views of one array share one, as they share memory."""
    if not array.flags.c_contiguous or array.dtype.hasobject:
        raise ValueError(f"argument {position} must be a C-contiguous array of numbers")
    whole = array.base if isinstance(array.base, np.ndarray) and array.base.flags.c_contiguous else array
    index = next((i for i, known in enumerate(buffers) if known is whole), len(buffers))
    if index == len(buffers):
        if any(np.may_share_memory(whole, known) for known in buffers):
            raise ValueError(f"argument {position} overlaps another, but is not a view of the same array")
        buffers.append(whole)
    return index, array.ctypes.data - whole.ctypes.data


def run(
    program: Program | bytes | str,
    args: Sequence[Argument],
    *,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    kernel: str | None = None,
    shared_bytes: int = 0,
    device: Literal["sim", "cuda"] = "sim",
) -> Stats:
    """Runs a kernel of PTX or of a gfx942 code object, and updates the arrays among `args` in place.

    A scalar is a NumPy one, such as `np.int32(5)`, a struct is its bytes, and a null pointer is `None`.
    `kernel` can be left out for a `Program` that has only one.
    """
    if device not in ("sim", "cuda"):
        raise ValueError(f"the device is 'sim' or 'cuda', not {device!r}")
    if isinstance(program, Program):
        kernel = kernel or (program.kernels[0].name if len(program.kernels) == 1 else None)
        program = program.code
    if kernel is None:
        raise ValueError("name the kernel to run with `kernel=`")
    buffers: list[NDArray[Any]] = []
    arguments: list[tuple[int, int] | bytes] = []
    for position, value in enumerate(args):
        if isinstance(value, np.ndarray):
            arguments.append(_buffer(position, value, buffers))
        elif isinstance(value, np.generic):
            arguments.append(value.tobytes())
        elif isinstance(value, bytes) or value is None:
            arguments.append(bytes(8) if value is None else value)
        else:
            raise TypeError(f"argument {position} needs a NumPy type, such as np.int32({value!r})")

    code = program.encode() if isinstance(program, str) else program
    named = [(f"array {index}", buffer.tobytes()) for index, buffer in enumerate(buffers)]
    shape = (kernel, _axes(grid), _axes(block), shared_bytes)
    contents, instructions, cycles, microseconds = _native.run(code, shape, arguments, named, device == "cuda")
    changed = [(buffer, new) for buffer, (_, old), new in zip(buffers, named, contents, strict=True) if new != old]
    if not all(buffer.flags.writeable for buffer, _ in changed):
        raise RunError("the kernel wrote to a read-only array")
    for buffer, new in changed:
        buffer[...] = np.frombuffer(new, buffer.dtype).reshape(buffer.shape)
    return Stats(instructions, cycles, microseconds)
