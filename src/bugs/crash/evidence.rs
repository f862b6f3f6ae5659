//! A failing compile's part of run.sh, test.ll and report.md.

use std::path::Path;

use interestingness::{Invocation, Kind, PLACEHOLDER, Test, Toolchain};

use super::Crash;
use super::portable::{Portable, Word};
use super::symptom::{Marks, Symptom};
use crate::case::Publishing;
use crate::files::read;
use crate::report::{
    Evidence, LIT_FILE, LIT_FOLDER, LitTest, OWN_FOLDER, Printed, Script, Scrubber, Shell, Shown,
    lit_word, literal, replacing_tools_in,
};
use crate::trouble::Result;

pub fn evidence(crash: &Crash, publishing: &Publishing) -> Result<Evidence> {
    let (subject, Publishing { scrubber, name, module, .. }) = (&crash.subject, *publishing);
    let (test, portable) = (&subject.case.test, Portable::of(subject, scrubber));
    let symptom = Symptom::of(subject, publishing.other_runs, crash.cx.memory_limit, scrubber);
    let symptom = if publishing.is_tested { symptom } else { symptom.loosened() };
    let program = if let Test::Command(command) = test { Some(command.program()) } else { None };
    let hidden = program.filter(|it| !scrubber.can_restore(&it.to_string_lossy()));
    let (mut files, mut notes) = (Vec::new(), Vec::new());
    if let Test::InProcess(..) = test {
        notes
            .push("This LLVM has no opt or llc, so the command was run inside its library.".into());
    }
    // While its headers are there, the source is far from reduced and dear to check.
    let is_checked = crash.is_on_source() && source::split_headers(module).is_none();
    let validity = is_checked.then(|| crash.validity()).transpose()?;
    notes.extend(validity.map(ToString::to_string));
    notes.extend(is_checked.then(|| super::source::asked_for(test, module)).flatten());
    if is_checked && source::has_includes(module) {
        notes.push("The failure goes away once the headers are written into the source.".into());
    }
    for (name, path) in &portable.attachments {
        let bytes = String::from_utf8(read(path)?).map(|it| scrubber.attachment(&it).into_bytes());
        notes.extend(
            bytes
                .is_err()
                .then(|| format!("{name} is a copy of a binary file, with any paths in it.")),
        );
        files.push((name.clone(), bytes.unwrap_or_else(|binary| binary.into_bytes())));
    }
    // Where the compile succeeds, only the user's own test knows what is wrong with it.
    let can_check = |_: &Invocation| {
        test.format_of(module).is_llvm()
            && !subject.first.run.success()
            && !matches!(symptom, Symptom::Succeeds | Symptom::Exhausts { .. })
            && portable.attachments.is_empty()
    };
    let major = subject.case.toolchain.as_ref().and_then(Toolchain::major);
    Ok(Evidence {
        oracle: test.name(),
        command: portable.words(name, "./", scrubber),
        shown: Shown {
            timeout: (subject.failure.kind == Kind::Hang)
                .then_some(subject.limits.timeout.as_secs_f64()),
            printed: Printed::of(&subject.first.run, scrubber),
            fields: validity
                .map_or_else(Default::default, |it| scrubber.field("valid", it.is_valid().into())),
            ..Shown::default()
        },
        script: script(&portable, name, major, &symptom, scrubber),
        lit: lit_test(&portable, &symptom, scrubber),
        checked_by: test.invocation().filter(can_check),
        files,
        notes: notes.iter().map(|note| scrubber.text(note)).collect(),
        hidden_bin: hidden.and_then(Path::parent).map(Into::into),
    })
}

fn lit_test(portable: &Portable, symptom: &Symptom, scrubber: &Scrubber) -> Option<LitTest> {
    let words = portable.words(LIT_FILE, LIT_FOLDER, scrubber);
    let command = words.iter().map(|it| lit_word(it)).collect::<Vec<_>>().join(" ");
    let timed = |seconds: f64| format!("timeout {seconds} {command}");
    let run = match symptom {
        Symptom::Succeeds => format!("not {command}"),
        Symptom::Matches(pattern) => {
            format!("{command} 2>&1 | not grep {} -e {}", grep_flags(pattern), lit_word(pattern))
        }
        Symptom::Hangs(limit) | Symptom::Sleeps(limit) => timed(limit.as_secs_f64()),
        Symptom::Exhausts { after, .. } => timed(after.as_secs_f64().ceil()),
        Symptom::Fails(_) => command.clone(),
    };
    (!run.contains(['\n', '\r'])).then(|| LitTest { runs: vec![run], checks: Vec::new() })
}

/// `major` is the LLVM's version.
fn script(
    portable: &Portable,
    module: &str,
    major: Option<u32>,
    symptom: &Symptom,
    scrubber: &Scrubber,
) -> Script {
    let shell = Shell { scrubber };
    // As in `reduce`, a test that is not a plain compiler gets a full path to a copy of its own.
    let gets_copy = !portable.is_plain_compiler();
    let argument = |word: &Word| match word {
        Word::Text(text) if gets_copy => {
            let piece =
                |piece: &str| if piece.is_empty() { String::new() } else { shell.word(piece) };
            let pieces: Vec<_> = text.split(PLACEHOLDER).map(piece).collect();
            if text.is_empty() { "''".into() } else { pieces.join(&format!("\"$work\"/{module}")) }
        }
        Word::Text(text) => shell.word(&text.replace(PLACEHOLDER, module)),
        Word::File { flag, name } => literal(&format!("{flag}./{name}")),
    };
    let spelled = |words: &[Word]| words.iter().map(argument).collect::<Vec<_>>();
    let mut set_up = format!("{}\n", if gets_copy { OWN_FOLDER } else { "" });
    set_up.extend(portable.env.iter().map(|setting| format!("export {}\n", shell.word(setting))));
    set_up.extend(gets_copy.then(|| replacing_tools_in(&portable.shell_text())));
    set_up += &shell.command(&portable.program, &spelled(&portable.arguments), module, major);
    if !portable.wrappers.is_empty() {
        set_up += &format!("set -- {} \"$@\"\n", spelled(&portable.wrappers).join(" "));
    }
    let copy =
        if gets_copy { format!("cp -f {module} \"$work\" || exit 2\n") } else { String::new() };
    Script { set_up, check: copy + &check(symptom) }
}

/// The body of a function that runs its arguments, and succeeds if they show the bug.
fn check(symptom: &Symptom) -> String {
    let capture = |limit: &str, streams: &str| {
        format!("output=$({limit}\"$@\" {streams})\nstatus=$?\nprintf '%s\\n' \"$output\" >&2\n")
    };
    let grep = |flags: &str, text: &str| {
        format!("printf '%s\\n' \"$output\" | grep {flags} -e {}", literal(text))
    };
    match symptom {
        Symptom::Succeeds => "\"$@\"".to_owned(),
        Symptom::Matches(pattern) => capture("", "2>&1") + &grep(grep_flags(pattern), pattern),
        Symptom::Hangs(limit) => {
            let seconds = limit.as_secs_f64();
            // ulimit takes whole seconds, and a driver hides how its child ended, so `times` judges.
            let (most, backstop) = ((seconds * 1.2).ceil(), (seconds * 20.0 + 30.0).ceil());
            format!(
                "# It counts CPU time, so a busy machine makes no hang.\n\
                 spent=$(ulimit -t {most}; timeout -k 1 {backstop} \"$@\" >/dev/null; echo $?; times)\n\
                 if echo $spent | tr ,ms '.  ' | LC_ALL=C awk '{{ exit ($6 + $8) * 60 + $7 + $9 < {seconds} }}'; then\n  \
                   echo \"run.sh: still running after {seconds} s of CPU time\" >&2\n  \
                   return\n\
                 fi\n\
                 case $spent in 124*) echo \"run.sh: it got too little CPU time to tell\" >&2; exit 2 ;; esac\n\
                 return 1"
            )
        }
        Symptom::Sleeps(limit) => {
            let seconds = limit.as_secs_f64();
            format!(
                "timeout -k 1 {seconds} \"$@\" >/dev/null\n\
                 case $? in 124 | 137) ;; *) return 1 ;; esac\n\
                 echo \"run.sh: still running after {seconds} s\" >&2"
            )
        }
        Symptom::Exhausts { bytes, .. } => {
            capture(&format!("ulimit -d {}; ", bytes >> 10), "2>&1 >/dev/null")
                + &grep("-aqE", "out of memory|bad_alloc|Allocation failed")
        }
        Symptom::Fails(ways) => {
            let way = |Marks { texts, status }: &Marks| {
                let ending = status.map_or("-ne 0".to_owned(), |status| format!("-eq {status}"));
                let mut conditions = vec![format!("[ $status {ending} ]")];
                conditions.extend(texts.iter().map(|text| grep("-aqF", text)));
                conditions.join(" &&\n  ")
            };
            let or = " && return\n# As another bad version says it:\n";
            capture("", "2>&1") + &ways.iter().map(way).collect::<Vec<_>>().join(or)
        }
    }
}

/// `--match` takes classes and groups that only Perl's syntax has.
fn grep_flags(pattern: &str) -> &'static str {
    let is_perl = ["\\d", "\\D", "\\p", "\\x", "\\t", "(?", "*?", "+?"];
    match is_perl.iter().any(|it| pattern.contains(it)) {
        // grep reads line by line unless it is told otherwise.
        _ if pattern.contains("(?s") || pattern.contains("\\n") => "-aqPz",
        true => "-aqP",
        false => "-aqE",
    }
}
