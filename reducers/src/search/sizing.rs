//! Applies lists of edits with no test, to see which are worth one.

use std::cmp::Reverse;
use std::sync::Arc;

use ir::Cleanup;
use rayon::prelude::*;

use super::proposal::{Proposal, Version};
use super::state::Search;
use crate::Document;

/// How many instructions may be edited in all to choose among lists, which takes about a second.
const MOST_WORK: usize = 400_000;
const FEWEST_LISTS: usize = 8;

type List<'a, D> = &'a [Arc<Proposal<D>>];

fn apply<D: Document>(document: &D, edits: List<D>) -> D {
    let edits: Vec<_> = edits.iter().filter_map(|it| it.edit()).collect();
    document.apply(&edits, Cleanup::Thorough)
}

impl<D: Document> Search<'_, '_, D> {
    pub(super) fn edited(&self, edits: List<D>) -> Arc<Version<D>> {
        self.context.version(apply(&self.head.document, edits))
    }

    /// The size and the instructions that each list leaves of the head. No job may be running.
    pub(super) fn sizes_after(&self, lists: Vec<List<D>>) -> Vec<(D::Size, usize)> {
        let head = &self.head.document;
        let size = |edited: D| (edited.size(), edited.counts().instructions);
        self.threads.install(|| lists.into_par_iter().map(|it| size(apply(head, it))).collect())
    }

    /// Drops the shortest lists if there are more than can each be sized so many `times`.
    pub(super) fn keep_longest<T>(
        &self,
        lists: &mut Vec<T>,
        times: usize,
        length: fn(&T) -> usize,
    ) {
        let most = (MOST_WORK / (self.head.counts.instructions * times).max(1)).max(FEWEST_LISTS);
        if lists.len() > most {
            lists.sort_by_key(|it| Reverse(length(it)));
            lists.truncate(most);
        }
    }
}
