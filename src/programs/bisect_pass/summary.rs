//! A finding as text and as JSON.

use std::fmt::Write;
use std::path::Path;

use interestingness::quote;
use serde::Serialize;

use crate::case::{Finding, Line, Pass, Reproducer, Role};
use crate::report::{Summary, Transform};

#[derive(Serialize)]
pub struct Json<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    flaky: bool,
    culprit: Option<Culprit<'a>>,
    trigger: Option<&'a Pass>,
    detector: Option<&'a Pass>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<&'a str>,
    before: Option<String>,
    after: Option<String>,
    reproducer: Option<JsonReproducer>,
    reduced: Option<JsonReproducer>,
    workaround: Option<&'a str>,
    notes: &'a [String],
    #[serde(skip_serializing_if = "<[Line]>::is_empty")]
    pipeline: &'a [Line],
}

#[derive(Serialize)]
struct Culprit<'a> {
    #[serde(flatten)]
    pass: &'a Pass,
    transform: Option<&'a Transform>,
}

#[derive(Serialize)]
struct JsonReproducer {
    input: String,
    command: Vec<String>,
    one_pass: bool,
}

impl<'a> Json<'a> {
    pub fn new(summary: &'a Summary, finding: &'a Finding, reduced: Option<&Reproducer>) -> Self {
        let path = |path: &Path| path.display().to_string();
        let reproducer = |reproducer: &Reproducer| JsonReproducer {
            input: path(&reproducer.input),
            command: reproducer.command.iter().map(|word| word.display().to_string()).collect(),
            one_pass: reproducer.one_pass,
        };
        Self {
            summary,

            flaky: finding.flaky,
            culprit: (finding.culprit.as_ref())
                .map(|pass| Culprit { pass, transform: finding.transform.as_ref() }),
            trigger: finding.trigger.as_ref(),
            detector: finding.detector.as_ref(),
            phase: finding.phase(),
            difference: finding.difference.as_deref(),
            before: finding.before.as_deref().map(path),
            after: finding.after.as_deref().map(path),
            reproducer: finding.reproducer.as_ref().map(reproducer),
            reduced: reduced.map(reproducer),
            workaround: finding.workaround.as_deref(),
            notes: &finding.notes,
            pipeline: &finding.listing,
        }
    }
}

pub fn text(finding: &Finding) -> String {
    let path = |path: &Path| quote(&[path]);
    let on_ir = finding.reproducer.as_ref().and_then(|reproducer| reproducer.on_ir.as_deref());
    let transform = finding.transform.as_ref();
    let fields = [
        ("failure", Some(finding.failure.summary())),
        (
            "input",
            finding.failure.counterexample.as_ref().map(|it| it.call(&format!("\n{:12}", ""))),
        ),
        ("culprit", Some(finding.culprit.as_ref().map_or("none found".to_owned(), describe))),
        ("transform", transform.map(describe_transform)),
        ("trigger", finding.trigger.as_ref().map(describe)),
        ("detector", finding.detector.as_ref().map(describe)),
        ("phase", finding.phase().map(str::to_owned)),
        ("difference", finding.difference.as_deref().map(printable)),
        ("before", finding.before.as_deref().map(path)),
        ("after", finding.after.as_deref().map(path)),
        ("reproducer", finding.reproducer.as_ref().map(|reproducer| quote(&reproducer.command))),
        ("from IR", on_ir.map(|reproducer| quote(&reproducer.command))),
        ("workaround", finding.workaround.clone()),
        ("skip", transform.and_then(|it| it.workaround.clone())),
        ("note", transform.and_then(Transform::shortfall)),
    ];
    let mut lines = listing(&finding.listing);
    lines.extend(fields.into_iter().filter_map(|(label, value)| Some(field(label, &value?))));
    lines.extend(finding.notes.iter().map(|note| field("note", note)));
    lines.join("\n")
}

pub fn field(label: &str, value: &str) -> String {
    format!("{:12}{value}", format!("{label}:"))
}

fn describe(pass: &Pass) -> String {
    let mut text = pass.pass.clone();
    if pass.display_name != pass.pass {
        write!(text, " ({})", pass.display_name).ok();
    }
    text.extend(pass.function.as_ref().map(|function| format!(" on {}", printable(function))));
    text.extend(pass.number.map(|number| format!(", optional pass {number}")));
    text
}

fn describe_transform(Transform { counter, index, change, .. }: &Transform) -> String {
    let lines = change.iter().map(|line| format!("\n{:12}{}", "", printable(line)));
    format!("{counter} {index}{}", lines.collect::<String>())
}

/// A name in the IR may hold any byte, terminal escapes included.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

fn listing(listing: &[Line]) -> Vec<String> {
    let mut lines = Vec::new();
    for (at, line) in listing.iter().enumerate() {
        if !line.reached && listing[..at].last().is_some_and(|previous| previous.reached) {
            lines.push("        -- not reached --".to_owned());
        }
        let number = line.pass.number.map(|number| number.to_string()).unwrap_or_default();
        let mark = match line.role {
            Some(Role::Culprit) => "   <== culprit",
            Some(Role::Trigger) => "   <== trigger",
            Some(Role::Detector) => "   <== detector",
            None => "",
        };
        lines.push(format!("{number:>6}  {}{mark}", line.pass.pass));
    }
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines
}
