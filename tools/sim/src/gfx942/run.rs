//! Runs the work-groups of a grid one after another, and the waves of a group in turns.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashSet;
use stepwell_device::amd::WIDTH;
use stepwell_device::{Fault, Launch, Memory, Stats, from_bytes};

use super::counters::Unsettled;
use super::cycles::{Totals, resident_groups};
use super::decode::{Instruction, decode, identify};
use super::hazards::Hazards;
use super::loader::Kernel;
use super::untaken::missing_wait_on_any_path;
use super::wave::{Context, M0, Status, VCC, VECTORS, Wave};

/// The instructions that a wave runs before the next has its turn.
const TURN: usize = 4096;

struct Group<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    /// For each word of the code, the instruction that starts there, once it has been reached.
    decoded: Vec<OnceCell<Box<Instruction>>>,
    unsettled: Vec<Unsettled>,
    unread: Vec<(usize, Range<u64>)>,
    written: FxHashSet<u64>,
}

pub fn grid(kernel: &Kernel, launch: &Launch, memory: &mut Memory) -> Result<Stats, String> {
    let group_waves = launch.threads().div_ceil(WIDTH);
    if resident_groups(kernel, group_waves) == 0 {
        return Err(format!(
            "{group_waves} waves of {} vector registers do not fit a compute unit",
            kernel.allocation.vectors
        ));
    }
    let decoded = (0..kernel.code.len() / 4).map(|_| OnceCell::new()).collect();
    let (unsettled, unread, written) = Default::default();
    let mut group = Group { kernel, launch, decoded, unsettled, unread, written };
    let (mut totals, mut stats) = (Totals::default(), Stats::default());
    for index in launch.blocks() {
        totals.add_group(group.run(index, memory, &mut stats)?.iter().map(|(wave, _)| &wave.clock));
    }
    let reached = (0..group.decoded.len()).filter(|&word| group.decoded[word].get().is_some());
    if let Some((word, register, wait)) =
        missing_wait_on_any_path(reached.collect(), |word| group.instruction(4 * word).ok())
    {
        let (instruction, register) =
            (group.name_instruction(kernel.code_address + 4 * word as u64), group.register_name(register));
        return Err(format!(
            "{instruction} uses {register} before an `s_waitcnt {wait}` covers its load, on a path that this launch did not take"
        ));
    }
    Ok(Stats { cycles: Some(totals.cycles(kernel, group_waves)), ..stats })
}

impl Group<'_> {
    fn run(&mut self, index: [u32; 3], memory: &mut Memory, stats: &mut Stats) -> Result<Vec<(Wave, Hazards)>, String> {
        let (kernel, launch) = (self.kernel, self.launch);
        // Lanes without a work-item have scratch too, and spills of whole registers use it.
        let lanes = launch.threads().next_multiple_of(WIDTH);
        memory.start_block(lanes);
        (0..lanes).try_for_each(|thread| memory.set_stack_top(thread, kernel.private_bytes))?;
        let start =
            |(first_thread, lanes)| (Wave::start(kernel, launch, index, first_thread, lanes), Hazards::default());
        let mut waves: Vec<_> = launch.warps(WIDTH).map(start).collect();
        self.unsettled.clear();
        self.unread.clear();
        self.written.clear();
        while waves.iter().any(|(wave, _)| wave.status != Status::Ended) {
            for (wave, hazards) in &mut waves {
                for _ in 0..TURN {
                    let address = wave.pc;
                    if wave.status != Status::Running {
                        break;
                    }
                    self.step(wave, hazards, memory, stats)
                        .map_err(|fault| self.describe(address, index, wave, fault))?;
                }
            }
            // A barrier does not count the waves that have ended.
            if waves.iter().all(|(wave, _)| wave.status != Status::Running) {
                let mut waiting: Vec<_> =
                    waves.iter_mut().map(|(wave, _)| wave).filter(|wave| wave.status == Status::AtBarrier).collect();
                let now = waiting.iter().map(|wave| wave.clock.now).max().unwrap_or(0);
                self.unsettled.clear();
                self.unread.clear();
                for wave in &mut waiting {
                    (wave.status, wave.clock.now) = (Status::Running, now);
                    self.written.extend(wave.written.drain());
                    self.unread.extend(wave.counters.unread.iter().map(|read| (wave.first_thread, read.clone())));
                    self.unsettled.extend(wave.counters.unsettled(wave.first_thread));
                }
            }
        }
        Ok(waves)
    }

    /// The instruction at a byte of the code.
    #[inline]
    fn instruction(&self, offset: usize) -> Result<&Instruction, String> {
        let cell = self
            .decoded
            .get(offset / 4)
            .filter(|_| offset.is_multiple_of(4))
            .ok_or("the program counter is outside the code")?;
        match cell.get() {
            Some(instruction) => Ok(instruction),
            None => decode(&self.kernel.code[offset..], self.kernel.allocation, 0)
                .map(|new| &**cell.get_or_init(|| Box::new(new))),
        }
    }

    #[inline]
    fn step(
        &self,
        wave: &mut Wave,
        hazards: &mut Hazards,
        memory: &mut Memory,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        let (kernel, offset) = (self.kernel, wave.pc.wrapping_sub(self.kernel.code_address) as usize);
        let (mut instruction, indexed) = (
            self.instruction(offset)?,
            wave.is_indexing
                .then(|| decode(&kernel.code[offset..], kernel.allocation, wave.scalars[M0]))
                .transpose()?,
        );
        if let Some(indexed) = &indexed {
            instruction = indexed;
        }
        self.launch.check_budget(stats)?;
        stats.count(wave.exec());
        if let Some((register, verb, wait)) = wave.counters.early_use(&instruction.usage) {
            return Err(format!(
                "{} is {verb} before an `s_waitcnt {wait}` covers its load",
                self.register_name(register)
            )
            .into());
        }
        hazards.step(&instruction.usage, kernel.may_replay)?;
        wave.clock.issue(instruction.cost);
        wave.pc += instruction.bytes;
        (instruction.effect)(&mut Context {
            wave,
            memory,
            launch: self.launch,
            unsettled: &self.unsettled,
            unread: &self.unread,
            written: &self.written,
        })
    }

    fn register_name(&self, register: usize) -> String {
        match register.checked_sub(VECTORS).map(|row| (row, row.checked_sub(self.kernel.allocation.accumulators))) {
            Some((_, Some(accumulator))) => format!("a{accumulator}"),
            Some((row, None)) => format!("v{row}"),
            None if register & !1 == VCC => "vcc".into(),
            None => format!("s{register}"),
        }
    }

    /// Names an instruction with its address in the code object, as a disassembler shows it.
    fn name_instruction(&self, address: u64) -> String {
        let offset = address.wrapping_sub(self.kernel.code_address) as usize;
        let word = self.kernel.code.get(offset..offset.saturating_add(4)).map(from_bytes);
        let name =
            word.and_then(identify).map_or_else(|| "the instruction".into(), |(row, _)| format!("`{}`", row.name));
        format!("{name} at {:#x}", address.wrapping_sub(self.kernel.load_bias))
    }

    #[cold]
    fn describe(&self, address: u64, index: [u32; 3], wave: &Wave, fault: Fault) -> String {
        let thread = wave.first_thread + fault.lane.unwrap_or(wave.exec().trailing_zeros() as usize % WIDTH);
        format!("{} in {}: {}", self.name_instruction(address), self.launch.describe_thread(index, thread), fault.cause)
    }
}
