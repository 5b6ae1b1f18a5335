//! What is known of each word before it gets a register: where it is born, and which registers would save it a copy.

use stepwell_dialect_amdgpu::{Bank, Format, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Body, Op, Value};
use stepwell_passes::analysis::Nesting;

use crate::liveness::{Liveness, Mentions};
use crate::machine::{Group, Machine, Pin};

/// No register.
pub(super) const NOWHERE: u16 = u16::MAX;

/// What is known of a word, before and during allocation.
#[derive(Clone, Copy)]
pub(super) struct Word {
    /// Whether it is of the bank being allocated.
    pub is_mine: bool,
    pub crosses_call: bool,
    /// Whether `planned` is kept free for it.
    pub is_reserved: bool,
    /// Its register now, and the last one that it had.
    pub reg: u16,
    pub last_reg: u16,
    /// Where it should be born.
    pub planned: u16,
    /// The widest tuple that it is in: its own index there, the length, and the start in [`Survey::members`].
    pub lane: u8,
    pub tuple_len: u8,
    pub tuple: u32,
    /// The block argument that it becomes.
    pub feeds: PackedOption<Value>,
    /// The number of the op that defines it.
    pub born: u32,
    /// The number of the op at which it dies, once the long way through that op has looked.
    pub mark: u32,
}

impl Word {
    /// Whether any register is as good for it as another.
    #[inline]
    pub fn is_indifferent(&self) -> bool {
        self.planned == NOWHERE && self.tuple_len == 0 && self.feeds.is_none() && !self.crosses_call
    }
}

pub(super) struct Survey {
    pub words: Vec<Word>,
    pub members: Vec<Value>,
    /// The numbers of the calls and of the assembly, last first. They may change registers that they do not name.
    pub clobbering: Vec<u32>,
}

impl Survey {
    pub fn new<'a>(body: &Body, nesting: &'a Nesting, bank: Bank) -> (Self, Liveness<'a>) {
        let blank = Word {
            is_mine: false,
            crosses_call: false,
            is_reserved: false,
            reg: NOWHERE,
            last_reg: NOWHERE,
            planned: NOWHERE,
            lane: 0,
            tuple_len: 0,
            tuple: 0,
            feeds: None.into(),
            born: u32::MAX,
            mark: 0,
        };
        let mut with_tuples = Vec::with_capacity(body.op_count() / 4);
        let visit = |op: Op| {
            let row = body.row(op);
            if body.operands(op).len() > row.sources().len() || row.result_words > 1 || row.format == Format::Pseudo {
                with_tuples.push(op);
            }
        };
        let mentions = Mentions::new(body, nesting, |ty| (ty == bank.ty()).then_some(bank), visit);
        let mut clobbering = mentions.numbers_of(body, nesting, &[isa::call, isa::inline_asm]);
        let (calls, liveness) =
            (mentions.numbers_of(body, nesting, &[isa::call]), Liveness::new(body, nesting, mentions));
        let mut words = vec![blank; body.value_count()];
        for mention in &liveness.mentions.list {
            let word = &mut words[mention.value.index()];
            (word.is_mine, word.born) = (true, word.born.min(mention.op));
        }
        if !calls.is_empty() {
            mark_crossings(nesting, &liveness, &calls, &mut words);
        }
        let mut wishes = Wishes { body, bank, words: &mut words, members: Vec::with_capacity(4 * with_tuples.len()) };
        for &op in with_tuples.iter().rev() {
            if body.results(op).len() > 1 && body.results(op).any(|result| wishes.words[result.index()].feeds.is_some())
            {
                wishes.of_results(op);
            }
            if body.operands(op).len() > body.row(op).sources().len() {
                wishes.of_operands(op);
            }
        }
        clobbering.reverse();
        (Self { members: wishes.members, words, clobbering }, liveness)
    }

    pub fn tuple_of(&self, value: Value) -> &[Value] {
        let word = &self.words[value.index()];
        &self.members[word.tuple as usize..][..word.tuple_len.into()]
    }
}

/// Marks the words that are live across one of the calls with these numbers.
fn mark_crossings(nesting: &Nesting, liveness: &Liveness<'_>, calls: &[u32], words: &mut [Word]) {
    let (mut later, mut last_call, mut live_out) = (calls, 0, Vec::new());
    for position in 1..nesting.order().len() {
        let mut pass = |number: u32| {
            while let Some(&call) = later.first().filter(|&&call| call < number) {
                (last_call, later) = (call, &later[1..]);
            }
            last_call
        };
        for mention in &liveness.mentions.list[liveness.mentions.in_block(position)] {
            let word = &mut words[mention.value.index()];
            word.crosses_call |= pass(mention.op) > word.born;
        }
        let numbers = liveness.mentions.numbers(position..position + 1);
        if numbers.contains(&pass(numbers.end)) {
            liveness.live_out_into(position, &mut live_out);
            let through = liveness.members(&live_out).filter(|&value| liveness.position(value) < position);
            through.for_each(|value| words[value.index()].crosses_call = true);
        }
    }
}

/// Notes the registers that would save words a copy.
struct Wishes<'a> {
    body: &'a Body,
    bank: Bank,
    words: &'a mut [Word],
    members: Vec<Value>,
}

impl Wishes<'_> {
    #[inline]
    fn note_tuple(&mut self, members: &[Value]) {
        let start = self.members.len() as u32;
        members.iter().for_each(|&member| self.members.push(member));
        for (lane, member) in members.iter().enumerate().rev() {
            let word = &mut self.words[member.index()];
            if usize::from(word.tuple_len) <= members.len() {
                (word.tuple, word.tuple_len, word.lane) = (start, members.len() as u8, lane as u8);
            }
        }
    }

    /// Arguments that are fed from one tuple had better be one too.
    #[inline(never)]
    fn of_results(&mut self, op: Op) {
        let (body, bank) = (self.body, self.bank);
        for group in body.result_groups(op).filter(|group| group.len > 1) {
            let fed = group
                .range()
                .map(|index| body.nth_result(op, index))
                .map(|result| self.words[result.index()].feeds.expand().or((group.len == 2).then_some(result)));
            if let Some(params) = fed.collect::<Option<smallvec::SmallVec<[Value; 4]>>>().filter(|params| {
                body.ty(params[0]) == bank.ty() && params.iter().any(|&param| body.def_op(param).is_none())
            }) {
                self.note_tuple(&params);
            }
        }
    }

    fn of_operands(&mut self, op: Op) {
        let (body, bank, operands) = (self.body, self.bank, self.body.operands(op));
        for (index, successor) in body.successors(op).iter().enumerate() {
            for (arg, &param) in body.successor_args(op, index).iter().zip(body.block_args(successor.block)) {
                let feeds = &mut self.words[arg.index()].feeds;
                *feeds = feeds.expand().or(Some(param).filter(|param| param != arg)).into();
            }
        }
        let is_matrix = body.row(op).format == Format::Mfma;
        let is_mine = |group: &Group| body.ty(operands[usize::from(group.start)]) == bank.ty();
        for group in body.operand_groups(op).filter(|group| (group.len > 1 || group.pin != Pin::Free) && is_mine(group))
        {
            let members = own_words(&operands[group.range()], |word| body.ty(word) == bank.ty());
            match *members {
                [_, _, ..] => self.note_tuple(members),
                [addend]
                    if group.len == 2
                        && body.opcode(op) == isa::v_mad_u64_u32
                        && self.words[addend.index()].tuple_len == 0 =>
                {
                    self.note_tuple(&[addend; 2])
                }
                _ => {}
            }
            let pin = if is_matrix && group.range().end == operands.len() { Pin::Tied(0) } else { group.pin };
            for (lane, member) in members.iter().enumerate().take_while(|_| pin != Pin::Free) {
                match pin {
                    Pin::At(reg) => self.words[member.index()].planned = (reg.number() + lane) as u16,
                    Pin::Tied(first) => {
                        let result = self.words[body.nth_result(op, usize::from(first) + lane).index()];
                        let word = &mut self.words[member.index()];
                        word.feeds = result.feeds.expand().or(word.feeds.expand()).into();
                    }
                    Pin::Free => {}
                }
            }
        }
    }
}

/// The leading words of a group that need registers. The others are `off`.
#[inline]
pub(super) fn own_words(group: &[Value], is_mine: impl Fn(Value) -> bool) -> &[Value] {
    &group[..group.iter().position(|&word| !is_mine(word)).unwrap_or(group.len())]
}
