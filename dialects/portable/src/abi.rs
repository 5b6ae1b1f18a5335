//! How the SSA values of a function or a call make up the parameters that callers and hosts see.
//!
//! No value has an aggregate type: a struct parameter is several values. The attributes `sw.params` and `sw.result`
//! say how they group. A call carries its own copy, so lowering it never needs the callee.

use std::ops::Range;

use stepwell_ir::{Align, Attr, Attrs, Body, Context, Loc, Op, Result, Symbol, Type, Value, bail};

use crate::{PointerType, func, sw};

const PARAMS: &str = "sw.params";
const RESULT: &str = "sw.result";

bitflags::bitflags! {
    /// The attributes of a parameter that are simply there or not.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
    pub struct ParamFlags: u8 {
        /// A narrow integer is sign-extended to a register.
        const SIGNEXT = 1;
        /// A narrow integer is zero-extended to a register.
        const ZEROEXT = 2;
        /// The value is uniform, and is passed in scalar registers.
        const INREG = 4;
        /// While the function runs, memory that is written through this pointer is reached through no other.
        const NOALIAS = 8;
        /// Nothing is written through this pointer.
        const READONLY = 16;
        /// Nothing is read through this pointer.
        const WRITEONLY = 32;
        /// NVPTX's `grid_constant`: all threads share one copy of a `byval` argument.
        const GRID_CONSTANT = 64;
    }
}

/// What stands for a parameter among the SSA values.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
#[allow(missing_docs)]
pub enum Passing {
    /// One value, which is the parameter.
    #[default]
    Value,
    /// One value for each offset, which together fill an object. It was a struct, an array, a vector or a wide integer.
    Parts { size: u32, align: Align, offsets: Vec<u32> },
    /// One pointer, to a copy of an object that the callee may change.
    ByVal { size: u32, align: Align },
    /// One pointer, to an object among a kernel's arguments.
    ByRef { size: u32, align: Align },
}

/// One parameter, or the result.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Param {
    /// What stands for it.
    pub passing: Passing,
    /// Its attributes.
    pub flags: ParamFlags,
    /// The alignment of what a pointer points to. It says nothing of the parameter's own slot.
    pub pointee_align: Option<Align>,
    /// Its name in the source, which only a kernel's parameters keep.
    pub name: Option<Attr>,
}

impl Param {
    /// How many SSA values stand for it.
    pub fn value_count(&self) -> usize {
        if let Passing::Parts { offsets, .. } = &self.passing { offsets.len() } else { 1 }
    }

    fn read(cx: &Context, dict: Attr) -> Self {
        let int = |name| cx.lookup(dict, name).and_then(|attr| cx.as_int(attr));
        let size = |name| int(name).map(|size| size as u32);
        let align_under = |name| int(name).and_then(|bytes| Align::new(bytes as u64));
        let mut param = Self::default();
        for entry in cx.entries(dict) {
            let (key, align) = (cx.str(entry.name), || align_under("align").unwrap_or_default());
            match key {
                "offsets" => {
                    let offsets =
                        cx.as_ints(entry.value).unwrap_or_default().iter().map(|&offset| offset as u32).collect();
                    param.passing = Passing::Parts { size: size("size").unwrap_or(0), align: align(), offsets };
                }
                "byval" => param.passing = Passing::ByVal { size: size(key).unwrap_or(0), align: align() },
                "byref" => param.passing = Passing::ByRef { size: size(key).unwrap_or(0), align: align() },
                "pointee_align" => param.pointee_align = align_under(key),
                "name" => param.name = Some(entry.value),
                _ => {
                    param.flags |=
                        FLAG_KEYS.iter().find(|flag| flag.0 == key).map_or(ParamFlags::empty(), |flag| flag.1)
                }
            }
        }
        param
    }

    fn write(&self, cx: &Context) -> Attr {
        let mut attrs = Attrs::default();
        let mut set = |key, value| attrs.set(cx, key, value);
        let object = match &self.passing {
            Passing::Value => None,
            Passing::Parts { size, align, offsets } => {
                set("offsets", cx.ints_attr(Type::I32, offsets.iter().map(|&offset| offset.into())));
                Some(("size", size, align))
            }
            Passing::ByVal { size, align } => Some(("byval", size, align)),
            Passing::ByRef { size, align } => Some(("byref", size, align)),
        };
        if let Some((key, &size, align)) = object {
            set(key, cx.int_attr(size.into()));
            set("align", cx.int_attr(align.bytes() as i64));
        }
        self.pointee_align.inspect(|align| set("pointee_align", cx.int_attr(align.bytes() as i64)));
        self.name.inspect(|&name| set("name", name));
        FLAG_KEYS.iter().filter(|flag| self.flags.contains(flag.1)).for_each(|flag| set(flag.0, cx.unit_attr()));
        cx.dict_attr(attrs)
    }
}

const FLAG_KEYS: [(&str, ParamFlags); 7] = [
    ("signext", ParamFlags::SIGNEXT),
    ("zeroext", ParamFlags::ZEROEXT),
    ("inreg", ParamFlags::INREG),
    ("noalias", ParamFlags::NOALIAS),
    ("readonly", ParamFlags::READONLY),
    ("writeonly", ParamFlags::WRITEONLY),
    ("grid_constant", ParamFlags::GRID_CONSTANT),
];

/// The parameters and the result of a function or a call.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Signature {
    /// The parameters, whose values follow one another.
    pub params: Vec<Param>,
    /// The result. Without the attribute, each returned value is one of its own.
    pub results: Vec<Param>,
}

impl Signature {
    /// The signature of a function.
    pub fn of_function(cx: &Context, function: &Symbol) -> Self {
        let (inputs, results) = func::types(cx, function);
        Self::read(cx, |key| function.attrs.get(cx, key), inputs.len(), results.len())
    }

    /// The signature of a `func.call` or an `sw.call_indirect`.
    pub fn of_call(body: &Body, op: Op) -> Self {
        Self::read(body.cx(), |key| body.attr(op, key), sw::call_arguments(body, op).len(), body.results(op).len())
    }

    fn read(cx: &Context, attr: impl Fn(&str) -> Option<Attr>, inputs: usize, results: usize) -> Self {
        Self { params: read_list(cx, attr(PARAMS), inputs), results: read_list(cx, attr(RESULT), results) }
    }

    /// Whether the attributes that this signature was read from say exactly what it does.
    pub fn is_well_formed(&self, cx: &Context, attrs: &Attrs) -> bool {
        [(PARAMS, &self.params), (RESULT, &self.results)].into_iter().all(|(key, params)| {
            let written = attrs.get(cx, key).map(|list| cx.as_array(list).unwrap_or_default());
            written.is_none_or(|dicts| dicts.iter().map(|&dict| Param::read(cx, dict)).eq(params.iter().cloned()))
        })
    }

    /// Makes this the signature of a call. The callee's own attributes count too, as they do in LLVM.
    pub fn complete_call(&mut self, callee: Self) {
        for (own, declared) in [(&mut self.params, callee.params), (&mut self.results, callee.results)] {
            let fits = declared.iter().map(Param::value_count).eq(own.iter().map(Param::value_count));
            let mut declared = declared.into_iter().filter(|_| fits);
            for param in own {
                if let Some(declared) = declared.next() {
                    (param.passing, param.flags) = (declared.passing, param.flags | declared.flags);
                }
                param.flags &= ParamFlags::SIGNEXT | ParamFlags::ZEROEXT | ParamFlags::INREG;
                param.pointee_align = None;
            }
        }
    }

    /// Stores the signature among the attributes of a function or a call.
    pub fn write(&self, cx: &Context, attrs: &mut Attrs) {
        for (key, params) in [(PARAMS, &self.params), (RESULT, &self.results)] {
            if params.iter().all(|param| *param == Param::default()) {
                attrs.remove(cx, key);
            } else {
                attrs.set(cx, key, cx.array_attr(map_runs(params, |param| param.write(cx))));
            }
        }
    }
}

/// An attribute that does not account for the values is ignored; see [`Signature::is_well_formed`].
fn read_list(cx: &Context, list: Option<Attr>, values: usize) -> Vec<Param> {
    let params = list.and_then(|list| cx.as_array(list)).map(|dicts| map_runs(dicts, |&dict| Param::read(cx, dict)));
    let fitting = params.filter(|params| params.iter().map(Param::value_count).sum::<usize>() == values);
    fitting.unwrap_or_else(|| vec![Param::default(); values])
}

/// Calls `visit` with each argument of a function's first block, and the parameter that it is or is part of.
pub fn for_each_argument(function: &Symbol, body: &Body, mut visit: impl FnMut(Value, &Param)) {
    let args = body.block_args(body.entry());
    let params = read_list(body.cx(), function.attrs.get(body.cx(), PARAMS), args.len());
    with_values(&params).for_each(|(param, range)| args[range].iter().for_each(|&arg| visit(arg, param)));
}

/// Converts each item. Neighbours are often alike, and share the work.
fn map_runs<T: PartialEq, U: Clone>(items: &[T], convert: impl Fn(&T) -> U) -> Vec<U> {
    let mut converted = Vec::with_capacity(items.len());
    items.chunk_by(T::eq).for_each(|run| converted.resize(converted.len() + run.len(), convert(&run[0])));
    converted
}

/// Refuses an object that is passed through anything but a pointer. `ty` gives the type of a value by its index.
pub fn require_pointers(params: &[Param], loc: Loc, ty: impl Fn(usize) -> Type) -> Result<()> {
    for (param, values) in with_values(params) {
        if matches!(param.passing, Passing::ByVal { .. } | Passing::ByRef { .. }) && !ty(values.start).is_pointer() {
            bail!(loc, "only a pointer can be `byval` or `byref`");
        }
    }
    Ok(())
}

/// Each parameter with the indices of its values.
pub fn with_values(params: &[Param]) -> impl Iterator<Item = (&Param, Range<usize>)> {
    params.iter().scan(0, |next, param| {
        let start = std::mem::replace(next, *next + param.value_count());
        Some((param, start..*next))
    })
}
