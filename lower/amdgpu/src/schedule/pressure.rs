//! An order that keeps few words alive: each value is computed when the first op with an effect needs it, the
//! deepest operand first as by Sethi and Ullman, and whatever can then end more words than it starts follows at once.

use stepwell_ir::Body;

use super::live::{ACCUMULATOR, SCALAR, VECTOR, greater};
use super::{SCALAR_WORDS, Scheduler, incoming, users_from};
use crate::liveness::Pressure;

impl Scheduler<'_> {
    /// Reorders a block if that lowers its peak, and gives the peak.
    pub(super) fn reduce_pressure(&mut self, body: &mut Body, position: usize, before: Pressure) -> Pressure {
        self.prepare();
        let last = self.graph.nodes.len() - 1;
        let mut depths = vec![0u32; last + 1];
        for node in 0..last {
            depths[node] = self.graph.sources_of(node).iter().map(|link| depths[link.0 as usize] + 1).fold(0, u32::max);
        }
        let (mut wanted, mut unblocked) = (Vec::new(), Vec::new());
        for root in 0..last {
            let is_last = users_from(&self.users, self.states[root].first_user).all(|user| user.node as usize == last);
            let has_result = !self.graph.nodes[root].results.is_empty();
            wanted.extend((!has_result || is_last).then_some(root));
            while let Some(&node) = wanted.last() {
                if self.states[node].waiting != 0 {
                    let start = wanted.len();
                    wanted.extend(
                        self.graph
                            .sources_of(node)
                            .iter()
                            .map(|link| link.0 as usize)
                            .filter(|&source| !self.states[source].is_done),
                    );
                    wanted[start..].sort_unstable_by_key(|&source| (depths[source], std::cmp::Reverse(source)));
                    continue;
                }
                wanted.pop();
                self.take(node, &mut unblocked);
                while let Some(next) = unblocked.pop() {
                    if self.is_relief(next) {
                        self.take(next, &mut unblocked);
                    }
                }
            }
        }
        self.order.push(last as u32);
        let incoming = incoming(body, self.nesting, self.liveness, position);
        let after = self.graph.profile(self.order.iter().copied(), incoming).into_iter().fold(incoming, greater);
        let excess = |peak: Pressure| 4 * (peak[VECTOR] + peak[ACCUMULATOR]) + (peak[SCALAR] - SCALAR_WORDS).max(0);
        if excess(after) >= excess(before) {
            return before;
        }
        self.apply(body, position);
        after
    }

    /// Puts a node next, and notes those that were waiting only for it.
    fn take(&mut self, node: usize, unblocked: &mut Vec<usize>) {
        if std::mem::replace(&mut self.states[node].is_done, true) {
            return;
        }
        self.order.push(node as u32);
        self.graph.run(node, &mut self.uses_left);
        for user in users_from(&self.users, self.states[node].first_user).map(|user| user.node as usize) {
            self.states[user].waiting -= 1;
            unblocked.extend((self.states[user].waiting == 0).then_some(user));
        }
    }

    /// Whether a node leaves no more words alive in any bank, as far as scalar ones are scarce.
    fn is_relief(&self, node: usize) -> bool {
        let mut change = [0; 3];
        self.graph.results_of(node).iter().for_each(|word| change[word.bank as usize] += i32::from(word.uses != 0));
        let operands = self.graph.operands_of(node);
        for (index, &word) in operands.iter().enumerate() {
            let repeats = 1 + u32::from(operands.get(index + 1) == Some(&word));
            change[self.graph.words[word as usize].bank as usize] -=
                i32::from(self.uses_left[word as usize] == repeats);
        }
        change[VECTOR] <= 0 && change[ACCUMULATOR] <= 0 && (change[SCALAR] <= 0 || change[VECTOR] < 0)
    }
}
