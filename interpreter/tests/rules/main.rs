//! Runs the cases in the tables here. Each rule has a program that breaks it and one that does not.
//!
//! `;; name` starts a case, which is the body of `main` until a line `}` ends it. `«a¦b»` is `a` in
//! the first program and `b` in its neighbour. `; stops: text` says how the first must end, and the
//! neighbour must finish with status 0 and print what `; prints: text` says. A case with no `stops`
//! is one program. What comes before the first case is added to all. `; breaks: Category names`
//! says which rows of the table of promises the case stands for.

mod completeness;
#[path = "../common/mutate.rs"]
mod mutate;
mod mutations;

use interpreter::{Ending, Limits, Options, Run, run};

fn program(shared: &str, case: &str, side: usize) -> String {
    let pieces = case.split(['«', '»']).enumerate();
    let text: String = pieces
        .map(|(index, piece)| piece.split('¦').nth(index % 2 * side).expect("two sides"))
        .collect();
    let (body, rest) = text.split_once("\n}\n").unwrap_or((&text, ""));
    format!("{shared}\ndefine i32 @main() {{\n{body}\n  ret i32 0\n}}\n{rest}")
}

const LIMITS: Limits = Limits { steps: 100_000, memory: 1 << 24, depth: 1000, output: 1000 };

fn interpret(text: String) -> Run {
    run(&ir::Module::read(text).unwrap(), &Options { limits: LIMITS, ..Options::default() })
}

/// LLVM's verifier keeps the cases honest.
fn verify(text: &str) -> Result<(), String> {
    use std::io::Write;
    use std::process::{Command, Stdio};
    let tool = if text.contains("i8*") { "llvm-as-14" } else { "llvm-as-22" };
    let mut command = Command::new(tool);
    command.arg("--disable-output").stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("scripts/test installs LLVM");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

fn check_case(shared: &str, case: &str) -> Result<(), String> {
    let said = |key| case.lines().filter_map(move |line| line.strip_prefix(key));
    let (broken, sound) = (program(shared, case, 0), program(shared, case, 1));
    verify(&sound)?;
    let run = interpret(sound);
    let printed = String::from_utf8_lossy(&run.output);
    if run.ending != Ending::Finished(0) || !printed.lines().eq(said("; prints: ")) {
        return Err(format!("the sound program printed {printed:?}, and {}", run.ending));
    }
    let Some(expected) = said("; stops: ").next() else { return Ok(()) };
    if !expected.contains("not valid") {
        verify(&broken)?;
    }
    let ending = interpret(broken).ending.to_string();
    ending.starts_with(expected).then_some(()).ok_or(format!("the broken program: {ending}"))
}

fn check(file: &str) {
    let (shared, cases) = file.split_once("\n;; ").expect("a case");
    let failures = cases.split("\n;; ").filter_map(|case| {
        let (name, case) = case.split_once('\n')?;
        check_case(shared, &format!("{case}\n")).err().map(|problem| format!("{name}: {problem}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

macro_rules! tables {
    ($($name:ident),*) => {
        const TABLES: &[&str] = &[$(include_str!(concat!(stringify!($name), ".txt"))),*];

        $(#[test]
        fn $name() {
            check(include_str!(concat!(stringify!($name), ".txt")));
        })*
    };
}

tables!(poison, memory, calls, aliasing, choices, library, values);
