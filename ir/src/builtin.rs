//! The `builtin` dialect: modules, and the stand-in for ops of unknown dialects.

use crate::{Attr, Ident};

crate::props! {
    /// What is kept of an op that no registered dialect defines.
    pub struct UnregisteredProps {
        /// Its full name.
        name "name": Option<Ident>,
        /// Whatever stood between `<` and `>`.
        properties "properties": Option<Attr>,
    }
}

crate::dialect! {
    "builtin" in slot 0;

    /// An op that no registered dialect defines. Passes assume that it may do anything.
    Unregistered "unregistered" (; operands) -> (; results) { props: UnregisteredProps } []
        .any_regions().any_successors();
    /// A module nested in another.
    NestedModule "module" () [SYMBOL_TABLE].regions(1).named(&["sym_name", "sym_visibility"]);
    /// Stands between two types while a conversion is half done.
    UnrealizedCast "unrealized_conversion_cast" (; inputs) -> (; outputs) [PURE];
}
