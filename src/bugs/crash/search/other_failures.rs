//! Keeps the first candidate that showed each failure other than the one being reduced.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use interestingness::{Failure, Format};

use crate::files::save_beside;
use crate::trouble::Result;

const MOST_KEPT: usize = 8;

pub(super) struct OtherFailures {
    /// The output's path, beside which the files go.
    beside: Option<PathBuf>,
    kept: Mutex<Vec<(Failure, PathBuf)>>,
}

impl OtherFailures {
    pub(super) fn new(beside: Option<&Path>) -> Self {
        OtherFailures { beside: beside.map(PathBuf::from), kept: Mutex::default() }
    }

    pub(super) fn note(&self, failure: Failure, text: &[u8], format: Format) -> Result<()> {
        let Some(beside) = &self.beside else { return Ok(()) };
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.len() == MOST_KEPT
            || kept.iter().any(|(known, _)| known.signature() == failure.signature())
        {
            return Ok(());
        }
        kept.push((failure, save_beside(beside, "other", format.extension(), text)?));
        Ok(())
    }

    pub(super) fn into_kept(self) -> Vec<(Failure, PathBuf)> {
        self.kept.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
