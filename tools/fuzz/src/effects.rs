//! Statements: assignments, accesses to memory, calls, and exchanges between threads. None of them races.

use crate::plan::Statement;
use crate::types::{Element, Type};
use crate::writer::{CONTEXT, SLOT, Writer, effect, pure};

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
        for parameter in &callee.variables[..callee.parameters] {
            arguments += &format!(", {} {}", parameter.ty, self.value(parameter.ty, 1));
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

    fn barrier(&mut self) {
        if self.is_amd {
            effect!(self, "fence syncscope(\"workgroup\") release");
            self.intrinsic("void", "amdgcn.s.barrier", &[]);
            effect!(self, "fence syncscope(\"workgroup\") acquire");
        } else {
            self.intrinsic("void", "nvvm.barrier.cta.sync.aligned.all", &[("i32", "0")]);
        }
    }

    /// A value from another thread: through one of its slots, or from a lane of a full warp.
    fn exchange(&mut self, ty: Type, depth: u32) -> String {
        let (other, is_full) = (self.value(Type::I32, depth), self.plan.threads.is_multiple_of(64));
        if !is_full || ty.lanes > 1 || ty.is_float() || self.chance(3) {
            let other = if self.rng.bool() { other } else { "%k0".into() };
            let (mut other, (space, base)) =
                (pure!(self, "urem i32 {other}, {}", self.plan.threads), self.pick(&[(3, "@shared"), (1, "%slots")]));
            if space == 1 {
                other = pure!(self, "add i32 {other}, %first");
            }
            let address =
                pure!(self, "getelementptr inbounds [{SLOT} x i8], ptr addrspace({space}) {base}, i32 {other}");
            self.barrier();
            let value = self.load(ty, &format!("ptr addrspace({space}) {address}"), 16, "");
            self.barrier();
            return value;
        }
        let (value, holds, all) = (self.value(Type::I32, depth), self.value(Type::I1, depth), ("i32", "-1"));
        let (result, from) = match (self.is_amd, self.rng.u8(..3)) {
            (true, 0) => (self.intrinsic("i64", "amdgcn.ballot.i64", &[("i1", &holds)]), Type::I64),
            (true, 1) => (self.intrinsic("i32", "amdgcn.readfirstlane.i32", &[("i32", &value)]), Type::I32),
            (true, _) => (self.intrinsic("i32", "amdgcn.ds.bpermute", &[("i32", &other), ("i32", &value)]), Type::I32),
            (false, 0) => (self.intrinsic("i32", "nvvm.vote.ballot.sync", &[all, ("i1", &holds)]), Type::I32),
            (false, _) => {
                let mode = self.pick(&["idx", "bfly", "down"]);
                (
                    self.intrinsic(
                        "i32",
                        &format!("nvvm.shfl.sync.{mode}.i32"),
                        &[all, ("i32", &value), ("i32", &other), ("i32", "31")],
                    ),
                    Type::I32,
                )
            }
        };
        self.resize(&result, from, ty)
    }

    /// Writes a statement, and gives the new value of its target, which has the type `ty`, if it assigns one.
    pub fn statement(&mut self, ty: Type, Statement { depth, target, is_converged, .. }: Statement) -> Option<String> {
        let (is_integer, kind) =
            (matches!(ty, Type { element: Element::Int(_), lanes: 1 }), if self.chance(16) { "volatile " } else { "" });
        let (align, may_vary) = (self.alignment(ty), !self.is_uniform);
        match self.rng.u8(..32) {
            _ if ty.element == Element::Pointer => return Some(self.value(ty, depth)),
            0..=5 => {
                let is_own = may_vary && !self.chance(3);
                let address = self.address(ty.bytes(), align, is_own, true);
                return Some(self.load(ty, &address, align, if is_own { kind } else { "" }));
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
            17 | 18 if is_converged && may_vary => return Some(self.exchange(ty, depth)),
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
