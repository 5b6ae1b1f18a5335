//! Reading, each pass and the whole pipeline, over the kernels in `bench/kernels`, in ops of their input a second.

use std::path::Path;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use stepwell::ir::Module;
use stepwell::{Compiler, Settings, Source, Unit};

fn texts(cpu: &str) -> Vec<String> {
    let folders =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels")).expect("the kernels are there");
    let mut files: Vec<_> = folders.flatten().map(|folder| folder.path().join(format!("{cpu}.ll"))).collect();
    files.sort();
    files.iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect()
}

fn ops(units: &[Unit]) -> Throughput {
    let in_module =
        |module: &Module| module.definitions().map(|id| module.body(id).all_ops().count() as u64).sum::<u64>();
    Throughput::Elements(units.iter().map(|unit| in_module(&unit.module)).sum())
}

fn pipeline(criterion: &mut Criterion) {
    for cpu in ["sm_90", "gfx942"] {
        let (compiler, texts) = (Compiler::new(Settings::for_cpu(cpu)).expect("the processor exists"), texts(cpu));
        let sources = || texts.iter().map(|text| Source { name: "kernel.ll", text });
        let read =
            || sources().map(|source| compiler.read(source, None).expect("the kernel is valid")).collect::<Vec<_>>();
        let (mut units, mut group) = (read(), criterion.benchmark_group(cpu));
        group.throughput(ops(&units));
        group.bench_function("read", |bencher| bencher.iter(read));
        group.bench_function("whole", |bencher| {
            bencher.iter(|| sources().map(|source| compiler.compile(source)).collect::<Vec<_>>())
        });

        let backend = units[0].backend.take();
        let manager = compiler.pass_manager(backend.as_deref(), None);
        let steps = compiler.pipeline(&units[1]).expect("there is a target");
        for (number, step) in steps.iter().enumerate() {
            let run = |module: &mut Module| manager.run(module, &[*step]).expect("the kernel compiles");
            let copies = || units.iter().map(|unit| unit.module.clone()).collect::<Vec<_>>();
            group.throughput(ops(&units));
            group.bench_function(format!("{number:02} {}", step.pass.name), |bencher| {
                bencher.iter_batched_ref(copies, |modules| modules.iter_mut().for_each(run), BatchSize::SmallInput);
            });
            units.iter_mut().for_each(|unit| run(&mut unit.module));
        }
    }
}

criterion_group!(benches, pipeline);
criterion_main!(benches);
