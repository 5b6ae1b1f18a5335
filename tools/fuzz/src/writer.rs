//! Turns a plan into LLVM IR. Variables become SSA values, with phis where blocks meet.

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::addresses::Index;
use crate::plan::{Block, Exit, Function, Plan, Statement};
use crate::types::{Element, Type, pick};

/// The bytes of global, of shared and of private memory that each thread has to itself.
pub const SLOT: u32 = 64;
/// The bytes of the buffer and of the table that threads only read.
pub const INPUT_BYTES: u32 = 16 << 10;
pub const TABLE_BYTES: u32 = 256;
/// The bytes of the buffer that all threads update with commutative atomics.
pub const COUNTER_BYTES: u32 = 128;
/// The bytes of output for each variable of each thread.
pub const OUTPUT_BYTES: u32 = 32;

/// What every helper gets from its caller.
pub const CONTEXT: &str = "ptr addrspace(1) %in, ptr addrspace(1) %slots, ptr %private, i32 %k0, i32 %k1, i32 %k2, i32 %k3, i32 %tid, i32 %gid";

struct Line {
    text: String,
    /// It stays although nothing uses its result.
    is_needed: bool,
}

/// Writes one function.
pub struct Writer<'a> {
    pub plan: &'a Plan,
    pub index: usize,
    pub function: &'a Function,
    pub is_amd: bool,
    pub rng: Rng,
    /// The expression being written may use only values that all threads share.
    pub is_uniform: bool,
    /// The present value of each variable, and last of the fuel. A variable without one cannot be read yet.
    pub values: Vec<String>,
    /// The values that the block has computed, each with whether it is uniform.
    pub recent: Vec<(Type, String, bool)>,
    /// The counters of the counted loops that are open.
    pub inductions: Vec<Index>,
    /// The block being written.
    pub label: String,
    lines: Vec<Line>,
    declarations: &'a mut BTreeSet<String>,
}

/// Writes an instruction without effects, and gives its result.
macro_rules! pure {
    ($writer:expr, $($format:tt)+) => {{
        let text = format!($($format)+);
        $writer.line(text, true, false)
    }};
}

/// Writes an instruction with an effect and no result.
macro_rules! effect {
    ($writer:expr, $($format:tt)+) => {{
        let text = format!($($format)+);
        $writer.line(text, false, true);
    }};
}

pub(crate) use {effect, pure};

impl Writer<'_> {
    pub fn line(&mut self, text: String, has_result: bool, is_needed: bool) -> String {
        let name = format!("%t{}", self.lines.len());
        self.lines.push(Line {
            text: if has_result { format!("  {name} = {text}") } else { format!("  {text}") },
            is_needed,
        });
        name
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub fn extend_line(&mut self, line: usize, text: &str) {
        self.lines[line].text += text;
    }

    pub fn start_block(&mut self, label: &str) {
        self.label = label.into();
        self.lines.push(Line { text: format!("{}:", &label[1..]), is_needed: true });
    }

    pub fn named(&mut self, name: &str, text: String) {
        self.lines.push(Line { text: format!("  {name} = {text}"), is_needed: false });
    }

    /// Calls an intrinsic. One without a result is taken to have an effect.
    pub fn intrinsic(&mut self, result: &str, name: &str, arguments: &[(&str, &str)]) -> String {
        let types: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        self.declarations.insert(format!("declare {result} @llvm.{name}({})", types.join(", ")));
        let arguments: Vec<_> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        self.line(format!("call {result} @llvm.{name}({})", arguments.join(", ")), result != "void", result == "void")
    }

    pub fn chance(&mut self, one_in: u32) -> bool {
        self.rng.u32(..one_in) == 0
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        pick(&mut self.rng, options)
    }

    pub fn is_kernel(&self) -> bool {
        self.index + 1 == self.plan.functions.len()
    }

    /// The type of what `alloca` gives.
    pub fn stack_pointer(&self) -> &'static str {
        if self.is_amd { "ptr addrspace(5)" } else { "ptr" }
    }

    fn allocate(&mut self, name: &str, ty: &str) {
        self.named(name, format!("alloca {ty}{}", if self.is_amd { ", addrspace(5)" } else { "" }));
    }

    fn set(&mut self, index: usize, value: String) {
        let variable = self.function.variables[index];
        if variable.is_in_memory {
            effect!(self, "store {} {value}, {} %v{index}", variable.ty, self.stack_pointer());
        }
        self.values[index] = value;
    }

    /// Sets up the kernel's ids and its private slot.
    fn prologue(&mut self) {
        let [tid, group] = if self.is_amd {
            ["amdgcn.workitem.id.x", "amdgcn.workgroup.id.x"]
        } else {
            ["nvvm.read.ptx.sreg.tid.x", "nvvm.read.ptx.sreg.ctaid.x"]
        };
        self.allocate(if self.is_amd { "%array" } else { "%private" }, &format!("[{SLOT} x i8], align 16"));
        if self.is_amd {
            self.named("%private", "addrspacecast ptr addrspace(5) %array to ptr".into());
        }
        self.declarations.insert(format!("declare i32 @llvm.{tid}()"));
        self.named("%tid", format!("call i32 @llvm.{tid}()"));
        let group = self.intrinsic("i32", group, &[]);
        self.named("%first", format!("mul nuw nsw i32 {group}, {}", self.plan.threads));
        self.named("%gid", "add nuw nsw i32 %first, %tid".into());
        self.named("%shared", format!("getelementptr inbounds [{SLOT} x i8], ptr addrspace(3) @shared, i32 %tid"));
    }

    fn assign(&mut self, statement: Statement) {
        let variable = self.function.variables[statement.target];
        (self.rng, self.is_uniform) = (Rng::with_seed(statement.seed), variable.is_uniform);
        if let Some(value) = self.statement(variable.ty, statement) {
            self.set(statement.target, value);
        }
    }

    /// Writes a block's terminator, and gives its edges with the values along each.
    fn exit(&mut self, next: usize, Block { exit, condition, is_uniform, .. }: &Block) -> Vec<(usize, Vec<String>)> {
        (self.rng, self.is_uniform) = (Rng::with_seed(condition.seed), *is_uniform);
        let mut taken =
            if matches!(exit, Exit::Branch(_)) { self.value(Type::I1, condition.depth + 1) } else { String::new() };
        match *exit {
            Exit::Next | Exit::Jump(_) => {
                let target = if let Exit::Jump(target) = *exit { target } else { next };
                effect!(self, "br label %b{target}");
                vec![(target, self.values.clone())]
            }
            Exit::Branch(target) => {
                if let Some(fuel) = self.values.pop_if(|_| target < next) {
                    let has_fuel = pure!(self, "icmp sgt i32 {fuel}, 0");
                    taken = pure!(self, "and i1 {taken}, {has_fuel}");
                    let less = pure!(self, "add nsw i32 {fuel}, -1");
                    self.values.push(less);
                }
                effect!(self, "br i1 {taken}, label %b{target}, label %b{next}");
                vec![(target, self.values.clone()), (next, self.values.clone())]
            }
            Exit::Switch(ref targets) => {
                let (ty, mut case) = (Type::int(self.pick(&[8, 32, 32, 64])), self.rng.i128(-2..3));
                let selector = self.value(ty, condition.depth);
                // Twice the cases are enough for a jump table.
                let rounds = if self.plan.is_elaborate { self.rng.usize(1..=2) } else { 1 };
                let (selector, mut cases) = (pure!(self, "srem {ty} {selector}, {}", 11 * rounds), String::new());
                let targets = targets.repeat(rounds);
                for target in &targets {
                    let _ = write!(cases, " {ty} {case}, label %b{target}");
                    case += self.pick(&[1, 1, 1, 3]);
                }
                effect!(self, "switch {ty} {selector}, label %b{next} [{cases} ]");
                targets.iter().chain([&next]).map(|&target| (target, self.values.clone())).collect()
            }
            Exit::Loop { target, counter, is_fixed } => {
                let ty = self.function.variables[counter].ty;
                let bound = if !is_fixed {
                    self.value(ty, 0)
                } else if self.chance(3) {
                    "3".into()
                } else {
                    let argument = pure!(self, "xor i32 %k1, 2");
                    self.resize(&argument, Type::I32, ty)
                };
                let (bound, count) =
                    (pure!(self, "and {ty} {bound}, 3"), pure!(self, "add nuw nsw {ty} {}, 1", self.values[counter]));
                let repeats = pure!(self, "icmp ule {ty} {count}, {bound}");
                effect!(self, "br i1 {repeats}, label %b{target}, label %b{next}");
                let edge = |(block, value): (usize, String)| {
                    self.values[counter] = value;
                    (block, self.values.clone())
                };
                [(target, count), (next, "0".into())].map(edge).into()
            }
        }
    }

    fn epilogue(&mut self) {
        let variables = &self.function.variables;
        if !self.is_kernel() {
            return effect!(self, "ret {} {}", variables[0].ty, self.values[0]);
        }
        let base = pure!(
            self,
            "getelementptr inbounds [{} x i8], ptr addrspace(1) %out, i32 %gid",
            variables.len() as u32 * OUTPUT_BYTES
        );
        for (index, variable) in variables.iter().enumerate().filter(|(_, variable)| variable.is_output) {
            let (mut ty, mut value) = (variable.ty, self.values[index].clone());
            if ty.element == Element::Pointer {
                (ty, value) = (Type::I32, pure!(self, "load i32, ptr {value}, align 4"));
            }
            let address =
                pure!(self, "getelementptr inbounds i8, ptr addrspace(1) {base}, i64 {}", index as u32 * OUTPUT_BYTES);
            self.store(ty, &value, &format!("ptr addrspace(1) {address}"), OUTPUT_BYTES, "");
        }
        effect!(self, "ret void");
    }

    fn body(&mut self) {
        let (function, plan) = (self.function, self.plan);
        if self.is_kernel() {
            self.prologue();
        }
        let first_use = self.lines.len();
        for (index, variable) in function.variables.iter().enumerate() {
            (self.rng, self.is_uniform) = (Rng::with_seed(variable.seed), variable.is_uniform);
            let value = if variable.is_counter {
                "0".into()
            } else if index < function.parameters && function.takes_record {
                pure!(self, "extractvalue {} %record, {index}", function.record())
            } else if index < function.parameters {
                format!("%p{index}")
            } else {
                self.fresh(variable.ty)
            };
            if variable.is_in_memory {
                self.allocate(&format!("%v{index}"), &variable.ty.to_string());
            }
            self.values.push(String::new());
            self.set(index, value);
        }
        let (array, pointer) = (format!("[{} x {}]", function.array.1, function.array.0), self.stack_pointer());
        self.allocate("%elements", &array);
        let array_start = self.lines.len();
        self.line(format!("store {array} zeroinitializer, {pointer} %elements"), false, false);
        self.values.push("3".into());
        effect!(self, "br label %b0");
        let (initial, count) = (self.values.clone(), function.blocks.len() + 1);
        let mut edges: Vec<Vec<(String, Vec<String>)>> = vec![Vec::new(); count];
        edges[0].push(("%entry".into(), initial.clone()));
        let mut phis = Vec::new();
        for index in 0..count {
            let is_entered = |(from, block): (usize, &Block)| {
                block.exit.targets().contains(&index) || (from + 1 == index && block.exit != Exit::Next)
            };
            if function.blocks.iter().enumerate().any(is_entered) {
                self.start_block(&format!("%b{index}"));
            } else {
                // Only the block before leads here, so the two are one.
                self.lines.pop();
            }
            self.recent.clear();
            let is_header = function.blocks.iter().skip(index).any(|block| block.exit.targets().contains(&index));
            self.values = edges[index].first().map_or(&initial, |edge| &edge.1).clone();
            for variable in 0..initial.len() {
                let assigns = |block: &Block| block.statements.iter().any(|statement| statement.target == variable);
                let changes = function.variables.get(variable).is_none_or(|variable| variable.is_counter)
                    || function.blocks.iter().any(assigns);
                if (is_header && changes) || edges[index].iter().any(|edge| edge.1[variable] != self.values[variable]) {
                    phis.push((self.lines.len(), index, variable));
                    self.values[variable] = pure!(
                        self,
                        "phi {} ",
                        function.variables.get(variable).map_or(Type::I32, |variable| variable.ty)
                    );
                }
            }
            for (index, variable) in function.variables.iter().enumerate().filter(|(_, variable)| variable.is_in_memory)
            {
                self.values[index] = pure!(self, "load {}, {pointer} %v{index}", variable.ty);
            }
            let Some(block) = function.blocks.get(index) else { break };
            block.statements.iter().for_each(|&statement| self.assign(statement));
            self.exit(index + 1, block)
                .into_iter()
                .for_each(|(target, values)| edges[target].push((self.label.clone(), values)));
        }
        self.epilogue();
        for (line, block, variable) in phis {
            let incoming: Vec<_> =
                edges[block].iter().map(|(from, values)| format!("[ {}, {from} ]", values[variable])).collect();
            self.lines[line].text += &incoming.join(", ");
        }
        let live = self.live_lines();
        self.lines[array_start].is_needed = live[array_start - 1];
        if self.is_kernel() {
            self.initialise_memory(first_use, plan.functions.len() > 1);
        }
    }

    /// Fills the shared and the private slot at the kernel's start, if anything can reach them.
    fn initialise_memory(&mut self, at: usize, has_helpers: bool) {
        let live = self.live_lines();
        let is_used = |name: &str| {
            self.lines.iter().zip(&live).skip(at).any(|(line, &is_live)| is_live && line.text.contains(name))
        };
        let slots = [
            ("ptr", "p0", "%private", is_used("%private") || is_used("%array")),
            ("ptr addrspace(3)", "p3", "%shared", is_used("@shared") || (has_helpers && is_used("@f"))),
        ];
        let end = self.lines.len();
        for (ty, suffix, slot, _) in slots.into_iter().filter(|slot| slot.3) {
            self.intrinsic(
                "void",
                &format!("memset.{suffix}.i32"),
                &[(ty, slot), ("i8", "37"), ("i32", &SLOT.to_string()), ("i1", "false")],
            );
        }
        let added = self.lines.len() - end;
        self.lines[at..].rotate_right(added);
    }

    fn live_lines(&self) -> Vec<bool> {
        let definitions = self
            .lines
            .iter()
            .enumerate()
            .filter_map(|(index, line)| Some((line.text.split_once(" = ")?.0.trim(), index)));
        let definitions: FxHashMap<&str, usize> = definitions.collect();
        let mut live: Vec<_> = self.lines.iter().map(|line| line.is_needed).collect();
        let mut work: Vec<_> = (0..live.len()).filter(|&index| live[index]).collect();
        while let Some(index) = work.pop() {
            for &used in self.lines[index]
                .text
                .split([' ', ',', '(', ')'])
                .filter(|word| word.starts_with('%'))
                .filter_map(|word| definitions.get(word))
            {
                work.extend((!std::mem::replace(&mut live[used], true)).then_some(used));
            }
        }
        live
    }
}

/// The module of a plan, for AMDGPU or NVPTX.
pub fn module(plan: &Plan, is_amd: bool) -> String {
    let (mut declarations, mut code) = (BTreeSet::new(), String::new());
    for (index, function) in plan.functions.iter().enumerate().rev() {
        let is_kernel = index + 1 == plan.functions.len();
        if !is_kernel && !code.contains(&format!("@f{index}")) {
            continue;
        }
        let (rng, values, recent, lines) = (Rng::with_seed(0), Vec::new(), Vec::new(), Vec::new());
        let mut writer = Writer {
            plan,
            index,
            function,
            is_amd,
            rng,
            is_uniform: false,
            values,
            recent,
            inductions: Vec::new(),
            label: "%entry".into(),
            lines,
            declarations: &mut declarations,
        };
        writer.body();
        let _ = if is_kernel {
            let (convention, buffer) = (
                if is_amd { "amdgpu_kernel" } else { "ptx_kernel" },
                format!("ptr addrspace(1) {}", plan.buffer_attributes),
            );
            let bound = if is_amd { plan.amd_attributes } else { "" };
            let buffers = format!("{buffer} readonly %in, {buffer} %slots, {buffer} %counters, {buffer} %out");
            writeln!(
                code,
                "\ndefine {convention} void @fuzz({buffers}, i32 %k0, i32 %k1, i32 %k2, i32 %k3) {bound} {{\nentry:"
            )
        } else {
            let parameters: String =
                (0..function.parameters).map(|index| format!(", {} %p{index}", function.variables[index].ty)).collect();
            let parameters =
                if function.takes_record { format!(", {} %record", function.record()) } else { parameters };
            let (result, attribute) = (function.variables[0].ty, if function.is_inlinable { "" } else { "noinline " });
            writeln!(code, "\ndefine internal {result} @f{index}({CONTEXT}{parameters}) {attribute}{{\nentry:")
        };
        writer
            .lines
            .iter()
            .zip(writer.live_lines())
            .filter(|(_, is_live)| *is_live)
            .for_each(|(line, _)| code.extend([&line.text, "\n"]));
        code += "}\n";
    }
    let table: String =
        (0..TABLE_BYTES).map(|index| format!("\\{:02X}", index.wrapping_mul(0x9e37_79b9) >> 24)).collect();
    declarations.insert(format!("@table = internal addrspace(4) constant [{TABLE_BYTES} x i8] c\"{table}\", align 16"));
    declarations
        .insert(format!("@shared = internal addrspace(3) global [{} x i8] undef, align 16", plan.threads * SLOT));
    let is_used = |declaration: &&String| {
        declaration
            .split_once('@')
            .and_then(|(_, rest)| rest.split([' ', '(']).next())
            .is_some_and(|name| code.contains(&format!("@{name}")))
    };
    let declarations: String =
        declarations.iter().filter(is_used).flat_map(|declaration| [declaration, "\n"]).collect();
    format!(
        "target triple = \"{}\"\n{declarations}{code}",
        if is_amd { "amdgcn-amd-amdhsa" } else { "nvptx64-nvidia-cuda" }
    )
}
