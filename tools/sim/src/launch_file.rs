//! Launch files: a launch in JSON, with its buffers and their expected contents in `.npy` files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use stepwell_device::{Arg, Buffer, Launch};

use crate::npy::Array;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Json {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    #[serde(default)]
    shared_bytes: u32,
    #[serde(default)]
    args: Vec<JsonArg>,
    #[serde(default)]
    expect: Vec<Expectation>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum JsonArg {
    I8 { value: serde_json::Number },
    I16 { value: serde_json::Number },
    I32 { value: serde_json::Number },
    I64 { value: serde_json::Number },
    F32 { value: f64 },
    F64 { value: f64 },
    Buffer { name: String, file: Option<PathBuf>, offset: Option<i64> },
    Bytes { hex: String },
    Null,
}

#[derive(Clone, Deserialize, Debug)]
#[serde(deny_unknown_fields)]
struct Expectation {
    name: String,
    file: PathBuf,
    rtol: Option<f64>,
    atol: Option<f64>,
    #[serde(rename = "as")]
    reading: Option<Reading>,
}

#[derive(Clone, Copy, Deserialize, Debug)]
#[serde(rename_all = "lowercase")]
enum Reading {
    Bf16,
}

/// A launch file, with the arrays that it names.
#[derive(Clone, Debug)]
pub struct LaunchFile {
    /// The launch.
    pub launch: Launch,
    buffers: Vec<(String, Array)>,
    /// Each with the index of its buffer.
    expectations: Vec<(usize, Expectation, Array)>,
}

fn integer(value: &serde_json::Number, bytes: usize) -> Result<Arg, String> {
    let bits = bytes * 8;
    match value.as_i128().filter(|value| (-1 << (bits - 1)..1 << bits).contains(value)) {
        Some(value) => Ok(Arg::Bytes(value.to_le_bytes()[..bytes].to_vec())),
        None => Err(format!("{value} is not an `i{bits}`")),
    }
}

impl LaunchFile {
    /// Reads the text of a launch file whose file names are relative to `folder`.
    pub fn parse(text: &[u8], folder: &Path) -> Result<Self, String> {
        Self::parse_with(text, folder, |path| fs::read(path))
    }

    /// The same, with `read` giving the bytes of each file.
    pub fn parse_with(text: &[u8], folder: &Path, read: impl Fn(&Path) -> io::Result<Vec<u8>>) -> Result<Self, String> {
        let array = |name: &Path| {
            let path = folder.join(name);
            let array = read(&path).map_err(|error| error.to_string()).and_then(|file| Array::parse(&file));
            array.map_err(|error| format!("cannot read `{}`: {error}", path.display()))
        };
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let json: Json = serde_json::from_slice(text).map_err(|error| error.to_string())?;
        let launch =
            Launch { shared_bytes: json.shared_bytes, ..Launch::new(json.kernel, json.grid, json.block, vec![]) };
        let mut file = Self { launch, buffers: Vec::new(), expectations: Vec::new() };
        for (position, arg) in json.args.into_iter().enumerate() {
            let arg = file.argument(arg, array).map_err(|error| format!("argument {position}: {error}"))?;
            file.launch.args.push(arg);
        }
        for expectation in json.expect {
            let name = &expectation.name;
            let index = file.find(name).ok_or_else(|| format!("`expect` names `{name}`, which is no buffer"))?;
            let wanted = array(&expectation.file)?;
            let sizes = (file.buffers[index].1.data.len(), wanted.data.len());
            if sizes.0 != sizes.1 {
                return Err(format!("the buffer `{name}` has {} bytes, but {} are expected", sizes.0, sizes.1));
            }
            file.expectations.push((index, expectation, wanted));
        }
        file.launch.check(file.buffers.len()).map(|()| file)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.buffers.iter().position(|buffer| buffer.0 == name)
    }

    fn argument(&mut self, arg: JsonArg, array: impl Fn(&Path) -> Result<Array, String>) -> Result<Arg, String> {
        Ok(match arg {
            JsonArg::I8 { value } => integer(&value, 1)?,
            JsonArg::I16 { value } => integer(&value, 2)?,
            JsonArg::I32 { value } => integer(&value, 4)?,
            JsonArg::I64 { value } => integer(&value, 8)?,
            JsonArg::F32 { value } => Arg::Bytes((value as f32).to_le_bytes().into()),
            JsonArg::F64 { value } => Arg::Bytes(value.to_le_bytes().into()),
            JsonArg::Bytes { hex } => Arg::Bytes(hex::decode(hex).map_err(|error| error.to_string())?),
            JsonArg::Null => Arg::Bytes(vec![0; 8]),
            JsonArg::Buffer { name, file, offset } => {
                if name.is_empty() || name.contains(['/', '\\', '\0']) {
                    return Err(format!("the buffer's name {name:?} cannot be the name of a file"));
                }
                let index = self.find(&name).unwrap_or(self.buffers.len());
                if index == self.buffers.len() {
                    let file = file.ok_or_else(|| format!("the buffer `{name}` needs a `file`"))?;
                    self.buffers.push((name, array(&file)?));
                }
                Arg::Buffer { index, offset: offset.unwrap_or(0) }
            }
        })
    }

    /// The launch and its buffers, as a run takes them.
    pub fn parts(&mut self) -> (&Launch, Vec<Buffer<'_>>) {
        let buffers = self.buffers.iter_mut().map(|(name, array)| Buffer { name, bytes: &mut array.data });
        (&self.launch, buffers.collect())
    }

    /// Each buffer's name, and its present contents as a `.npy` file of the type and shape that it was read with.
    pub fn npy_files(&self) -> impl Iterator<Item = (&str, Vec<u8>)> {
        self.buffers.iter().map(|(name, array)| (name.as_str(), [&array.header[..], &array.data].concat()))
    }

    /// If the file expects nothing, makes it expect the bytes that the buffers of `reference` hold.
    pub fn expect_by_default(&mut self, reference: &Self) {
        if self.expectations.is_empty() {
            for (index, (name, array)) in reference.buffers.iter().enumerate().take(self.buffers.len()) {
                let exact =
                    Expectation { name: name.clone(), file: PathBuf::new(), rtol: None, atol: None, reading: None };
                self.expectations.push((index, exact, array.clone()));
            }
        }
    }

    /// Compares the buffers with what the file expects, and describes the first that differs.
    pub fn check(&self) -> Result<(), String> {
        self.expectations
            .iter()
            .try_for_each(|(index, expectation, wanted)| expectation.check(&self.buffers[*index].1, wanted))
    }
}

impl Expectation {
    fn check(&self, got: &Array, wanted: &Array) -> Result<(), String> {
        let (name, number) = (&self.name, wanted.number_reader(self.reading.is_some()));
        let tolerant = match self.rtol.or(self.atol) {
            Some(_) => Some(number.ok_or_else(|| format!("`{name}` has a tolerance, but holds no numbers"))?),
            None => None,
        };
        let agree = |got: &[u8], wanted: &[u8]| {
            let Some(number) = tolerant else { return got == wanted };
            let (got, wanted) = (number(got), number(wanted));
            let allowed = self.atol.unwrap_or(0.0) + self.rtol.unwrap_or(0.0) * wanted.abs();
            got == wanted
                || (got.is_nan() && wanted.is_nan())
                || (wanted.is_finite() && (got - wanted).abs() <= allowed)
        };
        let pairs = got.data.chunks(wanted.element_bytes).zip(wanted.data.chunks(wanted.element_bytes));
        let total = pairs.len();
        let mut differing = pairs.enumerate().filter(|(_, (got, wanted))| !agree(got, wanted));
        let Some((index, (got, wanted))) = differing.next() else { return Ok(()) };
        let show = |bytes: &[u8]| {
            let bits = hex::encode(bytes.iter().rev().copied().collect::<Vec<_>>());
            number.map_or_else(|| format!("0x{bits}"), |number| format!("{:?} (0x{bits})", number(bytes)))
        };
        Err(format!(
            "{name}[{index}] is {}, not {}; {} of {total} differ",
            show(got),
            show(wanted),
            differing.count() + 1
        ))
    }
}
