//! `stepwell-run`, from the command line and as a library.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use stepwell::dialects::arith::{MulI, SubI};
use stepwell::passes::simplify::{self, rules};
use stepwell::{Compiler, Settings};
use stepwell_cli::interpret::Session;
use stepwell_ir::Source;
use stepwell_sim::{Device, LaunchFile};

use crate::RUN;

const KERNEL: &str = "define ptx_kernel void @triple(ptr addrspace(1) %x) {
  %old = load i32, ptr addrspace(1) %x
  %new = mul i32 %old, 3
  store i32 %new, ptr addrspace(1) %x
  ret void
}";

/// A launch on the number 5, with the fields in `more`.
fn launch(folder: &Path, more: &str) -> String {
    npyz::to_file_1d(folder.join("five.npy"), [5i32]).unwrap();
    npyz::to_file_1d(folder.join("fifteen.npy"), [15i32]).unwrap();
    let args = r#"[{"type": "buffer", "name": "x", "file": "five.npy"}]"#;
    format!(r#"{{"kernel": "triple", "grid": [1, 1, 1], "block": [1, 1, 1], "args": {args}{more}}}"#)
}

fn run(folder: &Path, expected: &str, arguments: &[&str]) -> Output {
    fs::write(
        folder.join("launch.json"),
        launch(folder, &format!(r#", "expect": [{{"name": "x", "file": "{expected}"}}]"#)),
    )
    .unwrap();
    Command::new(RUN).current_dir(folder).args(["--launch", "launch.json"]).args(arguments).output().unwrap()
}

#[test]
fn ir_ptx_and_code_objects_give_the_same_buffers() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("nvidia.ll"), KERNEL).unwrap();
    fs::write(path("amd.ll"), KERNEL.replace("ptx_kernel", "amdgpu_kernel")).unwrap();
    for arguments in ["nvidia.ll -mcpu=sm_90 -o k.ptx", "amd.ll -mcpu=gfx942 -filetype=hsaco -o k.hsaco"] {
        assert!(
            Command::new(env!("CARGO_BIN_EXE_stepwell-llc"))
                .current_dir(&folder)
                .args(arguments.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }
    for program in ["nvidia.ll", "k.ptx", "k.hsaco", "amd.ll -mcpu=gfx942 --find-broken-pass"] {
        let arguments = format!("{program} --out out --stats stats.json");
        let output = run(folder.path(), "fifteen.npy", &arguments.split(' ').collect::<Vec<_>>());
        assert!(output.status.success(), "{program}: {output:?}");
        assert_eq!(fs::read(path("out/x.npy")).unwrap(), fs::read(path("fifteen.npy")).unwrap());
        assert_eq!(
            fs::read_to_string(path("stats.json")).unwrap().contains("cycles"),
            !program.contains("nvidia") && program != "k.ptx"
        );
        fs::remove_dir_all(path("out")).unwrap();
    }
    let wrong = run(folder.path(), "five.npy", &["k.ptx"]);
    assert_eq!(wrong.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&wrong.stderr).starts_with("launch.json: error: x[0] is 15"), "{wrong:?}");
}

rules! {
    static BROKEN;
    triple_is_negation: MulI(x, 3) => SubI(0, x);
}

#[test]
fn the_pass_with_a_wrong_rule_is_blamed() {
    let (folder, mut settings) =
        (tempfile::tempdir().unwrap(), Settings { cpu: Some("sm_90".into()), ..Settings::default() });
    settings.options.rules.push(&BROKEN);
    let compiler = Compiler::new(settings).unwrap();
    let mut file = LaunchFile::parse(launch(folder.path(), "").as_bytes(), folder.path()).unwrap();
    let session = Session::read(&compiler, Source { name: "k.ll", text: KERNEL }).unwrap();
    let error = session.find_broken_pass(&mut file, Device::Simulator).unwrap_err();
    // `legalize` is the first pass that applies the rules.
    assert!(error.starts_with("k.ll: error: the kernel goes wrong in the pass `legalize,1`\nx[0] is -5"), "{error}");
}
