//! Which reducers run.

use reducers::{Document, Reducer, Stage};

use super::delta_passes;
use crate::trouble::{Result, Trouble};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub skip: Vec<String>,
    /// Like `only` and `skip`, where llvm-reduce's meaning of a name comes first.
    pub delta_passes: Vec<String>,
    pub skip_delta_passes: Vec<String>,
}

impl Selection {
    pub fn is_all(&self) -> bool {
        [&self.only, &self.skip, &self.delta_passes, &self.skip_delta_passes]
            .iter()
            .all(|it| it.is_empty())
    }

    /// `first` go before the document's own.
    pub fn reducers<D: Document>(
        &self,
        first: &'static [Reducer<D>],
    ) -> Result<Vec<&'static Reducer<D>>> {
        let all = || first.iter().chain(D::REDUCERS);
        let known: Vec<_> = all().map(|reducer| reducer.name).collect();
        let named = |ours, theirs| {
            Ok::<_, Trouble>(
                [resolve(&known, ours, false)?, resolve(&known, theirs, true)?].concat(),
            )
        };
        let wanted = named(&self.only, &self.delta_passes)?;
        let skipped = named(&self.skip, &self.skip_delta_passes)?;
        let is_wanted = |reducer: &Reducer<D>| {
            // llvm-reduce drops comments whichever passes run.
            let is_implied = reducer.stage == Stage::Layout && !self.delta_passes.is_empty();
            wanted.is_empty() || wanted.contains(&reducer.name) || is_implied
        };
        Ok(all().filter(|it| is_wanted(it) && !skipped.contains(&it.name)).collect())
    }
}

fn resolve(
    known: &[&'static str],
    names: &[String],
    is_delta_pass: bool,
) -> Result<Vec<&'static str>> {
    let mut resolved = Vec::new();
    for name in names {
        let exists = |wanted: &&str| known.contains(wanted);
        let ours: Vec<_> = known.iter().copied().filter(|it| it == name).collect();
        let theirs: Vec<_> = delta_passes::reducers_of(name).filter(exists).collect();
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
pub fn listing<D: Document>(more: &[Reducer<D>]) -> String {
    let lines = D::REDUCERS
        .iter()
        .chain(more)
        .map(|reducer| format!("{:20} {}", reducer.name, reducer.about));
    lines.collect::<Vec<_>>().join("\n")
}
