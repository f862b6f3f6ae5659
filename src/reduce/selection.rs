//! Which reducers run.

use anyhow::{Result, bail};
use reducers::{Document, Reducer, Stage};

use super::llvm_reduce;

#[derive(Clone, Debug, Default)]
pub(super) struct Selection {
    pub(super) only: Vec<String>,
    pub(super) skip: Vec<String>,
    /// Like `only` and `skip`, where llvm-reduce's meaning of a name comes first.
    pub(super) delta_passes: Vec<String>,
    pub(super) skip_delta_passes: Vec<String>,
}

impl Selection {
    pub(super) fn reducers<D: Document>(&self) -> Result<Vec<&'static Reducer<D>>> {
        let wanted =
            [resolve::<D>(&self.only, false)?, resolve::<D>(&self.delta_passes, true)?].concat();
        let skipped =
            [resolve::<D>(&self.skip, false)?, resolve::<D>(&self.skip_delta_passes, true)?]
                .concat();
        let is_wanted = |reducer: &Reducer<D>| {
            // llvm-reduce drops comments whichever passes run.
            let is_implied = reducer.stage == Stage::Layout && !self.delta_passes.is_empty();
            wanted.is_empty() || wanted.contains(&reducer.name) || is_implied
        };
        Ok(D::REDUCERS.iter().filter(|it| is_wanted(it) && !skipped.contains(&it.name)).collect())
    }
}

fn resolve<D: Document>(names: &[String], is_delta_pass: bool) -> Result<Vec<&'static str>> {
    let mut resolved = Vec::new();
    for name in names {
        let exists = |wanted: &&str| D::REDUCERS.iter().any(|reducer| reducer.name == *wanted);
        let ours: Vec<_> = D::REDUCERS.iter().map(|it| it.name).filter(|it| it == name).collect();
        let theirs: Vec<_> = llvm_reduce::reducers_of(name).filter(exists).collect();
        let found =
            if ours.is_empty() || is_delta_pass && !theirs.is_empty() { theirs } else { ours };
        if found.is_empty() {
            bail!(
                "unknown pass \"{name}\"; --list-reducers and --print-delta-passes show the names"
            );
        }
        resolved.extend(found);
    }
    Ok(resolved)
}

/// One line for each reducer.
pub(super) fn listing<D: Document>() -> String {
    let lines = D::REDUCERS.iter().map(|reducer| format!("{:20} {}", reducer.name, reducer.about));
    lines.collect::<Vec<_>>().join("\n")
}
