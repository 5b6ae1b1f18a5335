//! The verifier: every op against its definition, and every use against dominance.
//!
//! It walks the dominator tree and keeps the blocks on the path open, so a use is checked with two table reads.

use std::hint::cold_path;

use cranelift_entity::EntityRef;

use crate::define::{Constraint, Count};
use crate::text::type_to_string;
use crate::{
    Block, Body, Ident, Loc, Module, Op, OpInfo, Region, Result, Symbol, SymbolId, Traits, Type, Value, bail, builtin,
    limits,
};

/// What stands around an op that is being verified.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The module.
    pub module: &'a Module,
    /// The code that holds the op.
    pub body: &'a Body,
    /// The symbol with that code, unless it is [`Module::top`].
    pub symbol: Option<&'a Symbol>,
    /// The op whose region holds the op, and that region.
    pub parent: Option<(Op, Region)>,
}

impl<'a> Surroundings<'a> {
    /// The symbol that the code of a symbol means by `name`.
    pub fn lookup(&self, name: Ident) -> Option<&'a Symbol> {
        self.module.symbols.lookup(self.symbol?.scope, name).map(|id| &self.module.symbols[id])
    }
}

/// Checks that a module is well formed, so that passes need not.
pub fn verify(module: &Module) -> Result<()> {
    Verifier::run(Surroundings { module, body: &module.top, symbol: None, parent: None })?;
    module.symbols.ids().iter().try_for_each(|&id| verify_symbol(module, id))
}

/// Checks one function or global.
pub fn verify_symbol(module: &Module, id: SymbolId) -> Result<()> {
    let (symbol, body) = (&module.symbols[id], module.body(id));
    let verified = module.cx.info(symbol.opcode).verify_symbol.map_or(Ok(()), |verify| verify(module, id));
    verified
        .and_then(|()| Verifier::run(Surroundings { module, body, symbol: Some(symbol), parent: None }))
        .map_err(|error| error.or_at(symbol.loc))
}

struct Verifier<'a> {
    around: Surroundings<'a>,
    /// One more than the block of each value whose definition was passed, or else zero.
    defined_in: Vec<u32>,
    /// Whether a block dominates the current op, by one more than its index.
    is_open: Vec<bool>,
    region_of: Vec<Option<Region>>,
    /// Uses are not ordered in unreachable blocks, nor outside symbols.
    checks_dominance: bool,
}

impl<'a> Verifier<'a> {
    fn run(around: Surroundings<'a>) -> Result<()> {
        let body = around.body;
        if body.is_declaration() {
            return Ok(());
        }
        let mut verifier = Self {
            around,
            defined_in: vec![0; body.value_count()],
            is_open: vec![false; body.block_count() + 1],
            region_of: vec![None; body.block_count()],
            checks_dominance: around.symbol.is_some(),
        };
        verifier.region(Body::ROOT, around.symbol.is_some(), 0)
    }

    fn region(&mut self, region: Region, needs_terminators: bool, depth: usize) -> Result<()> {
        let body = self.around.body;
        let blocks = body.blocks(region);
        if depth > limits::NESTING {
            bail!(Loc::UNKNOWN, "regions are nested more than {} deep", limits::NESTING);
        }
        blocks.iter().for_each(|block| self.region_of[block.index()] = Some(region));
        blocks.iter().try_for_each(|&block| self.block_end(region, block, needs_terminators))?;
        if let [block] = *blocks {
            self.block(body, block, depth)?;
        } else {
            self.blocks_by_dominance(region, depth)?;
        }
        blocks.iter().for_each(|block| self.is_open[block.index() + 1] = false);
        Ok(())
    }

    fn blocks_by_dominance(&mut self, region: Region, depth: usize) -> Result<()> {
        let body = self.around.body;
        let cfg = body.graph_of(region);
        let (dominators, mut path) = (cfg.dominators(), Vec::new());
        for block in cfg.preorder() {
            while let Some(left) = path.pop_if(|last| !dominators.dominates(&cfg, *last, block)) {
                self.is_open[left.index() + 1] = false;
            }
            path.push(block);
            self.block(body, block, depth)?;
        }
        let checked = std::mem::replace(&mut self.checks_dominance, false);
        for &block in body.blocks(region).iter().filter(|&&block| !cfg.is_reachable(block)) {
            self.block(body, block, depth)?;
        }
        self.checks_dominance = checked;
        Ok(())
    }

    fn block_end(&self, region: Region, block: Block, needs_terminator: bool) -> Result<()> {
        let body = self.around.body;
        let Some(&last) = body.ops(block).last() else {
            if needs_terminator {
                bail!(Loc::UNKNOWN, "a block is empty, but must end in a terminator");
            }
            return Ok(());
        };
        let (loc, is_known) = (body.loc(last), body.opcode(last) != builtin::Unregistered);
        if needs_terminator && is_known && !body.traits(last).contains(Traits::TERMINATOR) {
            bail!(loc, "the block ends in `{}`, which is not a terminator", body.info(last).name);
        }
        for (index, successor) in body.successors(last).iter().enumerate() {
            if self.region_of[successor.block.index()] != Some(region) {
                bail!(loc, "successor {index} is not a block of this region");
            }
            if successor.block == body.blocks(region)[0] {
                bail!(loc, "the first block of a region cannot be a successor");
            }
            if is_known {
                let expected = body.block_args(successor.block).iter().map(|&arg| body.ty(arg));
                body.check_types(last, body.successor_args(last, index), expected, "the successor")?;
            }
        }
        Ok(())
    }

    fn block(&mut self, body: &Body, block: Block, depth: usize) -> Result<()> {
        let stamp = block.index() as u32 + 1;
        self.is_open[stamp as usize] = true;
        body.block_args(block).iter().for_each(|arg| self.defined_in[arg.index()] = stamp);
        let ops = body.ops(block);
        for (position, &op) in ops.iter().enumerate() {
            let info = body.info(op);
            if info.traits.contains(Traits::SYMBOL) {
                cold_path();
                if self.around.symbol.is_some() {
                    bail!(body.loc(op), "`{}` cannot stand inside a function", info.name);
                }
                continue;
            }
            let is_hidden = |value: &Value| !self.is_open[self.defined_in[value.index()] as usize];
            if let Some(index) = body.operands(op).iter().position(is_hidden).filter(|_| self.checks_dominance) {
                bail!(body.loc(op), "operand {index} of `{}` does not dominate this use", info.name);
            }
            let ends_block =
                info.traits.contains(Traits::TERMINATOR) || !body.is_plain(op) && !body.successors(op).is_empty();
            if ends_block && position + 1 != ops.len() {
                bail!(body.loc(op), "`{}` must be the last op of its block", info.name);
            }
            self.op(body, op, info, depth).map_err(|error| error.or_at(body.loc(op)))?;
            body.results(op).for_each(|result| self.defined_in[result.index()] = stamp);
        }
        Ok(())
    }

    #[inline]
    fn op(&mut self, body: &Body, op: Op, info: &OpInfo, depth: usize) -> Result<()> {
        let (operands, results) = (body.own_operands(op), body.results(op));
        let exactly = |count| match count {
            Count::Fixed(count) => (usize::from(count), false),
            Count::Any => (0, true),
        };
        check_count(info, "operand", operands.len(), (info.operands.len(), info.more_operands))?;
        check_count(info, "result", results.len(), (info.results.len(), info.more_results))?;
        if !body.is_plain(op) || (info.regions, info.successors) != (Count::Fixed(0), Count::Fixed(0)) {
            cold_path();
            check_count(info, "region", body.regions(op).len(), exactly(info.regions))?;
            check_count(info, "successor", body.successors(op).len(), exactly(info.successors))?;
        }
        for ((name, constraint), &operand) in info.operands.iter().zip(operands) {
            if !meets(body, operands, constraint, operand) {
                return unmet(body, op, *constraint, operand, &format!("operand `{name}`"));
            }
        }
        for (constraint, result) in info.results.iter().zip(results) {
            if !meets(body, operands, constraint, result) {
                return unmet(body, op, *constraint, result, "the result");
            }
        }
        info.verify.map_or(Ok(()), |verify| verify(body, op))?;
        if body.is_plain(op) && info.verify_place.is_none() {
            return Ok(());
        }
        cold_path();
        info.verify_place.map_or(Ok(()), |verify| verify(&self.around, op))?;
        for region in body.regions(op) {
            let is_code = body.opcode(op) != builtin::Unregistered && !info.traits.contains(Traits::SYMBOL_TABLE);
            let outer = self.around.parent.replace((op, region));
            self.region(region, is_code, depth + 1)?;
            self.around.parent = outer;
        }
        Ok(())
    }
}

#[inline]
fn check_count(info: &OpInfo, noun: &str, found: usize, (least, allows_more): (usize, bool)) -> Result<()> {
    #[cold]
    fn wrong(info: &OpInfo, noun: &str, found: usize, least: usize, allows_more: bool) -> Result<()> {
        let (bound, plural) = (if allows_more { "at least " } else { "" }, if least == 1 { "" } else { "s" });
        bail!(Loc::UNKNOWN, "`{}` must have {bound}{least} {noun}{plural}, but has {found}", info.name)
    }
    if found == least {
        return Ok(());
    }
    cold_path();
    if allows_more && found > least { Ok(()) } else { wrong(info, noun, found, least, allows_more) }
}

#[inline(always)]
fn meets(body: &Body, operands: &[Value], constraint: &Constraint, value: Value) -> bool {
    let ty = body.ty(value);
    match *constraint {
        Constraint::Elements(_, families) if families >> ty.family() & 1 != 0 => true,
        Constraint::SameAs(index) => ty == body.ty(operands[index]),
        _ => meets_rare(body, operands, *constraint, ty),
    }
}

#[inline(never)]
fn meets_rare(body: &Body, operands: &[Value], constraint: Constraint, ty: Type) -> bool {
    let cx = body.cx();
    match constraint {
        Constraint::Class(_, test) => test(cx, ty),
        Constraint::Elements(_, families) => {
            let element = cx.element_type(ty);
            families >> element.family() & 1 != 0 || element.is_interned()
        }
        Constraint::BoolLike(index) if ty.is_interned() && body.ty(operands[index]).is_interned() => true,
        _ => constraint.sole_type(cx, |index| body.ty(operands[index])) == Some(ty),
    }
}

#[cold]
fn unmet(body: &Body, op: Op, constraint: Constraint, value: Value, what: &str) -> Result<()> {
    let cx = body.cx();
    let expected = match (constraint, constraint.sole_type(cx, |index| body.ty(body.operand(op, index)))) {
        (Constraint::Class(words, _) | Constraint::Elements(words, _), _) => words.to_owned(),
        (_, ty) => format!("`{}`", type_to_string(cx, ty.unwrap_or(Type::NONE))),
    };
    let found = type_to_string(cx, body.ty(value));
    bail!(body.loc(op), "{what} of `{}` must be {expected}, but is `{found}`", body.info(op).name)
}

impl Body {
    /// For verifier hooks: fails at `op` unless `values` have the types that `receiver` expects.
    pub fn check_types(
        &self,
        op: Op,
        values: &[Value],
        expected: impl IntoIterator<Item = Type, IntoIter: Clone>,
        receiver: &str,
    ) -> Result<()> {
        let (found, expected) = (values.iter().map(|&value| self.ty(value)), expected.into_iter());
        if found.clone().eq(expected.clone()) {
            return Ok(());
        }
        let name = |ty| type_to_string(self.cx(), ty);
        let (found, expected): (Vec<_>, Vec<_>) = (found.map(name).collect(), expected.map(name).collect());
        let (found, expected) = (found.join(", "), expected.join(", "));
        bail!(self.loc(op), "`{}` has ({found}) where {receiver} has ({expected})", self.info(op).name)
    }

    /// For verifier hooks: fails at `op` unless the condition holds. `rule` continues a sentence after the op's name.
    #[inline]
    pub fn require(&self, op: Op, condition: bool, rule: &str) -> Result<()> {
        if !condition {
            bail!(self.loc(op), "`{}` {rule}", self.info(op).name);
        }
        Ok(())
    }
}
