//! A build as commands that can be typed.

use std::ffi::OsString;
use std::path::Path;

use interestingness::{Invocation, Test, as_argument, quote};

use super::build::{Build, Runner};
use super::recipe::NATIVE_RUN;
use crate::case::output_name;

impl Build {
    /// opt and then llc, each with its flags and a name for its output.
    pub fn stages(&self) -> Vec<(&Test, Invocation, &'static str)> {
        let stages = [&self.opt, &self.llc].into_iter().flatten();
        let stage = |test| {
            let flags = Test::invocation(test)?.without_files().without(&["disable-output"]);
            Some(match self.opt.as_ref() == Some(test) {
                true => (test, flags.with("-S"), output_name(None)),
                false => (test, flags.clone(), output_name(Some(&flags))),
            })
        };
        stages.filter_map(stage).collect()
    }

    /// One line for a shell, which compiles `file` in the current folder and runs the program.
    pub fn shell_line(&self, file: &Path) -> String {
        let (mut commands, mut input) = (Vec::new(), as_argument(file));
        for (test, flags, output) in self.stages() {
            let program = self.toolchain.tool(&flags.plain_name());
            let flags = match (test, program) {
                (Test::InProcess(..), Some(program)) => flags.with_program(program),
                (Test::InProcess(toolchain, _), None) => {
                    let llvm =
                        if toolchain.is_rustc() { "rustc".as_ref() } else { toolchain.root() };
                    let start = ["bisect-pass".as_ref(), &*input, "--llvm".as_ref(), llvm];
                    let (start, rest) = (quote(&start), quote(&flags.command().argv));
                    commands.push(format!("{start} --replay -- {rest} > {output}"));
                    input = output.into();
                    continue;
                }
                _ => flags,
            };
            commands.push(quote(&flags.on_candidate(output).command().argv_for(&input)));
            input = output.into();
        }
        commands.extend(self.last_steps(&input.to_string_lossy()));
        commands.join(" && ")
    }

    /// The commands that take the compilers' output in `file` to a running program.
    pub fn last_steps(&self, file: &str) -> Vec<String> {
        match &self.runner {
            Runner::Native => {
                let start = ["cc", file, "-o", "program"].map(OsString::from);
                vec![quote(&[&start[..], &self.link_flags()].concat()), NATIVE_RUN.into()]
            }
            Runner::Shell(line) if line.contains("{}") => {
                vec![line.replace("{}", &format!("./{file}"))]
            }
            Runner::Shell(line) => vec![format!("{line} ./{file}")],
            Runner::Interpreter => Vec::new(),
        }
    }
}
