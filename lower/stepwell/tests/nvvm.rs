//! Each name that the NVVM table spells gives PTX that NVIDIA's assembler takes, or an error with its position.

use std::collections::BTreeSet;
use std::process::Command;

use stepwell::dialects::nvvm::table::{self, ROWS};
use stepwell::{Compiler, Error, Settings, Source};

/// Every name that a row's pattern stands for.
fn names(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('(') else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once(')').unwrap();
    let written = choices.split('|').map(|choice| choice.split('>').next().unwrap());
    written.flat_map(|choice| names(after).into_iter().map(move |tail| format!("{before}{choice}{tail}"))).collect()
}

/// A function that calls the intrinsic with pointers into `space`, and returns its results.
fn caller(name: &str, space: u32) -> String {
    let (row, captures) = table::find(name).unwrap();
    let ty = |letter| match letter {
        'a' | 's' => format!("ptr addrspace({space})"),
        'p' => "i1".to_owned(),
        'h' => "i16".to_owned(),
        'l' => "i64".to_owned(),
        't' => format!("i{}", table::typed_bits(&captures).unwrap()),
        _ => "i32".to_owned(),
    };
    let (outputs, inputs) = row.signature.split_once('=').unwrap();
    let result = format!("{{{}}}", outputs.chars().map(ty).collect::<Vec<_>>().join(", "));
    let list = |constants: &str| {
        let value = |(index, letter)| match constants.contains(letter) {
            true => "i32 128".to_owned(),
            false => format!("{} %a{index}", ty(letter)),
        };
        inputs.chars().enumerate().map(value).collect::<Vec<_>>().join(", ")
    };
    let (params, arguments) = (list(""), list("nzm"));
    format!(
        "define {result} @\"{name} {space}\"({params}) {{\n%r = call {result} @llvm.nvvm.{name}({arguments})\nret {result} %r\n}}\n"
    )
}

fn compile(compiler: &Compiler, text: &str) -> Result<Vec<u8>, Error> {
    compiler.compile(Source { name: "k.ll", text }).map(|output| output.bytes)
}

fn newest() -> Settings {
    Settings { features: vec!["+ptx90".into()], ..Settings::for_cpu("sm_90a") }
}

#[test]
fn every_name_compiles_for_some_processor() {
    let all: BTreeSet<String> = ROWS.iter().flat_map(|row| names(row.name)).collect();
    let text: String = all.iter().map(|name| caller(name, 0)).collect();
    compile(&Compiler::new(newest()).unwrap(), &text).unwrap();
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_whatever_is_not_refused() {
    let mut callers = BTreeSet::new();
    for row in ROWS {
        let spaces: &[u32] = if row.ptx.contains("%s") { &[0, 1, 3, 4, 5, 7] } else { &[0] };
        callers.extend(names(row.name).iter().flat_map(|name| spaces.iter().map(|&space| caller(name, space))));
    }
    let cpus = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100a", "sm_120", "sm_120f"];
    for settings in cpus.map(Settings::for_cpu).into_iter().chain([newest()]) {
        let (cpu, compiler) = (settings.cpu.clone().unwrap(), Compiler::new(settings).unwrap());
        let is_taken = |text: &&String| match compile(&compiler, text) {
            Ok(_) => true,
            Err(error) => {
                assert_eq!(error.place().map(|place| place.line), Some(2), "{error}");
                false
            }
        };
        let text: String = callers.iter().filter(is_taken).map(String::as_str).collect();
        let path = format!("{}/nvvm-{cpu}.ptx", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, compile(&compiler, &text).unwrap()).unwrap();
        let flags = ["-O0", "-c", "-arch", &cpu, &path, "-o", &format!("{path}.o")];
        let done = Command::new("ptxas").args(flags).output().unwrap();
        assert!(done.status.success(), "{cpu}: {}", String::from_utf8_lossy(&done.stderr));
    }
}
