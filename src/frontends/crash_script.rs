//! The script that clang leaves beside the preprocessed source when it crashes. It is read, and
//! never given to a shell: it often comes from a stranger's bug report.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use interestingness::{Invocation, Tool, Toolchain, find_program};

use super::Capture;
use crate::case::check_harmless;

const HEADER: &str = "# Crash reproducer for ";

pub struct CrashScript {
    pub driver: Vec<String>,
    pub jobs: Vec<Invocation>,
}

pub fn is_one(path: &Path, text: &[u8]) -> bool {
    text.starts_with(HEADER.as_bytes()) || path.extension().is_some_and(|it| it == "sh")
}

pub fn read(capture: &Capture, path: &Path, text: &[u8]) -> Result<CrashScript> {
    let text = String::from_utf8_lossy(text);
    let after = |start| text.lines().find_map(|line| line.strip_prefix(start));
    let mut jobs = Invocation::cc1_jobs_in(&text);
    ensure!(
        !jobs.is_empty(),
        "{} holds no `clang -cc1` command, so it is not a script that clang wrote. For a script \
         that tests IR, use `repro --test SCRIPT FILE`",
        path.display()
    );
    let version = after(HEADER).and_then(|line| line.split_once("version ")).map(|(_, it)| it);
    let major = version.and_then(|version| version.split('.').next());
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned);
    for job in &mut jobs {
        let is_trusted = capture.request.trusts_input;
        let named =
            Some(job.program()).filter(|it| is_trusted || is_installed(it, folder.as_deref()));
        let program = compiler(named, major, capture.asked.as_ref()).with_context(|| {
            format!("{} is not installed here; name a clang with --llvm", job.program().display())
        })?;
        *job = job.with_program(program);
        if !is_trusted {
            check_harmless(capture.pool, job, path)?;
        }
        job.start.cwd.clone_from(&folder);
    }
    let arguments = after("# Driver args:").and_then(shlex::split).unwrap_or_default();
    Ok(CrashScript { driver: [vec!["clang".to_owned()], arguments].concat(), jobs })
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
