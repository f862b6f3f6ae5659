//! Walks one tactic's edits in chunks that shrink, with no complement tests (arXiv 2408.04735).

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::proposal::{Chunk, Gain, Hints, Key, Proposal, Version, Walk, propose};
use crate::{Answer, Care, Document, Reducer, Stage, Tactic};

/// Once each of its gains costs a timeout, a tactic of small or rare gains gets only this many tries.
const MOST_SLOW_TESTS: u32 = 3;
/// When every edit shortens a hang a little, chunks fail slowly. After this many, edits go singly.
const MOST_SLOW_CHUNKS: u32 = 4;
/// Where a test may cost a timeout, a tactic with more edits than this never tries them singly.
const MOST_SLOW_SINGLES: usize = 64;

/// A level is walked again, in chunks as large, if it ends with this many edits that it never saw.
const MANY_NEW_EDITS: usize = 128;

/// How an edit last failed on its own.
#[derive(Clone, Copy)]
pub(super) enum Miss {
    Once,
    /// With every cleanup, on this version.
    Settled(u64),
    Forever,
}

pub(super) struct Pass<D: Document> {
    pub(super) reducer: &'static Reducer<D>,
    pub(super) tactic: &'static Tactic<D>,
    /// Tests since the last gain.
    pub(super) misses: u32,
    pub(super) care: Care,
    /// Its edits are apt to shorten a finite hang, and not to end it.
    pub(super) shortens: bool,
    /// Uncut tests that took about a whole timeout.
    slow_tests: u32,
    /// Near misses since the last gain.
    near_misses: u32,
    has_given_up: bool,
    /// It walks from the first edit to the last.
    is_turned: bool,
    /// Gains since the last test that failed.
    streak: u32,
    screened: FxHashSet<Key>,
    /// What the tactic proposed for the version with this id.
    proposed: Option<(u64, Chunk<D>)>,
    level: Level<D>,
}

/// One walk over the edits at one chunk size, from the last to the first.
struct Level<D: Document> {
    version: u64,
    waiting: Chunk<D>,
    /// Zero before the first level.
    chunk: usize,
    gained: bool,
    /// How many edits were under test when a gain made them void.
    lost: usize,
    /// The keys of all the edits that it began with.
    began_with: FxHashSet<Key>,
}

impl<D: Document> Pass<D> {
    pub(super) fn all(reducers: &[&'static Reducer<D>]) -> Vec<Self> {
        let pass = |reducer: &'static Reducer<D>, tactic| Pass {
            reducer,
            tactic,
            misses: 0,
            care: Care::Quick,
            shortens: matches!(reducer.stage, Stage::Code | Stage::Operands | Stage::Types),
            slow_tests: 0,
            near_misses: 0,
            has_given_up: false,
            is_turned: false,
            streak: 0,
            screened: FxHashSet::default(),
            proposed: None,
            level: Level::new(),
        };
        reducers
            .iter()
            .flat_map(|reducer| reducer.tactics.iter().map(|it| pass(reducer, it)))
            .collect()
    }

    pub(super) fn gain(&self) -> Gain {
        match self.reducer.stage {
            _ if matches!(self.tactic, Tactic::Sideways(_)) => Gain::Sideways,
            Stage::Layout | Stage::Names => Gain::NoLarger,
            _ => Gain::Smaller,
        }
    }

    pub(super) fn restart(&mut self) {
        (self.level, self.misses, self.streak) = (Level::new(), 0, 0);
    }

    pub(super) fn turn_around(&mut self) {
        (self.is_turned, self.proposed) = (!self.is_turned, None);
    }

    pub(super) fn note_answer(&mut self, answer: Answer) {
        if self.care != Care::Uncut {
            return;
        }
        let took_long = answer.is_interesting() || answer == Answer::NearMiss;
        self.slow_tests += u32::from(took_long);
        self.near_misses += u32::from(answer == Answer::NearMiss);
        if self.near_misses >= MOST_SLOW_CHUNKS && self.level.chunk > 1 {
            self.level = Level { chunk: 2, ..Level::new() };
        }
    }

    pub(super) fn note_gain(&mut self) {
        (self.level.gained, self.misses, self.near_misses) = (true, 0, 0);
        self.streak += 1;
    }

    pub(super) fn note_lost(&mut self, edits: usize) {
        self.level.lost += edits;
    }

    pub(super) fn note_misses(&mut self, tests: u64) {
        self.misses += tests as u32;
        self.streak = if tests > 0 { 0 } else { self.streak };
    }

    /// The tactic's edits for `version`, with the one to try first at the end.
    pub(super) fn proposals(&mut self, version: &Version<D>, hints: &Hints) -> &Chunk<D> {
        self.proposed.take_if(|(id, _)| *id != version.id);
        let proposed = || {
            let mut edits = propose(self.tactic, &version.document, hints);
            if self.is_turned {
                edits.reverse();
            }
            (version.id, edits)
        };
        &self.proposed.get_or_insert_with(proposed).1
    }

    /// Where a yes costs a timeout and a no next to nothing, it pays to weed out the edits that fail
    /// at once. The rest then tend to hold in large chunks.
    pub(super) fn next_to_screen(
        &mut self,
        version: &Version<D>,
        hints: &Hints,
        misses: &FxHashMap<Key, Miss>,
    ) -> Option<Chunk<D>> {
        let is_between_levels = self.level.waiting.is_empty() && self.level.chunk != 1;
        if self.care != Care::Uncut
            || !is_between_levels
            || self.is_spent()
            || !matches!(self.tactic, Tactic::Together(_))
        {
            return None;
        }
        let untried =
            self.proposals(version, hints).iter().filter(|it| !misses.contains_key(&it.key));
        let untried: Chunk<D> = untried.cloned().collect();
        if untried.len() > MOST_SLOW_SINGLES {
            return None;
        }
        untried.into_iter().find(|it| self.screened.insert(it.key)).map(|it| vec![it])
    }

    /// Whether it has edits left that are not worth their wait.
    pub(super) fn is_spent(&self) -> bool {
        let is_minor =
            self.reducer.stage != Stage::Code || matches!(self.tactic, Tactic::Seldom(_));
        self.care == Care::Uncut
            && (self.has_given_up || is_minor && self.slow_tests >= MOST_SLOW_TESTS)
    }

    /// The next edits to try together, or `None` once each has been tried alone.
    pub(super) fn next_chunk(
        &mut self,
        version: &Version<D>,
        hints: &Hints,
        misses: &FxHashMap<Key, Miss>,
        walk: Walk,
    ) -> Option<Chunk<D>> {
        let has_turn = match self.tactic {
            Tactic::Seldom(_) => walk != Walk::Fresh,
            Tactic::Sideways(_) => walk == Walk::Sideways,
            _ => true,
        };
        if self.is_spent() || !has_turn {
            return None;
        }
        let is_due = |proposal: &&Arc<Proposal<D>>| match misses.get(&proposal.key) {
            None => true,
            Some(Miss::Once) => walk == Walk::Sweep,
            Some(Miss::Settled(id)) => walk == Walk::Sweep && *id != version.id,
            Some(Miss::Forever) => false,
        };
        if self.level.version != version.id && !self.level.waiting.is_empty() {
            let due = self.proposals(version, hints).iter().filter(is_due).cloned().collect();
            self.level.follow(version.id, due);
        }
        if self.level.waiting.is_empty() {
            if self.level.chunk == 1 {
                return None;
            }
            let due: Chunk<D> =
                self.proposals(version, hints).iter().filter(is_due).cloned().collect();
            let together = walk == Walk::Fresh && matches!(self.tactic, Tactic::Together(_));
            let chunk = if together { self.level.next_chunk_size(&due) } else { 1 };
            if self.care == Care::Uncut && chunk * MOST_SLOW_SINGLES < due.len() {
                self.has_given_up = true;
                return None;
            }
            self.streak = 0;
            let began_with = due.iter().map(|it| it.key).collect();
            self.level = Level {
                version: version.id,
                waiting: due,
                chunk,
                gained: false,
                lost: 0,
                began_with,
            };
        }
        // Where single edits keep holding, take several. Any that then fail come up in the next round.
        let combines = matches!(self.tactic, Tactic::Together(_) | Tactic::Seldom(_));
        let stride = if combines { 1 << (self.streak / 2).min(4) } else { 1 };
        let start = self.level.waiting.len().saturating_sub(if self.level.chunk == 1 {
            stride
        } else {
            self.level.chunk
        });
        Some(self.level.waiting.split_off(start)).filter(|chunk| !chunk.is_empty())
    }
}

impl<D: Document> Level<D> {
    fn new() -> Self {
        Level {
            version: 0,
            waiting: Vec::new(),
            chunk: 0,
            gained: false,
            lost: 0,
            began_with: FxHashSet::default(),
        }
    }

    fn next_chunk_size(&self, due: &Chunk<D>) -> usize {
        // Removing an array's elements makes new edits of the rest, which the walk then passes over.
        let (count, is_new) =
            (due.len(), |it: &&Arc<Proposal<D>>| !self.began_with.contains(&it.key));
        if self.gained && due.iter().filter(is_new).count() >= (count / 4).max(MANY_NEW_EDITS) {
            return self.chunk.min(count / 2);
        }
        // A whole level without a gain shows that needed edits lie close together.
        let divisor = if self.gained || self.chunk >= count { 2 } else { 4 };
        match self.chunk.min(count) {
            0 => count.max(1),
            ..=4 if !self.gained => 1,
            chunk => chunk.div_ceil(divisor),
        }
    }

    /// Takes up a new version's edits at the place that the walk had reached.
    fn follow(&mut self, version: u64, mut due: Chunk<D>) {
        let places: FxHashMap<Key, usize> = due.iter().map(|it| it.key).zip(1..).collect();
        let known = self
            .waiting
            .iter()
            .rev()
            .enumerate()
            .find_map(|(passed, it)| Some((passed, *places.get(&it.key)?)));
        let (passed, known) = known.unwrap_or((self.waiting.len(), 0));
        // Removing an array's elements makes new edits of the rest, which take the old ones' place.
        let is_new = |it: &&Arc<Proposal<D>>| !self.began_with.contains(&it.key);
        let renamed = due[known..].iter().take_while(is_new).count();
        let lost = std::mem::take(&mut self.lost);
        let end = if known == 0 {
            passed + lost.min(renamed)
        } else {
            known + renamed.min(passed + lost)
        };
        due.truncate(end);
        (self.version, self.waiting) = (version, due);
    }
}
