//! Runs any command, and captures the first compiler or linker beneath it that fails in LLVM.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, Once};
use std::time::Duration;

use interestingness::{
    Command, Ending, Exec, Invocation, Run, Seen, Test, Tool, Usage, Watcher, quote,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};

use crate::case::{Capture, Established, Found, NoBug, Verbosity};
use crate::frontends::runs::check_machine;
use crate::report::Milestone;
use crate::trouble::{Result, check_interrupt, interrupt};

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
    missed: Option<String>,
    /// Of the command itself, once it has ended.
    stderr: Vec<u8>,
}

/// `stands_for` is the user's compile, if `command` is our version of it. A build's output is shown.
pub fn watch(
    capture: &Capture,
    command: &Command,
    stands_for: Option<&Invocation>,
) -> Established<Found> {
    let build = super::located(command, capture.cx)?;
    let (timeout, hinted) = (capture.cx.request.timeout.unwrap_or(HANG_IN_A_BUILD), Once::new());
    let limit = |exec: &Exec, Usage { busy, resident_bytes }| {
        let is_slow = busy >= timeout.min(Test::COMPILER_TIMEOUT);
        let is_large = capture.cx.limits_builds
            && capture.cx.memory_limit.is_some_and(|limit| resident_bytes > limit);
        let tool = (is_slow || is_large).then(|| exec.tool())??;
        if is_slow && busy < timeout && capture.cx.request.timeout.is_none() {
            let hint = "has run for a minute. It counts as hanging after ten, or after --timeout";
            hinted.call_once(|| capture.cx.note(format_args!("{} {hint}", tool.name())));
        }
        (busy >= timeout).then_some(Ending::TimedOut).or(is_large.then_some(Ending::OutOfMemory))
    };
    let is_shown = stands_for.is_none() && capture.cx.verbosity > Verbosity::Quiet;
    let watcher = Watcher { is_shown, cancel: interrupt(), limit: &limit };
    let mut observations = Observations::default();
    let flow = watcher.run(&build, |seen| observations.consider(capture, seen, timeout))?;
    check_interrupt()?;
    match flow {
        Break(found) => {
            let mut found = established!(found);
            stands_for.inspect(|typed| stand_for(&mut found, typed));
            Ok(Ok(found))
        }
        Continue(ending) => {
            let typed = stands_for.map_or(command.clone(), Invocation::command);
            observations.explain(&quote(&typed.argv), ending).map(Err)
        }
    }
}

/// A build also asks its compilers questions, and may link with a linker that has no LLVM in it.
fn gives_llvm_work(tool: Tool, exec: &Exec) -> bool {
    let command = Invocation::read_as(tool, &exec.command());
    match tool {
        Tool::Opt | Tool::Llc => !command.has("version"),
        Tool::Linker => {
            let is_llvms = |word: &str| word.ends_with("lld") || word.contains("LLVMgold");
            is_llvms(&exec.exe.to_string_lossy())
                || command.lossy_words().iter().any(|it| is_llvms(it))
        }
        _ => command.inputs().any(|it| exec.cwd.join(it).is_file()) || command.has("c"),
    }
}

/// `typed` is how the user knows the command that was found to fail.
fn stand_for(found: &mut Found, typed: &Invocation) {
    found.origin.iter_mut().for_each(|origin| origin.command = typed.lossy_words());
    found.compile = Some(typed.clone());
}

impl Observations {
    fn consider(
        &mut self,
        capture: &Capture,
        Seen { exec, ending, cpu, stderr }: Seen,
        timeout: Duration,
    ) -> ControlFlow<Established<Found>> {
        let name = exec.exe.file_name().unwrap_or_default().to_string_lossy();
        self.daemons.extend(DAEMONS.iter().filter(|(daemon, _)| name.starts_with(daemon)));
        let run = Run { stderr, ..Run::ended(ending) };
        self.stderr.clone_from(&run.stderr);
        let says = |text| memchr::memmem::find(&run.stderr, str::as_bytes(text)).is_some();
        let tool = exec.tool().or(says("clang frontend command failed").then_some(Tool::Clang));
        self.compilers += usize::from(tool.is_some_and(|it| gives_llvm_work(it, &exec)));
        if tool.is_some() && run.ending == Ending::Signal(SIGKILL) {
            let advice = "If memory ran out, --memory-limit catches the compile before that";
            self.missed.get_or_insert(format!("`{}` was killed. {advice}", quote(&exec.argv)));
        }
        let is_stopped = matches!(run.ending, Ending::Signal(it) if FROM_OUTSIDE.contains(&it));
        let Some(failure) = capture.cx.oracle().failure_in(&run).filter(|_| !is_stopped) else {
            return Continue(());
        };
        let Some(tool) = tool else {
            if !run.success() && LLVM_DIES.into_iter().any(says) {
                let advice = "repro takes IR only from clang, rustc, opt, llc and linkers. Have it \
                              write its IR, and give repro that";
                let (line, said) = (quote(&exec.argv), run.excerpt());
                self.missed.get_or_insert(format!(
                    "`{line}` reports a failure in LLVM:\n{said}\n{advice}"
                ));
            }
            return Continue(());
        };
        if capture.cx.request.pattern.is_none() && failure.is_diagnostic(&run) {
            // A driver only says that its job failed, and cargo has rustc speak JSON.
            let is_above =
                |(job, _): &(Arc<Exec>, _)| job.lineage().any(|it| std::ptr::eq(it, &*exec));
            if !self.diagnostic.as_ref().is_some_and(is_above) {
                self.diagnostic = (!run.stderr.starts_with(b"{")).then_some((exec, run));
            }
            return Continue(());
        }
        capture.cx.stage(Milestone::Capture.activity());
        capture.cx.note(format_args!("caught {name} in {}", exec.cwd.display()));
        capture.cx.detail(quote(&exec.argv));
        let timeout = match run.ending {
            Ending::TimedOut => timeout,
            _ => capture.cx.request.timeout.unwrap_or(Test::COMPILER_TIMEOUT.max(cpu * 3)),
        };
        let cx = &capture.cx.with(|request| request.timeout = Some(timeout));
        let (inner, compile) = (
            Capture { cx, is_watching: true, ..*capture },
            Invocation::read_as(tool, &exec.command()),
        );
        match inner.frontend(&compile).failing_case(&compile, &inner) {
            Ok(Ok(mut found)) => {
                let typed = exec.lineage().filter(|it| it.tool().is_some()).last();
                stand_for(
                    &mut found,
                    &Invocation::read(
                        &Command::new(&typed.unwrap_or(&exec).argv).in_dir(&exec.cwd),
                    ),
                );
                Break(Ok(Ok(found)))
            }
            Ok(Err(NoBug::DoesNotFail(_) | NoBug::OrdinaryError(_))) => {
                let (line, summary) = (quote(&exec.argv), failure.summary());
                capture.cx.note("it does not fail when it runs alone, so the build goes on");
                // What only just passed a limit is no failure at all.
                if run.ending.is_own() {
                    let missed = format!("`{line}` failed in the build, but not alone: {summary}");
                    self.missed.get_or_insert(missed);
                }
                Continue(())
            }
            other => Break(other),
        }
    }

    fn explain(self, line: &str, ending: Ending) -> Result<NoBug> {
        let own = Run { stderr: self.stderr, ..Run::ended(ending) };
        check_machine(&format!("`{line}`"), &own)?;
        self.diagnostic.iter().try_for_each(|(_, run)| check_machine("a compile", run))?;
        let advice = |(name, how): &(&str, &str)| {
            format!("\n{name} may compile in a server, which repro cannot see: {how}.")
        };
        let advice: String = self.daemons.iter().map(advice).collect();
        let said = self.diagnostic.as_ref().map_or(&own, |(_, run)| run).excerpt();
        let said =
            if said.is_empty() || own.success() { String::new() } else { format!("\n{said}") };
        let ending = &own.ending;
        Ok(match (self.missed, self.compilers, own.success()) {
            (Some(missed), ..) => NoBug::Unproved(missed + &advice),
            (None, 0, false) if advice.is_empty() => {
                bail!("`{line}` ends with {ending} before it has run a compiler.{said}")
            }
            (None, 0, true) if advice.is_empty() => NoBug::Unproved(format!(
                "`{line}` ran no clang, rustc, opt, llc or linker. If all is built, clean first. If \
                 a server does the compiling, as under Bazel or sccache, stop it or build without it"
            )),
            (None, 0, _) => {
                NoBug::Unproved(format!("`{line}` ran no compiler itself.{said}{advice}"))
            }
            (None, _, true) => NoBug::DoesNotFail(format!("`{line}` does not fail.{advice}")),
            // Whatever it had yet to compile was never tried.
            (None, _, false) if self.diagnostic.is_none() => NoBug::Unproved(format!(
                "`{line}` ends with {ending}, and no compiler has failed in it.{said}{advice}"
            )),
            (None, _, false) => NoBug::OrdinaryError(format!(
                "`{line}` fails with an ordinary error, not one in LLVM:{said}{advice}"
            )),
        })
    }
}
