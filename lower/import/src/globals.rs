//! Global variables, linkage, and putting the module together.

use num_bigint::BigUint;
use stepwell_dialects::global::{self, Global, Linkage, Relocation, Visibility};
use stepwell_dialects::sw::{self, SymbolName};
use stepwell_dialects::{Constants, Emit, PointerType, Space, Vendor, func, ptr, vector};
use stepwell_ir::{Attrs, Body, Build, Diagnostic, Ident, Module, Result, Symbol, Type, Value, bail, limits};

use crate::cursor::unescape_text;
use crate::functions::FunctionHead;
use crate::outline::{Entity, EntityKind};
use crate::types::Ty;
use crate::{Importer, literals};

/// What is known of one entity of the outline.
#[derive(Default)]
struct Known<'a> {
    attrs: Attrs,
    head: Option<FunctionHead<'a>>,
}

#[derive(Default)]
pub struct Globals<'a> {
    known: Vec<Known<'a>>,
    /// Whether the function being read has a `noduplicate` call, which inlining the function would copy.
    pub has_unique_call: bool,
}

/// The initial value of a global.
#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
}

impl Image {
    /// Sets bits from `first_bit` on. The zeros at the end are never stored.
    fn write(&mut self, first_bit: u64, bytes: &[u8]) {
        let start = (first_bit / 8) as usize;
        for (index, &byte) in (start..).zip(bytes).filter(|(_, byte)| **byte != 0) {
            let [low, high] = (u16::from(byte) << (first_bit % 8)).to_le_bytes();
            self.bytes.resize(self.bytes.len().max(index + 1 + usize::from(high != 0)), 0);
            self.bytes[index..].iter_mut().zip([low, high]).for_each(|(slot, bits)| *slot |= bits);
        }
    }
}

/// Names that LLVM gives a meaning, and that no symbol of the output stands for.
pub fn is_reserved(name: &str) -> bool {
    name.starts_with("llvm.") || name == "__nvvm_reflect"
}

impl<'a> Importer<'a> {
    pub(crate) fn module(&mut self) -> Result<Module> {
        let (cx, entities) = (self.cx.clone(), &self.outline.entities);
        let mut module = Module::new(&cx);
        const VERSION: &str = "amdhsa_code_object_version";
        if Vendor::of_triple(self.settings.triple) != Some(Vendor::Nvidia)
            && let Some(version) = self.module_flag(VERSION)?
        {
            module.attrs.set(&cx, &format!("sw.{VERSION}"), cx.int_attr(version));
        }
        self.read_annotations()?;
        if let Some(&offset) = self.outline.named_metadata.get("llvm.printf.fmts") {
            bail!(self.outline.cursor(offset).loc(), "buffered `printf` (`!llvm.printf.fmts`) is not supported");
        }
        for &entity in entities {
            (self.cursor, self.loc) = (self.outline.cursor(entity.offset), entity.loc);
            let known = match entity.kind {
                _ if is_reserved(entity.name) => Known::default(),
                EntityKind::Variable => Known { attrs: self.variable(entity)?, head: None },
                _ => self.function_head(entity).map(|(head, attrs)| Known { attrs, head: Some(head) })?,
            };
            self.globals.known.push(known);
        }
        entities
            .iter()
            .filter(|entity| entity.kind == EntityKind::Variable)
            .try_for_each(|entity| self.special_variable(*entity))?;
        for (index, &entity) in entities.iter().enumerate().filter(|(_, entity)| !is_reserved(entity.name)) {
            let Known { attrs, head } = &self.globals.known[index];
            let (mut attrs, head) = (attrs.clone(), head.clone().filter(|_| entity.kind == EntityKind::Definition));
            let body = head.map_or_else(|| Ok(Body::new(&cx)), |head| self.function_body(entity, &head))?;
            if std::mem::take(&mut self.globals.has_unique_call) {
                attrs.set(&cx, func::key::NO_INLINE, cx.unit_attr());
            }
            let opcode = if entity.kind == EntityKind::Variable { sw::GlobalVariable } else { func::Func };
            module.add(
                Symbol {
                    opcode,
                    name: self.symbol_name(entity.name)?,
                    attrs,
                    loc: entity.loc,
                    scope: module.root_scope(),
                },
                body,
            )?;
        }
        Ok(module)
    }

    pub(crate) fn symbol_name(&self, written: &str) -> Result<Ident> {
        if written.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(self.cx.ident(&format!("__unnamed_{written}")));
        }
        // A leading `\01` only asks that the name not be mangled.
        Ok(self.cx.ident(unescape_text(written.trim_start_matches('"'), self.loc)?.trim_start_matches('\x01')))
    }

    /// The head of the function with this name.
    pub(crate) fn head_of(&self, name: &str) -> Option<&FunctionHead<'a>> {
        self.globals.known.get(*self.outline.entity_index.get(name)?)?.head.as_ref()
    }

    /// The text in the constant that `pointer` points to.
    pub(crate) fn constant_text(&self, pointer: Value) -> Option<&[u8]> {
        let (name, _) = self.symbolic(pointer)?;
        let known = self.globals.known.get(*self.outline.entity_index.get(self.cx.str(name?))?)?;
        self.cx.as_bytes(known.attrs.get(&self.cx, "bytes")?)
    }

    /// Marks what `llvm.used` lists, and refuses constructors.
    fn special_variable(&mut self, entity: Entity<'a>) -> Result<()> {
        let mut cursor = self.outline.cursor(entity.offset);
        while is_reserved(entity.name)
            && let Some(skipped) =
                memchr::memchr(b'@', cursor.rest()).filter(|skipped| cursor.offset() + skipped < entity.end)
        {
            if entity.name.starts_with("llvm.global_") {
                bail!(entity.loc, "global constructors and destructors are not supported");
            }
            cursor.advance(skipped);
            if let Some(&index) = self.outline.entity_index.get(cursor.name(b'@')?) {
                self.globals.known[index].attrs.set(&self.cx, global::USED, self.cx.unit_attr());
            }
        }
        Ok(())
    }

    /// Reads the linkage, visibility and the like, and says whether they make a variable a declaration.
    pub(crate) fn linkage(&mut self, attrs: &mut Attrs) -> Result<bool> {
        let (cx, mut is_declaration) = (&self.cx, false);
        loop {
            let word = self.cursor.peek_word();
            match word {
                "private" | "internal" => Linkage::Internal.write(cx, attrs),
                "weak" | "linkonce" => Linkage::Weak.write(cx, attrs),
                "weak_odr" => Linkage::WeakOdr.write(cx, attrs),
                "linkonce_odr" | "available_externally" => Linkage::LinkOnceOdr.write(cx, attrs),
                "common" => Linkage::Common.write(cx, attrs),
                "external" => is_declaration = true,
                "extern_weak" => {
                    Linkage::Weak.write(cx, attrs);
                    is_declaration = true;
                }
                "hidden" => Visibility::Hidden.write(cx, attrs),
                "protected" => Visibility::Protected.write(cx, attrs),
                "dso_local" => attrs.set(cx, global::DSO_LOCAL, cx.unit_attr()),
                "default" | "dso_preemptable" | "dllimport" | "dllexport" | "unnamed_addr" | "local_unnamed_addr" => {}
                "appending" | "thread_local" | "alias" | "ifunc" => {
                    bail!(self.cursor.loc(), "`{word}` symbols are not supported")
                }
                _ => return Ok(is_declaration),
            }
            self.cursor.advance(word.len());
        }
    }

    fn variable(&mut self, entity: Entity<'a>) -> Result<Attrs> {
        let mut attrs = Attrs::default();
        let is_declaration = self.linkage(&mut attrs)?;
        let space = home_space(self.address_space()?);
        let is_externally_initialized = self.cursor.eat_word("externally_initialized");
        let is_constant = self.cursor.eat_word("constant") || self.cursor.expect_word("global").map(|()| false)?;
        let ty = if is_declaration { self.parse_type()? } else { self.sized_type()? };
        let (size, mut align) = (self.size_of(ty), self.align_of(ty));
        if size > limits::OBJECT_BYTES {
            bail!(entity.loc, "this variable of {size} bytes is past the limit of {}", limits::OBJECT_BYTES);
        }
        let mut image = Image::default();
        let is_initialized = !(is_declaration || self.cursor.eat_word("undef") || self.cursor.eat_word("poison"));
        if is_initialized {
            self.initializer(ty, 0, &mut image)?;
        }
        while self.cursor.offset() < entity.end {
            match self.cursor.peek() {
                _ if self.cursor.eat_word("align") => align = self.alignment()?,
                b',' => self.cursor.advance(1),
                b'!' => match self.cursor.name(b'!')? {
                    "absolute_symbol" => bail!(entity.loc, "`!absolute_symbol` is not supported"),
                    _ => drop(self.item()?),
                },
                _ if self.function_attribute(&mut Attrs::default())? => {}
                _ => return Err(self.cursor.expected("the end of the variable")),
            }
        }
        let (bytes, relocations) = (is_initialized.then_some(&image.bytes[..]), image.relocations);
        let global =
            Global { space, size, align, is_constant, is_declaration, is_externally_initialized, bytes, relocations };
        attrs.0.extend(global.to_attrs(&self.cx).0);
        Ok(attrs)
    }

    fn initializer(&mut self, ty: Ty, offset: u64, image: &mut Image) -> Result<()> {
        let loc = self.cursor.loc();
        match ty {
            _ if self
                .cursor
                .keyword(|word| matches!(word, "zeroinitializer" | "undef" | "poison").then_some(()))
                .is_some() => {}
            _ if offset >= limits::INITIAL_BYTES => {
                bail!(loc, "a variable must be zero past its first {} bytes", limits::INITIAL_BYTES)
            }
            Ty::Value(ty)
                if ty.fits_word()
                    && let Some(bits) = literals::scalar(&mut self.cursor, ty) =>
            {
                image.write(8 * offset, &(bits & stepwell_dialects::low_mask(self.layout.bits(ty))).to_le_bytes());
            }
            Ty::Value(ty) => {
                let value = self.constant(ty)?;
                self.write_constant(value, 8 * offset, image)
                    .ok_or_else(|| Diagnostic::new(loc, "this initial value is not supported"))?;
            }
            _ if self.cursor.peek() == b'c' => image.write(8 * offset, &self.byte_string(ty)?),
            _ => self.members(ty, |this, member| this.initializer(member.ty, offset + member.offset, image))?,
        }
        Ok(())
    }

    fn write_constant(&self, value: Value, first_bit: u64, image: &mut Image) -> Option<()> {
        let (ty, op) = (self.ty(value), self.body.def_op(value)?);
        if self.body.is_poison(value) {
            return Some(());
        }
        if let Some(lanes) = ty.lanes() {
            let operands = matches!(self.body.opcode(op), vector::FromElements | vector::Broadcast)
                .then(|| self.body.operands(op))?;
            let bits = (0..lanes).map(|lane| first_bit + u64::from(lane * self.layout.bits(ty.element())));
            return bits
                .zip(operands.iter().cycle())
                .try_for_each(|(bit, &lane)| self.write_constant(lane, bit, image));
        }
        let pointer = self.body.defined_by::<sw::PtrToInt>(value).map_or(value, |cast| cast.pointer);
        let bits = match (self.body.const_wide(value), self.symbolic(pointer)) {
            (Some(bits), _) => bits,
            (_, Some((None, address))) => {
                BigUint::from(address as u64 & stepwell_dialects::low_mask(self.layout.bits(ty).min(64)))
            }
            (_, Some((Some(symbol), addend))) => {
                image.relocations.push(Relocation {
                    offset: first_bit / 8,
                    symbol,
                    addend,
                    space: self.ty(pointer).space()?,
                });
                return Some(());
            }
            _ => return None,
        };
        image.write(first_bit, &bits.to_bytes_le());
        Some(())
    }

    /// A constant pointer as a symbol, or none, plus a number.
    fn symbolic(&self, mut pointer: Value) -> Option<(Option<Ident>, i64)> {
        let (mut addend, mut is_cast) = (0i64, false);
        loop {
            let op = self.body.def_op(pointer)?;
            match (self.body.opcode(op), self.body.operands(op)) {
                (sw::AddressOf, _) => return Some((Some(self.body.props::<SymbolName>(op).name), addend)),
                // What a cast makes of a plain number depends on the target.
                (sw::IntToPtr, &[address]) if !is_cast => {
                    return Some((None, addend.wrapping_add(self.body.const_int(address)?)));
                }
                (sw::SpaceCast, &[source]) => (pointer, is_cast) = (source, true),
                (ptr::PtrAdd, &[base, offset]) => {
                    (pointer, addend) = (base, addend.wrapping_add(self.body.const_int(offset)?))
                }
                _ => return None,
            }
        }
    }

    /// Reads `@name` as a pointer of the type that its definition gives it.
    pub(crate) fn global_address(&mut self) -> Result<Value> {
        let (loc, written) = (self.cursor.loc(), self.cursor.name(b'@')?);
        let Some(&index) = self.outline.entity_index.get(written).filter(|_| !is_reserved(written)) else {
            bail!(loc, "`@{written}` is not defined");
        };
        let entity = self.outline.entities[index];
        let (home, declared): (Type, Type) = if entity.kind == EntityKind::Variable {
            let space = self.at(entity.offset, |this| {
                while !matches!(this.cursor.peek_word(), "addrspace" | "global" | "constant" | "") {
                    this.cursor.word();
                }
                this.address_space()
            })?;
            (home_space(space).pointer(), space.unwrap_or(Space::GENERIC).pointer())
        } else {
            (Space::GENERIC.pointer(), Space::GENERIC.pointer())
        };
        let address = self.build_as(home, sw::AddressOf { symbol: SymbolName { name: self.symbol_name(written)? } });
        Ok(self.convert(sw::SpaceCast, address, declared))
    }
}

/// Where a variable lives. The generic space is no place of its own.
fn home_space(declared: Option<Space>) -> Space {
    declared.filter(|&space| space != Space::GENERIC).unwrap_or(Space::GLOBAL)
}
