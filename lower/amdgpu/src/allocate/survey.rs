//! One backward sweep that finds where each word dies, and which registers would save it a copy.

use std::ops::Range;

use stepwell_dialect_amdgpu::{Bank, Format, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Body, Op, Value};
use stepwell_passes::analysis::Nesting;

use crate::liveness::Liveness;
use crate::machine::{Machine, Pin};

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
    /// During the survey, the last block that used it; afterwards, the op at which it dies in this block.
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
    /// Each op's number with the words that die there, last first. A block's unused arguments die at the number before it.
    pub deaths: Vec<(u32, Value)>,
    /// The numbers of the ops that concern the bank, last first.
    pub concerned: Vec<u32>,
    /// Each use with its op's number, last first.
    pub uses: Vec<(Value, u32)>,
    /// The number before the first op of each block, and of a block after the last.
    pub starts: Vec<u32>,
    /// The most words that are live at once in each block.
    pub peaks: Vec<u32>,
}

impl Survey {
    pub fn new(body: &Body, nesting: &Nesting, liveness: &Liveness<'_>, bank: Bank) -> Self {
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
            born: 0,
            mark: 0,
        };
        let mut starts = Vec::with_capacity(nesting.order().len() + 1);
        starts.push(0);
        starts.extend(nesting.order().iter().scan(0, |end, &block| {
            *end += body.ops(block).len() as u32 + 1;
            Some(*end)
        }));
        let (mut words, mut peaks) = (vec![blank; body.value_count()], vec![0; nesting.order().len()]);
        let count = (starts[starts.len() - 1] - starts[1]) as usize;
        let (mut deaths, mut concerned, mut uses) =
            (Vec::with_capacity(2 * count), Vec::with_capacity(count), Vec::with_capacity(2 * count));
        let mut wishes = Wishes { body, bank, words: &mut words, members: Vec::with_capacity(count) };
        let (mut live_out, mut next_call) = (Vec::new(), u32::MAX);
        for (position, &block) in nesting.order().iter().enumerate().skip(1).rev() {
            liveness.live_out_into(body, position, &mut live_out);
            let (mut live, stamp) = (liveness.count(&live_out, bank), u32::MAX - position as u32);
            let (mut peak, mut number) = (live, starts[position + 1]);
            // Notes that the op with a number meets a word, and says whether nothing after that needs it.
            let mut ends = |word: &mut Word, value: Value, number: u32| {
                let ends = std::mem::replace(&mut word.mark, stamp) != stamp && !liveness.contains(&live_out, value);
                if ends {
                    deaths.push((number, value));
                }
                ends
            };
            // Until its definition is met, a word's `born` holds the number of its last use.
            let define = |word: &mut Word, number: u32, next_call: u32| {
                word.crosses_call |= next_call < word.born;
                (word.born, word.is_mine) = (number, true);
            };
            for &op in body.ops(block).iter().rev() {
                number -= 1;
                let (mut defines, mut feeds, earlier_uses) = (false, false, uses.len());
                for result in body.results(op) {
                    if body.ty(result) == bank.ty() {
                        let word = &mut wishes.words[result.index()];
                        live -= u32::from(!ends(word, result, number));
                        define(word, number, next_call);
                        (defines, feeds) = (true, feeds | word.feeds.is_some());
                    }
                }
                for &operand in body.operands(op) {
                    if body.ty(operand) == bank.ty() {
                        let word = &mut wishes.words[operand.index()];
                        live += u32::from(ends(word, operand, number));
                        word.born = word.born.max(number);
                        uses.push((operand, number));
                    }
                }
                let reads = uses.len() != earlier_uses;
                if feeds && body.results(op).len() > 1 {
                    wishes.of_results(op);
                }
                if reads {
                    let row = body.row(op);
                    peak = peak.max(live);
                    if row.has_wide_source() || body.operands(op).len() > row.source_words.into() {
                        wishes.of_operands(op);
                    }
                }
                if reads || defines || matches!(body.opcode(op), isa::call | isa::inline_asm) {
                    concerned.push(number);
                    next_call = if body.opcode(op) == isa::call { number } else { next_call };
                }
            }
            for &arg in body.block_args(block).iter().filter(|&&arg| body.ty(arg) == bank.ty()) {
                ends(&mut wishes.words[arg.index()], arg, starts[position]);
                define(&mut wishes.words[arg.index()], starts[position], next_call);
            }
            if next_call < starts[position + 1] {
                let through = liveness.members(&live_out).filter(|&value| liveness.position(value) < position);
                through.for_each(|value| wishes.words[value.index()].crosses_call = true);
            }
            peaks[position] = peak;
        }
        Self { members: wishes.members, words, deaths, concerned, uses, starts, peaks }
    }

    pub fn tuple_of(&self, value: Value) -> &[Value] {
        let word = &self.words[value.index()];
        &self.members[word.tuple as usize..][..word.tuple_len.into()]
    }

    /// The numbers of the ops of these positions.
    pub fn numbers(&self, positions: Range<usize>) -> Range<u32> {
        self.starts[positions.start]..self.starts[positions.end]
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

    #[inline(never)]
    fn of_operands(&mut self, op: Op) {
        let (body, bank, operands) = (self.body, self.bank, self.body.operands(op));
        for (index, successor) in body.successors(op).iter().enumerate() {
            for (arg, &param) in body.successor_args(op, index).iter().zip(body.block_args(successor.block)) {
                let feeds = &mut self.words[arg.index()].feeds;
                *feeds = feeds.expand().or(Some(param).filter(|param| param != arg)).into();
            }
        }
        let is_matrix = body.row(op).format == Format::Mfma;
        for group in body.operand_groups(op).filter(|group| group.len > 1 || group.pin != Pin::Free) {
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
