//! The `func` dialect: functions and direct calls, and the attributes that we give functions.

use stepwell_ir::define::constraints::ANY;
use stepwell_ir::text::{OpState, Parser, Printer};
use stepwell_ir::{Attrs, Body, Context, Ident, Op, Result, Symbol, Type, dialect, props};

use crate::formats::RETURN;
use crate::function::{self, verify_call, verify_function, verify_return};

pub use crate::llvm_attributes::{
    DenormalMode, Denormals, denormal_mode, is_kernel_convention, set_keyword_attribute, set_string_attribute,
};

props! {
    /// The properties of a direct call.
    pub struct Callee {
        /// The function that is called.
        name "callee": Ident,
    }
}

dialect! {
    "func" in slot 3;

    /// A function. One without blocks is a declaration.
    Func "func" () [SYMBOL | FUNCTION].regions(1)
        .named(&["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", "no_inline"])
        .symbol_syntax(parse_func, print_func).verify_symbol(verify_function);
    /// Calls a function by name. [`Signature`](crate::abi::Signature) says how the values are passed.
    Call "call" (; arguments) -> (; results) { callee: Callee } [].named(&["arg_attrs", "res_attrs", "no_inline"])
        .format("@callee($*)$attrs : $signature").verify_place(verify_call);
    /// Leaves the function with its results.
    Return "return" (; results) [TERMINATOR | RETURN].format(RETURN).verify_place(verify_return);
    /// A function as a value.
    Constant "constant" () -> (ANY) [PURE].named(&["value"]).format("$attrs @value : $result");
    /// Calls a function that is a value.
    CallIndirect "call_indirect" (callee: ANY; arguments) -> (; results) [].named(&["arg_attrs", "res_attrs"])
        .format("$callee($*)$attrs : $type(callee)").after_parse(infer_results).verify(verify_call_indirect);
}

fn parse_func(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if matches!(p.peek_word(), "public" | "private" | "nested") {
        op.attrs.set(p.cx(), "sym_visibility", p.cx().string_attr(p.word()?));
    }
    let head = function::parse_head(p, op)?;
    set_types(p.cx(), &mut op.attrs, &head.inputs, &head.results);
    p.keyword_attrs(op)?;
    function::parse_body(p, op, &head.arguments)
}

fn print_func(p: &mut Printer<'_>, symbol: &Symbol) {
    // Upstream refuses a declaration that is public.
    let implied = p.body().is_declaration().then_some("private");
    if let Some(visibility) = symbol.attrs.str(p.cx(), "sym_visibility").or(implied) {
        p.text(" ").text(visibility);
    }
    function::print_head(p, symbol);
    function::print_attrs_and_body(p, symbol, &["sym_visibility"]);
}

fn infer_results(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let callee = op.operands.first().and_then(|&callee| p.cx().as_function(p.body().ty(callee)));
    if let Some((_, results)) = callee.filter(|_| op.results.is_empty()) {
        op.results.extend_from_slice(results);
    }
    Ok(())
}

fn verify_call_indirect(body: &Body, op: Op) -> Result<()> {
    let types = body.cx().as_function(body.ty(body.operand(op, 0)));
    body.require(op, types.is_some(), "needs a callee of a function type")?;
    function::check_call(body, op, &body.operands(op)[1..], types.unwrap_or_default())
}

/// The keys of a function's attributes. Target attributes keep LLVM's keys, such as `amdgpu-waves-per-eu`, as strings.
pub mod key {
    /// Its function type.
    pub const TYPE: &str = "function_type";
    /// A unit attribute on a kernel.
    pub const KERNEL: &str = "gpu.kernel";
    /// A unit attribute on a function or a call that must not be inlined.
    pub const NO_INLINE: &str = "no_inline";
    /// A unit attribute on a function that must be inlined.
    pub const ALWAYS_INLINE: &str = "sw.always_inline";
    /// A unit attribute on a function that never returns.
    pub const NO_RETURN: &str = "sw.no_return";
    /// A unit attribute on a function whose calls must not be copied, so that its callers are not inlined.
    pub const NO_DUPLICATE: &str = "sw.no_duplicate";
    /// A string such as `"preserve-sign,ieee"`: what becomes of denormal results and inputs.
    pub const DENORMALS: &str = "denormal-fp-math";
    /// The same for `f32` alone.
    pub const DENORMALS_F32: &str = "denormal-fp-math-f32";
    /// `array<i32: x, y, z>`: the size of every block that the kernel is launched with.
    pub const BLOCK_SIZE: &str = "gpu.known_block_size";
    /// `array<i32: ...>`: the product of these bounds the threads of a block.
    pub const MAX_THREADS: &str = "sw.max_threads";
}

/// The types of a function's arguments and results.
pub fn types<'a>(cx: &'a Context, function: &Symbol) -> (&'a [Type], &'a [Type]) {
    let ty = function.attrs.get(cx, key::TYPE).and_then(|attr| cx.as_type(attr));
    ty.and_then(|ty| cx.as_function(ty)).unwrap_or_default()
}

/// Sets the types of a function's arguments and results.
pub fn set_types(cx: &Context, attrs: &mut Attrs, inputs: &[Type], results: &[Type]) {
    attrs.set(cx, key::TYPE, cx.type_attr(cx.function_type(inputs, results)));
}

/// Whether the host can launch the function.
pub fn is_kernel(cx: &Context, function: &Symbol) -> bool {
    function.attrs.has(cx, key::KERNEL)
}

/// What a kernel promises about the blocks that it is launched with.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct LaunchBounds {
    /// The exact size of a block.
    pub block_size: Option<[u32; 3]>,
    /// The most threads in a block.
    pub max_threads: Option<u32>,
}

impl LaunchBounds {
    /// The bounds in a function's attributes.
    pub fn of(cx: &Context, function: &Symbol) -> Self {
        let dims = |key| {
            let values = cx.as_ints(function.attrs.get(cx, key)?)?;
            Some([0, 1, 2].map(|axis| values.get(axis).map_or(1, |&size| size.clamp(1, u32::MAX.into()) as u32)))
        };
        let block_size = dims(key::BLOCK_SIZE);
        let max_threads =
            block_size.or(dims(key::MAX_THREADS)).map(|dims| dims.into_iter().fold(1, u32::saturating_mul));
        Self { block_size, max_threads }
    }

    /// The most threads along one axis, on hardware with at most 1024 in a block.
    pub fn max_size(self, axis: usize) -> u32 {
        self.block_size.map(|size| size[axis]).or(self.max_threads).map_or(1024, |size| size.min(1024))
    }
}
