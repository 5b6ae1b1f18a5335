//! What a pass is, and what it is given.

use std::any::Any;

use stepwell_dialects::DataLayout;
use stepwell_ir::{Body, Context, Diagnostic, Ident, Loc, Module, Result, Symbol, Symbols};

use crate::Target;
use crate::simplify::RuleSet;

/// A named step of a pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// Its name in pipelines and flags.
    pub name: &'static str,
    /// One sentence for `--help` and the reference.
    pub summary: &'static str,
    /// What it runs.
    pub kind: PassKind,
}

/// What a pass runs on.
#[derive(Clone, Copy, Debug)]
pub enum PassKind {
    /// Each function that has code, alone and perhaps in parallel.
    Function(fn(&mut Function<'_>) -> Result<()>),
    /// The same, but declarations too, as it changes signatures. Every function has it before any has the next pass.
    Signature(fn(&mut Function<'_>) -> Result<()>),
    /// The whole module.
    Module(fn(&mut Module, &Env<'_>) -> Result<()>),
}

impl Pass {
    /// A pass over each function.
    pub const fn function(name: &'static str, summary: &'static str, run: fn(&mut Function<'_>) -> Result<()>) -> Self {
        Self { name, summary, kind: PassKind::Function(run) }
    }

    /// A pass over the module.
    pub const fn module(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Module, &Env<'_>) -> Result<()>,
    ) -> Self {
        Self { name, summary, kind: PassKind::Module(run) }
    }
}

/// How hard to optimise.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum OptLevel {
    /// Only what lowering needs.
    None,
    /// Everything.
    #[default]
    Full,
}

/// The settings of a compilation that concern every target.
#[derive(Clone, Default, Debug)]
pub struct Options {
    /// How hard to optimise.
    pub opt_level: OptLevel,
    /// Whether a multiply and an add may fuse even without the `contract` flag.
    pub contract_fast: bool,
    /// Rules that the simplifier tries before its own.
    pub rules: Vec<&'static RuleSet>,
}

/// What stays the same throughout a pipeline.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    /// The processor being compiled for, if one is named.
    pub target: Option<&'a dyn Target>,
    /// The settings.
    pub options: &'a Options,
}

impl<'a> Env<'a> {
    /// The target, for a pass that cannot do without one.
    pub fn require_target(&self) -> Result<&'a dyn Target> {
        self.target.ok_or_else(|| Diagnostic::new(Loc::UNKNOWN, "this pass needs a target; name one with `-mcpu`"))
    }

    /// The target, for a pass that works for only one kind.
    pub fn target_as<T: Target>(&self) -> Result<&'a T> {
        let target: &dyn Target = self.require_target()?;
        let wrong = || Diagnostic::new(Loc::UNKNOWN, format!("this pass does not work for `{}`", target.name()));
        (target as &dyn Any).downcast_ref().ok_or_else(wrong)
    }
}

/// One function, as a pass sees it.
pub struct Function<'a> {
    /// Its code.
    pub body: &'a mut Body,
    /// Its head.
    pub symbol: &'a mut Symbol,
    /// The module's symbols, as the last module pass left them. Read only what function passes do not change.
    pub symbols: &'a Symbols,
    /// The module's tables.
    pub cx: &'a Context,
    /// The module's data layout.
    pub layout: &'a DataLayout,
    /// The target and the settings.
    pub env: Env<'a>,
}

impl<'a> Function<'a> {
    /// The symbol that this function means by `name`.
    pub fn lookup(&self, name: Ident) -> Option<&'a Symbol> {
        self.symbols.lookup(self.symbol.scope, name).map(|id| &self.symbols[id])
    }
}
