use stepwell_sim::{Device, Launch};

use crate::{run, survives_damage};

/// A kernel that runs `body` with its thread's index in `%t`, and stores `%r0`.
fn kernel(body: &str) -> String {
    format!(
        ".version 8.7
.target sm_90
.address_size 64
.shared .align 16 .b8 tile[256];
.func (.param .b32 twice) double(.param .b32 once) {{
    .reg .b32 %x;
    ld.param.b32 %x, [once]; add.s32 %x, %x, %x; st.param.b32 [twice], %x; ret;
}}
.visible .entry test(.param .u64 out, .param .u32 selector) {{
    .reg .pred %p<3>; .reg .b16 %h<3>; .reg .b32 %t, %r<4>; .reg .b64 %out, %d<3>;
    .local .align 4 .b8 stack[8];
    mov.u32 %t, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %out, %t, 4, %out;
    {body}
    st.global.u32 [%out], %r0;
    ret;
}}"
    )
}

#[test]
fn instructions_give_the_manuals_results() {
    // Each with the result of thread 5.
    let cases = [
        ("bfe.s32 %r0, 0xf80, 4, 8;", 0xffff_fff8),
        ("bfi.b32 %r0, 0xff, 0x1000, 4, 4;", 0x10f0),
        ("prmt.b32 %r0, 0x80332211, 0x77665544, 0xb410;", 0xff44_2211),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x96;", 0x96),
        ("shf.r.wrap.b32 %r0, 2, 1, 33;", 0x8000_0001),
        ("shr.s32 %r0, -8, 40;", u32::MAX),
        ("add.cc.u32 %r1, -1, %t; addc.u32 %r0, 10, 0;", 11),
        ("sub.cc.u32 %r1, 4, %t; subc.u32 %r0, 10, 0;", 9),
        ("mul.hi.s32 %r0, -2, %t;", u32::MAX),
        ("dp4a.s32.u32 %r0, 0xff01, 0x0203, 10;", 11),
        ("mov.b32 {%h0, %h1}, 0x12345678; mov.b32 %r0, {%h1, %h0};", 0x5678_1234),
        ("setp.lt.u32 %p0, %t, 9; setp.eq.and.u32 %p1|%p2, %t, 4, %p0; selp.b32 %r0, 1, 2, %p2;", 1),
        ("add.rp.f32 %r0, 0f3f800000, 0f00000001;", 0x3f80_0001),
        ("cvt.rzi.s32.f32 %r0, 0f7f800000;", 0x7fff_ffff),
        ("cvt.rn.f16x2.f32 %r0, 1.0, -2.0;", 0x3c00_c000),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, 1.0; cvt.u32.u16 %r0, %h0;", 0x7e38),
        ("shfl.sync.up.b32 %r0, %t, 2, 0, -1;", 3),
        ("redux.sync.add.u32 %r0, %t, -1;", 496),
        ("setp.lt.u32 %p0, %t, 40; bar.red.popc.u32 %r0, 0, %p0;", 40),
        ("{ .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call (b), double, (a); ld.param.b32 %r0, [b]; }", 10),
        (
            "and.b32 %r1, %t, 1; T: .branchtargets A, B; brx.idx %r1, T; A: mov.b32 %r0, 1; bra C; B: mov.b32 %r0, 2; C:",
            2,
        ),
    ];
    for (body, wanted) in cases {
        assert_eq!(run(kernel(body).as_bytes(), 64, 0).map(|(out, _)| out[5]), Ok(wanted), "{body}");
    }
}

#[test]
fn a_collective_waits_for_the_lanes_that_it_names() {
    let cases = [
        // Odd lanes reach the vote an iteration later than even ones.
        "and.b32 %r1, %t, 1; mov.b32 %r2, 0;
         L: setp.ne.b32 %p0, %r1, 0; mov.b32 %r1, 0; @%p0 bra L;
         vote.sync.ballot.b32 %r3, !%p0, -1; setp.eq.b32 %p1, %r2, 0; @%p1 mov.b32 %r0, %r3; mov.b32 %r2, 1; @%p1 bra L;",
        // Each side waits at an instruction of its own.
        "setp.lt.u32 %p0, %t, 9; @%p0 bra A; bar.warp.sync -1; bra B; A: bar.warp.sync -1;
         B: setp.eq.b32 %p1, %t, %t; vote.sync.ballot.b32 %r0, %p1, -1;",
    ];
    for body in cases {
        assert_eq!(run(kernel(body).as_bytes(), 32, 0).map(|(out, _)| [out[0], out[31]]), Ok([u32::MAX; 2]), "{body}");
    }
}

#[test]
fn faults_name_their_cause() {
    let cases = [
        (
            "ld.global.u32 %r0, [%out+4];",
            "in thread [63, 0, 0] of block [0, 0, 0]: a read of 4 bytes at offset 256 is outside buffer `out`",
        ),
        ("ld.global.u32 %r0, [%out+2];", "is misaligned"),
        ("ld.shared.u32 %r0, [tile+256];", "outside shared memory"),
        ("st.local.u32 [stack+8], %t;", "outside the stack"),
        ("ld.shared.u32 %r0, [%out];", "outside shared memory"),
        ("bar.sync 0, 96;", "the barrier cannot complete"),
        ("setp.lt.u32 %p0, %t, 9; @%p0 bra A; bar.sync 0; bra B; A: bar.sync 0; B:", "wait at another one"),
        ("L: bra L;", "past its budget of 100000 instructions"),
        ("frobnicate.b32 %r0, %t;", "13:5: `frobnicate.b32`: the simulator does not know this instruction"),
        ("add.wrong.s32 %r0, %t, 1;", "does not know the modifier `.wrong`"),
        ("add.s64 %d0, %t, 1;", "a register of 32 bits cannot hold an operand of 64"),
        ("L: cp.async.ca.shared.global [tile], [%out], 4; bra L;", "has not waited for its last 8192 copies"),
        ("trap;", "the kernel traps"),
    ];
    for (body, wanted) in cases {
        let error = run(kernel(body).as_bytes(), 64, 0).unwrap_err();
        assert!(error.contains(wanted), "{body}: {error}");
    }
}

#[test]
fn an_empty_kernel_spends_the_budget_too() {
    let launch = Launch { budget: 1000, ..Launch::new("test", [u32::MAX; 3], [1, 1, 1], vec![]) };
    let error = stepwell_sim::run(b".entry test() {}", Device::Simulator, &launch, &mut []).unwrap_err();
    assert!(error.message.contains("past its budget"), "{error}");
}

#[test]
fn registers_and_shared_memory_start_as_junk() {
    for body in ["", "ld.shared.u32 %r0, [tile];", "ld.local.u32 %r0, [stack];"] {
        assert_ne!(run(kernel(body).as_bytes(), 1, 0).unwrap().0, [0], "{body}");
    }
}

#[test]
fn lanes_reconverge_wherever_the_blocks_lie() {
    let in_order = "setp.lt.u32 %p0, %t, 9; @%p0 bra A; bra J; A: bra J; J: activemask.b32 %r0; bra E; E:";
    let join_first = "setp.lt.u32 %p0, %t, 9; @%p0 bra A; bra J; J: activemask.b32 %r0; bra E; A: bra J; E:";
    let [first, second] = [in_order, join_first].map(|body| run(kernel(body).as_bytes(), 32, 0).unwrap());
    assert_eq!(first.0, [u32::MAX; 32]);
    assert_eq!(first, second);
}

#[test]
fn a_lock_passes_between_the_lanes_of_a_warp() {
    let body = "st.shared.v2.u32 [tile], {0, 0}; L: atom.shared.cas.b32 %r1, [tile], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L;
        ld.shared.u32 %r0, [tile+4]; add.u32 %r0, %r0, 1; st.shared.u32 [tile+4], %r0; st.shared.u32 [tile], 0;";
    assert_eq!(run(kernel(body).as_bytes(), 4, 0).unwrap().0, [1, 2, 3, 4]);
}

#[test]
fn an_asynchronous_copy_lands_at_its_wait() {
    let copy = "st.global.u32 [%out], 7; cp.async.ca.shared.global [tile], [%out], 4; cp.async.commit_group;";
    let read =
        |wait| run(kernel(&format!("{copy} cp.async.wait_group {wait}; ld.shared.u32 %r0, [tile];")).as_bytes(), 1, 0);
    assert_eq!(read(0).unwrap().0, [7]);
    assert_ne!(read(1).unwrap().0, [7]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = kernel("mov.b32 %r0, %t; // é");
    assert_eq!(run(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes(), 3, 0).unwrap().0, [0, 1, 2]);
}

#[test]
fn damaged_text_causes_no_panic() {
    survives_damage(kernel("{ .param .b32 a; .param .b32 b; call (b), double, (a); } bar.sync 0; ld.shared.v2.b16 {%h0, %h1}, [tile+4];").as_bytes(), 1);
}
