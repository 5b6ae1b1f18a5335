//! Reading one op.

use smallvec::SmallVec;

use super::names::Name;
use super::{Format, Parser, Syntax};
use crate::builtin::{self, UnregisteredProps};
use crate::define::Count;
use crate::{
    Attrs, Block, Body, Context, Loc, Op, OpInfo, Opcode, Props, Result, Symbol, Traits, Type, Value, bail, limits,
};

pub(super) const SEGMENTS: &str = "operandSegmentSizes";
pub(super) const CASE_SEGMENTS: &str = "case_operand_segments";

/// The parts of an op that is being read.
pub struct OpState {
    /// Which op it is.
    pub opcode: Opcode,
    /// Where it starts.
    pub loc: Loc,
    /// Its own operands, then the arguments of its successors.
    pub operands: SmallVec<[Value; 8]>,
    /// The types of its results.
    pub results: SmallVec<[Type; 4]>,
    /// Its packed properties.
    pub props: u64,
    /// Its attributes. Those that name packed properties are packed afterwards.
    pub attrs: Attrs,
    /// Each successor, with its number of arguments.
    pub successors: SmallVec<[(Block, usize); 2]>,
    /// The blocks of each region.
    pub regions: Vec<Vec<Block>>,
}

impl OpState {
    /// Records how many operands each of upstream's groups has.
    pub fn set_segments(&mut self, cx: &Context, sizes: &[usize]) {
        self.attrs.set(cx, SEGMENTS, cx.ints_attr(Type::I32, sizes.iter().map(|&size| size as i64)));
    }
}

/// The bytes before the first space as a number, and how many they are.
#[inline]
fn up_to_space(bytes: &[u8; 16]) -> Option<(u128, usize)> {
    const ONES: u128 = u128::MAX / 255;
    let word = u128::from_le_bytes(*bytes);
    let zeroed = word ^ (ONES * u128::from(b' '));
    let length = (zeroed.wrapping_sub(ONES) & !zeroed & ONES << 7).trailing_zeros() as usize / 8;
    // The space stays, so that the length is part of the number.
    (length < 16).then(|| (word & u128::MAX >> (120 - 8 * length), length))
}

impl<'a> Parser<'a> {
    /// Reads an op for `block`. A symbol goes to the module, and gives none.
    #[inline]
    pub(super) fn operation(&mut self, block: Block) -> Result<Option<Op>> {
        let names_loc = self.loc();
        let first_name = if self.at("%") { Some(self.name(b'%')?) } else { None };
        let names = match first_name {
            Some(first) if !self.eat("=") => self.result_names(first)?,
            _ => Vec::new(),
        };
        let (loc, is_generic) = (self.loc(), self.at("\""));
        let (opcode, props, format) = if is_generic { self.generic_name()? } else { self.custom_name()? };
        let (operands, results, attrs, successors, regions) = Default::default();
        let mut state = OpState { opcode, loc, operands, results, props, attrs, successors, regions };
        let info = self.cx.info(opcode);
        if info.traits.contains(Traits::SYMBOL) && first_name.is_none() {
            return self.symbol(block, info, is_generic, &mut state).map(|()| None);
        }
        self.parts(info, is_generic, format, &mut state)?;
        let op = self.create(&mut state)?;
        match first_name {
            _ if info.traits.contains(Traits::SYMBOL) => bail!(names_loc, "`{}` has no results", info.name),
            None => {}
            Some(name) if !names.is_empty() || state.results.len() != 1 => {
                self.define_all(names_loc, op, &if names.is_empty() { vec![(name, 1)] } else { names })?;
            }
            Some(name) => self.define(names_loc, name, self.body.result(op), 1)?,
        }
        Ok(Some(op))
    }

    /// Reads the rest of `%a, %b:2 =`, and gives each name with the number of its results.
    fn result_names(&mut self, mut name: Name<'a>) -> Result<Vec<(Name<'a>, u32)>> {
        let mut names = Vec::new();
        loop {
            names.push((name, if self.eat(":") { self.digits()?.min(u32::MAX.into()) as u32 } else { 1 }));
            if !self.eat(",") {
                return self.expect("=").map(|()| names);
            }
            name = self.name(b'%')?;
        }
    }

    fn define_all(&mut self, loc: Loc, op: Op, names: &[(Name<'a>, u32)]) -> Result<()> {
        let (named, mut index) = (names.iter().map(|name| name.1 as usize).sum::<usize>(), 0);
        if named != self.body.results(op).len() {
            bail!(loc, "the op has {} results, but {named} are named", self.body.results(op).len());
        }
        for &(name, count) in names.iter().filter(|name| name.1 > 0) {
            self.define(loc, name, self.body.nth_result(op, index), count)?;
            index += count as usize;
        }
        Ok(())
    }

    fn generic_name(&mut self) -> Result<(Opcode, u64, Option<&'a Format>)> {
        let name = self.word_or_string()?;
        Ok(match self.cx.registry().opcode(&name).filter(|&opcode| opcode != builtin::Unregistered) {
            Some(opcode) => (opcode, 0, None),
            None => (
                builtin::Unregistered,
                UnregisteredProps { name: Some(self.cx.ident(&name)), properties: None }.pack(),
                None,
            ),
        })
    }

    #[inline]
    fn custom_name(&mut self) -> Result<(Opcode, u64, Option<&'a Format>)> {
        let short = self.text.as_bytes()[self.pos..].first_chunk().and_then(up_to_space);
        let slot = |key: u128| ((key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize;
        if let Some((key, length)) = short
            && let (known, opcode, format) = self.short_opcodes[slot(key)]
            && known == key
        {
            self.advance(length);
            return Ok((opcode, 0, format));
        }
        let name = self.peek_word();
        let (opcode, format) = match self.opcodes.get(name) {
            Some(&found) => found,
            None => self.look_up(name)?,
        };
        if let Some((key, _)) = short.filter(|short| short.1 == name.len()) {
            self.short_opcodes[slot(key)] = (key, opcode, format);
        }
        self.advance(name.len());
        Ok((opcode, 0, format))
    }

    /// A name without a dialect is of `builtin`, or of the dialect of the function around it.
    fn look_up(&mut self, name: &'a str) -> Result<(Opcode, Option<&'a Format>)> {
        let registry = self.cx.registry();
        let around = self.symbol.and_then(|opcode| registry.info(opcode).name.split_once('.')).map(|parts| parts.0);
        let in_dialect = |dialect: &str| registry.opcode(&format!("{dialect}.{name}"));
        match registry.opcode(name).or_else(|| in_dialect("builtin")).or_else(|| in_dialect(around?)) {
            Some(opcode) if opcode != builtin::Unregistered => {
                let found = (opcode, registry.format(opcode));
                self.opcodes.insert(name, found);
                Ok(found)
            }
            _ if name.is_empty() => self.expected("an op"),
            _ => bail!(self.loc(), "`{name}` is not an op that stepwell knows; only its generic form can be read"),
        }
    }

    #[inline(always)]
    fn parts(&mut self, info: &OpInfo, is_generic: bool, format: Option<&Format>, op: &mut OpState) -> Result<()> {
        match (format, info.syntax) {
            _ if is_generic => self.generic(info, op)?,
            (Some(format), _) => self.formatted(format, info, op)?,
            (_, Syntax::Hooks(parse, _) | Syntax::Symbol(parse, _) | Syntax::ParseOnly(parse)) => parse(self, op)?,
            _ => self.short(op)?,
        }
        if !is_generic && op.operands.len() >= info.operands.len() {
            for constraint in info.results.iter().skip(op.results.len()) {
                op.results.extend(constraint.sole_type(self.cx, |index| self.body.ty(op.operands[index])));
            }
        }
        if !op.attrs.0.is_empty() && op.opcode != builtin::Unregistered {
            op.pack_fields(self.cx, info)?;
        }
        info.after_parse.map_or(Ok(()), |complete| complete(self, op))
    }

    #[inline(always)]
    fn create(&mut self, state: &mut OpState) -> Result<Op> {
        if state.results.len() > limits::RESULTS {
            bail!(state.loc, "an op can have at most {} results", limits::RESULTS);
        }
        let loc = self.trailing_location(state.loc)?;
        if self.body.is_full() {
            self.make_room();
        }
        let op = self.body.create(state.opcode, &state.operands, &state.results, state.props, loc);
        if !state.successors.is_empty() {
            self.body.set_successors(op, &state.successors);
        }
        if !state.regions.is_empty() {
            self.body.set_regions(op, std::mem::take(&mut state.regions));
        }
        if !state.attrs.0.is_empty() {
            self.body.set_attrs(op, std::mem::take(&mut state.attrs).intern(self.cx));
        }
        Ok(op)
    }

    /// Room that stays unused costs no memory, but each copy of a table does. So a large function grows in long steps.
    #[cold]
    fn make_room(&mut self) {
        const TEXT_PER_OP: usize = 24;
        let count = self.body.op_count();
        if count >= 256 {
            self.body.reserve((7 * count).min((self.text.len() - self.pos) / TEXT_PER_OP));
        }
    }

    #[inline(never)]
    fn symbol(&mut self, scope: Block, info: &OpInfo, is_generic: bool, op: &mut OpState) -> Result<()> {
        let cx = self.cx;
        if self.symbol.replace(op.opcode).is_some() {
            bail!(op.loc, "`{}` cannot stand inside a function", info.name);
        }
        std::mem::swap(&mut self.module.top, &mut self.body);
        let spare = std::mem::replace(&mut self.body, Body::new(cx));
        // The functions of a file tend to be of one size, and growing a table costs more than a little slack.
        self.body.reserve(self.module.bodies.last().map_or(0, |last| (last.op_count() * 5 / 4).min(256)));
        let (outer, pending) = (self.values.enter(true), std::mem::take(&mut self.pending));
        let (outer_blocks, had_placeholders) = (self.blocks.enter(true), std::mem::take(&mut self.has_placeholders));
        self.parts(info, is_generic, None, op)?;
        self.finish_body()?;
        self.values.leave(outer);
        self.blocks.leave(outer_blocks);
        (self.symbol, self.pending, self.has_placeholders) = (None, pending, had_placeholders);

        let has_more = !op.operands.is_empty() || !op.results.is_empty() || !op.successors.is_empty();
        if has_more || Count::Fixed(op.regions.len().min(2) as u8) != info.regions {
            bail!(op.loc, "`{}` has the wrong operands, results, successors or regions", info.name);
        }
        let Some(name) = op.attrs.remove(cx, "sym_name").and_then(|name| cx.as_str(name)) else {
            bail!(op.loc, "`{}` needs a `sym_name`", info.name);
        };
        let (attrs, loc) = (std::mem::take(&mut op.attrs), self.trailing_location(op.loc)?);
        let mut body = std::mem::replace(&mut self.body, spare);
        *body.blocks_mut(Body::ROOT) = op.regions.pop().unwrap_or_default();
        self.module.add(Symbol { opcode: op.opcode, name: cx.ident(name), attrs, loc, scope }, body)?;
        std::mem::swap(&mut self.module.top, &mut self.body);
        Ok(())
    }

    /// `(operands)[successors] {attributes} (regions) : results`, where only the operands must be there.
    fn short(&mut self, op: &mut OpState) -> Result<()> {
        self.between("(", ")", |p| p.operands(op))?;
        if self.at("[") {
            self.list("[", "]", |p| p.successor(op))?;
        }
        self.attrs(op)?;
        if self.at("(") {
            op.regions = self.collect("(", ")", |p| p.region(&[]))?;
        }
        if self.eat(":") { self.commas(|p| p.ty().map(|ty| op.results.push(ty))) } else { Ok(()) }
    }

    fn generic(&mut self, info: &OpInfo, op: &mut OpState) -> Result<()> {
        let is_known = op.opcode != builtin::Unregistered;
        self.between("(", ")", |p| p.operands(op))?;
        if self.at("[") {
            self.list("[", "]", |p| p.block_use().map(|block| op.successors.push((block, 0))))?;
        }
        if self.at("<") && is_known {
            self.between("<", ">", |p| p.attrs(op))?;
        } else if self.at("<") {
            let properties = Some(self.between("<", ">", Self::attribute)?);
            op.props = UnregisteredProps { properties, ..Props::unpack(op.props) }.pack();
        }
        if self.at("(") {
            op.regions = self.collect("(", ")", |p| p.region(&[]))?;
        }
        self.attrs(op)?;
        self.expect(":")?;
        self.signature(op)?;
        if is_known && !op.successors.is_empty() && self.share_out_operands(info, op).is_none() {
            bail!(op.loc, "`{SEGMENTS}` does not say which operands of `{}` go to each successor", info.name);
        }
        op.require_fields(self.cx, info)
    }

    /// The generic form lists the arguments of successors among the operands, and counts them in properties.
    fn share_out_operands(&self, info: &OpInfo, op: &mut OpState) -> Option<()> {
        let mut take = |key| op.attrs.remove(self.cx, key).and_then(|sizes| self.cx.as_ints(sizes));
        let available = op.operands.len().checked_sub(info.operands.len())?;
        let counts = match (take(SEGMENTS), take(CASE_SEGMENTS)) {
            (Some(&[.., default, _]), Some(cases)) => [&[default], cases].concat(),
            (Some(sizes), _) => sizes[sizes.len().checked_sub(op.successors.len())?..].to_vec(),
            (None, _) => vec![available as i64],
        };
        (counts.len() == op.successors.len()).then_some(())?;
        let mut left = available;
        for (successor, count) in op.successors.iter_mut().zip(counts) {
            successor.1 = count.try_into().ok()?;
            left = left.checked_sub(successor.1)?;
        }
        Some(())
    }

    /// Reads `{...}` into the op's attributes, if it is next.
    #[inline]
    pub fn attrs(&mut self, op: &mut OpState) -> Result<()> {
        if self.at("{") { self.merge_attrs(op) } else { Ok(()) }
    }

    fn merge_attrs(&mut self, op: &mut OpState) -> Result<()> {
        let (loc, mut attrs) = (self.loc(), self.dictionary()?);
        let known: rustc_hash::FxHashSet<_> = op.attrs.0.iter().map(|entry| entry.name).collect();
        if let Some(twice) = attrs.0.iter().find(|entry| known.contains(&entry.name)) {
            bail!(loc, "the key `{}` occurs twice", self.cx.str(twice.name));
        }
        op.attrs.0.append(&mut attrs.0);
        Ok(())
    }

    /// Reads `attributes {...}`, if it is next.
    pub fn keyword_attrs(&mut self, op: &mut OpState) -> Result<()> {
        if self.eat("attributes") { self.merge_attrs(op) } else { Ok(()) }
    }

    /// Reads `@name` into the op's `sym_name`.
    pub fn symbol_name_into(&mut self, op: &mut OpState) -> Result<()> {
        let name = self.symbol_name()?;
        op.attrs.set(self.cx, "sym_name", self.cx.string_attr(self.cx.str(name)));
        Ok(())
    }

    /// Reads `(operand types) -> result types`.
    pub fn signature(&mut self, op: &mut OpState) -> Result<()> {
        let loc = self.loc();
        let (inputs, results) = self.function_type()?;
        op.results.extend(results);
        self.give_types(loc, &op.operands, &inputs)
    }
}
