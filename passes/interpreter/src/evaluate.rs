//! Evaluates a function of one block on many inputs, a warp at a time.

use stepwell_device::{Fault, Launch, Memory, low};
use stepwell_dialects::{arith, func};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{Diagnostic, Module, Result, SymbolId, Value};

use crate::Vendor;
use crate::program::Program;
use crate::run::execute;
use crate::step::{Step, Values};

/// The lanes in which an op's result depends on an unspecified operand.
fn inherited(step: &Step<'_>, unspecified: &SecondaryMap<Value, u64>) -> u64 {
    let operands: Vec<_> = step.body.operands(step.op).iter().map(|&operand| unspecified[operand]).collect();
    let holds = |index| step.ballot(index);
    match (step.body.opcode(step.op), &operands[..]) {
        (arith::Select, &[condition, a, b]) => condition | a & holds(0) | b & !holds(0),
        (arith::AndI, &[a, b]) => a & b | a & holds(1) | b & holds(0),
        (arith::OrI, &[a, b]) if step.result(0).bits == 1 => a & b | a & !holds(1) | b & !holds(0),
        _ => operands.iter().fold(0, |all, lanes| all | lanes),
    }
}

/// The first result of a function of one block, for each of `count` inputs; `argument(input, parameter)` gives their bits.
///
/// A result is `None` if it depends on an unspecified value, or an op had undefined behaviour. Values have at most 64 bits.
pub fn evaluate(
    module: &Module,
    function: SymbolId,
    count: usize,
    argument: impl Fn(usize, usize) -> u64,
) -> Result<Vec<Option<u64>>> {
    let (vendor, refuse) = (Vendor::of(module), |message| Diagnostic::new(module.symbols[function].loc, message));
    let (width, memory) = (vendor.warp_size(), &mut Memory::default());
    let launch = Launch::new("", [1; 3], [width as u32, 1, 1], Vec::new());
    let program = &Program::new(module, function, vendor, &launch, memory)?;
    let code = program.code(function).map_err(refuse)?;
    let (body, values, mut results) = (code.body, &mut Values { words: vec![0; code.rows * width], width }, Vec::new());
    memory.start_block(width);
    for first in (0..count).step_by(width) {
        let lanes = width.min(count - first);
        for (index, &parameter) in body.block_args(body.entry()).iter().enumerate() {
            (0..lanes).for_each(|lane| values.set(code.slots[parameter], 0, lane, argument(first + lane, index)));
        }
        let (mut mask, mut unspecified) = (low(u64::MAX, lanes as u32), SecondaryMap::<Value, u64>::new());
        for &op in body.ops(body.entry()) {
            let mut step = Step {
                program,
                code,
                body,
                op,
                values,
                memory,
                mask,
                first_thread: 0,
                block: [0; 3],
                clock: 0,
                unspecified: 0,
            };
            if body.opcode(op) == func::Return {
                mask &= !inherited(&step, &unspecified);
                results.extend((0..lanes).map(|lane| (mask >> lane & 1 != 0).then(|| step.bits(0, lane))));
                break;
            }
            while step.mask != 0 {
                match execute(&mut step) {
                    Ok(()) => break,
                    Err(Fault { lane: Some(lane), .. }) => step.mask &= !(1 << lane),
                    Err(Fault { cause, .. }) => return Err(refuse(format!("`{}`: {cause}", body.info(op).name))),
                }
            }
            let lanes = step.unspecified | inherited(&step, &unspecified);
            body.results(op).for_each(|result| unspecified[result] = lanes);
            mask = step.mask;
        }
    }
    Ok(results)
}
