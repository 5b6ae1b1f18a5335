//! The output. Its pieces are short and recur, so most are copied from where they first stood.

use std::fmt;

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

pub struct Text(pub Vec<u8>);

impl Text {
    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    /// As `push_str`, for a few bytes whose number is not a constant.
    #[inline]
    pub fn push_short(&mut self, text: &str) {
        text.bytes().for_each(|byte| self.0.push(byte));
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

    /// Writes an earlier piece again. One of up to `USUAL` bytes takes a copy of fixed size, which needs no call.
    #[inline]
    pub fn repeat<const USUAL: usize>(&mut self, span: Span) {
        let (start, length, end) = (span.start as usize, span.length as usize, self.0.len());
        match self.0.get(start..start + USUAL).and_then(<[u8]>::first_chunk::<USUAL>) {
            Some(&chunk) if length <= USUAL => {
                self.0.extend_from_slice(&chunk);
                self.0.truncate(end + length);
            }
            _ => self.0.extend_from_within(start..start + length),
        }
    }
}

impl fmt::Write for Text {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}
