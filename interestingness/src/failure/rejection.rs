//! Recognises LLVM refusing its input, which is never the bug.

use serde::{Deserialize, Serialize};

use super::message::between;
use super::verifier;

/// What opt, llc, llvm-as and clang say after the verifier's complaints about an input.
const VERDICTS: [&str; 4] = [
    "input module is broken",
    "input module cannot be verified",
    "does not verify as correct",
    "invalid LLVM IR input",
];
/// Functions on the stack while a module is being read, as symbols or demangled.
const READER_FRAMES: [&str; 3] = ["UpgradeDebugInfo", "LLParser", "parseIR"];
const INPUT_NAMES: [&str; 4] = [".ll", ".bc", ".mir", "<stdin>"];

/// Why LLVM does not accept a module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    /// The cause. The verifier's has the offending values on further lines.
    pub message: String,
    /// The file, as LLVM names it.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// LLVM would strip the debug info and carry on.
    pub debug_info_only: bool,
}

impl Rejection {
    /// The cause in the output of a failed run that did nothing but read a module.
    pub fn by_reader(output: &[u8]) -> Self {
        rejection(output).unwrap_or_else(|| {
            let text = String::from_utf8_lossy(output);
            let lines: Vec<&str> = text.lines().collect();
            let fatal = lines.iter().position(|line| line.contains("Broken module found"));
            let error = lines.iter().find(|line| line.to_lowercase().contains("error: "));
            let message = fatal.and_then(|at| verifier_cause(&lines[..at]));
            let message = message.or(error.map(|line| (*line).to_owned()));
            let crashed =
                || "LLVM crashes while reading it; is something nested very deeply?".into();
            Self { message: message.unwrap_or_else(crashed), ..Self::default() }
        })
    }
}

/// The refusal in the output of opt, llc or clang, if there is one.
pub fn rejection(output: &[u8]) -> Option<Rejection> {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> = text.lines().collect();
    let mut stripped = None;
    for (at, line) in lines.iter().enumerate() {
        let verified = || Rejection {
            message: verifier_cause(&lines[..at]).unwrap_or_else(|| (*line).to_owned()),
            file: line.split([' ', '\'', ':']).find(|word| is_input(word)).map(str::to_owned),
            ..Rejection::default()
        };
        if VERDICTS.iter().any(|verdict| line.contains(verdict)) {
            return Some(verified());
        } else if line.contains("LLVM ERROR: Broken module found") {
            // The readers verify a module with debug info themselves, and abort.
            let is_input = READER_FRAMES.iter().any(|frame| text.contains(frame));
            return is_input.then(verified).or(stripped);
        } else if let Some(cause) = between(line, "*** Bad machine code: ", " ***") {
            let is_input = text.contains("Stack dump") && !text.contains("\tRunning pass");
            let message = cause.to_owned();
            return is_input.then(|| Rejection { message, ..Rejection::default() }).or(stripped);
        } else if let Some(found) = syntax_error(line) {
            return Some(found);
        } else if stripped.is_none() && is_stripped_debug_info(line) {
            stripped = Some(Rejection { debug_info_only: true, ..verified() });
        }
    }
    stripped
}

pub(crate) fn is_stripped_debug_info(warning: &str) -> bool {
    warning.contains("ignoring invalid debug info")
        || warning.contains("ignoring debug info with an invalid version")
}

fn is_input(name: &str) -> bool {
    INPUT_NAMES.iter().any(|end| name.ends_with(end))
}

/// The verifier's first complaint, with the lines that show what it is about.
fn verifier_cause(lines: &[&str]) -> Option<String> {
    let first = verifier::complaints(lines).into_iter().next()?;
    let rest = lines.iter().skip_while(|line| **line != first).skip(1);
    let values = rest.take_while(|line| line.starts_with([' ', '!']) || line.contains('@')).take(2);
    Some(values.fold(first.clone(), |cause, line| format!("{cause}\n{line}")))
}

/// Reads `x.ll:2:1: error: cause`, `error: x.mir:2:1: cause` or `x.bc: error: cause`, after any
/// number of `llc: error: `.
fn syntax_error(line: &str) -> Option<Rejection> {
    if !line.contains("error: ") {
        return None;
    }
    let mut rest = line;
    loop {
        let (place, cause) = rest.split_once(": ")?;
        rest = cause;
        let mut parts = place.rsplitn(3, ':');
        let mut number = || parts.next()?.parse::<u32>().ok();
        let (column, line) = (number(), number());
        let file = if line.is_some() { parts.next()? } else { place };
        // A backend's diagnostic names the module too, but says which function it was compiling.
        let is_syntax =
            cause.starts_with("error: ") || line.is_some() && !cause.starts_with("in function");
        if is_input(file) && is_syntax {
            let message = cause.trim_start_matches("error: ").to_owned();
            let (file, debug_info_only) = (Some(file.to_owned()), false);
            return Some(Rejection { message, file, line, column, debug_info_only });
        }
    }
}
