//! Symbols' names as PTX can spell them.

use std::borrow::Cow;
use std::fmt::Write;

/// The name itself if PTX allows it. Otherwise each other byte becomes `_$` and two hex digits, which keeps names apart.
pub fn spell(name: &str) -> Cow<'_, str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let starts_well =
        matches!(name.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', ..] | [b'_' | b'$', _, ..]) && !is_taken(name);
    if starts_well && name.bytes().all(is_allowed) && !(name.contains('$') && name.contains("_$")) {
        return name.into();
    }
    let mut spelled = String::from(if starts_well { "" } else { "_$_" });
    for byte in name.bytes() {
        let _ = if is_allowed(byte) && byte != b'$' {
            spelled.write_char(byte.into())
        } else {
            write!(spelled, "_${byte:02x}")
        };
    }
    spelled.into()
}

/// Whether PTX has this name, or a function's code may declare it.
fn is_taken(name: &str) -> bool {
    let is_ours =
        |rest: &str| ["L", "local", "argument", "result", "prototype"].iter().any(|stem| rest.starts_with(stem));
    matches!(name, "WARP_SZ" | "function_name" | "inlined_at" | "func_retval0")
        || name.strip_prefix('$').is_some_and(is_ours)
}

/// Whether a parameter of `function` may have this name.
pub fn is_parameter_of(function: &str, name: &str) -> bool {
    let number = name.strip_prefix(function).and_then(|rest| rest.strip_prefix("_param_"));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}
