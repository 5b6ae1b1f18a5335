//! A module as assembly text.

use std::fmt::Write;

use object::elf;
use stepwell_dialects::global::Global;
use stepwell_ir::{Result, SymbolId, bail};

use super::code::{Item, NOP, PRELOAD_HEADER, walk};
use super::print::{Printer, symbol_name};
use super::{Function, KERNEL_ALIGN, PREFETCHED, Section, Unit};

/// The names that `llvm-mc` gives to the current address and to sections.
const RESERVED: [&str; 12] = [
    ".",
    ".text",
    ".rodata",
    ".data",
    ".bss",
    ".note",
    ".note.GNU-stack",
    ".symtab",
    ".strtab",
    ".rela.text",
    ".rela.rodata",
    ".rela.data",
];
/// How the names of our labels start, and those of the assembler's own symbols.
const RESERVED_PREFIXES: [&str; 4] = [".LBB", ".Lfunc_end", ".amdgcn.", "UC_VERSION_"];

/// Refuses a name that the assembler would take for one of its own.
fn check_name(unit: &Unit<'_>, id: SymbolId) -> Result<()> {
    let (cx, symbol) = (&unit.module.cx, &unit.module.symbols[id]);
    let name = cx.str(symbol.name);
    let is_reserved = RESERVED.contains(&name)
        || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.starts_with(".L") && unit.scope_of(id, true).0 != elf::STB_LOCAL;
    if is_reserved {
        bail!(
            symbol.loc,
            "`{}` cannot be the name of a symbol in assembly; rename it, or use `-filetype=obj` or `hsaco`",
            name.escape_debug()
        );
    }
    Ok(())
}

fn quoted(name: &str) -> String {
    let mut text = String::new();
    symbol_name(name, &mut text);
    text
}

/// Declares a symbol's binding and visibility, and gives its name.
fn declare(unit: &Unit<'_>, id: SymbolId, is_defined: bool, out: &mut String) -> String {
    let (name, (binding, visibility)) =
        (quoted(unit.module.cx.str(unit.module.symbols[id].name)), unit.scope_of(id, is_defined));
    let directives = [
        (visibility == elf::STV_HIDDEN, "hidden"),
        (visibility == elf::STV_PROTECTED, "protected"),
        (binding == elf::STB_GLOBAL && is_defined, "globl"),
        (binding == elf::STB_WEAK, "weak"),
    ];
    directives
        .iter()
        .filter(|directive| directive.0)
        .for_each(|(_, directive)| _ = writeln!(out, "\t.{directive}\t{name}"));
    name
}

fn function(unit: &Unit<'_>, number: usize, function: &Function<'_>, out: &mut String) -> Result<()> {
    let (body, align) = (unit.module.body(function.id), if function.kernel.is_some() { KERNEL_ALIGN } else { 4 });
    out.push_str("\t.text\n");
    let name = declare(unit, function.id, true, out);
    let _ = writeln!(out, "\t.p2align\t{}\n\t.type\t{name},@function\n{name}:", align.ilog2());
    let mut printer = Printer::new(&unit.module.cx, unit.cpu.is_gfx6(), number, out);
    let (cx, mut line) = (&unit.module.cx, None);
    walk(unit.cpu, body, &function.record, &function.code.far, |item| match item {
        Item::Label(label) => _ = (printer.label(label), printer.out.push_str(":\n")),
        Item::Op(op) => {
            let place = cx.position(body.loc(op)).map(|position| (position.file, position.line));
            if let Some((file, number)) = place.filter(|&place| line.replace(place) != Some(place)) {
                let _ = writeln!(printer.out, "\t; {}:{number}", cx.str(file).escape_debug());
            }
        }
        Item::Instruction(instruction) => printer.instruction(instruction),
        Item::HeaderEnd => _ = writeln!(printer.out, "\t.p2align\t{}", PRELOAD_HEADER.ilog2()),
    })?;
    let _ = writeln!(out, ".Lfunc_end{number}:\n\t.size\t{name}, .Lfunc_end{number}-{name}");
    if let Some(kernel) = &function.kernel {
        let _ = writeln!(out, "\t.section\t.rodata,\"a\",@progbits\n\t.p2align\t6, 0x0\n\t.amdhsa_kernel {name}");
        kernel.directives(out);
        out.push_str("\t.end_amdhsa_kernel\n");
    }
    Ok(())
}

fn variable(unit: &Unit<'_>, id: SymbolId, global: &Global<'_>, out: &mut String) {
    out.push_str(match Section::of(global) {
        Section::Data => "\t.data\n",
        Section::Zeroed => "\t.section\t.bss,\"aw\",@nobits\n",
        _ => "\t.section\t.rodata,\"a\",@progbits\n",
    });
    let name = declare(unit, id, true, out);
    let _ = writeln!(out, "\t.type\t{name},@object\n\t.p2align\t{}, 0x0\n{name}:", global.align.bytes().ilog2());
    let (known, mut done) = (global.bytes.filter(|_| Section::of(global) != Section::Zeroed).unwrap_or_default(), 0);
    for relocation in global.relocations.iter().map(Some).chain([None]) {
        let end = relocation.map_or(global.size, |relocation| relocation.offset).max(done);
        let bytes = &known[known.len().min(done as usize)..known.len().min(end as usize)];
        for line in bytes.chunks(32) {
            out.push_str("\t.byte\t");
            line.iter().for_each(|&byte| out.extend([itoa::Buffer::new().format(byte), ","]));
            out.pop();
            out.push('\n');
        }
        if let zeros @ 1.. = end - done - bytes.len() as u64 {
            let _ = writeln!(out, "\t.zero\t{zeros}");
        }
        relocation.inspect(|relocation| {
            _ = writeln!(out, "\t.quad\t{}{:+}", quoted(unit.module.cx.str(relocation.symbol)), relocation.addend)
        });
        done = end + 8;
    }
    let _ = writeln!(out, "\t.size\t{name}, {}", global.size);
}

pub(super) fn write(unit: &Unit<'_>) -> Result<String> {
    unit.module.symbols.iter().try_for_each(|(id, _)| check_name(unit, id))?;
    let mut out = String::with_capacity(
        4096 + 6 * unit.functions.iter().map(|function| function.code.bytes.len()).sum::<usize>(),
    );
    let _ =
        writeln!(out, "\t.amdgcn_target \"{}\"\n\t.amdhsa_code_object_version {}", unit.cpu.target_id(), unit.version);
    unit.functions.iter().enumerate().try_for_each(|(number, each)| function(unit, number, each, &mut out))?;
    if !unit.functions.is_empty() && !unit.cpu.is_gfx6() {
        let _ = writeln!(out, "\t.text\n\t.p2alignl 6, {NOP}\n\t.fill {}, 4, {NOP}", PREFETCHED / 4);
    }
    unit.globals.iter().for_each(|(id, global)| variable(unit, *id, global, &mut out));
    for (id, symbol) in unit.module.symbols.iter() {
        let is_declaration = match unit.module.is_function(id) {
            true => unit.module.body(id).is_declaration(),
            false => Global::of(&unit.module.cx, symbol).is_declaration,
        };
        if is_declaration {
            declare(unit, id, false, &mut out);
        }
    }
    out.push_str("\t.section\t\".note.GNU-stack\",\"\",@progbits\n\t.amdgpu_metadata\n---");
    unit.metadata().yaml(0, &mut out);
    out.push_str("\n...\n\t.end_amdgpu_metadata\n");
    Ok(out)
}
