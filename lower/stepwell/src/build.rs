//! Building kernels in Rust, without text.
//!
//! A [`Program`] hands a [`Builder`] to a closure for each function. Three traits give the builder its methods:
//! [`Emit`] has arithmetic and constants, [`Structured`] has loops, branches, threads and memory, and [`Build`] adds any
//! op from its typed view, such as `math::Exp { value, flags }`. Types are checked when the program is compiled.

mod structured;

pub use stepwell_dialects::arith::{FloatPredicate, IntPredicate};
use stepwell_dialects::func::{self, key};
use stepwell_dialects::global::{Global, Linkage};
pub use stepwell_dialects::gpu::{Axis, ShuffleMode};
pub use stepwell_dialects::vector::Combine;
use stepwell_dialects::{DataLayout, sw};
pub use stepwell_dialects::{Emit, Space, arith, math};
use stepwell_ir::{Attrs, Body, Context, Diagnostic, Ident, Loc, Module, Opcode, Symbol};
pub use stepwell_ir::{Build, Builder, Type, Value};
pub use structured::Structured;

use crate::Compiler;

/// A pointer to device memory, as kernels take buffers.
pub const BUFFER: Type = Space::GLOBAL.pointer();

/// A device function of a [`Program`], for [`Structured::call`].
#[derive(Clone, Debug)]
pub struct Function {
    name: Ident,
    results: Vec<Type>,
}

/// An array of a [`Program`], for [`Structured::address_of`].
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    name: Ident,
    space: Space,
}

/// A module under construction. [`Compiler::compile_program`] compiles it, and reports what was wrong with it.
pub struct Program {
    module: Module,
    /// The first fault that was found while building.
    fault: Option<Diagnostic>,
}

impl Program {
    /// An empty program in the dialects that `compiler` knows.
    pub fn new(compiler: &Compiler) -> Self {
        Self { module: Module::new(&Context::new(compiler.registry())), fault: None }
    }

    /// The tables of its types, attributes and names.
    pub fn cx(&self) -> &Context {
        &self.module.cx
    }

    /// The module so far, for printing or for running passes on.
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub(crate) fn into_parts(self) -> (Module, Option<Diagnostic>) {
        (self.module, self.fault)
    }

    /// Adds a kernel. `code` gets its parameters. A `block` size is a promise about every launch, and gives better code.
    pub fn kernel(
        &mut self,
        name: &str,
        block: Option<[u32; 3]>,
        parameters: &[Type],
        code: impl FnOnce(&mut Builder<'_>, &[Value]),
    ) {
        let (cx, mut attrs) = (self.cx(), Attrs::default());
        attrs.set(cx, key::KERNEL, cx.unit_attr());
        block.inspect(|size| attrs.set(cx, key::BLOCK_SIZE, cx.ints_attr(Type::I32, size.map(i64::from))));
        self.define(name, attrs, parameters, |b, arguments| {
            code(b, arguments);
            Vec::new()
        });
    }

    /// Adds a device function. `code` gets its parameters, and gives its results.
    pub fn function(
        &mut self,
        name: &str,
        parameters: &[Type],
        code: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Function {
        let mut attrs = Attrs::default();
        Linkage::Internal.write(self.cx(), &mut attrs);
        self.define(name, attrs, parameters, code)
    }

    /// Adds an array in shared memory. Each block has its own, whose contents are unspecified at first.
    pub fn shared_array(&mut self, name: &str, element: Type, count: u64) -> Variable {
        let (cx, layout, space) = (self.cx(), DataLayout::default(), Space::SHARED);
        let mut attrs =
            Global::new(space, layout.stride(element).saturating_mul(count), layout.align(element)).to_attrs(cx);
        Linkage::Internal.write(cx, &mut attrs);
        Variable { name: self.add(sw::GlobalVariable, name, attrs, Body::new(&self.module.cx)), space }
    }

    fn define(
        &mut self,
        name: &str,
        mut attrs: Attrs,
        parameters: &[Type],
        code: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Function {
        let mut body = Body::new(self.cx());
        let entry = body.add_block(Body::ROOT, parameters);
        let (arguments, mut builder) = (body.block_args(entry).to_vec(), Builder::new(&mut body, entry));
        let values = code(&mut builder, &arguments);
        builder.op(func::Return, &values, &[], 0);
        let results: Vec<_> = values.iter().map(|&value| body.ty(value)).collect();
        func::set_types(self.cx(), &mut attrs, parameters, &results);
        Function { name: self.add(func::Func, name, attrs, body), results }
    }

    fn add(&mut self, opcode: Opcode, name: &str, attrs: Attrs, body: Body) -> Ident {
        let loc = body.root_ops().map(|op| body.loc(op)).find(|&loc| loc != Loc::UNKNOWN).unwrap_or_default();
        let (name, scope) = (self.cx().ident(name), self.module.root_scope());
        let added = self.module.add(Symbol { opcode, name, attrs, loc, scope }, body);
        self.fault = self.fault.take().or(added.err());
        name
    }
}
