//! Packed properties as text: from attributes into bits, and from bits into the output.

use super::{OpState, Printer};
use crate::{
    Align, Attr, AttrData, Context, EnumSpelling, Field, FieldKind, FieldValue, Ident, OpInfo, Result, Type, bail,
    sign_extend,
};

/// A field with its place in the packed properties.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub field: &'static Field,
    shift: u32,
}

impl Placed {
    pub(super) fn all(info: &OpInfo) -> impl Iterator<Item = Self> + use<> {
        info.fields
            .iter()
            .scan(0, |next, field| Some(Self { field, shift: std::mem::replace(next, *next + field.bits) }))
    }

    #[inline]
    pub(super) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.field.bits) << self.shift
    }

    #[inline]
    pub(super) fn get(self, props: u64) -> u64 {
        (props & self.mask()) >> self.shift
    }

    #[inline]
    pub(super) fn set(self, props: &mut u64, bits: u64) {
        *props = *props & !self.mask() | bits << self.shift & self.mask();
    }

    /// Whether upstream's reader insists on the property even at its default.
    pub(super) fn is_required(self) -> bool {
        use FieldKind::*;
        let is_required = match self.field.kind {
            Enum(_, spelling) => !matches!(spelling, EnumSpelling::String),
            kind => matches!(kind, Unsigned | Signed | Type | Position | Constant),
        };
        is_required && !self.field.name.contains('.')
    }
}

/// The bits of flags in a list such as `nsw, nuw`. MLIR writes `fast` for all.
pub(super) fn flag_bits(names: &[&str], list: &str) -> Option<u64> {
    let bit = |name| match names.iter().position(|known| *known == name) {
        Some(index) => Some(1 << index),
        None if name == "fast" && names.contains(&"nnan") => Some((1 << names.len()) - 1),
        None => (name == "none").then_some(0),
    };
    list.split([',', '|']).try_fold(0, |bits, name| Some(bits | bit(name.trim())?))
}

/// The bits of a field for an attribute. `result` is the type of the op's first result.
fn encode(cx: &Context, field: &Field, attr: Attr, result: Option<Type>) -> Option<u64> {
    let data = cx.attr_data(attr);
    let spelled = |spelling| match (spelling, data) {
        (EnumSpelling::Prefixed(prefix), AttrData::Opaque { text, .. }) => text.strip_prefix(prefix)?.strip_suffix('>'),
        (EnumSpelling::String, _) => cx.as_str(attr),
        _ => None,
    };
    let bits = match (field.kind, data) {
        (FieldKind::Flag, AttrData::Unit) => 1,
        (FieldKind::Flag, &AttrData::Int { ty: Type::I1, value }) => u64::from(value != 0),
        (FieldKind::Unsigned | FieldKind::Flags(_, EnumSpelling::Integer(_)), &AttrData::Int { value, .. }) => {
            value as u64
        }
        (FieldKind::Signed, &AttrData::Int { value, .. }) => {
            return (sign_extend(value as u64, field.bits) == value).then_some(value as u64);
        }
        (FieldKind::Align, AttrData::Array(items)) => match **items {
            [] => 0,
            [bytes] => encode(cx, field, bytes, result)?,
            _ => return None,
        },
        (FieldKind::Align, &AttrData::Int { value, .. }) => Some(Align::new(value as u64)?).to_field(),
        (FieldKind::Enum(names, EnumSpelling::Integer(_)), &AttrData::Int { value, .. }) => {
            Some(value as u64).filter(|&index| index < names.len() as u64)?
        }
        (FieldKind::Enum(names, spelling), _) => {
            let name = spelled(spelling)?.trim();
            names.iter().position(|known| *known == name)? as u64
        }
        (FieldKind::Flags(names, spelling), _) => flag_bits(names, spelled(spelling)?)?,
        (FieldKind::Attr, _) => Some(attr).to_field(),
        (FieldKind::Text, _) => Some(cx.ident(cx.as_str(attr)?)).to_field(),
        (FieldKind::Symbol, _) => cx.as_symbol(attr)?.to_field(),
        (FieldKind::Type, AttrData::Type(ty)) => ty.to_field(),
        (FieldKind::Position, AttrData::IntArray { values, .. }) if values.len() == 1 => values[0] as u64,
        (FieldKind::Constant, _) => {
            let ty = result.filter(|&ty| data.ty() == Some(ty))?;
            match *data {
                _ if !ty.fits_word() => Some(attr).to_field(),
                AttrData::Int { value, .. } => value as u64 & u64::MAX >> (64 - ty.scalar_bits()?),
                AttrData::Float { bits, .. } => bits,
                _ => return None,
            }
        }
        _ => return None,
    };
    (bits.unbounded_shr(field.bits) == 0).then_some(bits)
}

impl OpState {
    /// Moves the attributes that name fields into the packed properties.
    pub(super) fn pack_fields(&mut self, cx: &Context, info: &OpInfo) -> Result<()> {
        for placed in Placed::all(info) {
            let Field { name, kind, .. } = *placed.field;
            let Some(attr) = self.attrs.get(cx, name) else { continue };
            match encode(cx, placed.field, attr, self.results.first().copied()) {
                Some(0) if info.named_properties.contains(&name) => {}
                Some(bits) => {
                    placed.set(&mut self.props, bits);
                    self.attrs.remove(cx, name);
                }
                // Upstream allows more positions and more scopes than we pack.
                None if matches!(kind, FieldKind::Position) || info.named_properties.contains(&name) => {}
                None => {
                    let value = super::attr_to_string(cx, attr);
                    bail!(self.loc, "`{value}` is not a valid `{name}` for this `{}`", info.name)
                }
            }
        }
        Ok(())
    }

    /// Fails if the generic form left out a property that has no default.
    pub(super) fn require_fields(&self, cx: &Context, info: &OpInfo) -> Result<()> {
        let has_no_default = |field: &&Field| {
            matches!(field.kind, FieldKind::Constant | FieldKind::Symbol | FieldKind::Position)
                || field.name == "predicate"
        };
        let is_checked = !info.traits.contains(crate::Traits::MACHINE);
        match info.fields.iter().filter(has_no_default).find(|field| is_checked && !self.attrs.has(cx, field.name)) {
            Some(field) => bail!(self.loc, "`{}` needs the property `{}`", info.name, field.name),
            None => Ok(()),
        }
    }
}

impl Printer<'_> {
    /// Prints `key = value`, or the key alone for a flag.
    pub(super) fn field_entry(&mut self, field: &Field, bits: u64, result: Type) -> &mut Self {
        self.key(field.name);
        if matches!(field.kind, FieldKind::Flag) {
            return self;
        }
        self.text(" = ");
        match field.kind {
            FieldKind::Enum(_, spelling) | FieldKind::Flags(_, spelling) => match spelling {
                EnumSpelling::Integer(ty) => self.int(bits).text(" : ").ty(ty),
                EnumSpelling::String => self.text("\"").case_names(field.kind, bits).text("\""),
                EnumSpelling::Prefixed(prefix) => self.text(prefix).case_names(field.kind, bits).text(">"),
            },
            // Upstream spells an optional property as a list of one or none.
            FieldKind::Align => self.text("[").field_value(field, bits, result).text("]"),
            _ => self.field_value(field, bits, result),
        }
    }

    fn case_names(&mut self, kind: FieldKind, bits: u64) -> &mut Self {
        match kind {
            FieldKind::Enum(names, _) => self.text(names.get(bits as usize).unwrap_or(&names[0])),
            FieldKind::Flags(names, _) if bits != 0 => {
                let separator = if self.out.ends_with('<') { ", " } else { "|" };
                let set: Vec<_> = (0..names.len()).filter(|bit| bits >> bit & 1 != 0).map(|bit| names[bit]).collect();
                self.text(&set.join(separator))
            }
            _ => self.text("none"),
        }
    }

    /// Prints the value of a field as a custom form has it.
    #[inline]
    pub(super) fn field_value(&mut self, field: &Field, bits: u64, result: Type) -> &mut Self {
        let cx = self.cx;
        match field.kind {
            FieldKind::Flag => self,
            FieldKind::Unsigned => self.int(bits as i64),
            FieldKind::Signed => self.int(sign_extend(bits, field.bits)),
            FieldKind::Align => self.int(Option::<Align>::from_field(bits).map_or(0, Align::bytes)),
            FieldKind::Enum(_, EnumSpelling::String) => self.text("\"").case_names(field.kind, bits).text("\""),
            FieldKind::Enum(..) => self.case_names(field.kind, bits),
            FieldKind::Flags(_, EnumSpelling::Integer(_)) => self.case_names(field.kind, bits),
            FieldKind::Flags(..) => self.text("<").case_names(field.kind, bits).text(">"),
            FieldKind::Text => self.string(Option::<Ident>::from_field(bits).map_or("", |text| cx.str(text))),
            FieldKind::Symbol => self.symbol_name(cx.str(Ident::from_field(bits))),
            FieldKind::Type => self.ty(Type::from_field(bits)),
            FieldKind::Position => self.text("array<i64: ").int(bits).text(">"),
            FieldKind::Constant if result.fits_word() => self.typed_number(result, bits),
            FieldKind::Attr | FieldKind::Constant => match Option::<Attr>::from_field(bits) {
                Some(attr) => self.attribute(attr),
                None => self.text("unit"),
            },
        }
    }
}
