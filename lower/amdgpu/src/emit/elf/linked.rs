//! A shared object that the runtime loads, laid out as `ld.lld -shared` would.

use object::write::elf::{ProgramHeader, Rel, SectionHeader, SectionIndex, Writer};
use object::{Endianness, elf};
use stepwell_ir::{Result, bail};

use super::{
    ABS64, GOTPCREL32_HI, GOTPCREL32_LO, Image, REL32_HI, REL64, RELATIVE64, SECTIONS, Section, failure, section_header,
};

const PAGE: u64 = 0x1000;
const TEXT: usize = Section::Text as usize;
const READ_ONLY: usize = Section::ReadOnly as usize;
const DATA: usize = Section::Data as usize;
const ZEROED: usize = Section::Zeroed as usize;

/// Where something is in the file, and in memory.
type Place = (usize, u64);

/// The symbols that the loader sees: the undefined ones, then the others by their bucket of the GNU hash table.
fn dynamic_symbols(image: &Image<'_>) -> (Vec<usize>, usize, u32) {
    let is_seen = |&index: &usize| {
        image.symbols[index].binding != elf::STB_LOCAL && image.symbols[index].visibility != elf::STV_HIDDEN
    };
    let mut order: Vec<usize> = (0..image.symbols.len()).filter(is_seen).collect();
    let undefined = order.iter().filter(|&&index| image.symbols[index].place.is_none()).count();
    let buckets = ((order.len() - undefined) as u32 / 4).max(1);
    order.sort_by_key(|&index| {
        image.symbols[index].place.map(|_| elf::gnu_hash(image.symbols[index].name.as_bytes()) % buckets)
    });
    (order, undefined, buckets)
}

/// Starts a segment on a page of its own, at the same place in the page as in the file.
fn segment_start(writer: &mut Writer<'_>, previous_end: u64, align: u64) -> Place {
    let offset = writer.reserve(0, 1).next_multiple_of(align.max(1) as usize);
    writer.reserve_until(offset);
    (offset, previous_end.next_multiple_of(PAGE.max(align)) + offset as u64 % PAGE.max(align))
}

pub(super) fn write(mut image: Image<'_>) -> Result<Vec<u8>> {
    let (dynamic, undefined, buckets) = dynamic_symbols(&image);
    let mut numbers = vec![0; image.symbols.len()];
    dynamic.iter().zip(1..).for_each(|(&index, number)| numbers[index] = number);
    let (mut table, mut slots) = (Vec::new(), vec![None; image.symbols.len()]);
    for relocation in image.sections.iter().flat_map(|contents| &contents.relocations) {
        let (symbol, is_indirect) =
            (&image.symbols[relocation.symbol], matches!(relocation.kind, GOTPCREL32_LO | GOTPCREL32_HI));
        if symbol.place.is_none() && (symbol.visibility != elf::STV_DEFAULT || !is_indirect && relocation.kind != ABS64)
        {
            bail!(symbol.loc, "`{}` must be defined in this code object, but is only declared", symbol.name);
        }
        if is_indirect && slots[relocation.symbol].is_none() {
            slots[relocation.symbol] = Some(8 * table.len() as u64);
            table.push(relocation.symbol);
        }
    }
    let present = image.present();
    let (has_data, loader_count) =
        (present[DATA] || present[ZEROED], table.len() + image.sections[DATA].relocations.len());
    let mut sections = std::mem::take(&mut image.sections);
    image
        .symbols
        .iter_mut()
        .filter(|symbol| symbol.visibility == elf::STV_HIDDEN)
        .for_each(|symbol| symbol.binding = elf::STB_LOCAL);

    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    let segment_count = 8 + u32::from(has_data);
    writer.reserve_file_header();
    writer.reserve_program_headers(segment_count);
    writer.reserve_null_section_index();
    let named =
        |writer: &mut Writer<'_>, name: &'static [u8]| (writer.reserve_section_index(), writer.add_section_name(name));
    let (note_name, note) = (named(&mut writer, b".note").1, writer.reserve(image.note.len(), 4));
    writer.reserve_null_dynamic_symbol_index();
    let dynamic_names: Vec<_> = dynamic
        .iter()
        .map(|&index| {
            (writer.reserve_dynamic_symbol_index(), writer.add_dynamic_string(image.symbols[index].name.as_bytes())).1
        })
        .collect();
    let (count, defined) = (dynamic.len() as u32 + 1, (dynamic.len() - undefined) as u32);
    let (symbols_index, symbols) = (writer.reserve_dynsym_section_index(), writer.reserve_dynsym());
    let gnu_hash = (writer.reserve_gnu_hash_section_index(), writer.reserve_gnu_hash(1, buckets, defined)).1;
    let hash = (writer.reserve_hash_section_index(), writer.reserve_hash(count, count)).1;
    let strings = (writer.reserve_dynstr_section_index(), writer.require_dynstr(), writer.reserve_dynstr()).2;
    let loader = (loader_count != 0)
        .then(|| (named(&mut writer, b".rela.dyn").1, writer.reserve_relocations(loader_count, true)));
    let (mut indices, mut names, mut places) = ([None; 4], [None; 4], [(0, 0); 4]);
    let mut add = |writer: &mut Writer<'_>, section: usize| {
        (indices[section], names[section]) = present[section].then(|| named(writer, SECTIONS[section].name())).unzip();
        writer.reserve(sections[section].bytes.len(), sections[section].align.max(1) as usize)
    };
    places[READ_ONLY].0 = add(&mut writer, READ_ONLY);
    places[READ_ONLY].1 = places[READ_ONLY].0 as u64;
    let first_end = writer.reserved_len() as u64;
    places[TEXT] = segment_start(&mut writer, first_end, sections[TEXT].align);
    add(&mut writer, TEXT);
    let (tags, tag_count) =
        (segment_start(&mut writer, places[TEXT].1 + sections[TEXT].size, 8), 7 + 4 * usize::from(loader.is_some()));
    writer.reserve_dynamic_section_index();
    writer.reserve_dynamic(tag_count);
    let table_place = (writer.reserved_len(), tags.1 + 16 * tag_count as u64);
    let table_name = (!table.is_empty()).then(|| (named(&mut writer, b".got").1, writer.reserve(8 * table.len(), 8)).0);
    let relro_size = (writer.reserved_len() - tags.0) as u64;
    places[DATA] = segment_start(&mut writer, tags.1 + relro_size, sections[DATA].align);
    add(&mut writer, DATA);
    (indices[ZEROED], names[ZEROED]) = present[ZEROED].then(|| named(&mut writer, Section::Zeroed.name())).unzip();
    places[ZEROED] =
        (writer.reserved_len(), (places[DATA].1 + sections[DATA].size).next_multiple_of(sections[ZEROED].align.max(1)));
    let (order, locals) = image.symbol_order();
    writer.reserve_null_symbol_index();
    let static_names: Vec<_> = order
        .iter()
        .map(|&index| (writer.reserve_symbol_index(None), writer.add_string(image.symbols[index].name.as_bytes())).1)
        .collect();
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_shstrtab_section_index();
    writer.reserve_strtab_section_index();
    writer.require_strtab();
    writer.reserve_shstrtab();
    writer.reserve_strtab();
    writer.reserve_section_headers();

    let addresses = places.map(|place| place.1);
    let address_of =
        |symbol: usize| image.symbols[symbol].place.map(|(section, offset)| addresses[section as usize] + offset);
    let for_loader = |r_offset: u64, symbol: usize, addend: i64| match address_of(symbol) {
        Some(address) => {
            Rel { r_offset, r_sym: 0, r_type: RELATIVE64, r_addend: (address as i64).wrapping_add(addend) }
        }
        None => Rel { r_offset, r_sym: numbers[symbol], r_type: ABS64, r_addend: addend },
    };
    let mut late: Vec<Rel> =
        table.iter().zip(0..).map(|(&symbol, slot)| for_loader(table_place.1 + 8 * slot, symbol, 0)).collect();
    for (contents, start) in sections.iter_mut().zip(addresses) {
        for entry in &contents.relocations {
            let slot = slots[entry.symbol].filter(|_| matches!(entry.kind, GOTPCREL32_LO | GOTPCREL32_HI));
            let target = slot.map(|slot| table_place.1 + slot).or(address_of(entry.symbol)).unwrap_or(0);
            let distance = target.wrapping_add_signed(entry.addend).wrapping_sub(start + entry.offset).to_le_bytes();
            let field = match entry.kind {
                ABS64 => {
                    late.push(for_loader(start + entry.offset, entry.symbol, entry.addend));
                    continue;
                }
                REL64 => &distance[..],
                REL32_HI | GOTPCREL32_HI => &distance[4..],
                _ => &distance[..4],
            };
            contents.bytes[entry.offset as usize..][..field.len()].copy_from_slice(field);
        }
    }
    late.sort_by_key(|entry| entry.r_type != RELATIVE64);

    writer.write_file_header(&image.header).map_err(failure)?;
    writer.write_align_program_headers();
    let (readable, writable, padded) =
        (elf::PF_R, elf::PF_R | elf::PF_W, (tags.1 + relro_size).next_multiple_of(PAGE) - tags.1);
    let segments = [
        (elf::PT_PHDR, readable, (64, 64), [56 * u64::from(segment_count); 2], 8),
        (elf::PT_LOAD, readable, (0, 0), [first_end; 2], PAGE.max(sections[READ_ONLY].align)),
        (elf::PT_LOAD, readable | elf::PF_X, places[TEXT], [sections[TEXT].size; 2], PAGE),
        (elf::PT_LOAD, writable, tags, [relro_size, padded], PAGE),
        (
            elf::PT_LOAD,
            writable,
            places[DATA],
            [sections[DATA].size, places[ZEROED].1 + sections[ZEROED].size - places[DATA].1],
            PAGE.max(sections[DATA].align),
        ),
        (elf::PT_DYNAMIC, writable, tags, [16 * tag_count as u64; 2], 8),
        (elf::PT_GNU_RELRO, readable, tags, [relro_size, padded], 1),
        (elf::PT_GNU_STACK, writable, (0, 0), [0; 2], 0),
        (elf::PT_NOTE, readable, (note, note as u64), [image.note.len() as u64; 2], 4),
    ];
    for (_, (p_type, p_flags, (offset, address), [p_filesz, p_memsz], p_align)) in
        segments.into_iter().enumerate().filter(|(index, _)| *index != 4 || has_data)
    {
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset: offset as u64,
            p_vaddr: address,
            p_paddr: address,
            p_filesz,
            p_memsz,
            p_align,
        });
    }
    writer.pad_until(note);
    writer.write(&image.note);
    writer.write_null_dynamic_symbol();
    dynamic.iter().zip(dynamic_names).for_each(|(&index, name)| {
        writer.write_dynamic_symbol(&image.symbols[index].entry(name, &indices, &addresses))
    });
    let name_of = |number: usize| image.symbols[dynamic[number]].name.as_bytes();
    writer.write_gnu_hash(undefined as u32 + 1, 26, 1, buckets, defined, |number| {
        elf::gnu_hash(name_of(undefined + number as usize))
    });
    writer.write_hash(count, count, |number| Some(elf::hash(name_of((number as usize).checked_sub(1)?))));
    writer.write_dynstr();
    loader.inspect(|&(_, offset)| writer.pad_until(offset));
    late.iter().for_each(|entry| writer.write_relocation(true, entry));
    [READ_ONLY, TEXT]
        .into_iter()
        .for_each(|section| _ = (writer.pad_until(places[section].0), writer.write(&sections[section].bytes)));
    writer.pad_until(tags.0);
    let relative = late.iter().filter(|entry| entry.r_type == RELATIVE64).count();
    let for_relocations = loader.map(|(_, offset)| {
        [
            (elf::DT_RELA, offset),
            (elf::DT_RELASZ, 24 * late.len()),
            (elf::DT_RELAENT, 24),
            (elf::DT_RELACOUNT, relative),
        ]
    });
    let for_symbols = [
        (elf::DT_SYMTAB, symbols),
        (elf::DT_SYMENT, 24),
        (elf::DT_STRTAB, strings),
        (elf::DT_STRSZ, writer.dynstr_len()),
        (elf::DT_GNU_HASH, gnu_hash),
        (elf::DT_HASH, hash),
        (elf::DT_NULL, 0),
    ];
    for (tag, value) in for_relocations.into_iter().flatten().chain(for_symbols) {
        writer.write_dynamic(tag, value as u64).map_err(failure)?;
    }
    writer.pad_until(places[DATA].0);
    writer.write(&sections[DATA].bytes);
    writer.write_null_symbol();
    order
        .iter()
        .zip(static_names)
        .for_each(|(&index, name)| writer.write_symbol(&image.symbols[index].entry(name, &indices, &addresses)));
    writer.write_shstrtab();
    writer.write_strtab();
    writer.write_null_section_header();

    writer.write_section_header(&section_header(
        note_name,
        elf::SHT_NOTE,
        elf::SHF_ALLOC,
        (note, note as u64),
        image.note.len() as u64,
        4,
    ));
    writer.write_dynsym_section_header(symbols as u64, 1);
    writer.write_gnu_hash_section_header(gnu_hash as u64);
    writer.write_hash_section_header(hash as u64);
    writer.write_dynstr_section_header(strings as u64);
    if let Some((name, offset)) = loader {
        let (SectionIndex(sh_link), header) = (
            symbols_index,
            section_header(name, elf::SHT_RELA, elf::SHF_ALLOC, (offset, offset as u64), 24 * late.len() as u64, 8),
        );
        writer.write_section_header(&SectionHeader { sh_link, sh_entsize: 24, ..header });
    }
    let write_header = |writer: &mut Writer<'_>, section: usize| {
        names[section].inspect(|&name| {
            writer.write_section_header(&SECTIONS[section].header(
                name,
                &sections[section],
                places[section].0,
                places[section].1,
            ))
        });
    };
    write_header(&mut writer, READ_ONLY);
    write_header(&mut writer, TEXT);
    writer.write_dynamic_section_header(tags.1);
    table_name.inspect(|&name| {
        writer.write_section_header(&section_header(
            name,
            elf::SHT_PROGBITS,
            elf::SHF_ALLOC | elf::SHF_WRITE,
            table_place,
            8 * table.len() as u64,
            8,
        ))
    });
    write_header(&mut writer, DATA);
    write_header(&mut writer, ZEROED);
    writer.write_symtab_section_header(locals as u32 + 1);
    writer.write_shstrtab_section_header();
    writer.write_strtab_section_header();
    Ok(bytes)
}
