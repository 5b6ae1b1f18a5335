//! The output. Its pieces are short and recur, so most are copied from where they first stood.

use std::fmt;
use std::hint::cold_path;
use std::ops::Range;

/// A piece of a [`Text`]. The default is empty.
#[derive(Clone, Copy, Default)]
pub struct Span {
    start: u32,
    length: u32,
}

impl Span {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.length == 0
    }
}

#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl Text {
    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Writes the first bytes of a chunk. A copy of fixed size needs no call.
    #[inline(always)]
    pub fn push_first<const N: usize>(&mut self, chunk: [u8; N], length: usize) {
        let end = self.0.len() + length;
        self.0.extend_from_slice(&chunk);
        self.0.truncate(end);
    }

    #[inline(always)]
    pub fn number(&mut self, number: i64) {
        let small @ 0..10_000 = number else {
            cold_path();
            return self.push_str(itoa::Buffer::new().format(number));
        };
        let digits = u32::from_le_bytes([1000, 100, 10, 1].map(|weight| (small as u32 / weight % 10) as u8));
        let zeros = (digits | 1 << 24).trailing_zeros() / 8;
        self.push_first(((digits | u32::from_le_bytes(*b"0000")) >> (8 * zeros)).to_le_bytes(), 4 - zeros as usize);
    }

    /// Writes the bytes before the first `sign` and returns those after it, or else writes all.
    #[inline]
    pub fn push_until<'a>(&mut self, bytes: &'a [u8], sign: u8) -> Option<&'a [u8]> {
        // Signs stand too close together for `memchr` to pay.
        let length = bytes.iter().take_while(|&&byte| byte != sign).count();
        self.0.extend_from_slice(&bytes[..length]);
        bytes.get(length + 1..)
    }

    /// Takes back the comma after the last item of a list.
    #[inline]
    pub fn end_list(&mut self) {
        if self.0.ends_with(b", ") {
            self.0.truncate(self.0.len() - 2);
        }
    }

    pub fn extend<const N: usize>(&mut self, pieces: [&str; N]) {
        pieces.into_iter().for_each(|piece| self.push_str(piece));
    }

    /// What has been written since the text was `start` bytes long; empty if no span reaches that far.
    #[inline]
    pub fn since(&self, start: usize) -> Span {
        let end = u32::try_from(self.0.len());
        end.map_or(Span::default(), |end| Span { start: start as u32, length: end - start as u32 })
    }

    /// Writes an earlier piece again, quickly if it has up to `USUAL` bytes.
    #[inline(always)]
    pub fn repeat<const USUAL: usize>(&mut self, span: Span) {
        let (start, length) = (span.start as usize, span.length as usize);
        match self.0.get(start..start + USUAL).and_then(<[u8]>::first_chunk::<USUAL>) {
            Some(&chunk) if length <= USUAL => self.push_first(chunk, length),
            _ => self.repeat_any(start..start + length),
        }
    }

    #[cold]
    fn repeat_any(&mut self, range: Range<usize>) {
        self.0.extend_from_within(range);
    }
}

impl fmt::Write for Text {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}
