//! Control flow. Blocks of threads run one after another, and the warps of a block in turns.

use stepwell_device::{Fault, Memory, Path, Space, Stats, lanes};
use stepwell_dialects::abi::{Passing, Signature, with_values};
use stepwell_dialects::func::Callee;
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{cf, func, intrinsic, nvvm, rocdl, sw, ub};
use stepwell_ir::{Diagnostic, Op, Result};

use crate::frame::{Frame, MISMATCH};
use crate::program::{Code, Program};
use crate::step::{Outcome, Step, unknown};
use crate::{Vendor, access, amdgpu, floats, integers, nvidia, shapes};

/// The ops that a warp runs before the next has its turn.
const TURN: u64 = 4096;
/// No object on the stack has the address of a null pointer.
const STACK_START: u64 = 16;

struct Warp<'a> {
    first_thread: usize,
    frames: Vec<Frame<'a>>,
    /// Some of its lanes have reached a barrier.
    has_arrived: bool,
    is_waiting: bool,
}

struct Block<'a> {
    program: &'a Program<'a>,
    memory: &'a mut Memory,
    index: [u32; 3],
    stats: Stats,
    /// Since the turn began, the warp has read memory in a way that could be waiting for another thread.
    polled: bool,
}

pub fn grid<'a>(program: &'a Program<'a>, memory: &'a mut Memory) -> Result<Stats> {
    let mut block = Block { program, memory, index: [0; 3], stats: Stats::default(), polled: false };
    for index in program.launch.blocks() {
        block.index = index;
        block.run()?;
    }
    Ok(block.stats)
}

/// Runs an op that does not transfer control.
pub fn execute(step: &mut Step<'_>) -> Outcome {
    match (step.body.opcode(step.op), step.program.vendor) {
        (opcode, Vendor::Amd) if opcode.slot() == rocdl::SLOT => amdgpu::run(step),
        (opcode, Vendor::Nvidia) if opcode.slot() == nvvm::SLOT => nvidia::run(step),
        (opcode, _) if intrinsic::is_intrinsic(opcode) => {
            Err("the intrinsic is another vendor's; name the processor with `-mcpu`".into())
        }
        (sw::Trap | sw::DebugTrap, _) => Err("the kernel traps".into()),
        (ub::Unreachable, _) => Err("it is reached".into()),
        (sw::CycleCounter | sw::SteadyCounter, _) => step.define(0, |step, _| step.clock),
        (sw::InlineAsm, _) => Err("only a simulator runs assembly; compile the module first".into()),
        _ if step.body.regions(step.op).len() > 0 => unknown(),
        _ => shapes::run(step)
            .or_else(|| access::run(step))
            .or_else(|| integers::run(step))
            .unwrap_or_else(|| floats::run(step)),
    }
}

impl<'a> Block<'a> {
    fn start_warp(&mut self, first_thread: usize, mask: u64) -> Result<Warp<'a>, String> {
        let (program, code) = (self.program, self.program.code(self.program.kernel)?);
        program.launch.check_calls(std::iter::once(code.rows))?;
        let (mut frame, parameters) =
            (Frame::new(code, program.warp_size(), mask), code.body.block_args(code.body.entry()));
        lanes(mask).try_for_each(|lane| self.memory.set_stack_top(first_thread + lane, STACK_START))?;
        for ((param, range), &(address, size)) in with_values(&code.signature.params).zip(&program.arguments) {
            let (bytes, values) = (self.memory.read(Space::Global, 0, address, size)?.to_vec(), &parameters[range]);
            for lane in lanes(mask) {
                match &param.passing {
                    Passing::Value => frame.values.set_bytes(code.slots[values[0]], lane, &bytes),
                    Passing::Parts { offsets, .. } => values.iter().zip(offsets).for_each(|(&value, &offset)| {
                        frame.values.set_bytes(
                            code.slots[value],
                            lane,
                            bytes.get(offset as usize..).unwrap_or_default(),
                        );
                    }),
                    Passing::ByVal { align, .. } => frame.copy_object(
                        program,
                        self.memory,
                        values[0],
                        first_thread + lane,
                        &bytes,
                        align.bytes(),
                    )?,
                    Passing::ByRef { .. } => frame.point(program, values[0], first_thread + lane, address),
                }
            }
        }
        Ok(Warp { first_thread, frames: vec![frame], has_arrived: false, is_waiting: false })
    }

    fn run(&mut self) -> Result<()> {
        let (launch, loc) = (self.program.launch, self.program.module.symbols[self.program.kernel].loc);
        self.memory.start_block(launch.threads());
        let warps =
            launch.warps(self.program.warp_size()).map(|(first_thread, mask)| self.start_warp(first_thread, mask));
        let mut warps = warps.collect::<Result<Vec<_>, _>>().map_err(|message| Diagnostic::new(loc, message))?;
        while !warps.is_empty() {
            warps.iter_mut().filter(|warp| !warp.is_waiting).try_for_each(|warp| self.take_turn(warp))?;
            warps.retain(|warp| !warp.frames.is_empty());
            if warps.iter().all(|warp| warp.is_waiting) {
                warps.iter_mut().for_each(|warp| (warp.has_arrived, warp.is_waiting) = (false, false));
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, warp: &mut Warp<'a>) -> Result<()> {
        let (end, writes) = (self.stats.instructions + TURN, self.memory.writes());
        self.polled = false;
        while let Some(frame) = warp.frames.last_mut() {
            match frame.paths.pop() {
                Some(path) if self.stats.instructions >= end => {
                    // On NVIDIA's processors, lanes that spin on a lock let its holder run.
                    let spins = self.polled && self.memory.writes() == writes && self.program.vendor == Vendor::Nvidia;
                    if spins {
                        frame.paths.park(path)
                    } else {
                        frame.paths.push(path)
                    }
                    break;
                }
                Some(mut path) => {
                    let code = frame.code;
                    self.run_path(warp, &mut path).map_err(|fault| self.error(code, path, warp.first_thread, fault))?;
                }
                None if warp.has_arrived => {
                    warp.is_waiting = true;
                    break;
                }
                None if frame.paths.unpark() => {}
                None => {
                    for (lane, top) in
                        warp.frames.pop().and_then(|frame| frame.caller).into_iter().flat_map(|caller| caller.1)
                    {
                        self.memory
                            .set_stack_top(warp.first_thread + lane, top)
                            .map_err(|message| Diagnostic::new(Default::default(), message))?;
                    }
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn error(&self, code: &Code<'_>, path: Path, first_thread: usize, fault: Fault) -> Diagnostic {
        let (op, lane) = (code.ops[path.at].0, fault.lane.unwrap_or(path.lanes.trailing_zeros() as usize));
        let name = if intrinsic::is_intrinsic(code.body.opcode(op)) {
            intrinsic::name(code.body, op)
        } else {
            code.body.info(op).name.into()
        };
        let thread = self.program.launch.describe_thread(self.index, first_thread + lane);
        Diagnostic::new(code.body.loc(op), format!("`{name}` in {thread}: {}", fault.cause)).or_at(code.symbol.loc)
    }

    /// Runs lanes to the end of their basic block, a call or a barrier. On a fault, `path` is where it happened.
    fn run_path(&mut self, warp: &mut Warp<'a>, path: &mut Path) -> Outcome {
        let [callers @ .., frame] = &mut warp.frames[..] else { return Ok(()) };
        let (code, body, mask) = (frame.code, frame.code.body, path.lanes);
        self.program.launch.check_budget(&self.stats)?;
        loop {
            let (at, (op, _)) = (path.at, code.ops[path.at]);
            self.stats.count(mask);
            let (program, first_thread, clock) = (self.program, warp.first_thread, self.stats.instructions);
            let mut step = Step {
                program,
                code,
                body,
                op,
                values: &mut frame.values,
                memory: self.memory,
                mask,
                first_thread,
                block: self.index,
                clock,
                unspecified: 0,
            };
            match body.opcode(op) {
                cf::Br => frame.branch(at, 0, mask),
                cf::CondBr => {
                    let taken = step.ballot(0);
                    [taken, mask & !taken]
                        .into_iter()
                        .enumerate()
                        .for_each(|(successor, mask)| frame.branch(at, successor, mask));
                }
                cf::Switch => {
                    let (cases, bits) = (cf::case_values(body, op), step.operand(0).bits);
                    let choose = |lane| {
                        cases
                            .iter()
                            .position(|&case| stepwell_device::low(case, bits) == step.bits(0, lane))
                            .map_or(0, |case| case + 1)
                    };
                    let choices: Vec<_> = lanes(mask).map(|lane| (lane, choose(lane))).collect();
                    choices.into_iter().for_each(|(lane, successor)| frame.branch(at, successor, 1 << lane));
                }
                func::Return => {
                    if let (Some((call, _)), Some(caller)) = (&frame.caller, callers.last_mut()) {
                        frame.pass(
                            body.operands(op),
                            caller,
                            &caller.code.body.results(*call).collect::<Vec<_>>(),
                            mask,
                        )?;
                    }
                }
                opcode @ (func::Call | sw::CallIndirect) => {
                    let address = if opcode == func::Call {
                        program.address_of(code.symbol, body.props::<Callee>(op).name)?
                    } else {
                        step.uniform(0)
                    };
                    // Lanes with another callee come back to the call afterwards.
                    let callers: u64 = lanes(mask)
                        .filter(|&lane| opcode == func::Call || step.bits(0, lane) == address)
                        .map(|lane| 1 << lane)
                        .sum();
                    frame.paths.push(code.before(at, mask & !callers));
                    frame.paths.push(code.before(at + 1, callers));
                    return self.call(warp, op, address, callers);
                }
                opcode if opcode == rocdl::Barrier || nvidia::is_barrier(body, op) => {
                    frame.paths.park(code.before(at + 1, mask));
                    warp.has_arrived = true;
                }
                _ if let Some(members) = nvidia::members(&step)
                    && frame.paths.wait_for(members, code.before(at, mask)) => {}
                _ => {
                    execute(&mut step)?;
                    self.polled |= MemoryOp::of(body, op).is_some_and(|access| !access.access.is_plain());
                    path.at += 1;
                    continue;
                }
            }
            return Ok(());
        }
    }

    fn call(&mut self, warp: &mut Warp<'a>, op: Op, address: u64, mask: u64) -> Outcome {
        let (program, first_thread) = (self.program, warp.first_thread);
        let code = program
            .code(*program.function_at.get(&address).ok_or_else(|| format!("no function is at {address:#x}"))?)?;
        program.launch.check_calls(warp.frames.iter().map(|frame| frame.code.rows).chain([code.rows]))?;
        let Some(caller) = warp.frames.last() else { return Ok(()) };
        let (mut frame, parameters) =
            (Frame::new(code, caller.values.width, mask), code.body.block_args(code.body.entry()));
        frame.caller = Some((op, lanes(mask).map(|lane| (lane, self.memory.stack_top(first_thread + lane))).collect()));
        let (signature, mut arguments) =
            (Signature::of_call(caller.code.body, op), sw::call_arguments(caller.code.body, op));
        for (index, (param, range)) in with_values(&code.signature.params).enumerate() {
            let (parameters, given) = (&parameters[range], signature.params.get(index).map(|given| &given.passing));
            // NVPTX's lowering loads a `byval` object in the caller, and passes its parts.
            let parts = match (&param.passing, given) {
                (Passing::ByVal { .. }, Some(Passing::Parts { offsets, .. })) => Some(offsets),
                _ => None,
            };
            let values = arguments.split_off(..parts.map_or(parameters.len(), Vec::len)).ok_or(MISMATCH)?;
            let Passing::ByVal { size, align } = param.passing else {
                caller.pass(values, &mut frame, parameters, mask)?;
                continue;
            };
            for lane in lanes(mask) {
                let bytes = caller.object(program, self.memory, values, parts, first_thread + lane, size as usize)?;
                frame.copy_object(program, self.memory, parameters[0], first_thread + lane, &bytes, align.bytes())?;
            }
        }
        warp.frames.push(frame);
        Ok(())
    }
}
