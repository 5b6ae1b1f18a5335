//! Merges accesses of one block that have one base and neighbouring offsets.
//!
//! Loads merge where the first of them stood and stores where the last did, so a group ends at any access that one of
//! its members could not be moved past. Expects `legalize-ptradd`, which makes bases equal and finds alignments.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialects::memory::{Access, MemoryOp};
use stepwell_dialects::{Emit, ptr};
use stepwell_ir::{Build, Op, Opcode, Result, Rewrite, Traits, Type, Value};

use crate::analysis::{Place, Pointers, Variation};
use crate::legalize::{Legalizer, Pieces, chunk_type};
use crate::simplify::{Effort, sweep};
use crate::{Function, MemoryUse, Target};

/// Limits that keep the cost of an access constant.
const MAX_GROUPS: usize = 12;
const MAX_MEMBERS: usize = 64;

#[derive(Clone, Copy)]
struct Member {
    op: Op,
    /// Its place in the block.
    position: usize,
    place: Place,
    ty: Type,
    access: Access,
}

struct Group {
    opcode: Opcode,
    members: SmallVec<[Member; 1]>,
    /// The stores with the same base that a load would have to move up past.
    passed: Vec<Place>,
}

/// One access in place of several, which are in the order of their offsets.
struct Merged {
    members: SmallVec<[Member; 4]>,
    ty: Type,
    access: Access,
    /// Which member it stands in the place of.
    anchor: Member,
}

struct Planner<'a, 'f> {
    function: &'a Function<'f>,
    target: &'a dyn Target,
    variation: Variation,
    groups: Vec<Group>,
    plans: Vec<Merged>,
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let target = function.env.require_target()?;
    if !function.body.may_hold(&[ptr::Load, ptr::Store]) {
        return Ok(());
    }
    let cfg = function.body.graph();
    let pointers = Pointers::of(function, &cfg);
    let mut planner =
        Planner { function, target, variation: Variation::of(function), groups: Vec::new(), plans: Vec::new() };
    for &block in cfg.order() {
        for (position, &op) in function.body.ops(block).iter().enumerate() {
            if !function.body.traits(op).contains(Traits::PURE) {
                planner.visit(&pointers, position, op);
            }
        }
        planner.close(|_| true);
    }
    let plans = planner.plans;
    if plans.is_empty() {
        return Ok(());
    }
    let by_op: FxHashMap<Op, &Merged> =
        plans.iter().flat_map(|plan| plan.members.iter().map(move |member| (member.op, plan))).collect();
    sweep(function, Effort::Local, |s, op| {
        let Some(plan) = matches!(s.body.opcode(op), ptr::Load | ptr::Store).then(|| by_op.get(&op)).flatten() else {
            return Ok(Rewrite::Keep);
        };
        if op == plan.anchor.op {
            plan.build(&mut Legalizer::new(s, target));
        }
        Ok(Rewrite::Erase)
    })
}

impl Planner<'_, '_> {
    fn visit(&mut self, pointers: &Pointers, position: usize, op: Op) {
        let (body, opcode) = (&*self.function.body, self.function.body.opcode(op));
        let Some(memory @ MemoryOp { ty, access, .. }) =
            MemoryOp::of(body, op).filter(|memory| memory.access.is_plain())
        else {
            let traits = body.traits(op);
            return self
                .close(|group| traits.may_write() || traits.contains(Traits::READS) && group.opcode == ptr::Store);
        };
        let place = pointers.place(self.function, &memory);
        let overlaps = |other: &Place| other.may_overlap(&place, body);
        let is_unwritten = |access: Access| access.invariant;
        self.close(|group| {
            let (first, is_same_base) = (&group.members[0], group.members[0].place.base == place.base);
            let is_full = group.members.len() + group.passed.len() >= MAX_MEMBERS;
            match (group.opcode, opcode) {
                (ptr::Load, ptr::Load) => is_same_base && (is_full || group.passed.iter().any(overlaps)),
                (ptr::Load, _) => {
                    if is_same_base {
                        is_full
                    } else {
                        overlaps(&first.place) && !is_unwritten(first.access)
                    }
                }
                _ if is_same_base => is_full || group.members.iter().any(|member| overlaps(&member.place)),
                _ => overlaps(&first.place) && !is_unwritten(access),
            }
        });
        let member = Member { op, position, place, ty, access };
        let mut is_placed = false;
        for group in self.groups.iter_mut().filter(|group| group.members[0].place.base == place.base) {
            if group.opcode != opcode {
                group.passed.extend((opcode == ptr::Store).then_some(place));
            } else if (Access { align: access.align, ..group.members[0].access }) == access {
                group.members.push(member);
                is_placed = true;
            }
        }
        if !is_placed {
            if self.groups.len() == MAX_GROUPS {
                let oldest = self.groups.remove(0);
                self.plan(oldest);
            }
            // Earlier stores that are still open may end up below this load.
            let may_sink = |group: &&Group| {
                (opcode, group.opcode) == (ptr::Load, ptr::Store) && group.members[0].place.base == place.base
            };
            let passed =
                self.groups.iter().filter(may_sink).flat_map(|group| &group.members).map(|store| store.place).collect();
            self.groups.push(Group { opcode, members: SmallVec::from_buf([member]), passed });
        }
    }

    fn close(&mut self, mut ends: impl FnMut(&Group) -> bool) {
        while let Some(index) = self.groups.iter().position(&mut ends) {
            let group = self.groups.remove(index);
            self.plan(group);
        }
    }

    /// Cuts a group into the longest runs that the target can access at once.
    fn plan(&mut self, Group { opcode, mut members, .. }: Group) {
        let Some(&best) = members.iter().max_by_key(|member| member.access.align).filter(|_| members.len() > 1) else {
            return;
        };
        let is_uniform = self.variation.is_uniform(self.function.body, best.place.base);
        members.sort_by_key(|member| member.place.offset);
        let mut rest = &members[..];
        while let [first, ..] = rest {
            let from_best = best
                .access
                .align_for(best.place.bytes)
                .at_offset(first.place.offset.wrapping_sub(best.place.offset) as u64);
            let access =
                Access { align: Some(from_best.max(first.access.align_for(first.place.bytes))), ..first.access };
            let (mut bytes, mut chosen) = (0, None);
            for (count, member) in (1..).zip(rest) {
                if member.place.offset != first.place.offset.wrapping_add(bytes as i64) {
                    break;
                }
                bytes += member.place.bytes;
                let query = MemoryUse {
                    opcode,
                    space: first.place.space,
                    bytes,
                    align: access.align_for(1),
                    access,
                    is_uniform,
                };
                if count > 1 && matches!(bytes, 2 | 4 | 8 | 12 | 16 | 32 | 64) && self.target.allows_access(&query) {
                    chosen = Some((count, bytes));
                }
            }
            let (run, after) = rest.split_at(chosen.map_or(1, |chosen| chosen.0));
            rest = after;
            let Some((_, bytes)) = chosen else { continue };
            let element = if run.iter().all(|member| member.ty.element() == first.ty.element()) {
                first.ty.element()
            } else {
                Type::I32
            };
            let anchor = run
                .iter()
                .copied()
                .reduce(|a, b| if (a.position < b.position) == (opcode == ptr::Load) { a } else { b })
                .unwrap_or(*first);
            self.plans.push(Merged {
                members: run.into(),
                ty: chunk_type(self.function.layout, element, bytes as u32),
                access,
                anchor,
            });
        }
    }
}

impl Merged {
    fn build(&self, legalizer: &mut Legalizer<'_, '_>) {
        let (first, is_load) = (self.members[0].place.offset, legalizer.body().opcode(self.anchor.op) == ptr::Load);
        let start_of = |member: &Member| 8 * member.place.offset.wrapping_sub(first) as u32;
        let own: Value = legalizer.body().operand(self.anchor.op, usize::from(!is_load));
        let address = legalizer.inside(own, first.wrapping_sub(self.anchor.place.offset));
        if is_load {
            let loaded = legalizer.s.load(self.ty, address, self.access);
            let pieces = legalizer.pieces(loaded);
            for member in &self.members {
                let value = legalizer.read(&pieces, start_of(member), member.ty);
                let (old, new) = (legalizer.body().result(member.op), legalizer.whole(value));
                legalizer.body_mut().replace_value(old, new);
            }
        } else {
            let mut pieces = Pieces::new();
            self.members.iter().for_each(|member| {
                legalizer.add_pieces(legalizer.body().operand(member.op, 0), start_of(member), &mut pieces)
            });
            let value = legalizer.read(&pieces, 0, self.ty);
            let value = legalizer.whole(value);
            legalizer.s.store(value, address, self.access);
        }
    }
}
