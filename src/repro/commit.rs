//! Adds the first bad commit to a finished report, by bisecting with its reduced case.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use interestingness::{Command, Invocation, PLACEHOLDER};

use super::Session;
use super::publish::write;
use crate::report::{Commit, Folder, Milestone, Missing, Report};
use crate::steps::commits::{self, Description};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "The first bad commit", about = None, long_about = None)]
pub struct CommitArgs {
    /// A revision without the bug
    #[arg(long, value_name = "REV", requires = "bad")]
    pub good: Option<String>,
    /// A revision with the bug
    #[arg(long, value_name = "REV", requires = "good")]
    bad: Option<String>,
    /// The git repository [default: the one you are in]
    #[arg(long, value_name = "DIR", requires = "good")]
    repo: Option<PathBuf>,
    /// The shell command that builds a commit, at the root of its checkout
    #[arg(long, value_name = "CMD", requires = "good")]
    build: Option<String>,
    /// A shell command, run like --build, that exits 0 if it put a ready compiler in place
    #[arg(long, value_name = "CMD", requires = "good")]
    prebuilt: Option<String>,
    /// Where in the checkout those commands leave opt and llc
    #[arg(long, value_name = "DIR", default_value = "build/bin", requires = "good")]
    bin: PathBuf,
    /// Follow only the first parent of each merge
    #[arg(long, requires = "good")]
    first_parent: bool,
    /// Search the commits that touch this file or folder of the repository
    #[arg(long = "path", value_name = "PATH", requires = "good")]
    paths: Vec<PathBuf>,
}

impl Session<'_> {
    /// The report stands whether or not a commit is found.
    pub(super) fn with_commit(&self, mut report: Report) -> Result<Report> {
        let folder = Folder::open(&std::path::absolute(&self.args.output)?, None)?;
        let scrubber = self.scrubber(None);
        self.console.note("looking for the first bad commit");
        match self.bisect(&report, &folder) {
            Ok(suspects) => {
                let commit =
                    |it: Description| Commit { hash: it.hash, subject: scrubber.text(&it.subject) };
                report.first_bad = suspects.into_iter().map(commit).collect();
            }
            Err(error) => {
                let reason = scrubber.text(&format!("{error:#}"));
                report.missing.push(Missing { stage: Milestone::Commit, reason });
            }
        }
        let mut files = Vec::new();
        for name in report.files.iter().filter(|it| !it.starts_with("report.")) {
            let bytes =
                fs::read(folder.path.join(name)).with_context(|| format!("cannot read {name}"))?;
            files.push((name.clone(), bytes));
        }
        let module =
            files.iter().find(|it| ["reduced.ll", "reduced.mir"].contains(&it.0.as_str())).cloned();
        write(
            &folder,
            report,
            files,
            module.as_ref().map(|(name, text)| (name.as_str(), &text[..])),
        )
    }

    fn bisect(&self, report: &Report, folder: &Folder) -> Result<Vec<Description>> {
        let (args, asked) = (self.args, &self.args.commits);
        let is_module = |word: &&String| word.starts_with("reduced.");
        let words = report.command.as_deref().unwrap_or_default();
        let module =
            words.iter().find(is_module).context("the reproducer reads no file of its own")?;
        // The command will run in a checkout, away from the files beside the report.
        let beside = format!("={}/", folder.path.display());
        let moved = |word: &String| {
            if word == module { PLACEHOLDER.to_owned() } else { word.replace("=./", &beside) }
        };
        let command = Invocation::parse(&Command::new(words.iter().map(moved)));
        let command =
            command.tool.map(|_| command.with_program(asked.bin.join(command.plain_name())));
        let command =
            command.context("the reproducer is a script, which names its own compiler")?;

        let text = |value: Option<&str>| value.map(OsString::from);
        let valued = [
            ("--good=", text(asked.good.as_deref())),
            ("--bad=", text(asked.bad.as_deref())),
            ("--repo=", asked.repo.clone().map(OsString::from)),
            ("--build=", text(asked.build.as_deref())),
            ("--prebuilt=", text(asked.prebuilt.as_deref())),
            ("--suspect-pass=", text(report.culprit.as_ref().map(|it| it.pass.as_str()))),
            ("--timeout=", report.timeout.map(|it| OsString::from(it.to_string()))),
            ("--match=", text(args.failure.pattern.as_ref().map(|it| it.as_str()))),
            ("--slower-than=", args.failure.slower_than.clone()),
            (
                "--slowdown=",
                args.failure
                    .slower_than
                    .as_ref()
                    .map(|_| OsString::from(args.failure.slowdown.to_string())),
            ),
            ("--run=", text(args.wrong_code.run.as_deref().filter(|_| args.program.is_none()))),
        ];
        let paths = asked.paths.iter().map(|path| ("--path=", Some(OsString::from(path))));
        let flags = valued.into_iter().chain(paths);
        let mut arguments: Vec<OsString> = flags
            .filter_map(|(flag, value)| Some([OsString::from(flag), value?].into_iter().collect()))
            .collect();
        let switches = [
            ("--first-parent", asked.first_parent),
            ("--wrong-code", args.wrong_code.wrong_code),
            ("--quiet", self.console.quiet),
        ];
        arguments.extend(switches.iter().filter(|it| it.1).map(|it| OsString::from(it.0)));
        arguments.extend([folder.path.join(module).into_os_string(), OsString::from("--")]);
        arguments.extend(command.command().argv);
        commits::suspects(arguments)
    }
}
