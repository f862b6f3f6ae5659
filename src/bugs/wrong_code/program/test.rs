//! A test of the project: what it runs, which of the build's files it loads, and what is compared.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use interestingness::{Command, Run, TestLog, TestProcess, View};
use regex::bytes::Regex;

use super::relinker::Relinker;
use super::view::{is_in_tree, view};
use crate::trouble::Result;

/// Runs the test, and prints a file in place of its own output.
const PRINTING_FILE: &str =
    r#"file=$1; shift; "$@" >/dev/null; status=$?; cat "$file"; exit $status"#;

#[derive(Clone)]
pub struct ProjectTest {
    pub command: Command,
    /// Each program and library of the build that it loads, with the link that made it.
    pub products: BTreeMap<PathBuf, usize>,
    pub view: View,
    pub compared: Compared,
}

#[derive(Clone, PartialEq)]
pub enum Compared {
    /// The exit status alone, once that is seen to differ.
    Ending,
    /// The exit status and stdout.
    Output,
    /// The exit status and a file that it writes.
    File(PathBuf),
}

impl ProjectTest {
    pub fn new(relinker: &Relinker, command: Command) -> Result<Self> {
        let view = view(&relinker.cx, &relinker.built, std::iter::empty(), None)?;
        Ok(Self { command, products: BTreeMap::new(), view, compared: Compared::Output })
    }

    /// With the products that `processes` have loaded too.
    pub fn loading<'a>(
        &self,
        relinker: &Relinker,
        processes: impl Iterator<Item = &'a TestProcess>,
        log: &TestLog,
    ) -> Result<Self> {
        let mut loaded: BTreeSet<_> = processes.flat_map(|it| &it.loaded).map(|it| &**it).collect();
        // What the test writes and then runs may be a copy of any product.
        if loaded.iter().any(|it| is_made_by_test(it, log)) {
            loaded.extend(relinker.built.links.iter().map(|it| &*it.product.path));
        }
        self.with_files(relinker, loaded)
    }

    pub fn with_files<'a>(
        &self,
        relinker: &Relinker,
        files: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self> {
        let mut products = self.products.clone();
        for file in files {
            let Some(link) = relinker.link_of(file) else { continue };
            // cargo puts its own file back in place of any other name for it.
            let first = &*relinker.built.links[link].product.path;
            let is_same =
                |it: &&Path| is_in_tree(it, &relinker.cx) && relinker.link_of(it) == Some(link);
            products.extend([file, first].into_iter().filter(is_same).map(|it| (it.into(), link)));
        }
        let places = products.keys().chain(self.products.keys()).map(|it| &**it);
        let view = view(&relinker.cx, &relinker.built, places, Some(&self.view))?;
        Ok(Self { products, view, ..self.clone() })
    }

    pub fn comparing(&self, compared: Compared) -> Self {
        Self { compared, ..self.clone() }
    }

    pub fn links(&self) -> BTreeSet<usize> {
        self.products.values().copied().collect()
    }

    pub fn runs_a_product(&self, process: &TestProcess) -> bool {
        process.loaded.iter().any(|it| self.products.contains_key(it))
    }

    /// What is run in the view.
    pub fn whole_command(&self) -> Command {
        let mut command = self.command.clone();
        if let Compared::File(path) = &self.compared {
            let start = ["sh", "-c", PRINTING_FILE, "sh"].map(Into::into);
            command.argv.splice(..0, start.into_iter().chain([path.into()]));
        }
        command
    }

    /// The run, with only what is compared.
    pub fn seen(&self, run: Run) -> Run {
        match self.compared {
            Compared::Ending => Run { stdout: Vec::new(), truncated: false, ..run },
            _ => Run { stdout: steady(&run.stdout), stderr: steady(&run.stderr), ..run },
        }
    }
}

pub fn is_made_by_test(loaded: &Path, log: &TestLog) -> bool {
    !loaded.exists() || log.written.contains_key(loaded)
}

/// The lines of ctest, meson, cargo, GoogleTest and pytest lose their times and their order.
fn steady(output: &[u8]) -> Vec<u8> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let of_harness = concat!(
            r"^ *\d+/\d+ Test +#\d+: .* sec$|^ +Start +\d+: |^Total Test time \(real\) | sec\*proc \(",
            r"|^ *\d+/\d+ .*  (OK|SKIP|FAIL|EXPECTEDFAIL) +\d+\.\d\ds",
            r"|^test .* \.\.\. (ok|ignored|FAILED)$|^test result: (ok|FAILED)\. |^ +Finished .* target\(s\) in ",
            r"|^all doctests ran in |^\[( +OK |  FAILED  |={10}|-{10})\] .*\(\d+ ms( total)?\)$",
            r"|^(=+ )?\d+ passed.* in \d+\.\d\ds( =+)?$|^Ran \d+ tests? in \d+\.\d{3}s$",
        );
        let varying = r"^ *\d+/\d+| *[\d.]+ ?(s|sec|ms)\b";
        [of_harness, varying].map(|it| Regex::new(it).expect("the pattern is valid"))
    });
    let [of_harness, varying] = &*PATTERNS;
    let (mut rest, mut harness) = (Vec::new(), Vec::new());
    for line in output.lines_with_terminator() {
        match of_harness.is_match(line.trim_ascii_end()) {
            true => harness.push(varying.replace_all(line, &b""[..])),
            false => rest.extend_from_slice(line),
        }
    }
    harness.sort();
    [rest, harness.concat()].concat()
}

#[cfg(test)]
mod tests {
    use super::steady;

    #[test]
    fn only_a_harness_loses_its_times_and_its_order() {
        let same = |a: &str, b: &str| steady(a.as_bytes()) == steady(b.as_bytes());
        assert!(same(
            "1/2 Test #1: a ...   Passed    0.00 sec\n2/2 Test #2: b ...   Passed   10.01 sec\n",
            "1/2 Test #2: b ...   Passed    0.30 sec\n2/2 Test #1: a ...   Passed    0.01 sec\n"
        ));
        assert!(same(
            "test result: ok. finished in 0.00s\n",
            "test result: ok. finished in 1.20s\n"
        ));
        assert!(!same("test a ... ok\n", "test a ... FAILED\n"));
        assert!(!same("the fall takes 1.50s\n", "the fall takes 1.25s\n"));
        assert!(!same("1/1 speaking time: 0 s\n", "1/1 speaking time: 3 s\n"));
        assert!(!same("1\n2\n", "2\n1\n"));
    }
}
