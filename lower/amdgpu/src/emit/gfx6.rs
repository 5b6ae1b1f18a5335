//! GFX6's encodings of the instructions that it shares with the table. A test assembles each with `llvm-mc`.

use stepwell_dialect_amdgpu::{self as dialect, Format, isa};
use stepwell_ir::Opcode;

use super::instruction::Operand;

macro_rules! encodings {
    ($($opcode:ident $format:ident($number:literal) $($name:literal)?;)*) => {
        fn listed(opcode: Opcode) -> Option<(&'static str, Format, u16)> {
            match opcode {
                $(isa::$opcode => Some(([$($name,)? stringify!($opcode)][0], Format::$format, $number)),)*
                _ => None,
            }
        }
    };
}

/// An instruction's name, encoding and number. Its sources are put in GFX6's order.
pub(super) fn encoding(opcode: Opcode, sources: &mut [Operand; 4]) -> Option<(&'static str, Format, u16)> {
    let row = dialect::row(opcode);
    if matches!(opcode, isa::v_lshlrev_b64 | isa::v_lshrrev_b64 | isa::v_ashrrev_i64) {
        sources.swap(0, 1);
    }
    let number = match (row.format, row.number) {
        (Format::Sopp, number @ ..=0x15) => number,
        // The comparisons of `f32`, `f64`, 32-bit and 64-bit integers, each in the table's order.
        (Format::Vopc, number @ (0x40..0x50 | 0x60..0x70)) => number - 0x40,
        (Format::Vopc, number @ (0xc0..0xd0 | 0xe0..0xf0)) => (number & 0xa7) + 8 * (number & 8),
        (Format::Vopc, number @ (0x10 | 0x12)) => 0x88 + 16 * (number - 0x10),
        _ => return listed(opcode),
    };
    Some((row.name, row.format, number))
}

encodings! {
    s_add_u32 Sop2(0x0);
    s_sub_u32 Sop2(0x1);
    s_add_i32 Sop2(0x2);
    s_sub_i32 Sop2(0x3);
    s_addc_u32 Sop2(0x4);
    s_subb_u32 Sop2(0x5);
    s_min_i32 Sop2(0x6);
    s_min_u32 Sop2(0x7);
    s_max_i32 Sop2(0x8);
    s_max_u32 Sop2(0x9);
    s_cselect_b32 Sop2(0xa);
    s_cselect_b64 Sop2(0xb);
    s_and_b32 Sop2(0xe);
    s_and_b64 Sop2(0xf);
    s_or_b32 Sop2(0x10);
    s_or_b64 Sop2(0x11);
    s_xor_b32 Sop2(0x12);
    s_xor_b64 Sop2(0x13);
    s_andn2_b32 Sop2(0x14);
    s_andn2_b64 Sop2(0x15);
    s_orn2_b64 Sop2(0x17);
    s_xnor_b64 Sop2(0x1d);
    s_lshl_b32 Sop2(0x1e);
    s_lshl_b64 Sop2(0x1f);
    s_lshr_b32 Sop2(0x20);
    s_lshr_b64 Sop2(0x21);
    s_ashr_i32 Sop2(0x22);
    s_ashr_i64 Sop2(0x23);
    s_mul_i32 Sop2(0x26);
    s_bfe_u32 Sop2(0x27);
    s_bfe_i32 Sop2(0x28);
    s_mov_b32 Sop1(0x3);
    s_mov_b64 Sop1(0x4);
    s_not_b32 Sop1(0x7);
    s_not_b64 Sop1(0x8);
    s_brev_b32 Sop1(0xb);
    s_bcnt1_i32_b32 Sop1(0xf);
    s_bcnt1_i32_b64 Sop1(0x10);
    s_ff1_i32_b32 Sop1(0x13);
    s_ff1_i32_b64 Sop1(0x14);
    s_flbit_i32_b32 Sop1(0x15);
    s_flbit_i32_b64 Sop1(0x16);
    s_getpc_b64 Sop1(0x1f);
    s_setpc_b64 Sop1(0x20);
    s_swappc_b64 Sop1(0x21);
    s_and_saveexec_b64 Sop1(0x24);
    s_or_saveexec_b64 Sop1(0x25);
    s_abs_i32 Sop1(0x34);
    s_cmp_eq_i32 Sopc(0x0);
    s_cmp_lg_i32 Sopc(0x1);
    s_cmp_gt_i32 Sopc(0x2);
    s_cmp_ge_i32 Sopc(0x3);
    s_cmp_lt_i32 Sopc(0x4);
    s_cmp_le_i32 Sopc(0x5);
    s_cmp_eq_u32 Sopc(0x6);
    s_cmp_lg_u32 Sopc(0x7);
    s_cmp_gt_u32 Sopc(0x8);
    s_cmp_ge_u32 Sopc(0x9);
    s_cmp_lt_u32 Sopc(0xa);
    s_cmp_le_u32 Sopc(0xb);
    s_load_dword Smem(0x0);
    s_load_dwordx2 Smem(0x1);
    s_load_dwordx4 Smem(0x2);
    s_load_dwordx8 Smem(0x3);
    s_load_dwordx16 Smem(0x4);
    s_memtime Smem(0x1e);
    v_cndmask_b32 Vop2(0x0);
    v_add_f32 Vop2(0x3);
    v_sub_f32 Vop2(0x4);
    v_subrev_f32 Vop2(0x5);
    v_mul_f32 Vop2(0x8);
    v_mul_i32_i24 Vop2(0x9);
    v_mul_hi_i32_i24 Vop2(0xa);
    v_mul_u32_u24 Vop2(0xb);
    v_mul_hi_u32_u24 Vop2(0xc);
    v_min_f32 Vop2(0xf);
    v_max_f32 Vop2(0x10);
    v_min_i32 Vop2(0x11);
    v_max_i32 Vop2(0x12);
    v_min_u32 Vop2(0x13);
    v_max_u32 Vop2(0x14);
    v_lshrrev_b32 Vop2(0x16);
    v_ashrrev_i32 Vop2(0x18);
    v_lshlrev_b32 Vop2(0x1a);
    v_and_b32 Vop2(0x1b);
    v_or_b32 Vop2(0x1c);
    v_xor_b32 Vop2(0x1d);
    v_add_co_u32 Vop2(0x25) "v_add_i32";
    v_sub_co_u32 Vop2(0x26) "v_sub_i32";
    v_subrev_co_u32 Vop2(0x27) "v_subrev_i32";
    v_addc_co_u32 Vop2(0x28) "v_addc_u32";
    v_subb_co_u32 Vop2(0x29) "v_subb_u32";
    v_subbrev_co_u32 Vop2(0x2a) "v_subbrev_u32";
    v_mov_b32 Vop1(0x1);
    v_readfirstlane_b32 Vop1(0x2);
    v_cvt_i32_f64 Vop1(0x3);
    v_cvt_f64_i32 Vop1(0x4);
    v_cvt_f32_i32 Vop1(0x5);
    v_cvt_f32_u32 Vop1(0x6);
    v_cvt_u32_f32 Vop1(0x7);
    v_cvt_i32_f32 Vop1(0x8);
    v_cvt_f16_f32 Vop1(0xa);
    v_cvt_f32_f16 Vop1(0xb);
    v_cvt_f32_f64 Vop1(0xf);
    v_cvt_f64_f32 Vop1(0x10);
    v_cvt_u32_f64 Vop1(0x15);
    v_cvt_f64_u32 Vop1(0x16);
    v_fract_f32 Vop1(0x20);
    v_trunc_f32 Vop1(0x21);
    v_ceil_f32 Vop1(0x22);
    v_rndne_f32 Vop1(0x23);
    v_floor_f32 Vop1(0x24);
    v_exp_f32 Vop1(0x25);
    v_log_f32 Vop1(0x27);
    v_rcp_f32 Vop1(0x2a);
    v_rsq_f32 Vop1(0x2e);
    v_rcp_f64 Vop1(0x2f);
    v_rsq_f64 Vop1(0x31);
    v_sqrt_f32 Vop1(0x33);
    v_sqrt_f64 Vop1(0x34);
    v_sin_f32 Vop1(0x35);
    v_cos_f32 Vop1(0x36);
    v_not_b32 Vop1(0x37);
    v_bfrev_b32 Vop1(0x38);
    v_ffbh_u32 Vop1(0x39);
    v_ffbl_b32 Vop1(0x3a);
    v_ffbh_i32 Vop1(0x3b);
    v_frexp_exp_i32_f64 Vop1(0x3c);
    v_frexp_mant_f64 Vop1(0x3d);
    v_fract_f64 Vop1(0x3e);
    v_frexp_exp_i32_f32 Vop1(0x3f);
    v_frexp_mant_f32 Vop1(0x40);
    v_mad_i32_i24 Vop3(0x142);
    v_mad_u32_u24 Vop3(0x143);
    v_cubeid_f32 Vop3(0x144);
    v_cubesc_f32 Vop3(0x145);
    v_cubetc_f32 Vop3(0x146);
    v_cubema_f32 Vop3(0x147);
    v_bfe_u32 Vop3(0x148);
    v_bfe_i32 Vop3(0x149);
    v_bfi_b32 Vop3(0x14a);
    v_fma_f32 Vop3(0x14b);
    v_fma_f64 Vop3(0x14c);
    v_lerp_u8 Vop3(0x14d);
    v_alignbit_b32 Vop3(0x14e);
    v_alignbyte_b32 Vop3(0x14f);
    v_min3_f32 Vop3(0x151);
    v_min3_i32 Vop3(0x152);
    v_min3_u32 Vop3(0x153);
    v_max3_f32 Vop3(0x154);
    v_max3_i32 Vop3(0x155);
    v_max3_u32 Vop3(0x156);
    v_med3_f32 Vop3(0x157);
    v_med3_i32 Vop3(0x158);
    v_med3_u32 Vop3(0x159);
    v_sad_u8 Vop3(0x15a);
    v_sad_hi_u8 Vop3(0x15b);
    v_sad_u16 Vop3(0x15c);
    v_cvt_pk_u8_f32 Vop3(0x15e);
    v_div_fixup_f32 Vop3(0x15f);
    v_div_fixup_f64 Vop3(0x160);
    v_div_scale_f32 Vop3(0x16d);
    v_div_scale_f64 Vop3(0x16e);
    v_div_fmas_f32 Vop3(0x16f);
    v_div_fmas_f64 Vop3(0x170);
    v_msad_u8 Vop3(0x171);
    v_add_f64 Vop3(0x164);
    v_mul_f64 Vop3(0x165);
    v_min_f64 Vop3(0x166);
    v_max_f64 Vop3(0x167);
    v_ldexp_f64 Vop3(0x168);
    v_mul_lo_u32 Vop3(0x169);
    v_mul_hi_u32 Vop3(0x16a);
    v_mul_hi_i32 Vop3(0x16c);
    v_ldexp_f32 Vop2(0x2b);
    v_bcnt_u32_b32 Vop2(0x22);
    v_mbcnt_lo_u32_b32 Vop2(0x23);
    v_mbcnt_hi_u32_b32 Vop2(0x24);
    v_lshlrev_b64 Vop3(0x161) "v_lshl_b64";
    v_lshrrev_b64 Vop3(0x162) "v_lshr_b64";
    v_ashrrev_i64 Vop3(0x163) "v_ashr_i64";
    v_trig_preop_f64 Vop3(0x174);
    v_cvt_pknorm_i16_f32 Vop2(0x2d);
    v_cvt_pknorm_u16_f32 Vop2(0x2e);
    v_cvt_pkrtz_f16_f32 Vop2(0x2f);
    v_cvt_pk_u16_u32 Vop2(0x30);
    v_cvt_pk_i16_i32 Vop2(0x31);
    v_mul_legacy_f32 Vop2(0x7);
    buffer_load_ubyte Mubuf(0x8);
    buffer_load_sbyte Mubuf(0x9);
    buffer_load_ushort Mubuf(0xa);
    buffer_load_sshort Mubuf(0xb);
    buffer_load_dword Mubuf(0xc);
    buffer_load_dwordx2 Mubuf(0xd);
    buffer_load_dwordx4 Mubuf(0xe);
    buffer_store_byte Mubuf(0x18);
    buffer_store_short Mubuf(0x1a);
    buffer_store_dword Mubuf(0x1c);
    buffer_store_dwordx2 Mubuf(0x1d);
    buffer_store_dwordx4 Mubuf(0x1e);
}
