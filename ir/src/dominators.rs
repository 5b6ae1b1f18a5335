//! The dominator tree, by Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".
//!
//! Walks up the tree take logarithmic time, with the jumps of Myers's "An Applicative Random-Access Stack".

use crate::{Block, Cfg};

/// Which reachable blocks of a [`Cfg`] dominate which. Its tables are indexed by [`Cfg::number`].
#[derive(Clone)]
pub struct Dominators {
    links: Vec<Link>,
    /// A block dominates those whose preorder number is in `preorder..preorder + size`.
    preorder: Vec<u32>,
    size: Vec<u32>,
}

/// A block's place in the tree.
#[derive(Clone, Copy)]
struct Link {
    parent: u32,
    /// A dominator that is `stride` steps up, and `stride` is one less than a power of two.
    jump: u32,
    stride: u32,
}

const UNSET: u32 = u32::MAX;

impl Dominators {
    /// The tree of `cfg`.
    pub fn new(cfg: &Cfg) -> Self {
        let count = cfg.order().len();
        let links = vec![Link { parent: UNSET, jump: 0, stride: 0 }; count];
        let mut tree = Self { links, preorder: vec![0; count], size: vec![1; count] };
        if count == 0 {
            return tree;
        }
        tree.links[0].parent = 0;
        tree.refine_parents(cfg);
        tree.number_subtrees();
        // One round is exact if every edge backwards goes to a dominator, as in all reducible graphs.
        let is_reducible = cfg.order().iter().all(|&block| {
            let backwards = cfg.predecessors(block).iter().filter(|edge| cfg.number(edge.from) >= cfg.number(block));
            backwards.into_iter().all(|edge| tree.dominates(cfg, block, edge.from))
        });
        if !is_reducible {
            while tree.refine_parents(cfg) {}
            tree.number_subtrees();
        }
        tree
    }

    fn refine_parents(&mut self, cfg: &Cfg) -> bool {
        let mut changed = false;
        for (number, &block) in cfg.order().iter().enumerate().skip(1) {
            let sources = cfg.predecessors(block).iter().map(|edge| cfg.number(edge.from) as u32);
            let known = sources.filter(|&source| self.links[source as usize].parent != UNSET);
            let parent = known.reduce(|a, b| self.meet(a, b)).unwrap_or(0);
            changed |= self.links[number].parent != parent;
            self.links[number] = self.link_to(parent);
        }
        changed
    }

    /// Two jumps of one length, after the step to `parent`, make one.
    fn link_to(&self, parent: u32) -> Link {
        let first = self.links[parent as usize];
        match self.links[first.jump as usize] {
            Link { jump, stride, .. } if stride == first.stride => Link { parent, jump, stride: 2 * stride + 1 },
            _ => Link { parent, jump: parent, stride: 1 },
        }
    }

    fn meet(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            let (earlier, Link { parent, jump, .. }) = (a.min(b), self.links[a.max(b) as usize]);
            (a, b) = (earlier, if jump >= earlier { jump } else { parent });
        }
        a
    }

    fn number_subtrees(&mut self) {
        self.size.fill(1);
        for number in (1..self.links.len()).rev() {
            self.size[self.links[number].parent as usize] += self.size[number];
        }
        let mut next_free = vec![1; self.links.len()];
        for number in 1..self.links.len() {
            let slot = &mut next_free[self.links[number].parent as usize];
            self.preorder[number] = *slot;
            *slot += self.size[number];
            next_free[number] = self.preorder[number] + 1;
        }
    }

    /// The closest other block that dominates `block`; none for the entry.
    #[inline]
    pub fn parent(&self, cfg: &Cfg, block: Block) -> Option<Block> {
        let number = cfg.number(block);
        (number != 0).then(|| cfg.order()[self.links[number].parent as usize])
    }

    /// Whether every path from the entry to `b` goes through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, cfg: &Cfg, a: Block, b: Block) -> bool {
        let (a, b) = (cfg.number(a), cfg.number(b));
        self.preorder[b].wrapping_sub(self.preorder[a]) < self.size[a]
    }

    /// The closest block that dominates both `a` and `b`.
    pub fn common(&self, cfg: &Cfg, a: Block, b: Block) -> Block {
        if self.dominates(cfg, a, b) {
            return a;
        }
        cfg.order()[self.meet(cfg.number(a) as u32, cfg.number(b) as u32) as usize]
    }

    /// The blocks in a depth-first walk of the tree, with siblings in reverse postorder.
    pub fn preorder(&self, cfg: &Cfg) -> Vec<Block> {
        let mut order = cfg.order().to_vec();
        cfg.order().iter().zip(&self.preorder).for_each(|(&block, &position)| order[position as usize] = block);
        order
    }
}
