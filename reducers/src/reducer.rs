//! What the search needs to know of a file format and its reducers.

use std::hash::{BuildHasher, Hash};

use ir::Cleanup;
use rustc_hash::FxBuildHasher;

use crate::search::{Outcome, Request, Stopped, search};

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

    /// Keys, from coarse to fine, that are equal for the edits of one tactic that do the same thing
    /// to different links of a chain. The last is equal only for edits of the same place.
    fn kinds_of(&self, edit: &Self::Edit) -> Vec<u64> {
        vec![FxBuildHasher.hash_one(edit)]
    }

    /// The constants that a hang's time may follow.
    fn numbers(&self) -> Vec<Number<Self::Edit>> {
        Vec::new()
    }

    /// Reads what a [`Rewriter`](crate::Rewriter) made of this document.
    fn reread(&self, _text: Vec<u8>) -> Option<Self> {
        None
    }

    /// The search itself. A document of this crate repeats the body, so that its search is compiled
    /// here and not in each caller's crate.
    #[doc(hidden)]
    fn search(self, request: Request<Self>) -> Result<Outcome, Stopped> {
        search(self, request)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Definitions, not declarations.
    pub functions: usize,
    pub instructions: usize,
    pub bytes: usize,
}

pub struct Number<E> {
    /// How to point a reader to it.
    pub name: String,
    /// Without its sign.
    pub value: u64,
    pub set: Box<dyn Fn(u64) -> E>,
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
