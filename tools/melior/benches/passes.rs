//! Parses a module, runs `canonicalize` and `cse`, and prints it: with stepwell, and with MLIR in the same process.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use melior::pass::{PassManager, transform};
use stepwell::ir::text::{self, PrintOptions};
use stepwell::passes::simplify::{CANONICALIZE, CSE};
use stepwell::{Compiler, Settings, Source};

const STEPS: u64 = 2_000;
const OPS_PER_STEP: u64 = 5;

/// Each step has something to fold and something to merge.
fn module() -> String {
    let step = |n: u64| {
        let (next, addend) = (n + 1, n % 7);
        format!(
            "%c{n} = arith.constant {addend} : i32\n%s{n} = arith.addi %v{n}, %c{n} : i32\n%p{n} = arith.muli %s{n}, %x : i32\n\
             %q{n} = arith.muli %s{n}, %x : i32\n%v{next} = arith.muli %p{n}, %q{n} : i32\n"
        )
    };
    format!(
        "func.func @f(%v0: i32, %x: i32) -> i32 {{\n{}return %v{STEPS} : i32\n}}",
        (0..STEPS).map(step).collect::<String>()
    )
}

fn passes(criterion: &mut Criterion) {
    let (text, compiler, context) = (module(), Compiler::new(Settings::default()).unwrap(), stepwell_melior::context());
    let mut group = criterion.benchmark_group("parse, canonicalize, cse, print");
    group.throughput(Throughput::Elements(STEPS * OPS_PER_STEP));
    group.bench_function("stepwell", |bencher| {
        bencher.iter(|| {
            let mut unit = compiler.read(Source { name: "bench.mlir", text: &text }, None).unwrap();
            compiler.pass_manager(None, None).run(&mut unit.module, &[CANONICALIZE.into(), CSE.into()]).unwrap();
            text::print(&unit.module, PrintOptions::default())
        })
    });
    let manager = PassManager::new(&context);
    manager.enable_verifier(false);
    manager.add_pass(transform::create_canonicalizer());
    manager.add_pass(transform::create_cse());
    group.bench_function("mlir", |bencher| {
        bencher.iter(|| {
            let mut module = melior::ir::Module::parse(&context, &text).unwrap();
            manager.run(&mut module).unwrap();
            module.as_operation().to_string()
        })
    });
}

criterion_group!(benches, passes);
criterion_main!(benches);
