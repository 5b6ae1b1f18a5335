//! The registers and the stack that a function needs together with all that it calls.

use stepwell_dialect_amdgpu::isa;
use stepwell_dialects::func;
use stepwell_ir::Module;

use super::Function;
use crate::Processor;
use crate::function::{Budget, Record};
use crate::machine::CALLEE;

/// The registers that a function of another module may use: all scalar ones, and what the largest work-group allows.
const FOREIGN: [u32; 2] = [102, 128];

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// Each function's record with its callees' needs added. `grows_stack` is set where the depth has no bound.
pub(super) fn with_callees(cpu: &Processor, module: &Module, functions: &[Function<'_>]) -> Vec<Record> {
    let mut totals: Vec<Record> = functions.iter().map(|function| function.record).collect();
    if totals.iter().all(|record| record.has_calls == 0) {
        return totals;
    }
    let mut indices = vec![None; module.symbols.table_size()];
    functions.iter().enumerate().for_each(|(index, function)| indices[function.id.index()] = Some(index));
    let callees_of = |function: &Function<'_>| {
        let (body, scope) = (module.body(function.id), module.symbols[function.id].scope);
        let callee = |op| indices[module.symbols.lookup(scope, module.cx.as_symbol(body.attr(op, CALLEE)?)?)?.index()];
        body.root_ops().filter(|&op| body.opcode(op) == isa::call).map(callee).collect::<Vec<Option<usize>>>()
    };
    let callees: Vec<_> = functions.iter().map(callees_of).collect();
    let widen = |total: &mut Record, other: &Record| {
        (total.scalars, total.vectors) = (total.scalars.max(other.scalars), total.vectors.max(other.vectors));
        (total.accumulators, total.grows_stack) =
            (total.accumulators.max(other.accumulators), total.grows_stack | other.grows_stack);
    };
    // Recursion and indirect calls may reach any function.
    let mut any = Record { grows_stack: 1, ..Record::default() };
    functions
        .iter()
        .filter(|function| !func::is_kernel(&module.cx, &module.symbols[function.id]))
        .for_each(|function| widen(&mut any, &function.record));
    let mut visits = vec![Visit::New; functions.len()];
    let mut stack: Vec<usize> = (0..functions.len()).collect();
    while let Some(&index) = stack.last() {
        if visits[index] == Visit::New {
            visits[index] = Visit::Open;
            stack.extend(callees[index].iter().flatten().filter(|&&callee| visits[callee] == Visit::New));
            continue;
        }
        stack.pop();
        let mut total = functions[index].record;
        for &callee in &callees[index] {
            match callee.filter(|&callee| visits[callee] == Visit::Done && callee != index) {
                Some(callee) => {
                    widen(&mut total, &totals[callee]);
                    total.frame_bytes = total
                        .frame_bytes
                        .max(functions[index].record.frame_bytes.saturating_add(totals[callee].frame_bytes));
                }
                None => widen(&mut total, &any),
            }
            if callee.is_none() {
                let most = Budget::of(cpu, &module.cx, &module.symbols[functions[index].id], &total).most;
                widen(&mut total, &Record { scalars: FOREIGN[0], vectors: FOREIGN[1].min(most), ..Record::default() });
            }
        }
        if std::mem::replace(&mut visits[index], Visit::Done) == Visit::Open {
            totals[index] = total;
        }
    }
    totals
}
