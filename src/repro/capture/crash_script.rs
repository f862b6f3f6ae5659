//! The script that clang leaves beside the preprocessed source when it crashes. It is read, and
//! never given to a shell: it often comes from a stranger's bug report.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use interestingness::{Tool, Toolchain, find_program};

use super::clang_job::Job;

const HEADER: &str = "# Crash reproducer for ";
const LOAD_CODE: [&str; 3] = ["-load", "-fpass-plugin", "-fplugin"];

pub struct CrashScript {
    pub driver: Vec<String>,
    pub jobs: Vec<Job>,
}

pub fn is_one(path: &Path, text: &[u8]) -> bool {
    text.starts_with(HEADER.as_bytes()) || path.extension().is_some_and(|it| it == "sh")
}

pub fn read(path: &Path, text: &[u8], asked: Option<&Toolchain>) -> Result<CrashScript> {
    let text = String::from_utf8_lossy(text);
    let after = |start| text.lines().find_map(|line| line.strip_prefix(start));
    let mut jobs = Job::all_in(&text);
    ensure!(
        !jobs.is_empty(),
        "{} holds no `clang -cc1` command, so it is not a script that clang wrote. For a script \
         that tests IR, use `repro --test SCRIPT FILE`",
        path.display()
    );
    let version = after(HEADER).and_then(|line| line.split_once("version ")).map(|(_, it)| it);
    let major = version.and_then(|version| version.split('.').next());
    for job in &mut jobs {
        let loads = |word: &String| {
            LOAD_CODE.contains(&word.split('=').next().unwrap_or(word))
                || word.starts_with("--load=")
        };
        ensure!(
            !job.flags.iter().flatten().any(loads),
            "{} loads a plugin. If you trust it, give its command after `--`",
            path.display()
        );
        job.program = compiler(&job.program, major, asked).with_context(|| {
            format!("{} is not here; name a clang with --llvm", job.program.display())
        })?;
        job.cwd = std::path::absolute(path)?.parent().map(Path::to_owned);
    }
    let arguments = after("# Driver args:").and_then(shlex::split).unwrap_or_default();
    Ok(CrashScript { driver: [vec!["clang".to_owned()], arguments].concat(), jobs })
}

/// The script may have been written on another machine.
fn compiler(named: &Path, major: Option<&str>, asked: Option<&Toolchain>) -> Option<PathBuf> {
    if let Some(toolchain) = asked {
        return toolchain.tool("clang");
    }
    let is_clang = named.is_absolute() && Tool::of(named) == Some(Tool::Clang);
    let same_version = || {
        let major = major?.parse().ok()?;
        Toolchain::each_installed()
            .filter(|it| it.major() == Some(major))
            .find_map(|it| it.tool("clang"))
    };
    find_program(named.as_os_str()).ok().filter(|_| is_clang).or_else(same_version)
}
