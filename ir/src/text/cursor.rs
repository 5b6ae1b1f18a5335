//! Tokens. There is no lexer: the parser looks at bytes, and skips the space after each token that it takes.

use std::borrow::Cow;

use super::Parser;
use crate::{Loc, Result, bail};

const WORD: u8 = 1;
const NAME: u8 = 2;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'.' => WORD | NAME,
            b'-' => NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Whether a byte can continue a keyword.
#[inline]
pub(super) fn is_word_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & WORD != 0
}

/// Whether a byte can be part of a name after `%`, `^`, `#` or `!`.
#[inline]
pub(super) fn is_name_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & NAME != 0
}

impl<'a> Parser<'a> {
    /// The place of the next token.
    #[inline]
    pub fn loc(&self) -> Loc {
        Loc::at(self.pos)
    }

    #[inline]
    pub(super) fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// The first byte of the next token, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.pos)
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, bytes: usize) {
        self.pos += bytes + usize::from(self.byte(self.pos + bytes) == b' ');
        if matches!(self.peek(), 0..=b' ' | b'/') {
            self.skip_space();
        }
    }

    fn skip_space(&mut self) {
        let mut pos = self.pos;
        loop {
            match self.byte(pos) {
                b' ' | b'\n' | b'\t' | b'\r' => pos += 1,
                b'/' if self.byte(pos + 1) == b'/' => pos = self.line_end(pos),
                _ => break,
            }
        }
        self.pos = pos;
    }

    #[cold]
    fn line_end(&self, from: usize) -> usize {
        self.text[from..].find('\n').map_or(self.text.len(), |length| from + length)
    }

    /// The end of the run of bytes from `from` that pass the test.
    #[inline]
    pub(super) fn run_end(&self, mut from: usize, test: impl Fn(u8) -> bool) -> usize {
        while test(self.byte(from)) {
            from += 1;
        }
        from
    }

    /// Takes the text up to `end` as a token.
    #[inline]
    pub(super) fn take_to(&mut self, end: usize) -> &'a str {
        let token = &self.text[self.pos..end];
        self.advance(token.len());
        token
    }

    /// The tokens from `start` to here, without the space and the comments after them.
    pub(super) fn since(&self, start: usize) -> &'a str {
        let mut text = self.text[start..self.pos].trim_end();
        while let Some(comment) = comment_start(text) {
            text = text[..comment].trim_end();
        }
        text
    }

    /// Whether this punctuation or keyword is next.
    #[inline(always)]
    pub fn at(&self, token: &str) -> bool {
        let token = token.as_bytes();
        match *token {
            [] => true,
            [byte] if !is_word_byte(byte) => self.peek() == byte,
            [first, ..] if self.peek() != first => false,
            [.., last] => {
                self.text.as_bytes()[self.pos..].starts_with(token)
                    && !(is_word_byte(last) && is_word_byte(self.byte(self.pos + token.len())))
            }
        }
    }

    /// Takes this punctuation or keyword if it is next.
    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    /// Takes this punctuation or keyword, which must be next.
    #[inline(always)]
    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.expected_token(token) }
    }

    #[cold]
    fn expected_token(&self, token: &str) -> Result<()> {
        self.expected(&format!("`{token}`"))
    }

    /// The error for a next token that is not `what`.
    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let rest = &self.text[self.text.floor_char_boundary(self.pos)..];
        let Some(first) = rest.chars().next() else { bail!(self.loc(), "expected {what}, but the text ends") };
        let more = rest[first.len_utf8()..].bytes().take(40).take_while(|&byte| is_word_byte(byte)).count();
        bail!(self.loc(), "expected {what}, found `{}`", rest[..first.len_utf8() + more].escape_debug())
    }

    /// The keyword that is next, or nothing.
    #[inline]
    pub fn peek_word(&self) -> &'a str {
        let starts = self.peek().is_ascii_alphabetic() || self.peek() == b'_';
        if starts { &self.text[self.pos..self.run_end(self.pos, is_word_byte)] } else { "" }
    }

    /// Takes any keyword.
    #[inline]
    pub fn word(&mut self) -> Result<&'a str> {
        match self.peek_word() {
            "" => self.expected("a keyword"),
            word => Ok(self.take_to(self.pos + word.len())),
        }
    }

    /// Takes a keyword or a string.
    pub fn word_or_string(&mut self) -> Result<Cow<'a, str>> {
        if self.peek() != b'"' {
            return self.word().map(Cow::Borrowed);
        }
        let loc = self.loc();
        let text = match self.string()? {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        };
        text.map_or_else(|| bail!(loc, "a name must be UTF-8"), Ok)
    }

    /// Takes one of these keywords, bare or quoted, and gives its index.
    pub fn one_of(&mut self, names: &[&str]) -> Result<usize> {
        let start = self.pos;
        let word = self.word_or_string().ok();
        names.iter().position(|name| Some(*name) == word.as_deref()).map_or_else(
            || {
                self.pos = start;
                self.expected(&format!("one of `{}`", names.join("`, `")))
            },
            Ok,
        )
    }

    #[inline]
    pub(super) fn sigil_name(&mut self, sigil: u8) -> Result<&'a str> {
        let end = self.run_end(self.pos + 1, is_name_byte);
        if self.peek() != sigil || end == self.pos + 1 {
            return self.expected(if sigil == b'%' {
                "a value"
            } else if sigil == b'^' {
                "a block"
            } else {
                "a name"
            });
        }
        self.pos += 1;
        Ok(self.take_to(end))
    }

    /// Takes a decimal number without a sign. Letters may follow at once, as in `4xf32`.
    pub fn digits(&mut self) -> Result<u64> {
        let end = self.run_end(self.pos, |byte| byte.is_ascii_digit());
        let Ok(number) = self.text[self.pos..end].parse::<i64>() else { return self.expected("a number below 2^63") };
        self.take_to(end);
        Ok(number as u64)
    }

    /// Takes a string, and gives its bytes.
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != b'"' {
            return self.expected("a string");
        }
        let (start, end) = (self.pos + 1, self.string_end(self.pos)?);
        let mut rest = &self.text.as_bytes()[start..end - 1];
        self.take_to(end);
        if !rest.contains(&b'\\') {
            return Ok(Cow::Borrowed(rest));
        }
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(Cow::Owned(bytes)),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
                [b'\\', high, low, ..] if let Some(byte) = hex_byte(high, low) => (byte, 3),
                [b'\\', ..] => bail!(Loc::at(end - 1 - rest.len()), "unknown escape in a string"),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// The place after the string that starts at `start`.
    pub(super) fn string_end(&self, start: usize) -> Result<usize> {
        let mut at = start + 1;
        loop {
            match self.text.as_bytes().get(at) {
                Some(b'"') => return Ok(at + 1),
                Some(b'\\') => at += 2,
                None | Some(b'\n') => bail!(Loc::at(start), "this string does not end on its line"),
                Some(_) => at += 1,
            }
        }
    }

    /// Takes the bracket that is next, and all up to the one that closes it.
    pub fn balanced(&mut self) -> Result<&'a str> {
        if !matches!(self.peek(), b'<' | b'(' | b'[' | b'{') {
            return self.expected("`<`");
        }
        let (mut at, mut closers) = (self.pos, smallvec::SmallVec::<[u8; 32]>::new());
        loop {
            let (byte, next) = (self.byte(at), self.byte(at + 1));
            match byte {
                _ if at >= self.text.len() => bail!(self.loc(), "this bracket is never closed"),
                b'"' => at = self.string_end(at)? - 1,
                b'/' if next == b'/' => at = self.line_end(at),
                b'-' if next == b'>' => at += 1,
                b'<' if next == b'=' && at > self.pos => {}
                b'(' => closers.push(b')'),
                b'<' | b'[' | b'{' => closers.push(byte + 2),
                _ if closers.last() == Some(&byte) => drop(closers.pop()),
                b')' | b']' | b'}' => bail!(Loc::at(at), "this bracket closes none of its kind"),
                _ => {}
            }
            at += 1;
            if closers.is_empty() {
                return Ok(self.take_to(at));
            }
        }
    }

    /// Reads one or more items with commas between them.
    #[inline]
    pub fn commas(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            item(self)?;
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    /// Reads any number of items between brackets.
    #[inline]
    pub fn list(&mut self, open: &str, close: &str, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if !self.at(close) {
            self.commas(item)?;
        }
        self.expect(close)
    }

    /// Reads any number of items between brackets, and gives them.
    pub fn collect<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.list(open, close, |p| item(p).map(|item| items.push(item)))?;
        Ok(items)
    }

    /// Reads one item between brackets.
    pub fn between<T>(&mut self, open: &str, close: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(open)?;
        let item = item(self)?;
        self.expect(close).map(|()| item)
    }
}

pub(super) fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

/// Where the comment on the last line of `text` starts.
fn comment_start(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut in_string) = (text.rfind('\n').map_or(0, |newline| newline + 1), false);
    while at < bytes.len() {
        match bytes[at..] {
            [b'\\', ..] => at += 1,
            [b'"', ..] => in_string = !in_string,
            [b'/', b'/', ..] if !in_string => return Some(at),
            _ => {}
        }
        at += 1;
    }
    None
}
