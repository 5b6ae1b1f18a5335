//! What the runtime is told of a kernel: its descriptor and its metadata.

use std::fmt::Write;

use stepwell_dialect_amdgpu::Features;
use stepwell_dialects::abi::{self, ParamFlags, Passing};
use stepwell_dialects::func::{self, LaunchBounds};
use stepwell_dialects::{DataLayout, PointerType, Space};
use stepwell_ir::{Context, Symbol};

use super::metadata::Node;
use crate::Processor;
use crate::arguments::KernelArguments;
use crate::function::{Inputs, Record, max_threads};
use crate::processor::WAVE;

pub(super) const DESCRIPTOR_BYTES: usize = 64;
/// Where in the descriptor the distance to the kernel's code is.
pub(super) const ENTRY_FIELD: u64 = 16;

/// The hidden arguments: offset, bytes, kind, and the attribute that says that a kernel does not use it.
const HIDDEN: [(u32, u32, &str, &str); 19] = [
    (0, 4, "hidden_block_count_x", ""),
    (4, 4, "hidden_block_count_y", ""),
    (8, 4, "hidden_block_count_z", ""),
    (12, 2, "hidden_group_size_x", ""),
    (14, 2, "hidden_group_size_y", ""),
    (16, 2, "hidden_group_size_z", ""),
    (18, 2, "hidden_remainder_x", ""),
    (20, 2, "hidden_remainder_y", ""),
    (22, 2, "hidden_remainder_z", ""),
    (40, 8, "hidden_global_offset_x", ""),
    (48, 8, "hidden_global_offset_y", ""),
    (56, 8, "hidden_global_offset_z", ""),
    (64, 2, "hidden_grid_dims", ""),
    (80, 8, "hidden_hostcall_buffer", "amdgpu-no-hostcall-ptr"),
    (88, 8, "hidden_multigrid_sync_arg", "amdgpu-no-multigrid-sync-arg"),
    (96, 8, "hidden_heap_v1", "amdgpu-no-heap-ptr"),
    (104, 8, "hidden_default_queue", "amdgpu-no-default-queue"),
    (112, 8, "hidden_completion_action", "amdgpu-no-completion-action"),
    (200, 8, "hidden_queue_ptr", "amdgpu-no-queue-ptr"),
];
const DYNAMIC_LDS_SIZE: u32 = 120;

pub(super) struct Kernel<'a> {
    cpu: &'a Processor,
    cx: &'a Context,
    symbol: &'a Symbol,
    /// With the registers and the stack of all that it calls.
    pub record: Record,
    pub arguments: KernelArguments,
    has_hidden: bool,
}

/// A directive of `.amdhsa_kernel`, its value, and the bit of the descriptor where that goes if it goes there as it is.
type Field = (&'static str, u32, Option<usize>);

impl<'a> Kernel<'a> {
    pub fn new(cpu: &'a Processor, cx: &'a Context, layout: &DataLayout, symbol: &'a Symbol, record: Record) -> Self {
        let has_hidden =
            record.inputs().contains(Inputs::HIDDEN_ARGUMENTS) || !symbol.attrs.has(cx, "amdgpu-no-implicitarg-ptr");
        Self { cpu, cx, symbol, record, arguments: KernelArguments::of(cx, layout, symbol), has_hidden }
    }

    pub fn name(&self) -> &'a str {
        self.cx.str(self.symbol.name)
    }

    fn argument_bytes(&self) -> u32 {
        if self.has_hidden {
            self.arguments.hidden_offset() + KernelArguments::HIDDEN_BYTES
        } else {
            self.arguments.end.next_multiple_of(4)
        }
    }

    pub fn scalars(&self) -> u32 {
        self.record.scalars + self.cpu.extra_scalars
    }

    pub fn occupancy(&self) -> u32 {
        let by_lds = self.cpu.waves_for_lds(self.record.lds_bytes, max_threads(self.cx, self.symbol));
        by_lds
            .min(self.cpu.waves_for_vectors(self.record.vector_total()))
            .min(self.cpu.waves_for_scalars(self.scalars()))
    }

    /// The hardware's mode for denormals: a bit for keeping results, and one for inputs.
    fn denormal_mode(&self, is_f32: bool) -> u32 {
        let mode = func::denormal_mode(self.cx, self.symbol, is_f32);
        u32::from(!mode.results.flushes()) << 1 | u32::from(!mode.inputs.flushes())
    }

    fn accumulator_offset(&self) -> u32 {
        self.record.vectors.max(1).next_multiple_of(4)
    }

    fn fields(&self) -> impl Iterator<Item = Field> {
        const RESOURCES_1: usize = 48 * 8;
        const RESOURCES_2: usize = 52 * 8;
        const PROPERTIES: usize = 56 * 8;
        let (record, has) = (&self.record, |input| u32::from(self.record.inputs().contains(input)));
        let is_on = |key| u32::from(self.symbol.attrs.str(self.cx, key) != Some("false"));
        let user_scalars = 2 * Inputs::PAIRS.into_iter().map(has).sum::<u32>() + record.preloaded;
        let common = [
            ("group_segment_fixed_size", record.lds_bytes, Some(0)),
            ("private_segment_fixed_size", record.frame_bytes, Some(32)),
            ("kernarg_size", self.argument_bytes(), Some(64)),
            ("user_sgpr_count", user_scalars, Some(RESOURCES_2 + 1)),
            ("user_sgpr_dispatch_ptr", has(Inputs::DISPATCH_PTR), Some(PROPERTIES + 1)),
            ("user_sgpr_queue_ptr", has(Inputs::QUEUE_PTR), Some(PROPERTIES + 2)),
            ("user_sgpr_kernarg_segment_ptr", has(Inputs::ARGUMENTS), Some(PROPERTIES + 3)),
            ("user_sgpr_dispatch_id", has(Inputs::DISPATCH_ID), Some(PROPERTIES + 4)),
            ("uses_dynamic_stack", record.grows_stack, Some(PROPERTIES + 11)),
            ("system_sgpr_workgroup_id_x", has(Inputs::GROUP_X), Some(RESOURCES_2 + 7)),
            ("system_sgpr_workgroup_id_y", has(Inputs::GROUP_Y), Some(RESOURCES_2 + 8)),
            ("system_sgpr_workgroup_id_z", has(Inputs::GROUP_Z), Some(RESOURCES_2 + 9)),
            ("system_vgpr_workitem_id", record.inputs().last_item_axis(), Some(RESOURCES_2 + 11)),
            ("next_free_vgpr", record.vector_total().max(1), None),
            ("next_free_sgpr", record.scalars, None),
            ("float_denorm_mode_32", self.denormal_mode(true), Some(RESOURCES_1 + 16)),
            ("float_denorm_mode_16_64", self.denormal_mode(false), Some(RESOURCES_1 + 18)),
            ("dx10_clamp", is_on("amdgpu-dx10-clamp"), Some(RESOURCES_1 + 21)),
            ("ieee_mode", is_on("amdgpu-ieee"), Some(RESOURCES_1 + 23)),
        ];
        let recent = [
            ("user_sgpr_kernarg_preload_length", record.preloaded, Some(PROPERTIES + 16)),
            ("enable_private_segment", u32::from(record.frame_bytes | record.grows_stack != 0), Some(RESOURCES_2)),
            ("accum_offset", self.accumulator_offset(), None),
        ];
        common.into_iter().chain(recent.into_iter().take(if self.cpu.has(Features::MFMA) { usize::MAX } else { 0 }))
    }

    pub fn descriptor(&self) -> [u8; DESCRIPTOR_BYTES] {
        let blocks = |count: u32, granule: u32| count.max(1).div_ceil(granule) - 1;
        let encoded = [
            (blocks(self.record.vector_total(), self.cpu.vector_granule), 48 * 8),
            (blocks(self.scalars(), 8), 48 * 8 + 6),
            (if self.cpu.has(Features::MFMA) { blocks(self.accumulator_offset(), 4) } else { 0 }, 44 * 8),
        ];
        let mut words = [0u32; DESCRIPTOR_BYTES / 4];
        self.fields()
            .filter_map(|(_, value, bit)| Some((value, bit?)))
            .chain(encoded)
            .for_each(|(value, bit)| words[bit / 32] |= value << (bit % 32));
        std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
    }

    pub fn directives(&self, out: &mut String) {
        self.fields().for_each(|(name, value, _)| _ = writeln!(out, "\t\t.amdhsa_{name} {value}"));
    }

    fn argument_nodes(&self) -> Vec<Node<'a>> {
        let (cx, types) = (self.cx, func::types(self.cx, self.symbol).0);
        let place = |offset: u32, size: u32, kind: &'a str| {
            [(".offset", offset.into()), (".size", size.into()), (".value_kind", kind.into())]
        };
        let explicit = abi::with_values(&self.arguments.signature.params).zip(&self.arguments.params).map(
            |((param, values), &(offset, size))| {
                let space =
                    types.get(values.start).and_then(|ty| ty.space()).filter(|_| param.passing == Passing::Value);
                let is_exclusive = |flag| space.is_some() && param.flags.contains(ParamFlags::NOALIAS | flag);
                let access = [(ParamFlags::READONLY, "read_only"), (ParamFlags::WRITEONLY, "write_only")]
                    .into_iter()
                    .find(|entry| is_exclusive(entry.0));
                let space_name = space.and_then(|space| {
                    ["generic", "global", "region", "local", "constant", "private"].get(usize::from(space.0))
                });
                let kind = space.map_or("by_value", |space| {
                    if space == Space::SHARED { "dynamic_shared_pointer" } else { "global_buffer" }
                });
                let mut entries = Vec::with_capacity(6);
                entries.extend(place(offset, size, kind));
                entries.extend(access.map(|access| (".actual_access", access.1.into())));
                entries.extend(space_name.map(|&name| (".address_space", name.into())));
                entries.extend(param.name.and_then(|name| cx.as_str(name)).map(|name| (".name", name.into())));
                entries.extend(
                    (space == Some(Space::SHARED))
                        .then(|| (".pointee_align", (param.pointee_align.unwrap_or_default().bytes() as u32).into())),
                );
                Node::map(entries)
            },
        );
        let mut hidden: Vec<_> = HIDDEN
            .iter()
            .filter(|entry| self.has_hidden && (entry.3.is_empty() || !self.symbol.attrs.has(cx, entry.3)))
            .map(|entry| (entry.0, entry.1, entry.2))
            .collect();
        hidden.extend((self.has_hidden && self.record.has_dynamic_lds != 0).then_some((
            DYNAMIC_LDS_SIZE,
            4,
            "hidden_dynamic_lds_size",
        )));
        hidden.sort_unstable();
        let mut nodes = Vec::with_capacity(self.arguments.params.len() + hidden.len());
        nodes.extend(explicit);
        let start = self.arguments.hidden_offset();
        nodes
            .extend(hidden.into_iter().map(|(offset, size, kind)| Node::Map(place(start + offset, size, kind).into())));
        nodes
    }

    pub fn metadata(&self) -> Node<'a> {
        let (record, arguments) = (&self.record, self.argument_nodes());
        let mut entries = vec![
            (".group_segment_fixed_size", record.lds_bytes.into()),
            (
                ".kernarg_segment_align",
                (self.arguments.align.bytes() as u32).max(if self.has_hidden { 8 } else { 4 }).into(),
            ),
            (".kernarg_segment_size", self.argument_bytes().into()),
            (".max_flat_workgroup_size", max_threads(self.cx, self.symbol).into()),
            (".name", self.name().into()),
            (".private_segment_fixed_size", record.frame_bytes.into()),
            (".sgpr_count", self.scalars().into()),
            (".sgpr_spill_count", record.scalar_spills.into()),
            (".symbol", Node::Text(format!("{}.kd", self.name()).into())),
            (".uses_dynamic_stack", Node::Bool(record.grows_stack != 0)),
            (".vgpr_count", record.vector_total().into()),
            (".vgpr_spill_count", record.vector_spills.into()),
            (".wavefront_size", WAVE.into()),
        ];
        entries.extend(self.cpu.has(Features::MFMA).then(|| (".agpr_count", record.accumulators.into())));
        entries.push((".args", Node::List(arguments)));
        let kinds = [("device-init", "init"), ("device-fini", "fini")];
        entries.extend(
            kinds.iter().find(|kind| self.symbol.attrs.has(self.cx, kind.0)).map(|kind| (".kind", kind.1.into())),
        );
        let block_size = LaunchBounds::of(self.cx, self.symbol).block_size;
        entries.extend(block_size.map(|size| (".reqd_workgroup_size", Node::List(size.map(Node::from).into()))));
        entries.extend(
            (self.symbol.attrs.str(self.cx, "uniform-work-group-size") == Some("true"))
                .then(|| (".uniform_work_group_size", 1.into())),
        );
        Node::map(entries)
    }
}
