//! Runs the blocks of a grid one after another, and the warps of a block in turns.

use stepwell_device::{Fault, Launch, Memory, Path, Paths, Space, Stats, from_bytes, junk, lanes};

use super::body::{Code, Instruction};
use super::control::{Action, Barrier, Call, Slot};
use super::locate;
use super::module::{Program, parameter_offsets};
use super::warp::{Copies, Lanes, Row, WIDTH};
use crate::Error;

/// The instructions that a warp runs before the next has its turn.
const TURN: u32 = 4096;
const BARRIERS: u64 = 16;

/// One call of a function by some lanes of a warp.
struct Frame<'a> {
    code: &'a Code,
    registers: Vec<Row>,
    /// Its address on the stack.
    base: u64,
    paths: Paths,
    /// The lanes that came in.
    lanes: u64,
    /// The call, with the top of each lane's stack before it.
    caller: Option<(&'a Call, Row)>,
}

/// A warp's visit to a barrier.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    instruction: &'a Instruction,
    barrier: &'a Barrier,
    id: u64,
    threads: Option<u64>,
    lanes: u64,
    holding: u32,
}

struct Warp<'a> {
    first_thread: usize,
    frames: Vec<Frame<'a>>,
    exited: u64,
    arrival: Option<Arrival<'a>>,
    is_waiting: bool,
    copies: Vec<Copies>,
}

struct Block<'a> {
    program: &'a Program<'a>,
    launch: &'a Launch,
    memory: &'a mut Memory,
    index: [u32; 3],
    stats: Stats,
    /// The warps that passed each barrier with `bar.arrive`.
    passed: [u64; BARRIERS as usize],
}

pub fn grid(program: &Program<'_>, launch: &Launch, memory: &mut Memory, addresses: &[u64]) -> Result<Stats, Error> {
    let kernel = program.kernel(launch)?;
    let code = kernel.code.as_ref().ok_or_else(|| format!("the kernel `{}` has no body", kernel.name))?;
    launch.check_calls(std::iter::once(code.registers))?;
    let sizes: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.size).collect();
    for (bytes, offset) in launch.arguments(&sizes, addresses)?.iter().zip(parameter_offsets(&kernel.parameters)) {
        memory.write(Space::Global, 0, program.parameters + offset, bytes.len())?.copy_from_slice(bytes);
    }
    memory.protect(program.parameters);
    memory.protect(program.constants);
    let mut block =
        Block { program, launch, memory, index: [0; 3], stats: Stats::default(), passed: Default::default() };
    for index in launch.blocks() {
        (block.index, block.passed) = (index, Default::default());
        block.run(code)?;
    }
    Ok(block.stats)
}

impl<'a> Frame<'a> {
    /// Reserves the frame above the stacks of all the lanes, so that its address is the same in each.
    fn enter(code: &'a Code, mask: u64, first_thread: usize, memory: &mut Memory) -> Result<Self, String> {
        let top = lanes(mask).map(|lane| memory.stack_top(first_thread + lane)).max().unwrap_or(0);
        let base = top.next_multiple_of(code.frame_align);
        lanes(mask).try_for_each(|lane| memory.set_stack_top(first_thread + lane, base + code.frame_bytes))?;
        let registers = (0..code.registers).map(|row| [junk(row); WIDTH]).collect();
        let mut paths = Paths::default();
        paths.push(Path { place: code.order.inside(0), at: 0, lanes: mask });
        Ok(Self { code, registers, base, paths, lanes: mask, caller: None })
    }

    /// Copies the arguments or the results of a call from this frame to another.
    fn pass(
        &self,
        from: &[Slot],
        other: &mut Self,
        to: &[Slot],
        thread: usize,
        memory: &mut Memory,
    ) -> Result<(), String> {
        if from.len() != to.len() {
            return Err(format!("{} values are passed where {} are declared", from.len(), to.len()));
        }
        for (&from, &to) in from.iter().zip(to) {
            let bytes = match (from, to) {
                (Slot::Register(row, size), _) => self.registers[row][thread % WIDTH].to_le_bytes()[..size].to_vec(),
                (Slot::Frame(offset, size), _) => {
                    memory.read(Space::Private, thread, self.base.wrapping_add(offset), size)?.to_vec()
                }
                (Slot::Constant(value), Slot::Register(_, size) | Slot::Frame(_, size)) => {
                    value.to_le_bytes()[..size.min(8)].to_vec()
                }
                (Slot::Constant(_), Slot::Constant(_)) => Vec::new(),
            };
            match to {
                Slot::Register(row, size) if size == bytes.len() => {
                    other.registers[row][thread % WIDTH] = from_bytes(&bytes)
                }
                Slot::Frame(offset, size) if size == bytes.len() => {
                    memory
                        .write(Space::Private, thread, other.base.wrapping_add(offset), size)?
                        .copy_from_slice(&bytes);
                }
                _ => return Err(format!("a value of {} bytes is passed where another size is declared", bytes.len())),
            }
        }
        Ok(())
    }
}

impl<'a> Block<'a> {
    fn run(&mut self, code: &'a Code) -> Result<(), Error> {
        self.memory.start_block(self.launch.threads());
        let mut warps = Vec::new();
        for (first_thread, mask) in self.launch.warps(WIDTH) {
            let (frames, copies) =
                (vec![Frame::enter(code, mask, first_thread, self.memory)?], vec![Copies::default(); WIDTH]);
            warps.push(Warp { first_thread, frames, exited: 0, arrival: None, is_waiting: false, copies });
        }
        while !warps.is_empty() {
            for warp in warps.iter_mut().filter(|warp| !warp.is_waiting) {
                self.take_turn(warp)?;
            }
            warps.retain(|warp| !warp.frames.is_empty());
            (0..BARRIERS).for_each(|id| self.release(&mut warps, id));
            if let Some(warp @ Warp { arrival: Some(arrival), .. }) =
                warps.first().filter(|_| warps.iter().all(|warp| warp.is_waiting))
            {
                let fault = "the barrier cannot complete: every warp is waiting or has exited".into();
                return Err(self.error(arrival.instruction, warp.first_thread, arrival.lanes, fault));
            }
        }
        Ok(())
    }

    #[cold]
    fn error(&self, instruction: &Instruction, first_thread: usize, mask: u64, fault: Fault) -> Error {
        let thread = first_thread + fault.lane.or(lanes(mask).next()).unwrap_or(0);
        let words = self.program.text[instruction.offset..].split(';').next().unwrap_or("").split_whitespace();
        let (text, thread) = (words.collect::<Vec<_>>().join(" "), self.launch.describe_thread(self.index, thread));
        locate(self.program.text, (instruction.offset, format!("`{text:.200}` in {thread}: {}", fault.cause)))
    }

    /// Lets the warps at a barrier go on, if enough have arrived.
    fn release(&mut self, warps: &mut [Warp<'a>], id: u64) {
        let at_barrier = |warp: &Warp<'a>| warp.arrival.filter(|arrival| warp.is_waiting && arrival.id == id);
        let arrivals: Vec<_> = warps.iter().filter_map(at_barrier).collect();
        let Some(first) = arrivals.first() else { return };
        let needed = first.threads.map_or(warps.len() as u64, |threads| threads.div_ceil(WIDTH as u64));
        let Some(surplus) = (arrivals.len() as u64 + self.passed[id as usize]).checked_sub(needed) else { return };
        self.passed[id as usize] = surplus.min(self.passed[id as usize]);
        let holding = arrivals.iter().map(|arrival| arrival.holding).sum();
        let threads = arrivals.iter().map(|arrival| arrival.lanes.count_ones()).sum();
        for warp in warps {
            if let (Some(arrival), Some(frame)) = (at_barrier(warp), warp.frames.last_mut()) {
                if let Some((reduce, row, _)) = arrival.barrier.reduction {
                    lanes(arrival.lanes).for_each(|lane| frame.registers[row][lane] = reduce(holding, threads));
                }
                (warp.arrival, warp.is_waiting) = (None, false);
            }
        }
    }

    fn take_turn(&mut self, warp: &mut Warp<'a>) -> Result<(), Error> {
        let (end, writes, mut polled) = (self.stats.instructions + u64::from(TURN), self.memory.writes(), false);
        while let Some(frame) = warp.frames.last_mut() {
            match frame.paths.pop() {
                Some(path) if self.stats.instructions >= end => {
                    // Lanes that spin on a lock must let its holder run, as independent thread scheduling does.
                    if polled && self.memory.writes() == writes {
                        frame.paths.park(path)
                    } else {
                        frame.paths.push(path)
                    }
                    break;
                }
                Some(path) => polled |= self.run_path(warp, Path { lanes: path.lanes & !warp.exited, ..path })?,
                None if warp.arrival.is_some() => {
                    warp.is_waiting = true;
                    break;
                }
                None if frame.paths.unpark() => {}
                None => self.leave(warp)?,
            }
        }
        Ok(())
    }

    fn leave(&mut self, warp: &mut Warp<'a>) -> Result<(), String> {
        if let (Some(frame @ Frame { caller: Some((call, tops)), .. }), Some(caller)) =
            (&warp.frames.pop(), warp.frames.last_mut())
        {
            for lane in lanes(frame.lanes & !warp.exited) {
                frame.pass(&frame.code.results, caller, &call.results, warp.first_thread + lane, self.memory)?;
                self.memory.set_stack_top(warp.first_thread + lane, tops[lane])?;
            }
        }
        Ok(())
    }

    /// Runs lanes to the end of their basic block, a call or a barrier. Says whether they polled memory.
    fn run_path(&mut self, warp: &mut Warp<'a>, mut path: Path) -> Result<bool, Error> {
        let Some(frame) = warp.frames.last_mut().filter(|_| path.lanes != 0) else { return Ok(false) };
        let (code, first_thread) = (frame.code, warp.first_thread);
        let block = code.instructions[path.at].block;
        let toward = |at: usize, lanes| match code.instructions[at].block {
            next if next == block && at > 0 && code.instructions[at - 1].block == block => {
                Path { place: code.order.inside(block), at, lanes }
            }
            next => Path { place: code.order.edge(block, next), at, lanes },
        };
        let mut lanes = Lanes {
            mask: 0,
            registers: &mut frame.registers,
            frame: frame.base,
            first_thread,
            block: self.index,
            launch: self.launch,
            memory: self.memory,
            copies: &mut warp.copies,
            clock: self.stats.instructions,
            polled: false,
        };
        let (instruction, outcome) = loop {
            let instruction = &code.instructions[path.at];
            if instruction.block != block {
                frame.paths.push(toward(path.at, path.lanes));
                return Ok(lanes.polled);
            }
            path.at += 1;
            self.stats.count(path.lanes);
            lanes.mask = path.lanes;
            if let Some(guard) = &instruction.guard {
                lanes.mask = lanes.ballot(guard);
            }
            match &instruction.action {
                _ if lanes.mask == 0 => {}
                Action::Collective(_, members)
                    if frame.paths.wait_for(lanes.union(members), before(code, path.at - 1, lanes.mask)) =>
                {
                    break (instruction, Ok(()));
                }
                Action::Effect(effect) | Action::Collective(effect, _) => match effect(&mut lanes) {
                    Ok(()) => {}
                    fault => break (instruction, fault),
                },
                _ => break (instruction, Ok(())),
            }
        };
        let (mask, polled, mut callees) = (lanes.mask, lanes.polled, None);
        let outcome = outcome.and_then(|()| {
            match &instruction.action {
                Action::Branch { targets, index: None } => {
                    targets.iter().for_each(|&target| frame.paths.push(toward(target, mask)))
                }
                Action::Branch { targets, index: Some(index) } => {
                    let indices = lanes.read(index);
                    for lane in lanes.active() {
                        let target = targets
                            .get(indices[lane] as usize)
                            .ok_or_else(|| Fault::in_lane(lane, "the index is past the table"))?;
                        frame.paths.push(toward(*target, 1 << lane));
                    }
                }
                Action::Call(call) => callees = Some((&**call, lanes.read(&call.callee))),
                Action::Barrier(barrier) => {
                    let arrival = Arrival::new(instruction, barrier, &lanes, warp.arrival)?;
                    if barrier.waits {
                        warp.arrival = Some(arrival);
                        frame.paths.park(toward(path.at, mask));
                    } else {
                        self.passed[arrival.id as usize] += 1;
                        frame.paths.push(toward(path.at, mask));
                    }
                }
                Action::Exit => warp.exited |= mask,
                Action::Trap => return Err("the kernel traps".into()),
                Action::Return | Action::Effect(_) | Action::Collective(..) => {}
            }
            Ok(())
        });
        if mask != path.lanes {
            frame.paths.push(toward(path.at, path.lanes & !mask));
        }
        let outcome = outcome.and_then(|()| {
            if let Some((call, callees)) = callees {
                self.call(warp, call, &callees, toward(path.at - 1, mask), toward(path.at, mask))?;
            }
            Ok(self.launch.check_budget(&self.stats)?)
        });
        outcome.map(|()| polled).map_err(|fault| self.error(instruction, first_thread, mask, fault))
    }

    /// Calls the function of the first lane. Lanes with another callee come back to the call afterwards.
    fn call(
        &mut self,
        warp: &mut Warp<'a>,
        call: &'a Call,
        callees: &Row,
        here: Path,
        after: Path,
    ) -> Result<(), Fault> {
        let address = callees[here.lanes.trailing_zeros() as usize];
        let mask = lanes(here.lanes).filter(|&lane| callees[lane] == address).fold(0, |mask, lane| mask | 1 << lane);
        let function = self.program.function_at.get(&address).map(|&index| &self.program.functions[index]);
        let function =
            function.filter(|function| !function.is_kernel).ok_or_else(|| format!("no function is at {address:#x}"))?;
        let code = function.code.as_ref().ok_or_else(|| format!("`{}` is declared but not defined", function.name))?;
        self.launch.check_calls(warp.frames.iter().map(|frame| frame.code.registers).chain([code.registers]))?;
        let (Some(caller), first_thread) = (warp.frames.last_mut(), warp.first_thread) else { return Ok(()) };
        let mut tops = [0; WIDTH];
        lanes(mask).for_each(|lane| tops[lane] = self.memory.stack_top(first_thread + lane));
        let mut frame = Frame { caller: Some((call, tops)), ..Frame::enter(code, mask, first_thread, self.memory)? };
        lanes(mask).try_for_each(|lane| {
            caller.pass(&call.arguments, &mut frame, &code.parameters, first_thread + lane, self.memory)
        })?;
        caller.paths.push(before(caller.code, here.at, here.lanes & !mask));
        caller.paths.push(Path { lanes: mask, ..after });
        warp.frames.push(frame);
        Ok(())
    }
}

/// The path of lanes that are about to run the instruction at a position.
fn before(code: &Code, at: usize, lanes: u64) -> Path {
    Path { place: code.order.inside(code.instructions[at].block), at, lanes }
}

impl<'a> Arrival<'a> {
    /// The arrival of these lanes, together with those of the warp that are there already.
    fn new(
        instruction: &'a Instruction,
        barrier: &'a Barrier,
        lanes: &Lanes<'_>,
        earlier: Option<Self>,
    ) -> Result<Self, Fault> {
        let uniform = |source| lanes.read(source)[lanes.mask.trailing_zeros() as usize];
        let (id, threads) = (uniform(&barrier.id), barrier.threads.as_ref().map(uniform));
        let holding = barrier.reduction.map_or(0, |(.., predicate)| lanes.ballot(&predicate).count_ones());
        let arrival = Self { instruction, barrier, id, threads, lanes: lanes.mask, holding };
        match earlier {
            _ if id >= BARRIERS => Err(format!("there is no barrier {id}").into()),
            None => Ok(arrival),
            Some(earlier)
                if earlier.id == id && (!barrier.is_aligned || std::ptr::eq(earlier.instruction, instruction)) =>
            {
                Ok(Self { lanes: earlier.lanes | lanes.mask, holding: earlier.holding + holding, ..arrival })
            }
            Some(_) => Err("the barrier cannot complete: other threads of the warp wait at another one".into()),
        }
    }
}
