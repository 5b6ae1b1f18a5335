//! Pointers: symbols, the stack, adds, casts, and the operands that an access takes its address in.

use std::ops::Range;

use stepwell_dialect_amdgpu::{Bank, Features, Memory, Reg, SymbolRef, isa};
use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Constants, PointerType, Space, ptr, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Ident, Op, Props, Result, Type, Value, bail};

use super::Selector;
use super::copies::CopyKey;
use super::integer::{ADD, AND, SHL};
use crate::function::{LDS_OFFSET, STACK_ALIGN, STACK_POINTER, binds_locally, require_scratch};
use crate::machine::{Machine, Words};
use crate::target::CONSTANT_32;

/// The last word of a GFX6 resource that covers all memory: 32-bit data, translated as the host's addresses are.
const WHOLE_MEMORY: u32 = 0x0100_f000;

/// An address as the sum that an instruction can take.
#[derive(Clone)]
pub(super) struct Address {
    pub space: Space,
    pub base: Words,
    /// An unsigned word.
    pub index: Option<Value>,
    pub offset: i64,
    pub object: u8,
}

impl Address {
    pub fn new(space: Space, base: &[Value], offset: u32) -> Self {
        Self { space, base: base.into(), index: None, offset: offset.into(), object: 0 }
    }
}

impl Selector<'_> {
    /// A number for an object that accesses to others cannot touch; zero once the numbers run out.
    pub(super) fn object_number(&mut self, ty: Type, key: u32) -> u8 {
        let next = u8::try_from(self.objects.len() + 1).unwrap_or(0);
        *self.objects.entry((ty, key)).or_insert(next)
    }

    pub(super) fn object_of(&mut self, pointer: Value) -> u8 {
        let lds = self.source.def_as(pointer, sw::AddressOf).and_then(|op| self.lds_offset(op));
        lds.map_or(self.lowered[pointer.index()].object, |offset| self.object_number(Space::SHARED.pointer(), offset))
    }

    fn lds_offset(&self, op: Op) -> Option<u32> {
        self.source.cx().as_int(self.source.attr(op, LDS_OFFSET)?).map(|offset| offset as u32)
    }

    pub(super) fn check_symbol(&self, op: Op) -> Result<()> {
        let (name, space) = (self.source.props::<sw::SymbolName>(op).name, self.space(self.source.result(op)));
        if !matches!(space, Space::GENERIC | Space::GLOBAL | Space::CONSTANT | CONSTANT_32)
            && self.lds_offset(op).is_none()
        {
            bail!(
                self.source.loc(op),
                "variable `{}` is in address space {}, which has no variables",
                self.source.cx().str(name),
                space.0
            );
        }
        Ok(())
    }

    pub(super) fn symbol_address(&mut self, op: Op, addend: i32) -> Words {
        if let Some(offset) = self.lds_offset(op) {
            return Words::from_slice(&[self.imm(offset.wrapping_add_signed(addend))]);
        }
        let mut words = self.address_of(self.source.props::<sw::SymbolName>(op).name, addend);
        words.truncate(self.layout.bits(self.source.ty(self.source.result(op))) as usize / 32);
        words
    }

    pub(super) fn address_of(&mut self, name: Ident, addend: i32) -> Words {
        let got = self.function.lookup(name).is_none_or(|symbol| !binds_locally(self.source.cx(), symbol));
        self.shared(CopyKey::Symbol(name, addend), &[], |this| {
            let op = this.instruction(
                isa::address_of,
                &[],
                SymbolRef { name, addend: if got { 0 } else { addend }, got }.pack(),
            );
            let [low, high] = this.result_pair(op, 0);
            if !got {
                return Words::from_slice(&[low, high]);
            }
            let (off, addend) = (this.register(Reg::OFF), this.constant_pair(i64::from(addend) as u64));
            let load = this.instruction(
                isa::s_load_dwordx2,
                &[low, high, off],
                Memory { invariant: true, ..Memory::default() }.pack(),
            );
            Words::from_slice(&this.add_pairs(this.result_pair(load, 0), addend))
        })
    }

    /// Takes bytes of the frame, and gives their address.
    pub(super) fn frame_object(&mut self, bytes: u64, align: u64) -> Result<Value> {
        let is_realigned = !self.is_kernel && align > STACK_ALIGN.into();
        let padding = if is_realigned { align - 1 } else { 0 };
        let offset = u64::from(self.record.frame_bytes).next_multiple_of(if is_realigned { 1 } else { align });
        // The whole stack is checked when it is known, unless it is too large to go on with.
        if offset + padding + bytes > 1 << 30 {
            require_scratch(self.cpu, self.maker.loc, offset + padding + bytes)?;
        }
        self.record.frame_bytes = (offset + padding + bytes) as u32;
        let address = self.frame_address((offset + padding) as u32);
        Ok(if is_realigned { self.binary_constant(AND, address, !padding as u32) } else { address })
    }

    pub(super) fn frame_address(&mut self, offset: u32) -> Value {
        let offset = self.imm(offset);
        match self.record.frame_base(self.is_kernel) {
            Some(base) => {
                let base = self.register(base);
                self.s(isa::s_add_i32, &[base, offset])
            }
            None => offset,
        }
    }

    pub(super) fn set_stack_pointer(&mut self, word: Value) {
        let word = self.uniform_word(word);
        self.push(isa::s_mov_b32, &[word], &[STACK_POINTER.ty()], 0);
    }

    pub(super) fn stack(&mut self, op: Op) -> Result<Words> {
        let (source, result) = (self.source, self.source.result(op));
        if self.space(result) != Space::PRIVATE || !self.cpu.has(Features::FLAT) {
            return Err(self.refusal(op));
        }
        let sw::Allocation { size, align } = source.props(op);
        let align = align.unwrap_or_default().bytes().max(4);
        if source.opcode(op) == sw::Alloca {
            self.lowered[result.index()].object = self.object_number(Space::PRIVATE.pointer(), self.record.frame_bytes);
            return Ok(Words::from_slice(&[self.frame_object(size.into(), align)?]));
        }
        let top = self.register(STACK_POINTER);
        let mut start = self.fresh_copy(Bank::Scalar, top);
        if let &[bytes] = source.operands(op) {
            let round_up = |this: &mut Self, word, to: u32| {
                let raised = this.binary_constant(ADD, word, to.wrapping_sub(1));
                this.binary_constant(AND, raised, to.wrapping_neg())
            };
            if align > STACK_ALIGN.into() {
                start = round_up(self, start, align as u32);
            }
            let bytes = self.extended(bytes, false);
            let bytes = round_up(self, bytes, STACK_ALIGN);
            let end = self.binary(ADD, start, bytes);
            self.set_stack_pointer(end);
        }
        Ok(Words::from_slice(&[start]))
    }

    pub(super) fn pointer_add(&mut self, op: Op) -> Option<Words> {
        let (source, &[base, offset]) = (self.source, self.source.operands(op)) else { return None };
        self.lowered[source.result(op).index()].object = self.object_of(base);
        let bits = self.layout.bits(source.ty(base));
        if source.ty(base).is_vector() || bits != self.layout.bits(source.ty(offset)) {
            return None;
        }
        let symbol = |value| source.def_as(value, sw::AddressOf);
        let addend = source
            .const_int(offset)
            .and_then(|addend| i32::try_from(addend).ok())
            .filter(|addend| addend.unsigned_abs() < 1 << 30);
        if let (Some(symbol), Some(addend)) = (symbol(base), addend) {
            return Some(self.symbol_address(symbol, addend));
        }
        if bits == 32 {
            return Some(Words::from_slice(&[self.add(base, offset)]));
        }
        let (words, offset) = match (self.defined_as(base, ptr::PtrAdd), addend) {
            (Some(&[inner, variable]), Some(addend))
                if self.is_private(base)
                    && let Some(symbol) = symbol(inner) =>
            {
                (self.symbol_address(symbol, addend), variable)
            }
            _ => (self.words(base), offset),
        };
        let &[low, high] = &words[..] else { return None };
        // A small constant goes into the clear low bits of a masked address.
        if let Some(&[integer]) = self.defined_as(base, sw::IntToPtr)
            && let Some(([inner, mask], addend)) =
                self.fusable(integer, arith::AndI).filter(|_| self.is_private(base)).zip(addend)
            && self.source.const_bits(mask).is_some_and(|mask| addend >= 0 && mask & addend as u64 == 0)
        {
            let operands = [inner, mask, offset].map(|value| self.word(value));
            return Some(Words::from_slice(&[self.v(isa::v_and_or_b32, &operands), high]));
        }
        let key = CopyKey::Sum([low, high], offset);
        Some(self.reused(key, |this| Words::from_slice(&this.add_to_pair([low, high], offset))))
    }

    /// The high word of generic addresses into LDS or scratch.
    pub(super) fn aperture(&mut self, space: Space) -> Value {
        // Only the 64-bit read of this register gives its high word.
        let base = self.register(if space == Space::SHARED { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE });
        self.shared(CopyKey::InBank(Bank::Scalar as u8, Words::from_slice(&[base; 2])), &[], |this| {
            let op = this.instruction(isa::s_mov_b64, &[base; 2], 0);
            this.result_words(op)
        })[1]
    }

    pub(super) fn space_cast(&mut self, pointer: Value, to: Type, may_be_null: bool) -> Option<Words> {
        let (from, to, words) = (self.source.ty(pointer).space()?, to.space()?, self.words(pointer));
        let is_flat = |space| matches!(space, Space::GENERIC | Space::GLOBAL | Space::CONSTANT);
        let (flat_null, segment_null) = ([self.imm(0); 2], [self.imm(u32::MAX)]);
        let is_segment =
            [from, to].map(|space| matches!(space, Space::SHARED | Space::PRIVATE) && self.cpu.has(Features::FLAT));
        let (cast, old_null, new_null): (Words, &[Value], &[Value]) = match (from, to, is_segment) {
            _ if from == to || is_flat(from) && is_flat(to) => return Some(words),
            (_, CONSTANT_32, _) if is_flat(from) => {
                let sum = self.defined_as(pointer, ptr::PtrAdd).filter(|_| self.is_private(pointer));
                return Some(sum.map_or(words[..1].into(), |sum| Words::from_slice(&[self.add(sum[0], sum[1])])));
            }
            (CONSTANT_32, ..) if is_flat(to) => return Some(Words::from_slice(&self.zero_extended(words[0]))),
            (_, Space::GENERIC, [true, _]) => {
                (Words::from_slice(&[words[0], self.aperture(from)]), &segment_null, &flat_null)
            }
            (Space::GENERIC, _, [_, true]) => (words[..1].into(), &flat_null, &segment_null),
            _ => return None,
        };
        let is_object = is_segment[0]
            && (self.object_of(pointer) != 0 || self.constant(words[0]).is_some_and(|bits| bits != u32::MAX));
        if is_object || !may_be_null {
            return Some(cast);
        }
        let is_valid = self.compare_words(IntPredicate::Ne, &words, old_null);
        Some(self.choose_words(is_valid, self.all_scalar(&words), &cast, new_null))
    }

    /// The parts of the address that a pointer operand stands for.
    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let (source, space) = (self.source, self.space(pointer));
        let folded = source.def_as(pointer, sw::Address);
        let (base, index) = folded.map_or((pointer, None), |op| (source.operand(op, 0), source.operands(op).get(1)));
        let offset = folded.map_or(0, |op| source.props::<sw::Immediate>(op).offset);
        let (index, object) = (index.map(|&index| self.word(index)), self.object_of(base));
        let mut address = Address { space, base: self.words(base), index, offset, object };
        if space == CONSTANT_32 {
            self.absorb_index(&mut address);
            address.base.push(self.imm(0));
        }
        if space == Space::GLOBAL
            && index.is_none()
            && let Some((rest, constant)) = self.as_shifted_sum(base)
        {
            (address.base, address.offset) = (rest[..].into(), offset.wrapping_add(constant));
        }
        // LDS addresses wrap, so a variable's place can always move into the instruction.
        if let Some(&[start, rest]) = self.defined_as(base, ptr::PtrAdd).filter(|_| space == Space::SHARED)
            && let (start, rest) = (self.word(start), self.word(rest))
            && let Some(start) =
                self.constant(start).filter(|&start| self.cpu.offsets(space).contains(&(offset + i64::from(start))))
        {
            (address.base[0], address.offset) = (rest, offset + i64::from(start));
        }
        address
    }

    /// A pointer made from `(x + c) << k` as the words of `x << k`, and `c << k` if an instruction can add that.
    fn as_shifted_sum(&mut self, pointer: Value) -> Option<([Value; 2], i64)> {
        let shifted = self.defined_as(pointer, sw::IntToPtr).filter(|_| self.is_private(pointer))?[0];
        let (sum, by) =
            self.with_constant(shifted, arith::ShLI).filter(|&(_, by)| by < 12 && self.is_private(shifted))?;
        let sum = self.defined_as(sum, sw::PtrToInt).map_or(sum, |operands| operands[0]);
        let (rest, constant) = self.with_constant(sum, arith::AddI).or(self.with_constant(sum, ptr::PtrAdd))?;
        if [shifted, rest].iter().any(|&value| self.layout.bits(self.source.ty(value)) != 64) {
            return None;
        }
        let constant =
            Some((constant << by) as i64).filter(|constant| self.cpu.offsets(Space::GLOBAL).contains(constant))?;
        let (rest, by) = (self.pair(rest), self.imm(by as u32));
        Some((self.shift_pair(SHL, rest, by), constant))
    }

    fn add_to_base(&mut self, address: &mut Address, addend: [Value; 2]) {
        match &mut address.base[..] {
            [word] => *word = self.binary(ADD, *word, addend[0]),
            [low, high, ..] => [*low, *high] = self.add_pairs([*low, *high], addend),
            [] => {}
        }
    }

    pub(super) fn absorb_index(&mut self, address: &mut Address) {
        if let Some(index) = address.index.take() {
            let index = self.zero_extended(index);
            self.add_to_base(address, index);
        }
    }

    /// Adds the constant to the base, unless it and the `span` bytes after it are among `offsets`.
    pub(super) fn fit_offset(&mut self, address: &mut Address, offsets: Range<i64>, span: i64) {
        if !offsets.contains(&address.offset) || !offsets.contains(&(address.offset + span)) {
            let offset = self.constant_pair(std::mem::take(&mut address.offset) as u64);
            self.add_to_base(address, offset);
        }
    }

    /// The operands that come before and after the data of a vector access, which is at most `span` bytes further on.
    pub(super) fn vector_address(&mut self, address: &mut Address, span: i64, memory: &mut Memory) -> (Words, Words) {
        let (off, zero, offsets) = (self.register(Reg::OFF), self.imm(0), self.cpu.offsets(address.space));
        if address.base.len() == 1 || address.space == Space::GENERIC || !self.all_scalar(&address.base) {
            self.absorb_index(address);
        }
        if let [word] = address.base[..] {
            let frame = self.made_by(word, isa::s_add_i32).filter(|operands| self.out.reg(operands[0]).is_physical());
            let (rest, known) = frame.map_or((zero, word), |operands| (operands[0], operands[1]));
            if let Some(known) =
                self.constant(known).filter(|&known| offsets.contains(&(address.offset + span + i64::from(known))))
            {
                (address.base[0], address.offset) = (rest, address.offset + i64::from(known));
            }
        }
        self.fit_offset(address, offsets, span);
        let (base, is_scalar) = (&address.base[..], self.all_scalar(&address.base));
        let list = Words::from_slice;
        match address.space {
            Space::SHARED | Space::GENERIC => (self.in_bank(Bank::Vector, base), Words::new()),
            Space::PRIVATE if base[0] == zero => (list(&[off]), list(&[off])),
            Space::PRIVATE if self.out.reg(base[0]).is_physical() => (list(&[off]), list(base)),
            Space::PRIVATE if is_scalar => (list(&[off]), self.in_bank(Bank::Scalar, base)),
            Space::PRIVATE => (self.in_bank(Bank::Vector, base), list(&[off])),
            _ if self.cpu.is_gfx6() => {
                let (index, none) = ([address.index.unwrap_or(zero), zero], [zero; 2]);
                let (start, lanes) = if is_scalar { (base, &index[..]) } else { (&none[..], base) };
                memory.addr64 = !is_scalar || address.index.is_some();
                let resource = [start[0], start[1], self.imm(u32::MAX), self.imm(WHOLE_MEMORY)];
                let mut after = self.in_bank(Bank::Scalar, &resource);
                after.push(zero);
                (if memory.addr64 { self.in_bank(Bank::Vector, lanes) } else { list(&[off; 2]) }, after)
            }
            _ if is_scalar => {
                (list(&[self.in_vector(address.index.unwrap_or(zero)), off]), self.in_bank(Bank::Scalar, base))
            }
            _ => (self.in_bank(Bank::Vector, base), list(&[off; 2])),
        }
    }
}
