//! Memory in which every access is checked against the object that it falls in.

use std::ops::Range;

use crate::{Buffer, from_bytes, junk, to_bytes};

/// Which memory an address refers to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Space {
    /// Global memory, or shared or private memory through its window.
    Generic,
    /// Buffers, global variables and code.
    Global,
    /// The memory of one block.
    Shared,
    /// The stack of one thread.
    Private,
}

/// Each global object has this many address bits to itself, so a stray access hits nothing.
const SLOT_BITS: u32 = 34;
/// The slots below this hold the null pointer and the windows.
const FIRST_SLOT: u64 = 4;

struct Object {
    name: String,
    address: u64,
    bytes: Vec<u8>,
    writable: bool,
}

#[derive(Clone, Default)]
struct Stack {
    bytes: Vec<u8>,
    top: usize,
}

/// The memory of a launch, with the shared and private memory of the block that is running.
#[derive(Default)]
pub struct Memory {
    objects: Vec<Object>,
    object_bytes: u64,
    shared: Vec<u8>,
    shared_objects: Vec<Range<usize>>,
    stacks: Vec<Stack>,
    writes: u64,
}

impl Space {
    /// The generic address of this space's address zero.
    #[inline]
    pub const fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Shared => 1 << SLOT_BITS,
            Self::Private => 2 << SLOT_BITS,
        }
    }

    /// The space that a generic address falls in.
    #[inline]
    pub fn of(address: u64) -> Self {
        let is_in = |space: &Self| address >> 32 == space.window() >> 32;
        [Self::Shared, Self::Private].into_iter().find(is_in).unwrap_or(Self::Global)
    }
}

fn junk_bytes(range: Range<usize>) -> impl Iterator<Item = u8> {
    range.map(|at| (junk(at / 8) >> (at % 8 * 8)) as u8)
}

impl Memory {
    /// The most bytes of one thread's stack.
    pub const STACK_BYTES: u64 = 512 << 10;
    /// The most bytes that a program's own variables have in global memory.
    pub const VARIABLE_BYTES: u64 = 1 << 30;
    /// The most bytes that all shared variables of a program span.
    pub const SHARED_SPAN: u64 = 16 << 20;

    /// Memory with a copy of each buffer, and their addresses.
    pub fn with_buffers(buffers: &[Buffer<'_>]) -> (Self, Vec<u64>) {
        let mut memory = Self::default();
        let place = |buffer: &Buffer<'_>| {
            // The buffer straddles a multiple of 4 GiB, so a lost carry between the halves of an address shows.
            let below = (buffer.bytes.len() as u64 / 2).next_multiple_of(256);
            memory.push(format!("buffer `{}`", buffer.name), below, buffer.bytes.to_vec())
        };
        let addresses = buffers.iter().map(place).collect();
        (memory, addresses)
    }

    /// Copies the buffers' contents back.
    pub fn finish(self, buffers: &mut [Buffer<'_>]) {
        buffers.iter_mut().zip(self.objects).for_each(|(buffer, object)| buffer.bytes.copy_from_slice(&object.bytes));
    }

    fn push(&mut self, name: String, below: u64, bytes: Vec<u8>) -> u64 {
        let middle = ((FIRST_SLOT + self.objects.len() as u64) << SLOT_BITS) + (1 << (SLOT_BITS - 1));
        self.objects.push(Object { name, address: middle - below, bytes, writable: true });
        middle - below
    }

    /// Adds a zeroed global object, and gives its address.
    pub fn allocate(&mut self, name: String, size: u64) -> Result<u64, String> {
        self.object_bytes = self.object_bytes.saturating_add(size);
        if self.object_bytes > Self::VARIABLE_BYTES {
            return Err(format!("with {name}, the program's variables are over {} bytes", Self::VARIABLE_BYTES));
        }
        Ok(self.push(name, 0, vec![0; size as usize]))
    }

    /// Adds a global object that cannot be written, and gives its address.
    pub fn allocate_constant(&mut self, name: String, bytes: Vec<u8>) -> u64 {
        let address = self.push(name, 0, bytes);
        self.protect(address);
        address
    }

    /// Makes writing to the object at `address` a fault.
    pub fn protect(&mut self, address: u64) {
        self.objects.get_mut(slot(address)).into_iter().for_each(|object| object.writable = false);
    }

    /// Adds an object to shared memory, after a gap of `gap` bytes, and gives its address.
    pub fn allocate_shared(&mut self, size: u64, align: u64, gap: u64) -> Result<u64, String> {
        let start = (self.shared.len() as u64 + gap).checked_next_multiple_of(align.max(1)).unwrap_or(u64::MAX);
        let end = start.saturating_add(size);
        if end > Self::SHARED_SPAN {
            return Err(format!("the shared variables span more than {} bytes", Self::SHARED_SPAN));
        }
        self.shared.resize(end as usize, 0);
        self.shared_objects.push(start as usize..end as usize);
        Ok(start)
    }

    /// Fills shared memory with junk, and gives each of the block's threads an empty stack.
    pub fn start_block(&mut self, threads: usize) {
        self.shared = junk_bytes(0..self.shared.len()).collect();
        self.stacks = vec![Stack::default(); threads];
    }

    /// The end of the part of a thread's stack that it may access.
    #[inline]
    pub fn stack_top(&self, thread: usize) -> u64 {
        self.stacks[thread].top as u64
    }

    /// Grows or shrinks a thread's stack.
    pub fn set_stack_top(&mut self, thread: usize, top: u64) -> Result<(), String> {
        if top > Self::STACK_BYTES {
            return Err(format!("the stack overflows its {} bytes", Self::STACK_BYTES));
        }
        self.stacks[thread].top = top as usize;
        Ok(())
    }

    /// Grows a thread's stack by an object, and gives its address.
    pub fn push_stack(&mut self, thread: usize, size: u64, align: u64) -> Result<u64, String> {
        let address = self.stack_top(thread).checked_next_multiple_of(align.max(1)).unwrap_or(u64::MAX);
        self.set_stack_top(thread, address.saturating_add(size)).map(|()| address)
    }

    /// How many writes there have been. A warp that polls while this stands still is waiting for another.
    pub fn writes(&self) -> u64 {
        self.writes
    }

    /// The bytes that `thread` reads.
    #[inline]
    pub fn read(&mut self, space: Space, thread: usize, address: u64, size: usize) -> Result<&[u8], String> {
        self.access(space, thread, address, size, false).map(|bytes| &*bytes)
    }

    /// The bytes that `thread` writes.
    #[inline]
    pub fn write(&mut self, space: Space, thread: usize, address: u64, size: usize) -> Result<&mut [u8], String> {
        self.writes += 1;
        self.access(space, thread, address, size, true)
    }

    /// Replaces a number of up to eight bytes at an aligned address, and gives the old one.
    pub fn update(
        &mut self,
        space: Space,
        thread: usize,
        address: u64,
        size: usize,
        change: impl FnOnce(u64) -> u64,
    ) -> Result<u64, String> {
        Self::check_aligned(address, size)?;
        let bytes = self.access(space, thread, address, size, true)?;
        let old = from_bytes(bytes);
        to_bytes(change(old), bytes);
        self.writes += u64::from(from_bytes(bytes) != old);
        Ok(old)
    }

    /// Refuses an address that is not a multiple of `align`, a power of two.
    #[inline]
    pub fn check_aligned(address: u64, align: usize) -> Result<(), String> {
        match address & (align as u64 - 1) {
            0 => Ok(()),
            _ => Err(format!("the address {address:#x} is misaligned: it must be a multiple of {align}")),
        }
    }

    fn access(
        &mut self,
        space: Space,
        thread: usize,
        address: u64,
        size: usize,
        write: bool,
    ) -> Result<&mut [u8], String> {
        let (space, address) = match space {
            Space::Generic => (Space::of(address), address - Space::of(address).window()),
            _ => (space, address),
        };
        let refuse =
            |place: String| Err(format!("{} of {size} bytes {place}", if write { "a write" } else { "a read" }));
        let (start, end) = (address as usize, (address as usize).saturating_add(size));
        match space {
            Space::Shared => {
                let after = self.shared_objects.partition_point(|object| object.start <= start);
                match self.shared_objects[..after].last() {
                    Some(object) if end <= object.end => Ok(&mut self.shared[start..end]),
                    Some(object) => refuse(format!("at {start} is outside shared memory: the nearest is {object:?}")),
                    None => refuse(format!("at {start} is outside shared memory")),
                }
            }
            Space::Private => {
                let Stack { bytes, top } = &mut self.stacks[thread];
                if end > *top {
                    return refuse(format!("at {} is outside the stack, which has {top} bytes", address as i64));
                }
                if end > bytes.len() {
                    bytes.extend(junk_bytes(bytes.len()..end));
                }
                Ok(&mut bytes[start..end])
            }
            Space::Global | Space::Generic => {
                let Some(Object { name, address: base, bytes, writable }) = self.objects.get_mut(slot(address)) else {
                    return refuse(format!("at {address:#x} is outside every buffer"));
                };
                let (offset, length) = (address.wrapping_sub(*base) as usize, bytes.len());
                match bytes.get_mut(offset..offset.saturating_add(size)) {
                    Some(_) if write && !*writable => refuse(format!("goes to {name}, which is read-only")),
                    Some(bytes) => Ok(bytes),
                    None => refuse(format!("at offset {} is outside {name}, which has {length} bytes", offset as i64)),
                }
            }
        }
    }
}

#[inline]
fn slot(address: u64) -> usize {
    (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT) as usize
}
