//! The values of a running function, and how they cross its branches and calls.

use stepwell_device::{Memory, Path, Paths, Space, junk};
use stepwell_dialects::PointerType;
use stepwell_ir::{Op, Result, Value};

use crate::program::{Code, Program};
use crate::step::{Outcome, Values};

pub const MISMATCH: &str = "the call does not match the type of its callee";

/// One call of a function by some lanes of a warp.
pub struct Frame<'a> {
    pub code: &'a Code<'a>,
    pub values: Values,
    pub paths: Paths,
    /// The call, and each lane that made it with the top of its stack then.
    pub caller: Option<(Op, Vec<(usize, u64)>)>,
}

impl<'a> Frame<'a> {
    pub fn new(code: &'a Code<'a>, width: usize, mask: u64) -> Self {
        let mut frame = Self {
            code,
            values: Values { words: vec![junk(0); code.rows * width], width },
            paths: Paths::default(),
            caller: None,
        };
        frame.paths.push(code.before(0, mask));
        frame
    }

    /// Sends lanes along one of a terminator's edges.
    pub fn branch(&mut self, at: usize, successor: usize, mask: u64) {
        let (Code { body, slots, order, blocks, .. }, (op, from)) = (self.code, self.code.ops[at]);
        let target = body.successors(op)[successor].block;
        let arguments: Vec<_> =
            body.successor_args(op, successor).iter().map(|&value| self.values.rows(slots[value]).to_vec()).collect();
        body.block_args(target)
            .iter()
            .zip(arguments)
            .for_each(|(&value, rows)| self.values.assign(slots[value], mask, &rows));
        self.paths.push(Path { place: order.edge(from, blocks[target].0), at: blocks[target].1, lanes: mask });
    }

    /// Copies the arguments or the results of a call from this frame to another.
    pub fn pass(&self, from: &[Value], other: &mut Self, to: &[Value], mask: u64) -> Outcome {
        let shape = |code: &Code<'_>, &value: &Value| (code.slots[value].elements, code.slots[value].bits);
        if !from.iter().map(|value| shape(self.code, value)).eq(to.iter().map(|value| shape(other.code, value))) {
            return Err(MISMATCH.into());
        }
        from.iter().zip(to).for_each(|(&from, &to)| {
            other.values.assign(other.code.slots[to], mask, self.values.rows(self.code.slots[from]))
        });
        Ok(())
    }

    /// The bytes of a `byval` argument: its parts at their offsets, or else what it points to.
    pub fn object(
        &self,
        program: &Program<'_>,
        memory: &mut Memory,
        values: &[Value],
        parts: Option<&Vec<u32>>,
        thread: usize,
        size: usize,
    ) -> Result<Vec<u8>, String> {
        let lane = thread % self.values.width;
        let Some(offsets) = parts else {
            let space = self.code.body.ty(values[0]).space().ok_or(MISMATCH)?;
            let (space, address) = program.locate(space, self.values.get(self.code.slots[values[0]], 0, lane));
            return memory.read(space, thread, address, size).map(<[u8]>::to_vec);
        };
        let mut bytes = vec![0; size.min(Memory::STACK_BYTES as usize)];
        for (&value, &offset) in values.iter().zip(offsets) {
            bytes
                .iter_mut()
                .skip(offset as usize)
                .zip(self.values.bytes(self.code.slots[value], lane))
                .for_each(|(byte, part)| *byte = part);
        }
        Ok(bytes)
    }

    /// Points a `byval` parameter at a copy of its object on the thread's stack.
    pub fn copy_object(
        &mut self,
        program: &Program<'_>,
        memory: &mut Memory,
        parameter: Value,
        thread: usize,
        bytes: &[u8],
        align: u64,
    ) -> Result<(), String> {
        let address = memory.push_stack(thread, bytes.len() as u64, align)?;
        memory.write(Space::Private, thread, address, bytes.len())?.copy_from_slice(bytes);
        self.point(program, parameter, thread, Space::Private.window() + address);
        Ok(())
    }

    pub fn point(&mut self, program: &Program<'_>, parameter: Value, thread: usize, address: u64) {
        let pointer =
            self.code.body.ty(parameter).space().map_or(address, |space| program.pointer_into(space, address));
        self.values.set(self.code.slots[parameter], 0, thread % self.values.width, pointer);
    }
}
