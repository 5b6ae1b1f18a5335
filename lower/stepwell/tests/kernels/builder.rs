//! The Rust builder.

use stepwell::build::*;
use stepwell::{Compiler, Settings};

use crate::{CPUS, run};

fn collatz(compiler: &Compiler) -> Program {
    let mut program = Program::new(compiler);
    let steps = program.function("steps", &[Type::I32], |b, start| {
        let zero = b.int(Type::I32, 0);
        let next = |b: &mut Builder<'_>, state: &[Value]| {
            let parity = b.apply_int(arith::AndI, state[0], 1);
            let is_odd = b.compare_int(IntPredicate::Ne, parity, 0);
            let triple = |b: &mut Builder<'_>| {
                let tripled = b.apply_int(arith::MulI, state[0], 3);
                vec![b.apply_int(arith::AddI, tripled, 1)]
            };
            let number = b.if_else(is_odd, triple, |b| vec![b.apply_int(arith::ShRUI, state[0], 1)]);
            vec![number[0], b.apply_int(arith::AddI, state[1], 1)]
        };
        b.while_loop(&[start[0], zero], |b, state| b.compare_int(IntPredicate::Ugt, state[0], 1), next).split_off(1)
    });
    let tile = program.shared_array("tile", Type::I32, 64);
    program.kernel("running_total", Some([64, 1, 1]), &[BUFFER], |b, arrays| {
        let (thread, tile, [zero, one]) =
            (b.thread_id(Axis::X), b.address_of(tile), [0, 1].map(|n| b.int(Type::I32, n)));
        let own = b.read(Type::I32, arrays[0], thread);
        let neighbours = b.shuffle(ShuffleMode::Xor, own, one);
        let count = b.call(&steps, &[neighbours])[0];
        b.write(tile, thread, count);
        b.barrier();
        let total = b.for_range(zero, thread, one, &[zero], |b, index, total| {
            let count = b.read(Type::I32, tile, index);
            vec![b.add(total[0], count)]
        });
        b.write(arrays[0], thread, total[0]);
    });
    program
}

#[test]
fn loops_branches_calls_and_shared_memory() {
    let steps = |start: u32| {
        std::iter::successors(Some(start), |&n| (n > 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 })).count()
            as u32
            - 1
    };
    let expected: Vec<u32> = (0..64).map(|thread| (0..thread).map(|other| steps(other ^ 1)).sum()).collect();
    for cpu in CPUS {
        let compiler = Compiler::new(Settings::for_cpu(cpu)).unwrap();
        let output = std::thread::scope(|scope| scope.spawn(|| compiler.compile_program(collatz(&compiler))).join())
            .unwrap()
            .unwrap();
        assert_eq!((output.kernels[0].shared_bytes, output.kernels[0].arguments.len()), (256, 1));
        assert_eq!(run(&output, 1, [64, 1, 1], [(0..64).collect()])[0], expected);
        assert_eq!(compiler.compile_program(collatz(&compiler)).unwrap(), output);
    }
}

#[test]
fn faults_are_errors_at_the_embedders_positions() {
    let compiler = Compiler::new(Settings::for_cpu("sm_90")).unwrap();
    let mut program = Program::new(&compiler);
    program.kernel("mixed", None, &[Type::I32, Type::F32], |b, values| {
        _ = b.at("model.py", 7, 3).add(values[0], values[1])
    });
    let error = compiler.compile_program(program).unwrap_err();
    assert_eq!(error.to_string(), "model.py:7:3: error: operand `rhs` of `arith.addi` must be `i32`, but is `f32`");
    assert_eq!(error.place().map(|place| place.line), Some(7));

    let mut program = Program::new(&compiler);
    (0..2).for_each(|_| program.kernel("twice", None, &[], |_, _| {}));
    assert_eq!(compiler.compile_program(program).unwrap_err().message(), "redefinition of symbol `twice`");
}
