//! What an instruction sees of its warp.

use std::collections::VecDeque;

use stepwell_device::{Launch, Memory, lanes, low, signed};

pub const WIDTH: usize = 32;
/// A register in each lane. The bits above its width mean nothing.
pub type Row = [u64; WIDTH];

/// The row that takes results written to `_`.
pub const SINK: usize = 0;
/// The row of the carry flag.
pub const CARRY: usize = 1;
pub const FIRST_REGISTER: usize = 2;

#[derive(Clone, Copy)]
pub enum Place {
    Register(usize),
    Constant(u64),
    /// The address at this offset in the function's stack frame.
    Frame(u64),
    /// A special register: a function of the lane, and of an axis.
    Special(fn(&Lanes<'_>, usize, usize) -> u64, usize),
}

/// An operand that is read as a type.
#[derive(Clone, Copy)]
pub struct Source {
    pub place: Place,
    pub bits: u32,
    pub is_signed: bool,
    pub negated: bool,
}

/// The `cp.async` copies of one thread.
#[derive(Clone, Default)]
pub struct Copies {
    /// Those that have not landed, each with the number of its group, its shared address and its bytes.
    pub in_flight: VecDeque<(u64, u64, Vec<u8>)>,
    /// How many groups have been committed.
    pub groups: u64,
}

pub struct Lanes<'a> {
    /// The lanes that execute the instruction.
    pub mask: u64,
    pub registers: &'a mut [Row],
    pub frame: u64,
    pub first_thread: usize,
    pub block: [u32; 3],
    pub launch: &'a Launch,
    pub memory: &'a mut Memory,
    pub copies: &'a mut [Copies],
    pub clock: u64,
    /// The instruction may be part of a loop that waits for another thread.
    pub polled: bool,
}

pub fn special_register(name: &str) -> Option<Place> {
    let (stem, axis) = name.split_once('.').map_or((name, Some(0)), |(stem, axis)| (stem, "xyz".find(axis)));
    let read: fn(&Lanes<'_>, usize, usize) -> u64 = match stem {
        "WARP_SZ" => return Some(Place::Constant(WIDTH as u64)),
        "%tid" => |lanes, lane, axis| lanes.launch.thread_index(lanes.first_thread + lane)[axis].into(),
        "%ntid" => |lanes, _, axis| lanes.launch.block[axis].into(),
        // Each block is a cluster of its own.
        "%ctaid" | "%clusterid" => |lanes, _, axis| lanes.block[axis].into(),
        "%nctaid" | "%nclusterid" => |lanes, _, axis| lanes.launch.grid[axis].into(),
        "%cluster_ctaid" | "%cluster_ctarank" | "%is_explicit_cluster" | "%smid" | "%gridid" => |_, _, _| 0,
        "%cluster_nctaid" | "%cluster_nctarank" | "%nsmid" => |_, _, _| 1,
        "%laneid" => |_, lane, _| lane as u64,
        "%warpid" => |lanes, _, _| (lanes.first_thread / WIDTH) as u64,
        "%nwarpid" => |_, _, _| 64,
        "%lanemask_eq" => |_, lane, _| 1 << lane,
        "%lanemask_lt" => |_, lane, _| (1 << lane) - 1,
        "%lanemask_le" => |_, lane, _| (2 << lane) - 1,
        "%lanemask_ge" => |_, lane, _| u64::MAX << lane,
        "%lanemask_gt" => |_, lane, _| u64::MAX << (lane + 1),
        "%dynamic_smem_size" => |lanes, _, _| lanes.launch.shared_bytes.into(),
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => |lanes, _, _| lanes.clock,
        _ => return None,
    };
    Some(Place::Special(read, axis?))
}

impl Lanes<'_> {
    #[inline]
    pub fn active(&self) -> impl Iterator<Item = usize> + use<> {
        lanes(self.mask)
    }

    /// The operand in every lane, extended to 64 bits.
    pub fn read(&self, source: &Source) -> Row {
        let mut row = match source.place {
            Place::Register(row) => self.registers[row],
            Place::Constant(value) => [value; WIDTH],
            Place::Frame(offset) => [self.frame.wrapping_add(offset); WIDTH],
            Place::Special(read, axis) => std::array::from_fn(|lane| read(self, lane, axis)),
        };
        let (bits, flip) = (source.bits, u64::from(source.negated));
        match (bits, source.is_signed) {
            (64, _) => {}
            (_, true) => row.iter_mut().for_each(|value| *value = signed(*value, bits) as u64),
            (_, false) => row.iter_mut().for_each(|value| *value = low(*value, bits) ^ flip),
        }
        row
    }

    /// The active lanes in which a predicate holds.
    pub fn ballot(&self, predicate: &Source) -> u64 {
        self.read(predicate).iter().rfold(0, |mask, holds| mask << 1 | holds) & self.mask
    }

    /// The bits that an operand has in any active lane.
    pub fn union(&self, source: &Source) -> u64 {
        let row = self.read(source);
        self.active().fold(0, |bits, lane| bits | row[lane])
    }

    /// Sets a register in the active lanes.
    #[inline]
    pub fn write(&mut self, register: usize, value: impl Fn(usize) -> u64) {
        self.active().for_each(|lane| self.registers[register][lane] = value(lane));
    }
}
