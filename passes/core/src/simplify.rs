//! One sweep that folds constants, applies rules and merges equal ops, with no iteration to a fixed point.
//!
//! The [`Simplifier`] is a builder: what a pass or a rule builds with it is simplified in turn, before anything uses it.
//!
//! # Rules
//!
//! ```
//! use stepwell_dialects::arith::*;
//! use stepwell_passes::simplify::{self, rules};
//!
//! rules! {
//!     pub static EXAMPLES;
//!     mul_by_minus_one: MulI(x, -1) => SubI(0, x);
//!     gather_addends: AddI(AddI(x, Const(a)), Const(b)) => AddI(x, Const(a.wrapping_add(b)));
//!     signed_is_unsigned: DivSI(x, y) if s.is_non_negative(x) && s.is_non_negative(y) => DivUI(x, y);
//! }
//! ```
//!
//! A name that occurs twice matches one value twice. A number or `Const(c)` matches a scalar integer constant,
//! sign-extended. `Op[p](...)` binds or sets the packed properties, which for `CmpI` are its predicate, and
//! `x @ Op(...)` names a result. Guards and `{ code }` results can use the simplifier `s`, the `op`, and its result's
//! `ty` and `bits`. Commutative integer ops match in both orders.
//!
//! A rule must not turn ops that a target has into ones that it may lack, since rules also run after `legalize`.

mod branches;
mod cast_rules;
mod compare_rules;
mod float_rules;
mod fold;
mod integer_rules;
mod narrowing;
mod sweep;
mod table;
mod vectors;

use std::hint::cold_path;

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Constants, DataLayout, Emit, ptr, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Loc, Op, Opcode, Result, Traits, Value};
pub use stepwell_ir::{Build, Rewrite, Type};
pub use stepwell_rules::rules;

pub use self::sweep::{Effort, sweep};
use self::table::ValueTable;
use crate::analysis::{Fact, Facts};
use crate::{Function, Pass, Target, control_flow, dead_code};

/// Simplifies ops and control flow, and removes dead code.
pub static CANONICALIZE: Pass = Pass::function(
    "canonicalize",
    "Fold constants, apply rewrite rules, simplify control flow and remove dead code",
    canonicalize,
);

/// Simplifies input that no optimiser has seen, so that loops can be recognised. `legalize` simplifies all input later.
pub static CANONICALIZE_RAW: Pass = Pass::function(
    "canonicalize-raw",
    "Canonicalize a function that shows signs of not having been optimised",
    |function| {
        if looks_raw(function.body) { canonicalize(function) } else { Ok(()) }
    },
);

/// Whether a function has branches, and what any optimiser removes: a constant outside its entry, an op on constants,
/// or a block that only one jump leads to.
fn looks_raw(body: &Body) -> bool {
    let (blocks, mut entries) = (body.blocks(Body::ROOT), vec![0u32; body.block_count()]);
    blocks.iter().flat_map(|&block| body.block_successors(block)).for_each(|next| entries[next.block.index()] += 1);
    let is_constant = |op| body.opcode(op) == arith::Constant;
    let is_foldable = |&op: &Op| {
        body.opcode(op).slot() == arith::SLOT
            && body.operands(op).iter().all(|&value| body.def_as(value, arith::Constant).is_some())
    };
    let has_lone_jump =
        |&block: &Block| matches!(body.block_successors(block), [next] if entries[next.block.index()] == 1);
    blocks.len() > 1
        && (blocks.iter().any(has_lone_jump)
            || body
                .ops(blocks[0])
                .iter()
                .filter(|&&op| !is_constant(op))
                .chain(blocks[1..].iter().flat_map(|&block| body.ops(block)))
                .any(is_foldable))
}

pub(crate) fn canonicalize(function: &mut Function<'_>) -> Result<()> {
    sweep(function, Effort::Simplify, |_, _| Ok(Rewrite::Keep))?;
    clean_up(function);
    Ok(())
}

/// Merges equal ops.
pub static CSE: Pass = Pass::function("cse", "Merge equal ops and remove dead code", |function| {
    sweep(function, Effort::Merge, |_, _| Ok(Rewrite::Keep))?;
    dead_code::remove(function.body);
    Ok(())
});

/// Removes what a sweep has left behind: dead ops, and blocks that only pass control on.
pub fn clean_up(function: &mut Function<'_>) {
    dead_code::remove(function.body);
    control_flow::simplify(function.body);
}

/// The shape that a rule matches.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// Any value; the same one wherever the name recurs.
    Variable(&'static str),
    /// This integer constant.
    Literal(i64),
    /// Any integer constant.
    Const,
    /// The result of an op with these operands.
    Op(Opcode, &'static [Pattern]),
}

/// The description of one rule.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// Its name.
    pub name: &'static str,
    /// What it matches, guard and properties aside.
    pub pattern: Pattern,
    /// Whether it has a guard.
    pub has_guard: bool,
    /// Whether its pattern names the properties of an op.
    pub reads_properties: bool,
}

/// Rewrites that the simplifier tries. [`rules!`] makes one; `apply` can also be written by hand.
#[derive(Debug)]
pub struct RuleSet {
    /// A bit for the slot of each dialect whose ops it rewrites.
    pub slots: u32,
    /// The rules that were written as patterns.
    pub rules: &'static [Rule],
    /// Rewrites one op, whose operands are simplified and which is in no block yet. Its regions are not yet simplified.
    pub apply: fn(&mut Simplifier<'_>, Op) -> Rewrite,
}

/// The rules for the core dialects. They see only scalars of at most 64 bits and pointers.
pub static CORE_RULES: [&RuleSet; 4] =
    [&integer_rules::RULES, &cast_rules::RULES, &compare_rules::RULES, &float_rules::RULES];

/// By slot and index of an opcode: a bit for each of [`CORE_RULES`] that has a rule for it.
static RULES_BY_ROOT: [[u8; 128]; sw::SLOT as usize + 1] = {
    let (mut table, mut set) = ([[0; _]; _], 0);
    while set < CORE_RULES.len() {
        let mut rules = CORE_RULES[set].rules;
        while let [Rule { pattern: Pattern::Op(root, _), .. }, rest @ ..] = rules {
            table[root.slot() as usize][root.index()] |= 1 << set;
            rules = rest;
        }
        set += 1;
    }
    table
};

/// How many rules may fire on one another's results.
const MAX_DEPTH: u32 = 8;

/// A builder that simplifies.
pub struct Simplifier<'a> {
    /// The function.
    pub body: Body,
    /// The target, if there is one.
    pub target: Option<&'a dyn Target>,
    /// The module's data layout.
    pub layout: &'a DataLayout,
    /// The names of the rules that fired, if this is set to an empty list.
    pub fired: Option<Vec<&'static str>>,
    effort: Effort,
    extra_rules: &'a [&'static RuleSet],
    extra_slots: u32,
    facts: Facts<'a>,
    table: ValueTable,
    /// The function's constants, which go before its other ops.
    constants: Vec<Op>,
    block: Block,
    /// The ops of that block so far, after those of the blocks around it.
    ops: Vec<Op>,
    loc: Loc,
    depth: u32,
}

impl Simplifier<'_> {
    /// What is known of an integer.
    #[inline(always)]
    pub fn fact(&self, value: Value) -> Fact {
        self.facts.get(&self.body, value)
    }

    /// Whether an integer's sign bit is known to be clear.
    #[inline]
    pub fn is_non_negative(&self, value: Value) -> bool {
        self.fact(value).is_non_negative()
    }

    /// Whether the bits of `mask` are known to be clear in an integer.
    #[inline(always)]
    pub fn is_clear(&self, value: Value, mask: i64) -> bool {
        (mask & !self.fact(value).zeros) as u64 & stepwell_dialects::low_mask(self.width(value).min(64)) == 0
    }

    /// The width of a scalar number; zero for anything else.
    #[inline]
    pub fn width(&self, value: Value) -> u32 {
        self.body.ty(value).scalar_bits().unwrap_or(0)
    }

    /// Whether the target, if there is one, has this op for the type of `value`.
    pub fn is_legal(&self, opcode: Opcode, value: Value) -> bool {
        let ty = self.body.ty(value);
        let result = if opcode == arith::CmpI { Type::I1 } else { ty };
        self.target
            .is_none_or(|target| matches!(ty, Type::I16 | Type::I32 | Type::I64) && target.is_legal(opcode, ty, result))
    }

    /// The op that defines `value`, if it has this opcode.
    #[inline(always)]
    pub fn def_as(&self, value: Value, opcode: Opcode) -> Option<Op> {
        self.body.def_as(value, opcode)
    }

    /// The value of a scalar integer constant, sign-extended.
    #[inline(always)]
    pub fn const_int(&self, value: Value) -> Option<i64> {
        self.body.const_int(value)
    }

    /// An integer constant.
    #[inline]
    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        self.int(ty, value)
    }

    /// The predicate of an `arith.cmpi`.
    #[inline]
    pub fn predicate(&self, op: Op) -> IntPredicate {
        self.body.props::<arith::IntCompare>(op).predicate
    }

    /// Records that a rule fired.
    #[inline]
    pub fn note_rule(&mut self, name: &'static str) {
        if let Some(fired) = &mut self.fired {
            fired.push(name);
        }
    }

    /// Simplifies an op that is in no block, and appends it unless something replaces its results.
    pub fn adopt(&mut self, op: Op) {
        self.body.resolve_operands(op);
        match self.rewrite(op) {
            Rewrite::Keep => {}
            Rewrite::Erase => {}
            Rewrite::With(value) => self.body.replace_value(self.body.result(op), value),
        }
    }

    /// Places an op that is known to be as simple as it gets.
    #[inline(always)]
    fn place_unchanged(&mut self, op: Op) -> Rewrite {
        if self.body.operands(op).is_empty() || !self.body.is_plain(op) {
            cold_path();
            return self.rewrite(op);
        }
        if self.effort == Effort::Update {
            self.facts.record(&self.body, op);
            // These are what addresses are built from, so they are all that a rebuilt one could meet.
            if matches!(
                self.body.opcode(op),
                arith::ExtSI | arith::ExtUI | arith::TruncI | arith::ShLI | arith::MulI | arith::AddI | ptr::PtrAdd
            ) && let Some(equal) = self.table.find_or_insert(&self.body, op, self.body.traits(op), self.block)
            {
                return self.merge(op, equal);
            }
        }
        self.append(op);
        Rewrite::Keep
    }

    /// `Keep` means that the op has been placed.
    #[inline]
    fn rewrite(&mut self, op: Op) -> Rewrite {
        let traits = self.body.traits(op);
        if traits.contains(Traits::CONSTANT) && self.extra_slots >> self.body.opcode(op).slot() & 1 == 0 {
            return self.place_constant(op);
        }
        if traits.contains(Traits::COMMUTATIVE) && self.effort != Effort::Build {
            self.move_constant_right(op);
        }
        if self.effort >= Effort::Local && self.depth < MAX_DEPTH {
            self.depth += 1;
            let outcome = self.apply_rules(op, traits);
            self.depth -= 1;
            if outcome != Rewrite::Keep {
                return outcome;
            }
        }
        if traits.contains(Traits::CONSTANT) {
            return self.place_constant(op);
        }
        if self.effort != Effort::Merge
            && let Some(value) = self.facts.record(&self.body, op).filter(|_| traits.contains(Traits::PURE))
        {
            cold_path();
            return Rewrite::With(self.int(self.body.ty(self.body.result(op)), value));
        }
        if !self.body.is_plain(op) && self.body.regions(op).len() != 0 {
            cold_path();
            sweep::nested_regions(self, op, traits);
        } else if traits & (Traits::PURE | Traits::TERMINATOR) == Traits::PURE
            && self.effort != Effort::Build
            && let Some(equal) = self.table.find_or_insert(&self.body, op, traits, self.block)
        {
            return self.merge(op, equal);
        }
        self.append(op);
        Rewrite::Keep
    }

    #[inline]
    fn merge(&mut self, op: Op, equal: Op) -> Rewrite {
        if self.body.results(op).len() == 1 {
            return Rewrite::With(self.body.result(equal));
        }
        self.body.results(op).zip(self.body.results(equal)).for_each(|(old, new)| self.body.replace_value(old, new));
        Rewrite::Erase
    }

    #[inline(never)]
    fn place_constant(&mut self, op: Op) -> Rewrite {
        if let Some(equal) = self.table.find_or_insert(&self.body, op, Traits::CONSTANT, self.body.entry()) {
            return self.merge(op, equal);
        }
        self.facts.record(&self.body, op);
        self.constants.push(op);
        Rewrite::Keep
    }

    #[inline(always)]
    fn move_constant_right(&mut self, op: Op) {
        if let [lhs, rhs, ..] = *self.body.operands(op)
            && self.def_as(lhs, arith::Constant).is_some()
            && self.def_as(rhs, arith::Constant).is_none()
        {
            self.body.operands_mut(op).swap(0, 1);
        }
    }

    #[inline(always)]
    fn apply_rules(&mut self, op: Op, traits: Traits) -> Rewrite {
        let slot = self.body.opcode(op).slot();
        if self.extra_slots >> slot & 1 != 0 {
            cold_path();
            for set in self.extra_rules.iter().filter(|set| set.slots >> slot & 1 != 0) {
                match (set.apply)(self, op) {
                    Rewrite::Keep => {}
                    outcome => return outcome,
                }
            }
        }
        if !traits.contains(Traits::PURE)
            || slot > sw::SLOT
            || !self.body.is_plain(op) && self.has_unpacked_properties(op)
        {
            return branches::simplify(self, op);
        }
        let (Some(result), Some(&first)) = (self.body.results(op).next(), self.body.operands(op).first()) else {
            return Rewrite::Keep;
        };
        let is_simple =
            |ty: Type| ty.fits_word() || ty.family() == ptr::Space::GENERIC.pointer().family() && !ty.is_vector();
        if !(is_simple(self.body.ty(result)) && is_simple(self.body.ty(first))) {
            cold_path();
            return vectors::simplify(self, op);
        }
        if self.def_as(first, arith::Constant).is_some()
            && let Some(bits) = fold::fold(&self.body, op)
        {
            return Rewrite::With(self.bits(self.body.ty(result), bits));
        }
        let (mut sets, mut outcome) = (RULES_BY_ROOT[usize::from(slot)][self.body.opcode(op).index()], Rewrite::Keep);
        while sets != 0 && outcome == Rewrite::Keep {
            outcome = (CORE_RULES[sets.trailing_zeros() as usize].apply)(self, op);
            sets &= sets - 1;
        }
        if outcome == Rewrite::Keep && self.target.is_some() && self.body.ty(first) == Type::I64 {
            outcome = narrowing::simplify(self, op);
        }
        if outcome == Rewrite::Keep { integer_rules::by_hand(self, op) } else { outcome }
    }

    /// Whether a property did not fit its field, so that the packed ones do not tell all.
    #[cold]
    fn has_unpacked_properties(&self, op: Op) -> bool {
        let info = self.body.info(op);
        let mut names = info.fields.iter().map(|field| field.name).chain(info.named_properties.iter().copied());
        names.any(|name| self.body.attr(op, name).is_some())
    }
}

impl Build for Simplifier<'_> {
    #[inline]
    fn body(&self) -> &Body {
        &self.body
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    #[inline]
    fn loc(&self) -> Loc {
        self.loc
    }

    #[inline]
    fn append(&mut self, op: Op) {
        self.ops.push(op);
    }

    fn emit(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Value {
        if opcode == arith::Constant
            && let Some(known) = self.table.find_constant(&self.body, ty, props)
        {
            return self.body.result(known);
        }
        let op = self.body.create(opcode, operands, &[ty], props, self.loc);
        match self.rewrite(op) {
            Rewrite::With(value) => value,
            _ => self.body.resolve(self.body.result(op)),
        }
    }
}
