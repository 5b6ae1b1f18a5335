//! Keeps each slice of an allocation in SSA values, with block arguments at the iterated dominance frontier of its
//! stores (Cytron and others, "Efficiently Computing Static Single Assignment Form").

use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Constants, DataLayout, Emit, PointerType, arith, ptr, sw};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{Block, Body, Build, Builder, Cfg, Dominators, Loc, Op, Result, Type, Value};

use super::slices::{Interior, Slicing};
use crate::{Function, dead_code};

struct Renamer<'a> {
    slicing: &'a Slicing,
    layout: &'a DataLayout,
    /// Each slice's value now, and how to undo the changes made in the blocks that dominate this one.
    current: Vec<Value>,
    undo: Vec<(usize, Value)>,
    /// For a pointer with offsets that are not constant, their sum.
    indices: SecondaryMap<Value, Option<Value>>,
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let entry = function.body.entry();
    if !function.body.may_hold(&[sw::Alloca])
        || function.body.has_nested_regions()
        || function.body.ops(entry).iter().all(|&op| function.body.opcode(op) != sw::Alloca)
    {
        return Ok(());
    }
    let cfg = function.body.graph();
    Cfg::drop_blocks_outside(function.body, Body::ROOT, cfg.order());
    let slicing = Slicing::of(function, &cfg);
    if slicing.slices.is_empty() {
        return Ok(());
    }
    let (dominators, layout, body) = (cfg.dominators(), function.layout, &mut *function.body);
    let merged = place_arguments(body, &cfg, dominators, &slicing, layout);
    let mut renamer =
        Renamer { slicing: &slicing, layout, current: Vec::new(), undo: Vec::new(), indices: SecondaryMap::new() };
    let mut path: Vec<(Block, usize)> = Vec::new();
    for block in dominators.preorder(&cfg) {
        while let Some((_, mark)) = path.pop_if(|last| Some(last.0) != dominators.parent(&cfg, block)) {
            renamer.undo.drain(mark..).rev().for_each(|(slice, value)| renamer.current[slice] = value);
        }
        path.push((block, renamer.undo.len()));
        let ops = std::mem::take(body.ops_mut(block));
        let mut b = Builder { body, block, loc: Loc::UNKNOWN };
        if block == entry {
            renamer.current = slicing.slices.iter().map(|slice| b.poison(slice.ty)).collect();
        }
        merged[cfg.number(block)]
            .iter()
            .for_each(|&slice| renamer.set(slice, b.body.add_block_arg(block, slicing.slices[slice].ty)));
        ops.into_iter().for_each(|op| renamer.visit(&mut b, op));
        if body.block_successors(block).iter().any(|successor| !merged[cfg.number(successor.block)].is_empty()) {
            body.edit_successors(body.terminator(block), |_, _, target, args| {
                args.extend(merged[cfg.number(*target)].iter().map(|&slice| renamer.current[slice]))
            });
        }
    }
    dead_code::remove(body);
    Ok(())
}

/// By block number, the slices that need an argument there.
fn place_arguments(
    body: &Body,
    cfg: &Cfg,
    dominators: &Dominators,
    slicing: &Slicing,
    layout: &DataLayout,
) -> Vec<Vec<usize>> {
    let mut frontiers = vec![Vec::new(); cfg.order().len()];
    // By slice: the blocks that store to it, and whether a block loads it before storing to it.
    let (mut stores, mut is_live_in) = (vec![Vec::new(); slicing.slices.len()], vec![false; slicing.slices.len()]);
    for (number, &block) in cfg.order().iter().enumerate() {
        for edge in cfg.predecessors(block) {
            let mut runner = Some(edge.from);
            while let Some(this) = runner.filter(|&this| {
                runner != dominators.parent(cfg, block) && frontiers[cfg.number(this)].last() != Some(&number)
            }) {
                frontiers[cfg.number(this)].push(number);
                runner = dominators.parent(cfg, this);
            }
        }
        for (op, access) in body.ops(block).iter().filter_map(|&op| Some((op, MemoryOp::of(body, op)?))) {
            let Some(interior) = slicing.interior(access.address) else { continue };
            for slice in slicing.touched(interior, layout.store_size(access.ty)) {
                let (is_store, is_stored_here) = (body.opcode(op) == ptr::Store, stores[slice].last() == Some(&number));
                is_live_in[slice] |= (!is_store || interior.is_indexed) && !is_stored_here;
                stores[slice].extend((is_store && !is_stored_here).then_some(number));
            }
        }
    }
    let mut merged = vec![Vec::new(); cfg.order().len()];
    for (slice, mut pending) in stores.into_iter().enumerate().filter(|(slice, _)| is_live_in[*slice]) {
        while let Some(number) = pending.pop() {
            for &join in &frontiers[number] {
                if merged[join].last() != Some(&slice) {
                    merged[join].push(slice);
                    pending.push(join);
                }
            }
        }
    }
    merged
}

impl Renamer<'_> {
    fn set(&mut self, slice: usize, value: Value) {
        self.undo.push((slice, std::mem::replace(&mut self.current[slice], value)));
    }

    fn visit(&mut self, b: &mut Builder<'_>, op: Op) {
        b.loc = b.body.loc(op);
        b.body.resolve_operands(op);
        if let Some((access, interior)) =
            MemoryOp::of(b.body, op).and_then(|access| Some((access, self.slicing.interior(access.address)?)))
        {
            if b.body.opcode(op) == ptr::Store {
                return self.store(b, b.body.operand(op, 0), access.address, interior);
            }
            let value = self.load(b, access, interior);
            return b.body.replace_value(b.body.result(op), value);
        }
        if let Some(result) = b
            .body
            .results(op)
            .next()
            .filter(|&result| self.slicing.interior(result).is_some_and(|interior| interior.is_indexed))
        {
            self.indices[result] = self.indices[b.body.operand(op, 0)];
            if let Some(add) = b.body.view::<ptr::PtrAdd>(op).filter(|add| b.body.const_int(add.offset).is_none()) {
                let offset = b.resize(add.offset, Type::I32, true);
                self.indices[result] = Some(self.indices[result].map_or(offset, |earlier| b.add(earlier, offset)));
            }
        }
        b.append(op);
    }

    /// All slices of an indexed allocation as a vector, and the lane that `address` points to.
    fn as_vector(&self, b: &mut Builder<'_>, address: Value, interior: Interior) -> Option<(Value, Value)> {
        let (offset, slices) = (self.indices[address]?, self.slicing.touched(interior, 0));
        let bytes = self.layout.store_size(self.slicing.slices[slices.start].ty);
        let offset = b.apply_int(arith::AddI, offset, interior.offset);
        Some((b.vector(&self.current[slices]), b.apply_int(arith::ShRUI, offset, bytes.ilog2().into())))
    }

    fn load(&mut self, b: &mut Builder<'_>, access: MemoryOp, interior: Interior) -> Value {
        if let Some((vector, index)) = self.as_vector(b, access.address, interior) {
            let count = self.layout.store_size(access.ty) / self.layout.store_size(b.ty(vector).element());
            let element = |step| {
                let index = if step == 0 { index } else { b.apply_int(arith::AddI, index, step) };
                b.build(sw::ExtractLane { vector, index })
            };
            let elements: Vec<Value> = (0..count as i64).map(element).collect();
            let whole = if let [only] = elements[..] { only } else { b.vector(&elements) };
            return self.reinterpret(b, whole, access.ty);
        }
        let bytes = self.layout.store_size(access.ty);
        let slices = self.slicing.touched(interior, bytes);
        if slices.len() == 1 {
            return self.reinterpret(b, self.current[slices.start], access.ty);
        }
        let whole = Type::int(8 * bytes as u32);
        let joined = slices.fold(b.int(whole, 0), |joined, slice| {
            let part = self.reinterpret(b, self.current[slice], whole);
            let placed =
                b.apply_int(arith::ShLI, part, 8 * (self.slicing.slices[slice].offset as i64 - interior.offset));
            b.or(joined, placed)
        });
        self.reinterpret(b, joined, access.ty)
    }

    fn store(&mut self, b: &mut Builder<'_>, value: Value, address: Value, interior: Interior) {
        let bytes = self.layout.store_size(b.ty(value));
        let slices = self.slicing.touched(interior, bytes);
        if let Some((vector, index)) = self.as_vector(b, address, interior) {
            let (element, count) = (b.ty(vector).element(), bytes / self.layout.store_size(b.ty(vector).element()));
            let whole = self.reinterpret(b, value, if count == 1 { element } else { element.vector(count as u32) });
            let updated = (0..count as u32).fold(vector, |vector, step| {
                let value = if count == 1 { whole } else { b.extract(whole, step) };
                let index = if step == 0 { index } else { b.apply_int(arith::AddI, index, step.into()) };
                b.build(sw::InsertLane { vector, value, index })
            });
            return (0..).zip(slices).for_each(|(lane, slice)| self.set(slice, b.extract(updated, lane)));
        }
        let whole = if slices.len() == 1 { value } else { self.reinterpret(b, value, Type::int(8 * bytes as u32)) };
        for slice in slices {
            let super::slices::Slice { offset, ty } = self.slicing.slices[slice];
            let shift = 8 * (offset as i64 - interior.offset);
            let part = if shift == 0 { whole } else { b.apply_int(arith::ShRUI, whole, shift) };
            self.set(slice, self.reinterpret(b, part, ty));
        }
    }

    /// The low bits of a value as another type, with zeros after them.
    fn reinterpret(&self, b: &mut Builder<'_>, mut value: Value, ty: Type) -> Value {
        let as_numbers =
            |ty: Type| ty.element().space().map_or(ty, |space| ty.with_element(self.layout.address_type(space)));
        if b.ty(value) == ty {
            return value;
        }
        value = b.convert(sw::PtrToInt, value, as_numbers(b.ty(value)));
        let (from, to) = (self.layout.bits(b.ty(value)), self.layout.bits(ty));
        if from != to {
            value = b.bitcast(value, Type::int(from));
            value = b.resize(value, Type::int(to), false);
        }
        value = b.bitcast(value, as_numbers(ty));
        b.convert(sw::IntToPtr, value, ty)
    }
}
