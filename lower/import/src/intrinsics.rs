//! LLVM's target-independent intrinsics, as portable ops. Target intrinsics are rows of their dialects.

use smallvec::smallvec;
use stepwell_dialects::arith::{self, Accuracy, FloatPredicate, IntPredicate};
use stepwell_dialects::{Constants, Emit, PointerType, Space, intrinsic, low_mask, math, ptr, sw};
use stepwell_ir::{Align, Build, Context, Opcode, Props, Result, Type, Value, bail};

use crate::Importer;
use crate::calls::Call;
use crate::locals::Values;

#[derive(Clone, Copy)]
pub enum Intrinsic<'a> {
    /// An op of a target's table, with its properties.
    Target(Opcode, u64),
    /// One op that takes the call's first operands, as many as it has.
    Direct(Opcode),
    /// Several ops; this is the name without `llvm.` and the types.
    Expanded(&'a str),
}

/// Whether calls of this intrinsic only inform the optimiser or the debugger.
pub fn is_ignored(name: &str) -> bool {
    const STEMS: [&str; 10] = [
        "lifetime.",
        "dbg.",
        "assume",
        "experimental.noalias.",
        "donothing",
        "sideeffect",
        "prefetch",
        "invariant.end",
        "fake.use",
        "pseudoprobe",
    ];
    name.strip_prefix("llvm.").is_some_and(|name| STEMS.iter().any(|stem| name.starts_with(stem)))
}

fn direct_opcode(stem: &str) -> Option<Opcode> {
    Some(match stem {
        "smin" => arith::MinSI,
        "smax" => arith::MaxSI,
        "umin" => arith::MinUI,
        "umax" => arith::MaxUI,
        "minnum" => arith::MinNumF,
        "maxnum" => arith::MaxNumF,
        "minimum" => arith::MinimumF,
        "maximum" => arith::MaximumF,
        "abs" => math::AbsI,
        "ctlz" => math::Ctlz,
        "cttz" => math::Cttz,
        "ctpop" => math::CtPop,
        "nvvm.fabs" => math::AbsF,
        "fmuladd" => math::Fma,
        "fshl" => sw::FunnelLeft,
        "fshr" => sw::FunnelRight,
        "bswap" => sw::ByteSwap,
        "bitreverse" => sw::BitReverse,
        "sadd.sat" => sw::AddSatS,
        "uadd.sat" => sw::AddSatU,
        "ssub.sat" => sw::SubSatS,
        "usub.sat" => sw::SubSatU,
        "fptosi.sat" => sw::FPToSISat,
        "fptoui.sat" => sw::FPToUISat,
        "canonicalize" => sw::Canonicalize,
        "trap" | "ubsantrap" => sw::Trap,
        "debugtrap" => sw::DebugTrap,
        "readcyclecounter" => sw::CycleCounter,
        "readsteadycounter" => sw::SteadyCounter,
        _ => math::function_named(stem)?,
    })
}

fn reduction_opcode(kind: &str) -> Option<Opcode> {
    Some(match kind {
        "add" => arith::AddI,
        "mul" => arith::MulI,
        "and" => arith::AndI,
        "or" => arith::OrI,
        "xor" => arith::XOrI,
        "fadd" => arith::AddF,
        "fmul" => arith::MulF,
        "fmin" => arith::MinNumF,
        "fmax" => arith::MaxNumF,
        "fminimum" => arith::MinimumF,
        "fmaximum" => arith::MaximumF,
        "smin" | "smax" | "umin" | "umax" => direct_opcode(kind)?,
        _ => return None,
    })
}

impl<'a> Intrinsic<'a> {
    fn named(cx: &Context, name: &'a str) -> Self {
        let mut stem = name.strip_prefix("llvm.").unwrap_or(name);
        while let Some((shorter, _)) = stem.rsplit_once(['.']).filter(|(_, part)| intrinsic::is_type_suffix(part)) {
            stem = shorter;
        }
        let target = || intrinsic::lookup(cx, name).map(|(opcode, props)| Intrinsic::Target(opcode, props));
        direct_opcode(stem).map(Intrinsic::Direct).or_else(target).unwrap_or(Intrinsic::Expanded(stem))
    }
}

impl<'a> Importer<'a> {
    pub(crate) fn classify(&mut self, name: &'a str) -> Intrinsic<'a> {
        *self.intrinsics.entry(name).or_insert_with(|| Intrinsic::named(&self.cx, name))
    }

    pub(crate) fn intrinsic(&mut self, name: &str, intrinsic: Intrinsic<'a>, call: &Call) -> Result<Values> {
        let op = match intrinsic {
            Intrinsic::Target(opcode, props) => self.op(opcode, &call.values, &call.results, props),
            Intrinsic::Direct(opcode) => {
                let operands = &call.values[..call.values.len().min(self.cx.info(opcode).operands.len())];
                self.op(opcode, operands, &call.results, self.fast_props(opcode, call))
            }
            Intrinsic::Expanded(stem) => match self.expand(stem, call) {
                Some(values) if values.iter().map(|&value| self.ty(value)).eq(call.results.iter().copied()) => {
                    return Ok(values);
                }
                _ => bail!(self.loc, "the intrinsic `{name}` is not supported with these types"),
            },
        };
        Ok(self.results_of(op))
    }

    fn fast_props(&self, opcode: Opcode, call: &Call) -> u64 {
        match self.cx.info(opcode).fields {
            [_, _] if opcode == math::Sqrt => Accuracy { fast: call.fast, half_ulps: call.half_ulps }.pack(),
            [field] if field.name == "fastmath" => call.fast.bits().into(),
            _ => 0,
        }
    }

    /// `None` if the intrinsic is unknown, or its operands do not suit it.
    fn expand(&mut self, stem: &str, call: &Call) -> Option<Values> {
        let is_int = |this: &Self, value: Value| this.ty(value).element().is_int();
        let is_float = |this: &Self, value: Value| this.ty(value).element().is_float();
        let result = call.results.first().copied();
        let int_result = result.filter(|ty| ty.element().is_int());
        let value = match (stem, &call.values[..]) {
            ("memcpy" | "memcpy.inline", _) => return self.transfer(sw::MemCopy, call),
            ("masked.load", _) => return self.masked(ptr::MaskedLoad, call),
            ("masked.gather", _) => return self.masked(ptr::Gather, call),
            ("masked.store", _) => return self.masked(ptr::MaskedStore, call),
            ("masked.scatter", _) => return self.masked(ptr::Scatter, call),
            ("memmove", _) => return self.transfer(sw::MemMove, call),
            ("memset" | "memset.inline", _) => return self.transfer(sw::MemSet, call),
            (_, &[lhs, rhs]) if let Some(kind) = stem.strip_suffix(".with.overflow").filter(|_| is_int(self, lhs)) => {
                return self.with_overflow(kind, lhs, rhs);
            }
            (_, operands @ [.., last])
                if let Some(opcode) = stem.strip_prefix("vector.reduce.").and_then(reduction_opcode) =>
            {
                let lanes: Values = (0..self.ty(*last).lanes()?).map(|lane| self.extract(*last, lane)).collect();
                let props = self.fast_props(opcode, call);
                let chain = operands[..operands.len() - 1].iter().copied().chain(lanes);
                chain.reduce(|total, lane| self.emit(opcode, &[total, lane], self.ty(lane), props))?
            }
            (
                "expect" | "expect.with.probability" | "launder.invariant.group" | "strip.invariant.group" | "ssa.copy",
                &[value, ..],
            ) => value,
            ("nvvm.rotate.b64" | "nvvm.rotate.right.b64", &[value, amount]) => {
                let amount = self.resize(amount, Type::I64, false);
                self.apply(
                    if stem.contains("right") { sw::FunnelRight } else { sw::FunnelLeft },
                    &[value, value, amount],
                )
            }
            ("minimumnum" | "maximumnum", &[lhs, rhs]) => {
                // Unlike `minnum`, these must prefer a number to a signalling NaN too.
                let quiet = [lhs, rhs].map(|value| self.apply(sw::Canonicalize, &[value]));
                let opcode = if stem == "minimumnum" { arith::MinNumF } else { arith::MaxNumF };
                self.emit(opcode, &quiet, self.ty(lhs), call.fast.bits().into())
            }
            ("arithmetic.fence", &[value]) => self.build(sw::Freeze { value }),
            ("invariant.start", _) => self.poison(result?),
            ("is.constant", operands) => {
                let is_manifest = operands.iter().all(|&value| self.body.def_as(value, arith::Constant).is_some());
                self.int(Type::I1, is_manifest.into())
            }
            ("allow.runtime.check" | "allow.ubsan.check", _) => self.int(Type::I1, 1),
            ("objectsize", &[_, wants_least, ..]) => {
                self.int(int_result?, self.body.const_bits(wants_least)? as i64 - 1)
            }
            ("__nvvm_reflect" | "nvvm.reflect", &[name]) => {
                let answer = self.reflect(name)?;
                self.int(int_result?, answer)
            }
            ("ptrmask", &[pointer, mask]) if self.ty(pointer).element().is_pointer() && is_int(self, mask) => {
                let address = self.as_integer(pointer);
                let cleared = self.not(mask);
                let cleared = self.resize(cleared, self.ty(address), false);
                let kept = self.not(cleared);
                let masked = self.and(address, kept);
                self.convert(sw::IntToPtr, masked, self.ty(pointer))
            }
            ("scmp" | "ucmp", &[lhs, rhs]) => {
                let (ty, less) = (int_result?, if stem == "scmp" { IntPredicate::Slt } else { IntPredicate::Ult });
                let [above, below] = [less.swapped(), less].map(|predicate| self.compare(predicate, lhs, rhs));
                let [above, below] = [above, below].map(|flag| self.resize(flag, ty, false));
                self.sub(above, below)
            }
            ("lround" | "llround" | "lrint" | "llrint", &[value]) => {
                let whole = self.apply(if stem.ends_with("round") { math::Round } else { math::RoundEven }, &[value]);
                self.convert(arith::FPToSI, whole, result?)
            }
            ("convert.from.fp16", &[bits]) => {
                let half = self.bitcast(bits, Type::F16);
                self.convert(arith::ExtF, half, result?)
            }
            ("convert.to.fp16", &[value]) => {
                let half = self.convert(arith::TruncF, value, Type::F16);
                self.bitcast(half, Type::I16)
            }
            ("exp10", &[exponent]) if is_float(self, exponent) => {
                let ten = self.float(self.ty(exponent), 10.0);
                self.emit(math::PowF, &[ten, exponent], self.ty(ten), call.fast.bits().into())
            }
            ("ldexp", &[value, exponent]) if is_int(self, exponent) => {
                let exponent = self.saturate_to_i32(exponent);
                self.emit(sw::Ldexp, &[value, exponent], self.ty(value), call.fast.bits().into())
            }
            ("frexp", &[value]) => {
                let exponent = self.emit(sw::FrexpExponent, &[value], self.ty(value).with_element(Type::I32), 0);
                return Some(smallvec![
                    self.apply(sw::FrexpFraction, &[value]),
                    self.resize(exponent, *call.results.get(1)?, true)
                ]);
            }
            ("sincos", &[value]) => {
                return Some([math::Sin, math::Cos].into_iter().map(|opcode| self.apply(opcode, &[value])).collect());
            }
            ("is.fpclass", &[value, classes]) => self.is_of_class(value, self.body.const_bits(classes)?)?,
            ("stacksave", []) => {
                let top = self.build_as(Space::PRIVATE.pointer(), sw::StackSave {});
                self.convert(sw::SpaceCast, top, result?)
            }
            ("stackrestore", &[top]) => {
                let top = self.convert(sw::SpaceCast, top, Space::PRIVATE.pointer());
                self.build_op(&[], sw::StackRestore { top });
                return Some(Values::new());
            }
            _ => return None,
        };
        Some(smallvec![value])
    }

    fn saturate_to_i32(&mut self, mut value: Value) -> Value {
        if self.ty(value).element().int_bits() > Some(32) {
            value = self.apply_int(arith::MinSI, value, i32::MAX.into());
            value = self.apply_int(arith::MaxSI, value, i32::MIN.into());
        }
        self.resize(value, self.ty(value).with_element(Type::I32), true)
    }

    fn pointee_align(&self, call: &Call, index: usize) -> Option<Align> {
        let &(ty, attrs) = call.params.get(index)?;
        self.param(ty, attrs).ok()?.pointee_align
    }

    /// Before LLVM 22, the alignment is an operand after the address.
    fn masked(&mut self, opcode: Opcode, call: &Call) -> Option<Values> {
        let (mut operands, address) = (call.values.clone(), usize::from(call.results.is_empty()));
        let align = match operands.len() {
            3 => Some(self.pointee_align(call, address).unwrap_or_default()),
            4 => Align::new(self.body.const_bits(operands.remove(address + 1))?),
            _ => return None,
        };
        // Lanes of other widths lie closer in a vector than they would in an array.
        let lane = self.ty(operands[if call.results.is_empty() { 0 } else { 2 }]).element();
        (u64::from(self.layout.bits(lane)) == 8 * self.layout.stride(lane)).then_some(())?;
        let op = self.op(opcode, &operands, &call.results, ptr::Masked { align }.pack());
        Some(self.body.results(op).collect())
    }

    fn transfer(&mut self, opcode: Opcode, call: &Call) -> Option<Values> {
        let [destination, source, bytes, ref rest @ ..] = call.values[..] else { return None };
        let (aligns, volatile) =
            ([0, 1].map(|index| self.pointee_align(call, index)), self.body.const_bits(*rest.last()?)? != 0);
        sw::transfer(self, opcode, &[destination, source, bytes], aligns, volatile);
        Some(Values::new())
    }

    fn with_overflow(&mut self, kind: &str, lhs: Value, rhs: Value) -> Option<Values> {
        use IntPredicate::{Ne, Slt, Ult};
        let result = self.apply(reduction_opcode(kind.get(1..)?).unwrap_or(arith::SubI), &[lhs, rhs]);
        let overflows = match kind {
            "uadd" => self.compare(Ult, result, lhs),
            "usub" => self.compare(Ult, lhs, rhs),
            "sadd" | "ssub" => {
                let went_down = self.compare(Slt, result, lhs);
                let should_go_down = self.compare_int(if kind == "sadd" { Slt } else { Slt.swapped() }, rhs, 0);
                self.xor(went_down, should_go_down)
            }
            "umul" => {
                let high = self.apply(sw::MulHighU, &[lhs, rhs]);
                self.compare_int(Ne, high, 0)
            }
            "smul" => {
                let high = self.apply(sw::MulHighS, &[lhs, rhs]);
                let sign = self.apply_int(arith::ShRSI, result, i64::from(self.ty(lhs).element().int_bits()?) - 1);
                self.compare(Ne, high, sign)
            }
            _ => return None,
        };
        Some(smallvec![result, overflows])
    }

    /// `llvm.is.fpclass`. Each class is a range of the value's bits.
    fn is_of_class(&mut self, value: Value, classes: u64) -> Option<Value> {
        const NANS: u64 = 3;
        let (ty, kind) = (self.ty(value), self.ty(value).element().float_kind()?);
        if classes == NANS {
            return Some(self.compare_f(FloatPredicate::Uno, value, value));
        }
        let (sign, normal) = (1u64 << (kind.bits() - 1), 1u64 << kind.fraction_bits());
        let (infinity, quiet) = (sign - normal, sign - normal / 2);
        // Zero, denormal, normal, infinite, signalling and quiet: where each starts, and its bit for either sign.
        let starts = [0, 1, normal, infinity, infinity + 1, quiet, sign];
        let bits_by_sign = [(0, [6, 7, 8, 9, 0, 1]), (sign, [5, 4, 3, 2, 0, 1])];
        let bits = self.bitcast(value, ty.with_element(Type::int(kind.bits())));
        let mut found = self.int(ty.with_element(Type::I1), 0);
        for (sign, class_bits) in bits_by_sign {
            let mut class = 0;
            for run in class_bits.chunk_by(|a, b| classes >> a & 1 == classes >> b & 1) {
                let (start, end) = (starts[class], starts[class + run.len()]);
                class += run.len();
                if classes >> run[0] & 1 == 1 {
                    let distance = self.apply_int(arith::SubI, bits, (sign + start) as i64);
                    let inside =
                        self.compare_int(IntPredicate::Ult, distance, ((end - start) & low_mask(kind.bits())) as i64);
                    found = self.or(found, inside);
                }
            }
        }
        Some(found)
    }

    /// What `__nvvm_reflect` answers. A question that it does not know gets 0.
    fn reflect(&mut self, name: Value) -> Option<i64> {
        Some(match self.constant_text(name)? {
            b"__CUDA_FTZ" => self.module_flag("nvvm-reflect-ftz").ok()?.unwrap_or(0),
            b"__CUDA_PREC_SQRT" => self.module_flag("nvvm-reflect-prec-sqrt").ok()?.unwrap_or(0),
            b"__CUDA_ARCH" => self.settings.cuda_arch.into(),
            _ => 0,
        })
    }
}
