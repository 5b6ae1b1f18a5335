//! The ops of `ptr` beyond adds, loads and stores.

use stepwell_dialects::arith::{self, Wrap};
use stepwell_dialects::memory::Access;
use stepwell_dialects::ptr::{self, Difference, Masked, Measured};
use stepwell_dialects::{Emit, PointerType, attr_text, sw};
use stepwell_ir::{Align, AttrData, Build, Builder, Op, Result, Rewrite, Type, Value, bail, text};

use super::vector::lanes;
use super::{Lowering, Values, refuse};
use crate::branches::when;

impl Lowering<'_, '_> {
    pub(super) fn ptr(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
        let (cx, operands) = (self.cx, Values::from_slice(b.body.operands(op)));
        let ty = b.body.results(op).next().map_or(Type::NONE, |result| b.ty(result));
        let align = || b.body.props::<Masked>(op).align;
        Ok(Rewrite::With(match (b.body.opcode(op), &operands[..]) {
            (ptr::TypeOffset, _) => b.int(ty, self.types.shape(b.body.props::<Measured>(op).ty)?.size as i64),
            (ptr::Constant, _) => {
                let value = b.body.attr(op, "value");
                let number = match value.map(|value| (cx.attr_data(value), attr_text(cx, value, "#ptr.address<"))) {
                    Some((_, Some(number))) => text::parse_attr(cx, number).ok().and_then(|number| cx.as_int(number)),
                    Some((AttrData::Opaque { text, .. }, _)) if &**text == "#ptr.null" => Some(0),
                    _ => None,
                };
                let Some(number) = number else { bail!(b.loc, "expected `#ptr.null` or `#ptr.address<N>`") };
                self.pointer_at(b, ty, number)
            }
            (ptr::PtrDiff, &[lhs, rhs]) => {
                let [lhs, rhs] = [self.address_number(b, lhs)?, self.address_number(b, rhs)?];
                let promises = b.body.props::<Difference>(op).flags.0;
                let wrap = [(1, Wrap::NUW), (2, Wrap::NSW)]
                    .iter()
                    .filter(|flag| promises & flag.0 != 0)
                    .map(|flag| flag.1)
                    .collect();
                let bytes = b.build(arith::SubI { lhs, rhs, flags: arith::Overflow { wrap } });
                b.resize(bytes, ty, true)
            }
            (ptr::MaskedLoad | ptr::Gather, &[address, mask, fallback]) => {
                let align = align();
                self.masked(b, op, address, mask, fallback, align)?[0]
            }
            (ptr::MaskedStore | ptr::Scatter, &[value, address, mask]) => {
                let align = align();
                return self.masked(b, op, address, mask, value, align).map(|_| Rewrite::Erase);
            }
            _ => return refuse(b.body, op),
        }))
    }

    /// The integers as wide as a pointer or a vector of them.
    pub(super) fn address_type(&self, pointers: Type) -> Result<Type> {
        let space = pointers.element().space().ok_or_else(|| crate::types::unsupported(self.cx, pointers))?;
        Ok(pointers.with_element(self.types.layout.address_type(space)))
    }

    pub(super) fn address_number(&self, b: &mut Builder<'_>, pointer: Value) -> Result<Value> {
        Ok(b.convert(sw::PtrToInt, pointer, self.address_type(b.ty(pointer))?))
    }

    /// The pointer of type `ty` with this address, or the number itself.
    pub(super) fn pointer_at(&self, b: &mut Builder<'_>, ty: Type, address: i64) -> Value {
        let bits = ty.with_element(Type::int(self.types.layout.bits(ty.element())));
        let number = b.int(bits, address);
        if ty.element().is_pointer() { b.convert(sw::IntToPtr, number, ty) } else { b.bitcast(number, ty) }
    }

    /// An access of each lane that the mask selects: a load over `data` if the op has a result, and else a store of it.
    pub(super) fn masked(
        &self,
        b: &mut Builder<'_>,
        op: Op,
        address: Value,
        mask: Value,
        data: Value,
        align: Option<Align>,
    ) -> Result<Values> {
        let (ty, addresses, is_load) = (b.ty(data), b.ty(address), b.body.results(op).len() == 1);
        let fits = ty.is_vector()
            && b.ty(mask) == ty.with_element(Type::I1)
            && addresses.lanes().is_none_or(|_| addresses.lanes() == ty.lanes());
        b.body.require(op, fits, "needs a mask and addresses with a lane for each of its data")?;
        let (element, layout) = (ty.element(), self.types.layout);
        let (align, mut loaded) = (align.unwrap_or(layout.align(element)), Values::new());
        for (lane, (is_on, value)) in (0..).zip(lanes(b, mask).into_iter().zip(lanes(b, data))) {
            let offset = if addresses.is_vector() { 0 } else { u64::from(lane) * layout.stride(element) };
            let (access, bytes) = (Access::aligned(align.at_offset(offset)), b.bits(Type::I64, offset));
            let place = if addresses.is_vector() { b.extract(address, lane) } else { b.ptr_add(address, bytes) };
            if is_load {
                loaded.extend(when(b, is_on, [value], |b| [b.load(element, place, access)]));
            } else {
                when(b, is_on, [], |b| {
                    b.store(value, place, access);
                    []
                });
            }
        }
        Ok(is_load.then(|| b.vector(&loaded)).into_iter().collect())
    }
}
