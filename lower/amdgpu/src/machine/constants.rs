//! The numbers that a source field can hold by itself.

use stepwell_dialect_amdgpu::Kind;

/// Each as an `f16`, an `f32` and an `f64`.
const FLOAT_CONSTANTS: [(u16, u32, u64); 9] = [
    (0x3800, 0x3f00_0000, 0x3fe0 << 48),
    (0xb800, 0xbf00_0000, 0xbfe0 << 48),
    (0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    (0xbc00, 0xbf80_0000, 0xbff0 << 48),
    (0x4000, 0x4000_0000, 0x4000 << 48),
    (0xc000, 0xc000_0000, 0xc000 << 48),
    (0x4400, 0x4080_0000, 0x4010 << 48),
    (0xc400, 0xc080_0000, 0xc010 << 48),
    (0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// The source code of a constant that needs no literal. GFX6 lacks the last one, 1/(2 pi).
#[inline]
pub(crate) fn inline_constant(kind: Kind, bits: u64, is_gfx6: bool) -> Option<u16> {
    let floats = &FLOAT_CONSTANTS[..FLOAT_CONSTANTS.len() - usize::from(is_gfx6)];
    let signed = match kind {
        Kind::B16 | Kind::F16 | Kind::PkB16 | Kind::PkF16 => i64::from(bits as i16),
        Kind::B64 | Kind::F64 | Kind::Mask | Kind::S(2) => bits as i64,
        _ => i64::from(bits as i32),
    };
    let float = match (signed, kind) {
        (0..=64, _) => return Some(128 + signed as u16),
        (-16..0, _) => return Some((192 - signed) as u16),
        (_, Kind::B16 | Kind::PkB16) => None,
        (_, Kind::F16 | Kind::PkF16) => floats.iter().position(|float| float.0 == bits as u16),
        (_, Kind::B64 | Kind::F64 | Kind::Mask | Kind::S(2)) => floats.iter().position(|float| float.2 == bits),
        _ => floats.iter().position(|float| float.1 == bits as u32),
    };
    float.map(|index| 240 + index as u16)
}
