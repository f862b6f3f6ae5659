//! Digests of everything but the commit that a verdict depends on.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use interestingness::{Command, Test};

use super::Commits;
use crate::case::{BugKind, Request};

/// What a build reads from its environment to choose and configure the host compiler.
const BUILD_VARIABLES: [&str; 5] = ["CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS"];
/// Files that are code without being executable. Others may be logs that each run changes.
const CODE: [&str; 5] = ["sh", "py", "cmake", "mk", "so"];

#[derive(Clone, Default)]
pub struct Key(blake3::Hasher);

pub struct Keys {
    pub current: Key,
    /// What the first release called the same question. It left some of it out.
    pub first_release: Key,
}

impl Key {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    pub fn digest(&self) -> String {
        self.0.finalize().to_hex()[..16].into()
    }
}

impl Keys {
    /// `supply` is the shell command that puts a commit's compiler in place.
    pub fn new(
        asked: &Commits,
        supply: &str,
        (test, input): (&Test, Option<&[u8]>),
        kind: &dyn BugKind,
        request: &Request,
    ) -> Self {
        let supply_words: Vec<String> = shlex::Shlex::new(supply).collect();
        let test_words = match test {
            Test::Script(Command { argv, .. }) | Test::Command(Command { argv, .. }) => &argv[..],
            Test::InProcess(..) => &[],
        };

        let mut key = Key::default();
        let pattern = request.pattern.as_ref().map(|pattern| pattern.as_str());
        let limits = (asked.repeat, request.timeout, asked.memory_limit, pattern);
        key.add(test.name()).add(supply).add(input.unwrap_or_default());
        key.add(serde_json::json!(limits).to_string());
        test_words.iter().for_each(|word| _ = key.add(word.as_encoded_bytes()));
        // A file outside the checkout can change while its name stays.
        let programs = [supply_words.first().map(at_home), test_words.first().map(PathBuf::from)];
        for program in programs.iter().flatten().filter(|it| it.is_absolute() && it.is_file()) {
            key.add(fs::read(program).unwrap_or_default());
        }
        kind.key().iter().for_each(|part| _ = key.add(part));
        let first_release = key.clone();

        key.add([u8::from(request.no_verify)]);
        for name in BUILD_VARIABLES {
            key.add(env::var_os(name).unwrap_or_default().as_encoded_bytes());
        }
        let words = supply_words.iter().map(OsStr::new).chain(test_words.iter().map(AsRef::as_ref));
        for file in words.filter_map(|word| code_file(word.to_str()?)) {
            key.add([0]);
            let _ = File::open(file).and_then(|file| key.0.update_reader(file).map(drop));
        }
        Self { current: key, first_release }
    }
}

/// The script, program, plugin or response file outside the checkout that a word names.
fn code_file(word: &str) -> Option<PathBuf> {
    let value = word.rsplit('=').next()?.trim_end_matches(';');
    let path = at_home(value.strip_prefix('@').unwrap_or(value));
    let file = path.metadata().ok().filter(|file| file.is_file() && path.is_absolute())?;
    let is_code = value.starts_with('@')
        || file.permissions().mode() & 0o111 != 0
        || path.extension().is_some_and(|extension| CODE.iter().any(|code| extension == *code));
    is_code.then_some(path)
}

fn at_home(word: impl AsRef<Path>) -> PathBuf {
    let rest = ["~", "$HOME"].iter().find_map(|home| word.as_ref().strip_prefix(home).ok());
    rest.and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(word.as_ref().into())
}
