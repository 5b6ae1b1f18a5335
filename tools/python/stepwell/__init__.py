"""A GPU compiler back end without LLVM: from LLVM IR or MLIR to PTX and AMDGPU code objects."""

from stepwell._compile import CompileError, Kernel, Program, compile
from stepwell._native import VERSION as __version__
from stepwell._run import RunError, Stats, run

__all__ = ["CompileError", "Kernel", "Program", "RunError", "Stats", "__version__", "compile", "run"]
