//! Branches, calls and barriers, which the warp's scheduler carries out.

use stepwell_device::Fault;

use super::decode::{Decoded, Decoder, Operand, Type};
use super::warp::{Lanes, Source};

/// Where an argument or a result of a call is, with its bytes.
#[derive(Clone, Copy)]
pub enum Slot {
    Register(usize, usize),
    Frame(u64, usize),
    Constant(u64),
}

pub struct Call {
    pub callee: Source,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// The result of `bar.red`, from the threads whose predicate holds and the threads that arrive.
pub type Reduction = fn(u32, u32) -> u64;

pub struct Barrier {
    pub id: Source,
    pub threads: Option<Source>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// All threads of a warp must execute this very instruction.
    pub is_aligned: bool,
    /// With the register that takes the result, and the predicate.
    pub reduction: Option<(Reduction, usize, Source)>,
}

pub type Effect = dyn Fn(&mut Lanes<'_>) -> Result<(), Fault>;

pub enum Action {
    Effect(Box<Effect>),
    /// An effect that waits for the lanes in a member mask.
    Collective(Box<Effect>, Source),
    Branch {
        targets: Vec<usize>,
        index: Option<Source>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Barrier(Box<Barrier>),
}

impl Action {
    pub fn targets(&self) -> &[usize] {
        if let Self::Branch { targets, .. } = self { targets } else { &[] }
    }

    pub fn ends_block(&self) -> bool {
        matches!(self, Self::Branch { .. } | Self::Return | Self::Exit | Self::Trap)
    }
}

fn call(operands: &[Operand<'_>]) -> Decoded {
    let slots = |list: Option<&Operand<'_>>| -> Result<Vec<Slot>, String> {
        let Some(Operand::List(list)) = list else { return Ok(Vec::new()) };
        let slot = |operand: &Operand<'_>| match operand {
            Operand::Value(value) => value.slot(),
            Operand::Number(number) => Some(Slot::Constant(Type::U64.literal(*number))),
            _ => None,
        };
        list.iter().map(slot).collect::<Option<_>>().ok_or_else(|| "it passes something that is not declared".into())
    };
    let callee = usize::from(matches!(operands.first(), Some(Operand::List(_))));
    let (results, arguments) = (slots(operands.first())?, slots(operands.get(callee + 1))?);
    let callee = operands.get(callee).ok_or("the callee is missing")?.source(Type::U64)?;
    Ok(Action::Call(Box::new(Call { callee, arguments, results })))
}

fn barrier(decoder: &mut Decoder<'_>) -> Decoded {
    let is_aligned = decoder.name == "bar" || decoder.take("aligned");
    decoder.ignore(&["cta"]);
    let (kind, mut operands, mut reduction) = (decoder.one_of(&["sync", "arrive", "red"]), decoder.operands, None);
    match (kind, operands) {
        (Some("red"), [result, middle @ .., predicate]) => {
            let reduce: Reduction = match decoder.one_of(&["popc", "and", "or"]) {
                Some("popc") => |holding, _| holding.into(),
                Some("and") => |holding, all| (holding == all).into(),
                _ => |holding, _| (holding > 0).into(),
            };
            (operands, reduction) = (middle, Some((reduce, result.register()?, predicate.source(Type::PRED)?)));
        }
        (Some("sync" | "arrive"), _) => {}
        _ => return Decoder::unknown(),
    }
    let id = operands.first().ok_or("the barrier's number is missing")?.source(Type::U32)?;
    let threads = operands.get(1).map(|threads| threads.source(Type::U32)).transpose()?;
    Ok(Action::Barrier(Box::new(Barrier { id, threads, waits: kind != Some("arrive"), is_aligned, reduction })))
}

pub fn decode(decoder: &mut Decoder<'_>) -> Decoded {
    decoder.ignore(&["uni", "idx"]);
    match (decoder.name, decoder.operands) {
        ("bra", [Operand::Name(_)]) => Ok(Action::Branch { targets: Vec::new(), index: None }),
        ("brx", [index, Operand::Name(_)]) => {
            Ok(Action::Branch { targets: Vec::new(), index: Some(index.source(Type::U32)?) })
        }
        ("call", operands) => call(operands),
        ("ret", []) => Ok(Action::Return),
        ("exit", []) => Ok(Action::Exit),
        ("trap" | "brkpt", []) => Ok(Action::Trap),
        ("bar", [members]) if decoder.take("warp") && decoder.take("sync") => {
            Ok(Action::Collective(Box::new(|_| Ok(())), members.source(Type::U32)?))
        }
        ("bar" | "barrier", _) => barrier(decoder),
        _ => Err("its operands are not those of the instruction".into()),
    }
}
