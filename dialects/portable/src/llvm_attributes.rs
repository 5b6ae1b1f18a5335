//! The attributes that LLVM writes as `"key"="value"` on a function.

use stepwell_ir::{Attrs, Context, Symbol, Type};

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
        || key.starts_with("denormal-fp-math")
        || key == "uniform-work-group-size"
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

/// How a function treats denormal `f32`s, or those of other types, in LLVM's words, such as `preserve-sign,ieee`.
pub fn denormal_mode<'a>(cx: &'a Context, function: &Symbol, is_f32: bool) -> &'a str {
    let own = is_f32.then(|| function.attrs.str(cx, "denormal-fp-math-f32")).flatten();
    own.or(function.attrs.str(cx, "denormal-fp-math")).unwrap_or("ieee")
}
