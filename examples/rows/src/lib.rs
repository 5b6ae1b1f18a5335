//! A small language of rows of `f32`. Each block of a launch works on one row, and all maps fuse into their users.

pub mod dialect;
pub mod lower;
pub mod simplify;

use dialect::{Load, Map, Reduce, Reducing, Store, Yield};
use stepwell::build::*;
use stepwell::{Compiler, Error, Settings};

/// A compiler for `cpu` that knows the language.
pub fn compiler(cpu: &str) -> Result<Compiler, Error> {
    let mut settings = Settings::for_cpu(cpu);
    settings.options.rules.extend(simplify::RULES);
    let passes = [stepwell::passes::simplify::CANONICALIZE, lower::LOWER_ROWS];
    Ok(Compiler::new(settings)?.with_dialects(&[&dialect::DIALECT])?.with_passes(&passes))
}

/// The row of what `element` makes of each element of `row`.
pub fn map(b: &mut Builder<'_>, row: Value, element: impl FnOnce(&mut Builder<'_>, Value) -> Value) -> Value {
    let block = b.region(&[Type::F32], Yield, |b, arguments| vec![element(b, arguments[0])]);
    b.with_regions(Map, &[row], &[b.ty(row)], &[block])[0]
}

/// A kernel `softmax(input, output)` for rows of `length` elements.
pub fn softmax(compiler: &Compiler, length: u32) -> Program {
    let mut program = Program::new(compiler);
    let ty = dialect::row_type(program.cx(), length);
    program.kernel("softmax", None, &[BUFFER, BUFFER], |b, buffers| {
        let reduce = |b: &mut Builder<'_>, kind, row| b.build(Reduce { row, props: Reducing { kind } });
        let input = b.at("softmax.rows", 1, 1).build_as(ty, Load { matrix: buffers[0] });
        let greatest = reduce(b.at("softmax.rows", 2, 1), dialect::Kind::Max, input);
        let powers = map(b.at("softmax.rows", 3, 1), input, |b, x| {
            let difference = b.sub_f(x, greatest);
            b.apply(math::Exp, &[difference])
        });
        let sum = reduce(b.at("softmax.rows", 4, 1), dialect::Kind::Sum, powers);
        let row = map(b.at("softmax.rows", 5, 1), powers, |b, power| b.apply(arith::DivF, &[power, sum]));
        b.build_op(&[], Store { row, matrix: buffers[1] });
    });
    program
}
