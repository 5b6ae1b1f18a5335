//! Creating ops at the end of a block.

use smallvec::SmallVec;

use crate::{Block, Body, Loc, Op, OpView, Opcode, Type, Value};

/// Something that ops can be added to. An implementation may simplify them as they come.
pub trait Build {
    /// The function being built.
    fn body(&self) -> &Body;
    /// The function being built.
    fn body_mut(&mut self) -> &mut Body;
    /// The position that new ops get.
    fn loc(&self) -> Loc;
    /// Adds an op that is in no block, as it is.
    fn append(&mut self, op: Op);

    /// Computes an op with one result. The value returned need not come from a new op.
    #[inline]
    fn emit(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Value {
        let (loc, body) = (self.loc(), self.body_mut());
        let op = body.create(opcode, operands, &[ty], props, loc);
        let result = body.result(op);
        self.append(op);
        result
    }

    /// Adds exactly this op.
    #[inline]
    fn op(&mut self, opcode: Opcode, operands: &[Value], results: &[Type], props: u64) -> Op {
        let loc = self.loc();
        let op = self.body_mut().create(opcode, operands, results, props, loc);
        self.append(op);
        op
    }

    /// Adds a terminator with successors and their arguments.
    fn branch(&mut self, opcode: Opcode, own: &[Value], successors: &[(Block, &[Value])], props: u64) -> Op {
        let (mut operands, mut counts) = (SmallVec::<[Value; 16]>::new(), SmallVec::<[_; 2]>::new());
        own.iter().for_each(|&value| operands.push(value));
        for &(block, args) in successors {
            args.iter().for_each(|&value| operands.push(value));
            counts.push((block, args.len()));
        }
        let loc = self.loc();
        let op = self.body_mut().create(opcode, &operands, &[], props, loc);
        self.body_mut().set_successors(op, &counts);
        self.append(op);
        op
    }

    /// Computes an op whose result type follows from its operands.
    #[inline]
    fn build<V: OpView>(&mut self, view: V) -> Value {
        let (operands, props) = view.into_parts();
        let (operands, body) = (operands.as_ref(), self.body());
        let ty = body.cx().info(V::OPCODE).infer_result(|index| body.ty(operands[index]));
        self.emit(V::OPCODE, operands, ty.expect("this op needs `build_as`"), props)
    }

    /// Computes an op with a result of type `ty`.
    #[inline]
    fn build_as<V: OpView>(&mut self, ty: Type, view: V) -> Value {
        let (operands, props) = view.into_parts();
        self.emit(V::OPCODE, operands.as_ref(), ty, props)
    }

    /// Adds an op with any number of results.
    #[inline]
    fn build_op<V: OpView>(&mut self, results: &[Type], view: V) -> Op {
        let (operands, props) = view.into_parts();
        self.op(V::OPCODE, operands.as_ref(), results, props)
    }

    /// The type of a value.
    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.body().ty(value)
    }
}

/// Appends ops to a block, unchanged.
pub struct Builder<'a> {
    /// The function being built.
    pub body: &'a mut Body,
    /// The block that ops go to.
    pub block: Block,
    /// The position that new ops get.
    pub loc: Loc,
}

impl<'a> Builder<'a> {
    /// A builder at the end of `block`.
    pub fn new(body: &'a mut Body, block: Block) -> Self {
        Self { body, block, loc: Loc::UNKNOWN }
    }

    /// Runs `build` with new ops going just before the terminator of `block`.
    pub fn before_terminator<T>(body: &mut Body, block: Block, build: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        let terminator = body.terminator(block);
        body.ops_mut(block).pop();
        let mut builder = Builder { loc: body.loc(terminator), body, block };
        let result = build(&mut builder);
        builder.append(terminator);
        result
    }
}

impl Build for Builder<'_> {
    #[inline]
    fn body(&self) -> &Body {
        self.body
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        self.body
    }

    #[inline]
    fn loc(&self) -> Loc {
        self.loc
    }

    #[inline]
    fn append(&mut self, op: Op) {
        self.body.ops_mut(self.block).push(op);
    }
}
