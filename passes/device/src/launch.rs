//! What to run, and what a run reports.

use crate::Rounding;

/// One launch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The blocks along x, y and z.
    pub grid: [u32; 3],
    /// The threads of one block along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory, on top of what the kernel declares.
    pub shared_bytes: u32,
    /// One entry for each parameter.
    pub args: Vec<Arg>,
    /// The run stops with an error after this many instructions, each counted once for a warp.
    pub budget: u64,
    /// How gfx942's reciprocals round. The hardware promises only one ulp, so right code works with any.
    pub reciprocals: Rounding,
    /// On gfx942, an LDS access needs a wait before a barrier even if a loop's back edge lies between them.
    /// LLVM 22 leaves that wait out, so this is off by default.
    pub is_pedantic: bool,
}

/// The value of a kernel parameter.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Arg {
    /// A scalar, a null pointer or a struct, as it lies in memory.
    Bytes(Vec<u8>),
    /// An address in a buffer.
    Buffer {
        /// Which of the run's buffers.
        index: usize,
        /// The bytes added to its address.
        offset: i64,
    },
}

/// Global memory that the caller owns. A run that fails leaves it as it was.
#[derive(Debug)]
pub struct Buffer<'a> {
    /// What messages call it.
    pub name: &'a str,
    /// Its contents before and after the run.
    pub bytes: &'a mut [u8],
}

/// What a run measured.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Stats {
    /// Instructions executed, each counted once for a warp or wave; zero on a real card.
    pub instructions: u64,
    /// The same, counted once for each active lane.
    pub lane_instructions: u64,
    /// The estimated cycles, on the gfx942 simulator.
    pub cycles: Option<u64>,
    /// The kernel's measured time, on a real card.
    pub microseconds: Option<f64>,
}

impl Launch {
    /// The default for [`Launch::budget`].
    pub const BUDGET: u64 = 200_000_000;
    /// The most threads in a block.
    pub const BLOCK_THREADS: u64 = 1024;
    /// The most bytes of dynamic shared memory.
    pub const SHARED_BYTES: u32 = 227 << 10;
    /// The most calls that a thread is inside at once, with the kernel.
    pub const CALL_DEPTH: usize = 4096;
    /// The most bytes that the values of a block's unfinished calls take.
    pub const VALUE_BYTES: usize = 1 << 30;

    /// A launch without dynamic shared memory.
    pub fn new(kernel: impl Into<String>, grid: [u32; 3], block: [u32; 3], args: Vec<Arg>) -> Self {
        let (budget, reciprocals) = (Self::BUDGET, Rounding::Nearest);
        Self { kernel: kernel.into(), grid, block, shared_bytes: 0, args, budget, reciprocals, is_pedantic: false }
    }

    /// Refuses a launch that no device takes.
    pub fn check(&self, buffers: usize) -> Result<(), String> {
        let Self { grid, block, shared_bytes, .. } = self;
        let threads = block.iter().fold(1u64, |threads, &size| threads.saturating_mul(size.into()));
        if !(1..=Self::BLOCK_THREADS).contains(&threads) {
            return Err(format!("a block of {block:?} must have 1 to {} threads", Self::BLOCK_THREADS));
        }
        if grid.contains(&0) {
            return Err(format!("the grid {grid:?} has no blocks"));
        }
        if *shared_bytes > Self::SHARED_BYTES {
            return Err(format!("{shared_bytes} bytes of shared memory are more than {}", Self::SHARED_BYTES));
        }
        match self.args.iter().position(|arg| matches!(arg, Arg::Buffer { index, .. } if *index >= buffers)) {
            Some(position) => Err(format!("argument {position} names a buffer that was not given")),
            None => Ok(()),
        }
    }

    /// The bytes of each argument, for parameters of these sizes and buffers at these addresses.
    pub fn arguments(&self, sizes: &[usize], addresses: &[u64]) -> Result<Vec<Vec<u8>>, String> {
        let (kernel, given) = (&self.kernel, self.args.len());
        if sizes.len() != given {
            return Err(format!("`{kernel}` has {} parameters, but the launch gives {given}", sizes.len()));
        }
        let argument = |(position, (arg, &size)): (usize, (&Arg, &usize))| {
            let bytes = match arg {
                Arg::Bytes(bytes) => bytes.clone(),
                Arg::Buffer { index, offset } => addresses[*index].wrapping_add_signed(*offset).to_le_bytes().into(),
            };
            match bytes.len() {
                given if given == size => Ok(bytes),
                given => {
                    Err(format!("parameter {position} of `{kernel}` has {size} bytes, but the launch gives {given}"))
                }
            }
        };
        self.args.iter().zip(sizes).enumerate().map(argument).collect()
    }

    /// The threads in a block.
    pub fn threads(&self) -> usize {
        self.block.iter().product::<u32>() as usize
    }

    /// The index of each block, with x varying fastest.
    pub fn blocks(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [width, height, depth] = self.grid;
        (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
    }

    /// The first thread and the lanes of each warp of a block.
    pub fn warps(&self, width: usize) -> impl Iterator<Item = (usize, u64)> + use<> {
        let threads = self.threads();
        (0..threads).step_by(width).map(move |first| (first, crate::low(u64::MAX, (threads - first).min(width) as u32)))
    }

    /// The x, y and z of a block's thread.
    pub fn thread_index(&self, thread: usize) -> [u32; 3] {
        let (thread, [width, height, _]) = (thread as u32, self.block);
        [thread % width, thread / width % height, thread / (width * height)]
    }

    /// How messages name a thread.
    pub fn describe_thread(&self, block: [u32; 3], thread: usize) -> String {
        format!("thread {:?} of block {block:?}", self.thread_index(thread))
    }

    /// Refuses calls inside each other that are too many or too large. Each has so many 64-bit words for a thread.
    pub fn check_calls(&self, words: impl Iterator<Item = usize>) -> Result<(), String> {
        let (depth, words) = words.fold((0, 0), |(depth, sum), words| (depth + 1, sum + words));
        if depth > Self::CALL_DEPTH {
            return Err(format!("calls are nested more than {} deep", Self::CALL_DEPTH));
        }
        // A warp has room for the lanes that it lacks.
        if 8 * words * self.threads().next_multiple_of(64) > Self::VALUE_BYTES {
            return Err(format!(
                "at a call depth of {depth}, the block's values take over {} bytes",
                Self::VALUE_BYTES
            ));
        }
        Ok(())
    }

    /// Refuses to go on once `stats` has reached the budget.
    #[inline]
    pub fn check_budget(&self, stats: &Stats) -> Result<(), String> {
        if stats.instructions < self.budget {
            return Ok(());
        }
        Err(format!("the run is past its budget of {} instructions", self.budget))
    }
}

impl Stats {
    /// Counts one instruction of these lanes.
    #[inline]
    pub fn count(&mut self, lanes: u64) {
        self.instructions += 1;
        self.lane_instructions += u64::from(lanes.count_ones());
    }
}
