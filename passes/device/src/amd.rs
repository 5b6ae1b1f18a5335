//! What AMD's intrinsics and the gfx942 instructions behind them have in common.

mod floats;
mod integers;
mod matrix;
mod resource;

pub use matrix::{Broadcast, Matrix};
pub use resource::Resource;

use crate::{Format, Launch, Rounding, low, signed, to_bytes};

/// The lanes of a wave.
pub const WIDTH: usize = 64;

/// The type that a part of a mnemonic names, such as `i24` or `f16`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Element {
    /// Its width.
    pub bits: u32,
    /// Whether it is a signed integer.
    pub is_signed: bool,
    /// Its format, if it is a float.
    pub format: Option<Format>,
}

impl Element {
    /// The type that is spelled so.
    pub fn named(name: &str) -> Option<Self> {
        let format = match name {
            "f16" => Format::F16,
            "bf16" => Format::BF16,
            "f32" => Format::F32,
            "f64" => Format::F64,
            "fp8" => Format::E4M3Fnuz,
            "bf8" => Format::E5M2Fnuz,
            _ => {
                let bits = name.strip_prefix(['b', 'u', 'i'])?.parse().ok().filter(|bits| (1..=64).contains(bits))?;
                return Some(Self { bits, is_signed: name.starts_with('i'), format: None });
            }
        };
        Some(Self { bits: format.bits(), is_signed: false, format: Some(format) })
    }

    /// The integer in the low bits.
    #[inline]
    pub fn number(self, value: u64) -> i128 {
        if self.is_signed { signed(value, self.bits).into() } else { low(value, self.bits).into() }
    }

    /// The integer of this type that is nearest to `value`.
    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        let span = 1i128 << (self.bits - u32::from(self.is_signed));
        value.clamp(if self.is_signed { -span } else { 0 }, span - 1)
    }
}

/// What an ALU instruction's result in one lane depends on besides its operands.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The lane.
    pub lane: usize,
    /// The mode register's rounding.
    pub rounding: Rounding,
    /// See [`Launch::reciprocals`].
    pub reciprocals: Rounding,
    /// Whether the mode register asks for IEEE's handling of signalling NaNs.
    pub is_ieee: bool,
}

/// The function of one lane. An integer result is exact, so that carries and saturation follow from it.
pub type Function = Box<dyn Fn(&[u64; 4], &Setting) -> i128>;

/// The arithmetic of an ALU instruction.
pub struct Operation {
    /// The mnemonic without its prefix and types, such as `add_co` for `v_add_co_u32`.
    pub stem: String,
    /// The first type in the mnemonic, which is usually the result's.
    pub result: Element,
    /// The last type in the mnemonic.
    pub source: Element,
    /// What it computes.
    pub function: Function,
}

impl Operation {
    /// The operation with this mnemonic, less its `s_`, `v_` or `v_pk_`.
    pub fn named(name: &str) -> Option<Self> {
        let stem = name.split('_').filter(|word| Element::named(word).is_none()).collect::<Vec<_>>().join("_");
        let mut types = name.split('_').filter_map(Element::named);
        let result = types.next()?;
        let source = types.next_back().unwrap_or(result);
        let function = match source.format.or(result.format) {
            _ if stem.starts_with("cvt") => floats::conversion(&stem, result, source),
            Some(format) => floats::function(&stem, format),
            None => integers::function(&stem, result, source),
        };
        Some(Self { function: function?, stem, result, source })
    }
}

/// The lane that `lane` reads under a DPP control, if there is one.
pub fn dpp_source(control: u32, lane: usize) -> Option<usize> {
    let (row, column, count) = (lane & !15, lane & 15, control as usize & 15);
    match control {
        0..=0xff => Some(lane & !3 | control as usize >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - count) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % WIDTH),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % WIDTH),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + count),
        _ => None,
    }
}

/// Whether DPP's row and bank masks let `lane` be written.
pub fn dpp_enables(rows: u32, banks: u32, lane: usize) -> bool {
    rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 != 0
}

/// The lane that `lane` reads in `ds_swizzle_b32`.
pub fn swizzle_source(pattern: u32, lane: usize) -> usize {
    let field = |shift: u32| pattern as usize >> shift & 31;
    let within_half = match pattern {
        0xe000.. => ((lane as u8 & 31).reverse_bits() as usize >> 3 >> field(0).count_ones()) | lane & field(0),
        0xc000.. => {
            let rotated = if pattern & 0x400 != 0 { lane + 32 - field(5) } else { lane + field(5) };
            lane & field(0) | rotated & !field(0)
        }
        0x8000.. => lane & !3 | pattern as usize >> (2 * (lane & 3)) & 3,
        _ => (lane & field(0) | field(5)) ^ field(10),
    };
    lane & 32 | within_half & 31
}

/// The hidden arguments of code objects from version 5: each name, offset, size and value.
pub fn hidden_arguments(launch: &Launch) -> Vec<(String, usize, usize, u64)> {
    let is_used = |axis: &usize| launch.grid[*axis] > 1 || launch.block[*axis] > 1;
    let dimensions = (0..3).rfind(is_used).unwrap_or(0) as u64 + 1;
    let mut arguments =
        vec![("grid_dims".into(), 64, 2, dimensions), ("dynamic_lds_size".into(), 120, 4, launch.shared_bytes.into())];
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        arguments.push((format!("block_count_{name}"), 4 * axis, 4, launch.grid[axis].into()));
        arguments.push((format!("group_size_{name}"), 12 + 2 * axis, 2, launch.block[axis].into()));
    }
    arguments
}

/// The HSA packet that dispatches a launch.
pub fn dispatch_packet(launch: &Launch, private_bytes: u64, shared_bytes: u64, arguments: u64) -> Vec<u8> {
    let mut packet = vec![0; 64];
    let mut set = |offset: usize, size: usize, value: u64| to_bytes(value, &mut packet[offset..offset + size]);
    for axis in 0..3 {
        set(4 + 2 * axis, 2, launch.block[axis].into());
        set(12 + 4 * axis, 4, u64::from(launch.block[axis]) * u64::from(launch.grid[axis]));
    }
    set(2, 2, 3);
    set(24, 4, private_bytes);
    set(28, 4, shared_bytes);
    set(40, 8, arguments);
    packet
}
