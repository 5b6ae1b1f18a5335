//! Evaluates a function of one block on many inputs, a warp at a time.

use std::ops::Range;

use stepwell_device::{Fault, Launch, Memory, low};
use stepwell_dialects::{arith, func};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{Diagnostic, Module, Result, SymbolId, Value};

use crate::Vendor;
use crate::program::Program;
use crate::run::execute;
use crate::step::{Step, Values};

const LANES: usize = 64;

/// The lanes in which a value has no meaning.
#[derive(Clone, Copy, Default)]
struct Doubt {
    unspecified: u64,
    /// It comes from an op with undefined behaviour, which no select or mask can hide.
    undefined: u64,
}

/// The doubt about an op's result that its operands bring.
fn inherited(step: &Step<'_>, doubts: &SecondaryMap<Value, Doubt>) -> Doubt {
    let operands = step.body.operands(step.op);
    let (lanes, holds) = (|index: usize| doubts[operands[index]].unspecified, |index| step.ballot(index));
    let any = operands.iter().fold(0, |all, &operand| all | doubts[operand].unspecified);
    let unspecified = match step.body.opcode(step.op) {
        _ if any == 0 => 0,
        arith::Select => lanes(0) | lanes(1) & holds(0) | lanes(2) & !holds(0),
        arith::AndI => lanes(0) & lanes(1) | lanes(0) & holds(1) | lanes(1) & holds(0),
        arith::OrI if step.result(0).bits == 1 => lanes(0) & lanes(1) | lanes(0) & !holds(1) | lanes(1) & !holds(0),
        _ => any,
    };
    Doubt { unspecified, undefined: operands.iter().fold(0, |all, &operand| all | doubts[operand].undefined) }
}

/// One result of a function, for up to 64 inputs in a row.
#[derive(Clone, Copy, Debug)]
pub struct Evaluated {
    /// The first of the inputs.
    pub input: usize,
    /// Which result it is.
    pub result: usize,
    /// Its bits for each input.
    pub bits: [u64; LANES],
    /// A bit for each input at which it depends on no unspecified value and no undefined behaviour.
    pub specified: u64,
}

/// Gives `report` the results of a function of one block for a range of inputs; `argument(input, parameter)` gives
/// their bits. Values have at most 64 bits.
pub fn evaluate(
    module: &Module,
    function: SymbolId,
    inputs: Range<usize>,
    argument: impl Fn(usize, usize) -> u64,
    mut report: impl FnMut(&Evaluated),
) -> Result<()> {
    let refuse = |message| Diagnostic::new(module.symbols[function].loc, message);
    let (launch, memory) = (Launch::new("", [1; 3], [LANES as u32, 1, 1], Vec::new()), &mut Memory::default());
    let program = &Program::new(module, function, Vendor::of(module), &launch, memory)?;
    let code = program.code(function).map_err(refuse)?;
    launch.check_calls(std::iter::once(code.rows)).map_err(refuse)?;
    let (body, values) = (code.body, &mut Values { words: vec![0; code.rows * LANES], width: LANES });
    let mut doubts = SecondaryMap::<Value, Doubt>::new();
    memory.start_block(LANES);
    for input in inputs.clone().step_by(LANES) {
        let lanes = LANES.min(inputs.end - input);
        for (index, &parameter) in body.block_args(body.entry()).iter().enumerate() {
            (0..lanes).for_each(|lane| values.set(code.slots[parameter], 0, lane, argument(input + lane, index)));
        }
        let mask = low(u64::MAX, lanes as u32);
        for &op in body.ops(body.entry()) {
            let (first_thread, block, clock, unspecified) = (0, [0; 3], 0, 0);
            let mut step =
                Step { program, code, body, op, values, memory, mask, first_thread, block, clock, unspecified };
            if body.opcode(op) == func::Return {
                for (result, &value) in body.operands(op).iter().enumerate() {
                    let specified = mask & !(doubts[value].unspecified | doubts[value].undefined);
                    let bits = *values.rows(code.slots[value]).first_chunk().unwrap_or(&[0; LANES]);
                    report(&Evaluated { input, result, bits, specified });
                }
                break;
            }
            let mut doubt = inherited(&step, &doubts);
            while step.mask != 0 {
                match execute(&mut step) {
                    Ok(()) => break,
                    Err(Fault { lane: Some(lane), .. }) => step.mask &= !(1 << lane),
                    Err(Fault { cause, .. }) => return Err(refuse(format!("`{}`: {cause}", body.info(op).name))),
                }
            }
            doubt.unspecified |= step.unspecified;
            doubt.undefined |= mask & !step.mask;
            body.results(op).for_each(|result| doubts[result] = doubt);
        }
    }
    Ok(())
}
