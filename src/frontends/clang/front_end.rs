//! Makes a case of the source, where a job fails before there is valid IR.

use std::path::Path;

use interestingness::{Failure, Format, Invocation, Kind, Run, Test};

use crate::case::{AnyBug, Capture, Case, Context, Established, Input, Subject};
use crate::trouble::Result;

/// What `-x` says, and the suffix that means the same.
const LANGUAGES: [(&str, &str); 8] = [
    ("c++", "cpp"),
    ("objective-c++", "mm"),
    ("objective-c", "m"),
    ("clcpp", "clcpp"),
    ("cl", "cl"),
    ("cuda", "cu"),
    ("hip", "hip"),
    ("c", "c"),
];

/// `None` if the failure does not recur on a copy of the source.
pub fn on_source(capture: &Capture, job: &Invocation) -> Established<Option<AnyBug>> {
    let path = job.job_source().map(|it| job.folder().join(it)).filter(|it| it.is_file());
    let Some((format, path)) = path.and_then(|it| Some((format_of(job, &it)?, it))) else {
        return Ok(Ok(None));
    };
    let input = Input { format, ..Input::read(&path)? };
    let folder = std::path::absolute(&path)?.with_file_name("");
    let test = Test::Command(job.reading_source(format).including_from(&folder).command());
    let Ok(bug) = capture.establish(Case { input, test, toolchain: None })? else {
        return Ok(Ok(None));
    };
    let bug = bug.under_plain_command()?.unwrap_or(bug);
    let Subject { case, failure, .. } = bug.subject();
    if failure.kind == Kind::BrokenIr && source::names_an_intrinsic(&case.input.bytes) {
        answer!(
            Unproved,
            "the IR is invalid, but the source names an intrinsic of LLVM in an asm label, and \
             clang does not check those: {}",
            failure.summary()
        );
    }
    Ok(Ok(Some(bug)))
}

/// The job with LLVM's verifier and no pass, if that refuses the IR. A release of clang does not
/// verify, so a pass may have tripped over it, or nothing at all.
pub fn with_broken_ir(
    cx: &Context,
    job: &Invocation,
) -> Result<Option<(Invocation, Run, Failure)>> {
    if !job.makes_code() || job.value("x") == Some("ir") {
        return Ok(None);
    }
    let verifying = job.without(&["disable-llvm-verifier"]).before_passes();
    let verifying = verifying.writing(Path::new("/dev/null"));
    let run = cx.exec(&verifying.command(), &cx.options())?;
    let failure = cx.oracle().failure_in(&run).filter(|it| it.kind == Kind::BrokenIr);
    Ok(failure.map(|failure| (verifying, run, failure)))
}

/// The source's own suffix, unless `-x` makes something else of the file.
fn format_of(job: &Invocation, path: &Path) -> Option<Format> {
    let language =
        job.value("x").map(|it| it.trim_end_matches("-cpp-output").trim_end_matches("-header"));
    let usual = LANGUAGES.iter().find(|it| Some(it.0) == language).map(|it| Format::Source(it.1));
    let named = Format::named(path).filter(|it| matches!(it, Format::Source(_)));
    named.or(usual).filter(|_| language != Some("ir"))
}
