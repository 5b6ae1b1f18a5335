//! What the shared passes are told of an AMD processor.

use stepwell_dialect_amdgpu::Features;
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::memory::{AtomicKind, Scope};
use stepwell_dialects::{Constants, Space, arith, math, ptr, rocdl, sw};
use stepwell_ir::{Align, Body, Op, Opcode, Type};
use stepwell_passes::{AddressForm, MemoryUse, Target};

use crate::Processor;
use crate::processor::WAVE;

/// Constant memory behind 32-bit pointers.
pub(crate) const CONSTANT_32: Space = Space(6);
/// The offsets that a scalar load takes.
pub(crate) const SCALAR_OFFSETS: std::ops::Range<i64> = 0..1 << 20;

/// Whether the scalar cache may serve an access, given a uniform address.
pub(crate) fn is_scalar_load(access: &MemoryUse) -> bool {
    let unchanging = matches!(access.space, Space::CONSTANT | CONSTANT_32)
        || access.space == Space::GLOBAL && (access.access.invariant || access.access.unclobbered);
    access.opcode == ptr::Load
        && access.is_uniform
        && unchanging
        && access.access.is_plain()
        && access.align.bytes() >= 4
}

impl Processor {
    /// The constants that a vector access to `space` adds itself.
    pub(crate) fn offsets(&self, space: Space) -> std::ops::Range<i64> {
        match space {
            Space::SHARED => 0..65536,
            Space::GENERIC | Space::PRIVATE => 0..4096,
            _ if self.has(Features::FLAT) => -4096..4096,
            _ => 0..4096,
        }
    }

    fn is_legal_packed(&self, opcode: Opcode, ty: Type) -> bool {
        match (ty.element(), opcode) {
            (Type::I16, arith::AddI | arith::SubI | arith::MulI | arith::ShLI | arith::ShRUI | arith::ShRSI)
            | (Type::I16, arith::MinSI | arith::MaxSI | arith::MinUI | arith::MaxUI)
            | (Type::I16, arith::AndI | arith::OrI | arith::XOrI)
            | (Type::I16, sw::AddSatS | sw::AddSatU | sw::SubSatS | sw::SubSatU)
            | (Type::F16, arith::AddF | arith::SubF | arith::MulF | math::Fma | arith::MinNumF | arith::MaxNumF)
            | (Type::F16 | Type::BF16, arith::NegF | math::AbsF) => self.has(Features::HALF),
            (Type::F32, arith::AddF | arith::SubF | arith::MulF | math::Fma | arith::NegF) => {
                self.has(Features::PACKED_F32)
            }
            _ => false,
        }
    }

    fn is_legal_scalar(&self, opcode: Opcode, operand: Type, result: Type) -> bool {
        let is_word = |ty| matches!(ty, Type::I32 | Type::I64);
        let is_wide_float = |ty| matches!(ty, Type::F32 | Type::F64);
        let is_float = |ty| is_wide_float(ty) || ty == Type::F16 && self.has(Features::HALF);
        match opcode {
            arith::AndI | arith::OrI | arith::XOrI => is_word(result) || result == Type::I1,
            arith::AddI | arith::SubI | arith::MulI | arith::ShLI | arith::ShRUI | arith::ShRSI => is_word(result),
            arith::DivSI | arith::DivUI | arith::RemSI | arith::RemUI | arith::CmpI => is_word(operand),
            math::Ctlz | math::Cttz | math::CtPop | sw::BitReverse | sw::MulHighU => is_word(result),
            sw::AddCarry | sw::SubBorrow | sw::FunnelLeft | sw::FunnelRight => is_word(result),
            arith::MinSI | arith::MaxSI | arith::MinUI | arith::MaxUI | math::AbsI | sw::MulHighS => {
                result == Type::I32
            }
            sw::AddSatS | sw::AddSatU | sw::SubSatS | sw::SubSatU => result == Type::I32 && !self.is_gfx6(),
            sw::ByteSwap => is_word(result) && !self.is_gfx6(),
            arith::AddF | arith::SubF | arith::MulF | math::Fma | arith::MinNumF | arith::MaxNumF | arith::CmpF => {
                is_float(operand)
            }
            math::Floor | math::Ceil | math::Trunc | math::RoundEven | math::Sqrt | sw::Canonicalize => {
                is_float(result)
            }
            arith::DivF | sw::Ldexp => is_wide_float(result),
            sw::FrexpFraction | sw::FrexpExponent => is_wide_float(operand),
            arith::NegF | math::AbsF | math::CopySign => result.is_float(),
            arith::ExtF => matches!((operand, result), (Type::F16, Type::F32) | (Type::F32, Type::F64)),
            arith::TruncF => matches!((operand, result), (Type::F32, Type::F16) | (Type::F64, Type::F32)),
            arith::SIToFP | arith::UIToFP => is_word(operand) && is_wide_float(result),
            arith::FPToSI | arith::FPToUI => is_wide_float(operand) && is_word(result),
            sw::FPToSISat | sw::FPToUISat => is_wide_float(operand) && result == Type::I32,
            arith::ExtSI | arith::ExtUI | arith::TruncI | arith::Bitcast | arith::Select | sw::Freeze => true,
            ptr::PtrAdd | sw::PtrToInt | sw::IntToPtr | sw::SpaceCast => true,
            sw::RcpEstimate | sw::RsqrtEstimate | sw::Exp2Estimate | sw::Log2Estimate => true,
            _ => false,
        }
    }
}

impl Target for Processor {
    fn name(&self) -> &str {
        self.name
    }

    fn triple(&self) -> &'static str {
        "amdgcn-amd-amdhsa"
    }

    fn data_layout(&self) -> &'static str {
        "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48\
         -p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024\
         -v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
    }

    fn warp_size(&self) -> u32 {
        WAVE
    }

    fn has_scalar_unit(&self) -> bool {
        true
    }

    fn intrinsic_range(&self, body: &Body, op: Op, bounds: LaunchBounds) -> Option<(i64, i64)> {
        let item = |axis| Some((0, i64::from(bounds.max_size(axis)) - 1));
        match body.opcode(op) {
            rocdl::WorkitemIdX => item(0),
            rocdl::WorkitemIdY => item(1),
            rocdl::WorkitemIdZ => item(2),
            rocdl::WavefrontSize => Some((WAVE.into(), WAVE.into())),
            rocdl::GroupStaticSize => Some((0, self.lds_bytes.into())),
            rocdl::MbcntLo => (body.const_int(body.operand(op, 1))? == 0).then_some((0, 32)),
            rocdl::MbcntHi => {
                let low = body.defined_by::<rocdl::MbcntLo>(body.operand(op, 1))?;
                (body.const_int(low.base)? == 0).then_some((0, 63))
            }
            _ => None,
        }
    }

    fn is_legal(&self, opcode: Opcode, operand: Type, result: Type) -> bool {
        match (operand.lanes(), result.lanes()) {
            (None, None) => self.is_legal_scalar(opcode, operand, result),
            (Some(2), Some(2)) => self.is_legal_packed(opcode, result),
            _ => false,
        }
    }

    fn allows_access(&self, access: &MemoryUse) -> bool {
        let align = access.align.bytes();
        match access.space {
            // A misaligned LDS access works, but is slow enough that words are better moved in pairs.
            Space::SHARED => access.bytes <= 16 && (align < 4 || 2 * align >= access.bytes),
            _ if self.is_gfx6() => access.bytes <= 16 && access.bytes != 12 && align >= access.bytes.min(4),
            _ => access.bytes <= 16 || is_scalar_load(access),
        }
    }

    fn has_atomic(&self, access: &MemoryUse, ty: Type) -> bool {
        use AtomicKind::*;
        if !matches!(access.bytes, 4 | 8) {
            return false;
        }
        let (flags, is_shared) = (access.access, access.space == Space::SHARED);
        // PCIe carries only exchanges and integer adds to memory that may be the host's.
        let is_local = is_shared || flags.scope != Scope::System || flags.no_fine_grained || flags.no_remote;
        match flags.kind {
            _ if access.opcode == sw::CompareExchange => true,
            Exchange | Add => true,
            Sub | And | Or | Xor | MaxS | MinS | MaxU | MinU | IncWrap | DecWrap => is_local,
            AddF => is_local && (ty.is_float() || ty.lanes() == Some(2) && access.bytes == 4),
            MaxNumF | MinNumF => is_local && (ty == Type::F64 || is_shared && ty == Type::F32),
            _ => false,
        }
    }

    fn intrinsic_access(&self, body: &Body, op: Op) -> Option<(usize, MemoryUse)> {
        // Its constant moves both addresses, so it has no offset that folding may use.
        let (opcode, access) = (rocdl::GlobalLoadLds, Default::default());
        let access =
            MemoryUse { opcode, space: Space::GLOBAL, bytes: 4, align: Align::BYTE, access, is_uniform: false };
        (body.opcode(op) == opcode).then_some((0, access))
    }

    fn address_fits(&self, access: &MemoryUse, form: &AddressForm) -> bool {
        let offset_fits = match access.space {
            _ if access.opcode == rocdl::GlobalLoadLds => form.offset == 0,
            _ if is_scalar_load(access) && !self.is_gfx6() => SCALAR_OFFSETS.contains(&form.offset),
            // The hardware picks the space, and checks scratch addresses, before it adds the constant.
            Space::GENERIC | Space::PRIVATE if !form.base_in_bounds => form.offset == 0,
            space => self.offsets(space).contains(&form.offset),
        };
        let takes_index = form.uniform_base && matches!(access.space, Space::GLOBAL | Space::CONSTANT);
        offset_fits && (takes_index || !form.has_index)
    }

    fn minds_signalling_nans(&self) -> bool {
        true
    }

    fn has_accurate_log2(&self) -> bool {
        true
    }

    fn max_indexed_words(&self) -> u32 {
        32
    }
}
