//! Tells a failure inside clang's front end from one in LLVM.

use serde::{Deserialize, Serialize};

use crate::{Failure, Kind, Run};

/// How a function's name begins, and the part of clang that it is in. The AST serves them all.
const PARTS: [(&str, &str); 9] = [
    ("clang::CodeGen::", "CodeGen"),
    ("clang::Sema", "Sema"),
    ("clang::Initialization", "Sema"),
    ("clang::TreeTransform", "Sema"),
    ("clang::Parser::", "Parser"),
    ("clang::Preprocessor::", "Lex"),
    ("clang::Lexer::", "Lex"),
    ("clang::interp::", "Bytecode"),
    ("clang::ento::", "Analyzer"),
];
/// What a stack dump says of the front end's work, the more telling first. It needs no symbols.
const ENTRIES: [(&str, &str); 7] = [
    ("LLVM IR generation of ", "CodeGen"),
    ("Generating code for ", "CodeGen"),
    ("Mangling declaration ", "CodeGen"),
    ("Per-file LLVM IR generation", "CodeGen"),
    (": instantiating ", "Sema"),
    (": current parser token ", "Frontend"),
    ("parser at ", "Frontend"),
];
/// clang's entries for the time that LLVM has the module.
const IN_LLVM: [&str; 4] =
    ["\tOptimizer", "\tCode generation", "\tPer-module opt", "\tPer-function opt"];

const ERRORS: &[&str] = &[": error: ", ": fatal error: "];
const ASIDES: &[&str] = &[": warning: ", ": note: ", ": remark: "];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrontEnd {
    /// Such as `Sema`.
    pub part: String,
    /// clang had reported an error in the source by then.
    pub follows_error: bool,
}

impl FrontEnd {
    /// `frames` are all the named ones, innermost first.
    pub(super) fn read(lines: &[&str], frames: &[String]) -> Option<Self> {
        let entries = Vec::from_iter(lines.iter().filter(|it| it.contains(".\t")));
        let says = |text: &str| entries.iter().any(|it| it.contains(text));
        if IN_LLVM.iter().any(|it| says(it)) || says("\tRunning pass ") {
            return None;
        }
        let by_frame =
            frames.iter().find_map(|name| PARTS.iter().find(|it| name.starts_with(it.0)));
        let (_, part) = by_frame.or_else(|| ENTRIES.iter().find(|it| says(it.0)))?;
        let is_dump =
            |line: &str| line.starts_with("PLEASE submit") || line.starts_with("Stack dump");
        let mut before = lines.iter().take_while(|line| !is_dump(line));
        let is_error = |line: &&str| {
            let place = line.split_once("error: ").map(|it| it.0.trim_end_matches("fatal "));
            place.is_some_and(|it| it.ends_with(": ") && !it.starts_with(' ') || it.ends_with('m'))
        };
        Some(Self { part: (*part).into(), follows_error: before.any(is_error) })
    }
}

impl Failure {
    /// Whether it is an ordinary error, which is the compiler doing its job. One that gives up says
    /// so in words of its own, and not in words that it quotes.
    pub fn is_diagnostic(&self, run: &Run) -> bool {
        let marks = ["LLVM ERROR: ", "error in backend: ", "internal compiler error"];
        let gives_up =
            |line: &&str| !is_about_source(line) && marks.iter().any(|it| line.contains(it));
        self.kind == Kind::Error
            && !without_quoted_source(run.printed().lines().collect()).iter().any(gives_up)
    }
}

impl Run {
    /// The words of the first error at a place in the source, and so not about a flag.
    pub fn first_error_in_source(&self) -> Option<String> {
        self.printed().lines().find_map(|line| said_at_place(line, ERRORS)).map(str::to_owned)
    }
}

/// Whether it is a diagnostic at a place in the input, which may quote any of the user's words.
pub(super) fn is_about_source(line: &str) -> bool {
    [ERRORS, ASIDES].iter().any(|kinds| said_at_place(line, kinds).is_some())
}

fn said_at_place<'a>(line: &'a str, kinds: &[&str]) -> Option<&'a str> {
    let is_place = |it: &str| it.ends_with(|last: char| last.is_ascii_digit()) && it.contains(':');
    Some(kinds.iter().filter_map(|kind| line.split_once(kind)).find(|it| is_place(it.0))?.1)
}

/// Whether `other` faults in the function that `frames` do, or in a callee, and has its caller.
/// Frames further out say how that was reached, which changes as the source shrinks.
pub(super) fn is_within(frames: &[String], other: &[String]) -> bool {
    let [ours, theirs] =
        [frames, other].map(|it| Vec::from_iter(it.iter().filter(|it| it.starts_with("clang::"))));
    let innermost = &ours[..ours.len().min(2)];
    innermost.is_empty()
        || (0..=1).any(|at| theirs.get(at..).is_some_and(|it| it.starts_with(innermost)))
}

/// The source that a diagnostic quotes may say `Assertion` or `std::bad_alloc` as well.
pub(super) fn without_quoted_source(mut lines: Vec<&str>) -> Vec<&str> {
    let is_caret = |line: &str| {
        let marks = line.trim_start().trim_start_matches('|');
        marks.contains('^') && marks.chars().all(|it| matches!(it, ' ' | '~' | '^'))
    };
    for at in 0..lines.len() {
        if said_at_place(lines[at], ASIDES).is_some()
            || lines.get(at + 1).is_some_and(|next| is_caret(next))
        {
            lines[at] = "";
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use crate::{Ending, Failure};

    fn failure(before: &str, entry: &str, frames: &[&str]) -> Failure {
        let frame =
            |(at, name)| format!("{at}  libclang-cpp.so 0x00007f00000{at}0000 {name}(int) + 1\n");
        let frames = String::from_iter(frames.iter().enumerate().map(frame));
        let text =
            format!("{before}Stack dump:\n0.\tProgram arguments: clang\n1.\t{entry}\n{frames}");
        Failure::parse(&Ending::Signal(11), text.as_bytes()).unwrap()
    }

    #[test]
    fn the_part_comes_from_frames_or_else_from_the_dump() {
        let part = |entry, frames| failure("", entry, frames).front_end.map(|it| it.part);
        let token = "a.c:1:1: current parser token ';'";
        assert_eq!(part(token, &["clang::Type::f", "clang::Sema::g"]).unwrap(), "Sema");
        assert_eq!(part("a.c:1:1: LLVM IR generation of declaration 'f'", &[]).unwrap(), "CodeGen");
        assert_eq!(part("<eof> parser at end of file\n2.\tOptimizer", &[]), None);
    }

    #[test]
    fn quoted_source_is_no_message() {
        let before = "a.c:1:2: warning: unused\n    1 | throw std::bad_alloc();\n      |  ^~~\n";
        let crash = failure(before, "<eof> parser at end of file", &[]);
        assert_eq!((crash.kind, crash.message), (crate::Kind::Crash, None));
    }

    #[test]
    fn another_caller_or_a_new_error_makes_another_bug() {
        let crash = |before, frames| failure(before, "<eof> parser at end of file", frames);
        let bug = crash("", &["clang::Type::f", "clang::Sema::g", "clang::Sema::h"]);
        assert!(
            bug.same_bug(&crash("", &["clang::Type::f", "clang::Sema::g", "clang::Parser::p"]))
        );
        assert!(!bug.same_bug(&crash("", &["clang::Type::f", "clang::Sema::h"])));
        assert!(
            !bug.same_bug(&crash("a.c:1:2: error: x\n", &["clang::Type::f", "clang::Sema::g"]))
        );
        assert!(!bug.same_bug_across_builds(&crash("", &["clang::Sema::x", "clang::Sema::h"])));
    }
}
