//! A module as it is run: its globals in memory, its functions laid out, and the kernel's arguments.

use rustc_hash::FxHashMap;
use stepwell_device::{self as device, BlockOrder, Launch, Memory, Path, amd, low, to_bytes};
use stepwell_dialects::abi::{Passing, Signature, with_values};
use stepwell_dialects::func::{self, LaunchBounds};
use stepwell_dialects::global::Global;
use stepwell_dialects::{DataLayout, Space, sw};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{Block, Body, Diagnostic, Ident, Loc, Module, Op, Result, Symbol, SymbolId, Type, Value};

use crate::Vendor;

/// The unmapped bytes between shared variables, so that running off one is caught.
const SHARED_GAP: u64 = 1024;
const CONSTANT_BANK_BYTES: u64 = 1 << 20;
const HIDDEN_ARGUMENT_BYTES: usize = 256;

/// Where a value is kept: each element takes `words` rows, and a row has a word for each lane.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub row: usize,
    pub elements: usize,
    /// The width of an element. The bits above it are zero.
    pub bits: u32,
}

impl Slot {
    #[inline]
    pub fn words(self) -> usize {
        self.bits.div_ceil(64) as usize
    }

    #[inline]
    pub fn rows(self) -> std::ops::Range<usize> {
        self.row..self.row + self.elements * self.words()
    }

    pub fn bytes(self) -> usize {
        (self.elements * self.bits as usize).div_ceil(8)
    }
}

pub struct Code<'a> {
    pub symbol: &'a Symbol,
    pub body: &'a Body,
    pub signature: Signature,
    /// The ops of all blocks, each with the number of its block.
    pub ops: Vec<(Op, usize)>,
    /// For each block, its number and the position of its first op.
    pub blocks: SecondaryMap<Block, (usize, usize)>,
    pub order: BlockOrder,
    pub slots: SecondaryMap<Value, Slot>,
    pub rows: usize,
}

pub struct Program<'a> {
    pub module: &'a Module,
    pub vendor: Vendor,
    pub launch: &'a Launch,
    pub layout: DataLayout,
    pub kernel: SymbolId,
    /// The generic address of each of the kernel's arguments, and its size.
    pub arguments: Vec<(u64, usize)>,
    pub hidden_arguments: u64,
    pub dispatch_packet: u64,
    /// The generic address of each symbol.
    addresses: FxHashMap<SymbolId, u64>,
    pub function_at: FxHashMap<u64, SymbolId>,
    /// Where constant memory starts, if its pointers are too short for a generic address.
    constant_window: u64,
    /// A function that cannot be run is an error only if it is called.
    codes: FxHashMap<SymbolId, Result<Code<'a>, String>>,
}

fn at(loc: Loc) -> impl Fn(String) -> Diagnostic {
    move |message| Diagnostic::new(loc, message)
}

impl<'a> Code<'a> {
    fn new(module: &'a Module, id: SymbolId, layout: &DataLayout) -> Result<Self, String> {
        let (symbol, body) = (&module.symbols[id], module.body(id));
        if body.is_declaration() {
            return Err(format!("`{}` is declared but not defined", module.cx.str(symbol.name)));
        }
        let (mut ops, mut blocks, mut slots, mut rows) = (Vec::new(), SecondaryMap::new(), SecondaryMap::new(), 0);
        for (number, &block) in body.blocks(Body::ROOT).iter().enumerate() {
            blocks[block] = (number, ops.len());
            ops.extend(body.ops(block).iter().map(|&op| (op, number)));
            for value in
                body.block_args(block).iter().copied().chain(body.ops(block).iter().flat_map(|&op| body.results(op)))
            {
                let ty = body.ty(value);
                let bits = if ty.element() == Type::INDEX { 64 } else { layout.bits(ty.element()) };
                if bits == 0 {
                    return Err(format!(
                        "the interpreter has no values of the type `{}`",
                        stepwell_ir::text::type_to_string(body.cx(), ty)
                    ));
                }
                slots[value] = Slot { row: rows, elements: ty.lanes().unwrap_or(1) as usize, bits };
                rows = slots[value].rows().end;
            }
        }
        let successors =
            |&block: &Block| body.block_successors(block).iter().map(|successor| blocks[successor.block].0).collect();
        let order = BlockOrder::new(&body.blocks(Body::ROOT).iter().map(successors).collect::<Vec<_>>());
        Ok(Self {
            symbol,
            body,
            signature: Signature::of_function(&module.cx, symbol),
            ops,
            blocks,
            order,
            slots,
            rows,
        })
    }

    /// The path of lanes that are about to run the op at a position.
    pub fn before(&self, at: usize, lanes: u64) -> Path {
        Path { place: self.order.inside(self.ops[at].1), at, lanes }
    }
}

impl<'a> Program<'a> {
    pub fn load(
        module: &'a Module,
        vendor: Vendor,
        launch: &'a Launch,
        memory: &mut Memory,
        buffers: &[u64],
    ) -> Result<Self> {
        let (cx, name) = (&module.cx, &launch.kernel);
        let is_kernel =
            |&id: &SymbolId| cx.str(module.symbols[id].name) == name && func::is_kernel(cx, &module.symbols[id]);
        let kernel = module
            .definitions()
            .find(is_kernel)
            .ok_or_else(|| at(Loc::UNKNOWN)(format!("the module has no kernel `{name}`")))?;
        let mut program = Self::new(module, kernel, vendor, launch, memory)?;
        program.place_arguments(memory, buffers).map_err(at(module.symbols[kernel].loc))?;
        Ok(program)
    }

    /// The module in memory, without any arguments for the kernel.
    pub fn new(
        module: &'a Module,
        kernel: SymbolId,
        vendor: Vendor,
        launch: &'a Launch,
        memory: &mut Memory,
    ) -> Result<Self> {
        let layout = DataLayout::of(module);
        let mut program = Self {
            module,
            vendor,
            launch,

            kernel,
            arguments: Vec::new(),
            hidden_arguments: 0,
            dispatch_packet: 0,
            addresses: FxHashMap::default(),
            function_at: FxHashMap::default(),
            constant_window: 0,
            codes: module.symbols.ids().iter().map(|&id| (id, Code::new(module, id, &layout))).collect(),
            layout,
        };
        program.place_symbols(memory)?;
        for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| symbol.opcode == sw::GlobalVariable) {
            program.initialise(id, symbol, memory).map_err(at(symbol.loc))?;
        }
        Ok(program)
    }

    fn place_symbols(&mut self, memory: &mut Memory) -> Result<()> {
        let (module, mut constant_bytes) = (self.module, 16u64);
        let dynamic = memory
            .allocate_shared(self.launch.shared_bytes.into(), SHARED_GAP, SHARED_GAP)
            .map_err(at(Loc::UNKNOWN))?;
        if self.layout.bits(Space::CONSTANT.pointer()) < 64 {
            self.constant_window =
                memory.allocate("constant memory".into(), CONSTANT_BANK_BYTES).map_err(at(Loc::UNKNOWN))?;
        }
        for (id, symbol) in module.symbols.iter() {
            let name = format!("`{}`", module.cx.str(symbol.name));
            let global = (symbol.opcode == sw::GlobalVariable).then(|| Global::of(&module.cx, symbol));
            let address = match &global {
                None => Ok(memory.allocate_constant(name, Vec::new())),
                Some(Global { space: Space::SHARED, is_declaration: true, .. }) => Ok(dynamic),
                Some(Global { space: Space::SHARED, size, align, .. }) => {
                    memory.allocate_shared(*size, align.bytes(), SHARED_GAP)
                }
                Some(Global { space: Space::CONSTANT, size, align, .. }) if self.constant_window != 0 => {
                    constant_bytes = constant_bytes.next_multiple_of(align.bytes()) + size;
                    Ok(constant_bytes - size)
                }
                Some(global) => memory.allocate(name, global.size),
            };
            let address =
                address.map_err(at(symbol.loc))? + global.as_ref().map_or(0, |global| self.window(global.space));
            self.addresses.insert(id, address);
            self.function_at.extend(global.is_none().then_some((address, id)));
        }
        Ok(())
    }

    fn initialise(&self, id: SymbolId, symbol: &Symbol, memory: &mut Memory) -> Result<(), String> {
        let (global, address) = (Global::of(&self.module.cx, symbol), self.addresses[&id]);
        if let Some(bytes) = global.bytes.filter(|_| global.space != Space::SHARED) {
            memory.write(device::Space::Generic, 0, address, bytes.len())?.copy_from_slice(bytes);
        }
        for relocation in &global.relocations {
            let target = self.pointer_into(relocation.space, self.address_of(symbol, relocation.symbol)?);
            let size = self.layout.store_size(relocation.space.pointer()).min(8) as usize;
            to_bytes(
                target.wrapping_add_signed(relocation.addend),
                memory.write(device::Space::Generic, 0, address + relocation.offset, size)?,
            );
        }
        if global.is_constant && self.window(global.space) == 0 {
            memory.protect(address);
        }
        Ok(())
    }

    /// Lays the arguments out as AMD's ABI does, with the hidden ones after them.
    fn place_arguments(&mut self, memory: &mut Memory, buffers: &[u64]) -> Result<(), String> {
        let (launch, code) = (self.launch, self.code(self.kernel)?);
        let bounds = LaunchBounds::of(&self.module.cx, code.symbol);
        if bounds.block_size.is_some_and(|size| size != launch.block)
            || bounds.max_threads.is_some_and(|most| launch.threads() > most as usize)
        {
            return Err(format!("`{}` does not take a block of {:?}", launch.kernel, launch.block));
        }
        let values = code.body.block_args(code.body.entry());
        let shapes = with_values(&code.signature.params).map(|(param, range)| match param.passing {
            Passing::Value => {
                (code.slots[values[range.start]].bytes(), self.layout.align(code.body.ty(values[range.start])))
            }
            Passing::Parts { size, align, .. } | Passing::ByVal { size, align } | Passing::ByRef { size, align } => {
                (size as usize, align)
            }
        });
        let (sizes, aligns): (Vec<_>, Vec<_>) = shapes.unzip();
        let mut bytes = Vec::new();
        for (argument, align) in launch.arguments(&sizes, buffers)?.iter().zip(aligns) {
            bytes.resize(bytes.len().next_multiple_of(align.bytes().min(256) as usize), 0);
            self.arguments.push((bytes.len() as u64, argument.len()));
            bytes.extend(argument);
        }
        let hidden = bytes.len().next_multiple_of(8);
        bytes.resize(hidden + HIDDEN_ARGUMENT_BYTES, 0);
        for (_, offset, size, value) in amd::hidden_arguments(launch) {
            to_bytes(value, &mut bytes[hidden + offset..][..size]);
        }
        let address = memory.allocate_constant("the kernel's arguments".into(), bytes);
        self.arguments.iter_mut().for_each(|argument| argument.0 += address);
        self.hidden_arguments = address + hidden as u64;
        self.dispatch_packet = memory.allocate_constant(
            "the dispatch packet".into(),
            amd::dispatch_packet(launch, 0, launch.shared_bytes.into(), address),
        );

        Ok(())
    }

    pub fn warp_size(&self) -> usize {
        if self.vendor == Vendor::Amd { 64 } else { 32 }
    }

    pub fn code(&self, function: SymbolId) -> Result<&Code<'a>, String> {
        self.codes[&function].as_ref().map_err(String::clone)
    }

    /// The generic address of the symbol that `user` means by `name`.
    pub fn address_of(&self, user: &Symbol, name: Ident) -> Result<u64, String> {
        let address = self.module.symbols.lookup(user.scope, name).and_then(|id| self.addresses.get(&id));
        address.copied().ok_or_else(|| format!("`{}` is not defined", self.module.cx.str(name)))
    }

    /// The generic address of a space's address zero.
    fn window(&self, space: Space) -> u64 {
        match space {
            Space::SHARED => device::Space::Shared.window(),
            Space::PRIVATE => device::Space::Private.window(),
            Space::CONSTANT => self.constant_window,
            _ => 0,
        }
    }

    /// A pointer of `space` to a generic address.
    pub fn pointer_into(&self, space: Space, address: u64) -> u64 {
        low(address.wrapping_sub(self.window(space)), self.layout.bits(space.pointer()))
    }

    /// The memory and the address there that a pointer of `space` means.
    #[inline]
    pub fn locate(&self, space: Space, pointer: u64) -> (device::Space, u64) {
        match space {
            Space::SHARED => (device::Space::Shared, pointer),
            Space::PRIVATE => (device::Space::Private, pointer),
            Space::GLOBAL | Space::CONSTANT => (device::Space::Global, pointer.wrapping_add(self.window(space))),
            // NVPTX's parameter space is among these, and its objects are on the stack.
            _ => (device::Space::Generic, pointer),
        }
    }

    /// The same place, or null, in another space.
    pub fn cast(&self, from: Space, to: Space, pointer: u64) -> u64 {
        let null = |space| {
            if self.vendor == Vendor::Amd && matches!(space, Space::SHARED | Space::PRIVATE) {
                u32::MAX.into()
            } else {
                0
            }
        };
        if pointer == null(from) { null(to) } else { self.pointer_into(to, pointer.wrapping_add(self.window(from))) }
    }
}
