//! The oracle, in the terms that a shell script has.

use std::sync::LazyLock;
use std::time::Duration;

use interestingness::{Ending, Failure, Kind, Oracle, Run};
use regex::Regex;

use crate::case::Subject;
use crate::report::Scrubber;

const MOST_MARKS: usize = 3;
const SHORTEST_MARK: usize = 5;
const LONGEST_MARK: usize = 120;

pub enum Symptom {
    /// The user's script exits 0.
    Succeeds,
    Matches(String),
    /// It uses this much CPU time.
    Hangs(Duration),
    /// It waits for this long, with little to do.
    Sleeps(Duration),
    Exhausts {
        bytes: u64,
        after: Duration,
    },
    /// It fails in any of these ways: that of the reported LLVM, and then of other bad versions.
    Fails(Vec<Marks>),
}

/// A failed run prints every one of `texts`. Without a message, it must also end with `status`.
#[derive(PartialEq)]
pub struct Marks {
    pub texts: Vec<String>,
    pub status: Option<i32>,
}

impl Symptom {
    /// `others` are runs of other builds in which the oracle sees the same bug.
    pub fn of(
        subject: &Subject,
        others: &[Run],
        memory_limit: Option<u64>,
        scrubber: &Scrubber,
    ) -> Self {
        let run = &subject.first.run;
        match (&subject.oracle, &run.ending, memory_limit) {
            (Oracle::Script(None), ..) => Self::Succeeds,
            (_, Ending::TimedOut, _) if run.cpu < subject.limits.timeout / 2 => {
                Self::Sleeps(subject.limits.timeout)
            }
            (_, Ending::TimedOut, _) => Self::Hangs(subject.limits.timeout),
            (_, Ending::OutOfMemory, Some(bytes)) => Self::Exhausts { bytes, after: run.cpu },
            (Oracle::Pattern(pattern) | Oracle::Script(Some(pattern)), ..) => {
                Self::Matches(scrubber.text(pattern.as_str()).to_string())
            }
            _ => {
                let mut ways = vec![Marks::of(&subject.failure, run, scrubber)];
                for run in others {
                    let is_new = !ways.iter().any(|it| it.are_in(run));
                    let marks = Failure::of(run).map(|it| Marks::of(&it, run, scrubber));
                    // A status alone would let any other crash pass for this one.
                    ways.extend(marks.filter(|it| is_new && !it.texts.is_empty()));
                }
                Self::Fails(ways)
            }
        }
    }

    /// Keeps what also holds for a module that is smaller than the one it was taken from.
    pub fn loosened(mut self) -> Self {
        if let Self::Fails(ways) = &mut self {
            ways.iter_mut().for_each(|marks| marks.texts.truncate(1));
        }
        self
    }
}

impl Marks {
    fn of(failure: &Failure, run: &Run, scrubber: &Scrubber) -> Self {
        let printed = run.printed();
        let mut texts = stable_parts(failure.message.as_deref().unwrap_or_default());
        if texts.is_empty() && failure.kind == Kind::Crash {
            let pass = failure.pass.as_deref().and_then(|pass| pass.split(['<', ',']).next());
            let entry = pass.map(|pass| {
                let quote = if printed.contains("Running pass \"") { '"' } else { '\'' };
                format!("Running pass {quote}{pass}")
            });
            // The name of a class reads the same whether or not the backtrace is demangled.
            let runner = failure.frames.iter().find(|it| it.ends_with("Pass::run"));
            let is_mlirs = failure.frames.first().is_some_and(|it| it.starts_with("mlir::"));
            let is_class =
                |it: &&str| if is_mlirs { it.contains(char::is_uppercase) } else { *it != "llvm" };
            let class = || runner.or(failure.frames.first())?.split("::").find(is_class);
            let function = failure.clang_function().and_then(|it| it.rsplit("::").next());
            let function = function
                .map(|it| it.trim_start_matches('~'))
                .filter(|it| !it.starts_with("operator"));
            texts.extend(entry.or_else(|| function.or_else(class).map(str::to_owned)));
        }
        texts.retain(|text| printed.contains(text) && *scrubber.text(text) == **text);
        let status = run.ending.shell_status();
        Self { status: status.filter(|_| failure.message.is_none() || texts.is_empty()), texts }
    }

    fn are_in(&self, run: &Run) -> bool {
        self.status.is_none_or(|it| run.ending.shell_status() == Some(it))
            && self.texts.iter().all(|text| run.printed().contains(text))
    }
}

/// The first pieces of a message that hold no address, node number, path or place.
fn stable_parts(message: &str) -> Vec<String> {
    static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
        let parts =
            r"\(?in function.*|\S*/\S*|\S*:\d+\S*|0x[0-9a-f]+|\bt\d+\b|%\w+|: |[\p{Cc}\x{fffd}]";
        Regex::new(parts).expect("the pattern is a constant")
    });
    let parts = CHANGING.split(message).map(|part| part.trim_matches([' ', ',', ':']));
    let telling = parts.filter(|part| part.len() >= SHORTEST_MARK).take(MOST_MARKS);
    telling.map(|part| part.chars().take(LONGEST_MARK).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_paths_are_no_marks() {
        let message = "Cannot select: 0x55d0: v4f32 = vector_shuffle<1,u> 0x55e0, t4, /a/b.h:3";
        assert_eq!(stable_parts(message), ["Cannot select", "v4f32 = vector_shuffle<1,u>"]);
    }
}
