//! The C interface. No panic leaves it: one becomes an error like any other.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use stepwell::{Compiler, FileType, OptLevel, Output, Settings};

/// What to compile for. All but `cpu` may be zero.
#[repr(C)]
pub struct StepwellSettings {
    /// The processor, such as "sm_90" or "gfx942".
    pub cpu: *const c_char,
    /// Features with commas between them, such as "+ptx87"; or NULL.
    pub features: *const c_char,
    /// How many threads compile functions; 0 and 1 both mean the caller's alone.
    pub threads: u32,
    /// Give AMDGPU assembly in place of a loadable code object. NVIDIA targets always give PTX.
    pub assembly: bool,
    /// Do only what lowering needs.
    pub no_optimization: bool,
    /// Fuse multiplies and adds even without the `contract` flag.
    pub contract_fast: bool,
    /// Give NVPTX pointers into shared, constant and local memory 32 bits.
    pub short_pointers: bool,
}

/// A compiler for one set of settings. Several threads may use it at once.
pub struct StepwellCompiler(Result<Compiler, String>);

/// Where a parameter lies among a kernel's arguments.
#[repr(C)]
pub struct StepwellArgument {
    /// Its first byte.
    pub offset: u32,
    /// Its bytes.
    pub size: u32,
}

/// What a host needs to launch a kernel.
#[repr(C)]
pub struct StepwellKernel {
    /// Its name.
    pub name: *const c_char,
    /// Its parameters.
    pub arguments: *const StepwellArgument,
    /// The number of its parameters.
    pub argument_count: usize,
    /// The bytes of shared memory that it declares.
    pub shared_bytes: u32,
    /// The bytes of private memory of one thread.
    pub private_bytes: u32,
    /// Its vector registers; 0 for PTX, where they are up to NVIDIA's assembler.
    pub vector_registers: u32,
    /// Its scalar registers; 0 for PTX.
    pub scalar_registers: u32,
}

/// The outcome of a compilation. All that it points to lives until `stepwell_result_free`.
#[repr(C)]
pub struct StepwellResult {
    /// NULL on success, and else "FILE:LINE:COL: error: ..." with the source line.
    pub error: *const c_char,
    /// The code. A zero byte follows it, so PTX is also a C string.
    pub code: *const u8,
    /// The bytes of the code.
    pub code_size: usize,
    /// The kernels in the code.
    pub kernels: *const StepwellKernel,
    /// The number of kernels.
    pub kernel_count: usize,
}

/// A result, followed by the memory that it points into.
#[repr(C)]
struct Owned {
    result: StepwellResult,
    error: Option<CString>,
    code: Vec<u8>,
    kernels: Vec<StepwellKernel>,
    kernel_parts: Vec<(CString, Vec<StepwellArgument>)>,
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl Owned {
    fn new(outcome: Result<Output, String>) -> Self {
        let error = outcome.as_ref().err().map(|error| c_string(error));
        let Output { bytes: mut code, kernels } = outcome.unwrap_or_default();
        code.push(0);
        let parts = |kernel: &stepwell::Kernel| {
            let arguments = kernel
                .arguments
                .iter()
                .map(|argument| StepwellArgument { offset: argument.offset, size: argument.size });
            (c_string(&kernel.name), arguments.collect::<Vec<_>>())
        };
        let kernel_parts: Vec<_> = kernels.iter().map(parts).collect();
        let describe = |(kernel, (name, arguments)): (&stepwell::Kernel, &(CString, Vec<_>))| StepwellKernel {
            name: name.as_ptr(),
            arguments: arguments.as_ptr(),
            argument_count: arguments.len(),
            shared_bytes: kernel.shared_bytes,
            private_bytes: kernel.private_bytes,
            vector_registers: kernel.vector_registers.unwrap_or(0),
            scalar_registers: kernel.scalar_registers.unwrap_or(0),
        };
        let kernels: Vec<_> = kernels.iter().zip(&kernel_parts).map(describe).collect();
        let result = StepwellResult {
            error: error.as_ref().map_or(std::ptr::null(), |error| error.as_ptr()),
            code: code.as_ptr(),
            code_size: code.len() - 1,
            kernels: kernels.as_ptr(),
            kernel_count: kernels.len(),
        };
        Self { result, error, code, kernels, kernel_parts }
    }
}

fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("error: a fault in stepwell stopped the compilation".to_owned()))
}

/// # Safety
/// `pointer` is NULL or a C string.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}

/// Makes a compiler, and never gives NULL. If the settings are wrong, each compilation says so.
///
/// # Safety
/// `settings` is NULL or points to settings whose strings are NULL or C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stepwell_compiler_new(settings: *const StepwellSettings) -> *mut StepwellCompiler {
    let compiler = guarded(|| {
        let given = unsafe { settings.as_ref() }.ok_or("error: the settings are NULL")?;
        let mut settings = Settings::for_cpu(&unsafe { text(given.cpu) }.ok_or("error: the settings name no `cpu`")?);
        let features = unsafe { text(given.features) }.unwrap_or_default();
        settings.features = features.split_terminator(',').map(str::to_owned).collect();
        (settings.threads, settings.short_pointers) = (given.threads as usize, given.short_pointers);
        settings.options.contract_fast = given.contract_fast;
        settings.options.opt_level = if given.no_optimization { OptLevel::None } else { OptLevel::Full };
        settings.file_type = if given.assembly { FileType::Assembly } else { settings.file_type };
        Compiler::new(settings).map_err(|error| error.to_string())
    });
    Box::into_raw(Box::new(StepwellCompiler(compiler)))
}

/// Frees a compiler. Its results stay valid.
///
/// # Safety
/// `compiler` is NULL, or came from `stepwell_compiler_new` and is not in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stepwell_compiler_free(compiler: *mut StepwellCompiler) {
    drop((!compiler.is_null()).then(|| unsafe { Box::from_raw(compiler) }));
}

/// Compiles LLVM IR or MLIR text, and never gives NULL. `name` is what errors call the text, or NULL.
///
/// # Safety
/// `compiler` is NULL or a live compiler, `name` is NULL or a C string, and `source` is NULL or points to `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stepwell_compile(
    compiler: *const StepwellCompiler,
    name: *const c_char,
    source: *const c_char,
    size: usize,
) -> *mut StepwellResult {
    let outcome = guarded(|| {
        let compiler = unsafe { compiler.as_ref() }.ok_or("error: the compiler is NULL")?.0.as_ref()?;
        let bytes = (!source.is_null()).then(|| unsafe { std::slice::from_raw_parts(source.cast(), size) });
        let name = unsafe { text(name) }.unwrap_or_else(|| "<source>".to_owned());
        let source = compiler.decode(&name, bytes.ok_or("error: the source is NULL")?);
        source.and_then(|source| compiler.compile(source)).map_err(|error| error.to_string())
    });
    Box::into_raw(Box::new(Owned::new(outcome))).cast()
}

/// Frees a result.
///
/// # Safety
/// `result` is NULL, or came from `stepwell_compile` and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stepwell_result_free(result: *mut StepwellResult) {
    drop((!result.is_null()).then(|| unsafe { Box::from_raw(result.cast::<Owned>()) }));
}
