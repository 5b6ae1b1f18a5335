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
    /// Whether its spill slot holds it.
    pub is_saved: bool,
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
            is_saved: false,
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
        let mut starts = vec![0];
        starts.extend(nesting.order().iter().scan(0, |end, &block| {
            *end += body.ops(block).len() as u32 + 1;
            Some(*end)
        }));
        let (words, peaks, count) =
            (vec![blank; body.value_count()], vec![0; nesting.order().len()], starts[starts.len() - 1] as usize);
        let (deaths, concerned, uses) =
            (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(2 * count));
        let mut survey = Self { words, members: Vec::new(), deaths, concerned, uses, starts, peaks };
        let (mut live_out, mut next_call) = (Vec::new(), u32::MAX);
        for (position, &block) in nesting.order().iter().enumerate().skip(1).rev() {
            liveness.live_out_into(body, position, &mut live_out);
            let (mut live, stamp) = (liveness.pressure(&live_out)[bank as usize] as u32, u32::MAX - position as u32);
            let mut peak = live;
            // Notes a definition or a use. `born` holds the number of the last use until the definition is met.
            let mut meet = |survey: &mut Self, value: Value, number: u32, is_use: bool, next_call: u32| {
                let word = &mut survey.words[value.index()];
                let is_live = std::mem::replace(&mut word.mark, stamp) == stamp || liveness.contains(&live_out, value);
                word.crosses_call |= !is_use && next_call < word.born;
                (word.born, word.is_mine) = (if is_use { word.born.max(number) } else { number }, true);
                survey.deaths.extend((!is_live).then_some((number, value)));
                live = live + u32::from(is_use && !is_live) - u32::from(!is_use && is_live);
                peak = peak.max(live);
            };
            for (index, &op) in body.ops(block).iter().enumerate().rev() {
                let (number, mut count) = (survey.starts[position] + 1 + index as u32, 0);
                for result in body.results(op).filter(|&result| body.ty(result) == bank.ty()) {
                    meet(&mut survey, result, number, false, next_call);
                    count += 1;
                }
                let has_tuples = count > 1
                    || body.row(op).source_words as usize != body.row(op).sources().len()
                    || !body.is_plain(op);
                for &operand in body.operands(op).iter().filter(|&&operand| body.ty(operand) == bank.ty()) {
                    meet(&mut survey, operand, number, true, next_call);
                    survey.uses.push((operand, number));
                    count += 1;
                }
                if count != 0 && (has_tuples || body.operands(op).len() > body.row(op).source_words.into()) {
                    survey.note_wishes(body, op, bank);
                }
                survey
                    .concerned
                    .extend((count != 0 || matches!(body.opcode(op), isa::call | isa::inline_asm)).then_some(number));
                next_call = if body.opcode(op) == isa::call { number } else { next_call };
            }
            for &arg in body.block_args(block).iter().filter(|&&arg| body.ty(arg) == bank.ty()) {
                let number = survey.starts[position];
                meet(&mut survey, arg, number, false, next_call);
            }
            if next_call < survey.starts[position + 1] {
                let through = liveness.members(&live_out).filter(|&value| liveness.position(value) < position);
                through.for_each(|value| survey.words[value.index()].crosses_call = true);
            }
            survey.peaks[position] = peak;
        }
        survey
    }

    fn note_tuple(&mut self, members: &[Value]) {
        let start = self.members.len() as u32;
        self.members.extend_from_slice(members);
        for (lane, member) in members.iter().enumerate().rev() {
            let word = &mut self.words[member.index()];
            if usize::from(word.tuple_len) <= members.len() {
                (word.tuple, word.tuple_len, word.lane) = (start, members.len() as u8, lane as u8);
            }
        }
    }

    fn note_wishes(&mut self, body: &Body, op: Op, bank: Bank) {
        let operands = body.operands(op);
        for (index, successor) in body.successors(op).iter().enumerate() {
            for (arg, &param) in body.successor_args(op, index).iter().zip(body.block_args(successor.block)) {
                let feeds = &mut self.words[arg.index()].feeds;
                *feeds = feeds.expand().or(Some(param).filter(|param| param != arg)).into();
            }
        }
        // Arguments that are fed from one tuple had better be one too.
        for group in body.result_groups(op).into_iter().filter(|group| group.len > 1) {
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
        for group in body.operand_groups(op) {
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
            let accumulates = body.row(op).format == Format::Mfma && group.range().end == operands.len();
            for (lane, member) in members.iter().enumerate() {
                match if accumulates { Pin::Tied(0) } else { group.pin } {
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

    pub fn tuple_of(&self, value: Value) -> &[Value] {
        let word = &self.words[value.index()];
        &self.members[word.tuple as usize..][..word.tuple_len.into()]
    }

    /// The numbers of the ops of these positions.
    pub fn numbers(&self, positions: Range<usize>) -> Range<u32> {
        self.starts[positions.start]..self.starts[positions.end]
    }
}

/// The leading words of a group that need registers. The others are `off`.
#[inline]
pub(super) fn own_words(group: &[Value], is_mine: impl Fn(Value) -> bool) -> &[Value] {
    &group[..group.iter().take_while(|&&word| is_mine(word)).count()]
}
