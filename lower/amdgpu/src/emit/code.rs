//! The instructions of a function in their final order, with branches of the length that they need.

use stepwell_dialect_amdgpu::{Bank, Format, Reg, SymbolRef, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Opcode, Result, bail};

use super::encode::encode;
use super::instruction::{Instruction, LITERAL, Operand, Reference};
use crate::Processor;
use crate::function::{Inputs, RETURN_ADDRESS, Record, SPARE_PAIR};
use crate::machine::{Counts, Machine, row_after};

/// The bytes at a kernel's start that hardware which preloads arguments skips.
pub(super) const PRELOAD_HEADER: usize = 256;
pub(super) const NOP: u32 = 0xbf80_0000;

pub(super) enum Item<'a> {
    Label(u32),
    /// The op that the next instructions come from.
    Op(Op),
    Instruction(&'a Instruction),
    /// Padding up to the end of the preload header.
    HeaderEnd,
}

/// A function's machine code.
pub(super) struct Code {
    pub bytes: Vec<u8>,
    /// Where each literal stands that a symbol decides, and whether it is the high half.
    pub references: Vec<(usize, SymbolRef, bool)>,
    /// For each branch in order, whether it is too far for sixteen bits; empty if none is.
    pub far: Vec<bool>,
}

struct Walker<'a, F> {
    cpu: &'a Processor,
    body: &'a Body,
    far: &'a [bool],
    branches: usize,
    labels: Vec<u32>,
    next_label: u32,
    visit: F,
}

fn opposite(opcode: Opcode) -> Opcode {
    let index = opcode.index() - isa::s_cbranch_scc0.index();
    row_after(isa::s_cbranch_scc0, index ^ 1)
}

/// Calls `visit` on each label and instruction. A block's label is its position.
pub(super) fn walk(
    cpu: &Processor,
    body: &Body,
    record: &Record,
    far: &[bool],
    visit: impl FnMut(Item<'_>),
) -> Result<()> {
    let (blocks, mut labels) = (body.code_blocks(), vec![0; body.block_count()]);
    blocks.iter().zip(0..).for_each(|(block, label)| labels[block.index()] = label);
    let mut walker = Walker { cpu, body, far, branches: 0, labels, next_label: blocks.len() as u32, visit };
    walker.preload_header(record);
    for (position, &block) in blocks.iter().enumerate() {
        (walker.visit)(Item::Label(position as u32));
        for &op in body.ops(block) {
            (walker.visit)(Item::Op(op));
            if walker.op(op, position as u32, blocks.get(position + 1).copied()).is_none() {
                bail!(body.loc(op), "this needs `{}`, which cannot be emitted for {}", body.row(op).name, cpu.name);
            }
        }
    }
    Ok(())
}

impl<F: FnMut(Item<'_>)> Walker<'_, F> {
    fn add(
        &mut self,
        opcode: Opcode,
        result: Operand,
        sources: &[Operand],
        props: u64,
        reference: Reference,
    ) -> Option<()> {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Operand::Off));
        let instruction = Instruction::new(self.cpu, opcode, [result, Operand::Off], sources, props)?;
        (self.visit)(Item::Instruction(&Instruction { reference, ..instruction }));
        Some(())
    }

    /// Loads the preloaded arguments for hardware that does not.
    fn preload_header(&mut self, record: &Record) -> Option<()> {
        let pairs = |inputs: &[Inputs]| 2 * inputs.iter().filter(|&&input| record.inputs().contains(input)).count();
        let (segment, first) =
            (Operand::Registers(Bank::Scalar.reg(pairs(&Inputs::PAIRS[..2])), 2), pairs(&Inputs::PAIRS));
        let (count, mut done) = (Some(record.preloaded as usize).filter(|&count| count != 0)?, 0);
        while done < count {
            let size = if done + 1 < count { 2 } else { 1 };
            let words = Operand::Registers(Bank::Scalar.reg(first + done), size as u8);
            self.add(row_after(isa::s_load_dword, size - 1), words, &[segment], 4 * done as u64, Reference::None)?;
            done += size;
        }
        self.add(
            isa::s_waitcnt,
            Operand::Off,
            &[],
            Counts { lgkm: 0, ..Counts::NONE }.encode().into(),
            Reference::None,
        )?;
        self.add(isa::s_branch, Operand::Off, &[], 0, Reference::Branch(0))?;
        self.branches += 1;
        (self.visit)(Item::HeaderEnd);
        Some(())
    }

    fn new_label(&mut self) -> u32 {
        self.next_label += 1;
        self.next_label - 1
    }

    /// Adds a distance to the program counter, in a pair of registers.
    fn add_to_counter(&mut self, pair: Reg, label: Option<u32>, addends: [(Operand, Reference); 2]) -> Option<()> {
        self.add(isa::s_getpc_b64, Operand::Registers(pair, 2), &[], 0, Reference::None)?;
        label.inspect(|&label| (self.visit)(Item::Label(label)));
        [isa::s_add_u32, isa::s_addc_u32].into_iter().zip(addends).enumerate().try_for_each(
            |(index, (opcode, (addend, reference)))| {
                let half = Operand::Registers(pair.plus(index), 1);
                self.add(opcode, half, &[half, addend], 0, reference)
            },
        )
    }

    fn branch(&mut self, opcode: Opcode, from: u32, target: Block) -> Option<()> {
        let target = self.labels[target.index()];
        self.branches += 1;
        if !self.far.get(self.branches - 1).is_some_and(|&is_far| is_far) {
            return self.add(opcode, Operand::Off, &[], 0, Reference::Branch(target));
        }
        let (counter, after) = (self.new_label(), self.new_label());
        if opcode != isa::s_branch {
            self.add(opposite(opcode), Operand::Off, &[], 0, Reference::Branch(after))?;
        }
        let sign = Operand::Constant(if target > from { 128 } else { 193 }, 0);
        self.add_to_counter(
            SPARE_PAIR,
            Some(counter),
            [(Operand::Constant(LITERAL, 0), Reference::Distance(target, counter)), (sign, Reference::None)],
        )?;
        self.add(isa::s_setpc_b64, Operand::Off, &[Operand::Registers(SPARE_PAIR, 2)], 0, Reference::None)?;
        (self.visit)(Item::Label(after));
        Some(())
    }

    #[inline]
    fn op(&mut self, op: Op, position: u32, next: Option<Block>) -> Option<()> {
        let (body, format) = (self.body, self.body.row(op).format);
        if format != Format::Pseudo && format != Format::Sopp {
            return Instruction::of(self.cpu, body, op)
                .map(|instruction| (self.visit)(Item::Instruction(&instruction)));
        }
        self.control(op, position, next)
    }

    /// Branches, waits, and the ops that stand for several instructions.
    #[inline(never)]
    fn control(&mut self, op: Op, position: u32, next: Option<Block>) -> Option<()> {
        let (body, opcode) = (self.body, self.body.opcode(op));
        let target = || body.operands(op).first().map(|&word| Operand::Registers(body.reg(word), 2));
        match (opcode, body.successors(op)) {
            (isa::branch_lanes, _) => None,
            (_, [only]) => {
                if Some(only.block) == next {
                    Some(())
                } else {
                    self.branch(isa::s_branch, position, only.block)
                }
            }
            (_, [taken, other]) if Some(taken.block) == next => self.branch(opposite(opcode), position, other.block),
            (_, [taken, other]) => {
                self.branch(opcode, position, taken.block)?;
                if Some(other.block) == next { Some(()) } else { self.branch(isa::s_branch, position, other.block) }
            }
            (isa::address_of, _) => {
                let addends = [false, true]
                    .map(|is_high| (Operand::Constant(LITERAL, 0), Reference::Symbol(body.props(op), is_high)));
                self.add_to_counter(body.reg(body.results(op).next()?), None, addends)
            }
            (isa::call, _) => {
                self.add(isa::s_swappc_b64, Operand::Registers(RETURN_ADDRESS, 2), &[target()?], 0, Reference::None)
            }
            (isa::ret, _) => self.add(isa::s_setpc_b64, Operand::Off, &[target()?], 0, Reference::None),
            (isa::unreachable, _) => self.add(isa::s_endpgm, Operand::Off, &[], 0, Reference::None),
            (isa::s_waitcnt, _) if self.cpu.is_gfx6() => {
                let counts = Counts::decode(body.raw_props(op) as u32);
                self.add(
                    opcode,
                    Operand::Off,
                    &[],
                    Counts { vm: counts.vm.min(15), ..counts }.encode().into(),
                    Reference::None,
                )
            }
            _ => self.add(opcode, Operand::Off, &[], body.raw_props(op), Reference::None),
        }
    }
}

impl Code {
    /// Encodes a function, again and again while that finds branches that are too far.
    pub fn new(cpu: &Processor, body: &Body, record: &Record) -> Result<Self> {
        let mut far = Vec::new();
        loop {
            let (mut bytes, mut references, mut labels, mut pending) =
                (Vec::with_capacity(8 * body.op_count()), Vec::new(), vec![0; body.code_blocks().len()], Vec::new());
            walk(
                cpu,
                body,
                record,
                &far,
                #[inline(always)]
                |item| match item {
                    Item::Label(label) => {
                        labels.resize(labels.len().max(label as usize + 1), 0);
                        labels[label as usize] = bytes.len() as i64;
                    }
                    Item::Op(_) => {}
                    Item::HeaderEnd => {
                        (bytes.len()..PRELOAD_HEADER).step_by(4).for_each(|_| bytes.extend(NOP.to_le_bytes()))
                    }
                    Item::Instruction(instruction) => {
                        encode(instruction, cpu.is_gfx6(), &mut bytes);
                        match instruction.reference {
                            Reference::None => {}
                            Reference::Symbol(symbol, is_high) => references.push((bytes.len() - 4, symbol, is_high)),
                            reference => pending.push((bytes.len() - 4, reference)),
                        }
                    }
                },
            )?;
            let (mut now_far, block_count) = (Vec::new(), body.code_blocks().len() as u32);
            for (at, reference) in pending {
                match reference {
                    Reference::Branch(label) => {
                        let words = i16::try_from((labels[label as usize] - at as i64) / 4 - 1);
                        bytes[at..at + 2].copy_from_slice(&words.unwrap_or(0).to_le_bytes());
                        now_far.extend((label < block_count).then_some(words.is_err()));
                    }
                    Reference::Distance(to, from) => {
                        bytes[at..at + 4]
                            .copy_from_slice(&((labels[to as usize] - labels[from as usize]) as u32).to_le_bytes());
                        now_far.push(true);
                    }
                    _ => {}
                }
            }
            if now_far == far || !now_far.contains(&true) {
                return Ok(Self { bytes, references, far });
            }
            far = now_far;
        }
    }
}
