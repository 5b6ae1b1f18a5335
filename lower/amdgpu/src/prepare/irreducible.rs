//! Makes cycles with several entries into loops. Edges to an entry go to a new header instead, and pass it the number
//! of the entry to go on to; only forward edges within the cycle stay. No code is copied, and every value still
//! dominates its uses.

use stepwell_dialects::Emit;
use stepwell_dialects::arith::IntPredicate;
use stepwell_ir::{Block, Body, Builder, Cfg, Dominators, Type, Value};

use super::entry_constant;

/// Gives a header to the outermost such cycles. Cycles inside them need another call.
pub(super) fn add_dispatch_headers(body: &mut Body) {
    let cfg = Cfg::new(body, Body::ROOT);
    let (dominators, count) = (Dominators::new(&cfg), cfg.order().len());
    // For each block, the last block that it was found to lead to, and to be on a cycle with.
    let (mut leads_to, mut cycle_of) = (vec![usize::MAX; count], vec![usize::MAX; count]);
    let mut cycles = Vec::new();
    for (number, &block) in cfg.order().iter().enumerate() {
        let sources = |block| cfg.predecessors(block).iter().map(|edge| edge.from);
        let enters_cycle = |from| cfg.number(from) > number && !dominators.dominates(&cfg, block, from);
        if cycle_of[number] != usize::MAX || !sources(block).any(enters_cycle) {
            continue;
        }
        let fence = dominators.parent(&cfg, block);
        let (mut stack, mut meets_other_cycle) = (vec![block], false);
        while let Some(next) = stack.pop() {
            if Some(next) != fence && std::mem::replace(&mut leads_to[cfg.number(next)], number) != number {
                meets_other_cycle |= cycle_of[cfg.number(next)] != usize::MAX;
                stack.extend(sources(next));
            }
        }
        if meets_other_cycle {
            continue;
        }
        let (mut members, mut stack) = (Vec::new(), vec![block]);
        while let Some(next) = stack.pop() {
            let index = cfg.number(next);
            if leads_to[index] == number && std::mem::replace(&mut cycle_of[index], number) != number {
                members.push(next);
                stack.extend(body.block_successors(next).iter().map(|successor| successor.block));
            }
        }
        members.retain(|&member| sources(member).any(|from| cycle_of[cfg.number(from)] != number));
        cycles.push(members);
    }
    cycles.iter().for_each(|entries| dispatch(body, &cfg, &cycle_of, entries));
}

fn dispatch(body: &mut Body, cfg: &Cfg, cycle_of: &[usize], entries: &[Block]) {
    // Entries share the header's arguments where their types allow, since only one entry's are ever meant.
    let mut types = vec![Type::I32];
    let slots_of = |entry: &Block| {
        let mut slots = Vec::new();
        for &arg in body.block_args(*entry) {
            let shared = (1..types.len()).find(|slot| types[*slot] == body.ty(arg) && !slots.contains(slot));
            slots.push(shared.unwrap_or(types.len()));
            types.extend(shared.is_none().then_some(body.ty(arg)));
        }
        slots
    };
    let slots: Vec<Vec<usize>> = entries.iter().map(slots_of).collect();
    let header = body.add_block(Body::ROOT, &types);
    let received = body.block_args(header).to_vec();
    let unspecified: Vec<Value> = types.iter().map(|&ty| entry_constant(body, |builder| builder.poison(ty))).collect();
    let mut test = header;
    for (number, (&entry, slots)) in entries.iter().zip(&slots).enumerate() {
        let selector = entry_constant(body, |builder| builder.int(Type::I32, number as i64));
        let stays = |from: usize| from < cfg.number(entry) && cycle_of[from] == cycle_of[cfg.number(entry)];
        for edge in cfg.predecessors(entry).iter().filter(|edge| !stays(cfg.number(edge.from))) {
            body.edit_successors(body.terminator(edge.from), |_, index, block, args| {
                if index == edge.index as usize {
                    let own = std::mem::replace(args, unspecified[..].into());
                    slots.iter().zip(own).for_each(|(&slot, value)| args[slot] = value);
                    (args[0], *block) = (selector, header);
                }
            });
        }
        let args: Vec<Value> = slots.iter().map(|&slot| received[slot]).collect();
        if number + 1 == entries.len() {
            Builder::new(body, test).jump(entry, &args);
        } else {
            let next = body.add_block(Body::ROOT, &[]);
            let mut builder = Builder::new(body, std::mem::replace(&mut test, next));
            let is_meant = builder.compare(IntPredicate::Eq, received[0], selector);
            builder.branch_if(is_meant, (entry, &args), (next, &[]));
        }
    }
}
