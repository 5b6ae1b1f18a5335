//! Assembles inline assembly into machine ops, by the same table that prints and encodes them.
//!
//! It takes plain instructions with registers, constants and the common modifiers. Labels, branches, directives,
//! expressions, SDWA and DPP are refused. The ops then get their waits and wait states like any others.

use stepwell_dialect_amdgpu::{self as dialect, Alu, Bank, Bits, Flags, Format, Kind, Memory, Reg, Row, isa};
use stepwell_dialects::float_bits;
use stepwell_dialects::sw::Assembly;
use stepwell_ir::{Body, FloatKind, Op, Props, Result, Type, Value, bail};

use crate::Processor;
use crate::emit::print::registers;
use crate::machine::{Counts, Machine, Maker, inline_constant, tuple_align};

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Off,
    Registers(Reg, usize),
    Constant(u64),
}

/// Reads `v3`, `s[4:7]`, `vcc` and the like: the first register, and how many.
pub(crate) fn parse_registers(text: &str) -> Option<(Reg, usize)> {
    if let "vcc" | "exec" = text {
        return Some((if text == "vcc" { Reg::VCC } else { Reg::EXEC }, 2));
    }
    let Some((letter, range)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
        return Reg::parse(text)
            .filter(|reg| reg.is_physical() && *reg < Reg::SHARED_BASE || reg.0 >= 256 && reg.is_physical())
            .map(|reg| (reg, 1));
    };
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let [first, last] = [first, last]
        .map(|number| Reg::parse(&format!("{letter}{}", integer(number)?)).filter(|reg| reg.is_physical()));
    Some((first?, usize::from(last?.0.checked_sub(first?.0)?) + 1))
}

fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.trim().strip_prefix('-').map_or((1, text.trim()), |digits| (-1, digits));
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    Some((u64::from_str_radix(digits, radix).ok()? as i64).wrapping_mul(sign))
}

/// The text of an `inline_asm` with its operands written in.
fn substitute(body: &Body, op: Op) -> Option<String> {
    let results: Vec<Value> = body.results(op).collect();
    let [outputs, inputs] = [body.result_groups(op), body.operand_groups(op)];
    let groups: Vec<&[Value]> = outputs
        .map(|group| &results[group.range()])
        .chain(inputs.map(|group| &body.operands(op)[group.range()]))
        .collect();
    let (mut rest, mut text) =
        (body.props::<Assembly>(op).template.map_or("", |template| body.cx().str(template)), String::new());
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let (name, after) = match after.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None => after.split_at_checked(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len()).max(1))?,
        };
        rest = after;
        match name.split_once(':').unwrap_or((name, "")) {
            ("$", "") => text.push('$'),
            ("", "uid") => text.push('0'),
            ("", "comment") => text.push(';'),
            (number, modifier) => {
                let words = groups.get(number.parse::<usize>().ok()?)?;
                let bits: Option<Vec<u32>> = words.iter().map(|&word| body.immediate(word)).collect();
                let constant = match bits.as_deref() {
                    Some(&[only]) => Some(i64::from(only as i32)),
                    Some(&[low, high]) => Some(i64::from(high) << 32 | i64::from(low)),
                    _ => None,
                };
                match (constant, modifier) {
                    (Some(constant), "" | "c" | "r") => text.push_str(&constant.to_string()),
                    (Some(constant), "n") => text.push_str(&constant.wrapping_neg().to_string()),
                    (None, "" | "r") => registers(body.reg(words[0]), words.len(), &mut text),
                    _ => return None,
                }
            }
        }
    }
    Some(text + rest)
}

/// Appends the instructions of an `inline_asm` whose operands have their registers.
pub(crate) fn assemble(cpu: &Processor, body: &mut Body, maker: &mut Maker, op: Op, out: &mut Vec<Op>) -> Result<()> {
    let Some(text) = substitute(body, op) else {
        bail!(body.loc(op), "the assembly names an operand that it does not have, or a modifier that does not fit")
    };
    for line in text
        .lines()
        .filter_map(|line| line.split(';').next()?.split("//").next())
        .map(str::trim)
        .filter(|line| !line.is_empty())
    {
        match instruction(cpu, body, maker, line) {
            Some(assembled) => out.push(assembled),
            None => {
                bail!(body.loc(op), "cannot assemble `{line}` for {}; only plain instructions are supported", cpu.name)
            }
        }
    }
    Ok(())
}

/// The bits of a number, if a source of this kind holds all of it.
fn constant(text: &str, kind: Kind) -> Option<u64> {
    let is_wide = kind.words() == 2 && kind != Kind::PkF32;
    if let Some(value) = integer(text) {
        let is_word = (-(1 << 31)..1 << 32).contains(&value);
        let fits = match kind {
            Kind::B16 | Kind::F16 => (-(1 << 15)..1 << 16).contains(&value),
            // The low half picks an inline constant, which brings its own high half.
            Kind::PkB16 | Kind::PkF16 if inline_constant(kind, value as u64, false).is_some() => {
                is_word && (-16..0xfff0).contains(&(value as i32))
            }
            _ => is_wide || is_word,
        };
        return fits.then_some(value as u64);
    }
    let (format, limit) = match kind {
        Kind::B16 | Kind::PkB16 => return None,
        Kind::F16 | Kind::PkF16 => (FloatKind::F16, 65520.0),
        _ if is_wide => (FloatKind::F64, f64::INFINITY),
        _ => (FloatKind::F32, 2f64.powi(128) - 2f64.powi(103)),
    };
    let is_octal = matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
    let value: f64 = text.parse().ok().filter(|_| text.contains(['.', 'e', 'E']) && !is_octal)?;
    (value.abs() < limit).then(|| float_bits(format, value))
}

fn operand(text: &str, kind: Kind) -> Option<Operand> {
    match parse_registers(text) {
        Some((reg, count)) => Some(Operand::Registers(reg, count)),
        None if text == "off" => Some(Operand::Off),
        None => constant(text, kind).map(Operand::Constant),
    }
}

/// Whether an operand is one that an instruction takes as `kind`.
fn fits(row: &Row, kind: Kind, operand: Operand, is_result: bool) -> bool {
    let Operand::Registers(reg, count) = operand else {
        let is_number = !is_result && !matches!(kind, Kind::S(_) | Kind::V(_) | Kind::A | Kind::Mask);
        return if operand == Operand::Off { row.format.is_vmem() && !is_result && !is_number } else { is_number };
    };
    let (bank, is_valu) = (reg.bank().unwrap_or(Bank::Scalar), row.format.is_valu());
    let is_bank_right = match kind {
        Kind::A => bank == Bank::Accumulator,
        Kind::V(_) => bank == Bank::Vector || bank == Bank::Accumulator && row.format == Format::Mfma,
        Kind::S(_) | Kind::Mask => bank == Bank::Scalar,
        _ => {
            if bank == Bank::Scalar {
                !(is_valu && is_result)
            } else {
                bank == Bank::Vector && is_valu
            }
        }
    };
    let is_short_address = row.format.is_vmem() && kind == Kind::V(2) && count == 1;
    is_bank_right
        && (count == kind.words() || is_short_address)
        && reg.number().is_multiple_of(tuple_align(bank, count))
}

/// Whether the constants and scalar registers among the sources are as few as the encoding allows.
fn within_bus(cpu: &Processor, row: &Row, sources: &[(Kind, Operand)], props: u64) -> bool {
    let is_literal = |&&(kind, operand): &&(Kind, Operand)| matches!(operand, Operand::Constant(bits) if inline_constant(kind, bits, cpu.is_gfx6()).is_none());
    let is_scalar = |source: &&(Kind, Operand)| matches!(source.1, Operand::Registers(reg, _) if reg.0 < 256);
    let mut scalars: Vec<Operand> = sources
        .iter()
        .filter(|source| is_literal(source) || row.format.is_valu() && is_scalar(source))
        .map(|source| source.1)
        .collect();
    scalars.dedup();
    let is_short = props == 0
        && (row.format == Format::Vop1
            || matches!(row.format, Format::Vop2 | Format::Vopc)
                && sources.get(1).is_some_and(|second| matches!(second.1, Operand::Registers(reg, _) if reg.0 >= 256)));
    let has_room = |(kind, operand): &(Kind, Operand)| {
        let is_word = matches!(operand, Operand::Constant(bits) if *bits < 1 << 31 || kind.words() == 1 && (*bits < 1 << 32 || *bits as i64 >= i32::MIN.into() && (*bits as i64) < 0));
        is_word && (row.format.is_salu() || is_short && kind.words() == 1 && !row.results().contains(&Kind::Mask))
    };
    scalars.len() <= 1 && sources.iter().filter(is_literal).all(has_room)
}

fn bit_list<const N: u32>(text: &str) -> Option<Bits<N>> {
    let bits = text
        .strip_prefix('[')?
        .strip_suffix(']')?
        .split(',')
        .map(|bit| ["0", "1"].iter().position(|&known| known == bit.trim()));
    Some(Bits(bits.take(3).enumerate().map(|(index, bit)| Some((bit? as u16) << index)).sum::<Option<u16>>()?))
}

fn modifiers(cpu: &Processor, row: &Row, words: &[&str], mut alu: Alu, mut memory: Memory) -> Option<u64> {
    let (is_packed, is_vmem) = (row.format == Format::Vop3p, row.format.is_vmem());
    for (name, value) in words.iter().map(|word| word.split_once(':').unwrap_or((word, ""))) {
        let offset = |range: std::ops::Range<i64>| {
            integer(value).filter(|offset| range.contains(offset)).map(|offset| offset as i32)
        };
        match name {
            "clamp" if row.results().first().is_some_and(|kind| kind.is_float()) && !row.has(Flags::SHORT) => {
                alu.clamp = true
            }
            "op_sel" if is_packed => alu.op_sel = bit_list(value)?,
            "op_sel_hi" if is_packed => alu.op_sel_hi = bit_list(value)?,
            "neg_lo" if is_packed => alu.neg = bit_list(value)?,
            "neg_hi" if is_packed => alu.abs = bit_list(value)?,
            "offset0" if row.has(Flags::PAIRED) => memory.offset |= offset(0..256)?,
            "offset1" if row.has(Flags::PAIRED) => memory.offset |= offset(0..256)? << 8,
            "offset" if row.format == Format::Ds && !row.has(Flags::PAIRED) => memory.offset = offset(0..65536)?,
            "offset" if is_vmem => {
                memory.offset =
                    offset(if matches!(row.format, Format::Global | Format::Scratch) { -4096 } else { 0 }..4096)?
            }
            "offen" if row.format == Format::Mubuf => memory.offen = true,
            "idxen" if row.format == Format::Mubuf => memory.idxen = true,
            "sc0" if is_vmem && !cpu.is_gfx6() => memory.sc0 = true,
            "sc1" if is_vmem && !cpu.is_gfx6() => memory.sc1 = true,
            "nt" if is_vmem && !cpu.is_gfx6() => memory.nt = true,
            "glc" if row.format == Format::Smem => memory.sc0 = true,
            _ => return None,
        }
    }
    Some(if row.format.is_memory() { memory.pack() } else { alu.pack() })
}

fn wait_counts(text: &str) -> Option<u32> {
    let mut counts = Counts::NONE;
    for part in text.split(')').map(|part| part.trim_matches([' ', '\t', '&', ','])).filter(|part| !part.is_empty()) {
        let (name, count) = part.split_once('(')?;
        let field = [("vmcnt", &mut counts.vm), ("lgkmcnt", &mut counts.lgkm), ("expcnt", &mut counts.exp)]
            .into_iter()
            .find(|field| field.0 == name)?
            .1;
        *field = u8::try_from(integer(count)?).ok().filter(|&count| count <= *field)?;
    }
    Some(counts.encode())
}

/// The words of a line, which commas and spaces part except inside brackets.
fn split(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(move |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0 && (c == ',' || c.is_whitespace())
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn instruction(cpu: &Processor, body: &mut Body, maker: &mut Maker, line: &str) -> Option<Op> {
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = format!("amdgpu.{}", name.to_ascii_lowercase().trim_end_matches("_e32").trim_end_matches("_e64"));
    let opcode = body.cx().registry().opcode_in(&dialect::DIALECT, &name)?;
    let row = dialect::row(opcode);
    let is_plain = !row.has(Flags::JUMP | Flags::BRANCH | Flags::END | Flags::TO_LDS)
        && !row.sources().contains(&Kind::Literal)
        && opcode != isa::v_swap_b32;
    (is_plain && !matches!(row.format, Format::Pseudo | Format::Sopk) && cpu.has(row.needs)).then_some(())?;
    if row.format == Format::Sopp {
        let bits = if row.has(Flags::BARE) {
            rest.is_empty().then_some(0)
        } else {
            integer(rest).and_then(|bits| u16::try_from(bits).ok()).map(u32::from)
        };
        return Some(maker.plain(
            body,
            opcode,
            bits.or_else(|| wait_counts(rest).filter(|_| opcode == isa::s_waitcnt))?,
        ));
    }
    let (mut words, mut alu, mut memory) = (split(rest), Alu::default(), Memory { ordered: true, ..Memory::default() });
    let is_atomic = row.format.is_vmem() && row.has(Flags::LOAD) && row.has(Flags::STORE);
    let has_result = !is_atomic || words.contains(&"sc0");
    if row.format == Format::Mubuf && row.has(Flags::STORE) && words.len() > 1 {
        words.swap(0, 1);
        words.splice(0..0, (is_atomic && has_result).then_some(words[1]));
    }
    let (mut words, mut types, mut sources) = (&words[..], Vec::<Type>::new(), Vec::new());
    for &kind in row.results().iter().filter(|_| has_result) {
        let result @ Operand::Registers(reg, count) = operand(words.split_off_first()?, kind)? else { return None };
        (fits(row, kind, result, true) && count == kind.words()).then_some(())?;
        types.extend((0..count).map(|word| reg.plus(word).ty()));
    }
    for (index, &kind) in row.sources().iter().enumerate() {
        let implicit = [(Kind::Scc, Reg::SCC), (Kind::Vcc, Reg::VCC), (Kind::M0, Reg::M0)]
            .into_iter()
            .find(|known| known.0 == kind);
        if let Some((_, reg)) = implicit {
            sources.push((kind, Operand::Registers(reg, kind.words())));
            continue;
        }
        let mut text = *words.split_off_first()?;
        if matches!(kind, Kind::F16 | Kind::F32 | Kind::F64)
            && !row.has(Flags::SHORT)
            && !row.results().contains(&Kind::Mask)
        {
            let is_negated = text.starts_with('-') && !text[1..].starts_with(|c: char| c.is_ascii_digit());
            text = &text[usize::from(is_negated)..];
            alu.neg.set(index, is_negated);
            alu.abs.set(index, text.starts_with('|'));
            text = text.trim_matches('|');
        }
        sources.push(match operand(text, kind)? {
            Operand::Constant(offset @ ..0x10_0000)
                if row.format == Format::Smem && kind == Kind::S(1) && !cpu.is_gfx6() =>
            {
                memory.offset = offset as i32;
                (kind, Operand::Off)
            }
            source => (kind, fits(row, kind, source, false).then_some(source)?),
        });
    }
    if row.format == Format::Vop3p && row.sources().len() > 1 && row.sources()[0] != Kind::F32 {
        alu.op_sel_hi = Bits((1 << row.sources().len()) - 1);
    }
    let props = modifiers(cpu, row, words, alu, memory)?;
    (within_bus(cpu, row, &sources, props) && has_whole_address(row, &sources, Memory::unpack(props))).then_some(())?;
    let mut operands = Vec::new();
    for (kind, source) in sources {
        operands.extend((0..kind.words()).map(|word| match source {
            Operand::Registers(reg, count) if word < count => maker.reg(body, reg.plus(word)),
            Operand::Constant(bits) => maker.imm(body, (bits >> (32 * (word % 2))) as u32),
            _ => maker.reg(body, Reg::OFF),
        }));
    }
    let tied = types.iter().take(row.results().first().map_or(0, |kind| kind.words())).filter(|_| row.has(Flags::TIED));
    operands.extend(tied.map(|&ty| maker.reg(body, Reg::of(ty))));
    Some(body.create(opcode, &operands, &types, props, maker.loc))
}

/// Whether a vector access has as many address registers as its form takes, and all of its other operands.
fn has_whole_address(row: &Row, sources: &[(Kind, Operand)], memory: Memory) -> bool {
    let count = |source: &(Kind, Operand)| if let Operand::Registers(_, count) = source.1 { count } else { 0 };
    let [address, middle @ .., last] = sources else {
        return row.format != Format::Flat || sources.iter().all(|source| count(source) == 2);
    };
    let is_whole = |source: &(Kind, Operand)| count(source) == source.0.words();
    match row.format {
        Format::Global => count(address) + count(last) / 2 == 2 && middle.iter().all(is_whole),
        Format::Scratch => middle.iter().all(is_whole),
        Format::Mubuf => {
            count(address) == usize::from(memory.offen) + usize::from(memory.idxen) && middle.iter().all(is_whole)
        }
        Format::Flat => sources.iter().all(is_whole),
        _ => true,
    }
}
