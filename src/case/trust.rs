//! The check on a command that came out of a file.

use std::cell::OnceCell;
use std::path::Path;

use anyhow::{Result, bail};
use interestingness::{Help, Invocation, Options, Pool, Sink, Test, Tool, Toolchain};

use super::error::Untrusted;

/// The help of opt, with every target, is about 300 KB.
const LONGEST_HELP: usize = 16 << 20;

/// Fails unless each argument of `invocation`, which `file` asks for, is known to be harmless.
pub fn check_harmless(pool: &Pool, invocation: &Invocation, file: &Path) -> Result<()> {
    let ask = || {
        let bare = invocation.with_arguments([]);
        // A library has no help, and another LLVM's options of the same name are of the same type.
        let is_missing = bare.tool != Some(Tool::Cc1) && !bare.program().is_absolute();
        let other = || Toolchain::each_installed().find_map(|it| it.tool(&bare.plain_name()));
        let tool = if is_missing { bare.with_program(other()?) } else { bare };
        let asking = tool.with_llvm_flags(&["-help-hidden".into()]).command();
        let limits = Options { local: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
        let run = pool.exec(&asking, &Options { stdout: Sink::Capture(LONGEST_HELP), ..limits });
        Some(Help::parse(&run.ok()?.printed()))
    };
    let help = OnceCell::new();
    match invocation.first_doubtful(&|| help.get_or_init(|| ask().unwrap_or_default())) {
        Some(flag) => bail!(Untrusted { file: file.to_owned(), flag }),
        None => Ok(()),
    }
}
