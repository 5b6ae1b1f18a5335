//! The `llvm` dialect, but for its accesses to memory and its calls.

use stepwell_dialects::{Constants, Emit, PointerType, arith, cf, llvm, math, sw, ub};
use stepwell_ir::{Build, Builder, Context, Op, Opcode, Result, Rewrite, Type};

use super::{Lowering, Values, rename};

/// The portable op that takes the same operands and packs the same properties.
fn counterpart(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        llvm::Br => cf::Br,
        llvm::CondBr => cf::CondBr,
        llvm::Switch => cf::Switch,
        llvm::Unreachable => ub::Unreachable,
        llvm::Add => arith::AddI,
        llvm::Sub => arith::SubI,
        llvm::Mul => arith::MulI,
        llvm::Shl => arith::ShLI,
        llvm::SDiv => arith::DivSI,
        llvm::UDiv => arith::DivUI,
        llvm::AShr => arith::ShRSI,
        llvm::LShr => arith::ShRUI,
        llvm::SRem => arith::RemSI,
        llvm::URem => arith::RemUI,
        llvm::And => arith::AndI,
        llvm::Xor => arith::XOrI,
        llvm::Or => arith::OrI,
        llvm::FAdd => arith::AddF,
        llvm::FSub => arith::SubF,
        llvm::FMul => arith::MulF,
        llvm::FDiv => arith::DivF,
        llvm::FRem => arith::RemF,
        llvm::FNeg => arith::NegF,
        llvm::FCmp => arith::CmpF,
        llvm::Select => arith::Select,
        llvm::Freeze => sw::Freeze,
        llvm::Trunc => arith::TruncI,
        llvm::ZExt => arith::ExtUI,
        llvm::UIToFP => arith::UIToFP,
        llvm::SExt => arith::ExtSI,
        llvm::SIToFP => arith::SIToFP,
        llvm::FPToSI => arith::FPToSI,
        llvm::FPToUI => arith::FPToUI,
        llvm::FPExt => arith::ExtF,
        llvm::FPTrunc => arith::TruncF,
        llvm::Sqrt => math::Sqrt,
        llvm::FAbs => math::AbsF,
        llvm::Floor => math::Floor,
        llvm::Ceil => math::Ceil,
        llvm::FTrunc => math::Trunc,
        llvm::Round => math::Round,
        llvm::RoundEven | llvm::Rint | llvm::NearbyInt => math::RoundEven,
        llvm::Exp => math::Exp,
        llvm::Exp2 => math::Exp2,
        llvm::Log => math::Log,
        llvm::Log2 => math::Log2,
        llvm::Log10 => math::Log10,
        llvm::Sin => math::Sin,
        llvm::Cos => math::Cos,
        llvm::Tanh => math::Tanh,
        llvm::Pow => math::PowF,
        llvm::PowI => math::FPowI,
        llvm::CopySign => math::CopySign,
        llvm::Fma | llvm::FMulAdd => math::Fma,
        llvm::MinNum => arith::MinNumF,
        llvm::MaxNum => arith::MaxNumF,
        llvm::Minimum => arith::MinimumF,
        llvm::Maximum => arith::MaximumF,
        llvm::SMin => arith::MinSI,
        llvm::SMax => arith::MaxSI,
        llvm::UMin => arith::MinUI,
        llvm::UMax => arith::MaxUI,
        llvm::CtPop => math::CtPop,
        llvm::BitReverse => sw::BitReverse,
        llvm::ByteSwap => sw::ByteSwap,
        llvm::FShl => sw::FunnelLeft,
        llvm::FShr => sw::FunnelRight,
        llvm::SAddSat => sw::AddSatS,
        llvm::UAddSat => sw::AddSatU,
        llvm::SSubSat => sw::SubSatS,
        llvm::USubSat => sw::SubSatU,
        llvm::Abs => math::AbsI,
        llvm::Ctlz => math::Ctlz,
        llvm::Cttz => math::Cttz,
        llvm::Trap => sw::Trap,
        _ => return None,
    })
}

/// The portable op and its properties for a name such as `llvm.sqrt.f32`, given the call's fast-math flags.
pub(super) fn intrinsic(cx: &Context, name: &str, fast: u64) -> Option<(Opcode, u64)> {
    let parts =
        name.strip_prefix("llvm.")?.split('.').take_while(|part| !stepwell_dialects::intrinsic::is_type_suffix(part));
    let opcode = counterpart(cx.registry().opcode(&format!("llvm.intr.{}", parts.collect::<Vec<_>>().join(".")))?)?;
    Some((opcode, if cx.info(opcode).fields.is_empty() { 0 } else { fast }))
}

impl Lowering<'_, '_> {
    pub(super) fn llvm(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
        let (opcode, operands) = (b.body.opcode(op), Values::from_slice(b.body.operands(op)));
        let ty = b.body.results(op).next().map_or(Type::NONE, |result| b.ty(result));
        let lane = |b: &Builder<'_>, index| {
            b.body
                .const_bits(index)
                .filter(|&lane| lane < b.ty(operands[0]).lanes().unwrap_or(0).into())
                .map(|lane| lane as u32)
        };
        Ok(Rewrite::With(match (opcode, &operands[..]) {
            (llvm::AddrSpaceCast | llvm::Bitcast, &[value]) => match b.ty(value) {
                same if same == ty => value,
                _ if opcode == llvm::Bitcast => b.bitcast(value, ty),
                _ => b.convert(sw::SpaceCast, value, ty),
            },
            _ if let Some(counterpart) = counterpart(opcode) => return rename(b, op, counterpart),
            (llvm::ICmp, &[lhs, rhs]) if b.ty(lhs).element().is_pointer() => {
                let numbers = [self.address_number(b, lhs)?, self.address_number(b, rhs)?];
                b.emit(arith::CmpI, &numbers, ty, b.body.raw_props(op))
            }
            (llvm::ICmp, _) => return rename(b, op, arith::CmpI),
            (llvm::Constant, _) => super::arith::from_attr(b, b.body.attr(op, "value"), ty)?,
            (llvm::AddressOf, _) => self.address_of(b, b.body.attr(op, "global_name"), ty)?,
            (llvm::PtrToInt, &[pointer]) => {
                let number = self.address_number(b, pointer)?;
                b.resize(number, ty, false)
            }
            (llvm::IntToPtr, &[number]) => {
                let number = b.resize(number, self.address_type(ty)?, false);
                b.convert(sw::IntToPtr, number, ty)
            }
            (llvm::ExtractElement, &[vector, index]) if let Some(lane) = lane(b, index) => b.extract(vector, lane),
            (llvm::InsertElement, &[vector, value, index]) if let Some(lane) = lane(b, index) => {
                b.insert(vector, lane, value)
            }
            (llvm::ExtractElement, _) => return rename(b, op, sw::ExtractLane),
            (llvm::InsertElement, _) => return rename(b, op, sw::InsertLane),
            (llvm::ShuffleVector, _) => return super::vector::shuffle(b, op),
            _ => return self.llvm_memory(b, op, &operands, ty),
        }))
    }
}
