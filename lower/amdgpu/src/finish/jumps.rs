//! Jumps over the blocks that turned out empty.

use crate::machine::{Machine, Maker};
use stepwell_dialect_amdgpu::isa;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Cfg};

/// Sends each edge past the blocks that only jump, and drops those.
pub(super) fn shorten_jumps(body: &mut Body, maker: &mut Maker) {
    let blocks = body.code_blocks().to_vec();
    if blocks.len() == 1 {
        return;
    }
    let mut destinations: Vec<Block> = (0..body.block_count()).map(Block::new).collect();
    for &block in blocks.iter().rev() {
        if let (&[only], [successor]) = (body.ops(block), body.block_successors(block))
            && body.opcode(only) == isa::s_branch
        {
            destinations[block.index()] = destinations[successor.block.index()];
        }
    }
    for (position, &block) in blocks.iter().enumerate() {
        let branch = body.terminator(block);
        for index in 0..body.successors(branch).len() {
            body.set_successor_block(branch, index, destinations[body.successors(branch)[index].block.index()]);
        }
        let is_end = |target: Block| matches!(body.ops(target), &[only] if body.opcode(only) == isa::s_endpgm);
        let shorter = match *body.successors(branch) {
            [only] if is_end(only.block) && blocks.get(position + 1) != Some(&only.block) => {
                maker.plain(body, isa::s_endpgm, 0)
            }
            [first, second] if first.block == second.block => maker.branch(body, isa::s_branch, &[], &[first.block]),
            _ => continue,
        };
        body.ops_mut(block).pop();
        body.ops_mut(block).push(shorter);
    }
    let reachable = Cfg::reverse_postorder(body, Body::ROOT);
    Cfg::drop_blocks_outside(body, Body::ROOT, &reachable);
}
