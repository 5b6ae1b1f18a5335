//! Files as people save and name them, and output that depends on nothing but the input.

use std::fs;
use std::process::Command;

use stepwell::{Compiler, Settings, Source};
use stepwell_sim::{Arg, Buffer, Launch};

use crate::{RUN, compile, repository};

const NVIDIA: &str = "-mcpu=sm_90";
const AMD: &str = "-mcpu=gfx942 -filetype=hsaco";

fn sample(path: &str) -> String {
    fs::read_to_string(repository().join("bench/kernels").join(path)).unwrap()
}

fn as_saved(text: &str) -> [String; 4] {
    let crlf = text.replace('\n', "\r\n");
    [format!("\u{feff}{text}"), text.trim_end().into(), format!("\u{feff}{}", crlf.trim_end()), crlf]
}

#[test]
fn line_ends_marks_and_file_names_change_nothing() {
    let inputs =
        [("saxpy/sm_90.ll", NVIDIA), ("saxpy/gfx942.ll", AMD), ("softmax.mlir", NVIDIA), ("softmax.mlir", AMD)];
    for (path, flags) in inputs {
        let (text, extension) = (sample(path), path.rsplit('.').next().unwrap());
        let clean = compile(&format!("k.{extension}"), &text, flags);
        for (index, saved) in as_saved(&text).iter().enumerate() {
            assert!(compile(&format!("größe 核.{extension}"), saved, flags) == clean, "{path}, form {index}");
            assert!(compile("no-extension", saved, flags) == clean, "{path}, form {index}");
        }
    }
}

#[test]
fn lines_that_end_in_cr_alone_are_refused() {
    let (compiler, text) =
        (Compiler::new(Settings::for_cpu("sm_90")).unwrap(), sample("softmax.mlir").replace('\n', "\r"));
    let error = compiler.compile(Source { name: "k.mlir", text: &text }).unwrap_err();
    assert!(error.message().starts_with("lines end in CR alone"), "{error}");
}

/// Runs a kernel that has `name` for itself, its variable, its callee and its source file, and stores 7.
fn run_named(name: &str, convention: &str, cpu: &str) -> Vec<u8> {
    let quoted = name.replace('\\', "\\5C").replace('"', "\\22").replace('\n', "\\0A").replace('\r', "\\0D");
    let text = format!(
        r#"@"{quoted}.variable" = addrspace(1) global i8 7
        define i8 @"{quoted}.callee"() noinline {{
          %value = load volatile i8, ptr addrspace(1) @"{quoted}.variable"
          ret i8 %value
        }}
        define {convention} void @"{quoted}"(ptr addrspace(1) %"größe") {{
          %value = call i8 @"{quoted}.callee"()
          store i8 %value, ptr addrspace(1) %"größe", !dbg !0
          ret void
        }}
        !0 = !DILocation(line: 3, scope: !1)
        !1 = distinct !DISubprogram(file: !2)
        !2 = !DIFile(filename: "{quoted}", directory: "")"#
    );
    let output = Compiler::new(Settings::for_cpu(cpu)).unwrap().compile(Source { name: "k.ll", text: &text }).unwrap();
    let arguments = vec![Arg::Buffer { index: 0, offset: 0 }];
    let (launch, mut out) = (Launch::new(&output.kernels[0].name, [1; 3], [1; 3], arguments), [0]);
    let buffers = &mut [Buffer { name: "out", bytes: &mut out }];
    stepwell_sim::run(&output.bytes, Default::default(), &launch, buffers).unwrap();
    assert_eq!(out, [7], "{name:?}");
    compile("k.ll", &text, &format!("-mcpu={cpu}"))
}

#[test]
fn names_stay_text_in_assembly() {
    let names = [
        "größe核",
        "a\n\tinjected;\n",
        "a\r\tinjected",
        "a\"\ninjected \"",
        "a\\",
        "*/ injected /*",
        "a; // b",
        "1",
        "%r1",
        "v0",
    ];
    for (convention, cpu) in [("ptx_kernel", "sm_90"), ("amdgpu_kernel", "gfx942")] {
        let lines = |name| {
            let assembly = String::from_utf8(run_named(name, convention, cpu)).unwrap();
            assert!(assembly.contains(".loc 1 3") || assembly.contains(":3\n"), "{assembly}");
            assembly.lines().count()
        };
        let plain = lines("plain");
        names.iter().for_each(|name| assert_eq!(lines(name), plain, "{name:?} {cpu}"));
    }
}

#[test]
fn ptx_and_launch_files_may_be_saved_in_any_way() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["x.npy", "y.npy", "y.expected.npy"] {
        fs::copy(repository().join("bench/kernels/saxpy").join(name), folder.path().join(name)).unwrap();
    }
    let ptx = String::from_utf8(compile("k.ll", &sample("saxpy/sm_90.ll"), NVIDIA)).unwrap();
    let launch = sample("saxpy/sm_90.json").replace(", ", ",\n");
    for (ptx, launch) in as_saved(&ptx).iter().zip(as_saved(&launch)) {
        fs::write(folder.path().join("größe"), ptx).unwrap();
        fs::write(folder.path().join("核.json"), launch).unwrap();
        let mut run = Command::new(RUN);
        let done = run.current_dir(&folder).args(["größe", "--launch", "核.json"]).output().unwrap();
        assert!(done.status.success(), "{done:?}");
    }
}

#[test]
fn every_run_and_thread_count_gives_the_same_bytes() {
    let function = sample("softmax.mlir");
    let kernel = function[function.find("func.func").unwrap()..function.rfind('}').unwrap()].to_owned();
    let copy = |index: usize| kernel.replace("@softmax", &format!("@k{index}"));
    let many: String = (0..24).map(copy).collect();
    let inputs = [
        ("k.mlir", many.clone(), NVIDIA),
        ("k.mlir", many, AMD),
        ("k.ll", sample("bvh_ray_trace/sm_90.ll"), NVIDIA),
        ("k.ll", sample("bvh_ray_trace/gfx942.ll"), AMD),
    ];
    for (name, text, flags) in inputs {
        let first = compile(name, &text, flags);
        for threads in [1, 2, 3, 16] {
            assert!(compile(name, &text, &format!("{flags} -j {threads}")) == first, "{name} {flags} -j {threads}");
        }
    }
}

#[test]
#[cfg(unix)]
fn a_redirected_stream_is_written_where_it_stands() {
    use std::io::Write;
    let (mut log, input) = (tempfile::NamedTempFile::new().unwrap(), repository().join("bench/kernels/saxpy/sm_90.ll"));
    log.write_all(b"before\n").unwrap();
    let mut llc = Command::new(crate::LLC);
    llc.arg(input).args([NVIDIA, "-o", "/dev/stdout"]).stdout(log.as_file().try_clone().unwrap());
    assert!(llc.status().unwrap().success());
    log.write_all(b"after\n").unwrap();
    let ptx = String::from_utf8(compile("k.ll", &sample("saxpy/sm_90.ll"), NVIDIA)).unwrap();
    assert_eq!(fs::read_to_string(log.path()).unwrap(), format!("before\n{ptx}after\n"));
}

#[test]
#[cfg(unix)]
fn an_older_output_is_replaced_whole_or_left_as_it_was() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, text) = (tempfile::tempdir().unwrap(), sample("saxpy/sm_90.ll"));
    let (input, output) = (folder.path().join("k.ll"), folder.path().join("k.ptx"));
    let old = "longer than the new one\n".repeat(1000);
    fs::write(&output, &old).unwrap();
    fs::set_permissions(&output, fs::Permissions::from_mode(0o640)).unwrap();
    for (source, expected) in [("not IR", old.into_bytes()), (&text, compile("k.ll", &text, NVIDIA))] {
        fs::write(&input, source).unwrap();
        Command::new(crate::LLC).arg(&input).arg(NVIDIA).output().unwrap();
        assert_eq!(fs::read(&output).unwrap(), expected);
        assert_eq!(fs::metadata(&output).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
