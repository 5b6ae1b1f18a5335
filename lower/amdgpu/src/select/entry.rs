//! What a function starts with: the launch's inputs, and a kernel's arguments.

use stepwell_dialect_amdgpu::{Bank, Memory, Reg, isa};
use stepwell_dialects::abi::{self, ParamFlags, Passing};
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::{PointerType, Space};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Align, Opcode, Result, Type, Value, bail};

use super::Selector;
use super::addresses::Address;
use super::integer::SHR;
use super::wide::Pair;
use crate::arguments::KernelArguments;
use crate::function::Inputs;
use crate::machine::{Pin, Words, group_attrs};

/// The user registers that the hardware can fill.
const USER_SCALARS: u32 = 16;

/// The words of the launch's inputs, as far as the function needs them.
#[derive(Default)]
pub(super) struct Launch {
    /// By [`Inputs::PAIRS`].
    pub pairs: [Option<Pair>; 4],
    pub groups: [Option<Value>; 3],
    /// The work-item ids, ten bits each in one word; on GFX6 a word each.
    pub items: Words,
    /// A kernel's hidden arguments, as an offset and as an address.
    pub hidden: Option<(u32, Pair)>,
    pub return_address: Option<Pair>,
    /// Where results go that are too many for registers.
    pub result_address: Option<Value>,
}

impl Selector<'_> {
    /// Adds the `entry` op, with a result in each register.
    pub(super) fn receive(&mut self, registers: &[Reg]) -> Vec<Value> {
        let types: Vec<Type> = registers.iter().map(|reg| reg.bank().unwrap_or(Bank::Scalar).ty()).collect();
        let op = self.push(isa::entry, &[], &types, 0);
        let groups: Vec<_> = registers.iter().map(|&reg| (1, Pin::At(reg))).collect();
        self.out.set_attrs(op, group_attrs(self.source.cx(), &[], &groups).intern(self.source.cx()));
        self.out.results(op).collect()
    }

    pub(super) fn entry(&mut self) -> Result<()> {
        if self.is_kernel { self.kernel_entry() } else { self.function_entry() }
    }

    fn kernel_entry(&mut self) -> Result<()> {
        let arguments = KernelArguments::of(self.source.cx(), self.layout, self.function.symbol);
        if arguments.end >= 1 << 20 {
            bail!(self.maker.loc, "the kernel's parameters take more than {} bytes", 1 << 20);
        }
        let mut inputs = self.record.inputs() | Inputs::GROUP_X | Inputs::ITEM_X;
        inputs.set(Inputs::ARGUMENTS, inputs.contains(Inputs::ARGUMENTS) || arguments.end != 0);
        let count = |wanted: &[Inputs]| wanted.iter().filter(|&&input| inputs.contains(input)).count();
        let pair_words = 2 * count(&Inputs::PAIRS);
        let preloaded =
            if self.cpu.is_gfx6() { 0 } else { arguments.preloadable_words(USER_SCALARS - pair_words as u32) };
        (self.record.inputs, self.record.preloaded) = (inputs.bits(), preloaded);
        let scalars =
            (0..pair_words + preloaded as usize + count(&Inputs::GROUPS)).map(|number| Bank::Scalar.reg(number));
        let vectors = 0..=if self.cpu.is_gfx6() { inputs.last_item_axis() as usize } else { 0 };
        let mut words = self
            .receive(&scalars.chain(vectors.map(|number| Bank::Vector.reg(number))).collect::<Vec<_>>())
            .into_iter();
        self.launch.pairs =
            Inputs::PAIRS.map(|input| inputs.contains(input).then(|| Some([words.next()?, words.next()?]))?);
        let mut loaded: Vec<Option<Value>> = words.by_ref().take(preloaded as usize).map(Some).collect();
        self.launch.groups = Inputs::GROUPS.map(|input| inputs.contains(input).then(|| words.next())?);
        self.launch.items = words.collect();
        let Some(segment) = self.launch.pairs[2] else { return Ok(()) };
        let offset = self.constant_pair(arguments.hidden_offset().into());
        self.launch.hidden = Some((arguments.hidden_offset(), self.add_pairs(segment, offset)));
        loaded.resize(arguments.end.div_ceil(4) as usize, None);
        self.kernel_arguments(&arguments, segment, loaded)
    }

    /// Loads the words of the arguments that are used, in few wide loads, and defines the arguments from them.
    fn kernel_arguments(
        &mut self,
        arguments: &KernelArguments,
        segment: Pair,
        mut loaded: Vec<Option<Value>>,
    ) -> Result<()> {
        let (source, args) = (self.source, self.source.block_args(self.source.entry()));
        let (mut wanted, mut by_value) = (vec![false; loaded.len()], Vec::new());
        let at = |offset: u32| Address::new(Space::CONSTANT, &segment, offset);
        let invariant = Memory { invariant: true, ..Memory::default() };
        for (param, range) in abi::with_values(&arguments.signature.params) {
            for (&arg, &offset) in args[range.clone()].iter().zip(&arguments.values[range]) {
                let (ty, bytes) = (source.ty(arg), self.layout.store_size(source.ty(arg)) as u32);
                if self.uses[arg.index()] == 0 {
                    continue;
                }
                self.word_count(ty)?;
                match param.passing {
                    Passing::ByRef { .. } if self.layout.bits(ty) == 64 => {
                        let offset = self.constant_pair(offset.into());
                        let address = self.add_pairs(segment, offset);
                        self.define(arg, &address);
                    }
                    Passing::ByRef { .. } | Passing::ByVal { .. } => {
                        bail!(self.maker.loc, "a kernel takes an object only `byref` in constant memory")
                    }
                    _ if offset.saturating_add(bytes) > arguments.end => {
                        bail!(self.maker.loc, "a part of a parameter lies outside it")
                    }
                    _ if offset % 4 != 0 && offset % 4 + bytes > 4 => {
                        let words = self.transfer(at(offset), bytes, Align::BYTE, invariant, None);
                        self.define(arg, &words);
                    }
                    _ => {
                        let words = offset as usize / 4..(offset + bytes).div_ceil(4) as usize;
                        words.clone().for_each(|word| wanted[word] = loaded[word].is_none());
                        by_value.push((arg, words, offset % 4));
                    }
                }
                if ty.is_pointer() && param.passing == Passing::Value && self.layout.bits(ty) == 64 {
                    let key = if param.flags.contains(ParamFlags::NOALIAS) { offset } else { u32::MAX };
                    self.lowered[arg.index()].object = self.object_number(Type::NONE, key);
                }
            }
        }
        let mut next = 0;
        while let Some(first) = (next..wanted.len()).find(|&word| wanted[word]) {
            // An even start keeps pairs aligned. A load may be nearly half unused, and may run into the padding at the end.
            let start = first & !1;
            let is_worthwhile = |&size: &usize| {
                let window = &wanted[start..wanted.len().min(start + size)];
                start + size <= wanted.len().next_multiple_of(4)
                    && window.iter().filter(|&&wanted| wanted).count() * 2 > size
            };
            let (start, size) = [16, 8, 4, 2].into_iter().find(is_worthwhile).map_or((first, 1), |size| (start, size));
            let words = self.scalar_load(at(4 * start as u32), size, invariant);
            loaded[start..].iter_mut().zip(words).for_each(|(slot, word)| _ = slot.get_or_insert(word));
            next = start + size;
        }
        for (arg, range, skipped) in by_value {
            let mut words: Words = loaded[range].iter().flatten().copied().collect();
            words[0] = self.shift_by(SHR, words[0], 8 * skipped);
            self.define_received(arg, &words);
        }
        Ok(())
    }

    /// Defines a value from the words in which memory or the calling convention holds it.
    pub(super) fn define_received(&mut self, value: Value, words: &[Value]) {
        if self.source.ty(value) == Type::I1 {
            let mask = self.low_bit_to_mask(words[0]);
            return self.define(value, &mask);
        }
        self.define(value, words);
    }

    /// Reads the hidden arguments from the start of all arguments, so that their own address is seldom needed.
    pub(super) fn rebase_on_arguments(&self, address: &mut Address) {
        if let (Some((offset, hidden)), Some(segment)) = (self.launch.hidden, self.launch.pairs[2])
            && address.base[..] == hidden
        {
            (address.base, address.offset) = (segment[..].into(), address.offset + i64::from(offset));
        }
    }

    pub(super) fn item_id(&mut self, axis: usize) -> Option<Value> {
        let bounds = LaunchBounds::of(self.source.cx(), self.function.symbol);
        let is_unpacked = self.is_kernel && (self.cpu.is_gfx6() || self.record.inputs().last_item_axis() == 0);
        match self.launch.items[..] {
            _ if bounds.max_size(axis) == 1 => Some(self.imm(0)),
            _ if is_unpacked => self.launch.items.get(axis).copied(),
            [word] => Some(self.bit_field(word, 10 * axis as u32, 10, false)),
            _ => None,
        }
    }

    pub(super) fn clock(&mut self, opcode: Opcode) -> Words {
        let op = self.instruction(opcode, &[], 0);
        self.result_words(op)
    }
}
