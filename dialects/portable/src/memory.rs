//! The properties of ops that access memory.

use stepwell_ir::{Align, Body, EnumSpelling, Loc, Op, Props, Result, Traits, Type, Value, bail, prop_enum, props};

use crate::{ptr, sw};

prop_enum! {
    /// How an access is ordered with those of other threads, as in LLVM.
    pub enum Ordering as EnumSpelling::Integer(Type::I32) => {
        NotAtomic "not_atomic", Unordered "unordered", Monotonic "monotonic", Acquire "acquire", Release "release",
        AcqRel "acq_rel", SeqCst "seq_cst",
    }

    /// The threads that an atomic access is ordered with, from the most to the fewest.
    pub enum Scope as EnumSpelling::String => {
        System "system", Agent "agent", Cluster "cluster", Workgroup "workgroup", Wavefront "wavefront",
        SingleThread "singlethread",
    }

    /// What `sw.atomic_rmw` stores, as in LLVM's `atomicrmw`.
    pub enum AtomicKind as EnumSpelling::String => {
        Exchange "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor", MaxS "max", MinS "min",
        MaxU "umax", MinU "umin", AddF "fadd", SubF "fsub", MaxNumF "fmax", MinNumF "fmin", MaximumF "fmaximum",
        MinimumF "fminimum", IncWrap "uinc_wrap", DecWrap "udec_wrap", SubCond "usub_cond", SubSat "usub_sat",
    }
}

impl Ordering {
    /// Whether later accesses must stay after this one.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    /// Whether earlier accesses must stay before this one.
    pub fn releases(self) -> bool {
        self >= Self::Release
    }

    /// The weakest ordering that serves for both, such as those of a compare-exchange that succeeds and one that fails.
    pub fn covering(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Acquire, Self::Release) => Self::AcqRel,
            (_, stronger) => stronger,
        }
    }
}

impl Scope {
    /// The scope that either target's `syncscope` names, and whether it concerns only one address space.
    pub fn from_llvm(name: &str, loc: Loc) -> Result<(Self, bool)> {
        let scope = match name.trim_end_matches("one-as").trim_end_matches('-') {
            "" => Self::System,
            "device" => Self::Agent,
            "block" => Self::Workgroup,
            stem if let Some(scope) = Self::from_name(stem) => scope,
            _ => bail!(loc, "the synchronisation scope `{name}` is not supported"),
        };
        Ok((scope, name.ends_with("one-as")))
    }
}

props! {
    /// How a load, store, atomic or fence touches memory.
    pub struct Access {
        /// What the address is a multiple of; the type's natural alignment if absent.
        align "alignment": Option<Align>,
        /// The access must happen exactly as written.
        volatile "volatile_": bool,
        /// The data is not expected to be used again soon.
        nontemporal "nontemporal": bool,
        /// Nothing writes the memory while the kernel runs.
        invariant "invariant": bool,
        /// Nothing that the kernel does before this load can have written the memory.
        unclobbered "sw.unclobbered": bool,
        /// The atomic ordering.
        ordering "ordering": Ordering,
        /// The threads that the ordering concerns.
        scope "syncscope": Scope,
        /// The ordering concerns only the access's own address space.
        one_space "sw.one_space": bool,
        /// The ordering does not concern shared memory.
        skips_shared "sw.skips_shared": bool,
        /// The ordering does not concern global memory.
        skips_global "sw.skips_global": bool,
        /// The operation of `sw.atomic_rmw`.
        kind "sw.kind": AtomicKind,
        /// LLVM's `!amdgpu.no.fine.grained.memory`.
        no_fine_grained "sw.no_fine_grained": bool,
        /// LLVM's `!amdgpu.no.remote.memory`.
        no_remote "sw.no_remote": bool,
        /// LLVM's `!amdgpu.ignore.denormal.mode`.
        ignores_denormals "sw.ignores_denormals": bool,
        /// A generic address is known not to be a private one.
        not_private "sw.not_private": bool,
    }
}

impl Access {
    /// A plain access with this alignment.
    #[inline]
    pub fn aligned(align: Align) -> Self {
        Self { align: Some(align), ..Self::default() }
    }

    /// Whether the access is neither volatile nor atomic.
    #[inline]
    pub fn is_plain(self) -> bool {
        !self.volatile && self.ordering == Ordering::NotAtomic
    }

    /// The alignment of an access of `bytes` bytes.
    #[inline]
    pub fn align_for(self, bytes: u64) -> Align {
        self.align.unwrap_or(Align::of(bytes))
    }
}

/// The traits of a load with these packed properties.
pub fn load_traits(props: u64) -> Traits {
    if Access::unpack(props).is_plain() {
        Traits::READS | Traits::ARGUMENT_MEMORY | Traits::MAY_FAULT
    } else {
        Traits::empty()
    }
}

/// The traits of a store or a block copy with these packed properties.
pub fn store_traits(props: u64) -> Traits {
    if Access::unpack(props).is_plain() { Traits::ARGUMENT_MEMORY } else { Traits::empty() }
}

/// A load, store or atomic, seen without regard to which it is.
#[derive(Clone, Copy, Debug)]
pub struct MemoryOp {
    /// The address.
    pub address: Value,
    /// Which operand the address is.
    pub address_index: usize,
    /// The type that is read or written.
    pub ty: Type,
    /// The properties.
    pub access: Access,
}

impl MemoryOp {
    /// The access that `op` makes, if it is a `ptr.load`, `ptr.store`, `sw.atomic_rmw` or `sw.compare_exchange`.
    #[inline(always)]
    pub fn of(body: &Body, op: Op) -> Option<Self> {
        let (address_index, data) = match body.opcode(op) {
            ptr::Load | sw::AtomicRmw | sw::CompareExchange => (0, body.result(op)),
            ptr::Store => (1, body.operand(op, 0)),
            _ => return None,
        };
        Some(Self {
            address: body.operand(op, address_index),
            address_index,
            ty: body.ty(data),
            access: body.props(op),
        })
    }
}
