//! Edits that each gain renames, as those of an array are when its type changes with its length.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ir::Cleanup;
use reducers::{
    Agenda, Answer, Care, Counts, Document, Judge, Proof, Reducer, Ruling, Stage, Tactic,
};

use crate::{NoLlvm, Saved};

const WANTED: [u8; 2] = [b'A', b'B'];

struct Tables([Vec<u8>; 2]);

impl Document for Tables {
    /// A table's length, and a place in it.
    type Edit = (usize, usize);
    type Size = usize;

    const REDUCERS: &'static [Reducer<Self>] = &[Reducer {
        name: "members",
        about: "",
        stage: Stage::Code,
        tactics: &[Tactic::Together(|tables| {
            tables.0.iter().flat_map(|it| (0..it.len()).map(|at| (it.len(), at))).collect()
        })],
    }];

    fn apply(&self, edits: &[&Self::Edit], _: Cleanup) -> Self {
        let edits: std::collections::HashSet<_> = edits.iter().copied().collect();
        Tables(self.0.each_ref().map(|table| {
            let kept = (0..table.len()).filter(|at| !edits.contains(&(table.len(), *at)));
            kept.map(|at| table[at]).collect()
        }))
    }

    fn print(&self) -> Vec<u8> {
        self.0.concat()
    }

    fn size(&self) -> usize {
        self.0[0].len() + self.0[1].len()
    }

    fn counts(&self) -> Counts {
        Counts::default()
    }
}

#[derive(Default)]
struct Grep {
    tests: AtomicUsize,
    /// Makes the jobs end in turn, as runs of one script do.
    turn: Mutex<()>,
}

impl Judge for Grep {
    type Error = Infallible;
    type CancelToken = ();

    fn guess(&self, text: &[u8], _: Care, (): &()) -> Result<Ruling, Infallible> {
        let _turn = self.turn.lock();
        std::thread::sleep(Duration::from_millis(2));
        self.tests.fetch_add(1, Ordering::Relaxed);
        self.confirm(text, Proof::Step, &())
    }

    fn confirm(&self, text: &[u8], _: Proof, (): &()) -> Result<Ruling, Infallible> {
        Ok(if WANTED.iter().all(|it| text.contains(it)) { Answer::Yes } else { Answer::No }.into())
    }
}

#[test]
fn two_jobs_shrink_long_tables_in_few_tests() {
    let mut tables = [vec![b'-'; 3000], vec![b'-'; 4000]];
    (tables[0][1700], tables[1][2600]) = WANTED.into();
    let (grep, threads) =
        (Grep::default(), rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    let Ok(outcome) = reducers::reduce(
        Tables(tables),
        &Agenda::new(2),
        &grep,
        &NoLlvm,
        &mut Saved::default(),
        &threads,
    );
    assert!(outcome.text.len() <= 4, "{}", outcome.text.len());
    assert!(grep.tests.load(Ordering::Relaxed) < 150, "{:?}", grep.tests);
}
