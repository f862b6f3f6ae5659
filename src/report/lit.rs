//! `test.ll`: a lit test that fails for as long as the bug is there.

use bstr::ByteSlice;
use interestingness::Format;

use super::run_script::literal;

/// Stand for lit's `%s` and `%S/` while words are quoted. No argument can hold a NUL.
pub const LIT_FILE: &str = "\0f";
pub const LIT_FOLDER: &str = "\0d";

pub struct LitTest {
    pub runs: Vec<String>,
    /// What FileCheck is to find.
    pub checks: Vec<String>,
}

impl LitTest {
    pub fn text(&self, title: &str, module: &[u8], format: Format) -> Vec<u8> {
        let comment = format.comment();
        let lines = |keyword: &str, lines: &[String]| -> String {
            lines.iter().map(|line| format!("{comment} {keyword}: {line}\n")).collect()
        };
        let (runs, checks) = (lines("RUN", &self.runs), lines("CHECK", &self.checks));
        let gap = if checks.is_empty() { "" } else { "\n" };
        let rest = [format!("\n{comment} {title}\n\n{checks}{gap}").as_bytes(), module].concat();
        with_runs(&runs, &rest, comment)
    }
}

/// lit finds its keywords anywhere in a line, even in a string of the module, until `END.`
pub(super) fn with_runs(runs: &str, rest: &[u8], comment: &str) -> Vec<u8> {
    let keywords = ["RUN:", "XFAIL:", "REQUIRES:", "UNSUPPORTED:", "ALLOW_RETRIES:", "DEFINE:"];
    let end = keywords.iter().any(|it| rest.contains_str(it)).then(|| format!("{comment} END.\n"));
    [runs.as_bytes(), end.unwrap_or_default().as_bytes(), rest].concat()
}

pub fn lit_word(word: &str) -> String {
    // lit replaces `%(line)` before it looks at `%%`.
    let escape = |text: &str| literal(text).replace('%', "%%").replace("%(", "%''(");
    let piece = |(at, piece): (usize, &str)| {
        let (name, text) = match piece.split_at_checked(1).filter(|_| at > 0) {
            Some(("f", text)) => ("\"%s\"", text),
            Some((_, text)) => ("\"%S\"/", text),
            None => ("", piece),
        };
        if text.is_empty() { name.to_owned() } else { format!("{name}{}", escape(text)) }
    };
    match word {
        LIT_FILE => "%s".to_owned(),
        "" => "''".to_owned(),
        _ => word.split('\0').enumerate().map(piece).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_text() {
        let words = ["-a=%s", "$(x) `y` | z", "%(line)", "-mcpu=x", LIT_FILE, "@\0dInputs/a b"];
        let expected =
            ["'-a=%%s'", "'$(x) `y` | z'", "'%%''(line)'", "-mcpu=x", "%s", "@\"%S\"/'Inputs/a b'"];
        assert_eq!(words.map(lit_word), expected);
    }
}
