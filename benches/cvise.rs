//! Races `reduce` against C-Vise on crashes of clang's front end, with the same test and jobs.
//!
//! `cargo bench --bench cvise -- --help` lists the options. Run it with nothing else running.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::Parser;
use regex::bytes::Regex;
use serde_json::Value;

#[derive(Parser)]
struct Args {
    /// A folder of cases like examples/sources
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sources"))]
    folder: PathBuf,
    /// Only these cases [default: all but the flaky ones]
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Jobs for both tools
    #[arg(short, default_value_t = 2)]
    jobs: usize,
    /// Stop C-Vise at this many times our time; 0 leaves it out
    #[arg(long, default_value_t = 10.0)]
    patience: f64,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

/// A folder with the preprocessed source, which is what C-Vise takes, and `test.sh`.
struct Race {
    folder: tempfile::TempDir,
    source: String,
}

fn main() {
    let args = Args::parse();
    let mut cases =
        Vec::from_iter(fs::read_dir(&args.folder).unwrap().map(|it| it.unwrap().path()));
    let name = |case: &Path| case.file_name().unwrap().to_string_lossy().into_owned();
    cases.retain(|it| match fs::read_to_string(it.join("case.json")) {
        Ok(spec) if args.only.is_empty() => !spec.contains("\"flaky\": true"),
        spec => spec.is_ok() && args.only.contains(&name(it)),
    });
    cases.sort();
    println!("| Case | Tokens | reduce: seconds | tokens | C-Vise: seconds | tokens |");
    println!("|---|--:|--:|--:|--:|--:|");
    for case in &cases {
        let (race, jobs) = (Race::new(case), args.jobs.to_string());
        let before = race.tokens(&race.source);
        let (reduce, output) = (env!("CARGO_BIN_EXE_reduce"), format!("reduced-{}", race.source));
        let seconds =
            race.time(&[reduce, "-j", &jobs, "--test=./test.sh", "-o", &output, &race.source]);
        print!("| {} | {before} | {seconds:.1} | {} |", name(case), race.tokens(&output));
        if args.patience == 0.0 {
            println!(" | |");
            continue;
        }
        // After SIGINT, C-Vise ends its tests and leaves its best result in the file.
        let limit = seconds * args.patience;
        let stop = ["timeout", "--signal=INT", "--kill-after=20", &format!("{limit:.1}")];
        let cvise = ["cvise", "--tidy", "--skip-key-off", "--n", &jobs, "./test.sh", &race.source];
        let theirs = race.time(&[&stop[..], &cvise].concat());
        let note = if theirs >= limit { ", stopped" } else { "" };
        println!(" {theirs:.1}{note} | {} |", race.tokens(&race.source));
    }
}

impl Race {
    fn new(case: &Path) -> Self {
        let spec: Value =
            serde_json::from_slice(&fs::read(case.join("case.json")).unwrap()).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let words = Vec::from_iter(spec["command"].as_array().unwrap().iter().map(text));
        let on = |version: &Value| format!("{}-{version} {}", words[0], words[1..].join(" "));
        let race = Self { folder: tempfile::tempdir().unwrap(), source: text(&spec["source"]) };
        let (bad, source) = (on(&spec["llvm"]), &race.source);
        let good = spec["good"].as_array().unwrap().last();
        let stays_valid =
            good.map(|it| format!(" &&\n{} -fsyntax-only -w \"$file\" 2>/dev/null", on(it)));
        let script = format!(
            "#!/bin/sh\nexport LLVM_DISABLE_SYMBOLIZATION=1\nulimit -c 0\nfile=${{1:-{source}}}\n\
             {bad} -fno-crash-diagnostics -w \"$file\" -o /dev/null 2>&1 | grep -qE -e {}{}\n",
            shlex::try_quote(&text(&spec["match"])).unwrap(),
            stays_valid.unwrap_or_default()
        );
        let test = race.folder.path().join("test.sh");
        fs::write(&test, script).unwrap();
        fs::set_permissions(test, fs::Permissions::from_mode(0o755)).unwrap();
        let original = std::path::absolute(case.join(source)).unwrap();
        let preprocess = Vec::from_iter(bad.split(' ').chain(["-E", "-P", "-o", source]));
        assert!(race.command(&preprocess).arg(original).status().unwrap().success());
        race
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.folder).env("TMPDIR", self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn time(&self, words: &[&str]) -> f64 {
        let start = Instant::now();
        let status = self.command(words).status().unwrap();
        assert!(
            matches!(status.code(), Some(0 | 124 | 137) | None),
            "{words:?} ends with {status}"
        );
        start.elapsed().as_secs_f64()
    }

    /// Of a file that must pass the test.
    fn tokens(&self, file: &str) -> usize {
        let test = self.folder.path().join("test.sh");
        let passes = || self.command(&[test.to_str().unwrap(), file]).status().unwrap().success();
        // One case reads garbage, and crashes only at times.
        assert!((0..8).any(|_| passes()), "{file} does not show the bug");
        let token = Regex::new(r#""(?:\\.|[^"\\])*"|\w+|::|->|\.\.\.|\S"#).unwrap();
        token.find_iter(&fs::read(self.folder.path().join(file)).unwrap()).count()
    }
}
