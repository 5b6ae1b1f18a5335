//! Keeps `docs/reference.md` the same as the definitions of the ops and passes. `STEPWELL_BLESS=1` rewrites it.

use std::fmt::Write;
use std::path::Path;

use stepwell::{Compiler, Settings};

fn reference() -> String {
    let compiler = Compiler::new(Settings::default()).expect("the default settings are valid");
    let cell = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
    let mut page = String::from(
        "# Passes and ops\n\nGenerated from their definitions by `STEPWELL_BLESS=1 cargo test --test reference`.\n",
    );
    page.push_str("\n## Passes\n\n| pass | what it does |\n| --- | --- |\n");
    Compiler::passes().iter().for_each(|pass| _ = writeln!(page, "| `{}` | {} |", pass.name, cell(pass.summary)));
    for dialect in compiler.registry().dialects() {
        let _ = write!(page, "\n## {}\n\n| op | operands | what it does |\n| --- | --- | --- |\n", dialect.name);
        for op in dialect.ops.iter().filter(|op| !op.doc.is_empty()) {
            let operands: Vec<&str> =
                op.operands.iter().map(|operand| operand.0).chain(op.more_operands.then_some("...")).collect();
            let _ = writeln!(page, "| `{}` | {} | {} |", op.name, operands.join(", "), cell(op.doc));
        }
    }
    page
}

#[test]
fn the_reference_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference.md");
    if std::env::var_os("STEPWELL_BLESS").is_some() {
        std::fs::write(&path, reference()).expect("the docs can be written");
    }
    assert!(std::fs::read_to_string(path).is_ok_and(|page| page == reference()), "run this test with STEPWELL_BLESS=1");
}
