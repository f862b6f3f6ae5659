//! The opt or llc command in a lit test's `RUN:` lines.

use interestingness::{Command, PLACEHOLDER};

use super::Input;

/// The first opt or llc command that reads the file itself, with `{}` for the file and without
/// its redirections and output.
pub(super) fn first_command(input: &Input) -> Option<Command> {
    let mut joined = String::new();
    for line in input.bytes.split(|&byte| byte == b'\n') {
        let Some(comment) = line.trim_ascii().strip_prefix(b";").or(line.strip_prefix(b"#")) else {
            continue;
        };
        let comment = String::from_utf8_lossy(comment);
        let Some(text) = comment.trim_start_matches([';', ' ', '\t']).strip_prefix("RUN:") else {
            continue;
        };
        joined.push_str(text.trim_end().trim_end_matches('\\'));
        if text.trim_end().ends_with('\\') {
            continue;
        }
        if let Some(command) = parse(&std::mem::take(&mut joined)) {
            return Some(command);
        }
    }
    None
}

fn parse(line: &str) -> Option<Command> {
    let words = shlex::split(line)?;
    let mut stages = words.split(|word| ["|", "&&", "||", ";"].contains(&word.as_str()));
    let mut stage = stages.next()?;
    let is_piped = ["llvm-as", "cat"].contains(&stage.first()?.as_str());
    if is_piped {
        stage = stages.next()?;
    }
    let mut words = stage.iter().skip_while(|word| *word == "not" || *word == "--crash");
    let tool = words.next().filter(|tool| *tool == "opt" || *tool == "llc")?;
    let (mut argv, mut reads_file) = (vec![tool.as_str()], is_piped);
    while let Some(word) = words.next() {
        match word.as_str() {
            "%s" | "<%s" => reads_file = true,
            "-o" | ">" | ">>" | "2>" | "&>" => _ = words.next(),
            "<" | "-" | "-disable-output" | "--disable-output" => {}
            word if ["-o=", ">", "2>", "&>"].iter().any(|start| word.starts_with(start)) => {}
            // Other substitutions are lit's to make, and a stranger's file must not load code.
            word if word.contains('%')
                || word.trim_start_matches('-').starts_with("load")
                    && word.contains(['/', '.']) =>
            {
                return None;
            }
            "-load" | "--load" | "-load-pass-plugin" | "--load-pass-plugin" => return None,
            word => argv.push(word),
        }
    }
    argv.push(PLACEHOLDER);
    argv.extend(if tool == "opt" { &["-disable-output"][..] } else { &["-o", "/dev/null"] });
    reads_file.then(|| Command::new(argv))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(text: &str) -> Option<String> {
        let argv = first_command(&Input::new("x.ll", text.to_owned()))?.argv;
        Some(argv.join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn reads_the_forms_that_llvm_tests_use() {
        let opt = Some("opt -S -passes=default<O2> {} -disable-output".to_owned());
        assert_eq!(command("; RUN: opt -S -passes='default<O2>' < %s | FileCheck %s"), opt);
        assert_eq!(command("; RUN: opt -S \\\r\n; RUN: -passes='default<O2>' %s -o %t\r\n"), opt);
        assert_eq!(command("; RUN: llvm-as < %s | opt -S -passes='default<O2>' > %t"), opt);
        let llc = Some("llc -O0 {} -o /dev/null".to_owned());
        assert_eq!(command("; RUN: rm -f %t\n; RUN: not --crash llc -O0 -o - %s 2>&1"), llc);
        assert_eq!(command("# RUN: llc -O0 %s -o -\n---\n"), llc);
    }

    #[test]
    fn skips_what_it_cannot_or_should_not_run() {
        assert_eq!(command("; RUN: opt -passes=sroa %t/part.ll"), None);
        assert_eq!(command("; RUN: opt -load-pass-plugin=./x.so %s"), None);
        assert_eq!(command("; RUN: opt -load x.so %s"), None);
        assert_eq!(command("; RUN: sh -c 'opt %s'"), None);
    }
}
