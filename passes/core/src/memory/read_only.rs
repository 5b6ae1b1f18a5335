//! Marks a kernel's loads of global memory as `invariant` if nothing in the kernel can write it, or as `unclobbered` if
//! nothing before the load can. The first allows `ld.global.nc`, and either allows a scalar load.
//!
//! All threads run the same code, so what this function cannot write, no other thread of the launch can.

use stepwell_dialects::abi::ParamFlags;
use stepwell_dialects::memory::{Access, MemoryOp};
use stepwell_dialects::{Space, func, ptr};
use stepwell_ir::Result;

use crate::Function;
use crate::analysis::{Origin, Pointers, Writes};

pub fn run(function: &mut Function<'_>) -> Result<()> {
    if !function.body.may_hold(&[ptr::Load]) || !func::is_kernel(function.cx, function.symbol) {
        return Ok(());
    }
    let (body, cfg) = (&*function.body, function.body.graph());
    let (pointers, loops) = (Pointers::of(function, &cfg), cfg.loops());
    let is_scalar = function.env.target.is_some_and(|target| target.has_scalar_unit());
    let (mut writes, mut loads) = (Writes::default(), Vec::new());
    // The writes before the last barrier. Threads may meet at different barriers, so these can precede any other.
    let mut published = Writes::default();
    for &block in loops.order() {
        // What comes later in a loop, or anywhere in a cycle with several entries, also comes before.
        let cycle = match loops.headed_by(&cfg, block) {
            _ if loops.is_irreducible() && block == body.entry() => loops.order(),
            Some(this) if loops.parent(this).is_none() => loops.blocks(this),
            _ => &[],
        };
        cycle.iter().flat_map(|&block| body.ops(block)).for_each(|&op| _ = writes.add(function, &pointers, op));
        for &op in body.ops(block) {
            match MemoryOp::of(body, op).filter(|access| body.opcode(op) == ptr::Load && access.access.is_plain()) {
                Some(access) => {
                    let place = pointers.place(function, &access);
                    let is_unclobbered =
                        || is_scalar && !(writes.polls && writes.synchronises || writes.may_touch(&place, body));
                    loads.extend(
                        (place.space == Space::GLOBAL).then(|| (op, place, is_unclobbered(), writes.synchronises)),
                    );
                }
                None if writes.add(function, &pointers, op) && is_scalar => published.clone_from(&writes),
                None => {}
            }
        }
    }

    for (op, place, is_unclobbered, follows_barrier) in loads {
        let is_unclobbered = is_unclobbered && !(follows_barrier && published.may_touch(&place, function.body));
        let is_promised = matches!(place.origin, Origin::Parameter(_, flags) if flags.contains(ParamFlags::NOALIAS | ParamFlags::READONLY));
        let access: Access = function.body.props(op);
        let invariant = access.invariant || is_promised || !writes.may_touch(&place, function.body);
        function.body.set_props(op, Access { invariant, unclobbered: access.unclobbered || is_unclobbered, ..access });
    }
    Ok(())
}
