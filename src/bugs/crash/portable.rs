//! A test as others can run it: by the tool's plain name, on files that are in the folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use interestingness::{Command, Invocation, PLACEHOLDER, Test, Tool, Toolchain};

use crate::case::{Case, Subject};
use crate::report::{Program, Scrubbed, Scrubber};

/// Where lit tests keep the other files that they read.
const ATTACHMENTS: &str = "Inputs";
/// GitHub's limit for an attachment.
const LARGEST_ATTACHMENT: u64 = 25 << 20;

pub struct Portable {
    pub program: Program,
    pub env: Vec<String>,
    /// The words before the program, such as `timeout 5`.
    pub wrappers: Vec<Word>,
    pub arguments: Vec<Word>,
    /// Each file that the command reads besides the module: its name in the folder, and its path.
    pub attachments: Vec<(String, PathBuf)>,
}

pub enum Word {
    /// May hold [`PLACEHOLDER`].
    Text(String),
    /// An attachment, after the flag that it is joined to. The rest of the word follows its name.
    File { flag: String, name: String },
}

impl Portable {
    pub fn of(subject: &Subject, scrubber: &Scrubber) -> Self {
        let mut attachments = Attachments { files: Vec::new(), scrubber };
        let (invocation, library) = as_invocation(&subject.case);
        let (command, path) = (invocation.command(), invocation.program().to_owned());
        // A multi-call binary is told its tool by the first argument, which stays.
        let name = Invocation::parse(&Command::new([&path])).plain_name();
        let attached = matches!(subject.case.test, Test::Script(_)) || is_users_script(&path);
        let program = match (attached.then(|| attachments.add(&path)).flatten(), library) {
            (Some(name), _) => Program::Attached(name),
            (None, Some(toolchain)) => Program::Library { name, toolchain },
            (None, None) => Program::Installed { name, path },
        };
        let cwd = command.cwd.clone().unwrap_or_default();
        let mut word = |word: String| {
            let at = word.find('=').map_or(usize::from(word.starts_with('@')), |at| at + 1);
            let (flag, value) = word.split_at(at);
            match value.contains(['/', '.']).then(|| attachments.add(&cwd.join(value))).flatten() {
                Some(name) => Word::File { flag: flag.to_owned(), name },
                None if subject.case.input.format.is_mlir() => attachments.in_options(word, &cwd),
                None => Word::Text(word),
            }
        };
        let mut words = invocation.lossy_words();
        let at = command.argv.iter().position(|it| it == invocation.program()).unwrap_or(0);
        let arguments = words.split_off(at + 1).into_iter().map(&mut word).collect();
        words[0] = Invocation::parse(&Command::new([command.program()])).plain_name();
        let wrappers = words.drain(..at).map(word).collect();
        let setting = |(name, value): &(OsString, OsString)| {
            format!("{}={}", name.display(), value.display())
        };
        let env = command.env.iter().map(setting).collect();
        Self { program, env, wrappers, arguments, attachments: attachments.files }
    }

    /// The command on `module`, with `folder` before each attachment.
    pub fn words(&self, module: &str, folder: &str, scrubber: &Scrubber) -> Vec<Scrubbed> {
        let file = |flag: &str, name: &str| {
            scrubber
                .text(&format!("{flag}{PLACEHOLDER}"))
                .naming(PLACEHOLDER, &format!("{folder}{name}"))
                .naming(&format!("./{ATTACHMENTS}/"), &format!("{folder}{ATTACHMENTS}/"))
        };
        let mut words = Vec::from_iter((!self.env.is_empty()).then(|| scrubber.text("env")));
        words.extend(self.env.iter().map(|setting| scrubber.word(setting)));
        let spell = |word: &Word| match word {
            Word::Text(text) => scrubber.text(text).naming(PLACEHOLDER, module),
            Word::File { flag, name } => file(flag, name),
        };
        words.extend(self.wrappers.iter().map(spell));
        words.push(match &self.program {
            Program::Installed { name, .. } | Program::Library { name, .. } => scrubber.word(name),
            Program::Attached(name) => file("", name),
        });
        words.extend(self.arguments.iter().map(spell));
        words
    }

    pub fn is_plain_compiler(&self) -> bool {
        match &self.program {
            Program::Installed { name, .. } => Tool::of(Path::new(name)).is_some(),
            Program::Library { .. } => true,
            Program::Attached(_) => false,
        }
    }

    /// All that a shell may read: the arguments, and the attached scripts.
    pub fn shell_text(&self) -> String {
        let words = self.arguments.iter().filter_map(|word| match word {
            Word::Text(text) => Some(text.clone()),
            Word::File { .. } => None,
        });
        let files =
            self.attachments.iter().filter_map(|(_, path)| std::fs::read_to_string(path).ok());
        words.chain(files.filter(|text| text.starts_with("#!"))).collect::<Vec<_>>().join("\n")
    }
}

struct Attachments<'a> {
    files: Vec<(String, PathBuf)>,
    scrubber: &'a Scrubber,
}

impl Attachments<'_> {
    /// The options of MLIR's passes name files anywhere inside one word.
    fn in_options(&mut self, word: String, folder: &Path) -> Word {
        const SEPARATORS: [char; 6] = ['=', ',', ' ', '{', '}', '"'];
        let (mut flag, mut rest) = (String::new(), None::<String>);
        for piece in word.split_inclusive(SEPARATORS) {
            let (text, end) = piece.split_at(piece.trim_end_matches(SEPARATORS).len());
            let name = text.contains(['/', '.']).then(|| self.add(&folder.join(text))).flatten();
            match (&mut rest, name) {
                (None, None) => flag += &self.scrubber.text(piece),
                (None, Some(name)) => rest = Some(name + end),
                (Some(rest), None) => *rest += &self.scrubber.text(piece),
                (Some(rest), Some(name)) => *rest += &format!("./{name}{end}"),
            }
        }
        rest.map_or(Word::Text(word), |name| Word::File { flag, name })
    }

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

/// A compiler's command is changed so that it writes no file.
fn as_invocation(case: &Case) -> (Invocation, Option<Toolchain>) {
    let argv = case.command_for(Path::new(PLACEHOLDER));
    let (invocation, library) = match (&case.test, case.test.invocation()) {
        (Test::InProcess(toolchain, _), Some(only)) => (only, Some(toolchain.clone())),
        (Test::InProcess(..), None) => (Invocation::parse(&Command::new(argv)), None),
        (Test::Command(command), _) => (Invocation::parse(command), None),
        (Test::Script(script), _) => {
            return (Invocation::parse(&Command { argv, ..script.clone() }), None);
        }
    };
    (invocation.writing_nothing(), library)
}

/// A wrapper that the user wrote, unlike `sh` or `timeout`.
fn is_users_script(program: &Path) -> bool {
    let is_system = ["/usr", "/bin"].iter().any(|folder| program.starts_with(folder));
    Tool::of(program).is_none()
        && !is_system
        && std::fs::read(program).is_ok_and(|text| text.starts_with(b"#!"))
}
