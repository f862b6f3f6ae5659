//! The first runs on MLIR: which tool reads it, whether it is valid, and how it fails.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use interestingness::{
    Failure, Format, Invocation, Kind, Options, Oracle, Run, Test, Tool, Toolchain,
};
use rustix::process::Signal;

use super::tool::{self, Form, MlirOpt, SIDE_EFFECTS};
use super::{MlirBug, reproducer, test_of};
use crate::bugs::crash::{Crash, first_run};
use crate::case::{
    Bug, Case, Context, Established, Input, NoBug, Reading, Subject, said_of_command,
};
use crate::parallel::join;
use crate::trouble::Result;

const SPLIT_MARKER: &str = "// -----";
const MOST_SAMPLES: usize = 7;
/// A failure that takes longer than this is sampled only once more.
const QUICK: Duration = Duration::from_secs(1);

/// The input in the generic form, or why the tool does not give that.
type Printed = Result<Vec<u8>, Box<Run>>;

pub fn establish(case: Case, cx: &Context) -> Established<MlirBug> {
    let input = Input { format: Format::Mlir.of_derived(&case.input.bytes), ..case.input };
    let mut case = Case { input, test: case.test.reading(Some(Format::Mlir)), ..case };
    if let Some(command) = case.test.invocation() {
        case.test =
            test_of(&command.retaining(|name| !SIDE_EFFECTS.iter().any(|it| name.starts_with(it))));
    }
    if let parts @ [_, _, ..] = &parts(&case.test, &case.input.bytes)[..] {
        return first_failing_part(&case, parts, cx);
    }
    established!(reproducer::check(&case.test, &case.input, cx));
    let bug = established!(establish_whole(case, cx));
    let case = &bug.subject().case;
    if case.input.format != Format::MlirBytecode {
        return Ok(Ok(bug));
    }
    for has_locations in [false, true] {
        if let Ok(text) =
            bug.opt.print(&case.input.bytes, 0, Form { has_locations, ..Form::GENERIC })?
            && let Some(found) = bug.alike(case.on(&text), &Default::default())?
        {
            return Ok(Ok(found));
        }
    }
    let path = case.input.path.display();
    answer!(Refused, "{path} fails only as bytecode, and not once it is printed as text")
}

/// The modules that the command sees. `--split-input-file` cuts wherever its marker stands.
pub fn parts<'a>(test: &Test, input: &'a [u8]) -> Vec<&'a [u8]> {
    let command = test.invocation();
    match command.as_ref().and_then(|it| it.value("split-input-file")) {
        Some(marker) => {
            input.split_str(if marker.is_empty() { SPLIT_MARKER } else { marker }).collect()
        }
        None => vec![input],
    }
}

fn first_failing_part(case: &Case, parts: &[&[u8]], cx: &Context) -> Established<MlirBug> {
    let (mut doubt, mut invalid) = (None, Vec::new());
    for part in parts {
        match establish(case.on(part), cx)? {
            Ok(bug) => return Ok(Ok(bug)),
            Err(NoBug::DoesNotFail(_)) => {}
            Err(it @ NoBug::InvalidInput(_)) => invalid.push(it),
            Err(other) => doubt = doubt.or(Some(other)),
        }
    }
    let (count, path, invalid_count) = (parts.len(), case.input.path.display(), invalid.len());
    if let Some(refusal) = doubt.or(invalid.into_iter().next().filter(|_| invalid_count == count)) {
        return Ok(Err(refusal));
    }
    answer!(
        DoesNotFail,
        "none of the {count} modules in {path} shows a bug; {invalid_count} are invalid"
    )
}

fn establish_whole(case: Case, cx: &Context) -> Established<MlirBug> {
    let input = case.input.clone();
    let read_by = |command: &Invocation| -> Result<_> {
        let opt = MlirOpt::new(command, &input.bytes, cx)?;
        Ok((generic(&opt, &input.bytes, Form::GENERIC)?, opt))
    };
    let direct = tool::direct(&case.test);
    let (crash, early) = std::thread::scope(|scope| {
        let early = direct.as_ref().map(|command| scope.spawn(|| read_by(command)));
        (first_run(case, Reading::Unchecked, cx), early.map(join).transpose())
    });
    let (crash, early) = (crash?, early?);
    if let Some((Err(run), opt)) = &early {
        return Ok(Err(refusal(&input, opt, run)));
    }
    let mut crash = match crash {
        Ok(crash) => crash,
        Err(no_bug) => return Ok(Err(no_bug)),
    };
    let Subject { case, first, .. } = &crash.subject;
    let (printed, mut opt) = match (early, tool::behind(&case.test, &first.run, cx)?) {
        (Some(early), _) => early,
        (None, Some(command)) => read_by(&command)?,
        (None, None) => established!(first_to_read(&crash)),
    };
    let text = match printed {
        Ok(text) => text,
        Err(run) => return Ok(Err(refusal(&input, &opt, &run))),
    };
    sample(&mut crash, &mut opt)?;
    let Subject { case, limits, .. } = &mut crash.subject;
    case.toolchain = Toolchain::of_program(opt.program()).or(case.toolchain.take());
    (limits.verify, limits.broken_debug_info) = (!cx.request.no_verify, false);
    let bug = MlirBug::new(crash, opt);
    bug.generic.get_or_init(|| text.into());
    without_ordinary_errors(bug)
}

/// Under `--no-verify`, invalid input is printed if the tool can, or else taken as it is.
pub fn generic(opt: &MlirOpt, module: &[u8], form: Form) -> Result<Printed> {
    let printed = opt.print(module, 0, form)?;
    if printed.is_ok() || !opt.cx.request.no_verify {
        return Ok(printed);
    }
    let flags = vec!["--mlir-very-unsafe-disable-verifier-on-parsing".into()];
    let unchecked = opt.print_with(module, 0, form, &Options { flags, ..opt.limits() })?;
    Ok(unchecked.or(mlir::Module::read(module).map(|_| module.to_vec())).or(printed))
}

/// For a test that runs no tool like mlir-opt. `iree-compile` has `iree-opt` beside it.
fn first_to_read(crash: &Crash) -> Established<(Printed, MlirOpt)> {
    let (Subject { case, first, .. }, cx) = (&crash.subject, &crash.cx);
    let sibling = |program: &Path| {
        let real = program.canonicalize().ok()?;
        let (project, _) = real.file_name()?.to_str()?.split_once('-')?;
        Some(real.with_file_name(format!("{project}-opt"))).filter(|it| it.is_file())
    };
    let seen = first.run.observed.iter().rev().map(|it| PathBuf::from(&it.exe));
    let mut programs = Vec::from_iter(cx.llvm.as_ref().and_then(Toolchain::mlir_opt));
    programs.extend(
        seen.chain(case.test.invocation().map(|it| it.program().into()))
            .filter_map(|it| sibling(&it)),
    );
    let installed = Toolchain::each_installed().filter_map(|it| it.tool(Tool::MlirOpt.name()));
    let is_known = !programs.is_empty();
    let mut refused = None;
    for program in programs.into_iter().take(1).chain(installed.take_while(|_| !is_known)) {
        let opt = MlirOpt::reading(&program, cx)?;
        match generic(&opt, &case.input.bytes, Form::GENERIC)? {
            Ok(text) => return Ok(Ok((Ok(text), opt))),
            failed => refused = refused.or(Some((failed, opt))),
        }
    }
    let lack = "found no mlir-opt to read MLIR with; name your project's with --llvm";
    Ok(refused.ok_or(NoBug::Refused(lack.into())))
}

pub fn refusal(input: &Input, opt: &MlirOpt, run: &Run) -> NoBug {
    let (path, tool) = (input.path.display(), opt.program().display());
    if !matches!(Failure::of(run), Some(Failure { kind: Kind::Error, .. })) {
        return NoBug::Refused(format!(
            "{tool} ends with {} while it reads and verifies {path}, before any pass. If the fault \
             is in the verifier, pass --no-verify",
            run.ending
        ));
    }
    let said = String::from_utf8_lossy(&run.stderr);
    let error = said.lines().find(|it| it.contains("error: "));
    let Some(error) = error else { return NoBug::refused_command(&said_of_command(run)) };
    let place = error.split_once("candidate.mlir").map(|it| it.1.trim_start_matches("bc"));
    let error = place.map_or(format!(": {error}"), Into::into).replace(char::is_control, " ");
    NoBug::InvalidInput(format!(
        "{path}{error:.400}\n{tool} does not accept this input, even with no pass.{}",
        if opt.is_tested { "" } else { " Name the tool that does with --llvm." }
    ))
}

/// Takes the failure from several runs without threads. Two threads that crash garble the stack
/// dump, and damaged memory fails in several ways, of which the commonest is the one to reduce.
fn sample(crash: &mut Crash, opt: &mut MlirOpt) -> Result<()> {
    let subject = &mut crash.subject;
    if !opt.is_tested
        || !matches!(subject.oracle, Oracle::Signature(_))
        || subject.failure.is_runaway()
    {
        return Ok(());
    }
    let is_fault = |it: &Failure| it.signal == Some(Signal::SEGV.as_raw());
    let mut seen = vec![(1, subject.failure.clone(), subject.first.run.clone())];
    let (test, options) = (test_of(&opt.whole()), subject.options());
    let (most, mut failures) = (if subject.first.run.cpu < QUICK { MOST_SAMPLES } else { 2 }, 0);
    for _ in 1..most {
        let run = crash.cx.pool.run(&test, &subject.case.input.bytes, &options)?;
        subject.first.count += 1;
        let Some(failure) = Oracle::AnyFailure.failure_in(&run) else { continue };
        failures += 1;
        match seen.iter_mut().find(|it| it.1.signature() == failure.signature()) {
            Some(same) => *same = (same.0 + 1, failure, run),
            None => seen.push((1, failure, run)),
        }
        if seen.iter().any(|(count, failure, _)| *count >= if is_fault(failure) { 2 } else { 3 }) {
            break;
        }
    }
    opt.needs_threads = failures == 0;
    // An error in one function does not stop the threads, one of which then crashes in another.
    let may_be = |it: &Failure| subject.failure.kind != Kind::Crash || it.kind == Kind::Crash;
    let best = seen.into_iter().filter(|it| may_be(&it.1)).max_by_key(|it| (it.0, is_fault(&it.1)));
    if let Some((_, failure, run)) = best {
        subject.oracle = subject.oracle.held_to(&failure);
        subject.failure = failure;
        subject.first.run =
            Run { observed: std::mem::take(&mut subject.first.run.observed), ..run };
    }
    Ok(())
}

/// A pass may reject what it cannot handle, and only `--match` or a script makes that a bug.
fn without_ordinary_errors(mut bug: MlirBug) -> Established<MlirBug> {
    let Subject { case, failure, oracle, first, .. } = bug.subject();
    if failure.kind != Kind::Error || matches!(case.test, Test::Script(_)) {
        return Ok(Ok(bug));
    }
    let count = bug.failing_prefix()?;
    if count.map_or(Ok(false), |count| bug.prefixes().is_broken_ir(count))? {
        if oracle.pattern().is_none() && case.input.bytes.contains_str("transform.annotate") {
            answer!(
                Unproved,
                "the IR is left invalid, but the script's transform.annotate may set any attribute \
                 unchecked. If that is not the cause, name the error with --match:\n  {:.400}",
                failure.message.clone().unwrap_or_default().replace(char::is_control, " ")
            );
        }
        let subject = &mut bug.crash.subject;
        subject.failure.kind = Kind::BrokenIr;
        subject.oracle = subject.oracle.held_to(&subject.failure);
    } else if oracle.pattern().is_none() {
        let pass = count.and_then(|it| it.checked_sub(1)).map(|at| bug.opt.names()[at]);
        let who = pass.map_or(case.describe(), |it| format!("the pass {it}"));
        let said = failure.message.clone().unwrap_or_else(|| first.run.excerpt());
        // A static tool's trace does not name the verifier.
        if pass.is_some_and(|it| it.contains("transform-"))
            && said.contains("' op ")
            && !said.starts_with("'transform.")
        {
            answer!(
                Unproved,
                "{who} ends with an error that may be its own or the verifier's. If that is the bug, \
                 name it with --match:\n  {:.400}",
                said.replace(char::is_control, " ")
            );
        }
        answer!(
            DoesNotFail,
            "{who} rejects {} with an ordinary error:\n  {:.400}\nIf that error is the bug, name it with --match.",
            case.input.path.display(),
            said.replace(char::is_control, " ")
        );
    }
    Ok(Ok(bug))
}
