//! A function's control flow with its analyses, kept from pass to pass for as long as no branch changes.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::{Block, Body, Cfg, Dominators, Loops, Region};

/// The [`Cfg`] of a region, with what is derived from it on first use.
pub struct Graph {
    cfg: Cfg,
    dominators: OnceLock<Dominators>,
    loops: OnceLock<Loops>,
}

impl From<Cfg> for Graph {
    fn from(cfg: Cfg) -> Self {
        Self { cfg, dominators: OnceLock::new(), loops: OnceLock::new() }
    }
}

impl Deref for Graph {
    type Target = Cfg;

    #[inline]
    fn deref(&self) -> &Cfg {
        &self.cfg
    }
}

impl Graph {
    /// The dominator tree.
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(self))
    }

    /// The natural loops.
    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::new(self, self.dominators()))
    }

    /// The blocks in a depth-first walk of the dominator tree, with siblings in reverse postorder.
    pub fn preorder(&self) -> Vec<Block> {
        self.dominators().preorder(self)
    }
}

/// Boxed, so that a `&Body` holds nothing that can change, and the compiler keeps its tables' bounds in registers.
#[derive(Default)]
pub(crate) struct GraphCache(Box<Mutex<Option<Arc<Graph>>>>);

impl Clone for GraphCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Body {
    /// The graph of the function's own blocks as they are now.
    ///
    /// The last one is compared with the branches, which costs a tenth of building it, so no pass has to say what it changed.
    pub fn graph(&self) -> Arc<Graph> {
        let mut cached = self.graph.0.lock().unwrap_or_else(PoisonError::into_inner);
        cached.take_if(|graph| !graph.describes(self, Self::ROOT));
        cached.get_or_insert_with(|| Arc::new(Cfg::new(self, Self::ROOT).into())).clone()
    }

    /// The graph of any region as it is now.
    pub fn graph_of(&self, region: Region) -> Arc<Graph> {
        if region == Self::ROOT { self.graph() } else { Arc::new(Cfg::new(self, region).into()) }
    }
}
