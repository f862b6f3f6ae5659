//! Holds the README and each page under `docs/` to what the programs do.
//!
//! An `sh` block is run. A `text` block straight after it must be among the lines that it printed,
//! and one after "`FILE` then holds:" among those of that file. Links and flags must exist.

mod common;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use common::{Expect, Folder, built};
use libtest_mimic::{Arguments, Trial};
use regex::Regex;

/// The README's `cargo run --release --bin NAME -- …` stands for the program just built.
const CARGO: &str = r#"cargo() { name=$4; shift 5; "$name" "$@"; }"#;

fn main() {
    let files = walkdir::WalkDir::new("docs").into_iter().map(|it| it.unwrap().into_path());
    let manual = files.filter(|it| it.is_file());
    let trials = manual.chain([PathBuf::from("README.md")]).map(|page| {
        Trial::test(page.display().to_string(), move || {
            let text = fs::read_to_string(&page)?;
            check_links(&page, &text);
            check_flags(&text);
            run_blocks(&text);
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn run_blocks(page: &str) {
    let folder = Folder::new();
    let sources = ["examples", "tests"].map(|name| fs::canonicalize(name).unwrap());
    folder.line("cp -r").args(sources).arg(".").exits(0);
    let path = format!("{}:{}", built().display(), env::var("PATH").unwrap());
    let blocks = r"(?s)```sh\n(.*?)```\n(?:\n(?:`(\S+)` then holds:\n\n)?```text\n(.*?)```)?";
    for block in Regex::new(blocks).unwrap().captures_iter(page) {
        let mut shell = folder.argv(&["sh", "-ec", &format!("{CARGO}\n{}", &block[1])]);
        let printed = shell.env("PATH", &path).env_remove("LLVM_DISABLE_SYMBOLIZATION").text();
        let actual = block.get(2).map_or(printed, |file| folder.read(file.as_str()));
        let mut lines = actual.lines().map(steady);
        for shown in block.get(3).into_iter().flat_map(|shown| shown.as_str().lines()) {
            let wanted = steady(shown);
            assert!(
                lines.any(|line| line == wanted),
                "{}shows `{shown}`, but:\n{actual}",
                &block[1]
            );
        }
    }
}

/// A line without what differs between machines: patch releases, where a program on `PATH` is,
/// and the width of columns.
fn steady(line: &str) -> String {
    static PATCH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(\d+)\.\d+\.\d+\b").unwrap());
    let line = line.replace("/usr/bin/", "").replace(&format!("{}/", built().display()), "");
    PATCH.replace_all(&line, "$1").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn check_links(page: &Path, text: &str) {
    for link in Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap().captures_iter(text) {
        let target = if link[1].is_empty() { page.into() } else { page.with_file_name(&link[1]) };
        assert!(target.exists(), "{} does not exist", &link[1]);
        let Some(wanted) = link.get(2) else { continue };
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
        };
        let target = fs::read_to_string(target).unwrap();
        let mut headings = target.lines().filter(|line| line.starts_with('#'));
        assert!(headings.any(|it| anchor(it) == wanted.as_str()), "no heading for {}", &link[0]);
    }
}

/// For the commands that cannot be run here: those in tables, sentences and `console` blocks.
fn check_flags(text: &str) {
    let text = text.replace("\\\n", " ");
    for mut program in llwhittle::programs::command_lines() {
        program.build();
        let commands =
            Regex::new(&format!(r"(?:`|\n\$ ){} ([^`\n]*)", program.get_name())).unwrap();
        for command in commands.captures_iter(&text) {
            let words = shlex::split(&command[1]).unwrap_or_default();
            for word in words.iter().take_while(|word| *word != "--") {
                let Some(flag) = word.strip_prefix("--") else { continue };
                let flag = flag.split('=').next();
                let is_known = program.get_arguments().any(|argument| argument.get_long() == flag);
                assert!(is_known, "{} has no {word}", program.get_name());
            }
        }
    }
}
