//! The search for a small program that is free of undefined behaviour and still miscompiled.

use std::sync::atomic::Ordering::Relaxed;

use ir::{Bytes, Module};
use reducers::{Judge as _, Proof};

use super::bug::WrongCode;
use super::guided::REDUCERS;
use super::judge::Judge;
use super::miscompile::Miscompile;
use super::reference::plain;
use super::undef::without_undef;
use crate::case::{Established, Plan, SearchOptions, Searched, Searcher, Token};
use crate::trouble::{Explain, Trouble};

/// Does away with the many small functions that C++ and Rust are written in.
pub const INLINING: &str = "function(sroa),cgscc(inline),function(sroa,simplifycfg),globaldce";

/// `closed` is a program that the interpreter runs to its end.
pub fn search(
    closed: &Miscompile,
    options: &SearchOptions,
    searcher: Searcher,
) -> Established<Searched> {
    let defined = without_undef(&Module::read(closed.module.clone())?);
    let start = closed.with_module(&defined)?.unwrap_or(closed.clone());
    let judge = Judge::new(&start, options.allows_fast_test())?;
    if !judge.confirm(&start.module, Proof::Step, &Token::default())?.answer.is_interesting() {
        answer!(
            Unproved,
            "the compiled program misbehaves only some of the time, so it cannot be reduced"
        );
    }
    let outcome = searcher(Plan {
        judge: &judge,
        tests: &|| judge.tests.load(Relaxed),
        start: Some(start.module.clone()),
        added: &REDUCERS,
        // The judge keeps the triple, and a function that runs needs its body.
        left_out: vec!["target-triple", "function-bodies"],
        // Most values of unoptimised code go in one step with the clean-up passes.
        waits_for: Some(("seen-values", "ir-passes")),
        pipeline: Some(INLINING),
        // LLVM's clean-up passes write `undef` where a variable had no value yet, and add promises.
        mend: |text| Some(plain(&without_undef(&Module::read(text).ok()?))?.0.into()),
        may_hang: false,
        function: None,
        reads_text: false,
    })?;
    let text = Bytes::from(outcome.text.clone());

    let result = match start.with_module(&Module::read(text.clone())?) {
        Err(Trouble::Interrupted) => start.assumed_on(text)?,
        result => result?.context("the result misbehaves only some of the time")?,
    };
    Ok(Ok(Searched {
        outcome,
        tests: judge.tests.load(Relaxed),
        oracle: "interpreter",
        is_forked: false,
        growth: None,
        inner_failure: None,
        other_failures: Vec::new(),
        result: Some(WrongCode::closed(result)?),
    }))
}
