//! The words, numbers and punctuation of PTX text.

use super::Refusal;

/// A numeric literal.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Number {
    Integer(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    /// The bits of a `0d` or a decimal literal.
    Double(u64),
}

/// A cursor over the text. A token is a slice of it, and is empty at its end.
#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    /// Where the next token starts.
    pub offset: usize,
    next: &'a str,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// The length of the token at the start of `text`. A dot ends a directive, but is part of any other word.
fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let Some(&first) = bytes.first() else { return 0 };
    let mut end = 1;
    if first == b'"' {
        while let Some(&byte) = bytes.get(end) {
            end += 1 + usize::from(byte == b'\\');
            if byte == b'"' {
                break;
            }
        }
    } else if first == b'.' || is_word_byte(first) {
        let is_decimal = first.is_ascii_digit() && !bytes.get(1).is_some_and(|&next| b"xXfFdD".contains(&next));
        loop {
            end += match bytes[end..] {
                [b':', b':', ..] => 2,
                [b'e' | b'E', b'+' | b'-', ..] if is_decimal => 2,
                [b'.', ..] if first != b'.' => 1,
                [byte, ..] if is_word_byte(byte) => 1,
                _ => break,
            };
        }
    }
    text.ceil_char_boundary(end)
}

fn parse_number(token: &str) -> Option<Number> {
    let integer =
        |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(Number::Integer);
    match token.split_at_checked(2).unwrap_or_default() {
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        ("0f" | "0F", digits) => u32::from_str_radix(digits, 16).ok().map(Number::Single),
        ("0d" | "0D", digits) => u64::from_str_radix(digits, 16).ok().map(Number::Double),
        _ if token.contains(['.', 'e', 'E']) => token.parse().ok().map(|value: f64| Number::Double(value.to_bits())),
        _ => integer(token, if token.starts_with('0') { 8 } else { 10 }),
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { text, offset: text.len() - text.trim_start_matches('\u{feff}').len(), next: "" };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        let mut rest = self.text[self.offset + self.next.len()..].trim_ascii_start();
        while let Some(end) = [("//", "\n"), ("/*", "*/")].iter().find(|pair| rest.starts_with(pair.0)) {
            rest = rest[2..].split_once(end.1).map_or("", |(_, after)| after).trim_ascii_start();
        }
        self.offset = self.text.len() - rest.len();
        std::mem::replace(&mut self.next, &rest[..token_length(rest)])
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.next == token;
        if is_next {
            self.take();
        }
        is_next
    }

    /// An error at the next token, which is not `wanted`.
    pub fn unexpected<T>(&self, wanted: &str) -> Result<T, Refusal> {
        let found = if self.next.is_empty() {
            "the end".into()
        } else {
            format!("`{:.60}`", self.next.escape_debug().to_string())
        };
        Err((self.offset, format!("expected {wanted}, found {found}")))
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Refusal> {
        if self.eat(token) { Ok(()) } else { self.unexpected(&format!("`{token}`")) }
    }

    pub fn at_name(&self) -> bool {
        self.next.bytes().next().is_some_and(|first| is_word_byte(first) && !first.is_ascii_digit())
    }

    pub fn name(&mut self) -> Result<&'a str, Refusal> {
        if self.at_name() { Ok(self.take()) } else { self.unexpected("a name") }
    }

    /// A literal, perhaps with a minus sign.
    pub fn number(&mut self) -> Result<Number, Refusal> {
        let negative = self.eat("-");
        let Some(number) = parse_number(self.next) else { return self.unexpected("a number") };
        self.take();
        Ok(match number {
            Number::Integer(value) if negative => Number::Integer(value.wrapping_neg()),
            Number::Single(bits) if negative => Number::Single(bits ^ 1 << 31),
            Number::Double(bits) if negative => Number::Double(bits ^ 1 << 63),
            _ => number,
        })
    }

    pub fn integer(&mut self) -> Result<u64, Refusal> {
        match self.clone().number() {
            Ok(Number::Integer(value)) => self.number().map(|_| value),
            _ => self.unexpected("an integer"),
        }
    }

    /// The sum of any `+ N` and `- N` that follow.
    pub fn addend(&mut self) -> Result<u64, Refusal> {
        let mut sum = 0u64;
        while self.eat("+") || self.next == "-" {
            sum = sum.wrapping_add(self.integer()?);
        }
        Ok(sum)
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Refusal>,
    ) -> Result<Vec<T>, Refusal> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return self.unexpected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips a directive that ends with its line.
    pub fn skip_line(&mut self) {
        let end = self.text[self.offset..].find('\n').map_or(self.text.len(), |length| self.offset + length);
        while self.offset < end {
            self.take();
        }
    }

    /// Skips up to and including `end`, passing over what is in braces, and shows `visit` each token.
    pub fn skip_past(&mut self, end: &str, mut visit: impl FnMut(&str)) -> Result<(), Refusal> {
        let mut depth = 0;
        while depth > 0 || !self.eat(end) {
            match self.take() {
                "" => return self.unexpected(&format!("`{end}`")),
                "{" => depth += 1,
                "}" => depth -= 1,
                token => visit(token),
            }
        }
        Ok(())
    }
}
