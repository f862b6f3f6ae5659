//! What `reduce` says at the end, as text or as JSON.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use indicatif::HumanCount;
use interestingness::{Format, quote};
use reducers::{Counts, Tally};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use crate::case::Growth;
use crate::programs::answer::Answer;
use crate::programs::console::Console;
use crate::report::Summary;
use crate::steps::reduce::{Destination, Job, Reduction, describe};
use crate::trouble::Result;

#[derive(Serialize)]
struct Json {
    #[serde(flatten)]
    summary: Summary,
    output: String,
    before: Size,
    after: Size,
    invalid_candidates: u64,
    minimal: bool,
    growth: Option<Growth>,
    forked: bool,
    fork_obstacle: Option<String>,
    llvm: Option<String>,
    command: Vec<String>,
    other_failures: Vec<OtherFailure>,
    rollbacks: u64,
    usage: Usage,
    reducers: Vec<Share>,
}

#[derive(Serialize)]
struct Size {
    functions: usize,
    instructions: usize,
    bytes: usize,
}

#[derive(Serialize)]
struct OtherFailure {
    kind: &'static str,
    summary: String,
    input: String,
}

#[derive(Serialize)]
struct Usage {
    own_cpu_seconds: f64,
    oracle_cpu_seconds: f64,
    own_peak_bytes: Option<u64>,
}

#[derive(Serialize)]
struct Share {
    name: &'static str,
    tests: u64,
    gains: u64,
    invalid: u64,
    wasted: u64,
    oracle_seconds: f64,
    own_seconds: f64,
}

pub fn answer(
    job: Job,
    reduction: &Reduction,
    elapsed: Duration,
    console: Console,
) -> Result<Answer> {
    let (Job { destination: output, cx, .. }, searched) = (job, &reduction.searched);
    let bug = searched.result.as_deref().unwrap_or(job.bug);
    let (subject, outcome) = (bug.subject(), &searched.outcome);
    let size = |Counts { functions, instructions, bytes }| Size { functions, instructions, bytes };
    let other = |(failure, path): &(interestingness::Failure, std::path::PathBuf)| OtherFailure {
        kind: failure.kind.name(),
        summary: failure.summary(),
        input: path.display().to_string(),
    };
    let command = bug.command_for(match output {
        Destination::File(path) => path,
        Destination::Stdout => Path::new("RESULT"),
    });
    let mut json = Json {
        summary: Summary::new(&subject.failure, searched.oracle, searched.tests, elapsed),
        output: output.to_string(),
        before: size(reduction.before),
        after: size(reduction.after),
        invalid_candidates: outcome.tallies.values().map(|tally| tally.invalid).sum(),
        minimal: outcome.is_minimal,
        growth: searched.growth.clone(),
        forked: searched.is_forked,
        fork_obstacle: cx.pool.fork_obstacle().map(|it| it.to_string()),
        llvm: subject.case.toolchain.as_ref().map(ToString::to_string),
        command: command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        other_failures: searched.other_failures.iter().map(other).collect(),
        rollbacks: outcome.rollbacks,
        usage: usage(cx.pool.cpu()),
        reducers: outcome.tallies.iter().filter(|(_, it)| it.tests > 0).map(share).collect(),
    };
    json.reducers.sort_by(|one, other| other.oracle_seconds.total_cmp(&one.oracle_seconds));
    cx.detail(time_table(&json));
    let typed = match &command[..] {
        [shell, flag, line] if shell == "sh" && flag == "-c" => line.to_string_lossy().into_owned(),
        words => quote(words),
    };
    let text = text(&json, reduction, subject.case.input.format, &typed);
    match output {
        Destination::File(_) => console.result(text),
        Destination::Stdout => cx.note(text),
    }
    Answer::new(&json.summary, &json)
}

fn share((name, tally): (&&'static str, &Tally)) -> Share {
    let Tally { tests, gains, invalid, wasted, oracle, own } = *tally;
    Share {
        name,
        tests,
        gains,
        invalid,
        wasted,
        oracle_seconds: seconds(oracle),
        own_seconds: seconds(own),
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

fn usage(oracle_cpu: Duration) -> Usage {
    let own_cpu = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok()
    });
    Usage {
        own_cpu_seconds: seconds(own_cpu),
        oracle_cpu_seconds: seconds(oracle_cpu),
        own_peak_bytes: peak.map(|kib| kib << 10),
    }
}

fn text(json: &Json, reduction: &Reduction, format: Format, command: &str) -> String {
    let Summary { failure, oracle, tests, seconds, .. } = &json.summary;
    let inner =
        reduction.searched.inner_failure.as_ref().map(|inner| format!(" ({})", inner.summary()));
    let stopped = if json.minimal { "" } else { " (stopped early; --resume goes on)" };
    let forked = if json.forked { ", forked" } else { "" };
    let mut rows = vec![
        ("failure", format!("{}{}", failure.summary, inner.unwrap_or_default())),
        ("before", describe(reduction.before, format)),
        ("after", format!("{}{stopped}", describe(reduction.after, format))),
        (
            "tests",
            format!(
                "{} in {seconds:.1} s, mostly {}{forked}",
                HumanCount(*tests),
                oracle.replace("script", "by script").replace("command", "by command")
            ),
        ),
    ];
    let example =
        json.summary.counterexample.as_ref().map(|it| it.reduced.as_deref().unwrap_or(it));
    rows.splice(1..1, example.map(|it| ("input", it.call(&format!("\n{:11}", "")))));
    rows.extend(json.fork_obstacle.clone().map(|why| ("slower", why)));
    rows.extend(json.growth.as_ref().map(|it| ("growth", it.to_string())));
    rows.extend(json.growth.as_ref().and_then(Growth::functions).map(|it| ("mostly in", it)));
    rows.extend(json.llvm.clone().map(|llvm| ("llvm", llvm)));
    rows.extend(
        json.other_failures
            .iter()
            .map(|other| ("also met", format!("{}: {}", other.input, other.summary))),
    );
    rows.extend([("output", json.output.clone()), ("reproduce", command.to_owned())]);
    rows.iter().map(|(name, value)| format!("{name:10} {value}")).collect::<Vec<_>>().join("\n")
}

fn time_table(json: &Json) -> String {
    let mut table = format!(
        "{:20} {:>7} {:>6} {:>7} {:>6} {:>9} {:>7}",
        "reducer", "tests", "gains", "invalid", "wasted", "oracle s", "own s"
    );
    for Share { name, tests, gains, invalid, wasted, oracle_seconds, own_seconds } in &json.reducers
    {
        let _ = write!(
            table,
            "\n{name:20} {tests:7} {gains:6} {invalid:7} {wasted:6} {oracle_seconds:9.2} {own_seconds:7.2}"
        );
    }
    let Usage { own_cpu_seconds, oracle_cpu_seconds, .. } = json.usage;
    let _ = write!(
        table,
        "\nCPU: {oracle_cpu_seconds:.2} s in LLVM and the test, {own_cpu_seconds:.2} s of our own; {} rollbacks",
        json.rollbacks
    );
    table
}
