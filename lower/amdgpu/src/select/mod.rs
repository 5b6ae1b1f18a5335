//! Instruction selection: one sweep that turns each portable value into machine words, and a sweep for dead code.
//!
//! An op whose operands are all in scalar registers runs on the scalar unit if that has the instruction. A boolean is
//! a mask of two scalar words, whose bits for inactive lanes are junk. A value narrower than a word has junk above it.
//! Fusing reads the operands' defining ops, and leaves whatever it made unused to the second sweep.
//!
//! The blocks and their edges stay as they are; `amdgpu-insert-masks` deals with divergent branches.

mod addresses;
mod assembly;
mod atomics;
mod bools;
pub(crate) mod buffers;
mod bytes;
pub(crate) mod calls;
mod convert;
mod copies;
pub(crate) mod dead_code;
mod entry;
mod float;
mod flow;
mod integer;
mod intrinsics;
mod lanes;
mod matrices;
mod memory;
mod operands;
mod wide;

use rustc_hash::{FxHashMap, FxHashSet};
use stepwell_dialect_amdgpu::{Bank, Reg, isa};
use stepwell_dialects::{
    Constants, DataLayout, PointerType, Space, arith, cf, func, intrinsic, math, ptr, sw, ub, vector,
};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::text::type_to_string;
use stepwell_ir::{Block, Body, Diagnostic, Op, Opcode, Result, Traits, Type, Value, bail};
use stepwell_passes::Function;
use stepwell_passes::analysis::{Nesting, Uniformity};

use self::copies::{CopyKey, Placed};
use crate::Processor;
use crate::function::Record;
use crate::machine::{Machine, Maker, Words, list};
use crate::ranges::Ranges;

/// What a portable value became.
#[derive(Clone, Copy, Default)]
struct Lowered {
    /// Its words in the pool; none until it is lowered.
    start: u32,
    len: u16,
    /// The object that a pointer points into, as [`Memory::object`](stepwell_dialect_amdgpu::Memory) numbers them.
    object: u8,
    position: u32,
    /// The end of the innermost divergent loop around its definition. From there on its scalar words are stale.
    scope_end: u32,
}

struct Selector<'a> {
    cpu: &'a Processor,
    function: &'a Function<'a>,
    source: &'a Body,
    layout: &'a DataLayout,
    uniformity: &'a Uniformity,
    nesting: &'a Nesting,
    ranges: Ranges<'a>,
    uses: Vec<u32>,
    is_kernel: bool,
    record: Record,

    out: Body,
    maker: Maker,
    /// A zero that stands for any word.
    unspecified: Value,
    /// The machine block at each position, and how many ops at its end must stay last.
    blocks: Vec<(Block, usize)>,
    /// The position that ops go to, and the end of the innermost divergent loop around the op being selected.
    at: usize,
    scope_end: u32,
    /// The position of each machine value; longer than needed.
    positions: Vec<u32>,
    lowered: Vec<Lowered>,
    pool: Vec<Value>,
    copies: FxHashMap<CopyKey, Placed>,
    /// By the position of a loop, how many copies were made ahead of it.
    hoisted: FxHashMap<usize, u8>,
    escaped: FxHashMap<Value, Words>,
    objects: FxHashMap<(Type, u32), u8>,
    /// The lowest word of each product that serves two ops.
    whole_products: FxHashSet<Value>,
    /// For each word that is in a pair of registers, that pair.
    pairs: FxHashMap<Value, [Value; 2]>,
    /// The index of the op being selected in its block.
    index: usize,
    launch: entry::Launch,
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    let cpu = function.env.target_as::<Processor>()?;
    flow::require_normal_form(function.body, function.symbol.loc)?;
    let (mut out, record) = {
        let source = &*function.body;
        let uniformity = Uniformity::with_nesting(source, function.symbol, Some(Nesting::of_arranged(source)));
        let mut selector = Selector::new(cpu, function, &uniformity);
        selector.function_body()?;
        (selector.out, selector.record)
    };
    dead_code::remove(&mut out);
    Record::update(function.cx, function.symbol, |old| *old = record);
    *function.body = out;
    Ok(())
}

impl<'a> Selector<'a> {
    fn new(cpu: &'a Processor, function: &'a Function<'a>, uniformity: &'a Uniformity) -> Self {
        let (source, nesting) = (&*function.body, uniformity.nesting().expect("the nesting was given"));
        let (mut out, mut maker) = (Body::new(function.cx), Maker::with_room(28));
        let op_count: usize = nesting.order().iter().map(|&block| source.ops(block).len()).sum();
        out.reserve(2 * op_count + 32);
        let constants = out.add_block(Body::ROOT, func::types(function.cx, function.symbol).0);
        let blocks: Vec<_> = nesting.order().iter().map(|_| (out.add_block(Body::ROOT, &[]), 0)).collect();
        let start = maker.branch(&mut out, isa::s_branch, &[], &[blocks[0].0]);
        out.ops_mut(constants).push(start);
        Self {
            cpu,
            function,
            source,
            layout: function.layout,
            uniformity,
            nesting,
            ranges: Ranges::new(function),
            uses: source.use_counts(),
            is_kernel: func::is_kernel(function.cx, function.symbol),
            record: Record::of(function.cx, function.symbol),
            unspecified: Maker::constant(&mut out, isa::imm, Reg::IMM, 0),
            out,
            maker,
            blocks,
            at: 0,
            scope_end: u32::MAX,
            positions: vec![0; 3 * op_count + 64],
            lowered: vec![Lowered::default(); source.value_count()],
            pool: Vec::with_capacity(2 * op_count),
            copies: FxHashMap::with_capacity_and_hasher(op_count.min(1024) / 8, Default::default()),
            hoisted: FxHashMap::default(),
            escaped: FxHashMap::default(),
            objects: FxHashMap::default(),
            whole_products: FxHashSet::default(),
            pairs: FxHashMap::default(),
            index: 0,
            launch: entry::Launch::default(),
        }
    }

    fn function_body(&mut self) -> Result<()> {
        self.maker.loc = self.function.symbol.loc;
        self.entry()?;
        for (position, &block) in self.nesting.order().iter().enumerate() {
            let mut loops = self.nesting.loops_around(position);
            let divergent = loops.find(|range| self.uniformity.is_divergent_loop(range.start));
            (self.at, self.scope_end) = (position, divergent.map_or(u32::MAX, |range| range.end as u32));
            self.out.ops_mut(self.blocks[position].0).reserve(2 * self.source.ops(block).len());
            self.block_arguments(position)?;
            for (index, &op) in self.source.ops(block).iter().enumerate() {
                (self.index, self.maker.loc) = (index, self.source.loc(op));
                self.op(op).map_err(|error| error.or_at(self.source.loc(op)).or_at(self.function.symbol.loc))?;
            }
        }
        Ok(())
    }

    fn op(&mut self, op: Op) -> Result<()> {
        let (source, opcode) = (self.source, self.source.opcode(op));
        let ty = source.results(op).next().map_or(Type::NONE, |result| source.ty(result));
        let words = match opcode {
            arith::Constant if ty.fits_word() => return Ok(()),
            ub::Poison => return self.word_count(ty).map(drop),
            sw::AddressOf => return self.check_symbol(op),
            sw::Address => return Ok(()),
            cf::Br | cf::CondBr | ub::Unreachable => return self.terminator(op),
            func::Return => return self.return_values(op),
            func::Call | sw::CallIndirect => return self.call(op),
            sw::InlineAsm => return self.inline_assembly(op),
            ptr::Store => return self.store(op),
            sw::Fence => return self.fence(op),
            sw::AddCarry | sw::SubBorrow => return self.with_carry(op),
            sw::Trap | sw::DebugTrap | sw::StackRestore => return self.effect(op),
            _ if intrinsic::is_intrinsic(opcode) => return self.intrinsic(op),
            ptr::Load => self.load(op)?,
            sw::AtomicRmw | sw::CompareExchange => self.atomic(op)?,
            sw::Alloca | sw::DynamicAlloca | sw::StackSave => self.stack(op)?,
            sw::CycleCounter => self.clock(isa::s_memtime),
            sw::SteadyCounter => self.clock(isa::s_memrealtime),
            vector::Extract | vector::FromElements | sw::Repack => self.reshape(op)?,
            _ if source.operands(op).is_empty() || !source.traits(op).contains(Traits::PURE) => {
                return Err(self.refusal(op));
            }
            _ => return self.computation(op, ty),
        };
        self.define(source.result(op), &words);
        Ok(())
    }

    #[inline]
    fn computation(&mut self, op: Op, ty: Type) -> Result<()> {
        let (opcode, operands) = (self.source.opcode(op), self.source.operands(op));
        let words = match opcode {
            arith::Bitcast | sw::PtrToInt | sw::IntToPtr => Some(self.words(operands[0])),
            sw::Freeze => Some(self.frozen(operands[0])),
            arith::Select => self.choose(op),
            arith::CmpI | arith::CmpF => self.compare(op),
            ptr::PtrAdd => self.pointer_add(op),
            sw::SpaceCast => self.space_cast(operands[0], ty, true),
            arith::ExtSI | arith::ExtUI | arith::TruncI => self.resize(op),
            arith::ExtF | arith::TruncF | arith::SIToFP | arith::UIToFP | arith::FPToSI | arith::FPToUI => {
                self.convert(op)
            }
            sw::FPToSISat | sw::FPToUISat | sw::FrexpExponent => self.convert(op),
            arith::NegF | math::AbsF | math::CopySign => self.sign_op(op),
            _ if ty == Type::I32 => {
                let word = self.integer_op(op).ok_or_else(|| self.refusal(op))?;
                self.define(self.source.result(op), &[word]);
                return Ok(());
            }
            _ if ty.element().is_float() => self.float_op(op),
            _ if ty == Type::I1 => self.logic(op),
            _ if ty == Type::I64 => self.wide_op(op).map(|words| Words::from_slice(&words)),
            _ if ty == Type::I16.vector(2) => self.packed_integer_op(op).map(|word| Words::from_slice(&[word])),
            _ => None,
        };
        self.define(self.source.result(op), words.as_ref().ok_or_else(|| self.refusal(op))?);
        Ok(())
    }

    #[cold]
    fn refusal(&self, op: Op) -> Diagnostic {
        let source = self.source;
        let is_intrinsic = intrinsic::is_intrinsic(source.opcode(op));
        let name = if is_intrinsic { intrinsic::name(source, op) } else { source.info(op).name.to_owned() };
        let typed = source.results(op).next().or(source.operands(op).first().copied());
        let types = typed.map(|value| format!(" of `{}`", type_to_string(source.cx(), source.ty(value))));
        Diagnostic::new(
            source.loc(op),
            format!("`{name}`{} is not supported on {}", types.unwrap_or_default(), self.cpu.name),
        )
    }

    /// The words that hold a value of a type.
    fn word_count(&self, ty: Type) -> Result<usize> {
        match self.layout.bits(ty) {
            _ if ty == Type::I1 => Ok(2),
            bits @ 1..=4096 if ty.element() != Type::I1 => Ok(bits.div_ceil(32) as usize),
            _ => bail!(
                self.maker.loc,
                "type `{}` is not supported on {}",
                type_to_string(self.source.cx(), ty),
                self.cpu.name
            ),
        }
    }

    #[inline(always)]
    fn define(&mut self, value: Value, words: &[Value]) {
        let object = self.lowered[value.index()].object;
        let (start, len, position) = (self.pool.len() as u32, words.len() as u16, self.at as u32);
        self.lowered[value.index()] = Lowered { start, len, object, position, scope_end: self.scope_end };
        words.iter().for_each(|&word| self.pool.push(word));
        if len == 2 && self.source.ty(value) == Type::I64 && self.ranges.unsigned_bits(value) <= 32 {
            self.pool[start as usize + 1] = self.imm(0);
        }
    }

    /// The words of a value, as the current block may use them.
    #[inline]
    fn words(&mut self, value: Value) -> Words {
        let Lowered { start, len, scope_end, .. } = self.lowered[value.index()];
        if self.at as u32 >= scope_end {
            return self.distant_words(value);
        }
        list(&self.pool[start as usize..][..len.into()])
    }

    /// The first word of a value.
    #[inline]
    fn word(&mut self, value: Value) -> Value {
        let Lowered { start, scope_end, .. } = self.lowered[value.index()];
        if self.at as u32 >= scope_end { self.distant_words(value)[0] } else { self.pool[start as usize] }
    }

    /// The words of a value that has two.
    #[inline]
    fn pair(&mut self, value: Value) -> [Value; 2] {
        let Lowered { start, scope_end, .. } = self.lowered[value.index()];
        let both = |words: &[Value]| [words[0], words[1]];
        if self.at as u32 >= scope_end { both(&self.distant_words(value)) } else { both(&self.pool[start as usize..]) }
    }

    /// The words of a constant that was not needed before, or of a value from inside a divergent loop.
    fn distant_words(&mut self, value: Value) -> Words {
        let (lowered, ty) = (self.lowered[value.index()], self.source.ty(value));
        if lowered.len != 0 {
            return self.escaping_words(value, lowered);
        }
        let count = self.word_count(ty).unwrap_or(1);
        let words: Words = match (self.source.const_bits(value), self.source.def_op(value)) {
            (Some(bit), _) if ty == Type::I1 => Words::from_elem(self.imm((bit as u32).wrapping_neg()), 2),
            (Some(bits), _) => (0..count).map(|word| self.imm((bits >> (32 * word)) as u32)).collect(),
            (_, Some(op)) if self.source.opcode(op) == sw::AddressOf => return self.symbol_address(op, 0),
            _ => Words::from_elem(self.unspecified, count),
        };
        let (start, len) = (self.pool.len() as u32, count as u16);
        self.lowered[value.index()] = Lowered { start, len, object: 0, position: 0, scope_end: u32::MAX };
        self.pool.extend_from_slice(&words);
        words
    }

    /// Each lane needs the value of its own last round, so scalar words are copied to vector registers in the loop.
    fn escaping_words(&mut self, value: Value, lowered: Lowered) -> Words {
        let own = Words::from_slice(&self.pool[lowered.start as usize..][..lowered.len.into()]);
        let is_stale = |this: &Self, word: Value| this.out.unassigned_bank(word) == Some(Bank::Scalar);
        if !own.iter().any(|&word| is_stale(self, word)) {
            return own;
        }
        let is_bool = self.source.ty(value) == Type::I1;
        if !self.escaped.contains_key(&value) {
            let copies = self.just_after(lowered.position as usize, &own, |this| match is_bool {
                true => Words::from_slice(&[this.mask_to_word([own[0], own[1]], 1)]),
                false => own
                    .iter()
                    .map(|&word| if is_stale(this, word) { this.fresh_copy(Bank::Vector, word) } else { word })
                    .collect(),
            });
            self.escaped.insert(value, copies);
        }
        let copies = self.escaped[&value].clone();
        if is_bool { Words::from_slice(&self.word_to_mask(copies[0])) } else { copies }
    }

    fn frozen(&mut self, value: Value) -> Words {
        let zero = self.imm(0);
        self.words(value).into_iter().map(|word| if word == self.unspecified { zero } else { word }).collect()
    }

    /// The operands of the op that defines `value`, if it has this opcode.
    #[inline]
    fn defined_as(&self, value: Value, opcode: Opcode) -> Option<&'a [Value]> {
        let source = self.source;
        source.def_as(value, opcode).map(|op| source.operands(op))
    }

    /// Whether `value` is computed in this block for one user, which may as well do that itself.
    #[inline]
    fn is_private(&self, value: Value) -> bool {
        self.uses[value.index()] == 1 && self.lowered[value.index()].position as usize == self.at
    }

    /// As [`Selector::defined_as`], for a private value of the vector unit that comes from a binary op.
    #[inline]
    fn fusable(&mut self, value: Value, opcode: Opcode) -> Option<[Value; 2]> {
        let operands = self.defined_as(value, opcode).filter(|_| self.is_private(value) && !self.cpu.is_gfx6())?;
        let word = self.word(value);
        // Half of a product that is computed whole is there anyway.
        let is_shared = opcode == arith::MulI && self.whole_products.contains(&word);
        (!self.is_scalar(word) && !is_shared).then(|| [operands[0], operands[1]])
    }

    /// The operand and the constant of a binary op that defines `value`.
    #[inline]
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let operands = self.defined_as(value, opcode)?;
        Some((operands[0], self.source.const_bits(operands[1])?))
    }

    /// The address space of a pointer.
    fn space(&self, pointer: Value) -> Space {
        self.source.ty(pointer).space().unwrap_or(Space::MAX)
    }
}
