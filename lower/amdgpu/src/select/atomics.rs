//! Atomics, fences, and the waits and cache operations that orderings need.
//!
//! The waves of a work-group share a cache, so only wider scopes write it back, wait for global memory and invalidate
//! it. LDS accesses are in order among themselves, and need a wait only to be ordered with other memory.

use stepwell_dialect_amdgpu::{self as dialect, Bank, Memory, isa};
use stepwell_dialects::memory::{Access, AtomicKind, Ordering, Scope};
use stepwell_dialects::{Space, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Op, Opcode, Props, Result, Type};

use super::Selector;
use crate::machine::{Counts, Words, row_after};

/// The instruction of the same format as `first` whose number is `distance` higher.
fn numbered(first: Opcode, distance: u16) -> Option<Opcode> {
    let start = dialect::row(first);
    let mut same_format = isa::ROWS[first.index()..].iter().take_while(|row| row.format == start.format);
    same_format.position(|row| row.number == start.number + distance).map(|steps| row_after(first, steps))
}

/// The instruction of the family that starts with `swap`. No kind is a compare-exchange.
pub(super) fn vector_atomic(swap: Opcode, kind: Option<AtomicKind>, ty: Type, words: usize) -> Option<Opcode> {
    use AtomicKind::*;
    let wide = 32 * (words as u16 - 1);
    let distance = match (kind, ty.element()) {
        (Some(Exchange), _) => wide,
        (None, _) => 1 + wide,
        (Some(AddF), Type::F32) if words == 1 => 13,
        (Some(AddF), Type::F16) if words == 1 => 14,
        (Some(AddF), Type::F64) => 15,
        (Some(MinNumF), Type::F64) => 16,
        (Some(MaxNumF), Type::F64) => 17,
        (Some(AddF), Type::BF16) if words == 1 => 18,
        (Some(kind), _) => {
            2 + wide
                + [Add, Sub, MinS, MinU, MaxS, MaxU, And, Or, Xor, IncWrap, DecWrap]
                    .iter()
                    .position(|&known| known == kind)? as u16
        }
    };
    numbered(swap, distance)
}

/// The LDS instruction that gives no result, if there is one, and the one that does.
fn lds_atomic(kind: Option<AtomicKind>, ty: Type, words: usize) -> Option<(Option<Opcode>, Opcode)> {
    use AtomicKind::*;
    let number = match (kind, ty.element()) {
        (Some(Exchange), _) => {
            return Some((None, if words == 1 { isa::ds_wrxchg_rtn_b32 } else { isa::ds_wrxchg_rtn_b64 }));
        }
        (Some(AddF), Type::F16) if words == 1 => return Some((Some(isa::ds_pk_add_f16), isa::ds_pk_add_rtn_f16)),
        (Some(AddF), Type::BF16) if words == 1 => return Some((Some(isa::ds_pk_add_bf16), isa::ds_pk_add_rtn_bf16)),
        (Some(AddF), Type::F64) => return Some((Some(isa::ds_add_f64), isa::ds_add_rtn_f64)),
        (Some(AddF), _) if words == 1 => 21,
        (None, _) => 16,
        (Some(MinNumF), _) if ty.is_float() => 18,
        (Some(MaxNumF), _) if ty.is_float() => 19,
        (Some(Add), _) => 0,
        (Some(Sub), _) => 1,
        (Some(kind), _) => {
            3 + [IncWrap, DecWrap, MinS, MaxS, MinU, MaxU, And, Or, Xor].iter().position(|&known| known == kind)? as u16
        }
    } + 64 * (words as u16 - 1);
    Some((numbered(isa::ds_add_u32, number), numbered(isa::ds_add_u32, number + 32)?))
}

/// Which kinds of memory an access to `space`, or a fence, has to wait for: global, then LDS.
fn ordered_spaces(access: Access, space: Option<Space>) -> (bool, bool) {
    let is_local = matches!(space, Some(Space::SHARED | Space::PRIVATE));
    let global = access.scope <= Scope::Cluster && !is_local && !access.skips_global;
    (
        global,
        access.scope <= Scope::Workgroup && !access.one_space && !access.skips_shared && space != Some(Space::PRIVATE),
    )
}

impl Selector<'_> {
    pub(super) fn soft_wait(&mut self, (global, lds): (bool, bool)) {
        let counts =
            Counts { vm: if global { 0 } else { u8::MAX }, lgkm: if lds { 0 } else { u8::MAX }, ..Counts::NONE };
        self.push(isa::soft_wait, &[], &[], counts.encode().into());
    }

    fn cache_op(&mut self, opcode: Opcode, scope: Scope) {
        self.push(opcode, &[], &[], Memory { sc0: scope == Scope::System, sc1: true, ..Memory::default() }.pack());
    }

    fn release(&mut self, access: Access, space: Option<Space>, writes_back: bool) {
        let spaces = ordered_spaces(access, space);
        if spaces.0 && writes_back {
            self.cache_op(isa::buffer_wbl2, access.scope);
        }
        self.soft_wait(spaces);
    }

    pub(super) fn before_access(&mut self, access: Access, space: Space, writes: bool) {
        if access.ordering.releases() {
            self.release(access, Some(space), writes);
        }
    }

    pub(super) fn after_access(&mut self, access: Access, space: Space, reads: bool) {
        let (global, lds) = ordered_spaces(access, Some(space));
        if access.ordering.acquires() && reads {
            self.soft_wait((global, lds && space != Space::GLOBAL));
            if global {
                self.cache_op(isa::buffer_inv, access.scope);
            }
        } else if access.volatile && access.ordering == Ordering::NotAtomic && space != Space::SHARED {
            self.soft_wait((true, false));
        }
    }

    pub(super) fn fence(&mut self, op: Op) -> Result<()> {
        let access: Access = self.source.props(op);
        self.release(access, None, access.ordering.releases());
        if access.ordering.acquires() && ordered_spaces(access, None).0 {
            self.cache_op(isa::buffer_inv, access.scope);
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, op: Op) -> Result<Words> {
        let (source, result) = (self.source, self.source.result(op));
        let (access, bytes, mut address) = self.memory_op(op)?;
        let (space, ty, count) = (address.space, source.ty(result), bytes as usize / 4);
        let (kind, is_used) =
            ((source.opcode(op) == sw::AtomicRmw).then_some(access.kind), self.uses[result.index()] != 0);
        let opcode = match space {
            _ if !matches!(bytes, 4 | 8)
                || access.align_for(bytes.into()).bytes() < bytes.into()
                || self.cpu.is_gfx6() =>
            {
                None
            }
            Space::SHARED => {
                lds_atomic(kind, ty, count).map(|(silent, returning)| silent.filter(|_| !is_used).unwrap_or(returning))
            }
            Space::GENERIC => vector_atomic(isa::flat_atomic_swap, kind, ty, count),
            Space::GLOBAL => vector_atomic(isa::global_atomic_swap, kind, ty, count),
            _ => None,
        };
        let opcode = opcode.ok_or_else(|| self.refusal(op))?;
        let mut memory = Memory { ordered: true, ..Memory::default() };
        let (mut operands, after) = self.vector_address(&mut address, 0, &mut memory);
        memory.offset = address.offset as i32;
        let data = &source.operands(op)[1..];
        if space == Space::SHARED {
            for &value in data {
                let words = self.words(value);
                operands.extend(self.in_bank(Bank::Vector, &words));
            }
        } else {
            let words: Words = data.iter().rev().flat_map(|&value| self.words(value)).collect();
            operands.extend(self.in_bank(Bank::Vector, &words));
            (memory.sc0, memory.sc1) = (is_used, access.scope == Scope::System);
        }
        operands.extend(after);
        self.before_access(access, space, true);
        let has_result = if space == Space::SHARED { dialect::row(opcode).result_words != 0 } else { is_used };
        let atomic =
            self.push(opcode, &operands, &[Bank::Vector.ty(); 2][..if has_result { count } else { 0 }], memory.pack());
        self.after_access(access, space, true);
        Ok(if has_result { self.out.results(atomic).collect() } else { Words::from_elem(self.unspecified, count) })
    }
}
