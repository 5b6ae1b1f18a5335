//! Symbols' names as PTX can spell them.

use std::borrow::Cow;
use std::fmt::Write;

/// The name itself if PTX allows it. Otherwise each other byte becomes `_$` and two hex digits, which keeps names apart.
pub fn spell(name: &str) -> Cow<'_, str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let starts_well = matches!(name.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', ..] | [b'_' | b'$', _, ..])
        && !matches!(name, "WARP_SZ" | "function_name" | "inlined_at");
    if starts_well && name.bytes().all(is_allowed) && !name.contains("_$") {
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
