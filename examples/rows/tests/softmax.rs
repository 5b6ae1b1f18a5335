use std::process::Command;

use stepwell::ir::Source;
use stepwell_sim::{Arg, Buffer, Device, Launch};

const LENGTH: usize = 300;
const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/softmax.mlir");

fn check(code: &[u8], threads: u32) {
    let input: Vec<f32> = (0..3 * LENGTH).map(|index| (index * 37 % 101) as f32 / 8.0 + 90.0).collect();
    let mut bytes: Vec<u8> = input.iter().flat_map(|x| x.to_le_bytes()).collect();
    let mut output = vec![[0; 4]; input.len()];
    let launch =
        Launch::new("softmax", [3, 1, 1], [threads, 1, 1], [0, 1].map(|index| Arg::Buffer { index, offset: 0 }).into());
    let mut buffers =
        [Buffer { name: "input", bytes: &mut bytes }, Buffer { name: "output", bytes: output.as_flattened_mut() }];
    stepwell_sim::run(code, Device::Simulator, &launch, &mut buffers).unwrap();
    for (row, shares) in input.chunks(LENGTH).zip(output.chunks(LENGTH)) {
        let sum: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
        for (&x, &share) in row.iter().zip(shares) {
            let ratio = f64::from(f32::from_le_bytes(share)) / (f64::from(x).exp() / sum);
            assert!((ratio - 1.0).abs() < 1e-5, "the share of {x} is off by a factor of {ratio}");
        }
    }
}

#[test]
fn softmax_is_right_on_both_targets() {
    let text = std::fs::read_to_string(FILE).unwrap();
    for cpu in ["sm_90", "gfx942"] {
        let compiler = rows::compiler(cpu).unwrap();
        check(&compiler.compile_program(rows::softmax(&compiler, LENGTH as u32)).unwrap().bytes, 128);
        check(&compiler.compile(Source { name: FILE, text: &text }).unwrap().bytes, 100);
    }
}

#[test]
fn an_error_names_the_embedders_source() {
    let compiler = rows::compiler("sm_90").unwrap();
    let error = compiler.compile_program(rows::softmax(&compiler, 0)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "softmax.rows:1:1: error: the result of `rows.load` must be a row, but is `!rows.row<0>`"
    );
}

#[test]
fn the_tool_applies_the_rule_and_the_fold() {
    let output = Command::new(env!("CARGO_BIN_EXE_rows-opt")).args([FILE, "--canonicalize"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("rows.reduce max %0 : !rows.row<300>"), "{text}");
    assert_eq!((text.matches("rows.map").count(), text.matches("rows.reverse").count()), (2, 0));
}
