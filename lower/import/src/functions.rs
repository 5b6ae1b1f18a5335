//! The heads and bodies of functions.

use stepwell_dialects::Vendor;
use stepwell_dialects::abi::{Param, ParamFlags, Passing, Signature};
use stepwell_dialects::func::{self, key};
use stepwell_ir::{Align, Attrs, Body, Cfg, Result, Type, bail};

use crate::Importer;
use crate::locals::{Locals, Name, Values};
use crate::metadata::Item;
use crate::outline::{AN_ENTITY, Entity, EntityKind};
use crate::types::Ty;

/// What reading a function's body and checking calls to it need.
#[derive(Clone)]
pub struct FunctionHead<'a> {
    pub params: Vec<(Ty, Option<&'a str>)>,
    pub result: Ty,
    pub is_variadic: bool,
    pub signature: Signature,
    body_offset: usize,
}

/// Applies an alignment as NVVM's metadata packs it. The high half is 0 for the result, or else the parameter's number from 1.
pub fn set_alignment(signature: &mut Signature, packed: i64) {
    let param = match (packed as usize >> 16).checked_sub(1) {
        Some(index) => signature.params.get_mut(index),
        None => signature.results.first_mut(),
    };
    if let Some(Param { passing: Passing::Parts { align, .. } | Passing::ByVal { align, .. }, .. }) = param {
        *align = Align::new(packed as u64 & 0xffff).unwrap_or(*align);
    }
}

impl<'a> Importer<'a> {
    /// Reads a calling convention, if there is one, and says whether it is a kernel's.
    pub(crate) fn calling_convention(&mut self) -> Result<bool> {
        let (loc, word) = (self.cursor.loc(), self.cursor.peek_word());
        let is_kernel = func::is_kernel_convention(word);
        if is_kernel.is_some() {
            self.cursor.advance(word.len());
        } else if word.ends_with("cc") || word.starts_with("amdgpu_") || word.starts_with("cc") {
            bail!(loc, "the calling convention `{word}` is not supported");
        }
        Ok(is_kernel == Some(true))
    }

    /// Reads all of a function that stands before its body.
    pub(crate) fn function_head(&mut self, entity: Entity<'a>) -> Result<(FunctionHead<'a>, Attrs)> {
        let (cx, mut attrs) = (self.cx.clone(), Attrs::default());
        while self.cursor.peek() == b'!' {
            self.cursor.name(b'!').and_then(|_| self.item())?;
        }
        self.linkage(&mut attrs)?;
        let is_kernel = self.calling_convention()?;
        let (result_attrs, result) = (self.param_attrs()?, self.parse_type()?);
        let mut head = FunctionHead {
            params: Vec::new(),
            result,
            is_variadic: false,
            signature: Signature::default(),
            body_offset: 0,
        };
        let mut signature = Signature::default();
        signature.results.extend((result != Ty::Void).then(|| self.param(result, result_attrs)).transpose()?);
        self.cursor.name(b'@').and_then(|_| self.cursor.expect(b'('))?;
        self.list(b')', |this| {
            head.is_variadic = this.cursor.eat_word("...");
            if !head.is_variadic {
                let (ty, attrs) = (this.parse_type()?, this.param_attrs()?);
                let name = (this.cursor.peek() == b'%').then(|| this.cursor.name(b'%')).transpose()?;
                signature.params.push(this.param(ty, attrs)?);
                head.params.push((ty, name));
            }
            Ok(())
        })?;
        self.function_tail(entity, &mut attrs)?;
        head.body_offset = self.cursor.offset();

        if is_kernel {
            attrs.set(&cx, key::KERNEL, cx.unit_attr());
        }
        self.apply_annotations(entity.name, &mut attrs, &mut signature)?;
        if attrs.has(&cx, key::KERNEL) && Vendor::of_triple(self.settings.triple) == Some(Vendor::Amd) {
            for (param, (_, name)) in signature.params.iter_mut().zip(&head.params) {
                param.name =
                    name.filter(|name| matches!(Name::of(name), Name::Text(_))).map(|name| cx.string_attr(name));
            }
        }
        if entity.kind == EntityKind::Declaration {
            self.expect_end(entity, head.body_offset)?;
            attrs.set(&cx, "sym_visibility", cx.string_attr("private"));
        }
        let mut inputs = Vec::new();
        for &(ty, _) in &head.params {
            inputs.extend_from_slice(&self.leaf_types(ty)?);
        }
        let results = self.leaf_types(result)?;
        func::set_types(&cx, &mut attrs, &inputs, &results);
        signature.write(&cx, &mut attrs);
        Ok((FunctionHead { signature, ..head }, attrs))
    }

    /// Reads what stands between the parameters and the body.
    fn function_tail(&mut self, entity: Entity<'a>, attrs: &mut Attrs) -> Result<()> {
        let mut written = Attrs::default();
        while self.cursor.offset() < entity.end {
            if self.cursor.peek() != b'!' {
                if !self.function_attribute(&mut written)? {
                    break;
                }
            } else if let ("reqd_work_group_size", node) = (self.cursor.name(b'!')?, self.item()?)
                && let [Item::Int(x), Item::Int(y), Item::Int(z)] = self.items(node)?[..]
            {
                written.set(&self.cx, key::BLOCK_SIZE, self.cx.ints_attr(Type::I32, [x, y, z]));
            }
        }
        // Where groups repeat a key, the last one counts.
        for entry in written.0.into_iter().rev() {
            if attrs.0.iter().all(|known| known.name != entry.name) {
                attrs.0.push(entry);
            }
        }
        Ok(())
    }

    /// Applies the entries of `!nvvm.annotations`, which older front ends write in place of attributes.
    fn apply_annotations(&mut self, name: &str, attrs: &mut Attrs, signature: &mut Signature) -> Result<()> {
        let Some(entries) = self.metadata.annotations.remove(name) else { return Ok(()) };
        let int = |key: &str| {
            entries.iter().find_map(|entry| {
                if let (true, Item::Int(value)) = (entry.0 == key, entry.1) { Some(value) } else { None }
            })
        };
        if int("kernel") == Some(1) {
            attrs.set(&self.cx, key::KERNEL, self.cx.unit_attr());
        }
        for (stem, attribute) in
            [("maxntid", "nvvm.maxntid"), ("reqntid", "nvvm.reqntid"), ("cluster_dim_", "nvvm.cluster_dim")]
        {
            let sizes = ['x', 'y', 'z'].map(|axis| int(&format!("{stem}{axis}")));
            if sizes != [None; 3] {
                func::set_string_attribute(
                    &self.cx,
                    attrs,
                    attribute,
                    &sizes.map(|size| size.unwrap_or(1).to_string()).join(","),
                );
            }
        }
        for (old, attribute) in [
            ("minctasm", "nvvm.minctasm"),
            ("maxnreg", "nvvm.maxnreg"),
            ("maxclusterrank", "nvvm.maxclusterrank"),
            ("cluster_max_blocks", "nvvm.maxclusterrank"),
        ] {
            int(old).inspect(|value| func::set_string_attribute(&self.cx, attrs, attribute, &value.to_string()));
        }
        for &(key, value) in &entries {
            match (key, value) {
                ("align", Item::Int(packed)) => set_alignment(signature, packed),
                ("grid_constant", node) => {
                    let numbers = self.items(node)?;
                    let listed =
                        (1..).zip(&mut signature.params).filter(|(number, _)| numbers.contains(&Item::Int(*number)));
                    listed.for_each(|(_, param)| param.flags |= ParamFlags::GRID_CONSTANT);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Starts on an empty body, and returns the last one.
    fn reset_body(&mut self) -> Body {
        self.locals = Locals::default();
        self.body.take()
    }

    pub(crate) fn function_body(&mut self, entity: Entity<'a>, head: &FunctionHead<'a>) -> Result<Body> {
        /// Roughly the bytes of text for one op.
        const TEXT_PER_OP: usize = 48;
        /// The passes seldom make more ops than this for each that is read. Unused room is never touched.
        const GROWTH: usize = 8;
        /// The text may be mostly comments.
        const MOST_RESERVED: usize = 1 << 18;
        self.reset_body();
        let ops = (entity.end - entity.offset) / TEXT_PER_OP + 8;
        self.body.reserve((GROWTH * ops).min(MOST_RESERVED));
        self.locals.reserve(ops.min(MOST_RESERVED));
        (self.cursor, self.loc) = (self.outline.cursor(head.body_offset), entity.loc);
        if head.is_variadic {
            bail!(entity.loc, "functions with a variable number of arguments are not supported");
        }
        self.cursor.expect(b'{')?;
        self.block = self.body.add_block(Body::ROOT, &[]);
        for &(ty, name) in &head.params {
            let values: Values =
                self.leaf_types(ty)?.iter().map(|&leaf| self.body.add_block_arg(self.block, leaf)).collect();
            self.define(name.map(Name::of), ty, &values)?;
        }
        let label = self.block_label();
        self.define_entry(label)?;
        loop {
            while !self.instruction()? {}
            self.body.ops_mut(self.block).append(&mut self.ops);
            if self.cursor.eat(b'}') {
                self.expect_end(entity, self.cursor.offset())?;
                return self.finish_body();
            }
            let label = self.block_label();
            self.block = self.define_block(label)?;
            self.body.blocks_mut(Body::ROOT).push(self.block);
        }
    }

    fn expect_end(&self, entity: Entity<'a>, offset: usize) -> Result<()> {
        if offset < entity.end { Err(self.outline.cursor(offset).expected(AN_ENTITY)) } else { Ok(()) }
    }

    /// Reads `name:`, if it is there.
    #[inline(never)]
    fn block_label(&mut self) -> Option<Name<'a>> {
        self.loc = self.cursor.loc();
        let mut after = Some(self.cursor).filter(|cursor| cursor.peek() != b'%')?;
        let name = after.short_number().map(Name::Number).or_else(|| after.bare_name().ok().map(Name::of))?;
        after.eat(b':').then(|| self.cursor = after).map(|()| name)
    }

    fn finish_body(&mut self) -> Result<Body> {
        self.locals.check_all_defined(|loc| self.cx.text_offset(loc))?;
        self.connect_phis()?;
        let (entry, constants) = (self.body.entry(), std::mem::take(&mut self.locals.constant_ops));
        self.body.ops_mut(entry).splice(..0, constants);
        let graph = self.body.graph();
        Cfg::drop_blocks_outside(&mut self.body, Body::ROOT, graph.order());
        if self.locals.has_early_uses {
            self.body.resolve_all();
        }
        self.body.forget_replacements();
        Ok(self.reset_body())
    }
}
