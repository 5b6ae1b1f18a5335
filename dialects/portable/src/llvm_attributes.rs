//! LLVM's function attributes, which LLVM IR and MLIR's `llvm` dialect share.

use stepwell_ir::{Attrs, Context, Loc, Result, Symbol, Type, bail};

use crate::func::key;

/// Whether a back end reads the string attribute with this key.
fn is_kept(key: &str) -> bool {
    // Front ends set `amdgpu-no-*` wrongly, so the back end works out for itself what a function needs.
    // It reads only those that leave hidden arguments out of the metadata.
    let is_hidden_argument = |name| {
        matches!(
            name,
            "implicitarg-ptr"
                | "hostcall-ptr"
                | "multigrid-sync-arg"
                | "heap-ptr"
                | "default-queue"
                | "completion-action"
                | "queue-ptr"
        )
    };
    key.starts_with("amdgpu-") && key.strip_prefix("amdgpu-no-").is_none_or(is_hidden_argument)
        || key.starts_with("nvvm.")
        || matches!(key, key::DENORMALS | key::DENORMALS_F32 | "uniform-work-group-size")
        || matches!(key, "device-init" | "device-fini")
}

/// Adds one of LLVM's string attributes under our key, if a back end reads it.
pub fn set_string_attribute(cx: &Context, attrs: &mut Attrs, name: &str, value: &str) {
    let numbers = || value.split(',').map_while(|number| number.trim().parse::<u32>().ok()).map(i64::from);
    match name {
        "nvvm.maxntid" => attrs.set(cx, key::MAX_THREADS, cx.ints_attr(Type::I32, numbers())),
        "nvvm.reqntid" => attrs.set(cx, key::BLOCK_SIZE, cx.ints_attr(Type::I32, numbers().chain([1; 3]).take(3))),
        _ if is_kept(name) => attrs.set(cx, name, cx.string_attr(value)),
        _ => {}
    }
    if name == "amdgpu-flat-work-group-size"
        && let Some(most) = numbers().nth(1)
    {
        attrs.set(cx, key::MAX_THREADS, cx.ints_attr(Type::I32, [most]));
    }
}

/// Adds one of LLVM's keyword attributes under our key, if it matters. The rest are promises that we need not use, or
/// requests to the host's code generators and instrumentation.
pub fn set_keyword_attribute(cx: &Context, attrs: &mut Attrs, word: &str, loc: Loc) -> Result<()> {
    let key = match word {
        "noinline" | "optnone" | "naked" => key::NO_INLINE,
        "alwaysinline" => key::ALWAYS_INLINE,
        "noreturn" => key::NO_RETURN,
        "noduplicate" => key::NO_DUPLICATE,
        "returns_twice" | "preallocated" | "prefix" | "prologue" | "personality" => {
            bail!(loc, "`{word}` is not supported")
        }
        _ => return Ok(()),
    };
    attrs.set(cx, key, cx.unit_attr());
    Ok(())
}

/// Whether a calling convention is a kernel's; `None` if we lack it.
pub fn is_kernel_convention(name: &str) -> Option<bool> {
    match name {
        "ptx_kernel" | "amdgpu_kernel" | "spir_kernel" => Some(true),
        "ccc" | "fastcc" | "coldcc" | "ptx_device" | "spir_func" => Some(false),
        _ => None,
    }
}

/// What becomes of a denormal number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Denormals {
    /// It is kept.
    Ieee,
    /// It becomes the zero of its sign.
    PreserveSign,
    /// It becomes +0.
    PositiveZero,
    /// That is up to the caller.
    Dynamic,
}

impl Denormals {
    fn named(name: &str) -> Self {
        match name.trim() {
            "preserve-sign" => Self::PreserveSign,
            "positive-zero" => Self::PositiveZero,
            "dynamic" => Self::Dynamic,
            _ => Self::Ieee,
        }
    }

    /// Whether it is known to become a zero.
    pub fn flushes(self) -> bool {
        matches!(self, Self::PreserveSign | Self::PositiveZero)
    }
}

/// How a function's ops treat denormals.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct DenormalMode {
    /// Those that they give.
    pub results: Denormals,
    /// Those that they take.
    pub inputs: Denormals,
}

/// The mode of a function for `f32`, or for the other types.
pub fn denormal_mode(cx: &Context, function: &Symbol, is_f32: bool) -> DenormalMode {
    let own = is_f32.then(|| function.attrs.str(cx, key::DENORMALS_F32)).flatten();
    let mut halves = own.or(function.attrs.str(cx, key::DENORMALS)).unwrap_or("").split(',');
    let results = halves.next().map_or(Denormals::Ieee, Denormals::named);
    DenormalMode { results, inputs: halves.find(|name| !name.is_empty()).map_or(results, Denormals::named) }
}
