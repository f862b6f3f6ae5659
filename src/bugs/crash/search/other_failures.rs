//! Keeps the first candidate that showed each failure other than the one being reduced.

use std::collections::HashSet;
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
    /// The signatures that have had their run.
    tried: Mutex<HashSet<String>>,
}

impl OtherFailures {
    pub(super) fn new(beside: Option<&Path>) -> Self {
        OtherFailures {
            beside: beside.map(PathBuf::from),
            kept: Mutex::default(),
            tried: Mutex::default(),
        }
    }

    /// A guess may fail where the compiler does not, so what is kept is what `run_test` finds.
    pub(super) fn note(
        &self,
        guessed: &Failure,
        (text, format): (&[u8], Format),
        run_test: impl FnOnce() -> Result<Option<Failure>>,
    ) -> Result<()> {
        let Some(beside) = &self.beside else { return Ok(()) };
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let signature = guessed.signature();
        if kept().len() >= MOST_KEPT
            || !self.tried.lock().unwrap_or_else(PoisonError::into_inner).insert(signature.clone())
        {
            return Ok(());
        }
        if let Some(failure) = run_test()?.filter(|it| it.signature() == signature) {
            let mut kept = kept();
            if kept.len() < MOST_KEPT {
                kept.push((failure, save_beside(beside, "other", format.extension(), text)?));
            }
        }
        Ok(())
    }

    pub(super) fn into_kept(self) -> Vec<(Failure, PathBuf)> {
        self.kept.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
