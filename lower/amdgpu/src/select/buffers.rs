//! Accesses through buffer resources, and loads straight to LDS.

use stepwell_dialect_amdgpu::{self as dialect, Bank, Kind, Memory, Reg, isa};
use stepwell_dialects::memory::AtomicKind;
use stepwell_dialects::{Constants, PointerType, Space, arith, intrinsic, rocdl};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Op, Props, Type, Value};

use super::Selector;
use super::atomics::vector_atomic;
use super::integer::{AND, OR, SHL};
use super::memory::{pieces, sized};
use crate::machine::{Words, row_after};

/// The bit of a cache policy that marks a volatile access.
const VOLATILE: u64 = 1 << 31;
/// The address space of pointers that are buffer resources.
const RESOURCES: Space = Space(8);

/// Which operands of a buffer intrinsic are which. Its data comes first, and its cache policy last.
#[derive(Clone, Copy)]
pub(crate) struct BufferAccess<'a> {
    /// What follows `buffer.` in its name.
    operation: &'a str,
    pub resource: usize,
    has_index: bool,
    pub scalar_offset: usize,
}

impl<'a> BufferAccess<'a> {
    pub fn of(body: &'a Body, op: Op) -> Option<Self> {
        let (operation, has_index) = match body.opcode(op) {
            rocdl::BufferLoad => ("load", false),
            rocdl::BufferStore => ("store", false),
            rocdl::BufferAtomic => (intrinsic::variant(body, op), false),
            opcode @ (rocdl::RawBuffer | rocdl::StructBuffer) => {
                let name = intrinsic::variant(body, op).trim_start_matches("ptr.").trim_start_matches("atomic.");
                (name.strip_prefix("buffer.")?.trim_start_matches("atomic."), opcode == rocdl::StructBuffer)
            }
            _ => return None,
        };
        let (count, index) = (body.operands(op).len(), usize::from(has_index));
        let (resource, scalar_offset) = match operation.starts_with("load.lds") {
            true => (count.checked_sub(7 + index)?, count - 3),
            false => (count.checked_sub(4 + index)?, count - 2),
        };
        let [descriptor, offset] = [resource, scalar_offset].map(|index| body.ty(body.operand(op, index)));
        let is_resource =
            descriptor == Type::I32.vector(4) || descriptor.is_pointer() && descriptor.space() == Some(RESOURCES);
        (is_resource && offset == Type::I32).then_some(Self { operation, resource, has_index, scalar_offset })
    }
}

fn cache_policy(bits: u64) -> Memory {
    let ordered = bits & VOLATILE != 0;
    Memory {
        sc0: bits & 1 != 0 || ordered,
        nt: bits & 2 != 0,
        sc1: bits & 16 != 0 || ordered,
        ordered,
        ..Memory::default()
    }
}

fn atomic_kind(name: &str) -> Option<Option<AtomicKind>> {
    Some(Some(match name {
        "cmpswap" => return Some(None),
        "swap" => AtomicKind::Exchange,
        "smin" => AtomicKind::MinS,
        "smax" => AtomicKind::MaxS,
        "inc" => AtomicKind::IncWrap,
        "dec" => AtomicKind::DecWrap,
        _ => AtomicKind::from_name(name)?,
    }))
}

impl Selector<'_> {
    pub(super) fn make_resource(&mut self, op: Op) -> Option<Words> {
        let &[base, stride, records, flags] = self.source.operands(op) else { return None };
        let (&[low, high], 128) = (&self.words(base)[..], self.layout.bits(self.source.ty(self.source.result(op))))
        else {
            return None;
        };
        self.lowered[self.source.result(op).index()].object = self.object_of(base);
        let (high, stride) = (self.binary_constant(AND, high, 0xffff), self.word(stride));
        let stride = self.shift_by(SHL, stride, 16);
        Some(Words::from_slice(&[low, self.binary(OR, high, stride), self.word(records), self.word(flags)]))
    }

    /// A buffer offset as a word and a constant that the instruction adds. The range check sees their sum.
    fn split_offset(&mut self, offset: Value, span: u32) -> (Option<Value>, u32) {
        let word = self.word(offset);
        let (rest, constant) = match (self.constant(word), self.with_constant(offset, arith::AddI)) {
            (Some(constant), _) => (None, constant),
            (_, Some((rest, constant))) if self.ranges.unsigned_bits(rest) < 32 => {
                (Some(self.word(rest)), constant as u32)
            }
            _ => (Some(word), 0),
        };
        if constant.saturating_add(span) < 4096 { (rest, constant) } else { (Some(word), 0) }
    }

    /// Sets `m0` to a uniform word, for the instruction that comes next.
    pub(super) fn set_m0(&mut self, word: Value) -> Value {
        let word = self.uniform_word(word);
        let op = self.push(isa::s_mov_b32, &[word], &[Reg::M0.ty()], 0);
        self.out.result(op)
    }

    pub(super) fn buffer_access(&mut self, op: Op) -> Option<Words> {
        let (source, operands) = (self.source, self.source.operands(op));
        let BufferAccess { operation, resource, has_index, scalar_offset } =
            BufferAccess::of(source, op).filter(|_| !self.cpu.is_gfx6())?;
        let mut names = operation.split('.').filter(|part| !intrinsic::is_type_suffix(part) && *part != "ptr");
        let (name, form) = (names.next()?, names.next());
        let (result, to_lds) = (source.results(op).next(), form == Some("lds"));
        let ty = result.or(operands.first().copied()).map(|value| source.ty(value))?;
        let bytes = if to_lds { source.const_bits(operands[2])? as u32 } else { self.layout.store_size(ty) as u32 };
        let mut memory = Memory {
            idxen: has_index,
            object: self.object_of(operands[resource]),
            ..cache_policy(source.const_bits(*operands.last()?)?)
        };
        memory.ordered |= intrinsic::variant(source, op).contains("atomic");

        let (mut offset, mut constant) = self.split_offset(operands[scalar_offset - 1], bytes);
        if to_lds {
            offset = Some(self.word(operands[scalar_offset - 1]));
            constant = source.const_bits(operands[scalar_offset + 1]).filter(|&constant| constant < 4096)? as u32;
        }
        let index = has_index.then(|| self.word(operands[scalar_offset - 2]));
        let mut before = self.in_bank(Bank::Vector, &index.into_iter().chain(offset).collect::<Words>());
        before.resize(2, self.register(Reg::OFF));
        (memory.offen, memory.offset) = (offset.is_some(), constant as i32);
        let (descriptor, scalar) = (self.words(operands[resource]), self.word(operands[scalar_offset]));
        let mut after = self.in_bank(Bank::Scalar, descriptor.get(..4)?);
        after.push(if self.constant(scalar).is_some() && !self.is_literal(Kind::B32, scalar) {
            scalar
        } else {
            self.in_bank(Bank::Scalar, &[scalar])[0]
        });
        let data: Words = operands[..resource].iter().flat_map(|&value| self.words(value)).collect();
        let with_data =
            |this: &mut Self, data: &[Value]| [&before[..], &this.in_bank(Bank::Vector, data), &after].concat();

        let (is_store, mut loaded) = (name == "store", Words::new());
        match (name, form) {
            ("load", Some("lds")) => {
                let opcode = row_after(isa::buffer_load_lds_ubyte, [1, 2, 4].iter().position(|&size| size == bytes)?);
                let (mut words, destination) = (with_data(self, &[]), self.word(operands[1]));
                words.push(self.set_m0(destination));
                self.instruction(opcode, &words, memory.pack());
            }
            ("load" | "store", _)
                if resource == usize::from(is_store) && source.results(op).len() == usize::from(!is_store) =>
            {
                let is_format = form == Some("format") && self.layout.bits(ty.element()) == 32 && bytes <= 16;
                (form.is_none() && bytes != 0 || is_format).then_some(())?;
                for (start, size) in pieces(bytes) {
                    let opcode = match is_format {
                        true => row_after(isa::buffer_load_format_x, 4 * usize::from(is_store) + size as usize / 4 - 1),
                        false => sized(isa::buffer_load_ubyte, size, is_store, false),
                    };
                    (start % 4 == 0).then_some(())?;
                    let words = with_data(
                        self,
                        data.get(start as usize / 4..(start + size).div_ceil(4) as usize).unwrap_or(&[]),
                    );
                    let piece = self.instruction(
                        opcode,
                        &words,
                        Memory { offset: memory.offset + start as i32, ..memory }.pack(),
                    );
                    loaded.extend(self.out.results(piece));
                }
            }
            (_, None) if matches!(bytes, 4 | 8) => {
                let opcode = vector_atomic(isa::buffer_atomic_swap, atomic_kind(name)?, ty, bytes as usize / 4)?;
                (usize::from(dialect::row(opcode).result_words) == data.len()).then_some(())?;
                let (words, is_used) = (with_data(self, &data), self.uses[result?.index()] != 0);
                let results = &[Bank::Vector.ty(); 4][..if is_used { data.len() } else { 0 }];
                let atomic =
                    self.push(opcode, &words, results, Memory { sc0: is_used, ordered: true, ..memory }.pack());
                loaded.extend(self.out.results(atomic));
                loaded.resize(bytes as usize / 4, self.unspecified);
            }
            _ => return None,
        }
        Some(loaded)
    }

    pub(super) fn scalar_buffer_load(&mut self, op: Op) -> Option<Words> {
        let (source, &[resource, offset, cache]) = (self.source, self.source.operands(op)) else { return None };
        let (bytes, policy) = (self.layout.store_size(source.ty(source.result(op))), source.const_bits(cache)?);
        let is_uniform = self.uniformity.is_uniform_at(source.result(op), self.at);
        (is_uniform && matches!(bytes, 4 | 8 | 12 | 16 | 32 | 64) && !self.cpu.is_gfx6()).then_some(())?;
        let (resource, offset) = (self.words(resource), self.word(offset));
        let mut operands = self.in_bank(Bank::Scalar, resource.get(..4)?);
        operands.extend(self.in_bank(Bank::Scalar, &[offset]));
        let opcode = row_after(isa::s_buffer_load_dword, (bytes / 4).next_power_of_two().ilog2() as usize);
        let load = self.instruction(
            opcode,
            &operands,
            Memory { sc0: policy & 1 != 0, invariant: true, ..Memory::default() }.pack(),
        );
        Some(self.out.results(load).take(bytes as usize / 4).collect())
    }

    pub(super) fn global_load_to_lds(&mut self, op: Op) -> Option<Words> {
        let (source, &[from, to, bytes, offset, cache]) = (self.source, self.source.operands(op)) else { return None };
        let size = [1, 2, 4].iter().position(|&size| Some(size) == source.const_bits(bytes))?;
        let offset = source.const_int(offset).filter(|offset| self.cpu.offsets(Space::GLOBAL).contains(offset))?;
        let (mut memory, mut address) =
            (Memory { offset: offset as i32, ..cache_policy(source.const_bits(cache)?) }, self.address(from));
        (address.space == Space::GLOBAL && !self.cpu.is_gfx6()).then_some(())?;
        self.fit_offset(&mut address, 0..1, 0);
        let ((mut operands, after), destination) = (self.vector_address(&mut address, 0, &mut memory), self.word(to));
        operands.extend(after);
        operands.push(self.set_m0(destination));
        self.instruction(row_after(isa::global_load_lds_ubyte, 2 * size), &operands, memory.pack());
        Some(Words::new())
    }
}
