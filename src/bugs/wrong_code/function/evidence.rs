//! A miscompiled function's part of run.sh, test.ll and report.md.

use serde::Serialize;

use super::bug::WrongFunction;
use super::recipe::Demonstration;
use crate::bugs::wrong_code::recipe::Steps;
use crate::bugs::wrong_code::sides::Sides;
use crate::bugs::wrong_code::wrong_output::Shows;
use crate::case::Publishing;
use crate::report::markdown::{UNFOLDED_LINES, bounded, fence, folded, prose, span};
use crate::report::{Evidence, Scrubbed, Shown};
use crate::trouble::{Result, check_interrupt};

/// The field `wrong_code` of `report.json`. What is expected is under `counterexample`.
#[derive(Serialize)]
struct Fields<'a> {
    steps: &'a [Scrubbed],
    difference: String,
    before: Option<&'a str>,
    after: Option<&'a str>,
}

pub fn evidence(bug: &WrongFunction, publishing: &Publishing) -> Result<Evidence> {
    let (refuted, scrubber) = (&bug.refuted, publishing.scrubber);
    let demonstration = match bug.demonstration.get() {
        Some(known) => known,
        // After a signal, the last report is written with nothing more being run.
        None if check_interrupt().is_err() => &Demonstration::unrun(refuted),
        None => {
            let made = Demonstration::of(refuted)?;
            bug.demonstration.get_or_init(|| made)
        }
    };
    let Shows { steps, script, lit, mut files } = demonstration.shows(refuted, publishing);
    let (sides, shown) = (Sides::of(publishing)?, refuted.shown());
    let arguments = match shown.arguments.is_empty() {
        true => "no arguments.".into(),
        false => format!("this input:\n\n{}", fence("text", &bounded(&shown.arguments.join("\n")))),
    };
    let evidence = match (&refuted.compiled.compiler.native, demonstration.runner()) {
        (Some(runner), _) => format!(
            "The actual value is from a run {}, in which other code for the same function behaves \
             as expected.",
            runner
                .tools
                .machine
                .emulator_name()
                .map_or("on this machine".into(), |it| format!("under {it}"))
        ),
        (None, Some(_)) => "The actual value is from the same interpreter, and a run of the code \
                            also goes wrong."
            .into(),
        (None, None) => "The actual value is from the same interpreter. run.sh compares the \
                         compiler's output with `wrong.ll`, as it has no run that would show this."
            .into(),
    };
    let mut sections = vec![
        "## Failure".to_owned(),
        format!("{} goes wrong on {arguments}", span(&format!("@{}", shown.function))),
        format!(
            "- **Where:** {}\n- **Expected:** {}\n- **Actual:** {}",
            prose(&shown.place),
            span(&shown.expected),
            span(&shown.got)
        ),
        format!(
            "An interpreter that checks for undefined behaviour finds none in the reproducer on \
             that input, and gives the expected value. {evidence}"
        ),
    ];
    sections.extend(sides.sections());
    let assembly = demonstration.assembly.as_ref().filter(|_| sides.after.is_none());
    sections.extend(assembly.map(|it| {
        format!(
            "### The code\n\n{}",
            folded("The code", fence("asm", &bounded(it)), UNFOLDED_LINES)
        )
    }));
    let fields = Fields {
        steps: &steps,
        difference: refuted.example.mismatch.to_string(),
        before: sides.before.as_deref(),
        after: sides.after.as_deref(),
    };
    let fields = scrubber.field("wrong_code", serde_json::to_value(&fields)?);
    files.extend(sides.alive.map(|it| ("alive2.ll".into(), it)));
    let compiler = &refuted.compiled.compiler;
    let stages = compiler.build.stages();
    let command =
        Steps { major: None, scrubber }.compiles(&stages, publishing.name).swap_remove(0).0;
    Ok(Evidence {
        oracle: "interpreter",
        command,
        shown: Shown {
            fields,
            sections: sections.iter().map(|it| scrubber.text(it)).collect(),
            steps,
            ..Shown::default()
        },
        script,
        lit: Some(lit),
        checked_by: Some(compiler.flags().without(&["stop-before", "stop-after"])),
        files,
        notes: Vec::new(),
        hidden_bin: None,
    })
}
