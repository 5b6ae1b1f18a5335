//! One kernel through each interface, beside the pipeline alone. `interfaces.py` gives the figure for Python.

#![allow(unsafe_code)]

use std::ffi::CString;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use stepwell::build::*;
use stepwell::ir::text::{self, PrintOptions};
use stepwell::{Compiler, Settings, Source};
use stepwell_c::*;

/// Where `interfaces.py` finds the text of the kernel.
const FILE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/softmax.mlir");

fn softmax(compiler: &Compiler) -> Program {
    let mut program = Program::new(compiler);
    program.kernel("softmax", Some([256, 1, 1]), &[BUFFER, BUFFER, Type::I32], |b, parameters| {
        let &[input, output, length] = parameters else { unreachable!() };
        let (row, thread, threads) = (b.block_id(Axis::X), b.thread_id(Axis::X), b.block_dim(Axis::X));
        let start = b.mul(row, length);
        let [input, output] = [input, output].map(|matrix| b.element(Type::F32, matrix, start));
        let [least, zero] = [f64::NEG_INFINITY, 0.0].map(|number| b.float(Type::F32, number));
        let greatest = b.for_range(thread, length, threads, &[least], |b, index, greatest| {
            let x = b.read(Type::F32, input, index);
            vec![b.apply(arith::MaxNumF, &[greatest[0], x])]
        });
        let greatest = b.reduce_block(Combine::MaxNumF, greatest[0]);
        let power = |b: &mut Builder<'_>, index| {
            let x = b.read(Type::F32, input, index);
            let difference = b.sub_f(x, greatest);
            b.apply(math::Exp, &[difference])
        };
        let sum = b.for_range(thread, length, threads, &[zero], |b, index, sum| {
            let power = power(b, index);
            vec![b.add_f(sum[0], power)]
        });
        let sum = b.reduce_block(Combine::Add, sum[0]);
        b.for_range(thread, length, threads, &[], |b, index, _| {
            let operands = [power(b, index), sum];
            let share = b.apply(arith::DivF, &operands);
            b.write(output, index, share);
            Vec::new()
        });
    });
    program
}

fn interfaces(criterion: &mut Criterion) {
    for cpu in ["sm_90", "gfx942"] {
        let compiler = Compiler::new(Settings::for_cpu(cpu)).unwrap();
        let text = text::print(softmax(&compiler).module(), PrintOptions::default());
        let source = Source { name: FILE, text: &text };
        std::fs::write(FILE, &text).unwrap();

        let mut group = criterion.benchmark_group(cpu);
        group.bench_function("pipeline alone", |bencher| {
            let finish = |mut unit: stepwell::Unit| {
                let steps = compiler.pipeline(&unit).unwrap();
                compiler.pass_manager(unit.backend.as_deref(), None).run(&mut unit.module, &steps).unwrap();
                compiler.emit(&unit, source).unwrap()
            };
            bencher.iter_batched(|| compiler.read(source, None).unwrap(), finish, BatchSize::PerIteration);
        });
        group.bench_function("Rust builder", |bencher| {
            bencher.iter(|| compiler.compile_program(softmax(&compiler)).unwrap())
        });
        group.bench_function("Rust text", |bencher| bencher.iter(|| compiler.compile(source).unwrap()));
        group.bench_function("C text", |bencher| unsafe {
            let cpu = CString::new(cpu).unwrap();
            let compiler = stepwell_compiler_new(&StepwellSettings { cpu: cpu.as_ptr(), ..std::mem::zeroed() });
            bencher.iter(|| {
                let result = stepwell_compile(compiler, std::ptr::null(), text.as_ptr().cast(), text.len());
                assert!((*result).error.is_null());
                stepwell_result_free(result);
            });
            stepwell_compiler_free(compiler);
        });
    }
}

criterion_group!(benches, interfaces);
criterion_main!(benches);
