//! The estimate of a launch's time. `docs/running.md` gives the model and the source of each number.
//!
//! Each wave is timed as if it had its SIMD to itself. Mean value analysis then adds the time that it queues behind
//! the other resident waves at each unit.

use stepwell_device::amd::WIDTH;
use stepwell_device::lanes;
use stepwell_dialect_amdgpu::{Flags, Format};

use super::counters::Footprint;
use super::hazards::Usage;
use super::loader::{Kernel, LDS_BYTES};

/// A SIMD has its turn to issue every fourth cycle.
const ISSUE: u64 = 4;
const QUARTER_RATE: u64 = 16;
const JUMP: u64 = 32;
const VECTOR_LATENCY: u64 = 320;
const SCALAR_LATENCY: u64 = 20;
const LDS_LATENCY: u64 = 20;
/// What the vector cache delivers in a cycle, and what a port of LDS does.
pub const LINE_BYTES: u64 = 64;
const BANKS: usize = 32;
/// One word for each lane, through all the banks.
pub const CROSSBAR_CYCLES: u64 = (WIDTH / BANKS) as u64;

const SIMDS: usize = 4;
const WAVE_SLOTS: usize = 8;
const VECTOR_REGISTERS: usize = 512;
const SCALAR_REGISTERS: usize = 800;
const LDS_GRANULE: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Valu,
    Salu,
    Matrix,
    /// These two serve all four SIMDs.
    Lds,
    Cache,
}

/// What it takes to issue an instruction.
#[derive(Clone, Copy)]
pub struct Cost {
    unit: Option<Unit>,
    cycles: u64,
}

impl Cost {
    pub fn of(usage: &Usage) -> Self {
        let (row, name) = (usage.row, usage.row.name);
        let is_conversion = name.starts_with("v_cvt")
            && name.contains("f32")
            && !["f64", "ubyte", "pk"].iter().any(|word| name.contains(word));
        let (unit, cycles) = match row.format {
            Format::Mfma => (Some(Unit::Matrix), ISSUE * u64::from(row.passes)),
            format if format.is_valu() => {
                (Some(Unit::Valu), if row.has(Flags::TRANS) || is_conversion { QUARTER_RATE } else { ISSUE })
            }
            format if format.is_salu() || format == Format::Smem => (Some(Unit::Salu), ISSUE),
            _ => (None, ISSUE * u64::from(usage.states)),
        };
        Self { unit, cycles }
    }
}

/// The time of a wave that runs alone.
#[derive(Default)]
pub struct Clock {
    pub now: u64,
    /// For each unit, the cycles that the wave has kept it busy, and when it is free again.
    busy: [u64; 5],
    free: [u64; 5],
}

impl Clock {
    /// Occupies a unit as soon as it is free, and gives the time at which it is done.
    #[inline]
    fn occupy(&mut self, unit: Unit, cycles: u64) -> u64 {
        self.busy[unit as usize] += cycles;
        self.free[unit as usize] = self.free[unit as usize].max(self.now) + cycles;
        self.free[unit as usize]
    }

    #[inline]
    pub fn issue(&mut self, Cost { unit, cycles }: Cost) {
        self.now = match unit {
            // The wave goes on while the matrix unit works, but the instruction takes the VALU's turn.
            Some(Unit::Matrix) => {
                self.now = self.occupy(Unit::Matrix, cycles) - cycles;
                self.occupy(Unit::Valu, ISSUE)
            }
            Some(unit) => self.occupy(unit, cycles),
            None => self.now + cycles,
        };
    }

    pub fn jump(&mut self) {
        self.now += JUMP - ISSUE;
    }

    /// When an access completes that touches `lines` lines of the vector cache and moves `bytes`.
    pub fn use_cache(&mut self, lines: u64, bytes: u64) -> u64 {
        self.occupy(Unit::Cache, lines.max(bytes / LINE_BYTES).max(ISSUE)) + VECTOR_LATENCY
    }

    pub fn use_scalar_cache(&self) -> u64 {
        self.now + SCALAR_LATENCY
    }

    /// When an access to LDS completes. Data that goes in shares a port with the addresses; LDS has two ports.
    pub fn use_lds(&mut self, bank_cycles: u64, bytes: u64, sends: bool) -> u64 {
        let port_cycles = (bytes + if sends { 4 * WIDTH as u64 } else { 0 }) / LINE_BYTES;
        let cycles = bank_cycles.max(port_cycles / 2);
        self.occupy(Unit::Lds, cycles) + port_cycles.saturating_sub(cycles) + LDS_LATENCY
    }
}

/// The cycles that LDS's banks need. Lanes go in groups of 128 bytes, and reads of one word are broadcast.
pub fn lds_cycles(footprint: &Footprint, is_atomic: bool) -> u64 {
    let words = footprint.size.next_power_of_two().div_ceil(4) as usize;
    let group_lanes = BANKS / words;
    let group = |first: usize| {
        let (mut loads, mut seen) = ([0u8; BANKS], [[0; BANKS]; BANKS]);
        for lane in lanes(stepwell_device::low(footprint.lanes >> first, group_lanes as u32)) {
            let word = footprint.addresses[first + lane] / 4;
            let bank = word as usize % BANKS / words;
            if is_atomic || !seen[bank][..loads[bank].into()].contains(&word) {
                seen[bank][usize::from(loads[bank])] = word;
                loads[bank] += 1;
            }
        }
        loads.into_iter().max().map_or(0, u64::from)
    };
    (0..WIDTH).step_by(group_lanes).map(group).sum()
}

/// The sums over all waves of a launch.
#[derive(Default)]
pub struct Totals {
    waves: u64,
    lifetime: u64,
    /// With each wave counted until its work-group ends, which is when LDS is released.
    group_lifetime: u64,
    busy: [u64; 5],
}

impl Totals {
    pub fn add_group<'a>(&mut self, clocks: impl Iterator<Item = &'a Clock> + Clone) {
        let end = clocks.clone().map(|clock| clock.now).max().unwrap_or(0);
        for clock in clocks {
            (self.waves, self.lifetime, self.group_lifetime) =
                (self.waves + 1, self.lifetime + clock.now, self.group_lifetime + end);
            self.busy.iter_mut().zip(clock.busy).for_each(|(total, busy)| *total += busy);
        }
    }

    /// The cycles that the grid costs one compute unit which is kept full of its work-groups.
    pub fn cycles(&self, kernel: &Kernel, group_waves: usize) -> u64 {
        let by_lds = LDS_BYTES
            .checked_div(kernel.shared_bytes.next_multiple_of(LDS_GRANULE))
            .map_or(f64::INFINITY, |groups| groups as f64);
        let by_lds = by_lds * self.lifetime as f64 / self.group_lifetime as f64;
        let resident = by_lds.min(resident_groups(kernel, group_waves) as f64) * group_waves as f64 / SIMDS as f64;
        let lifetime = self.lifetime as f64 / self.waves as f64;
        let share = |unit: usize| if unit >= Unit::Lds as usize { SIMDS as f64 } else { 1.0 };
        let demands: [f64; 5] = std::array::from_fn(|unit| self.busy[unit] as f64 * share(unit) / self.waves as f64);
        // Schweitzer's approximation: a wave finds at each unit the mean queue of the others.
        let (others, mut queues, mut throughput) = ((resident - 1.0).max(0.0) / resident, [0.0; 5], 0.0);
        for _ in 0..200 {
            let delays: [f64; 5] = std::array::from_fn(|unit| demands[unit] * queues[unit] * others);
            throughput = resident / (lifetime + delays.iter().sum::<f64>());
            queues = std::array::from_fn(|unit| throughput * (demands[unit] + delays[unit]));
        }
        let interval = demands.into_iter().fold(1.0 / throughput, f64::max);
        (interval * self.waves as f64 / SIMDS as f64).ceil() as u64
    }
}

/// The work-groups that a compute unit's wave slots and registers hold.
pub fn resident_groups(kernel: &Kernel, group_waves: usize) -> usize {
    let by_scalars = SCALAR_REGISTERS / kernel.allocation.scalars.next_multiple_of(16);
    WAVE_SLOTS.min(VECTOR_REGISTERS / kernel.allocation.vectors).min(by_scalars) * SIMDS / group_waves
}
