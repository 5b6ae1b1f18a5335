//! An object for a linker.

use object::write::elf::{Rel, Writer};
use object::{Endianness, elf};
use stepwell_ir::Result;

use super::{Image, SECTIONS, failure, section_header};

pub(super) fn write(image: &Image<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    let present: Vec<_> =
        SECTIONS.into_iter().zip(&image.sections).filter(|(section, _)| image.present()[*section as usize]).collect();
    writer.reserve_file_header();
    writer.reserve_null_section_index();
    let (mut indices, mut places) = ([None; 4], Vec::new());
    for &(section, contents) in &present {
        indices[section as usize] = Some(writer.reserve_section_index());
        let (name, offset) = (
            writer.add_section_name(section.name()),
            writer.reserve(contents.bytes.len(), contents.align.clamp(1, 256) as usize),
        );
        let relocations = (!contents.relocations.is_empty()).then(|| {
            writer.reserve_section_index();
            let name =
                writer.add_section_name([".rela.text", ".rela.rodata", ".rela.data"][section as usize].as_bytes());
            (name, writer.reserve_relocations(contents.relocations.len(), true))
        });
        places.push((name, offset, relocations));
    }
    let [note_name, stack_name] = [".note", ".note.GNU-stack"]
        .map(|name| (writer.reserve_section_index(), writer.add_section_name(name.as_bytes())).1);
    let note_offset = writer.reserve(image.note.len(), 4);
    let ((order, locals), mut numbers) = (image.symbol_order(), vec![0; image.symbols.len()]);
    writer.reserve_null_symbol_index();
    let names: Vec<_> = image.symbols.iter().map(|symbol| writer.add_string(symbol.name.as_bytes())).collect();
    order.iter().for_each(|&index| numbers[index] = writer.reserve_symbol_index(None).0);
    let symbols = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.require_strtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    writer.write_file_header(&image.header).map_err(failure)?;
    for ((_, contents), &(_, offset, relocations)) in present.iter().zip(&places) {
        writer.pad_until(offset);
        writer.write(&contents.bytes);
        relocations.inspect(|&(_, offset)| writer.pad_until(offset));
        for entry in &contents.relocations {
            writer.write_relocation(
                true,
                &Rel {
                    r_offset: entry.offset,
                    r_sym: numbers[entry.symbol],
                    r_type: entry.kind,
                    r_addend: entry.addend,
                },
            );
        }
    }
    writer.pad_until(note_offset);
    writer.write(&image.note);
    writer.write_null_symbol();
    order.iter().for_each(|&index| writer.write_symbol(&image.symbols[index].entry(names[index], &indices, &[0; 4])));
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (&(section, contents), (name, offset, relocations)) in present.iter().zip(places) {
        writer.write_section_header(&section.header(name, contents, offset, 0));
        if let Some(((name, offset), target)) = relocations.zip(indices[section as usize]) {
            writer.write_relocation_section_header(name, target, symbols, offset, contents.relocations.len(), true);
        }
    }
    writer.write_section_header(&section_header(
        note_name,
        elf::SHT_NOTE,
        elf::SHF_ALLOC,
        (note_offset, 0),
        image.note.len() as u64,
        4,
    ));
    writer.write_section_header(&section_header(stack_name, elf::SHT_PROGBITS, 0, (note_offset, 0), 0, 1));
    writer.write_symtab_section_header(locals as u32 + 1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(bytes)
}
