//! The search for a small function that is still miscompiled on some input.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ir::Module;
use reducers::{Answer, Care, Proof, Ruling};

use super::bug::WrongFunction;
use super::compiler::Compiler;
use super::good_llvm::GoodLlvm;
use super::near::{QUICK, THOROUGH};
use crate::bugs::wrong_code::build::{Build, Made};
use crate::bugs::wrong_code::guided::PROMISES;
use crate::bugs::wrong_code::judge::{ruling, target};
use crate::bugs::wrong_code::search::INLINING;
use crate::bugs::wrong_code::undef::{holds_undef, without_undef};
use crate::case::{Bug, Established, Plan, SearchOptions, Searched, Searcher, Token};
use crate::trouble::{Explain, Result, Trouble};

struct Judge<'a> {
    start: &'a WrongFunction,
    /// The compiler inside libLLVM, where that shows the bug too.
    quick: Compiler,
    good: Option<GoodLlvm>,
    target: (Option<String>, Option<Vec<u8>>),
    allows_undef: bool,
    tests: AtomicU64,
}

pub fn search(
    bug: &WrongFunction,
    options: &SearchOptions,
    searcher: Searcher,
) -> Established<Searched> {
    let own = &bug.refuted.compiled.compiler;
    let defined = bug.again(own, without_undef(&bug.refuted.compiled.module))?;
    let start = defined.as_deref().unwrap_or(bug);
    let (module, quick) = (&start.refuted.compiled.module, own.with_build(own.build.in_process()));
    let text = ir::Bytes::from(module.print());
    let is_alike = options.allows_fast_test() && {
        let seen = start.refuted.near(&start.memory, (&quick, Module::read(text.clone())?), QUICK);
        matches!(seen?, Ok(Some(_)))
    };
    let judge = Judge {
        start,
        quick: if is_alike { quick } else { own.clone() },
        good: GoodLlvm::find(&start.refuted)?,
        target: target(module),
        allows_undef: holds_undef(module),
        tests: 0.into(),
    };
    let outcome = searcher(Plan {
        judge: &judge,
        tests: &|| judge.tests.load(Relaxed),
        start: Some(text),
        added: PROMISES,
        left_out: vec!["target-triple"],
        waits_for: None,
        pipeline: Some(INLINING),
        mend: |text| Some(without_undef(&Module::read(text).ok()?).print()),
        may_hang: false,
        function: None,
        reads_text: false,
    })?;
    let result = match start.again(own, Module::read(outcome.text.clone())?) {
        Err(Trouble::Interrupted) => start.assumed_on(&outcome.text)?,
        result => result?.context("the result is wrong only some of the time")?,
    };
    Ok(Ok(Searched {
        outcome,
        tests: judge.tests.load(Relaxed),
        oracle: "interpreter",
        is_forked: false,
        growth: None,
        inner_failure: None,
        other_failures: Vec::new(),
        result: Some(result),
    }))
}

impl Judge<'_> {
    fn judged(&self, text: &[u8], compiler: &Compiler, token: &Token, yes: Answer) -> Made<Answer> {
        self.tests.fetch_add(1, Relaxed);
        let fits =
            |it: &Module| target(it) == self.target && (self.allows_undef || !holds_undef(it));
        let Some(module) = Module::read(text.to_vec()).ok().filter(fits) else {
            return Ok(Ok(Answer::No));
        };
        let WrongFunction { refuted, memory, .. } = self.start;
        let build = Build { cancel: Some(token.0.clone()), ..compiler.build.clone() };
        let budget = if yes == Answer::Yes { THOROUGH } else { QUICK };
        let found =
            established!(refuted.near(memory, (&compiler.with_build(build), module), budget));
        let found = match found.filter(|it| it.example.unproved.is_empty()) {
            Some(found) if yes == Answer::Yes => found.proved()?.ok(),
            found => found,
        };
        // A guess on a backend would pay for a second link and a second run.
        let good = self.good.as_ref().filter(|_| yes == Answer::Yes || compiler.native.is_none());
        Ok(Ok(match found {
            Some(found) if good.map_or(Ok(false), |it| it.is_wrong_too(&found))? => Answer::No,
            Some(found) => {
                memory.keep(&found);
                yes
            }
            None if token.0.is_cancelled() => Answer::Cancelled,
            None => Answer::No,
        }))
    }
}

impl reducers::Judge for Judge<'_> {
    type Error = Trouble;
    type CancelToken = Token;

    fn guess(&self, text: &[u8], _: Care, token: &Token) -> Result<Ruling> {
        ruling(self.judged(text, &self.quick, token, Answer::Likely))
    }

    fn confirm(&self, text: &[u8], _: Proof, token: &Token) -> Result<Ruling> {
        ruling(self.judged(text, &self.start.refuted.compiled.compiler, token, Answer::Yes))
    }
}
