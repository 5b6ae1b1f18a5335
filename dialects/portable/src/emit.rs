//! Short ways to build the common ops.

use num_bigint::{BigInt, BigUint};
use stepwell_ir::{AttrData, Block, Build, FieldValue, Op, Opcode, Props, Type, Value};

use crate::arith::{self, FloatCompare, FloatPredicate, IntCompare, IntPredicate};
use crate::memory::Access;
use crate::{cf, float_bits, low_mask, ptr, sw, ub, vector};

macro_rules! binary_ops {
    ($($name:ident => $opcode:path),* $(,)?) => {$(
        #[doc = concat!("`", stringify!($opcode), "` with no flags.")]
        #[inline]
        fn $name(&mut self, lhs: Value, rhs: Value) -> Value {
            self.apply($opcode, &[lhs, rhs])
        }
    )*};
}

/// Builders for the portable ops, on anything that can [`Build`]. A constant of a vector type fills every lane.
pub trait Emit: Build + Sized {
    /// An op with no flags whose result has the type of its first operand.
    #[inline]
    fn apply(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.emit(opcode, operands, self.ty(operands[0]), 0)
    }

    /// An op with no flags whose second operand is the integer `rhs`.
    #[inline]
    fn apply_int(&mut self, opcode: Opcode, lhs: Value, rhs: i64) -> Value {
        let rhs = self.int(self.ty(lhs), rhs);
        self.apply(opcode, &[lhs, rhs])
    }

    /// A conversion with no flags, or `value` itself if it has the type already.
    #[inline]
    fn convert(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.emit(opcode, &[value], ty, 0) }
    }

    /// The number of at most 64 bits with these low bits.
    #[inline]
    fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let width = ty.element().scalar_bits().expect("a constant is a number");
        let scalar = self.emit(arith::Constant, &[], ty.element(), bits & low_mask(width));
        self.convert(vector::Broadcast, scalar, ty)
    }

    /// An integer of any width: `value`, sign-extended or truncated.
    #[inline]
    fn int(&mut self, ty: Type, value: i64) -> Value {
        if ty.element().fits_word() { self.bits(ty, value as u64) } else { self.wide_int(ty, &value.into()) }
    }

    /// An integer of any width: `value`, sign-extended or truncated.
    fn wide_int(&mut self, ty: Type, value: &BigInt) -> Value {
        let width = ty.element().int_bits().expect("an integer constant has an integer type");
        let bits: BigUint = (value & ((BigInt::from(1) << width) - 1u8)).into_parts().1;
        if width <= 64 {
            return self.bits(ty, bits.iter_u64_digits().next().unwrap_or(0));
        }
        let attr = self.body().cx().intern_attr(AttrData::WideInt { ty: ty.element(), bits });
        let scalar = self.emit(arith::Constant, &[], ty.element(), Some(attr).to_field());
        self.convert(vector::Broadcast, scalar, ty)
    }

    /// The float nearest to `value`.
    fn float(&mut self, ty: Type, value: f64) -> Value {
        self.bits(ty, float_bits(ty.element().float_kind().expect("a float constant has a float type"), value))
    }

    /// An unspecified value.
    fn poison(&mut self, ty: Type) -> Value {
        self.emit(ub::Poison, &[], ty, 0)
    }

    binary_ops! {
        add => arith::AddI, sub => arith::SubI, mul => arith::MulI, and => arith::AndI, or => arith::OrI,
        xor => arith::XOrI, shl => arith::ShLI, shr_u => arith::ShRUI, shr_s => arith::ShRSI,
        add_f => arith::AddF, sub_f => arith::SubF, mul_f => arith::MulF,
    }

    /// Flips every bit.
    fn not(&mut self, value: Value) -> Value {
        self.apply_int(arith::XOrI, value, -1)
    }

    /// Zero minus `value`.
    fn neg(&mut self, value: Value) -> Value {
        let zero = self.int(self.ty(value), 0);
        self.sub(zero, value)
    }

    /// `arith.cmpi`.
    #[inline]
    fn compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        self.emit(arith::CmpI, &[lhs, rhs], self.ty(lhs).with_element(Type::I1), IntCompare { predicate }.pack())
    }

    /// `arith.cmpi` with the integer `rhs`.
    fn compare_int(&mut self, predicate: IntPredicate, lhs: Value, rhs: i64) -> Value {
        let rhs = self.int(self.ty(lhs), rhs);
        self.compare(predicate, lhs, rhs)
    }

    /// `arith.cmpf` with no flags.
    fn compare_f(&mut self, predicate: FloatPredicate, lhs: Value, rhs: Value) -> Value {
        self.build(arith::CmpF { lhs, rhs, compare: FloatCompare { predicate, ..Default::default() } })
    }

    /// `arith.select`.
    #[inline]
    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(arith::Select, &[condition, if_true, if_false], self.ty(if_true), 0)
    }

    /// An integer, truncated to `ty` or extended to it.
    #[inline]
    fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let narrows = ty.element().int_bits() < self.ty(value).element().int_bits();
        let extension = if signed { arith::ExtSI } else { arith::ExtUI };
        self.convert(if narrows { arith::TruncI } else { extension }, value, ty)
    }

    /// The same bits as a number or a vector of numbers of type `ty`.
    #[inline]
    fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.convert(if self.ty(value).lanes() == ty.lanes() { arith::Bitcast } else { sw::Repack }, value, ty)
    }

    /// `vector.extract`.
    #[inline]
    fn extract(&mut self, vector: Value, lane: u32) -> Value {
        self.emit(vector::Extract, &[vector], self.ty(vector).element(), lane.into())
    }

    /// `vector.insert`.
    fn insert(&mut self, vector: Value, lane: u32, value: Value) -> Value {
        self.emit(vector::Insert, &[value, vector], self.ty(vector), lane.into())
    }

    /// `vector.from_elements`, of at least one value.
    #[inline]
    fn vector(&mut self, elements: &[Value]) -> Value {
        self.emit(vector::FromElements, elements, self.ty(elements[0]).vector(elements.len() as u32), 0)
    }

    /// `ptr.ptr_add` with no flags.
    #[inline]
    fn ptr_add(&mut self, base: Value, offset: Value) -> Value {
        self.apply(ptr::PtrAdd, &[base, offset])
    }

    /// `ptr.load`.
    #[inline]
    fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.emit(ptr::Load, &[address], ty, access.pack())
    }

    /// `ptr.store`.
    #[inline]
    fn store(&mut self, value: Value, address: Value, access: Access) -> Op {
        self.op(ptr::Store, &[value, address], &[], access.pack())
    }

    /// `cf.br`.
    fn jump(&mut self, block: Block, args: &[Value]) -> Op {
        self.branch(cf::Br, &[], &[(block, args)], 0)
    }

    /// `cf.cond_br`.
    fn branch_if(&mut self, condition: Value, if_true: (Block, &[Value]), if_false: (Block, &[Value])) -> Op {
        self.branch(cf::CondBr, &[condition], &[if_true, if_false], 0)
    }
}

impl<B: Build> Emit for B {}
