//! The simulators' semantics and checks, on small programs.

mod gfx942;
mod launch_files;
mod ptx;

use stepwell_sim::{Arg, Buffer, Device, Launch, Stats};

/// Runs the kernel `test(out, selector)` in one block, with a word of `out` for each thread.
fn run(program: &[u8], threads: u32, selector: u32) -> Result<(Vec<u32>, Stats), String> {
    let args = vec![Arg::Buffer { index: 0, offset: 0 }, Arg::Bytes(selector.to_le_bytes().into())];
    let launch = Launch { budget: 100_000, ..Launch::new("test", [1, 1, 1], [threads, 1, 1], args) };
    let mut out = vec![0; 4 * threads as usize];
    let outcome =
        stepwell_sim::run(program, Device::Simulator, &launch, &mut [Buffer { name: "out", bytes: &mut out }]);
    let stats = outcome.map_err(|error| error.to_string())?;
    Ok((out.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect(), stats))
}

/// Every way of changing one byte, or of cutting the program short, must give a result or an error.
fn survives_damage(program: &[u8], step: usize) {
    for at in (0..program.len()).step_by(step) {
        let _ = run(&program[..at], 64, 0);
        for byte in [0, b'9', b'}', 0xff] {
            let mut damaged = program.to_vec();
            damaged[at] = byte;
            let _ = run(&damaged, 64, 0);
        }
    }
    assert!(run(program, 64, 0).is_ok());
}
