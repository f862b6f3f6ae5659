//! What a caller asks of an investigation.

use std::path::Path;

pub struct Request<'a> {
    /// Where the IR before the culprit goes. Other files go beside it.
    pub output: &'a Path,
    pub jobs: usize,
    /// Whether to fill [`super::Finding::listing`].
    pub list: bool,
    pub progress: &'a (dyn Fn(&str) + Sync),
    /// Hears of each run.
    pub detail: &'a (dyn Fn(&str) + Sync),
}
