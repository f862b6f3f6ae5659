//! Writes what is known of a miscompile to the folder.

use std::fs;
use std::path::Path;

use anyhow::Result;
use interestingness::{Behaviour, Tool};
use ir::{Module, Space, Symbol};

use super::dossier::{Dossier, MODULE};
use crate::bugs::wrong_code::{Miscompile, changed_function, pair};
use crate::cli::Summary;
use crate::report::{
    self, EXPECTED, Lengths, Milestone, Missing, Pass, RUN_SCRIPT, Recipe, Report, ShownBehaviour,
    Version, WrongCode,
};
use crate::repro::checks::checked_test;
use crate::repro::publish::{size, version, write};
use crate::repro::specimen::Bench;
use crate::steps::isolate::{self, Finding};

impl Dossier<'_> {
    pub fn publish(&self) -> Result<Report> {
        let (Miscompile { build, expected, actual, failure, .. }, bench) =
            (&self.program, &self.bench);
        let scrubber = &bench.scrubber;
        let module = scrubber.module(&self.program.module, Lengths::Kept);
        let stages = build.stages();
        let recipe = Recipe {
            last_steps: build.last_steps(stages.last().map_or(MODULE, |stage| stage.2)),
            stages,
            expected: expected.behaviour(),
            time_limit: expected.time_limit(&build.runner),
            major: build.toolchain.major(),
            scrubber,
        };
        let (first, last) = (self.first.as_ref(), self.last.as_ref());
        let is_in_llc = last.is_some_and(|it| it.half == Some(Tool::Llc));
        let guilty = if is_in_llc { recipe.stages.len().saturating_sub(1) } else { 0 };
        let sides = last.and_then(|it| sides(it, bench));
        let function = sides.as_ref().and_then(|[before, after]| {
            let named = last?.culprit.as_ref()?.symbol.as_ref();
            let named = named.map(|it| Symbol::unquoted(Space::Global, it.as_bytes()));
            changed_function(before, after).or(named)
        });
        let side = |at: usize| {
            let module = &sides.as_ref()?[at];
            let text = function
                .and_then(|it| module.function(it))
                .map_or(module.print(), |it| it.print().into());
            Some(String::from_utf8_lossy(&text).trim().to_owned())
        };
        let pass = |choose: fn(&Finding) -> &Option<isolate::Pass>| {
            let [whole, own] = [first, last].map(|it| it.and_then(|it| choose(it).as_ref()));
            let function = whole.filter(|it| own.is_some_and(|own| own.pass == it.pass));
            let function = function.and_then(|it| Pass::new(it, scrubber).function);
            let pass = Pass::new(own.or(whole)?, scrubber);
            Some(Pass { function: function.or(pass.function.clone()), ..pass })
        };
        let missing =
            |(&stage, reason): (_, &String)| Missing { stage, reason: scrubber.text(reason) };
        let summary = Summary::new(failure, "interpreter", build.runs(), self.started.elapsed());
        let mut report = Report {
            version: version(bench, &build.toolchain),
            command: recipe.compiles(MODULE).into_iter().nth(guilty).map(|(words, _)| words),
            confirmed: !self.missing.contains_key(&Milestone::Confirm),
            culprit: pass(|it| &it.culprit),
            trigger: pass(|it| &it.trigger),
            detector: pass(|it| &it.detector),
            workaround: first.and_then(|it| it.workaround.as_deref()).map(|it| scrubber.text(it)),
            versions: self.versions.iter().map(|row| Version::new(row, scrubber)).collect(),
            before: size(&self.whole.module),
            after: size(&module),
            notes: self.notes.clone(),
            missing: self.missing.iter().map(missing).collect(),
            wrong_code: Some(WrongCode {
                steps: recipe.steps(MODULE),
                expected: ShownBehaviour::new(expected.behaviour(), scrubber),
                actual: ShownBehaviour::new(&Behaviour::of(actual), scrubber),
                difference: last
                    .and_then(|it| it.difference.as_deref())
                    .map(|it| scrubber.text(it)),
                before: side(0),
                after: side(1),
            }),
            ..Report::new(summary, self.origin.as_ref(), scrubber)
        };
        let blamed = first.and_then(|it| it.culprit.as_ref()).map(|it| &it.pass);
        if let Some(pass) =
            blamed.filter(|it| report.culprit.as_ref().is_some_and(|own| own.pass != **it))
        {
            report
                .notes
                .push(format!("In the whole program, `{pass}` is the first pass to go wrong."));
        }
        report.title = report::title(&report, failure, &module, scrubber);

        let compiler = recipe.stages.first().map(|stage| &stage.1).filter(|_| guilty == 0);
        let text = (&*report.title, &module[..]);
        let test =
            compiler.and_then(|it| checked_test(bench.pool, it, &self.versions, text, scrubber));
        let mut files = vec![
            (MODULE.to_owned(), module.clone()),
            (RUN_SCRIPT.into(), recipe.run_script(MODULE).into_bytes()),
            (EXPECTED.into(), scrubber.bytes(&expected.behaviour().stdout)),
            ("test.ll".into(), test.unwrap_or_else(|| recipe.lit_test(&report.title, &module))),
        ];
        let alive = sides
            .as_ref()
            .and_then(|[before, after]| pair(before, after, changed_function(before, after)?));
        files.extend(
            alive
                .filter(|_| last.is_some_and(is_within_function))
                .map(|it| ("alive2.ll".into(), it)),
        );
        write(self.folder, report, files, Some((MODULE, &module)))
    }
}

/// The IR before the culprit and after it.
fn sides(finding: &Finding, bench: &Bench) -> Option<[Module; 2]> {
    let read = |path: &Path| {
        let text = fs::read(path).ok().filter(|_| path.extension() != Some("mir".as_ref()))?;
        Module::read(bench.scrubber.module(&text, Lengths::Kept)).ok()
    };
    Some([read(finding.before.as_ref()?)?, read(finding.after.as_ref()?)?])
}

/// Alive2 sees one function, so a pass that looks at its callers or callees is beyond it.
fn is_within_function(finding: &Finding) -> bool {
    let interprocedural = [
        "inline",
        "ipsccp",
        "argpromotion",
        "deadargelim",
        "function-attrs",
        "globalopt",
        "attributor",
        "always-inline",
    ];
    finding
        .culprit
        .as_ref()
        .is_some_and(|it| it.symbol.is_some() && !interprocedural.contains(&&*it.pass))
}
