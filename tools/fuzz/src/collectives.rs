//! Statements that all threads of a block reach together: barriers, exchanges between lanes, and matrix products.

use crate::types::Type;
use crate::writer::{SLOT, Writer, effect, pure};

impl Writer<'_> {
    fn barrier(&mut self) {
        if self.is_amd {
            effect!(self, "fence syncscope(\"workgroup\") release");
            self.intrinsic("void", "amdgcn.s.barrier", &[]);
            effect!(self, "fence syncscope(\"workgroup\") acquire");
        } else {
            self.intrinsic("void", "nvvm.barrier.cta.sync.aligned.all", &[("i32", "0")]);
        }
    }

    /// Reads one of another thread's slots, between two barriers.
    fn through_memory(&mut self, ty: Type, depth: u32) -> String {
        let other = if self.rng.bool() { self.value(Type::I32, depth) } else { "%k0".into() };
        let (mut other, (space, base)) =
            (pure!(self, "urem i32 {other}, {}", self.plan.threads), self.pick(&[(3, "@shared"), (1, "%slots")]));
        if space == 1 {
            other = pure!(self, "add i32 {other}, %first");
        }
        let address = pure!(self, "getelementptr inbounds [{SLOT} x i8], ptr addrspace({space}) {base}, i32 {other}");
        self.barrier();
        let value = self.load(ty, &format!("ptr addrspace({space}) {address}"), 16, "");
        self.barrier();
        value
    }

    /// A chain of integer matrix products onto the old value of a vector of four `i32`, or onto copies of it.
    fn matrix_products(&mut self, ty: Type, old: &str, depth: u32) -> String {
        let (shape, lanes) = self.pick(&[("16x16x32", 4), ("16x16x32", 4), ("32x32x16", 16)]);
        let mask = |lanes: u32, step: u32| {
            (0..lanes).map(|lane| format!("i32 {}", lane * step % (4 * step))).collect::<Vec<_>>().join(", ")
        };
        let (wide, zero) = (Type { lanes, ..ty }.to_string(), ("i32", "0"));
        let mut sum = if lanes == 4 {
            old.into()
        } else {
            pure!(self, "shufflevector {ty} {old}, {ty} poison, {wide} <{}>", mask(lanes, 1))
        };
        for _ in 0..self.rng.u8(1..4) {
            let [a, b] = [(); 2].map(|()| self.value(Type::I64, depth / 2));
            sum = self.intrinsic(
                &wide,
                &format!("amdgcn.mfma.i32.{shape}.i8"),
                &[("i64", &a), ("i64", &b), (&wide, &sum), zero, zero, zero],
            );
        }
        if lanes == 4 { sum } else { pure!(self, "shufflevector {wide} {sum}, {wide} poison, {ty} <{}>", mask(4, 3)) }
    }

    fn across_wave(&mut self, [value, other, holds]: [&str; 3]) -> (String, Type) {
        let (value, lane) = (("i32", value), self.rng.u8(..64).to_string());
        let result = match self.rng.u8(..7) {
            0 => return (self.intrinsic("i64", "amdgcn.ballot.i64", &[("i1", holds)]), Type::I64),
            1 => self.intrinsic("i32", "amdgcn.readfirstlane.i32", &[value]),
            2 => self.intrinsic("i32", "amdgcn.readlane.i32", &[value, ("i32", &lane)]),
            3 => self.intrinsic("i32", "amdgcn.ds.swizzle", &[value, ("i32", "1055")]),
            4 => self.intrinsic("i32", "amdgcn.ds.bpermute", &[("i32", other), value]),
            _ => {
                let control =
                    self.pick(&[0xb1, 0x4e, 0x101, 0x111, 0x114, 0x128, 0x138, 0x140, 0x142, 0x143]).to_string();
                let (old, [rows, banks], bound) = (
                    self.pick(&[other, "0", value.1]),
                    [(); 2].map(|()| self.pick(&["15", "15", "10", "12"])),
                    self.pick(&["true", "false"]),
                );
                self.intrinsic(
                    "i32",
                    "amdgcn.update.dpp.i32",
                    &[("i32", old), value, ("i32", &control), ("i32", rows), ("i32", banks), ("i1", bound)],
                )
            }
        };
        (result, Type::I32)
    }

    fn across_warp(&mut self, [value, other, holds]: [&str; 3]) -> (String, Type) {
        let (all, mode) = (("i32", "-1"), self.pick(&["idx", "bfly", "down", "ballot"]));
        let result = match mode {
            "ballot" => self.intrinsic("i32", "nvvm.vote.ballot.sync", &[all, ("i1", holds)]),
            _ => self.intrinsic(
                "i32",
                &format!("nvvm.shfl.sync.{mode}.i32"),
                &[all, ("i32", value), ("i32", other), ("i32", "31")],
            ),
        };
        (result, Type::I32)
    }

    /// A value from other threads, for a variable that has the value `old`. Only full warps exchange between lanes.
    pub fn exchange(&mut self, ty: Type, old: &str, depth: u32) -> String {
        let is_full = self.plan.threads.is_multiple_of(64);
        if is_full && self.is_amd && ty == Type::ACCUMULATOR {
            return self.matrix_products(ty, old, depth);
        }
        if !is_full || ty.lanes > 1 || ty.is_float() || self.chance(3) {
            return self.through_memory(ty, depth);
        }
        let operands = [Type::I32, Type::I32, Type::I1].map(|ty| self.value(ty, depth));
        let operands = operands.each_ref().map(String::as_str);
        let (mut result, from) = if self.is_amd { self.across_wave(operands) } else { self.across_warp(operands) };
        if from == Type::I32 && self.rng.bool() {
            result = pure!(self, "{} i32 {result}, {}", self.pick(&["add", "and", "sub"]), operands[0]);
        }
        self.resize(&result, from, ty)
    }
}
