//! Checks the waits on the paths that a launch did not take, since another launch may skip a block that waits.
//!
//! A forward dataflow analysis from every instruction that ran. Calls and indirect jumps end a path.

use std::collections::{BTreeMap, BTreeSet};

use stepwell_dialect_amdgpu::{Flags, Format};

use super::counters::{MEMORY_LIMIT, SHARED_LIMIT, wait_counts};
use super::decode::Instruction;

const NAMES: [&str; 2] = ["vmcnt", "lgkmcnt"];
const LIMITS: [usize; 2] = [MEMORY_LIMIT, SHARED_LIMIT];

/// For each counter and each register with a load in flight: the fewest later accesses that keep their order
/// behind it, or `None` if it keeps no order itself.
type InFlight = [BTreeMap<usize, Option<usize>>; 2];

/// The counter of an instruction, and whether it completes in order. Only a run shows if a flat access reaches LDS.
fn counter(instruction: &Instruction) -> Option<(usize, bool)> {
    match instruction.usage.row.format {
        _ if instruction.usage.row.name == "buffer_inv" => None,
        format if format.is_vmem() => Some((0, true)),
        Format::Ds => Some((1, true)),
        Format::Smem => Some((1, false)),
        _ => None,
    }
}

/// Moves the loads past an instruction, or gives the register and the counter that it should have waited for.
fn pass(instruction: &Instruction, loads: &mut InFlight) -> Result<(), (usize, usize)> {
    let (usage, own) = (&instruction.usage, counter(instruction));
    for (index, loads) in loads.iter_mut().enumerate() {
        let keeps_order = own == Some((index, true));
        let reads =
            usage.reads.iter().flat_map(|span| span.registers()).filter(|register| loads.contains_key(register));
        let writes = usage.writes.iter().flat_map(|span| span.registers());
        let mut early = reads
            .chain(writes.filter(|register| loads.get(register).is_some_and(|later| !keeps_order || later.is_none())));
        if let Some(register) = early.next() {
            return Err((register, index));
        }
        let count = wait_counts(instruction.immediate)[index];
        if usage.row.name == "s_waitcnt" && count < LIMITS[index] {
            loads.retain(|_, later| count > later.unwrap_or(0));
        }
        if keeps_order {
            loads.values_mut().flatten().for_each(|later| *later = (*later + 1).min(LIMITS[index]));
        }
        if own.is_some_and(|own| own.0 == index) {
            loads.extend(usage.writes[0].registers().map(|register| (register, keeps_order.then_some(0))));
        }
    }
    Ok(())
}

/// Adds the loads of another path, and says whether that changed anything.
fn merge(known: &mut InFlight, other: &InFlight) -> bool {
    let before = known.clone();
    for (known, other) in known.iter_mut().zip(other) {
        for (&register, &later) in other {
            known.entry(register).and_modify(|known| *known = later.min(*known)).or_insert(later);
        }
    }
    *known != before
}

/// Gives the word of an instruction that may use a register too early, the register, and the counter.
pub fn missing_wait_on_any_path<'a>(
    reached: Vec<usize>,
    instruction_at: impl Fn(usize) -> Option<&'a Instruction>,
) -> Option<(usize, usize, &'static str)> {
    // A path starts where no instruction that ran ends.
    let ends: BTreeSet<_> = reached
        .iter()
        .filter_map(|&word| Some(word + instruction_at(word).filter(|found| falls_through(found))?.bytes as usize / 4))
        .collect();
    let mut work: BTreeSet<_> = reached.into_iter().filter(|word| !ends.contains(word)).collect();
    let mut starts: BTreeMap<usize, InFlight> = work.iter().map(|&word| (word, InFlight::default())).collect();
    while let Some(mut word) = work.pop_first() {
        let mut loads = starts[&word].clone();
        while let Some(instruction) = instruction_at(word) {
            if let Err((register, counter)) = pass(instruction, &mut loads) {
                return Some((word, register, NAMES[counter]));
            }
            word += instruction.bytes as usize / 4;
            let jumps = instruction.usage.row.has(Flags::JUMP | Flags::BRANCH);
            let target = word.checked_add_signed((instruction.immediate as i16).into()).filter(|_| jumps);
            let joins = falls_through(instruction) && (jumps || starts.contains_key(&word));
            for next in target.into_iter().chain(joins.then_some(word)) {
                if !starts.contains_key(&next) | merge(starts.entry(next).or_default(), &loads) {
                    work.insert(next);
                }
            }
            if joins || !falls_through(instruction) {
                break;
            }
        }
    }
    None
}

fn falls_through(instruction: &Instruction) -> bool {
    let row = instruction.usage.row;
    !row.has(Flags::JUMP | Flags::END) && !matches!(row.name, "s_trap" | "s_swappc_b64")
}
