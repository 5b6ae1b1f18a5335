//! NVIDIA's processors, and what the shared passes are told of them.

use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::memory::AtomicKind;
use stepwell_dialects::{Space, arith, math, nvvm, sw};
use stepwell_ir::{Body, Op, Opcode, Type};
use stepwell_passes::{AddressForm, MemoryUse, Target};

/// The shared memory of any block of a cluster.
pub(crate) const CLUSTER: Space = Space(7);
/// A function's parameters.
pub(crate) const PARAMETERS: Space = Space(101);

/// Each processor with the PTX version that it gets by default: the first that has it and every instruction that we
/// may choose for it.
const PROCESSORS: [(&str, u16); 23] = [
    ("sm_75", 73),
    ("sm_80", 73),
    ("sm_86", 73),
    ("sm_87", 74),
    ("sm_89", 81),
    ("sm_90", 81),
    ("sm_90a", 81),
    ("sm_100", 86),
    ("sm_100a", 86),
    ("sm_100f", 88),
    ("sm_103", 88),
    ("sm_103a", 88),
    ("sm_103f", 88),
    ("sm_110", 90),
    ("sm_110a", 90),
    ("sm_110f", 90),
    ("sm_120", 87),
    ("sm_120a", 87),
    ("sm_120f", 88),
    ("sm_121", 88),
    ("sm_121a", 88),
    ("sm_121f", 88),
    ("sm_88", 90),
];

/// An NVIDIA processor, with the PTX version to write.
#[derive(Clone, Copy, Debug)]
pub struct Processor {
    name: &'static str,
    /// The number in its name.
    pub(crate) sm: u16,
    /// Ten times the PTX version.
    pub(crate) ptx: u16,
    short_pointers: bool,
}

impl Processor {
    /// The processor with this name. A feature such as `+ptx87` raises the PTX version; `short_pointers` gives pointers
    /// into shared, constant and local memory 32 bits.
    pub fn new(name: &str, features: &[String], short_pointers: bool) -> Result<Self, String> {
        let Some(&(name, mut ptx)) = PROCESSORS.iter().find(|row| row.0 == name) else {
            return Err(format!(
                "`{name}` is not one of the NVIDIA processors {}",
                PROCESSORS.map(|row| row.0).join(", ")
            ));
        };
        for feature in features.iter().filter(|feature| !feature.is_empty() && !feature.starts_with("+sm_")) {
            match feature.strip_prefix("+ptx").and_then(|version| version.parse().ok()) {
                Some(version @ 10..=199) => ptx = ptx.max(version),
                _ => return Err(format!("`{feature}` is not a feature of NVPTX, such as `+ptx87`")),
            }
        }
        let sm = name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
        Ok(Self { name, sm, ptx, short_pointers })
    }

    /// Whether `ty`, a half or a pair of them, has an instruction for the op.
    fn has_half_op(&self, opcode: Opcode, ty: Type) -> bool {
        let first = match (opcode, ty.element() == Type::BF16) {
            (arith::AddF | arith::SubF | arith::MulF | math::Fma | arith::NegF | math::AbsF, false) => 75,
            (arith::CmpF, false) if !ty.is_vector() => 75,
            (
                math::Fma
                | arith::NegF
                | math::AbsF
                | arith::MinNumF
                | arith::MaxNumF
                | arith::MinimumF
                | arith::MaximumF,
                _,
            ) => 80,
            (arith::AddF | arith::SubF | arith::MulF, true) => 90,
            (arith::CmpF, true) if !ty.is_vector() => 90,
            _ => return false,
        };
        self.sm >= first
    }
}

impl Target for Processor {
    fn name(&self) -> &str {
        self.name
    }

    fn triple(&self) -> &'static str {
        "nvptx64-nvidia-cuda"
    }

    fn data_layout(&self) -> &'static str {
        if self.short_pointers {
            "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
        } else {
            "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
        }
    }

    fn warp_size(&self) -> u32 {
        32
    }

    fn has_scalar_unit(&self) -> bool {
        false
    }

    fn intrinsic_range(&self, body: &Body, op: Op, bounds: LaunchBounds) -> Option<(i64, i64)> {
        let threads = |axis: usize| i64::from(bounds.max_size(axis)).min([1024, 1024, 64][axis]);
        let size = |axis: usize| (if bounds.block_size.is_some() { threads(axis) } else { 1 }, threads(axis));
        Some(match body.opcode(op) {
            nvvm::TidX => (0, threads(0) - 1),
            nvvm::TidY => (0, threads(1) - 1),
            nvvm::TidZ => (0, threads(2) - 1),
            nvvm::NtidX => size(0),
            nvvm::NtidY => size(1),
            nvvm::NtidZ => size(2),
            nvvm::CtaidX => (0, i64::from(i32::MAX) - 1),
            nvvm::CtaidY | nvvm::CtaidZ => (0, 65534),
            nvvm::NctaidX => (1, i32::MAX.into()),
            nvvm::NctaidY | nvvm::NctaidZ => (1, 65535),
            nvvm::LaneId => (0, 31),
            nvvm::WarpSize => (32, 32),
            _ => return None,
        })
    }

    #[inline]
    fn is_legal(&self, opcode: Opcode, operand: Type, result: Type) -> bool {
        let is_word = |ty| matches!(ty, Type::I32 | Type::I64);
        let is_wide_float = |ty| matches!(ty, Type::F32 | Type::F64);
        let converts = |ty| is_wide_float(ty) || ty == Type::F16;
        match opcode {
            _ if result.is_vector() => {
                operand == result
                    && result.element().is_float()
                    && result.element().scalar_bits() == Some(16)
                    && self.has_half_op(opcode, result)
            }
            arith::AddI | arith::SubI | arith::MulI | arith::ShLI | arith::ShRUI | arith::ShRSI => is_word(result),
            arith::AndI | arith::OrI | arith::XOrI => is_word(result) || result == Type::I1,
            arith::DivSI | arith::DivUI | arith::RemSI | arith::RemUI | arith::CmpI => is_word(operand),
            arith::MinSI | arith::MaxSI | arith::MinUI | arith::MaxUI | math::AbsI => is_word(result),
            math::Ctlz | math::Cttz | math::CtPop | sw::BitReverse | sw::MulHighU | sw::MulHighS => is_word(result),
            sw::AddCarry | sw::SubBorrow => is_word(result),
            sw::FunnelLeft | sw::FunnelRight | sw::ByteSwap => result == Type::I32,
            arith::Select => result != Type::I1,
            arith::ExtSI | arith::ExtUI | arith::TruncI | arith::Bitcast | sw::Freeze => true,
            arith::ExtF => converts(operand),
            arith::TruncF => converts(result) || operand == Type::F32 && self.sm >= 80,
            arith::SIToFP | arith::UIToFP => is_word(operand) && converts(result),
            arith::FPToSI | arith::FPToUI => converts(operand) && is_word(result),
            // Other conversions give NaN the least integer, not zero.
            sw::FPToSISat | sw::FPToUISat => operand == Type::F32 && result == Type::I32,
            _ if operand.scalar_bits() == Some(16) => operand.is_float() && self.has_half_op(opcode, operand),
            arith::AddF | arith::SubF | arith::MulF | arith::DivF | arith::NegF | arith::CmpF => is_wide_float(operand),
            arith::MinNumF | arith::MaxNumF | math::Fma | math::AbsF | math::CopySign | math::Sqrt => {
                is_wide_float(operand)
            }
            math::Floor | math::Ceil | math::Trunc | math::RoundEven => is_wide_float(operand),
            arith::MinimumF | arith::MaximumF => operand == Type::F32 && self.sm >= 80,
            math::Exp2 => operand == Type::F32,
            _ => false,
        }
    }

    fn allows_access(&self, access: &MemoryUse) -> bool {
        access.bytes.is_power_of_two() && access.bytes <= access.align.bytes().min(16)
    }

    fn has_atomic(&self, access: &MemoryUse, ty: Type) -> bool {
        use AtomicKind::*;
        match access.access.kind {
            AddF if access.opcode == sw::AtomicRmw => match ty.element() {
                Type::F16 => access.bytes <= 4,
                Type::BF16 => access.bytes <= 4 && self.sm >= 90,
                _ => !ty.is_vector(),
            },
            IncWrap | DecWrap => ty == Type::I32,
            Exchange | Add | And | Or | Xor | MaxS | MinS | MaxU | MinU => {
                matches!(access.bytes, 4 | 8) && !ty.is_vector()
            }
            _ => false,
        }
    }

    fn has_jump_tables(&self) -> bool {
        true
    }

    fn address_fits(&self, _: &MemoryUse, form: &AddressForm) -> bool {
        !form.has_index && i32::try_from(form.offset).is_ok()
    }
}
