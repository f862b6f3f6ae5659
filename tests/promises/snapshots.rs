//! All that `repro` says about one real bug of each kind. `SNAPSHOTS=overwrite` records it anew.

use std::path::Path;

use regex::Regex;
use serde_json::Value;
use snapbox::{Data, assert_data_eq};

use crate::common::{Expect, Folder};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/promises");
/// No machine that runs the tests lacks it, and it has none of these bugs.
const GOOD: &str = "22";

/// What depends on the machine, its load, or the patch release of an LLVM.
const UNSTEADY: [(&str, &str); 12] = [
    (r"Debian (LLVM|clang) version (\d+)\.\d+\.\d+( \([^)]*\))?", "Debian $1 version $2"),
    (r"\b(\d+)\.\d\.\d+\b", "$1"),
    (r"0x[0-9a-f]{8,}\b", "[address]"),
    (r"\d+(\.\d+)? s (of CPU, against|on LLVM)", "[time] $2"),
    (r"\(\d+ bytes\)", "([size])"),
    (r"(?m)(^#\d+ .*\n)+", "[backtrace]\n"),
    (r"<details>\n<summary>Backtrace</summary>\n\n(.*\n.*\n.*\n)\n</details>\n", "$1"),
    (r"(?m)^(How the time grows|Stopped runs were).*\n\n", ""),
    (r"(?m)^- \*\*Neither good nor bad:\*\*\n(  - .*\n)+", ""),
    (r"(?m) && return\n  # As another bad version says it:\n(    ?\S.*\n)+", "\n"),
    (r"(-k 1 |running after )\d+\.\d+", "$1[time]"),
    (r"(?m)^(- \*\*(Bad|Good) versions:\*\*) .*", "$1 [versions]"),
];

fn folder_with(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for file in files {
        let name = Path::new(file).file_name().unwrap();
        folder.write(file, std::fs::read(Path::new(HERE).join("bugs").join(name)).unwrap());
    }
    folder
}

/// `bad` is the major version that has the bug.
fn check(name: &str, folder: &Folder, bad: &str, words: &str) {
    let printed = folder.line(&format!("repro --json -j1 -o bug {words}")).json();
    assert_eq!(printed, folder.read("bug/report.json").parse::<Value>().unwrap());
    compare(name, &report(folder, "bug", bad));
}

fn report(folder: &Folder, name: &str, bad: &str) -> String {
    let read = |file| folder.read(&format!("{name}/{file}"));
    let mut json: Value = read("report.json").parse().unwrap();
    for pointer in ["/tests", "/seconds", "/hashes", "/backtrace", "/before/bytes", "/after/bytes"]
    {
        *json.pointer_mut(pointer).expect(pointer) = "[varies]".into();
    }
    let installed = Regex::new(&format!(r"^({bad}|{GOOD})\.[.\d]+$")).unwrap();
    let versions = json["versions"].as_array_mut().unwrap();
    versions.retain(|it| installed.is_match(it["version"].as_str().unwrap()));
    versions.dedup_by_key(|it| it["version"].as_str().unwrap()[..2].to_owned());
    let sampled = Regex::new("^(How the time grows|Stopped runs were)").unwrap();
    json["notes"].as_array_mut().unwrap().retain(|it| !sampled.is_match(it.as_str().unwrap()));
    let (markdown, script) = (read("report.md"), read("run.sh"));
    format!("==== report.json\n{json:#}\n==== report.md\n{markdown}==== run.sh\n{script}")
}

fn compare(name: &str, text: &str) {
    let steady = UNSTEADY.iter().fold(text.to_owned(), |text, (pattern, with)| {
        Regex::new(pattern).unwrap().replace_all(&text, *with).into_owned()
    });
    let path = Path::new(HERE).join("snapshots").join(name).with_extension("txt");
    // Without `raw`, snapbox rewrites backslashes and expands wildcards.
    assert_data_eq!(steady, Data::read_from(&path, None).raw());
}

#[test]
fn a_crash() {
    check("crash", &folder_with(&["canonical.c"]), "19", "-- clang-19 -O2 -c canonical.c");
}

// How far a hang or a slow compile is reduced depends on the machine, so these two are not.

#[test]
fn a_hang() {
    let words = "--max-time 1ms --timeout 0.5 port.ll -- opt-19 -O2 -disable-output";
    check("hang", &folder_with(&["port.ll"]), "19", words);
}

#[test]
fn a_slow_compile() {
    let words = "--max-time 1ms --slower-than 22 widths.ll -- llc-19 -o /dev/null";
    check("slow", &folder_with(&["widths.ll"]), "19", words);
}

#[test]
fn wrong_code_from_opt() {
    check("wrong-opt", &folder_with(&["ramp.ll"]), "19", "--wrong-code ramp.ll -- opt-19 -O2");
}

#[test]
fn wrong_code_from_a_backend() {
    check("wrong-llc", &folder_with(&["swap.ll"]), "14", "--wrong-code swap.ll -- llc-14 -O2");
}

#[test]
fn a_whole_program() {
    let folder = folder_with(&["ramp.c"]);
    folder.write("Makefile", "CC = clang-19\nCFLAGS = -O2\nramp: ramp.o\n");
    check("program", &folder, "19", "--wrong-code --program ramp -- make");
}

#[test]
fn a_folder() {
    let folder = folder_with(&["in/canonical.ll", "in/again/canonical.ll", "in/port.ll"]);
    folder.write("in/notes.txt", "not IR");
    let mut index = folder.line("repro --json -j1 -o bugs in -- llc-19 -o /dev/null").json();
    let ending = ["conclusion", "reason"].map(|it| index.as_object_mut().unwrap().remove(it));
    assert_eq!(ending, [Some("found".into()), Some(Value::Null)]);
    assert_eq!(index, folder.read("bugs/index.json").parse::<Value>().unwrap());
    let group = report(&folder, index["groups"][0]["folder"].as_str().unwrap(), "19");
    let markdown = folder.read("bugs/index.md");
    compare("folder", &format!("==== index.json\n{index:#}\n==== index.md\n{markdown}{group}"));
}
