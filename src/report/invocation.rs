//! A test as others can run it: by the tool's plain name, on files that are in the folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use interestingness::{Command, PLACEHOLDER, Test, Tool, Toolchain};

use super::Scrubber;
use crate::subject::Subject;

/// Where lit tests keep the other files that they read.
const ATTACHMENTS: &str = "Inputs";
/// GitHub's limit for an attachment.
const LARGEST_ATTACHMENT: u64 = 25 << 20;

pub struct Invocation {
    pub program: Program,
    pub env: Vec<String>,
    pub arguments: Vec<Word>,
    /// Each file that the command reads besides the module: its name in the folder, and its path.
    pub attachments: Vec<(String, PathBuf)>,
}

pub enum Program {
    Installed {
        name: String,
        path: PathBuf,
    },
    /// `opt` or `llc`, run inside the library of a toolchain that ships neither.
    Library {
        name: String,
        toolchain: Toolchain,
    },
    Attached(String),
}

pub enum Word {
    /// May hold [`PLACEHOLDER`].
    Text(String),
    /// An attachment, after the flag that it is joined to.
    File { flag: String, name: String },
}

impl Invocation {
    pub fn of(subject: &Subject, scrubber: &Scrubber) -> Self {
        let mut attachments = Attachments { files: Vec::new(), scrubber };
        let (command, library) = as_command(subject);
        let path = command.program().to_owned();
        let attached = matches!(subject.test, Test::Script(_)) || is_users_script(&command);
        let program = match (attached.then(|| attachments.add(&path)).flatten(), library) {
            (Some(name), _) => Program::Attached(name),
            (None, Some(toolchain)) => Program::Library { name: plain_name(&command), toolchain },
            (None, None) => Program::Installed { name: plain_name(&command), path },
        };
        let cwd = command.cwd.clone().unwrap_or_default();
        let word = |word: String| {
            let at = word.find('=').map_or(usize::from(word.starts_with('@')), |at| at + 1);
            let (flag, value) = word.split_at(at);
            match value.contains(['/', '.']).then(|| attachments.add(&cwd.join(value))).flatten() {
                Some(name) => Word::File { flag: flag.to_owned(), name },
                None => Word::Text(word),
            }
        };
        let arguments = without_output_file(&command).into_iter().map(word).collect();
        let setting = |(name, value): &(OsString, OsString)| {
            format!("{}={}", name.display(), value.display())
        };
        let env = command.env.iter().map(setting).collect();
        Self { program, env, arguments, attachments: attachments.files }
    }

    /// The command on `module`, with `folder` before each attachment.
    pub fn words(&self, module: &str, folder: &str, scrubber: &Scrubber) -> Vec<String> {
        let mut words = Vec::from_iter((!self.env.is_empty()).then(|| "env".to_owned()));
        words.extend(self.env.iter().map(|setting| scrubber.word(setting)));
        words.push(match &self.program {
            Program::Installed { name, .. } | Program::Library { name, .. } => scrubber.word(name),
            Program::Attached(name) => format!("{folder}{name}"),
        });
        words.extend(self.arguments.iter().map(|word| match word {
            Word::Text(text) => scrubber.text(text).replace(PLACEHOLDER, module),
            Word::File { flag, name } => format!("{flag}{folder}{name}"),
        }));
        words
    }
}

struct Attachments<'a> {
    files: Vec<(String, PathBuf)>,
    scrubber: &'a Scrubber,
}

impl Attachments<'_> {
    fn add(&mut self, path: &Path) -> Option<String> {
        path.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_ATTACHMENT)?;
        // In `timeout 5 /usr/bin/llc`, llc is a tool that the reader has too.
        if Tool::of(path).is_some() && path.extension().is_none() {
            return None;
        }
        let own = self.scrubber.word(&path.file_name()?.to_string_lossy());
        let is_taken = self.files.iter().any(|(name, _)| *name == format!("{ATTACHMENTS}/{own}"));
        let number = if is_taken { format!("{}-", self.files.len()) } else { String::new() };
        let name = format!("{ATTACHMENTS}/{number}{own}");
        self.files.push((name.clone(), path.to_owned()));
        Some(name)
    }
}

fn as_command(subject: &Subject) -> (Command, Option<Toolchain>) {
    let whole = || Command::new(subject.reproduce(Path::new(PLACEHOLDER)));
    match &subject.test {
        Test::Script(command) | Test::Command(command) => {
            (Command { argv: whole().argv, ..command.clone() }, None)
        }
        Test::InProcess(toolchain, pipeline) => {
            let (tool, flags, end) = match (pipeline.opt_args(), pipeline.llc_args()) {
                (Some(flags), None) => ("opt", flags, &[PLACEHOLDER, "-disable-output"][..]),
                (None, Some(flags)) => ("llc", flags, &[PLACEHOLDER][..]),
                _ => return (whole(), None),
            };
            let words = [tool].into_iter().chain(flags.iter().map(String::as_str));
            (Command::new(words.chain(end.iter().copied())), Some(toolchain.clone()))
        }
    }
}

/// A wrapper that the user wrote, unlike `sh` or `timeout`.
fn is_users_script(command: &Command) -> bool {
    let is_system = ["/usr", "/bin"].iter().any(|folder| command.program().starts_with(folder));
    command.tool().is_none()
        && !is_system
        && std::fs::read(command.program()).is_ok_and(|text| text.starts_with(b"#!"))
}

fn plain_name(command: &Command) -> String {
    match command.tool() {
        Some(Tool::Opt) => "opt".into(),
        Some(Tool::Llc) => "llc".into(),
        Some(Tool::Clang) => "clang".into(),
        _ => command.program().file_name().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// The arguments, changed so that a compiler writes no file.
fn without_output_file(command: &Command) -> Vec<String> {
    let mut words: Vec<String> =
        command.argv[1..].iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let Some(tool) = command.tool() else { return words };
    let mut is_named = false;
    for at in 0..words.len() {
        let follows_flag = at > 0 && ["-o", "--o"].contains(&words[at - 1].as_str());
        let is_joined = words[at].starts_with("-o=") || words[at].starts_with("--o=");
        is_named |= follows_flag || is_joined;
        if follows_flag && words[at] != "-" {
            words[at] = "/dev/null".into();
        } else if is_joined && !words[at].ends_with("=-") {
            words[at] = "-o=/dev/null".into();
        }
    }
    // opt writes to stdout unless it is told otherwise.
    if !is_named && tool != Tool::Opt {
        words.extend(["-o".into(), "/dev/null".into()]);
    }
    words
}
