//! A miscompile's part of run.sh, test.ll and report.md.

use interestingness::{Behaviour, Tool};
use ir::Module;
use serde::Serialize;

use super::alive::{changed_function, pair};
use super::blame::sides;
use super::build::Runner;
use super::code::{global, text};
use super::miscompile::Miscompile;
use super::recipe::{EXPECTED, MOST_LINES, Recipe};
use crate::case::{Finding, Publishing};
use crate::report::markdown::{UNFOLDED_LINES, bounded, fence, folded, span};
use crate::report::{Evidence, Lengths, Scrubbed, Shown};
use crate::trouble::Result;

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
    before: Option<String>,
    after: Option<String>,
}

#[derive(Serialize)]
struct ShownBehaviour {
    ending: String,
    stdout: Vec<String>,
}

pub fn evidence(program: &Miscompile, publishing: &Publishing) -> Result<Evidence> {
    let Publishing { scrubber, name, module, finding, .. } = *publishing;
    ensure!(
        program.build.runner != Runner::Interpreter,
        "run.sh has to run the program, and this machine cannot; say how with --run"
    );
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
        major: build.toolchain.major(),
        scrubber,
    };
    let is_in_llc = finding.is_some_and(|it| it.half == Some(Tool::Llc));
    let guilty = if is_in_llc { recipe.stages.len().saturating_sub(1) } else { 0 };
    let read = |text: &Vec<u8>| Module::read(scrubber.module(text, Lengths::Kept));
    let sides = match finding.map(sides).transpose()?.flatten() {
        Some([before, after]) => Some([read(&before)?, read(&after)?]),
        None => None,
    };
    let changed = sides.as_ref().and_then(|[before, after]| changed_function(before, after));
    let named = finding.and_then(|it| Some(global(it.culprit.as_ref()?.symbol.as_ref()?)));
    let side = |at: usize| {
        let module = &sides.as_ref()?[at];
        let function = changed.or(named).and_then(|it| module.function(it));
        Some(text(&function.map_or(module.print(), |it| it.print().into())).trim().to_owned())
    };
    let steps = recipe.steps(name);
    let fields = Fields {
        steps: &steps,
        expected: ShownBehaviour::of(expected.behaviour()),
        actual: ShownBehaviour::of(&Behaviour::of(actual)),
        difference: finding.and_then(|it| it.difference.as_deref()),
        before: side(0),
        after: side(1),
    };
    let alive = sides.as_ref().filter(|_| finding.is_some_and(is_within_function));
    let alive = alive.and_then(|[before, after]| pair(before, after, changed?));
    let files =
        [Some((EXPECTED, expected.behaviour().stdout.clone())), alive.map(|it| ("alive2.ll", it))];
    Ok(Evidence {
        oracle: "interpreter",
        command: recipe.compiles(name).swap_remove(guilty).0,
        shown: Shown {
            fields: scrubber.field("wrong_code", serde_json::to_value(&fields)?),
            sections: fields.sections().iter().map(|it| scrubber.text(it)).collect(),
            steps,
            ..Shown::default()
        },
        script: recipe.script(name),
        lit: Some(recipe.lit_test()),
        checked_by: recipe.stages.first().filter(|_| guilty == 0).map(|stage| stage.1.clone()),
        files: files.into_iter().flatten().map(|(name, bytes)| (name.into(), bytes)).collect(),
        notes: Vec::new(),
        hidden_bin: None,
    })
}

impl Fields<'_> {
    fn sections(&self) -> Vec<String> {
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
            "An interpreter that checks for undefined behaviour finds none in the reproducer, and an \
             unoptimised build behaves as expected."
                .into(),
        ];
        parts.extend(self.difference.map(|it| format!("**First difference:** {}", span(it))));
        for (name, text) in
            [("Before the culprit", &self.before), ("After the culprit", &self.after)]
        {
            let block =
                text.as_ref().map(|it| folded(name, fence("llvm", &bounded(it)), UNFOLDED_LINES));
            parts.extend(block.map(|block| format!("### {name}\n\n{block}")));
        }
        parts
    }
}

impl ShownBehaviour {
    fn of(behaviour: &Behaviour) -> Self {
        let stdout = text(&behaviour.stdout).lines().take(MOST_LINES).map(Into::into).collect();
        Self { ending: behaviour.ending.to_string(), stdout }
    }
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
