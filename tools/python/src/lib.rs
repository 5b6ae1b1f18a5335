//! The native part of the Python package. `stepwell/__init__.py` gives it its public shape.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use stepwell::{Error, FileType, OptLevel, Settings};
use stepwell_sim::{Arg, Buffer, Device, Launch};

pyo3::import_exception!(stepwell, CompileError);
pyo3::import_exception!(stepwell, RunError);

fn compile_error(error: Error) -> PyErr {
    let place = error.place().map(|place| (place.file.clone(), place.line, place.column));
    CompileError::new_err((error.to_string(), error.message().to_owned(), place))
}

/// The name, each parameter's offset and size, the bytes of shared and private memory, and the vector and scalar registers.
type Kernel = (String, Vec<(u32, u32)>, u32, u32, Option<u32>, Option<u32>);

#[pyclass(frozen)]
struct Compiler(stepwell::Compiler);

#[pymethods]
impl Compiler {
    #[new]
    fn new(
        cpu: &str,
        filetype: Option<&str>,
        features: Vec<String>,
        optimize: bool,
        contract_fast: bool,
        short_pointers: bool,
        threads: usize,
    ) -> PyResult<Self> {
        let mut settings = Settings { features, short_pointers, threads, ..Settings::for_cpu(cpu) };
        settings.file_type = match filetype {
            None => settings.file_type,
            Some("asm") => FileType::Assembly,
            Some("obj") => FileType::Object,
            Some("hsaco") => FileType::CodeObject,
            Some(other) => {
                return Err(pyo3::exceptions::PyValueError::new_err(format!(
                    "`{other}` is not 'asm', 'obj' or 'hsaco'"
                )));
            }
        };
        settings.options.opt_level = if optimize { OptLevel::Full } else { OptLevel::None };
        settings.options.contract_fast = contract_fast;
        stepwell::Compiler::new(settings).map(Self).map_err(compile_error)
    }

    fn compile<'py>(&self, py: Python<'py>, name: &str, text: &[u8]) -> PyResult<(Bound<'py, PyBytes>, Vec<Kernel>)> {
        let output = py.detach(|| self.0.compile(self.0.decode(name, text)?)).map_err(compile_error)?;
        let describe = |kernel: stepwell::Kernel| {
            let arguments = kernel.arguments.iter().map(|argument| (argument.offset, argument.size)).collect();
            (
                kernel.name,
                arguments,
                kernel.shared_bytes,
                kernel.private_bytes,
                kernel.vector_registers,
                kernel.scalar_registers,
            )
        };
        Ok((PyBytes::new(py, &output.bytes), output.kernels.into_iter().map(describe).collect()))
    }
}

/// A buffer's index and an offset in it, or the bytes of a value.
#[derive(FromPyObject)]
enum Argument {
    Buffer(usize, i64),
    Value(PyBackedBytes),
}

#[derive(FromPyObject)]
struct LaunchShape(String, [u32; 3], [u32; 3], u32);

type Outcome<'py> = (Vec<Bound<'py, PyBytes>>, u64, Option<u64>, Option<f64>);

/// Runs a kernel. Gives the buffers' new contents, the instructions, the cycles and the microseconds.
#[pyfunction]
fn run<'py>(
    py: Python<'py>,
    code: &[u8],
    shape: LaunchShape,
    arguments: Vec<Argument>,
    buffers: Vec<(String, PyBackedBytes)>,
    on_card: bool,
) -> PyResult<Outcome<'py>> {
    let LaunchShape(kernel, grid, block, shared_bytes) = shape;
    let argument = |argument| match argument {
        Argument::Buffer(index, offset) => Arg::Buffer { index, offset },
        Argument::Value(bytes) => Arg::Bytes(bytes.to_vec()),
    };
    let launch =
        Launch { shared_bytes, ..Launch::new(kernel, grid, block, arguments.into_iter().map(argument).collect()) };
    let mut contents: Vec<_> = buffers.iter().map(|(_, bytes)| bytes.to_vec()).collect();
    let mut named: Vec<_> =
        buffers.iter().zip(&mut contents).map(|((name, _), bytes)| Buffer { name, bytes }).collect();
    let device = if on_card { Device::Cuda } else { Device::Simulator };
    let stats = py
        .detach(|| stepwell_sim::run(code, device, &launch, &mut named))
        .map_err(|error| RunError::new_err(error.to_string()))?;
    Ok((
        contents.iter().map(|bytes| PyBytes::new(py, bytes)).collect(),
        stats.instructions,
        stats.cycles,
        stats.microseconds,
    ))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Compiler>()?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
