; The cases of the gfx942 simulator's test. `gfx942.hsaco` is this file, assembled and linked:
;   llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj gfx942.s -o gfx942.o
;   ld.lld-22 -shared -s -z max-page-size=256 gfx942.o -o gfx942.hsaco
; The kernel jumps to the case that its second argument selects, in a group of two waves. There v0 is the work-item's
; id, v2 is four times that, and s[4:5] is the buffer. After `case` stands either v1 of work-item 5, or the error.

.macro case
  s_branch finish
  .p2align 6
.endm

.text
.globl test
.protected test
.p2align 8
test:
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_load_dword s6, s[0:1], 8
  v_lshlrev_b32 v2, 2, v0
  s_getpc_b64 s[2:3]
here:
  s_waitcnt lgkmcnt(0)
  s_lshl_b32 s6, s6, 6
  s_add_u32 s6, s6, first - here
  s_add_u32 s2, s2, s6
  s_addc_u32 s3, s3, 0
  s_setpc_b64 s[2:3]
finish:
  global_store_dword v2, v1, s[4:5]
  s_endpgm
.p2align 6
first: ; gives 0x5
  v_mov_b32 v1, v0
case ; gives 0x3
  s_nop 1
  v_mov_b32_dpp v1, v0 row_shr:2 row_mask:0xf bank_mask:0xf
case ; gives 0xffffffff
  v_sub_u32_e64 v1, v0, 9 clamp
  v_add_u32 v1, -1, v1
case ; gives 0xfffb0000
  v_sub_u32_sdwa v1, v0, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_1 src1_sel:BYTE_0
case ; gives 0x3c004000
  v_mov_b32 v1, 0x40003c00
  v_pk_mul_f16 v1, v1, 1.0 op_sel:[1,0] op_sel_hi:[0,0]
case ; gives 0x41000000
  v_mov_b32 v4, 2.0
  v_mov_b32 v5, 1.0
  s_nop 1
  v_mfma_f32_16x16x4_f32 a[0:3], v4, v5, 0
  s_nop 9
  v_accvgpr_read_b32 v1, a2
case ; gives 0x45
  ds_write_b32 v2, v0
  s_waitcnt lgkmcnt(0)
  s_barrier
  v_xor_b32 v3, 0x100, v2
  ds_read_b32 v1, v3
  s_waitcnt lgkmcnt(0)
case ; gives 0x0
  s_mov_b32 s6, 20
  s_mov_b32 s7, 0x27000
  buffer_load_dword v1, v2, s[4:7], 0 offen offset:4000
  s_waitcnt vmcnt(0)
case ; fails: v1 is read before an `s_waitcnt vmcnt`
  global_load_dword v3, v2, s[4:5]
  global_load_dword v1, v2, s[4:5]
  s_waitcnt vmcnt(1)
case ; fails: v1 is overwritten before an `s_waitcnt lgkmcnt`
  ds_read_b32 v1, v2
  v_mov_b32 v1, 0
case ; fails: s7 is read before an `s_waitcnt lgkmcnt(0)`
  s_load_dword s7, s[0:1], 0
  s_load_dword s8, s[0:1], 4
  s_waitcnt lgkmcnt(1)
  v_mov_b32 v1, s7
case ; fails: on a path that this launch did not take
  ds_read_b32 v1, v2
  s_cbranch_execz finish
  s_waitcnt lgkmcnt(0)
case ; fails: entered the barrier without an `s_waitcnt lgkmcnt`
  ds_write_b32 v2, v0
  s_barrier
  v_xor_b32 v3, 0x100, v2
  ds_read_b32 v1, v3
case ; fails: 2 wait states must follow `v_cmp_eq_u32`, but 1 do
  v_cmp_eq_u32 vcc, 0, v0
  s_nop 0
  v_cndmask_b32 v1, v0, v2, vcc
case ; fails: 10 wait states must follow `v_mfma_f32_16x16x4_f32`, but 9 do
  v_mfma_f32_16x16x4_f32 a[0:3], v4, v5, 0
  s_nop 8
  v_accvgpr_read_b32 v1, a2
case ; fails: an MFMA writes another's accumulator
  v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[4:5], 0
  v_mfma_f32_16x16x16_bf16 a[0:3], v[4:5], v[4:5], a[0:3]
case ; fails: 8 wait states must follow `v_mfma_f32_16x16x4_f32`, but 0 do
  v_mfma_f32_16x16x4_f32 a[0:3], v4, v5, 0
  v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[4:5], a[0:3]
case ; fails: a 64-bit atomic cannot access scratch
  s_mov_b64 s[6:7], src_private_base
  v_mov_b64 v[4:5], s[6:7]
  flat_atomic_add_x2 v[4:5], v[2:3]
case ; fails: the VALU overwrites the data of a wide store
  s_mov_b64 s[6:7], 0
  buffer_store_dwordx4 v[4:7], v2, s[4:7], s6 offen
  v_mov_b32 v5, 0
case ; fails: XNACK may replay
  global_load_dword v1, v2, s[4:5]
  global_load_dword v2, v2, s[4:5]
case ; fails: v8 is beyond the descriptor's 8 registers
  v_mov_b32 v8, 0
case ; fails: s10 is beyond the descriptor's 10 scalar registers
  s_mov_b32 s10, 0
case ; fails: in thread [127, 0, 0] of block [0, 0, 0]: a read of 4 bytes at offset 512 is outside buffer `out`
  global_load_dword v3, v2, s[4:5] offset:4
case ; fails: the scalar cache does not see vector stores
  global_store_dword v2, v0, s[4:5]
  s_load_dword s7, s[4:5], 0
case ; fails: may overtake a scalar load
  s_load_dword s7, s[4:5], 20
  s_nop 0
  global_store_dword v2, v0, s[4:5]
case ; fails: in thread [64, 0, 0] of block [0, 0, 0]: the write may overtake a scalar load
  v_readfirstlane_b32 s6, v2
  s_xor_b32 s6, s6, 0x100
  s_load_dword s7, s[4:5], s6
  s_barrier
  s_waitcnt lgkmcnt(0)
  s_cmp_eq_u32 s6, 0
  s_cbranch_scc1 finish
  s_endpgm
case ; gives 0x5
  s_load_dword s7, s[4:5], 20
  s_waitcnt lgkmcnt(0)
  s_barrier
  v_mov_b32 v1, v0
case ; fails: `vccz` is stale
  s_mov_b32 vcc_lo, 0
  s_cbranch_vccz finish
case ; fails: outside shared memory
  ds_write_b32 v2, v0 offset:4
case ; fails: outside the stack
  scratch_store_dword off, v0, off offset:16
case ; fails: a register of a scratch address is negative
  v_mov_b32 v3, -4
  scratch_store_dword v3, v0, off offset:4
case ; fails: outside every buffer
  s_mov_b64 s[6:7], src_shared_base
  v_lshl_add_u64 v[4:5], s[6:7], 0, -4
  flat_load_dword v3, v[4:5] offset:4
case ; fails: is misaligned
  global_atomic_add v2, v0, s[4:5] offset:2
case ; fails: is not an opcode of gfx942
  .long 0x2c000000
case ; fails: past its budget
forever:
  s_branch forever

.rodata
.p2align 6
.amdhsa_kernel test
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size 512
  .amdhsa_private_segment_fixed_size 16
  .amdhsa_enable_private_segment 1
  .amdhsa_next_free_vgpr 12
  .amdhsa_next_free_sgpr 10
  .amdhsa_accum_offset 8
  .amdhsa_float_denorm_mode_32 3
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: test
    .symbol: test.kd
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 8, .size: 4, .value_kind: by_value}
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 512
    .private_segment_fixed_size: 16
    .wavefront_size: 64
    .sgpr_count: 16
    .vgpr_count: 12
    .max_flat_workgroup_size: 128
...
.end_amdgpu_metadata
