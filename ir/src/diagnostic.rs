//! Source positions, and errors that point at them.

use std::fmt;

use crate::{Context, Ident};

/// Where an op came from: nowhere, a byte of the IR's text, or a [`Position`] in the context.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Loc(u32);

const INTERNED: u32 = 1 << 31;

impl Loc {
    /// No known place.
    pub const UNKNOWN: Self = Self(0);

    /// The byte at `offset` of the text being read, which is within [`SOURCE_BYTES`](crate::limits).
    #[inline]
    pub const fn at(offset: usize) -> Self {
        Self(offset as u32 + 1)
    }

    pub(crate) fn offset(self) -> Option<usize> {
        (1..INTERNED).contains(&self.0).then(|| self.0 as usize - 1)
    }

    pub(crate) fn interned(index: u32) -> Self {
        Self(INTERNED | index)
    }

    #[inline]
    pub(crate) fn interned_index(self) -> Option<u32> {
        self.0.checked_sub(INTERNED)
    }
}

/// A place in the program that a front end compiled to our input.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Position {
    /// The file's name.
    pub file: Ident,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if unknown.
    pub column: u32,
}

/// Why input was refused, and where.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diagnostic(Box<(Loc, String)>);

/// The result of anything that can refuse its input.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Returns a [`Diagnostic`] at a [`Loc`], with a formatted message.
#[macro_export]
macro_rules! bail {
    ($loc:expr, $($message:tt)+) => {
        return Err($crate::Diagnostic::new($loc, format!($($message)+)))
    };
}

/// The text that a module was read from.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The name that messages give it.
    pub name: &'a str,
    /// Its contents.
    pub text: &'a str,
}

impl<'a> Source<'a> {
    /// The line and column of a byte, both from 1, and the text of that line.
    pub fn locate(&self, offset: usize) -> (u32, u32, &'a str) {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let column = before[start..].chars().count() + 1;
        (line as u32, column as u32, self.text[start..].lines().next().unwrap_or(""))
    }
}

impl Diagnostic {
    /// An error at `loc`.
    #[cold]
    pub fn new(loc: Loc, message: impl Into<String>) -> Self {
        Self(Box::new((loc, message.into())))
    }

    /// Where the error is.
    pub fn loc(&self) -> Loc {
        self.0.0
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// This error, at `loc` if it has no place yet.
    pub fn or_at(mut self, loc: Loc) -> Self {
        if self.0.0 == Loc::UNKNOWN {
            self.0.0 = loc;
        }
        self
    }

    /// `FILE:LINE:COL: error: message`, then the line with a caret under the place.
    pub fn render(&self, cx: &Context, source: Source<'_>) -> String {
        /// Characters shown on each side of the caret; generated IR has very long lines.
        const MARGIN: usize = 100;
        let message = self.message();
        let (offset, position) = (cx.text_offset(self.loc()), cx.position(self.loc()));
        if let (None, Some(Position { file, line, column })) = (offset, position) {
            return format!("{}:{line}:{column}: error: {message}", cx.str(file));
        }
        let (line, column, text) = source.locate(offset.unwrap_or(0));
        let heading = format!("{}:{line}:{column}: error: {message}", source.name);
        if offset.is_none() {
            return heading;
        }
        let before = column as usize - 1;
        let shown = text.chars().skip(before.saturating_sub(MARGIN)).take(2 * MARGIN);
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        format!("{heading}\n{shown}\n{}^", " ".repeat(before.min(MARGIN)))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Diagnostic {}
