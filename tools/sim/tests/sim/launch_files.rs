use stepwell_sim::{Arg, LaunchFile};

/// Reads a launch whose folder holds `ones.npy` and `near.npy`, with two `f32` each.
fn parse(fields: &str) -> Result<LaunchFile, String> {
    let folder = tempfile::tempdir().unwrap();
    npyz::to_file_1d(folder.path().join("ones.npy"), [1f32, f32::NAN]).unwrap();
    npyz::to_file_1d(folder.path().join("near.npy"), [1.001f32, f32::NAN]).unwrap();
    let text = format!("\u{feff}{{\"kernel\": \"k\",\r\n\"grid\": [1, 1, 1], \"block\": [2, 1, 1], {fields}}}");
    LaunchFile::parse(text.as_bytes(), folder.path())
}

const BUFFER: &str = r#"{"type": "buffer", "name": "x", "file": "ones.npy"}"#;

#[test]
fn arguments_become_bytes_and_buffers_are_shared_by_name() {
    let scalars = r#"{"type": "i8", "value": 255}, {"type": "i16", "value": -2}, {"type": "bytes", "hex": "01ff"}"#;
    let mut file =
        parse(&format!(r#""args": [{scalars}, {BUFFER}, {{"type": "buffer", "name": "x", "offset": 4}}]"#)).unwrap();
    let (launch, buffers) = file.parts();
    assert_eq!(launch.args[..3], [vec![255], vec![254, 255], vec![1, 255]].map(Arg::Bytes));
    assert_eq!(launch.args[3..], [0, 4].map(|offset| Arg::Buffer { index: 0, offset }));
    assert_eq!(buffers.len(), 1);
}

#[test]
fn expectations_are_exact_unless_they_have_a_tolerance() {
    let check = |tolerance| {
        parse(&format!(r#""args": [{BUFFER}], "expect": [{{"name": "x", "file": "near.npy"{tolerance}}}]"#))?.check()
    };
    assert_eq!(check(r#", "rtol": 0.01"#), Ok(()));
    assert!(check(r#", "atol": 0.0001"#).is_err());
    assert!(check("").unwrap_err().starts_with("x[0] is 1.0 (0x3f800000), not 1.001"));
}

#[test]
fn mistakes_are_named() {
    let cases = [
        (r#""args": [{"type": "i8", "value": 256}]"#, "argument 0: 256 is not an `i8`"),
        (r#""args": [{"type": "buffer", "name": "../x", "file": "ones.npy"}]"#, "cannot be the name of a file"),
        (r#""args": [{"type": "buffer", "name": "x", "file": "none.npy"}]"#, "none.npy"),
        (r#""expect": [{"name": "y", "file": "ones.npy"}]"#, "`expect` names `y`, which is no buffer"),
        (r#""shared": 4"#, "unknown field `shared`"),
        (r#""shared_bytes": 1000000"#, "1000000 bytes of shared memory are more than"),
    ];
    for (fields, wanted) in cases {
        let error = parse(fields).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn arrays_with_outlandish_headers_are_refused() {
    let launch = format!(r#"{{"kernel": "k", "grid": [1, 1, 1], "block": [1, 1, 1], "args": [{BUFFER}]}}"#);
    let cases = [
        ([b"\x93NUMPY\x01\x00\xf0\x00", "{'}':".repeat(48).as_bytes()].concat(), "nested more than 6 deep"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "longer than 10000 bytes"),
    ];
    for (array, wanted) in cases {
        let error = LaunchFile::parse_with(launch.as_bytes(), "".as_ref(), |_| Ok(array.clone())).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}
