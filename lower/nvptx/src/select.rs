//! Selects PTX instructions for a legalized function.
//!
//! The portable ops stay in the body's tables while their blocks are refilled, so an instruction can look at the ops
//! behind its operands and fuse with them. What that leaves unused is removed at the end. An `i8` or an `i16` lives in
//! a 32-bit register, with anything above it.

mod assembly;
mod branches;
mod calls;
mod floats;
mod integers;
mod intrinsics;
mod memory;
mod packing;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use stepwell_dialect_nvptx::{self as ptx, Kind, Mode, Suffixes, Template};
use stepwell_dialects::{DataLayout, arith, cf, func, intrinsic, ptr, sign_extend, sw, ub, vector};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{
    Block, Body, Build, Cfg, Diagnostic, Graph, Ident, Loc, Op, Opcode, Props, Result, Symbol, Type, Value, bail,
};

use stepwell_passes::{Function, dead_code};

use crate::Processor;

type Values = SmallVec<[Value; 8]>;

/// How a portable value is used.
#[derive(Clone, Copy, Default)]
struct Usage {
    count: u32,
    /// The uses that an `fma` could be made of.
    fusable: u32,
    is_sign_extended: bool,
    /// The place in the order of the last block that uses it.
    last_block: u32,
    /// The block of its op.
    home: PackedOption<Block>,
}

struct Selector<'a> {
    body: Body,
    layout: &'a DataLayout,
    processor: &'a Processor,
    is_kernel: bool,
    contracts_all: bool,
    flushes_f32: bool,
    block: Block,
    /// The instructions of that block so far.
    ops: Vec<Op>,
    loc: Loc,
    /// By portable value: what stands for it, and how it is used.
    selected: Vec<PackedOption<Value>>,
    usage: Vec<Usage>,
    /// The ops that go before all others.
    constants: Vec<Op>,
    immediates: FxHashMap<(Type, i64), Value>,
    /// The registers that each block has put immediates in, and that the first has put names in.
    copies: FxHashMap<(Block, Value), Value>,
    /// The portable carry that the carry flag now holds, and the flag.
    carry: Option<(Value, Value)>,
    templates: FxHashMap<(Ident, u64), intrinsics::Resolved>,
    /// The text for each piece of inline assembly, by its properties.
    assemblies: FxHashMap<u64, Option<Ident>>,
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let (cx, symbol, count) = (function.cx, &*function.symbol, function.body.value_count());
    let cfg = function.body.graph();
    let order = cfg.loops().order().to_vec();
    Cfg::drop_blocks_outside(function.body, Body::ROOT, &order);

    let mut selector = Selector {
        block: function.body.entry(),
        body: function.body.take(),
        layout: function.layout,
        processor: function.env.target_as()?,
        is_kernel: func::is_kernel(cx, symbol),
        contracts_all: function.env.options.contract_fast,
        flushes_f32: floats::is_ftz(func::denormal_mode(cx, symbol, true)),
        loc: symbol.loc,
        selected: vec![None.into(); count],
        usage: vec![Usage::default(); count],
        ops: Vec::with_capacity(256),
        constants: Vec::with_capacity(64),
        immediates: FxHashMap::with_capacity_and_hasher(100, FxBuildHasher),
        copies: FxHashMap::default(),
        carry: None,
        templates: FxHashMap::default(),
        assemblies: FxHashMap::default(),
    };

    let outcome = selector.select_blocks(&cfg, symbol);
    let Selector { mut body, constants, .. } = selector;
    body.ops_mut(order[0]).splice(..0, constants);
    *body.blocks_mut(Body::ROOT) = order;
    *function.body = body;
    outcome.map(|()| dead_code::remove(function.body))
}

/// The suffix for copying a register of this class.
fn bits_kind(class: Type) -> Kind {
    match class.scalar_bits() {
        Some(1) => Kind::Pred,
        Some(16) => Kind::B16,
        Some(64) => Kind::B64,
        Some(128) => Kind::B128,
        _ => Kind::B32,
    }
}

fn suffixes(mode: Mode, kind: Kind) -> Suffixes {
    Suffixes { mode, kind, ..Suffixes::default() }
}

impl Selector<'_> {
    fn select_blocks(&mut self, cfg: &Graph, symbol: &Symbol) -> Result<()> {
        let (loops, order) = (cfg.loops(), cfg.loops().order());
        (0..).zip(order).for_each(|(position, &block)| self.survey(block, position));
        let outliving: Vec<Values> = loops.iter().map(|this| self.outliving(cfg, loops, this)).collect();
        order[1..].iter().for_each(|&block| self.retype_arguments(block));
        for (position, &block) in order.iter().enumerate() {
            let mut ops = std::mem::take(self.body.ops_mut(block));
            (self.block, self.carry) = (block, None);
            if position == 0 {
                self.parameters(symbol)?;
            }
            if let Some(this) = loops.headed_by(cfg, block) {
                self.copy_outliving(&outliving[this.index()]);
            }
            for op in ops.drain(..) {
                self.loc = self.body.loc(op);
                match self.body.opcode(op) {
                    cf::Br | cf::CondBr => self.branch_op(op),
                    cf::Switch => self.switch_op(op)?,
                    func::Return => self.return_op(op, symbol),
                    _ => self.select(op)?,
                }
            }
            ops.append(&mut self.ops);
            *self.body.ops_mut(block) = ops;
        }
        Ok(())
    }

    #[inline(never)]
    fn survey(&mut self, block: Block, position: u32) {
        for &op in self.body.ops(block) {
            let opcode = self.body.opcode(op);
            let is_fusable = matches!(opcode, arith::AddF | arith::SubF) && self.contracts(op);
            for operand in self.body.operands(op) {
                let usage = &mut self.usage[operand.index()];
                (usage.count, usage.last_block) = (usage.count + 1, position);
                usage.fusable += u32::from(is_fusable && usage.home == block.into());
                usage.is_sign_extended |= opcode == arith::ExtSI;
            }
            self.body.results(op).for_each(|result| self.usage[result.index()].home = block.into());
        }
    }

    fn retype_arguments(&mut self, block: Block) {
        for arg in std::mem::take(self.body.block_args_mut(block)) {
            self.selected[arg.index()] = self.body.add_block_arg(block, self.class(self.ty(arg))).into();
        }
    }

    #[inline(always)]
    fn select(&mut self, op: Op) -> Result<()> {
        let opcode = self.body.opcode(op);
        let value = match opcode {
            // These are built where they are used, or are part of what uses them.
            arith::Constant | ub::Poison | sw::Address => return Ok(()),
            vector::FromElements if self.is_tuple(self.ty(self.body.result(op))) => return Ok(()),
            ptr::Load => return self.load_op(op),
            ptr::Store => return self.store_op(op),
            func::Call | sw::CallIndirect => return self.call(op),
            sw::InlineAsm => return self.inline_assembly(op),
            sw::AddCarry | sw::SubBorrow => self.carry_op(op),
            // With nothing here, ptxas would see an edge to the next block.
            ub::Unreachable => {
                self.op(ptx::Exit, &[], &[], 0);
                return Ok(());
            }
            _ if intrinsic::is_intrinsic(opcode) => return self.intrinsic(op),
            _ if self.body.results(op).len() == 1
                && let Some(value) =
                    self.integer_op(op).or_else(|| self.float_op(op)).or_else(|| self.packing_op(op)) =>
            {
                value
            }
            _ => return self.memory_op(op),
        };
        self.define(self.body.result(op), value);
        Ok(())
    }

    #[cold]
    fn unsupported(&self, op: Op) -> Diagnostic {
        use stepwell_passes::Target;
        let name = if intrinsic::is_intrinsic(self.body.opcode(op)) {
            intrinsic::name(&self.body, op)
        } else {
            self.body.info(op).name.to_owned()
        };
        let of_type = self.body.results(op).next().filter(|&value| self.ty(value).element().scalar_bits().is_some());
        let of_type = of_type.map_or(String::new(), |value| format!(" of type `{:?}`", self.ty(value)));
        Diagnostic::new(self.loc, format!("`{name}`{of_type} is not supported on {}", self.processor.name()))
    }

    /// The register class of a portable type.
    #[inline]
    fn class(&self, ty: Type) -> Type {
        match ty {
            Type::I32 | Type::F32 | Type::I16 | Type::I8 => Type::I32,
            _ => Type::int(self.layout.bits(ty)),
        }
    }

    #[inline]
    fn define(&mut self, portable: Value, selected: Value) {
        self.selected[portable.index()] = selected.into();
    }

    /// The op behind a portable value, if it has this opcode.
    #[inline]
    fn def_as(&self, value: Value, opcode: Opcode) -> Option<Op> {
        self.body.def_as(value, opcode)
    }

    /// Whether only one op uses the value, in the block that computes it.
    #[inline]
    fn is_private(&self, value: Value) -> bool {
        self.usage[value.index()].count == 1 && self.is_local(value)
    }

    /// Whether an op of the current block computes the value.
    #[inline]
    fn is_local(&self, value: Value) -> bool {
        self.usage[value.index()].home == self.block.into()
    }

    fn constant(&mut self, opcode: Opcode, ty: Type, props: u64) -> Value {
        let op = self.body.create(opcode, &[], &[ty], props, Loc::UNKNOWN);
        self.constants.push(op);
        self.body.result(op)
    }

    fn immediate(&mut self, ty: Type, value: i64) -> Value {
        if let Some(&known) = self.immediates.get(&(ty, value)) {
            return known;
        }
        let immediate = self.constant(ptx::Immediate, ty, value as u64);
        self.immediates.insert((ty, value), immediate);
        immediate
    }

    /// What stands for a portable value: a register, an immediate or a name.
    #[inline(always)]
    fn raw(&mut self, value: Value) -> Value {
        self.selected[value.index()].expand().unwrap_or_else(|| self.select_constant(value))
    }

    #[cold]
    fn select_constant(&mut self, value: Value) -> Value {
        let (ty, bits) = (self.ty(value), self.def_as(value, arith::Constant).map_or(0, |op| self.body.raw_props(op)));
        let immediate = match ty.int_bits() {
            Some(width @ ..=64) => self.immediate(self.class(ty), sign_extend(bits, width)),
            _ if matches!(ty, Type::F32 | Type::F64) => self.immediate(ty, bits as i64),
            _ => self.immediate(self.class(ty), bits as i64),
        };
        self.define(value, immediate);
        immediate
    }

    #[inline]
    fn is_name(&self, selected: Value) -> bool {
        [ptx::Symbol, ptx::Parameter, ptx::Local].into_iter().any(|opcode| self.def_as(selected, opcode).is_some())
    }

    /// A selected value in a register.
    #[inline(always)]
    fn in_register(&mut self, selected: Value) -> Value {
        if self.def_as(selected, ptx::Immediate).is_some() || self.is_name(selected) {
            self.copy(selected)
        } else {
            selected
        }
    }

    /// An immediate is copied in each block that needs it, and a name once, at the top of the function.
    fn copy(&mut self, selected: Value) -> Value {
        let is_name = self.is_name(selected);
        let key = (if is_name { self.body.entry() } else { self.block }, selected);
        if let Some(&known) = self.copies.get(&key) {
            return known;
        }
        let class = Type::int(self.layout.bits(self.ty(selected)));
        let copy = self.instruction(ptx::Mov, suffixes(Mode::None, bits_kind(class)), class, &[selected]);
        if is_name {
            self.constants.extend(self.ops.pop());
        }
        self.copies.insert(key, copy);
        copy
    }

    /// A portable value in a register.
    #[inline]
    fn register(&mut self, value: Value) -> Value {
        let raw = self.raw(value);
        self.in_register(raw)
    }

    /// A portable value as an instruction of its own type can take it: in a register, or as an immediate.
    #[inline(always)]
    fn operand(&mut self, value: Value) -> Value {
        let raw = self.raw(value);
        if self.def_as(raw, ptx::Immediate).is_some() || self.is_name(raw) {
            self.constant_operand(value, raw)
        } else {
            raw
        }
    }

    fn constant_operand(&mut self, value: Value, raw: Value) -> Value {
        let has_immediates = |ty: Type| ty != Type::I1 && ty.element().scalar_bits() != Some(16) || ty == Type::I16;
        match self.def_as(raw, ptx::Immediate).map(|_| self.ty(value)) {
            Some(ty) if has_immediates(ty) && self.ty(raw).is_float() == ty.is_float() => raw,
            _ => self.in_register(raw),
        }
    }

    #[inline(always)]
    fn instruction(&mut self, opcode: Opcode, suffixes: Suffixes, class: Type, operands: &[Value]) -> Value {
        self.emit(opcode, operands, class, suffixes.pack())
    }

    /// An instruction on portable operands, whose result has the class of the portable type `ty`.
    #[inline]
    fn compute<const N: usize>(
        &mut self,
        opcode: Opcode,
        suffixes: Suffixes,
        ty: Type,
        mut operands: [Value; N],
    ) -> Value {
        operands.iter_mut().for_each(|operand| *operand = self.operand(*operand));
        self.instruction(opcode, suffixes, self.class(ty), &operands)
    }

    fn text(&mut self, text: &str, results: &[Type], operands: &[Value], is_removable: bool) -> Op {
        let template = Template { text: Some(self.body.cx().ident(text)), is_removable, tied: 0 };
        self.op(ptx::Text, operands, results, template.pack())
    }

    /// An instruction as text, with one result and no effects.
    fn pure_text(&mut self, text: &str, class: Type, operands: &[Value]) -> Value {
        let op = self.text(text, &[class], operands, true);
        self.body.result(op)
    }

    fn require_sm(&self, sm: u16, what: &str) -> Result<()> {
        use stepwell_passes::Target;
        if self.processor.sm < sm {
            bail!(self.loc, "{what} needs sm_{sm}, but the target is {}", self.processor.name());
        }
        Ok(())
    }

    fn require_ptx(&self, version: u16, what: &str) -> Result<()> {
        if self.processor.ptx < version {
            bail!(self.loc, "{what} needs PTX {}.{}; add `-mattr=+ptx{version}`", version / 10, version % 10);
        }
        Ok(())
    }
}

impl Build for Selector<'_> {
    #[inline]
    fn body(&self) -> &Body {
        &self.body
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    #[inline]
    fn loc(&self) -> Loc {
        self.loc
    }

    #[inline]
    fn append(&mut self, op: Op) {
        self.ops.push(op);
    }
}
