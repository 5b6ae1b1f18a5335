//! Folds the constant and the 32-bit index of an address into the access that uses it, as an `sw.address`.
//!
//! It sees through nested adds by itself, so it works without `legalize-ptradd`. The target says which forms it has;
//! whatever does not fit stays an add.

use rustc_hash::{FxBuildHasher, FxHashMap};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::sw::{self, Immediate};
use stepwell_dialects::{Constants, DataLayout, Emit, PointerType, arith, intrinsic, ptr, sign_extend};

use stepwell_ir::{Block, Body, Build, Builder, Op, Props, Result, Rewrite, Traits, Type, Value, rewrite};

use crate::analysis::Variation;
use crate::{AddressForm, Function, MemoryUse, Target, dead_code};

/// A pointer as another plus a constant.
#[derive(Clone, Copy)]
struct Displaced {
    base: Value,
    offset: i64,
    in_bounds: bool,
}

struct Folder<'a> {
    target: &'a dyn Target,
    layout: &'a DataLayout,
    variation: Variation,
    displaced: FxHashMap<Value, Displaced>,
    /// The adds of what a constant has too much, which nearby accesses share.
    rebased: FxHashMap<(Block, Value, i64), Value>,
    constants: Vec<Op>,
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let variation = Variation::of(function);
    let (target, layout) = (function.env.require_target()?, function.layout);
    let displaced = FxHashMap::with_capacity_and_hasher(56, FxBuildHasher);
    let (rebased, constants) = Default::default();
    let mut folder = Folder { target, layout, variation, displaced, rebased, constants };

    rewrite(function.body, |b, op| {
        if b.body.opcode(op) == ptr::PtrAdd || !b.body.traits(op).contains(Traits::PURE) {
            folder.visit(b, op);
        }
        Ok(Rewrite::Keep)
    })?;
    function.body.ops_mut(function.body.entry()).splice(..0, folder.constants);
    dead_code::remove(function.body);
    Ok(())
}

impl Folder<'_> {
    fn displacement(&self, pointer: Value) -> Displaced {
        self.displaced.get(&pointer).copied().unwrap_or(Displaced { base: pointer, offset: 0, in_bounds: true })
    }

    #[inline(never)]
    fn visit(&mut self, b: &mut Builder<'_>, op: Op) {
        if let Some(add) = b.body.view::<ptr::PtrAdd>(op)
            && let Some(constant) = b.body.const_int(add.offset)
        {
            let (inner, bits) = (self.displacement(add.base), self.layout.bits(b.ty(add.offset)));
            let offset = sign_extend(inner.offset.wrapping_add(constant) as u64, bits);
            let in_bounds = inner.in_bounds && add.flags.inbounds();
            self.displaced.insert(b.body.result(op), Displaced { base: inner.base, offset, in_bounds });
        } else if let Some((index, access)) = self.access(b.body, op) {
            let address = b.body.operand(op, index);
            let access = MemoryUse { is_uniform: self.variation.is_uniform(b.body, address), ..access };
            self.fold(b, &access, address).inspect(|&folded| b.body.operands_mut(op)[index] = folded);
        }
    }

    fn access(&self, body: &Body, op: Op) -> Option<(usize, MemoryUse)> {
        if intrinsic::is_intrinsic(body.opcode(op)) {
            return self.target.intrinsic_access(body, op);
        }
        let MemoryOp { address, address_index, ty, access } = MemoryOp::of(body, op)?;
        let (opcode, space, bytes) = (body.opcode(op), body.ty(address).space()?, self.layout.store_size(ty));
        Some((
            address_index,
            MemoryUse { opcode, space, bytes, align: access.align_for(bytes), access, is_uniform: false },
        ))
    }

    fn fold(&mut self, b: &mut Builder<'_>, access: &MemoryUse, address: Value) -> Option<Value> {
        let Displaced { base, offset, in_bounds } = self.displacement(address);
        let plain = AddressForm {
            uniform_base: self.variation.is_uniform(b.body, base),
            has_index: false,
            offset,
            base_in_bounds: in_bounds,
        };
        let with_index = AddressForm { uniform_base: true, has_index: true, ..plain };
        let indexed = self
            .index_of(b.body, base)
            .filter(|_| self.target.address_fits(access, &AddressForm { offset: 0, ..with_index }));
        let (form, base) = indexed.map_or((plain, base), |(base, _)| (with_index, base));
        // What is left of a constant that is too large is a round number, so that its neighbours leave the same.
        let low_parts = [20, 16, 12].map(|bits| offset & ((1 << bits) - 1));
        let fits = |&part: &i64| {
            self.target.address_fits(
                access,
                &AddressForm { offset: part, base_in_bounds: in_bounds && (part == offset || offset > 0), ..form },
            )
        };
        let folded = [offset].into_iter().chain(low_parts).find(fits).unwrap_or(0);
        if folded == 0 && indexed.is_none() && offset != 0 {
            return None;
        }
        let base = self.rebase(b, base, offset.wrapping_sub(folded));
        let (ty, props) = (b.ty(address), Immediate { offset: folded }.pack());
        Some(match indexed {
            Some((_, index)) => b.emit(sw::Address, &[base, index], ty, props),
            None if folded == 0 => base,
            None => b.emit(sw::Address, &[base], ty, props),
        })
    }

    /// The uniform base and the 32-bit index that a pointer is the sum of.
    fn index_of(&mut self, body: &Body, pointer: Value) -> Option<(Value, Value)> {
        let add = body.defined_by::<ptr::PtrAdd>(pointer)?;
        let index = body.defined_by::<arith::ExtUI>(add.offset)?.value;
        (body.ty(index) == Type::I32 && self.variation.is_uniform(body, add.base)).then_some((add.base, index))
    }

    fn rebase(&mut self, b: &mut Builder<'_>, base: Value, offset: i64) -> Value {
        let Some(space) = b.ty(base).space().filter(|_| offset != 0) else { return base };
        *self.rebased.entry((b.block, base, offset)).or_insert_with(|| {
            let constant = b.int(self.layout.index_type(space), offset);
            self.constants.extend(b.body.ops_mut(b.block).pop());
            b.ptr_add(base, constant)
        })
    }
}
