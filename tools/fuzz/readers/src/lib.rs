//! What the fuzz targets do with an input. Any result or error is fine; a panic, a hang or a stack overflow is a fault.

mod words;

use std::path::Path;
use std::sync::LazyLock;

use stepwell::ir::text::{self, PrintOptions};
use stepwell::ir::verify;
use stepwell::{Compiler, Error, FileType, OptLevel, Settings};
use stepwell_sim::{Device, LaunchFile};

pub use words::mutate;

/// Reads and verifies text in the language that `name` ends in, and prints it.
pub fn read(name: &str, input: &[u8]) {
    static COMPILER: LazyLock<Compiler> = LazyLock::new(|| Compiler::new(Settings::default()).unwrap());
    if let Ok(unit) = COMPILER.decode(name, input).and_then(|source| COMPILER.read(source, None)) {
        text::print(&unit.module, PrintOptions { generic: input.len().is_multiple_of(4), positions: true });
    }
}

/// Compiles text for the vendor that it names, if any. Its length picks the other settings, and whether each
/// pass must leave IR that verifies.
pub fn compile(name: &str, input: &[u8]) {
    let (text, mut rng) = (String::from_utf8_lossy(input), fastrand::Rng::with_seed(input.len() as u64));
    let names = |words: [&str; 2]| words.iter().any(|word| text.contains(word));
    let mut settings = if names(["amdg", "rocdl"]) || !names(["nvvm", "ptx"]) && rng.bool() {
        let file_type = [FileType::Assembly, FileType::Object, FileType::CodeObject][rng.usize(..3)];
        Settings { file_type, ..Settings::for_cpu(if rng.u8(..16) == 0 { "tahiti" } else { "gfx942" }) }
    } else {
        Settings { short_pointers: rng.u8(..4) == 0, ..Settings::for_cpu(["sm_75", "sm_90", "sm_90"][rng.usize(..3)]) }
    };
    settings.options.opt_level = if rng.u8(..4) == 0 { OptLevel::None } else { OptLevel::Full };
    let compiler = Compiler::new(settings).unwrap();
    let Ok(source) = compiler.decode(name, input) else { return };
    let Ok(mut unit) = compiler.read(source, None) else { return };
    let (steps, manager) = (compiler.pipeline(&unit).unwrap(), compiler.pass_manager(unit.backend.as_deref(), None));
    let verifies = rng.u8(..4) == 0;
    let outcome = manager.run_observed(&mut unit.module, &steps, &mut |pass, module| {
        assert_eq!(if verifies { verify(module) } else { Ok(()) }, Ok(()), "after `{}`", pass.name);
        Ok(())
    });
    let _ = outcome
        .map_err(|error| Error::new(&error, &unit.module.cx, source))
        .and_then(|()| compiler.emit(&unit, source));
}

/// The bytes before the first zero, and those after it.
fn split(input: &[u8]) -> (&[u8], &[u8]) {
    input.iter().position(|&byte| byte == 0).map_or((input, &[]), |at| (&input[..at], &input[at + 1..]))
}

/// Takes a launch file, a zero byte, and the `.npy` file that every name in the launch stands for.
pub fn read_launch(input: &[u8]) {
    let (launch, array) = split(input);
    if let Ok(mut file) = LaunchFile::parse_with(launch, Path::new(""), |_| Ok(array.to_vec())) {
        file.parts().1.iter_mut().for_each(|buffer| buffer.bytes.reverse());
        let _ = (file.check(), file.npy_files().count());
    }
}

/// Takes a launch file, a zero byte, and PTX or a code object, which it runs briefly.
pub fn simulate(input: &[u8]) {
    static ARRAY: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let header = b"\x93NUMPY\x01\x00\x35\x00{'descr':'<u4','fortran_order':False,'shape':(4096,)}";
        header.iter().copied().chain((0..4096u32).flat_map(|index| (index % 7).to_le_bytes())).collect()
    });
    let (launch, program) = split(input);
    if let Ok(mut file) = LaunchFile::parse_with(launch, Path::new(""), |_| Ok(ARRAY.clone())) {
        file.launch.budget = 1000;
        let (launch, mut buffers) = file.parts();
        let _ = stepwell_sim::run(program, Device::Simulator, launch, &mut buffers);
    }
}
