//! Which way one run takes at each choice between two results that is left to LLVM.

use crate::halt::Site;

const MOST_PLACES: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Choices {
    /// Bit `n % 64` says whether the `n`th choice takes the other result.
    pattern: u64,
    /// The one instruction that may take the other result, if not all may.
    only: Option<Site>,
    pub count: u64,
    /// The first few instructions that had a choice, and what it was.
    pub places: Vec<(Site, &'static str)>,
}

impl Choices {
    pub fn new(pattern: u64, only: Option<Site>) -> Choices {
        Choices { pattern, only, ..Choices::default() }
    }

    pub fn takes_other(&mut self, site: Site, what: &'static str) -> bool {
        if self.places.len() < MOST_PLACES && self.places.iter().all(|it| it.0 != site) {
            self.places.push((site, what));
        }
        self.count += 1;
        self.pattern >> ((self.count - 1) % 64) & 1 != 0 && self.only.is_none_or(|it| it == site)
    }
}
