//! Statements: assignments, accesses to memory, and calls. None of them races.

use crate::plan::Statement;
use crate::types::{Element, Type};
use crate::writer::{CONTEXT, INPUT_BYTES, SLOT, Writer, effect, pure};

impl Writer<'_> {
    /// Loads from a typed pointer. A type that leaves bits of its bytes unspecified is read as a wider one.
    pub fn load(&mut self, ty: Type, address: &str, align: u32, kind: &str) -> String {
        if !ty.bits().is_multiple_of(8) {
            let wide = ty.with(Element::Int(ty.bits().next_multiple_of(8)));
            let value = self.load(wide, address, align, kind);
            return self.resize(&value, wide, ty);
        }
        let value = pure!(self, "load {kind}{ty}, {address}, align {align}");
        self.without_nan(ty, &value)
    }

    pub fn store(&mut self, ty: Type, value: &str, address: &str, align: u32, kind: &str) {
        let stored = if ty.is_float() { ty } else { ty.with(Element::Int(ty.bits().next_multiple_of(8))) };
        let value = if ty.is_float() { self.without_nan(ty, value) } else { self.resize(value, ty, stored) };
        effect!(self, "store {kind}{stored} {value}, {address}, align {}", align.min(16));
    }

    fn alignment(&mut self, ty: Type) -> u32 {
        let natural = ty.bytes().next_power_of_two().min(16);
        if self.chance(4) { self.pick(&[1, 2, 4, 8, 16]) } else { natural }
    }

    /// Several accesses next to each other, which a compiler may merge. Gives what the loads add up to.
    fn neighbours(&mut self, ty: Type, depth: u32, stores: bool) -> Option<String> {
        let (size, align) = (ty.bytes(), self.pick(&[1, 4, 8, 16, 16]));
        // A loop that steps by one element meets what its last round loaded or stored.
        let align =
            if !self.inductions.is_empty() && size.is_power_of_two() && self.rng.bool() { size.min(16) } else { align };
        let count = self.rng.u32(2..=4).min(SLOT / size);
        let is_own = stores || self.rng.bool();
        let (base, mut sum) = (self.address(size * count, align, is_own, true), None);
        let mut order: Vec<_> = (0..count).collect();
        self.rng.shuffle(&mut order);
        for offset in order.into_iter().map(|index| index * size) {
            let name = pure!(self, "getelementptr inbounds i8, {base}, i32 {offset}");
            let (address, align) =
                (format!("{} {name}", &base[..base.rfind(' ')?]), 1 << (align | offset).trailing_zeros());
            if is_own && stores != self.chance(5) {
                let value = self.value(ty, depth / 2);
                self.store(ty, &value, &address, align, "");
            } else {
                let value = self.load(ty, &address, align, "");
                sum = Some(sum.map_or(value.clone(), |sum| {
                    pure!(self, "{} {ty} {sum}, {value}", if ty.is_float() { "fsub" } else { "sub" })
                }));
            }
        }
        sum
    }

    fn block_copy(&mut self) -> Option<String> {
        let (size, align) = (self.pick(&[1, 3, 4, 7, 8, 12, 16, 24, 31, 32, 48]), self.pick(&[1, 2, 4, 8, 16]));
        let (to, name) = (self.address(size, align, true, true), self.pick(&["memset", "memcpy", "memmove"]));
        let from = if name == "memset" {
            format!("i8 {}", self.value(Type::int(8), 0))
        } else {
            self.address(size, align, name == "memmove", true)
        };
        let length = if self.chance(4) { self.value(Type::I32, 0) } else { "-1".into() };
        let length = if length == "-1" { size.to_string() } else { pure!(self, "and i32 {length}, {size}") };
        let (to, from) = (to.rsplit_once(' ')?, from.rsplit_once(' ')?);
        let space = |ty: &str| format!(".p{}", ty.chars().find(char::is_ascii_digit).unwrap_or('0'));
        let suffix = space(to.0) + &if name == "memset" { String::new() } else { space(from.0) };
        self.intrinsic("void", &format!("{name}{suffix}.i32"), &[to, from, ("i32", &length), ("i1", "false")]);
        None
    }

    /// An atomic on the thread's own memory, whose result is therefore known.
    fn atomic(&mut self, wanted: Type, depth: u32) -> String {
        let ty = Type::int(self.pick(&[8, 16, 32, 32, 32, 64]));
        let (address, value) = (self.address(ty.bytes(), ty.bytes(), true, false), self.value(ty, depth));
        let ordering = self.pick(&["monotonic", "monotonic", "acquire", "seq_cst"]);
        let old = if self.chance(4) {
            let expected = if self.rng.bool() { self.load(ty, &address, ty.bytes(), "") } else { self.value(ty, 0) };
            let pair =
                self.line(format!("cmpxchg {address}, {ty} {expected}, {ty} {value} {ordering} monotonic"), true, true);
            pure!(self, "extractvalue {{ {ty}, i1 }} {pair}, 0")
        } else {
            let kind = self.pick(&[
                "xchg",
                "add",
                "sub",
                "and",
                "nand",
                "or",
                "xor",
                "max",
                "min",
                "umax",
                "umin",
                "uinc_wrap",
                "udec_wrap",
            ]);
            self.line(format!("atomicrmw {kind} {address}, {ty} {value} {ordering}"), true, true)
        };
        self.resize(&old, ty, wanted)
    }

    /// An atomic that all threads contend for. Each kind has places of its own, so the order does not matter.
    fn contended_atomic(&mut self, depth: u32) {
        const KINDS: [&str; 8] = ["add", "sub", "and", "or", "xor", "max", "min", "umax"];
        let (kind, ty) = (self.rng.usize(..KINDS.len()), self.pick(&[Type::I32, Type::I64]));
        let (value, place) =
            (self.value(ty, depth), if self.rng.bool() { "0".into() } else { self.value(Type::I32, 0) });
        let place = pure!(self, "and i32 {place}, {}", u8::from(ty == Type::I32));
        let base = pure!(
            self,
            "getelementptr inbounds i8, ptr addrspace(1) %counters, i32 {}",
            16 * kind + if ty == Type::I32 { 0 } else { 8 }
        );
        let address = pure!(self, "getelementptr inbounds i32, ptr addrspace(1) {base}, i32 {place}");
        self.line(format!("atomicrmw {} ptr addrspace(1) {address}, {ty} {value} monotonic", KINDS[kind]), true, true);
    }

    fn call(&mut self, wanted: Type) -> Option<String> {
        let index = self.rng.usize(..self.index);
        let (callee, mut arguments) = (&self.plan.functions[index], String::from(CONTEXT));
        let (record, mut packed) = (callee.record(), "poison".to_owned());
        for (field, parameter) in callee.variables[..callee.parameters].iter().enumerate() {
            let value = format!("{} {}", parameter.ty, self.value(parameter.ty, 1));
            packed = pure!(self, "insertvalue {record} {packed}, {value}, {field}");
            arguments += &format!(", {value}");
        }
        if callee.takes_record {
            arguments = format!("{CONTEXT}, {record} {packed}");
        }
        let mut target = format!("@f{index}");
        if self.chance(4) {
            // The launch never makes this null, but the compiler cannot know.
            let is_real = pure!(self, "icmp ne i32 {}, 12345", self.pick(&["%k0", "%gid"]));
            target = pure!(self, "select i1 {is_real}, ptr {target}, ptr null");
        }
        let ty = callee.variables[0].ty;
        let result = self.line(format!("call {ty} {target}({arguments})"), true, true);
        if ty == wanted {
            return Some(result);
        }
        let address = self.address(ty.bytes(), 1, true, true);
        self.store(ty, &result, &address, 1, "");
        None
    }

    /// A load from the input or a store to the thread's slot through a buffer resource. Some lanes are out of range.
    fn buffer_access(&mut self, ty: Type, depth: u32, stores: bool) -> Option<String> {
        let (base, bytes) =
            if stores { ("%slots", self.plan.threads * self.plan.groups * SLOT) } else { ("%in", INPUT_BYTES) };
        let (size, text, bytes) = (ty.bytes(), ty.to_string(), bytes.to_string());
        let resource = self.intrinsic(
            "ptr addrspace(8)",
            "amdgcn.make.buffer.rsrc.p8.p1",
            &[("ptr addrspace(1)", base), ("i16", "0"), ("i64", &bytes), ("i32", "159744")],
        );
        let (is_masked, constant) = (
            self.value(Type::I1, depth),
            if stores { self.rng.u32(..SLOT / size) * size } else { self.pick(&[0, 16, 4080, 4096, 4112]) },
        );
        let offset = pure!(self, "mul nuw nsw i32 %gid, {}", if stores { SLOT } else { size });
        let offset = pure!(self, "add nuw nsw i32 {offset}, {constant}");
        let offset =
            if self.rng.bool() { offset } else { pure!(self, "select i1 {is_masked}, i32 -2147483648, i32 {offset}") };
        let place = [
            ("ptr addrspace(8)", resource.as_str()),
            ("i32", &offset),
            ("i32", if stores { "0" } else { self.pick(&["0", "64", "4096"]) }),
            ("i32", "0"),
        ];
        if !stores {
            let value = self.intrinsic(&text, &format!("amdgcn.raw.ptr.buffer.load.{}", ty.mangled()), &place);
            return Some(self.without_nan(ty, &value));
        }
        let value = self.value(ty, depth);
        let value = self.without_nan(ty, &value);
        self.intrinsic(
            "void",
            &format!("amdgcn.raw.ptr.buffer.store.{}", ty.mangled()),
            &[&[(text.as_str(), value.as_str())], &place[..]].concat(),
        );
        None
    }

    /// Reads or writes an element of an array on the stack, whose address never escapes.
    fn array_access(&mut self, wanted: Type, depth: u32) -> Option<String> {
        let (ty, length, pointer) = (self.function.array.0, self.function.array.1, self.stack_pointer());
        let index = if self.rng.bool() { self.value(Type::I32, depth / 2) } else { self.rng.u32(..length).to_string() };
        let index = pure!(self, "urem i32 {index}, {length}");
        let address = pure!(self, "getelementptr inbounds [{length} x {ty}], {pointer} %elements, i32 0, i32 {index}");
        if self.rng.bool() && wanted.lanes == 1 && !wanted.is_float() {
            let value = pure!(self, "load {ty}, {pointer} {address}");
            return Some(self.resize(&value, ty, wanted));
        }
        let value = self.value(ty, depth);
        effect!(self, "store {ty} {value}, {pointer} {address}");
        None
    }

    /// A float atomic on the thread's own memory, which first gets a whole number so that no denormal is involved.
    fn float_atomic(&mut self, ty: Type, depth: u32) -> String {
        let (address, kind) = (
            self.address(ty.bytes(), ty.bytes(), true, false),
            self.pick(&["fadd", "fadd", "fsub", "fmax", "fmin", "xchg"]),
        );
        let [first, second] = [(); 2].map(|()| {
            let whole = self.value(Type::int(8), depth);
            pure!(self, "sitofp i8 {whole} to {ty}")
        });
        effect!(self, "store {ty} {first}, {address}, align {}", ty.bytes());
        self.line(
            format!(
                "atomicrmw {kind} {address}, {ty} {second} syncscope(\"{}\") monotonic",
                if self.is_amd { "agent" } else { "device" }
            ),
            true,
            true,
        )
    }

    /// Writes a statement, and gives the new value of its target, which has the type `ty`, if it assigns one.
    pub fn statement(&mut self, ty: Type, statement: Statement) -> Option<String> {
        let Statement { depth, target, is_converged, .. } = statement;
        if self.plan.is_elaborate && ty != Type::POINTER && self.inductions.len() < 2 && self.chance(12) {
            return Some(self.counted_loop(ty, statement));
        }
        let (is_integer, kind) =
            (matches!(ty, Type { element: Element::Int(_), lanes: 1 }), if self.chance(16) { "volatile " } else { "" });
        let (align, may_vary) = (self.alignment(ty), !self.is_uniform);
        // The first kinds are accesses, which is what loops are mostly about.
        let kinds = if self.inductions.is_empty() || self.chance(3) { 32 } else { 12 };
        match self.rng.u8(..kinds) {
            _ if ty.element == Element::Pointer => return Some(self.value(ty, depth)),
            0..=5 => {
                let is_own = may_vary && !self.chance(3);
                let address = self.address(ty.bytes(), align, is_own, true);
                return Some(self.load(ty, &address, align, if is_own { kind } else { "" }));
            }
            6 | 7 if !self.inductions.is_empty() && may_vary => {
                let address = self.address(ty.bytes(), align, true, true);
                let (old, value) = (self.load(ty, &address, align, ""), self.value(ty, 0));
                let new = pure!(self, "{} {ty} {old}, {value}", if ty.is_float() { "fadd" } else { "add" });
                self.store(ty, &new, &address, align, "");
            }
            6..=9 => {
                let (value, address) = (self.value(ty, depth), self.address(ty.bytes(), align, true, true));
                self.store(ty, &value, &address, align, kind);
            }
            choice @ (10 | 11) if may_vary => return self.neighbours(ty, depth, choice == 10),
            12 => return self.block_copy(),
            13 if is_integer && may_vary => return Some(self.atomic(ty, depth)),
            14 if self.is_kernel() => self.contended_atomic(depth),
            15 | 16 if self.index > 0 && may_vary => return self.call(ty),
            13 if ty.is_float() && ty.lanes == 1 && may_vary => return Some(self.float_atomic(ty, depth)),
            choice @ 17..=24 if is_converged && may_vary && (choice < 20 || ty == Type::ACCUMULATOR) => {
                return Some(self.exchange(ty, &self.values[target].clone(), depth));
            }
            26 if self.is_amd
                && may_vary
                && ty.bits() >= 16
                && matches!(ty.bits() * ty.lanes, 16 | 32 | 64 | 128)
                && ty.bits() <= 64 =>
            {
                let stores = self.rng.bool();
                return self.buffer_access(ty, depth, stores);
            }
            27 | 28 => return self.array_access(ty, depth),
            // Keeping the old value in play makes earlier statements matter.
            19..=25 if !ty.is_float() => {
                let (value, opcode) = (self.value(ty, depth), self.pick(&["add", "xor", "sub"]));
                return Some(pure!(self, "{opcode} {ty} {}, {value}", self.values[target]));
            }
            _ => return Some(self.value(ty, depth)),
        }
        None
    }
}
