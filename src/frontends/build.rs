//! Runs any command, and captures the first compiler or linker beneath it that fails in LLVM.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use interestingness::{
    Command, Ending, Exec, Invocation, Run, Seen, Test, Tool, Usage, Watcher, find_program, quote,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};

use super::{Capture, Captured, ORDINARY, is_diagnostic};
use crate::case::{DoesNotFail, Request};
use crate::cli::{check_interrupt, interrupt};

/// Without `--timeout`. A sound compile or link in a large build may well take minutes.
const HANG_IN_A_BUILD: Duration = Duration::from_secs(600);
const FROM_OUTSIDE: [i32; 5] = [SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM];
const LLVM_DIES: [&str; 2] = ["LLVM ERROR: ", "\nStack dump:\n"];
/// Programs that have a server do the compiling, and how to stop them.
const DAEMONS: [(&str, &str); 6] = [
    ("sccache", "run `sccache --stop-server` first, or build without it (RUSTC_WRAPPER=)"),
    ("bazel", "run `bazel --batch build --spawn_strategy=local`"),
    ("buck2", "run `buck2 kill` first, and build with --local-only"),
    ("distcc", "set DISTCC_HOSTS=localhost"),
    ("icecc", "set ICECC=no"),
    ("docker", "run repro inside the container"),
];

/// What has been seen of a build in which nothing is caught yet.
#[derive(Default)]
struct Observations {
    compilers: usize,
    daemons: BTreeSet<(&'static str, &'static str)>,
    /// What the last compiler with an ordinary error printed.
    diagnostic: Option<(Arc<Exec>, Run)>,
    /// The first failure that we can do nothing with.
    missed: Option<Error>,
    /// Of the command itself, once it has ended.
    stderr: Vec<u8>,
}

/// `stands_for` is the user's compile, if `command` is our version of it. A build's output is shown.
pub fn watch(
    capture: &Capture,
    command: &Command,
    stands_for: Option<&Invocation>,
) -> Result<Captured> {
    let temporary = capture.new_folder()?;
    let mut build = command.clone().with_env("TMPDIR", temporary);
    build.argv[0] = find_program(&command.argv[0])?.into();
    let (timeout, hinted) = (capture.request.timeout.unwrap_or(HANG_IN_A_BUILD), Once::new());
    let limit = |exec: &Exec, Usage { busy, resident_bytes }| {
        let is_slow = busy >= timeout.min(Test::COMPILER_TIMEOUT);
        let is_large = capture.memory_limit.is_some_and(|limit| resident_bytes > limit);
        let tool = (is_slow || is_large).then(|| exec.tool())??;
        if is_slow && busy < timeout && capture.request.timeout.is_none() {
            let hint = "has run for a minute. It counts as hanging after ten, or after --timeout";
            hinted.call_once(|| capture.console.note(format_args!("{} {hint}", tool.name())));
        }
        (busy >= timeout).then_some(Ending::TimedOut).or(is_large.then_some(Ending::OutOfMemory))
    };
    let is_shown = stands_for.is_none() && !capture.console.quiet;
    let watcher = Watcher { is_shown, cancel: interrupt(), limit: &limit };
    let mut observations = Observations::default();
    let flow = watcher.run(&build, |seen| observations.consider(capture, seen, timeout))?;
    check_interrupt()?;
    match flow {
        Break(captured) => captured.map(|mut captured| {
            captured.origin.command =
                stands_for.map_or(captured.origin.command, Invocation::lossy_words);
            captured
        }),
        Continue(ending) => {
            let typed = stands_for.map_or(command.clone(), Invocation::command);
            Err(observations.explain(&quote(&typed.argv), ending))
        }
    }
}

impl Observations {
    fn consider(
        &mut self,
        capture: &Capture,
        Seen { exec, ending, cpu, stderr }: Seen,
        timeout: Duration,
    ) -> ControlFlow<Result<Captured>> {
        let name = exec.exe.file_name().unwrap_or_default().to_string_lossy();
        self.daemons.extend(DAEMONS.iter().filter(|(daemon, _)| name.starts_with(daemon)));
        let run = Run { stderr, ..Run::ended(ending) };
        self.stderr.clone_from(&run.stderr);
        let says = |text| memchr::memmem::find(&run.stderr, str::as_bytes(text)).is_some();
        let tool = exec.tool().or(says("clang frontend command failed").then_some(Tool::Clang));
        self.compilers += usize::from(tool.is_some());
        if tool.is_some() && run.ending == Ending::Signal(SIGKILL) {
            let advice = "If memory ran out, --memory-limit catches the compile before that";
            self.missed.get_or_insert(anyhow!("`{}` was killed. {advice}", quote(&exec.argv)));
        }
        let is_stopped = matches!(run.ending, Ending::Signal(it) if FROM_OUTSIDE.contains(&it));
        let Some(failure) = capture.oracle().failure_in(&run).filter(|_| !is_stopped) else {
            return Continue(());
        };
        let Some(tool) = tool else {
            if !run.success() && LLVM_DIES.into_iter().any(says) {
                let advice = "repro takes IR only from clang, rustc, opt, llc and linkers. Have it \
                              write its IR, and give repro that";
                let (line, said) = (quote(&exec.argv), run.excerpt());
                self.missed.get_or_insert(anyhow!(
                    "`{line}` reports a failure in LLVM:\n{said}\n{advice}"
                ));
            }
            return Continue(());
        };
        if capture.request.pattern.is_none() && is_diagnostic(&failure, &run) {
            // A driver only says that its job failed, and cargo has rustc speak JSON.
            let is_above =
                |(job, _): &(Arc<Exec>, _)| job.lineage().any(|it| std::ptr::eq(it, &*exec));
            if !self.diagnostic.as_ref().is_some_and(is_above) {
                self.diagnostic = (!run.stderr.starts_with(b"{")).then_some((exec, run));
            }
            return Continue(());
        }
        capture.console.note(format_args!("caught {name} in {}", exec.cwd.display()));
        capture.console.detail(quote(&exec.argv));
        let timeout = match run.ending {
            Ending::TimedOut => timeout,
            _ => capture.request.timeout.unwrap_or(Test::COMPILER_TIMEOUT.max(cpu * 3)),
        };
        let request = &Request { timeout: Some(timeout), ..capture.request.clone() };
        let inner = Capture { request, is_watching: true, ..capture.clone() };
        match inner.take_apart(&Invocation::read_as(tool, &exec.command())) {
            Ok(mut captured) => {
                let typed = exec.lineage().filter(|it| it.tool().is_some()).last();
                let typed = Command::new(&typed.unwrap_or(&exec).argv).in_dir(&exec.cwd);
                captured.origin.command = Invocation::read(&typed).lossy_words();
                Break(Ok(Captured { folder: Some(exec.cwd.clone()), ..captured }))
            }
            Err(error) if error.is::<DoesNotFail>() => {
                let (line, summary) = (quote(&exec.argv), failure.summary());
                capture.console.note("it does not fail when it runs alone, so the build goes on");
                // What only just passed a limit is no failure at all.
                if run.ending.is_own() {
                    let missed = anyhow!("`{line}` failed in the build, but not alone: {summary}");
                    self.missed.get_or_insert(missed);
                }
                Continue(())
            }
            Err(error) => Break(Err(error)),
        }
    }

    fn explain(self, line: &str, ending: Ending) -> Error {
        let own = Run { stderr: self.stderr, ..Run::ended(ending) };
        let advice = |(name, how): &(&str, &str)| {
            format!("\n{name} may compile in a server, which repro cannot see: {how}.")
        };
        let advice: String = self.daemons.iter().map(advice).collect();
        let said = self.diagnostic.as_ref().map_or(&own, |(_, run)| run).excerpt();
        let said =
            if said.is_empty() || own.success() { String::new() } else { format!("\n{said}") };
        let text = match (self.missed, self.compilers, own.success()) {
            (Some(missed), ..) => return anyhow!("{missed}{advice}"),
            (None, 0, _) if advice.is_empty() => format!(
                "`{line}` ran no clang, rustc, opt, llc or linker. If all is built, clean first. If \
                 a server does the compiling, as under Bazel or sccache, stop it or build without \
                 it.{said}"
            ),
            (None, 0, _) => format!("`{line}` ran no compiler itself.{said}"),
            (None, _, true) => format!("`{line}` does not fail."),
            (None, _, false) => {
                format!("`{line}` fails with {ORDINARY}:{said}")
            }
        };
        DoesNotFail(text + &advice).into()
    }
}
