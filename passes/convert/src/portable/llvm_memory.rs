//! The `llvm` dialect's addresses, accesses and aggregates.

use stepwell_dialects::arith::{self, IntPredicate, Overflow, Wrap};
use stepwell_dialects::llvm::types::Aggregate;
use stepwell_dialects::memory::{Access, Ordering, Scope};
use stepwell_dialects::ptr::{self, PtrAddFlags};
use stepwell_dialects::{Constants, Emit, PointerType, llvm, sw};
use stepwell_ir::{Body, Build, Builder, Op, Result, Rewrite, Type, Value, bail};

use super::{Lowering, Values, numbers, refuse};
use crate::globals::alignment;
use crate::types::{plain, unsupported};

/// The properties of an access. Its own start as those of [`llvm::Access`] do.
fn access(body: &Body, op: Op) -> Result<Access> {
    let (cx, llvm::Access { ordering, volatile, invariant }) = (body.cx(), body.props(op));
    let written = body.attr(op, "syncscope").and_then(|name| cx.as_str(name)).unwrap_or("");
    let (scope, one_space) = Scope::from_llvm(written, body.loc(op))?;
    Ok(Access {
        align: alignment(cx, body.attr(op, "alignment")),
        ordering: ordering.into(),
        invariant: invariant && body.opcode(op) == llvm::Load,
        nontemporal: body.attr(op, "nontemporal").is_some(),
        one_space,
        volatile,
        scope,
        ..Access::default()
    })
}

impl Lowering<'_, '_> {
    fn element_type(&self, body: &Body, op: Op) -> Type {
        body.attr(op, "elem_type").and_then(|ty| self.cx.as_type(ty)).unwrap_or(Type::NONE)
    }

    pub(super) fn llvm_memory(&mut self, b: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Result<Rewrite> {
        let cx = self.cx;
        match (b.body.opcode(op), operands) {
            (llvm::GetElementPtr, _) => return self.element_pointer(b, op, operands, ty).map(Rewrite::With),
            (llvm::Alloca, &[count]) => return self.llvm_alloca(b, op, count, ty).map(Rewrite::With),
            (llvm::AtomicRmw, &[address, value]) => {
                let access = Access { kind: b.body.props::<llvm::Update>(op).op.into(), ..access(b.body, op)? };
                return Ok(Rewrite::With(b.build(sw::AtomicRmw { address, value, access })));
            }
            (llvm::Fence, _) => _ = b.build_op(&[], sw::Fence { access: access(b.body, op)? }),
            (opcode @ (llvm::MemCpy | llvm::MemMove | llvm::MemSet), _) => {
                let dicts = b.body.attr(op, "arg_attrs").and_then(|dicts| cx.as_array(dicts)).unwrap_or_default();
                let aligns =
                    [0, 1].map(|index| alignment(cx, dicts.get(index).and_then(|&dict| cx.lookup(dict, "llvm.align"))));
                let volatile =
                    b.body.attr(op, "isVolatile").and_then(|flag| cx.as_int(flag)).is_some_and(|flag| flag != 0);
                let opcode = match opcode {
                    llvm::MemCpy => sw::MemCopy,
                    llvm::MemMove => sw::MemMove,
                    _ => sw::MemSet,
                };
                sw::transfer(b, opcode, operands, aligns, volatile);
            }
            (llvm::LifetimeStart | llvm::LifetimeEnd, _) => {}
            _ => return refuse(b.body, op),
        }
        Ok(Rewrite::Erase)
    }

    fn llvm_alloca(&mut self, b: &mut Builder<'_>, op: Op, count: Value, ty: Type) -> Result<Value> {
        let element = self.element_type(b.body, op);
        let shape = self.types.shape(element)?;
        let (size, align) = (shape.size, alignment(self.cx, b.body.attr(op, "alignment")).unwrap_or(shape.align));
        match b.body.const_bits(count) {
            Some(count) if b.block == b.body.entry() => self.allocate(b, size.saturating_mul(count), align, ty),
            _ => Ok(self.allocate_anew(b, count, size, align, ty)),
        }
    }

    fn element_pointer(&mut self, b: &mut Builder<'_>, op: Op, operands: &[Value], result: Type) -> Result<Value> {
        let (mut pointer, mut dynamic, mut ty) = (operands[0], operands[1..].iter(), self.element_type(b.body, op));
        let Some(space) = b.ty(pointer).space().filter(|_| b.ty(pointer) == result) else {
            return Err(unsupported(self.cx, result));
        };
        let promises = b.body.attr(op, "noWrapFlags").and_then(|flags| self.cx.as_int(flags)).unwrap_or(0);
        let (flags, index_type) = (
            PtrAddFlags::new(promises & 1 != 0, promises & 2 != 0, promises & 4 != 0),
            self.types.layout.index_type(space),
        );
        let wrap = [(flags.nusw(), Wrap::NSW), (flags.nuw(), Wrap::NUW)]
            .iter()
            .filter(|flag| flag.0)
            .map(|flag| flag.1)
            .collect();
        for (level, number) in numbers(b.body, op, llvm::INDICES)?.into_iter().enumerate() {
            let offset = match Aggregate::of(self.cx, ty) {
                Some(Aggregate::Struct { .. }) if level > 0 => {
                    let start;
                    (ty, start, _) = self.types.part(ty, number)?;
                    b.int(index_type, start as i64)
                }
                aggregate => {
                    ty = match aggregate {
                        _ if level == 0 => ty,
                        Some(Aggregate::Array { element, .. }) => element,
                        _ => plain(self.cx, ty)
                            .filter(|ty| ty.is_vector())
                            .ok_or_else(|| unsupported(self.cx, ty))?
                            .element(),
                    };
                    let index = if number == llvm::DYNAMIC_INDEX {
                        dynamic.next().copied()
                    } else {
                        Some(b.int(index_type, number))
                    };
                    let Some(index) = index.filter(|&index| b.ty(index).is_int()) else {
                        bail!(b.loc, "an index must be a scalar integer")
                    };
                    let (lhs, rhs) =
                        (b.resize(index, index_type, true), b.int(index_type, self.types.shape(ty)?.size as i64));
                    b.build(arith::MulI { lhs, rhs, flags: Overflow { wrap } })
                }
            };
            pointer = b.build_as(result, ptr::PtrAdd { base: pointer, offset, flags });
        }
        Ok(pointer)
    }

    /// The ops that may take or give a struct or an array.
    pub(super) fn llvm_composite(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Values> {
        let operands = Values::from_slice(b.body.operands(op));
        Ok(match (b.body.opcode(op), &operands[..]) {
            (llvm::Load, &[address]) => {
                let places = self.places(b, op, address, b.ty(b.body.result(op)))?;
                places.into_iter().map(|(ty, address, access)| b.load(ty, address, access)).collect()
            }
            (llvm::Store, &[value, address]) => {
                for (part, (_, address, access)) in
                    self.parts(value).into_iter().zip(self.places(b, op, address, b.ty(value))?)
                {
                    b.store(part, address, access);
                }
                Values::new()
            }
            (llvm::CmpXchg, &[address, expected, new]) => {
                let (mut access, failure) =
                    (access(b.body, op)?, Ordering::from(b.body.props::<llvm::Exchange>(op).failure));
                access.ordering = access.ordering.covering(failure);
                let old = b.build(sw::CompareExchange { address, expected, new, access });
                let [found, wanted] = [old, expected]
                    .map(|value| if b.ty(value).is_int() { Ok(value) } else { self.address_number(b, value) });
                Values::from_slice(&[old, b.compare(IntPredicate::Eq, found?, wanted?)])
            }
            (llvm::ExtractValue | llvm::InsertValue, &[container, ref new @ ..]) => {
                let (mut ty, mut start, mut parts) = (b.ty(container), 0, self.parts(container));
                for index in numbers(b.body, op, "position")? {
                    let (part, _, before) = self.types.part(ty, index)?;
                    (ty, start) = (part, start + before as usize);
                }
                let range = start..start + self.types.shape(ty)?.count as usize;
                let &[new] = new else { return Ok(parts[range].into()) };
                parts.drain(range);
                parts.insert_from_slice(start, &self.parts(new));
                parts
            }
            _ => self
                .types
                .leaves(b.ty(b.body.result(op)))?
                .into_iter()
                .map(|leaf| self.pointer_at(b, leaf.0, 0))
                .collect(),
        })
    }

    /// The type, the address and the access of each part of a value of type `ty` in memory.
    fn places(&mut self, b: &mut Builder<'_>, op: Op, base: Value, ty: Type) -> Result<Vec<(Type, Value, Access)>> {
        let (access, natural) = (access(b.body, op)?, self.types.shape(ty)?.align);
        b.body.require(op, b.ty(base).is_pointer(), "needs a pointer")?;
        let place = |(leaf, start): (Type, u64)| {
            let (offset, flags) = (b.bits(Type::I64, start), PtrAddFlags::new(true, true, true));
            let address = if start == 0 { base } else { b.build_as(b.ty(base), ptr::PtrAdd { base, offset, flags }) };
            (leaf, address, Access { align: Some(access.align.unwrap_or(natural).at_offset(start)), ..access })
        };
        Ok(self.types.leaves(ty)?.into_iter().map(place).collect())
    }
}
