"""Makes tinygrad 0.14's AMD LLVM renderer compile with stepwell: `stepwell.tinygrad.enable()`."""

from tinygrad.device import CompileError, Compiler
from tinygrad.runtime.support import compiler_llvm

import stepwell


class StepwellCompiler(Compiler):  # type: ignore[misc]
    """Turns the renderer's LLVM IR into the relocatable object that tinygrad loads."""

    def __init__(self, arch: str) -> None:
        self.arch = arch
        super().__init__(f"compile_stepwell_{stepwell.__version__.replace('.', '_')}_{arch}")

    def __reduce__(self) -> tuple[type["StepwellCompiler"], tuple[str]]:
        return StepwellCompiler, (self.arch,)

    def compile(self, src: str) -> bytes:
        try:
            return stepwell.compile(src, cpu=self.arch, filetype="obj", name="<tinygrad>").code
        except stepwell.CompileError as error:
            raise CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        compiler_llvm.amdgpu_disassemble(lib)


_LLVM_COMPILER = compiler_llvm.AMDLLVMCompiler


def enable() -> None:
    """The renderers that tinygrad makes from now on use stepwell. Call it before the first use of the device."""
    compiler_llvm.AMDLLVMCompiler = StepwellCompiler


def disable() -> None:
    """The renderers that tinygrad makes from now on use LLVM again."""
    compiler_llvm.AMDLLVMCompiler = _LLVM_COMPILER
