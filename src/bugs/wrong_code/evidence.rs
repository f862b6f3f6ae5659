//! A miscompile's part of run.sh, test.ll and report.md.

use interestingness::{Behaviour, Tool};
use serde::Serialize;

use super::build::Runner;
use super::code::text;
use super::miscompile::Miscompile;
use super::recipe::{MOST_LINES, Recipe, Steps};
use super::sides::Sides;
use super::wrong_output::{self, Shows};
use crate::case::Publishing;
use crate::report::markdown::{bounded, fence, span};
use crate::report::{Evidence, Scrubbed, Shown};
use crate::trouble::{Result, check_interrupt};

/// The field `wrong_code` of `report.json`.
#[derive(Serialize)]
struct Fields<'a> {
    /// The commands that build the program and run it.
    steps: &'a [Scrubbed],
    expected: ShownBehaviour,
    actual: ShownBehaviour,
    /// The first value that the culprit changes.
    difference: Option<&'a str>,
    /// The guilty function on both sides of the culprit.
    before: Option<&'a str>,
    after: Option<&'a str>,
}

#[derive(Serialize)]
struct ShownBehaviour {
    ending: String,
    stdout: Vec<String>,
}

pub fn evidence(program: &Miscompile, publishing: &Publishing) -> Result<Evidence> {
    let Publishing { scrubber, name, module, finding, .. } = *publishing;
    // expected.txt must be what the scrubbed module prints, which tells no more than that does.
    let scrubbed =
        (!publishing.is_tested).then(|| program.assumed_on(module.to_vec().into())).transpose()?;
    let Miscompile { build, expected, actual, .. } = scrubbed.as_ref().unwrap_or(program);
    let stages = build.stages();
    let recipe = Recipe {
        last_steps: build.last_steps(stages.last().map_or(name, |stage| stage.2)),
        stages,
        expected: expected.behaviour(),
        time_limit: expected.time_limit(&build.runner),
        steps: Steps { major: build.toolchain.major(), scrubber },
    };
    let is_in_llc = finding.is_some_and(|it| it.half == Some(Tool::Llc));
    let guilty = if is_in_llc { recipe.stages.len().saturating_sub(1) } else { 0 };
    let is_run = build.runner != Runner::Interpreter;
    let Shows { steps, script, lit, mut files } = match is_run {
        true => recipe.shows(name),
        false => {
            // After a signal, the last report is written with nothing more being run.
            let output = check_interrupt().is_ok().then(|| build.optimise(module)).transpose()?;
            let output = output.and_then(Result::ok).unwrap_or_default();
            wrong_output::shows(&recipe.stages[0], &output, &recipe.steps, publishing)
        }
    };
    let sides = Sides::of(publishing)?;
    let fields = Fields {
        steps: &steps,
        expected: ShownBehaviour::of(expected.behaviour()),
        actual: ShownBehaviour::of(&Behaviour::of(actual)),
        difference: finding.and_then(|it| it.difference.as_deref()),
        before: sides.before.as_deref(),
        after: sides.after.as_deref(),
    };
    let sections = [fields.sections(is_run), sides.sections()].concat();
    files.extend(sides.alive.clone().map(|it| ("alive2.ll".into(), it)));
    Ok(Evidence {
        oracle: "interpreter",
        command: recipe.steps.compiles(&recipe.stages, name).swap_remove(guilty).0,
        shown: Shown {
            fields: scrubber.field("wrong_code", serde_json::to_value(&fields)?),
            sections: sections.iter().map(|it| scrubber.text(it)).collect(),
            steps,
            ..Shown::default()
        },
        script,
        lit: Some(lit),
        checked_by: recipe.stages.first().filter(|_| guilty == 0).map(|stage| stage.1.clone()),
        files,
        notes: Vec::new(),
        hidden_bin: None,
    })
}

impl Fields<'_> {
    fn sections(&self, is_run: bool) -> Vec<String> {
        let behaviour = |label: &str, it: &ShownBehaviour| match it.stdout.is_empty() {
            true => format!("**{label}:** no output, and {}.", it.ending),
            false => format!(
                "**{label}:** {}, after\n\n{}",
                it.ending,
                fence("text", &bounded(&it.stdout.join("\n")))
            ),
        };
        let mut parts = vec![
            "## Failure".into(),
            behaviour("Expected", &self.expected),
            behaviour("Actual", &self.actual),
            format!(
                "An interpreter that checks for undefined behaviour finds none in the reproducer{}",
                match is_run {
                    true => ", and an unoptimised build behaves as expected.",
                    false =>
                        ". The actual behaviour is that of opt's output in the same interpreter, \
                              and run.sh compares the output with `wrong.ll`.",
                }
            ),
        ];
        parts.extend(self.difference.map(|it| format!("**First difference:** {}", span(it))));
        parts
    }
}

impl ShownBehaviour {
    fn of(behaviour: &Behaviour) -> Self {
        let stdout = text(&behaviour.stdout).lines().take(MOST_LINES).map(Into::into).collect();
        Self { ending: behaviour.ending.to_string(), stdout }
    }
}
