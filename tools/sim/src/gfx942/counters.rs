//! `vmcnt` and `lgkmcnt`. An access counts as complete only once a wait guarantees it.

use std::collections::VecDeque;
use std::ops::Range;

use stepwell_device::amd::WIDTH;
use stepwell_device::{Fault, Space, lanes, to_bytes};
use stepwell_dialect_amdgpu::Format;

use super::hazards::Usage;
use super::wave::{Context, Span, Wave, field};

/// The way that an access takes, which decides its counters and whether it keeps its order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// `vmcnt`, in order.
    Memory,
    /// `lgkmcnt`, in order.
    Shared,
    /// `lgkmcnt`, in any order.
    Scalar,
    /// A flat access in which some lane reaches LDS: both counters, in any order.
    Flat,
}

/// The LDS that one instruction accesses.
#[derive(Clone)]
pub struct Footprint {
    pub lanes: u64,
    pub addresses: [u32; WIDTH],
    pub size: u32,
    pub writes: bool,
}

/// An access to LDS that its wave took into a barrier without waiting for it.
pub struct Unsettled {
    first_thread: usize,
    footprint: Footprint,
}

#[derive(Default)]
struct Counter {
    /// The ticket and the time of completion of each access that keeps its order.
    ordered: VecDeque<(u64, u64)>,
    /// When the last of the others completes.
    unordered_ready: u64,
    /// The tickets up to which ordered accesses, and all accesses, are complete.
    ordered_done: u64,
    all_done: u64,
}

pub struct Counters {
    /// Accesses are numbered from one.
    tickets: u64,
    memory: Counter,
    shared: Counter,
    /// For each register, the last load into it.
    loads: Vec<(Route, u64)>,
    footprints: VecDeque<(u64, Footprint)>,
    /// The addresses and the words that loads to LDS will write when they complete.
    landing: VecDeque<(u64, Vec<(u64, u64)>)>,
    /// The addresses that scalar loads may have yet to read.
    pub unread: Vec<Range<u64>>,
}

/// The values of `s_waitcnt` that do not wait. The counters hold no more, so the hardware stalls there.
pub const MEMORY_LIMIT: usize = 63;
pub const SHARED_LIMIT: usize = 15;

/// The `vmcnt` and the `lgkmcnt` of an `s_waitcnt`.
pub fn wait_counts(immediate: u16) -> [usize; 2] {
    let bits = |first, count| field(immediate.into(), first, count);
    [bits(0, 4) | bits(14, 2) << 4, bits(8, 4)]
}

impl Counter {
    /// Completes all but `count` accesses, and gives the time by which that is so.
    fn wait(&mut self, count: usize, tickets: u64) -> u64 {
        let last = self.ordered.drain(..self.ordered.len().saturating_sub(count)).next_back();
        let (ticket, ready) = last.unwrap_or((self.ordered_done, 0));
        self.ordered_done = ticket;
        if count > 0 {
            return ready;
        }
        self.all_done = tickets;
        ready.max(self.unordered_ready)
    }

    fn push(&mut self, ticket: u64, ready: u64, limit: usize) {
        self.ordered.push_back((ticket, self.ordered.back().map_or(ready, |last| last.1.max(ready))));
        self.wait(limit + 1, ticket);
    }
}

impl Counters {
    pub fn new(registers: usize) -> Self {
        let (memory, shared, footprints, landing, unread) = Default::default();
        Self { tickets: 0, memory, shared, loads: vec![(Route::Memory, 0); registers], footprints, landing, unread }
    }

    /// Notes the LDS of the access that is issued next.
    pub fn touch(&mut self, footprint: Footprint) {
        self.forget_settled();
        self.footprints.push_back((self.tickets + 1, footprint));
    }

    fn forget_settled(&mut self) {
        while self.footprints.pop_front_if(|(ticket, _)| *ticket <= self.shared.ordered_done).is_some() {}
    }

    /// Starts an access that completes at the time `ready`.
    pub fn issue(&mut self, route: Route, result: Span, ready: u64, landing: Vec<(u64, u64)>) {
        self.tickets += 1;
        self.loads[result.registers()].fill((route, self.tickets));
        match route {
            Route::Memory => self.memory.push(self.tickets, ready, MEMORY_LIMIT),
            Route::Shared => self.shared.push(self.tickets, ready, SHARED_LIMIT),
            Route::Scalar => self.shared.unordered_ready = self.shared.unordered_ready.max(ready),
            Route::Flat => [&mut self.memory, &mut self.shared]
                .into_iter()
                .for_each(|counter| counter.unordered_ready = counter.unordered_ready.max(ready)),
        }
        if !landing.is_empty() {
            self.landing.push_back((self.tickets, landing));
        }
    }

    /// The wait that a register's load still needs.
    #[inline]
    fn missing_wait(&self, register: usize) -> Option<&'static str> {
        match self.loads[register] {
            (Route::Memory, ticket) if ticket > self.memory.ordered_done => Some("vmcnt"),
            (Route::Shared, ticket) if ticket > self.shared.ordered_done => Some("lgkmcnt"),
            (Route::Scalar | Route::Flat, ticket) if ticket > self.shared.all_done => Some("lgkmcnt(0)"),
            (Route::Flat, ticket) if ticket > self.memory.all_done => Some("vmcnt(0)"),
            _ => None,
        }
    }

    /// Finds a register that the instruction uses too early. Gives it with what happens to it and the missing wait.
    #[inline]
    pub fn early_use(&self, usage: &Usage) -> Option<(usize, &'static str, &'static str)> {
        // A load may overwrite one that is certain to return before it.
        let overtakes = |register: usize| match usage.row.format {
            Format::Ds => self.loads[register].0 != Route::Shared,
            format if format.is_vmem() => self.loads[register].0 != Route::Memory,
            _ => true,
        };
        for (spans, verb) in [(&usage.reads[..], "read"), (&usage.writes[..], "overwritten")] {
            for register in spans.iter().flat_map(|span| span.registers()) {
                if let Some(wait) = self.missing_wait(register).filter(|_| verb == "read" || overtakes(register)) {
                    return Some((register, verb, wait));
                }
            }
        }
        None
    }

    /// Stops following the accesses to LDS that are in flight.
    pub fn forget_footprints(&mut self) {
        self.footprints.clear();
    }

    /// The accesses to LDS that are not known to be complete.
    pub fn unsettled(&mut self, first_thread: usize) -> impl Iterator<Item = Unsettled> {
        self.forget_settled();
        self.footprints.iter().map(move |(_, footprint)| Unsettled { first_thread, footprint: footprint.clone() })
    }
}

impl Unsettled {
    /// Refuses another wave's access that conflicts with this one.
    pub fn check(&self, first_thread: usize, access: &Footprint) -> Result<(), Fault> {
        let earlier = &self.footprint;
        let conflicts = |lane: &usize| {
            let start = access.addresses[*lane];
            lanes(earlier.lanes).any(|other| {
                earlier.addresses[other] < start + access.size && start < earlier.addresses[other] + earlier.size
            })
        };
        let may_conflict = first_thread != self.first_thread && (earlier.writes || access.writes);
        match lanes(if may_conflict { access.lanes } else { 0 }).find(conflicts) {
            Some(lane) => {
                let (wave, address) = (self.first_thread / WIDTH, access.addresses[lane]);
                Err(Fault::in_lane(
                    lane,
                    format!(
                        "wave {wave} accessed LDS at {address} and entered the barrier without an `s_waitcnt lgkmcnt`"
                    ),
                ))
            }
            None => Ok(()),
        }
    }
}

/// Refuses a write to these addresses if it could arrive before a scalar load of its own wave, or of one that has met
/// it at a barrier.
pub fn check_unread(wave: &Wave, at_barrier: &[(usize, Range<u64>)], written: Range<u64>) -> Result<(), String> {
    let others = at_barrier.iter().filter(|(first_thread, _)| *first_thread != wave.first_thread).map(|load| &load.1);
    if wave.counters.unread.iter().chain(others).any(|read| read.start < written.end && written.start < read.end) {
        return Err("the write may overtake a scalar load that no `s_waitcnt lgkmcnt(0)` has covered".into());
    }
    Ok(())
}

impl Context<'_> {
    /// `s_waitcnt`.
    pub fn wait(&mut self, memory_count: usize, shared_count: usize) -> Result<(), Fault> {
        let (Counters { tickets, memory, shared, landing, unread, .. }, clock) =
            (&mut self.wave.counters, &mut self.wave.clock);
        if shared_count == 0 {
            unread.clear();
        }
        for (counter, count, limit) in
            [(&mut *memory, memory_count, MEMORY_LIMIT), (shared, shared_count, SHARED_LIMIT)]
        {
            if count < limit {
                clock.now = clock.now.max(counter.wait(count, *tickets));
            }
        }
        while let Some((_, words)) = landing.pop_front_if(|(ticket, _)| *ticket <= memory.ordered_done) {
            for (address, word) in words {
                to_bytes(word, self.memory.write(Space::Shared, 0, address, 4)?);
            }
        }
        Ok(())
    }
}
