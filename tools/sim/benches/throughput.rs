//! How many lane-instructions each simulator runs in a second of CPU time, counting only active lanes.

use std::error::Error;

use cpu_time::ProcessTime;
use stepwell::ir::Source;
use stepwell::{Compiler, FileType, Settings};
use stepwell_sim::{Arg, Buffer, Device, Launch};

const ROUNDS: u32 = 10_000;
const REPEATS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let targets = [
        ("sm_90", FileType::Assembly, "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"),
        ("gfx942", FileType::CodeObject, "amdgpu_kernel", "llvm.amdgcn.workitem.id.x"),
    ];
    for (cpu, file_type, convention, thread_id) in targets {
        let text = include_str!("throughput.ll").replace("CONVENTION", convention).replace("THREAD_ID", thread_id);
        let compiler = Compiler::new(Settings { cpu: Some(cpu.into()), file_type, ..Settings::default() })?;
        let code = compiler.compile(Source { name: "throughput.ll", text: &text })?.bytes;
        let args = vec![Arg::Buffer { index: 0, offset: 0 }, Arg::Bytes(ROUNDS.to_le_bytes().into())];
        let (launch, mut data, mut best) = (Launch::new("mix", [1, 1, 1], [256, 1, 1], args), [0; 4 * 1280], 0f64);
        for _ in 0..REPEATS {
            let start = ProcessTime::now();
            let stats =
                stepwell_sim::run(&code, Device::Simulator, &launch, &mut [Buffer { name: "data", bytes: &mut data }])?;
            best = best.max(stats.lane_instructions as f64 / start.elapsed().as_secs_f64());
        }
        println!("{cpu}: {:.0} million lane-instructions a second", best / 1e6);
    }
    Ok(())
}
