//! Takes home folders, user names, source paths and the values of macros out of text that will be published.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::settings::Settings;

/// Stands for a private folder between two steps of [`Scrubber::bytes`].
const MARK: &str = "/_/_";
/// Accounts that name no person, and that LLVM's own words are full of.
const ANONYMOUS: [&str; 9] =
    ["root", "user", "admin", "ubuntu", "build", "runner", "test", "llvm", "clang"];
/// Words of IR and MIR that someone may be called, and that LLVM's help may lack.
const KEYWORDS: &str = "phi ret ptr nsw nuw nsz nnan ninf afn arcp shl ashr lshr srem urem eq ult ule ugt uge \
    slt sle sgt sge olt ole ogt oge oeq ord uno une ueq zext sext sret nand umax umin smax smin fma \
    nest rip rax eax kill";
const SHORTEST_NAME: usize = 3;
const SOURCE_ENDINGS: &str = "c cc cpp cxx cppm h hh hpp hxx inc def i ii m mm cu cuh hip cl rs swift zig jl f90 ll bc mir s S";

static HOME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[/\\](?:home|Users)[/\\]((?-u:[^/\\\s"':;,)\x00])+)"#));

/// Text that may be published. Only a [`Scrubber`] makes one, and a report holds no other text.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Scrubbed(String);

/// JSON fields in which every string is scrubbed.
#[derive(Default, serde::Serialize)]
pub struct ScrubbedFields(serde_json::Map<String, Value>);

impl std::ops::Deref for Scrubbed {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Scrubbed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(self)
    }
}

impl std::borrow::Borrow<str> for Scrubbed {
    fn borrow(&self) -> &str {
        self
    }
}

impl AsRef<std::ffi::OsStr> for Scrubbed {
    fn as_ref(&self) -> &std::ffi::OsStr {
        self.0.as_ref()
    }
}

impl Scrubbed {
    /// With a name of our own choosing, such as `reduced.ll`, in place of `old`.
    pub fn naming(&self, old: &str, ours: &str) -> Self {
        Self(self.0.replace(old, ours))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scrubber {
    home: Option<String>,
    user: Option<String>,
    /// Longest first. These are known by heart because they may hold spaces.
    folders: Vec<String>,
    names: Vec<String>,
    /// The names that are also words of LLVM's, such as `max`. They tell only in a path or in data.
    common: Vec<String>,
    pub settings: Settings,
}

impl Scrubber {
    pub fn from_environment() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| value.len() > 1);
        let mut scrubber = Self::new(variable("HOME"), variable("USER"));
        variable("LOGNAME").inspect(|name| scrubber.hide_name(name));
        env::current_dir().iter().for_each(|folder| scrubber.hide_folder(folder));
        scrubber.hide_folder(&env::temp_dir());
        scrubber
    }

    pub(super) fn new(home: Option<String>, user: Option<String>) -> Self {
        let home = home.map(|home| home.trim_end_matches('/').to_owned());
        let mut scrubber = Self { home: home.clone(), user: user.clone(), ..Self::default() };
        if let Some(home) = &home {
            scrubber.hide_folder(Path::new(home));
            scrubber.learn(home.as_bytes());
        }
        user.inspect(|name| scrubber.hide_name(name));
        scrubber
    }

    pub fn hide_folder(&mut self, folder: &Path) {
        for folder in [std::path::absolute(folder), folder.canonicalize()].iter().flatten() {
            let folder = folder.to_string_lossy().trim_end_matches('/').to_owned();
            if !folder.is_empty() && !folder.starts_with("/dev") && !self.folders.contains(&folder)
            {
                self.folders.push(folder);
            }
        }
        self.folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
    }

    /// Notes the owner of each home folder in `text`, which may have come from another machine.
    pub fn learn(&mut self, text: &[u8]) {
        const MOST_NAMES: usize = 64;
        for found in HOME.captures_iter(text) {
            if self.names.len() < MOST_NAMES {
                self.hide_name(&String::from_utf8_lossy(&found[1]));
            }
        }
    }

    /// Whatever `public` says outside a path is no secret. This comes after all that is learnt.
    pub fn allow(&mut self, public: &str) {
        let words = public.split_whitespace().chain(KEYWORDS.split(' '));
        let public = Vec::from_iter(words.filter(|it| !it.contains('/'))).join(" ");
        let is_used =
            |name: &&String| public.split(|c: char| !c.is_alphanumeric()).any(|it| it == *name);
        self.common = self.names.iter().filter(is_used).cloned().collect();
        self.settings.forget_those_in(&public);
    }

    fn hide_name(&mut self, name: &str) {
        let is_telling = name.len() >= SHORTEST_NAME && !ANONYMOUS.contains(&name);
        if is_telling && !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
    }

    pub fn text(&self, text: &str) -> Scrubbed {
        Scrubbed(String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned())
    }

    pub fn file_name(&self, path: &str) -> Scrubbed {
        self.word(path.rsplit('/').next().unwrap_or(path))
    }

    pub fn field(&self, name: &str, mut value: Value) -> ScrubbedFields {
        let mut pending = vec![&mut value];
        while let Some(next) = pending.pop() {
            match next {
                Value::String(text) => *text = self.text(text).0,
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        ScrubbedFields([(name.to_owned(), value)].into_iter().collect())
    }

    /// Leaves the last part of each path, and an `x` for each letter of a user's name.
    pub fn bytes(&self, text: &[u8]) -> Vec<u8> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            let part = r#"(?-u:[^\s/\\:;,='"`()<>\[\]\x00])"#;
            pattern(&format!(
                r"https?://\S+|(?-u:\b)[A-Z]:(?:[/\\]+{part}+)+|({part}*)(?:/+{part}+)+"
            ))
        });
        if !text.contains(&b'/') && !text.contains(&b'\\') {
            return self.without_names(text);
        }
        let mut marked = self.settings.hide(text, false);
        for folder in &self.folders {
            marked = replace_folder(&marked, folder, MARK);
        }
        let marked = self.without_names(&HOME.replace_all(&marked, MARK.as_bytes()));
        let shortened = PATH.replace_all(&marked, |found: &Captures| {
            let start = found.get(1).map_or(&[][..], |it| it.as_bytes());
            let flag = if start.starts_with(b"-") { start } else { &[] };
            let path = &found[0][flag.len()..];
            if is_private(path) { [flag, last_part(path)].concat() } else { found[0].to_vec() }
        });
        shortened.into_owned()
    }

    /// For a string that is one path, whatever it holds.
    pub(super) fn path(&self, path: &[u8]) -> Vec<u8> {
        last_part(&self.data(path)).to_vec()
    }

    /// For bytes that are the user's own, in which no word is LLVM's. Keeps the length.
    pub(super) fn data(&self, text: &[u8]) -> Vec<u8> {
        self.names.iter().fold(self.settings.hide(text, false), |text, name| {
            replace_whole(&text, name, &"x".repeat(name.len()), is_letter, |_| true)
        })
    }

    /// A word of a command, in which anything with a slash is a path.
    pub fn word(&self, word: &str) -> Scrubbed {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(^-(?:isystem|iquote|idirafter|include|isysroot|[A-Z]))?([^=,"]*/[^=,"]*)"#)
        });
        let shortened = PATH.replace_all(word.as_bytes(), |found: &Captures| {
            let flag = found.get(1).map_or(&[][..], |it| it.as_bytes());
            let kept = match &found[2] {
                path if path.starts_with(b"/dev/") => path.to_vec(),
                folder if self.bytes(folder) == b"." => b".".to_vec(),
                path => self.path(path),
            };
            [flag, &kept].concat()
        });
        Scrubbed(String::from_utf8_lossy(&self.without_names(&shortened)).into_owned())
    }

    /// A shell script has to go on working, so it keeps the paths that name no one.
    pub fn attachment(&self, text: &str) -> String {
        let first_line = text.lines().next().unwrap_or_default();
        if !(first_line.starts_with("#!") && first_line.contains("sh")) {
            return self.text(text).0;
        }
        let line = |line| match self.can_restore(line) {
            true => self.with_variables(line, ""),
            false => self.text(line).0,
        };
        text.split_inclusive('\n').map(line).collect()
    }

    /// For a shell to read: `$HOME` and `$USER` give the owner back what is taken out. Each comes
    /// between two `quote`s, to leave any quotes around the text.
    pub fn with_variables(&self, text: &str, quote: &str) -> String {
        let mut text = text.as_bytes().to_vec();
        let spelled =
            |name| format!("{quote}${{{name}}}{}", String::from_iter(quote.chars().rev()));
        if let Some(home) = self.home.as_ref().filter(|home| !home.is_empty()) {
            text = replace_folder(&text, home, &spelled("HOME"));
        }
        if let Some(user) = self.user.as_ref().filter(|user| self.names.contains(user)) {
            text = self.replace_name(&text, user, &spelled("USER"));
        }
        String::from_utf8_lossy(&self.without_names(&text)).into_owned()
    }

    /// Whether [`Self::with_variables`] loses nothing of `text`.
    pub fn can_restore(&self, text: &str) -> bool {
        let own = Self { names: Vec::from_iter(self.user.clone()), ..self.clone() };
        let rest = own.with_variables(text, "");
        !HOME.is_match(rest.as_bytes()) && self.without_names(rest.as_bytes()) == rest.as_bytes()
    }

    /// Keeps the length, and so the structure of a mangled name.
    pub(super) fn without_names(&self, text: &[u8]) -> Vec<u8> {
        self.names.iter().fold(self.settings.hide(text, false), |text, name| {
            self.replace_name(&text, name, &"x".repeat(name.len()))
        })
    }

    fn replace_name(&self, text: &[u8], name: &String, new: &str) -> Vec<u8> {
        static LLVMS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(--?[a-z][a-z0-9-]*|[@!]?llvm\.[\w.]*)$"));
        replace_whole(text, name, new, is_letter, |word| match self.common.contains(name) {
            true => word.contains(&b'/') || word[1..].contains(&b'@') || is_private(word),
            false => !LLVMS.is_match(word),
        })
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphabetic()
}

fn replace_folder(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    replace_whole(text, old, new, |it| it.is_ascii_alphanumeric() || b"_-".contains(it), |_| true)
}

fn is_private(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    let is_absolute =
        path.starts_with('/') && path[1..].contains('/') && !path.starts_with("/dev/");
    let ending = path.trim_end_matches('.').rsplit_once('.').map(|(_, ending)| ending);
    !path.contains("://")
        && (is_absolute
            || path.starts_with('~')
            || path.get(1..2) == Some(":")
            || path.contains(MARK)
            || SOURCE_ENDINGS.split(' ').any(|it| Some(it) == ending))
}

fn last_part(path: &[u8]) -> &[u8] {
    match path.rsplit(|byte| b"/\\".contains(byte)).find(|part| !part.is_empty()) {
        Some(b"_") => b".",
        part => part.unwrap_or(path),
    }
}

/// Replaces `old` where it is not part of a longer word, and the flag, symbol or path around it
/// `is_telling`. A folder may follow a flag, as in `-I/a`.
fn replace_whole(
    text: &[u8],
    old: &str,
    new: &str,
    is_in_word: fn(&u8) -> bool,
    is_telling: impl Fn(&[u8]) -> bool,
) -> Vec<u8> {
    const REACH: usize = 256;
    let is_joined = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-./@!".contains(byte);
    let (mut result, mut copied) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, old) {
        let end = at + old.len();
        let before = text[..at].last().filter(|_| !old.starts_with('/'));
        let left = text[..at].iter().rev().take(REACH).take_while(is_joined).count();
        let right = text[end..].iter().take(REACH).take_while(is_joined).count();
        let is_whole = !before.is_some_and(is_in_word) && !text.get(end).is_some_and(is_in_word);
        if is_whole && is_telling(&text[at - left..end + right]) {
            result.extend([&text[copied..at], new.as_bytes()].concat());
            copied = end;
        }
    }
    [&result, &text[copied..]].concat()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn scrubber() -> Scrubber {
        let mut scrubber = Scrubber::new(Some("/net/my home".into()), Some("jdoe".into()));
        scrubber.learn(b"/Users/guest7/x.c");
        scrubber
    }

    #[test]
    fn paths_keep_their_last_part() {
        for (text, expected) in [
            ("at /net/my home/llvm/lib/X.cpp:12: in", "at X.cpp:12: in"),
            ("(/opt/x/libLLVM.so+0x1f) -I/srv/a/inc", "(libLLVM.so+0x1f) -Iinc"),
            ("(lambda at secret/dir/a.cpp:3:4)", "(lambda at a.cpp:3:4)"),
            (r"C:\Users\bob\w\a.c and /home/eve.", "a.c and ."),
            ("by jdoe, guest7 and jdoes: _ZN4jdoe1fE", "by xxxx, xxxxxx and jdoes: _ZN4xxxx1fE"),
        ] {
            assert_eq!(&*scrubber().text(text), expected);
        }
        let harmless = "a/b -o /dev/null https://llvm.org/docs/x.h 1 / 2 and/or";
        assert_eq!(&*scrubber().text(harmless), harmless);
    }

    #[test]
    fn a_name_that_is_a_word_of_llvm_goes_only_from_paths_and_data() {
        let mut scrubber = Scrubber::new(None, Some("max".into()));
        scrubber.learn(b"/home/phi /home/sink /home/jdoe");
        scrubber.allow("-a-max sink /src/jdoe");
        let llvms = "-bits-max=4 -jdoe-mode -passes=sink %a = phi @llvm.jdoe.f32 \"max-size\"";
        assert_eq!(&*scrubber.text(llvms), llvms);
        assert_eq!(
            &*scrubber.text("/srv/max max.c max@host jdoe-pc"),
            "xxx xxx.c xxx@host xxxx-pc"
        );
        assert_eq!(scrubber.data(b"by max"), b"by xxx");
    }

    #[test]
    fn words_lose_relative_paths_too() {
        let words = ["-I../my lib/inc", "--sysroot=/net/my home", "a b/c.c", "/dev/null", "-O2"];
        let expected = ["-Iinc", "--sysroot=.", "c.c", "/dev/null", "-O2"];
        assert_eq!(words.map(|word| scrubber().word(word).0), expected);
    }

    #[test]
    fn only_the_owners_folders_can_be_restored() {
        let scrubber = scrubber();
        assert_eq!(scrubber.with_variables("/net/my home/b/jdoe/opt", ""), "${HOME}/b/${USER}/opt");
        assert!(scrubber.can_restore("/scratch/jdoe/opt"));
        assert!(!scrubber.can_restore("/home/other/opt"));
    }
}
