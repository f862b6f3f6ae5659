//! What a failure is, read from a compiler's output, and when two are the same bug.
//!
//! The parsers here are pure functions that accept any bytes.

mod front_end;
mod message;
mod rejection;
mod site;
mod stack;
mod verifier;

use serde::{Deserialize, Serialize};

use crate::{Counterexample, Ending, Regression, Run};
pub use front_end::FrontEnd;
use message::Complaint;
pub(crate) use rejection::is_stripped_debug_info;
pub use rejection::{Rejection, rejection};
use site::Site;
pub use stack::demangle;

/// The longest message that a summary shows, in characters.
const SUMMARY_WIDTH: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Crash,
    BrokenIr,
    Error,
    Hang,
    /// Several times as slow as another LLVM.
    Slow,
    OutOfMemory,
    WrongCode,
    /// A function is compiled worse than by another LLVM.
    WorseCode,
    Script,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::BrokenIr => "broken-ir",
            Self::Error => "error",
            Self::Hang => "hang",
            Self::Slow => "slow",
            Self::OutOfMemory => "out-of-memory",
            Self::WrongCode => "wrong-code",
            Self::WorseCode => "worse-code",
            Self::Script => "script",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: Kind,
    pub signal: Option<i32>,
    /// The innermost running pass, as the stack dump spells it.
    pub pass: Option<String>,
    /// The symbol being compiled, without `@`.
    pub function: Option<String>,
    /// The first complaint, as it was printed.
    pub message: Option<String>,
    /// Every distinct complaint, without the parts that change while a module shrinks.
    pub messages: Vec<String>,
    /// The innermost named functions on the stack, without arguments.
    pub frames: Vec<String>,
    /// For a fault or a failed assertion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<Box<Site>>,
    /// Where clang fails before it hands over to LLVM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub front_end: Option<Box<FrontEnd>>,
    /// For worse code: all that got worse in the input, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regressions: Vec<Regression>,
    /// For wrong code in a function that we called ourselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Box<Counterexample>>,
}

impl Failure {
    pub fn of_kind(kind: Kind) -> Self {
        let (messages, frames) = (Vec::new(), Vec::new());
        Self {
            kind,
            signal: None,
            pass: None,
            function: None,
            message: None,
            messages,
            frames,
            site: None,
            front_end: None,
            regressions: Vec::new(),
            counterexample: None,
        }
    }

    /// `None` if the run succeeded, was cancelled or had an invalid candidate.
    pub fn of(run: &Run) -> Option<Self> {
        // A wrapper may have sent the compiler's stderr to stdout.
        Self::parse(&run.ending, if run.stderr.is_empty() { &run.stdout } else { &run.stderr })
    }

    pub fn parse(ending: &Ending, output: &[u8]) -> Option<Self> {
        let (kind, signal) = match *ending {
            Ending::Exit(0) | Ending::Cancelled | Ending::Invalid(_) => return None,
            Ending::TimedOut => (Kind::Hang, None),
            Ending::OutOfMemory => (Kind::OutOfMemory, None),
            Ending::Signal(signal) => (Kind::Crash, Some(signal)),
            // A shell, and clang, report a signal as 128 plus its number.
            Ending::Exit(status @ 129..=159) => (Kind::Crash, Some(status - 128)),
            Ending::Exit(_) => (Kind::Error, None),
        };
        let text = String::from_utf8_lossy(output);
        let lines = front_end::without_quoted_source(text.lines().collect());
        let dump = stack::Dump::read(&lines);
        let mut failure = Self {
            signal,
            pass: dump.pass,
            function: dump.function,
            frames: dump.frames,
            front_end: dump.front_end.map(Box::new),
            ..Self::of_kind(kind)
        };
        if failure.is_runaway() {
            return Some(failure);
        }
        // A Python wrapper, as around PyPI's tools, exits with the negated number.
        let negated = match *ending {
            Ending::Exit(status @ 245..=252) if dump.is_present => Some(256 - status),
            _ => None,
        };
        failure.signal = signal.or(negated).or(dump.signal);
        if dump.is_present || failure.signal.is_some() {
            failure.kind = Kind::Crash;
        }
        let complaint = Complaint::read(&lines, failure.kind == Kind::Crash);
        failure.kind = complaint.kind.unwrap_or(failure.kind);
        failure.pass = complaint.pass.or(failure.pass);
        failure.function = failure.function.or(complaint.function);
        for text in &complaint.texts {
            let normal = message::normalize(text, failure.function.as_deref());
            if !failure.messages.contains(&normal) {
                failure.messages.push(normal);
            }
        }
        failure.message = complaint.texts.into_iter().next();
        if let (Ending::Exit(status), Kind::Error, None) = (ending, failure.kind, &failure.message)
        {
            failure.messages.push(format!("exit status {status}"));
            failure.message = failure.messages.first().cloned();
        }
        // Every fatal error is raised at one place, and its message tells where it is from.
        if failure.kind == Kind::Crash
            && failure.message.as_deref().is_none_or(message::is_assertion)
        {
            failure.site = Site::read(&lines).map(Box::new);
        }
        Some(failure)
    }

    /// One line, such as `crash (SIGSEGV) in vector-combine on @f`.
    pub fn summary(&self) -> String {
        let mut line = match self.kind {
            Kind::BrokenIr => "broken IR",
            Kind::OutOfMemory => "out of memory",
            Kind::WrongCode => "wrong code",
            Kind::WorseCode => "worse code",
            Kind::Script => "the test finds it interesting",
            kind => kind.name(),
        }
        .to_owned();
        if self.kind == Kind::Crash {
            line.extend(self.signal.map(|signal| format!(" ({})", stack::signal_name(signal))));
        }
        let frame = self.clang_function().or(self.frames.first().map(String::as_str));
        let frame = frame.filter(|_| self.message.is_none()).map(String::from);
        line.extend(self.suspect().or(frame).map(|place| format!(" in {}", shorten(&place))));
        line.extend(self.function.as_ref().map(|name| format!(" on @{}", shorten(name))));
        line.extend(self.message.as_ref().map(|message| format!(": {}", shorten(message))));
        line
    }

    /// The innermost of clang's own functions, for a failure in its front end.
    pub fn clang_function(&self) -> Option<&str> {
        self.front_end.as_ref()?;
        self.frames.iter().map(String::as_str).find(|it| it.starts_with("clang::"))
    }

    /// Whether `other` is where this is, if this is in clang's front end. A crash on what was valid
    /// so far is not one in recovering from an error.
    fn same_in_front_end(&self, other: &Self) -> bool {
        let Some(ours) = &self.front_end else { return true };
        let has_new_error =
            other.front_end.as_ref().is_some_and(|it| it.follows_error && !ours.follows_error);
        let is_placed =
            self.kind == Kind::Crash && self.messages.is_empty() && !self.frames.is_empty();
        // A run that never ends is stopped anywhere in its loop, but not in another half of clang.
        let makes_code = |it: &FrontEnd| it.part == "CodeGen";
        other.pass.is_none()
            && !has_new_error
            && (is_placed
                || other.front_end.as_ref().is_none_or(|it| makes_code(it) == makes_code(ours)))
            && (!is_placed || front_end::is_within(&self.frames, &other.frames))
    }

    /// How a crash with no message ended, and the innermost function that has a name.
    pub fn silent_ending(&self) -> Option<String> {
        let signal = stack::signal_name(self.signal.filter(|_| self.is_silent_fault())?);
        let frame = self.frames.first().filter(|it| !it.contains("Pass") && self.pass.is_some());
        Some(frame.map_or(signal.to_string(), |it| format!("{signal} in {}", shorten(it))))
    }

    /// Whether `other`, from the same compiler, still shows this bug. A verifier may list other
    /// errors as well, but must list the one that it listed first here.
    pub fn same_bug(&self, other: &Self) -> bool {
        if self.kind != other.kind {
            // MLIR's verifier speaks as a pass does, and it took another run to tell them apart.
            return (self.kind, other.kind) == (Kind::BrokenIr, Kind::Error)
                && self.has_message_of(other);
        } else if !self.same_in_front_end(other) {
            return false;
        }
        let same_pass = match (self.suspect(), other.suspect()) {
            (Some(ours), Some(theirs)) => self.same_pass(&ours, other, &theirs),
            // A hang's dump may be missing, and only some verifiers name the pass before them.
            (ours, theirs) => ours == theirs || self.kind != Kind::Crash,
        };
        match self.kind {
            Kind::Script | Kind::WrongCode | Kind::OutOfMemory | Kind::Slow => true,
            Kind::WorseCode => self.messages == other.messages,
            Kind::Hang => same_pass,
            Kind::BrokenIr => same_pass && self.has_message_of(other),
            Kind::Crash | Kind::Error => {
                let is_anonymous = self.pass.is_none()
                    && self.messages.is_empty()
                    && self.clang_function().is_none();
                self.signal == other.signal
                    && same_pass
                    && self.messages.first() == other.messages.first()
                    && (!is_anonymous || self.frames.first() == other.frames.first())
            }
        }
    }

    /// Whether `other` also crashes at the same instruction, as far as both say.
    pub(crate) fn same_site(&self, other: &Self) -> bool {
        self.same_bug(other) && !self.is_elsewhere(other)
    }

    pub(crate) fn shares_site(&self, other: &Self) -> bool {
        self.site.is_some() && self.site == other.site
    }

    /// Whether both have a site in one binary, and those differ.
    pub fn is_elsewhere(&self, other: &Self) -> bool {
        // A bad pointer that one of clang's functions hands on is met by whichever callee reads it.
        let is_handed_on = self.clang_function().is_some()
            && self.frames.first() != other.frames.first()
            && front_end::is_within(&self.frames, &other.frames);
        let sites = self.site.as_ref().zip(other.site.as_ref());
        !is_handed_on && sites.is_some_and(|(it, other)| it.contradicts(other))
    }

    /// Whether another build of LLVM shows this bug, going by what both say. Old builds name no
    /// pass, and only some have the assertions that turn a segfault into a message.
    pub fn same_bug_across_builds(&self, other: &Self) -> bool {
        let both_speak = !self.messages.is_empty() && !other.messages.is_empty();
        let same_pass = self.suspect().zip(other.suspect());
        let same_pass = same_pass.map(|(ours, theirs)| self.same_pass(&ours, other, &theirs));
        match (self.kind, other.kind) {
            // An endless loop that allocates meets whichever limit comes first.
            (Kind::Hang | Kind::OutOfMemory, Kind::Hang | Kind::OutOfMemory) => {
                same_pass.unwrap_or(self.kind == other.kind)
            }
            // Whether a fatal error exits or aborts has changed between releases.
            (Kind::Crash | Kind::Error, Kind::Crash | Kind::Error) if both_speak => {
                same_pass != Some(false) && (self.has_message_of(other) || self.is_reworded(other))
            }
            (Kind::Crash, Kind::Crash) => {
                let asserts =
                    |failure: &Self| failure.message.as_deref().is_some_and(message::is_assertion);
                let both_silent = self.messages.is_empty() && other.messages.is_empty();
                let same_signal = self.signal.zip(other.signal).is_none_or(|(a, b)| a == b);
                // Every stack of clang's front end has the parser's frames.
                let same_function =
                    self.clang_function().zip(other.clang_function()).map(|(a, b)| {
                        other.frames.iter().any(|it| it == a)
                            || self.frames.iter().any(|it| it == b)
                    });
                let same_place = same_pass.or(same_function).unwrap_or_else(|| {
                    self.frames.is_empty()
                        || other.frames.is_empty()
                        || self.frames.iter().any(|frame| other.frames.contains(frame))
                });
                same_place && (both_silent && same_signal || asserts(self) || asserts(other))
            }
            _ => self.same_bug(other),
        }
    }

    /// Whether `other` shows this bug under a shorter command for the pass called one of `names`.
    /// `is_alone` says that the command runs nothing else, on valid IR.
    pub(crate) fn same_bug_in(&self, other: &Self, names: &[&str], is_alone: bool) -> bool {
        let is_culprit = |pass: &String| names.iter().any(|name| pass.contains(name));
        match (self.kind, other.kind) {
            // Time can also run out in another pass, or while a large file is read.
            (Kind::Hang, Kind::Hang) => match &other.pass {
                Some(pass) => is_culprit(pass),
                None => self.pass.is_none() || other.frames.is_empty(),
            },
            (Kind::BrokenIr, Kind::BrokenIr) => {
                let agrees = other.messages.iter().any(|it| self.messages.contains(it));
                is_alone || agrees || self.messages.is_empty()
            }
            // A stack dump names a pass by its tool's convention, or only by the pipeline around it.
            _ if is_alone || other.pass.as_ref().is_some_and(is_culprit) => {
                self.same_bug(&Self { pass: self.pass.clone(), ..other.clone() })
            }
            _ => self.same_bug(other),
        }
    }

    /// Whether the backend says that it cannot do something. It would say the same of much valid IR
    /// on a lesser processor, where that is no bug.
    pub fn depends_on_processor(&self) -> bool {
        const WORDS: [&str; 8] = [
            "cannot select",
            "unable to ",
            "do not know how to",
            "not supported",
            "unsupported",
            "disabled",
            "requires",
            "couldn't allocate",
        ];
        let message = self.message.as_deref().unwrap_or_default().to_lowercase();
        !message.starts_with("assertion ") && WORDS.iter().any(|it| message.contains(it))
    }

    /// A signal with no message, which may come and go with the heap's layout.
    pub fn is_silent_fault(&self) -> bool {
        self.kind == Kind::Crash && self.message.is_none()
    }

    /// Whether a run lasts until a limit stops it.
    pub fn is_runaway(&self) -> bool {
        matches!(self.kind, Kind::Hang | Kind::Slow | Kind::OutOfMemory)
    }

    /// A key that is equal for failures that look alike, to file them under.
    pub fn signature(&self) -> String {
        let pass = self.suspect().filter(|_| self.kind != Kind::OutOfMemory);
        let frame = self.frames.first().filter(|_| self.kind == Kind::Crash && pass.is_none());
        let parts = [
            Some(self.kind.name().to_owned()),
            self.signal.filter(|_| self.kind == Kind::Crash).map(stack::signal_name),
            self.messages.first().or(frame).cloned(),
            pass,
            self.site.as_deref().map(Site::to_string),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" | ")
    }

    /// The pass without its parameters, unless it is a verifier that found another's fault.
    fn suspect(&self) -> Option<String> {
        let pass = self.pass.as_ref()?;
        let is_detector = self.kind == Kind::BrokenIr && pass.to_lowercase().contains("verif");
        (!is_detector).then(|| stack::without_brackets(pass))
    }

    fn same_pass(&self, ours: &str, other: &Self, theirs: &str) -> bool {
        // For a loop pass the dump names only the adaptor, with every pass in it.
        if !(ours.starts_with("loop") && theirs.starts_with("loop") && ours.ends_with(')')) {
            return ours == theirs;
        }
        let runner =
            |failure: &Self| failure.frames.iter().find(|f| f.ends_with("Pass::run")).cloned();
        runner(self).zip(runner(other)).map_or(ours == theirs, |(ours, theirs)| ours == theirs)
    }

    /// Releases add advice to a message, and clang leaves out what the source's place tells.
    fn is_reworded(&self, other: &Self) -> bool {
        let first = self.messages.first().zip(other.messages.first());
        first.is_some_and(|(ours, theirs)| message::one_holds_the_other(ours, theirs))
    }

    fn has_message_of(&self, other: &Self) -> bool {
        self.messages
            .first()
            .map_or(other.messages.is_empty(), |first| other.messages.contains(first))
    }
}

fn shorten(text: &str) -> String {
    let mut printable = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let head: String = printable.by_ref().take(SUMMARY_WIDTH).collect();
    if printable.next().is_none() {
        return head;
    }
    // A part of a path could not be known for private later.
    let path = head.find('/').map(|slash| head[..slash].rfind(' ').map_or(0, |space| space + 1));
    format!("{}...", &head[..path.unwrap_or(head.len())])
}
