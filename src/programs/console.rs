//! Printing. An error in writing never stops the work, which may still have files to write.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdout};
use std::sync::OnceLock;

use interestingness::quote;

const COLUMNS: usize = 80;

/// Why stdout did not take the answer. A reader that closed its pipe did not want it.
pub static LOST_ANSWER: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default)]
pub struct Console {
    pub is_json: bool,
}

impl Console {
    /// The answer, on stdout, unless it is wanted as JSON.
    pub fn result(self, message: impl Display) {
        if !self.is_json {
            answer_line(message);
        }
    }

    /// A part of the answer that may be broken into lines.
    pub fn sentence(self, message: impl Display) {
        self.result(fitted(&message.to_string(), stdout().is_terminal()));
    }

    /// A command line, which a terminal gets in pieces that a shell joins again.
    pub fn command(self, label: &str, words: &[impl AsRef<OsStr>]) {
        let (mut text, is_terminal) = (label.to_owned(), stdout().is_terminal());
        for count in 1..=words.len() {
            let word = quote(&words[..count]).split_off(quote(&words[..count - 1]).len());
            let column = text.rsplit('\n').next().map_or(0, |it| it.chars().count());
            let is_full = is_terminal && count > 1 && column + word.len() + " \\".len() > COLUMNS;
            text.extend([if is_full { " \\\n   " } else { "" }, &word]);
        }
        self.result(text);
    }

    pub fn json(self, json: &str) {
        if self.is_json {
            answer_line(json);
        }
    }
}

fn answer_line(message: impl Display) {
    let written = stdout().write_all(format!("{message}\n").as_bytes());
    if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        let _ = LOST_ANSWER.set(error);
    }
}

/// On stderr, in one write, so that lines from several threads do not mix.
pub fn line(message: impl Display) {
    let text = fitted(&message.to_string(), stderr().is_terminal());
    let _ = stderr().write_all(format!("{text}\n").as_bytes());
}

/// Breaks long lines between words. A log keeps them whole, for `grep`.
fn fitted(text: &str, is_terminal: bool) -> String {
    let options = textwrap::Options::new(COLUMNS).subsequent_indent("    ").break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    // An indented line after the first quotes a command or its output.
    let fit = |(at, line): (usize, &str)| match is_terminal && (at == 0 || !line.starts_with(' ')) {
        true => textwrap::fill(line, &options),
        false => line.to_owned(),
    };
    text.split('\n').enumerate().map(fit).collect::<Vec<_>>().join("\n")
}
