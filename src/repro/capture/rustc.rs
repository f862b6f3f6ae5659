//! Finds the codegen unit that rustc fails on, among the modules that `-Csave-temps` leaves.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use interestingness::{Command, Failure, Toolchain, find_program};

use super::{Candidate, Capture, Captured, Outcome, Symptoms};
use super::{lossy_words, refuse_diagnostic, tool_test};
use crate::cli::DoesNotFail;
use crate::report::{Origin, Phase};

/// The modules of one unit, latest first: how the file ends, and the pipelines that may read it.
/// Code generation reads the first.
const SNAPSHOTS: [(&str, &[&str]); 4] = [
    ("bc", &[]),
    ("thin-lto-after-import.bc", &["thinlto"]),
    ("lto.after-restriction.bc", &["lto"]),
    ("no-opt.bc", &["default", "thinlto-pre-link", "lto-pre-link"]),
];
const UNIT_MARK: &str = ".rcgu.";
const VALUED: [&str; 6] =
    ["--codegen", "--out-dir", "--emit", "--error-format", "--json", "--color"];

pub fn capture(capture: &Capture, command: &Command) -> Result<Captured> {
    let words = lossy_words(command);
    let rustc = Rustc::new(find_program(&command.argv[0])?.into(), &words[1..]);
    let folder = capture.pool.temp_dir().join("rustc");
    capture.console.note("compiling");
    let run = capture.exec(&rustc.writing_into(&folder)?, &capture.options())?;
    let Some(failure) = capture.failure_of(&run) else {
        bail!(DoesNotFail("the rustc command does not fail".into()));
    };
    let toolchain = match &capture.asked {
        Some(asked) => asked.clone(),
        None => Toolchain::find(capture.first_line(&rustc.asking("--print=sysroot"))?.as_ref())?,
    };
    let verify = || {
        let mut verifying = rustc.writing_into(&folder.join("verified")).ok()?;
        verifying.argv.push("-Zverify-llvm-ir".into());
        let verifying = verifying.with_env("RUSTC_BOOTSTRAP", "1");
        Failure::of(&capture.exec(&verifying, &capture.options()).ok()?)
    };
    let symptoms = Symptoms::new(&failure, &verify);
    let is_panic = run.printed().contains("internal compiler error");
    let units = if is_panic { Vec::new() } else { unfinished_units(&folder)? };
    let (phase, outcome) = search(capture, &rustc, &toolchain, &folder, &units, &symptoms)?;
    if !matches!(outcome, Outcome::Reproduced(_)) {
        refuse_diagnostic(&failure, &run)?;
    }
    let compiler = capture.first_line(&rustc.asking("--version"))?;
    let origin =
        Origin { compiler, command: words, target: None, phase, failure: failure.summary() };
    Ok(Captured { origin, failure, run, outcome })
}

fn search(
    capture: &Capture,
    rustc: &Rustc,
    toolchain: &Toolchain,
    folder: &Path,
    units: &[String],
    symptoms: &Symptoms,
) -> Result<(Phase, Outcome)> {
    let mut latest = None;
    for (ending, pipelines) in SNAPSHOTS {
        let phase = if pipelines.is_empty() { Phase::Backend } else { Phase::Optimiser };
        let mut flags: Vec<_> = pipelines.iter().map(|it| rustc.opt_flags(it)).collect();
        flags.extend(pipelines.is_empty().then(|| rustc.llc_flags()));
        flags.dedup();
        for unit in units {
            let Ok(bitcode) = fs::read(folder.join([unit, UNIT_MARK, ending].concat())) else {
                continue;
            };
            // The module is broken if an earlier pipeline is at fault, and cut short if rustc
            // died while another thread was writing it.
            let Ok(module) = capture.pool.to_text(toolchain, &bitcode) else { continue };
            let tests = flags.iter().filter_map(|flags| tool_test(toolchain, phase, flags));
            let candidates = tests.map(|test| Candidate { test, module: &module });
            if let Some(subject) = capture.first_alike(candidates, Some(toolchain), symptoms)? {
                return Ok((phase, Outcome::Reproduced(Box::new(subject))));
            }
            latest.get_or_insert((phase, Outcome::Unreproduced(module)));
        }
    }
    Ok(latest.unwrap_or((Phase::FrontEnd, Outcome::FrontEnd)))
}

/// The units that have IR and no object code.
fn unfinished_units(folder: &Path) -> Result<Vec<String>> {
    let entries = folder.read_dir().context("cannot list what rustc wrote")?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let units: BTreeSet<_> =
        names.filter_map(|name| Some(name.split_once(UNIT_MARK)?.0.to_owned())).collect();
    let is_done = |unit: &str| {
        folder.join([unit, UNIT_MARK, "o"].concat()).metadata().is_ok_and(|it| it.len() > 0)
    };
    Ok(units.into_iter().filter(|unit| !is_done(unit)).collect())
}

struct Rustc {
    program: OsString,
    /// With each value that we look at joined to its flag, and `-C` for `--codegen`.
    arguments: Vec<String>,
}

impl Rustc {
    fn new(program: OsString, words: &[String]) -> Self {
        let (mut words, mut arguments) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            let mut value = || words.next().map_or("", String::as_str);
            let joined = match word.as_str() {
                "-C" | "-o" => format!("{word}{}", value()),
                "-O" => "-Copt-level=3".to_owned(),
                flag if VALUED.contains(&flag) => format!("{word}={}", value()),
                _ => word.clone(),
            };
            arguments.push(
                joined.strip_prefix("--codegen=").map_or(joined.clone(), |it| format!("-C{it}")),
            );
        }
        Self { program, arguments }
    }

    /// The command with all its output, in plain text, going to `folder`.
    fn writing_into(&self, folder: &Path) -> Result<Command> {
        fs::create_dir_all(folder).context("cannot make a temporary folder")?;
        let mut command = Command::new([&self.program]);
        for argument in &self.arguments {
            let dropped = ["-o", "--out-dir=", "--error-format=", "--json=", "--color="];
            if let Some(kinds) = argument.strip_prefix("--emit=") {
                let kinds: Vec<_> =
                    kinds.split(',').filter_map(|it| it.split('=').next()).collect();
                command.argv.push(format!("--emit={}", kinds.join(",")).into());
            } else if argument.starts_with("-Cincremental=") {
                // Leaving it out would cut the crate into other units.
                command.argv.extend(["-C".into(), joined("incremental=", &folder.join("cache"))]);
            } else if !dropped.iter().any(|start| argument.starts_with(start)) {
                command.argv.push(argument.into());
            }
        }
        command.argv.extend(["-Csave-temps".into(), joined("--out-dir=", folder)]);
        Ok(command.with_env("RUSTC_ICE", "0"))
    }

    fn asking(&self, question: &str) -> Command {
        let channel = self.arguments.first().filter(|word| word.starts_with('+'));
        let words = channel.map(String::as_str).into_iter().chain([question]).map(OsString::from);
        Command::new([self.program.clone()].into_iter().chain(words))
    }

    /// The values of one `-C` option, whose name may have `_` for `-`.
    fn values(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        self.arguments.iter().filter_map(move |argument| {
            let option = argument.strip_prefix("-C")?;
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            (name.replace('_', "-") == wanted).then_some(value)
        })
    }

    fn level(&self) -> &str {
        self.values("opt-level").last().unwrap_or("0")
    }

    fn llvm_flags(&self) -> impl Iterator<Item = String> {
        self.values("llvm-args").flat_map(str::split_whitespace).map(str::to_owned)
    }

    fn opt_flags(&self, pipeline: &str) -> Vec<String> {
        let usual = format!("{pipeline}<O{}>", self.level());
        let is_bare = self.values("no-prepopulate-passes").next().is_some();
        let mut passes = vec![if is_bare { "verify" } else { &usual }];
        passes.extend(self.values("passes").flat_map(str::split_whitespace));
        [format!("-passes={}", passes.join(","))].into_iter().chain(self.llvm_flags()).collect()
    }

    fn llc_flags(&self) -> Vec<String> {
        let level = if ["s", "z"].contains(&self.level()) { "2" } else { self.level() };
        let model = self.values("relocation-model").last().filter(|it| *it != "pie");
        let mut flags = vec![
            format!("-O{level}"),
            "-filetype=obj".to_owned(),
            format!("-relocation-model={}", model.unwrap_or("pic")),
        ];
        let cpu = self.values("target-cpu").last().filter(|cpu| *cpu != "native");
        flags.extend(cpu.map(|cpu| format!("-mcpu={cpu}")));
        flags.extend(self.values("code-model").last().map(|it| format!("-code-model={it}")));
        flags.extend(self.llvm_flags());
        flags
    }
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_from_cargo_is_translated_and_writes_nothing_of_the_users() {
        let line = "src/lib.rs --error-format=json --emit dep-info=x.d,link -C opt-level=s -o x \
                    --codegen llvm_args='-a -b' -Cpasses='gvn licm' --out-dir target";
        let rustc = Rustc::new("rustc".into(), &shlex::split(line).unwrap());
        assert_eq!(rustc.opt_flags("default"), ["-passes=default<Os>,gvn,licm", "-a", "-b"]);
        assert_eq!(rustc.llc_flags().join(" "), "-O2 -filetype=obj -relocation-model=pic -a -b");

        let folder = tempfile::tempdir().unwrap();
        let words = lossy_words(&rustc.writing_into(folder.path()).unwrap());
        assert_eq!(words[1..4], ["src/lib.rs", "--emit=dep-info,link", "-Copt-level=s"]);
        assert_eq!(
            words[6..],
            ["-Csave-temps".into(), format!("--out-dir={}", folder.path().display())]
        );
    }
}
