//! A module as sections, symbols and relocations, from which either kind of ELF file is written.

mod linked;
mod relocatable;

use std::borrow::Cow;

use object::elf;
use object::write::StringId;
use object::write::elf::{FileHeader, SectionHeader, SectionIndex, Sym};
use stepwell_ir::{Diagnostic, Ident, Loc, Result, SymbolId, bail};

use super::code::NOP;
use super::kernel::{DESCRIPTOR_BYTES, ENTRY_FIELD};
use super::{KERNEL_ALIGN, PREFETCHED, Section, Unit};
use crate::processor::Mode;

const ABS64: u32 = 3;
const REL64: u32 = 5;
const GOTPCREL32_LO: u32 = 8;
const GOTPCREL32_HI: u32 = 9;
const REL32_LO: u32 = 10;
const REL32_HI: u32 = 11;
const RELATIVE64: u32 = 13;
const NOTE_METADATA: u32 = 32;
/// The most bytes of variables with contents.
const DATA_BYTES: u64 = 1 << 30;

const SECTIONS: [Section; 4] = [Section::Text, Section::ReadOnly, Section::Data, Section::Zeroed];

struct Relocation {
    offset: u64,
    kind: u32,
    /// An index of [`Image::symbols`].
    symbol: usize,
    addend: i64,
}

#[derive(Default)]
struct Contents {
    /// Empty for zeroed variables.
    bytes: Vec<u8>,
    size: u64,
    align: u64,
    relocations: Vec<Relocation>,
}

struct Symbol<'a> {
    name: Cow<'a, str>,
    loc: Loc,
    /// None if another module defines it.
    place: Option<(Section, u64)>,
    size: u64,
    kind: u8,
    binding: u8,
    visibility: u8,
}

struct Image<'a> {
    sections: [Contents; 4],
    symbols: Vec<Symbol<'a>>,
    /// For each symbol of the module, its index in `symbols`.
    indices: Vec<Option<usize>>,
    note: Vec<u8>,
    header: FileHeader,
}

impl Section {
    fn name(self) -> &'static [u8] {
        [".text", ".rodata", ".data", ".bss"][self as usize].as_bytes()
    }

    fn header(self, name: StringId, contents: &Contents, offset: usize, address: u64) -> SectionHeader {
        let flags = elf::SHF_ALLOC | [elf::SHF_EXECINSTR, 0, elf::SHF_WRITE, elf::SHF_WRITE][self as usize];
        let kind = if self == Self::Zeroed { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
        section_header(name, kind, flags, (offset, address), contents.size, contents.align.max(1))
    }
}

fn section_header(
    name: StringId,
    kind: u32,
    flags: u32,
    (offset, address): (usize, u64),
    size: u64,
    align: u64,
) -> SectionHeader {
    let (name, sh_flags, sh_offset) = (Some(name), flags.into(), offset as u64);
    SectionHeader {
        name,
        sh_type: kind,
        sh_flags,
        sh_addr: address,
        sh_offset,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: align,
        sh_entsize: 0,
    }
}

impl Symbol<'_> {
    fn entry(&self, name: StringId, sections: &[Option<SectionIndex>; 4], addresses: &[u64; 4]) -> Sym {
        let section = self.place.and_then(|(section, _)| sections[section as usize]);
        let st_value = self.place.map_or(0, |(section, offset)| addresses[section as usize] + offset);
        Sym {
            name: Some(name),
            section,
            st_info: self.binding << 4 | self.kind,
            st_other: self.visibility,
            st_shndx: 0,
            st_value,
            st_size: self.size,
        }
    }
}

impl<'a> Image<'a> {
    /// Adds `size` bytes to a section, of which `bytes` are the first. Returns their offset.
    fn append(&mut self, section: Section, align: u64, bytes: &[u8], size: u64) -> u64 {
        let contents = &mut self.sections[section as usize];
        let offset = contents.size.next_multiple_of(align);
        (contents.size, contents.align) = (offset + size, contents.align.max(align));
        if section == Section::Text {
            (contents.bytes.len() as u64..offset).step_by(4).for_each(|_| contents.bytes.extend(NOP.to_le_bytes()));
        }
        if section != Section::Zeroed {
            contents.bytes.resize(offset as usize, 0);
            contents.bytes.extend_from_slice(bytes);
            contents.bytes.resize(contents.size as usize, 0);
        }
        offset
    }

    fn define(&mut self, unit: &Unit<'a>, id: SymbolId, place: Option<(Section, u64)>, size: u64, kind: u8) -> usize {
        let (symbol, (binding, visibility)) = (&unit.module.symbols[id], unit.scope_of(id, place.is_some()));
        self.symbols.push(Symbol {
            name: unit.module.cx.str(symbol.name).into(),
            loc: symbol.loc,
            place,
            size,
            kind,
            binding,
            visibility,
        });
        *self.indices[id.index()].insert(self.symbols.len() - 1)
    }

    fn symbol(&mut self, unit: &Unit<'a>, user: SymbolId, name: Ident) -> Result<usize> {
        let Some(id) = unit.module.symbols.lookup(unit.module.symbols[user].scope, name) else {
            bail!(unit.module.symbols[user].loc, "`{}` is not declared", unit.module.cx.str(name));
        };
        Ok(self.indices[id.index()].unwrap_or_else(|| self.define(unit, id, None, 0, elf::STT_NOTYPE)))
    }

    fn new(unit: &Unit<'a>, is_linked: bool) -> Result<Self> {
        let mode = |mode| {
            [Mode::Unsupported, Mode::Any, Mode::Off, Mode::On].iter().take_while(|&&known| known != mode).count()
                as u32
        };
        let (e_type, e_flags) = (
            if is_linked { elf::ET_DYN } else { elf::ET_REL },
            unit.cpu.elf_machine | mode(unit.cpu.xnack) << 8 | mode(unit.cpu.sramecc) << 10,
        );
        let header = FileHeader {
            os_abi: 64,
            abi_version: unit.version - 2,
            e_type,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags,
        };
        let indices = vec![None; unit.module.symbols.table_size()];
        let mut image = Self { sections: Default::default(), symbols: Vec::new(), indices, note: note(unit)?, header };
        let mut starts = Vec::new();
        for function in &unit.functions {
            let (bytes, align) = (&function.code.bytes, if function.kernel.is_some() { KERNEL_ALIGN } else { 4 });
            starts.push(image.append(Section::Text, align, bytes, bytes.len() as u64));
            let symbol = image.define(
                unit,
                function.id,
                starts.last().map(|&start| (Section::Text, start)),
                bytes.len() as u64,
                elf::STT_FUNC,
            );
            if let Some(kernel) = &function.kernel {
                let size = DESCRIPTOR_BYTES as u64;
                let offset = image.append(Section::ReadOnly, size, &kernel.descriptor(), size);
                let (name, place) = (format!("{}.kd", kernel.name()).into(), Some((Section::ReadOnly, offset)));
                // The code is at least protected so that this relocation resolves, but the descriptor stays as declared.
                let visibility = unit.scope_of(function.id, false).1;
                image.symbols.push(Symbol {
                    name,
                    place,
                    size,
                    kind: elf::STT_OBJECT,
                    visibility,
                    ..image.symbols[symbol]
                });
                image.sections[Section::ReadOnly as usize].relocations.push(Relocation {
                    offset: offset + ENTRY_FIELD,
                    kind: REL64,
                    symbol,
                    addend: ENTRY_FIELD as i64,
                });
            }
        }
        if !unit.functions.is_empty() && !unit.cpu.is_gfx6() {
            image.append(Section::Text, 64, &NOP.to_le_bytes().repeat(PREFETCHED / 4), PREFETCHED as u64);
        }
        for (id, global) in &unit.globals {
            let section = Section::of(global);
            if section != Section::Zeroed
                && image.sections[section as usize].size + global.align.bytes() + global.size > DATA_BYTES
            {
                bail!(unit.module.symbols[*id].loc, "the initial values take more than {DATA_BYTES} bytes");
            }
            starts.push(image.append(section, global.align.bytes(), global.bytes.unwrap_or_default(), global.size));
            image.define(unit, *id, starts.last().map(|&start| (section, start)), global.size, elf::STT_OBJECT);
        }
        for (function, start) in unit.functions.iter().zip(&starts) {
            for &(offset, reference, is_high) in &function.code.references {
                let (symbol, kind) = (
                    image.symbol(unit, function.id, reference.name)?,
                    if reference.got { GOTPCREL32_LO } else { REL32_LO } + u32::from(is_high),
                );
                let addend = i64::from(reference.addend) + if is_high { 12 } else { 4 };
                image.sections[Section::Text as usize].relocations.push(Relocation {
                    offset: start + offset as u64,
                    kind,
                    symbol,
                    addend,
                });
            }
        }
        for ((id, global), start) in unit.globals.iter().zip(&starts[unit.functions.len()..]) {
            for entry in &global.relocations {
                let symbol = image.symbol(unit, *id, entry.symbol)?;
                image.sections[Section::Data as usize].relocations.push(Relocation {
                    offset: start + entry.offset,
                    kind: ABS64,
                    symbol,
                    addend: entry.addend,
                });
            }
        }
        Ok(image)
    }

    /// The sections that hold anything.
    fn present(&self) -> [bool; 4] {
        SECTIONS.map(|section| section == Section::Text || self.sections[section as usize].align != 0)
    }

    /// The indices of the symbols, the local ones first, and how many those are.
    fn symbol_order(&self) -> (Vec<usize>, usize) {
        let mut order: Vec<usize> = (0..self.symbols.len()).collect();
        order.sort_by_key(|&index| self.symbols[index].binding != elf::STB_LOCAL);
        (order, self.symbols.iter().filter(|symbol| symbol.binding == elf::STB_LOCAL).count())
    }
}

fn failure(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Loc::UNKNOWN, format!("cannot write the code object: {error}"))
}

fn note(unit: &Unit<'_>) -> Result<Vec<u8>> {
    let mut packed = Vec::with_capacity(2048);
    unit.metadata().pack(&mut packed).map_err(failure)?;
    let mut note = [7, packed.len() as u32, NOTE_METADATA].map(u32::to_le_bytes).concat();
    note.extend_from_slice(b"AMDGPU\0\0");
    note.extend(packed);
    note.resize(note.len().next_multiple_of(4), 0);
    Ok(note)
}

pub(super) fn write(unit: &Unit<'_>, is_linked: bool) -> Result<Vec<u8>> {
    let image = Image::new(unit, is_linked)?;
    if is_linked { linked::write(image) } else { relocatable::write(&image) }
}
