//! Searches every function, in rounds of growing effort, and tells what was tried.
//!
//! Budgets are counts and seeds are fixed, so the answer does not depend on the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use indicatif::HumanCount;
use interpreter::function::{Budget, Input};
use ir::Symbol;
use rayon::prelude::*;

use super::compiled::{Compiled, Effort};
use super::proof::{Doubt, Refuted};
use crate::bugs::wrong_code::code::plain_name;
use crate::case::{Context, NoBug};
use crate::trouble::{Result, check_interrupt, interrupt};

/// The inputs of one search, and how many searches each function gets.
const ROUNDS: [(u64, u64); 4] = [(2_000, 1), (8_000, 1), (32_000, 2), (32_000, 8)];
/// A later round is left out if it would try more.
const MOST_INPUTS_IN_A_ROUND: u64 = 1_000_000;
const STEPS_PER_INPUT: u64 = 600;
/// An input that is run natively costs about as much as this many that are only interpreted.
const NATIVE_COST: u64 = 2;

/// A function of one module under one compiler.
pub struct Target {
    compiled: Arc<Compiled>,
    function: Symbol,
    name: String,
    inputs: u64,
    obstacle: Option<String>,
    doubt: Option<String>,
    is_done: bool,
}

pub struct Survey<'a> {
    pub cx: &'a Context,
    pub targets: Vec<Target>,
    pub near: &'a [Input],
}

/// What one search has to say of its target.
struct News {
    inputs: u64,
    obstacle: Option<String>,
    found: Option<Result<Refuted, Doubt>>,
}

impl Target {
    pub fn new(compiled: &Arc<Compiled>, function: Symbol) -> Self {
        let name = compiled.module.item(function).map(plain_name).unwrap_or_default();
        let (compiled, obstacle, doubt) = (compiled.clone(), None, None);
        Self { compiled, function, name, inputs: 0, obstacle, doubt, is_done: false }
    }

    fn size(&self) -> u64 {
        self.compiled.module.item(self.function).map_or(0, |it| it.size().instructions.into())
    }
}

impl Survey<'_> {
    /// Small functions go first, since a caller shows the fault of its callee too.
    pub fn run(&mut self) -> Result<Option<Refuted>> {
        self.targets.sort_by_cached_key(|it| (!it.compiled.compiler.is_opt(), it.size()));
        let (cx, inputs) = (self.cx, AtomicU64::new(0));
        let deadline = cx.max_time.map(|time| Instant::now() + time);
        let names: BTreeSet<_> = self.targets.iter().map(|it| it.name.clone()).collect();
        let functions = counted(names.len() as u64, "function");
        let status =
            || format!("searching {functions}: {} inputs", HumanCount(inputs.load(Relaxed)));
        let (ticker, threads) = (Mutex::new(cx.ticker(status())), cx.threads(cx.jobs)?);
        for (round, (count, seeds)) in ROUNDS.into_iter().enumerate() {
            let open = (0..self.targets.len()).filter(|at| !self.targets[*at].is_done);
            let open: Vec<_> = open.collect();
            let seeds = seeds.min(MOST_INPUTS_IN_A_ROUND / (count * open.len().max(1) as u64));
            let seeds = 0..if round == 0 { 1 } else { seeds };
            let jobs = seeds.flat_map(|seed| open.iter().map(move |at| (*at, seed)));
            let first_found = AtomicUsize::new(usize::MAX);
            let work = |(job, (at, seed)): (usize, (usize, u64))| {
                let Target { compiled, function, .. } = &self.targets[at];
                // However short the time, something is tried.
                let may_be_late = round > 0 || job >= cx.jobs.max(4);
                let stop = &|| {
                    first_found.load(Relaxed) < job
                        || interrupt().is_cancelled()
                        || compiled
                            .compiler
                            .build
                            .cancel
                            .as_ref()
                            .is_some_and(|it| it.is_cancelled())
                        || may_be_late && deadline.is_some_and(|it| Instant::now() >= it)
                };
                if stop() {
                    return Ok(None);
                }
                let count = count / compiled.compiler.native.as_ref().map_or(1, |_| NATIVE_COST);
                let budget = Budget { inputs: count, steps: count * STEPS_PER_INPUT };
                let seed = (round as u64) << 32 | seed;
                let tried = compiled.search(
                    *function,
                    &Effort { seed, budget, near: self.near, values: &[], stop },
                )?;
                let refuted =
                    |example| Refuted { compiled: compiled.clone(), function: *function, example };
                let found = tried.found.map(|it| refuted(it).proved()).transpose()?;
                if let Some(Ok(_)) = found {
                    first_found.fetch_min(job, Relaxed);
                }
                inputs.fetch_add(tried.inputs, Relaxed);
                let mut ticker = ticker.lock().unwrap_or_else(PoisonError::into_inner);
                ticker.iter_mut().for_each(|it| it.update(&status, false));
                let obstacle = tried.obstacle.filter(|_| !stop());
                Ok(Some((job, at, News { inputs: tried.inputs, obstacle, found })))
            };
            let all: Result<Vec<_>> =
                threads.install(|| jobs.enumerate().par_bridge().map(work).collect());
            check_interrupt()?;
            let mut all: Vec<_> = all?.into_iter().flatten().collect();
            all.sort_by_key(|it| it.0);
            for (_, at, news) in all {
                if let Some(refuted) = self.targets[at].learn(news, round) {
                    return threads.install(|| refuted.simplified()).map(Some);
                }
            }
        }
        Ok(None)
    }

    /// The answer when nothing is found. `unseen` is what no search could look at.
    pub fn answer(&self, unseen: Option<Unseen>) -> NoBug {
        let ran = self.targets.iter().filter(|it| it.inputs > 0);
        let functions = ran.map(|it| &it.name).collect::<BTreeSet<_>>().len() as u64;
        let inputs = counted(self.targets.iter().map(|it| it.inputs).sum(), "input");
        let doubts = self.targets.iter().filter_map(|it| Some((&it.name, it.doubt.as_ref()?)));
        let doubts: BTreeMap<_, _> = doubts.collect();
        let mut text = match functions {
            0 => "no function could be run".to_owned(),
            _ => format!("found no miscompile in {}, on {inputs}", counted(functions, "function")),
        };
        text.extend(unseen.as_ref().map(|it| format!(". {}", it.sentence)));
        text.extend(doubts.iter().map(|(name, why)| format!("\n@{name} differs, but {why}")));
        let mut unrun = BTreeMap::<_, BTreeSet<_>>::new();
        let stages: BTreeSet<_> = self.targets.iter().map(Target::stage).collect();
        let judged = self.targets.iter().filter(|it| it.inputs > 0 || it.doubt.is_some());
        let judged: BTreeSet<_> = judged.map(|it| (it.stage(), &it.name)).collect();
        for target in self.targets.iter().filter(|it| !judged.contains(&(it.stage(), &it.name))) {
            let why = target.obstacle.as_deref().unwrap_or("--max-time ran out first");
            let stage =
                if stages.len() > 1 { format!("after {}, ", target.stage()) } else { "".into() };
            unrun
                .entry(format!("{stage}{why:.300}"))
                .or_default()
                .insert(format!("@{}", target.name));
        }
        if !unrun.is_empty() && functions > 0 {
            text += "\nThese could not be run:";
        }
        for (why, names) in unrun {
            text += &format!("\n  {}: {why}", Vec::from_iter(names).join(", "));
        }
        let text = text.replace(|it: char| it.is_control() && it != '\n', " ");
        let has_run = |stage: &&str| judged.iter().any(|it| it.0 == *stage);
        let is_tried = functions > 0 && stages.iter().all(has_run);
        match is_tried && doubts.is_empty() && unseen.is_none_or(|it| it.is_expected) {
            true => NoBug::DoesNotFail(text),
            false => NoBug::Unproved(text),
        }
    }
}

pub struct Unseen {
    pub sentence: String,
    /// Nobody can look there without a GPU, or the command stops before it.
    pub is_expected: bool,
}

impl Target {
    fn stage(&self) -> &'static str {
        if self.compiled.compiler.is_opt() { "opt" } else { "llc" }
    }

    fn learn(&mut self, News { inputs, obstacle, found }: News, round: usize) -> Option<Refuted> {
        self.inputs += inputs;
        self.obstacle = self.obstacle.take().or(obstacle);
        // A function with narrow conditions gets one more chance to be defined.
        self.is_done |= self.inputs == 0 && round > 0;
        match found? {
            Ok(refuted) => return Some(refuted),
            Err(Doubt { why, plain }) => {
                self.doubt.get_or_insert(why);
                self.is_done |= plain.is_none();
                self.compiled = plain.unwrap_or(self.compiled.clone());
            }
        }
        None
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
