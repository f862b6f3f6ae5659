//! `reduce`, from its command line to its summary.

mod args;
mod dashes;
mod summary;

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use interestingness::{Format, Options, Toolchain};
use ir::{Bytes, Cleanup};

use super::answer::Answer;
use super::console::Console;
use super::{exit, kinds};
use crate::bugs::wrong_code::REDUCERS;
use crate::case::{AnyBug, BugKind, Context, Established, Input, NoBug, STACK_SIZE};
use crate::files::{check_not_read, check_writable, keep_users_work};
use crate::parallel::join;
use crate::report::Conclusion;
use crate::steps::establish::establish;
use crate::steps::reduce::selection::Selection;
use crate::steps::reduce::{Destination, Job, Settings, delta_passes, documents};
use crate::trouble::{Explain, Result, Trouble, interrupt};
pub use args::Args;
use args::Language;

const LARGE: usize = 16 << 20;

pub fn main() -> ExitCode {
    exit::main(dashes::with_double_dashes, run)
}

fn run(args: Args, console: Console) -> Established<Answer> {
    let start = Instant::now();
    let Some(path) =
        args.input.as_ref().filter(|_| !args.list_reducers && !args.print_delta_passes)
    else {
        let listing = match args.list_reducers {
            true if args.language == Some(Language::Mir) => {
                documents::reducers_of(Format::Mir, &[])
            }
            true if args.language == Some(Language::Mlir) => {
                documents::reducers_of(Format::Mlir, &[])
            }
            true => documents::reducers_of(Format::Text, &REDUCERS),
            false => delta_passes::listing(),
        };
        console.result(listing);
        return Ok(Ok(Answer::bare(Conclusion::Found, None)));
    };
    let cx = args.common.context(&args.failure, &args.launcher)?;
    let cx = &Context { max_time: args.max_time, ..cx };
    for flag in args.tuning.given() {
        cx.note(format_args!("note: --{flag} tunes llvm-reduce and has no effect here"));
    }
    let mut input = args.failure.naming()?.reading(Input::read(path)?);
    if args.language == Some(Language::Mlir) {
        input.format = Format::Mlir.of_derived(&input.bytes);
    }
    let kind = kinds::kind(&args.failure, &args.wrong_code, None, cx)?;
    let is_compiled = matches!(input.format, Format::Source(_)) && kind.takes_source();
    let format = match input.format {
        _ if is_compiled => Format::Text,
        Format::MlirBytecode => Format::Mlir,
        format => format,
    };
    let destination = destination(&args, &input, format)?;
    let settings = settings(&args, &destination, start)?;
    check_early(&args, &input, format, &settings)?;
    // LLVM's own parser overflows its stack on what is nested too deep, so ours goes first. On a
    // large file it is quicker than LLVM's by more than that head start.
    let reads_aside = cx.jobs > 1 && input.bytes.len() > LARGE;
    let module = if reads_aside { None } else { read(&input)? };

    // The first run leaves the other cores idle.
    let prepare = || {
        let module = if reads_aside { read(&input) } else { Ok(module) };
        match &module {
            Ok(Some(module)) if cx.jobs > 1 => {
                _ = (module.size(), module.orphans(Cleanup::Thorough))
            }
            Ok(_) => {}
            Err(_) => interrupt().cancel(),
        }
        module
    };
    let (module, found) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
        let thread = thread.spawn_scoped(scope, prepare).context("cannot start a thread")?;
        let found = find(&*kind, &input, &args, cx);
        Ok::<_, Trouble>((join(thread), found))
    })?;
    // A module that cannot be read has cancelled the first run, which is no interrupt.
    let module = match module {
        Err(unread) => answer!(Refused, "{unread}"),
        Ok(module) => module,
    };
    let (bug, misses) = established!(found);
    let module = module.filter(|_| bug.subject().case.input.bytes == input.bytes);
    if let Some(path) =
        destination.replaceable().filter(|_| args.output.is_none() && !args.in_place)
    {
        keep_users_work(path)?.inspect(|it| cx.note(it));
    }
    let job = Job { bug: &*bug, destination: &destination, settings: &settings, cx };
    let mut reduction = established!(job.run(module).inspect_err(|_| {
        if destination.replaceable().is_some_and(Path::exists) {
            cx.note(format_args!(
                "{destination} is left as it was last saved; --resume goes on from it"
            ));
        }
    }));
    reduction.searched.tests += misses;
    summary::answer(job, &reduction, start.elapsed(), console).map(Ok)
}

fn destination(args: &Args, input: &Input, format: Format) -> Result<Destination> {
    let path = match &args.output {
        Some(path) => path.clone(),
        None if args.in_place => input.path.clone(),
        None => {
            let format = if args.output_bitcode { Format::Bitcode } else { format };
            let path = Path::new("reduced").with_extension(format.extension());
            let is_input = path
                .canonicalize()
                .is_ok_and(|it| input.path.canonicalize().is_ok_and(|input| input == it));
            ensure!(
                !is_input,
                "the result would replace the input, {}; give -o or --in-place",
                path.display()
            );
            path
        }
    };
    if path == Path::new("-") {
        ensure!(!args.common.json, "--json and the result cannot share stdout; give -o a file");
        return Ok(Destination::Stdout);
    }
    check_writable(&path)?;
    check_not_read(&path, &args.failure.naming()?.files_read(&input.path))?;
    Ok(Destination::File(path))
}

fn settings(args: &Args, destination: &Destination, start: Instant) -> Result<Settings> {
    let earlier = destination.replaceable().filter(|path| args.resume && path.exists());
    Ok(Settings {
        deadline: args.max_time.map(|time| start + time),
        most_sweeps: args.max_pass_iterations.map(|rounds| rounds.saturating_sub(1)),
        selection: Selection {
            only: args.only.clone(),
            skip: args.skip.clone(),
            delta_passes: args.delta_passes.clone(),
            skip_delta_passes: args.skip_delta_passes.clone(),
        },
        ir_passes: args.ir_passes.clone(),
        repeat: args.repeat,
        resume_from: earlier.map(Input::read).transpose()?.map(|earlier| earlier.bytes),
        tests_bitcode: args.write_tmp_files_as_bitcode,
        writes_bitcode: args.output_bitcode,
        aborts_on_invalid: args.abort_on_invalid_reduction,
        drops_other_failures: false,
    })
}

/// Refuses what can be refused before any test runs. `format` is that of the result.
fn check_early(args: &Args, input: &Input, format: Format, settings: &Settings) -> Result<()> {
    let (path, found) = (input.path.display(), input.format.name());
    let is_said = args.language.is_none_or(|it| {
        (it == Language::Mir, it == Language::Mlir)
            == (input.format == Format::Mir, input.format.is_mlir())
    });
    ensure!(is_said, "{path} holds {found}, which is not what -x says");
    ensure!(
        format.is_ir() || !args.output_bitcode && !args.write_tmp_files_as_bitcode,
        "{found} has no bitcode form"
    );
    documents::check(&Input { format, ..input.clone() }, &settings.selection, &REDUCERS)
}

/// The module, if the input is IR text.
fn read(input: &Input) -> Result<Option<ir::Module>> {
    let module = (input.format == Format::Text).then(|| ir::Module::read(input.bytes.clone()));
    input.parsed(module.transpose())
}

/// A script written for llvm-reduce never sees the file itself, only LLVM's printing of it.
fn find(
    kind: &dyn BugKind,
    input: &Input,
    args: &Args,
    cx: &Context,
) -> Established<(AnyBug, u64)> {
    let wants_trial_run = !cx.is_remote && args.repeat <= 1;
    let cx = &cx.with(|it| {
        (it.check_margin, it.wants_trial_run, it.attempts) = (true, wants_trial_run, args.repeat);
        it.allows_any_slow_pass = true;
    });
    let naming = args.failure.naming()?;
    if let Some(found) = kinds::in_source(kind, input, &naming, cx) {
        return found;
    }
    let on = |bytes: Bytes| establish(kind, input.with(bytes), &naming, cx);
    if args.failure.test.is_none() || input.format != Format::Text {
        return on(input.bytes.clone());
    }
    let toolchains = || cx.llvm.clone().map_or_else(|| input.installed_llvms(), |it| vec![it]);
    let found = if args.write_tmp_files_as_bitcode {
        let assembled =
            |it: &Toolchain| unless_refused(cx.pool.to_bitcode(it, &input.bytes)).transpose();
        let bitcode = toolchains().iter().find_map(assembled).transpose()?;
        match on(bitcode
            .context("no LLVM that was found can turn the input into bitcode; try --llvm")?
            .into())?
        {
            Ok((bug, misses)) => Ok((bug.assumed_on(&input.bytes)?, misses)),
            no_bug => no_bug,
        }
    } else {
        on(input.bytes.clone())?
    };
    let mut tried = HashSet::new();
    for toolchain in
        if matches!(found, Err(NoBug::DoesNotFail(_))) { toolchains() } else { Vec::new() }
    {
        let printed =
            unless_refused(cx.pool.rewrite(&toolchain, &input.bytes, "", &Options::default()))?;
        // The test's own LLVM may not read another's printing.
        if let Some(printed) = printed.flatten().filter(|it| tried.insert(it.clone()))
            && let Ok(found) = on(printed.into())?
        {
            cx.note("the test needs the input as LLVM prints it, so that is what is reduced");
            return Ok(Ok(found));
        }
    }
    Ok(found)
}

/// `None` if this LLVM cannot do it, and another may.
fn unless_refused<T>(result: interestingness::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if !error.is_own_trouble() => Ok(None),
        result => Ok(Some(result?)),
    }
}
