//! Global variables and their initial values.

use std::fmt::Write;

use stepwell_dialects::global::{Global, Linkage, Relocation};
use stepwell_dialects::{Space, sw};
use stepwell_ir::{Result, Symbol, SymbolId, bail};

use super::{Printer, linkage_prefix};

const MAX_CONSTANT: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    Open,
    Printed,
}

impl Printer<'_> {
    /// PTX cannot declare a variable ahead, so each comes after those whose address it holds.
    pub(super) fn variables(&mut self) -> Result<()> {
        let symbols = &self.module.symbols;
        let (mut progress, mut constant_bytes) = (vec![Progress::Waiting; symbols.table_size()], 0);
        let is_variable = |id: &SymbolId| symbols[*id].opcode == sw::GlobalVariable;
        let mut stack: Vec<(SymbolId, bool)> =
            symbols.ids().iter().rev().copied().filter(is_variable).map(|id| (id, false)).collect();
        while let Some((id, is_ready)) = stack.pop() {
            match (progress[id.index()], is_ready) {
                (Progress::Printed, _) => {}
                (Progress::Open, false) => {
                    bail!(symbols[id].loc, "PTX cannot initialise variables that hold one another's addresses")
                }
                (_, true) => {
                    progress[id.index()] = Progress::Printed;
                    self.variable(&symbols[id], &mut constant_bytes)?;
                }
                (Progress::Waiting, false) => {
                    progress[id.index()] = Progress::Open;
                    stack.push((id, true));
                    let held = Global::of(self.cx, &symbols[id])
                        .relocations
                        .into_iter()
                        .filter_map(|relocation| symbols.lookup(symbols[id].scope, relocation.symbol));
                    stack.extend(held.filter(is_variable).map(|id| (id, false)));
                }
            }
        }
        Ok(())
    }

    fn variable(&mut self, symbol: &Symbol, constant_bytes: &mut u64) -> Result<()> {
        let (global, name) = (Global::of(self.cx, symbol), self.name(symbol.name));
        let bytes = global.bytes.unwrap_or_default();
        let is_zeroed = global.relocations.is_empty() && bytes.iter().all(|&byte| byte == 0);
        let space = match global.space {
            Space::GLOBAL => "global",
            Space::CONSTANT => "const",
            Space::SHARED if is_zeroed => "shared",
            Space::SHARED => bail!(symbol.loc, "a variable in shared memory cannot have an initial value"),
            Space(number) => bail!(symbol.loc, "NVPTX has no variables in address space {number}"),
        };
        if global.space == Space::CONSTANT && !global.is_declaration {
            *constant_bytes = constant_bytes.next_multiple_of(global.align.bytes()) + global.size;
            if *constant_bytes > MAX_CONSTANT {
                bail!(
                    symbol.loc,
                    "with this variable the module has {constant_bytes} bytes of constant memory, but PTX allows {MAX_CONSTANT}"
                );
            }
        }
        // A shared variable is one for each block, so there is nothing to link it with.
        let linkage = if global.space == Space::SHARED {
            Linkage::Internal
        } else {
            Linkage::of(self.cx, symbol, !global.is_declaration)
        };
        let _ = write!(
            self.out,
            "{}.{space} .align {} .u8 {name}[",
            linkage_prefix(linkage, global.is_declaration),
            global.align.bytes()
        );
        if !(global.is_declaration && (global.size == 0 || global.space == Space::SHARED)) {
            let _ = write!(self.out, "{}", global.size.max(1));
        }
        self.out.push_str("]");
        if !is_zeroed {
            self.initializer(symbol, &global, bytes)?;
        }
        self.out.push_str(";\n");
        Ok(())
    }

    fn initializer(&mut self, symbol: &Symbol, global: &Global<'_>, bytes: &[u8]) -> Result<()> {
        let (mut offset, mut separator) = (0, " = {");
        for relocation in global.relocations.iter().map(Some).chain([None]) {
            for index in offset..relocation.map_or(bytes.len() as u64, |relocation| relocation.offset) {
                let byte = bytes.get(index as usize).copied().unwrap_or(0);
                self.out.extend([std::mem::replace(&mut separator, ", "), itoa::Buffer::new().format(byte)]);
            }
            let Some(relocation) = relocation else { break };
            let (address, size) =
                (self.stored_address(symbol, relocation)?, self.layout.store_size(relocation.space.pointer()));
            for byte in 0..size {
                let _ = write!(
                    self.out,
                    "{}0x{:X}({address})",
                    std::mem::replace(&mut separator, ", "),
                    0xffu64 << (8 * byte)
                );
            }
            offset = relocation.offset + size;
        }
        self.out.push_str("}");
        Ok(())
    }

    fn stored_address(&self, holder: &Symbol, relocation: &Relocation) -> Result<String> {
        let (target, name) = (
            self.module.symbols.lookup(holder.scope, relocation.symbol).map(|id| &self.module.symbols[id]),
            self.name(relocation.symbol),
        );
        let space =
            target.filter(|target| target.opcode == sw::GlobalVariable).map(|target| Global::of(self.cx, target).space);
        let address = match space {
            Some(Space::SHARED) => {
                bail!(holder.loc, "a variable cannot be initialised with an address in shared memory")
            }
            Some(_) if relocation.space == Space::GENERIC => format!("generic({name})"),
            _ => name.into_owned(),
        };
        Ok(if relocation.addend == 0 { address } else { format!("{address}+{}", relocation.addend) })
    }
}
