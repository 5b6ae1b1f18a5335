//! Pipelines as text, such as `builtin.module(inline,func.func(canonicalize,cse))`.

use stepwell_ir::{Opcode, Registry, Traits};

use crate::{Pass, PassKind, Step};

/// Reads a pipeline of the passes in `known`. Nesting in a function op limits passes to functions of that kind.
pub fn parse_pipeline(text: &str, known: &[Pass], registry: &Registry) -> Result<Vec<Step>, String> {
    let (mut steps, mut anchors) = (Vec::new(), Vec::<Option<Opcode>>::new());
    for piece in text.split_inclusive(['(', ')', ',']) {
        let (name, anchor) = (piece.trim_end_matches(['(', ')', ',']).trim(), anchors.last().copied().flatten());
        if piece.ends_with('(') {
            let opcode = registry.opcode(name);
            if opcode.is_none() && name != "any" {
                return Err(format!("`{name}` is not an op that passes can be nested in"));
            }
            anchors.push(opcode.filter(|&opcode| registry.info(opcode).traits.contains(Traits::FUNCTION)).or(anchor));
        } else if !name.is_empty() {
            let pass =
                *known.iter().find(|pass| pass.name == name).ok_or_else(|| format!("there is no pass `{name}`"))?;
            if let (PassKind::Module(_), Some(anchor)) = (pass.kind, anchor) {
                return Err(format!(
                    "`{name}` runs on a module, so it cannot be nested in `{}`",
                    registry.info(anchor).name
                ));
            }
            steps.push(Step { pass, anchor });
        }
        if piece.ends_with(')') && anchors.pop().is_none() {
            return Err("the pipeline has a `)` too many".to_owned());
        }
    }
    if anchors.is_empty() { Ok(steps) } else { Err("the pipeline lacks a `)`".to_owned()) }
}
