//! Input past a stated limit gets a short refusal that names it, and input at the limit compiles; both under a cap on
//! processor time and memory.

use std::process::Command;

use crate::{LLC, RUN};

/// The allocator reserves a gigabyte of addresses at once.
const CAPPED: &str = r#"ulimit -t 20 && ulimit -v 2500000 && exec "$@""#;
const DEEP: usize = 100_000;

fn llvm(body: &str) -> (&'static str, String) {
    ("k.ll", format!("define void @f(ptr %p) {{\n{body}\nret void\n}}"))
}

fn mlir(parameters: &str, body: &str) -> (&'static str, String) {
    ("k.mlir", format!("func.func @f({parameters}) {{\n{body}\nreturn\n}}"))
}

fn binary(opcode: &str, ty: &str) -> (&'static str, String) {
    llvm(&format!("%a = load {ty}, ptr %p\n%b = {opcode} {ty} %a, %a\nstore {ty} %b, ptr %p"))
}

fn nest(open: &str, inside: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

/// `line` for each number below `count`, with it for `$0` and the next for `$1`.
fn chain(count: usize, line: &str) -> String {
    (0..count).map(|at| line.replace("$0", &at.to_string()).replace("$1", &(at + 1).to_string()) + "\n").collect()
}

/// The exit status and the errors.
fn capped(name: &str, text: &str, cpu: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    let done = Command::new("sh").current_dir(&folder).args(["-c", CAPPED, "sh", LLC, name, cpu]).output().unwrap();
    (done.status.code(), String::from_utf8_lossy(&done.stderr).into_owned())
}

#[track_caller]
fn refuses(wanted: &str, (name, text): (&str, String)) {
    let (status, errors) = capped(name, &text, "-mcpu=sm_90");
    assert!(status == Some(1) && errors.contains(wanted) && errors.len() < 1000, "{status:?}: {errors:.1000}");
}

#[track_caller]
fn compiles((name, text): (&str, String)) {
    for cpu in ["-mcpu=sm_90", "-mcpu=gfx942"] {
        assert_eq!(capped(name, &text, cpu), (Some(0), String::new()), "{cpu}");
    }
}

#[test]
fn nesting() {
    let too_deep = |input| refuses("nested more than 200 deep", input);
    too_deep(llvm(&format!("%a = load {}, ptr %p", nest("[1 x ", "i8", "]", DEEP))));
    too_deep(llvm(&format!("store i64 {}, ptr %p", nest("add (i64 ", "1", ", i64 1)", DEEP))));
    too_deep(("k.ll", chain(DEEP, "%t$1 = type { %t$0 }") + "%t0 = type i8\n@g = global %t100000 undef"));
    too_deep(mlir("", &nest("scf.execute_region {", "", "scf.yield }", DEEP)));
    too_deep(mlir(&format!("%a: !llvm.{}", nest("array<1 x ", "i8", ">", DEEP)), ""));
    too_deep(("k.mlir", format!("#a = {}", nest("[", "", "]", DEEP))));
    too_deep(("k.mlir", format!("#a0 = 1\n{}", chain(DEEP, "#a$1 = [#a$0]"))));
    too_deep(("k.mlir", format!("!t0 = i8\n{}", chain(DEEP, "!t$1 = !llvm.struct<(!t$0)>"))));
    refuses("is not supported here", mlir(&format!("%a: {}", nest("tuple<", "", ">", DEEP)), ""));
    compiles(mlir("%c: i1", &nest("scf.if %c {", "", "}", 190)));
    compiles(llvm(&format!("%a = load {}, ptr %p", nest("[1 x ", "i8", "]", 190))));
}

#[test]
fn loop_depth() {
    let loops = |depth| {
        let blocks = chain(
            depth,
            "br label %b$1\nb$1:\n%c$1 = load volatile i1, ptr %p\nbr i1 %c$1, label %b$0, label %on$1\non$1:",
        );
        llvm(&format!("br label %b0\nb0:\n{blocks}"))
    };
    let (name, text) = loops(5000);
    let (status, errors) = capped(name, &text, "-mcpu=gfx942");
    assert!(status == Some(1) && errors.contains("loops are nested more than 4096 deep"), "{status:?}: {errors}");
    compiles(loops(1000));
}

#[test]
fn integer_width() {
    refuses("1 to 4096 bits", binary("add", "i4097"));
    refuses("1 to 4096 bits", mlir("%a: i4097", ""));
    refuses("expected a value", llvm(&format!("store i32 {}, ptr %p", "9".repeat(10 * DEEP))));
    compiles(binary("mul", "i4096"));
}

#[test]
fn vector_length() {
    refuses("1 to 2047 lanes", binary("add", "<2048 x i8>"));
    refuses("1 to 2047 lanes", mlir("", "%a = arith.constant dense<1> : vector<4000000000xi32>"));
    refuses("at most 131072 bits", binary("mul", "<2047 x i4096>"));
    let wide = "<65 x i4096>";
    refuses("more than 65504 bits", llvm(&format!("%a = load {wide}, ptr %p\ncall void asm \"\", \"r\"({wide} %a)")));
    refuses("more than 65504 bits", llvm(&format!("%a = call {wide} asm \"\", \"=r\"()\nstore {wide} %a, ptr %p")));
    compiles(binary("add", "<2047 x i8>"));
}

#[test]
fn sizes() {
    refuses("at most 16384 scalars", llvm("%a = load [16385 x i8], ptr %p"));
    refuses("more than 2097152 ops", llvm("%a = load volatile [16384 x <2047 x i64>], ptr %p"));
    let huge = "ptr byval([2147483648 x i8]) %p";
    refuses("too large to pass by value", llvm(&format!("call void %p({huge})")));
    refuses("too large to pass by value", ("k.ll", format!("define ptr @f({huge}) {{ ret ptr %p }}")));
    refuses("limit of 4294967295", ("k.ll", "@g = global [5000000000 x i8] zeroinitializer".into()));
    let far = "@g = global { [4000000000 x i8], i8 } { [4000000000 x i8] zeroinitializer, i8 1 }";
    refuses("first 268435456 bytes", ("k.ll", far.into()));
    refuses("first 268435456 bytes", ("k.mlir", "memref.global @g : memref<1000000000xi32, 1> = dense<1>".into()));
    refuses("limit of 268435456 bytes", ("k.mlir", format!("#a0 = 1\n{}", chain(100, "#a$1 = [#a$0, #a$0]"))));
    compiles(("k.ll", "@g = addrspace(1) global [4000000000 x i8] zeroinitializer".into()));
    compiles(llvm("call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4000000000, i1 false)"));
}

#[test]
fn endless_recursion() {
    let folder = tempfile::tempdir().unwrap();
    let launch = r#"{"kernel": "k", "grid": [1, 1, 1], "block": [1024, 1, 1]}"#;
    std::fs::write(folder.path().join("k.json"), launch).unwrap();
    let llvm = |values| {
        let values = chain(values, "%v$0 = load volatile i32, ptr null");
        format!(
            "define ptx_kernel void @k() {{ call void @f() ret void }}\ndefine void @f() {{ call void @f()\n{values} ret void }}"
        )
    };
    let ptx = |values| format!(".func f() {{ call f; {} }} .entry k() {{ call f; }}", chain(values, ".reg .b32 v$0;"));
    for (values, wanted) in [(1, "calls are nested more than 4096 deep"), (5000, "values take over 1073741824 bytes")] {
        for (name, text) in [("k.ll", llvm(values)), ("k.ptx", ptx(values))] {
            std::fs::write(folder.path().join(name), text).unwrap();
            let arguments = ["-c", CAPPED, "sh", RUN, name, "--launch", "k.json"];
            let done = Command::new("sh").current_dir(&folder).args(arguments).output().unwrap();
            assert!(String::from_utf8_lossy(&done.stderr).contains(wanted), "{name}: {done:?}");
        }
    }
}

#[test]
fn endless_input() {
    let done =
        Command::new("sh").args(["-c", CAPPED, "sh", LLC, "/dev/zero", "-mcpu=sm_90", "-o", "-"]).output().unwrap();
    assert!(String::from_utf8_lossy(&done.stderr).contains("past the limit of 268435456 bytes"), "{done:?}");
}

#[test]
fn long_chains_need_no_deep_stack() {
    let values = chain(20_000, "%v$1 = mul i32 %v$0, %v0");
    compiles(llvm(&format!("%v0 = load i32, ptr %p\n{values}store i32 %v20000, ptr %p")));
    let blocks = chain(5000, "b$0:\n%c$0 = load volatile i1, ptr %p\nbr i1 %c$0, label %b$1, label %b5000");
    compiles(llvm(&(blocks + "b5000:")));
    let doubling = "define void @f$1() alwaysinline {\ncall void @f$0()\ncall void @f$0()\nret void\n}";
    compiles(("k.ll", chain(30, doubling) + "define void @f0() {\nfence seq_cst\nret void\n}"));
}
