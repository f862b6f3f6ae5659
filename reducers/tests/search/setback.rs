//! What the search does after a rollback that gives back most of the code.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use ir::Cleanup;
use reducers::{
    Agenda, Answer, Care, Counts, Document, Judge, Proof, Reducer, Ruling, Stage, Tactic,
};

use crate::{NoLlvm, Saved};

const HEIGHT: u8 = b'z';

/// Each has a name and a height.
struct Towers(Vec<[u8; 2]>);

#[derive(Hash)]
enum Edit {
    Remove(u8),
    Lower([u8; 2]),
}

impl Document for Towers {
    type Edit = Edit;
    type Size = (usize, usize);

    const REDUCERS: &'static [Reducer<Self>] = &[
        Reducer {
            name: "remove",
            about: "",
            stage: Stage::Code,
            tactics: &[Tactic::Together(|it| it.0.iter().map(|it| Edit::Remove(it[0])).collect())],
        },
        Reducer {
            name: "lower",
            about: "",
            stage: Stage::Operands,
            tactics: &[Tactic::Apart(|it| {
                let lower = |&[name, height]: &[u8; 2]| {
                    (b'A'..height).rev().map(move |to| Edit::Lower([name, to]))
                };
                it.0.iter().flat_map(lower).collect()
            })],
        },
    ];

    fn apply(&self, edits: &[&Edit], _: Cleanup) -> Self {
        let mut towers = self.0.clone();
        for edit in edits {
            match edit {
                Edit::Remove(name) => towers.retain(|it| it[0] != *name),
                Edit::Lower(to) => {
                    towers.iter_mut().filter(|it| it[0] == to[0]).for_each(|it| *it = *to)
                }
            }
        }
        Towers(towers)
    }

    fn print(&self) -> Vec<u8> {
        self.0.concat()
    }

    fn size(&self) -> Self::Size {
        (self.0.len(), self.0.iter().map(|it| usize::from(it[1])).sum())
    }

    fn counts(&self) -> Counts {
        Counts { instructions: self.0.len(), ..Counts::default() }
    }
}

/// The test needs `A` and `x`. The guess overlooks `x` until it is first refuted.
#[derive(Default)]
struct Careless {
    refutations: AtomicUsize,
    most_towers_when_lowered: AtomicUsize,
}

fn has(text: &[u8], name: u8) -> bool {
    text.chunks(2).any(|it| it[0] == name)
}

impl Judge for Careless {
    type Error = Infallible;
    type CancelToken = ();

    fn guess(&self, text: &[u8], _: Care, (): &()) -> Result<Ruling, Infallible> {
        if text.chunks(2).any(|it| it[1] < HEIGHT) {
            self.most_towers_when_lowered.fetch_max(text.len() / 2, Ordering::Relaxed);
        }
        let is_careless = self.refutations.load(Ordering::Relaxed) == 0;
        let shows = has(text, b'A') && (is_careless || has(text, b'x'));
        Ok(if shows { Answer::Likely } else { Answer::No }.into())
    }

    fn confirm(&self, text: &[u8], _: Proof, (): &()) -> Result<Ruling, Infallible> {
        let shows = has(text, b'A') && has(text, b'x');
        self.refutations.fetch_add(usize::from(!shows), Ordering::Relaxed);
        Ok(if shows { Answer::Yes } else { Answer::No }.into())
    }
}

#[test]
fn fine_edits_wait_until_the_code_is_small_again() {
    let input = Towers((b'A'..=b'x').map(|name| [name, HEIGHT]).collect());
    let threads = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let agenda = Agenda { save_within: Some(std::time::Duration::MAX), ..Agenda::new(1) };
    let judge = Careless::default();
    let Ok(outcome) =
        reducers::reduce(input, &agenda, &judge, &NoLlvm, &mut Saved::default(), &threads);
    assert_eq!((&outcome.text[..], outcome.rollbacks), (&b"AAxA"[..], 1));
    assert_eq!(judge.most_towers_when_lowered.into_inner(), 2);
}
