//! Names the registers. A block argument or a tied result shares one with the values that go to it, wherever no two of
//! them are live at once, because ptxas leaves many copies in.

use std::collections::BTreeMap;

use stepwell_dialect_nvptx as ptx;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Cfg, Op, Traits, Type, Value, ValueDef};

/// The classes of registers: their type, the prefix of their names and how they are declared.
pub const CLASSES: [(Type, &str, &str); 5] = [
    (Type::I1, "%p", "pred"),
    (Type::I16, "%rs", "b16"),
    (Type::I32, "%r", "b32"),
    (Type::I64, "%rd", "b64"),
    (Type::int(128), "%rq", "b128"),
];

#[inline]
pub fn class_of(ty: Type) -> usize {
    CLASSES.iter().position(|class| class.0 == ty).unwrap_or(2)
}

/// A value that is live in more blocks than this keeps a register of its own, so that the cost stays linear.
const MAX_LIVE_BLOCKS: usize = 64;

/// Where a register is live: the ends of ranges by their starts. Each op has two places, to read at and to write at.
type Ranges = BTreeMap<u32, u32>;

/// The values that copies join, each with its uses and then its ranges.
#[derive(Default)]
struct Web {
    uses: Vec<(Block, u32)>,
    defined: Option<(Block, u32)>,
    ranges: Option<Ranges>,
}

pub struct Registers {
    /// By value: one that it shares a register with, or itself; the index of its web; and its number from 1.
    owners: Vec<Value>,
    web_of: Vec<u32>,
    numbers: Vec<u32>,
    /// The first is a dummy, for all values that no copy joins.
    webs: Vec<Web>,
    /// By block: its first place, and the one after its last.
    spans: Vec<(u32, u32)>,
    pub counts: [u32; CLASSES.len()],
}

impl Registers {
    pub fn of(body: &Body) -> Self {
        let count = body.value_count();
        let (owners, numbers, webs) = ((0..count).map(Value::new).collect(), vec![0; count], vec![Web::default()]);
        let mut registers = Self { owners, web_of: vec![0; count], numbers, webs, spans: Vec::new(), counts: [0; _] };
        let copies = copies(body);
        if !copies.is_empty() {
            registers.find_ranges(body, &copies);
            copies.into_iter().for_each(|(target, source)| registers.try_to_share(target, source));
        }
        registers
    }

    fn find_ranges(&mut self, body: &Body, copies: &[(Value, Value)]) {
        for value in copies.iter().flat_map(|&(target, source)| [target, source]) {
            if self.web_of[value.index()] == 0 {
                self.web_of[value.index()] = self.webs.len() as u32;
                self.webs.push(Web::default());
            }
        }
        self.spans = vec![(0, 0); body.block_count()];
        let mut place = 0;
        for &block in body.blocks(Body::ROOT) {
            let start = place;
            body.block_args(block).iter().for_each(|&arg| self.web(arg).defined = Some((block, start)));
            for &op in body.ops(block) {
                place += 2;
                // Text may write a result before it has read every operand; the tied ones are copied before it.
                let (is_text, untied) = (body.opcode(op) == ptx::Text, body.operands(op).len() - tied(body, op).len());
                for (index, &operand) in
                    body.operands(op).iter().enumerate().filter(|(_, operand)| self.web_of[operand.index()] != 0)
                {
                    self.webs[self.web_of[operand.index()] as usize]
                        .uses
                        .push((block, place + u32::from(index < untied)));
                }
                body.results(op)
                    .for_each(|result| self.web(result).defined = Some((block, place + u32::from(!is_text))));
            }
            place += 2;
            self.spans[block.index()] = (start, place);
        }
        let cfg = Cfg::new(body, Body::ROOT);
        self.webs[1..].iter_mut().for_each(|web| web.ranges = live_ranges(web, &cfg, &self.spans));
    }

    #[inline]
    fn web(&mut self, value: Value) -> &mut Web {
        &mut self.webs[self.web_of[value.index()] as usize]
    }

    /// The value that names the register of `value`.
    #[inline]
    pub fn owner(&self, mut value: Value) -> Value {
        while self.owners[value.index()] != value {
            value = self.owners[value.index()];
        }
        value
    }

    fn ranges(&self, owner: Value) -> Option<&Ranges> {
        self.webs[self.web_of[owner.index()] as usize].ranges.as_ref()
    }

    fn try_to_share(&mut self, a: Value, b: Value) {
        let mut owners = [self.owner(a), self.owner(b)];
        owners.sort_by_key(|&owner| self.ranges(owner).map(Ranges::len));
        let [Some(fewer), Some(more)] = owners.map(|owner| self.ranges(owner)) else { return };
        if fewer.iter().all(|(&start, &end)| !overlaps(more, start, end)) {
            let moved = self.web(owners[0]).ranges.take().unwrap_or_default();
            self.web(owners[1]).ranges.get_or_insert_default().extend(moved);
            self.owners[owners[0].index()] = owners[1];
        }
    }

    /// Whether the register of `value` may hold something that `block` or what follows it needs.
    pub fn is_live_into(&self, value: Value, block: Block) -> bool {
        let start = self.spans.get(block.index()).map_or(0, |span| span.0);
        self.ranges(self.owner(value)).is_none_or(|ranges| overlaps(ranges, start, start + 1))
    }

    /// The number of a value's register within its class. Numbers are given in the order of asking.
    #[inline]
    pub fn number(&mut self, value: Value, class: usize) -> u32 {
        let owner = self.owner(value);
        if self.numbers[owner.index()] == 0 {
            self.numbers[owner.index()] = self.spare(class);
        }
        self.numbers[owner.index()]
    }

    /// The number of a register that no value has.
    #[inline]
    pub fn spare(&mut self, class: usize) -> u32 {
        self.counts[class] += 1;
        self.counts[class]
    }
}

fn overlaps(ranges: &Ranges, start: u32, end: u32) -> bool {
    ranges.range(..end).next_back().is_some_and(|(_, &last)| last > start)
}

/// Walks from each use back to the definition.
fn live_ranges(web: &mut Web, cfg: &Cfg, spans: &[(u32, u32)]) -> Option<Ranges> {
    let ((home, defined), mut ranges) = (web.defined?, Ranges::new());
    ranges.insert(defined, defined + 1);
    while let Some((block, end)) = web.uses.pop() {
        let start = if block == home { defined } else { spans[block.index()].0 };
        let known = ranges.entry(start).or_insert(0);
        if std::mem::replace(known, end.max(*known)) == 0 {
            web.uses.extend(cfg.predecessors(block).iter().map(|edge| (edge.from, spans[edge.from.index()].1)));
        }
        if ranges.len() > MAX_LIVE_BLOCKS {
            return None;
        }
    }
    Some(ranges)
}

/// Each target and source of a copy between registers, those that run most often first.
fn copies(body: &Body) -> Vec<(Value, Value)> {
    let is_register = |&(_, source): &(Value, Value)| match body.def(source) {
        ValueDef::Result(op) => !body.traits(op).contains(Traits::CONSTANT) && body.opcode(op) != ptx::Local,
        _ => true,
    };
    let (mut hot, mut cold, mut is_passed) = (Vec::new(), Vec::new(), vec![false; body.block_count()]);
    for &block in body.blocks(Body::ROOT) {
        is_passed[block.index()] = true;
        body.ops(block).iter().for_each(|&op| {
            hot.extend(tied(body, op).iter().zip(body.results(op)).map(|(&source, target)| (target, source)))
        });
        for (index, successor) in body.block_successors(block).iter().enumerate() {
            let pairs = body
                .block_args(successor.block)
                .iter()
                .copied()
                .zip(body.successor_args(body.terminator(block), index).iter().copied());
            if is_passed[successor.block.index()] { hot.extend(pairs) } else { cold.extend(pairs) }
        }
    }
    hot.into_iter().chain(cold.into_iter().rev()).filter(is_register).collect()
}

/// The operands that are the first values of an op's first results.
#[inline]
pub fn tied(body: &Body, op: Op) -> &[Value] {
    let count = if body.opcode(op) == ptx::Text { body.props::<ptx::Template>(op).tied.into() } else { 0 };
    &body.operands(op)[body.operands(op).len().saturating_sub(count)..]
}
