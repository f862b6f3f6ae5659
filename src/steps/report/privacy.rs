//! Teaches the scrubber what is private in a case, what is LLVM's own, and what the bug needs.

use std::sync::LazyLock;

use interestingness::{Command, Invocation, Options, PROBE_PATIENCE, Sink, Test, Toolchain};
use regex::bytes::Regex;

use super::scrubbed_case::ScrubbedCase;
use crate::case::{AnyBug, Context, Found, Unreproduced, WHOLE_OUTPUT};
use crate::report::Scrubber;
use crate::trouble::{Result, check_interrupt};

/// The input may come from another machine, with its user's name in it.
pub fn learn(scrubber: &mut Scrubber, found: &Found, cx: &Context) {
    static TARGETS: LazyLock<Regex> = LazyLock::new(|| {
        let forms =
            r#""[\w-]+-(cpu|features)"="[^"]*"|"[\w-]+"=|triple = .*|-(m|passes=|run-pass=)\S*"#;
        Regex::new(forms).expect("the pattern is a constant")
    });
    let (mut words, mut public) = (Vec::new(), String::new());
    let mut variables: Vec<_> = std::env::vars_os().collect();
    if let Some(Invocation { start, .. }) = &found.compile {
        start.cwd.iter().for_each(|it| scrubber.hide_folder(it));
        variables.extend(start.env.iter().cloned());
    }
    for (name, value) in variables {
        scrubber.settings.learn(&name.to_string_lossy(), &value.to_string_lossy(), false);
    }
    if let Some(origin) = &found.origin {
        scrubber.settings.learn_command(&origin.command);
        words.clone_from(&origin.command);
        let source = origin.source.as_deref().and_then(|it| it.rsplit('/').next());
        public = format!("{} {}", origin.compiler, source.unwrap_or_default());
    }
    let (text, toolchain) = match &found.bug {
        Ok(bug) => {
            let case = &bug.subject().case;
            words.extend(case.test.invocation().iter().flat_map(Invocation::lossy_words));
            (&case.input.bytes[..], case.toolchain.clone())
        }
        Err(Unreproduced { run, module }) => (&module.as_ref().unwrap_or(&run.stderr)[..], None),
    };
    for text in [words.join(" ").as_bytes(), text] {
        scrubber.learn(text);
        let is_word = |at: usize| text[..at].last().is_none_or(u8::is_ascii_whitespace);
        let own = TARGETS.find_iter(text).filter(|it| is_word(it.start()));
        public.extend(own.map(|it| format!(" {}", String::from_utf8_lossy(it.as_bytes()))));
    }
    let mut toolchains = toolchain.into_iter().chain(Toolchain::each_installed());
    let opt = toolchains.find_map(|it| it.tool("opt"));
    let options =
        Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..Options::timeout(PROBE_PATIENCE) };
    for question in ["--help-hidden", "--print-passes"] {
        // With no answer, more is hidden.
        let ask = |opt| cx.pool.exec(&Command::new([opt, question.into()]), &options).ok();
        public.extend(opt.clone().and_then(ask).map(|run| run.printed()));
    }
    scrubber.allow(&public);
}

/// `bug` without the settings that it does not need. The scrubber lets the others through.
pub fn with_needed_settings(bug: &AnyBug, scrubber: &mut Scrubber, cx: &Context) -> Result<AnyBug> {
    let (bug, mut needed) = without_variables(bug)?;
    let case = &bug.subject().case;
    let shows = |scrubber: &Scrubber| -> Result<_> {
        Ok(ScrubbedCase::new(&bug, &case.input.bytes, scrubber, cx)?.is_tested)
    };
    let mut held = scrubber.settings.found_in(&cx.as_text(case, &case.input.bytes)?);
    let words = commands(&bug).iter().flat_map(Invocation::lossy_words).collect::<Vec<_>>();
    for (name, value) in scrubber.settings.found_in(words.join(" ").as_bytes()) {
        if needed.contains(&name) {
            scrubber.settings.show(&value, true);
            held.retain(|it| it.1 != value);
        }
    }
    if !held.is_empty() && !shows(scrubber)? {
        let mut open = scrubber.clone();
        held.iter().for_each(|(_, value)| open.settings.show(value, true));
        if shows(&open)? {
            for (name, value) in held {
                open.settings.show(&value, false);
                if !shows(&open)? {
                    open.settings.show(&value, true);
                    needed.push(name);
                }
            }
            check_interrupt()?;
            *scrubber = open;
        }
    }
    needed.dedup();
    for name in needed {
        cx.warn(format_args!("the bug needs the value of {name}, so the report holds it"));
    }
    Ok(bug)
}

/// Drops each `A=b` of an `env` wrapper that can go, and names the others.
fn without_variables(bug: &AnyBug) -> Result<(AnyBug, Vec<String>)> {
    let (shorter, mut needed) = bug.without_variables()?;
    let mut bug = shorter.unwrap_or(bug.clone());
    for (stage, compiler) in commands(&bug).iter().enumerate() {
        let (mut command, words) = (compiler.command(), compiler.lossy_words());
        let Some(env) = words.iter().position(|it| it == "env" || it.ends_with("/env")) else {
            continue;
        };
        let own = words.iter().enumerate().skip(env + 1);
        let own: Vec<_> =
            own.take_while(|it| it.1.starts_with('-') || it.1.contains('=')).collect();
        for (at, word) in own.into_iter().rev().filter(|it| !it.1.starts_with('-')) {
            let mut shorter = command.clone();
            shorter.argv.remove(at);
            match bug.under(stage, &Invocation::parse(&shorter))? {
                Some(alike) => (bug, command) = (alike, shorter),
                None => needed.extend(word.split('=').next().map(String::from)),
            }
        }
    }
    Ok((bug, needed))
}

fn commands(bug: &AnyBug) -> Vec<Invocation> {
    match (bug.compilers(), &bug.subject().case.test) {
        (known, Test::Command(other)) if known.is_empty() => vec![Invocation::parse(other)],
        (known, _) => known.into_iter().map(|it| it.0).collect(),
    }
}
