//! Finds what a compiler said as it failed, and the part of that which outlives reduction.

use std::sync::LazyLock;

use regex::Regex;

use super::front_end::is_about_source;
use super::{Kind, verifier};

/// A message beyond this many characters is a dump of something that will change.
const LONGEST: usize = 400;
const MOST_MACHINE_ERRORS: usize = 256;
/// Fewer words than this are in many messages.
const FEWEST_TELLING_WORDS: usize = 3;
const DYING: [&str; 3] = ["PLEASE submit", "Stack dump:", "*** stack smashing"];
const IN_VERIFIER: [&str; 5] = [
    "VerifierAnalysis",
    "Running pass \"verify\"",
    "Running pass 'Module Verifier'",
    "llvm::verifyModule(",
    "llvm::verifyFunction(",
];

#[derive(Default)]
pub(super) struct Complaint {
    /// Set when the words decide the kind of failure.
    pub kind: Option<Kind>,
    pub texts: Vec<String>,
    pub pass: Option<String>,
    pub function: Option<String>,
}

impl Complaint {
    /// A compiler may print errors, carry on and then crash, so for a crash they do not count.
    pub fn read(lines: &[&str], crashed: bool) -> Self {
        Self::machine_verifier(lines)
            .or_else(|| (0..lines.len()).find_map(|at| Self::fatal(lines, at)))
            .or_else(|| Self::verifier_cut_short(lines).filter(|_| crashed))
            .or_else(|| Self::error(lines).filter(|_| !crashed))
            .unwrap_or_default()
    }

    fn saying(kind: Option<Kind>, text: &str) -> Self {
        let function = between(text, "(in function: ", ")").or(between(text, "in function ", " "));
        let function = function.map(|name| name.trim_matches(['\'', ':', '@']).to_owned());
        Self { kind, texts: vec![text.trim().to_owned()], pass: None, function }
    }

    fn machine_verifier(lines: &[&str]) -> Option<Self> {
        let own = lines.iter().filter(|line| !is_about_source(line));
        let errors = own.filter_map(|line| between(line, "*** Bad machine code: ", " ***"));
        let texts: Vec<String> = errors.take(MOST_MACHINE_ERRORS).map(str::to_owned).collect();
        let first = |prefix| {
            lines.iter().find_map(|line| Some(line.strip_prefix(prefix)?.trim().to_owned()))
        };
        (!texts.is_empty()).then(|| Self {
            kind: Some(Kind::BrokenIr),
            texts,
            pass: first("# After "),
            function: first("- function:"),
        })
    }

    fn fatal(lines: &[&str], at: usize) -> Option<Self> {
        let line = Some(lines[at]).filter(|it| !is_about_source(it))?;
        let after = |marker| line.split_once(marker).map(|(_, rest)| rest);
        let crash = |text: &str| Some(Self::saying(Some(Kind::Crash), text));
        if let Some(text) = after("LLVM ERROR: ").or_else(|| after("error in backend: ")) {
            Some(
                if text.starts_with("Broken module found")
                    || text.starts_with("Broken function found")
                {
                    Self::verifier(&lines[..at], text)
                } else {
                    Self::saying(
                        text.starts_with("out of memory").then_some(Kind::OutOfMemory),
                        text,
                    )
                },
            )
        } else if line.contains("std::bad_alloc") || line.starts_with("memory allocation of ") {
            Some(Self::saying(Some(Kind::OutOfMemory), line))
        } else if let Some(start) = line.find("Assertion ").filter(|_| line.contains(" failed")) {
            crash(&line[start..])
        } else if let Some(place) = line.strip_prefix("UNREACHABLE executed") {
            let file = place.rsplit(['/', ' ']).next()?.split(':').next()?;
            let reason = at.checked_sub(1).map_or("", |above| lines[above]);
            crash(&format!("UNREACHABLE executed in {file}: {reason}"))
        } else if let Some(report) = after("ERROR: AddressSanitizer: ") {
            crash(&format!("AddressSanitizer: {}", report.split(' ').next()?))
        } else if line.starts_with("thread '") && line.contains(" panicked at ") {
            crash(lines.get(at + 1)?)
        } else {
            None
        }
    }

    fn verifier(before: &[&str], fatal: &str) -> Self {
        let mut texts = verifier::complaints(before);
        if texts.is_empty() {
            texts.push(fatal.to_owned());
        }
        Self {
            kind: Some(Kind::BrokenIr),
            texts,
            pass: between(fatal, "after pass \"", "\"").map(str::to_owned),
            function: before
                .last()
                .and_then(|line| line.strip_prefix("in function "))
                .map(str::to_owned),
        }
    }

    /// The verifier prints the instruction that it complains of, and a dangling operand crashes it
    /// there. The complaint is then the failure, and what the memory held is not.
    fn verifier_cut_short(lines: &[&str]) -> Option<Self> {
        let has_any = |line: &str, parts: &[&str]| parts.iter().any(|it| line.contains(it));
        let (said, dump) = lines.split_at(lines.iter().position(|it| has_any(it, &DYING))?);
        let is_printing =
            dump[0].starts_with("  ") && dump.iter().any(|it| has_any(it, &IN_VERIFIER));
        let last = said.iter().rposition(|it| !it.starts_with("  ")).filter(|_| is_printing)?;
        let texts = verifier::complaints(&said[last..]);
        (!texts.is_empty()).then(|| Self { kind: Some(Kind::BrokenIr), texts, ..Self::default() })
    }

    fn error(lines: &[&str]) -> Option<Self> {
        let mut errors = lines.iter().filter_map(|line| Some(line.split_once("error: ")?.1));
        let mut complaint = Self::saying(None, errors.next()?);
        complaint.texts.extend(errors.take(MOST_MACHINE_ERRORS).map(str::to_owned));
        Some(complaint)
    }
}

pub(super) fn is_assertion(message: &str) -> bool {
    message.starts_with("Assertion ") || message.starts_with("UNREACHABLE ")
}

/// Whether every word of the shorter message is in the longer, in the same order.
pub(super) fn one_holds_the_other(a: &str, b: &str) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split([' ', ',', ';', '.', ':', '!']).filter(|word| !word.is_empty())
    }
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let mut rest = words(long);
    // An assertion quotes its condition, of which a part is another condition.
    !is_assertion(short)
        && words(short).count() >= FEWEST_TELLING_WORDS
        && words(short).all(|word| rest.any(|other| other == word))
}

/// Removes addresses, names, numbers, types and places.
pub(super) fn normalize(message: &str, function: Option<&str>) -> String {
    static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
        let parts = [
            r"\(in function: .*",
            r"in function [^ ]+ [^:]*: ",
            r"(<inline )?[^ ]*:[0-9]+(:[0-9]+)?:? ?",
            r"[^ ]*/[^ ]*\.[a-z]+",
            r#"[%@$!#]"[^"]*"|[%@$][-a-zA-Z0-9_.$]+"#,
            r#"(^| )'[^']*'|"[^"]*""#,
            r"<(vscale x )?[0-9]+ x [^>]*>",
            r"(?-u:\b)(0x[0-9a-fA-F]+|(nx)?(v[0-9]+)?(i|f|bf|s|p)[0-9]+)(?-u:\b)",
            r"-?[0-9]+",
        ];
        Regex::new(&parts.join("|")).expect("the pattern is a constant")
    });
    if message.starts_with("Assertion ") {
        return message.to_owned();
    }
    // MLIR begins with the operation's name, which tells one complaint from its like.
    if let Some((op, rest)) = message.strip_prefix('\'').and_then(|it| it.split_once("' op ")) {
        return format!("'{op}' op {}", normalize(&format!(" {rest}"), function));
    }
    if let Some(essence) = unselected_node(message).or_else(|| generic_instruction(message)) {
        return essence;
    }
    let message: String = message.chars().take(LONGEST).collect();
    let plain = CHANGING.replace_all(&message, " ");
    let is_stable = |word: &&str| !word.starts_with("_Z") && Some(*word) != function;
    plain.split_whitespace().filter(is_stable).collect::<Vec<_>>().join(" ")
}

/// `Cannot select: t5: v4f32 = vector_shuffle<3,1,u,u> t2, t4` keeps only its opcode.
fn unselected_node(message: &str) -> Option<String> {
    let node = message.strip_prefix("Cannot select: ")?;
    let opcode = match node.split_once(" = ") {
        Some((_, operation)) => operation.split([' ', '<']).find(|word| !word.is_empty())?,
        None => node.trim(),
    };
    Some(format!("Cannot select: {opcode}"))
}

/// GlobalISel's `unable to legalize instruction: %1:_(s16) = G_BITCAST %0` keeps its opcode too.
fn generic_instruction(message: &str) -> Option<String> {
    let (trouble, instruction) = message.split_once(": ")?;
    if !trouble.starts_with("unable to ") && trouble != "cannot select" {
        return None;
    }
    let mut words = instruction.split([' ', ':']);
    let opcode = words.clone().find(|word| word.starts_with("G_")).or_else(|| {
        words.find(|word| {
            !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_')
        })
    });
    let intrinsic = between(instruction, "intrinsic(@", ")");
    Some([Some(trouble), opcode, intrinsic].into_iter().flatten().collect::<Vec<_>>().join(": "))
}

pub(super) fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
