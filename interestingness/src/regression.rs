//! A function that one LLVM compiles worse than another.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Regression<T = String> {
    /// Its symbol.
    pub function: T,
    pub measure: T,
    /// On the LLVM that it is compared with.
    pub before: u64,
    pub after: u64,
}

impl Regression {
    /// Whether another build, which has `other`, is at least halfway to this.
    pub fn recurs_as(&self, other: &Self) -> bool {
        let gap = |it: &Self| it.before.abs_diff(it.after);
        (&self.function, &self.measure) == (&other.function, &other.measure)
            && gap(other) >= gap(self).div_ceil(2)
    }
}
