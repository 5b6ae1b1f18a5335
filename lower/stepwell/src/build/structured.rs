//! Loops, branches, threads and memory, as `scf`, `gpu` and `ptr` ops.

use std::collections::HashMap;

use stepwell_dialects::gpu::{self, Along, Axis, ShuffleMode, Shuffling};
use stepwell_dialects::memory::Access;
use stepwell_dialects::ptr::{self, Measured, PtrAddFlags};
use stepwell_dialects::vector::Combine;
use stepwell_dialects::{Emit, arith, func, scf, sw};
use stepwell_ir::{AttrData, Attrs, Block, Build, Builder, Loc, Opcode, Position, Props, Type, Value};
use stepwell_passes::copy::OpCopy;

use super::{Function, Variable};

/// What a [`Builder`] needs for kernels besides arithmetic. Passes that lower their own dialects can use it too.
///
/// Indices and sizes of threads and blocks are `i32`. A closure that builds a region gives the values that leave it.
pub trait Structured {
    /// Gives the ops that follow this place in the embedder's source, which errors and line tables then name.
    fn at(&mut self, file: &str, line: u32, column: u32) -> &mut Self;

    /// Runs `body` for each signed counter from `start` up to `end`, which it leaves out. `step` must be positive.
    /// `body` gets the counter and the carried values, which start as `initial`. Gives their last values.
    fn for_range(
        &mut self,
        start: Value,
        end: Value,
        step: Value,
        initial: &[Value],
        body: impl FnOnce(&mut Builder<'_>, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value>;

    /// Runs `body` while `condition` holds. Both get the carried values, which start as `initial`. Gives their last values.
    fn while_loop(
        &mut self,
        initial: &[Value],
        condition: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value,
        body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Vec<Value>;

    /// Runs `then` if the condition holds.
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Builder<'_>));

    /// Gives the values of `then` if the condition holds, and else those of `otherwise`.
    fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Builder<'_>) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Builder<'_>) -> Vec<Value>,
    ) -> Vec<Value>;

    /// Builds the block of a region, for [`Structured::with_regions`]. It ends in `terminator` with the values of `code`.
    fn region(
        &mut self,
        parameters: &[Type],
        terminator: Opcode,
        code: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Block;

    /// Adds an op with a region for each block, and gives its results.
    fn with_regions(&mut self, opcode: Opcode, operands: &[Value], results: &[Type], blocks: &[Block]) -> Vec<Value>;

    /// Adds a copy of a block's ops with these values for its arguments, and gives the operands of its terminator.
    /// The ops must have no successors.
    fn splice(&mut self, block: Block, arguments: &[Value]) -> Vec<Value>;

    /// Calls a device function.
    fn call(&mut self, function: &Function, arguments: &[Value]) -> Vec<Value>;

    /// The thread's index in its block.
    fn thread_id(&mut self, axis: Axis) -> Value;
    /// The block's index in the grid.
    fn block_id(&mut self, axis: Axis) -> Value;
    /// The threads of a block.
    fn block_dim(&mut self, axis: Axis) -> Value;
    /// The blocks of the grid.
    fn grid_dim(&mut self, axis: Axis) -> Value;
    /// The thread's index in the grid, which must fit an `i32`.
    fn global_id(&mut self, axis: Axis) -> Value;

    /// Waits for all threads of the block, and orders their accesses to memory.
    fn barrier(&mut self);
    /// Reads `value` from another lane of the warp.
    fn shuffle(&mut self, mode: ShuffleMode, value: Value, offset: Value) -> Value;
    /// Combines `value` over the block, and gives each thread the result. All threads must get here.
    fn reduce_block(&mut self, kind: Combine, value: Value) -> Value;

    /// The address of an array.
    fn address_of(&mut self, variable: Variable) -> Value;
    /// The address of the element at a signed `index` in an array of `ty`.
    fn element(&mut self, ty: Type, array: Value, index: Value) -> Value;
    /// Reads an element of an array of `ty`.
    fn read(&mut self, ty: Type, array: Value, index: Value) -> Value;
    /// Writes an element of an array.
    fn write(&mut self, array: Value, index: Value, value: Value);
}

fn types(b: &Builder<'_>, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| b.ty(value)).collect()
}

fn register(b: &mut Builder<'_>, opcode: Opcode, axis: Axis) -> Value {
    let index = b.emit(opcode, &[], Type::INDEX, Along { axis }.pack());
    b.convert(arith::IndexCast, index, Type::I32)
}

/// Copies the ops of `block` to the builder's, with `copies` in place of the values that have one.
fn copy_ops(b: &mut Builder<'_>, block: Block, arguments: &[Value], copies: &mut HashMap<Value, Value>) {
    copies.extend(b.body.block_args(block).iter().copied().zip(arguments.iter().copied()));
    for op in b.body.ops(block).to_vec() {
        let copy_of = |&value: &Value| copies.get(&value).copied().unwrap_or_else(|| b.body.resolve(value));
        let copy = OpCopy::of(b.body, op, copy_of).append_to(b.body, b.block);
        let mut regions: Vec<_> = b.body.regions(op).map(|region| b.body.blocks(region).to_vec()).collect();
        for inner in regions.iter_mut().flatten() {
            let original = std::mem::replace(inner, b.body.create_block());
            let parameters = types(b, b.body.block_args(original));
            let arguments: Vec<_> = parameters.into_iter().map(|ty| b.body.add_block_arg(*inner, ty)).collect();
            copy_ops(&mut Builder::new(b.body, *inner), original, &arguments, copies);
        }
        if !regions.is_empty() {
            b.body.set_regions(copy, regions);
        }
        copies.extend(b.body.results(op).zip(b.body.results(copy)));
    }
}

impl Structured for Builder<'_> {
    fn at(&mut self, file: &str, line: u32, column: u32) -> &mut Self {
        let cx = self.body.cx();
        self.loc = cx.positioned(Position { file: cx.ident(file), line, column }, Loc::UNKNOWN);
        self
    }

    fn for_range(
        &mut self,
        start: Value,
        end: Value,
        step: Value,
        initial: &[Value],
        body: impl FnOnce(&mut Builder<'_>, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let operands = [&[start, end, step], initial].concat();
        let parameters = types(self, &operands[2..]);
        let block = self.region(&parameters, scf::Yield, |b, arguments| body(b, arguments[0], &arguments[1..]));
        self.with_regions(scf::For, &operands, &parameters[1..], &[block])
    }

    fn while_loop(
        &mut self,
        initial: &[Value],
        condition: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value,
        body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let carried = types(self, initial);
        let before = self.region(&carried, scf::Condition, |b, values| [&[condition(b, values)], values].concat());
        let after = self.region(&carried, scf::Yield, body);
        self.with_regions(scf::While, initial, &carried, &[before, after])
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Builder<'_>)) {
        let without_values = |b: &mut Builder<'_>| {
            then(b);
            Vec::new()
        };
        self.if_else(condition, without_values, |_| Vec::new());
    }

    fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Builder<'_>) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Builder<'_>) -> Vec<Value>,
    ) -> Vec<Value> {
        let blocks = [self.region(&[], scf::Yield, |b, _| then(b)), self.region(&[], scf::Yield, |b, _| otherwise(b))];
        let results = types(self, self.body.operands(self.body.terminator(blocks[0])));
        self.with_regions(scf::If, &[condition], &results, &blocks)
    }

    fn region(
        &mut self,
        parameters: &[Type],
        terminator: Opcode,
        code: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Block {
        let block = self.body.create_block();
        let arguments: Vec<_> = parameters.iter().map(|&ty| self.body.add_block_arg(block, ty)).collect();
        let mut inner = Builder { body: self.body, block, loc: self.loc };
        let values = code(&mut inner, &arguments);
        inner.op(terminator, &values, &[], 0);
        block
    }

    fn with_regions(&mut self, opcode: Opcode, operands: &[Value], results: &[Type], blocks: &[Block]) -> Vec<Value> {
        let op = self.op(opcode, operands, results, 0);
        self.body.set_regions(op, blocks.iter().map(|&block| vec![block]));
        self.body.results(op).collect()
    }

    fn splice(&mut self, block: Block, arguments: &[Value]) -> Vec<Value> {
        copy_ops(self, block, arguments, &mut HashMap::new());
        let terminator = self.body.terminator(self.block);
        self.body.ops_mut(self.block).pop();
        self.body.operands(terminator).to_vec()
    }

    fn call(&mut self, function: &Function, arguments: &[Value]) -> Vec<Value> {
        let op = self.op(func::Call, arguments, &function.results, func::Callee { name: function.name }.pack());
        self.body.results(op).collect()
    }

    fn thread_id(&mut self, axis: Axis) -> Value {
        register(self, gpu::ThreadId, axis)
    }

    fn block_id(&mut self, axis: Axis) -> Value {
        register(self, gpu::BlockId, axis)
    }

    fn block_dim(&mut self, axis: Axis) -> Value {
        register(self, gpu::BlockDim, axis)
    }

    fn grid_dim(&mut self, axis: Axis) -> Value {
        register(self, gpu::GridDim, axis)
    }

    fn global_id(&mut self, axis: Axis) -> Value {
        register(self, gpu::GlobalId, axis)
    }

    fn barrier(&mut self) {
        self.op(gpu::Barrier, &[], &[], 0);
    }

    fn shuffle(&mut self, mode: ShuffleMode, value: Value, offset: Value) -> Value {
        let lanes = self.build(gpu::SubgroupSize {});
        let width = self.convert(arith::IndexCast, lanes, Type::I32);
        let op = self.build_op(
            &[self.ty(value), Type::I1],
            gpu::Shuffle { value, offset, width, shuffling: Shuffling { mode } },
        );
        self.body.result(op)
    }

    fn reduce_block(&mut self, kind: Combine, value: Value) -> Value {
        let op = self.build_op(&[self.ty(value)], gpu::AllReduce { value });
        let (cx, mut attrs) = (self.body.cx(), Attrs::default());
        attrs.set(
            cx,
            "op",
            cx.intern_attr(AttrData::Opaque {
                text: format!("{}{}>", gpu::REDUCE_PREFIX, kind.name()).into(),
                ty: None,
            }),
        );
        self.body.set_attrs(op, attrs.intern(cx));
        self.body.set_regions(op, [Vec::new()]);
        self.body.result(op)
    }

    fn address_of(&mut self, Variable { name, space }: Variable) -> Value {
        self.build_as(space.pointer(), sw::AddressOf { symbol: sw::SymbolName { name } })
    }

    fn element(&mut self, ty: Type, base: Value, index: Value) -> Value {
        let (lhs, rhs) = (
            self.resize(index, Type::I64, true),
            self.build_as(Type::I64, ptr::TypeOffset { measured: Measured { ty } }),
        );
        let offset = self.build(arith::MulI { lhs, rhs, flags: arith::Overflow { wrap: arith::Wrap::NSW } });
        self.build_as(self.ty(base), ptr::PtrAdd { base, offset, flags: PtrAddFlags::new(true, true, false) })
    }

    fn read(&mut self, ty: Type, array: Value, index: Value) -> Value {
        let address = self.element(ty, array, index);
        self.load(ty, address, Access::default())
    }

    fn write(&mut self, array: Value, index: Value, value: Value) {
        let address = self.element(self.ty(value), array, index);
        self.store(value, address, Access::default());
    }
}
