//! NumPy's `.npy` files.

use npyz::{DType, Endianness, NpyHeader, TypeChar};
use stepwell_device::{Format, from_bytes, signed};

/// A file's array, with its header kept so that it can be written back.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub header: Vec<u8>,
    pub data: Vec<u8>,
    pub element_bytes: usize,
    kind: Option<TypeChar>,
}

/// NumPy's own limit.
const HEADER_BYTES: usize = 10_000;
/// The time to parse a header grows exponentially with its depth.
const HEADER_DEPTH: usize = 6;

fn check_header(file: &[u8]) -> Result<(), String> {
    let end = if file.get(6) == Some(&1) { 10 } else { 12 };
    let Some(length) = file.get(8..end).filter(|_| file.starts_with(b"\x93NUMPY")).map(from_bytes) else {
        return Ok(());
    };
    if length > HEADER_BYTES as u64 {
        return Err(format!("the header is longer than {HEADER_BYTES} bytes"));
    }
    let (mut bytes, mut depth, mut quote) = (file[end..].iter().take(length as usize), 0usize, None);
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') if depth == HEADER_DEPTH => {
                return Err(format!("the header is nested more than {HEADER_DEPTH} deep"));
            }
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

impl Array {
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        check_header(file)?;
        let mut data = file;
        let header = NpyHeader::from_reader(&mut data).map_err(|error| error.to_string())?;
        let kind = match header.dtype() {
            DType::Plain(ty) if ty.endianness() == Endianness::Big => return Err("the array is big-endian".into()),
            DType::Plain(ty) => Some(ty.type_char()),
            _ => None,
        };
        let element_bytes = header.dtype().num_bytes().filter(|&size| size > 0).ok_or("the elements have no size")?;
        if header.len().checked_mul(element_bytes as u64) != Some(data.len() as u64) {
            return Err(format!("{} bytes of data do not fit the shape {:?}", data.len(), header.shape()));
        }
        Ok(Self { header: file[..file.len() - data.len()].to_vec(), data: data.to_vec(), element_bytes, kind })
    }

    /// How to read an element as a number, if it is one.
    pub fn number_reader(&self, as_bf16: bool) -> Option<fn(&[u8]) -> f64> {
        Some(match (self.kind?, self.element_bytes) {
            (_, 2) if as_bf16 => |bytes| Format::BF16.value(from_bytes(bytes)),
            _ if as_bf16 => return None,
            (TypeChar::Float, 2) => |bytes| Format::F16.value(from_bytes(bytes)),
            (TypeChar::Float, 4) => |bytes| Format::F32.value(from_bytes(bytes)),
            (TypeChar::Float, 8) => |bytes| Format::F64.value(from_bytes(bytes)),
            (TypeChar::Int, ..=8) => |bytes| signed(from_bytes(bytes), bytes.len() as u32 * 8) as f64,
            (TypeChar::Uint | TypeChar::Bool, ..=8) => |bytes| from_bytes(bytes) as f64,
            _ => return None,
        })
    }
}
