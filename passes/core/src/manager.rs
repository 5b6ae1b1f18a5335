//! Runs pipelines. Function passes in a row run on one function after another, while its tables are in the cache.

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use rayon::prelude::*;
use stepwell_dialects::DataLayout;
use stepwell_ir::{Body, Diagnostic, Module, Opcode, Result, Symbol, SymbolId};

use crate::{Env, Function, Pass, PassKind};

/// A pass in a pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The pass.
    pub pass: Pass,
    /// The one kind of function that it runs on, if it is nested in one.
    pub anchor: Option<Opcode>,
}

impl From<Pass> for Step {
    fn from(pass: Pass) -> Self {
        Self { pass, anchor: None }
    }
}

/// The time spent under each name, in the order of first use.
#[derive(Default, Debug)]
pub struct Timings(Mutex<Vec<(&'static str, Duration)>>);

impl Timings {
    /// Runs `work`, and adds its time to `name` if there are timings.
    pub fn measure<T>(timings: Option<&Self>, name: &'static str, work: impl FnOnce() -> T) -> T {
        let Some(timings) = timings else { return work() };
        let (start, result) = (Instant::now(), work());
        let elapsed = start.elapsed();
        let mut rows = timings.0.lock().unwrap_or_else(PoisonError::into_inner);
        match rows.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.1 += elapsed,
            None => rows.push((name, elapsed)),
        }
        result
    }

    /// Each name with its time.
    pub fn rows(&self) -> Vec<(&'static str, Duration)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows();
        let total: Duration = rows.iter().map(|row| row.1).sum();
        rows.into_iter().chain([("total", total)]).try_for_each(|(name, time)| {
            writeln!(f, "{:10.3} ms {:6.1}%  {name}", time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total))
        })
    }
}

/// Looks at the module after a pass, and may stop the pipeline with an error.
pub type Observer<'a> = dyn FnMut(&Pass, &Module) -> Result<()> + 'a;

/// How to run passes.
#[derive(Clone, Copy)]
pub struct PassManager<'a> {
    /// The target and the settings.
    pub env: Env<'a>,
    /// The threads that functions are spread over; without them, all runs on the caller's.
    pub threads: Option<&'a ThreadPool>,
    /// Where the time of each pass is added up.
    pub timings: Option<&'a Timings>,
}

impl<'a> PassManager<'a> {
    /// A manager that uses no threads and takes no times.
    pub fn new(env: Env<'a>) -> Self {
        Self { env, threads: None, timings: None }
    }

    /// Runs a pipeline on a verified module.
    pub fn run(&self, module: &mut Module, steps: &[Step]) -> Result<()> {
        let goes_on = |a: &Step, b: &Step| {
            matches!(
                (a.pass.kind, b.pass.kind),
                (PassKind::Function(_), PassKind::Function(_) | PassKind::Signature(_))
            )
        };
        let mut layout = None;
        for group in steps.chunk_by(goes_on) {
            match group[0].pass {
                Pass { name, kind: PassKind::Module(run), .. } => {
                    layout = None;
                    Timings::measure(self.timings, name, || run(module, &self.env))?
                }
                _ => {
                    let layout = layout.get_or_insert_with(|| DataLayout::of(module));
                    self.run_on_functions(module, layout, group)?
                }
            }
        }
        Ok(())
    }

    /// Runs a pipeline one pass at a time, and calls `observe` after each.
    pub fn run_observed(&self, module: &mut Module, steps: &[Step], observe: &mut Observer<'_>) -> Result<()> {
        steps.iter().try_for_each(|step| self.run(module, &[*step]).and_then(|()| observe(&step.pass, module)))
    }

    /// Runs a pipeline, and verifies the module after each pass.
    pub fn run_verified(&self, module: &mut Module, steps: &[Step]) -> Result<()> {
        self.run_observed(module, steps, &mut |pass, module| {
            stepwell_ir::verify(module)
                .map_err(|error| Diagnostic::new(error.loc(), format!("after `{}`: {error}", pass.name)))
        })
    }

    fn run_on_functions(&self, module: &mut Module, layout: &DataLayout, steps: &[Step]) -> Result<()> {
        let mut ids = vec![None; module.bodies.len()];
        let for_declarations = steps.last().filter(|step| matches!(step.pass.kind, PassKind::Signature(_)));
        let has_work = |id| module.is_function(id) && (for_declarations.is_some() || !module.body(id).is_declaration());
        module.symbols.ids().iter().filter(|&&id| has_work(id)).for_each(|&id| ids[id.index()] = Some(id));
        let Module { cx, symbols, bodies, .. } = module;
        let work = |(body, id): (&mut Body, &Option<SymbolId>)| {
            let id = (*id)?;
            let (mut symbol, steps) = (
                symbols[id].clone(),
                if body.is_declaration() { std::slice::from_ref(for_declarations?) } else { steps },
            );
            let mut function = Function { body, symbol: &mut symbol, symbols, cx, layout, env: self.env };
            let outcome = steps.iter().try_for_each(|step| self.run_step(step, &mut function));
            Some(outcome.map(|()| (id, symbol)))
        };
        // The first error in the module's order counts, whichever thread met one first.
        let finished: Result<Vec<(SymbolId, Symbol)>> = match self.threads {
            Some(threads) => threads
                .install(|| bodies.par_iter_mut().zip(&ids).filter_map(work).collect::<Vec<_>>())
                .into_iter()
                .collect(),
            None => bodies.iter_mut().zip(&ids).filter_map(work).collect(),
        };
        finished?.into_iter().for_each(|(id, symbol)| symbols[id] = symbol);
        Ok(())
    }

    fn run_step(&self, step: &Step, function: &mut Function<'_>) -> Result<()> {
        match step.pass.kind {
            PassKind::Function(run) | PassKind::Signature(run)
                if step.anchor.is_none_or(|anchor| anchor == function.symbol.opcode) =>
            {
                let outcome = Timings::measure(self.timings, step.pass.name, || run(function));
                function.body.forget_replacements();
                outcome.map_err(|error: Diagnostic| error.or_at(function.symbol.loc))
            }
            _ => Ok(()),
        }
    }
}
