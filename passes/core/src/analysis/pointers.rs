//! Where pointers come from, and from that which accesses may touch the same bytes.

use stepwell_dialects::abi::{self, ParamFlags};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Constants, DataLayout, PointerType, Space, arith, ptr, sw, ub};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Cfg, Op, Value};

use super::propagate;
use crate::Function;

/// What a pointer is derived from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Origin {
    /// Nothing yet: the analysis has met only poison or cycles.
    Undecided,
    /// An allocation or a global: the value that gives its address.
    Object(Value),
    /// A parameter of the function.
    Parameter(Value, ParamFlags),
    /// Anything.
    Unknown,
}

impl Origin {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Undecided, known) | (known, Self::Undecided) => known,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    /// Whether two pointers are known to lead to different objects, as far as writes are concerned.
    pub fn is_apart_from(self, other: Self, body: &Body) -> bool {
        let symbol = |value| body.defined_by::<sw::AddressOf>(value).map(|address| address.symbol.name);
        match (self, other) {
            (Self::Object(a), Self::Object(b)) => match (symbol(a), symbol(b)) {
                (Some(a), Some(b)) => a != b,
                _ => a != b,
            },
            (Self::Parameter(a, left), Self::Parameter(b, right)) => {
                a != b && (left | right).contains(ParamFlags::NOALIAS)
            }
            (Self::Parameter(_, flags), Self::Object(object)) | (Self::Object(object), Self::Parameter(_, flags)) => {
                flags.contains(ParamFlags::NOALIAS) || symbol(object).is_none()
            }
            _ => false,
        }
    }
}

/// A range of memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Place {
    /// The object that it is in.
    pub origin: Origin,
    /// Its address space.
    pub space: Space,
    /// The pointer that is left when the constant offsets are taken off.
    pub base: Value,
    /// Its first byte from `base`.
    pub offset: i64,
    /// Its size.
    pub bytes: u64,
}

impl Place {
    /// Whether the two ranges may be in the same object.
    pub fn may_share_object(&self, other: &Self, body: &Body) -> bool {
        let is_own = |space| matches!(space, Space::SHARED | Space::PRIVATE);
        let is_named = |space| is_own(space) || matches!(space, Space::GLOBAL | Space::CONSTANT);
        let differ = self.space != other.space
            && is_named(self.space)
            && is_named(other.space)
            && (is_own(self.space) || is_own(other.space));
        !differ && !self.origin.is_apart_from(other.origin, body)
    }

    /// Whether the two ranges may have a byte in common.
    pub fn may_overlap(&self, other: &Self, body: &Body) -> bool {
        if self.base != other.base {
            return self.may_share_object(other, body);
        }
        // Offsets wrap at the width of an index, which is at least this.
        let distance = i64::from(other.offset.wrapping_sub(self.offset) as i32);
        -(other.bytes as i64) < distance && distance < self.bytes as i64
    }
}

/// How many constant offsets [`Pointers::place`] looks through. Simplified code has one.
const MAX_OFFSETS: usize = 8;

/// The origin of each pointer of a function. By default none is known.
#[derive(Default)]
pub struct Pointers {
    origins: Vec<Origin>,
}

impl Pointers {
    /// Analyses a function without nested regions.
    pub fn of(function: &Function<'_>, cfg: &Cfg) -> Self {
        let body = &*function.body;
        let mut origins = vec![Origin::Unknown; body.value_count()];
        for &block in cfg.order() {
            let pointers = body.block_args(block).iter().filter(|&&arg| body.ty(arg).is_pointer());
            pointers.for_each(|arg| origins[arg.index()] = Origin::Undecided);
        }
        abi::for_each_argument(function.symbol, body, |arg, param| {
            origins[arg.index()] = Origin::Parameter(arg, param.flags)
        });
        propagate(body, cfg, &mut origins, Origin::Unknown, Origin::or, |origins, op| {
            let Some(result) = body.results(op).next().filter(|&result| body.ty(result).is_pointer()) else { return };
            let from = |index| origins[body.operand(op, index).index()];
            origins[result.index()] = match body.opcode(op) {
                ptr::PtrAdd | sw::SpaceCast | sw::Address | sw::Freeze => from(0),
                arith::Select => from(1).or(from(2)),
                sw::AddressOf if is_dynamic_shared(function, op) => return,
                sw::AddressOf | sw::Alloca | sw::DynamicAlloca => Origin::Object(result),
                ub::Poison => Origin::Undecided,
                _ => return,
            };
        });
        Self { origins }
    }

    /// What a pointer is derived from.
    #[inline(always)]
    pub fn origin(&self, pointer: Value) -> Origin {
        self.origins
            .get(pointer.index())
            .copied()
            .filter(|&origin| origin != Origin::Undecided)
            .unwrap_or(Origin::Unknown)
    }

    /// The memory that an access touches.
    #[inline(always)]
    pub fn place(&self, function: &Function<'_>, access: &MemoryOp) -> Place {
        self.place_in(function.body, function.layout, access)
    }

    /// [`Pointers::place`], for a caller that has taken the function apart.
    #[inline(always)]
    pub fn place_in(&self, body: &Body, layout: &DataLayout, access: &MemoryOp) -> Place {
        let (mut base, mut offset) = (access.address, 0i64);
        for _ in 0..MAX_OFFSETS {
            let Some((inner, constant)) =
                body.defined_by::<ptr::PtrAdd>(base).and_then(|add| Some((add.base, body.const_int(add.offset)?)))
            else {
                break;
            };
            (base, offset) = (inner, offset.wrapping_add(constant));
        }
        let space = body.ty(base).space().unwrap_or(Space::GENERIC);
        Place { origin: self.origin(base), space, base, offset, bytes: layout.store_size(access.ty) }
    }
}

/// All symbols that are declared in shared memory have one address.
fn is_dynamic_shared(function: &Function<'_>, op: Op) -> bool {
    let is_shared = function.body.ty(function.body.result(op)).space() == Some(Space::SHARED);
    is_shared
        && function
            .lookup(function.body.props::<sw::SymbolName>(op).name)
            .is_none_or(|symbol| symbol.attrs.has(function.cx, "declaration"))
}
