//! The state of a wave, and what an instruction sees.

use std::ops::Range;

use rustc_hash::FxHashSet;
use stepwell_device::amd::WIDTH;
use stepwell_device::{Launch, Memory, junk, low};

use super::counters::{Counters, Unsettled};
use super::cycles::Clock;
use super::loader::Kernel;

/// Registers are numbered as scalar operands are encoded. Both vector banks follow from [`VECTORS`].
pub const VCC: usize = 106;
pub const M0: usize = 124;
pub const EXEC: usize = 126;
pub const VECTORS: usize = 128;

/// A value of up to 64 bits in each lane.
pub type Row = [u64; WIDTH];

/// Adjacent registers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Span {
    pub first: u16,
    pub count: u16,
}

impl Span {
    pub const fn new(first: usize, count: usize) -> Self {
        Self { first: first as u16, count: count as u16 }
    }

    #[inline]
    pub fn registers(self) -> Range<usize> {
        self.first.into()..usize::from(self.first + self.count)
    }

    /// The rows of vector registers.
    #[inline]
    pub fn rows(self) -> Range<usize> {
        let first = usize::from(self.first).saturating_sub(VECTORS);
        first..first + usize::from(self.count)
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        usize::from(self.first) >= VECTORS
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.first.max(other.first) < (self.first + self.count).min(other.first + other.count)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    Registers(Span),
    Constant(u64),
    Scc,
    /// `vccz` or `execz`.
    IsZero(usize),
}

impl Operand {
    pub fn span(self) -> Span {
        if let Self::Registers(span) = self { span } else { Span::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub first_thread: usize,
    pub status: Status,
    /// The address of the next instruction.
    pub pc: u64,
    pub scalars: [u32; VECTORS],
    pub vectors: Vec<[u32; WIDTH]>,
    pub scc: bool,
    /// The mode register: rounding, denormals, clamping of NaNs, and IEEE mode.
    pub mode: u32,
    /// Between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`.
    pub is_indexing: bool,
    pub counters: Counters,
    pub clock: Clock,
    /// The words of global memory that it has written since the last barrier.
    pub written: FxHashSet<u64>,
}

pub struct Context<'a> {
    pub wave: &'a mut Wave,
    pub memory: &'a mut Memory,
    pub launch: &'a Launch,
    /// The LDS accesses that waves had not waited for at the last barrier.
    pub unsettled: &'a [Unsettled],
    /// The addresses of the scalar loads that they had not waited for there, each with its wave's first thread.
    pub unread: &'a [(usize, Range<u64>)],
    /// The words of global memory that the work-group wrote before its last barrier.
    pub written: &'a FxHashSet<u64>,
}

impl Wave {
    pub fn start(kernel: &Kernel, launch: &Launch, block: [u32; 3], first_thread: usize, lanes: u64) -> Self {
        let mut scalars = std::array::from_fn(|index| junk(index) as u32);
        let mut vectors: Vec<[u32; WIDTH]> = (1..=kernel.allocation.vectors)
            .map(|row| std::array::from_fn(|lane| junk(row * VECTORS + lane) as u32))
            .collect();
        scalars[..kernel.user_scalars.len()].copy_from_slice(&kernel.user_scalars);
        let (first, enabled) = kernel.system_scalars;
        let info = u32::from(first_thread == 0) << 31 | launch.threads().div_ceil(WIDTH) as u32;
        let system =
            [block[0], block[1], block[2], info].into_iter().enumerate().filter(|(bit, _)| enabled >> bit & 1 != 0);
        scalars[first..].iter_mut().zip(system).for_each(|(register, (_, value))| *register = value);
        for lane in stepwell_device::lanes(lanes) {
            vectors[0][lane] = launch
                .thread_index(first_thread + lane)
                .iter()
                .take(kernel.thread_axes)
                .rfold(0, |packed, id| packed << 10 | id);
        }
        let (counters, clock) = (Counters::new(VECTORS + vectors.len()), Clock::default());
        let mut wave = Self {
            first_thread,
            status: Status::Running,
            pc: kernel.entry,
            scalars,
            vectors,
            scc: true,
            mode: kernel.mode,
            is_indexing: false,
            counters,
            clock,
            written: FxHashSet::default(),
        };
        wave.set_scalar(Span::new(EXEC, 2), lanes);
        wave
    }

    #[inline]
    pub fn pair(&self, first: usize) -> u64 {
        u64::from(self.scalars[first]) | u64::from(self.scalars[first + 1]) << 32
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    /// An operand that is the same in all lanes.
    #[inline]
    pub fn scalar(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Registers(span) => {
                self.scalars[span.registers()].iter().rfold(0, |value, &word| value << 32 | u64::from(word))
            }
            Operand::Constant(value) => value,
            Operand::Scc => self.scc.into(),
            Operand::IsZero(first) => (self.pair(first) == 0).into(),
        }
    }

    #[inline]
    pub fn set_scalar(&mut self, span: Span, value: u64) {
        self.scalars[span.registers()]
            .iter_mut()
            .zip([value as u32, (value >> 32) as u32])
            .for_each(|(register, word)| *register = word);
    }

    /// The first two words of an operand, in each lane.
    pub fn read(&self, operand: Operand) -> Row {
        match operand {
            Operand::Registers(span) if span.is_vector() => match &self.vectors[span.rows()] {
                [first, second, ..] => {
                    std::array::from_fn(|lane| u64::from(first[lane]) | u64::from(second[lane]) << 32)
                }
                rows => std::array::from_fn(|lane| rows[0][lane].into()),
            },
            _ => [self.scalar(operand); WIDTH],
        }
    }

    /// Writes vector registers in these lanes.
    pub fn write(&mut self, span: Span, lanes: u64, values: &Row) {
        for (row, shift) in self.vectors[span.rows()].iter_mut().zip([0, 32]) {
            if lanes == u64::MAX {
                row.iter_mut().zip(values).for_each(|(register, value)| *register = (value >> shift) as u32);
            } else {
                stepwell_device::lanes(lanes).for_each(|lane| row[lane] = (values[lane] >> shift) as u32);
            }
        }
    }
}

/// Some bits of an instruction or a register.
#[inline]
pub fn field(word: u64, first: u32, count: u32) -> usize {
    low(word >> first, count) as usize
}
