//! A place in LLVM IR text, and the tokens that start there. It always stands after any spaces and comments.

use std::borrow::Cow;
use std::hint::cold_path;
use std::str::FromStr;

use stepwell_ir::{Diagnostic, Loc, Result};

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    /// Narrow, so that adding to it needs no check for overflow.
    offset: u32,
}

/// Whether a byte is one of a keyword, an unquoted name or a number. It has no branches, so that it works on vectors.
#[inline(always)]
const fn is_word(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let is_numeric = (byte.wrapping_sub(b'-') <= b'9' - b'-') & (byte != b'/');
    is_letter | is_numeric | (byte == b'_') | (byte == b'$') | (byte == b'+')
}

const WORD: u8 = 1;
/// A byte that may start spaces or a comment.
const BLANK: u8 = 2;

static CLASSES: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = match byte {
            b' ' | b'\n' | b'\t' | b'\r' | b';' | b'/' => BLANK,
            _ => WORD * is_word(byte) as u8,
        };
        byte += 1;
    }
    table
};

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == BLANK
}

#[inline(always)]
fn ends_word(byte: u8) -> bool {
    CLASSES[usize::from(byte)] != WORD
}

/// How many bytes at the start of `bytes` are those of a word.
#[inline(always)]
fn word_length(bytes: &[u8; 16]) -> usize {
    let mut ends = [0; 16];
    for (end, &byte) in ends.iter_mut().zip(bytes) {
        *end = if is_word(byte) { 0 } else { u8::MAX };
    }
    u128::from_le_bytes(ends).trailing_zeros() as usize / 8
}

impl<'a> Cursor<'a> {
    /// The text must be within [`SOURCE_BYTES`](stepwell_ir::limits).
    pub fn new(text: &'a str, offset: usize) -> Self {
        let mut cursor = Self { text, offset: 0 };
        cursor.advance(offset);
        cursor
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset as usize
    }

    #[inline]
    pub fn loc(&self) -> Loc {
        Loc::at(self.offset())
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset()..]
    }

    /// The next bytes, unless the text ends among them. Short cuts use this, and leave the end to the general way.
    #[inline(always)]
    pub fn window<const N: usize>(&self) -> Option<&'a [u8; N]> {
        let Some(bytes) = self.text.as_bytes().get(self.offset()..self.offset() + N) else {
            cold_path();
            return None;
        };
        bytes.first_chunk()
    }

    /// The text from `start` up to here, without the spaces at its end.
    pub fn since(&self, start: usize) -> &'a str {
        self.text[start..self.offset()].trim_ascii_end()
    }

    /// Whether only spaces stand before the cursor on its line.
    pub fn starts_line(&self) -> bool {
        let mut before = self.text.as_bytes()[..self.offset()].iter();
        before.rfind(|byte| !matches!(byte, b' ' | b'\t')) == Some(&b'\n')
    }

    /// The next byte, or zero at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.window().map_or(0, |&[byte]| byte)
    }

    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.offset += bytes as u32;
        if let Some(&[first, second]) = self.window() {
            if first == b' ' {
                if !is_blank(second) {
                    self.offset += 1;
                    return;
                }
            } else if !is_blank(first) {
                return;
            }
        }
        cold_path();
        self.skip_line_end();
    }

    /// Goes on to a place that is known to be no space or comment.
    #[inline(always)]
    pub fn advance_exactly(&mut self, bytes: usize) {
        self.offset += bytes as u32;
    }

    #[inline(never)]
    fn skip_line_end(&mut self) {
        match self.window() {
            Some(&[b'\n', b' ', b' ', next]) if !is_blank(next) => self.offset += 3,
            _ => self.skip_blanks(),
        }
    }

    #[inline(never)]
    fn skip_blanks(&mut self) {
        let mut rest = self.rest();
        loop {
            rest = match rest {
                [b' ', ..] if let Some(after) = rest.strip_prefix(b"        ") => after,
                [b' ' | b'\n' | b'\t' | b'\r', after @ ..] => after,
                [b';', ..] => memchr::memchr(b'\n', rest).map_or(&[], |end| &rest[end..]),
                [b'/', b'*', ..] => memchr::memmem::find(rest, b"*/").map_or(&[], |end| &rest[end + 2..]),
                _ => break,
            };
        }
        self.offset = (self.text.len() - rest.len()) as u32;
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        if let b',' | b'=' = byte
            && let Some(&[first, b' ', next]) = self.window()
            && first == byte
            && !is_blank(next)
        {
            self.offset += 2;
            return true;
        }
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_text(&[byte])) }
    }

    #[cold]
    fn expected_text(&self, text: &[u8]) -> Diagnostic {
        self.expected(&format!("`{}`", text.escape_ascii()))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match (self.peek_word(), self.text[self.offset()..].chars().next()) {
            (_, None) => "the end of the file".to_owned(),
            ("", Some(symbol)) => format!("`{}`", symbol.escape_debug()),
            (word, _) => format!("`{word:.40}`"),
        };
        Diagnostic::new(self.loc(), format!("expected {what}, found {found}"))
    }

    /// The keyword, name or number here, which may be empty.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a str {
        &self.text[self.offset()..self.offset() + self.word_length()]
    }

    #[inline(never)]
    fn word_length(&self) -> usize {
        match self.window().map(word_length) {
            Some(length @ ..16) => length,
            _ => self.long_word_length(),
        }
    }

    #[cold]
    #[inline(never)]
    fn long_word_length(&self) -> usize {
        let whole = 16 * self.rest().as_chunks().0.iter().take_while(|chunk| word_length(chunk) == 16).count();
        whole + self.rest()[whole..].iter().take_while(|&&byte| !ends_word(byte)).count()
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// As [`Cursor::word`], and quicker if it has up to seven small letters and a space follows.
    #[inline(always)]
    pub fn short_word(&mut self) -> &'a str {
        const EACH: u64 = u64::from_le_bytes([1; 8]);
        let bytes = self.window().map_or(0, |&bytes| u64::from_le_bytes(bytes));
        let is_past = |byte: u8| bytes.wrapping_add(EACH * u64::from(0x7f - byte));
        let letters = is_past(b'a' - 1) & !is_past(b'z') & !bytes;
        let length = (!letters & (EACH << 7)).trailing_zeros() / 8;
        let length = if bytes.unbounded_shr(8 * length) as u8 == b' ' { length as usize } else { self.word_length() };
        let word = &self.text[self.offset()..self.offset() + length];
        self.advance(length);
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let (bytes, end) = (self.text.as_bytes(), self.offset() + word.len());
        let found = bytes.get(self.offset()..end) == Some(word.as_bytes())
            && bytes.get(end).is_none_or(|&byte| ends_word(byte));
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_text(word.as_bytes())) }
    }

    /// The value that `lookup` gives for the word here.
    #[inline]
    pub fn keyword<T>(&mut self, lookup: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        lookup(word).inspect(|_| self.advance(word.len()))
    }

    #[inline]
    pub fn number<T: FromStr + From<u32>>(&mut self) -> Result<T> {
        self.short_number().map_or_else(|| self.long_number(), |number| Ok(number.into()))
    }

    #[cold]
    fn long_number<T: FromStr>(&mut self) -> Result<T> {
        self.keyword(|word| word.parse().ok()).ok_or_else(|| self.expected("a number in range"))
    }

    /// Reads a number of at most six digits, as most are.
    #[inline(always)]
    pub fn short_number(&mut self) -> Option<u32> {
        let (number, length) = leading_number(self.window()?)?;
        self.advance(length);
        Some(number)
    }

    /// `(NUMBER)`.
    pub fn number_in_parens<T: FromStr + From<u32>>(&mut self) -> Result<T> {
        self.expect(b'(')?;
        let number = self.number()?;
        self.expect(b')').map(|()| number)
    }

    /// The text between quotes, with its escapes as written.
    pub fn string(&mut self) -> Result<&'a str> {
        let [b'"', inside @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length =
            memchr::memchr(b'"', inside).ok_or_else(|| Diagnostic::new(self.loc(), "this string has no end"))?;
        let text = &self.text[self.offset() + 1..][..length];
        self.advance(length + 2);
        Ok(text)
    }

    /// The name after a sigil such as `%`, quoted or not, with its escapes as written.
    #[inline]
    pub fn name(&mut self, sigil: u8) -> Result<&'a str> {
        if self.peek() != sigil {
            return Err(self.expected_text(&[sigil]));
        }
        self.offset += 1;
        self.bare_name()
    }

    /// Reads a sigil and a number of at most six digits, as most names are.
    #[inline(always)]
    pub fn numbered(&mut self, sigil: u8) -> Option<u32> {
        let [_, digits @ ..] = self.window::<8>().filter(|bytes| bytes[0] == sigil)?;
        let (number, length) = leading_number(digits)?;
        self.advance(1 + length);
        Some(number)
    }

    #[inline]
    pub fn bare_name(&mut self) -> Result<&'a str> {
        match self.word() {
            "" if self.peek() == b'"' => {
                let start = self.offset();
                let name = self.string()?;
                // Quoted digits are a name, not a number, so they keep their first quote.
                Ok(if name.bytes().all(|byte| byte.is_ascii_digit()) {
                    &self.text[start..=start + name.len()]
                } else {
                    name
                })
            }
            "" => Err(self.expected("a name")),
            name => Ok(name),
        }
    }

    /// Skips the bracket here and all up to its partner.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let (start, open) = (self.loc(), self.peek());
        let close = if open == b'(' { b')' } else { open + 2 };
        let mut depth = 1usize;
        self.offset += 1;
        while let Some(length) = memchr::memchr3(open, close, b'"', self.rest()) {
            let skipped = &self.rest()[..length];
            if let Some(comment) = memchr::memrchr2(b'\n', b';', skipped).filter(|&mark| skipped[mark] == b';') {
                self.advance(comment);
                continue;
            }
            self.offset += length as u32;
            if self.peek() == b'"' {
                self.string()?;
                continue;
            }
            depth = if self.peek() == open { depth + 1 } else { depth - 1 };
            self.advance(1);
            if depth == 0 {
                return Ok(());
            }
        }
        Err(Diagnostic::new(start, format!("this `{}` is never closed", char::from(open))))
    }
}

/// The number that is the first word of `bytes` and ends within them, and its length.
#[inline(always)]
fn leading_number(bytes: &[u8; 7]) -> Option<(u32, usize)> {
    let mut number = 0;
    for (length, &byte) in bytes.iter().enumerate() {
        if !byte.is_ascii_digit() {
            return (length > 0 && ends_word(byte)).then_some((number, length));
        }
        number = 10 * number + u32::from(byte - b'0');
    }
    None
}

/// The bytes that a string or a quoted name stands for.
pub fn unescape(text: &str) -> Cow<'_, [u8]> {
    let mut rest = text.as_bytes();
    if memchr::memchr(b'\\', rest).is_none() {
        return rest.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return bytes.into(),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high << 4 | low) as u8, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
    }
}

/// The text that a string or a quoted name stands for.
pub fn unescape_text(text: &str, loc: Loc) -> Result<Cow<'_, str>> {
    match unescape(text) {
        Cow::Borrowed(_) => Ok(text.into()),
        Cow::Owned(bytes) => {
            String::from_utf8(bytes).map(Cow::Owned).map_err(|_| Diagnostic::new(loc, "this text is not UTF-8"))
        }
    }
}
