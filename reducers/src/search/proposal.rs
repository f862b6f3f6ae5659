//! Versions of the document, and the edits that are proposed for them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::{Counts, Document, Tactic};

/// One state of the document.
pub(super) struct Version<D: Document> {
    pub(super) id: u64,
    pub(super) document: D,
    pub(super) size: D::Size,
    pub(super) counts: Counts,
}

/// Recognises an edit when it is proposed again for a later version.
pub(super) type Key = u64;

pub(super) struct Proposal<D: Document> {
    pub(super) key: Key,
    pub(super) action: Action<D>,
}

impl<D: Document> Proposal<D> {
    pub(super) fn edit(&self) -> Option<&D::Edit> {
        match &self.action {
            Action::Edit(edit) => Some(edit),
            Action::Rewrite(_) => None,
        }
    }
}

pub(super) enum Action<D: Document> {
    Edit(D::Edit),
    /// An index into the agenda's pipelines.
    Rewrite(usize),
}

pub(super) type Chunk<D> = Vec<Arc<Proposal<D>>>;

/// Some of one tactic's edits, in a form that holds for later versions too.
#[derive(Clone)]
pub(super) struct Edits {
    pub(super) pass: usize,
    pub(super) keys: Vec<Key>,
    pub(super) walk: Walk,
}

/// Which sizes make a candidate worth a test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gain {
    Smaller,
    NoLarger,
    /// More instructions, but not many more.
    Detour,
    /// No more instructions.
    Sideways,
}

/// Which edits a walk takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Walk {
    /// Those that have never failed, in chunks.
    Fresh,
    /// One at a time, those that have never been tried, as they seldom hold.
    Untried,
    /// One at a time, all that have not failed on this very version.
    Sweep,
    /// One at a time, only to learn which fail at once.
    Screen,
    /// One at a time, those that need not shrink.
    Sideways,
}

/// What tactics may ask besides the document.
pub(super) struct Hints {
    pub(super) function: Option<Vec<u8>>,
    pub(super) rewrites: usize,
}

/// Each edit is in one list for each of its kinds.
pub(super) fn by_kind<D: Document>(document: &D, edits: &Chunk<D>) -> BTreeMap<Key, Chunk<D>> {
    let mut lists = BTreeMap::<Key, Chunk<D>>::new();
    for proposal in edits {
        for kind in proposal.edit().map_or(Vec::new(), |edit| document.kinds_of(edit)) {
            lists.entry(kind).or_default().push(proposal.clone());
        }
    }
    lists
}

/// The tactic's edits, with the one to try first at the end.
pub(super) fn propose<D: Document>(tactic: &Tactic<D>, document: &D, hints: &Hints) -> Chunk<D> {
    let mut edits = match tactic {
        Tactic::Together(propose)
        | Tactic::Seldom(propose)
        | Tactic::Apart(propose)
        | Tactic::Sideways(propose)
        | Tactic::Detour(propose) => propose(document),
        Tactic::Named(propose) => {
            hints.function.as_ref().map_or(Vec::new(), |it| propose(document, it))
        }
        Tactic::Rewrite => {
            let rewrite = |index| Proposal {
                key: FxBuildHasher.hash_one(("rewrite", index)),
                action: Action::Rewrite(index),
            };
            return (0..hints.rewrites).rev().map(rewrite).map(Arc::new).collect();
        }
    };
    if !matches!(tactic, Tactic::Together(_) | Tactic::Seldom(_)) {
        edits.reverse();
    }
    let keyed = |edit| Proposal { key: FxBuildHasher.hash_one(&edit), action: Action::Edit(edit) };
    edits.into_iter().map(keyed).map(Arc::new).collect()
}
