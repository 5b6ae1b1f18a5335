//! LLVM's calling convention: parameters, calls and returns.
//!
//! Words go in `v0` to `v30`, or in scalar registers if they are `inreg`, and then on the stack, upwards from the
//! stack pointer. Results come back in `v0` to `v31`, or through a hidden first parameter if they are more.

use stepwell_dialect_amdgpu::{Bank, Features, Reg, isa};
use stepwell_dialects::abi::{self, Param, ParamFlags, Passing, Signature};
use stepwell_dialects::{Space, func, sw};
use stepwell_ir::{Op, Result, Type, Value, bail};

use super::Selector;
use super::memory::pieces;
use crate::function::{Inputs, RETURN_ADDRESS, Record, STACK_POINTER};
use crate::machine::{CALLEE, Pin, Words, group_attrs};

/// Where a function gets the first of [`Inputs::PAIRS`]; the others and then the work-group ids follow.
const FIRST_INPUT: Reg = Bank::Scalar.reg(4);
/// Where a function gets the packed work-item ids.
const ITEM_IDS: Reg = Bank::Vector.reg(31);
/// The most words that come back in registers.
pub(crate) const RESULT_WORDS: usize = 32;

#[derive(Clone, Copy)]
enum Place {
    Register(Reg),
    Stack(u32),
}

/// How one SSA value is passed.
enum Passed {
    Words(Vec<Place>),
    /// It points to an object of this size, a copy of which lies at this offset.
    Object {
        offset: u32,
        size: u32,
    },
}

/// Results in memory: the offset and the bytes of each value, and the bytes of all.
type ResultLayout = (Vec<(u32, u32)>, u32);

/// The registers in which a callee gets these inputs, with the index of each word among all inputs.
fn input_registers(inputs: Inputs) -> impl Iterator<Item = (usize, Reg)> {
    let scalars = Inputs::PAIRS.into_iter().flat_map(|input| [input; 2]).chain(Inputs::GROUPS);
    let all =
        scalars.enumerate().map(|(index, input)| (input, FIRST_INPUT.plus(index))).chain([(Inputs::ITEMS, ITEM_IDS)]);
    all.enumerate().filter(move |(_, (input, _))| inputs.intersects(*input)).map(|(index, (_, reg))| (index, reg))
}

/// The parameter that each SSA value belongs to.
pub(crate) fn by_value(params: &[Param]) -> impl Iterator<Item = &Param> {
    params.iter().flat_map(|param| std::iter::repeat_n(param, param.value_count()))
}

impl Selector<'_> {
    fn passed_words(&self, ty: Type) -> Result<usize> {
        if ty == Type::I1 { Ok(1) } else { self.word_count(ty) }
    }

    /// How each value is passed, and the bytes of stack that they take.
    fn assign(&self, params: &[Param], types: &[Type], has_result_address: bool) -> Result<(Vec<Passed>, u32)> {
        let mut scalars = (0..4).chain(16..30).map(|number| Bank::Scalar.reg(number));
        let mut vectors = (usize::from(has_result_address)..ITEM_IDS.number()).map(|number| Bank::Vector.reg(number));
        let (mut passed, mut stack) = (Vec::new(), 0u32);
        for (param, &ty) in by_value(params).zip(types) {
            if let Passing::ByVal { size, align } = param.passing {
                if ty != Space::PRIVATE.pointer() {
                    bail!(self.maker.loc, "a `byval` parameter must point into private memory, `addrspace(5)`");
                }
                let offset = stack.next_multiple_of(align.bytes().clamp(4, 1 << 16) as u32);
                stack = (offset + size.min(1 << 20)).next_multiple_of(4);
                passed.push(Passed::Object { offset, size });
            } else {
                let place = |_| {
                    let scalar = if param.flags.contains(ParamFlags::INREG) { scalars.next() } else { None };
                    scalar.or_else(|| vectors.next()).map(Place::Register).unwrap_or_else(|| {
                        stack += 4;
                        Place::Stack(stack - 4)
                    })
                };
                passed.push(Passed::Words((0..self.passed_words(ty)?).map(place).collect()));
            }
            if stack > 1 << 16 {
                bail!(self.maker.loc, "the parameters take more than {} bytes of stack", 1 << 16);
            }
        }
        Ok((passed, stack))
    }

    /// Where results lie in memory, if they are too many for registers.
    fn result_layout(&self, results: &[Param], types: &[Type]) -> Result<Option<ResultLayout>> {
        if types.iter().map(|&ty| self.passed_words(ty)).sum::<Result<usize>>()? <= RESULT_WORDS {
            return Ok(None);
        }
        let (mut places, mut end) = (Vec::new(), 0);
        for (result, range) in abi::with_values(results) {
            let start = end;
            for (index, &ty) in types[range].iter().enumerate() {
                let offset = start
                    + if let Passing::Parts { offsets, .. } = &result.passing {
                        offsets[index].min(1 << 20)
                    } else {
                        0
                    };
                places.push((offset, self.layout.store_size(ty) as u32));
                end = end.max((offset + self.layout.store_size(ty) as u32).next_multiple_of(4));
            }
        }
        Ok(Some((places, end)))
    }

    /// The words of a value as the convention passes them.
    fn sent_words(&mut self, value: Value, param: &Param) -> Words {
        let is_extended = param.flags.intersects(ParamFlags::SIGNEXT | ParamFlags::ZEROEXT);
        match self.source.ty(value).int_bits() {
            Some(bits @ ..32) if bits == 1 || is_extended => {
                Words::from_slice(&[self.extended(value, param.flags.contains(ParamFlags::SIGNEXT))])
            }
            _ => self.words(value),
        }
    }

    fn require_calls(&self) -> Result<()> {
        if !self.cpu.has(Features::FLAT) {
            bail!(self.maker.loc, "functions other than kernels are not supported on {}", self.cpu.name);
        }
        Ok(())
    }

    pub(super) fn function_entry(&mut self) -> Result<()> {
        self.require_calls()?;
        let (source, cx) = (self.source, self.source.cx());
        let (signature, (types, results)) =
            (Signature::of_function(cx, self.function.symbol), func::types(cx, self.function.symbol));
        let has_result_address = self.result_layout(&signature.results, results)?.is_some();
        let (passed, stack) = self.assign(&signature.params, types, has_result_address)?;
        self.record.frame_bytes = stack;
        let inputs: Vec<_> = input_registers(self.record.inputs()).collect();
        let mut registers = vec![RETURN_ADDRESS, RETURN_ADDRESS.plus(1)];
        registers.extend(inputs.iter().map(|input| input.1).chain(has_result_address.then_some(Bank::Vector.reg(0))));
        for places in
            passed.iter().filter_map(|passed| if let Passed::Words(places) = passed { Some(places) } else { None })
        {
            registers.extend(
                places.iter().filter_map(|place| if let Place::Register(reg) = place { Some(*reg) } else { None }),
            );
        }
        let mut received = self.receive(&registers).into_iter();
        self.launch.return_address = received.next().zip(received.next()).map(Into::into);
        let mut words = [None; 12];
        inputs.iter().for_each(|&(index, _)| words[index] = received.next());
        self.launch.pairs = [0, 2, 4, 6].map(|index| words[index].zip(words[index + 1]).map(Into::into));
        (self.launch.groups, self.launch.items) = ([words[8], words[9], words[10]], words[11].into_iter().collect());
        self.launch.result_address = has_result_address.then(|| received.next()).flatten();
        for (&arg, passed) in source.block_args(source.entry()).iter().zip(passed) {
            let words: Words = match passed {
                Passed::Object { offset, .. } => Words::from_slice(&[self.frame_address(offset)]),
                Passed::Words(places) => {
                    let word = |place| match place {
                        Place::Register(_) => received.next(),
                        Place::Stack(offset) => {
                            let address = self.frame_address(offset);
                            self.stack_transfer(address, 0, 4, None).pop()
                        }
                    };
                    places.into_iter().filter_map(word).collect()
                }
            };
            self.define_received(arg, &words);
        }
        Ok(())
    }

    /// The operands and their groups for a jump to `target`, with each word in its register.
    fn pinned(&mut self, target: &[Value], words: &[(Value, Reg)]) -> (Vec<Value>, Vec<(usize, Pin)>) {
        let (mut operands, mut groups) = (self.in_bank(Bank::Scalar, target).to_vec(), vec![(2, Pin::Free)]);
        for &(word, reg) in words {
            if word != self.unspecified {
                operands.extend(self.fresh_copies(reg.bank().unwrap_or(Bank::Vector), &[word]));
                groups.push((1, Pin::At(reg)));
            }
        }
        (operands, groups)
    }

    pub(super) fn return_values(&mut self, op: Op) -> Result<()> {
        let Some(return_address) = self.launch.return_address else {
            self.end_block(isa::s_endpgm, &[], &[], 0);
            return Ok(());
        };
        let (source, cx) = (self.source, self.source.cx());
        let (results, values) = (Signature::of_function(cx, self.function.symbol).results, source.operands(op));
        let words: Vec<Words> =
            values.iter().zip(by_value(&results)).map(|(&value, result)| self.sent_words(value, result)).collect();
        let mut in_registers = Vec::new();
        match self.result_layout(&results, func::types(cx, self.function.symbol).1)?.zip(self.launch.result_address) {
            Some(((places, _), address)) => {
                words
                    .iter()
                    .zip(places)
                    .for_each(|(words, (offset, bytes))| _ = self.stack_transfer(address, offset, bytes, Some(words)));
            }
            None => in_registers.extend(words.into_iter().flatten().zip((0..).map(|number| Bank::Vector.reg(number)))),
        }
        let (operands, mut groups) = self.pinned(&return_address, &in_registers);
        groups[0].1 = Pin::At(RETURN_ADDRESS);
        self.end_block(isa::ret, &operands, &[], 0);
        let ret = self.out.terminator(self.blocks[self.at].0);
        self.out.set_attrs(ret, group_attrs(cx, &groups, &[]).intern(cx));
        Ok(())
    }

    /// The launch's inputs that a callee needs, in its registers.
    fn passed_inputs(&self, needed: Inputs) -> Vec<(Value, Reg)> {
        let mut pairs = self.launch.pairs;
        pairs[2] = self.launch.hidden.map(|hidden| hidden.1).or(pairs[2]);
        let scalars = pairs.into_iter().flat_map(|pair| [0, 1].map(|word| Some(pair?[word]))).chain(self.launch.groups);
        let words: Vec<Option<Value>> = scalars.chain([self.launch.items.first().copied()]).collect();
        input_registers(needed).filter_map(|(index, reg)| Some((words[index]?, reg))).collect()
    }

    pub(super) fn call(&mut self, op: Op) -> Result<()> {
        self.require_calls()?;
        let (source, cx) = (self.source, self.source.cx());
        let (signature, arguments) = (Signature::of_call(source, op), sw::call_arguments(source, op));
        let name = source.view::<func::Call>(op).map(|call| call.callee.name);
        let callee = name.and_then(|name| self.function.lookup(name));
        if let Some(callee) =
            callee.filter(|callee| func::is_kernel(cx, callee) || cx.str(callee.name).starts_with("llvm."))
        {
            bail!(source.loc(op), "`{}` cannot be called on {}", cx.str(callee.name), self.cpu.name);
        }
        let result_types: Vec<Type> = source.results(op).map(|value| source.ty(value)).collect();
        let in_memory = self.result_layout(&signature.results, &result_types)?;
        let types: Vec<Type> = arguments.iter().map(|&value| source.ty(value)).collect();
        let (passed, _) = self.assign(&signature.params, &types, in_memory.is_some())?;
        let mut in_registers =
            self.passed_inputs(callee.map_or(Inputs::all(), |callee| Record::of(cx, callee).inputs()));
        let result_address = in_memory.as_ref().map(|layout| self.frame_object(layout.1.into(), 16)).transpose()?;
        in_registers.extend(result_address.map(|address| (address, Bank::Vector.reg(0))));
        let top = self.register(STACK_POINTER);
        for ((&value, param), passed) in arguments.iter().zip(by_value(&signature.params)).zip(passed) {
            let words = self.sent_words(value, param);
            match passed {
                Passed::Object { offset, size } => pieces(size).for_each(|(start, bytes)| {
                    let data = self.stack_transfer(words[0], start, bytes, None);
                    self.stack_transfer(top, offset + start, bytes, Some(&data));
                }),
                Passed::Words(places) => words.into_iter().zip(places).for_each(|(word, place)| match place {
                    Place::Register(reg) => in_registers.push((word, reg)),
                    Place::Stack(offset) => _ = self.stack_transfer(top, offset, 4, Some(&[word])),
                }),
            }
        }
        let target = match name {
            Some(name) => self.address_of(name, 0),
            None => self.words(source.operand(op, 0)),
        };
        if target.len() != 2 {
            return Err(self.refusal(op));
        }
        let (operands, groups) = self.pinned(&target, &in_registers);
        let counts = result_types.iter().map(|&ty| self.passed_words(ty)).collect::<Result<Vec<_>>>()?;
        let returned = if in_memory.is_some() { 0 } else { counts.iter().sum() };
        let call = self.push(isa::call, &operands, &[Bank::Vector.ty(); RESULT_WORDS][..returned], 0);
        let results: Vec<_> = (0..returned).map(|number| (1, Pin::At(Bank::Vector.reg(number)))).collect();
        let mut attrs = group_attrs(cx, &groups, &results);
        name.inspect(|&name| attrs.set(cx, CALLEE, cx.symbol_attr(name)));
        self.out.set_attrs(call, attrs.intern(cx));
        let mut returned = self.out.results(call);
        for (index, result) in source.results(op).enumerate() {
            let words = match in_memory.as_ref().zip(result_address) {
                Some(((places, _), address)) => self.stack_transfer(address, places[index].0, places[index].1, None),
                None => returned.by_ref().take(counts[index]).collect(),
            };
            self.define_received(result, &words);
        }
        Ok(())
    }
}
