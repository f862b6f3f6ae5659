//! `--run` alone: the first pass that changes what a shell command makes of the compiler's output.

use std::time::Duration;

use interestingness::{Behaviour, Failure, Kind, Options, Oracle, Run, Sink, Strictness, Tool};

use crate::bisection::Mark;
use crate::case::{
    Comparison, Established, Finding, NoReference, output_name, reference_run, shell_command,
};
use crate::files::write;
use crate::report::Conclusion;
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::{Executor, MAX_LOG_BYTES};
use crate::steps::isolate::running::files::Files;
use crate::trouble::{Explain, Result};

pub fn investigate(
    executor: &Executor,
    compilers: &[Compiler],
    input: &[u8],
    line: &str,
    files: &Files,
) -> Established<Finding> {
    executor.cx.note("running the build with optional passes off");
    let name =
        output_name(compilers.last().filter(|last| last.tool == Tool::Llc).map(|it| &it.flags));
    let run = |code: &[u8], limit| {
        // A folder, so that what the command writes to `{}.exe` goes too.
        let folder = executor.cx.temp_folder()?;
        let (file, stdout) = (folder.path().join(name), Sink::Capture(MAX_LOG_BYTES));
        write(&file, code)?;
        executor.exec(
            &shell_command(line, &file),
            &Options { stdout, dump_on_timeout: false, ..Options::timeout(limit) },
        )
    };
    let needs = "--run needs the compiler's output, but the compiler fails";
    let unoptimised = match build_unoptimised(executor, compilers, input)? {
        Ok(code) => code,
        Err(run) => answer!(Refused, "{needs} with optional passes off:\n{}", run.printed()),
    };
    let reference = match reference_run(2, || run(&unoptimised, executor.timeout))? {
        Ok(reference) => reference,
        Err(NoReference::Flawed(flaw)) => {
            answer!(
                Unproved,
                "there is no reference, since with optional passes off the --run command {flaw}"
            )
        }
        Err(NoReference::Varies(_)) => {
            return Ok(Ok(Finding::new(Conclusion::Flaky, &Failure::of_kind(Kind::WrongCode)).noting(
                "The program is flaky: two runs of the same build differ, so builds cannot be compared.",
            )));
        }
    };
    let limit = (reference.cpu * 10).max(Duration::from_secs(5)).min(executor.timeout);
    let oracle = Oracle::Behaviour(Behaviour::of(&reference));

    // Each stage is turned on in turn, with those after it still off.
    let mut input = input.to_vec();
    for (stage, compiler) in compilers.iter().enumerate() {
        let built = executor.build(compiler, &input)?;
        let Some(output) = built.output.clone().filter(|_| built.success()) else {
            answer!(Refused, "{needs} (leave out --run to look into that):\n{}", built.printed());
        };
        let behaviour_of = |output: &[u8]| {
            let code = build_unoptimised(executor, &compilers[stage + 1..], output)?;
            code.ok().map(|code| run(&code, limit)).transpose()
        };
        let seen =
            behaviour_of(&output)?.context("the code generator refuses the optimiser's output")?;
        if let Some(failure) = oracle.failure_in(&seen) {
            let judge = |run| Mark::of(&oracle.judge(&run, Strictness::SameBuild));
            let mark = &|output: &[u8]| Ok(behaviour_of(output)?.map_or(Mark::Skip, judge));
            let job = Compile { compiler: compiler.clone(), input };
            let finding = super::output::blame(
                executor,
                &job,
                &Comparison { mark, bad_from: None, between: None },
                &failure,
                files,
            )?;
            if finding.flaky {
                return Ok(Ok(
                    finding.noting("If runs of the --run command share a file, try -j 1.")
                ));
            }
            return Ok(Ok(finding));
        }
        input = output;
    }
    let (ending, bytes, said) =
        (&reference.ending, reference.stdout.len(), String::from_utf8_lossy(&reference.stderr));
    let seen = format!("{ending}, and {bytes} bytes on stdout\n{said}");
    answer!(
        DoesNotFail,
        "the program behaves the same with optional passes on and off: {}",
        seen.trim_end()
    )
}

/// The output, or the run that failed.
fn build_unoptimised(
    executor: &Executor,
    compilers: &[Compiler],
    input: &[u8],
) -> Result<std::result::Result<Vec<u8>, Run>> {
    let mut code = input.to_vec();
    for compiler in compilers {
        let mut run = executor.build(&compiler.limited(0), &code)?;
        match run.output.take().filter(|_| run.success()) {
            Some(output) => code = output,
            None => return Ok(Err(run)),
        }
    }
    Ok(Ok(code))
}
