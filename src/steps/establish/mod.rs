//! From a file, and the way that the user names its failure, to a bug.

mod unnamed;

use interestingness::{Command, Test, Toolchain};

use crate::case::{
    AnyBug, BugKind, Case, Context, Established, Input, Naming, NoBug, Reader, Reading, Subject,
    locate, suitable,
};
use crate::trouble::Explain;
use unnamed::Unnamed;

const BUILD_TOOLS: [&str; 7] = ["make", "gmake", "ninja", "cmake", "meson", "cargo", "bazel"];

/// The first case that the naming stands for, without running it.
pub fn first_case(input: Input, naming: &Naming, cx: &Context) -> Established<Case> {
    if let Some(test) = naming.test(&input.path) {
        let test = locate(test, cx.llvm.as_ref())?;
        return Ok(Ok(Case {
            input,
            toolchain: cx.llvm.clone().or_else(|| test.toolchain()),
            test,
        }));
    }
    let unnamed = Unnamed::new(&input, naming)?;
    let (toolchain, _) = established!(unnamed.first_toolchain(&input, cx));
    let test = established!(unnamed.permitted_tests(&input, &toolchain, cx)).into_iter().next();
    Ok(Ok(Case {
        input,
        test: test.context("found no LLVM to compile with")?,
        toolchain: Some(toolchain),
    }))
}

/// Finds the bug in whichever way it is named, and says which LLVM it uses. Also counts the tests
/// that were tried before it.
pub fn establish(
    kind: &dyn BugKind,
    input: Input,
    naming: &Naming,
    cx: &Context,
) -> Established<(AnyBug, u64)> {
    let named = naming.test(&input.path).or_else(|| in_reproducer(&input, naming, cx));
    let named = named.map(|test| locate(test, cx.llvm.as_ref())).transpose()?;
    if let Some(Test::Command(command)) = named.as_ref().filter(|_| input.format.is_source())
        && let Some(builder) = BUILD_TOOLS.iter().find(|it| command.program().ends_with(it))
    {
        answer!(
            Refused,
            "{builder} would not compile the candidates. Give the compiler's own command, or run \
             `repro -- {builder}`, which finds it"
        );
    }
    cx.note(format_args!("checking that {} fails", input.path.display()));
    let (bug, misses) = match named {
        Some(test) => {
            let case = Case { input, test, toolchain: cx.llvm.clone() };
            (established!(cx.timed(|| kind.establish(case, Reading::Unchecked, cx))), 0)
        }
        None => established!(search(kind, &input, &Unnamed::new(&input, naming)?, cx)),
    };
    let Subject { case, failure, limits, .. } = bug.subject();
    cx.note(failure.summary());
    let own = case.toolchain.iter().filter(|it| kind.other_reader() != Some(it));
    own.for_each(|toolchain| cx.note(format_args!("using {toolchain}")));
    if !limits.verify && !cx.request.no_verify && case.input.format.is_llvm() {
        cx.warn("found no LLVM to verify with, so the test may be given invalid IR; try --llvm");
    } else if limits.verify && limits.broken_debug_info {
        cx.warn("LLVM ignores the input's debug info, which is broken or out of date");
    }
    Ok(Ok((bug, misses)))
}

/// The command for a crash reproducer of MLIR's, which holds its own pipeline.
fn in_reproducer(input: &Input, naming: &Naming, cx: &Context) -> Option<Test> {
    let holds_one = || memchr::memmem::find(&input.bytes, mlir::Reproducer::KEY.as_bytes());
    (input.format.is_mlir() && matches!(naming, Naming::Search(_))).then(holds_one)??;
    let tool = match &cx.llvm {
        Some(asked) => asked.mlir_opt(),
        None => Toolchain::each_installed().find_map(|it| it.mlir_opt()),
    };
    let words = [tool?, "--run-reproducer".into(), "-o".into(), "/dev/null".into()];
    Some(Test::command(Command::new(words), &input.path))
}

/// Tries the tests that may be meant until one fails. A guess moves on to other LLVMs.
fn search(
    kind: &dyn BugKind,
    input: &Input,
    unnamed: &Unnamed,
    cx: &Context,
) -> Established<(AnyBug, u64)> {
    let is_guess = !matches!(unnamed, Unnamed::Asked(_));
    let others = (is_guess && cx.llvm.is_none()).then_some(input).into_iter().flat_map(suitable);
    let first = established!(unnamed.first_toolchain(input, cx));
    let reader = Reader { cx, input, mir_flags: &unnamed.mir_flags() };
    let accepting = |other: Toolchain| match reader.check_if_able(&other) {
        Ok(Reading::Invalid(_) | Reading::Unchecked) => None,
        reading => Some(reading.map(|reading| (other, reading))),
    };
    let others = others.filter(|other| *other != first.0).filter_map(accepting);
    let (mut tried, mut refused) = (Vec::new(), None);
    for next in [Ok(first.clone())].into_iter().chain(others) {
        let (toolchain, reading) = next?;
        let tests = unnamed.permitted_tests(input, &toolchain, cx)?;
        for test in tests.map_err(|doubt| refused.get_or_insert(doubt)).unwrap_or_default() {
            let case = Case { input: input.clone(), test, toolchain: Some(toolchain.clone()) };
            let described = case.describe();
            cx.detail(format_args!("trying {described}"));
            match cx.timed(|| kind.establish(case, reading.clone(), cx))? {
                found if !is_guess => return Ok(found.map(|bug| (bug, 0))),
                Ok(bug) => {
                    cx.note(format_args!("{described} fails"));
                    return Ok(Ok((bug, tried.len() as u64)));
                }
                Err(NoBug::DoesNotFail(_)) => tried.push(described),
                // This LLVM does not know the target, a pass or a flag. Another may.
                Err(refusal @ NoBug::Refused(_)) => _ = refused.get_or_insert(refusal),
                Err(other) => return Ok(Err(other)),
            }
        }
    }
    if let Some(refusal) = refused.filter(|_| tried.is_empty()) {
        return Ok(Err(refusal));
    }
    answer!(
        DoesNotFail,
        "{} does not fail in any of these:\n  {}\nGive the command that fails after `--`.",
        input.path.display(),
        tried.join("\n  ")
    )
}
