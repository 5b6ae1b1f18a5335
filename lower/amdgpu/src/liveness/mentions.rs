//! The operands and results of a function that have no register yet, as one flat list.
//!
//! Most operands of an op are constants or of another bank, so one sweep picks out the rest for all the analyses.

use std::ops::Range;

use stepwell_dialect_amdgpu::Bank;
use stepwell_ir::{Body, Op, Opcode, Type, Value};
use stepwell_passes::analysis::Nesting;

const DEFINITION: u16 = u16::MAX;

/// A use or the definition of a word.
#[derive(Clone, Copy)]
pub(crate) struct Mention {
    pub value: Value,
    /// The number of its op. A block's arguments have the number before its first op.
    pub op: u32,
    /// For a use, which operand it is. Those from 65534 on, which only a jump has, are not told apart.
    pub operand: u16,
    pub bank: Bank,
    /// Whether nothing afterwards needs the word.
    pub is_last: bool,
}

impl Mention {
    #[inline]
    pub fn is_use(&self) -> bool {
        self.operand != DEFINITION
    }
}

pub(crate) struct Mentions {
    /// In the order of the ops, each op's uses before its definitions.
    pub list: Vec<Mention>,
    /// By position, and for a block after the last: the number before its first op, and its first mention.
    pub starts: Vec<(u32, u32)>,
}

impl Mentions {
    /// Lists the words for whose types `bank_of` gives a bank. `visit` gets each op that has any.
    #[inline]
    pub fn new(
        body: &Body,
        nesting: &Nesting,
        bank_of: impl Fn(Type) -> Option<Bank>,
        mut visit: impl FnMut(Op),
    ) -> Self {
        let ops: usize = nesting.order()[1..].iter().map(|&block| body.ops(block).len()).sum();
        let (mut list, mut starts, mut number) =
            (Vec::with_capacity(4 * ops), Vec::with_capacity(nesting.order().len() + 1), 1);
        starts.push((0, 0));
        let add = |list: &mut Vec<Mention>, value: Value, op: u32, operand: u16| {
            if let Some(bank) = bank_of(body.ty(value)) {
                list.push(Mention { value, op, operand, bank, is_last: false });
            }
        };
        for &block in &nesting.order()[1..] {
            starts.push((number, list.len() as u32));
            body.block_args(block).iter().for_each(|&arg| add(&mut list, arg, number, DEFINITION));
            for &op in body.ops(block) {
                let (operands, results, first) = (body.operands(op), body.results(op), list.len());
                number += 1;
                for (index, &operand) in operands.iter().enumerate() {
                    add(&mut list, operand, number, index.min(usize::from(DEFINITION - 1)) as u16);
                }
                results.for_each(|result| add(&mut list, result, number, DEFINITION));
                if list.len() != first {
                    visit(op);
                }
            }
            number += 1;
        }
        starts.push((number, list.len() as u32));
        Self { list, starts }
    }

    /// The indices of the mentions in the block at `position`.
    #[inline]
    pub fn in_block(&self, position: usize) -> Range<usize> {
        self.starts[position].1 as usize..self.starts[position + 1].1 as usize
    }

    /// The numbers of the ops that have one of these opcodes.
    pub fn numbers_of(&self, body: &Body, nesting: &Nesting, opcodes: &[Opcode]) -> Vec<u32> {
        let blocks = nesting.order().iter().zip(&self.starts).take(if body.may_hold(opcodes) { usize::MAX } else { 0 });
        let ops = blocks.flat_map(|(&block, start)| body.ops(block).iter().zip(start.0 + 1..));
        ops.filter(|(op, _)| opcodes.contains(&body.opcode(**op))).map(|(_, number)| number).collect()
    }

    /// The numbers of the ops of these positions.
    #[inline]
    pub fn numbers(&self, positions: Range<usize>) -> Range<u32> {
        self.starts[positions.start].0..self.starts[positions.end].0
    }
}
