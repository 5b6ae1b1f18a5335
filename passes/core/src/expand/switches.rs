//! A switch as a binary search over runs of cases, which ends in a jump table where the runs are many and close.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Emit, cf, low_mask, ub};
use stepwell_ir::{Block, Build, Builder, Op, Props, Rewrite, Type, Value};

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
/// The fewest runs of a table, the most entries that it may have for each, and the most in all.
const TABLE_RUNS: usize = 6;
const ENTRIES_PER_RUN: u64 = 10;
const MAX_ENTRIES: u64 = 1024;

struct Switch {
    op: Op,
    /// At least 32 bits wide.
    flag: Value,
    /// The successor for a flag that is in no run.
    default: usize,
    has_tables: bool,
}

fn edge<'b>(b: &'b Builder<'_>, op: Op, successor: usize) -> (Block, &'b [Value]) {
    (b.body.successors(op)[successor].block, b.body.successor_args(op, successor))
}

pub fn expand(b: &mut Builder<'_>, op: Op, has_tables: bool) -> Rewrite {
    let flag = b.body.operand(op, 0);
    let bits = b.ty(flag).int_bits().unwrap_or(64).min(64);
    let (mask, cases) = (low_mask(bits), cf::case_values(b.body, op));
    let cases = (1..).zip(cases).map(|(successor, &case)| Run { first: case & mask, last: case & mask, successor });
    let mut runs: Vec<Run> = cases.filter(|run| edge(b, op, run.successor) != edge(b, op, 0)).collect();
    runs.sort_by_key(|run| run.first);
    // If the default is never taken, the gaps are anybody's, and the last run can stand in for it.
    let is_exhaustive = matches!(b.body.ops(edge(b, op, 0).0), &[only] if b.body.opcode(only) == ub::Unreachable);
    runs.dedup_by(|next, run| {
        let touches = is_exhaustive || next.first.wrapping_sub(run.last) == 1;
        let joins = touches && edge(b, op, next.successor) == edge(b, op, run.successor);
        run.last = if joins { next.last } else { run.last };
        joins
    });
    let default = runs.pop_if(|_| is_exhaustive).map_or(0, |run| run.successor);
    let least = runs.first().filter(|_| is_exhaustive).map_or(0, |run| run.first);
    let flag = if bits < 32 { b.resize(flag, Type::I32, false) } else { flag };
    Switch { op, flag, default, has_tables }.search(b, &runs, least, mask);
    Rewrite::Erase
}

impl Switch {
    fn edge(&self, b: &Builder<'_>, successor: usize) -> (Block, Vec<Value>) {
        let (block, args) = edge(b, self.op, successor);
        (block, args.to_vec())
    }

    /// Ends the builder's block, in which the flag is known to be from `least` to `most`.
    fn search(&self, b: &mut Builder<'_>, runs: &[Run], least: u64, most: u64) {
        match runs {
            [] | [_] if runs.iter().all(|run| (run.first, run.last) == (least, most)) => {
                let (block, args) = self.edge(b, runs.first().map_or(self.default, |run| run.successor));
                b.jump(block, &args);
            }
            [run, rest @ ..] if runs.len() <= LINEAR => {
                let matches = match *run {
                    Run { first, last, .. } if first == last => {
                        b.compare_int(IntPredicate::Eq, self.flag, first as i64)
                    }
                    Run { first, last, .. } if first == least => {
                        b.compare_int(IntPredicate::Ule, self.flag, last as i64)
                    }
                    Run { first, last, .. } => {
                        let distance = b.apply_int(arith::SubI, self.flag, first as i64);
                        b.compare_int(IntPredicate::Ule, distance, (last - first) as i64)
                    }
                };
                let ((block, args), otherwise) = (self.edge(b, run.successor), new_block(b, &[]));
                b.branch_if(matches, (block, &args), (otherwise, &[]));
                b.block = otherwise;
                self.search(b, rest, if run.first == least { run.last + 1 } else { least }, most);
            }
            [low, .., high]
                if self.has_tables
                    && runs.len() >= TABLE_RUNS
                    && high.last - low.first < MAX_ENTRIES.min(ENTRIES_PER_RUN * runs.len() as u64) =>
            {
                self.table(b, runs, if low.first < ENTRIES_PER_RUN { 0 } else { low.first })
            }
            _ => {
                let (below, above) = runs.split_at(runs.len() / 2);
                let is_below = b.compare_int(IntPredicate::Ult, self.flag, above[0].first as i64);
                let (left, right) = (new_block(b, &[]), new_block(b, &[]));
                b.branch_if(is_below, (left, &[]), (right, &[]));
                for (block, runs, least, most) in
                    [(left, below, least, above[0].first - 1), (right, above, above[0].first, most)]
                {
                    b.block = block;
                    self.search(b, runs, least, most);
                }
            }
        }
    }

    /// A switch on an `i32`, in which the flag `start` is case 0.
    fn table(&self, b: &mut Builder<'_>, runs: &[Run], start: u64) {
        let mut index = b.apply_int(arith::SubI, self.flag, start as i64);
        if b.ty(index) != Type::I32 {
            index = b.apply_int(arith::MinUI, index, i32::MAX.into());
            index = b.resize(index, Type::I32, false);
        }
        let cases = || runs.iter().flat_map(|run| (run.first..=run.last).map(|case| (case - start, run.successor)));
        let successors = [self.default].into_iter().chain(cases().map(|case| case.1));
        let edges: Vec<_> = successors.map(|successor| self.edge(b, successor)).collect();
        let edges: Vec<_> = edges.iter().map(|(block, args)| (*block, &args[..])).collect();
        let cases = cf::Cases::of(b.body.cx(), Type::I32, cases().map(|case| case.0).collect());
        b.branch(cf::Switch, &[index], &edges, cases.pack());
    }
}
