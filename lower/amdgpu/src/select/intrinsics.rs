//! The `llvm.amdgcn` intrinsics. Most are one instruction, and a row here.

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{self as dialect, Alu, Bank, Bits, Extension, Flags, Select, isa};
use stepwell_dialects::arith::IntPredicate;
use stepwell_dialects::{Constants, Space, rocdl, sw};
use stepwell_ir::{Op, Opcode, Result, Type, Value};

use super::Selector;
use super::float::{ByFloat, MISSING};
use crate::machine::Words;
use crate::processor::WAVE;

/// How an intrinsic becomes one instruction.
enum Lowering {
    /// A vector instruction with the same operands.
    Vector(Opcode),
    /// As `Vector`, chosen by the type of the first operand.
    Float(ByFloat),
    /// A dot product, whose last operand says whether it saturates.
    Dot(Opcode),
    /// A scalar instruction whose immediate is the first operand, if there is one.
    Scalar(Opcode),
    /// A conversion of the part of a word that the second operand names, among this many from the first.
    FromPart(Opcode, Select, usize),
    /// A conversion into the part of a word that the last operand names, from this bit of `op_sel` up.
    ToPart(Opcode, u16),
}

fn lowering(intrinsic: Opcode) -> Option<Lowering> {
    use Lowering::*;
    Some(match intrinsic {
        rocdl::Rcp => Float([isa::v_rcp_f16, isa::v_rcp_f32, isa::v_rcp_f64]),
        rocdl::Rsq => Float([isa::v_rsq_f16, isa::v_rsq_f32, isa::v_rsq_f64]),
        rocdl::Sqrt => Float([isa::v_sqrt_f16, isa::v_sqrt_f32, isa::v_sqrt_f64]),
        rocdl::Exp2 => Float([isa::v_exp_f16, isa::v_exp_f32, MISSING]),
        rocdl::Log => Float([isa::v_log_f16, isa::v_log_f32, MISSING]),
        rocdl::Sin => Float([isa::v_sin_f16, isa::v_sin_f32, MISSING]),
        rocdl::Cos => Float([isa::v_cos_f16, isa::v_cos_f32, MISSING]),
        rocdl::Fract => Float([isa::v_fract_f16, isa::v_fract_f32, isa::v_fract_f64]),
        rocdl::FrexpMant => Float([isa::v_frexp_mant_f16, isa::v_frexp_mant_f32, isa::v_frexp_mant_f64]),
        rocdl::FrexpExp => Float([isa::v_frexp_exp_i16_f16, isa::v_frexp_exp_i32_f32, isa::v_frexp_exp_i32_f64]),
        rocdl::Med3F => Float([isa::v_med3_f16, isa::v_med3_f32, MISSING]),
        rocdl::Class => Float([isa::v_cmp_class_f16, isa::v_cmp_class_f32, isa::v_cmp_class_f64]),
        rocdl::DivFmas => Float([MISSING, isa::v_div_fmas_f32, isa::v_div_fmas_f64]),
        rocdl::DivFixup => Float([isa::v_div_fixup_f16, isa::v_div_fixup_f32, isa::v_div_fixup_f64]),
        rocdl::TrigPreop => Vector(isa::v_trig_preop_f64),
        rocdl::MulLegacy => Vector(isa::v_mul_legacy_f32),
        rocdl::CubeId => Vector(isa::v_cubeid_f32),
        rocdl::CubeSc => Vector(isa::v_cubesc_f32),
        rocdl::CubeTc => Vector(isa::v_cubetc_f32),
        rocdl::CubeMa => Vector(isa::v_cubema_f32),
        rocdl::MbcntLo => Vector(isa::v_mbcnt_lo_u32_b32),
        rocdl::MbcntHi => Vector(isa::v_mbcnt_hi_u32_b32),
        rocdl::MulU24 => Vector(isa::v_mul_u32_u24),
        rocdl::MulI24 => Vector(isa::v_mul_i32_i24),
        rocdl::MulHighU24 => Vector(isa::v_mul_hi_u32_u24),
        rocdl::MulHighI24 => Vector(isa::v_mul_hi_i32_i24),
        rocdl::Sffbh => Vector(isa::v_ffbh_i32),
        rocdl::Ubfe => Vector(isa::v_bfe_u32),
        rocdl::Sbfe => Vector(isa::v_bfe_i32),
        rocdl::Perm => Vector(isa::v_perm_b32),
        rocdl::AlignByte => Vector(isa::v_alignbyte_b32),
        rocdl::Lerp => Vector(isa::v_lerp_u8),
        rocdl::SadU8 => Vector(isa::v_sad_u8),
        rocdl::SadHiU8 => Vector(isa::v_sad_hi_u8),
        rocdl::SadU16 => Vector(isa::v_sad_u16),
        rocdl::MsadU8 => Vector(isa::v_msad_u8),
        rocdl::CvtPkRtz => Vector(isa::v_cvt_pkrtz_f16_f32),
        rocdl::CvtPkNormI16 => Vector(isa::v_cvt_pknorm_i16_f32),
        rocdl::CvtPkNormU16 => Vector(isa::v_cvt_pknorm_u16_f32),
        rocdl::CvtPkI16 => Vector(isa::v_cvt_pk_i16_i32),
        rocdl::CvtPkU16 => Vector(isa::v_cvt_pk_u16_u32),
        rocdl::CvtPkU8 => Vector(isa::v_cvt_pk_u8_f32),
        rocdl::CvtF32Fp8 => FromPart(isa::v_cvt_f32_fp8, Select::Byte0, 4),
        rocdl::CvtF32Bf8 => FromPart(isa::v_cvt_f32_bf8, Select::Byte0, 4),
        rocdl::CvtPkF32Fp8 => FromPart(isa::v_cvt_pk_f32_fp8, Select::Word0, 2),
        rocdl::CvtPkF32Bf8 => FromPart(isa::v_cvt_pk_f32_bf8, Select::Word0, 2),
        rocdl::CvtPkFp8 => ToPart(isa::v_cvt_pk_fp8_f32, 3),
        rocdl::CvtPkBf8 => ToPart(isa::v_cvt_pk_bf8_f32, 3),
        rocdl::CvtSrFp8 => ToPart(isa::v_cvt_sr_fp8_f32, 2),
        rocdl::CvtSrBf8 => ToPart(isa::v_cvt_sr_bf8_f32, 2),
        rocdl::DotF2 => Dot(isa::v_dot2_f32_f16),
        rocdl::DotS2 => Dot(isa::v_dot2_i32_i16),
        rocdl::DotU2 => Dot(isa::v_dot2_u32_u16),
        rocdl::DotS4 => Dot(isa::v_dot4_i32_i8),
        rocdl::DotU4 => Dot(isa::v_dot4_u32_u8),
        rocdl::DotS8 => Dot(isa::v_dot8_i32_i4),
        rocdl::DotU8 => Dot(isa::v_dot8_u32_u4),
        rocdl::Barrier => Scalar(isa::s_barrier),
        rocdl::Waitcnt => Scalar(isa::s_waitcnt),
        rocdl::SetPrio => Scalar(isa::s_setprio),
        rocdl::Sleep => Scalar(isa::s_sleep),
        rocdl::Nop => Scalar(isa::s_nop),
        rocdl::IncPerfLevel => Scalar(isa::s_incperflevel),
        rocdl::DecPerfLevel => Scalar(isa::s_decperflevel),
        rocdl::GetReg => Scalar(isa::s_getreg_b32),
        rocdl::SetReg => Scalar(isa::s_setreg_b32),
        rocdl::GetPc => Scalar(isa::s_getpc_b64),
        rocdl::MemTime => Scalar(isa::s_memtime),
        rocdl::MemRealTime => Scalar(isa::s_memrealtime),
        rocdl::DcacheInv => Scalar(isa::s_dcache_inv),
        rocdl::DcacheInvVol => Scalar(isa::s_dcache_inv_vol),
        rocdl::DcacheWb => Scalar(isa::s_dcache_wb),
        rocdl::DcacheWbVol => Scalar(isa::s_dcache_wb_vol),
        rocdl::SchedBarrier => Scalar(isa::sched_barrier),
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn effect(&mut self, op: Op) -> Result<()> {
        match self.source.opcode(op) {
            sw::Trap => _ = self.push(isa::s_trap, &[], &[], 2),
            sw::DebugTrap => _ = self.push(isa::s_trap, &[], &[], 3),
            _ => {
                let top = self.word(self.source.operand(op, 0));
                self.set_stack_pointer(top);
            }
        }
        Ok(())
    }

    pub(super) fn intrinsic(&mut self, op: Op) -> Result<()> {
        let source = self.source;
        let counts = source
            .results(op)
            .map(|result| self.word_count(source.ty(result)))
            .collect::<Result<SmallVec<[_; 2]>>>()?;
        let words = self
            .intrinsic_words(op)
            .filter(|words| words.len() == counts.iter().sum())
            .ok_or_else(|| self.refusal(op))?;
        let mut rest = &words[..];
        source
            .results(op)
            .zip(counts)
            .for_each(|(result, count)| self.define(result, rest.split_off(..count).unwrap_or_default()));
        Ok(())
    }

    /// A vector instruction on portable values, if their sizes are those of its sources and of what it is tied to.
    fn direct(&mut self, opcode: Opcode, operands: &[Value], alu: Alu) -> Option<Words> {
        let row = dialect::row(opcode);
        let kinds = row.sources().iter().chain(row.results().first().filter(|_| row.has(Flags::TIED)));
        let fits = kinds
            .map(|kind| Some(kind.words()))
            .eq(operands.iter().map(|&value| self.word_count(self.source.ty(value)).ok()));
        let op = (fits && self.cpu.has(row.needs)).then(|| self.modified(opcode, operands, alu))?;
        Some(self.out.results(op).collect())
    }

    fn by_table(&mut self, op: Op, lowering: Lowering) -> Option<Words> {
        let (source, operands) = (self.source, self.source.operands(op));
        let constant = |index: usize| source.const_bits(*operands.get(index)?);
        match lowering {
            Lowering::Vector(opcode) => self.direct(opcode, operands, Alu::default()),
            Lowering::Float(opcodes) => {
                self.direct(self.by_float(source.ty(operands[0]), opcodes)?, operands, Alu::default())
            }
            Lowering::Dot(opcode) => self.direct(
                opcode,
                &operands[..3],
                Alu { op_sel_hi: Bits(7), clamp: constant(3)? != 0, ..Alu::default() },
            ),
            Lowering::FromPart(opcode, first, parts) => {
                let part = Alu {
                    extension: Extension::Sdwa,
                    src0_sel: Select::ALL[first as usize + constant(1)? as usize % parts],
                    ..Alu::default()
                };
                self.direct(opcode, &operands[..1], if part.src0_sel == first { Alu::default() } else { part })
            }
            Lowering::ToPart(opcode, bit) => {
                let alu = Alu { op_sel: Bits((constant(3)? as u16 & 3) << bit), ..Alu::default() };
                // These read only vector registers.
                let words: Words = operands[..3].iter().map(|&value| self.word(value)).collect();
                let words: Words = words.into_iter().map(|word| self.in_vector(word)).collect();
                let op = self.cpu.has(dialect::row(opcode).needs).then(|| self.valu(opcode, &words, alu))?;
                Some(self.result_words(op))
            }
            Lowering::Scalar(opcode) => {
                let immediate = if operands.is_empty() { 0 } else { constant(0)? & 0xffff };
                let mut words: Words = operands.iter().skip(1).map(|&value| self.word(value)).collect();
                self.scalar_sources(opcode, &mut words);
                let op = self.instruction(opcode, &words, immediate);
                Some(self.result_words(op))
            }
        }
    }

    fn intrinsic_words(&mut self, op: Op) -> Option<Words> {
        let (source, opcode, operands) = (self.source, self.source.opcode(op), self.source.operands(op));
        let one = |word: Value| Words::from_slice(&[word]);
        let pair = |this: &Self, index: usize| this.launch.pairs[index].map(|pair| Words::from_slice(&pair));
        match opcode {
            rocdl::FrexpExp if source.ty(operands[0]) == Type::F16 && source.ty(source.result(op)) != Type::I16 => None,
            _ if let Some(lowering) = lowering(opcode) => self.by_table(op, lowering),
            rocdl::WorkitemIdX => self.item_id(0).map(one),
            rocdl::WorkitemIdY => self.item_id(1).map(one),
            rocdl::WorkitemIdZ => self.item_id(2).map(one),
            rocdl::WorkgroupIdX => self.launch.groups[0].map(one),
            rocdl::WorkgroupIdY => self.launch.groups[1].map(one),
            rocdl::WorkgroupIdZ => self.launch.groups[2].map(one),
            rocdl::DispatchPtr => pair(self, 0),
            rocdl::QueuePtr => pair(self, 1),
            rocdl::KernargSegmentPtr if self.is_kernel => pair(self, 2),
            rocdl::KernargSegmentPtr => Some(self.constant_pair(0)[..].into()),
            rocdl::ImplicitArgPtr => self.launch.hidden.map(|hidden| hidden.1[..].into()).or(pair(self, 2)),
            rocdl::DispatchId => pair(self, 3),
            rocdl::WavefrontSize => Some(one(self.imm(WAVE))),
            rocdl::SchedGroupBarrier | rocdl::IglpOpt => Some(Words::new()),
            rocdl::WaveBarrier => {
                self.soft_wait((false, false));
                Some(Words::new())
            }
            rocdl::IsShared | rocdl::IsPrivate => {
                let high = *self.words(operands[0]).get(1)?;
                let aperture = self.aperture(if opcode == rocdl::IsShared { Space::SHARED } else { Space::PRIVATE });
                Some(self.compare_words(IntPredicate::Eq, &[high], &[aperture])[..].into())
            }
            rocdl::CastNonNull => self.space_cast(operands[0], source.ty(source.result(op)), false),
            rocdl::MakeBufferRsrc => self.make_resource(op),
            rocdl::ScalarBufferLoad => self.scalar_buffer_load(op),
            rocdl::GlobalLoadLds => self.global_load_to_lds(op),
            rocdl::Mfma | rocdl::Smfmac => self.matrix(op),
            rocdl::DivScale => {
                let opcode =
                    self.by_float(source.ty(operands[0]), [MISSING, isa::v_div_scale_f32, isa::v_div_scale_f64])?;
                // The hardware compares the first source with the others, so all of them are read without modifiers.
                let [numerator, denominator] =
                    [0, 1].map(|index| self.words(operands[index])).map(|words| self.in_bank(Bank::Vector, &words));
                let scaled = if source.const_bits(operands[2])? != 0 { &numerator } else { &denominator };
                let op = self.instruction(opcode, &[&scaled[..], &denominator, &numerator].concat(), 0);
                Some(self.out.results(op).collect())
            }
            _ => self.buffer_access(op).or_else(|| self.across_lanes(op)),
        }
    }
}
