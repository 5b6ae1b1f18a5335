//! Random expressions whose every bit is specified. A NaN's own bits are never observed.

use crate::plan::near_limit;
use crate::types::{Element, Type};
use crate::writer::{Writer, pure};

const INT_PREDICATES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"];

impl Writer<'_> {
    /// A value of any type, made of at most `depth` levels of operations.
    pub fn value(&mut self, ty: Type, depth: u32) -> String {
        // Each operand has a seed of its own, so that making one shallower leaves the others as they are.
        let (own, rest) = (self.rng.fork(), self.rng.fork());
        self.rng = own;
        let value = match ty.element {
            _ if depth == 0 || self.chance(8) => self.leaf(ty),
            _ if self.chance(8) => {
                let condition = if self.chance(3) { Type::I1 } else { ty.with(Element::Int(1)) };
                let [test, a, b] = [condition, ty, ty].map(|ty| self.value(ty, depth - 1));
                pure!(self, "select {condition} {test}, {ty} {a}, {ty} {b}")
            }
            Element::Pointer => self.slot_pointer(),
            _ if ty.fills_bytes() && self.chance(if ty.lanes > 1 { 3 } else { 10 }) => self.reshaped(ty, depth - 1),
            Element::Int(1) => self.condition(ty, depth - 1),
            Element::Int(_) => self.integer(ty, depth - 1),
            _ => self.float(ty, depth - 1),
        };
        if value.starts_with('%') {
            self.recent.push((ty, value.clone(), self.is_uniform));
        }
        self.rng = rest;
        value
    }

    /// A variable, a value that the block has computed, or a constant.
    fn leaf(&mut self, ty: Type) -> String {
        let (choice, variables) = (self.rng.u64(..), self.function.variables.iter().zip(&self.values));
        let variables = variables.map(|(variable, value)| (variable.ty, value, variable.is_uniform));
        let recent = self
            .recent
            .iter()
            .map(|(ty, value, is_uniform)| (*ty, value, *is_uniform))
            .filter(|_| choice.is_multiple_of(4));
        let usable: Vec<_> = variables.chain(recent).filter(|value| value.2 || !self.is_uniform).collect();
        let choose = |wanted: &dyn Fn(Type) -> bool| {
            let options: Vec<_> = usable.iter().filter(|value| wanted(value.0)).collect();
            options.get((choice >> 8) as usize % options.len().max(1)).map(|value| (value.0, value.1.clone()))
        };
        let is_integer = |ty: Type| matches!(ty, Type { element: Element::Int(_), lanes: 1 });
        match (choose(&|other| other == ty), choose(&is_integer)) {
            _ if ty.element != Element::Pointer && self.chance(6) => self.constant(ty),
            (Some((_, value)), _) => value,
            (None, Some((from, value))) if is_integer(ty) && !self.chance(4) => self.resize(&value, from, ty),
            _ => self.fresh(ty),
        }
    }

    /// A value from the launch.
    pub fn fresh(&mut self, ty: Type) -> String {
        match ty.element {
            Element::Pointer => self.slot_pointer(),
            Element::Int(_) if ty.lanes == 1 && self.chance(4) => {
                let names =
                    if self.is_uniform { ["%k0", "%k1", "%k2", "%k3"] } else { ["%tid", "%tid", "%gid", "%k0"] };
                let name = self.pick(&names);
                self.resize(name, Type::I32, ty)
            }
            _ => {
                let (index, first) = (if self.is_uniform { "0" } else { "%gid" }, self.rng.u32(..64) * 32);
                let stride = (ty.bits().next_power_of_two() * ty.lanes.next_power_of_two()).div_ceil(8).min(64);
                let base = pure!(self, "getelementptr inbounds [{stride} x i8], ptr addrspace(1) %in, i32 {index}");
                let address = pure!(self, "getelementptr inbounds i8, ptr addrspace(1) {base}, i64 {first}");
                self.load(ty, &format!("ptr addrspace(1) {address}"), stride.min(16), "")
            }
        }
    }

    pub fn constant(&mut self, ty: Type) -> String {
        if ty.lanes > 1 && self.rng.bool() {
            let lanes: Vec<_> =
                (0..ty.lanes).map(|_| format!("{} {}", ty.scalar(), self.constant(ty.scalar()))).collect();
            return format!("<{}>", lanes.join(", "));
        }
        if ty.is_float() {
            let value = self.pick(&[0.0, 0.5, 1.0, 1.0, 2.0, 3.0, 4.0, 0.15625, 255.0, 32768.0, f64::INFINITY])
                * self.pick(&[1.0, -1.0]);
            return ty.splat(format!("0x{:016X}", f64::to_bits(value)));
        }
        let power = 1 << self.rng.u32(..ty.bits());
        ty.integer(match self.rng.u8(..10) {
            0..=2 => self.rng.i128(-2..8),
            3 => self.rng.i128(-20..70),
            4 => power,
            5 => i128::wrapping_sub(power, 1),
            6 => i128::wrapping_neg(power),
            7 => (1i128 << (ty.bits() - 1)).wrapping_sub(self.rng.i128(0..2)),
            8 => near_limit(&mut self.rng),
            _ => self.rng.i128(..),
        })
    }

    pub fn resize(&mut self, value: &str, from: Type, to: Type) -> String {
        let extension = self.pick(&["zext", "sext"]);
        if from == to {
            value.into()
        } else {
            pure!(self, "{} {from} {value} to {to}", if from.bits() > to.bits() { "trunc" } else { extension })
        }
    }

    /// The value with any NaN replaced, for where its bits show.
    pub fn without_nan(&mut self, ty: Type, value: &str) -> String {
        if !ty.is_float() {
            return value.into();
        }
        let is_nan = pure!(self, "fcmp uno {ty} {value}, zeroinitializer");
        pure!(self, "select {} {is_nan}, {ty} {}, {ty} {value}", ty.with(Element::Int(1)), ty.splat("7.0"))
    }

    /// Calls an intrinsic whose operands and result all have one type.
    fn overloaded(&mut self, ty: Type, name: &str, operands: &[String]) -> String {
        let text = ty.to_string();
        let mut arguments: Vec<_> = operands.iter().map(|operand| (text.as_str(), operand.as_str())).collect();
        arguments.extend(matches!(name, "abs" | "ctlz" | "cttz").then_some(("i1", "false")));
        self.intrinsic(&text, &format!("{name}.{}", ty.mangled()), &arguments)
    }

    /// Two operands, of which the second is often a constant.
    fn operands(&mut self, ty: Type, depth: u32) -> [String; 2] {
        [self.value(ty, depth), if self.chance(3) { self.constant(ty) } else { self.value(ty, depth) }]
    }

    /// An element type to convert from. Vectors keep to whole bytes.
    fn other_int(&mut self, ty: Type) -> Type {
        let other = ty.with(Element::random_int(&mut self.rng));
        if ty.lanes == 1 || (other.fills_bytes() && other.bits() <= 64) { other } else { ty.with(Element::Int(32)) }
    }

    fn condition(&mut self, ty: Type, depth: u32) -> String {
        match self.rng.u8(..10) {
            0..=2 => {
                let (opcode, [a, b]) = (
                    self.pick(&["and", "or", "xor", "and", "or", "add", "icmp eq", "icmp ult"]),
                    self.operands(ty, depth),
                );
                pure!(self, "{opcode} {ty} {a}, {b}")
            }
            3 => {
                let from = ty.with(Element::random_float(&mut self.rng));
                let (predicate, [a, b]) = (self.pick(&FLOAT_PREDICATES), self.operands(from, depth));
                if self.chance(6) {
                    let classes = (self.rng.u32(..256) << 2 | self.pick(&[0, 3])).to_string();
                    return self.intrinsic(
                        &ty.to_string(),
                        &format!("is.fpclass.{}", from.mangled()),
                        &[(&from.to_string(), &a), ("i32", &classes)],
                    );
                }
                pure!(self, "fcmp {predicate} {from} {a}, {b}")
            }
            4 => {
                let (from, name) = (self.other_int(ty), self.pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]));
                let ([a, b], text, pair) =
                    (self.operands(from, depth), from.to_string(), format!("{{ {from}, {ty} }}"));
                let both = self.intrinsic(
                    &pair,
                    &format!("{name}.with.overflow.{}", from.mangled()),
                    &[(&text, &a), (&text, &b)],
                );
                pure!(self, "extractvalue {pair} {both}, 1")
            }
            5 => {
                let from = self.other_int(ty);
                let value = self.value(from, depth);
                self.resize(&value, from, ty)
            }
            _ => {
                let from = self.other_int(ty);
                let (predicate, [a, b]) = (self.pick(&INT_PREDICATES), self.operands(from, depth));
                pure!(self, "icmp {predicate} {from} {a}, {b}")
            }
        }
    }

    /// An operation on operands of `bits` bits, extended so that it cannot wrap and may say so.
    fn promising(&mut self, ty: Type, depth: u32) -> String {
        let (opcode, is_signed) = (self.pick(&["add", "add", "sub", "mul", "shl"]), self.rng.bool());
        let spare = if matches!(opcode, "mul" | "shl") { ty.bits().div_ceil(2) } else { self.rng.u32(1..ty.bits()) };
        let [a, mut b] = self.operands(ty, depth).map(|operand| {
            pure!(self, "{} {ty} {operand}, {}", if is_signed { "ashr" } else { "lshr" }, ty.integer(spare.into()))
        });
        if opcode == "shl" {
            b = ty.integer(self.rng.u32(..=spare).into());
        }
        pure!(self, "{opcode} {} {ty} {a}, {b}", if is_signed || opcode == "sub" { "nsw" } else { "nuw" })
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let (bits, truth) = (ty.bits(), ty.with(Element::Int(1)));
        match self.rng.u8(..24) {
            0..=7 => {
                let (opcode, [a, b]) =
                    (self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"]), self.operands(ty, depth));
                pure!(self, "{opcode} {ty} {a}, {b}")
            }
            8..=11 => {
                let (opcode, [a, mut amount]) = (self.pick(&["shl", "lshr", "ashr"]), self.operands(ty, depth));
                amount = if self.chance(3) {
                    pure!(self, "and {ty} {amount}, {}", ty.integer((1 << bits.ilog2()) - 1))
                } else {
                    ty.integer(self.rng.u32(..bits).into())
                };
                pure!(self, "{opcode} {ty} {a}, {amount}")
            }
            12 if bits <= 64 || self.chance(4) => {
                let (opcode, [a, b]) = (self.pick(&["sdiv", "udiv", "srem", "urem"]), self.operands(ty, depth));
                let next = pure!(self, "add {ty} {b}, {}", ty.integer(1));
                let is_unsafe = pure!(self, "icmp ult {ty} {next}, {}", ty.integer(2));
                let divisor = pure!(self, "select {truth} {is_unsafe}, {ty} {}, {ty} {b}", ty.integer(3));
                pure!(self, "{opcode} {ty} {a}, {divisor}")
            }
            13 | 14 => self.promising(ty, depth),
            15 | 16 => {
                let name = self.pick(&[
                    "smin", "smax", "umin", "umax", "smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat",
                    "usub.sat",
                ]);
                let operands = self.operands(ty, depth);
                self.overloaded(ty, name, &operands)
            }
            17 => {
                let name = self.pick(&[
                    "abs",
                    "ctlz",
                    "cttz",
                    "ctpop",
                    "bitreverse",
                    if bits % 16 == 0 { "bswap" } else { "abs" },
                ]);
                let operand = self.value(ty, depth);
                self.overloaded(ty, name, &[operand])
            }
            18 => {
                let (name, low, [high, amount]) =
                    (self.pick(&["fshl", "fshr"]), self.value(ty, depth), self.operands(ty, depth));
                self.overloaded(ty, name, &[high, low, amount])
            }
            19 if bits <= 64 => {
                let (from, name) = (ty.with(Element::random_float(&mut self.rng)), self.pick(&["fptosi", "fptoui"]));
                let value = self.value(from, depth);
                if self.rng.bool() {
                    return self.intrinsic(
                        &ty.to_string(),
                        &format!("{name}.sat.{}.{}", ty.mangled(), from.mangled()),
                        &[(&from.to_string(), &value)],
                    );
                }
                let magnitude = self.overloaded(from, "fabs", std::slice::from_ref(&value));
                let limit = 2f64.powi(bits.min(if from.element == Element::Half { 16 } else { 64 }) as i32 - 1);
                let fits =
                    pure!(self, "fcmp olt {from} {magnitude}, {}", from.splat(format!("0x{:016X}", limit.to_bits())));
                let safe = pure!(
                    self,
                    "select {truth} {fits}, {from} {}, {from} zeroinitializer",
                    if name == "fptosi" { value } else { magnitude }
                );
                pure!(self, "{name} {from} {safe} to {ty}")
            }
            _ => {
                let from = if self.chance(5) { truth } else { self.other_int(ty) };
                let value = self.value(from, depth);
                self.resize(&value, from, ty)
            }
        }
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        match self.rng.u8(..16) {
            0..=5 => {
                let (opcode, [a, b]) =
                    (self.pick(&["fadd", "fsub", "fmul", "fadd", "fsub", "fmul", "fdiv"]), self.operands(ty, depth));
                pure!(self, "{opcode} {ty} {a}, {b}")
            }
            6 if self.chance(4) => {
                let power = ty.with(Element::Int(32));
                let (value, exponent) = (self.value(ty, depth), self.value(power, depth));
                self.intrinsic(
                    &ty.to_string(),
                    &format!("ldexp.{}.{}", ty.mangled(), power.mangled()),
                    &[(&ty.to_string(), &value), (&power.to_string(), &exponent)],
                )
            }
            6 => {
                let value = self.value(ty, depth);
                pure!(self, "fneg {ty} {value}")
            }
            7 | 8 => {
                let (name, value) = (
                    self.pick(&["fabs", "fabs", "floor", "ceil", "trunc", "round", "roundeven", "sqrt"]),
                    self.value(ty, depth),
                );
                self.overloaded(ty, name, &[value])
            }
            9 => {
                let ([a, b], c) = (self.operands(ty, depth), self.value(ty, depth));
                self.overloaded(ty, "fma", &[a, b, c])
            }
            10 | 11 => {
                let (name, [a, b]) =
                    (self.pick(&["minnum", "maxnum", "minimum", "maximum", "copysign"]), self.operands(ty, depth));
                let b = if name == "copysign" { self.without_nan(ty, &b) } else { b };
                let result = self.overloaded(ty, name, &[a, b]);
                // These two may give either zero.
                if name.ends_with("num") { pure!(self, "fadd {ty} {result}, zeroinitializer") } else { result }
            }
            12 | 13 => {
                let (from, opcode) = (self.other_int(ty), self.pick(&["sitofp", "uitofp"]));
                let from = if from.bits() > 64 { ty.with(Element::Int(8)) } else { from };
                let value = self.value(from, depth);
                pure!(self, "{opcode} {from} {value} to {ty}")
            }
            _ => {
                let from = ty.with(Element::random_float(&mut self.rng));
                let from = if from.bits() == ty.bits() { ty } else { from };
                let value = self.value(from, depth);
                if from == ty {
                    value
                } else {
                    pure!(self, "{} {from} {value} to {ty}", if from.bits() < ty.bits() { "fpext" } else { "fptrunc" })
                }
            }
        }
    }

    fn lane_index(&mut self, vector: Type) -> String {
        let index =
            if self.chance(3) { self.value(Type::I32, 0) } else { return self.rng.u32(..vector.lanes).to_string() };
        pure!(self, "and i32 {index}, {}", (1 << vector.lanes.ilog2()) - 1)
    }

    /// A value made by moving lanes or bits.
    fn reshaped(&mut self, ty: Type, depth: u32) -> String {
        let other = Type { lanes: self.pick(&[2, 2, 3, 4]), ..ty };
        match self.rng.u8(..5) {
            0 | 1 if (ty.bits() * ty.lanes).is_power_of_two() => {
                let element = ty.with(if self.chance(3) {
                    Element::random_float(&mut self.rng)
                } else {
                    Element::Int(self.pick(&[8, 16, 32, 64]))
                });
                let from = if element.bits() <= ty.bytes() * 8 {
                    Type { lanes: ty.bytes() * 8 / element.bits(), ..element }
                } else {
                    ty
                };
                let value = self.value(from, depth);
                let value = self.without_nan(from, &value);
                let cast = pure!(self, "bitcast {from} {value} to {ty}");
                self.without_nan(ty, &cast)
            }
            2 if ty.lanes == 1 && !ty.is_float() => {
                let (name, value) = (self.pick(&["add", "xor", "smax", "umin"]), self.value(other, depth));
                self.intrinsic(
                    &ty.to_string(),
                    &format!("vector.reduce.{name}.{}", other.mangled()),
                    &[(&other.to_string(), &value)],
                )
            }
            _ if ty.lanes == 1 => {
                let (vector, index) = (self.value(other, depth), self.lane_index(other));
                pure!(self, "extractelement {other} {vector}, i32 {index}")
            }
            3 => {
                let (vector, element, index) =
                    (self.value(ty, depth), self.value(ty.scalar(), depth), self.lane_index(ty));
                pure!(self, "insertelement {ty} {vector}, {} {element}, i32 {index}", ty.scalar())
            }
            _ => {
                let [a, b] = self.operands(other, depth);
                let mask: Vec<_> = (0..ty.lanes).map(|_| format!("i32 {}", self.rng.u32(..2 * other.lanes))).collect();
                pure!(
                    self,
                    "shufflevector {other} {a}, {other} {b}, {} <{}>",
                    ty.with(Element::Int(32)),
                    mask.join(", ")
                )
            }
        }
    }
}
