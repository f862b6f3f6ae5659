//! Printing. An error in writing never stops the work, which may still have files to write.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write, stdout};
use std::sync::OnceLock;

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

/// One write, so that lines from several threads do not mix.
pub fn line(mut stream: impl Write, message: impl Display) {
    let _ = stream.write_all(format!("{message}\n").as_bytes());
}
