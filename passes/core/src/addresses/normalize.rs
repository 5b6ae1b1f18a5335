//! Rewrites each pointer add so that its chain reads: base, uniform terms, a per-lane part, and one constant.
//!
//! The base of an add is already in that form when the sweep meets it, so each add costs the same however long the
//! chain. Accesses that differ by a constant come to share the rest of their address, and learn its alignment.

use smallvec::SmallVec;
use stepwell_dialects::abi::{self, Passing};
use stepwell_dialects::global::Global;
use stepwell_dialects::memory::{Access, MemoryOp};
use stepwell_dialects::ptr::{self, PtrAddFlags};
use stepwell_dialects::{Constants, Emit, PointerType, Space, arith, sw};
use stepwell_ir::entity::{EntityRef, SecondaryMap};
use stepwell_ir::{Align, Body, Build, Op, Result, Rewrite, Type, Value, ValueDef};

use super::terms::Sum;
use crate::Function;
use crate::analysis::Variation;

use crate::simplify::{Effort, Simplifier, sweep};

struct Normalizer {
    variation: Variation,
    uses: Vec<u32>,
    has_loops: bool,
    aligns: SecondaryMap<Value, Align>,
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let has_scalar_unit = function.env.require_target()?.has_scalar_unit();
    let uses = if has_scalar_unit { function.body.use_counts() } else { Vec::new() };
    let aligns = known_alignments(function);
    let mut normalizer = Normalizer {
        has_loops: function.body.blocks(Body::ROOT).len() > 1 && !function.body.graph().loops().is_empty(),
        variation: Variation::of(function),
        uses,
        aligns,
    };
    sweep(function, Effort::Update, |s, op| {
        if let Some(add) = s.body.view::<ptr::PtrAdd>(op) {
            let rebuilt = normalizer.pointer_add(s, add);
            if rebuilt.is_none() {
                normalizer.note_alignment(s, s.body.result(op), add);
                s.body.set_props(op, useful_flags(s, add));
            }
            return Ok(rebuilt.map_or(Rewrite::Keep, Rewrite::With));
        }
        // The range of an unrolled loop's counter shows only now, and all its extensions must agree.
        if let Some(extension) = s.body.view::<arith::ExtSI>(op).filter(|extension| s.is_non_negative(extension.value))
        {
            return Ok(Rewrite::With(s.resize(extension.value, s.ty(s.body.result(op)), true)));
        }
        if let Some(MemoryOp { address, ty, access, .. }) = MemoryOp::of(&s.body, op) {
            let align = access.align_for(s.layout.store_size(ty)).max(normalizer.aligns[address].min(Align::of(64)));
            s.body.set_props(op, Access { align: Some(align), ..access });
        }
        Ok(Rewrite::Keep)
    })
}

/// Whether a value follows from a block's argument by constants alone, as a counter's multiples do.
fn follows_argument(body: &Body, value: Value) -> bool {
    let inner = |&value: &Value| {
        let op = body.def_op(value)?;
        match (body.opcode(op), body.operands(op)) {
            (arith::ExtSI | arith::ExtUI, &[inner]) => Some(inner),
            (arith::AddI | arith::MulI | arith::ShLI, &[inner, other]) => body.const_int(other).map(|_| inner),
            _ => None,
        }
    };
    let last = std::iter::successors(Some(value), inner).take(5).last().unwrap_or(value);
    matches!(body.def(last), ValueDef::Argument(block) if block != body.entry())
}

/// From here on only those of a constant offset matter, and any others would keep equal addresses apart.
fn useful_flags(s: &Simplifier<'_>, add: ptr::PtrAdd) -> PtrAddFlags {
    if s.const_int(add.offset).is_some() { add.flags } else { PtrAddFlags::default() }
}

/// The alignments of parameters, allocations and globals.
fn known_alignments(function: &Function<'_>) -> SecondaryMap<Value, Align> {
    let (body, mut aligns) = (&*function.body, SecondaryMap::new());
    aligns.resize(2 * body.value_count());
    abi::for_each_argument(function.symbol, body, |arg, param| {
        let align = match param.passing {
            Passing::ByVal { align, .. } | Passing::ByRef { align, .. } => Some(align),
            _ => param.pointee_align,
        };
        aligns[arg] = align.unwrap_or_default();
    });
    for &op in body.ops(body.entry()) {
        let align = match body.opcode(op) {
            sw::Alloca => body.props::<sw::Allocation>(op).align,
            sw::AddressOf => function
                .lookup(body.props::<sw::SymbolName>(op).name)
                .map(|symbol| Global::of(function.cx, symbol).align),
            sw::SpaceCast => Some(aligns[body.operand(op, 0)]),
            _ => continue,
        };
        aligns[body.result(op)] = align.unwrap_or_default();
    }
    aligns
}

impl Normalizer {
    /// `None` if the add is in the form already.
    #[inline(never)]
    fn pointer_add(&mut self, s: &mut Simplifier<'_>, add: ptr::PtrAdd) -> Option<Value> {
        let space = s.ty(add.base).space()?;
        let index_type = Some(s.layout.index_type(space)).filter(|&ty| ty == s.ty(add.offset) && ty.fits_word())?;
        let Sum { terms, constant } = Sum::of(s, add.offset, &mut |op| self.should_split(&s.body, op));
        let inner = s.body.defined_by::<ptr::PtrAdd>(add.base);
        let is_whole = terms.iter().all(|term| term.value == add.offset);
        if is_whole
            && inner.is_none_or(|inner| {
                s.const_int(inner.offset).is_none()
                    && (terms.is_empty() || !self.variation.is_uniform(&s.body, inner.base))
            })
        {
            return None;
        }
        let mut terms: SmallVec<[Value; 4]> = terms.into_iter().map(|term| term.build(s, index_type)).collect();
        terms.sort_by_key(|&term| {
            (!self.variation.is_uniform(&s.body, term), self.has_loops && follows_argument(&s.body, term))
        });

        let inner = inner.and_then(|inner| Some((inner, s.const_int(inner.offset)?)));
        let (mut base, earlier) = inner.map_or((add.base, 0), |(inner, constant)| (inner.base, constant));
        // A sum that stays in an object may leave it on the way, unless every step goes forwards.
        let is_unchanged = earlier == 0 && terms.len() + usize::from(constant != 0) == 1 || terms.is_empty();
        let goes_forwards = earlier >= 0 && constant >= 0 && terms.iter().all(|&term| s.is_non_negative(term));
        let inbounds = add.flags.inbounds()
            && inner.is_none_or(|(inner, _)| inner.flags.inbounds())
            && (is_unchanged || goes_forwards);
        let flags = PtrAddFlags::new(inbounds, false, false);
        for term in terms {
            base = self.add_term(s, base, term, space, flags);
        }
        let constant =
            Some(constant.wrapping_add(earlier)).filter(|&total| total != 0).map(|total| s.int(index_type, total));
        Some(constant.map_or(base, |constant| self.step(s, base, constant, flags)))
    }

    /// An add that nothing else uses comes apart for free; one of a uniform and a per-lane value is worth a copy, and so is
    /// one of a counter, as the rest then leaves the loop and all copies of an unrolled access share it.
    fn should_split(&mut self, body: &Body, op: Op) -> bool {
        if body.ty(body.result(op)) != Type::I64 {
            return false;
        }
        let [lhs, rhs] = [0, 1].map(|index| body.operand(op, index));
        self.has_loops && follows_argument(body, lhs) != follows_argument(body, rhs)
            || self.variation.is_uniform(body, lhs) != self.variation.is_uniform(body, rhs)
                && body.opcode(op) != arith::SubI
                && self.uses.get(body.result(op).index()) <= Some(&1)
    }

    fn step(&mut self, s: &mut Simplifier<'_>, base: Value, offset: Value, flags: PtrAddFlags) -> Value {
        let add = ptr::PtrAdd { base, offset, flags };
        let sum = s.build_as(s.ty(base), ptr::PtrAdd { flags: useful_flags(s, add), ..add });
        self.note_alignment(s, sum, add);
        sum
    }

    fn note_alignment(&mut self, s: &Simplifier<'_>, sum: Value, add: ptr::PtrAdd) {
        self.aligns[sum] = self.aligns[sum].max(self.aligns[add.base].at_offset(!s.fact(add.offset).zeros as u64));
    }

    /// Keeps a uniform base apart from a 32-bit index for as long as the terms allow.
    fn add_term(
        &mut self,
        s: &mut Simplifier<'_>,
        base: Value,
        term: Value,
        space: Space,
        flags: PtrAddFlags,
    ) -> Value {
        let is_index = |s: &Simplifier<'_>, value| s.fact(value).fits_unsigned(32);
        let indexed = s.body.defined_by::<ptr::PtrAdd>(base).filter(|inner| {
            matches!(space, Space::GLOBAL | Space::CONSTANT)
                && self.variation.is_uniform(&s.body, inner.base)
                && !self.variation.is_uniform(&s.body, inner.offset)
                && s.ty(inner.offset) == s.ty(term)
                && is_index(s, inner.offset)
        });
        match indexed {
            Some(inner) if self.variation.is_uniform(&s.body, term) => {
                let moved = self.step(s, inner.base, term, PtrAddFlags::default());
                self.step(s, moved, inner.offset, PtrAddFlags::default())
            }
            Some(inner)
                if is_index(s, term) && s.fact(term).plus(s.fact(inner.offset), 64, false).fits_unsigned(32) =>
            {
                let index = s.add(inner.offset, term);
                self.step(s, inner.base, index, PtrAddFlags::default())
            }
            _ => self.step(s, base, term, flags),
        }
    }
}
