//! The properties of the `llvm` dialect's ops.

use stepwell_ir::{EnumSpelling, FieldKind, Type, prop_number, props};

use crate::memory::{self, AtomicKind};

const INDEX: EnumSpelling = EnumSpelling::Integer(Type::I64);

prop_number! {
    /// The bits of [`Wrap`](crate::arith::Wrap).
    pub struct WrapBits(u8): 2 as FieldKind::Flags(&["nsw", "nuw"], EnumSpelling::Integer(Type::I32));
    /// The bits of [`Fast`](crate::arith::Fast).
    pub struct FastBits(u8): 7 as FieldKind::Flags(
        &["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"],
        EnumSpelling::Prefixed("#llvm.fastmath<"),
    );
    /// The index of a [`FloatPredicate`](crate::arith::FloatPredicate).
    pub struct FloatPredicate(u8): 4 as FieldKind::Enum(
        &["_false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "_true"],
        INDEX,
    );
    /// An atomic ordering, in LLVM's numbers.
    pub struct Ordering(u8): 3 as FieldKind::Enum(
        &["not_atomic", "unordered", "monotonic", "consume", "acquire", "release", "acq_rel", "seq_cst"],
        INDEX,
    );
    /// What `llvm.atomicrmw` stores, in LLVM's numbers.
    pub struct BinOp(u8): 5 as FieldKind::Enum(BIN_OPS, INDEX);
}

const BIN_OPS: &[&str] = &[
    "xchg",
    "add",
    "sub",
    "_and",
    "nand",
    "_or",
    "_xor",
    "max",
    "min",
    "umax",
    "umin",
    "fadd",
    "fsub",
    "fmax",
    "fmin",
    "uinc_wrap",
    "udec_wrap",
    "usub_cond",
    "usub_sat",
    "fmaximum",
    "fminimum",
];

impl From<Ordering> for memory::Ordering {
    fn from(ordering: Ordering) -> Self {
        use memory::Ordering::*;
        [NotAtomic, Unordered, Monotonic, Acquire, Acquire, Release, AcqRel, SeqCst][usize::from(ordering.0 & 7)]
    }
}

impl From<BinOp> for AtomicKind {
    fn from(op: BinOp) -> Self {
        BIN_OPS
            .get(usize::from(op.0))
            .and_then(|name| Self::from_name(name.trim_start_matches('_')))
            .unwrap_or_default()
    }
}

props! {
    /// The properties of an op that may wrap.
    pub struct Overflow {
        /// What it promises.
        wrap "overflowFlags": WrapBits,
    }

    /// The properties of `llvm.or`.
    pub struct Disjoint {
        /// No bit is set in both operands.
        disjoint "isDisjoint": bool,
    }

    /// The properties of a conversion from unsigned.
    pub struct NonNegative {
        /// The operand's top bit is clear.
        nneg "nonNeg": bool,
    }

    /// The properties of a floating-point op.
    pub struct FastMath {
        /// The liberties that it allows.
        fast "fastmathFlags": FastBits,
    }

    /// The properties of `llvm.fcmp`.
    pub struct FloatCompare {
        /// The liberties that it allows.
        fast "fastmathFlags": FastBits,
        /// The comparison.
        predicate "predicate": FloatPredicate,
    }

    /// The properties of a load, a store or a fence.
    pub struct Access {
        /// The atomic ordering.
        ordering "ordering": Ordering,
        /// The access must happen exactly as written.
        volatile "volatile_": bool,
        /// Nothing writes the memory while the kernel runs.
        invariant "invariant": bool,
    }

    /// The properties of `llvm.atomicrmw`.
    pub struct Update {
        /// The atomic ordering.
        ordering "ordering": Ordering,
        /// The access must happen exactly as written.
        volatile "volatile_": bool,
        /// What it stores.
        op "bin_op": BinOp,
    }

    /// The properties of `llvm.cmpxchg`.
    pub struct Exchange {
        /// The ordering if it stores.
        success "success_ordering": Ordering,
        /// The access must happen exactly as written.
        volatile "volatile_": bool,
        /// The ordering if it does not store.
        failure "failure_ordering": Ordering,
        /// It may fail although memory holds what is expected.
        weak "weak": bool,
    }
}
