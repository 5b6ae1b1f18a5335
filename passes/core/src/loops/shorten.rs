//! Makes the rounds of innermost loops cheaper, once their invariant code has left them.

use stepwell_ir::Graph;
use stepwell_ir::entity::EntityRef;

use super::hoist::Hoisted;
use super::rounds::Rounds;
use super::{carry, strength};
use crate::Function;

pub fn shorten(function: &mut Function<'_>, cfg: &Graph, hoisted: Hoisted) {
    let Hoisted { mut positions, uses, preheaders, pointers } = hoisted;
    let (loops, has_scalar_unit) = (cfg.loops(), function.env.target.is_some_and(|target| target.has_scalar_unit()));
    let (mut constants, mut has_replaced_values) = (Vec::new(), false);
    for this in super::innermost(loops) {
        let header = loops.header(this);
        let mut latches = cfg.predecessors(header).iter().filter(|edge| loops.contains(cfg, this, edge.from));
        let (Some(&latch), None) = (latches.next(), latches.next()) else { continue };
        let mut rounds = Rounds {
            body: function.body,
            cfg,
            loops,
            this,
            latch,
            preheader: preheaders[this.index()],
            positions: &mut positions,
            start: 2 * loops.position(cfg, header) as u32,
            uses: &uses,
            constants: &mut constants,
            counters: Default::default(),
            has_replaced_values: false,
        };
        carry::forward_loads(&mut rounds, function.layout, &pointers);
        rounds.find_counters();
        if !rounds.counters.is_empty() {
            strength::reduce(&mut rounds, has_scalar_unit);
            rounds.merge_counters();
            rounds.delay_steps();
        }
        carry::carry_loads(&mut rounds, function.layout, &pointers);
        has_replaced_values |= rounds.has_replaced_values;
    }
    function.body.ops_mut(function.body.entry()).splice(..0, constants);
    if has_replaced_values {
        function.body.resolve_all();
    }
}
