//! The state of the printer, and the structure of a module: symbols, regions, blocks and the names of values.

use cranelift_entity::EntityRef;

use super::{PrintOptions, Syntax};
use crate::define::Count;
use crate::{Block, Body, Context, Loc, Module, NamedAttr, Op, Region, Symbol, Type, Value, builtin};

/// Marks the number of an argument of a region's first block, which prints as `%argN`.
const ARGUMENT: u32 = 1 << 31;
const UNNAMED: u32 = u32::MAX;

/// The numbers of a body's values and blocks, in the order in which they print.
#[derive(Default)]
struct Numbers {
    values: Vec<u32>,
    blocks: Vec<u32>,
    next_value: u32,
    next_argument: u32,
}

impl Numbers {
    /// Continues from `outer`, as the generic form does not hide the names around a function.
    fn new(body: &Body, outer: &Self) -> Self {
        let (values, blocks) = (vec![UNNAMED; body.value_count()], vec![UNNAMED; body.block_count()]);
        let mut numbers = Self { values, blocks, ..*outer };
        numbers.number(body, Body::ROOT);
        numbers
    }

    fn number(&mut self, body: &Body, region: Region) {
        for (index, &block) in body.blocks(region).iter().enumerate() {
            self.blocks[block.index()] = index as u32;
            let (next, mark) = if index == 0 { (&mut self.next_argument, ARGUMENT) } else { (&mut self.next_value, 0) };
            for arg in body.block_args(block) {
                self.values[arg.index()] = std::mem::replace(next, *next + 1) | mark;
            }
            for &op in body.ops(block) {
                for result in body.results(op) {
                    self.values[result.index()] = self.next_value;
                    self.next_value += 1;
                }
                body.regions(op).for_each(|nested| self.number(body, nested));
            }
        }
    }
}

/// Writes the text form. An op's print hook gets one that stands just after the op's name.
pub struct Printer<'a> {
    pub(super) cx: &'a Context,
    pub(super) out: String,
    pub(super) options: PrintOptions,
    /// The last type that needed a dialect to print, with its text.
    pub(super) recent_type: (Type, String),
    /// The module, while ops outside its symbols print.
    module: Option<&'a Module>,
    body: Option<&'a Body>,
    numbers: Numbers,
    indent: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn new(cx: &'a Context, body: Option<&'a Body>, options: PrintOptions) -> Self {
        let numbers = body.map_or_else(Numbers::default, |body| Numbers::new(body, &Numbers::default()));
        let recent_type = (Type::NONE, String::new());
        Self { cx, out: String::new(), options, recent_type, module: None, body, numbers, indent: 0 }
    }

    pub(super) fn finish(self) -> String {
        self.out
    }

    /// The tables of the module.
    #[inline]
    pub fn cx(&self) -> &'a Context {
        self.cx
    }

    /// The code that is being printed.
    #[inline]
    pub fn body(&self) -> &'a Body {
        self.body.expect("only ops print values")
    }

    /// Whether the generic form was asked for.
    pub fn is_generic(&self) -> bool {
        self.options.generic
    }

    /// Prints text as it is.
    #[inline(always)]
    pub fn text(&mut self, text: &str) -> &mut Self {
        // A call to `memcpy` costs more than the few bytes of most tokens.
        match *text.as_bytes() {
            [a @ ..128] => self.out.push(a.into()),
            [_, _] => self.out.push_str(&text[..2]),
            [_, _, _] => self.out.push_str(&text[..3]),
            _ => self.out.push_str(text),
        }
        self
    }

    /// Prints an integer.
    #[inline]
    pub fn int(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    /// Prints items with commas between them.
    #[inline]
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            print(self, item);
        }
        self
    }

    /// Starts a line, `deeper` levels further in than the op.
    #[inline]
    pub fn line(&mut self, deeper: usize) -> &mut Self {
        const START: &str = "\n                                                                ";
        self.text(&START[..START.len().min(1 + 2 * (self.indent + deeper))])
    }

    /// Prints the name of a value.
    #[inline]
    pub fn value(&mut self, value: Value) -> &mut Self {
        match self.numbers.values[value.index()] {
            number @ ..ARGUMENT => self.text("%").int(number),
            UNNAMED => self.unnamed(value),
            number => self.text("%arg").int(number - ARGUMENT),
        }
    }

    /// Only broken IR has such a value, and printing it is how one finds out why.
    #[cold]
    fn unnamed(&mut self, value: Value) -> &mut Self {
        match self.body().resolve(value) {
            same if same == value => self.text("%undefined").int(value.index()),
            other => self.value(other),
        }
    }

    /// Prints the names of values.
    #[inline]
    pub fn values(&mut self, values: &[Value]) -> &mut Self {
        self.list(values, |p, &value| p.value(value))
    }

    /// Prints the types of values.
    #[inline]
    pub fn types_of(&mut self, values: impl IntoIterator<Item = Value>) -> &mut Self {
        let body = self.body();
        self.list(values, |p, value| p.ty(body.ty(value)))
    }

    /// Prints `%name: type`.
    pub fn argument(&mut self, value: Value) -> &mut Self {
        self.value(value).text(": ").types_of([value])
    }

    pub(super) fn block_name(&mut self, block: Block) -> &mut Self {
        let number = self.numbers.blocks[block.index()];
        self.text("^bb").int(number)
    }

    /// Prints `^block` or `^block(values : types)`.
    pub fn successor(&mut self, op: Op, index: usize) -> &mut Self {
        let (body, args) = (self.body(), self.body().successor_args(op, index));
        self.block_name(body.successors(op)[index].block);
        if args.is_empty() {
            self
        } else {
            self.text("(").values(args).text(" : ").types_of(args.iter().copied()).text(")")
        }
    }

    /// Prints `{ blocks }`. Without `entry_label`, the op's syntax has named the arguments of the first block.
    pub fn region(&mut self, region: Region, entry_label: bool) -> &mut Self {
        let body = self.body();
        self.text("{");
        for (index, &block) in body.blocks(region).iter().enumerate() {
            let args = body.block_args(block);
            if index > 0 || entry_label && (!args.is_empty() || body.ops(block).is_empty()) {
                self.line(0).block_name(block);
                if !args.is_empty() {
                    self.text("(").list(args, |p, &arg| p.argument(arg)).text(")");
                }
                self.text(":");
            }
            self.indent += 1;
            for &op in body.ops(block) {
                self.line(0);
                match self.module.and_then(|module| Some((module, module.symbol_at(op)?))) {
                    Some((module, id)) => self.symbol(&module.symbols[id], module.body(id)),
                    None => self.operation(op),
                }
            }
            self.indent -= 1;
        }
        self.line(0).text("}")
    }

    #[inline]
    pub(super) fn location(&mut self, loc: Loc) {
        if let Some(position) = self.options.positions.then(|| self.cx.position(loc)).flatten() {
            let file = self.cx.str(position.file);
            self.text(" loc(").string(file).text(":").int(position.line).text(":").int(position.column).text(")");
        }
    }

    pub(super) fn module(&mut self, module: &'a Module) {
        self.module = Some(module);
        self.out.reserve(module.bodies.iter().map(|body| 32 * body.op_count()).sum());
        module.aliases.iter().for_each(|alias| self.out.extend([alias, "\n"]));
        if self.options.generic {
            self.generic_symbol(builtin::NestedModule, &module.attrs.0);
        } else {
            builtin::print_module_head(self.text("module"), &module.attrs.0);
            self.text(" ").region(Body::ROOT, false);
        }
        self.text("\n");
    }

    pub(super) fn symbol(&mut self, symbol: &Symbol, body: &'a Body) {
        let (cx, info, numbers) = (self.cx, self.cx.info(symbol.opcode), Numbers::new(body, &self.numbers));
        let outer = (self.module.take(), self.body.replace(body), std::mem::replace(&mut self.numbers, numbers));
        match info.syntax {
            Syntax::Symbol(_, print) if !self.options.generic => print(self.text(info.name), symbol),
            _ => {
                let name = NamedAttr { name: cx.ident("sym_name"), value: cx.string_attr(cx.str(symbol.name)) };
                self.generic_symbol(symbol.opcode, &[&symbol.attrs.0[..], &[name]].concat());
            }
        }
        self.location(symbol.loc);
        (self.module, self.body, self.numbers) = outer;
    }

    fn generic_symbol(&mut self, opcode: crate::Opcode, attrs: &[NamedAttr]) {
        let info = self.cx.info(opcode);
        let is_property = |key: &str| info.named_properties.contains(&key);
        self.string(info.name).text("()").entries(" <{", "}>", attrs, is_property);
        if info.regions == Count::Fixed(1) {
            self.text(" (").region(Body::ROOT, true).text(")");
        }
        self.entries(" {", "}", attrs, |key| !is_property(key)).text(" : () -> ()");
    }
}
