//! A lit test whose CHECK lines are what a good LLVM makes of the module.

use interestingness::{Invocation, Options, Pool, Test, Tool};

use crate::bisection::Mark;
use crate::report::{self, Scrubber};
use crate::steps::commits::toolchains::Row;

/// `None` unless `compiler` is opt or llc and one of `versions` is good.
pub fn checked_test(
    pool: &Pool,
    compiler: &Invocation,
    versions: &[Row],
    (title, module): (&str, &[u8]),
    scrubber: &Scrubber,
) -> Option<Vec<u8>> {
    let flags = compiler.without_files().without(&["disable-output", "filetype"]);
    let flags = match flags.tool? {
        _ if flags.is_wrapped() || flags.named_files().iter().any(|it| it != flags.program()) => {
            return None;
        }
        Tool::Opt => flags.with("-S"),
        Tool::Llc if ["run-pass", "stop-after", "stop-before"].iter().all(|it| !flags.has(it)) => {
            flags
        }
        _ => return None,
    };
    let good = versions.iter().filter(|row| row.verdict == Mark::Good);
    let toolchain =
        &good.max_by_key(|row| (row.toolchain.major(), !row.toolchain.is_rustc()))?.toolchain;
    let test = Test::on_toolchain(&flags.on_candidate("output"), toolchain)?;
    let options =
        Options { want_output: true, local: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
    let run = pool.run(&test, module, &options).ok().filter(|run| run.success())?;
    let title = format!("{title}\n; The checks are the output of LLVM {}.", toolchain.version()?);
    report::checked_test(&flags, &title, module, &run.output?, scrubber)
}
