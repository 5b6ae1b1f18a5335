//! Memrefs, as a base pointer with an offset, sizes and strides, all counted in elements.

use stepwell_dialects::arith::{self, IntPredicate, Overflow, Wrap};
use stepwell_dialects::global::Global;
use stepwell_dialects::ptr::{self, PtrAddFlags};
use stepwell_dialects::{Constants, DYNAMIC, Emit, Space, gpu, memref, sw, vector};
use stepwell_ir::{Align, Build, Builder, Op, Result, Type, Value, bail};

use super::{Lowering, Values, numbers, refuse};
use crate::globals::alignment;
use crate::types::MemRef;

/// A memref's numbers, as values whether or not its type gives them.
#[derive(Clone)]
struct View {
    base: Value,
    offset: Value,
    sizes: Values,
    strides: Values,
}

fn product(b: &mut Builder<'_>, lhs: Value, rhs: Value, wrap: Wrap) -> Value {
    match (b.body.const_int(lhs), b.body.const_int(rhs)) {
        (Some(lhs), Some(rhs)) => b.int(Type::I64, lhs.wrapping_mul(rhs)),
        (_, Some(1)) => lhs,
        _ => b.build(arith::MulI { lhs, rhs, flags: Overflow { wrap } }),
    }
}

impl View {
    /// A view whose elements follow one another from `base` on.
    fn packed(b: &mut Builder<'_>, base: Value, sizes: Values) -> Self {
        let (mut strides, mut inner) = (sizes.clone(), b.int(Type::I64, 1));
        for (stride, &size) in strides.iter_mut().zip(&sizes).rev() {
            (*stride, inner) = (inner, product(b, inner, size, Wrap::NSW));
        }
        Self { base, offset: b.int(Type::I64, 0), sizes, strides }
    }

    /// The place of an element, counted from the base.
    fn linear(&self, b: &mut Builder<'_>, indices: &[Value], wrap: Wrap) -> Value {
        indices.iter().zip(&self.strides).fold(self.offset, |sum, (&index, &stride)| {
            let term = product(b, index, stride, wrap);
            if b.body.const_int(sum) == Some(0) {
                term
            } else {
                b.build(arith::AddI { lhs: sum, rhs: term, flags: Overflow { wrap } })
            }
        })
    }
}

/// Each number, or the next of `dynamic` where there is none.
fn fill(b: &mut Builder<'_>, numbers: impl IntoIterator<Item = Option<i64>>, dynamic: &mut &[Value]) -> Result<Values> {
    let mut value = |number: Option<i64>| {
        number.map(|number| b.int(Type::I64, number)).or_else(|| dynamic.split_off_first().copied())
    };
    let values: Option<Values> = numbers.into_iter().map(&mut value).collect();
    values.map_or_else(|| bail!(b.loc, "the op lacks an operand for a dynamic offset, size or stride"), Ok)
}

fn mixed(b: &mut Builder<'_>, op: Op, key: &str, dynamic: &mut &[Value]) -> Result<Values> {
    fill(b, numbers(b.body, op, key)?.into_iter().map(|number| (number != DYNAMIC).then_some(number)), dynamic)
}

impl Lowering<'_, '_> {
    fn view(&self, b: &mut Builder<'_>, value: Value) -> Result<(MemRef, View)> {
        let (memref, parts) = (MemRef::of(self.cx, b.ty(value))?, self.parts(value));
        let all = fill(b, memref.numbers(), &mut &parts[1..])?;
        let (sizes, strides) = all[1..].split_at(memref.sizes.len());
        Ok((memref, View { base: parts[0], offset: all[0], sizes: sizes.into(), strides: strides.into() }))
    }

    pub(super) fn memref(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Values> {
        let (opcode, operands) = (b.body.opcode(op), Values::from_slice(b.body.operands(op)));
        let value = match (opcode, &operands[..]) {
            (memref::Load | memref::Store | memref::AtomicRmw | vector::Load | vector::Store, _) => {
                return self.access(b, op, &operands);
            }
            (vector::MaskedLoad | vector::MaskedStore, &[memref, ref indices @ .., mask, data]) => {
                let (address, element) = self.address(b, op, memref, indices, false)?;
                b.body.require(op, b.ty(data).element() == element, "needs lanes of the memref's element type")?;
                return self.masked(b, op, address, mask, data, alignment(self.cx, b.body.attr(op, "alignment")));
            }
            (memref::CopyElements, &[source, target]) => {
                return self.copy(b, op, source, target).map(|()| Values::new());
            }
            (memref::Dim, &[memref, axis]) => {
                let sizes = self.view(b, memref)?.1.sizes;
                (0..).zip(sizes).fold(axis, |found, (index, size)| {
                    let is_asked = b.compare_int(IntPredicate::Eq, axis, index);
                    b.select(is_asked, size, found)
                })
            }
            (memref::Address, &[memref]) => {
                let base = self.view(b, memref)?.1.base;
                let number = self.address_number(b, base)?;
                b.resize(number, Type::I64, false)
            }
            (ptr::ToPtr, &[memref]) => self.view(b, memref)?.1.base,
            (memref::Alloc | memref::Dealloc | vector::MaskedLoad | vector::MaskedStore, _) => {
                return refuse(b.body, op);
            }
            _ => {
                let ty = MemRef::of(self.cx, b.ty(b.body.result(op)))?;
                let View { base, offset, sizes, strides } = self.derive(b, op, &ty, &operands)?;
                b.body.require(
                    op,
                    sizes.len() == ty.sizes.len() && strides.len() == sizes.len(),
                    "gives a memref of the wrong rank",
                )?;
                let all = [offset].into_iter().chain(sizes).chain(strides);
                let dynamic = all.zip(ty.numbers()).filter(|(_, known)| known.is_none()).map(|(value, _)| value);
                return Ok([base].into_iter().chain(dynamic).collect());
            }
        };
        Ok(Values::from_slice(&[value]))
    }

    /// The view that an op gives, whose type is `ty`.
    fn derive(&mut self, b: &mut Builder<'_>, op: Op, ty: &MemRef, operands: &[Value]) -> Result<View> {
        let (pointer, layout) = (ty.space.pointer(), self.types.layout);
        let (base, mut sizes) = match (b.body.opcode(op), operands) {
            (memref::GetGlobal, _) => (self.address_of(b, b.body.attr(op, "name"), pointer)?, operands),
            (memref::Alloca, _) => {
                let align = alignment(self.cx, b.body.attr(op, "alignment")).unwrap_or(layout.align(ty.element));
                b.body.require(
                    op,
                    matches!(ty.space, Space::GENERIC | Space::PRIVATE),
                    "can only give private memory",
                )?;
                let base = if self.carries_allocas && b.block != b.body.entry() {
                    let one = b.int(Type::I32, 1);
                    self.allocate_anew(b, one, crate::types::checked_size(ty.bytes(layout)?)?, align, pointer)
                } else {
                    self.allocate(b, ty.bytes(layout)?, align, pointer)?
                };
                (base, operands)
            }
            (gpu::DynamicSharedMemory, _) => {
                let global = Global { is_declaration: true, ..Global::new(Space::SHARED, 0, Align::of(16)) };
                let (base, unknown) = (self.helper_variable(b, "__dynamic_shmem", &global)?, b.int(Type::I64, 0));
                return Ok(View::packed(b, base, Values::from_slice(&[unknown])));
            }
            (ptr::FromPtr, &[base, metadata]) => return Ok(View { base, ..self.view(b, metadata)?.1 }),
            (ptr::FromPtr, &[base]) => (base, &[][..]),
            (memref::View, &[bytes, shift, ref sizes @ ..]) => (self.address(b, op, bytes, &[shift], true)?.0, sizes),
            (_, &[source, ref numbers @ ..]) => {
                return self.view(b, source).and_then(|source| self.reshape(b, op, source, ty, numbers));
            }
            _ => return refuse(b.body, op),
        };
        let sizes = fill(b, ty.sizes.iter().copied(), &mut sizes)?;
        Ok(View::packed(b, base, sizes))
    }

    fn reshape(
        &self,
        b: &mut Builder<'_>,
        op: Op,
        (_, source): (MemRef, View),
        ty: &MemRef,
        mut dynamic: &[Value],
    ) -> Result<View> {
        let opcode = b.body.opcode(op);
        Ok(match opcode {
            memref::SpaceCast => View { base: b.convert(sw::SpaceCast, source.base, ty.space.pointer()), ..source },
            memref::SubView | memref::ReinterpretCast => {
                let [offsets, sizes, strides] = memref::VIEW_KEYS.map(|key| mixed(b, op, key, &mut dynamic));
                let (offsets, sizes, steps) = (offsets?, sizes?, strides?);
                if let (memref::ReinterpretCast, &[offset]) = (opcode, &offsets[..]) {
                    return Ok(View { base: source.base, offset, sizes, strides: steps });
                }
                let rank = source.sizes.len();
                b.body.require(
                    op,
                    [&offsets, &sizes, &steps].iter().all(|list| list.len() == rank),
                    "needs numbers for each dimension",
                )?;
                let strides = source
                    .strides
                    .iter()
                    .zip(steps)
                    .map(|(&stride, step)| product(b, stride, step, Wrap::NSW))
                    .collect();
                let whole = View { base: source.base, offset: source.linear(b, &offsets, Wrap::NSW), sizes, strides };
                let written = b.body.attr(op, memref::VIEW_KEYS[1]).and_then(|sizes| self.cx.as_ints(sizes));
                drop_unit_dimensions(whole, written.unwrap_or_default(), ty)
            }
            memref::CollapseShape | memref::ExpandShape => {
                let groups =
                    b.body.attr(op, "reassociation").and_then(|groups| self.cx.as_array(groups)).unwrap_or_default();
                let lengths: Vec<_> =
                    groups.iter().map(|&group| self.cx.as_array(group).map_or(0, <[_]>::len)).collect();
                let expanded = (opcode == memref::ExpandShape)
                    .then(|| mixed(b, op, "static_output_shape", &mut dynamic))
                    .transpose()?;
                regroup(b, op, source, &lengths, expanded)?
            }
            _ => source,
        })
    }

    /// The address of an element, and its type.
    pub(super) fn address(
        &self,
        b: &mut Builder<'_>,
        op: Op,
        memref: Value,
        indices: &[Value],
        is_inside: bool,
    ) -> Result<(Value, Type)> {
        let (ty, view) = self.view(b, memref)?;
        b.body.check_types(op, indices, ty.sizes.iter().map(|_| Type::I64), "an index of the memref")?;
        let rises = is_inside && ty.strides.iter().all(|stride| stride.is_some_and(|stride| stride >= 0));
        let wrap = if rises { Wrap::all() } else { Wrap::NSW };
        let (place, size) = (view.linear(b, indices, wrap), b.bits(Type::I64, self.types.layout.stride(ty.element)));
        let (offset, flags) = (product(b, place, size, wrap), PtrAddFlags::new(is_inside, false, rises));
        Ok((b.build_as(b.ty(view.base), ptr::PtrAdd { base: view.base, offset, flags }), ty.element))
    }
}

/// A subview may leave out dimensions of size one. Where there is a choice, their strides make no difference.
fn drop_unit_dimensions(whole: View, static_sizes: &[i64], ty: &MemRef) -> View {
    let (mut sizes, mut strides) = (Values::new(), Values::new());
    for ((size, stride), &written) in whole.sizes.into_iter().zip(whole.strides).zip(static_sizes) {
        if written != 1 || ty.sizes.get(sizes.len()) == Some(&Some(1)) {
            sizes.push(size);
            strides.push(stride);
        }
    }
    View { sizes, strides, ..whole }
}

/// Merges each group of so many dimensions into one, or splits each dimension into a group of the `expanded` sizes.
fn regroup(b: &mut Builder<'_>, op: Op, source: View, lengths: &[usize], expanded: Option<Values>) -> Result<View> {
    let fine = expanded.as_ref().unwrap_or(&source.sizes);
    let covers = lengths.iter().sum::<usize>() == fine.len()
        && !lengths.contains(&0)
        && (expanded.is_none() || lengths.len() == source.sizes.len());
    b.body.require(op, covers || lengths.is_empty(), "needs groups that cover its dimensions")?;
    let (mut view, mut start) = (View { sizes: Values::new(), strides: Values::new(), ..source }, 0);
    for (index, &length) in lengths.iter().enumerate() {
        let group = start..start + length;
        start = group.end;
        if expanded.is_some() {
            let inner = View::packed(b, source.base, fine[group].into());
            view.strides.extend(inner.strides.iter().map(|&step| product(b, source.strides[index], step, Wrap::NSW)));
            view.sizes.extend(inner.sizes);
        } else {
            let innermost = group.clone().rfind(|&axis| b.body.const_int(fine[axis]) != Some(1)).unwrap_or(group.start);
            view.strides.push(source.strides[innermost]);
            view.sizes.extend(fine[group].iter().copied().reduce(|size, more| product(b, size, more, Wrap::NSW)));
        }
    }
    Ok(match expanded {
        Some(sizes) if lengths.is_empty() => View { offset: source.offset, ..View::packed(b, source.base, sizes) },
        _ => view,
    })
}
