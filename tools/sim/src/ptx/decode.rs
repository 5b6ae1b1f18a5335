//! An instruction as it is written: its modifiers, types and operands.

use stepwell_device::{Fault, Format, Rounding, low, signed};

use super::control::{Action, Slot};
use super::module::Program;
use super::tokens::Number;
use super::warp::{Lanes, Place, Source};
use super::{access, collective, control, floats, integers, matrix};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum StateSpace {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl StateSpace {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Const,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

/// A type such as `.s32` or `.f16x2`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Type {
    /// The width of one element.
    pub bits: u32,
    pub is_signed: bool,
    pub format: Option<Format>,
    /// Two elements share a register.
    pub is_pair: bool,
}

impl Type {
    pub const PRED: Self = Self::unsigned(1);
    pub const U32: Self = Self::unsigned(32);
    pub const U64: Self = Self::unsigned(64);

    pub const fn unsigned(bits: u32) -> Self {
        Self { bits, is_signed: false, format: None, is_pair: false }
    }

    pub fn named(name: &str) -> Option<Self> {
        let float = |format: Format| Self { format: Some(format), ..Self::unsigned(format.bits()) };
        let element = name.strip_suffix("x2");
        let ty = match element.unwrap_or(name) {
            "pred" => Self::PRED,
            "f16" => float(Format::F16),
            "bf16" => float(Format::BF16),
            "f32" => float(Format::F32),
            "f64" => float(Format::F64),
            "tf32" => Self { bits: 32, ..float(Format::TF32) },
            "e4m3" => float(Format::E4M3),
            "e5m2" => float(Format::E5M2),
            "b128" => Self::unsigned(128),
            integer => match integer.split_at_checked(1)? {
                (kind @ ("b" | "u" | "s"), bits @ ("8" | "16" | "32" | "64")) => {
                    Self { is_signed: kind == "s", ..Self::unsigned(bits.parse().ok()?) }
                }
                _ => return None,
            },
        };
        (element.is_none() || ty.bits <= 32).then_some(Self { is_pair: element.is_some(), ..ty })
    }

    pub fn width(self) -> u32 {
        self.bits << u32::from(self.is_pair)
    }

    pub fn bytes(self) -> usize {
        self.width().div_ceil(8) as usize
    }

    /// The element in the low bits, sign- or zero-extended.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        if self.is_signed { signed(value, self.bits) as u64 } else { low(value, self.bits) }
    }

    /// An extended element as a number.
    #[inline]
    pub fn number(self, value: u64) -> i128 {
        if self.is_signed { (value as i64).into() } else { value.into() }
    }

    /// The element nearest to a number.
    #[inline]
    pub fn saturate(self, value: i128) -> u64 {
        let span = 1i128 << (self.bits - u32::from(self.is_signed));
        value.clamp(if self.is_signed { -span } else { 0 }, span - 1) as u64
    }

    /// The float in an element. A `tf32` lies at the top of its 32 bits.
    #[inline]
    pub fn float(self, format: Format, bits: u64) -> f64 {
        format.value(bits >> (self.bits - format.bits()))
    }

    /// Applies a function of extended elements to each half of a pair, or to the one element.
    #[inline]
    pub fn each<const N: usize>(self, values: [u64; N], function: impl Fn([u64; N]) -> u64) -> u64 {
        let half = |shift: u32| low(function(mapped(&values, |value| self.extend(value >> shift))), self.bits) << shift;
        if self.is_pair { half(0) | half(self.bits) } else { function(values) }
    }

    /// The bits that a literal has in this type.
    pub fn literal(self, number: Number) -> u64 {
        match (number, self.format) {
            (Number::Integer(value), _) if self.bits == 1 => (value != 0).into(),
            (Number::Single(bits), Some(Format::F64)) => Format::F32.value(bits.into()).to_bits(),
            (Number::Double(bits), Some(format)) => format.nearest(f64::from_bits(bits)),
            (Number::Integer(bits) | Number::Double(bits), _) => bits,
            (Number::Single(bits), _) => bits.into(),
        }
    }
}

/// What a name stands for.
#[derive(Clone, Copy)]
pub struct Value {
    pub place: Place,
    /// The declared width.
    pub bits: u32,
    pub negated: bool,
    /// For a variable, where it is.
    pub space: Option<StateSpace>,
    /// For a variable on the stack, its bytes.
    pub size: usize,
}

impl Value {
    pub fn address(space: StateSpace, place: Place) -> Self {
        Self { place, bits: 64, negated: false, space: Some(space), size: 0 }
    }

    /// The value as something that a call passes.
    pub fn slot(self) -> Option<Slot> {
        match self.place {
            Place::Register(row) => Some(Slot::Register(row, self.bits.div_ceil(8).min(8) as usize)),
            Place::Frame(offset) => Some(Slot::Frame(offset, self.size)),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub enum Operand<'a> {
    Value(Value),
    Number(Number),
    /// A label, or a name that is not declared.
    Name(&'a str),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand<'a>>),
    Address(Box<Operand<'a>>, u64),
}

impl Operand<'_> {
    pub fn elements(&self) -> &[Self] {
        if let Self::List(elements) = self { elements } else { std::slice::from_ref(self) }
    }

    pub fn source(&self, ty: Type) -> Result<Source, String> {
        let (place, negated) = match self.elements() {
            [Self::Value(value)] if value.bits < ty.width() && matches!(value.place, Place::Register(_)) => {
                return Err(format!("a register of {} bits cannot hold an operand of {}", value.bits, ty.width()));
            }
            [Self::Value(value)] => (value.place, value.negated),
            [Self::Number(number)] => (Place::Constant(ty.literal(*number)), false),
            [Self::Name(name)] => return Err(format!("`{name}` is not declared")),
            _ => return Err("an operand must be a register or a number".into()),
        };
        Ok(Source { place, bits: ty.width().min(64), is_signed: ty.is_signed && !ty.is_pair, negated })
    }

    pub fn register(&self) -> Result<usize, String> {
        match self.source(Type::PRED)?.place {
            Place::Register(row) => Ok(row),
            _ => Err("a result must go to a register".into()),
        }
    }
}

pub type Decoded = Result<Action, String>;

pub struct Decoder<'a> {
    pub name: &'a str,
    /// Those that are not yet accounted for.
    pub modifiers: Vec<&'a str>,
    types: Vec<Type>,
    pub operands: &'a [Operand<'a>],
    pub program: &'a Program<'a>,
    pub in_kernel: bool,
}

/// `array::map` for the loops over lanes, where the standard one is left as a call and halves the speed.
#[inline(always)]
pub fn mapped<T, U: Copy + Default, const N: usize>(items: &[T; N], function: impl Fn(&T) -> U) -> [U; N] {
    let mut results = [U::default(); N];
    #[allow(clippy::needless_range_loop)]
    for index in 0..N {
        results[index] = function(&items[index]);
    }
    results
}

/// An instruction that neither branches nor waits.
pub fn effect(run: impl Fn(&mut Lanes<'_>) -> Result<(), Fault> + 'static) -> Decoded {
    Ok(Action::Effect(Box::new(run)))
}

/// An instruction whose results depend on its operands in the same lane.
pub fn compute<const N: usize, const M: usize>(
    results: [usize; M],
    sources: [Source; N],
    function: impl Fn([u64; N]) -> [u64; M] + 'static,
) -> Decoded {
    effect(move |lanes| {
        let rows = sources.each_ref().map(|source| lanes.read(source));
        for lane in lanes.active() {
            for (&row, value) in results.iter().zip(function(mapped(&rows, |row| row[lane]))) {
                lanes.registers[row][lane] = value;
            }
        }
        Ok(())
    })
}

impl<'a> Decoder<'a> {
    pub fn new(opcode: &'a str, operands: &'a [Operand<'a>], program: &'a Program<'a>, in_kernel: bool) -> Self {
        let (name, rest) = opcode.split_once('.').unwrap_or((opcode, ""));
        let modifiers = rest.split('.').filter(|word| !word.is_empty() && Type::named(word).is_none()).collect();
        Self { name, modifiers, types: rest.split('.').filter_map(Type::named).collect(), operands, program, in_kernel }
    }

    pub fn action(mut self) -> Decoded {
        let is_float = self.types.last().is_some_and(|ty| ty.format.is_some());
        if self.types.iter().any(|ty| ty.bits > 64) && !matches!(self.name, "mov" | "ld" | "st") {
            return Self::unknown();
        }
        let action = match self.name {
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "bar" | "barrier" => {
                control::decode(&mut self)
            }
            "ld" | "ldu" | "st" | "atom" | "red" | "cvta" | "isspacep" | "cp" | "alloca" | "stacksave"
            | "stackrestore" | "fence" | "membar" | "prefetch" | "prefetchu" | "createpolicy" | "nanosleep" => {
                access::decode(&mut self)
            }
            "shfl" | "vote" | "activemask" | "match" | "redux" | "elect" => collective::decode(&mut self),
            "mma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix::decode(&mut self),
            "cvt" => floats::convert(&mut self),
            "mov" | "selp" | "slct" | "setp" | "set" => integers::decode_untyped(&mut self),
            _ if is_float => floats::decode(&mut self),
            _ => integers::decode(&mut self),
        }?;
        match self.modifiers.first() {
            Some(modifier) => Err(format!("the simulator does not know the modifier `.{modifier}` here")),
            None => Ok(action),
        }
    }

    pub fn unknown<T>() -> Result<T, String> {
        Err("the simulator does not know this instruction".into())
    }

    /// Accounts for the first modifier that `meaning` accepts.
    pub fn take_by<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.modifiers.iter().enumerate().find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.one_of(&[modifier]).is_some()
    }

    pub fn one_of(&mut self, modifiers: &[&str]) -> Option<&'a str> {
        self.take_by(|word| modifiers.contains(&word).then_some(word))
    }

    /// Accounts for all of these modifiers, which make no difference in the simulator.
    pub fn ignore(&mut self, modifiers: &[&str]) {
        self.modifiers.retain(|word| !modifiers.contains(word));
    }

    /// `.rn` and its like, or with `suffix` "i", `.rni` and its like.
    pub fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take_by(|word| match word.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rna" => Some(Rounding::NearestAway),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    pub fn types<const N: usize>(&self) -> Result<[Type; N], String> {
        self.types[..].try_into().or_else(|_| Self::unknown())
    }

    pub fn operand(&self, index: usize) -> Result<&'a Operand<'a>, String> {
        self.operands.get(index).ok_or_else(|| "an operand is missing".into())
    }

    /// The operands after the first, which must be as many as the types.
    pub fn sources<const N: usize>(&self, types: [Type; N]) -> Result<[Source; N], String> {
        if self.operands.len() != N + 1 {
            return Err(format!("it takes {} operands, not {}", N + 1, self.operands.len()));
        }
        let sources = self.operands[1..].iter().zip(types).map(|(operand, ty)| operand.source(ty));
        sources.collect::<Result<Vec<_>, _>>()?.try_into().or_else(|_| Self::unknown())
    }

    /// The registers of an operand, which may be a list.
    pub fn registers(&self, index: usize) -> Result<Vec<usize>, String> {
        self.operand(index)?.elements().iter().map(Operand::register).collect()
    }

    /// The elements of an operand, which may be a list.
    pub fn vector(&self, index: usize, ty: Type) -> Result<Vec<Source>, String> {
        self.operand(index)?.elements().iter().map(|element| element.source(ty)).collect()
    }

    pub fn immediate(&self, index: usize) -> Result<u64, String> {
        match self.operand(index)? {
            Operand::Number(Number::Integer(value)) => Ok(*value),
            _ => Err(format!("operand {index} must be an integer")),
        }
    }

    /// The first operand is a function of the others, which have these types.
    pub fn map<const N: usize>(&self, types: [Type; N], function: impl Fn([u64; N]) -> u64 + 'static) -> Decoded {
        compute([self.operand(0)?.register()?], self.sources(types)?, move |values| [function(values)])
    }
}
