//! Instructions that compute a value from their operands. Most can be constant expressions too.

use smallvec::smallvec;
use stepwell_dialects::arith::{self, Accuracy, Fast, FloatCompare, FloatPredicate, IntPredicate, Wrap};
use stepwell_dialects::{Constants, Emit, PointerType, sw, vector};
use stepwell_ir::{Build, Opcode, Props, Result, Type, Value, bail};

use crate::Importer;
use crate::locals::{Name, Values};
use crate::types::Ty;

/// The keywords that may follow an instruction's name.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub wrap: Wrap,
    pub fast: Fast,
    /// `exact`, `disjoint` or `nneg`: each is the one property of its ops.
    pub promise: bool,
    pub inbounds: bool,
    pub nusw: bool,
}

#[inline(always)]
fn binary_opcode(word: &str) -> Option<Opcode> {
    Some(match word {
        "add" => arith::AddI,
        "sub" => arith::SubI,
        "mul" => arith::MulI,
        "shl" => arith::ShLI,
        "and" => arith::AndI,
        "or" => arith::OrI,
        "xor" => arith::XOrI,
        "lshr" => arith::ShRUI,
        "ashr" => arith::ShRSI,
        "udiv" => arith::DivUI,
        "sdiv" => arith::DivSI,
        "urem" => arith::RemUI,
        "srem" => arith::RemSI,
        "fadd" => arith::AddF,
        "fsub" => arith::SubF,
        "fmul" => arith::MulF,
        "fdiv" => arith::DivF,
        "frem" => arith::RemF,
        _ => return None,
    })
}

#[inline(always)]
fn cast_opcode(word: &str) -> Option<Opcode> {
    Some(match word {
        "zext" => arith::ExtUI,
        "sext" => arith::ExtSI,
        "trunc" => arith::TruncI,
        "fpext" => arith::ExtF,
        "fptrunc" => arith::TruncF,
        "uitofp" => arith::UIToFP,
        "sitofp" => arith::SIToFP,
        "fptoui" => arith::FPToUI,
        "fptosi" => arith::FPToSI,
        "bitcast" => arith::Bitcast,
        "ptrtoint" | "ptrtoaddr" => sw::PtrToInt,
        "inttoptr" => sw::IntToPtr,
        "addrspacecast" => sw::SpaceCast,
        _ => return None,
    })
}

impl Flags {
    fn props_of(self, opcode: Opcode) -> u64 {
        match opcode {
            arith::AddI | arith::SubI | arith::MulI | arith::ShLI | arith::TruncI => self.wrap.bits().into(),
            arith::OrI | arith::ShRUI | arith::ShRSI | arith::DivUI | arith::DivSI | arith::ExtUI | arith::UIToFP => {
                self.promise.into()
            }
            arith::AddF
            | arith::SubF
            | arith::MulF
            | arith::DivF
            | arith::RemF
            | arith::NegF
            | arith::ExtF
            | arith::TruncF => self.fast.bits().into(),
            _ => 0,
        }
    }
}

impl<'a> Importer<'a> {
    /// Reads one instruction, and says whether it ended the block.
    #[inline(always)]
    pub(crate) fn instruction(&mut self) -> Result<bool> {
        self.loc = self.cursor.loc();
        let first_op = self.ops.len();
        let name = match self.cursor.peek() {
            b'%' => Some(Name::read(&mut self.cursor).and_then(|name| self.cursor.expect(b'=').map(|()| name))?),
            b'#' => return self.cursor.name(b'#').and_then(|_| self.skip_arguments()).map(|()| false),
            _ => None,
        };
        let (start, word) = (self.cursor.offset(), self.cursor.short_word());
        let mut is_terminator = false;
        if let Some(value) = self.expression(word, false)? {
            self.define_value(name, value)?;
        } else if let Some((ty, values)) = self.statement(word)? {
            match (ty, &values[..]) {
                (Ty::Void, _) => {}
                (Ty::Value(_), &[value]) => self.define_value(name, value)?,
                _ => self.define(name, ty, &values)?,
            }
        } else if self.terminator(word)? {
            is_terminator = true;
        } else {
            return Err(self.outline.cursor(start).expected("an instruction that GPUs support"));
        }
        if self.cursor.peek() == b',' {
            self.trailer()?;
        }
        if let Some(position) = self.metadata.position.take() {
            let loc = self.cx.positioned(position, self.loc);
            self.ops[first_op..].iter().for_each(|&op| self.body.set_loc(op, loc));
        }
        Ok(is_terminator)
    }

    pub(crate) fn skip_arguments(&mut self) -> Result<()> {
        if self.cursor.peek() == b'(' { self.cursor.skip_brackets() } else { Ok(()) }
    }

    /// Whether a common type starts here, so that no flag or attribute does.
    #[inline(always)]
    pub(crate) fn is_at_type(&self) -> bool {
        matches!(
            self.cursor.window(),
            Some([b'i', b'1'..=b'9', _] | b"flo" | b"dou" | b"hal" | b"ptr" | b"voi" | [b'<' | b'[' | b'{' | b'%', ..])
        )
    }

    #[inline(always)]
    pub(crate) fn flags(&mut self) -> Result<Flags> {
        if self.is_at_type() { Ok(Flags::default()) } else { self.flag_words() }
    }

    fn flag_words(&mut self) -> Result<Flags> {
        let mut flags = Flags::default();
        while !self.is_at_type() {
            let word = match self.cursor.window::<9>() {
                Some([b'n', b's', b'w', b' ', ..]) => "nsw",
                Some([b'n', b'u', b'w', b' ', ..]) => "nuw",
                Some(b"inbounds ") => "inbounds",
                Some(b"contract ") => "contract",
                _ => self.cursor.peek_word(),
            };
            match word {
                "nsw" => flags.wrap |= Wrap::NSW,
                "nuw" => flags.wrap |= Wrap::NUW,
                "exact" | "disjoint" | "nneg" => flags.promise = true,
                "inbounds" => flags.inbounds = true,
                "nusw" => flags.nusw = true,
                "contract" => flags.fast |= Fast::CONTRACT,
                "reassoc" => flags.fast |= Fast::REASSOC,
                "nnan" => flags.fast |= Fast::NNAN,
                "ninf" => flags.fast |= Fast::NINF,
                "nsz" => flags.fast |= Fast::NSZ,
                "arcp" => flags.fast |= Fast::ARCP,
                "afn" => flags.fast |= Fast::AFN,
                "fast" => flags.fast = Fast::all(),
                "samesign" | "inrange" => {}
                _ => break,
            }
            self.cursor.advance(word.len());
            if word == "inrange" {
                self.skip_arguments()?;
            }
        }
        Ok(flags)
    }

    /// Reads what follows the name of an instruction with one plain result; `None` if `word` names no such one.
    #[inline(always)]
    pub(crate) fn expression(&mut self, word: &str, is_constant: bool) -> Result<Option<Value>> {
        let value = if let Some(opcode) = binary_opcode(word) {
            let flags = self.flags()?;
            let (lhs, rhs) = self.operand_pair(is_constant)?;
            let props = match opcode {
                arith::DivF => Accuracy { fast: flags.fast, half_ulps: self.trailer()?.half_ulps }.pack(),
                _ => flags.props_of(opcode),
            };
            self.emit(opcode, &[lhs, rhs], self.ty(lhs), props)
        } else if let Some(opcode) = cast_opcode(word) {
            let flags = self.flags()?;
            let (value, ty) = self.wrapped(is_constant, |this| {
                let value = this.typed_operand()?;
                this.cursor.expect_word("to")?;
                Ok((value, this.value_type()?))
            })?;
            self.cast(opcode, value, ty, flags.props_of(opcode))?
        } else {
            match word {
                "getelementptr" => {
                    let flags = self.flags()?;
                    self.wrapped(is_constant, |this| this.element_pointer(flags))?
                }
                "icmp" => {
                    self.flags()?;
                    let predicate = self
                        .cursor
                        .keyword(IntPredicate::from_name)
                        .ok_or_else(|| self.cursor.expected("a predicate"))?;
                    let (lhs, rhs) = self.operand_pair(is_constant)?;
                    let (lhs, rhs) = (self.as_integer(lhs), self.as_integer(rhs));
                    self.compare(predicate, lhs, rhs)
                }
                "fcmp" => {
                    let fast = self.flags()?.fast;
                    let predicate = self
                        .cursor
                        .keyword(FloatPredicate::from_name)
                        .ok_or_else(|| self.cursor.expected("a predicate"))?;
                    let (lhs, rhs) = self.operand_pair(is_constant)?;
                    self.build(arith::CmpF { lhs, rhs, compare: FloatCompare { fast, predicate } })
                }
                "fneg" => {
                    let (props, value) = (self.flags()?.props_of(arith::NegF), self.typed_operand()?);
                    self.emit(arith::NegF, &[value], self.ty(value), props)
                }
                "extractelement" => self.wrapped(is_constant, Self::extract_element)?,
                "insertelement" => self.wrapped(is_constant, Self::insert_element)?,
                "shufflevector" => self.wrapped(is_constant, Self::shuffle)?,
                _ => return Ok(None),
            }
        };
        Ok(Some(value))
    }

    /// A constant expression has its operands in parentheses.
    #[inline(always)]
    fn wrapped<T>(&mut self, is_constant: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if is_constant {
            self.cursor.expect(b'(')?;
        }
        let result = read(self)?;
        if is_constant {
            self.cursor.expect(b')')?;
        }
        Ok(result)
    }

    #[inline(always)]
    fn operand_pair(&mut self, is_constant: bool) -> Result<(Value, Value)> {
        self.wrapped(is_constant, |this| {
            let lhs = this.typed_operand()?;
            this.cursor.expect(b',')?;
            Ok((lhs, if is_constant { this.typed_operand()? } else { this.operand(this.ty(lhs))? }))
        })
    }

    /// The address of a pointer; any other value as it is.
    pub(crate) fn as_integer(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        ty.element()
            .space()
            .map_or(value, |space| self.convert(sw::PtrToInt, value, ty.with_element(self.layout.address_type(space))))
    }

    fn cast(&mut self, opcode: Opcode, value: Value, ty: Type, props: u64) -> Result<Value> {
        let (from, to) = (self.ty(value).element(), ty.element());
        Ok(match (opcode, from.space(), to.space()) {
            (sw::PtrToInt, Some(_), None) if to.is_int() => {
                let address = self.as_integer(value);
                self.resize(address, ty, false)
            }
            (sw::IntToPtr, None, Some(space)) if from.is_int() => {
                let address = self.resize(value, ty.with_element(self.layout.address_type(space)), false);
                self.convert(sw::IntToPtr, address, ty)
            }
            (arith::Bitcast, None, None) if self.layout.bits(self.ty(value)) == self.layout.bits(ty) => {
                self.bitcast(value, ty)
            }
            (arith::Bitcast, Some(_), _) if from == to => match (self.ty(value).lanes(), ty.lanes()) {
                (Some(1), None) => self.extract(value, 0),
                _ => self.convert(vector::Broadcast, value, ty),
            },
            (sw::PtrToInt | sw::IntToPtr | arith::Bitcast, ..) => {
                bail!(self.loc, "this cast cannot go between these types")
            }
            _ => self.emit(opcode, &[value], ty, props),
        })
    }

    fn vector_operand(&mut self) -> Result<(Value, u32)> {
        let (loc, vector) = (self.cursor.loc(), self.typed_operand()?);
        let Some(lanes) = self.ty(vector).lanes() else { bail!(loc, "expected a vector") };
        Ok((vector, lanes))
    }

    fn extract_element(&mut self) -> Result<Value> {
        let ((vector, lanes), index) = (self.vector_operand()?, self.next_operand()?);
        Ok(match self.body.const_bits(index) {
            Some(lane) if lane < lanes.into() => self.extract(vector, lane as u32),
            _ => self.build(sw::ExtractLane { vector, index }),
        })
    }

    fn insert_element(&mut self) -> Result<Value> {
        let ((vector, lanes), value, index) = (self.vector_operand()?, self.next_operand()?, self.next_operand()?);
        Ok(match self.body.const_bits(index) {
            Some(lane) if lane < lanes.into() => self.insert(vector, lane as u32, value),
            _ => self.build(sw::InsertLane { vector, value, index }),
        })
    }

    fn shuffle(&mut self) -> Result<Value> {
        let ((first, lanes), second) = (self.vector_operand()?, self.next_operand()?);
        self.cursor.expect(b',')?;
        let (loc, (mask, count)) = (self.cursor.loc(), self.vector_operand()?);
        let picks: Values = match self.body.def_op(mask).map(|op| (self.body.opcode(op), self.body.operands(op))) {
            Some((vector::FromElements, picks)) => picks.into(),
            Some((vector::Broadcast, &[pick])) => smallvec![pick],
            _ => smallvec![mask],
        };
        let element = self.ty(first).element();
        let mut elements = Values::new();
        for pick in picks {
            elements.push(match self.body.const_bits(pick) {
                Some(lane) if lane < lanes.into() => self.extract(first, lane as u32),
                Some(lane) if lane < (2 * lanes).into() => self.extract(second, lane as u32 - lanes),
                None if self.body.is_poison(pick) => self.poison(element),
                _ => bail!(loc, "a shuffle's mask must be constant lane numbers"),
            });
        }
        let opcode = if elements.len() == count as usize { vector::FromElements } else { vector::Broadcast };
        Ok(self.emit(opcode, &elements, element.vector(count), 0))
    }

    /// Reads what follows the name of any other instruction that does not end a block.
    #[inline(never)]
    fn statement(&mut self, word: &str) -> Result<Option<(Ty, Values)>> {
        Ok(Some(match word {
            "load" => self.load_instruction()?,
            "store" => (Ty::Void, self.store_instruction().map(|()| Values::new())?),
            "phi" => self.phi()?,
            "call" => self.call()?,
            "tail" | "musttail" | "notail" => self.cursor.expect_word("call").and_then(|()| self.call())?,
            "select" => {
                self.flags()?;
                let condition = self.typed_operand()?;
                let (ty, if_true) = self.cursor.expect(b',').and_then(|()| self.typed_operands())?;
                let (other, if_false) = self.cursor.expect(b',').and_then(|()| self.typed_operands())?;
                if ty != other {
                    bail!(self.loc, "the two values of a `select` must have one type");
                }
                let mut values = if_true;
                values
                    .iter_mut()
                    .zip(&if_false)
                    .for_each(|(value, &other)| *value = self.select(condition, *value, other));
                (ty, values)
            }
            "freeze" => {
                let (ty, values) = self.typed_operands()?;
                (ty, values.iter().map(|&value| self.build(sw::Freeze { value })).collect())
            }
            "extractvalue" => {
                let ty = self.parse_type()?;
                self.some_operands(ty, |this| this.member_path(ty))?
            }
            "insertvalue" => {
                let (ty, mut values) = self.typed_operands()?;
                let (inserted_ty, inserted) = self.cursor.expect(b',').and_then(|()| self.typed_operands())?;
                match self.member_path(ty)? {
                    (member, leaves) if member == inserted_ty => values[leaves].copy_from_slice(&inserted),
                    _ => bail!(self.loc, "the inserted value does not have the member's type"),
                }
                (ty, values)
            }
            "alloca" => self.alloca().map(|pointer| (Ty::Value(self.ty(pointer)), smallvec![pointer]))?,
            "atomicrmw" => self.atomic_rmw().map(|old| (Ty::Value(self.ty(old)), smallvec![old]))?,
            "cmpxchg" => self.compare_exchange()?,
            "fence" => (Ty::Void, self.fence().map(|()| Values::new())?),
            _ => return Ok(None),
        }))
    }

    pub(crate) fn typed_operands(&mut self) -> Result<(Ty, Values)> {
        let ty = self.parse_type()?;
        Ok((ty, self.operands(ty)?))
    }

    /// Whether a comma follows with something other than metadata after it, and if so skips the comma.
    #[inline]
    pub(crate) fn has_more(&mut self) -> bool {
        if self.cursor.peek() != b',' {
            return false;
        }
        let mut after = self.cursor;
        let found = after.eat(b',') && after.peek() != b'!';
        if found {
            self.cursor = after;
        }
        found
    }

    /// Reads `, 1, 0`, and gives the member's type and which of the aggregate's scalars it has.
    fn member_path(&mut self, mut ty: Ty) -> Result<(Ty, std::ops::Range<usize>)> {
        let mut first = 0;
        while self.has_more() {
            let (loc, index) = (self.cursor.loc(), self.cursor.number()?);
            let Some(member) = self.member(ty, index) else { bail!(loc, "the aggregate has no member {index}") };
            (ty, first) = (member.ty, first + member.first_leaf as usize);
        }
        Ok((ty, first..first + self.leaf_count(ty) as usize))
    }
}
