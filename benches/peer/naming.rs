//! The two ways to name a case's bug: flags for `reduce`, and a script for either tool.

use std::ffi::OsString;

use crate::common::{Case, llvm_tool};

/// A candidate that a script runs may have an endless loop.
const RUN: &str = "timeout 1";

pub fn flags(case: &Case) -> Vec<OsString> {
    let text = |key: &str| case.spec[key].as_str().unwrap();
    let flags = match text("kind") {
        "wrong-code" => vec!["--wrong-code".into()],
        "worse-code" => vec![
            format!("--worse-than={}", case.spec["better"]),
            format!("--measure={}", text("flag")),
            format!("--function={}", text("function")),
        ],
        _ => Vec::from_iter(case.spec["timeout"].as_u64().map(|it| format!("--timeout={it}"))),
    };
    flags.into_iter().chain(["--".into()]).map(OsString::from).chain(case.command()).collect()
}

/// What a user of llvm-reduce would write.
pub fn script(case: &Case) -> String {
    let timeout = case.spec["timeout"].as_u64().unwrap_or(30);
    let run = format!("timeout {timeout} {} \"$1\"", command_on(case, case.llvm));
    match (case.spec["kind"].as_str(), case.spec["match"].as_str()) {
        (Some("wrong-code"), _) => compares_runs(case),
        (Some("worse-code"), _) => compares_counts(case),
        (_, Some(pattern)) => format!("{run} 2>&1 | grep -qE -e {}", quote(pattern)),
        (_, None) => format!("{run} >/dev/null 2>&1\n[ $? = 124 ]"),
    }
}

/// It has no guard against undefined behaviour, for which there is no stock tool.
fn compares_runs(case: &Case) -> String {
    // A backend's bug may show at -O0 too.
    let is_opt = case.spec["command"][0] == "opt";
    let good = case.spec["good"][0].as_u64().filter(|_| !is_opt).map_or(case.llvm, |it| it as u32);
    let lli = format!("{RUN} {}", llvm_tool(good, "lli").display());
    let command = command_on(case, case.llvm);
    let compiled = match is_opt {
        true => format!("{{ {command} \"$1\" -o - | {lli} -O0; }}"),
        false => format!(
            "{{ {command} -relocation-model=pic \"$1\" -o - | cc -x assembler - -o $$ && {RUN} ./$$; }}"
        ),
    };
    format!(
        "before=$({lli} -O0 \"$1\" 2>/dev/null) || exit 1\n\
         after=$({compiled} 2>/dev/null) || exit 0\n[ \"$before\" != \"$after\" ]"
    )
}

/// A third of the gap must stay, as under `reduce`.
fn compares_counts(case: &Case) -> String {
    let [function, pattern] = ["function", "count"].map(|it| case.spec[it].as_str().unwrap());
    let [better, before, after] =
        ["better", "before", "after"].map(|it| case.spec[it].as_i64().unwrap());
    let count = format!(
        "$in = 0 if /^}}|-- Begin function/; $in = 1 if /^(?:define .*\\@)?{function}[:(]/; \
         $n = defined $1 ? $1 : $n + 1 if $in && /{}/; END {{ print $n + 0 }}",
        pattern.replace('@', "\\@")
    );
    let text = if case.spec["command"][0] == "opt" { "-S" } else { "" };
    let count_on = |name, llvm| {
        let compile = format!("{} {text} \"$1\" -o - 2>/dev/null", command_on(case, llvm));
        let count = format!("printf '%s\\n' \"$code\" | perl -ne {}", quote(&count));
        format!("code=$({compile}) || exit 1\n{name}=$({count})\n")
    };
    let gap = after - before;
    count_on("before", better as u32)
        + &count_on("after", case.llvm)
        + &format!("[ $(((after - before) * 3 / {gap})) -ge 1 ]")
}

fn command_on(case: &Case, llvm: u32) -> String {
    let on_it = Case { llvm, ..case.clone() };
    Vec::from_iter(on_it.command().iter().map(|it| quote(&it.to_string_lossy()))).join(" ")
}

pub fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap().into_owned()
}
