//! Errors that outlive the module that they are about.

use std::fmt;

use stepwell_ir::{Context, Diagnostic, Source};

/// Why a compilation failed. It displays as `FILE:LINE:COL: error: ...`, with the source line where there is one.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Error {
    rendered: String,
    message: String,
    place: Option<Box<Place>>,
    origin: Option<Box<Place>>,
}

/// A place in a file.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if unknown.
    pub column: u32,
}

impl Error {
    /// The error for a diagnostic about `source`.
    pub fn new(diagnostic: &Diagnostic, cx: &Context, source: Source<'_>) -> Self {
        let in_text = cx.text_offset(diagnostic.loc()).map(|offset| source.locate(offset));
        let in_text = in_text.map(|(line, column, _)| (source.name, line, column));
        let in_program = cx.position(diagnostic.loc()).map(|at| (cx.str(at.file), at.line, at.column));
        let boxed = |(file, line, column): (&str, _, _)| Box::new(Place { file: file.to_owned(), line, column });
        let (place, origin) = (in_text.or(in_program).map(boxed), in_program.map(boxed));
        Self { rendered: diagnostic.render(cx, source), message: diagnostic.message().to_owned(), place, origin }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where it is: in the text that was read, or else at the position that the op was built with.
    pub fn place(&self) -> Option<&Place> {
        self.place.as_deref()
    }

    /// This error, at the place that the op's `loc` or debug information names, if any. It suits text that no user sees.
    pub fn at_origin(self) -> Self {
        let Some(Place { file, line, column }) = self.origin.as_deref() else { return self };
        Self {
            rendered: format!("{file}:{line}:{column}: error: {}", self.message),
            place: self.origin.clone(),
            ..self
        }
    }

    /// An error that concerns no place in the input.
    pub(crate) fn general(message: impl fmt::Display) -> Self {
        Self { rendered: format!("error: {message}"), message: message.to_string(), place: None, origin: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for Error {}
