//! The outline of a kernel: its variables, its control flow, and a seed for each statement.
//!
//! Any statement, edge or output can be left out and the kernel stays valid, which is how a failure shrinks.

use fastrand::Rng;

use crate::types::{Type, pick};

/// Offsets at which some instruction's immediate ends, or some width wraps.
pub const LIMITS: [i128; 16] =
    [0, 16, 64, 128, 256, 1024, 2048, 4096, 8192, 1 << 15, 1 << 16, 1 << 20, 1 << 23, 1 << 24, 1 << 31, 1 << 32];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    pub ty: Type,
    /// It is computed only from values that all threads share, although control flow may still make it differ.
    pub is_uniform: bool,
    /// It counts the iterations of a loop, and no statement assigns it.
    pub is_counter: bool,
    pub is_output: bool,
    /// It lives on the stack, as in unoptimised input.
    pub is_in_memory: bool,
    /// The seed of its first value.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement {
    pub seed: u64,
    /// How deep its expressions may be.
    pub depth: u32,
    /// The variable that it may assign.
    pub target: usize,
    /// All threads of the block reach it together.
    pub is_converged: bool,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum Exit {
    Next,
    Jump(usize),
    /// To the target or to the next block. A branch backwards uses up fuel.
    Branch(usize),
    /// Forwards only.
    Switch(Vec<usize>),
    /// Back to the target, until the counter reaches a small bound. A fixed bound is the same for all threads.
    Loop {
        target: usize,
        counter: usize,
        is_fixed: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub statements: Vec<Statement>,
    pub exit: Exit,
    /// The condition of the exit.
    pub condition: Statement,
    pub is_uniform: bool,
}

/// After its last block, a function returns. A helper's first variables are its parameters, and it returns the first.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub variables: Vec<Variable>,
    pub parameters: usize,
    pub blocks: Vec<Block>,
    pub is_inlinable: bool,
    /// Its parameters are the fields of one struct.
    pub takes_record: bool,
    /// The element type and the length of its array on the stack.
    pub array: (Type, u32),
}

/// A kernel and its launch, for either target.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) seed: u64,
    pub(crate) threads: u32,
    pub(crate) groups: u32,
    /// Arguments whose values the generator knows and the compiler does not.
    pub(crate) biases: [i32; 4],
    /// Attributes of the kernel's buffers, and AMDGPU attributes of the kernel.
    pub(crate) buffer_attributes: &'static str,
    pub(crate) amd_attributes: &'static str,
    /// It has counted loops and long switches.
    pub(crate) is_elaborate: bool,
    /// The kernel comes last. A function calls only those before it.
    pub(crate) functions: Vec<Function>,
}

impl Exit {
    pub fn targets(&self) -> &[usize] {
        match self {
            Self::Next => &[],
            Self::Jump(target) | Self::Branch(target) | Self::Loop { target, .. } => std::slice::from_ref(target),
            Self::Switch(targets) => targets,
        }
    }
}

/// Whether all threads reach a block together: no edge passes over it, but for fixed loops that no other edge crosses
/// or repeats.
fn is_converged(exits: &[Exit], block: usize) -> bool {
    let edges = || exits.iter().enumerate().flat_map(|(from, exit)| exit.targets().iter().map(move |&to| (from, to)));
    edges().filter(|&(from, to)| (from < block && block < to) || (to..=from).contains(&block)).all(|(latch, header)| {
        let is_inside = |block| (header..=latch).contains(&block);
        matches!(exits[latch], Exit::Loop { is_fixed: true, .. })
            && edges().all(|(from, to)| is_inside(from) == is_inside(to) && (to != header || from == latch))
    })
}

/// A number at or next to one of the limits, of either sign.
pub(crate) fn near_limit(rng: &mut Rng) -> i128 {
    (pick(rng, &LIMITS) + pick(rng, &[0, 0, 0, -1, 1, -4, 4, -8, -16, 16])) * pick(rng, &[1, -1])
}

impl Function {
    fn random(rng: &mut Rng, is_kernel: bool) -> Self {
        let (count, length) = if is_kernel {
            (pick(rng, &[3, 5, 8, 8, 12, 20, 20, 40, 150]), pick(rng, &[1, 2, 4, 6, 9, 14]))
        } else {
            (rng.usize(1..8), rng.usize(1..4))
        };
        let (uniform_share, memory_share, depth) =
            (pick(rng, &[0, 2, 2, 4, 7]), pick(rng, &[0, 0, 0, 2, 8]), rng.u32(1..=3));
        let variable = |rng: &mut Rng, index| {
            let ty = match rng.u8(..16) {
                0 | 1 => Type::I1,
                2 if index > 0 => Type::POINTER,
                3..=5 => Type::I32,
                6 => Type::ACCUMULATOR,
                _ => Type::random(rng),
            };
            Variable {
                ty,
                is_uniform: rng.u8(..8) < uniform_share,
                is_counter: false,
                is_output: true,
                is_in_memory: rng.u8(..8) < memory_share,
                seed: rng.u64(..),
            }
        };
        let mut variables: Vec<_> = (0..count).map(|index| variable(rng, index)).collect();
        let mut exit = |rng: &mut Rng, block: usize| {
            let (ahead, back) =
                (rng.usize(block + 1..=(block + 4).min(length)), rng.usize(block.saturating_sub(3)..=block));
            match rng.u8(..16) {
                0..=4 => Exit::Branch(ahead),
                5 => Exit::Branch(rng.usize(..=length)),
                6 => Exit::Branch(back),
                7 | 8 if variables.len() < count + 3 => {
                    variables.push(Variable {
                        ty: pick(rng, &[Type::I32, Type::I32, Type::I64]),
                        is_uniform: true,
                        is_counter: true,
                        is_output: false,
                        is_in_memory: false,
                        seed: 0,
                    });
                    Exit::Loop { target: back, counter: variables.len() - 1, is_fixed: rng.bool() }
                }
                9 => Exit::Switch((0..rng.usize(1..7)).map(|_| rng.usize(block + 1..=length)).collect()),
                _ => Exit::Next,
            }
        };
        let mut exits: Vec<_> = (0..length).map(|block| exit(rng, block)).collect();
        // A branch over one block, and a jump from that one over the next, make an if and an else.
        for block in 2..length {
            if exits[block - 2].targets().contains(&block) && rng.bool() {
                exits[block - 1] = Exit::Jump(rng.usize(block + 1..=(block + 2).min(length)));
            }
        }
        let block = |index: usize| {
            let is_converged = is_kernel && is_converged(&exits, index);
            let statement =
                |rng: &mut Rng| Statement { seed: rng.u64(..), depth, target: rng.usize(..count), is_converged };
            let statements = (0..rng.usize(..4 + count.min(40) / 2)).map(|_| statement(rng)).collect();
            Block {
                statements,
                exit: exits[index].clone(),
                condition: statement(rng),
                is_uniform: rng.u8(..8) < uniform_share,
            }
        };
        let blocks = (0..length).map(block).collect();
        Self {
            variables,
            parameters: if is_kernel { 0 } else { rng.usize(1..=count) },
            blocks,
            is_inlinable: rng.bool(),
            takes_record: rng.u8(..3) == 0,
            array: (Type::int(pick(rng, &[8, 16, 32, 32, 64])), pick(rng, &[2, 3, 4, 8, 16, 40])),
        }
    }

    /// The struct type of its parameters.
    pub fn record(&self) -> String {
        format!(
            "{{ {} }}",
            self.variables[..self.parameters]
                .iter()
                .map(|parameter| parameter.ty.to_string())
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// The simplification with this number, unless it changes nothing. Gives `None` once the numbers are used up.
    fn simplify(&mut self, number: &mut usize) -> Option<bool> {
        let mut is_chosen = || std::mem::replace(number, number.wrapping_sub(1)) == 0;
        for block in &mut self.blocks {
            if is_chosen() {
                return Some(std::mem::replace(&mut block.exit, Exit::Next) != Exit::Next);
            }
            if is_chosen() {
                return Some(!std::mem::take(&mut block.statements).is_empty());
            }
        }
        for variable in &mut self.variables {
            if is_chosen() {
                return Some(std::mem::take(&mut variable.is_output));
            }
            if is_chosen() {
                return Some(std::mem::take(&mut variable.is_in_memory));
            }
        }
        for Block { statements, condition, .. } in &mut self.blocks {
            if let Some(index) = (0..statements.len()).find(|_| is_chosen()) {
                statements.remove(index);
                return Some(true);
            }
            if let Some(statement) = statements.iter_mut().chain([condition]).find(|_| is_chosen()) {
                let depth = std::mem::take(&mut statement.depth);
                statement.depth = depth.saturating_sub(1);
                return Some(depth > 0);
            }
        }
        None
    }
}

impl Plan {
    /// The plan of a seed.
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let helpers = pick(rng, &[0, 0, 0, 1, 2]);
        let (threads, groups) = pick(rng, &[(64, 1), (64, 1), (64, 1), (40, 2), (80, 1), (128, 1)]);
        let biases = [(); 4].map(|()| near_limit(rng) as i32);
        let buffer_attributes = pick(rng, &["noalias align 16", "noalias align 16", "", "inreg"]);
        let amd_attributes =
            pick(rng, &["", r#""amdgpu-flat-work-group-size"="1,256""#, r#""amdgpu-waves-per-eu"="8,8""#]);
        Self {
            seed,
            threads,
            groups,
            biases,
            buffer_attributes,
            amd_attributes,
            is_elaborate: seed % 3 != 1,
            functions: (0..=helpers).map(|index| Function::random(rng, index == helpers)).collect(),
        }
    }

    /// A plan as small as can be found for which `still_fails` holds.
    pub fn shrink(mut self, mut still_fails: impl FnMut(&Self) -> bool) -> Self {
        let (mut next, mut has_shrunk) = (0, false);
        loop {
            let (mut smaller, mut number) = (self.clone(), next);
            match smaller.functions.iter_mut().rev().find_map(|function| function.simplify(&mut number)) {
                Some(true) if still_fails(&smaller) => (self, has_shrunk) = (smaller, true),
                Some(_) => next += 1,
                None if has_shrunk => (next, has_shrunk) = (0, false),
                None => return self,
            }
        }
    }
}
