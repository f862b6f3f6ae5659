//! The commands of a report that build the program and run it: as steps, in run.sh and for lit.

use std::time::Duration;

use interestingness::{Behaviour, Ending, Invocation, Test, quote};

use super::wrong_output::Shows;
use crate::report::{
    LIT_FILE, LitTest, OWN_FOLDER, Program, Script, Scrubbed, Scrubber, Shell, lit_word, literal,
    pattern_for, plain_words,
};

pub const NATIVE_RUN: &str = "./program";
const EXPECTED: &str = "expected.txt";
/// Of each program's output, the report shows this many lines and run.sh keeps this many bytes.
pub const MOST_LINES: usize = 20;
const MOST_BYTES: usize = 64 << 20;

/// opt or llc, with its flags and a name for its output.
pub type Stage<'a> = (&'a Test, Invocation, &'static str);

/// Writes compiles that each read the output of the one before.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    pub major: Option<u32>,
    pub scrubber: &'a Scrubber,
}

/// A build from a module to a running program.
pub struct Recipe<'a> {
    pub stages: Vec<Stage<'a>>,
    /// Shell commands. The last one runs the program.
    pub last_steps: Vec<String>,
    pub expected: &'a Behaviour,
    pub time_limit: Duration,
    pub steps: Steps<'a>,
}

impl Steps<'_> {
    /// The words of each compiler, by its plain name, up to its output.
    pub fn compiles(&self, stages: &[Stage], module: &str) -> Vec<(Vec<Scrubbed>, &'static str)> {
        let mut input = module;
        let compile = |(_, flags, output): &Stage| {
            let mut words = plain_words(flags, self.scrubber);
            words.push(self.scrubber.word(std::mem::replace(&mut input, output)));
            (words, *output)
        };
        stages.iter().map(compile).collect()
    }

    pub fn typed(&self, stages: &[Stage], module: &str) -> Vec<Scrubbed> {
        let compiles = self.compiles(stages, module).into_iter();
        let compiles = compiles.map(|(words, output)| format!("{} -o {output}", quote(&words)));
        compiles.map(|step| self.scrubber.text(&step)).collect()
    }

    pub fn lit(&self, stages: &[Stage], module: &str) -> Vec<String> {
        let line = |(words, output): (Vec<Scrubbed>, _)| {
            let words: Vec<_> = words.iter().map(|it| lit_word(it)).collect();
            format!("{} -o {output}", words.join(" "))
        };
        self.compiles(stages, module).into_iter().map(line).collect()
    }

    pub fn script(&self, stages: &[Stage], module: &str) -> String {
        let (shell, mut script, mut input) =
            (Shell { scrubber: self.scrubber }, String::new(), module);
        for (test, flags, output) in stages {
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
        script
    }
}

impl Recipe<'_> {
    pub fn shows(&self, module: &str) -> Shows {
        let mut steps = self.steps.typed(&self.stages, module);
        steps.extend(self.last_steps.iter().map(|step| self.steps.scrubber.text(step)));
        let files = vec![(EXPECTED.into(), self.expected.stdout.clone())];
        Shows { steps, script: self.script(module), lit: self.lit_test(), files }
    }

    fn script(&self, module: &str) -> Script {
        let shell = Shell { scrubber: self.steps.scrubber };
        let mut script =
            format!("{OWN_FOLDER}cp {module} {EXPECTED} \"$work\" && cd \"$work\" || exit 2\n");
        script += &self.steps.script(&self.stages, module);
        let (run, links) = self.last_steps.split_last().map_or(("", &[][..]), |it| (it.0, it.1));
        script.extend(
            links
                .iter()
                .map(|link| format!("\n{} || exit 2\n", shell.scrubber.with_variables(link, ""))),
        );
        let run = if run == NATIVE_RUN {
            format!("${{RUN_UNDER:+\"$RUN_UNDER\"}} {run}")
        } else {
            run.into()
        };
        let (run, status) = (shell.word(&run), self.status());
        let check = format!(
            "{{ timeout -k 1 {seconds} sh -c {run}; echo $? >status; }} | head -c {MOST_BYTES} >actual.txt\n\
             status=$(cat status)\n\
             [ \"$status\" = {status} ] && cmp -s {EXPECTED} actual.txt && return 1\n\
             case $status in {status}) ;; 126 | 127) echo \"run.sh: the program cannot start\" >&2; exit 2 ;; esac\n\
             diff {EXPECTED} actual.txt | head -n {MOST_LINES} >&2\n\
             echo \"run.sh: the exit status is $status, and should be {status}\" >&2",
            seconds = self.seconds(),
        );
        Script { set_up: script, check }
    }

    /// For when no LLVM is known to compile the module rightly: a test that runs the program.
    fn lit_test(&self) -> LitTest {
        let mut runs = vec!["rm -rf %t && mkdir %t && cd %t".to_owned()];
        runs.extend(self.steps.lit(&self.stages, LIT_FILE));
        let steps = self.last_steps.iter().map(|it| self.steps.scrubber.text(it));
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
        LitTest { runs, checks: checks.map(|it| pattern_for(it.as_bytes())).collect() }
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
