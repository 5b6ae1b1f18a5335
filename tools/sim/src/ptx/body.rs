//! Reads the body of a function: scopes, registers, labels and operands.

use rustc_hash::FxHashMap;
use stepwell_device::{BlockOrder, Memory};
use stepwell_ir::limits;

use super::Refusal;
use super::control::{Action, Slot};
use super::decode::{Decoder, Operand, StateSpace, Type, Value};
use super::module::{Declaration, Program, parameter_offsets};
use super::tokens::Tokens;
use super::warp::{FIRST_REGISTER, Place, SINK, Source, special_register};

pub struct Instruction {
    /// Where it starts in the text.
    pub offset: usize,
    pub guard: Option<Source>,
    pub action: Action,
    /// The basic block that it is in.
    pub block: usize,
}

/// A function's body. It ends in a return that is not in the text.
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub order: BlockOrder,
    pub registers: usize,
    pub frame_bytes: u64,
    pub frame_align: u64,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
}

#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    values: FxHashMap<&'a str, Value>,
    /// For `.reg .b32 %r<9>`, the count and the width under `%r`. A register gets its row when it is first used.
    numbered: FxHashMap<&'a str, (u64, u32)>,
    labels: FxHashMap<&'a str, usize>,
    branch_tables: FxHashMap<&'a str, Vec<&'a str>>,
    frame_start: u64,
}

struct Reader<'a, 'p> {
    program: &'p mut Program<'a>,
    is_kernel: bool,
    scopes: Vec<Scope<'a>>,
    /// The scopes that are open, from the outermost.
    open: Vec<usize>,
    frame_top: u64,
    code: Code,
    /// Each branch with its scope and the label that it names.
    branches: Vec<(usize, usize, &'a str)>,
}

/// Reads a body from just after its opening brace.
pub fn read<'a>(
    tokens: &mut Tokens<'a>,
    program: &mut Program<'a>,
    function: usize,
    memory: &mut Memory,
) -> Result<Code, Refusal> {
    let function = &program.functions[function];
    let (is_kernel, parameters, results) = (function.is_kernel, function.parameters.clone(), function.results.clone());
    let code = Code {
        instructions: Vec::new(),
        order: BlockOrder::default(),
        registers: FIRST_REGISTER,
        frame_bytes: 0,
        frame_align: 1,
        parameters: Vec::new(),
        results: Vec::new(),
    };
    let mut reader = Reader {
        program,
        is_kernel,
        scopes: vec![Scope::default()],
        open: vec![0],
        frame_top: 0,
        code,
        branches: Vec::new(),
    };
    if is_kernel {
        for (parameter, offset) in parameters.iter().zip(parameter_offsets(&parameters)) {
            reader.scope().values.insert(parameter.name, Value::address(StateSpace::Param, Place::Constant(offset)));
        }
    } else {
        reader.code.results = results.iter().filter_map(|result| reader.declare(result).slot()).collect();
        reader.code.parameters = parameters.iter().filter_map(|parameter| reader.declare(parameter).slot()).collect();
    }
    while !reader.open.is_empty() {
        reader.statement(tokens, memory)?;
    }
    reader.code.instructions.push(Instruction { offset: tokens.offset, guard: None, action: Action::Return, block: 0 });
    reader.resolve_branches()?;
    Ok(with_blocks(reader.code))
}

fn with_blocks(mut code: Code) -> Code {
    let mut starts_block = vec![false; code.instructions.len() + 1];
    for (index, instruction) in code.instructions.iter().enumerate() {
        instruction.action.targets().iter().for_each(|&target| starts_block[target] = true);
        starts_block[index + 1] |= instruction.action.ends_block();
    }
    let mut block = 0;
    for (index, instruction) in code.instructions.iter_mut().enumerate() {
        block += usize::from(index > 0 && starts_block[index]);
        instruction.block = block;
    }
    let mut successors = vec![Vec::new(); block + 1];
    for (index, Instruction { guard, action, block, .. }) in code.instructions.iter().enumerate() {
        successors[*block].extend(action.targets().iter().map(|&target| code.instructions[target].block));
        if starts_block[index + 1] && (guard.is_some() || !action.ends_block()) {
            successors[*block].push(block + 1);
        }
    }
    Code { order: BlockOrder::new(&successors), ..code }
}

impl<'a> Reader<'a, '_> {
    fn current(&self) -> usize {
        self.open.last().copied().unwrap_or(0)
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        let current = self.current();
        &mut self.scopes[current]
    }

    fn new_register(&mut self, bits: u32) -> Value {
        let place = Place::Register(self.code.registers);
        self.code.registers += bits.div_ceil(64) as usize;
        Value { place, bits, negated: false, space: None, size: 0 }
    }

    /// Declares a register, or a variable on the stack. The parameters of calls are such variables.
    fn declare(&mut self, declaration: &Declaration<'a>) -> Value {
        let value = if declaration.space.is_some() {
            let start = self.frame_top.next_multiple_of(declaration.align);
            self.frame_top = start + declaration.size as u64;
            self.code.frame_bytes = self.code.frame_bytes.max(self.frame_top);
            self.code.frame_align = self.code.frame_align.max(declaration.align);
            Value { size: declaration.size, ..Value::address(StateSpace::Local, Place::Frame(start)) }
        } else {
            self.new_register(declaration.ty.width())
        };
        self.scope().values.insert(declaration.name, value);
        value
    }

    fn lookup(&mut self, name: &'a str) -> Option<Value> {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
        for depth in (0..self.open.len()).rev() {
            let scope = &self.scopes[self.open[depth]];
            if let Some(&value) = scope.values.get(name) {
                return Some(value);
            }
            let numbered = scope
                .numbered
                .get(stem)
                .filter(|range| name[stem.len()..].parse().is_ok_and(|number: u64| number < range.0));
            if let Some(&(_, bits)) = numbered {
                let value = self.new_register(bits);
                self.scopes[self.open[depth]].values.insert(name, value);
                return Some(value);
            }
        }
        let symbol =
            self.program.symbols.get(name).map(|&(space, address)| Value::address(space, Place::Constant(address)));
        let builtin = || if name == "_" { Some(Place::Register(SINK)) } else { special_register(name) };
        symbol.or_else(|| builtin().map(|place| Value { place, bits: 64, negated: false, space: None, size: 0 }))
    }

    fn simple_operand(&mut self, tokens: &mut Tokens<'a>) -> Result<Operand<'a>, Refusal> {
        let negated = tokens.eat("!");
        if !tokens.at_name() {
            return tokens.number().map(Operand::Number);
        }
        let name = tokens.take();
        Ok(self.lookup(name).map_or(Operand::Name(name), |value| Operand::Value(Value { negated, ..value })))
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>) -> Result<Operand<'a>, Refusal> {
        if let Some((_, close)) = [("{", "}"), ("(", ")")].into_iter().find(|brackets| tokens.eat(brackets.0)) {
            return tokens.list(close, |tokens| self.simple_operand(tokens)).map(Operand::List);
        }
        if tokens.eat("[") {
            let address = Operand::Address(Box::new(self.simple_operand(tokens)?), tokens.addend()?);
            return tokens.expect("]").map(|()| address);
        }
        let mut operand = self.simple_operand(tokens)?;
        if tokens.eat("|") {
            return Ok(Operand::List(vec![operand, self.simple_operand(tokens)?]));
        }
        if let Operand::Value(Value { place: Place::Constant(address) | Place::Frame(address), .. }) = &mut operand {
            *address = address.wrapping_add(tokens.addend()?);
        }
        Ok(operand)
    }

    fn statement(&mut self, tokens: &mut Tokens<'a>, memory: &mut Memory) -> Result<(), Refusal> {
        match tokens.peek() {
            "{" if self.open.len() >= limits::NESTING => {
                return Err((tokens.offset, format!("scopes are nested more than {} deep", limits::NESTING)));
            }
            "{" => {
                tokens.take();
                self.scopes.push(Scope {
                    parent: Some(self.current()),
                    frame_start: self.frame_top,
                    ..Scope::default()
                });
                self.open.push(self.scopes.len() - 1);
            }
            "}" => {
                tokens.take();
                self.frame_top = self.scope().frame_start;
                self.open.pop();
            }
            ";" => drop(tokens.take()),
            ".loc" | ".file" => tokens.skip_line(),
            ".pragma" => tokens.skip_past(";", |_| {})?,
            ".shared" | ".global" | ".const" => {
                let (name, space, address) = self.program.variable(tokens, memory, true)?;
                self.scope().values.insert(name, Value::address(space, Place::Constant(address)));
            }
            directive if directive.starts_with('.') => self.declarations(tokens)?,
            _ => self.instruction_or_label(tokens)?,
        }
        Ok(())
    }

    fn declarations(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Refusal> {
        let mut declaration = Declaration::read(tokens)?;
        loop {
            if declaration.space.is_none() && tokens.eat("<") {
                let count = tokens.integer()?;
                self.scope().numbered.insert(declaration.name, (count, declaration.ty.width()));
                tokens.expect(">")?;
            } else {
                self.declare(&declaration);
            }
            if !tokens.eat(",") {
                return tokens.expect(";");
            }
            declaration.name = tokens.name()?;
        }
    }

    fn instruction_or_label(&mut self, tokens: &mut Tokens<'a>) -> Result<(), Refusal> {
        let (offset, index) = (tokens.offset, self.code.instructions.len());
        let guard = if tokens.eat("@") { Some(self.simple_operand(tokens)?) } else { None };
        let name = tokens.name()?;
        if guard.is_none() && tokens.eat(":") {
            if tokens.eat(".branchtargets") {
                let targets = tokens.list(";", Tokens::name)?;
                self.scope().branch_tables.insert(name, targets);
            } else if tokens.eat(".callprototype") || tokens.eat(".calltargets") {
                tokens.skip_past(";", |_| {})?;
            } else if self.scope().labels.insert(name, index).is_some() {
                return Err((offset, format!("the label `{name}` is defined twice")));
            }
            return Ok(());
        }
        let operands = tokens.list(";", |tokens| self.operand(tokens))?;
        let refuse = |cause| (offset, format!("`{name}`: {cause}"));
        let guard = guard.map(|guard| guard.source(Type::PRED)).transpose().map_err(refuse)?;
        let action = Decoder::new(name, &operands, self.program, self.is_kernel).action().map_err(refuse)?;
        if let (Action::Branch { .. }, Some(Operand::Name(label))) = (&action, operands.last()) {
            self.branches.push((index, self.current(), label));
        }
        self.code.instructions.push(Instruction { offset, guard, action, block: 0 });
        Ok(())
    }

    fn resolve_branches(&mut self) -> Result<(), Refusal> {
        for &(index, scope, name) in &self.branches {
            let scopes = || {
                std::iter::successors(Some(&self.scopes[scope]), |scope| {
                    scope.parent.map(|parent| &self.scopes[parent])
                })
            };
            let Instruction { offset, action: Action::Branch { targets, index }, .. } =
                &mut self.code.instructions[index]
            else {
                continue;
            };
            let undefined = |name| (*offset, format!("the label `{name}` is not defined"));
            let names = match index {
                Some(_) => scopes().find_map(|scope| scope.branch_tables.get(name)).ok_or_else(|| undefined(name))?,
                None => &vec![name],
            };
            for &name in names {
                targets.push(*scopes().find_map(|scope| scope.labels.get(name)).ok_or_else(|| undefined(name))?);
            }
        }
        Ok(())
    }
}
