//! How an op is defined: one entry of [`dialect!`](crate::dialect) gives its opcode, table row, view and builder.

use crate::text::{ParseHook, PrintHook, PrintSymbolHook, Syntax};
use crate::{Body, Context, Field, Module, Op, Result, Surroundings, SymbolId, Type, Value};

/// Which op this is: a dialect's slot and an index in its table. Opcodes are constants, so they can be matched.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Opcode(u16);

impl Opcode {
    /// The number of dialect slots.
    pub const SLOTS: usize = 32;
    const INDEX_BITS: u32 = 11;
    /// The opcode of no op.
    pub(crate) const NONE: Self = Self::new(0, (1 << Self::INDEX_BITS) - 1);

    /// The op at `index`, below 2048, of the dialect in `slot`.
    #[inline]
    pub const fn new(slot: u8, index: usize) -> Self {
        assert!((slot as usize) < Self::SLOTS && index < 1 << Self::INDEX_BITS);
        Self((slot as u16) << Self::INDEX_BITS | index as u16)
    }

    /// The dialect's slot.
    #[inline]
    pub const fn slot(self) -> u8 {
        (self.0 >> Self::INDEX_BITS) as u8
    }

    /// The index in the dialect's table.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 & ((1 << Self::INDEX_BITS) - 1)) as usize
    }
}

bitflags::bitflags! {
    /// What generic passes may assume of an op. An op with no traits may do anything.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Traits: u32 {
        /// Has no effect, and its results depend on its operands alone.
        const PURE = 1 << 0;
        /// Reads memory and has no other effect.
        const READS = 1 << 1;
        /// Touches no memory but that behind its pointer operands.
        const ARGUMENT_MEMORY = 1 << 2;
        /// Has an effect or depends on hidden state, but neither touches memory nor orders accesses to it.
        const NO_MEMORY = 1 << 3;
        /// Is undefined for some operands, so it may not run where it did not before.
        const MAY_FAULT = 1 << 4;
        /// Depends on which threads run it together, so it may not be moved to or merged with another block.
        const CONVERGENT = 1 << 5;
        /// May give each lane its own result, even from uniform operands.
        const DIVERGENT = 1 << 6;
        /// Gives all lanes of a warp one result, whatever its operands.
        const UNIFORM = 1 << 7;
        /// Its first two operands can be swapped.
        const COMMUTATIVE = 1 << 8;
        /// Has no operands, and costs nothing to keep in the entry block.
        const CONSTANT = 1 << 9;
        /// On vectors, works on each lane alone.
        const ELEMENTWISE = 1 << 10;
        /// Ends a block.
        const TERMINATOR = 1 << 11;
        /// Leaves the function.
        const RETURN = 1 << 12;
        /// Stands for a [`Symbol`](crate::Symbol), which holds its attributes and its region.
        const SYMBOL = 1 << 13;
        /// A symbol whose region is code.
        const FUNCTION = 1 << 14;
        /// Its regions use no value from outside, need no terminator and hold symbols.
        const SYMBOL_TABLE = 1 << 15;
        /// Has the effects of the ops in its regions, and no others.
        const RECURSIVE_EFFECTS = 1 << 16;
        /// A machine instruction.
        const MACHINE = 1 << 17;
        /// Can be removed if its results are unused, although it is neither pure nor a read.
        const REMOVABLE = 1 << 18;
    }
}

impl Traits {
    /// Whether the op can go when its results are unused.
    #[inline]
    pub fn is_removable(self) -> bool {
        self.intersects(Self::PURE | Self::READS | Self::REMOVABLE) && !self.contains(Self::TERMINATOR)
    }

    /// Whether the op can run where it did not before.
    #[inline]
    pub fn is_speculatable(self) -> bool {
        self & (Self::PURE | Self::MAY_FAULT | Self::CONVERGENT | Self::TERMINATOR) == Self::PURE
    }

    /// Whether the op may write memory, or order accesses to it.
    #[inline]
    pub fn may_write(self) -> bool {
        !self.intersects(Self::PURE | Self::READS | Self::NO_MEMORY | Self::TERMINATOR)
    }
}

/// What the type of an operand or a result must be.
#[derive(Clone, Copy, Debug)]
pub enum Constraint {
    /// A type that passes the test, and the words that describe such types.
    Class(&'static str, fn(&Context, Type) -> bool),
    /// As `Class`, for scalars and containers of the families with these bits. Types kept as text pass, as nothing is known of them.
    Elements(&'static str, u32),
    /// This type.
    Exactly(Type),
    /// The type of the operand at this index.
    SameAs(usize),
    /// The element type of the operand at this index.
    ElementOf(usize),
    /// `i1`, in the shape of the operand at this index.
    BoolLike(usize),
}

impl Constraint {
    /// The one type that fits, unless this is a class.
    #[inline]
    pub fn sole_type(self, cx: &Context, operand_type: impl Fn(usize) -> Type) -> Option<Type> {
        match self {
            Self::Class(..) | Self::Elements(..) => None,
            Self::Exactly(ty) => Some(ty),
            Self::SameAs(index) => Some(operand_type(index)),
            Self::ElementOf(index) => Some(cx.element_type(operand_type(index))),
            Self::BoolLike(index) => Some(cx.with_element(operand_type(index), Type::I1)),
        }
    }
}

/// The constraints that need no dialect.
pub mod constraints {
    use super::Constraint;
    pub use super::Constraint::{BoolLike, ElementOf, Exactly, SameAs};
    use crate::Type;

    /// Any type.
    pub const ANY: Constraint = Constraint::Elements("any type", u32::MAX);
    /// `i1`.
    pub const BOOL: Constraint = Exactly(Type::I1);
    /// `i16`.
    pub const I16: Constraint = Exactly(Type::I16);
    /// `i32`.
    pub const I32: Constraint = Exactly(Type::I32);
    /// `i64`.
    pub const I64: Constraint = Exactly(Type::I64);
    /// `index`.
    pub const INDEX: Constraint = Exactly(Type::INDEX);
    /// `f32`.
    pub const F32: Constraint = Exactly(Type::F32);
    /// `f64`.
    pub const F64: Constraint = Exactly(Type::F64);
    /// An integer or `index`, or a container of them.
    pub const INT: Constraint = Constraint::Elements("an integer", 1 << Type::I32.family() | 1 << Type::INDEX.family());
    /// A float, or a container of them.
    pub const FLOAT: Constraint = Constraint::Elements("a float", 1 << Type::F32.family() | 1 << Type::BF16.family());
    /// A vector. Types kept as text pass, as nothing is known of them.
    pub const VECTOR: Constraint = Constraint::Class("a vector", |_, ty| ty.is_vector() || ty.is_interned());
}

/// How many regions or successors an op has.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Count {
    /// This many.
    Fixed(u8),
    /// Any number.
    Any,
}

/// Checks what an op's constraints cannot express.
pub type VerifyHook = fn(&Body, Op) -> Result<()>;

/// Checks an op against the op, the function or the symbols around it.
pub type VerifyPlaceHook = fn(&Surroundings<'_>, Op) -> Result<()>;

/// Checks the attributes of a symbol.
pub type VerifySymbolHook = fn(&Module, SymbolId) -> Result<()>;

/// The table row of an op: all that generic code knows of it.
#[derive(Clone, Copy, Debug)]
pub struct OpInfo {
    /// The full name, such as `arith.addi`.
    pub name: &'static str,
    /// The text of its reference entry.
    pub doc: &'static str,
    /// Its traits, unless `refine_traits` has better.
    pub traits: Traits,
    /// The traits of one op with these properties; a volatile load is no plain read.
    pub refine_traits: Option<fn(u64) -> Traits>,
    /// The leading operands, by name.
    pub operands: &'static [(&'static str, Constraint)],
    /// Whether more operands may follow, besides the arguments of successors.
    pub more_operands: bool,
    /// The leading results.
    pub results: &'static [Constraint],
    /// Whether more results may follow.
    pub more_results: bool,
    /// The packed properties.
    pub fields: &'static [Field],
    /// The properties that are too large or rare to pack, and live among the op's attributes.
    /// A packed one that is named here too differs from an absent one even at its default, which is then kept there.
    pub named_properties: &'static [&'static str],
    /// Its regions.
    pub regions: Count,
    /// Its successors.
    pub successors: Count,
    /// Further checks.
    pub verify: Option<VerifyHook>,
    /// Checks of how it fits its place.
    pub verify_place: Option<VerifyPlaceHook>,
    /// Checks of the symbol that it stands for.
    pub verify_symbol: Option<VerifySymbolHook>,
    /// Its custom text form.
    pub syntax: Syntax,
    /// Completes an op that was read in either text form.
    pub after_parse: Option<ParseHook>,
}

impl OpInfo {
    /// An op with any operands and results. Tables of intrinsics and instructions start from this.
    pub const fn new(name: &'static str, traits: Traits) -> Self {
        Self {
            name,
            doc: "",
            traits,
            refine_traits: None,
            operands: &[],
            more_operands: true,
            results: &[],
            more_results: true,
            fields: &[],
            named_properties: &[],
            regions: Count::Fixed(0),
            successors: Count::Fixed(0),
            verify: None,
            verify_place: None,
            verify_symbol: None,
            syntax: Syntax::Default,
            after_parse: None,
        }
    }

    /// The traits of one op with these properties.
    #[inline]
    pub fn traits_for(&self, props: u64) -> Traits {
        let Some(refine) = self.refine_traits else { return self.traits };
        std::hint::cold_path();
        refine(props)
    }

    /// Sets [`OpInfo::fields`].
    pub const fn fields(self, fields: &'static [Field]) -> Self {
        Self { fields, ..self }
    }

    /// Sets [`OpInfo::named_properties`].
    pub const fn named(self, named_properties: &'static [&'static str]) -> Self {
        Self { named_properties, ..self }
    }

    /// Gives the op this many regions.
    pub const fn regions(self, count: u8) -> Self {
        Self { regions: Count::Fixed(count), ..self }
    }

    /// Lets the op have any number of regions.
    pub const fn any_regions(self) -> Self {
        Self { regions: Count::Any, ..self }
    }

    /// Gives the op this many successors.
    pub const fn successors(self, count: u8) -> Self {
        Self { successors: Count::Fixed(count), ..self }
    }

    /// Lets the op have any number of successors.
    pub const fn any_successors(self) -> Self {
        Self { successors: Count::Any, ..self }
    }

    /// Sets [`OpInfo::refine_traits`].
    pub const fn refine(self, refine: fn(u64) -> Traits) -> Self {
        Self { refine_traits: Some(refine), ..self }
    }

    /// Sets [`OpInfo::verify`].
    pub const fn verify(self, verify: VerifyHook) -> Self {
        Self { verify: Some(verify), ..self }
    }

    /// Sets [`OpInfo::verify_place`].
    pub const fn verify_place(self, verify: VerifyPlaceHook) -> Self {
        Self { verify_place: Some(verify), ..self }
    }

    /// Sets [`OpInfo::verify_symbol`].
    pub const fn verify_symbol(self, verify: VerifySymbolHook) -> Self {
        Self { verify_symbol: Some(verify), ..self }
    }

    /// Gives the op a [`Syntax::Format`].
    pub const fn format(self, format: &'static str) -> Self {
        Self { syntax: Syntax::Format(format), ..self }
    }

    /// Gives the op a syntax that code reads and prints.
    pub const fn syntax(self, parse: ParseHook, print: PrintHook) -> Self {
        Self { syntax: Syntax::Hooks(parse, print), ..self }
    }

    /// Gives a symbol a syntax that code reads and prints.
    pub const fn symbol_syntax(self, parse: ParseHook, print: PrintSymbolHook) -> Self {
        Self { syntax: Syntax::Symbol(parse, print), ..self }
    }

    /// Gives the op a syntax that is only read. It prints in generic form.
    pub const fn parser(self, parse: ParseHook) -> Self {
        Self { syntax: Syntax::ParseOnly(parse), ..self }
    }

    /// Sets [`OpInfo::after_parse`].
    pub const fn after_parse(self, complete: ParseHook) -> Self {
        Self { after_parse: Some(complete), ..self }
    }

    /// The type of the first result, where the definition derives it from the operands.
    #[inline]
    pub fn infer_result(&self, operand_type: impl Fn(usize) -> Type) -> Option<Type> {
        match *self.results.first()? {
            Constraint::Class(..) | Constraint::Elements(..) => None,
            Constraint::Exactly(ty) => Some(ty),
            Constraint::SameAs(index) => Some(operand_type(index)),
            Constraint::ElementOf(index) => Some(operand_type(index).element()),
            Constraint::BoolLike(index) => Some(operand_type(index).with_element(Type::I1)),
        }
    }
}

/// An op's leading operands and its properties as a struct, for reading an op and for building one.
pub trait OpView: Sized {
    /// The op's opcode.
    const OPCODE: Opcode;
    /// Reads the view from a verified op.
    fn from_parts(operands: &[Value], props: u64) -> Self;
    /// The operands and the packed properties.
    fn into_parts(self) -> (impl AsRef<[Value]>, u64);
}

/// Defines a dialect and its ops.
///
/// Each entry's name becomes both an [`Opcode`] constant and an [`OpView`] struct. After the op's name come its
/// operands, results, properties and [`Traits`], then any [`OpInfo`] setters. `; rest` allows more operands or
/// results. The macro also defines `SLOT`, and `DIALECT` for [`Registry::with`](crate::Registry::with).
///
/// ```
/// use stepwell_ir::define::constraints::*;
/// stepwell_ir::dialect! {
///     "toy" in slot 24;
///
///     /// The mean of two numbers.
///     Mean "mean" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | COMMUTATIVE];
///     /// Runs its region once.
///     Once "once" (; inputs) -> (; outputs) [RECURSIVE_EFFECTS].regions(1);
/// }
/// ```
#[macro_export]
macro_rules! dialect {
    (
        $dialect:literal in slot $slot:expr $(=> $(.$dialect_setter:ident($($dialect_argument:expr),*))+)?;
        $(
            $(#[doc = $doc:literal])*
            $op:ident $name:literal
            ($($operand:ident: $constraint:expr),* $(; $more_operands:ident)?)
            $(-> ($($result:expr),* $(; $more_results:ident)?))?
            $({ $props:ident: $props_type:ty })?
            [$($trait:ident)|*]
            $(.$setter:ident($($argument:expr),*))*;
        )*
    ) => {
        /// The slot of this dialect's opcodes.
        pub const SLOT: u8 = $slot;

        enum OpIndex { $($op),* }

        #[doc = concat!("The `", $dialect, "` dialect.")]
        #[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_mut)]
        pub static DIALECT: $crate::Dialect = $crate::Dialect::new($dialect, SLOT, const { &[$({
            enum OperandIndex { $($operand),* }
            $(const $operand: usize = OperandIndex::$operand as usize;)*
            let traits = $crate::Traits::empty()$(.union($crate::Traits::$trait))*;
            let mut info = $crate::OpInfo::new(concat!($dialect, ".", $name), traits);
            info.doc = concat!($($doc, "\n"),*);
            info.operands = const { &[$((stringify!($operand), $constraint)),*] };
            info.more_operands = !stringify!($($more_operands)?).is_empty();
            info.results = const { &[$($($result),*)?] };
            info.more_results = !stringify!($($($more_results)?)?).is_empty();
            $(info.fields = <$props_type as $crate::Props>::FIELDS;)?
            info$(.$setter($($argument),*))*
        }),*] })$($(.$dialect_setter($($dialect_argument),*))+)?;

        $(
            $(#[doc = $doc])*
            #[allow(non_upper_case_globals)]
            pub const $op: $crate::Opcode = $crate::Opcode::new(SLOT, OpIndex::$op as usize);

            $(#[doc = $doc])*
            #[derive(Clone, Copy)]
            #[allow(missing_docs)]
            pub struct $op { $(pub $operand: $crate::Value,)* $(pub $props: $props_type)? }

            #[allow(unused_mut, unused_variables, unused_assignments)]
            impl $crate::OpView for $op {
                const OPCODE: $crate::Opcode = $op;

                #[inline]
                fn from_parts(operands: &[$crate::Value], props: u64) -> Self {
                    let mut next = 0;
                    $(let $operand = operands[next]; next += 1;)*
                    Self { $($operand,)* $($props: $crate::Props::unpack(props))? }
                }

                #[inline]
                fn into_parts(self) -> (impl AsRef<[$crate::Value]>, u64) {
                    let operands: [$crate::Value; _] = [$(self.$operand),*];
                    (operands, 0 $(| $crate::Props::pack(self.$props))?)
                }
            }
        )*
    };
}
