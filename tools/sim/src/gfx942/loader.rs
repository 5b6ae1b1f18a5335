//! Loads a code object as the HSA runtime does, and prepares the dispatch of one kernel.

use std::ops::Range;

use object::elf::{EM_AMDGPU, ET_DYN, PF_X, PT_LOAD, RelocationType};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget};
use serde::Deserialize;
use stepwell_device::{Launch, Memory, Space, amd, from_bytes, to_bytes};

pub const LDS_BYTES: u64 = 64 << 10;
/// What a kernel with a dynamic stack gets on top of its fixed size.
const DYNAMIC_STACK_BYTES: u64 = 64 << 10;
/// The most scratch memory of one work-item.
const SCRATCH_BYTES: u64 = (8191 << 10) / 64;
const ARGUMENT_BYTES: usize = 1 << 20;
const GFX942: u32 = 0x4c;
const XNACK_OFF: u32 = 0x200;
const METADATA_NOTE: u32 = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".args", default)]
    args: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    argument_bytes: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    private_bytes: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required_block: Option<[u32; 3]>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// The registers that the descriptor gives a wave.
#[derive(Clone, Copy)]
pub struct Allocation {
    /// With the six that the hardware keeps at the end for `vcc`, flat scratch and XNACK.
    pub scalars: usize,
    /// Both vector banks together.
    pub vectors: usize,
    /// Where the accumulation registers start.
    pub accumulators: usize,
}

/// A kernel that is ready to run.
pub struct Kernel {
    /// The executable segment, and its address.
    pub code: Vec<u8>,
    pub code_address: u64,
    /// What was added to the code object's addresses.
    pub load_bias: u64,
    pub entry: u64,
    pub allocation: Allocation,
    pub user_scalars: Vec<u32>,
    /// Where the work-group's ids go, and which of x, y, z and the group's info do.
    pub system_scalars: (usize, u32),
    /// How many of the work-item's ids are packed into `v0`.
    pub thread_axes: usize,
    pub mode: u32,
    pub shared_bytes: u64,
    pub private_bytes: u64,
    /// A clause of memory instructions may be replayed after a page fault.
    pub may_replay: bool,
}

fn malformed(error: impl std::fmt::Display) -> String {
    format!("the code object is malformed: {error}")
}

/// Maps the segments and applies the relocations. Gives the load bias and the executable range.
fn map(file: &ElfFile64<'_, LE>, memory: &mut Memory) -> Result<(u64, Range<u64>), String> {
    let segments = || file.elf_program_headers().iter().filter(|segment| segment.p_type(LE) == PT_LOAD);
    let span = |segment: &object::elf::ProgramHeader64<LE>| {
        segment.p_vaddr(LE)..segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE))
    };
    let bias =
        memory.allocate("the code object".into(), segments().map(|segment| span(segment).end).max().unwrap_or(0))?;
    for segment in segments() {
        let bytes = segment.data(LE, file.data()).map_err(|()| malformed("a segment is outside the file"))?;
        memory
            .write(Space::Global, 0, bias + segment.p_vaddr(LE), bytes.len())
            .map_err(malformed)?
            .copy_from_slice(bytes);
    }
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let mut value = bias.wrapping_add_signed(relocation.addend());
        if let (RelocationTarget::Symbol(index), Some(symbols)) = (relocation.target(), file.dynamic_symbol_table()) {
            let symbol = symbols.symbol_by_index(index).map_err(malformed)?;
            if symbol.is_undefined() {
                return Err(format!("the symbol `{}` is not defined", symbol.name().map_err(malformed)?));
            }
            value = value.wrapping_add(symbol.address());
        }
        let (value, size) = match relocation.flags() {
            RelocationFlags::Elf { r_type: RelocationType(3 | 13) } => (value, 8),
            RelocationFlags::Elf { r_type: RelocationType(1) } => (value, 4),
            RelocationFlags::Elf { r_type: RelocationType(2) } => (value >> 32, 4),
            other => return Err(format!("the loader does not take the relocation {other:?}")),
        };
        to_bytes(value, memory.write(Space::Global, 0, bias.wrapping_add(offset), size).map_err(malformed)?);
    }
    let code = segments()
        .find(|segment| segment.p_flags(LE) & PF_X == PF_X)
        .ok_or_else(|| malformed("no segment is executable"))?;
    Ok((bias, span(code)))
}

fn metadata(file: &ElfFile64<'_, LE>, launch: &Launch) -> Result<KernelMetadata, String> {
    let notes = file.elf_program_headers().iter().filter_map(|segment| segment.notes(LE, file.data()).ok().flatten());
    let notes = notes.flat_map(|notes| notes.map_while(Result::ok));
    let (name, block) = (&launch.kernel, launch.block);
    for note in notes.filter(|note| note.name() == b"AMDGPU" && note.n_type(LE).0 == METADATA_NOTE) {
        let metadata: Metadata = rmp_serde::from_slice(note.desc()).map_err(malformed)?;
        let Some(kernel) = metadata.kernels.into_iter().find(|kernel| kernel.name == *name) else { continue };
        return match kernel.required_block {
            Some(size) if size != block => Err(format!("`{name}` needs a block of {size:?}, not {block:?}")),
            _ if launch.threads() > kernel.max_threads as usize => {
                Err(format!("`{name}` takes at most {} threads in a block", kernel.max_threads))
            }
            _ => Ok(kernel),
        };
    }
    Err(format!("the code object has no kernel `{name}`"))
}

/// The kernel's arguments, explicit and hidden. The runtime gives them whole cache lines.
fn argument_bytes(kernel: &KernelMetadata, launch: &Launch, addresses: &[u64]) -> Result<Vec<u8>, String> {
    let explicit = || kernel.args.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
    let sizes: Vec<_> = explicit().map(|argument| argument.size as usize).collect();
    let mut values: Vec<_> = explicit().zip(launch.arguments(&sizes, addresses)?).collect();
    let hidden = amd::hidden_arguments(launch);
    for (argument, name) in
        kernel.args.iter().filter_map(|argument| Some((argument, argument.kind.strip_prefix("hidden_")?)))
    {
        let value = hidden.iter().find(|hidden| hidden.0 == name).map_or(0, |hidden| hidden.3);
        values.push((argument, value.to_le_bytes()[..argument.size.min(8) as usize].to_vec()));
    }
    let size = (kernel.argument_bytes as usize).min(ARGUMENT_BYTES);
    let mut bytes = vec![0xd1; size.next_multiple_of(64)];
    for (argument, value) in values {
        let slot = bytes[..size].get_mut(argument.offset as usize..argument.offset as usize + value.len());
        slot.ok_or_else(|| malformed("an argument is outside the kernarg segment"))?.copy_from_slice(&value);
    }
    Ok(bytes)
}

pub fn load(code_object: &[u8], launch: &Launch, memory: &mut Memory, addresses: &[u64]) -> Result<Kernel, String> {
    let file = ElfFile64::<LE>::parse(code_object).map_err(malformed)?;
    let (header, flags) = (file.elf_header(), file.elf_header().e_flags(LE).0);
    if header.e_machine(LE) != EM_AMDGPU || flags & 0xff != GFX942 {
        return Err("the code object is not for gfx942, the only AMD processor that is simulated".into());
    }
    if header.e_type(LE) != ET_DYN {
        return Err("the object is not loadable; compile it with `-filetype=hsaco`, or link it".into());
    }
    let (kernel, (load_bias, code)) = (metadata(&file, launch)?, map(&file, memory)?);
    let symbol = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(&kernel.symbol));
    let descriptor_address =
        load_bias.wrapping_add(symbol.ok_or_else(|| malformed(format!("`{}` is missing", kernel.symbol)))?.address());
    let descriptor = memory.read(Space::Global, 0, descriptor_address, 64).map_err(malformed)?.to_vec();
    let bits = |offset: usize, first: u32, count: u32| {
        stepwell_device::low(from_bytes(&descriptor[offset..][..4]) >> first, count)
    };
    let entry = descriptor_address.wrapping_add(from_bytes(&descriptor[16..24]));
    if descriptor_address % 64 != 0 || entry % 256 != 0 {
        return Err(malformed("the kernel's descriptor or code is misaligned"));
    }
    if [bits(0, 0, 32), bits(4, 0, 32)] != [kernel.shared_bytes, kernel.private_bytes].map(u64::from) {
        return Err(malformed("the descriptor and the metadata disagree on the sizes of LDS or scratch"));
    }

    let shared_bytes = bits(0, 0, 32) + u64::from(launch.shared_bytes);
    let private_bytes = bits(52, 0, 1) * (bits(4, 0, 32) + bits(56, 11, 1) * DYNAMIC_STACK_BYTES);
    for (what, needed, most) in [("LDS", shared_bytes, LDS_BYTES), ("scratch", private_bytes, SCRATCH_BYTES)] {
        if needed > most {
            return Err(format!("the launch needs {needed} bytes of {what}, but gfx942 has {most}"));
        }
    }
    memory.allocate_shared(shared_bytes, 1, 0)?;
    let arguments = argument_bytes(&kernel, launch, addresses)?;
    let preloaded = arguments.chunks(4).map(|word| from_bytes(word) as u32).chain(std::iter::repeat(0xd1d1_d1d1));
    let preloaded: Vec<u32> = preloaded.skip(bits(56, 23, 9) as usize).take(bits(56, 16, 7) as usize).collect();
    let arguments = memory.allocate_constant("the kernel's arguments".into(), arguments);
    let packet = memory.allocate_constant(
        "the dispatch packet".into(),
        amd::dispatch_packet(launch, private_bytes, shared_bytes, arguments),
    );
    let queue = memory.allocate_constant("the queue".into(), vec![0; 256]);
    // In the order of their enabling bits: the scratch buffer, then pointers, the dispatch's id, flat scratch and its size.
    let optional = [(0, 4), (packet, 2), (queue, 2), (arguments, 2), (0, 2), (0, 2), (private_bytes, 1)];
    let enabled = (0..).zip(optional).filter(|&(bit, _)| bits(56, bit, 1) != 0);
    let words =
        enabled.flat_map(|(_, (value, words))| (0..words).map(move |word| value.unbounded_shr(32 * word) as u32));
    let user_scalars: Vec<u32> = words.chain(preloaded.iter().copied()).collect();
    let user_count = bits(52, 1, 5) as usize;
    if user_scalars.len() > user_count || user_count > 16 {
        return Err(malformed(format!(
            "{} user SGPRs are enabled, {user_count} are counted, and 16 exist",
            user_scalars.len()
        )));
    }
    let [scalars, vectors, accumulators] = [(bits(48, 6, 4), 8), (bits(48, 0, 6), 8), (bits(44, 0, 6), 4)]
        .map(|(blocks, size)| (blocks as usize + 1) * size);
    Ok(Kernel {
        code: memory.read(Space::Global, 0, load_bias + code.start, (code.end - code.start) as usize)?.to_vec(),
        code_address: load_bias + code.start,
        load_bias,
        // Firmware that preloads arguments skips the prologue that would load them.
        entry: entry.wrapping_add(if preloaded.is_empty() { 0 } else { 256 }),
        allocation: Allocation { scalars, vectors, accumulators },
        user_scalars,
        system_scalars: (user_count, bits(52, 7, 4) as u32),
        thread_axes: bits(52, 11, 2) as usize + 1,
        mode: (bits(48, 12, 8) | bits(48, 21, 1) << 8 | bits(48, 23, 1) << 9) as u32,
        shared_bytes,
        private_bytes,
        may_replay: flags & 0x300 != XNACK_OFF,
    })
}
