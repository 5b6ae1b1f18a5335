//! Instructions that compute addresses or access memory.

use smallvec::smallvec;
use stepwell_dialects::arith::{self, IntPredicate, Wrap};
use stepwell_dialects::memory::{Access, AtomicKind, Ordering, Scope};
use stepwell_dialects::ptr::{self, PtrAddFlags};
use stepwell_dialects::sw::{self, Allocation};
use stepwell_dialects::{Constants, Emit, PointerType, Space, vector};
use stepwell_ir::{Align, Build, Result, Type, Value, bail, limits};

use crate::Importer;
use crate::instructions::Flags;
use crate::locals::Values;
use crate::types::Ty;

impl Importer<'_> {
    fn pointer_operand(&mut self) -> Result<Value> {
        let (loc, pointer) = (self.cursor.loc(), self.typed_operand()?);
        if !self.ty(pointer).is_pointer() {
            bail!(loc, "expected a pointer");
        }
        Ok(pointer)
    }

    /// Reads the operands of a `getelementptr`. Each index that is not constant becomes a pointer add.
    pub(crate) fn element_pointer(&mut self, flags: Flags) -> Result<Value> {
        let (mut ty, mut pointer) = (self.parse_type()?, self.next_operand()?);
        let Some(space) = self.ty(pointer).element().space() else {
            bail!(self.loc, "`getelementptr` needs a pointer")
        };
        let index_type = self.layout.index_type(space);
        let flags = PtrAddFlags::new(flags.inbounds, flags.nusw, flags.wrap.contains(Wrap::NUW));
        let mut wrap = Wrap::empty();
        wrap.set(Wrap::NSW, flags.nusw());
        wrap.set(Wrap::NUW, flags.nuw());
        let (mut constant, mut is_first) = (0u64, true);
        while self.has_more() {
            self.cursor.eat_word("inrange");
            let (loc, mut index) = (self.cursor.loc(), self.typed_operand()?);
            if let Some(lanes) = self.ty(index).lanes() {
                pointer = self.convert(vector::Broadcast, pointer, space.pointer().vector(lanes));
                index = self.body.defined_by::<vector::Broadcast>(index).map_or(index, |splat| splat.value);
            }
            let known = self.body.const_int(index);
            match (std::mem::take(&mut is_first).then_some(ty).or(self.element_of(ty)), known) {
                _ if !self.ty(index).element().is_int() => bail!(loc, "an index must be an integer"),
                (Some(element), Some(known)) => {
                    (ty, constant) = (element, constant.wrapping_add(self.size_of(element).wrapping_mul(known as u64)))
                }
                (Some(element), None) => {
                    ty = element;
                    pointer = self.offset_pointer(pointer, std::mem::take(&mut constant), flags)?;
                    let mut offset = self.resize(index, self.ty(index).with_element(index_type), true);
                    offset = self.scaled(offset, self.size_of(element), wrap)?;
                    pointer = self.add_offset(pointer, offset, flags);
                }
                (None, _) => match known.and_then(|field| self.member(ty, field as u64)) {
                    Some(member) => (ty, constant) = (member.ty, constant.wrapping_add(member.offset)),
                    None => bail!(loc, "the type has no member at this index"),
                },
            }
        }
        self.offset_pointer(pointer, constant, flags)
    }

    fn scaled(&mut self, index: Value, stride: u64, wrap: Wrap) -> Result<Value> {
        let ty = self.ty(index);
        let (opcode, factor) = match stride {
            1 => return Ok(index),
            // A shift into the sign bit would make other promises than the multiply.
            _ if stride.is_power_of_two() && ty.element().int_bits() > Some(stride.ilog2() + 1) => {
                (arith::ShLI, stride.ilog2().into())
            }
            _ => (arith::MulI, stride),
        };
        let factor = self.number(ty.element(), factor)?;
        let factor = self.convert(vector::Broadcast, factor, ty);
        Ok(self.emit(opcode, &[index, factor], ty, wrap.bits().into()))
    }

    #[inline(always)]
    fn add_offset(&mut self, base: Value, offset: Value, flags: PtrAddFlags) -> Value {
        let offset = self.convert(vector::Broadcast, offset, self.ty(base).with_element(self.ty(offset).element()));
        self.build_as(self.ty(base), ptr::PtrAdd { base, offset, flags })
    }

    #[inline(always)]
    fn offset_pointer(&mut self, pointer: Value, bytes: u64, flags: PtrAddFlags) -> Result<Value> {
        let Some(space) = self.ty(pointer).element().space().filter(|_| bytes != 0) else { return Ok(pointer) };
        let offset = self.number(self.layout.index_type(space), bytes)?;
        Ok(self.add_offset(pointer, offset, flags))
    }

    /// Reads an optional `syncscope(...)` and the orderings after it, then the alignment and the metadata.
    fn access(&mut self, ty: Ty, volatile: bool, is_atomic: bool) -> Result<Access> {
        let (mut scope, mut one_space, mut ordering) = (Scope::System, false, Ordering::NotAtomic);
        if self.cursor.eat_word("syncscope") {
            let (loc, name) = (self.cursor.loc(), self.in_parens(|this| this.cursor.string())?);
            (scope, one_space) = Scope::from_llvm(name, loc)?;
        }
        // A compare-exchange has a second ordering, for when it fails.
        while is_atomic && let Some(next) = self.cursor.keyword(Ordering::from_name) {
            ordering = ordering.covering(next);
        }
        if is_atomic && ordering == Ordering::NotAtomic {
            return Err(self.cursor.expected("an atomic ordering"));
        }
        let hints = self.trailer()?.access;
        let align = hints.align.or_else(|| (ty != Ty::Void).then(|| self.align_of(ty)));
        Ok(Access { align, volatile, ordering, scope, one_space, ..hints })
    }

    /// Calls `visit` with the type, the address and the properties of each scalar of an access.
    #[inline(always)]
    fn each_leaf(
        &mut self,
        ty: Ty,
        address: Value,
        access: Access,
        mut visit: impl FnMut(&mut Self, Type, Value, Access),
    ) -> Result<()> {
        if let Ty::Value(ty) = ty {
            visit(self, ty, address, access);
            return Ok(());
        }
        for (leaf, offset) in self.leaves(ty)? {
            let address = self.offset_pointer(address, offset, PtrAddFlags::new(true, true, true))?;
            visit(self, leaf, address, Access { align: access.align.map(|align| align.at_offset(offset)), ..access });
        }
        Ok(())
    }

    pub(crate) fn load_instruction(&mut self) -> Result<(Ty, Values)> {
        let (is_atomic, volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let ty = self.sized_type()?;
        let address = self.cursor.expect(b',').and_then(|()| self.pointer_operand())?;
        let access = self.access(ty, volatile, is_atomic)?;
        let mut values = Values::new();
        self.each_leaf(ty, address, access, |this, ty, address, access| values.push(this.load(ty, address, access)))?;
        Ok((ty, values))
    }

    pub(crate) fn store_instruction(&mut self) -> Result<()> {
        let (is_atomic, volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let (ty, values) = self.typed_operands()?;
        let address = self.cursor.expect(b',').and_then(|()| self.pointer_operand())?;
        let access = Access { invariant: false, unclobbered: false, ..self.access(ty, volatile, is_atomic)? };
        let mut values = values.into_iter();
        self.each_leaf(ty, address, access, |this, _, address, access| {
            values.next().map(|value| this.store(value, address, access));
        })
    }

    pub(crate) fn atomic_rmw(&mut self) -> Result<Value> {
        let volatile = self.cursor.eat_word("volatile");
        let kind =
            self.cursor.keyword(AtomicKind::from_name).ok_or_else(|| self.cursor.expected("an atomic operation"))?;
        let (address, value) = (self.pointer_operand()?, self.next_operand()?);
        let access = Access { kind, ..self.access(Ty::Value(self.ty(value)), volatile, true)? };
        Ok(self.build(sw::AtomicRmw { address, value, access }))
    }

    pub(crate) fn compare_exchange(&mut self) -> Result<(Ty, Values)> {
        self.cursor.eat_word("weak");
        let volatile = self.cursor.eat_word("volatile");
        let (address, expected, new) = (self.pointer_operand()?, self.next_operand()?, self.next_operand()?);
        let access = self.access(Ty::Value(self.ty(new)), volatile, true)?;
        let old = self.build(sw::CompareExchange { address, expected, new, access });
        let (lhs, rhs) = (self.as_integer(old), self.as_integer(expected));
        let succeeded = self.compare(IntPredicate::Eq, lhs, rhs);
        Ok((self.pair_type(self.ty(old), Type::I1)?, smallvec![old, succeeded]))
    }

    pub(crate) fn fence(&mut self) -> Result<()> {
        let access = self.access(Ty::Void, false, true)?;
        self.build_op(&[], sw::Fence { access });
        Ok(())
    }

    /// Allocates in private memory, whichever space the instruction names.
    pub(crate) fn alloca(&mut self) -> Result<Value> {
        self.cursor.eat_word("inalloca");
        let ty = self.sized_type()?;
        let (mut count, mut align, mut space) = (None, self.align_of(ty), Space::GENERIC);
        while self.has_more() {
            if self.cursor.eat_word("align") {
                align = self.alignment()?;
            } else if let Some(named) = self.address_space()? {
                space = named;
            } else {
                count = Some(self.typed_operand()?);
            }
        }
        let (align, private) = (Some(align), Space::PRIVATE.pointer());
        let known =
            count.map_or(Some(1), |count| self.body.const_bits(count)).filter(|_| self.block == self.body.entry());
        let pointer = match known.map(|count| count.saturating_mul(self.size_of(ty))) {
            Some(size @ ..=limits::OBJECT_BYTES) => {
                self.build_as(private, sw::Alloca { allocation: Allocation { size: size as u32, align } })
            }
            Some(size) => {
                bail!(self.loc, "this allocation of {size} bytes is past the limit of {}", limits::OBJECT_BYTES)
            }
            None if count.is_some_and(|count| !self.ty(count).is_int()) => {
                bail!(self.loc, "the number of elements must be an integer")
            }
            None => {
                let index_type = self.layout.index_type(Space::PRIVATE);
                let mut bytes = self.number(index_type, self.size_of(ty))?;
                if let Some(count) = count {
                    let count = self.resize(count, index_type, false);
                    bytes = if self.size_of(ty) == 1 { count } else { self.mul(count, bytes) };
                }
                self.build_as(private, sw::DynamicAlloca { bytes, allocation: Allocation { size: 0, align } })
            }
        };
        Ok(self.convert(sw::SpaceCast, pointer, space.pointer()))
    }

    /// Reads the number after `align`, with or without parentheses.
    #[inline]
    pub(crate) fn alignment(&mut self) -> Result<Align> {
        let loc = self.cursor.loc();
        let bytes = if self.cursor.peek() == b'(' { self.cursor.number_in_parens()? } else { self.cursor.number()? };
        Align::new(bytes).map_or_else(|| bail!(loc, "an alignment must be a power of two up to 2^32"), Ok)
    }
}
