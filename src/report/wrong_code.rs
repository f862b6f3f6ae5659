//! What a report says of wrong code, and the `run.sh` and lit test that run the program.

use std::time::Duration;

use interestingness::{Behaviour, Ending, Invocation, Test, quote};
use serde::Serialize;

use super::Scrubber;
use super::checks::pattern_for;
use super::lit::{FILE, word};
use super::portable::Program;
use super::run_script::{HEAD, OWN_FOLDER, Shell, TAIL, literal};

pub const EXPECTED: &str = "expected.txt";
/// Of each program's output, the report shows this many lines and run.sh keeps this many bytes.
const MOST_LINES: usize = 20;
const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, Serialize)]
pub struct WrongCode {
    /// The commands that build the program and run it.
    pub steps: Vec<String>,
    pub expected: ShownBehaviour,
    pub actual: ShownBehaviour,
    /// The first value that the culprit changes.
    pub difference: Option<String>,
    /// The guilty function on both sides of the culprit.
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ShownBehaviour {
    pub ending: String,
    pub stdout: Vec<String>,
}

/// A build from a module to a running program.
pub struct Recipe<'a> {
    /// opt and then llc, each with its flags and a name for its output.
    pub stages: Vec<(&'a Test, Invocation, &'static str)>,
    /// Shell commands. The last one runs the program.
    pub last_steps: Vec<String>,
    pub expected: &'a Behaviour,
    pub time_limit: Duration,
    pub major: Option<u32>,
    pub scrubber: &'a Scrubber,
}

impl ShownBehaviour {
    pub fn new(behaviour: &Behaviour, scrubber: &Scrubber) -> Self {
        let printed = String::from_utf8_lossy(&behaviour.stdout);
        let lines = printed.lines().take(MOST_LINES).map(|line| scrubber.text(line));
        Self { ending: behaviour.ending.to_string(), stdout: lines.collect() }
    }
}

impl Recipe<'_> {
    /// The words of each compiler, by its plain name, up to its output.
    pub fn compiles(&self, module: &str) -> Vec<(Vec<String>, &'static str)> {
        let mut input = module;
        let compile = |(_, flags, output): &(_, Invocation, &'static str)| {
            let mut words = plain_words(flags, self.scrubber);
            words.push(std::mem::replace(&mut input, output).to_owned());
            (words, *output)
        };
        self.stages.iter().map(compile).collect()
    }

    pub fn steps(&self, module: &str) -> Vec<String> {
        let compiles = self.compiles(module).into_iter();
        let compiles = compiles.map(|(words, output)| format!("{} -o {output}", quote(&words)));
        compiles.chain(self.last_steps.iter().map(|step| self.scrubber.text(step))).collect()
    }

    pub fn run_script(&self, module: &str) -> String {
        let shell = Shell { scrubber: self.scrubber };
        let mut script = format!(
            "{HEAD}{OWN_FOLDER}cp {module} {EXPECTED} \"$work\" && cd \"$work\" || exit 2\n"
        );
        let mut input = module;
        for (test, flags, output) in &self.stages {
            let name = flags.plain_name();
            let program = match test {
                Test::InProcess(toolchain, _) => match toolchain.tool(&name) {
                    Some(path) => Program::Installed { name, path },
                    None => Program::Library { name, toolchain: toolchain.clone() },
                },
                _ => Program::Installed { name, path: flags.program().into() },
            };
            let words = flags.llvm_flags().into_iter().map(|flag| shell.word(&flag));
            let words: Vec<_> = words.chain([input, "-o", "-"].map(Into::into)).collect();
            script += &format!("\n{}", shell.command(&program, &words, input, self.major));
            script += &format!("\"$@\" >{output} || exit 2\n");
            input = output;
        }
        let (run, links) = self.last_steps.split_last().map_or(("", &[][..]), |it| (it.0, it.1));
        script.extend(
            links
                .iter()
                .map(|link| format!("\n{} || exit 2\n", self.scrubber.with_variables(link, ""))),
        );
        let (run, status) = (shell.word(run), self.status());
        script
            + &format!(
                "\n{{ timeout -k 1 {seconds} sh -c {run}; echo $? >status; }} | head -c {MOST_BYTES} >actual.txt\n\
             if [ \"$(cat status)\" != {status} ] || ! cmp -s {EXPECTED} actual.txt; then\n  \
               diff {EXPECTED} actual.txt | head -n {MOST_LINES} >&2\n  \
               echo \"run.sh: the exit status is $(cat status), and should be {status}\" >&2\n  \
               exit 0\n\
             fi\n{TAIL}",
                seconds = self.seconds(),
            )
    }

    /// For when no LLVM is known to compile the module rightly: a test that runs the program.
    pub fn lit_test(&self, title: &str, module: &[u8]) -> Vec<u8> {
        let mut runs = vec!["rm -rf %t && mkdir %t && cd %t".to_owned()];
        for (words, output) in self.compiles(FILE) {
            let words: Vec<_> = words.iter().map(|it| word(it)).collect();
            runs.push(format!("{} -o {output}", words.join(" ")));
        }
        let steps = self.last_steps.iter().map(|it| self.scrubber.text(it));
        let line = format!(
            "{}; status=$?; echo; echo exit status $status",
            steps.collect::<Vec<_>>().join(" && ")
        );
        let line = literal(&line).replace('%', "%%").replace('\n', " ");
        runs.push(format!(
            "timeout {} sh -c {line} | FileCheck --match-full-lines %s",
            self.seconds()
        ));
        let printed = String::from_utf8_lossy(&self.expected.stdout);
        let is_plain = |line: &&str| {
            !line.trim().is_empty() && line.bytes().all(|it| matches!(it, b' '..=b'~'))
        };
        let status = format!("exit status {}", self.status());
        let checks = printed.lines().filter(is_plain).chain([&*status]);
        let runs: String = runs.iter().map(|run| format!("; RUN: {run}\n")).collect();
        let checks: String =
            checks.map(|it| format!("; CHECK: {}\n", pattern_for(it.as_bytes()))).collect();
        [format!("{runs}; END.\n\n; {title}\n\n{checks}\n").as_bytes(), module].concat()
    }

    fn status(&self) -> i32 {
        match self.expected.ending {
            Ending::Exit(status) => status,
            _ => 0,
        }
    }

    /// The reader's machine may be slow or busy.
    fn seconds(&self) -> u64 {
        self.time_limit.as_secs() * 2 + 3
    }
}

/// An opt or llc command that has no files, as anyone can run it.
pub(super) fn plain_words(flags: &Invocation, scrubber: &Scrubber) -> Vec<String> {
    let words = flags.llvm_flags().into_iter().map(|flag| scrubber.word(&flag));
    [flags.plain_name()].into_iter().chain(words).collect()
}
