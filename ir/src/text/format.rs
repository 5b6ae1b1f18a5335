//! [`Syntax::Format`](super::Syntax::Format): one template that drives both the parser and the printer.

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};

use super::cursor::is_word_byte;
use super::fields::{Placed, flag_bits};
use super::{OpState, Parser, Printer};
use crate::{Attr, AttrData, EnumSpelling, FieldKind, FieldValue, Op, OpInfo, Result, Type, Value, bail};

enum Element {
    /// Text with its spaces, and the token in it, which may be empty.
    Literal(&'static str, &'static str),
    /// The same, where the token is one mark of punctuation.
    Mark(&'static str, u8),
    Operand(usize),
    OperandType(usize),
    Rest,
    RestTypes,
    Result(usize),
    Results,
    Signature,
    Field(Placed),
    Named(&'static str, Spelling),
    Attrs,
    Successor(usize),
    Region(usize),
    /// The next so many elements are optional.
    Optional(usize),
}

/// How a property that is not packed appears.
#[derive(Clone, Copy)]
enum Spelling {
    Attribute,
    Unit,
    Int(Type),
    Ints(Type),
}

const SPELLINGS: [(&str, Spelling); 5] = [
    (":unit", Spelling::Unit),
    (":i32", Spelling::Int(Type::I32)),
    (":index", Spelling::Int(Type::INDEX)),
    (":[i32]", Spelling::Ints(Type::I32)),
    (":[i64]", Spelling::Ints(Type::I64)),
];

/// A template, taken apart.
pub(crate) struct Format {
    elements: Vec<Element>,
    /// The packed properties and the named ones that have a place of their own.
    spelled_bits: u64,
    spelled_names: Vec<&'static str>,
}

fn split_word(text: &'static str) -> (&'static str, &'static str) {
    text.split_at(text.bytes().take_while(|&byte| is_word_byte(byte) && byte != b'$').count())
}

impl Format {
    /// Panics if the template names what the op does not have, which is a fault in its dialect.
    pub(crate) fn new(info: &OpInfo, template: &'static str) -> Self {
        let mut format = Self { elements: Vec::new(), spelled_bits: 0, spelled_names: Vec::new() };
        if !template.starts_with(['(', '{', ' ']) && !template.starts_with("$attrs") {
            format.elements.push(Element::Literal(" ", ""));
        }
        let (mut rest, mut groups) = (template, Vec::new());
        while let Some((first, tail)) = rest.split_at_checked(1) {
            let element;
            (element, rest) = match first {
                "$" => format.directive(info, tail),
                "@" => format.property(info, tail),
                "{" => {
                    groups.push(format.elements.len());
                    (Element::Optional(0), tail)
                }
                "}" => {
                    let group = groups.pop().expect("a template's braces are balanced");
                    format.elements[group] = Element::Optional(format.elements.len() - group - 1);
                    rest = tail;
                    continue;
                }
                _ => Self::literal(rest),
            };
            format.elements.push(element);
        }
        format
    }

    fn literal(text: &'static str) -> (Element, &'static str) {
        let start = text.trim_start();
        let length = match split_word(start).0.len() {
            0 if start.starts_with("->") => 2,
            0 => usize::from(!start.is_empty() && !start.starts_with(['$', '@', '{', '}'])),
            length => length,
        };
        let rest = start[length..].trim_start();
        match (&text[..text.len() - rest.len()], &start[..length]) {
            (text, mark) if length == 1 && !is_word_byte(mark.as_bytes()[0]) => {
                (Element::Mark(text, mark.as_bytes()[0]), rest)
            }
            (text, token) => (Element::Literal(text, token), rest),
        }
    }

    fn directive(&self, info: &OpInfo, text: &'static str) -> (Element, &'static str) {
        let operand = |name| info.operands.iter().position(|operand| operand.0 == name);
        let named = |name| operand(name).unwrap_or_else(|| panic!("`{}` has no operand `{name}`", info.name));
        let count = |test: fn(&Element) -> bool| self.elements.iter().filter(|element| test(element)).count();
        if let Some((name, rest)) = text.strip_prefix("type(").and_then(|text| text.split_once(')')) {
            return (if name == "*" { Element::RestTypes } else { Element::OperandType(named(name)) }, rest);
        }
        if let Some(rest) = text.strip_prefix('*') {
            return (Element::Rest, rest);
        }
        let (name, rest) = split_word(text);
        let element = match name {
            "attrs" => Element::Attrs,
            "result" => Element::Result(count(|element| matches!(element, Element::Result(_)))),
            "results" => Element::Results,
            "signature" => Element::Signature,
            "successor" => Element::Successor(count(|element| matches!(element, Element::Successor(_)))),
            "region" => Element::Region(count(|element| matches!(element, Element::Region(_)))),
            _ => Element::Operand(named(name)),
        };
        (element, rest)
    }

    fn property(&mut self, info: &OpInfo, text: &'static str) -> (Element, &'static str) {
        let (name, rest) = split_word(text);
        let Some(placed) = Placed::all(info).find(|placed| placed.field.name == name) else {
            self.spelled_names.push(name);
            let spelled = SPELLINGS.iter().find_map(|&(suffix, spelling)| Some((spelling, rest.strip_prefix(suffix)?)));
            let (spelling, rest) = spelled.unwrap_or((Spelling::Attribute, rest));
            return (Element::Named(name, spelling), rest);
        };
        self.spelled_bits |= placed.mask();
        (Element::Field(placed), rest)
    }
}

impl Parser<'_> {
    #[inline]
    pub(super) fn formatted(&mut self, format: &Format, info: &OpInfo, op: &mut OpState) -> Result<()> {
        let named = info.operands.len();
        op.operands = if named <= 8 {
            SmallVec::from_buf_and_len([Value::new(0); 8], named)
        } else {
            smallvec![Value::new(0); named]
        };
        let mut elements = &format.elements[..];
        while let Some(element) = elements.split_off_first() {
            match *element {
                Element::Literal(_, "") => {}
                Element::Literal(_, token) => self.expect(token)?,
                Element::Mark(_, mark) if self.peek() == mark => self.advance(1),
                Element::Mark(text, _) => return self.expected(&format!("`{}`", text.trim())),
                Element::Operand(index) => op.operands[index] = self.operand()?,
                Element::OperandType(index) => {
                    let (loc, ty) = (self.loc(), self.type_in(op)?);
                    self.give_type(loc, op.operands[index], ty)?;
                }
                Element::Rest => self.operands(op)?,
                Element::RestTypes => self.operand_types(&op.operands[named..])?,
                Element::Result(_) => {
                    let ty = self.type_in(op)?;
                    op.results.push(ty);
                }
                Element::Results => self.commas(|p| p.ty().map(|ty| op.results.push(ty)))?,
                Element::Signature => self.signature(op)?,
                Element::Field(placed) => self.field(placed, info, op)?,
                Element::Named(name, spelling) => op.attrs.set(self.cx, name, self.named(spelling)?),
                Element::Attrs => self.attrs(op)?,
                Element::Successor(_) => self.successor(op)?,
                Element::Region(_) => op.regions.push(self.region(&[])?),
                Element::Optional(length) if self.starts(&elements[..length]) => {}
                Element::Optional(length) => elements = &elements[length..],
            }
        }
        Ok(())
    }

    fn named(&mut self, spelling: Spelling) -> Result<Attr> {
        let cx = self.cx;
        Ok(match spelling {
            Spelling::Attribute => self.attribute()?,
            Spelling::Unit => cx.unit_attr(),
            Spelling::Int(ty) => cx.intern_attr(AttrData::number(ty, self.number(ty)?)),
            Spelling::Ints(ty) => cx.ints_attr(ty, self.collect("[", "]", Self::integer)?),
        })
    }

    #[inline]
    fn starts(&self, group: &[Element]) -> bool {
        match *group {
            [Element::Literal(_, ""), ref rest @ ..] => self.starts(rest),
            [Element::Literal(_, token), ..] => self.at(token),
            [Element::Mark(_, mark), ..] => self.peek() == mark,
            [Element::Rest, ..] => self.at("%"),
            [Element::Field(placed), ..] => match placed.field.kind {
                FieldKind::Enum(names, _) | FieldKind::Flags(names, EnumSpelling::Integer(_)) => {
                    names.contains(&self.peek_word()) || self.at("none")
                }
                _ => self.at("<"),
            },
            _ => false,
        }
    }

    /// Reads a type. An op may leave out the name of the first type family of its dialect, as in `<#ptr.generic_space>`.
    #[inline]
    fn type_in(&mut self, op: &OpState) -> Result<Type> {
        if self.at("<") {
            let dialect = self.cx.registry().dialects().find(|dialect| dialect.slot == op.opcode.slot());
            if let Some(family) = dialect.and_then(|dialect| dialect.type_families.first()) {
                return self.type_named(family.name);
            }
        }
        self.ty()
    }

    #[inline]
    fn field(&mut self, placed: Placed, info: &OpInfo, op: &mut OpState) -> Result<()> {
        let (cx, start, name) = (self.cx, self.pos, placed.field.name);
        let bits = match placed.field.kind {
            FieldKind::Flag => 1,
            FieldKind::Symbol => self.symbol_name()?.to_field(),
            FieldKind::Type => self.ty()?.to_field(),
            FieldKind::Enum(names, EnumSpelling::Integer(_) | EnumSpelling::Prefixed(_)) => self.one_of(names)? as u64,
            FieldKind::Flags(names, spelling) => {
                let list = if self.at("<") {
                    self.balanced()?.trim_matches(['<', '>'])
                } else {
                    while self.word().map(|_| self.eat("|") || self.eat(","))? {}
                    self.since(start)
                };
                match (flag_bits(names, list), spelling) {
                    (Some(0), EnumSpelling::Prefixed(prefix)) if info.named_properties.contains(&name) => {
                        op.attrs.set(cx, name, super::parse_attr(cx, &format!("{prefix}none>"))?);
                        0
                    }
                    (Some(bits), _) => bits,
                    (None, _) => bail!(crate::Loc::at(start), "expected flags among `{}`", names.join("`, `")),
                }
            }
            FieldKind::Unsigned | FieldKind::Signed | FieldKind::Align => {
                op.attrs.set(cx, name, cx.int_attr(self.integer()?));
                return Ok(());
            }
            FieldKind::Constant
                if matches!(self.peek(), b'0'..=b'9' | b'-')
                    && let (literal, ty) = self.typed_literal()?
                    && ty.fits_word() =>
            {
                op.results.push(ty);
                literal.bits(ty)?
            }
            kind => {
                self.pos = start;
                let attr = self.attribute()?;
                if matches!(kind, FieldKind::Constant) {
                    op.results.extend(cx.attr_data(attr).ty());
                }
                op.attrs.set(cx, name, attr);
                return Ok(());
            }
        };
        placed.set(&mut op.props, bits);
        Ok(())
    }
}

impl Printer<'_> {
    fn named(&mut self, attr: Option<Attr>, spelling: Spelling) -> &mut Self {
        let Some(attr) = attr else { return self };
        match (spelling, self.cx.attr_data(attr)) {
            (Spelling::Unit, _) => self,
            (Spelling::Int(_), &AttrData::Int { value, .. }) => self.int(value),
            (Spelling::Ints(_), AttrData::IntArray { values, .. }) => {
                self.text("[").list(values, |p, &value| p.int(value)).text("]")
            }
            _ => self.attribute(attr),
        }
    }

    #[inline]
    pub(super) fn formatted(&mut self, format: &Format, info: &OpInfo, op: Op) {
        let body = self.body();
        let (operands, props) = (body.own_operands(op), body.raw_props(op));
        let rest = &operands[info.operands.len()..];
        let is_present = |element: &Element| match *element {
            Element::Field(placed) => placed.get(props) != 0,
            Element::Named(name, _) => body.attr(op, name).is_some(),
            Element::Rest | Element::RestTypes => !rest.is_empty(),
            Element::Results => body.results(op).len() > 0,
            _ => false,
        };
        let mut elements = &format.elements[..];
        while let Some(element) = elements.split_off_first() {
            match *element {
                Element::Literal(text, _) | Element::Mark(text, _) => self.text(text),
                Element::Operand(index) => self.value(operands[index]),
                Element::OperandType(index) => self.ty(body.ty(operands[index])),
                Element::Rest => self.values(rest),
                Element::RestTypes => self.types_of(rest.iter().copied()),
                Element::Result(index) => self.ty(body.ty(body.nth_result(op, index))),
                Element::Results => self.types_of(body.results(op)),
                Element::Signature => self.signature(op),
                Element::Field(placed) => self.field_value(placed.field, placed.get(props), self.first_result_type(op)),
                Element::Named(name, spelling) => self.named(body.attr(op, name), spelling),
                Element::Attrs => self.unspelled(op, format.spelled_bits, &format.spelled_names),
                Element::Successor(index) => self.successor(op, index),
                Element::Region(index) => self.region(body.region(op, index), true),
                Element::Optional(length) => {
                    if !elements[..length].iter().any(is_present) {
                        elements = &elements[length..];
                    }
                    continue;
                }
            };
        }
    }
}
