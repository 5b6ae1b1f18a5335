//! Register allocation, for one bank at a time, in one walk over the blocks in their order.
//!
//! Vector and accumulation registers are allocated before masks are inserted, when the graph is what each lane
//! follows. Scalar registers are allocated afterwards, when it is what the wave follows. Every value is one word, and
//! a tuple is words that an op wants side by side; as in Mesa's NAK, they are born next to their siblings where that
//! is possible, and copied together where it is not. When registers run out, the word that is needed last goes to a
//! spill slot, or is dropped if it is a constant. Edges get parallel copies.
//!
//! Afterwards each result has its register as its type, and each operand is a `reg` constant.

pub(crate) mod check;
mod choose;
mod copies;
mod edges;
mod lanes;
mod operands;
mod set;
mod spills;
mod survey;

use std::sync::LazyLock;

use stepwell_dialect_amdgpu::{Bank, Features, Reg, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Loc, Op, Result, Value, bail};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use self::copies::{Move, Place};
pub(crate) use self::lanes::{lane_access, lane_of};
use self::operands::least_registers;
use self::set::RegSet;
use self::spills::Spills;
use self::survey::{NOWHERE, Survey, Word};
use crate::Processor;
use crate::function::{Budget, FRAME_POINTER, Record, SPARE_PAIR, STACK_POINTER, is_callee_saved};
use crate::liveness::{Liveness, Mention};
use crate::machine::{Maker, insert_ops, may_hold_matrices, require_machine_code};

/// The scalar registers that have a number.
const SCALARS: usize = 102;

/// By bank, the registers that a callee keeps.
static CALLEE_SAVED: LazyLock<[RegSet; 3]> = LazyLock::new(|| {
    [Bank::Scalar, Bank::Vector, Bank::Accumulator]
        .map(|bank| (0..256).filter(|&number| is_callee_saved(bank.reg(number))).collect())
});

struct Allocator<'a> {
    cpu: &'a Processor,
    body: &'a mut Body,
    nesting: &'a Nesting,
    liveness: &'a Liveness<'a>,
    bank: Bank,
    survey: Survey,
    maker: Maker,

    /// The registers that may be handed out, and one more for copies.
    usable: RegSet,
    spare: usize,
    /// Whether a copy between two slots found no register to go through.
    is_stuck: bool,
    /// Whether any live word has been without a register.
    has_spilled: bool,
    /// The registers that a callee keeps, and whether this function must keep them too.
    saved: RegSet,
    keeps_saved: bool,
    /// Above this, registers cost occupancy.
    target: usize,
    /// One more than the highest register so far.
    count: usize,

    /// The registers that hold a word, and the word of each.
    held: RegSet,
    holders: [Value; 256],
    /// Those of them whose word is in its spill slot too.
    stored: RegSet,
    /// Free registers that are kept for the siblings of a tuple.
    reserved: RegSet,
    /// Registers that would cost a wait state if they were written now, and the op number until which they would.
    delayed: (RegSet, u32),
    /// The registers that the current run of loads reads, and the number of its last op.
    clause: (RegSet, u32),

    position: usize,
    /// The number of the current op, the registers that it needs as they are, and the copies that come before it.
    now: u32,
    locked: RegSet,
    moves: Vec<Move>,
    /// Whether its operands go to the lowest registers, since they left no room where they were.
    is_packing: bool,
    /// The words that those copies move, with where each was.
    origins: Vec<(Value, Place)>,
    /// The copies for the current op, and those for the block with the index of the op that each comes before.
    out: Vec<Op>,
    insertions: Vec<(usize, Op)>,
    edges: edges::Edges,
    spills: Spills,
}

/// Allocates the accumulation registers, and then the vector registers.
pub(crate) fn vectors(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, mut record) = (function.env.target_as::<Processor>()?, Record::of(function.cx, function.symbol));
    let (budget, nesting) =
        (Budget::of(cpu, function.cx, function.symbol, &record), Nesting::of_arranged(function.body));
    let is_kernel = stepwell_dialects::func::is_kernel(function.cx, function.symbol);
    let (body, has_assembly) = (&*function.body, function.body.may_hold(&[isa::inline_asm]));
    let concerns_accumulators = |op| {
        body.opcode(op) == isa::inline_asm
            || body.results(op).next().is_some_and(|result| body.ty(result) == Bank::Accumulator.ty())
    };
    if cpu.has(Features::MFMA)
        && (has_assembly || may_hold_matrices(body))
        && body.root_ops().any(concerns_accumulators)
    {
        let least = least_registers(body, Bank::Accumulator).min(budget.limit as usize - 32);
        let limit = (budget.most as usize / 2).max(least).min(256);
        let registers = |_: &Body, _| (RegSet::range(0..limit), limit - 1);
        record.accumulators = allocate(function, &nesting, &mut record, Bank::Accumulator, &registers, budget)?;
    }
    let left = |total: u32| (total.saturating_sub(record.accumulators) as usize / 4 * 4).clamp(32, 256);
    let (limit, before) = (left(budget.most), record);
    let least = least_registers(function.body, Bank::Vector).min(left(budget.limit));
    let registers = |body: &Body, peak: u32| {
        // At most half of the registers are set aside for lanes. A function that needs few does not care how many.
        let end = match 4 * peak as usize <= limit && is_kernel && before.has_calls == 0 && !has_assembly {
            true => 0,
            false => {
                lanes::first_reserved(limit, lanes::most_spilled_scalars(body, &nesting, &before, is_kernel), &before)
            }
        };
        let spare = end.max(limit / 2).max(least) - 1;
        (RegSet::range(0..spare), spare)
    };
    record.vectors = allocate(function, &nesting, &mut record, Bank::Vector, &registers, budget)?;
    Record::update(function.cx, function.symbol, |old| *old = record);
    Ok(())
}

/// Allocates the scalar registers.
pub(crate) fn scalars(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, mut record) = (function.env.target_as::<Processor>()?, Record::of(function.cx, function.symbol));
    let (budget, nesting) =
        (Budget::of(cpu, function.cx, function.symbol, &record), Nesting::of_arranged(function.body));
    let costs_waves = cpu.waves_for_scalars(SCALARS as u32 + cpu.extra_scalars)
        < cpu.waves_for_vectors(record.vector_total().max(budget.free));
    let mut usable = RegSet::range(0..if costs_waves { SPARE_PAIR.number() } else { SCALARS })
        | RegSet::range(Reg::VCC.number()..Reg::VCC.number() + 2);
    let has_stack = record.moves_stack() || !stepwell_dialects::func::is_kernel(function.cx, function.symbol);
    let stack = [STACK_POINTER, FRAME_POINTER].into_iter().filter(|_| has_stack);
    stack.chain([SPARE_PAIR, SPARE_PAIR.plus(1)]).for_each(|reg| usable.remove(reg.number()));
    record.first_lanes = record.vectors;
    allocate(function, &nesting, &mut record, Bank::Scalar, &|_, _| (usable, SPARE_PAIR.number()), budget)?;
    Record::update(function.cx, function.symbol, |old| *old = record);
    Ok(())
}

/// Returns one more than the highest register that it used. `registers` is told the most words that are live at once,
/// and gives those that may be handed out and one more for copies.
fn allocate(
    function: &mut Function<'_>,
    nesting: &Nesting,
    record: &mut Record,
    bank: Bank,
    registers: &dyn Fn(&Body, u32) -> (RegSet, usize),
    budget: Budget,
) -> Result<u32> {
    let (cpu, is_kernel) =
        (function.env.target_as::<Processor>()?, stepwell_dialects::func::is_kernel(function.cx, function.symbol));
    let before = cpu.checks_allocation.then(|| function.body.clone());
    let (survey, liveness) = Survey::new(function.body, nesting, bank);
    let peak = liveness.peaks.iter().map(|peak| peak[bank as usize] as u32).fold(0, u32::max);
    let (mut usable, spare) = registers(function.body, peak);
    let target = match bank {
        Bank::Scalar => SPARE_PAIR.number(),
        Bank::Vector => budget.tier(cpu, peak + record.accumulators).saturating_sub(record.accumulators) as usize,
        Bank::Accumulator => peak as usize,
    };
    // Accumulators may fill their bank exactly. If they spill anyway, copies get a register of their own.
    if peak as usize > usable.len() {
        usable.remove(spare);
    }
    let has_convention = !is_kernel || record.has_calls != 0;
    let mut allocator = Allocator {
        cpu,
        edges: edges::Edges::new(function.body, nesting),
        body: function.body,
        nesting,
        liveness: &liveness,
        bank,
        survey,
        maker: Maker::new(),
        usable,
        spare,
        saved: if has_convention { CALLEE_SAVED[bank as usize] } else { RegSet::EMPTY },
        keeps_saved: !is_kernel,
        is_stuck: false,
        has_spilled: false,
        target,
        count: 0,
        held: RegSet::EMPTY,
        holders: [Value::new(0); 256],
        stored: RegSet::EMPTY,
        reserved: RegSet::EMPTY,
        delayed: Default::default(),
        clause: Default::default(),
        position: 0,
        now: 0,
        locked: RegSet::EMPTY,
        moves: Vec::new(),
        is_packing: false,
        origins: Vec::new(),
        out: Vec::new(),
        insertions: Vec::new(),
        spills: Spills::default(),
    };
    for position in 1..nesting.order().len() {
        allocator.block(position).map_err(|error| error.or_at(function.symbol.loc))?;
    }
    allocator.drop_block_arguments();
    allocator.place_spills(record, is_kernel, budget).map_err(|error| error.or_at(function.symbol.loc))?;
    let count = allocator.count as u32;
    if let Some(before) = before {
        check::check(&before, function.body, bank).map_err(|error| error.or_at(function.symbol.loc))?;
    }
    Ok(count)
}

/// Takes the mentions of the op with this number off the front.
#[inline]
fn take_mentions<'a>(rest: &mut &'a [Mention], number: u32) -> &'a [Mention] {
    let own;
    (own, *rest) = rest.split_at(rest.iter().position(|mention| mention.op != number).unwrap_or(rest.len()));
    own
}

impl Allocator<'_> {
    fn block(&mut self, position: usize) -> Result<()> {
        let block = self.nesting.order()[position];
        let (mentions, end) = (&self.liveness.mentions, self.first_number(position + 1));
        (self.position, self.now, self.locked) = (position, self.first_number(position), RegSet::EMPTY);
        let mut rest = &mentions.list[mentions.in_block(position)];
        self.mark_deaths(take_mentions(&mut rest, self.now));
        self.enter_block();
        let (mut ops, first) = (std::mem::take(self.body.ops_mut(block)), self.now + 1);
        loop {
            let next = rest.first().map_or(end, |mention| mention.op);
            let number = self.survey.clobbering.pop_if(|number| *number <= next && *number < end).unwrap_or(next);
            let Some(&op) = ops.get((number - first) as usize) else { break };
            let (index, own) = ((number - first) as usize, take_mentions(&mut rest, number));
            self.now = number;
            if self.count >= self.spare && self.bank == Bank::Vector {
                self.maker.loc = self.body.loc(op);
                self.reload_ahead(&ops[index..]);
            }
            self.op(op, own)?;
            if !self.out.is_empty() {
                self.insertions.extend(self.out.drain(..).map(|copy| (index, copy)));
            }
            if self.body.opcode(op) == isa::inline_asm {
                self.leave_unusable(op);
                self.insertions.extend(self.out.drain(..).map(|copy| (index + 1, copy)));
            }
        }
        insert_ops(&mut ops, &self.insertions);
        self.insertions.clear();
        (self.now, *self.body.ops_mut(block)) = (end - 1, ops);
        self.leave_block();
        if self.is_stuck { self.out_of_registers() } else { Ok(()) }
    }

    #[inline]
    fn mark_deaths(&mut self, mentions: &[Mention]) {
        for mention in mentions.iter().filter(|mention| mention.is_last) {
            self.word_mut(mention.value).mark = mention.op;
        }
    }

    /// The number before the first op of a block.
    #[inline]
    fn first_number(&self, position: usize) -> u32 {
        self.liveness.mentions.starts[position].0
    }

    #[inline]
    fn word(&self, value: Value) -> &Word {
        &self.survey.words[value.index()]
    }

    #[inline]
    fn word_mut(&mut self, value: Value) -> &mut Word {
        &mut self.survey.words[value.index()]
    }

    #[inline]
    fn is_mine(&self, value: Value) -> bool {
        self.survey.words.get(value.index()).is_some_and(|word| word.is_mine)
    }

    /// Whether nothing after the current op needs a word.
    #[inline]
    fn dies(&self, value: Value) -> bool {
        self.word(value).mark == self.now
    }

    #[inline]
    fn reg_of(&self, value: Value) -> Option<usize> {
        Some(self.word(value).reg).filter(|&reg| reg != NOWHERE).map(usize::from)
    }

    #[inline]
    fn occupy(&mut self, value: Value, number: usize) {
        let word = self.word_mut(value);
        (word.reg, word.last_reg) = (number as u16, number as u16);
        self.holders[number] = value;
        self.held.insert(number);
        self.count = self.count.max(number + 1);
    }

    #[inline]
    fn release(&mut self, value: Value) {
        if let number @ ..256 = usize::from(std::mem::replace(&mut self.word_mut(value).reg, NOWHERE)) {
            self.held.remove(number);
        }
    }

    /// Releases a word from its register or not, with no branch.
    #[inline]
    fn release_if(&mut self, condition: bool, value: Value, number: usize) {
        let word = self.word_mut(value);
        word.reg = std::hint::select_unpredictable(condition, NOWHERE, word.reg);
        self.held.remove_if(condition, number);
    }

    #[inline]
    fn free(&self) -> RegSet {
        self.usable & !self.held
    }

    #[inline]
    fn holder(&self, number: usize) -> Option<Value> {
        self.held.contains(number).then(|| self.holders[number])
    }

    /// Whether a word can lose its register without being stored.
    fn is_stored(&self, value: Value) -> bool {
        self.reg_of(value).is_none_or(|number| self.stored.contains(number))
    }

    /// The words in registers, with their registers.
    fn residents(&self) -> impl Iterator<Item = (Value, usize)> {
        self.held.iter().map(|number| (self.holders[number], number))
    }

    #[cold]
    fn out_of_registers<T>(&self) -> Result<T> {
        bail!(
            Loc::UNKNOWN,
            "an instruction needs more `{}` registers at once than the function may have",
            self.bank.letter()
        )
    }
}
