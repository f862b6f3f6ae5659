//! The check on a command that came out of a file.

use std::cell::OnceCell;
use std::path::Path;

use interestingness::{Help, Invocation, Options, Pool, Sink, Test, Tool, Toolchain};

use super::answer::NoBug;
use crate::trouble::Result;

/// The help of opt, with every target, is about 300 KB.
const LONGEST_HELP: usize = 16 << 20;

/// Why `invocation`, which `file` asks for, may not run: an argument is not known to be harmless.
pub fn doubt_about(pool: &Pool, invocation: &Invocation, file: &Path) -> Result<Option<NoBug>> {
    let trouble = OnceCell::new();
    let ask = || {
        let bare = invocation.with_arguments([]);
        // A library has no help, and another LLVM's options of the same name are of the same type.
        let is_missing = bare.tool != Some(Tool::Cc1) && !bare.program().is_absolute();
        let other = || Toolchain::each_installed().find_map(|it| it.tool(&bare.plain_name()));
        let tool = if is_missing { bare.with_program(other()?) } else { bare };
        let asking = tool.with_llvm_flags(&["-help-hidden".into()]).command();
        let limits = Options { local: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
        let run = pool.exec(&asking, &Options { stdout: Sink::Capture(LONGEST_HELP), ..limits });
        Some(Help::parse(&run.map_err(|error| trouble.set(error)).ok()?.printed()))
    };
    let help = OnceCell::new();
    let flag = invocation.first_doubtful(&|| help.get_or_init(|| ask().unwrap_or_default()));
    if let Some(error) = trouble.into_inner().filter(interestingness::Error::is_own_trouble) {
        return Err(error.into());
    }
    Ok(flag.map(|flag| {
        NoBug::Refused(format!(
            "{} asks for `{flag}`, which is not known to be harmless: some flags run a program or \
         write a file. If you trust the file, pass --trust-input",
            file.display()
        ))
    }))
}
