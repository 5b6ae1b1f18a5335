//! Checks each rewrite rule against the interpreter. Instances come from the rule's pattern, so a new rule needs no test.
//!
//! Narrow integers are tried with every constant, flag and input, and other types on edge values; `docs/fuzzing.md` has
//! the details. A flag that a rule does not read only takes inputs away from what it must get right.

mod dice;
mod shape;

use fastrand::Rng;
use stepwell::dialects::{DataLayout, low_mask};
use stepwell::ir::{Context, Module, Rewrite, SymbolId, text, verify};
use stepwell::passes::simplify::{Effort, Rule, clean_up, sweep};
use stepwell::passes::{Env, Function, Options, Target};
use stepwell_interpreter::evaluate;

use self::dice::Dice;
use self::shape::{Shape, Variety, edge};

const EDGE_INPUTS: usize = 512;
/// How many instances share a function.
const BATCH: usize = 256;
/// A shape with more free bits than these is too much to try in full.
const CONSTANT_BITS: u32 = 17;
const FREE_BITS: u32 = 26;

/// How much of a rule was tried.
#[derive(Clone, Copy, Default, Debug)]
pub struct Coverage {
    /// The instances in which it fired.
    pub instances: u64,
    /// Their inputs.
    pub inputs: u64,
    /// It has too many constants and variables to try all at 8 bits.
    pub is_too_large: bool,
}

struct Checker<'a> {
    cx: &'a Context,
    rule: &'a Rule,
    options: &'a Options,
    coverage: Coverage,
}

impl Checker<'_> {
    /// Simplifies the function, and tells for each result whether the rule fired on the way to it.
    fn simplify(&self, module: &mut Module, id: SymbolId, target: Option<&dyn Target>) -> Vec<bool> {
        let (layout, mut symbol) = (DataLayout::default(), module.symbols[id].clone());
        let Module { cx, symbols, bodies, .. } = module;
        let (body, env) = (&mut bodies[id.index()], Env { target, options: self.options });
        let ends: Vec<_> = body.operands(body.terminator(body.entry())).iter().map(|&root| body.def_op(root)).collect();
        let mut function = Function { body, symbol: &mut symbol, symbols, cx, layout: &layout, env };
        let (mut fired, mut last) = (Vec::new(), None);
        let _ = sweep(&mut function, Effort::Simplify, |simplifier, op| {
            let names = simplifier.fired.get_or_insert_default();
            if ends.get(fired.len()) == Some(&last.replace(op)) {
                fired.push(names.drain(..).any(|name| name == self.rule.name));
            }
            Ok(Rewrite::Keep)
        });
        clean_up(&mut function);
        fired
    }

    /// Compares some instances before and after they are simplified, on all inputs or on the given ones.
    fn compare(
        &mut self,
        shape: &Shape,
        variety: Variety,
        instances: &[Dice],
        target: Option<&dyn Target>,
        edges: &[Vec<u64>],
    ) -> Result<(), String> {
        let [first, rest @ ..] = instances else { return Ok(()) };
        let mut others = rest.iter();
        let next = |dice: &mut Dice| others.next().map(|next| dice.clone_from(next)).is_some();
        let (before, id) = shape.instantiate(self.cx, variety, &mut first.clone(), next);
        let mut after = before.clone();
        self.simplify(&mut after, id, target);
        verify(&after).map_err(|error| format!("`{}`: {error}", self.rule.name))?;

        let widths: Vec<_> = shape.parameters().iter().map(|ty| ty.scalar_bits().unwrap_or(64)).collect();
        let starts: Vec<u32> = (0..widths.len()).map(|index| widths[..index].iter().sum()).collect();
        let argument = |input: usize, index: usize| match edges.get(input) {
            Some(row) => row[index],
            None => input as u64 >> starts[index] & low_mask(widths[index]),
        };
        let count = if edges.is_empty() { 1 << shape.free_bits()[0] } else { edges.len() };
        let is_nan = |bits| shape.result().float_kind().is_some_and(|kind| kind.value(bits).is_nan());
        let (mut wanted, mut fault, step) = (Vec::new(), None, (1 << 16) / instances.len().next_power_of_two());
        for inputs in (0..count).step_by(step).map(|start| start..count.min(start + step)) {
            wanted.clear();
            evaluate(&before, id, inputs.clone(), argument, |row| wanted.push(*row))
                .map_err(|error| error.to_string())?;
            let mut wanted = wanted.iter();
            let outcome = evaluate(&after, id, inputs, argument, |got| {
                let Some(old) = wanted.next().filter(|old| (old.specified, &old.bits) != (got.specified, &got.bits))
                else {
                    return;
                };
                let agree =
                    |lane: usize| old.bits[lane] == got.bits[lane] || is_nan(old.bits[lane]) && is_nan(got.bits[lane]);
                let is_wrong =
                    |&lane: &usize| old.specified >> lane & 1 != 0 && (got.specified >> lane & 1 == 0 || !agree(lane));
                fault = fault.or((0..old.bits.len()).find(is_wrong).map(|lane| (got.result, got.input + lane)));
            });
            outcome.map_err(|error| error.to_string())?;
        }
        self.coverage.instances += instances.len() as u64;
        self.coverage.inputs += (instances.len() * count) as u64;
        let Some((instance, input)) = fault else { return Ok(()) };
        if !rest.is_empty() {
            self.compare(shape, variety, &instances[instance..=instance], target, edges)?;
        }
        let arguments: Vec<_> = (0..widths.len()).map(|index| argument(input, index)).collect();
        let [before, after] = [&before, &after].map(|module| text::print(module, Default::default()));
        Err(format!("`{}` is wrong for {arguments:x?} in hexadecimal:\n{before}{after}", self.rule.name))
    }

    fn is_valid(&self, shape: &Shape) -> bool {
        let variety = Variety { flags: false, known_bits: false };
        verify(&shape.instantiate(self.cx, variety, &mut Dice::Random(Rng::with_seed(0)), |_| false).0).is_ok()
    }

    fn every_instance(&mut self, shape: &Shape, variety: Variety) -> Result<(), String> {
        let (mut dice, mut has_more) = (Dice::EVERY, true);
        while has_more {
            let mut batch = vec![dice.clone()];
            let (mut module, id) = shape.instantiate(self.cx, variety, &mut dice, |dice| {
                has_more = dice.turn();
                let goes_on = has_more && batch.len() < BATCH;
                batch.extend(goes_on.then(|| dice.clone()));
                goes_on
            });
            let mut fired = self.simplify(&mut module, id, None).into_iter();
            batch.retain(|_| fired.next() == Some(true));
            self.compare(shape, variety, &batch, None, &[])?;
        }
        Ok(())
    }

    fn every_narrow_shape(&mut self, widths: &[u32]) -> Result<(), String> {
        let (mut dice, mut shapes) = (Dice::EVERY, Vec::new());
        loop {
            let shape = Shape::new(self.cx, &self.rule.pattern, widths, &mut dice);
            shapes.extend(shape.filter(|shape| !shapes.contains(shape) && self.is_valid(shape)));
            if !dice.turn() {
                break;
            }
        }
        for shape in &shapes {
            let (Some(width @ ..=8), [variables, constants]) = (shape.integer_width(), shape.free_bits()) else {
                continue;
            };
            if constants > CONSTANT_BITS || variables + constants > FREE_BITS {
                self.coverage.is_too_large = true;
                continue;
            }
            let known_bits = self.rule.has_guard && width < 8 && 2 * variables + constants <= FREE_BITS - 4;
            self.every_instance(shape, Variety { flags: self.rule.reads_properties, known_bits })?;
        }
        Ok(())
    }

    fn random_instances(&mut self, widths: &[u32], targets: &[Option<&dyn Target>], count: u64) -> Result<(), String> {
        let (variety, end) = (Variety { flags: true, known_bits: true }, self.coverage.instances + count);
        for mut rng in (0..1000 * count).map(Rng::with_seed) {
            let (mut dice, target) = (Dice::Random(rng.fork()), targets[rng.usize(..targets.len())]);
            let Some(shape) = Shape::new(self.cx, &self.rule.pattern, widths, &mut dice) else { continue };
            let (mut module, id) = shape.instantiate(self.cx, variety, &mut dice.clone(), |_| false);
            if verify(&module).is_err() || self.simplify(&mut module, id, target) != [true] {
                continue;
            }
            let (types, rows) = (shape.parameters(), if shape.free_bits()[0] > 16 { EDGE_INPUTS } else { 0 });
            let edges: Vec<_> =
                (0..rows).map(|_| types.iter().map(|ty| edge(&mut rng, ty.element())).collect()).collect();
            self.compare(&shape, variety, &[dice], target, &edges)?;
            if self.coverage.instances == end {
                break;
            }
        }
        Ok(())
    }
}

/// Tries a rule, or describes an instance that the simplifier gets wrong. `is_quick` tries all of 4 bits, and not
/// all of 8. A rule that is not one of the core's must be among the rules of `options`.
pub fn check_rule(
    cx: &Context,
    rule: &Rule,
    options: &Options,
    targets: &[Option<&dyn Target>],
    is_quick: bool,
) -> Result<Coverage, String> {
    let mut checker = Checker { cx, rule, options, coverage: Coverage::default() };
    checker.every_narrow_shape(if is_quick { &[4, 1] } else { &[8, 4, 1] })?;
    checker.random_instances(&[8, 8, 8, 8, 8, 8, 1, 4], targets, 8)?;
    checker.random_instances(&[1, 1, 3, 5, 8, 16, 24, 32, 32, 33, 64, 64], targets, 128)?;
    Ok(checker.coverage)
}
