//! An append-only set that threads share, so that functions can compile in parallel.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Indices depend on the order in which threads arrive, so they must never decide the order of output.
pub(crate) struct Interner<T> {
    items: boxcar::Vec<T>,
    indices: Mutex<HashTable<(u32, u64)>>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: boxcar::Vec::new(), indices: Mutex::new(HashTable::with_capacity(28)) }
    }
}

impl<T> Interner<T> {
    pub(crate) fn intern<K, Q>(&self, key: Q, own: impl FnOnce(Q) -> T) -> u32
    where
        K: Hash + Eq + ?Sized,
        T: Borrow<K>,
        Q: Borrow<K>,
    {
        let hash = FxBuildHasher.hash_one(key.borrow());
        let mut indices = self.indices.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(index, _)) = indices.find(hash, |&(index, _)| self.get(index).borrow() == key.borrow()) {
            return index;
        }
        let index = self.items.push(own(key)) as u32;
        indices.insert_unique(hash, (index, hash), |&(_, hash)| hash);
        index
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        &self.items[index as usize]
    }
}
