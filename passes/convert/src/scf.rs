//! Turns the regions of `scf` ops into blocks. A counted loop tests its bound once before it and then at its end.

use stepwell_dialects::arith::{self, IntPredicate, Wrap};
use stepwell_dialects::{Emit, cf, scf};
use stepwell_ir::{Block, Body, Build, Builder, Op, Props, Region, Result, Type, Value, bail, text};
use stepwell_passes::{Function, Pass};

/// Turns `scf` loops and branches into blocks.
pub const CONVERT_SCF_TO_CF: Pass =
    Pass::function("convert-scf-to-cf", "Turns scf loops and branches into blocks", run);

fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    if body.has_nested_regions() {
        let blocks = std::mem::take(body.blocks_mut(Body::ROOT));
        let mut builder = Builder::new(body, blocks[0]);
        blocks.into_iter().try_for_each(|block| place(&mut builder, block, &mut |_, _| {}))?;
        body.resolve_all();
    }
    Ok(())
}

type OnExit<'a> = dyn FnMut(&mut Builder<'_>, &[Value]) + 'a;

fn start(b: &mut Builder<'_>, block: Block) {
    b.body.blocks_mut(Body::ROOT).push(block);
    b.block = block;
}

/// Adds a block to the function. `exit` builds what replaces its `scf.yield` or `scf.condition`, given their operands.
fn place(b: &mut Builder<'_>, block: Block, exit: &mut OnExit<'_>) -> Result<()> {
    start(b, block);
    for op in std::mem::take(b.body.ops_mut(block)) {
        b.loc = b.body.loc(op);
        match b.body.opcode(op) {
            scf::Yield | scf::Condition => {
                let values = b.body.operands(op).to_vec();
                exit(b, &values);
            }
            opcode if opcode.slot() == scf::SLOT => structured(b, op)?,
            _ if b.body.regions(op).flat_map(|region| b.body.blocks(region)).next().is_some() => {
                bail!(b.loc, "`{}` with a region is not supported", text::op_name(b.body, op))
            }
            _ => b.append(op),
        }
    }
    Ok(())
}

fn place_region(b: &mut Builder<'_>, region: Region, exit: &mut OnExit<'_>) -> Result<()> {
    std::mem::take(b.body.blocks_mut(region)).into_iter().try_for_each(|block| place(b, block, exit))
}

fn structured(b: &mut Builder<'_>, op: Op) -> Result<()> {
    let (join, operands) = (b.body.create_block(), b.body.operands(op).to_vec());
    for result in b.body.results(op) {
        let argument = b.body.add_block_arg(join, b.ty(result));
        b.body.replace_value(result, argument);
    }
    let regions: Vec<_> = b.body.regions(op).collect();
    let entries: Vec<_> =
        regions.iter().map(|&region| b.body.blocks(region).first().copied().unwrap_or(join)).collect();
    match b.body.opcode(op) {
        scf::For => counted_loop(b, op, &operands, join)?,
        scf::While => {
            b.jump(entries[0], &operands);
            place_region(b, regions[0], &mut |b, values| {
                b.branch_if(values[0], (entries[1], &values[1..]), (join, &values[1..]));
            })?;
            place_region(b, regions[1], &mut |b, values| _ = b.jump(entries[0], values))?;
        }
        opcode => {
            match opcode {
                scf::If => b.branch_if(operands[0], (entries[0], &[]), (entries[1], &[])),
                scf::IndexSwitch if entries.len() > 1 => switch(b, op, &entries),
                _ => b.jump(entries[0], &[]),
            };
            regions
                .into_iter()
                .try_for_each(|region| place_region(b, region, &mut |b, values| _ = b.jump(join, values)))?;
        }
    }
    start(b, join);
    Ok(())
}

fn counted_loop(b: &mut Builder<'_>, op: Op, operands: &[Value], join: Block) -> Result<()> {
    let ([lower, upper, step], region) = ([operands[0], operands[1], operands[2]], b.body.region(op, 0));
    let is_unsigned = b.body.props::<scf::Counting>(op).is_unsigned;
    let (below, wrap) = if is_unsigned { (IntPredicate::Ult, Wrap::NUW) } else { (IntPredicate::Slt, Wrap::NSW) };
    let (head, loc) = (b.body.blocks(region)[0], b.loc);
    let test = |b: &mut Builder<'_>, counter: Value, carried: &[Value]| {
        let goes_on = b.compare(below, counter, upper);
        b.branch_if(goes_on, (head, &[&[counter], carried].concat()), (join, carried));
    };
    test(b, lower, &operands[3..]);
    let counter = b.body.block_args(head)[0];
    place_region(b, region, &mut |b, carried| {
        b.loc = loc;
        let next = b.build(arith::AddI { lhs: counter, rhs: step, flags: arith::Overflow { wrap } });
        test(b, next, carried);
    })
}

fn switch(b: &mut Builder<'_>, op: Op, entries: &[Block]) -> Op {
    let cx = b.body.cx().clone();
    let cases = b.body.attr(op, scf::CASES).and_then(|cases| cx.as_ints(cases)).unwrap_or_default();
    let cases = cf::Cases::of(&cx, Type::I64, cases.iter().map(|&case| case as u64).collect());
    let flag = b.convert(arith::IndexCast, b.body.operand(op, 0), Type::I64);
    let successors: Vec<_> = entries.iter().map(|&block| (block, &[][..])).collect();
    b.branch(cf::Switch, &[flag], &successors, cases.pack())
}
