//! Turning copies that happen at once into instructions.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Bank, Features, Kind, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Op, Value};

use super::Allocator;
use super::set::RegSet;
use crate::machine::{Machine, inline_constant, list};

/// So many copies are compared pair by pair, since mostly none depends on another.
const FEW: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Place {
    Register(usize),
    /// The spill slot of a word; with none, the slot that breaks cycles.
    Slot(Option<Value>),
    /// A number that is made again when it is needed; with none, any will do.
    Constant(Option<u32>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub to: Place,
    pub from: Place,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Copy(Move),
    Swap(usize, usize),
}

type Steps = SmallVec<[Step; 4]>;

impl Allocator<'_> {
    /// Where a word is when it has no register.
    pub(super) fn rest_of(&self, word: Value) -> Place {
        let constant = self.body.def_op(word).and_then(|op| match self.body.opcode(op) {
            isa::undef => Some(None),
            isa::s_mov_b32 | isa::s_mov_b64 | isa::v_mov_b32 | isa::v_mov_b64 | isa::v_accvgpr_write_b32
                if self.body.raw_props(op) == 0 =>
            {
                let bits = self.body.immediate(self.body.operand(op, word.index() - self.body.result(op).index()))?;
                (self.bank != Bank::Accumulator || inline_constant(Kind::B32, bits.into(), false).is_some())
                    .then_some(Some(bits))
            }
            _ => None,
        });
        constant.map_or(Place::Slot(Some(word)), Place::Constant)
    }

    pub(super) fn place_of(&self, word: Value) -> Place {
        match (self.reg_of(word), self.rest_of(word)) {
            (None, rest) | (_, rest @ Place::Constant(None)) => rest,
            (Some(number), _) => Place::Register(number),
        }
    }

    #[inline]
    pub(super) fn emit_moves(&mut self) {
        self.origins.clear();
        if !self.moves.is_empty() {
            let (steps, mut out) = (self.sequence(), std::mem::take(&mut self.out));
            self.emit_steps(&steps, &mut out);
            self.out = out;
        }
    }

    /// Takes the pending copies, and orders them so that none overwrites what another has yet to read.
    pub(super) fn sequence(&mut self) -> Steps {
        let mut moves = std::mem::take(&mut self.moves);
        let number = |place| if let Place::Register(number) = place { Some(number) } else { None };
        let touched: RegSet = moves.iter().flat_map(|pending| [pending.to, pending.from]).filter_map(number).collect();
        moves.retain(|pending| pending.to != pending.from && pending.from != Place::Constant(None));
        moves.sort_by_key(|pending| number(pending.to).or(number(pending.from)));
        let unwanted = if self.keeps_saved { self.saved } else { RegSet::EMPTY };
        let idle = self.first_fit(self.free() & !touched & !self.locked, unwanted, 1, 1);
        let idle = idle.or(Some(self.spare)
            .filter(|&spare| !self.usable.contains(spare) && self.holder(spare).is_none() && !touched.contains(spare)));
        self.is_stuck |=
            idle.is_none() && moves.iter().any(|pending| number(pending.to).or(number(pending.from)).is_none());
        let temporary = Place::Register(idle.unwrap_or(self.spare));
        let mut steps = Steps::new();
        let copy = |steps: &mut Steps, Move { to, from }| {
            let is_direct = number(to).or(number(from)).is_some();
            let through = [Move { to: temporary, from }, Move { to, from: temporary }];
            if is_direct { steps.push(Step::Copy(Move { to, from })) } else { steps.extend(through.map(Step::Copy)) }
        };
        if moves.len() <= FEW && moves.iter().all(|pending| moves.iter().all(|other| other.from != pending.to)) {
            moves.drain(..).for_each(|pending| copy(&mut steps, pending));
            self.moves = moves;
            return steps;
        }
        let (mut readers, mut source_of) = (FxHashMap::<Place, u32>::default(), FxHashMap::default());
        for pending in &moves {
            *readers.entry(pending.from).or_default() += 1;
            source_of.insert(pending.to, pending.from);
        }
        for pending in &moves {
            let mut to = pending.to;
            while readers.get(&to).is_none_or(|&count| count == 0)
                && let Some(from) = source_of.remove(&to)
            {
                copy(&mut steps, Move { to, from });
                readers.entry(from).and_modify(|count| *count -= 1);
                to = from;
            }
        }
        // Only cycles are left.
        for pending in &moves {
            let cycle: Vec<Place> = std::iter::successors(Some(pending.to), |to| source_of.remove(to)).collect();
            let Some((_, places @ [first, .., last])) = cycle.split_last() else { continue };
            let numbers: Option<Vec<usize>> = places.iter().map(|&place| number(place)).collect();
            match numbers {
                Some(numbers) if self.bank == Bank::Vector && !self.cpu.is_gfx6() => {
                    steps.extend(numbers.windows(2).map(|pair| Step::Swap(pair[0], pair[1])))
                }
                _ => {
                    self.is_stuck |= numbers.is_none() && idle.is_none();
                    let aside = if numbers.is_some() && idle.is_some() { temporary } else { Place::Slot(None) };
                    copy(&mut steps, Move { to: aside, from: *first });
                    places.windows(2).for_each(|pair| copy(&mut steps, Move { to: pair[0], from: pair[1] }));
                    copy(&mut steps, Move { to: *last, from: aside });
                }
            }
        }
        steps
    }

    /// The source of one move that does two steps, if they fill an aligned pair.
    fn pair_source(&mut self, steps: &[Step]) -> Option<[Value; 2]> {
        let [
            Step::Copy(Move { to: Place::Register(low), from }),
            Step::Copy(Move { to: Place::Register(high), from: next }),
            ..,
        ] = *steps
        else {
            return None;
        };
        let has_move = self.bank == Bank::Scalar || self.bank == Bank::Vector && self.cpu.has(Features::PACKED_F32);
        match (from, next) {
            _ if !has_move || low % 2 != 0 || high != low + 1 => None,
            (Place::Register(from), Place::Register(next)) if from % 2 == 0 && next == from + 1 => {
                Some(self.maker.pair(self.body, self.bank.reg(from)))
            }
            (Place::Constant(Some(low)), Place::Constant(Some(high))) => {
                inline_constant(Kind::B64, u64::from(high) << 32 | u64::from(low), self.cpu.is_gfx6())?;
                Some([low, high].map(|bits| self.maker.imm(self.body, bits)))
            }
            _ => None,
        }
    }

    pub(super) fn emit_steps(&mut self, mut steps: &[Step], out: &mut Vec<Op>) {
        let [single, double] = match self.bank {
            Bank::Scalar => [isa::s_mov_b32, isa::s_mov_b64],
            Bank::Vector => [isa::v_mov_b32, isa::v_mov_b64],
            Bank::Accumulator => [isa::v_accvgpr_mov_b32; 2],
        };
        while let Some(&step) = steps.first() {
            let pair = self.pair_source(steps);
            steps = &steps[1 + usize::from(pair.is_some())..];
            out.push(match step {
                Step::Swap(a, b) => {
                    let regs = [a, b].map(|number| self.bank.reg(number));
                    let operands = [regs[1], regs[0]].map(|reg| self.maker.reg(self.body, reg));
                    self.body.create(isa::v_swap_b32, &operands, &regs.map(|reg| reg.ty()), 0, self.maker.loc)
                }
                Step::Copy(Move { to: Place::Register(to), from }) => {
                    self.count = self.count.max(to + 1);
                    let (opcode, source) = match (from, pair) {
                        (_, Some(pair)) => (double, list(&pair)),
                        (Place::Register(from), _) => (single, list(&[self.maker.reg(self.body, self.bank.reg(from))])),
                        (Place::Constant(bits), _) => {
                            let opcode = if self.bank == Bank::Accumulator { isa::v_accvgpr_write_b32 } else { single };
                            (opcode, list(&[self.maker.imm(self.body, bits.unwrap_or(0))]))
                        }
                        (Place::Slot(slot), _) => {
                            out.push(self.spill_access(slot, to, false));
                            continue;
                        }
                    };
                    self.maker.op(self.body, opcode, self.bank.reg(to), &source, 0)
                }
                Step::Copy(Move { to: Place::Slot(slot), from: Place::Register(from) }) => {
                    self.spill_access(slot, from, true)
                }
                Step::Copy(_) => unreachable!("every step has a register on one side"),
            });
        }
    }
}
