//! The `gpu` dialect: kernels, and what their threads know and do together. `convert-to-portable` rewrites it for a target.

use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{OpState, Parser};
use stepwell_ir::{EnumSpelling, Result, builtin, dialect, prop_enum, props};

use crate::formats::{NULLARY, RETURN, i32_attr, text_attr};
use crate::func::{self, key};
use crate::function::{self, verify_function, verify_return};
use crate::memref::MEMREF;

prop_enum! {
    /// An axis of a block or of the grid.
    pub enum Axis as EnumSpelling::Prefixed("#gpu<dim ") => { X "x", Y "y", Z "z" }

    /// Which lane `gpu.shuffle` reads.
    pub enum ShuffleMode as EnumSpelling::Prefixed("#gpu<shuffle_mode ") => { Xor "xor", Down "down", Up "up", Idx "idx" }
}

props! {
    /// The properties of an op that reads an index or a size.
    pub struct Along {
        /// The axis.
        axis "dimension": Axis,
    }

    /// The properties of `gpu.shuffle`.
    pub struct Shuffling {
        /// Which lane it reads.
        mode "mode": ShuffleMode,
    }
}

/// The key of the number of a kernel's extra arguments that are arrays in shared memory. The rest are private.
pub const WORKGROUP_ARRAYS: &str = "workgroup_attributions";
/// What precedes the name of a [`Combine`](crate::vector::Combine) in the `op` of a reduction.
pub const REDUCE_PREFIX: &str = "#gpu<all_reduce_op ";

const BOUND: &[&str] = &["upper_bound"];
const ALONG: &str = "@dimension{ upper_bound @upper_bound:index}$attrs";
const BOUNDED: &str = "{ upper_bound @upper_bound:index}$attrs : $result";

dialect! {
    "gpu" in slot 16;

    /// The code for a device.
    Module "module" () [SYMBOL_TABLE].regions(1).named(&["sym_name", "targets", "offloadingHandler"])
        .syntax(parse_module, builtin::print_module).verify(builtin::verify_module);
    /// A kernel or a device function. Its first block has an extra argument for each array that it declares.
    Func "func" () [SYMBOL | FUNCTION].regions(1).parser(parse_func).verify_symbol(verify_function)
        .named(&[key::TYPE, "arg_attrs", "res_attrs", "workgroup_attrib_attrs", "private_attrib_attrs", "known_block_size", "known_grid_size"]);
    /// Leaves the function with its results.
    Return "return" (; results) [TERMINATOR | RETURN].format(RETURN).verify_place(verify_return);

    /// The thread's index in its block.
    ThreadId "thread_id" () -> (INDEX) { along: Along } [PURE | DIVERGENT].named(BOUND).format(ALONG);
    /// The block's index in the grid.
    BlockId "block_id" () -> (INDEX) { along: Along } [PURE].named(BOUND).format(ALONG);
    /// The threads of a block.
    BlockDim "block_dim" () -> (INDEX) { along: Along } [PURE].named(BOUND).format(ALONG);
    /// The blocks of the grid.
    GridDim "grid_dim" () -> (INDEX) { along: Along } [PURE].named(BOUND).format(ALONG);
    /// The thread's index in the grid.
    GlobalId "global_id" () -> (INDEX) { along: Along } [PURE | DIVERGENT].named(BOUND).format(ALONG);
    /// The thread's index in its warp.
    LaneId "lane_id" () -> (INDEX) [PURE | DIVERGENT].named(BOUND).format("{ upper_bound @upper_bound:index}$attrs");
    /// The warp's index in its block.
    SubgroupId "subgroup_id" () -> (INDEX) [PURE].named(BOUND).format(BOUNDED);
    /// The threads of a warp.
    SubgroupSize "subgroup_size" () -> (INDEX) [PURE].named(BOUND).format(BOUNDED);
    /// The warps of a block.
    NumSubgroups "num_subgroups" () -> (INDEX) [PURE].named(BOUND).format(BOUNDED);
    /// The shared memory that the launch adds, as bytes.
    DynamicSharedMemory "dynamic_shared_memory" () -> (MEMREF) [PURE].format(NULLARY);

    /// Waits for all threads of the block, and orders their accesses to memory.
    Barrier "barrier" () [CONVERGENT].format("$attrs");
    /// Reads `value` from another of the first `width` lanes, and says whether there is such a lane.
    Shuffle "shuffle" (value: ANY, offset: I32, width: I32) -> (SameAs(value), BOOL) { shuffling: Shuffling } [NO_MEMORY | CONVERGENT | DIVERGENT]
        .format("@mode $value, $offset, $width$attrs : $type(value)");
    /// Combines the values of a warp, or of each cluster of its lanes.
    SubgroupReduce "subgroup_reduce" (value: ANY) -> (SameAs(value)) [NO_MEMORY | CONVERGENT | DIVERGENT]
        .named(&["op", "uniform", "cluster_size", "cluster_stride"]).parser(parse_reduce);
    /// Combines the values of a block, by its `op` or else by its region.
    AllReduce "all_reduce" (value: ANY) -> (SameAs(value)) [CONVERGENT].regions(1).named(&["op", "uniform"]).parser(parse_reduce);
    /// Ends a region, and hands values to the op that holds it.
    Yield "yield" (; values) [TERMINATOR].format(RETURN);
}

fn parse_module(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    p.symbol_name_into(op)?;
    if p.at("<") {
        op.attrs.set(p.cx(), "offloadingHandler", p.between("<", ">", Parser::attribute)?);
    }
    if p.at("[") {
        op.attrs.set(p.cx(), "targets", p.attribute()?);
    }
    builtin::parse_module(p, op)
}

fn parse_func(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let (cx, mut head) = (p.cx(), function::parse_head(p, op)?);
    func::set_types(cx, &mut op.attrs, &head.inputs, &head.results);
    for word in ["workgroup", "private"] {
        let array = |p: &mut _| {
            Parser::argument(p).map(|array| head.arguments.push(array)).and_then(|()| function::parse_value_attrs(p))
        };
        let dicts = if p.eat(word) { p.collect("(", ")", array)? } else { Vec::new() };
        if word == "workgroup" {
            op.attrs.set(cx, WORKGROUP_ARRAYS, cx.int_attr(dicts.len() as i64));
        }
        function::set_value_attrs(p, op, &format!("{word}_attrib_attrs"), dicts);
    }
    if p.eat("kernel") {
        op.attrs.set(cx, key::KERNEL, cx.unit_attr());
    }
    p.keyword_attrs(op)?;
    function::parse_body(p, op, &head.arguments)
}

fn parse_reduce(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    if !p.at("%") {
        op.attrs.set(cx, "op", text_attr(cx, format!("{REDUCE_PREFIX}{}>", p.word()?)));
    }
    op.operands.push(p.operand()?);
    if p.eat("uniform") {
        op.attrs.set(cx, "uniform", cx.unit_attr());
    }
    if op.opcode == AllReduce {
        op.regions.push(p.region(&[])?);
    } else if p.eat("cluster") {
        p.list("(", ")", |p| {
            let key = ["cluster_size", "cluster_stride"][p.one_of(&["size", "stride"])?];
            p.expect("=")?;
            p.integer().map(|number| op.attrs.set(cx, key, i32_attr(cx, number)))
        })?;
    }
    p.attrs(op)?;
    p.expect(":")?;
    p.signature(op)
}
