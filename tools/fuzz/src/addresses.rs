//! Addresses that end up inside their object, by way of offsets near every immediate limit and wrap-around.
//!
//! The generator knows the range of each index, so it sets `nsw`, `nuw`, `nneg` and `inbounds` wherever they hold.

use crate::plan::near_limit;
use crate::types::Type;
use crate::writer::{INPUT_BYTES, SLOT, TABLE_BYTES, Writer, pure};

/// An integer whose value is, modulo its width, `first + step * n` for some `n` from 0 to `last`.
#[derive(Clone)]
pub struct Index {
    pub name: String,
    pub bits: u32,
    pub first: i128,
    pub step: i128,
    pub last: i128,
}

/// A pointer that is `low..=high` bytes into an object.
struct Pointer {
    ty: &'static str,
    name: String,
    low: i128,
    high: i128,
    object_bytes: i128,
    /// Every step so far stayed inside the object.
    is_inside: bool,
}

impl Index {
    /// Its first value as a signed or an unsigned number, unless that reading wraps somewhere in the range.
    pub fn start(&self, is_signed: bool) -> Option<i128> {
        let (span, least) = (1 << self.bits, if is_signed { -1 << (self.bits - 1) } else { 0 });
        let start = (self.first - least).rem_euclid(span) + least;
        (least..least + span).contains(&(start + self.step * self.last)).then_some(start)
    }
}

impl Writer<'_> {
    /// Applies an operation with a known operand. `change` gives the new start and step from the old, and the operand.
    fn apply(
        &mut self,
        index: Index,
        text: impl Fn(&str) -> (&'static str, String),
        operand: i128,
        change: impl Fn(i128, i128, i128) -> (i128, i128),
    ) -> Index {
        let (first, step) = change(index.first, index.step, operand);
        let mut result = Index { first: first.rem_euclid(1 << index.bits), step, ..index.clone() };
        let mut flags = String::new();
        for (is_signed, flag) in [(false, " nuw"), (true, " nsw")] {
            let operand = Index { first: operand, step: 0, ..index.clone() }.start(is_signed);
            let exact =
                index.start(is_signed).zip(operand).map(|(start, operand)| change(start, index.step, operand).0);
            if exact.is_some() && exact == result.start(is_signed) && !self.chance(3) {
                flags += flag;
            }
        }
        let (opcode, operands) = text(&index.name);
        result.name = pure!(self, "{opcode}{flags} i{} {operands}", index.bits);
        result
    }

    /// Adds a constant or one of the kernel's arguments.
    pub fn displace(&mut self, index: Index) -> Index {
        let (ty, bias) = (Type::int(index.bits), self.rng.usize(..4));
        let known = i128::from(self.plan.biases[bias]);
        let (name, amount) = match self.rng.u8(..5) {
            0 | 1 if index.bits == 32 => (format!("%k{bias}"), known),
            0 | 1 => (pure!(self, "{} i32 %k{bias} to {ty}", if index.bits > 32 { "sext" } else { "trunc" }), known),
            choice => {
                // Often one that brings the index back to where it began.
                let amount = if choice == 2 { near_limit(&mut self.rng) } else { self.rng.i128(-2..3) - index.first };
                (ty.integer(amount), amount)
            }
        };
        self.add(index, &name, amount)
    }

    /// Adds the value `name`, which is known to be `amount`.
    pub fn add(&mut self, index: Index, name: &str, amount: i128) -> Index {
        self.apply(
            index,
            |value| ("add", format!("{value}, {name}")),
            amount,
            |first, step, amount| (first + amount, step),
        )
    }

    /// Extends an index to `bits` in a way that keeps its range in one piece.
    fn extend(&mut self, index: Index, bits: u32) -> Index {
        let is_signed = index.start(false).is_none() || (index.start(true).is_some() && self.rng.bool());
        let first = index.start(is_signed).unwrap_or(0);
        let opcode = if is_signed {
            "sext"
        } else if index.start(true) == Some(first) && self.rng.bool() {
            "zext nneg"
        } else {
            "zext"
        };
        Index { name: pure!(self, "{opcode} i{} {} to i{bits}", index.bits, index.name), bits, first, ..index }
    }

    /// Adds `scale * n` bytes to a pointer, for an index that is `n`, and some constant as well.
    fn advance(&mut self, pointer: Pointer, mut index: Index, mut scale: i128, may_reverse: bool) -> Pointer {
        for _ in 0..self.pick(&[0, 0, 1, 2, 3, 4]) {
            let (factor, fits) = (1 << self.rng.u32(..=scale.trailing_zeros()), index.bits >= 32);
            index = match self.rng.u8(..8) {
                0 | 1 if fits => {
                    scale /= factor;
                    let (opcode, operand) =
                        if self.rng.bool() { ("mul", factor) } else { ("shl", factor.ilog2().into()) };
                    self.apply(
                        index,
                        |value| (opcode, format!("{value}, {operand}")),
                        factor,
                        |first, step, factor| (first * factor, step * factor),
                    )
                }
                2 if may_reverse => {
                    let from = self.pick(&[0, 1, 31, 124]);
                    self.apply(
                        index,
                        |value| ("sub", format!("{from}, {value}")),
                        from,
                        |first, step, from| (from - first, -step),
                    )
                }
                3 if index.bits < 64 => {
                    let bits = if index.bits < 32 { self.pick(&[32, 64]) } else { 64 };
                    self.extend(index, bits)
                }
                _ => self.displace(index),
            };
        }
        if index.bits < 64 && (index.start(true).is_none() || self.chance(2)) {
            index = self.extend(index, 64);
        }
        let start = index.start(true).unwrap_or(0) * scale;
        let end = start + index.step * index.last * scale;
        self.offset(
            pointer,
            &format!("[{scale} x i8]"),
            &format!("i{} {}", index.bits, index.name),
            start.min(end),
            start.max(end),
        )
    }

    fn offset(&mut self, pointer: Pointer, element: &str, index: &str, least: i128, most: i128) -> Pointer {
        let (low, high) = (pointer.low + least, pointer.high + most);
        let is_inside = pointer.is_inside && low >= 0 && high <= pointer.object_bytes;
        let flags = if is_inside {
            self.pick(&["", "inbounds ", "inbounds ", if least >= 0 { "inbounds nuw " } else { "nusw " }])
        } else {
            ""
        };
        let name = pure!(self, "getelementptr {flags}{element}, {} {}, {index}", pointer.ty, pointer.name);
        Pointer { name, low, high, is_inside, ..pointer }
    }

    fn constant_offset(&mut self, pointer: Pointer, bytes: i128) -> Pointer {
        if bytes == 0 { pointer } else { self.offset(pointer, "i8", &format!("i64 {bytes}"), bytes, bytes) }
    }

    /// Sometimes a loop's counter, which is at most 3.
    fn loop_counter(&mut self) -> Option<(Type, String)> {
        let (choice, variables) = (self.rng.usize(..4), self.function.variables.iter().zip(&self.values));
        variables
            .filter(|(variable, _)| variable.is_counter)
            .map(|(variable, value)| (variable.ty, value.clone()))
            .nth(choice)
    }

    /// The generic address of one of the thread's slots.
    pub fn slot_pointer(&mut self) -> String {
        let (ty, base, thread) = match self.rng.u8(..3) {
            0 => return "%private".into(),
            1 => ("ptr addrspace(1)", "%slots", "%gid"),
            _ => ("ptr addrspace(3)", "@shared", "%tid"),
        };
        let slot = pure!(self, "getelementptr inbounds [{SLOT} x i8], {ty} {base}, i32 {thread}");
        pure!(self, "addrspacecast {ty} {slot} to ptr")
    }

    /// A typed pointer to `size` bytes that are the thread's own, or else read-only. It is a multiple of `align`.
    pub fn address(&mut self, size: u32, align: u32, is_own: bool, may_be_private: bool) -> String {
        let threads = i128::from(self.plan.threads);
        let (ty, name, room, thread) = match (is_own, self.rng.u8(..if may_be_private { 6 } else { 4 })) {
            (false, 0) => ("ptr addrspace(4)", "@table".into(), TABLE_BYTES, None),
            (false, _) => ("ptr addrspace(1)", "%in".into(), INPUT_BYTES, None),
            (true, 0 | 1) => {
                ("ptr addrspace(1)", "%slots".into(), SLOT, Some(("%gid", threads * i128::from(self.plan.groups))))
            }
            (true, 2 | 3) => ("ptr addrspace(3)", "@shared".into(), SLOT, Some(("%tid", threads))),
            (true, 4) if self.is_amd && self.is_kernel() => ("ptr addrspace(5)", "%array".into(), SLOT, None),
            (true, 4) => ("ptr", "%private".into(), SLOT, None),
            (true, _) => ("ptr", self.value(Type::POINTER, 1), SLOT, None),
        };
        let (size, align, room) = (i128::from(size), i128::from(align), i128::from(room));
        let mut pointer = Pointer {
            ty,
            name,
            low: 0,
            high: 0,
            object_bytes: room * thread.map_or(1, |thread| thread.1),
            is_inside: true,
        };
        if ty != "ptr" && self.chance(5) {
            pointer = Pointer { ty: "ptr", name: pure!(self, "addrspacecast {ty} {} to ptr", pointer.name), ..pointer };
        }
        let scale = align << self.rng.u32(..2);
        let mut last = if self.chance(4) {
            0
        } else {
            ((1 << ((room - size) / scale + 1).ilog2()) - 1).min(self.pick(&[1, 3, 15, 63]))
        };
        let has_room = |induction: &&Index| induction.step.abs() * induction.last * scale <= room - size;
        let mut inductions: Vec<_> = self.inductions.iter().filter(has_room).cloned().collect();
        inductions.retain(|_| !self.chance(5));
        let mut steps = [0, 1, 2];
        self.rng.shuffle(&mut steps);
        for step in steps {
            pointer = match (step, thread) {
                (0, Some((name, count))) => self.advance(
                    pointer,
                    Index { name: name.into(), bits: 32, first: 0, step: 1, last: count - 1 },
                    SLOT.into(),
                    false,
                ),
                (1, _) if let Some(induction) = inductions.pop() => {
                    last = induction.step.abs() * induction.last;
                    self.advance(pointer, induction, scale, true)
                }
                (1, _)
                    if last >= 3
                        && let Some((ty, name)) = self.loop_counter() =>
                {
                    last = 3;
                    self.advance(pointer, Index { name, bits: ty.bits(), first: 0, step: 1, last }, scale, true)
                }
                (1, _) if last > 0 => {
                    let ty = Type::int(self.pick(&[8, 16, 32, 32, 32, 32, 64, 64]));
                    let value = self.value(ty, 0);
                    let index = Index {
                        name: pure!(self, "and {ty} {value}, {last}"),
                        bits: ty.bits(),
                        first: 0,
                        step: 1,
                        last,
                    };
                    self.advance(pointer, index, scale, true)
                }
                (2, _) if ty == "ptr addrspace(1)" && self.chance(16) => {
                    let address = pure!(self, "ptrtoint {} {} to i64", pointer.ty, pointer.name);
                    Pointer {
                        name: pure!(self, "inttoptr i64 {address} to {}", pointer.ty),
                        is_inside: false,
                        ..pointer
                    }
                }
                (2, _) if self.chance(3) => {
                    let bytes = near_limit(&mut self.rng);
                    self.constant_offset(pointer, bytes)
                }
                _ => pointer,
            };
        }
        let slack = room - size - last * scale;
        let wanted = if self.rng.bool() { self.rng.i128(0..=slack) } else { near_limit(&mut self.rng).clamp(0, slack) };
        let bytes = wanted / align * align - pointer.low;
        let Pointer { ty, name, .. } = self.constant_offset(pointer, bytes);
        format!("{ty} {name}")
    }
}
