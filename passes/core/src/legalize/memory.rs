//! Loads and stores of any type, as the widest accesses that the target allows.

use smallvec::SmallVec;
use stepwell_dialects::memory::{Access, Ordering};
use stepwell_dialects::ptr::{self, PtrAddFlags};
use stepwell_dialects::{DataLayout, Emit, PointerType};
use stepwell_ir::{Build, Op, Opcode, Props, Rewrite, Type, Value};

use super::{Legalizer, Pieces, is_plain};
use crate::MemoryUse;

/// One access among those that make up a larger one.
#[derive(Clone, Copy)]
struct Chunk {
    offset: u32,
    ty: Type,
    access: Access,
}

/// The type in which `bytes` bytes of memory that holds `element`s are accessed.
pub(crate) fn chunk_type(layout: &DataLayout, element: Type, bytes: u32) -> Type {
    let size = layout.bits(element) / 8;
    let fits = size == bytes || size >= 4 && bytes.is_multiple_of(size);
    let lane = if is_plain(element) && size <= 8 && fits { element } else { Type::int(8 * bytes.min(4)) };
    match 8 * bytes / layout.bits(lane) {
        1 => lane,
        lanes => lane.vector(lanes),
    }
}

impl Legalizer<'_, '_> {
    /// `None` if the access is legal as it is.
    #[inline]
    fn chunks(&mut self, opcode: Opcode, ty: Type, address: Value, access: Access) -> Option<SmallVec<[Chunk; 4]>> {
        let (space, size) = (self.ty(address).space()?, self.s.layout.store_size(ty) as u32);
        let (align, mut chunks, mut offset) = (access.align_for(size.into()), SmallVec::<[Chunk; 4]>::new(), 0);
        let allows = |bytes: u32, access: Access| {
            let (bytes, align) = (bytes.into(), access.align_for(1));
            self.target.allows_access(&MemoryUse { opcode, space, bytes, align, access, is_uniform: false })
        };
        if is_plain(ty) && matches!(size, 2 | 4 | 8) && allows(size, Access { align: Some(align), ..access }) {
            return None;
        }
        while offset < size {
            let access = Access { align: Some(align.at_offset(offset.into())), ..access };
            let widths = [32, 16, 12, 8, 4, 2];
            let bytes = widths.into_iter().find(|&bytes| bytes <= size - offset && allows(bytes, access)).unwrap_or(1);
            // The lanes of a vector access are not atomic together.
            let is_whole = ty.is_vector() && access.ordering != Ordering::NotAtomic;
            let element = if is_whole { Type::int(8 * bytes.min(8)) } else { ty.element() };
            let chunk = chunk_type(self.s.layout, element, bytes);
            if chunk == ty && !is_whole {
                return None;
            }
            chunks.push(Chunk { offset, ty: chunk, access });
            offset += bytes;
        }
        if access.ordering != Ordering::NotAtomic && (chunks.len() > 1 || size > 8) {
            self.refuse(
                ty,
                format!("the target has no atomic access of {size} bytes with an alignment of {}", align.bytes()),
            );
        }
        Some(chunks)
    }

    pub(crate) fn inside(&mut self, base: Value, bytes: i64) -> Value {
        let Some(space) = self.ty(base).space().filter(|_| bytes != 0) else { return base };
        let offset = self.s.int(self.s.layout.index_type(space), bytes);
        self.s.build_as(self.ty(base), ptr::PtrAdd { base, offset, flags: PtrAddFlags::new(true, true, bytes > 0) })
    }

    #[inline]
    pub(super) fn load_op(&mut self, ty: Type, address: Value, props: u64) -> Option<Value> {
        let mut pieces = Pieces::new();
        for chunk in self.chunks(ptr::Load, ty, address, Access::unpack(props))? {
            let address = self.inside(address, chunk.offset.into());
            let loaded = self.s.load(chunk.ty, address, chunk.access);
            self.add_pieces(loaded, 8 * chunk.offset, &mut pieces);
        }
        Some(self.read(&pieces, 0, ty))
    }

    pub(super) fn store_op(&mut self, op: Op) -> Rewrite {
        let Some(ptr::Store { value, address, access }) = self.s.body.view(op) else { return Rewrite::Keep };
        let Some(chunks) = self.chunks(ptr::Store, self.ty(value), address, access) else { return self.keep(op) };
        let pieces = self.pieces(value);
        for chunk in chunks {
            let (address, part) =
                (self.inside(address, chunk.offset.into()), self.read(&pieces, 8 * chunk.offset, chunk.ty));
            let part = self.whole(part);
            self.s.store(part, address, chunk.access);
        }
        Rewrite::Erase
    }
}
