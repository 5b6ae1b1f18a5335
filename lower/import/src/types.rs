//! LLVM's types, and the layout of its aggregates.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use stepwell_dialects::Space;
use stepwell_ir::{Align, Diagnostic, Result, Type, bail, limits};

use crate::Importer;
use crate::recent::Recent;

/// An LLVM type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Ty {
    Void,
    /// A number, a pointer or a vector: what one SSA value holds.
    Value(Type),
    /// An index in [`Types::aggregates`].
    Aggregate(u32),
    /// `metadata`, `label`, `token` or an opaque struct. It has no values that we keep.
    Unsized,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Shape {
    Struct { fields: Box<[Ty]>, is_packed: bool },
    Array { element: Ty, length: u64 },
}

/// A member of an aggregate.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// How many scalars come before it.
    pub first_leaf: u64,
}

struct Aggregate {
    shape: Shape,
    /// The fields of a struct.
    members: Vec<Member>,
    size: u64,
    align: Align,
    leaves: u64,
    depth: usize,
}

#[derive(Default)]
pub struct Types<'a> {
    aggregates: Vec<Aggregate>,
    by_shape: FxHashMap<Shape, u32>,
    named: FxHashMap<&'a str, Ty>,
    /// Triton repeats a struct of hundreds of fields on as many lines in a row.
    literals: Recent<'a, Ty>,
}

/// The scalars of a type, each with its byte offset.
pub type Leaves = SmallVec<[(Type, u64); 4]>;

impl<'a> Importer<'a> {
    /// Reads a type. A function type's parameters are left for the caller.
    #[inline(always)]
    pub(crate) fn parse_type(&mut self) -> Result<Ty> {
        self.common_type().map_or_else(|| self.any_type(), |ty| Ok(Ty::Value(ty)))
    }

    /// Reads a type that most instructions have, if it is spelled as LLVM prints it.
    #[inline(never)]
    fn common_type(&mut self) -> Option<Type> {
        let bytes = self.cursor.window::<20>()?;
        let (length, ty) = match bytes {
            [b'i', b'3', b'2', ..] => (3, Type::I32),
            [b'i', b'6', b'4', ..] => (3, Type::I64),
            [b'i', b'1', b'6', ..] => (3, Type::I16),
            [b'i', b'1', ..] => (2, Type::I1),
            [b'i', b'8', ..] => (2, Type::I8),
            [b'f', ..] if bytes.starts_with(b"float") => (5, Type::F32),
            [b'd', ..] if bytes.starts_with(b"double") => (6, Type::F64),
            [b'h', ..] if bytes.starts_with(b"half") => (4, Type::F16),
            [b'p', .., space @ b'0'..=b'9', b')', _, _, _, _] if bytes.starts_with(b"ptr addrspace(") => {
                (16, Space((space - b'0').into()).pointer())
            }
            [b'p', b't', b'r', ..] => (3, Space::GENERIC.pointer()),
            _ => return None,
        };
        // The old pointer syntax goes on with `*`, `(` or `addrspace`.
        let length = match bytes[length..] {
            [b' ', b'%' | b'-' | b'0'..=b'9' | b'@' | b'[' | b'b'..=b'z', ..] => length + 1,
            [b',' | b'>' | b']' | b')', ..] => length,
            [b'\n', b' ', b' ', b'%', ..] => length + 3,
            _ => return None,
        };
        self.cursor.advance_exactly(length);
        Some(ty)
    }

    fn any_type(&mut self) -> Result<Ty> {
        let ty = self.base_type()?;
        if matches!(self.cursor.peek(), b'*' | b'a' | b'(') { self.typed_pointers(ty) } else { Ok(ty) }
    }

    /// Reads a type that one SSA value holds.
    #[inline(always)]
    pub(crate) fn value_type(&mut self) -> Result<Type> {
        self.common_type().map_or_else(|| self.any_value_type(), Ok)
    }

    fn any_value_type(&mut self) -> Result<Type> {
        let loc = self.cursor.loc();
        match self.any_type()? {
            Ty::Value(ty) => Ok(ty),
            _ => bail!(loc, "expected a number, pointer or vector type"),
        }
    }

    /// Reads a type that has a size in memory.
    pub(crate) fn sized_type(&mut self) -> Result<Ty> {
        let loc = self.cursor.loc();
        match self.parse_type()? {
            Ty::Void | Ty::Unsized => bail!(loc, "this type has no size"),
            ty => Ok(ty),
        }
    }

    /// Reads the `*`s of the old pointer syntax.
    fn typed_pointers(&mut self, mut ty: Ty) -> Result<Ty> {
        loop {
            let before = self.cursor;
            if self.cursor.peek() == b'(' {
                self.cursor.skip_brackets()?;
            }
            let space = self.address_space()?;
            if !self.cursor.eat(b'*') {
                self.cursor = before;
                return Ok(ty);
            }
            ty = Ty::Value(space.unwrap_or(Space::GENERIC).pointer());
        }
    }

    /// Reads `addrspace(N)`, if it is there.
    #[inline]
    pub(crate) fn address_space(&mut self) -> Result<Option<Space>> {
        let loc = self.cursor.loc();
        if !self.cursor.eat_word("addrspace") {
            return Ok(None);
        }
        match self.cursor.number_in_parens::<u32>()? {
            number if number <= Space::MAX.0.into() => Ok(Some(Space(number as u16))),
            number => bail!(loc, "address space {number} is past the limit of {}", Space::MAX.0),
        }
    }

    fn base_type(&mut self) -> Result<Ty> {
        if matches!(self.cursor.peek(), b'%' | b'{' | b'[' | b'<') {
            return self
                .types
                .literals
                .read(&mut self.cursor, |_| true)
                .map_or_else(|| self.nested(Self::compound_type), Ok);
        }
        let start = self.cursor;
        Ok(Ty::Value(match self.cursor.word() {
            "ptr" => self.address_space()?.unwrap_or(Space::GENERIC).pointer(),
            "float" => Type::F32,
            "double" => Type::F64,
            "half" => Type::F16,
            "bfloat" => Type::BF16,
            "void" => return Ok(Ty::Void),
            "metadata" | "label" | "token" | "opaque" => return Ok(Ty::Unsized),

            word @ ("fp128" | "x86_fp80" | "ppc_fp128" | "x86_amx" | "target") => {
                bail!(start.loc(), "the type `{word}` is not supported")
            }
            word => match word.strip_prefix('i').and_then(|bits| bits.parse::<u64>().ok()) {
                Some(bits) if (1..=limits::INT_BITS.into()).contains(&bits) => Type::int(bits as u32),
                Some(_) => bail!(start.loc(), "an integer must have 1 to {} bits", limits::INT_BITS),
                None => return Err(start.expected("a type")),
            },
        }))
    }

    fn compound_type(&mut self) -> Result<Ty> {
        let start = self.cursor;
        let shape = match self.cursor.peek() {
            b'%' => return self.named_type(),
            b'{' => self.struct_shape(false)?,
            b'[' => {
                let (length, element) = self.repeated(b']')?;
                Shape::Array { element, length }
            }
            b'<' if self.outline.cursor(start.offset() + 1).peek() == b'{' => {
                self.cursor.advance(1);
                let shape = self.struct_shape(true)?;
                self.cursor.expect(b'>').map(|()| shape)?
            }
            b'<' => match self.repeated(b'>')? {
                (lanes, Ty::Value(element))
                    if !element.is_vector() && (1..=limits::VECTOR_LANES.into()).contains(&lanes) =>
                {
                    self.types.literals.keep(start.offset(), &self.cursor, Ty::Value(element.vector(lanes as u32)));
                    return Ok(Ty::Value(element.vector(lanes as u32)));
                }
                _ => {
                    bail!(start.loc(), "a vector must have 1 to {} lanes of numbers or pointers", limits::VECTOR_LANES)
                }
            },
            _ => return Err(start.expected("a type")),
        };
        let ty = self.aggregate(shape).map_err(|message| Diagnostic::new(start.loc(), message))?;
        // It may have a size once a named type in it has been read to its end.
        if ty != Ty::Unsized {
            self.types.literals.keep(start.offset(), &self.cursor, ty);
        }
        Ok(ty)
    }

    /// `[N x T]` or `<N x T>`.
    fn repeated(&mut self, close: u8) -> Result<(u64, Ty)> {
        self.cursor.advance(1);
        let count = self.cursor.number()?;
        self.cursor.expect_word("x")?;
        let element = self.parse_type()?;
        self.cursor.expect(close).map(|()| (count, element))
    }

    fn struct_shape(&mut self, is_packed: bool) -> Result<Shape> {
        let mut fields = Vec::new();
        self.cursor.expect(b'{')?;
        self.list(b'}', |this| this.parse_type().map(|field| fields.push(field)))?;
        Ok(Shape::Struct { fields: fields.into(), is_packed })
    }

    fn named_type(&mut self) -> Result<Ty> {
        let loc = self.cursor.loc();
        let name = self.cursor.name(b'%')?;
        if let Some(&ty) = self.types.named.get(name) {
            return Ok(ty);
        }
        let Some(&offset) = self.outline.types.get(name) else { bail!(loc, "the type `%{name}` is not defined") };
        // A typed pointer may lead back here, and needs nothing of what it points to.
        self.types.named.insert(name, Ty::Unsized);
        let ty = self.at(offset, |this| this.cursor.expect_word("type").and_then(|()| this.parse_type()))?;
        self.types.named.insert(name, ty);
        Ok(ty)
    }

    fn aggregate(&mut self, shape: Shape) -> Result<Ty, String> {
        if let Some(&index) = self.types.by_shape.get(&shape) {
            return Ok(Ty::Aggregate(index));
        }
        let (parts, count, is_packed) = match &shape {
            Shape::Struct { fields, is_packed } => (&fields[..], 1, *is_packed),
            Shape::Array { element, length } => (std::slice::from_ref(element), *length, false),
        };
        if parts.iter().any(|part| matches!(part, Ty::Void | Ty::Unsized)) {
            return Ok(Ty::Unsized);
        }
        let (mut members, mut size, mut align, mut leaves, mut depth) = (Vec::new(), 0u64, Align::BYTE, 0u64, 0);
        let too_large = || "this type is larger than any memory".to_owned();
        for &ty in parts {
            let part_align = if is_packed { Align::BYTE } else { self.align_of(ty) };
            let offset = size.checked_next_multiple_of(part_align.bytes()).ok_or_else(too_large)?;
            members.push(Member { ty, offset, first_leaf: leaves });
            size = offset.checked_add(self.size_of(ty)).ok_or_else(too_large)?;
            (align, leaves) = (align.max(part_align), leaves.saturating_add(self.leaf_count(ty)));
            depth = depth.max(self.info(ty).map_or(0, |inner| inner.depth) + 1);
        }
        if depth > limits::NESTING {
            return Err(format!("this type is nested more than {} deep", limits::NESTING));
        }
        let size = size
            .checked_next_multiple_of(align.bytes())
            .and_then(|size| size.checked_mul(count))
            .ok_or_else(too_large)?;
        let index = self.types.aggregates.len() as u32;
        self.types.by_shape.insert(shape.clone(), index);
        self.types.aggregates.push(Aggregate {
            shape,
            members,
            size,
            align,
            leaves: leaves.saturating_mul(count),
            depth,
        });
        Ok(Ty::Aggregate(index))
    }

    fn info(&self, ty: Ty) -> Option<&Aggregate> {
        if let Ty::Aggregate(index) = ty { Some(&self.types.aggregates[index as usize]) } else { None }
    }

    /// The distance between the elements of an array of `ty`.
    #[inline(always)]
    pub(crate) fn size_of(&self, ty: Ty) -> u64 {
        if let Ty::Value(ty) = ty { self.layout.stride(ty) } else { self.info(ty).map_or(0, |info| info.size) }
    }

    pub(crate) fn align_of(&self, ty: Ty) -> Align {
        if let Ty::Value(ty) = ty {
            self.layout.align(ty)
        } else {
            self.info(ty).map_or(Align::BYTE, |info| info.align)
        }
    }

    pub(crate) fn leaf_count(&self, ty: Ty) -> u64 {
        if let Ty::Value(_) = ty { 1 } else { self.info(ty).map_or(0, |info| info.leaves) }
    }

    /// The element of an array or a vector.
    pub(crate) fn element_of(&self, ty: Ty) -> Option<Ty> {
        match (ty, self.info(ty).map(|info| &info.shape)) {
            (Ty::Value(vector), _) if vector.is_vector() => Some(Ty::Value(vector.element())),
            (_, Some(Shape::Array { element, .. })) => Some(*element),
            _ => None,
        }
    }

    /// The field or element at `index` of an aggregate.
    pub(crate) fn member(&self, ty: Ty, index: u64) -> Option<Member> {
        let info = self.info(ty)?;
        match info.shape {
            Shape::Struct { .. } => info.members.get(index as usize).copied(),
            Shape::Array { element, length } => (index < length).then(|| Member {
                ty: element,
                offset: index * self.size_of(element),
                first_leaf: index.saturating_mul(self.leaf_count(element)),
            }),
        }
    }

    /// The scalars that a value of `ty` is split into.
    pub(crate) fn leaves(&self, ty: Ty) -> Result<Leaves> {
        if self.leaf_count(ty) > limits::RESULTS as u64 {
            bail!(self.loc, "an aggregate value may have at most {} scalars", limits::RESULTS);
        }
        let mut leaves = Leaves::new();
        self.collect_leaves(ty, 0, &mut leaves);
        Ok(leaves)
    }

    /// The types of [`Importer::leaves`].
    #[inline(always)]
    pub(crate) fn leaf_types(&self, ty: Ty) -> Result<SmallVec<[Type; 4]>> {
        Ok(match ty {
            Ty::Value(ty) => smallvec![ty],
            _ => self.leaves(ty)?.iter().map(|leaf| leaf.0).collect(),
        })
    }

    fn collect_leaves(&self, ty: Ty, offset: u64, leaves: &mut Leaves) {
        match ty {
            Ty::Value(ty) => leaves.push((ty, offset)),
            _ if self.leaf_count(ty) == 0 => {}
            _ => (0..)
                .map_while(|index| self.member(ty, index))
                .for_each(|member| self.collect_leaves(member.ty, offset + member.offset, leaves)),
        }
    }
}

impl Importer<'_> {
    /// The type `{ first, second }`.
    pub(crate) fn pair_type(&mut self, first: Type, second: Type) -> Result<Ty> {
        let shape = Shape::Struct { fields: [Ty::Value(first), Ty::Value(second)].into(), is_packed: false };
        self.aggregate(shape).map_err(|message| Diagnostic::new(self.loc, message))
    }
}
