//! Launches PTX on an NVIDIA card. The driver is loaded when it is first needed.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DriverError, result, sys};
use stepwell_device::{Buffer, Launch, Stats};

use crate::{Error, ptx};

/// The stack of a thread whose program can recurse or allocate at run time.
const STACK_BYTES: usize = 64 << 10;
/// The launches that are timed after the one whose results are kept.
const TIMED_LAUNCHES: usize = 101;

/// Names the step at which the driver failed.
fn during(step: &'static str) -> impl Fn(DriverError) -> String {
    move |error| {
        let cause = error.error_string().map(CStr::to_string_lossy).unwrap_or_default();
        format!("CUDA cannot {step}: {cause} ({:?})", error.0)
    }
}

struct Module(sys::CUmodule);

impl Module {
    fn compile(ptx: &str) -> Result<Self, String> {
        use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        let text = CString::new(ptx).map_err(|_| "the PTX contains a zero byte")?;
        let (mut module, mut log) = (std::ptr::null_mut(), vec![0u8; 1 << 14]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), std::ptr::without_provenance_mut(log.len())];
        // SAFETY: the text ends in a zero, and the log has the size that the options give.
        let status = unsafe {
            sys::cuModuleLoadDataEx(&mut module, text.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        };
        status.result().map(|()| Self(module)).map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            format!("{}\n{log}", during("compile the PTX")(error))
        })
    }

    fn kernel(&self, launch: &Launch) -> Result<sys::CUfunction, String> {
        use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as DYNAMIC_SHARED;
        let name = CString::new(launch.kernel.as_str()).map_err(|_| "the kernel's name contains a zero byte")?;
        // SAFETY: the module is loaded, and the function comes from it.
        unsafe {
            let kernel = result::module::get_function(self.0, name).map_err(during("find the kernel"))?;
            // A kernel must opt in to more than 48 KiB.
            result::function::set_function_attribute(kernel, DYNAMIC_SHARED, launch.shared_bytes as i32)
                .map_err(during("reserve the shared memory"))?;
            Ok(kernel)
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and nothing uses it afterwards.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

fn upload(stream: &Arc<CudaStream>, buffers: &[Buffer<'_>], copies: &mut [CudaSlice<u8>]) -> Result<(), String> {
    let mut pairs = buffers.iter().zip(copies).filter(|(buffer, _)| !buffer.bytes.is_empty());
    pairs.try_for_each(|(buffer, copy)| stream.memcpy_htod(&*buffer.bytes, copy)).map_err(during("fill a buffer"))
}

pub(crate) fn run(text: &str, launch: &Launch, buffers: &mut [Buffer<'_>]) -> Result<Stats, Error> {
    let outline = ptx::outline(text, launch)?;
    // SAFETY: this only tries to open the driver's library.
    if !unsafe { sys::is_culib_present() } {
        return Err("no NVIDIA driver is installed: the CUDA library cannot be loaded".to_owned().into());
    }
    let context = CudaContext::new(0).map_err(during("open the first card"))?;
    if outline.needs_stack {
        result::ctx::set_limit(sys::CUlimit::CU_LIMIT_STACK_SIZE, STACK_BYTES).map_err(during("reserve the stack"))?;
    }
    let (stream, module) = (context.default_stream(), Module::compile(text)?);
    let kernel = module.kernel(launch)?;
    let copies = buffers.iter().map(|buffer| stream.alloc_zeros::<u8>(buffer.bytes.len().max(1)));
    let mut copies = copies.collect::<Result<Vec<_>, _>>().map_err(during("allocate a buffer"))?;
    let addresses: Vec<u64> = copies.iter().map(|copy| copy.device_ptr(&stream).0).collect();
    let mut arguments = launch.arguments(&outline.parameter_sizes, &addresses)?;
    let mut pointers: Vec<*mut c_void> = arguments.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()).collect();

    // Each launch starts from the same buffers, since a kernel's work may depend on what it overwrites.
    let mut timed_launch = |copies: &mut [CudaSlice<u8>]| -> Result<f32, String> {
        upload(&stream, buffers, copies)?;
        let mark = || stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT)).map_err(during("run the kernel"));
        let (start, grid, block) = (mark()?, launch.grid.into(), launch.block.into());
        // SAFETY: there is one pointer for each of the kernel's parameters, to as many bytes as it has.
        unsafe { result::launch_kernel(kernel, grid, block, launch.shared_bytes, stream.cu_stream(), &mut pointers) }
            .map_err(during("launch the kernel"))?;
        start.elapsed_ms(&mark()?).map_err(during("run the kernel"))
    };
    timed_launch(&mut copies)?;
    let results = copies.iter().map(|copy| stream.clone_dtoh(copy));
    let results = results.collect::<Result<Vec<_>, _>>().map_err(during("read a buffer"))?;
    let mut times = (0..TIMED_LAUNCHES).map(|_| timed_launch(&mut copies)).collect::<Result<Vec<_>, _>>()?;
    // The host delays many launches by microseconds, so a low quantile is steadier than the median.
    times.sort_by(f32::total_cmp);
    for (buffer, result) in buffers.iter_mut().zip(results) {
        buffer.bytes.copy_from_slice(&result[..buffer.bytes.len()]);
    }
    Ok(Stats { microseconds: Some(f64::from(times[TIMED_LAUNCHES / 10]) * 1e3), ..Stats::default() })
}
