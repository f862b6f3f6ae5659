//! Drops the passes and flags of an invocation that its failure does not need.

use std::ffi::OsString;

use interestingness::{Argument, Invocation, PassTree, Tool, triple_of, without_parameters};
use reducers::minimize;

use crate::case::{AnyBug, Bug};
use crate::trouble::{Explain, Result};

/// A smaller module often needs fewer passes and flags, under which it may then shrink further.
/// `None` if it needs them all.
pub fn shorten(bug: &AnyBug) -> Result<Option<AnyBug>> {
    let mut best: Option<AnyBug> = None;
    for (at, (whole, needed_flags)) in bug.compilers().into_iter().enumerate() {
        let (current, pipeline) =
            (best.as_ref().unwrap_or(bug), whole.value("passes").and_then(PassTree::parse));
        let shortening = Shortening {
            module: &bug.subject().case.input.bytes,
            pipeline: pipeline.as_ref().filter(|it| it.passes().len() > 1),
            needed: None,
            needed_flags,
            keeps_processor: bug.subject().failure.depends_on_processor(),
        };
        let shortened = shortening.apply(&whole, |shorter, _| current.shows_under(at, shorter))?;
        if let Some(shorter) =
            shortened.map(|it| it.invocation).filter(|it| words(it) != words(&whole))
        {
            best = Some(
                current
                    .under(at, &shorter)?
                    .context("the failure did not recur with fewer flags")?,
            );
        }
    }
    Ok(best)
}

/// Without a triple llc compiles for its host. The reader's may be another, and a reduction that
/// drops the module's triple may end up at the same message from another backend.
pub fn pin_target(bug: &dyn Bug, text: &[u8]) -> Result<Option<AnyBug>> {
    let is_free =
        |it: &Invocation| it.tool == Some(Tool::Llc) && !it.has("mtriple") && !it.has("march");
    let Some(llc) = bug.compilers().into_iter().next().map(|it| it.0).filter(is_free) else {
        return Ok(None);
    };
    let host = format!("{}-linux-gnu", std::env::consts::ARCH);
    let triple = triple_of(text).filter(|it| !it.is_empty()).unwrap_or(&host);
    let mut pinned = llc.with_arguments([]).and([format!("-mtriple={triple}")]);
    pinned.arguments.extend(llc.arguments);
    bug.under(0, &pinned)
}

/// In no order that matters.
pub fn words(compiler: &Invocation) -> Vec<OsString> {
    let mut words = compiler.command().argv;
    words.sort();
    words
}

#[derive(Default)]
pub struct Shortening<'a> {
    /// What the invocation reads.
    pub module: &'a [u8],
    /// A pipeline to take the place of the invocation's, and to lose passes.
    pub pipeline: Option<&'a PassTree>,
    /// A pass or flag that stays.
    pub needed: Option<&'a str>,
    pub needed_flags: &'a [&'a str],
    /// On another processor, the same words would be another failure.
    pub keeps_processor: bool,
}

/// An invocation that was seen to fail, with the passes left of [`Shortening::pipeline`].
pub struct Shortened {
    pub invocation: Invocation,
    pub passes: Vec<String>,
}

impl Shortening<'_> {
    /// `fails` is also told how many passes of the pipeline are left, and is last true of the
    /// result. `None` if not even the whole fails.
    pub fn apply<E>(
        &self,
        whole: &Invocation,
        mut fails: impl FnMut(&Invocation, usize) -> Result<bool, E>,
    ) -> Result<Option<Shortened>, E> {
        let (mut invocation, mut passes) = (whole.clone(), Vec::new());
        if let Some(pipeline) = self.pipeline {
            let all = pipeline.passes();
            let running = |kept: &[usize]| {
                let mut running = whole.with(&format!("-passes={}", pipeline.keeping(kept)));
                running.arguments.rotate_right(1);
                running
            };
            let is_needed =
                |at: &usize| self.needed.is_none_or(|it| it == without_parameters(all[*at]));
            let mut fails = |kept: &[usize]| {
                Ok(kept.iter().any(is_needed) && fails(&running(kept), usize::MAX)?)
            };
            // Some releases print a class name for a pass that has no other.
            let named = (0..all.len()).filter(|at| !all[*at].starts_with(char::is_uppercase));
            let named: Vec<_> = named.collect();
            if !fails(&named)? {
                return Ok(None);
            }
            let kept = minimize(named, fails)?;
            (invocation, passes) =
                (running(&kept), kept.iter().map(|at| all[*at].into()).collect());
        }

        let arguments = &invocation.arguments;
        let (fixed, optional): (Vec<_>, Vec<_>) =
            (0..arguments.len()).partition(|at| self.stays(&invocation, &arguments[*at]));
        let keeping = |kept: &[usize]| {
            let is_kept = |at: &usize| kept.contains(at) || fixed.contains(at);
            invocation.with_arguments(
                (0..arguments.len()).filter(is_kept).map(|at| arguments[at].clone()),
            )
        };
        let mut fails = |kept: &[usize]| fails(&keeping(kept), passes.len());
        // A dump carries its target, so most often no flag is needed, and that takes one run.
        let kept = if fails(&[])? {
            Vec::new()
        } else if !optional.is_empty() && fails(&optional)? {
            minimize(optional, |kept| Ok(!kept.is_empty() && fails(kept)?))?
        } else {
            return Ok(None);
        };
        Ok(Some(Shortened { invocation: keeping(&kept), passes }))
    }

    /// Without a triple, the result would depend on the host.
    fn stays(&self, invocation: &Invocation, argument: &Argument) -> bool {
        match argument.name() {
            "" => argument.is_candidate(),
            name if self.needed_flags.contains(&name) => true,
            "o" | "x" | "S" | "disable-output" | "triple" => true,
            "mtriple" | "march" => triple_of(self.module).is_none(),
            "mcpu" | "mattr" | "target-cpu" | "target-feature" => self.keeps_processor,
            name if invocation.tool == Some(Tool::Cc1) => name.starts_with("emit-"),
            name => invocation.selects_passes(name) || Some(name) == self.needed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened(line: &str, pipeline: Option<&str>, wanted: &[&str]) -> Option<String> {
        let pipeline = pipeline.and_then(PassTree::parse);
        let shortening = Shortening { pipeline: pipeline.as_ref(), ..Shortening::default() };
        let fails = |it: &Invocation, _| {
            let words = it.lossy_words().join(" ");
            Ok::<_, ()>(wanted.iter().all(|part| words.contains(part)))
        };
        let found = shortening.apply(&Invocation::of(Tool::Opt, line.split(' ')), fails).unwrap();
        Some(found?.invocation.lossy_words().join(" "))
    }

    #[test]
    fn passes_and_flags_go_and_the_rest_keeps_its_order_and_spelling() {
        let line = "--b 2 -mtriple x -a {} -c=3 -O2 -o -";
        let expected = "opt --b 2 -mtriple x {} -O2 -o -";
        assert_eq!(shortened(line, None, &["--b 2"]).unwrap(), expected);
        let expected = "opt -passes=function(gvn) -mtriple x {} -c=3 -o -";
        let pipeline = Some("inline,function(sroa,gvn)");
        assert_eq!(shortened(line, pipeline, &["gvn", "-c="]).unwrap(), expected);
        assert_eq!(shortened(line, pipeline, &["licm"]), None);
    }
}
