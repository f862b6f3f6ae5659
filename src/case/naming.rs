//! How the user names a failure, and where its programs are.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use interestingness::{Command, Format, Invocation, Pipeline, Test, Tool, Toolchain, find_program};

use super::Input;
use crate::trouble::{Explain, Result};

/// A test that is longer than this is a program, which may have gigabytes.
const LONGEST_SCRIPT: u64 = 1 << 20;

/// The four ways to name a failure.
#[derive(Clone, Debug)]
pub enum Naming {
    Script(Command),
    Command(Command),
    InProcess(Pipeline),
    /// Look for one, for this target and these flags.
    Search(Pipeline),
}

impl Naming {
    /// The script or command, as it was written.
    pub fn test(&self, input: &Path) -> Option<Test> {
        match self {
            Naming::Script(script) => Some(Test::Script(script.clone()).on_copies_of(input)),
            Naming::Command(command) => Some(Test::command(command.clone(), input)),
            Naming::InProcess(_) | Naming::Search(_) => None,
        }
    }

    /// `input`, as MLIR if the command is a tool that reads nothing else.
    pub fn reading(&self, mut input: Input) -> Input {
        if self.test(&input.path).is_some_and(|it| it.tool() == Some(Tool::MlirOpt)) {
            input.format = Format::Mlir.of_derived(&input.bytes);
        }
        input
    }

    /// The files besides `input` that the command, or the text of the script, mentions.
    pub fn files_read(&self, input: &Path) -> Vec<PathBuf> {
        let (Naming::Script(command) | Naming::Command(command)) = self else { return Vec::new() };
        let mut files = [Invocation::parse(command), Invocation::read(command)]
            .map(|it| it.named_files())
            .concat();
        if matches!(self, Naming::Script(_))
            && let Ok(script) = File::open(command.program())
        {
            let script = BufReader::new(script.take(LONGEST_SCRIPT));
            let code =
                script.lines().map_while(Result::ok).filter(|it| !it.trim_start().starts_with('#'));
            // A script may well look at the result so far, under its usual name.
            let is_result = |path: &PathBuf| path.file_stem().is_some_and(|it| it == "reduced");
            let mentioned = Invocation::parse(&Command::new(code)).named_files();
            files.extend(mentioned.into_iter().filter(|it| !is_result(it)));
        }
        files.retain(|it| {
            !input.is_file() || !same_file::is_same_file(it, input).is_ok_and(|is_same| is_same)
        });
        files
    }
}

/// Finds the test's program. A bare `opt` or `llc` is that of `asked`, if there is one.
pub fn locate(test: Test, asked: Option<&Toolchain>) -> Result<Test> {
    let is_bare = |program: &Path| !program.as_os_str().as_encoded_bytes().contains(&b'/');
    Ok(match test {
        Test::Script(mut script) => {
            let local = Path::new(".").join(script.program());
            let name =
                if is_bare(script.program()) && local.exists() { &local } else { script.program() };
            let found = find_program(name.as_os_str());
            ensure!(
                found.is_ok() || !is_bare(name),
                "cannot run {}: not found in this folder or on PATH",
                name.display()
            );
            script.argv[0] = found?.into();
            Test::Script(script)
        }
        Test::Command(mut command) => {
            let invocation = Invocation::parse(&command);
            let program = invocation.program();
            let is_generic =
                ["opt", "llc", "clang", "clang++", "mlir-opt"].iter().any(|it| program == *it);
            if let Some(toolchain) = asked.filter(|_| is_generic) {
                let lack =
                    || format!("{toolchain} has no {}; give its full path", program.display());
                return Test::on_toolchain(&invocation, toolchain).with_context(lack);
            }
            command.argv[0] = find_program(&command.argv[0])?.into();
            Test::Command(command)
        }
        in_process => in_process,
    })
}
