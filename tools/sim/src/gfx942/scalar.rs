//! The scalar ALU and program control.

use stepwell_device::amd::{Element, Operation, Setting};
use stepwell_device::{Rounding, low};
use stepwell_dialect_amdgpu::{Flags, Format, Kind};

use super::counters::wait_counts;
use super::decode::{Decoder, Effect, effect, unknown};
use super::wave::{Context, EXEC, M0, Operand, Span, Status, VCC, Wave, field};

/// The operations of this ALU depend on no lane and no mode.
const SETTING: Setting =
    Setting { lane: 0, rounding: Rounding::Nearest, reciprocals: Rounding::Nearest, is_ieee: true };
const MODE_REGISTER: usize = 1;

/// What `scc` becomes, from the exact result, the first two operands and the result's type.
type Condition = fn(i128, [i128; 2], Element) -> bool;

fn change(run: impl Fn(&mut Wave) + 'static) -> Result<Effect, String> {
    effect(move |context| {
        run(context.wave);
        Ok(())
    })
}

fn jump(wave: &mut Wave, target: u64) {
    wave.pc = target;
    wave.clock.jump();
}

fn control(decoder: &mut Decoder) -> Result<Effect, String> {
    let immediate = decoder.field(0, 16) as u64;
    let (condition, wanted) = match decoder.row.name {
        "s_branch" => (Operand::Constant(1), 1),
        "s_cbranch_scc0" => (Operand::Scc, 0),
        "s_cbranch_scc1" => (Operand::Scc, 1),
        "s_cbranch_vccz" => (Operand::IsZero(VCC), 1),
        "s_cbranch_vccnz" => (Operand::IsZero(VCC), 0),
        "s_cbranch_execz" => (Operand::IsZero(EXEC), 1),
        "s_cbranch_execnz" => (Operand::IsZero(EXEC), 0),
        "s_nop" => {
            decoder.usage.states = field(immediate, 0, 4) as u8 + 1;
            return change(|_| {});
        }
        "s_waitcnt" => {
            let (memory, shared) = wait_counts(immediate as u16).into();
            return effect(move |context| context.wait(memory, shared));
        }
        "s_endpgm" => return change(|wave| wave.status = Status::Ended),
        "s_barrier" => return change(|wave| wave.status = Status::AtBarrier),
        "s_set_gpr_idx_off" => return change(|wave| wave.is_indexing = false),
        "s_trap" => return effect(|_| Err("the kernel traps".into())),
        "s_sleep" | "s_setprio" | "s_icache_inv" | "s_incperflevel" | "s_decperflevel" => return change(|_| {}),
        _ => return unknown(),
    };
    if condition == Operand::IsZero(VCC) {
        decoder.usage.reads[0] = Span::new(VCC, 2);
    }
    let distance = i64::from(immediate as i16) * 4;
    effect(move |Context { wave, launch, .. }| {
        if wave.scalar(condition) == wanted {
            jump(wave, wave.pc.wrapping_add_signed(distance));
            if distance < 0 && !launch.is_pedantic {
                wave.counters.forget_footprints();
            }
        }
        Ok(())
    })
}

/// `s_getreg` and `s_setreg`, on the mode register.
fn hardware_register(decoder: &Decoder, result: Span, source: Option<Operand>) -> Result<Effect, String> {
    let (shift, mask) = (decoder.field(6, 5), low(u64::MAX, decoder.field(11, 5) as u32 + 1));
    match source {
        _ if decoder.field(0, 6) != MODE_REGISTER => {
            Err("of the hardware registers, only the mode is simulated".into())
        }
        Some(source) => change(move |wave| {
            wave.mode = wave.mode & !(mask << shift) as u32 | ((wave.scalar(source) & mask) << shift) as u32
        }),
        None => change(move |wave| wave.set_scalar(result, u64::from(wave.mode) >> shift & mask)),
    }
}

/// `s_movrels` and `s_movreld`, which add `m0` to the number of their source or result.
fn relative_move(result: Span, source: Span, moves_source: bool) -> Result<Effect, String> {
    effect(move |context| {
        let wave = &mut *context.wave;
        let moved = |span: Span| {
            Some(span.registers().start + wave.scalars[M0] as usize)
                .filter(|first| first + usize::from(span.count) <= 102)
        };
        let first =
            moved(if moves_source { source } else { result }).ok_or("`m0` indexes past the scalar registers")?;
        let (result, source) = if moves_source {
            (result, Span { first: first as u16, ..source })
        } else {
            (Span { first: first as u16, ..result }, source)
        };
        wave.set_scalar(result, wave.scalar(Operand::Registers(source)));
        Ok(())
    })
}

fn arithmetic(decoder: &mut Decoder, result: Span, mut sources: Vec<Operand>) -> Result<Effect, String> {
    let (row, saves_exec) = (decoder.row, decoder.row.has(Flags::EXEC));
    let name = row.name[2..].replace("_saveexec", "").replace("bfe", "packed_bfe");
    let Some(Operation { stem, result: ty, function, .. }) = Operation::named(&name) else { return unknown() };
    if row.format == Format::Sopk {
        let immediate = Operand::Constant(Element { bits: 16, ..ty }.number(decoder.field(0, 16) as u64) as u64);
        sources.insert(if stem.starts_with("cmpk") { 1 } else { 0 }, immediate);
    }
    sources.extend(row.has(Flags::TIED).then_some(Operand::Registers(result)));
    if saves_exec {
        decoder.usage.writes[1] = Span::new(EXEC, 2);
        sources.push(Operand::Registers(Span::new(EXEC, 2)));
    }
    decoder.usage.reads.iter_mut().zip(&sources).for_each(|(read, source)| *read = source.span());
    let condition: Option<Condition> = match &*stem {
        _ if !row.has(Flags::SCC) => None,
        "min" => Some(|_, [a, b], _| a < b),
        "max" => Some(|_, [a, b], _| a > b),
        _ if stem.contains("add") || stem.contains("sub") => Some(|exact, _, ty| ty.saturate(exact) != exact),
        _ => Some(|exact, _, ty| low(exact as u64, ty.bits) != 0),
    };
    change(move |wave| {
        let mut operands = [0; 4];
        operands.iter_mut().zip(&sources).for_each(|(operand, &source)| *operand = wave.scalar(source));
        let exact = function(&operands, &SETTING);
        if let Some(condition) = condition {
            wave.scc = condition(exact, [ty.number(operands[0]), ty.number(operands[1])], ty);
        }
        wave.set_scalar(result, if saves_exec { wave.exec() } else { exact as u64 });
        if saves_exec {
            wave.set_scalar(Span::new(EXEC, 2), exact as u64);
        }
    })
}

pub fn decode(decoder: &mut Decoder) -> Result<Effect, String> {
    let row = decoder.row;
    if row.format == Format::Sopp {
        return control(decoder);
    }
    let result = row
        .results()
        .first()
        .map(|kind| decoder.scalar(decoder.field(16, 7), kind.words()))
        .transpose()?
        .unwrap_or_default();
    let source = |(index, &kind): (usize, &Kind)| match kind {
        Kind::Scc => Ok(Operand::Scc),
        Kind::M0 => Ok(Operand::Registers(Span::new(M0, 1))),
        Kind::Literal => decoder.literal().map(Operand::Constant),
        _ if row.format == Format::Sopk => decoder.source(decoder.field(16, 7), kind, false),
        _ if row.name == "s_set_gpr_idx_on" && index == 1 => Ok(Operand::Constant(decoder.field(8, 4) as u64)),
        _ => decoder.source(decoder.field(8 * index as u32, 8), kind, false),
    };
    let sources = row.sources().iter().enumerate().map(source).collect::<Result<Vec<_>, _>>()?;
    decoder.usage.writes[0] = result;
    decoder.usage.reads.iter_mut().zip(&sources).for_each(|(read, source)| *read = source.span());
    match (row.name, &sources[..]) {
        ("s_getpc_b64", _) => change(move |wave| wave.set_scalar(result, wave.pc)),
        ("s_setpc_b64" | "s_swappc_b64", &[target]) => change(move |wave| {
            let target = wave.scalar(target);
            wave.set_scalar(result, wave.pc);
            jump(wave, target);
        }),
        ("s_set_gpr_idx_on", &[index, Operand::Constant(operands)]) => {
            decoder.usage.writes[0] = Span::new(M0, 1);
            change(move |wave| {
                wave.scalars[M0] = wave.scalars[M0] & !0xf0ff | (operands << 12 | low(wave.scalar(index), 8)) as u32;
                wave.is_indexing = true;
            })
        }
        ("s_getreg_b32" | "s_setreg_b32" | "s_setreg_imm32_b32", _) => {
            hardware_register(decoder, result, sources.first().copied())
        }
        (name, &[Operand::Registers(source), _]) if name.starts_with("s_movrel") => {
            relative_move(result, source, name.starts_with("s_movrels"))
        }
        _ => arithmetic(decoder, result, sources),
    }
}
