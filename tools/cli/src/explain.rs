//! One page that shows what each pass made of each line of the input.
//!
//! It is a compilation of its own, in which every op gets its input line as its position. The printers then say which
//! line each of theirs came from.

mod addressing;

use std::fmt::Write;

use stepwell::ir::text::{self, PrintOptions};
use stepwell::ir::{Module, Position};
use stepwell::passes::{Timings, addresses};
use stepwell::{Compiler, Error, FileType, Source};

use crate::report::resources;

/// A line of a column, with the line of the input that it came from, or 0.
type Line = (u32, String);

/// The page for a source.
pub fn page(compiler: &Compiler, source: Source<'_>) -> Result<String, Error> {
    let mut unit = compiler.read(source, None)?;
    mark_lines(&mut unit.module, source);
    let (steps, cx) = (compiler.pipeline(&unit)?, unit.module.cx.clone());
    let backend = unit.require_backend()?;
    let (mut module, located) = (unit.module.clone(), |error| Error::new(&error, &cx, source));
    let (mut columns, mut accesses, mut idle, mut last) = (String::new(), Vec::new(), Vec::new(), ir_lines(&module));
    let input: Vec<_> = (1..).zip(source.text.lines().map(str::to_owned)).collect();
    column(&mut columns, source.name, "input", true, &input);
    column(&mut columns, "as read", "", false, &last);
    for step in steps {
        let (name, timings) = (step.pass.name, Timings::default());
        compiler.pass_manager(Some(backend), Some(&timings)).run(&mut module, &[step]).map_err(located)?;
        let (lines, seconds) = (ir_lines(&module), timings.rows().iter().map(|row| row.1.as_secs_f64()).sum::<f64>());
        let (time, is_folding) = (format!("{:.0} µs", seconds * 1e6), name == addresses::FOLD_ADDRESS_MODES.name);
        if is_folding {
            accesses = addressing::describe(&module, backend);
        }
        if lines == last {
            idle.push((0, format!("{name}: {time}")));
        } else {
            column(&mut columns, name, &time, is_folding, &lines);
        }
        last = lines;
    }
    let output = backend.emit(&module, FileType::Assembly).map_err(located)?;
    column(&mut columns, backend.name(), "output", true, &assembly_lines(&String::from_utf8_lossy(&output.bytes)));
    let mut summary: String =
        output.kernels.iter().map(|kernel| format!("<p>{}</p>", escape(&resources(kernel)))).collect();
    column(&mut summary, "passes", "that changed nothing", false, &idle);
    column(&mut summary, "addressing", "of each load and store", true, &accesses);
    let title = escape(source.name);
    Ok(format!(
        "<!doctype html>\n<meta charset=\"utf-8\"><title>{title}</title>\n{}<header>{summary}</header>\n<main>{columns}</main>\n",
        include_str!("explain/head.html")
    ))
}

fn mark_lines(module: &mut Module, source: Source<'_>) {
    let (cx, file) = (&module.cx, module.cx.ident("input"));
    let ends: Vec<usize> = source.text.match_indices('\n').map(|(offset, _)| offset).collect();
    for body in &mut module.bodies {
        for op in body.all_ops().collect::<Vec<_>>() {
            let Some(offset) = cx.text_offset(body.loc(op)) else { continue };
            let line = ends.partition_point(|&end| end < offset) as u32 + 1;
            body.set_loc(op, cx.positioned(Position { file, line, column: 1 }, stepwell::ir::Loc::at(offset)));
        }
    }
}

fn ir_lines(module: &Module) -> Vec<Line> {
    let split = |line: &str| {
        let (code, place) = line.strip_suffix(":1)")?.rsplit_once(" loc(\"input\":")?;
        Some((place.parse().ok()?, code.to_owned()))
    };
    let printed = text::print(module, PrintOptions { positions: true, ..PrintOptions::default() });
    printed.lines().map(|line| split(line).unwrap_or_else(|| (0, line.to_owned()))).collect()
}

/// A `.loc` of PTX, or a comment of AMDGPU assembly, holds for the function's instructions after it.
fn assembly_lines(assembly: &str) -> Vec<Line> {
    let (mut current, mut lines) = (0, Vec::new());
    for line in assembly.lines().filter(|line| !line.starts_with(".file")) {
        let place = line.strip_prefix("\t.loc ").and_then(|place| place.split(' ').nth(1));
        if let Some(number) = place.or(line.strip_prefix("\t; input:")).and_then(|number| number.parse().ok()) {
            current = number;
            continue;
        }
        if line == "}" || line.starts_with(".Lfunc_end") {
            current = 0;
        }
        let is_instruction = line.starts_with('\t') && !line.starts_with("\t.");
        lines.push((if is_instruction { current } else { 0 }, line.to_owned()));
    }
    lines
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn column(out: &mut String, title: &str, note: &str, is_open: bool, lines: &[Line]) {
    let state = if is_open { " open" } else { "" };
    let _ = write!(out, "<details{state}><summary>{} <small>{}</small></summary><pre>", escape(title), escape(note));
    for (origin, text) in lines {
        let _ = writeln!(out, "<span data-line=\"{origin}\">{}</span>", escape(text));
    }
    out.push_str("</pre></details>\n");
}
