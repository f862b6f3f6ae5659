//! The search for a small module that keeps the gap and its cause, and is still honest code.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use interestingness::{Ending, triple_of};
use ir::{ItemKind, Module, PartKind, Space, Symbol};
use reducers::{Answer, Care, Proof, Ruling};

use super::bug::WorseCode;
use super::compiler::{Runner, Way};
use super::hazards::{Allowed, Hazard, hazards};
use super::output::Output;
use super::pair::{Pair, gap};
use super::parting::Cause;
use super::start::function_alone;
use crate::case::{Plan, SearchOptions, Searched, Searcher, Token};
use crate::trouble::{Result, Trouble};

const LEFT_OUT: [&str; 7] = [
    // These would be refused each time.
    "target-triple",
    "calling-conventions",
    // These may leave an access out of bounds.
    "address-spaces",
    "memory-types",
    "members",
    // Costs go by type, and nobody tunes them for a loop that sums `i1`.
    "widths",
    "type-kinds",
];
/// A candidate on which an LLVM hangs is given up after this, and some multiple of the first run.
const PATIENCE: Duration = Duration::from_secs(5);

/// A gap that grows by more than this factor is another effect, such as a loop that now unrolls.
const MOST_GROWTH: i64 = 4;

struct Judge {
    gaps: RangeInclusive<i64>,
    pair: Pair,
    quick: Pair,
    cause: Cause,
    symbol: Symbol,
    target: Target,
    allowed: Allowed,
    allowed_in_outputs: BTreeSet<Hazard>,
    tests: AtomicU64,
}

/// What the function is compiled for. Defaults change between versions, so none may take its place.
#[derive(PartialEq)]
struct Target {
    triple: Option<String>,
    has_layout: bool,
    /// A kernel stays a kernel.
    convention: Option<Vec<u8>>,
    processor: [Option<Vec<u8>>; 2],
}

pub fn search(bug: &WorseCode, options: &SearchOptions, searcher: Searcher) -> Result<Searched> {
    let (case, mut pair) = (&bug.subject.case, bug.pair.clone());
    pair.runner.timeout = pair.runner.timeout.min(PATIENCE + bug.subject.first.run.cpu * 20);
    let text = options.cx.as_text(case, &case.input.bytes)?;
    let quick =
        if options.allows_fast_test() { pair.quickest(&text, bug.levels)? } else { pair.clone() };
    let (cause, symbol) = (bug.cause(&quick)?, pair.symbol());
    let alone = function_alone(bug, &text, &quick, &cause)?;
    let start = alone.as_ref().map(|it| it.subject.case.input.bytes.clone());
    let module = Module::read(start.clone().unwrap_or(text))?;
    let first = alone.as_ref().unwrap_or(bug);
    let judge = Judge {
        gaps: pair.least_gap..=gap(first.levels) * MOST_GROWTH,
        cause,
        target: Target::of(&module, symbol),
        allowed: Allowed::of(&module, symbol),
        allowed_in_outputs: found_by_optimisers(&first.outputs, symbol),
        tests: 0.into(),
        pair,
        quick,
        symbol,
    };
    let outcome = searcher(Plan {
        judge: &judge,
        tests: &|| judge.tests.load(Relaxed),
        start,
        added: &[],
        left_out: LEFT_OUT.into(),
        waits_for: None,
        pipeline: None,
        mend: Some,
        may_hang: false,
        function: Some(judge.pair.function.clone()),
        reads_text: false,
    })?;
    let result = match bug.with_module(&outcome.text) {
        Err(Trouble::Interrupted) => None,
        result => result?,
    };
    let way = judge.quick.runner.way;
    Ok(Searched {
        outcome,
        tests: judge.tests.load(Relaxed),
        oracle: if way == Way::Library { "in-process" } else { case.test.name() },
        is_forked: way == Way::Fork,
        growth: None,
        inner_failure: None,
        other_failures: Vec::new(),
        result: result.map(WorseCode::any),
    })
}

impl Judge {
    /// `pair` measures the gap. The cause is always looked for in the quick way.
    fn ruling(&self, pair: &Pair, text: &[u8], token: &Token) -> Result<Ruling> {
        self.tests.fetch_add(1, Relaxed);
        let cancellable = |pair: &Pair| Pair {
            runner: Runner { cancel: Some(token.0.clone()), ..pair.runner.clone() },
            ..pair.clone()
        };
        let answer = match self.answer(&cancellable(pair), &cancellable(&self.quick), text)? {
            Answer::No if token.0.is_cancelled() => Answer::Cancelled,
            answer => answer,
        };
        Ok(answer.into())
    }

    fn answer(&self, pair: &Pair, quick: &Pair, text: &[u8]) -> Result<Answer> {
        let is_honest =
            |it: Module| Target::of(&it, self.symbol) == self.target && self.allowed.covers(&it);
        if !Module::read(text.to_vec()).is_ok_and(is_honest) {
            return Ok(Answer::No);
        }
        let outputs = match pair.outputs(text)? {
            Ok(outputs) => outputs,
            Err(run) if matches!(run.ending, Ending::Invalid(_)) => return Ok(Answer::Invalid),
            Err(_) => return Ok(Answer::No),
        };
        let Some(levels) = pair.levels(&outputs).filter(|it| self.gaps.contains(&gap(*it))) else {
            return Ok(Answer::No);
        };
        let codes = outputs[0].function(&pair.function).zip(outputs[1].function(&pair.function));
        let holds = codes.is_some_and(|(old, new)| pair.measure.is_loss([&old, &new]))
            && found_by_optimisers(&outputs, self.symbol).is_subset(&self.allowed_in_outputs)
            && self.cause.holds(quick, text, levels)?;
        Ok(match pair.runner.way {
            _ if !holds => Answer::No,
            Way::Program => Answer::Yes,
            Way::Fork | Way::Library => Answer::Likely,
        })
    }
}

impl reducers::Judge for Judge {
    type Error = Trouble;
    type CancelToken = Token;

    fn guess(&self, text: &[u8], _: Care, token: &Token) -> Result<Ruling> {
        self.ruling(&self.quick, text, token)
    }

    fn confirm(&self, text: &[u8], _: Proof, token: &Token) -> Result<Ruling> {
        self.ruling(&self.pair, text, token)
    }
}

/// opt sees through memory and calls, as we do not.
fn found_by_optimisers(outputs: &[Output; 2], function: Symbol) -> BTreeSet<Hazard> {
    let found = |output: &Output| {
        Some(hazards(Module::read(output.ir()?.to_vec()).ok()?.function(function)?))
    };
    outputs.iter().filter_map(found).flatten().filter(Hazard::is_optimisers_verdict).collect()
}

impl Target {
    fn of(module: &Module, function: Symbol) -> Self {
        let (settings, item) = (|| module.items_of(ItemKind::Setting), module.item(function));
        let header = item.map(|it| it.statement());
        let groups = header
            .iter()
            .flat_map(|it| &it.references)
            .filter(|it| it.1.space() == Space::AttributeGroup);
        let attributes = groups.filter_map(|it| Some(module.item(it.1)?.statement())).chain(header);
        let value = |key: &str| {
            attributes.clone().find_map(|it| {
                let at = memchr::memmem::find(&it.text, key.as_bytes())?;
                Some(it.text[at + key.len()..].split(|byte| *byte == b'"').nth(1)?.to_vec())
            })
        };
        Self {
            triple: settings().find_map(|it| triple_of(&it.text)).map(Into::into),
            has_layout: settings().any(|it| it.statement().keyword() == b"datalayout"),
            convention: header.and_then(|it| {
                Some(it.at(it.parts_of(PartKind::CallingConvention).next()?.span).into())
            }),
            processor: [r#""target-cpu"="#, r#""target-features"="#].map(value),
        }
    }
}
