//! Inserts `s_waitcnt` before an instruction reads or overwrites what an access has yet to deliver.
//!
//! Each access gets a serial number on its counter, and each register the number that it waits for. Between blocks
//! these become distances from the newest access, merged by the stricter, and loops are walked until nothing changes.
//! Scalar and flat accesses finish out of order, so while one is outstanding only a count of zero says anything.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Flags, Format, Memory, Reg, isa};
use stepwell_dialects::func;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Op, Result};
use stepwell_passes::Function;

use crate::Processor;
use crate::function::RETURN_ADDRESS;
use crate::machine::{Counts, Machine, Maker, insert_ops, require_machine_code};

const VM: usize = 0;
const LGKM: usize = 1;
/// Counts the stores whose data GFX6 has yet to read.
const EXP: usize = 2;
/// Stands for LDS itself, which a load can write.
const LDS: usize = Reg::COUNT;
/// Stands for the memory that scalar loads have yet to read. A store takes another way there, and could arrive first.
const UNREAD: usize = LDS + 1;
/// A wait joins the one before it if both of them, and the accesses that they wait for, are this close.
const JOINED: usize = 16;

/// What is outstanding between blocks.
#[derive(Clone, Default)]
struct Pending {
    /// Each register and counter with the accesses that came after its own, in order.
    registers: SmallVec<[(u16, u8, u8); 16]>,
    outstanding: [u8; 3],
    is_unordered: [bool; 3],
}

impl Pending {
    /// Takes in another path. Returns whether that changed anything.
    fn merge(&mut self, other: &Self) -> bool {
        let covers = |&(register, counter, distance): &(u16, u8, u8)| {
            let found = self.registers.binary_search_by_key(&(register, counter), |entry| (entry.0, entry.1));
            found.is_ok_and(|index| self.registers[index].2 <= distance)
        };
        let (old, is_covered) = ((self.outstanding, self.is_unordered), other.registers.iter().all(covers));
        if !is_covered {
            self.registers.extend_from_slice(&other.registers);
            self.registers.sort_unstable();
            self.registers.dedup_by_key(|entry| (entry.0, entry.1));
        }
        self.outstanding = std::array::from_fn(|counter| old.0[counter].max(other.outstanding[counter]));
        self.is_unordered = std::array::from_fn(|counter| old.1[counter] || other.is_unordered[counter]);
        !is_covered || (self.outstanding, self.is_unordered) != old
    }
}

struct Walker<'a> {
    body: &'a Body,
    is_gfx6: bool,
    /// For each counter: the newest access, the newest known to be done, and the newest that finishes out of order.
    issued: [u32; 3],
    done: [u32; 3],
    unordered: [u32; 3],
    /// By register, the access on each counter that it waits for; and whether any of those may not be done.
    serials: Vec<[u32; 3]>,
    is_awaited: [bool; Reg::OFF.0 as usize + 1],
    touched: Vec<u16>,
    /// For the recent accesses of each counter, where in the block they stand.
    issued_at: [[u32; 64]; 3],
    /// The waits of the block: before which op, and the counts.
    waits: Vec<(usize, [u8; 3])>,
    /// For each counter, the access that the last wait was first for, if none has been issued since.
    last_awaited: [Option<u32>; 3],
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (is_gfx6, body) = (function.env.target_as::<Processor>()?.is_gfx6(), &*function.body);
    let blocks = body.code_blocks().to_vec();
    let mut positions = vec![0; body.block_count()];
    blocks.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position);
    let targets = |position: usize| {
        body.block_successors(blocks[position]).iter().map(|successor| positions[successor.block.index()])
    };
    let mut loop_ends = vec![0; blocks.len()];
    (0..blocks.len()).for_each(|from| targets(from).filter(|&to| to <= from).for_each(|to| loop_ends[to] = from + 1));

    let (mut entries, mut waits) = (vec![None::<Pending>; blocks.len()], vec![0..0; blocks.len()]);
    let (serials, touched, issued_at) = (vec![[0; 3]; UNREAD + 1], Vec::with_capacity(64), [[0; 64]; 3]);
    let mut walker = Walker {
        body,
        is_gfx6,
        issued: [0; 3],
        done: [0; 3],
        unordered: [0; 3],
        serials,
        is_awaited: [false; _],
        touched,
        issued_at,
        waits: Vec::new(),
        last_awaited: [None; 3],
    };
    // The waits of every walk. Only each block's last walk counts.
    let (mut all_waits, mut pending) = (Vec::with_capacity(2 * blocks.len()), Pending::default());
    let (mut stale, mut is_stale) = (BinaryHeap::from([Reverse(0)]), vec![false; blocks.len()]);
    while let Some(Reverse(position)) = stale.pop() {
        is_stale[position] = false;
        let ops = body.ops(blocks[position]);
        walker.start(entries[position].get_or_insert_default());
        ops.iter().enumerate().for_each(|(index, &op)| walker.op(index, op));
        for header in targets(position).filter(|&target| target > position && loop_ends[target] != 0) {
            walker.wait_before_loop(
                ops.len() - 1,
                blocks[header..loop_ends[header]].iter().flat_map(|&block| body.ops(block)).copied(),
            );
        }
        walker.end(&mut pending);
        waits[position] = all_waits.len()..all_waits.len() + walker.waits.len();
        all_waits.append(&mut walker.waits);
        for target in targets(position) {
            let has_changed = match &mut entries[target] {
                Some(entry) => entry.merge(&pending),
                unreached => {
                    *unreached = Some(Pending { registers: SmallVec::from_slice(&pending.registers), ..pending });
                    true
                }
            };
            if has_changed && !std::mem::replace(&mut is_stale[target], true) {
                stale.push(Reverse(target));
            }
        }
    }
    // A caller may leave anything outstanding.
    if !func::is_kernel(function.cx, function.symbol) {
        let first = Maker::new().plain(function.body, isa::s_waitcnt, 0);
        all_waits[waits[0].clone()].iter_mut().for_each(|wait| wait.0 += 1);
        function.body.ops_mut(blocks[0]).insert(0, first);
    }
    let (body, mut maker, mut insertions) = (&mut *function.body, Maker::new(), Vec::new());
    for (block, waits) in blocks.into_iter().zip(waits) {
        let mut ops = std::mem::take(body.ops_mut(block));
        insertions.clear();
        for &(index, [vm, lgkm, exp]) in &all_waits[waits] {
            maker.loc = body.loc(ops[index]);
            insertions.push((index, maker.plain(body, isa::s_waitcnt, Counts { vm, lgkm, exp }.encode())));
        }
        insert_ops(&mut ops, &insertions);
        if body.may_hold(&[isa::soft_wait]) {
            ops.retain(|&op| body.opcode(op) != isa::soft_wait);
        }
        *body.ops_mut(block) = ops;
    }
    Ok(())
}

impl Walker<'_> {
    /// The highest count of a counter that still means a wait.
    fn highest(&self, counter: usize) -> u32 {
        [if self.is_gfx6 { 14 } else { 62 }, 14, 6][counter]
    }

    fn start(&mut self, pending: &Pending) {
        for counter in 0..3 {
            self.issued[counter] += 256;
            self.done[counter] = self.issued[counter] - u32::from(pending.outstanding[counter]);
            self.unordered[counter] = if pending.is_unordered[counter] { self.issued[counter] } else { 0 };
            if pending.outstanding[counter] != 0 {
                self.issued_at[counter] = [0; 64];
            }
        }
        self.touched.clear();
        self.waits.clear();
        self.last_awaited = [None; 3];
        for &(register, counter, distance) in &pending.registers {
            self.serials[usize::from(register)][usize::from(counter)] =
                self.issued[usize::from(counter)] - u32::from(distance);
            self.touch(register);
        }
    }

    #[inline]
    fn touch(&mut self, register: u16) {
        self.touched.push(register);
        self.is_awaited[usize::from(register)] = true;
    }

    fn end(&self, pending: &mut Pending) {
        pending.registers.clear();
        for counter in 0..3 {
            let (issued, done, highest) = (self.issued[counter], self.done[counter], self.highest(counter));
            pending.outstanding[counter] = (issued - done).min(highest + 1) as u8;
            pending.is_unordered[counter] = self.unordered[counter] > done;
            for &register in self.touched.iter().take(if issued == done { 0 } else { usize::MAX }) {
                let serial = self.serials[usize::from(register)][counter];
                if serial > done {
                    pending.registers.push((register, counter as u8, (issued - serial).min(highest) as u8));
                }
            }
        }
        if pending.registers.len() > 1 {
            pending.registers.sort_unstable();
            pending.registers.dedup();
        }
    }

    fn note_done(&mut self, counter: usize, count: u8) {
        if count == 0 || self.unordered[counter] <= self.done[counter] && u32::from(count) <= self.highest(counter) {
            self.done[counter] = self.done[counter].max(self.issued[counter] - u32::from(count));
        }
    }

    /// Waits, before the op at `index`, for the access with this serial number on each counter.
    #[inline]
    fn wait(&mut self, index: usize, serials: [u32; 3]) {
        if (0..3).any(|counter| serials[counter] > self.done[counter]) {
            self.add_wait(index, serials);
        }
    }

    fn add_wait(&mut self, index: usize, serials: [u32; 3]) {
        let awaited = (0..3).filter(|&counter| serials[counter] > self.done[counter]).collect::<SmallVec<[usize; 3]>>();
        let at = |counter: usize, serial: u32| self.issued_at[counter][serial as usize % 64] as usize;
        let is_close = |&counter: &usize| {
            self.last_awaited[counter]
                .is_some_and(|first| at(counter, serials[counter]).abs_diff(at(counter, first)) <= JOINED)
        };
        if !self
            .waits
            .last()
            .is_some_and(|last| last.0 == index || index - last.0 <= JOINED && awaited.iter().all(is_close))
        {
            self.waits.push((index, Counts::NONE.array()));
            self.last_awaited = std::array::from_fn(|counter| awaited.contains(&counter).then_some(serials[counter]));
        }
        for counter in awaited {
            let is_ordered = self.unordered[counter] <= self.done[counter];
            let count =
                if is_ordered { (self.issued[counter] - serials[counter]).min(self.highest(counter)) as u8 } else { 0 };
            self.waits.last_mut().into_iter().for_each(|last| last.1[counter] = count);
            self.note_done(counter, count);
        }
    }

    /// Waits once for the registers that a loop would otherwise wait for in every round, unless it loads them anew.
    fn wait_before_loop(&mut self, index: usize, ops: impl Iterator<Item = Op>) {
        let is_awaited =
            |&register: &u16| (0..3).any(|counter| self.serials[usize::from(register)][counter] > self.done[counter]);
        if !self.touched.iter().any(is_awaited) {
            return;
        }
        let (body, mut is_used, mut is_loaded) = (self.body, [false; LDS + 8], [false; LDS + 8]);
        for op in ops {
            body.operands(op).iter().for_each(|&word| is_used[usize::from(body.reg(word).0)] = true);
            let written = if body.row(op).format.is_memory() { &mut is_loaded } else { &mut is_used };
            body.results(op).for_each(|word| written[usize::from(body.reg(word).0)] = true);
        }
        let needed = self
            .touched
            .iter()
            .map(|&register| usize::from(register))
            .filter(|&register| register < LDS && is_used[register] && !is_loaded[register]);
        let serials = needed.fold([0; 3], |latest, register| {
            std::array::from_fn(|counter| self.serials[register][counter].max(latest[counter]))
        });
        self.wait(index, serials);
    }

    /// Most ops compute from registers that nothing is on its way to.
    #[inline]
    fn op(&mut self, index: usize, op: Op) {
        let (body, format) = (self.body, self.body.row(op).format);
        let is_awaited =
            |word| self.is_awaited.get(usize::from(body.reg(word).0)).is_some_and(|&is_awaited| is_awaited);
        let may_wait = || body.operands(op).iter().copied().any(is_awaited) || body.results(op).any(is_awaited);
        if !(format.is_valu() || format.is_salu()) || self.issued != self.done && may_wait() {
            self.any_op(index, op);
        }
    }

    fn any_op(&mut self, index: usize, op: Op) {
        let (body, row) = (self.body, self.body.row(op));
        let counts = || Counts::decode(body.raw_props(op) as u32).array();
        match body.opcode(op) {
            isa::s_waitcnt => {
                return counts().into_iter().enumerate().for_each(|(counter, count)| self.note_done(counter, count));
            }
            isa::call => {
                // The callee starts by waiting for everything.
                let touched =
                    [body.reg(body.operand(op, 0)), RETURN_ADDRESS].into_iter().flat_map(|reg| [reg, reg.plus(1)]);
                let latest = touched.map(|reg| self.serials[usize::from(reg.0)][LGKM]).fold(0, u32::max);
                self.wait(index, [0, latest, 0]);
                self.last_awaited = [None; 3];
                return self.done = self.issued;
            }
            isa::ret => return self.wait(index, self.issued),
            isa::soft_wait => {
                let mut serials: [u32; 3] =
                    std::array::from_fn(|counter| if counts()[counter] == 0 { self.issued[counter] } else { 0 });
                serials[VM] = serials[VM].max(if serials[LGKM] != 0 { self.serials[LDS][VM] } else { 0 });
                self.last_awaited = [None; 3];
                return self.wait(index, serials);
            }
            _ => {}
        }
        if self.issued != self.done {
            let mut latest = [0; 3];
            // Loads of one kind arrive in order, so one may overwrite what another is still to write.
            let is_queued = row.format.is_vmem() && row.format != Format::Flat && self.unordered[VM] <= self.done[VM];
            let mut need = |register: usize, counters: [bool; 3]| {
                if self.is_awaited[register] {
                    let serials = self.serials[register];
                    self.is_awaited[register] = (0..3).any(|counter| serials[counter] > self.done[counter]);
                    for counter in (0..3).filter(|&counter| counters[counter]) {
                        latest[counter] = latest[counter].max(serials[counter]);
                    }
                }
            };
            let physical = |word| Some(body.reg(word)).filter(|reg| reg.is_physical()).map(|reg| usize::from(reg.0));
            body.operands(op)
                .iter()
                .filter_map(|&word| physical(word))
                .for_each(|register| need(register, [true, true, false]));
            body.results(op).filter_map(physical).for_each(|register| need(register, [!is_queued, true, true]));
            if matches!(row.format, Format::Ds | Format::Flat) && row.has(Flags::LOAD | Flags::STORE) {
                need(LDS, [true; 3]);
            }
            let is_global_store = row.has(Flags::STORE) && !matches!(row.format, Format::Ds | Format::Scratch);
            if is_global_store || body.opcode(op) == isa::s_barrier {
                need(UNREAD, [true; 3]);
            }
            self.wait(index, latest);
        }
        if row.format.is_memory() {
            self.issue(index, op);
        }
    }

    fn issue(&mut self, index: usize, op: Op) {
        let (body, row) = (self.body, self.body.row(op));
        let counters = match row.format {
            _ if body.opcode(op) == isa::buffer_inv => 0..0,
            Format::Smem | Format::Ds => LGKM..LGKM + 1,
            Format::Flat => VM..LGKM + 1,
            _ => VM..VM + 1,
        };
        let pseudo = match row.format {
            Format::Smem => (row.has(Flags::LOAD) && !body.props::<Memory>(op).invariant).then_some(UNREAD as u16),
            _ => row.has(Flags::TO_LDS).then_some(LDS as u16),
        };
        for counter in counters.chain((self.is_gfx6 && row.has(Flags::STORE)).then_some(EXP)) {
            self.issued[counter] += 1;
            let serial = self.issued[counter];
            (self.issued_at[counter][serial as usize % 64], self.last_awaited[counter]) = (index as u32, None);
            if matches!(row.format, Format::Smem | Format::Flat) {
                self.unordered[counter] = serial;
            }
            let held = if counter == EXP { &body.operands(op)[2..2 + row.sources()[1].words()] } else { &[] };
            let registers =
                body.results(op).filter(|_| counter != EXP).chain(held.iter().copied()).map(|word| body.reg(word).0);
            for register in registers.chain(pseudo) {
                self.serials[usize::from(register)][counter] = serial;
                self.touch(register);
            }
        }
    }
}
