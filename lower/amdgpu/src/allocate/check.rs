//! Checks an allocation by symbolic execution, as regalloc2's checker does. It shares nothing with the allocator.
//!
//! Each place holds a set of names for its contents. Copies move the sets, an instruction of the original gives its
//! results new ones, and paths that meet keep what they agree on. Every operand must find its own name.

use std::collections::BTreeMap;

use stepwell_dialect_amdgpu::{Bank, Flags, Format, Memory, Reg, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Result, Value, bail};

use crate::function::is_callee_saved;
use crate::machine::{CLOBBERS, Machine, Pin, tuple_align};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Place {
    Register(Reg),
    Lane(Reg, u32),
    Frame(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Name {
    Word(Value),
    Number(u32),
}

type State = BTreeMap<Place, Vec<Name>>;

struct Checker<'a> {
    before: &'a Body,
    after: &'a Body,
    bank: Bank,
    /// Every place that the allocator spills to.
    slots: Vec<Place>,
}

/// Fails if `after` does not compute what `before` does, with the words of `bank` in registers.
pub(super) fn check(before: &Body, after: &Body, bank: Bank) -> Result<()> {
    let (mut checker, mut written) = (Checker { before, after, bank, slots: Vec::new() }, State::new());
    let added =
        after.code_blocks().iter().flat_map(|&block| after.ops(block)).filter(|op| op.index() >= before.op_count());
    added.for_each(|&op| checker.copy(op, &mut written));
    checker.slots = written.into_keys().filter(|place| !matches!(place, Place::Register(_))).collect();
    let mut entries: Vec<Option<State>> = vec![None; after.block_count()];
    let (first, mut pending) = (after.code_blocks()[0], std::collections::BTreeSet::from([0]));
    let positions: BTreeMap<usize, usize> =
        after.code_blocks().iter().enumerate().map(|(position, block)| (block.index(), position)).collect();
    entries[first.index()] = Some(State::new());
    // States only shrink, so whatever is missing in one round is missing in the end.
    while let Some(position) = pending.pop_first() {
        let block = after.code_blocks()[position];
        for (target, state) in checker.block(block, entries[block.index()].clone().unwrap_or_default())? {
            let agreed = |old: &State| {
                let common = |(place, names): (&Place, &Vec<Name>)| {
                    Some((
                        *place,
                        names
                            .iter()
                            .copied()
                            .filter(|name| state.get(place).is_some_and(|other| other.contains(name)))
                            .collect::<Vec<_>>(),
                    ))
                };
                old.iter().filter_map(common).filter(|entry| !entry.1.is_empty()).collect()
            };
            let merged = entries[target.index()].as_ref().map_or_else(|| state.clone(), agreed);
            if entries[target.index()].replace(merged.clone()) != Some(merged) {
                pending.insert(positions[&target.index()]);
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn is_mine(&self, value: Value) -> bool {
        self.before.ty(value) == self.bank.ty()
    }

    /// Whether a place with these names holds a word.
    fn holds(&self, names: &[Name], word: Value) -> bool {
        names.contains(&self.name(word)) || self.is_undefined(word)
    }

    /// A constant goes by its number, since it may be made again.
    fn name(&self, word: Value) -> Name {
        let is_move = |&op: &Op| {
            self.before.raw_props(op) == 0 && self.before.row(op).name.contains("_mov_")
                || self.before.opcode(op) == isa::v_accvgpr_write_b32
        };
        let number = self.before.def_op(word).filter(is_move).and_then(|op| {
            self.before.immediate(self.before.operand(op, word.index() - self.before.result(op).index()))
        });
        number.map_or(Name::Word(word), Name::Number)
    }

    fn is_undefined(&self, word: Value) -> bool {
        self.before.def_op(word).is_some_and(|op| self.before.opcode(op) == isa::undef)
    }

    fn block(&self, block: Block, mut state: State) -> Result<Vec<(Block, State)>> {
        for &op in self.after.ops(block) {
            if op.index() < self.before.op_count() { self.original(op, &mut state)? } else { self.copy(op, &mut state) }
        }
        let (branch, mut exits) = (self.after.terminator(block), Vec::new());
        for (index, successor) in self.after.successors(branch).iter().enumerate() {
            let (mut state, mut target) = (state.clone(), successor.block);
            if target.index() >= self.before.block_count() {
                self.after.ops(target).iter().for_each(|&op| self.copy(op, &mut state));
                target = self.after.block_successors(target)[0].block;
            }
            let passed: Vec<_> = self
                .before
                .successor_args(branch, index)
                .iter()
                .zip(self.before.block_args(target))
                .filter(|(arg, _)| self.is_mine(**arg))
                .collect();
            // An undefined argument is wherever the block expects it.
            let expected =
                passed.iter().filter(|(arg, _)| self.is_undefined(**arg)).map(|(_, param)| self.after.reg(**param));
            let places = expected
                .flat_map(|reg| if reg.is_physical() { vec![Place::Register(reg)] } else { self.slots.clone() });
            places.for_each(|place| _ = state.entry(place).or_default());
            for names in state.values_mut() {
                let new: Vec<Name> = passed
                    .iter()
                    .filter(|(arg, _)| self.holds(names, **arg))
                    .map(|(_, param)| Name::Word(**param))
                    .collect();
                names.retain(|name| passed.iter().all(|(_, param)| *name != Name::Word(**param)));
                names.extend(new);
            }
            exits.push((target, state));
        }
        Ok(exits)
    }

    fn original(&self, op: Op, state: &mut State) -> Result<()> {
        let (before, after, row) = (self.before, self.after, self.before.row(op));
        let written: Vec<Reg> =
            before.results(op).filter(|&result| self.is_mine(result)).map(|result| after.reg(result)).collect();
        let groups = [(before.operand_groups(op), true), (before.result_groups(op), false)];
        for (group, is_operand) in
            groups.iter().flat_map(|(groups, is_operand)| groups.clone().map(move |group| (group, *is_operand)))
        {
            let value =
                |body: &Body, index| if is_operand { body.operand(op, index) } else { body.nth_result(op, index) };
            let indices: Vec<usize> = group.range().filter(|&index| self.is_mine(value(before, index))).collect();
            let Some(first) = indices.first().map(|&index| after.reg(value(after, index))) else { continue };
            let is_whole =
                indices.iter().enumerate().all(|(step, &index)| after.reg(value(after, index)) == first.plus(step));
            let is_pinned = match group.pin {
                Pin::At(reg) => reg == first,
                Pin::Tied(index) => after.reg(after.nth_result(op, index.into())) == first,
                Pin::Free => true,
            };
            let is_own_accumulator =
                row.format == Format::Mfma && written.first() == Some(&first) && written.len() == indices.len();
            let must_be_apart = is_operand
                && group.pin == Pin::Free
                && (row.has(Flags::EARLY) || row.format == Format::Mfma)
                && !is_own_accumulator;
            if !is_whole
                || !is_pinned
                || first.number() % tuple_align(self.bank, indices.len()) != 0
                || must_be_apart && (0..indices.len()).any(|step| written.contains(&first.plus(step)))
            {
                bail!(
                    after.loc(op),
                    "allocation check: `{}` has a group of words in the wrong registers, from {first}",
                    row.name
                );
            }
            for &index in indices.iter().filter(|_| is_operand) {
                let reg = after.reg(after.operand(op, index));
                if !self.holds(state.get(&Place::Register(reg)).map_or(&[], |names| names), before.operand(op, index)) {
                    bail!(after.loc(op), "allocation check: {reg} does not hold operand {index} of `{}`", row.name);
                }
            }
        }
        if matches!(before.opcode(op), isa::call | isa::inline_asm) {
            let listed = before.attr(op, CLOBBERS).and_then(|list| before.cx().as_ints(list));
            let survives = |reg: Reg| listed.map_or(is_callee_saved(reg), |listed| !listed.contains(&reg.0.into()));
            state.retain(|place, _| !matches!(place, Place::Register(reg) | Place::Lane(reg, _) if !survives(*reg)));
        }
        for result in before.results(op).filter(|&result| self.is_mine(result)) {
            state.insert(Place::Register(after.reg(result)), vec![self.name(result)]);
        }
        Ok(())
    }

    /// Follows an op that the allocator added.
    fn copy(&self, op: Op, state: &mut State) {
        let (body, operands) = (self.after, self.after.operands(op));
        let register = |value: Value| Place::Register(body.reg(value));
        let contents = |state: &State, value: Value| match body.immediate(value) {
            Some(number) => vec![Name::Number(number)],
            None => state.get(&register(value)).cloned().unwrap_or_default(),
        };
        let lane = |holder: Value| Place::Lane(body.reg(holder), body.immediate(operands[1]).unwrap_or(u32::MAX));
        let frame = |state: &State, word: usize| {
            let far = contents(state, operands[operands.len() - 1])
                .iter()
                .find_map(|name| if let Name::Number(far) = name { Some(*far) } else { None });
            Place::Frame(far.unwrap_or(0) + body.props::<Memory>(op).offset as u32 + 4 * word as u32)
        };
        let stored = |place: Place| state.get(&place).cloned().unwrap_or_default();
        let writes: Vec<(Place, Vec<Name>)> = match body.opcode(op) {
            isa::v_writelane_b32 => vec![(lane(operands[2]), contents(state, operands[0]))],
            isa::v_readlane_b32 => vec![(register(body.result(op)), stored(lane(operands[0])))],
            isa::s_add_i32 => vec![(register(body.result(op)), contents(state, operands[1]))],
            _ if body.row(op).has(Flags::STORE) => operands[1..operands.len() - 1]
                .iter()
                .enumerate()
                .map(|(word, &data)| (frame(state, word), contents(state, data)))
                .collect(),
            _ if body.row(op).has(Flags::LOAD) => body
                .results(op)
                .enumerate()
                .map(|(word, result)| (register(result), stored(frame(state, word))))
                .collect(),
            _ => body
                .results(op)
                .zip(operands)
                .map(|(result, &source)| (register(result), contents(state, source)))
                .collect(),
        };
        state.extend(writes);
    }
}
