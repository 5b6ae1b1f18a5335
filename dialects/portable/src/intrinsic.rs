//! Target intrinsics by their LLVM names. The text form spells each as `llvm.call_intrinsic "name"`.

use stepwell_ir::{Body, Context, Ident, Op, Opcode, Props, props};

use crate::{nvvm, rocdl};

props! {
    /// The properties of an intrinsic that stands for a family of names.
    pub struct Variant {
        /// What follows the op's own name and a dot.
        suffix "variant": Option<Ident>,
    }
}

/// Whether ops of this opcode are target intrinsics.
#[inline]
pub fn is_intrinsic(opcode: Opcode) -> bool {
    matches!(opcode.slot(), nvvm::SLOT | rocdl::SLOT)
}

/// Whether writes from outside the kernel may show after an intrinsic, whatever its operands.
pub fn is_fence(body: &Body, op: Op) -> bool {
    match body.opcode(op) {
        nvvm::Instruction => body.props::<nvvm::Tabled>(op).effects == nvvm::Effects::Fence,
        opcode => matches!(opcode, rocdl::DcacheInv | rocdl::DcacheInvVol),
    }
}

/// Whether a part of a name between dots is one that LLVM adds for an overloaded type, such as `v2f16` or `p1`.
pub fn is_type_suffix(part: &str) -> bool {
    let unnumbered = |text: &'_ str| text.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let element = part.strip_prefix('v').map_or(part, |rest| &rest[rest.len() - unnumbered(rest)..]);
    let number = ["bf", "f", "i", "p"].iter().find_map(|prefix| element.strip_prefix(prefix));
    number.is_some_and(|number| unnumbered(number) < number.len() && !number.ends_with('p'))
        || matches!(element, "half" | "bfloat" | "float" | "double")
}

/// The opcode and the properties of the intrinsic called `name`.
pub fn lookup(cx: &Context, name: &str) -> Option<(Opcode, u64)> {
    lookup_op(cx, name).filter(|found| found.0 != nvvm::Instruction).or_else(|| {
        let name = name.strip_prefix("llvm.nvvm.")?;
        let tabled = nvvm::Tabled { effects: nvvm::table::find(name)?.0.effects, name: Some(cx.ident(name)) };
        Some((nvvm::Instruction, tabled.pack()))
    })
}

fn lookup_op(cx: &Context, name: &str) -> Option<(Opcode, u64)> {
    let dialect = [&nvvm::DIALECT, &rocdl::DIALECT].into_iter().find(|dialect| name.starts_with(dialect.name))?;
    let (mut stem, mut only_types_dropped) = (name, true);
    loop {
        if let Some(opcode) = cx.registry().opcode_in(dialect, stem) {
            if is_family(cx, opcode) {
                return Some((
                    opcode,
                    Variant { suffix: name.get(stem.len() + 1..).map(|suffix| cx.ident(suffix)) }.pack(),
                ));
            }
            if only_types_dropped {
                return Some((opcode, 0));
            }
        }
        let (shorter, part) = stem.rsplit_once(['.'])?;
        (stem, only_types_dropped) = (shorter, only_types_dropped && is_type_suffix(part));
    }
}

fn is_family(cx: &Context, opcode: Opcode) -> bool {
    !cx.info(opcode).fields.is_empty()
}

/// The suffix of an intrinsic of a family, or nothing.
pub fn variant(body: &Body, op: Op) -> &str {
    body.props::<Variant>(op).suffix.map_or("", |suffix| body.cx().str(suffix))
}

/// The name that [`lookup`] takes to this intrinsic.
pub fn name(body: &Body, op: Op) -> String {
    match (body.info(op).name, variant(body, op)) {
        (_, name) if body.opcode(op) == nvvm::Instruction => format!("llvm.nvvm.{name}"),
        (name, "") => name.to_owned(),
        (name, suffix) => format!("{name}.{suffix}"),
    }
}
