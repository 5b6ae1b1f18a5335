//! Names the registers. A block argument or a tied result shares one with the values that go to it, wherever no two of
//! them are live at once, because ptxas leaves many copies in.

use smallvec::{SmallVec, smallvec};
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
    const USUAL: usize = 2;
    if ty == CLASSES[USUAL].0 { USUAL } else { CLASSES.iter().position(|class| class.0 == ty).unwrap_or(USUAL) }
}

/// A value that is live in more blocks than this keeps a register of its own, and a register with more ranges than
/// that is shared no further, so that the cost stays linear.
const MAX_LIVE_BLOCKS: usize = 64;
const MAX_RANGES: usize = 1024;

/// Where a register is live: starts and ends, in order. Each op has two places, to read at and to write at.
type Ranges = SmallVec<[(u32, u32); 3]>;

/// A place that reads a value, in a list of those that do.
#[derive(Clone, Copy)]
struct Use {
    block: Block,
    place: u32,
    earlier: Option<u32>,
}

/// A value that a copy reads or writes.
struct Web {
    /// A value that it shares a register with, or itself.
    owner: Value,
    last_use: Option<u32>,
    defined: Option<(Block, u32)>,
    ranges: Option<Ranges>,
}

#[derive(Default)]
pub struct Registers {
    /// By value: one more than its index in `webs`, or zero.
    web_of: Vec<u32>,
    webs: Vec<Web>,
    /// By block: its first place, and the one after its last.
    spans: Vec<(u32, u32)>,
    pub counts: [u32; CLASSES.len()],
}

impl Registers {
    pub fn of(body: &Body) -> Self {
        let (mut registers, copies) = (Self::default(), copies(body));
        if !copies.is_empty() {
            registers.find_ranges(body, &copies);
            copies.into_iter().for_each(|(target, source)| registers.try_to_share(target, source));
        }
        registers
    }

    fn find_ranges(&mut self, body: &Body, copies: &[(Value, Value)]) {
        (self.web_of, self.webs) = (vec![0; body.value_count()], Vec::with_capacity(2 * copies.len()));
        for value in copies.iter().flat_map(|&(target, source)| [target, source]) {
            if self.web(value).is_none() {
                self.webs.push(Web { owner: value, last_use: None, defined: None, ranges: None });
                self.web_of[value.index()] = self.webs.len() as u32;
            }
        }
        self.spans = vec![(0, 0); body.block_count()];
        let (mut place, mut uses) = (0, Vec::with_capacity(4 * copies.len()));
        for &block in body.blocks(Body::ROOT) {
            let start = place;
            body.block_args(block).iter().for_each(|&arg| self.define(arg, block, start));
            for &op in body.ops(block) {
                place += 2;
                let is_copied = |value: Value| self.web_of[value.index()] != 0;
                if !(body.results(op).any(is_copied) || body.operands(op).iter().copied().any(is_copied)) {
                    continue;
                }
                for (index, &operand) in body.operands(op).iter().enumerate() {
                    let Some(web) = self.web_mut(operand) else { continue };
                    // Text may write a result before it has read every operand; the tied ones are copied before it.
                    let place = place + u32::from(index + tied(body, op).len() < body.operands(op).len());
                    uses.push(Use { block, place, earlier: web.last_use.replace(uses.len() as u32) });
                }
                body.results(op)
                    .for_each(|result| self.define(result, block, place + u32::from(body.opcode(op) != ptx::Text)));
            }
            place += 2;
            self.spans[block.index()] = (start, place);
        }
        let (cfg, mut pending) = (body.graph(), Vec::new());
        for web in &mut self.webs {
            let own = |index: Option<u32>| Some(uses[index? as usize]);
            pending.clear();
            std::iter::successors(own(web.last_use), |later| own(later.earlier))
                .for_each(|each| pending.push((each.block, each.place)));
            web.ranges = web.defined.and_then(|defined| live_ranges(defined, &mut pending, &cfg, &self.spans));
        }
    }

    #[inline]
    fn define(&mut self, value: Value, block: Block, place: u32) {
        if let Some(web) = self.web_mut(value) {
            web.defined = Some((block, place));
        }
    }

    #[inline]
    fn web(&self, value: Value) -> Option<&Web> {
        Some(&self.webs[self.web_of.get(value.index())?.checked_sub(1)? as usize])
    }

    #[inline]
    fn web_mut(&mut self, value: Value) -> Option<&mut Web> {
        Some(&mut self.webs[self.web_of.get(value.index())?.checked_sub(1)? as usize])
    }

    /// The value that names the register of `value`.
    #[inline]
    pub fn owner(&self, mut value: Value) -> Value {
        while let Some(web) = self.web(value).filter(|web| web.owner != value) {
            value = web.owner;
        }
        value
    }

    fn try_to_share(&mut self, a: Value, b: Value) {
        let indices = [a, b].map(|value| self.web_of[self.owner(value).index()] as usize - 1);
        let Ok(mut webs) = self.webs.get_disjoint_mut(indices) else { return };
        webs.sort_by_key(|web| web.ranges.as_ref().map(Ranges::len));
        let [joining, Web { owner, ranges: Some(more), .. }] = webs else { return };
        let fits = |fewer: &mut Ranges| {
            more.len() < MAX_RANGES && fewer.iter().all(|&(start, end)| !overlaps(more, start, end))
        };
        if let Some(fewer) = joining.ranges.take_if(fits) {
            fewer.iter().for_each(|&range| more.insert(more.partition_point(|other| other.0 < range.0), range));
            joining.owner = *owner;
        }
    }

    /// Whether the register of `value` may hold something that `block` or what follows it needs.
    pub fn is_live_into(&self, value: Value, block: Block) -> bool {
        let start = self.spans.get(block.index()).map_or(0, |span| span.0);
        let ranges = self.web(self.owner(value)).and_then(|web| web.ranges.as_ref());
        ranges.is_none_or(|ranges| overlaps(ranges, start, start + 1))
    }

    /// The number of a register that has not been named yet.
    #[inline]
    pub fn spare(&mut self, class: usize) -> u32 {
        self.counts[class] += 1;
        self.counts[class]
    }
}

fn overlaps(ranges: &[(u32, u32)], start: u32, end: u32) -> bool {
    ranges[..ranges.partition_point(|range| range.0 < end)].last().is_some_and(|range| range.1 > start)
}

/// Walks from each use back to the definition.
fn live_ranges(
    (home, defined): (Block, u32),
    uses: &mut Vec<(Block, u32)>,
    cfg: &Cfg,
    spans: &[(u32, u32)],
) -> Option<Ranges> {
    let mut ranges: Ranges = smallvec![(defined, defined + 1)];
    while let Some((block, end)) = uses.pop() {
        let start = if block == home { defined } else { spans[block.index()].0 };
        match ranges.binary_search_by_key(&start, |range| range.0) {
            Ok(index) => ranges[index].1 = end.max(ranges[index].1),
            Err(_) if ranges.len() == MAX_LIVE_BLOCKS => return None,
            Err(index) => {
                ranges.insert(index, (start, end));
                uses.extend(cfg.predecessors(block).iter().map(|edge| (edge.from, spans[edge.from.index()].1)));
            }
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
        for &op in body.ops(block).iter().filter(|&&op| body.opcode(op) == ptx::Text) {
            hot.extend(body.results(op).zip(tied(body, op).iter().copied()));
        }
        for (index, successor) in body.block_successors(block).iter().enumerate() {
            let pairs = body
                .block_args(successor.block)
                .iter()
                .copied()
                .zip(body.successor_args(body.terminator(block), index).iter().copied());
            if is_passed[successor.block.index()] { hot.extend(pairs) } else { cold.extend(pairs) }
        }
    }
    hot.extend(cold.into_iter().rev());
    hot.retain(is_register);
    hot
}

/// The operands that are the first values of an op's first results.
#[inline]
pub fn tied(body: &Body, op: Op) -> &[Value] {
    let count = if body.opcode(op) == ptx::Text { body.props::<ptx::Template>(op).tied.into() } else { 0 };
    &body.operands(op)[body.operands(op).len().saturating_sub(count)..]
}
