//! What the targets for both file formats do with a document.

use ir::Cleanup;
use reducers::{Document, Tactic};

/// Applies some of each reducer's edits: one alone, a share together, and then a mixture.
pub fn exercise<D: Document>(document: &D, text: &[u8]) {
    assert!(document.print() == text, "the text does not print back as it was");
    inspect(document);
    // The input picks the edits, so that a finding replays.
    let seed = text.iter().map(|byte| usize::from(*byte)).sum::<usize>();
    let cleanup = if seed % 2 == 0 { Cleanup::Thorough } else { Cleanup::Minimal };
    let mut mixture = Vec::new();
    for mut edits in proposals(document) {
        let share: Vec<_> = edits.iter().step_by(1 + seed / 2 % 3).collect();
        inspect(&document.apply(&share, cleanup));
        let one = edits.swap_remove(seed % edits.len());
        inspect(&document.apply(&[&one], cleanup));
        mixture.push(one);
    }
    let mixture: Vec<_> = mixture.iter().skip(seed % 7).step_by(1 + seed % 5).collect();
    let edited = document.apply(&mixture, cleanup);
    inspect(&edited);
    // The search goes on from edited documents without reading them again.
    for edits in proposals(&edited) {
        inspect(&edited.apply(&[&edits[seed % edits.len()]], cleanup));
    }
}

fn proposals<D: Document>(document: &D) -> impl Iterator<Item = Vec<D::Edit>> {
    let tactics = D::REDUCERS.iter().flat_map(|reducer| reducer.tactics);
    let proposals = tactics.map(|tactic| match tactic {
        Tactic::Together(propose)
        | Tactic::Apart(propose)
        | Tactic::Seldom(propose)
        | Tactic::Sideways(propose)
        | Tactic::Detour(propose) => propose(document),
        Tactic::Named(propose) => propose(document, b"f"),
        Tactic::Rewrite => Vec::new(),
    });
    proposals.filter(|edits| !edits.is_empty())
}

fn inspect<D: Document>(document: &D) {
    std::hint::black_box((document.size(), document.print()));
}
