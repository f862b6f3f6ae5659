//! `run.sh`.

use std::path::{Path, PathBuf};

use interestingness::{Invocation, Toolchain, quote};

use super::Scrubber;
use super::llvm_bin::is_llvm_tool;
use super::scrub::Scrubbed;

const HEAD: &str = r#"#!/bin/sh
# Exits 0 if the bug shows, 1 if it does not, and 2 if the compiler is missing.
# To try another build: LLVM_BIN=path/to/bin ./run.sh

first_of() {
  for name; do command -v "$name" && return; done
  echo "run.sh: found none of: $*. Set LLVM_BIN to a folder of LLVM's tools." >&2
  return 2
}

if [ -n "${LLVM_BIN:-}" ]; then
  LLVM_BIN=$(CDPATH= cd -- "$LLVM_BIN" && pwd) || exit 2
  PATH=$LLVM_BIN:$PATH
fi
cd -- "$(dirname -- "$(readlink -f -- "$0")")" || exit 2
: "${USER:=$(id -un)}"
ulimit -c 0
"#;

pub const OWN_FOLDER: &str = r#"work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
trap 'exit 2' HUP INT TERM
export TMPDIR="$work" LLVM_DISABLE_SYMBOLIZATION=1
"#;

const TAIL: &str = r#"echo "run.sh: the bug does not show" >&2
exit 1
"#;

/// A bug's part of the script.
pub struct Script {
    /// Lines that make the command the script's own arguments. They exit 2 if something is missing.
    pub set_up: String,
    /// The body of a function that is given those, and succeeds if the bug shows.
    pub check: String,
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

impl Script {
    /// A bug that shows only sometimes gets several `tries`.
    pub fn text(&self, tries: usize) -> String {
        let (set_up, check) = (&self.set_up, self.check.replace('\n', "\n  "));
        let mut script = format!(
            "{HEAD}{set_up}\nshows_bug() {{\n  {check}\n}}\n\nshows_bug \"$@\" && exit 0\n"
        );
        if tries > 1 {
            script += &format!(
                "# The bug comes and goes. If it is a use after free, spoiling freed memory helps.\n\
             export GLIBC_TUNABLES=glibc.malloc.tcache_count=0\n\
             for byte in $(seq 2 {tries}); do\n  \
               export MALLOC_PERTURB_=$((byte * 37 % 255))\n  \
               shows_bug \"$@\" && exit 0\n\
             done\n"
            );
        }
        script + TAIL
    }
}

pub struct Shell<'a> {
    pub scrubber: &'a Scrubber,
}

impl Shell<'_> {
    /// Lines that make the command the script's own arguments.
    pub fn command(
        &self,
        program: &Program,
        arguments: &[String],
        module: &str,
        major: Option<u32>,
    ) -> String {
        let all = arguments.join(" ");
        match program {
            Program::Attached(name) => format!("set -- {} {all}\n", literal(&format!("./{name}"))),
            Program::Installed { name, path } => {
                let (is_llvm, name) = (is_llvm_tool(name), self.word(name));
                let versioned = major.filter(|_| is_llvm).map(|major| format!("{name}-{major}"));
                let usual = [self.path(path), versioned, Some(name.clone())];
                let usual = usual.into_iter().flatten().collect::<Vec<_>>().join(" ");
                // With LLVM_BIN set, quietly running another LLVM would mislead.
                let others = if is_llvm { String::new() } else { format!(" {usual}") };
                format!(
                    "if [ -n \"${{LLVM_BIN:-}}\" ]; then\n  \
                       tool=$(first_of \"$LLVM_BIN\"/{name}{others}) || exit 2\n\
                     else\n  \
                       tool=$(first_of {usual}) || exit 2\n\
                     fi\n\
                     set -- \"$tool\" {all}\n"
                )
            }
            Program::Library { name, toolchain } => {
                let own = std::env::current_exe().unwrap_or_default().with_file_name("bisect-pass");
                let own = self.path(&own).unwrap_or_default();
                let llvm = self.path(toolchain.root()).unwrap_or_else(|| "rustc".into());
                let fallback =
                    if toolchain.is_rustc() { "\n  [ -e \"$llvm\" ] || llvm=rustc" } else { "" };
                format!(
                    "if [ -n \"${{LLVM_BIN:-}}\" ]; then\n  \
                       tool=$(first_of \"$LLVM_BIN\"/{name}) || exit 2\n  \
                       set -- \"$tool\"\n\
                     else\n  \
                       # This LLVM ships no {name}, so llwhittle runs the command in its library.\n  \
                       tool=$(first_of bisect-pass {own}) || exit 2\n  \
                       llvm={llvm}{fallback}\n  \
                       set -- \"$tool\" --replay --llvm \"$llvm\" {module} -- {name}\n\
                     fi\n\
                     set -- \"$@\" {all}\n"
                )
            }
        }
    }

    fn path(&self, path: &Path) -> Option<String> {
        let path = path.to_str().filter(|path| self.scrubber.can_restore(path))?;
        Some(self.word(path))
    }

    pub fn word(&self, word: &str) -> String {
        if !self.scrubber.can_restore(word) {
            return literal(&self.scrubber.text(word));
        }
        if self.scrubber.with_variables(word, "") == word {
            return literal(word);
        }
        let quoted = format!("'{}'", word.replace('\'', r"'\''"));
        let spelled = self.scrubber.with_variables(&quoted, "'\"");
        spelled.strip_prefix("''").unwrap_or(&spelled).to_owned()
    }
}

/// One word that is not the first of its command.
pub fn literal(word: &str) -> String {
    quote(&["_", word])["_ ".len()..].to_owned()
}

/// An opt or llc command that has no files, as anyone can run it.
pub fn plain_words(flags: &Invocation, scrubber: &Scrubber) -> Vec<Scrubbed> {
    let words = flags.llvm_flags().into_iter().map(|flag| scrubber.word(&flag));
    [scrubber.word(&flags.plain_name())].into_iter().chain(words).collect()
}

#[cfg(test)]
mod tests {
    use super::super::scrub::tests::scrubber;
    use super::*;

    #[test]
    fn a_shell_gets_the_owners_words_back() {
        let words = ["/net/my home/it's/$(x)/opt", "-a=/scratch/jdoe/`x`", "-passes=default<O3>"];
        let scrubber = scrubber();
        let spelled = words.map(|word| Shell { scrubber: &scrubber }.word(word)).join(" ");
        assert!(!spelled.contains("jdoe") && !spelled.contains("my home"), "{spelled}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("printf '%s|' {spelled}")]);
        let printed = shell.envs([("HOME", "/net/my home"), ("USER", "jdoe")]).output().unwrap();
        assert_eq!(String::from_utf8(printed.stdout).unwrap(), words.join("|") + "|");
    }
}
