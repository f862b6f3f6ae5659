//! `reduce`, from its command line to its summary.

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use interestingness::{Format, Options, Pool, Toolchain};
use ir::Cleanup;

use super::args::Language;
use super::selection::{self, Selection};
use super::setup::{Destination, Settings, Setup};
use super::{Args, STACK_SIZE, llvm_reduce, summary, wrong_code};
use crate::bugs::wrong_code::{REDUCERS, conclude};
use crate::case::{DoesNotFail, Input, Request, Subject, joined};
use crate::cli::{self, Console, check_not_read, check_writable};

const LARGE: usize = 16 << 20;

pub fn main() -> ExitCode {
    cli::main_with(llvm_reduce::with_double_dashes, run)
}

fn run(args: Args) -> Result<()> {
    let (start, console) = (Instant::now(), args.common.console());
    let Some(path) =
        args.input.as_ref().filter(|_| !args.list_reducers && !args.print_delta_passes)
    else {
        let listing = match args.list_reducers {
            true if args.language == Some(Language::Mir) => {
                selection::listing::<ir::mir::File>(&[])
            }
            true => selection::listing(&REDUCERS),
            false => llvm_reduce::listing(),
        };
        Console::default().result(listing);
        return Ok(());
    };
    for flag in args.tuning.given() {
        console.note(format_args!("note: --{flag} tunes llvm-reduce and has no effect here"));
    }
    let input = Input::read(path)?;
    let destination = destination(&args, &input)?;
    let settings = settings(&args, &destination, start)?;
    check_early(&args, &input, &settings)?;
    // LLVM's own parser overflows its stack on what is nested too deep, so ours goes first. On a
    // large file it is quicker than LLVM's by more than that head start.
    let reads_aside = settings.jobs > 1 && input.bytes.len() > LARGE && !args.wrong_code.wrong_code;
    let module = if reads_aside { None } else { read(&input)? };
    let pool_settings = args.launcher.settings(&args.common)?;
    let pool = Pool::new(pool_settings)?;
    if args.wrong_code.wrong_code {
        return run_on_wrong_code((&pool, &input), &args, (&destination, &settings), start)
            .map_err(|error| conclude(error, start.elapsed(), console));
    }
    // The first run leaves the other cores idle.
    let prepare = || {
        let module = if reads_aside { read(&input) } else { Ok(module) };
        match &module {
            Ok(Some(module)) if settings.jobs > 1 => {
                _ = (module.size(), module.orphans(Cleanup::Thorough))
            }
            Ok(_) => {}
            Err(_) => cli::interrupt().cancel(),
        }
        module
    };
    let (module, subject) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
        let thread = thread.spawn_scoped(scope, prepare).context("cannot start a thread")?;
        let subject = subject(&pool, &input, &args, &settings, console);
        anyhow::Ok((joined(thread)?, subject?))
    })?;
    let setup = Setup {
        pool: &pool,
        subject: &subject,
        destination: &destination,
        settings: &settings,
        console,
    };
    let reduction = setup
        .shrink(module.filter(|_| subject.case.input.bytes == input.bytes))
        .inspect_err(|_| {
            if destination.replaceable().is_some_and(Path::exists) {
                console.note(format_args!(
                    "{destination} is left as it was last saved; --resume goes on from it"
                ));
            }
        })?;
    let command_for = |file: &Path| subject.case.command_for(file);
    summary::print(&subject, &command_for, &reduction, &destination, start.elapsed(), console);
    Ok(())
}

fn run_on_wrong_code(
    (pool, input): (&Pool, &Input),
    args: &Args,
    (destination, settings): (&Destination, &Settings),
    start: Instant,
) -> Result<()> {
    let console = args.common.console();
    ensure!(!settings.is_remote, "--wrong-code runs each candidate here, so it takes no launcher");
    let (case, miscompile) = args.wrong_code.establish(pool, input, &args.failure, console)?;
    let subject = &wrong_code::subject(case, &miscompile);
    let setup = Setup { pool, subject, destination, settings, console };
    let (reduction, result) = setup.shrink_miscompile(&miscompile)?;
    let subject = wrong_code::subject(subject.case.clone(), &result);
    let command_for =
        |file: &Path| ["sh", "-c", &result.build.shell_line(file)].map(Into::into).into();
    summary::print(&subject, &command_for, &reduction, destination, start.elapsed(), console);
    Ok(())
}

fn destination(args: &Args, input: &Input) -> Result<Destination> {
    let path = match &args.output {
        Some(path) => path.clone(),
        None if args.in_place => input.path.clone(),
        None => {
            let format = if args.output_bitcode { Format::Bitcode } else { input.format };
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
        jobs: args.common.jobs(),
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
        is_remote: args.launcher.is_set(),
    })
}

/// Refuses what can be refused before any test runs.
fn check_early(args: &Args, input: &Input, settings: &Settings) -> Result<()> {
    let (path, is_mir) = (input.path.display(), input.format == Format::Mir);
    let (found, other) = if is_mir { ("MIR", Language::Ir) } else { ("IR", Language::Mir) };
    ensure!(args.language != Some(other), "{path} holds {found}, which is not what -x says");
    ensure!(
        !is_mir || !args.output_bitcode && !args.write_tmp_files_as_bitcode,
        "MIR has no bitcode form"
    );
    let needs_flag = args.wrong_code.run.is_some() && !args.wrong_code.wrong_code;
    ensure!(!needs_flag, "--run says how to run a program, so it needs --wrong-code");
    if is_mir {
        ir::mir::File::read(input.bytes.clone())
            .map_err(|error| super::refusal(&input.path, &error))?;
        settings.selection.reducers::<ir::mir::File>()?;
    } else {
        settings.selection.reducers_with(&REDUCERS)?;
    }
    Ok(())
}

/// The module, if the input is IR text.
fn read(input: &Input) -> Result<Option<ir::Module>> {
    let module = (input.format == Format::Text).then(|| ir::Module::read(input.bytes.clone()));
    module.transpose().map_err(|error| super::refusal(&input.path, &error))
}

/// A script written for llvm-reduce never sees the file itself, only LLVM's printing of it.
fn subject(
    pool: &Pool,
    input: &Input,
    args: &Args,
    settings: &Settings,
    console: Console,
) -> Result<Subject> {
    let request = Request {
        check_margin: true,
        wants_trial_run: settings.allows_stand_in(),
        has_spare_job: settings.jobs > 1,
        attempts: args.repeat,
        ..args.failure.request()
    };
    let naming = args.failure.naming()?;
    let resolve = |input| Subject::resolve(pool, input, &naming, &request, console);
    if args.failure.test.is_none() || input.format != Format::Text {
        return resolve(input.clone());
    }
    let toolchains = || match &args.failure.llvm {
        Some(llvm) => Toolchain::find(llvm).map(|found| vec![found]),
        None => Ok(input.installed_llvms()),
    };
    let mut bytes = input.bytes.clone();
    if args.write_tmp_files_as_bitcode {
        let assembled = toolchains()?.iter().find_map(|it| pool.to_bitcode(it, &input.bytes).ok());
        bytes = assembled
            .context("no LLVM that was found can turn the input into bitcode; try --llvm")?
            .into();
    }
    match resolve(Input::new(&input.path, bytes)) {
        Ok(subject) => Ok(subject.with_input(input.clone())),
        Err(error) if error.is::<DoesNotFail>() => {
            let mut tried = HashSet::new();
            for toolchain in toolchains()? {
                let printed = match pool.rewrite(&toolchain, &input.bytes, "", &Options::default())
                {
                    Err(interestingness::Error::Library { .. }) => None,
                    printed => printed?,
                };
                let Some(printed) = printed.filter(|it| tried.insert(it.clone())) else { continue };
                match resolve(Input::new(&input.path, printed)) {
                    Ok(subject) => {
                        console.note("the test needs the input as LLVM prints it, so that is what is reduced");
                        return Ok(subject);
                    }
                    Err(trouble) if trouble.is::<interestingness::Error>() => return Err(trouble),
                    // The test's own LLVM may not read another's printing.
                    Err(_) => {}
                }
            }
            Err(error)
        }
        Err(error) => Err(error),
    }
}
