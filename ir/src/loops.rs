//! The forest of natural loops. A cycle with several entries is no loop here.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{Block, Cfg, Dominators};

/// A natural loop. An inner loop has a lower id than those around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Copy)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// Where its blocks, with those of inner loops, start in `Loops::order`, and how many they are.
    start: u32,
    size: u32,
}

/// The loops of a [`Cfg`].
#[derive(Clone, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    /// By [`Cfg::number`]: each block's innermost loop, and its place in `order`.
    innermost: Vec<Option<Loop>>,
    position: Vec<u32>,
    order: Vec<Block>,
    is_irreducible: bool,
}

impl Loops {
    /// Finds the loops.
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let count = cfg.order().len();
        let mut forest = Self { innermost: vec![None; count], position: Vec::with_capacity(count), ..Self::default() };
        // For each loop, some loop around it or itself: a union-find forest.
        let (mut outer, mut pending) = (Vec::new(), Vec::new());
        for (number, &header) in cfg.order().iter().enumerate().rev() {
            for edge in cfg.predecessors(header).iter().filter(|edge| cfg.number(edge.from) >= number) {
                if dominators.dominates(cfg, header, edge.from) {
                    pending.push(edge.from)
                } else {
                    forest.is_irreducible = true
                }
            }
            if pending.is_empty() {
                continue;
            }
            let this = forest.loops.push(LoopData { header, parent: None, depth: 1, start: 0, size: 1 });
            outer.push(this);
            forest.innermost[number] = Some(this);
            while let Some(mut block) = pending.pop() {
                match forest.innermost[cfg.number(block)].map(|inner| outermost(&mut outer, inner)) {
                    Some(inner) if inner == this => continue,
                    Some(inner) => {
                        (outer[inner.index()], forest.loops[inner].parent) = (this, Some(this));
                        forest.loops[this].size += forest.loops[inner].size;
                        block = forest.loops[inner].header;
                    }
                    None => {
                        forest.innermost[cfg.number(block)] = Some(this);
                        forest.loops[this].size += 1;
                    }
                }
                pending.extend(cfg.predecessors(block).iter().map(|edge| edge.from));
            }
        }
        forest.lay_out(cfg);
        forest
    }

    /// Orders the blocks so that each loop is contiguous and every edge but those backwards still goes forwards.
    fn lay_out(&mut self, cfg: &Cfg) {
        self.order = cfg.order().to_vec();
        // The next free place in each loop, and last in no loop.
        let mut next = vec![0; self.loops.len() + 1];
        let slot = |this: Option<Loop>, count: usize| this.map_or(count, Loop::index);
        for (&block, &this) in cfg.order().iter().zip(&self.innermost) {
            if let Some(this) = this.filter(|&this| self.loops[this].header == block) {
                let LoopData { parent, size, .. } = self.loops[this];
                let start = next[slot(parent, self.loops.len())];
                next[slot(parent, self.loops.len())] += size;
                next[this.index()] = start;
                (self.loops[this].start, self.loops[this].depth) =
                    (start, parent.map_or(1, |parent| self.loops[parent].depth + 1));
            }
            let place = &mut next[slot(this, self.loops.len())];
            self.order[*place as usize] = block;
            self.position.push(*place);
            *place += 1;
        }
    }

    /// Every loop, each before those around it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    /// Whether there are no loops.
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Whether some cycle has several entries.
    pub fn is_irreducible(&self) -> bool {
        self.is_irreducible
    }

    /// All reachable blocks, each after its dominators, with each loop contiguous and its header first.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The index of a block in [`Loops::order`].
    #[inline]
    pub fn position(&self, cfg: &Cfg, block: Block) -> usize {
        self.position[cfg.number(block)] as usize
    }

    /// The innermost loop that holds a reachable block.
    #[inline]
    pub fn of(&self, cfg: &Cfg, block: Block) -> Option<Loop> {
        self.innermost[cfg.number(block)]
    }

    /// The loop that a block is the header of.
    #[inline]
    pub fn headed_by(&self, cfg: &Cfg, block: Block) -> Option<Loop> {
        self.of(cfg, block).filter(|&this| self.header(this) == block)
    }

    /// The number of loops around a block.
    #[inline]
    pub fn depth(&self, cfg: &Cfg, block: Block) -> u32 {
        self.of(cfg, block).map_or(0, |this| self.loops[this].depth)
    }

    /// The one block through which the loop is entered.
    #[inline]
    pub fn header(&self, this: Loop) -> Block {
        self.loops[this].header
    }

    /// The next loop around this one.
    #[inline]
    pub fn parent(&self, this: Loop) -> Option<Loop> {
        self.loops[this].parent
    }

    /// The blocks of a loop and of its inner loops, as a part of [`Loops::order`].
    #[inline]
    pub fn blocks(&self, this: Loop) -> &[Block] {
        &self.order[self.loops[this].start as usize..][..self.loops[this].size as usize]
    }

    /// Whether a reachable block is in a loop or in one of its inner loops.
    #[inline]
    pub fn contains(&self, cfg: &Cfg, this: Loop, block: Block) -> bool {
        self.position[cfg.number(block)].wrapping_sub(self.loops[this].start) < self.loops[this].size
    }
}

fn outermost(outer: &mut [Loop], mut this: Loop) -> Loop {
    while outer[this.index()] != this {
        outer[this.index()] = outer[outer[this.index()].index()];
        this = outer[this.index()];
    }
    this
}
