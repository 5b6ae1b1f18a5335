//! A switch as a binary search over runs of cases.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Emit, cf, low_mask};
use stepwell_ir::{Block, Build, Builder, Op, Rewrite, Value};

use super::new_block;

/// Cases from `first` to `last` that all go to one successor.
#[derive(Clone, Copy)]
struct Run {
    first: u64,
    last: u64,
    successor: usize,
}

/// Up to this many runs are tested one after another.
const LINEAR: usize = 3;

fn edge(b: &Builder<'_>, op: Op, successor: usize) -> (Block, Vec<Value>) {
    (b.body.successors(op)[successor].block, b.body.successor_args(op, successor).to_vec())
}

pub fn expand(b: &mut Builder<'_>, op: Op) -> Rewrite {
    let mask = low_mask(b.ty(b.body.operand(op, 0)).int_bits().unwrap_or(64).min(64));
    let cases = (1..).zip(cf::case_values(b.body, op)).map(|(successor, &case)| Run {
        first: case & mask,
        last: case & mask,
        successor,
    });
    let mut runs: Vec<Run> = cases.filter(|run| edge(b, op, run.successor) != edge(b, op, 0)).collect();
    runs.sort_by_key(|run| run.first);
    runs.dedup_by(|next, run| {
        let joins = next.first.wrapping_sub(run.last) == 1 && edge(b, op, next.successor) == edge(b, op, run.successor);
        run.last = if joins { next.last } else { run.last };
        joins
    });
    search(b, op, &runs, 0, mask);
    Rewrite::Erase
}

/// Ends the builder's block, in which the flag is known to be from `least` to `most`.
fn search(b: &mut Builder<'_>, op: Op, runs: &[Run], least: u64, most: u64) {
    let flag = b.body.operand(op, 0);
    match runs {
        [] | [_] if runs.iter().all(|run| (run.first, run.last) == (least, most)) => {
            let (block, args) = edge(b, op, runs.first().map_or(0, |run| run.successor));
            b.jump(block, &args);
        }
        [run, rest @ ..] if runs.len() <= LINEAR => {
            let matches = if run.first == run.last {
                b.compare_int(IntPredicate::Eq, flag, run.first as i64)
            } else {
                let distance = b.apply_int(arith::SubI, flag, run.first as i64);
                b.compare_int(IntPredicate::Ule, distance, (run.last - run.first) as i64)
            };
            let ((block, args), otherwise) = (edge(b, op, run.successor), new_block(b, &[]));
            b.branch_if(matches, (block, &args), (otherwise, &[]));
            b.block = otherwise;
            search(b, op, rest, if run.first == least { run.last + 1 } else { least }, most);
        }
        _ => {
            let (below, above) = runs.split_at(runs.len() / 2);
            let is_below = b.compare_int(IntPredicate::Ult, flag, above[0].first as i64);
            let (left, right) = (new_block(b, &[]), new_block(b, &[]));
            b.branch_if(is_below, (left, &[]), (right, &[]));
            for (block, runs, least, most) in
                [(left, below, least, above[0].first - 1), (right, above, above[0].first, most)]
            {
                b.block = block;
                search(b, op, runs, least, most);
            }
        }
    }
}
