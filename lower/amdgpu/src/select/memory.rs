//! Loads and stores.

use stepwell_dialect_amdgpu::{Bank, Features, Memory, Reg, isa};
use stepwell_dialects::memory::{Access, MemoryOp, Ordering, Scope};
use stepwell_dialects::{Space, ptr, rocdl, sw};
use stepwell_ir::{Align, Op, Opcode, Props, Result, Type, Value, bail};
use stepwell_passes::MemoryUse;

use super::Selector;
use super::addresses::Address;
use super::copies::CopyKey;
use super::integer::SHR;
use crate::machine::{Words, list, row_after};
use crate::target::{CONSTANT_32, SCALAR_OFFSETS, is_scalar_load};

/// The instruction of a vector family that moves 1, 2, 4, 8, 12 or 16 bytes, given its first load.
pub(super) fn sized(load_ubyte: Opcode, bytes: u32, is_store: bool, is_high: bool) -> Opcode {
    let step = if bytes < 4 { 2 * (bytes as usize - 1) + usize::from(is_high) } else { 3 + bytes as usize / 4 };
    row_after(load_ubyte, step + if is_store { 8 } else { 0 })
}

/// The pieces in which a vector instruction moves `bytes` bytes: an offset and a size for each.
pub(super) fn pieces(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let piece = move |offset: u32| match bytes - offset {
        0 => None,
        rest @ ..4 => Some((offset, rest.min(2))),
        rest => Some((offset, rest.min(16) & !3)),
    };
    std::iter::successors(piece(0), move |&(offset, size)| piece(offset + size))
}

impl Selector<'_> {
    /// The first load of the instructions that reach a space, if the processor has any.
    fn family(&self, space: Space) -> Option<Opcode> {
        Some(match space {
            Space::GLOBAL | Space::CONSTANT | CONSTANT_32 if self.cpu.is_gfx6() => isa::buffer_load_ubyte,
            _ if !self.cpu.has(Features::FLAT) => return None,
            Space::GLOBAL | Space::CONSTANT | CONSTANT_32 => isa::global_load_ubyte,
            Space::GENERIC => isa::flat_load_ubyte,
            Space::PRIVATE => isa::scratch_load_ubyte,
            Space::SHARED => isa::ds_read_u8,
            _ => return None,
        })
    }

    /// The cache policy of a load or a store, and what the scheduler may assume of it.
    fn policy(&self, access: Access, address: &Address, is_store: bool) -> Memory {
        let scope = match access.ordering {
            _ if address.space == Space::SHARED => Scope::SingleThread,
            _ if access.volatile => Scope::System,
            Ordering::NotAtomic | Ordering::Unordered => Scope::SingleThread,
            _ => access.scope,
        };
        let (sc0, sc1) = match self.cpu.is_gfx6() {
            true => (scope <= Scope::Cluster && !is_store, false),
            false => (matches!(scope, Scope::System | Scope::Workgroup), scope <= Scope::Cluster),
        };
        let invariant = !is_store && (access.invariant || matches!(address.space, Space::CONSTANT | CONSTANT_32));
        let nt = access.nontemporal && access.is_plain() && address.space != Space::SHARED;
        Memory { sc0, sc1, nt, ordered: !access.is_plain(), invariant, object: address.object, ..Memory::default() }
    }

    /// Loads `count` words through the scalar cache.
    pub(super) fn scalar_load(&mut self, mut address: Address, count: usize, memory: Memory) -> Words {
        if self.cpu.is_gfx6() {
            self.absorb_index(&mut address);
        }
        // The hardware drops the low bits of each part of the address.
        let offsets = if address.offset % 4 != 0 {
            0..0
        } else if self.cpu.is_gfx6() {
            0..1024
        } else {
            SCALAR_OFFSETS
        };
        self.fit_offset(&mut address, offsets, 4 * (count as i64 - 1));
        let mut operands = self.in_bank(Bank::Scalar, &address.base);
        operands.push(match address.index {
            Some(index) => self.in_bank(Bank::Scalar, &[index])[0],
            None => self.register(Reg::OFF),
        });
        let mut words = Words::new();
        while words.len() < count {
            let size = (count - words.len()).ilog2().min(4) as usize;
            let memory = Memory { offset: (address.offset + 4 * words.len() as i64) as i32, ..memory };
            let op = self.instruction(row_after(isa::s_load_dword, size), &operands, memory.pack());
            words.extend(self.out.results(op));
        }
        words
    }

    /// Loads, or stores `data`, with one instruction for each piece.
    pub(super) fn transfer(
        &mut self,
        mut address: Address,
        bytes: u32,
        align: Align,
        mut memory: Memory,
        data: Option<&[Value]>,
    ) -> Words {
        let (family, is_store) = (self.family(address.space).unwrap_or(isa::undef), data.is_some());
        let is_paired = address.space == Space::SHARED
            && matches!(bytes, 8 | 16)
            && (bytes / 2..bytes).contains(&(align.bytes() as u32));
        let (before, after) = if is_paired {
            let unit = i64::from(bytes / 2);
            self.absorb_index(&mut address);
            let offsets = if address.offset % unit == 0 { 0..255 * unit } else { 0..0 };
            self.fit_offset(&mut address, offsets, 0);
            (self.in_bank(Bank::Vector, &address.base), Words::new())
        } else {
            self.vector_address(&mut address, pieces(bytes).last().map_or(0, |piece| piece.0.into()), &mut memory)
        };
        let mut loaded = Words::new();
        for (start, size) in pieces(bytes) {
            let (mut operands, mut is_high) = (list(&before), false);
            match data.map(|data| &data[start as usize / 4..(start + size).div_ceil(4) as usize]) {
                Some(&[word]) if size < 4 => {
                    let (whole, high) = self.as_half(word);
                    is_high = high || start % 4 == 2;
                    operands.push(self.in_vector(if start % 4 == 0 { whole } else { word }));
                }
                Some(words) if is_paired => {
                    words.chunks(words.len() / 2).for_each(|half| operands.extend(self.in_bank(Bank::Vector, half)))
                }
                Some(words) => operands.extend_from_slice(&self.in_bank(Bank::Vector, words)),
                None => {}
            }
            operands.extend_from_slice(&after);
            memory.offset = address.offset as i32 + start as i32;
            if is_paired {
                memory.offset = memory.offset / (size as i32 / 2) * 0x101 + 0x100;
            }
            let opcode = match address.space {
                Space::SHARED => lds_opcode(size, is_store, is_high, is_paired),
                _ => sized(family, size, is_store, is_high),
            };
            let op = self.instruction(opcode, &operands, memory.pack());
            match loaded.last_mut().filter(|_| start % 4 != 0) {
                Some(low) => *low = self.pack_halves(*low, self.out.result(op)),
                None => loaded.extend(self.out.results(op)),
            }
        }
        loaded
    }

    /// Loads from, or stores `data` to, this function's stack or its caller's.
    pub(super) fn stack_transfer(&mut self, base: Value, offset: u32, bytes: u32, data: Option<&[Value]>) -> Words {
        self.transfer(Address::new(Space::PRIVATE, &[base], offset), bytes, Align::BYTE, Memory::default(), data)
    }

    /// The access of a memory op, with its bytes and its address.
    pub(super) fn memory_op(&mut self, op: Op) -> Result<(Access, u32, Address)> {
        let Some(MemoryOp { address, ty, access, .. }) =
            MemoryOp::of(self.source, op).filter(|found| found.ty != Type::I1)
        else {
            return Err(self.refusal(op));
        };
        if self.family(self.space(address)).is_none() {
            bail!(self.source.loc(op), "address space {} is not supported on {}", self.space(address).0, self.cpu.name);
        }
        self.word_count(ty)?;
        Ok((access, self.layout.store_size(ty) as u32, self.address(address)))
    }

    /// Whether a pointer is a constant away from one that the launch aligns to a word.
    fn has_aligned_base(&self, pointer: Value) -> bool {
        let base =
            self.defined_as(pointer, sw::Address).filter(|parts| parts.len() == 1).map_or(pointer, |parts| parts[0]);
        [rocdl::ImplicitArgPtr, rocdl::KernargSegmentPtr, rocdl::DispatchPtr]
            .into_iter()
            .any(|opcode| self.defined_as(base, opcode).is_some())
    }

    pub(super) fn load(&mut self, op: Op) -> Result<Words> {
        let (access, bytes, mut address) = self.memory_op(op)?;
        let (pointer, space, own_align) = (self.source.operand(op, 0), address.space, access.align_for(bytes.into()));
        self.rebase_on_arguments(&mut address);
        let memory = self.policy(access, &address, false);
        let skipped = Some(address.offset.rem_euclid(4))
            .filter(|skipped| skipped + i64::from(bytes) <= 4 && self.has_aligned_base(pointer));
        let align = if skipped.is_some() { Align::of(4) } else { own_align };
        let is_uniform = self.uniformity.is_uniform_at(pointer, self.at) && self.all_scalar(&address.base);
        let is_whole = bytes % 4 == 0 || space != Space::GLOBAL;
        if is_whole
            && is_scalar_load(&MemoryUse { opcode: ptr::Load, space, bytes: bytes.into(), align, access, is_uniform })
        {
            address.offset -= skipped.unwrap_or(0);
            let (count, memory) = (bytes.div_ceil(4) as usize, Memory { nt: false, ..memory });
            let mut words = match address.base[..] {
                // The arguments never change, so one load serves all that it dominates.
                [low, high]
                    if address.index.is_none() && memory.invariant && self.launch.pairs[2] == Some([low, high]) =>
                {
                    let key = CopyKey::Launch([low, high], address.offset, count);
                    self.dominating(key, |this| this.scalar_load(address, count, memory))
                }
                _ => self.scalar_load(address, count, memory),
            };
            words[0] = self.shift_by(SHR, words[0], 8 * skipped.unwrap_or(0) as u32);
            return Ok(words);
        }
        self.before_access(access, space, false);
        let words = self.transfer(address, bytes, own_align, memory, None);
        self.after_access(access, space, true);
        Ok(words)
    }

    pub(super) fn store(&mut self, op: Op) -> Result<()> {
        let (access, bytes, address) = self.memory_op(op)?;
        let (data, space, memory) =
            (self.words(self.source.operand(op, 0)), address.space, self.policy(access, &address, true));
        self.before_access(access, space, true);
        self.transfer(address, bytes, access.align_for(bytes.into()), memory, Some(&data));
        self.after_access(access, space, false);
        Ok(())
    }
}

fn lds_opcode(bytes: u32, is_store: bool, is_high: bool, is_paired: bool) -> Opcode {
    let [load, store] = match (bytes, is_high, is_paired) {
        (1, false, _) => [isa::ds_read_u8, isa::ds_write_b8],
        (1, true, _) => [isa::ds_read_u8, isa::ds_write_b8_d16_hi],
        (2, false, _) => [isa::ds_read_u16, isa::ds_write_b16],
        (2, true, _) => [isa::ds_read_u16, isa::ds_write_b16_d16_hi],
        (4, ..) => [isa::ds_read_b32, isa::ds_write_b32],
        (8, _, false) => [isa::ds_read_b64, isa::ds_write_b64],
        (8, _, true) => [isa::ds_read2_b32, isa::ds_write2_b32],
        (12, ..) => [isa::ds_read_b96, isa::ds_write_b96],
        (_, _, false) => [isa::ds_read_b128, isa::ds_write_b128],
        (_, _, true) => [isa::ds_read2_b64, isa::ds_write2_b64],
    };
    if is_store { store } else { load }
}
