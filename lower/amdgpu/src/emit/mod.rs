//! Writing a module out: as assembly, as a relocatable object, or as a linked code object.

mod assembly;
mod code;
mod elf;
mod encode;
mod gfx6;
mod instruction;
mod kernel;
mod metadata;
pub(crate) mod print;
mod resources;
#[cfg(test)]
mod table_test;

use object::elf as constants;
use stepwell_dialects::global::{Global, Linkage, Visibility};
use stepwell_dialects::{DataLayout, Space, func};
use stepwell_ir::{Loc, Module, Result, SymbolId, bail};
use stepwell_passes::{Argument, FileType, Output};

use self::code::Code;
use self::kernel::Kernel;
use self::metadata::Node;
use crate::Processor;
use crate::function::{Record, SPARE_PAIR, require_scratch};
use crate::machine::require_machine_code;

/// The key of the module attribute that gives the code object's version, times 100.
const VERSION: &str = "sw.amdhsa_code_object_version";
/// The alignment of a kernel's code.
const KERNEL_ALIGN: u64 = 256;
/// Instructions are fetched ahead, so this many bytes of `s_nop` end the code, from a multiple of 64 on.
const PREFETCHED: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Section {
    Text,
    ReadOnly,
    Data,
    Zeroed,
}

impl Section {
    fn of(global: &Global<'_>) -> Self {
        match global.bytes {
            _ if !global.relocations.is_empty() => Self::Data,
            _ if global.is_constant && !global.is_externally_initialized || global.space == Space::CONSTANT => {
                Self::ReadOnly
            }
            Some(bytes) if bytes.iter().any(|&byte| byte != 0) => Self::Data,
            _ => Self::Zeroed,
        }
    }
}

struct Function<'a> {
    id: SymbolId,
    record: Record,
    code: Code,
    kernel: Option<Kernel<'a>>,
}

/// All that goes into any form of output.
struct Unit<'a> {
    cpu: &'a Processor,
    module: &'a Module,
    version: u8,
    functions: Vec<Function<'a>>,
    globals: Vec<(SymbolId, Global<'a>)>,
}

impl<'a> Unit<'a> {
    fn new(cpu: &'a Processor, module: &'a Module) -> Result<Self> {
        let (cx, layout) = (&module.cx, DataLayout::of(module));
        let version = match module.attrs.int(cx, VERSION).unwrap_or(600) {
            500 => 5,
            600 => 6,
            other => bail!(Loc::UNKNOWN, "code object version {other} is not supported; 500 and 600 are"),
        };
        let mut functions = Vec::new();
        for id in module.definitions() {
            let (symbol, mut record) = (&module.symbols[id], Record::of(cx, &module.symbols[id]));
            require_machine_code(module.body(id), symbol.loc)?;
            let code = Code::new(cpu, module.body(id), &record).map_err(|error| error.or_at(symbol.loc))?;
            record.scalars = record.scalars.max(if code.far.is_empty() { 0 } else { SPARE_PAIR.number() as u32 + 2 });
            functions.push(Function { id, record, code, kernel: None });
        }
        let totals = resources::with_callees(cpu, module, &functions);
        for (function, total) in functions.iter_mut().zip(totals) {
            let symbol = &module.symbols[function.id];
            require_scratch(cpu, symbol.loc, total.frame_bytes.into())?;
            function.kernel = func::is_kernel(cx, symbol).then(|| Kernel::new(cpu, cx, &layout, symbol, total));
        }
        let variables = module
            .symbols
            .iter()
            .filter(|&(id, _)| !module.is_function(id))
            .map(|(id, symbol)| (id, Global::of(cx, symbol)));
        let globals: Vec<_> =
            variables.filter(|(_, global)| !global.is_declaration && global.space != Space::SHARED).collect();
        for (id, global) in &globals {
            let is_placeable = |name| {
                module.symbols.lookup(module.symbols[*id].scope, name).is_some_and(|target| {
                    module.is_function(target) || Global::of(cx, &module.symbols[target]).space != Space::SHARED
                })
            };
            if global
                .relocations
                .iter()
                .any(|entry| !is_placeable(entry.symbol) || layout.bits(entry.space.pointer()) != 64)
            {
                bail!(
                    module.symbols[*id].loc,
                    "only 64-bit addresses of functions and of global memory can be initial values"
                );
            }
        }
        for (_, symbol) in module.symbols.iter() {
            let name = cx.str(symbol.name);
            let is_descriptor = || {
                name.strip_suffix(".kd")
                    .and_then(|kernel| module.lookup(kernel))
                    .is_some_and(|id| func::is_kernel(cx, &module.symbols[id]))
            };
            if name.is_empty() || name.contains('\0') || is_descriptor() {
                bail!(symbol.loc, "`{}` cannot be the name of a symbol in a code object", name.escape_debug());
            }
        }
        Ok(Self { cpu, module, version, functions, globals })
    }

    fn kernels(&self) -> impl Iterator<Item = &Kernel<'a>> {
        self.functions.iter().filter_map(|function| function.kernel.as_ref())
    }

    fn metadata(&self) -> Node<'a> {
        Node::Map(vec![
            ("amdhsa.kernels", Node::List(self.kernels().map(Kernel::metadata).collect())),
            ("amdhsa.target", Node::Text(self.cpu.target_id().into())),
            ("amdhsa.version", Node::List(vec![1.into(), 2.into()])),
        ])
    }

    /// A symbol's ELF binding and visibility.
    fn scope_of(&self, id: SymbolId, is_defined: bool) -> (u8, u8) {
        let (cx, symbol) = (&self.module.cx, &self.module.symbols[id]);
        let binding = match Linkage::of(cx, symbol, is_defined) {
            Linkage::External | Linkage::Common => constants::STB_GLOBAL,
            Linkage::Internal => constants::STB_LOCAL,
            _ => constants::STB_WEAK,
        };
        let visibility = match Visibility::of(cx, symbol) {
            _ if binding == constants::STB_LOCAL => constants::STV_DEFAULT,
            Visibility::Hidden => constants::STV_HIDDEN,
            Visibility::Default if !(is_defined && func::is_kernel(cx, symbol)) => constants::STV_DEFAULT,
            _ => constants::STV_PROTECTED,
        };
        (binding, visibility)
    }
}

pub(crate) fn emit(cpu: &Processor, module: &Module, file_type: FileType) -> Result<Output> {
    let unit = Unit::new(cpu, module)?;
    let bytes = match file_type {
        FileType::Assembly => assembly::write(&unit)?.into_bytes(),
        _ => elf::write(&unit, file_type == FileType::CodeObject)?,
    };
    let describe = |kernel: &Kernel<'_>| {
        let (mut described, record) = (stepwell_passes::Kernel::default(), &kernel.record);
        described.name = kernel.name().to_owned();
        described.arguments = kernel.arguments.params.iter().map(|&(offset, size)| Argument { offset, size }).collect();
        (described.shared_bytes, described.private_bytes) = (record.lds_bytes, record.frame_bytes);
        (described.vector_registers, described.scalar_registers) =
            (Some(record.vector_total()), Some(kernel.scalars()));
        (described.vector_spills, described.scalar_spills) = (Some(record.vector_spills), Some(record.scalar_spills));
        described.occupancy = Some(kernel.occupancy());
        described
    };
    Ok(Output { bytes, kernels: unit.kernels().map(describe).collect() })
}
