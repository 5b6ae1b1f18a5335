//! Simplifies control flow: skips blocks that only jump on, and joins blocks that always run together.

use smallvec::SmallVec;
use stepwell_dialects::{Emit, cf};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Builder, Cfg, Region, Value, ValueDef};

/// Simplifies every region of a function. Blocks end up in reverse postorder.
pub fn simplify(body: &mut Body) {
    for region in body.region_tree(Body::ROOT) {
        if body.blocks(region).len() > 1 {
            simplify_region(body, region);
        }
    }
}

fn simplify_region(body: &mut Body, region: Region) {
    let graph = body.graph_of(region);
    let mut order = graph.order().to_vec();
    // Without its header a loop may become one with the loop inside it, which changes where lanes wait for each other.
    let is_no_header =
        |block| graph.predecessors(block).iter().all(|edge| graph.number(edge.from) < graph.number(block));
    if skip_forwarding_blocks(body, &order, is_no_header) {
        order = Cfg::reverse_postorder(body, region);
    }
    Cfg::drop_blocks_outside(body, region, &order);
    if join_chains(body, &mut order) {
        body.resolve_all();
    }
    *body.blocks_mut(region) = order;
}

/// The block that `block` jumps on to, if it does nothing else.
fn forwards_to(body: &Body, block: Block) -> Option<Block> {
    let &[op] = body.ops(block) else { return None };
    let is_jump = body.opcode(op) == cf::Br && body.raw_props(op) == 0 && body.attrs(op).is_none();
    is_jump.then(|| body.successors(op)[0].block).filter(|&target| target != block)
}

/// Sends the edges to blocks that only jump on straight to their targets, and says whether there were any.
pub(crate) fn skip_forwarding_blocks(body: &mut Body, order: &[Block], may_skip: impl Fn(Block) -> bool) -> bool {
    let candidates =
        || order[1..].iter().copied().filter(|&block| forwards_to(body, block).is_some() && may_skip(block));
    if candidates().next().is_none() {
        return false;
    }
    // A block can be skipped only if nothing but its own jump uses its arguments.
    let has_args = candidates().any(|block| !body.block_args(block).is_empty());
    let mut outside_uses = if has_args { body.use_counts() } else { Vec::new() };
    let mut is_skipped = vec![false; body.block_count()];
    for block in candidates() {
        let is_own = |value: &&Value| body.def(**value) == ValueDef::Argument(block);
        body.operands(body.terminator(block)).iter().filter(is_own).for_each(|value| outside_uses[value.index()] -= 1);
        is_skipped[block.index()] = body.block_args(block).iter().all(|arg| outside_uses[arg.index()] == 0);
    }
    let mut changed = false;
    // From the end, so that a chain of such blocks is short by the time that its start is reached.
    for &block in order.iter().rev() {
        let Some(&op) = body.ops(block).last().filter(|&&op| body.opcode(op).slot() == cf::SLOT) else { continue };
        if !body.successors(op).iter().any(|successor| is_skipped[successor.block.index()]) {
            continue;
        }
        body.edit_successors(op, |body, _, target, args| {
            let Some(next) = forwards_to(body, *target).filter(|_| is_skipped[target.index()]) else { return };
            let params = body.block_args(*target);
            let pass_on =
                |value: &Value| params.iter().position(|param| param == value).map_or(*value, |index| args[index]);
            *args = body.operands(body.terminator(*target)).iter().map(pass_on).collect();
            (*target, changed) = (next, true);
        });
        merge_equal_edges(body, block);
    }
    changed
}

/// Turns a branch whose two edges are the same into a jump.
fn merge_equal_edges(body: &mut Body, block: Block) {
    let op = body.terminator(block);
    let &[first, second] = body.successors(op) else { return };
    if body.opcode(op) != cf::CondBr
        || first.block != second.block
        || body.successor_args(op, 0) != body.successor_args(op, 1)
    {
        return;
    }
    let args: SmallVec<[Value; 8]> = body.successor_args(op, 0).into();
    body.ops_mut(block).pop();
    Builder { loc: body.loc(op), body, block }.jump(first.block, &args);
}

/// Appends to each block that ends in a jump the block that it jumps to, if nothing else does.
fn join_chains(body: &mut Body, order: &mut Vec<Block>) -> bool {
    let mut entries = vec![0u32; body.block_count()];
    entries[order[0].index()] = 1;
    order
        .iter()
        .flat_map(|&block| body.block_successors(block))
        .for_each(|successor| entries[successor.block.index()] += 1);
    let mut replaced_args = false;
    order.retain(|&block| {
        if entries[block.index()] == 0 {
            return false;
        }
        while let Some(&jump) = body.ops(block).last().filter(|&&op| body.opcode(op) == cf::Br) {
            let next = body.successors(jump)[0].block;
            if entries[next.index()] != 1 {
                break;
            }
            for (index, arg) in std::mem::take(body.block_args_mut(next)).into_iter().enumerate() {
                body.replace_value(arg, body.operand(jump, index));
                replaced_args = true;
            }
            let ops = std::mem::take(body.ops_mut(next));
            body.ops_mut(block).pop();
            body.ops_mut(block).extend(ops);
            entries[next.index()] = 0;
        }
        true
    });
    replaced_args
}
