//! Which part of `src` may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BASE: &str = "trouble files parallel bisection";
const SHARED: &str = "trouble files parallel bisection report case";

/// Each part may also use itself. A kind of bug is a part of its own.
fn may_use(part: &str) -> Vec<&'static str> {
    let lists: &[&str] = match part {
        "trouble" => &[],
        "files" | "parallel" | "bisection" => &["trouble parallel"],
        "report" => &[BASE],
        "case" => &[BASE, "report"],
        "frontends" | "steps" => &[SHARED],
        // A slow compile is a hang with another limit.
        "bugs/slower" => &[SHARED, "bugs/crash"],
        // So is a failure on MLIR, with another verifier.
        "bugs/mlir" => &[SHARED, "bugs/crash"],
        bug if bug.starts_with("bugs/") => &[SHARED],
        other => panic!("say here what src/{other} may use"),
    };
    lists.iter().flat_map(|it| it.split(' ')).collect()
}

fn part_of(module: &[String]) -> String {
    module[..module.len().min(if module[0] == "bugs" { 2 } else { 1 })].join("/")
}

/// Each module beneath `folder`, with the paths from the crate's root that its code names.
fn modules(folder: &str) -> BTreeMap<Vec<String>, BTreeSet<Vec<String>>> {
    let root = Path::new(ROOT).join(folder);
    let named = Regex::new(r"\b(crate|super(?:::super)*)::((?:[a-z_0-9]+(?:::)?)+)").unwrap();
    let files = WalkDir::new(&root).into_iter().map(|it| it.unwrap().into_path());
    let is_code = |it: &PathBuf| it.extension() == Some("rs".as_ref()) && !it.ends_with("tests.rs");
    let module = |file: PathBuf| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let path = path.iter().map(|it| it.to_string_lossy().into_owned());
        let own: Vec<_> = path.filter(|it| it != "mod").collect();
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        assert!(!code.contains("crate::{") || folder != "src", "{file:?}: name each module apart");
        let resolved = named.captures_iter(&code).map(|it| {
            let kept =
                if &it[1] == "crate" { 0 } else { own.len() - it[1].matches("super").count() };
            own[..kept]
                .iter()
                .cloned()
                .chain(it[2].split_terminator("::").map(Into::into))
                .collect()
        });
        let used = resolved.collect();
        (own, used)
    };
    files.filter(is_code).map(module).collect()
}

#[test]
fn each_part_uses_only_those_beneath_it() {
    let (modules, mut faults) = (modules("src"), Vec::new());
    assert!(modules.len() > 100);
    for (module, used) in &modules {
        let part = part_of(module);
        if ["lib", "bin", "programs", "bugs"].contains(&&*part) {
            continue;
        }
        let others = used.iter().map(|it| part_of(it)).filter(|it| *it != part);
        let barred = others.filter(|it| !may_use(&part).contains(&&**it));
        faults.extend(barred.map(|it| format!("{} uses {it}", module.join("::"))));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn only_the_programs_know_the_terminal_and_the_command_line() {
    let terminal =
        Regex::new(r"\b(clap::|indicatif::Progress|e?println!|process::exit|downcast)").unwrap();
    for file in WalkDir::new(Path::new(ROOT).join("src")).into_iter().map(Result::unwrap) {
        let path = file.path();
        if path.is_file() && !path.components().any(|it| it.as_os_str() == "programs") {
            assert_eq!(terminal.find(&std::fs::read_to_string(path).unwrap()), None, "{path:?}");
        }
    }
}

#[test]
fn modules_that_are_used_from_above_do_not_import_their_users() {
    for (folder, user, used) in [
        ("interestingness/src", "worker", "llvm"),
        ("src", "bugs::wrong_code::replay", "bugs::wrong_code::guided"),
        ("src", "bugs::wrong_code::replay", "bugs::wrong_code::miscompile"),
        ("src", "bugs::wrong_code::guided", "bugs::wrong_code::miscompile"),
        ("interpreter/src", "machine::exception", "machine::library"),
    ] {
        let all = modules(folder);
        let users: Vec<_> = all.iter().filter(|it| it.0.join("::").starts_with(user)).collect();
        assert!(!users.is_empty(), "there is no {user}");
        for path in users.into_iter().flat_map(|it| it.1) {
            assert!(!path.join("::").starts_with(used), "{user} uses {used}");
        }
    }
}
