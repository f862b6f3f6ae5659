//! What the search needs to know of a file format and its reducers.

use std::hash::Hash;

use ir::Cleanup;

/// A file that can be edited. Editing makes a new one and leaves the old one as it is.
pub trait Document: Sized + Send + Sync + 'static {
    /// Equal edits proposed for successive versions should mean the same change.
    type Edit: Hash + Send + Sync;
    /// Each accepted step must lower this, so that the search ends.
    type Size: Ord + Copy + Send + Sync;

    /// Coarse before fine within each stage.
    const REDUCERS: &'static [Reducer<Self>];

    fn apply(&self, edits: &[&Self::Edit], cleanup: Cleanup) -> Self;
    fn print(&self) -> Vec<u8>;
    fn size(&self) -> Self::Size;
    fn counts(&self) -> Counts;

    /// Equal for the edits of one tactic that do the same thing to different links of a chain.
    fn kind_of(&self, _edit: &Self::Edit) -> usize {
        0
    }

    /// Reads what a [`Rewriter`](crate::Rewriter) made of this document.
    fn reread(&self, _text: Vec<u8>) -> Option<Self> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Definitions, not declarations.
    pub functions: usize,
    pub instructions: usize,
    pub bytes: usize,
}

pub struct Reducer<D: Document> {
    pub name: &'static str,
    pub about: &'static str,
    pub stage: Stage,
    /// Different ways to the same end, tried in order. Edits of one tactic should not conflict.
    pub tactics: &'static [Tactic<D>],
}

/// A stage runs once those before it have nothing left to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Runs first for a test that may read comments, and again with `Names`. Size may stay equal.
    Layout,
    Module,
    Code,
    Details,
    Operands,
    Types,
    /// Size may stay equal, so a tactic must propose nothing once it has had its way.
    Names,
}

pub enum Tactic<D: Document> {
    /// Edits to try in chunks that shrink.
    Together(fn(&D) -> Vec<D::Edit>),
    /// Edits that seldom hold. They wait for the sweeps, which try every edit anyway.
    Seldom(fn(&D) -> Vec<D::Edit>),
    /// Alternatives, to try one at a time and in order.
    Apart(fn(&D) -> Vec<D::Edit>),
    /// Like `Apart`, given the function that the failure names.
    Named(fn(&D, &[u8]) -> Vec<D::Edit>),
    /// Like `Apart`. When all else is stuck, an edit may also grow the file, if that pays in the end.
    Detour(fn(&D) -> Vec<D::Edit>),
    /// Edits that need not shrink. When all else is stuck, they stay if they lead to a gain.
    Sideways(fn(&D) -> Vec<D::Edit>),
    /// Runs each of the plan's pipelines through the user's LLVM. It may be a detour too.
    Rewrite,
}
