//! `repro` on many files: one report for each bug among them.

use std::fs;
use std::os::unix::fs::MetadataExt;

use interestingness::{Invocation, PLACEHOLDER, Test, quote};
use serde::Serialize;

use super::args::Args;
use super::{find, invocation, is_compiler, scrubber};
use crate::case::{BugKind, Capture, Context, locate};
use crate::frontends::clang::crash_script;
use crate::programs::answer::{Answer, Bare};
use crate::programs::console::Console;
use crate::report::Conclusion;
use crate::steps::folder::{Group, Grouping, Index};
use crate::trouble::Result;

/// On the terminal. The index names them all.
const MOST_NAMED: usize = 20;

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    index: &'a Index,
    #[serde(flatten)]
    ending: Bare<'a>,
}

pub fn run(args: &Args, capture: &Capture, console: Console) -> Result<Answer> {
    ensure!(args.commits.good.is_none(), "--good takes one bug at a time");
    let test = args.failure.naming()?.test(PLACEHOLDER.as_ref());
    let test = test.map(|it| locate(it, capture.cx.llvm.as_ref())).transpose()?;
    let (takes_sources, is_unnamed) = (is_compiler(&invocation(args)), test.is_none());
    let index = crate::steps::folder::run(&Grouping {
        capture,
        inputs: &args.inputs,
        output: &args.output,
        question: question(args, capture.kind, capture.cx, test.as_ref()),
        test: test.filter(|_| !takes_sources),
        takes_sources,
        is_crash_script: &|path| is_unnamed && crash_script::is_at(path),
        group_only: args.group_only,
        find: &|path, capture| find(args, Some(path), capture),
        scrubber: &|path| scrubber(&invocation(args), Some(path)),
    })?;
    for Group { inputs, title, folder, .. } in &index.groups {
        console.result(format_args!("{:>5}  {title}", inputs.len()));
        console.result(format_args!("       {}", folder.as_ref().unwrap_or(&inputs[0])));
    }
    for (title, files) in index.untried().into_iter().filter(|it| !it.1.is_empty()) {
        let names: Vec<_> = files.iter().take(MOST_NAMED).map(|it| &it.input).collect();
        let more = if files.len() > MOST_NAMED { " ..." } else { "" };
        console.result(format_args!("{:>5}  {title}: {}{more}", files.len(), quote(&names)));
    }
    console.result(format_args!(
        "{}; see {}",
        index.tally(),
        args.output.join("index.md").display()
    ));
    let (conclusion, reason) = match &index.invalid[..] {
        [first, ..] if index.groups.is_empty() && index.passing.is_empty() => (
            Conclusion::Error,
            Some(format!("no file can be tested; {}: {}", first.input, first.reason)),
        ),
        invalid if index.groups.is_empty() => match invalid.iter().find(|it| it.may_be_input()) {
            Some(it) => (
                Conclusion::Unproved,
                Some(format!(
                    "none of the others fails, but {} was not tested: {}",
                    it.input, it.reason
                )),
            ),
            None => (Conclusion::DoesNotFail, Some("no file fails".into())),
        },
        _ if args.group_only || index.groups.iter().all(|it| it.confirmed) => {
            (Conclusion::Found, None)
        }
        _ => (
            Conclusion::Unproved,
            Some("some groups have no run.sh that shows their bug; index.md says which".into()),
        ),
    };
    let ending = Bare { schema: None, conclusion, reason: reason.as_deref() };
    Ok(Answer {
        conclusion,
        json: serde_json::to_string_pretty(&Json { index: &index, ending })?,
        reason,
    })
}

/// A hash of all that a stored result depends on, apart from its file.
fn question(args: &Args, kind: &dyn BugKind, cx: &Context, test: Option<&Test>) -> String {
    let given = &args.failure;
    let toolchain = cx.llvm.clone().or_else(|| test?.toolchain());
    let mut files = match test {
        Some(Test::Command(command) | Test::Script(command)) => {
            Invocation::read(command).named_files()
        }
        _ => Vec::new(),
    };
    files.extend(toolchain.as_ref().and_then(|it| it.library()).map(Into::into));
    let stamps: Vec<_> = files
        .iter()
        .flat_map(fs::metadata)
        .map(|it| (it.len(), it.mtime(), it.mtime_nsec()))
        .collect();
    let parts = serde_json::json!([
        [
            quote(&invocation(args).command().argv),
            quote(given.test.as_slice()),
            quote(&given.test_args)
        ],
        [&given.passes, &given.mtriple, &given.mcpu, &given.mattr],
        (given.codegen, given.opt_level, &given.llvm_args, given.no_verify),
        (given.timeout, args.common.memory_limit, given.pattern.as_ref().map(|it| it.as_str())),
        stamps,
    ]);
    blake3::hash(&[parts.to_string().into_bytes(), kind.key().join(&0)].concat()).to_string()
}
