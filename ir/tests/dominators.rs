//! The dominator tree of random graphs, irreducible ones included, agrees with the definition.

use fastrand::Rng;
use stepwell_ir::{Block, Body, Cfg, Context, Dominators, Module, Registry, text};

/// Most edges are short, so that the tree is deep.
fn random_graph(rng: &mut Rng) -> Module {
    let (count, mut blocks) = (rng.usize(2..60), String::new());
    let goes_back = rng.bool();
    for from in 0..count {
        let mut targets = vec![format!("^b{}", from + 1)];
        while rng.u8(..3) == 0 {
            let reach = 1 << rng.u8(..6);
            let first = if goes_back { from.saturating_sub(reach).max(1) } else { from + 1 };
            targets.push(format!("^b{}", rng.usize(first..=count.min(from + reach))));
        }
        rng.shuffle(&mut targets);
        blocks += &format!("^b{from}: \"test.branch\"()[{}] : () -> ()\n", targets.join(", "));
    }
    let source = format!("\"test.graph\"() ({{\n{blocks}^b{count}: \"test.end\"() : () -> ()\n}}) : () -> ()");
    text::parse(&Context::new(&Registry::default()), &source).unwrap()
}

fn reached_without(body: &Body, entry: Block, avoided: Block) -> Vec<Block> {
    let (mut reached, mut pending) = (Vec::new(), vec![entry]);
    while let Some(block) = pending.pop() {
        if block != avoided && !reached.contains(&block) {
            reached.push(block);
            pending.extend(body.block_successors(block).iter().map(|successor| successor.block));
        }
    }
    reached
}

#[test]
fn agrees_with_the_definition() {
    for seed in 0..400 {
        let module = random_graph(&mut Rng::with_seed(seed));
        let (body, graph) = (&module.top, module.top.ops(module.root_scope())[0]);
        let cfg = Cfg::new(body, body.regions(graph).next().unwrap());
        let (tree, blocks) = (Dominators::new(&cfg), cfg.order());
        for &a in blocks {
            let reached = reached_without(body, blocks[0], a);
            for &b in blocks {
                assert_eq!(tree.dominates(&cfg, a, b), !reached.contains(&b), "seed {seed}");
                let common = blocks.iter().rfind(|&&c| tree.dominates(&cfg, c, a) && tree.dominates(&cfg, c, b));
                assert_eq!(Some(&tree.common(&cfg, a, b)), common, "seed {seed}");
            }
        }
    }
}
