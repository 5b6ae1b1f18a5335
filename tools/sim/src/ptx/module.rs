//! Reads a PTX module: its variables go into memory, and its functions become code.

use rustc_hash::FxHashMap;
use stepwell_device::{Launch, Memory, Space, to_bytes};

use super::Refusal;
use super::body::{self, Code};
use super::decode::{StateSpace, Type};
use super::tokens::Tokens;

/// The unmapped bytes between shared variables, so that running off one is caught.
const SHARED_GAP: u64 = 1024;
/// The sizes that the hardware gives these two banks.
const CONSTANT_BYTES: u64 = 64 << 10;
const PARAMETER_BYTES: u64 = 32 << 10;

/// The declaration of a variable, a parameter or a register.
#[derive(Clone)]
pub struct Declaration<'a> {
    pub offset: usize,
    pub name: &'a str,
    /// `None` for a register.
    pub space: Option<StateSpace>,
    pub ty: Type,
    pub align: u64,
    /// Zero for an array of unknown length.
    pub size: usize,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub address: u64,
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
    pub required_block: Option<[u64; 3]>,
    pub max_threads: Option<u64>,
    pub code: Option<Code>,
}

#[derive(Default)]
pub struct Program<'a> {
    pub text: &'a str,
    pub functions: Vec<Function<'a>>,
    pub function_at: FxHashMap<u64, usize>,
    /// The state space and the address of each function and variable.
    pub symbols: FxHashMap<&'a str, (StateSpace, u64)>,
    /// The generic addresses of the constant bank and of the kernel's parameters.
    pub constants: u64,
    pub parameters: u64,
    pub needs_stack: bool,
    constant_bytes: u64,
    dynamic_shared: u64,
}

/// Where each of a kernel's parameters starts.
pub fn parameter_offsets<'a>(parameters: &'a [Declaration<'_>]) -> impl Iterator<Item = u64> + 'a {
    parameters.iter().scan(0u64, |end, parameter| {
        let start = end.next_multiple_of(parameter.align);
        *end = start + parameter.size as u64;
        Some(start)
    })
}

impl<'a> Declaration<'a> {
    /// Reads from the state space up to any initialiser.
    pub fn read(tokens: &mut Tokens<'a>) -> Result<Self, Refusal> {
        let space = StateSpace::named(tokens.peek().trim_start_matches('.'));
        if space.is_none() && tokens.peek() != ".reg" {
            return tokens.unexpected("a declaration");
        }
        tokens.take();
        let (mut ty, mut align, mut lanes, mut is_pointer) = (None, None, 1, false);
        while let Some(word) = tokens.peek().strip_prefix('.') {
            let offset = tokens.offset;
            tokens.take();
            match (word, Type::named(word)) {
                (_, named @ Some(_)) => ty = named,
                ("align", _) => match tokens.integer()? {
                    // After `.ptr`, an alignment describes what is pointed to.
                    bytes if bytes.is_power_of_two() && bytes < 1 << 32 => {
                        align = align.or(Some(bytes).filter(|_| !is_pointer))
                    }
                    bytes => return Err((offset, format!("{bytes} is not an alignment"))),
                },
                ("ptr", _) => is_pointer = true,
                ("v2" | "v4", _) if space.is_some() => lanes = if word == "v2" { 2 } else { 4 },
                _ if is_pointer && StateSpace::named(word).is_some() => {}
                _ => return Err((offset, format!("the simulator does not know `.{word}` in a declaration"))),
            }
        }
        let Some(ty) = ty else { return tokens.unexpected("a type") };
        let (offset, name, mut size) = (tokens.offset, tokens.name()?, ty.bytes() as u64 * lanes);
        let align = align.unwrap_or(size);
        while tokens.eat("[") {
            size = size.saturating_mul(if tokens.peek() == "]" { 0 } else { tokens.integer()? });
            tokens.expect("]")?;
        }
        if size > Memory::VARIABLE_BYTES {
            return Err((offset, format!("`{name}` is over {} bytes", Memory::VARIABLE_BYTES)));
        }
        Ok(Self { offset, name, space, ty, align, size: size as usize })
    }
}

impl<'a> Program<'a> {
    /// The kernel that the launch names, if it takes blocks of the launch's size.
    pub fn kernel(&self, launch: &Launch) -> Result<&Function<'a>, String> {
        let (name, block) = (&launch.kernel, launch.block);
        let kernel = self.functions.iter().find(|function| function.is_kernel && function.name == name);
        let kernel = kernel.ok_or_else(|| format!("the program has no kernel `{name}`"))?;
        match (kernel.required_block, kernel.max_threads) {
            (Some(size), _) if size != block.map(u64::from) => {
                Err(format!("`{name}` needs a block of {size:?}, not {block:?}"))
            }
            (_, Some(most)) if launch.threads() as u64 > most => {
                Err(format!("`{name}` takes at most {most} threads in a block"))
            }
            _ => Ok(kernel),
        }
    }

    /// The generic address of a state space's address zero.
    pub fn window(&self, space: StateSpace) -> u64 {
        match space {
            StateSpace::Generic | StateSpace::Global => 0,
            StateSpace::Shared => Space::Shared.window(),
            StateSpace::Local => Space::Private.window(),
            StateSpace::Const => self.constants,
            StateSpace::Param => self.parameters,
        }
    }

    /// One element of an initialiser: a number, an address, or `MASK(address)` for one of its bytes.
    fn initial_value(&self, tokens: &mut Tokens<'a>, ty: Type) -> Result<u64, Refusal> {
        let address = |tokens: &mut Tokens<'a>| {
            let is_generic = tokens.eat("generic") && tokens.eat("(");
            let Some(&(space, address)) = self.symbols.get(tokens.peek()) else {
                return tokens.unexpected("a declared name");
            };
            tokens.take();
            let window = if is_generic { tokens.expect(")").map(|()| self.window(space))? } else { 0 };
            Ok((window + address).wrapping_add(tokens.addend()?))
        };
        if tokens.at_name() {
            return address(tokens);
        }
        let bits = ty.literal(tokens.number()?);
        if !tokens.eat("(") {
            return Ok(bits);
        }
        let masked = if tokens.at_name() { address(tokens)? } else { tokens.integer()? } & bits;
        tokens.expect(")").map(|()| masked.unbounded_shr(bits.trailing_zeros()))
    }

    /// Reads a variable that is not on the stack, and gives its state space and address.
    pub fn variable(
        &mut self,
        tokens: &mut Tokens<'a>,
        memory: &mut Memory,
        scoped: bool,
    ) -> Result<(&'a str, StateSpace, u64), Refusal> {
        let Declaration { offset, name, space, ty, align, mut size } = Declaration::read(tokens)?;
        let mut values = tokens.clone();
        let mut count = usize::from(tokens.peek() == "=");
        tokens.skip_past(";", |token| count += usize::from(token == ","))?;
        if size == 0 {
            size = count * ty.bytes();
        }
        let declared = self.symbols.get(name).filter(|symbol| !scoped && Some(symbol.0) == space);
        let address = match space {
            _ if declared.is_some() => Ok(declared.map_or(0, |symbol| symbol.1)),
            Some(StateSpace::Shared) if size == 0 => Ok(self.dynamic_shared),
            Some(StateSpace::Shared) => memory.allocate_shared(size as u64, align, SHARED_GAP),
            Some(StateSpace::Global) => memory.allocate(format!("`{name}`"), size as u64),
            Some(StateSpace::Const) => {
                let start = self.constant_bytes.next_multiple_of(align);
                self.constant_bytes = start + size as u64;
                let fits = self.constant_bytes <= CONSTANT_BYTES;
                fits.then_some(start).ok_or_else(|| format!("the constant bank is over {CONSTANT_BYTES} bytes"))
            }
            _ => Err(format!("`{name}` must be declared inside a function")),
        };
        let (space, address) = (space.unwrap_or(StateSpace::Global), address.map_err(|error| (offset, error))?);
        if !scoped {
            self.symbols.insert(name, (space, address));
        }
        let mut next = self.window(space) + address;
        while count > 0 && !values.eat(";") {
            if !["=", "{", "}", ","].iter().any(|punctuation| values.eat(punctuation)) {
                let (offset, value) = (values.offset, self.initial_value(&mut values, ty)?);
                to_bytes(
                    value,
                    memory.write(Space::Global, 0, next, ty.bytes().min(8)).map_err(|error| (offset, error))?,
                );
                next += ty.bytes() as u64;
            }
        }
        Ok((name, space, address))
    }

    /// Reads a function up to its body or semicolon, and gives its index.
    fn signature(&mut self, tokens: &mut Tokens<'a>, memory: &mut Memory) -> Result<usize, Refusal> {
        let list = |tokens: &mut Tokens<'a>| {
            if tokens.eat("(") { tokens.list(")", Declaration::read) } else { Ok(Vec::new()) }
        };
        let (is_kernel, results, name, parameters) =
            (tokens.take() == ".entry", list(tokens)?, tokens.name()?, list(tokens)?);
        let (mut required_block, mut max_threads) = (None, None);
        while tokens.peek().starts_with('.') {
            let (directive, mut sizes) = (tokens.take(), Vec::new());
            if directive == ".pragma" {
                tokens.skip_past(";", |_| {})?;
            }
            while tokens.peek().starts_with(|first: char| first.is_ascii_digit()) || tokens.eat(",") {
                sizes.push(tokens.integer()?);
            }
            match directive {
                ".reqntid" => required_block = Some([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1))),
                ".maxntid" => max_threads = Some(sizes.into_iter().fold(1, u64::saturating_mul)),
                _ => {}
            }
        }
        let declared = self.symbols.get(name).and_then(|symbol| self.function_at.get(&symbol.1)).copied();
        let address = declared.map_or_else(
            || memory.allocate_constant(format!("`{name}`"), vec![]),
            |index| self.functions[index].address,
        );
        let function =
            Function { name, is_kernel, address, results, parameters, required_block, max_threads, code: None };
        let index = declared.unwrap_or(self.functions.len());
        match self.functions.get_mut(index) {
            Some(earlier) if earlier.code.is_none() => *earlier = function,
            Some(_) => {}
            None => self.functions.push(function),
        }
        self.symbols.insert(name, (StateSpace::Global, address));
        self.function_at.insert(address, index);
        Ok(index)
    }
}

/// Reads a module. Without `with_code`, the bodies of functions are skipped.
pub fn read<'a>(text: &'a str, launch: &Launch, memory: &mut Memory, with_code: bool) -> Result<Program<'a>, Refusal> {
    let (mut tokens, at_start) = (Tokens::new(text), |error| (0, error));
    let mut program = Program {
        text,
        constants: memory.allocate("the constant bank".into(), CONSTANT_BYTES).map_err(at_start)?,
        parameters: memory.allocate("the kernel's parameters".into(), PARAMETER_BYTES).map_err(at_start)?,
        dynamic_shared: memory.allocate_shared(launch.shared_bytes.into(), SHARED_GAP, SHARED_GAP).map_err(at_start)?,
        ..Program::default()
    };
    loop {
        match tokens.peek() {
            "" => return Ok(program),
            ".target" | ".file" => tokens.skip_line(),
            ".version" => drop((tokens.take(), tokens.number()?)),
            ".address_size" => tokens.expect(".address_size").and_then(|()| tokens.expect("64"))?,
            ".visible" | ".extern" | ".weak" | ".common" => drop(tokens.take()),
            ".pragma" => tokens.skip_past(";", |_| {})?,
            ".section" => tokens.skip_past("{", |_| {}).and_then(|()| tokens.skip_past("}", |_| {}))?,
            ".alias" => {
                let (_, alias) = (tokens.take(), tokens.name()?);
                tokens.expect(",")?;
                let Some(&target) = program.symbols.get(tokens.peek()) else { return tokens.unexpected("a function") };
                program.symbols.insert(alias, target);
                tokens.skip_past(";", |_| {})?;
            }
            ".entry" | ".func" => {
                let index = program.signature(&mut tokens, memory)?;
                if tokens.eat(";") {
                    continue;
                }
                tokens.expect("{")?;
                if with_code {
                    program.functions[index].code = Some(body::read(&mut tokens, &mut program, index, memory)?);
                } else {
                    let needs_stack = |token: &str| matches!(token.split('.').next(), Some("call" | "alloca"));
                    tokens.skip_past("}", |token| program.needs_stack |= needs_stack(token))?;
                }
            }
            _ => drop(program.variable(&mut tokens, memory, false)?),
        }
    }
}
