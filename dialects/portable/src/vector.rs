//! The `vector` dialect: building vectors and taking them apart.

use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{OpState, Parser, Printer};
use stepwell_ir::{Body, EnumSpelling, FieldKind, Op, Result, Type, dialect, prop_enum, prop_number, props};

use crate::arith::Fast;
use crate::formats::{CAST, NULLARY, parse_mixed, print_mixed};
use crate::memref::{MEMREF, verify_indices};

prop_number! {
    /// The index of a lane.
    pub struct Lane(u32): 32 as FieldKind::Position;
}

prop_enum! {
    /// How the lanes of a vector, or the values of threads, combine.
    pub enum Combine as EnumSpelling::Prefixed("#vector.kind<") => {
        Add "add", Mul "mul", MinU "minui", MinS "minsi", MinNumF "minnumf", MaxU "maxui", MaxS "maxsi", MaxNumF "maxnumf",
        And "and", Or "or", Xor "xor", MinimumF "minimumf", MaximumF "maximumf",
    }
}

props! {
    /// Which lane an op concerns.
    pub struct Position {
        /// The lane.
        lane "static_position": Lane,
    }

    /// The properties of `vector.reduction`.
    pub struct Reducing {
        /// The liberties that it allows.
        fast "fastmath": Fast,
        /// How the lanes combine.
        kind "kind": Combine,
    }
}

/// The key of the position of [`ExtractAt`] and [`InsertAt`], in which [`DYNAMIC`](crate::DYNAMIC) stands for an operand.
pub const POSITION: &str = "static_position";

const ACCESS: &[&str] = &["nontemporal", "alignment"];

dialect! {
    "vector" in slot 6;

    /// Reads one lane.
    Extract "extract" (vector: VECTOR) -> (ElementOf(vector)) { position: Position } [PURE]
        .syntax(parse_extract, print_extract).after_parse(choose_form).verify(verify_lane);
    /// Replaces one lane.
    Insert "insert" (value: ElementOf(vector), vector: VECTOR) -> (SameAs(vector)) { position: Position } [PURE]
        .syntax(parse_insert, print_insert).after_parse(choose_form).verify(verify_lane);
    /// A vector of the operands.
    FromElements "from_elements" (; elements) -> (VECTOR) [PURE].format("$*$attrs : $result").verify(verify_elements);
    /// A vector with one value in every lane.
    Broadcast "broadcast" (value: ANY) -> (VECTOR) [PURE].format(CAST).after_parse(choose_broadcast).verify(verify_broadcast);

    // `convert-to-portable` rewrites or refuses the ops below, so no later pass meets them.

    /// The form of `vector.extract` with any other position.
    ExtractAt "extract" (vector: VECTOR; position) -> (ANY) [PURE].named(&[POSITION]).syntax(parse_extract, print_extract);
    /// The form of `vector.insert` with any other position.
    InsertAt "insert" (value: ANY, vector: VECTOR; position) -> (SameAs(vector)) [PURE].named(&[POSITION])
        .syntax(parse_insert, print_insert);
    /// The form of `vector.broadcast` that starts from a vector, or gives several dimensions.
    Stretch "broadcast" (value: ANY) -> (VECTOR) [PURE].format(CAST);
    /// The lanes of a vector.
    ToElements "to_elements" (vector: VECTOR) -> (; elements) [PURE].format("$vector$attrs : $type(vector)").after_parse(infer_elements);
    /// The lanes of two vectors that `mask` lists; -1 gives an unspecified one.
    Shuffle "shuffle" (first: VECTOR, second: VECTOR) -> (VECTOR) [PURE].named(&["mask"])
        .format("$first, $second @mask:[i64]$attrs : $type(first), $type(second)").after_parse(infer_shuffle);
    /// `a * b + c`, rounded once.
    Fma "fma" (a: FLOAT, b: SameAs(a), c: SameAs(a)) -> (SameAs(a)) [PURE].format("$a, $b, $c$attrs : $type(a)");
    /// Combines all lanes, starting from an optional value.
    Reduction "reduction" (vector: VECTOR; start) -> (ElementOf(vector)) { props: Reducing } [PURE]
        .format("<@kind>, $vector{, $*}{ fastmath@fastmath}$attrs : $type(vector) into $result");
    /// The same bits as lanes of another type.
    Bitcast "bitcast" (value: VECTOR) -> (VECTOR) [PURE].format(CAST);
    /// The same lanes in another shape.
    ShapeCast "shape_cast" (value: VECTOR) -> (VECTOR) [PURE].format(CAST);
    /// 0, 1, 2 and so on.
    Step "step" () -> (VECTOR) [PURE].format(NULLARY);
    /// A mask of the first so many lanes.
    CreateMask "create_mask" (; counts) -> (VECTOR) [PURE].format("$*$attrs : $result");
    /// A mask of a fixed number of first lanes.
    ConstantMask "constant_mask" () -> (VECTOR) [PURE].named(&["mask_dim_sizes"]).format("@mask_dim_sizes:[i64]$attrs : $result");
    /// Some consecutive lanes.
    ExtractSlice "extract_strided_slice" (value: VECTOR) -> (VECTOR) [PURE].named(&["offsets", "sizes", "strides"]).format(CAST);
    /// Replaces some consecutive lanes.
    InsertSlice "insert_strided_slice" (value: VECTOR, vector: VECTOR) -> (SameAs(vector)) [PURE].named(&["offsets", "strides"])
        .format("$value, $vector$attrs : $type(value) into $type(vector)");
    /// Reads consecutive elements of a memref.
    Load "load" (memref: MEMREF; indices) -> (VECTOR) [READS | MAY_FAULT].named(ACCESS)
        .format("$memref[$*]$attrs : $type(memref), $result").verify(verify_indices);
    /// Writes consecutive elements of a memref.
    Store "store" (value: VECTOR, memref: MEMREF; indices) [].named(ACCESS)
        .format("$value, $memref[$*]$attrs : $type(memref), $type(value)").verify(verify_indices);
    /// Reads the consecutive elements that a mask selects. The last operands are the mask and the other lanes' values.
    MaskedLoad "maskedload" (memref: MEMREF; rest) -> (VECTOR) [READS | MAY_FAULT].named(ACCESS).parser(parse_masked);
    /// Writes the consecutive elements that a mask selects. The last operands are the mask and the values.
    MaskedStore "maskedstore" (memref: MEMREF; rest) [].named(ACCESS).parser(parse_masked);
}

/// Reads `%vector[position] {...} : type word type`, and gives the first type.
fn parse_access(p: &mut Parser<'_>, op: &mut OpState, word: &str) -> Result<Type> {
    let vector = p.operand()?;
    op.operands.push(vector);
    parse_mixed(p, op, POSITION)?;
    p.attrs(op)?;
    p.expect(":")?;
    let ty = p.ty()?;
    p.expect(word)?;
    p.operand_types(&[vector]).map(|()| ty)
}

fn parse_extract(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    parse_access(p, op, "from").map(|ty| op.results.push(ty))
}

fn parse_insert(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    op.operands.push(p.operand()?);
    p.expect(",")?;
    let ty = parse_access(p, op, "into")?;
    p.give_type(op.loc, op.operands[0], ty)
}

/// Passes may count on `Extract` and `Insert` to have one constant lane of a plain vector.
fn choose_form(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let (cx, index) = (p.cx(), usize::from(op.opcode == Insert));
    let lanes = op.operands.get(index).and_then(|&vector| p.body().ty(vector).lanes());
    let is_packed = !op.attrs.has(cx, POSITION);
    if !(is_packed && op.operands.len() == index + 1 && lanes.is_some_and(|lanes| op.props < lanes.into())) {
        if is_packed {
            op.attrs.set(cx, POSITION, cx.ints_attr(Type::I64, [op.props as i64]));
        }
        (op.opcode, op.props) = ([ExtractAt, InsertAt][index], 0);
    }
    Ok(())
}

fn print_access<'p, 'a>(p: &'p mut Printer<'a>, op: Op, index: usize) -> &'p mut Printer<'a> {
    let (body, lane) = (p.body(), [p.body().raw_props(op) as i64]);
    let position = body.attr(op, POSITION).and_then(|position| body.cx().as_ints(position)).unwrap_or(&lane);
    p.text(" ").values(&body.operands(op)[..=index]);
    print_mixed(p, position, &body.operands(op)[index + 1..]).attrs(op, &[POSITION]).text(" : ")
}

fn print_extract(p: &mut Printer<'_>, op: Op) {
    let body = p.body();
    print_access(p, op, 0).types_of(body.results(op)).text(" from ").types_of([body.operand(op, 0)]);
}

fn print_insert(p: &mut Printer<'_>, op: Op) {
    let body = p.body();
    print_access(p, op, 1).types_of([body.operand(op, 0)]).text(" into ").types_of(body.results(op));
}

fn verify_lane(body: &Body, op: Op) -> Result<()> {
    let lanes = body.ty(body.operand(op, usize::from(body.opcode(op) == Insert))).lanes();
    body.require(op, lanes.is_some_and(|lanes| body.raw_props(op) < lanes.into()), "names a lane that the vector lacks")
}

fn verify_elements(body: &Body, op: Op) -> Result<()> {
    let ty = body.ty(body.result(op));
    let Some(lanes) = ty.lanes() else { return Ok(()) };
    body.check_types(op, body.operands(op), std::iter::repeat_n(ty.element(), lanes as usize), "the vector")
}

fn choose_broadcast(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if let (&[value], &[ty]) = (&op.operands[..], &op.results[..])
        && (!ty.is_vector() || p.body().ty(value).is_vector() || p.body().ty(value).is_interned())
    {
        op.opcode = Stretch;
    }
    Ok(())
}

fn verify_broadcast(body: &Body, op: Op) -> Result<()> {
    let ty = body.ty(body.result(op));
    body.require(op, ty.is_vector(), "must give a vector of one dimension")?;
    body.check_types(op, body.operands(op), [ty.element()], "a lane")
}

fn infer_elements(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if let (&[vector], []) = (&op.operands[..], &op.results[..]) {
        let ty = p.body().ty(vector);
        let dims = crate::memref::shape(p.cx(), ty).unwrap_or_default().iter().flatten();
        let count = dims.fold(ty.lanes().map_or(1, u64::from), |count, &dim| count.saturating_mul(dim));
        op.results.extend(std::iter::repeat_n(
            p.cx().element_type(ty),
            (count as usize).min(stepwell_ir::limits::RESULTS + 1),
        ));
    }
    Ok(())
}

/// Gives the op a result with a lane of its first operand's kind for each entry of its `mask`.
pub(crate) fn infer_shuffle(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let (cx, mask) = (p.cx(), op.attrs.get(p.cx(), "mask").and_then(|mask| p.cx().as_ints(mask)));
    if let (&[first, _], [], Some(mask)) = (&op.operands[..], &op.results[..], mask) {
        let ty = p.body().ty(first);
        let inner = crate::memref::shape(cx, ty).and_then(|dims| dims.get(1..)).unwrap_or_default();
        let dims = [&[Some(mask.len() as u64)], inner].concat();
        op.results.push(cx.shaped_type(stepwell_ir::ShapedKind::Vector, dims.into(), cx.element_type(ty), [].into()));
    }
    Ok(())
}

fn parse_masked(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    op.operands.push(p.operand()?);
    p.between("[", "]", |p| p.operands(op))?;
    let [mask, value] = [(); 2].map(|()| p.expect(",").and_then(|()| p.operand()));
    let typed = [op.operands[0], mask?, value?];
    op.operands.extend_from_slice(&typed[1..]);
    p.attrs(op)?;
    p.expect(":")?;
    p.operand_types(&typed)?;
    if op.opcode == MaskedLoad {
        p.expect("into")?;
        op.results.push(p.ty()?);
    }
    Ok(())
}
