//! Constants and constant expressions as operands.

use stepwell_dialects::{Emit, PointerType, arith, low_mask, sw, vector};
use stepwell_ir::{Build, Result, Type, Value, bail};

use crate::cursor::unescape;
use crate::locals::Values;
use crate::types::{Member, Ty};
use crate::{Importer, literals};

impl Importer<'_> {
    /// Builds at the start of the function, from where the result reaches every use and every edge.
    pub(crate) fn hoisted<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let first = self.ops.len();
        let result = self.nested(build);
        self.locals.constant_ops.extend(self.ops.drain(first..));
        result
    }

    /// The function's one constant with these bits, of a scalar type that fits a word.
    #[inline(always)]
    pub(crate) fn number(&mut self, ty: Type, bits: u64) -> Result<Value> {
        let bits = bits & low_mask(ty.scalar_bits().unwrap_or(64));
        let known = self.locals.constants.get(&(ty, bits)).copied();
        Ok(known.unwrap_or_else(|| self.new_number(ty, bits)))
    }

    #[inline(never)]
    fn new_number(&mut self, ty: Type, bits: u64) -> Value {
        let op = self.body.create(arith::Constant, &[], &[ty], bits, self.loc);
        self.locals.constant_ops.push(op);
        let value = self.body.result(op);
        self.locals.constants.insert((ty, bits), value);
        value
    }

    #[inline(never)]
    pub(crate) fn constant(&mut self, ty: Type) -> Result<Value> {
        if ty.fits_word()
            && let Some(bits) = literals::scalar(&mut self.cursor, ty)
        {
            return self.number(ty, bits);
        }
        let known = self.locals.expressions.read(&mut self.cursor, |value| self.body.ty(value) == ty);
        known.map_or_else(|| self.new_constant(ty), Ok)
    }

    #[inline(never)]
    fn new_constant(&mut self, ty: Type) -> Result<Value> {
        let start = self.cursor;
        let value = self.hoisted(|this| this.compound_constant(ty))?;
        if self.ty(value) != ty {
            bail!(start.loc(), "this constant has another type than the one written before it");
        }
        self.locals.expressions.keep(start.offset(), &self.cursor, value);
        Ok(value)
    }

    fn compound_constant(&mut self, ty: Type) -> Result<Value> {
        let start = self.cursor;
        match (self.cursor.word(), start.peek()) {
            ("poison" | "undef", _) => Ok(self.poison(ty)),
            ("null" | "zeroinitializer", _) => self.zero(ty),
            ("splat", _) if ty.is_vector() => {
                let lane = self.in_parens(Self::typed_operand)?;
                Ok(self.build_as(
                    self.ty(lane).element().vector(ty.lanes().unwrap_or(1)),
                    vector::Broadcast { value: lane },
                ))
            }
            ("dso_local_equivalent" | "no_cfi", _) => self.global_address(),
            (_, b'@') => self.global_address(),
            (_, b'<') if ty.is_vector() => {
                let mut lanes = Values::new();
                self.cursor.advance(1);
                self.list(b'>', |this| this.typed_operand().map(|lane| lanes.push(lane)))?;
                Ok(self.emit(vector::FromElements, &lanes, ty, 0))
            }
            (word, _) if let Some(value) = literals::wide_int(word).filter(|_| ty.is_int()) => {
                Ok(self.wide_int(ty, &value))
            }
            (word, _) => match self.expression(word, true)? {
                Some(value) => Ok(value),
                None => Err(start.expected("a value of the type written before it")),
            },
        }
    }

    pub(crate) fn in_parens<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.expect(b'(')?;
        let result = read(self)?;
        self.cursor.expect(b')').map(|()| result)
    }

    fn zero(&mut self, ty: Type) -> Result<Value> {
        let lane = match ty.element().space() {
            Some(space) => {
                let address = self.int(self.layout.address_type(space), 0);
                self.build_as(space.pointer(), sw::IntToPtr { address })
            }
            None if ty.element().fits_word() => self.number(ty.element(), 0)?,
            None => self.int(ty.element(), 0),
        };
        Ok(self.convert(vector::Broadcast, lane, ty))
    }

    pub(crate) fn aggregate_constant(&mut self, ty: Ty) -> Result<Values> {
        let leaves = self.leaves(ty)?;
        self.hoisted(|this| {
            match this.cursor.keyword(|word| matches!(word, "poison" | "undef" | "zeroinitializer").then_some(word)) {
                Some("zeroinitializer") => leaves.iter().map(|leaf| this.zero(leaf.0)).collect(),
                Some(_) => Ok(leaves.iter().map(|leaf| this.poison(leaf.0)).collect()),
                None if this.cursor.peek() == b'c' => {
                    this.byte_string(ty)?.iter().map(|&byte| this.number(Type::I8, byte.into())).collect()
                }
                None => {
                    let mut values = Values::new();
                    this.members(ty, |this, member| this.operands(member.ty).map(|more| values.extend(more)))?;
                    Ok(values)
                }
            }
        })
    }

    /// Reads `c"..."`, the value of an array of bytes.
    pub(crate) fn byte_string(&mut self, ty: Ty) -> Result<Vec<u8>> {
        let loc = self.cursor.loc();
        self.cursor.expect_word("c")?;
        let bytes = unescape(self.cursor.string()?).into_owned();
        if self.element_of(ty) != Some(Ty::Value(Type::I8)) || self.size_of(ty) != bytes.len() as u64 {
            bail!(loc, "this string of {} bytes has another type than the one written before it", bytes.len());
        }
        Ok(bytes)
    }

    /// Reads the brackets and the member types of a struct or array constant, and has `read` read each value.
    pub(crate) fn members(&mut self, ty: Ty, mut read: impl FnMut(&mut Self, Member) -> Result<()>) -> Result<()> {
        let is_packed = self.cursor.eat(b'<');
        let close = if self.cursor.eat(b'[') { b']' } else { self.cursor.expect(b'{').map(|()| b'}')? };
        let mut count = 0;
        self.list(close, |this| {
            let (loc, written) = (this.cursor.loc(), this.parse_type()?);
            let Some(member) = this.member(ty, count).filter(|member| member.ty == written) else {
                bail!(loc, "the aggregate's type has no such member");
            };
            count += 1;
            this.nested(|this| read(this, member))
        })?;
        if self.member(ty, count).is_some() {
            bail!(self.cursor.loc(), "the constant before this has too few members");
        }
        if is_packed { self.cursor.expect(b'>') } else { Ok(()) }
    }
}
