//! AMD's intrinsics. Those that are one ALU instruction take their arithmetic from the model of that instruction.

use stepwell_device::amd::{self, Broadcast, Matrix, Operation, Resource, Setting, WIDTH};
use stepwell_device::{Rounding, Space, from_bytes, low, signed};
use stepwell_dialects::arith::{FloatPredicate, IntPredicate};
use stepwell_dialects::memory::AtomicKind;
use stepwell_dialects::{intrinsic, rocdl};
use stepwell_ir::Opcode;

use crate::step::{Bytes, Outcome, Step, unknown};
use crate::{floats, integers};

/// The mnemonic of an intrinsic whose operands are the instruction's. `F` stands for the first operand's type.
fn mnemonic(opcode: Opcode) -> Option<&'static str> {
    Some(match opcode {
        rocdl::MbcntLo => "mbcnt_lo_u32",
        rocdl::MbcntHi => "mbcnt_hi_u32",
        rocdl::DivFmas => "div_fmas_F",
        rocdl::DivFixup => "div_fixup_F",
        rocdl::Class => "cmp_class_F",
        rocdl::Rcp => "rcp_F",
        rocdl::Rsq => "rsq_F",
        rocdl::Sqrt => "sqrt_F",
        rocdl::Exp2 => "exp_F",
        rocdl::Log => "log_F",
        rocdl::Sin => "sin_F",
        rocdl::Cos => "cos_F",
        rocdl::Fract => "fract_F",
        rocdl::FrexpMant => "frexp_mant_F",
        rocdl::FrexpExp => "frexp_exp_F",
        rocdl::Med3F => "med3_F",
        rocdl::MulLegacy => "mul_legacy_f32",
        rocdl::MulU24 => "mul_u24",
        rocdl::MulI24 => "mul_i24",
        rocdl::MulHighU24 => "mul_hi_u24",
        rocdl::MulHighI24 => "mul_hi_i24",
        rocdl::Sffbh => "ffbh_i32",
        rocdl::Ubfe => "bfe_u32",
        rocdl::Sbfe => "bfe_i32",
        rocdl::Perm => "perm_b32",
        rocdl::AlignByte => "alignbyte_b32",
        rocdl::Lerp => "lerp_u8",
        rocdl::SadU8 => "sad_u8",
        rocdl::SadHiU8 => "sad_hi_u8",
        rocdl::SadU16 => "sad_u16",
        rocdl::MsadU8 => "msad_u8",
        rocdl::DotF2 => "dot2_f32_f16",
        rocdl::DotS2 => "dot2_i32_i16",
        rocdl::DotU2 => "dot2_u32_u16",
        rocdl::DotS4 => "dot4_i32_i8",
        rocdl::DotU4 => "dot4_u32_u8",
        rocdl::DotS8 => "dot8_i32_i4",
        rocdl::DotU8 => "dot8_u32_u4",
        rocdl::CvtPkRtz => "cvt_pkrtz_f16_f32",
        rocdl::CvtPkNormI16 => "cvt_pknorm_i16_f32",
        rocdl::CvtPkNormU16 => "cvt_pknorm_u16_f32",
        rocdl::CvtPkI16 => "cvt_pk_i16_i32",
        rocdl::CvtPkU16 => "cvt_pk_u16_u32",
        rocdl::CvtPkU8 => "cvt_pk_u8_f32",
        // These take their operands in another way.
        rocdl::DivScale => "div_scale_F",
        rocdl::CvtF32Fp8 => "cvt_f32_fp8",
        rocdl::CvtF32Bf8 => "cvt_f32_bf8",
        rocdl::CvtPkF32Fp8 => "cvt_pk_f32_fp8",
        rocdl::CvtPkF32Bf8 => "cvt_pk_f32_bf8",
        rocdl::CvtPkFp8 => "cvt_pk_fp8_f32",
        rocdl::CvtPkBf8 => "cvt_pk_bf8_f32",
        _ => return None,
    })
}

fn alu(step: &mut Step<'_>, opcode: Opcode, mnemonic: &str) -> Outcome {
    let Some(Operation { stem, result, function, .. }) =
        Operation::named(&mnemonic.replace('F', &format!("f{}", step.operand(0).bits)))
    else {
        return unknown();
    };
    let exact = |step: &Step<'_>, lane| {
        let setting = Setting { lane, rounding: Rounding::Nearest, reciprocals: Rounding::Nearest, is_ieee: true };
        let operands @ [a, b, c, d] = [0, 1, 2, 3].map(|index| step.bits(index, lane));
        match opcode {
            rocdl::DivScale => function(&[if c != 0 { a } else { b }, b, a, 0], &setting),
            rocdl::CvtF32Fp8 | rocdl::CvtF32Bf8 => function(&[a >> (b % 4 * 8), 0, 0, 0], &setting),
            rocdl::CvtPkF32Fp8 | rocdl::CvtPkF32Bf8 => function(&[a >> (b * 16), 0, 0, 0], &setting),
            rocdl::CvtPkFp8 | rocdl::CvtPkBf8 => {
                function(&operands, &setting) << (d * 16) | i128::from(c & 0xffff_0000 >> (d * 16))
            }
            _ if stem.starts_with("dot") && d != 0 && result.format.is_none() => {
                result.saturate(function(&operands, &setting))
            }
            _ => function(&operands, &setting),
        }
    };
    step.define(0, |step, lane| exact(step, lane) as u64)?;
    step.define(1, |step, lane| (exact(step, lane) >> 64) as u64)
}

fn matrix(step: &mut Step<'_>, is_sparse: bool) -> Outcome {
    let registers = |index: usize| -> Vec<[u32; WIDTH]> {
        let lanes: Vec<Bytes> = (0..WIDTH).map(|lane| step.values.bytes(step.operand(index), lane)).collect();
        (0..lanes[0].len() / 4)
            .map(|word| std::array::from_fn(|lane| from_bytes(&lanes[lane][4 * word..][..4]) as u32))
            .collect()
    };
    let ([a, b, mut sums, indices], fields) =
        ([0, 1, 2, 3].map(registers), [3, 4, 5].map(|index| step.uniform(index) as usize));
    let Some(matrix) = Matrix::named(intrinsic::variant(step.body, step.op), a.len(), is_sparse) else {
        return unknown();
    };
    let [cbsz, abid, blgp] = if is_sparse { [fields[1], fields[2], 0] } else { fields };
    matrix.multiply(
        &a,
        &b,
        &mut sums,
        indices.first().filter(|_| is_sparse),
        Broadcast { cbsz: cbsz % 8, abid: abid % 16, blgp: blgp % 8 },
    );
    let result = step.result(0);
    step.active().for_each(|lane| {
        step.values.set_bytes(result, lane, &sums.iter().flat_map(|row| row[lane].to_le_bytes()).collect::<Bytes>())
    });
    Ok(())
}

/// A load, a store or an atomic of a buffer. `name` is what follows `buffer.` in the intrinsic's name.
fn buffer(step: &mut Step<'_>, name: &str, has_index: bool) -> Outcome {
    let mut words = name.split('.').filter(|word| !intrinsic::is_type_suffix(word));
    let (verb, operation) = (words.next().unwrap_or(""), words.next());
    let kind = operation.and_then(|name| match name {
        "swap" | "cmpswap" => Some(AtomicKind::Exchange),
        "inc" => Some(AtomicKind::IncWrap),
        "dec" => Some(AtomicKind::DecWrap),
        _ => AtomicKind::from_name(name.strip_prefix('s').filter(|rest| rest.starts_with('m')).unwrap_or(name)),
    });
    let first = match (verb, operation, kind) {
        ("load", None, _) => 0,
        ("store", None, _) | ("atomic", _, Some(_)) => 1 + usize::from(operation == Some("cmpswap")),
        _ => return unknown(),
    };
    let (result, data) = (step.result(0), step.operand(0));
    let (size, offset) = (if first == 0 { result } else { data }.bytes(), first + 1 + usize::from(has_index));
    step.each_thread(|step, lane, thread| {
        let resource = Resource(
            step.values.bytes(step.operand(first), lane).iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)),
        );
        let index = has_index.then(|| step.bits(first + 1, lane) as u32);
        let (address, available) =
            resource.locate(index, step.bits(offset, lane), step.bits(offset + 1, lane) as u32)?;
        let size = if available < size as u64 { available as usize / 4 * 4 } else { size };
        if size == 0 {
            step.values.set_bytes(result, lane, &[]);
        } else if verb == "store" {
            step.memory
                .write(Space::Global, thread, address, size)?
                .copy_from_slice(&step.values.bytes(data, lane)[..size]);
        } else {
            step.values.set_bytes(result, lane, step.memory.read(Space::Global, thread, address, size)?);
        }
        match kind {
            Some(kind)
                if size > 0
                    && (first == 1 || step.values.bytes(result, lane) == step.values.bytes(step.operand(1), lane)) =>
            {
                step.update(kind, 0, lane, (Space::Global, address))
            }
            _ => Ok(()),
        }
    })
}

fn dpp(step: &mut Step<'_>, value: usize) -> Outcome {
    let ([control, rows, banks, reads_zero], mask) =
        ([1, 2, 3, 4].map(|index| step.uniform(value + index) as u32), step.mask);
    step.gather(0, |_, lane| match amd::dpp_source(control, lane).filter(|source| mask >> source & 1 != 0) {
        _ if !amd::dpp_enables(rows, banks, lane) => Some((0, lane)),
        Some(source) => Some((value, source)),
        None => (reads_zero == 0).then_some((0, lane)),
    })
}

fn compare(step: &mut Step<'_>) -> Outcome {
    use FloatPredicate as F;
    use IntPredicate::*;
    const FLOATS: [F; 16] = [
        F::False,
        F::Oeq,
        F::Ogt,
        F::Oge,
        F::Olt,
        F::Ole,
        F::One,
        F::Ord,
        F::Uno,
        F::Ueq,
        F::Ugt,
        F::Uge,
        F::Ult,
        F::Ule,
        F::Une,
        F::True,
    ];
    let (number, bits, format) =
        (step.uniform(2) as usize, step.operand(0).bits.min(64), step.format(step.body.operand(step.op, 0)));
    let holds = |lane: &usize| match ([0, 1].map(|index| step.bits(index, *lane)), format) {
        ([a, b], Some(format)) => floats::holds(FLOATS[number % 16], format.value(a), format.value(b)),
        (operands, None) => {
            let predicate = [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][number.saturating_sub(32) % 10];
            integers::holds(predicate, operands.map(i128::from), operands.map(|operand| signed(operand, bits).into()))
        }
    };
    let ballot = step.active().filter(holds).map(|lane| 1 << lane).sum();
    step.define(0, |_, _| ballot)
}

pub fn run(step: &mut Step<'_>) -> Outcome {
    let (opcode, program, mask) = (step.body.opcode(step.op), step.program, step.mask);
    if let Some(mnemonic) = mnemonic(opcode) {
        return alu(step, opcode, mnemonic);
    }
    let axis = |axes: [Opcode; 3]| axes.iter().position(|&axis| axis == opcode);
    if let Some(axis) = axis([rocdl::WorkitemIdX, rocdl::WorkitemIdY, rocdl::WorkitemIdZ]) {
        return step.define(0, |step, lane| program.launch.thread_index(step.first_thread + lane)[axis].into());
    }
    if let Some(axis) = axis([rocdl::WorkgroupIdX, rocdl::WorkgroupIdY, rocdl::WorkgroupIdZ]) {
        return step.define(0, |step, _| step.block[axis].into());
    }
    let if_active = |index: usize, lane: usize| (mask >> (lane % WIDTH) & 1 != 0).then_some((index, lane % WIDTH));
    let target = |step: &Step<'_>, lane| step.bits(0, lane) as usize / 4 % WIDTH;
    match opcode {
        rocdl::WavefrontSize => step.define(0, |_, _| WIDTH as u64),
        rocdl::ImplicitArgPtr => step.define(0, |_, _| program.hidden_arguments),
        rocdl::KernargSegmentPtr => {
            step.define(0, |_, _| program.arguments.first().map_or(program.hidden_arguments, |first| first.0))
        }
        rocdl::DispatchPtr => step.define(0, |_, _| program.dispatch_packet),
        rocdl::DispatchId => step.define(0, |_, _| 0),
        rocdl::MemTime | rocdl::MemRealTime => step.define(0, |step, _| step.clock),
        rocdl::IsShared => step.map(|[pointer, ..]| (Space::of(pointer) == Space::Shared).into()),
        rocdl::IsPrivate => step.map(|[pointer, ..]| (Space::of(pointer) == Space::Private).into()),
        rocdl::CastNonNull => {
            let (from, to) = (step.space(step.body.operand(step.op, 0)), step.space(step.body.result(step.op)));
            step.map(|[pointer, ..]| program.cast(from, to, pointer))
        }
        rocdl::Ballot => {
            let ballot = step.ballot(0);
            step.define(0, |_, _| ballot)
        }
        rocdl::BallotCompareI | rocdl::BallotCompareF => compare(step),
        rocdl::InverseBallot => step.define(0, |step, lane| step.uniform(0) >> lane),
        rocdl::ReadFirstLane => step.gather(0, |_, _| if_active(0, mask.trailing_zeros() as usize)),
        rocdl::ReadLane => step.gather(0, |step, _| Some((0, step.uniform(1) as usize % WIDTH))),
        rocdl::WriteLane => {
            step.gather(0, |step, lane| Some((if step.uniform(1) as usize % WIDTH == lane { 0 } else { 2 }, lane)))
        }
        rocdl::DsBpermute => step.gather(0, |step, lane| if_active(1, target(step, lane))),
        rocdl::DsPermute => {
            step.gather(0, |step, lane| Some((1, step.active().filter(|&sender| target(step, sender) == lane).last()?)))
        }
        rocdl::DsSwizzle => {
            step.gather(0, |step, lane| if_active(0, amd::swizzle_source(step.uniform(1) as u16 as u32, lane)))
        }
        rocdl::UpdateDpp => dpp(step, 1),
        rocdl::MovDpp => dpp(step, 0),
        rocdl::Mfma => matrix(step, false),
        rocdl::Smfmac => matrix(step, true),
        rocdl::MakeBufferRsrc => {
            let result = step.result(0);
            step.each_thread(|step, lane, _| {
                let [base, stride, records, flags] = [0, 1, 2, 3].map(|index| step.bits(index, lane));
                let words = [low(base, 48) | stride << 48, low(records, 32) | flags << 32];
                step.values.set_bytes(result, lane, words.map(u64::to_le_bytes).as_flattened());
                Ok(())
            })
        }
        rocdl::BufferLoad | rocdl::BufferStore | rocdl::BufferAtomic | rocdl::RawBuffer | rocdl::StructBuffer => {
            let name = intrinsic::name(step.body, step.op);
            buffer(step, name.split_once(".buffer.").map_or("", |(_, rest)| rest), opcode == rocdl::StructBuffer)
        }
        rocdl::GlobalLoadLds => step.each_thread(|step, lane, thread| {
            let (size, offset, ((_, source), (_, base))) =
                (step.uniform(2).min(4), signed(step.uniform(3), 32), (step.place(0, lane), step.place(1, lane)));
            let word = from_bytes(step.memory.read(
                Space::Global,
                thread,
                source.wrapping_add_signed(offset),
                size as usize,
            )?) as u32;
            let target =
                step.memory.write(Space::Shared, thread, (base + 4 * lane as u64).wrapping_add_signed(offset), 4);
            target.map(|bytes| bytes.copy_from_slice(&word.to_le_bytes()))
        }),
        rocdl::Waitcnt
        | rocdl::WaveBarrier
        | rocdl::SchedBarrier
        | rocdl::SchedGroupBarrier
        | rocdl::IglpOpt
        | rocdl::SetPrio
        | rocdl::Sleep
        | rocdl::Nop
        | rocdl::IncPerfLevel
        | rocdl::DecPerfLevel
        | rocdl::DcacheInv
        | rocdl::DcacheInvVol
        | rocdl::DcacheWb
        | rocdl::DcacheWbVol => Ok(()),
        _ => unknown(),
    }
}
