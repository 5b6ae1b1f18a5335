//! Terminators and phis. A branch gets its arguments once the phis of all blocks have been read.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use stepwell_dialects::arith::IntPredicate;
use stepwell_dialects::cf::{self, Cases, LoopHints};
use stepwell_dialects::{Constants, Emit, func, ub};
use stepwell_ir::{AttrData, Block, Body, Build, Loc, Props, Result, Type, Value, bail, limits};

use crate::Importer;
use crate::locals::Values;
use crate::types::Ty;

/// The value that one block passes to one argument of another.
struct Incoming {
    from: Block,
    to: Block,
    index: u32,
    value: Value,
}

#[derive(Default)]
pub struct Flow {
    incoming: Vec<Incoming>,
    /// Each block with phis, and where its first one stands.
    first_phis: Vec<(Block, Loc)>,
}

pub fn is_terminator(word: &str) -> bool {
    matches!(word, "br" | "ret" | "unreachable" | "switch")
}

impl Importer<'_> {
    pub(crate) fn phi(&mut self) -> Result<(Ty, Values)> {
        self.flags()?;
        let (ty, to) = (self.sized_type()?, self.block);
        if to == self.body.entry() {
            bail!(self.loc, "the entry block cannot have a phi");
        }
        let first = self.body.block_args(to).len() as u32;
        if first == 0 {
            self.flow.first_phis.push((to, self.loc));
        }
        let mut args = Values::new();
        self.leaf_types(ty)?.iter().for_each(|&leaf| args.push(self.body.add_block_arg(to, leaf)));
        // These operands are resolved when they are connected.
        let has_early_uses = self.locals.has_early_uses;
        while self.cursor.eat(b'[') {
            let values = self.operands(ty)?;
            let from = self.cursor.expect(b',').and_then(|()| self.label())?;
            self.cursor.expect(b']')?;
            (first..)
                .zip(&values)
                .for_each(|(index, &value)| self.flow.incoming.push(Incoming { from, to, index, value }));
            self.has_more();
        }
        self.locals.has_early_uses = has_early_uses;
        Ok((ty, args))
    }

    fn target(&mut self) -> Result<(Block, &'static [Value])> {
        let (loc, block) = (self.cursor.loc(), self.cursor.expect_word("label").and_then(|()| self.label())?);
        if block == self.body.entry() {
            bail!(loc, "a branch cannot go to the entry block");
        }
        Ok((block, &[]))
    }

    /// Reads what follows the name of a terminator; false if `word` names none.
    #[inline(never)]
    pub(crate) fn terminator(&mut self, word: &str) -> Result<bool> {
        match word {
            "br" => {
                let condition = if self.cursor.peek() == b'l' { None } else { Some(self.typed_operand()?) };
                let mut targets = SmallVec::<[_; 2]>::new();
                while targets.len() <= usize::from(condition.is_some()) {
                    condition.map(|_| self.cursor.expect(b',')).transpose()?;
                    targets.push(self.target()?);
                }
                let hints = LoopHints { no_unroll: self.trailer()?.no_unroll };
                self.branch(
                    if condition.is_some() { cf::CondBr } else { cf::Br },
                    condition.as_slice(),
                    &targets,
                    hints.pack(),
                );
            }
            "ret" => {
                let values = if self.cursor.eat_word("void") { Values::new() } else { self.typed_operands()?.1 };
                self.op(func::Return, &values, &[], 0);
            }
            "unreachable" => drop(self.op(ub::Unreachable, &[], &[], 0)),
            "switch" => self.switch()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn switch(&mut self) -> Result<()> {
        let written = self.typed_operand()?;
        if !self.ty(written).is_int() {
            bail!(self.loc, "a `switch` needs an integer");
        }
        // The cases of a wider integer are numbered by comparisons, and the switch is on that number.
        let is_wide = !self.ty(written).fits_word();
        let mut flag = if is_wide { self.int(Type::I32, -1) } else { written };
        let mut targets = vec![self.cursor.expect(b',').and_then(|()| self.target())?];
        let (ty, mut cases, mut seen) = (self.ty(flag), Vec::new(), FxHashSet::default());
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            let (loc, case) = (self.cursor.loc(), self.typed_operand()?);
            if self.ty(case) != self.ty(written) || !self.body.const_wide(case).is_some_and(|bits| seen.insert(bits)) {
                bail!(loc, "each case must be another constant of the type that is switched on");
            }
            if is_wide {
                let (matches, number) =
                    (self.compare(IntPredicate::Eq, written, case), self.int(ty, cases.len() as i64));
                flag = self.select(matches, number, flag);
            }
            cases.push(self.body.const_bits(case).unwrap_or(cases.len() as u64));
            targets.push(self.cursor.expect(b',').and_then(|()| self.target())?);
        }
        if cases.is_empty() {
            self.jump(targets[0].0, &[]);
            return Ok(());
        }
        let ty = match cases.len() as u32 {
            count @ ..=limits::VECTOR_LANES => ty.vector(count),
            count => self.cx.intern_type(stepwell_ir::TypeData::Shaped {
                kind: stepwell_ir::ShapedKind::Vector,
                dims: [Some(count.into())].into(),
                element: ty,
                attrs: [].into(),
            }),
        };
        let values = Some(self.cx.intern_attr(AttrData::Dense { ty, elements: cases.into() }));
        self.branch(cf::Switch, &[flag], &targets, Cases { values }.pack());
        Ok(())
    }

    /// Gives each branch the values that the phis of its targets take from it.
    pub(crate) fn connect_phis(&mut self) -> Result<()> {
        let Flow { mut incoming, first_phis } = std::mem::take(&mut self.flow);
        if first_phis.is_empty() {
            return Ok(());
        }
        let edge = |from: Block, to: Block| u64::from(from.as_u32()) << 32 | u64::from(to.as_u32());
        incoming.sort_unstable_by_key(|entry| (edge(entry.from, entry.to), entry.index));
        incoming.dedup_by_key(|entry| (entry.from, entry.to, entry.index));
        let mut incomplete = None;
        for from in self.body.blocks(Body::ROOT).to_vec() {
            if self.body.block_successors(from).iter().all(|successor| self.body.block_args(successor.block).is_empty())
            {
                continue;
            }
            self.body.edit_successors(self.body.terminator(from), |body, _, &mut to, args| {
                let start = incoming.partition_point(|entry| edge(entry.from, entry.to) < edge(from, to));
                args.extend(
                    incoming[start..]
                        .iter()
                        .take_while(|entry| (entry.from, entry.to) == (from, to))
                        .map(|entry| body.resolve(entry.value)),
                );
                incomplete = incomplete.or((args.len() != body.block_args(to).len()).then_some(to));
            });
        }
        match first_phis.iter().find(|first| Some(first.0) == incomplete) {
            Some(&(_, loc)) => bail!(loc, "a phi of this block has no value for one of its predecessors"),
            None => Ok(()),
        }
    }
}
