//! LLVM IR that is malformed, whose meaning we cannot keep, or whose PTX would not assemble.

use stepwell::{Compiler, Settings, Source};

const CASES: [(&str, &str); 8] = [
    ("declare i32 @setjmp(ptr) returns_twice", "`returns_twice` is not supported"),
    ("declare void @f(ptr inalloca(i32))", "`inalloca` is not supported"),
    ("declare void @f() denormal_fpenv(flush)", "expected a denormal mode"),
    (r#"define void @f(ptr %g) { call void %g() [ "deopt"(i32 1) ] ret void }"#, "operand bundles are not supported"),
    ("define void @f(ptr %g) { call ptx_kernel void %g() ret void }", "a kernel cannot be called"),
    (
        "define <2 x i64> @f(ptr %p) { %v = load atomic <2 x i64>, ptr %p acquire, align 16 ret <2 x i64> %v }",
        "no atomic access of 16 bytes",
    ),
    (
        r#"define ptx_kernel void @f() "nvvm.cluster_dim"="2" "nvvm.maxclusterrank"="4" { ret void }"#,
        "cannot have both",
    ),
    (
        "@table = addrspace(4) global [65537 x i8] zeroinitializer",
        "65537 bytes of constant memory, but PTX allows 65536",
    ),
];

#[test]
fn each_gets_an_error_with_its_position() {
    let compiler = Compiler::new(Settings::for_cpu("sm_90")).unwrap();
    for (text, message) in CASES {
        let error = compiler.compile(Source { name: "k.ll", text }).map(drop).expect_err(text);
        assert!(error.message().contains(message) && error.place().is_some(), "{error}");
    }
}

#[test]
fn a_misspelt_keyword_hides_nothing() {
    let compiler = Compiler::new(Settings::for_cpu("sm_90")).unwrap();
    let entities = [
        "define void @f() { ret void }",
        "declare void @f() #0",
        "declare void @llvm.trap()",
        "@g = global i32 0",
        "@llvm.used = appending global [0 x ptr] []",
        "%t = type { i8 }",
        "$c = comdat any",
        "!0 = distinct !{}",
        "attributes #0 = { nounwind }",
        r#"source_filename = "k.cu""#,
    ];
    let slips =
        ["defin ptx_kernel void @k() { ret void }", "atributes #1 = { noinline }", r#"targt triple = "nvptx64""#];
    for entity in entities {
        compiler.compile(Source { name: "k.ll", text: entity }).unwrap();
        for text in slips.map(|slip| format!("{entity}\n{slip}")) {
            let error = compiler.compile(Source { name: "k.ll", text: &text }).map(drop).expect_err(&text);
            assert_eq!(error.place().map(|place| place.line), Some(2), "{error}");
        }
    }
    let text = "define void @f() { ret void } unreachable";
    assert!(compiler.compile(Source { name: "k.ll", text }).is_err());
}
