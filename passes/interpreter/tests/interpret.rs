//! The interpreter's values and faults, on small kernels.

use stepwell_interpreter::{Arg, Buffer, Launch, Vendor, interpret};
use stepwell_ir::{Context, Registry, text, verify};

const GLOBAL: &str = "!ptr.ptr<#llvm.address_space<1>>";

/// Runs `body`, which has the thread's index in `%t` and defines the `i32` `%r`, and gives `%r` of four threads.
fn run(body: &str) -> Result<Vec<i32>, String> {
    let source = format!(
        r#"func.func @test(%out: {GLOBAL}) attributes {{gpu.kernel}} {{
          %t = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32
          %one = arith.constant 1 : i32
          %max = arith.constant 2147483647 : i32
          %two = arith.constant 2 : i32
          %offset = arith.shli %t, %two : i32
          %slot = ptr.ptr_add %out, %offset : {GLOBAL}, i32
          {body}
          ptr.store %r, %slot : i32, {GLOBAL}
          return
        }}"#
    );
    let cx = Context::new(&Registry::default().with(stepwell_dialects::DIALECTS).unwrap());
    let module = text::parse(&cx, &source).and_then(|module| verify(&module).map(|()| module)).unwrap();
    let (mut out, launch) =
        ([0; 16], Launch::new("test", [1, 1, 1], [4, 1, 1], vec![Arg::Buffer { index: 0, offset: 0 }]));
    let outcome = interpret(
        &module,
        Vendor::Nvidia,
        &Launch { budget: 1000, ..launch },
        &mut [Buffer { name: "out", bytes: &mut out }],
    );
    outcome
        .map(|_| out.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect())
        .map_err(|error| error.to_string())
}

#[test]
fn wide_integers_keep_their_high_bits() {
    let body = "%w = arith.extui %t : i32 to i200
        %n = arith.constant 190 : i200
        %high = arith.shli %w, %n : i200
        %zeros = math.ctlz %high : i200
        %r = arith.trunci %zeros : i200 to i32";
    assert_eq!(run(body), Ok(vec![200, 9, 8, 8]));
}

#[test]
fn lanes_leave_a_loop_with_their_own_values_and_meet_again() {
    let body = r#"cf.br ^loop(%one : i32)
        ^loop(%n: i32):
        %next = arith.addi %n, %n : i32
        %more = arith.cmpi sle, %n, %t : i32
        cf.cond_br %more, ^loop(%next : i32), ^exit
        ^exit:
        %all = arith.constant 15 : i32
        %true = arith.constant true
        %here = llvm.call_intrinsic "llvm.nvvm.vote.ballot.sync"(%all, %true) : (i32, i1) -> i32
        %r = arith.muli %here, %n : i32"#;
    assert_eq!(run(body), Ok(vec![15, 30, 60, 60]));
}

#[test]
fn a_vote_waits_for_lanes_that_are_some_iterations_behind() {
    let body = r#"%all = arith.constant 15 : i32
        %true = arith.constant true
        cf.br ^loop(%t : i32)
        ^loop(%left: i32):
        %next = arith.subi %left, %one : i32
        %waits = arith.cmpi sge, %left, %one : i32
        cf.cond_br %waits, ^loop(%next : i32), ^vote
        ^vote:
        %r = llvm.call_intrinsic "llvm.nvvm.vote.ballot.sync"(%all, %true) : (i32, i1) -> i32
        %never = arith.cmpi eq, %left, %max : i32
        cf.cond_br %never, ^loop(%t : i32), ^exit
        ^exit:"#;
    assert_eq!(run(body), Ok(vec![15; 4]));
}

#[test]
fn a_broken_promise_gives_junk() {
    assert_eq!(run("%r = arith.addi %max, %t : i32").unwrap()[..2], [i32::MAX, i32::MIN]);
    let promised = run("%r = arith.addi %max, %t overflow<nsw> : i32").unwrap();
    assert!(promised[0] == i32::MAX && promised[1] != i32::MIN);
}

#[test]
fn undefined_behaviour_stops_the_run() {
    let shifted = |by| format!("%p = ptr.ptr_add %slot, {by} : {GLOBAL}, i32\n%r = ptr.load %p : {GLOBAL} -> i32");
    let cases = [
        (
            "%r = arith.divui %one, %t : i32".into(),
            "`arith.divui` in thread [0, 0, 0] of block [0, 0, 0]: it divides by zero",
        ),
        (
            shifted("%offset"),
            "in thread [2, 0, 0] of block [0, 0, 0]: a read of 4 bytes at offset 16 is outside buffer `out`",
        ),
        (shifted("%two"), "is misaligned"),
        ("%r = arith.constant 0 : i32\ncf.br ^again\n^again:\ncf.br ^again\n^end:".into(), "past its budget"),
    ];
    for (body, wanted) in cases {
        let error = run(&body).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}
