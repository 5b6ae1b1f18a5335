//! Builds a kernel, compiles it for both vendors, and runs it on the simulators.

use stepwell::build::*;
use stepwell::{Compiler, Settings};
use stepwell_sim::{Arg, Buffer, Device, Launch};

fn saxpy(compiler: &Compiler) -> Program {
    let mut program = Program::new(compiler);
    program.kernel("saxpy", None, &[Type::I32, Type::F32, BUFFER, BUFFER], |b, parameters| {
        let &[count, a, x, y] = parameters else { unreachable!() };
        let index = b.global_id(Axis::X);
        let is_inside = b.compare(IntPredicate::Slt, index, count);
        b.when(is_inside, |b| {
            let operands = [a, b.read(Type::F32, x, index), b.read(Type::F32, y, index)];
            let sum = b.apply(math::Fma, &operands);
            b.write(y, index, sum);
        });
    });
    program
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for cpu in ["sm_90", "gfx942"] {
        let compiler = Compiler::new(Settings::for_cpu(cpu))?;
        let output = compiler.compile_program(saxpy(&compiler))?;

        let [mut x, mut y] = [[1f32, 2.0, 3.0], [10.0, 20.0, 30.0]].map(|values| values.map(f32::to_le_bytes));
        let scalars = [3i32.to_le_bytes(), 2f32.to_le_bytes()].map(|bytes| Arg::Bytes(bytes.into()));
        let pointers = [0, 1].map(|index| Arg::Buffer { index, offset: 0 });
        let launch = Launch::new("saxpy", [1, 1, 1], [64, 1, 1], [scalars, pointers].concat());
        let mut buffers =
            [Buffer { name: "x", bytes: x.as_flattened_mut() }, Buffer { name: "y", bytes: y.as_flattened_mut() }];
        stepwell_sim::run(&output.bytes, Device::Simulator, &launch, &mut buffers)?;
        println!("{cpu}: {:?}", y.map(f32::from_le_bytes));
    }
    Ok(())
}
