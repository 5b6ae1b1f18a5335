//! Names the registers. Values share one where that saves a copy and cannot change a result.
//!
//! A value takes the register of the block argument or the tied result that it goes to, if the register's last use is
//! over by then. On an edge forwards it always is. On the one edge back to the innermost loop's header, it is if every
//! use comes earlier in the text.

use stepwell_dialect_nvptx as ptx;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Type, Value};

/// The classes of registers: their type, the prefix of their names and how they are declared.
pub const CLASSES: [(Type, &str, &str); 5] = [
    (Type::I1, "%p", "pred"),
    (Type::I16, "%rs", "b16"),
    (Type::I32, "%r", "b32"),
    (Type::I64, "%rd", "b64"),
    (Type::int(128), "%rq", "b128"),
];

pub fn class_of(ty: Type) -> Option<usize> {
    CLASSES.iter().position(|class| class.0 == ty)
}

pub struct Registers {
    /// By value: the one whose register it has, and for that one its number from 1.
    owners: Vec<Value>,
    numbers: Vec<u32>,
    pub counts: [u32; CLASSES.len()],
}

#[derive(Clone, Copy, Default)]
struct Span {
    /// The places in the text of the value's op and of its last use.
    defined: u32,
    last_use: u32,
    uses: u32,
    /// The first place at which the value's register may be written.
    free_from: u32,
}

impl Registers {
    pub fn of(body: &Body) -> Self {
        let mut registers = Self {
            owners: (0..body.value_count()).map(Value::new).collect(),
            numbers: vec![0; body.value_count()],
            counts: [0; _],
        };
        let blocks = body.blocks(Body::ROOT);
        if blocks[1..].iter().any(|&block| !body.block_args(block).is_empty())
            || body.root_ops().any(|op| !tied(body, op).is_empty())
        {
            registers.share(body);
        }
        registers
    }

    fn share(&mut self, body: &Body) {
        let (mut spans, mut starts, mut back_edges) =
            (vec![Span::default(); body.value_count()], vec![0; body.block_count()], vec![(0, 0); body.block_count()]);
        let mut place = 1;
        for &block in body.blocks(Body::ROOT) {
            starts[block.index()] = place;
            for &op in body.ops(block) {
                for operand in body.operands(op) {
                    spans[operand.index()] =
                        Span { last_use: place, uses: spans[operand.index()].uses + 1, ..spans[operand.index()] };
                }
                let is_register =
                    !body.traits(op).contains(stepwell_ir::Traits::CONSTANT) && body.opcode(op) != ptx::Local;
                body.results(op).filter(|_| is_register).for_each(|result| spans[result.index()].defined = place);
                place += 1;
            }
            for header in
                body.block_successors(block).iter().map(|next| next.block.index()).filter(|&next| starts[next] != 0)
            {
                back_edges[header] = (back_edges[header].0 + 1, place);
            }
        }
        // The headers whose last edge back is still to come.
        let mut open: Vec<Block> = Vec::new();
        for &block in body.blocks(Body::ROOT) {
            let (start, terminator) = (starts[block.index()], body.terminator(block));
            open.push(block);
            while open.pop_if(|header| back_edges[header.index()].1 <= start).is_some() {}
            for (index, successor) in body.successors(terminator).iter().enumerate() {
                let goes_back = starts[successor.block.index()] <= start;
                for (&value, &arg) in
                    body.successor_args(terminator, index).iter().zip(body.block_args(successor.block))
                {
                    let is_safe = if goes_back {
                        back_edges[successor.block.index()].0 == 1 && open.last() == Some(&successor.block)
                    } else {
                        spans[value.index()].uses == 1
                    };
                    let free_from = if goes_back { spans[arg.index()].last_use.max(start) } else { start };
                    if is_safe {
                        self.give(body, &mut spans, value, arg, free_from);
                    }
                }
            }
            self.share_tied(body, block, start, &mut spans);
        }
    }

    fn share_tied(&mut self, body: &Body, block: Block, start: u32, spans: &mut [Span]) {
        for &op in body.ops(block).iter().rev() {
            for (&value, result) in tied(body, op).iter().zip(body.results(op)) {
                if spans[value.index()].uses == 1 {
                    self.give(
                        body,
                        spans,
                        value,
                        self.owners[result.index()],
                        spans[result.index()].free_from.max(start),
                    );
                }
            }
        }
    }

    /// Gives `value` the register of `owner`, if its op comes late enough.
    fn give(&mut self, body: &Body, spans: &mut [Span], value: Value, owner: Value, free_from: u32) {
        let Some(op) = body.def_op(value).filter(|_| self.owners[value.index()] == value) else { return };
        // Text may write a result before it has read every operand, unless that operand is the result's own first value.
        let reads_late = || {
            let (own, operands) = (tied(body, op).get(value.index() - body.result(op).index()), body.operands(op));
            body.opcode(op) == ptx::Text
                && operands.iter().filter(|&&operand| operand == owner).count() > usize::from(own == Some(&owner))
        };
        let defined = spans[value.index()].defined;
        if defined > free_from || defined == free_from && !reads_late() {
            (self.owners[value.index()], spans[value.index()].free_from) = (owner, free_from);
        }
    }

    pub fn are_same(&self, a: Value, b: Value) -> bool {
        self.owners[a.index()] == self.owners[b.index()]
    }

    /// The number of a value's register within its class. Numbers are given in the order of asking.
    #[inline]
    pub fn number(&mut self, value: Value, class: usize) -> u32 {
        let number = &mut self.numbers[self.owners[value.index()].index()];
        if *number == 0 {
            self.counts[class] += 1;
            *number = self.counts[class];
        }
        *number
    }
}

/// The operands that are the first values of an op's first results.
pub fn tied(body: &Body, op: Op) -> &[Value] {
    let count = if body.opcode(op) == ptx::Text { body.props::<ptx::Template>(op).tied.into() } else { 0 };
    &body.operands(op)[body.operands(op).len().saturating_sub(count)..]
}
