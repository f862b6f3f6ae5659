//! Tells the bug from a neighbour that has its pass and its message.

use std::sync::OnceLock;

use interestingness::{Failing, Failure, Oracle, Run, Strictness, Test, Verdict};
use ir::{ItemKind, Module, Space, Statement, Symbol};

use crate::bugs::crash::Crash;
use crate::case::Context;
use crate::trouble::{Result, check_interrupt};

/// What a target has when nobody asks for more.
const USUAL: &str = "x86-64 i686 pentium4 generic generic-rv32 generic-rv64 +cmov +cx8 +fxsr +mmx \
    +sse +sse2 +x87 +neon +fp-armv8 +v8a +outline-atomics +64bit +relax";

pub(super) struct Drift<'a> {
    crash: &'a Crash,
    /// Found out when a candidate first crashes somewhere else, which most never do.
    site_is_steady: OnceLock<bool>,
    processor: OnceLock<Vec<String>>,
}

impl<'a> Drift<'a> {
    pub(super) fn new(crash: &'a Crash) -> Self {
        Self { crash, site_is_steady: OnceLock::new(), processor: OnceLock::new() }
    }

    /// Whether `run`, which `oracle` accepts, shows another bug in the candidate `text`.
    pub(super) fn has_drifted(&self, oracle: &Oracle, run: &Run, text: &[u8]) -> Result<bool> {
        let Oracle::Signature(bug) = oracle else { return Ok(false) };
        if oracle.judge(run, Strictness::SameSite) != Verdict::Shows {
            return self.site_is_steady(bug);
        }
        if !bug.depends_on_processor() {
            return Ok(false);
        }
        let wanted = match self.processor.get() {
            Some(known) => known,
            None => {
                let case = &self.crash.subject.case;
                let input = self.crash.cx.as_text(case, &case.input.bytes)?;
                self.processor.get_or_init(|| processor(input, bug).unwrap_or_default())
            }
        };
        let kept = || processor(text.to_vec(), &Failure::of(run)?);
        Ok(!wanted.is_empty() && kept().is_some_and(|kept| kept != *wanted))
    }

    fn site_is_steady(&self, failure: &Failure) -> Result<bool> {
        if let Some(known) = self.site_is_steady.get() {
            return Ok(*known);
        }
        let Crash { cx: Context { pool, .. }, subject, .. } = self.crash;
        let test = subject.compiler().cloned().map_or(subject.case.test.clone(), Test::Command);
        let failing = Failing { test: &test, failure, ..subject.failing() };
        let is_steady = pool.has_steady_site(failing, &subject.options())?;
        check_interrupt()?;
        Ok(*self.site_is_steady.get_or_init(|| is_steady))
    }
}

/// What the failing function asks for beyond the usual: a processor, or else features.
fn processor(text: impl Into<ir::Bytes>, failure: &Failure) -> Option<Vec<String>> {
    let module = Module::read(text).ok()?;
    let name = failure.function.as_ref()?.as_bytes();
    let header = &*module.function(Symbol::unquoted(Space::Global, name))?.header;
    let groups = module.items_of(ItemKind::AttributeGroup);
    let groups = groups.filter(|group| header.references.iter().any(|(_, it)| *it == group.symbol));
    let statements: Vec<&Statement> = groups.map(|it| &**it.statement()).chain([header]).collect();
    let unusual = |key: &str| {
        let parts = statements.iter().filter_map(|it| Some(it.at(it.part(key)?.span)));
        let values = parts.filter_map(|part| str::from_utf8(part).ok()?.split('"').nth(3));
        let is_usual =
            |word: &&str| word.starts_with('-') || USUAL.split_whitespace().any(|it| it == *word);
        values.flat_map(|it| it.split(',')).filter(|it| !is_usual(it)).map(String::from).collect()
    };
    let cpu: Vec<String> = unusual("\"target-cpu\"");
    Some(if cpu.is_empty() { unusual("\"target-features\"") } else { cpu })
}
