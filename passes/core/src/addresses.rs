//! The passes that shape addresses.

mod fold;
mod normalize;
mod spaces;
mod terms;

use crate::Pass;

/// Gives generic pointers the space that they are known to point into.
pub static INFER_ADDRESS_SPACES: Pass = Pass::function(
    "infer-address-spaces",
    "Give generic pointers the address space that they are known to point into",
    spaces::run,
);

/// Brings every address into one form.
pub static LEGALIZE_PTRADD: Pass = Pass::function(
    "legalize-ptradd",
    "Rewrite each address as a base, a uniform part, a per-lane part and a constant",
    normalize::run,
);

/// Folds parts of addresses into the accesses.
pub static FOLD_ADDRESS_MODES: Pass =
    Pass::function("fold-address-modes", "Fold what fits of each address into the access that uses it", fold::run);
