//! Values as runs of bits, from which any other value can be read. Bitcasts, loads, stores and calls share this.

use smallvec::SmallVec;
use stepwell_dialects::{Constants, Emit, PointerType, arith, sw};
use stepwell_ir::{Build, Type, Value};

use super::values::{Fill, holder_type};
use super::{Legalizer, Values};

/// A scalar of at most 64 bits, or a pointer, and where its bits start.
#[derive(Clone, Copy)]
pub struct Piece {
    value: Value,
    start: u32,
    bits: u32,
}

/// Pieces by rising start. The bits between and after them are zeros.
pub type Pieces = SmallVec<[Piece; 8]>;

impl Legalizer<'_, '_> {
    pub(crate) fn pieces(&mut self, value: Value) -> Pieces {
        let mut pieces = Pieces::new();
        self.add_pieces(value, 0, &mut pieces);
        pieces
    }

    /// Adds the pieces of a value whose bits start at `start`, after those that are there.
    pub(crate) fn add_pieces(&mut self, value: Value, start: u32, pieces: &mut Pieces) {
        let (ty, bits) = (self.ty(value), self.width(value));
        if ty.is_vector() {
            let step = self.s.layout.bits(ty.element());
            (0..).zip(self.lanes(value)).for_each(|(index, lane)| self.add_pieces(lane, start + index * step, pieces));
        } else if ty.is_int() && bits > 64 {
            for (offset, limb) in (0..).step_by(64).zip(self.limbs(value, Fill::Anything)) {
                let bits = (bits - offset).min(64);
                pieces.push(Piece { value: self.held_in(Type::int(bits), limb), start: start + offset, bits });
            }
        } else {
            pieces.push(Piece { value, start, bits });
        }
    }

    /// The same bits as another type.
    pub(super) fn repack(&mut self, value: Value, ty: Type) -> Value {
        let pieces = self.pieces(value);
        self.read(&pieces, 0, ty)
    }

    /// The value of type `ty` whose bits start at `start`.
    pub(crate) fn read(&mut self, pieces: &[Piece], start: u32, ty: Type) -> Value {
        let bits = self.s.layout.bits(ty);
        let pieces = &pieces[pieces.partition_point(|piece| piece.start + piece.bits <= start)..];
        let pieces = &pieces[..pieces.partition_point(|piece| piece.start < start + bits)];
        match *pieces {
            [only] if only.start == start && self.ty(only.value) == ty => only.value,
            _ if let Some(lanes) = ty.lanes() => {
                let lanes: Values =
                    (0..lanes).map(|lane| self.read(pieces, start + lane * (bits / lanes), ty.element())).collect();
                self.stand_in(ty, &lanes)
            }
            [_, ..]
                if pieces.iter().all(|piece| self.s.body.is_poison(piece.value))
                    && (bits.is_multiple_of(8) || pieces.len() == 1) =>
            {
                self.s.poison(ty)
            }
            // Half of a word is a lane of a pair, which packed instructions take as it is.
            [word] if bits == 16 && ty.is_float() && word.bits == 32 && start.wrapping_sub(word.start) & !16 == 0 => {
                let integer = self.as_integer(word.value);
                let pair = self.s.convert(sw::Repack, integer, ty.vector(2));
                self.s.extract(pair, (start - word.start) / 16)
            }
            _ if !ty.is_int() => {
                let integer = self.read(pieces, start, Type::int(bits));
                let integer = self.whole(integer);
                self.s.convert(if ty.is_pointer() { sw::IntToPtr } else { arith::Bitcast }, integer, ty)
            }
            [wide] if wide.bits > 64 => {
                let integer = self.as_integer(wide.value);
                let limbs = self.pieces(integer);
                self.read(&limbs, start.saturating_sub(wide.start), ty)
            }
            _ if bits > 64 => {
                let limbs: Values =
                    (start..start + bits).step_by(64).map(|start| self.read(pieces, start, Type::I64)).collect();
                self.stand_in(ty, &limbs)
            }
            [_, _, ..] if let Some(whole) = self.rejoined(pieces, start, ty) => whole,
            [low, high] if bits == 32 && self.is_pair(low, high, start) => {
                let halves = [low.value, high.value].map(|half| self.whole(half));
                let pair = self.s.vector(&halves);
                self.s.convert(sw::Repack, pair, ty)
            }
            _ => self.assemble(pieces, start, ty),
        }
    }

    /// The register that the pieces were all cut from, if they fill `ty` and lie as they did there.
    fn rejoined(&mut self, pieces: &[Piece], start: u32, ty: Type) -> Option<Value> {
        let field_of = |piece: &Piece| {
            let truncated = || self.s.body.defined_by::<arith::TruncI>(piece.value).map(|op| op.value);
            let holder = self.parts(piece.value).map(|parts| parts[0]).or_else(truncated)?;
            let shifted = self.s.body.defined_by::<arith::ShRUI>(holder);
            let (source, shift) =
                shifted.and_then(|op| Some((op.lhs, self.s.const_int(op.rhs)?))).unwrap_or((holder, 0));
            Some((source, shift - i64::from(piece.start) + i64::from(start)))
        };
        let (source, shift) = field_of(&pieces[0])?;
        let bits = self.s.layout.bits(ty);
        let is_filled = pieces[0].start == start && pieces.iter().map(|piece| piece.bits).sum::<u32>() == bits;
        if !is_filled || pieces.iter().any(|piece| field_of(piece) != Some((source, shift))) {
            return None;
        }
        let lowered = self.s.apply_int(arith::ShRUI, source, shift);
        Some(self.held_in(ty, lowered))
    }

    fn is_pair(&self, low: Piece, high: Piece, start: u32) -> bool {
        (low.start, low.bits, high.start) == (start, 16, start + 16) && self.ty(low.value) == self.ty(high.value)
    }

    fn as_integer(&mut self, value: Value) -> Value {
        let opcode = if self.ty(value).is_pointer() { sw::PtrToInt } else { arith::Bitcast };
        self.s.convert(opcode, value, Type::int(self.width(value)))
    }

    /// An integer of at most 64 bits, by shifts and ors.
    fn assemble(&mut self, pieces: &[Piece], start: u32, ty: Type) -> Value {
        let bits = self.s.layout.bits(ty);
        let holder = holder_type(bits);
        // Small pieces are put together in 32-bit halves, as the hardware would have to.
        if bits > 32 && pieces.len() > 2 {
            let [low, high] = [start, start + 32].map(|start| self.read(pieces, start, Type::I32));
            let [low, high] = [low, high].map(|half| self.s.resize(half, holder, false));
            let high = self.s.apply_int(arith::ShLI, high, 32);
            let joined = self.s.or(low, high);
            return self.held_in(ty, joined);
        }
        let mut total = None;
        for piece in pieces {
            let (integer, reaches_end) = (self.as_integer(piece.value), piece.start + piece.bits >= start + bits);
            if piece.start == start && self.ty(integer) == ty {
                return integer;
            }
            let mut part = self.holder(integer, if reaches_end { Fill::Anything } else { Fill::Zeros });
            if piece.start < start {
                part = self.s.apply_int(arith::ShRUI, part, (start - piece.start).into());
            }
            part = self.s.resize(part, holder, false);
            if piece.start > start {
                part = self.s.apply_int(arith::ShLI, part, (piece.start - start).into());
            }
            total = Some(total.map_or(part, |total| self.s.or(total, part)));
        }
        let total = total.unwrap_or_else(|| self.s.int(holder, 0));
        self.held_in(ty, total)
    }
}
