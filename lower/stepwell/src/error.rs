//! Errors that outlive the module that they are about.

use std::fmt;

use stepwell_ir::{Context, Diagnostic, Source};

/// Why a compilation failed. It displays as `FILE:LINE:COL: error: ...`, with the source line where there is one.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Error {
    rendered: String,
}

impl Error {
    /// The error for a diagnostic about `source`.
    pub fn new(diagnostic: &Diagnostic, cx: &Context, source: Source<'_>) -> Self {
        Self { rendered: diagnostic.render(cx, source) }
    }

    /// An error that concerns no place in the input.
    pub(crate) fn general(message: impl fmt::Display) -> Self {
        Self { rendered: format!("error: {message}") }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for Error {}
