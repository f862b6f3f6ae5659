//! Runs of a compiled program that others are compared with.

use std::path::Path;

use interestingness::{Behaviour, Command, Ending, Invocation, Oracle, Run};

use crate::trouble::Result;

/// As much as the oracle compares.
pub const WHOLE_OUTPUT: usize = 64 << 20;
/// What GNU ld, lld, clang and lli say.
const LINK_ERRORS: [&str; 5] = [
    "undefined reference to",
    "undefined symbol",
    "ld returned",
    "linker command failed",
    "Symbols not found",
];

/// Makes `times` runs of an unoptimised build, and gives the first. It is no reference if it has a
/// flaw, or if they differ.
pub fn reference_run(
    times: usize,
    run: impl Fn() -> Result<Run>,
) -> Result<Result<Run, NoReference>> {
    let first = run()?;
    if let Some(flaw) = flaw_of_reference(&first) {
        return Ok(Err(NoReference::Flawed(
            format!("{flaw}\n{}", first.excerpt()).trim_end().into(),
        )));
    }
    let oracle = Oracle::Behaviour(Behaviour::of(&first));
    for _ in 1..times {
        if let Some(failure) = oracle.failure_in(&run()?) {
            return Ok(Err(NoReference::Varies(failure.message.unwrap_or_default())));
        }
    }
    Ok(Ok(first))
}

#[derive(Debug, thiserror::Error)]
pub enum NoReference {
    #[error("it {0}")]
    Flawed(String),
    #[error("two runs of it differ: {0}")]
    Varies(String),
}

/// Whether a shell says that it did not find its command, or could not run it.
pub fn cannot_start(run: &Run) -> bool {
    matches!(run.ending, Ending::Exit(126 | 127)) && !run.stderr.is_empty()
}

/// Whether a script's shell says that, of any command. In a pipe, the status does not tell.
pub fn lacks_program(run: &Run) -> bool {
    let is_lack =
        |line: &[u8]| line.ends_with(b": not found") || line.ends_with(b": command not found");
    cannot_start(run) || run.stderr.split(|byte| *byte == b'\n').any(is_lack)
}

fn flaw_of_reference(run: &Run) -> Option<String> {
    Some(match run.ending {
        Ending::TimedOut => "outlasts --timeout".into(),
        Ending::OutOfMemory => "exceeds --memory-limit".into(),
        Ending::Signal(signal) => format!("dies of signal {signal}"),
        Ending::Exit(status @ 129..=159) => format!("dies of signal {}", status - 128),
        _ if cannot_start(run) => "cannot start".into(),
        Ending::Exit(1..) if LINK_ERRORS.iter().any(|it| run.printed().contains(it)) => {
            "does not link".into()
        }
        _ if run.truncated => "prints more than can be compared".into(),
        _ => return None,
    })
}

pub fn output_name(llc: Option<&Invocation>) -> &'static str {
    match llc.map(|llc| llc.value("filetype")) {
        Some(Some("obj")) => "program.o",
        Some(_) => "program.s",
        None => "program.ll",
    }
}

/// The path reaches the shell as a parameter, so it needs no quoting.
pub fn shell_command(line: &str, file: &Path) -> Command {
    const FILE: &str = "\"$1\"";
    let script = match line.contains("{}") {
        true => line.replace("'{}'", "{}").replace("\"{}\"", "{}").replace("{}", FILE),
        false => format!("{line} {FILE}"),
    };
    Command::new([
        "sh".into(),
        "-c".into(),
        script.into(),
        "sh".into(),
        file.as_os_str().to_owned(),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_ends_well_and_does_the_same_each_time() {
        let flaw = |runs: &[(Ending, &str)]| {
            let runs = std::cell::RefCell::new(runs.iter().cloned());
            let next = || runs.borrow_mut().next().unwrap();
            let run = |(ending, out): (_, &str)| Run { stdout: out.into(), ..Run::ended(ending) };
            reference_run(2, || Ok(run(next()))).unwrap().err().map(|it| it.to_string())
        };
        assert_eq!(flaw(&[(Ending::Exit(3), "a"), (Ending::Exit(3), "a")]), None);
        assert!(
            flaw(&[(Ending::Exit(0), "1 s"), (Ending::Exit(0), "2 s")]).unwrap().contains("differ")
        );
        assert!(flaw(&[(Ending::Exit(139), "")]).unwrap().contains("signal 11"));
        assert!(
            flaw(&[(Ending::Exit(1), "undefined symbol: f")]).unwrap().contains("does not link")
        );
    }
}
