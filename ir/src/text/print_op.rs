//! Printing one op.

use super::fields::Placed;
use super::parse_op::{CASE_SEGMENTS, SEGMENTS};
use super::{Printer, Syntax};
use crate::builtin::{self, UnregisteredProps};
use crate::define::Count;
use crate::{NamedAttr, Op, OpInfo, Traits, Type};

/// Opens a dictionary at its first entry, so that an empty one is left out.
struct Dictionary {
    open: &'static str,
    is_started: bool,
}

impl Dictionary {
    fn new(open: &'static str) -> Self {
        Self { open, is_started: false }
    }

    fn entry<'p, 'a>(&mut self, p: &'p mut Printer<'a>) -> &'p mut Printer<'a> {
        p.text(if std::mem::replace(&mut self.is_started, true) { ", " } else { self.open })
    }

    fn close<'p, 'a>(self, p: &'p mut Printer<'a>, close: &str) -> &'p mut Printer<'a> {
        p.text(if self.is_started { close } else { "" })
    }
}

impl<'a> Printer<'a> {
    #[inline]
    pub(super) fn operation(&mut self, op: Op) {
        let (body, registry) = (self.body(), self.cx.registry());
        let (opcode, info) = (body.opcode(op), body.info(op));
        if body.results(op).len() > 0 {
            self.list(body.results(op), Self::value).text(" = ");
        }
        let stand_in = || {
            let mut hooks = registry.dialects().filter_map(|dialect| dialect.stands_in_for);
            hooks.find(|hook| hook.0.contains(&opcode.slot())).map(|hook| hook.1)
        };
        let is_custom = !self.options.generic && self.has_its_shape(op, info);
        match info.syntax {
            Syntax::Format(_) if is_custom && let Some(format) = registry.format(opcode) => {
                self.text(info.name).formatted(format, info, op);
            }
            Syntax::Hooks(_, print) if is_custom => print(self.text(info.name), op),
            Syntax::Default if is_custom && info.traits.contains(Traits::MACHINE) => self.short(op),
            Syntax::Default if let Some(print) = stand_in() => print(self, op),
            _ => self.generic(op),
        }
        self.location(body.loc(op));
    }

    /// An op that has not been verified may lack parts that its custom form needs.
    #[inline]
    fn has_its_shape(&self, op: Op, info: &OpInfo) -> bool {
        let body = self.body();
        let fits = |found, least, more| found == least || more && found > least;
        let counts = |found, count| count == Count::Any || count == Count::Fixed(found as u8);
        fits(body.own_operands(op).len(), info.operands.len(), info.more_operands)
            && fits(body.results(op).len(), info.results.len(), info.more_results)
            && counts(body.regions(op).len(), info.regions)
            && counts(body.successors(op).len(), info.successors)
    }

    fn short(&mut self, op: Op) {
        let body = self.body();
        self.text(body.info(op).name).text("(").values(body.own_operands(op)).text(")");
        if !body.successors(op).is_empty() {
            self.text(" [").list(0..body.successors(op).len(), |p, index| p.successor(op, index)).text("]");
        }
        self.attrs(op, &[]).generic_regions(op);
        if body.results(op).len() > 0 {
            self.text(" : ").types_of(body.results(op));
        }
    }

    fn generic_regions(&mut self, op: Op) -> &mut Self {
        match self.body().regions(op) {
            regions if regions.len() == 0 => self,
            regions => self.text(" (").list(regions, |p, region| p.region(region, true)).text(")"),
        }
    }

    fn generic(&mut self, op: Op) {
        let (body, info) = (self.body(), self.body().info(op));
        self.string(super::op_name(body, op)).text("(").values(body.operands(op)).text(")");
        if !body.successors(op).is_empty() {
            self.text("[").list(body.successors(op), |p, successor| p.block_name(successor.block)).text("]");
        }
        if body.opcode(op) == builtin::Unregistered {
            if let Some(properties) = body.props::<UnregisteredProps>(op).properties {
                self.text(" <").attribute(properties).text(">");
            }
            self.generic_regions(op).entries(" {", "}", body.attr_entries(op), |_| true);
        } else {
            let is_property = |key: &str| {
                info.named_properties.contains(&key)
                    || info.fields.iter().any(|field| field.name == key && !key.contains('.'))
            };
            let mut properties = Dictionary::new(" <{");
            self.op_entries(&mut properties, op, 0, true, is_property);
            self.successor_segments(&mut properties, op, info);
            properties.close(self, "}>").generic_regions(op);
            let mut attrs = Dictionary::new(" {");
            self.op_entries(&mut attrs, op, 0, true, |key| !is_property(key));
            attrs.close(self, "}");
        }
        self.text(" : ").signature(op);
    }

    fn successor_segments(&mut self, properties: &mut Dictionary, op: Op, info: &OpInfo) {
        let body = self.body();
        let counts: Vec<_> = (0..body.successors(op).len()).map(|index| body.successor_args(op, index).len()).collect();
        if counts.is_empty() || info.successors == Count::Fixed(1) && !info.more_operands {
            return;
        }
        let mut print = |key, sizes: &[usize]| {
            let colon = if sizes.is_empty() { "" } else { ": " };
            properties
                .entry(self)
                .text(key)
                .text(" = array<i32")
                .text(colon)
                .list(sizes, |p, &size| p.int(size))
                .text(">");
        };
        let own = body.own_operands(op).len();
        if info.successors == Count::Any {
            print(CASE_SEGMENTS, &counts[1..]);
            print(SEGMENTS, &[own, counts[0], counts[1..].iter().sum()]);
        } else {
            print(SEGMENTS, &[&[own], &counts[..]].concat());
        }
    }

    pub(super) fn first_result_type(&self, op: Op) -> Type {
        self.body().results(op).next().map_or(Type::NONE, |result| self.body().ty(result))
    }

    /// The fields outside `spelled_bits` and the attributes, as far as their keys pass the test.
    fn op_entries(
        &mut self,
        to: &mut Dictionary,
        op: Op,
        spelled_bits: u64,
        is_generic: bool,
        test: impl Fn(&str) -> bool,
    ) {
        let (cx, body, result) = (self.cx, self.body(), self.first_result_type(op));
        let (info, props) = (body.info(op), body.raw_props(op));
        for placed in Placed::all(info).filter(|placed| placed.mask() & spelled_bits == 0 && test(placed.field.name)) {
            let (name, bits) = (placed.field.name, placed.get(props));
            let is_required = || is_generic && placed.is_required() && !info.named_properties.contains(&name);
            if bits != 0 || is_required() && body.attr(op, name).is_none() {
                to.entry(self).field_entry(placed.field, bits, result);
            }
        }
        for entry in body.attr_entries(op) {
            let key = cx.str(entry.name);
            if test(key) && !Placed::all(info).any(|placed| placed.field.name == key && placed.get(props) != 0) {
                to.entry(self).named_attr(entry);
            }
        }
    }

    #[inline]
    pub(super) fn unspelled(&mut self, op: Op, spelled_bits: u64, spelled: &[&str]) -> &mut Self {
        let body = self.body();
        if body.raw_props(op) & !spelled_bits == 0 && body.attrs(op).is_none() {
            return self;
        }
        let mut attrs = Dictionary::new(" {");
        self.op_entries(&mut attrs, op, spelled_bits, false, |key| !spelled.contains(&key));
        attrs.close(self, "}")
    }

    /// Prints ` {...}` with the op's attributes and properties, but for the `spelled` ones and those at their defaults.
    #[inline]
    pub fn attrs(&mut self, op: Op, spelled: &[&str]) -> &mut Self {
        self.unspelled(op, 0, spelled)
    }

    /// Prints ` attributes {...}`, if there are any but the `spelled` ones.
    pub fn keyword_attrs(&mut self, attrs: &[NamedAttr], spelled: &[&str]) -> &mut Self {
        self.entries(" attributes {", "}", attrs, |key| !spelled.contains(&key))
    }

    /// Prints the entries whose keys pass the test, if there are any, in the order of their keys.
    pub fn entries(
        &mut self,
        open: &'static str,
        close: &str,
        attrs: &[NamedAttr],
        test: impl Fn(&str) -> bool,
    ) -> &mut Self {
        let cx = self.cx;
        let mut sorted: Vec<_> = attrs.iter().filter(|entry| test(cx.str(entry.name))).collect();
        sorted.sort_by_key(|entry| cx.str(entry.name));
        let mut dictionary = Dictionary::new(open);
        for entry in sorted {
            dictionary.entry(self).named_attr(entry);
        }
        dictionary.close(self, close)
    }

    /// Prints `(operand types) -> result types`.
    pub fn signature(&mut self, op: Op) -> &mut Self {
        let body = self.body();
        self.text("(").types_of(body.operands(op).iter().copied()).text(") -> ");
        self.result_types(body.results(op).map(|result| body.ty(result)))
    }
}
