//! Counted loops, long enough to be unrolled, whose addresses follow the counter.

use crate::addresses::Index;
use crate::plan::Statement;
use crate::types::Type;
use crate::writer::{Writer, effect, pure};

impl Writer<'_> {
    /// How often a loop runs, and the most that this can be.
    fn trip_count(&mut self, ty: Type) -> (String, i128) {
        let most = if self.inductions.is_empty() { self.pick(&[3, 7, 7, 15]) } else { 3 };
        if self.chance(4) {
            let count = self.rng.i128(1..=most + 2);
            return (count.to_string(), count);
        }
        let is_uniform = self.is_uniform || self.rng.bool();
        let was_uniform = std::mem::replace(&mut self.is_uniform, is_uniform);
        let value = self.value(ty, 0);
        self.is_uniform = was_uniform;
        (pure!(self, "and {ty} {value}, {most}"), most)
    }

    /// A loop around a few statements, which carries the value of their target. Gives that value after it.
    pub fn counted_loop(&mut self, ty: Type, statement: Statement) -> String {
        let counter = Type::int(self.pick(&[8, 16, 32, 32, 32, 32, 64, 64]));
        let (step, (count, most)) = (self.pick(&[1, 1, 1, 1, -1, -1, 2, 3, 4, -2]), self.trip_count(counter));
        let zero = Index { name: "0".into(), bits: counter.bits(), first: 0, step: 0, last: 0 };
        let start = if self.rng.bool() { zero } else { self.displace(zero) };

        // An ordered comparison needs room on both sides, as its bound may lie between two steps.
        let wide = Index { first: start.first - step, step, last: most + 1, ..start.clone() };
        let (sign, direction) = (self.pick(&["s", "s", "u", ""]), if step > 0 { "lt" } else { "gt" });
        let is_ordered = !sign.is_empty() && wide.start(sign == "s").is_some();
        let predicate = if is_ordered { format!("{sign}{direction}") } else { "ne".into() };
        let short = if is_ordered { self.rng.i128(0..step.abs()) * step.signum() } else { 0 };
        let span = pure!(self, "mul {counter} {count}, {step}");
        let span = pure!(self, "sub {counter} {span}, {short}");
        let end = pure!(self, "add {counter} {}, {span}", start.name);

        let (id, before, known) = (self.line_count(), self.label.clone(), self.recent.len());
        let [head, body, exit, index, carried] = ["head", "body", "exit", "i", "c"].map(|name| format!("%{name}{id}"));
        let (old, tests_first) = (self.values[statement.target].clone(), self.chance(3));
        if tests_first {
            effect!(self, "br label {head}");
        } else {
            let enters = pure!(self, "icmp {predicate} {counter} {}, {end}", start.name);
            effect!(self, "br i1 {enters}, label {head}, label {exit}");
        }
        self.start_block(&head);
        let phis = self.line_count();
        self.named(&index, format!("phi {counter} [ {}, {before} ]", start.name));
        self.named(&carried, format!("phi {ty} [ {old}, {before} ]"));
        if tests_first {
            let goes_on = pure!(self, "icmp {predicate} {counter} {index}, {end}");
            effect!(self, "br i1 {goes_on}, label {body}, label {exit}");
            self.start_block(&body);
        }

        let induction = Index { name: index, step, last: most - 1, ..start };
        self.inductions.push(induction.clone());
        self.values[statement.target] = carried.clone();
        self.recent.push((counter, induction.name.clone(), self.is_uniform));
        for _ in 0..self.rng.u8(1..4) {
            let inner = Statement { depth: statement.depth.min(1), is_converged: false, ..statement };
            let Some(new) = self.statement(ty, inner) else { continue };
            let (opcode, sum) = (if ty.is_float() { "fadd" } else { "sub" }, &self.values[statement.target]);
            self.values[statement.target] = pure!(self, "{opcode} {ty} {new}, {sum}");
        }
        self.inductions.pop();
        let (new, next) = (
            std::mem::replace(&mut self.values[statement.target], old.clone()),
            self.add(induction, &step.to_string(), step).name,
        );
        let latch = self.label.clone();
        self.extend_line(phis, &format!(", [ {next}, {latch} ]"));
        self.extend_line(phis + 1, &format!(", [ {new}, {latch} ]"));
        if tests_first {
            effect!(self, "br label {head}");
        } else {
            let repeats = pure!(self, "icmp {predicate} {counter} {next}, {end}");
            effect!(self, "br i1 {repeats}, label {head}, label {exit}");
        }
        self.start_block(&exit);
        self.recent.truncate(known);
        if tests_first { carried } else { pure!(self, "phi {ty} [ {old}, {before} ], [ {new}, {latch} ]") }
    }
}
