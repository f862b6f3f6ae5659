//! The script that clang leaves beside the preprocessed source when it crashes. It is read, and
//! never given to a shell: it often comes from a stranger's bug report.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use interestingness::{Argument, Command, Invocation, Tool, Toolchain, find_program};

use super::in_jobs;
use crate::case::{Capture, Established, Found, doubt_about};
use crate::trouble::Explain;

const HEADER: &str = "# Crash reproducer for ";

/// Flags whose files clang does not save with its script, and can compile without.
const SENDERS_FILES: [&str; 9] = [
    "mlink-builtin-bitcode",
    "mlink-bitcode-file",
    "fsanitize-ignorelist",
    "fsanitize-system-ignorelist",
    "fsanitize-coverage-ignorelist",
    "fsanitize-coverage-allowlist",
    "fprofile-instrument-use-path",
    "fprofile-sample-use",
    "fprofile-list",
];

pub fn is_one(path: &Path, text: &[u8]) -> bool {
    text.starts_with(HEADER.as_bytes()) || path.extension().is_some_and(|it| it == "sh")
}

/// Goes by its text alone, since any script may lie beside a source.
pub fn is_at(path: &Path) -> bool {
    let mut start = [0; HEADER.len()];
    File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok()
        && start == HEADER.as_bytes()
}

pub fn failing_case(capture: &Capture, path: &Path, text: &[u8]) -> Established<Found> {
    let (mut jobs, text) = (Invocation::cc1_jobs_in_bytes(text), String::from_utf8_lossy(text));
    let after = |start| text.lines().find_map(|line| line.strip_prefix(start));

    ensure!(
        !jobs.is_empty(),
        "{} holds no `clang -cc1` command, so it is not a script that clang wrote. For a script \
         that tests IR, use `repro --test SCRIPT FILE`",
        path.display()
    );
    let version = after(HEADER).and_then(|line| line.split_once("version ")).map(|(_, it)| it);
    let major = version.and_then(|version| version.split('.').next());
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned);
    let (is_trusted, mut absent) = (capture.cx.request.trusts_input, Vec::new());
    for job in &mut jobs {
        let named =
            Some(job.program()).filter(|it| is_trusted || is_installed(it, folder.as_deref()));
        let program = compiler(named, major, capture.cx.llvm.as_ref()).with_context(|| {
            format!("{} is not installed here; name a clang with --llvm", job.program().display())
        })?;
        *job = job.with_program(program);
        if !is_trusted && let Some(doubt) = doubt_about(&capture.cx.pool, job, path)? {
            return Ok(Err(doubt));
        }
        job.start.cwd.clone_from(&folder);
        let is_absent = |it: &Argument| {
            SENDERS_FILES.contains(&it.name())
                && it.value().is_some_and(|it| !job.folder().join(it).exists())
        };
        let (gone, kept): (Vec<_>, _) = job.arguments.iter().cloned().partition(is_absent);
        absent.extend(
            gone.iter()
                .filter_map(|it| Some(Path::new(it.value()?).file_name()?.display().to_string())),
        );
        job.arguments = kept;
    }
    let arguments = after("# Driver args:").and_then(shlex::split).unwrap_or_default();
    let driver = Invocation::parse(&Command::new([vec!["clang".to_owned()], arguments].concat()));
    let absent = absent.join(", ").replace(char::is_control, "?");
    let Some(mut found) =
        established!(in_jobs(capture, &driver, &jobs, capture.cx.request.attempts))
    else {
        if !absent.is_empty() {
            answer!(
                Unproved,
                "the script's command does not fail without these files of its sender, which are not here: {absent}. Ask for them"
            );
        }
        answer!(DoesNotFail, "the script's command does not fail");
    };
    found.notes.extend((!absent.is_empty()).then(|| {
        format!("It was reproduced without these files, which the crash script names: {absent}.")
    }));
    // Only the jobs are known to be harmless. Even `clang -###` may run what a flag names.
    Ok(Ok(Found { compile: if is_trusted { Some(driver) } else { jobs.pop() }, ..found }))
}

/// Whether a script may name this program: a clang, and not a file that came with the script.
fn is_installed(program: &Path, script_folder: Option<&Path>) -> bool {
    let is_plain = program.components().all(|it| it != Component::ParentDir);
    program.is_absolute()
        && is_plain
        && !["/proc", "/dev"].iter().any(|folder| program.starts_with(folder))
        && program.parent() != script_folder
        && (Tool::of(program) == Some(Tool::Clang) || program.ends_with("bin/llvm"))
}

/// The script may have been written on another machine.
fn compiler(
    named: Option<&Path>,
    major: Option<&str>,
    asked: Option<&Toolchain>,
) -> Option<PathBuf> {
    if let Some(toolchain) = asked {
        return toolchain.tool("clang");
    }
    let same_version = || {
        let major = major?.parse().ok()?;
        Toolchain::each_installed()
            .filter(|it| it.major() == Some(major))
            .find_map(|it| it.tool("clang"))
    };
    named.and_then(|it| find_program(it.as_os_str()).ok()).or_else(same_version)
}
