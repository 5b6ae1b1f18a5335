//! Upstream's `nvvm` and `rocdl` dialects, as far as its GPU conversions emit them. `convert-to-portable` makes intrinsics of them.

pub mod nvvm;
pub mod rocdl;

use stepwell_ir::Result;
use stepwell_ir::text::{OpState, Parser};

use crate::formats::text_attr;

const RANGE: &[&str] = &["range"];

/// Reads `range <...> {...} : type`, of which only the type must be there.
fn parse_register(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if p.eat("range") {
        op.attrs.set(p.cx(), "range", text_attr(p.cx(), format!("#llvm.constant_range{}", p.balanced()?)));
    }
    p.attrs(op)?;
    p.expect(":")?;
    p.ty().map(|ty| op.results.push(ty))
}
