//! A generic SSA op system in MLIR's style, laid out as flat tables. It knows no dialect but `builtin`.
//!
//! A [`Module`] holds [`Symbol`]s (functions and globals), each with a [`Body`] that owns its ops, values, blocks
//! and regions. Types, attributes and names live in a shared [`Context`]. An op is defined once, with [`dialect!`].

mod attr;
mod body;
mod builder;
pub mod builtin;
mod cfg;
mod context;
pub mod define;
mod diagnostic;
mod dominators;
mod graph;
mod interner;
pub mod limits;
mod loops;
mod module;
mod props;
mod registry;
mod rewrite;
pub mod text;
mod types;
mod verify;

pub use attr::{Attr, AttrData, Attrs, NamedAttr};
pub use body::{Block, Body, Op, Region, Successor, Value, ValueDef};
pub use builder::{Build, Builder};
pub use cfg::{Cfg, Edge};
pub use context::{Context, Ident};
pub use cranelift_entity as entity;
pub use define::{OpInfo, OpView, Opcode, Traits};
pub use diagnostic::{Diagnostic, Loc, Position, Result, Source};
pub use dominators::Dominators;
pub use graph::Graph;
pub use loops::{Loop, Loops};
pub use module::{Module, Symbol, SymbolId, Symbols};
pub use props::{Align, EnumSpelling, Field, FieldKind, FieldValue, Props};
pub use registry::{Dialect, Registry, TypeFamily, TypeInfo};
pub use rewrite::{Rewrite, rewrite};
pub use types::{FloatKind, ShapedKind, Type, TypeData, sign_extend};
pub use verify::{Surroundings, verify, verify_symbol};
