//! `report.md`. Whatever came from the user or the compiler goes into a code span or a fence.

use std::path::Path;

use interestingness::{Format, quote};

use super::fields::{NamedPass, Transform};
use super::scrub::Scrubbed;
use super::{Origin, Report, Size, clip};

/// GitHub takes 65,536 characters. Some count in UTF-16, and bytes are an upper bound for both.
const LIMIT: usize = 65_536;
pub const UNFOLDED_LINES: usize = 40;
const UNFOLDED_FRAMES: usize = 12;
/// In bytes.
const LONGEST_BLOCK: usize = 8_000;
/// In characters.
const LONGEST_SPAN: usize = 300;

/// `module` is the name and text of the IR file.
pub fn markdown(report: &Report, module: Option<(&str, &str)>) -> String {
    let whole = render(report, module.map(|(name, text)| (name, Some(text))));
    if whole.len() <= LIMIT {
        return whole;
    }
    let mut short = render(report, module.map(|(name, _)| (name, None)));
    short.truncate(short.floor_char_boundary(LIMIT));
    short
}

fn render(report: &Report, module: Option<(&str, Option<&str>)>) -> String {
    let title = match report.title.split_once(": ") {
        Some((head, message)) => format!("{}: {}", prose(head), span(message)),
        None => prose(&report.title),
    };
    let mut parts = vec![format!("# {title}")];
    parts.extend(report.origin.as_ref().map(origin));
    let format = module.and_then(|(name, _)| Format::named(Path::new(name)));
    parts.push(facts(report, format.unwrap_or(Format::Text).unit()).join("\n"));
    parts.extend(report.notes.iter().map(|note| prose(note)));
    if let Some(command) = &report.command {
        let steps = Some(report.shown.steps.join("\n$ "))
            .filter(|it| !it.is_empty())
            .unwrap_or(quote(command));
        parts.push("## Reproducer".into());
        parts.push(fence("console", &format!("$ {}", bounded(&steps))));
    }
    parts.extend(module.map(|(name, text)| match text {
        Some(text) => {
            let language = match Format::named(Path::new(name)) {
                Some(Format::Source("c" | "i" | "h" | "cl")) => "c",
                Some(Format::Source(_)) => "cpp",
                Some(_) => "mlir",
                None if name.ends_with(".mir") => "yaml",
                None => "llvm",
            };
            folded(name, fence(language, text), UNFOLDED_LINES)
        }
        None => format!("{} is too long to show here, and is attached.", span(name)),
    }));
    parts.extend(report.shown.sections.iter().map(Scrubbed::to_string));
    parts.extend(report.culprit.as_ref().and_then(|it| it.transform.as_ref()).map(transform));
    let (message, backtrace) = (&report.shown.printed.message, &report.shown.printed.backtrace);
    if !message.is_empty() || !backtrace.is_empty() || report.shown.timeout.is_some() {
        parts.push("## Failure".into());
    }
    parts.extend(report.shown.timeout.map(|seconds| {
        format!("It is still running after {seconds} s of CPU time, when it is stopped.")
    }));
    for (name, lines, most) in
        [("Message", message, UNFOLDED_LINES), ("Backtrace", backtrace, UNFOLDED_FRAMES)]
    {
        let block = fence("text", &bounded(&lines.join("\n")));
        parts.extend((!lines.is_empty()).then(|| folded(name, block, most)));
    }
    if !report.missing.is_empty() {
        let lines = report.missing.iter().map(|it| {
            format!("- {}: {}", it.stage.product(), prose(&clip(&it.reason, 2 * LONGEST_SPAN)))
        });
        parts.extend(["## Missing from this report".into(), lines.collect::<Vec<_>>().join("\n")]);
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn origin(origin: &Origin<Scrubbed>) -> String {
    let target = origin.target.as_ref().map(|it| format!(", in the job for {}", span(it)));
    format!(
        "{} fails in the {}{}, with {}:\n\n{}",
        span(&origin.compiler),
        origin.phase.name(),
        target.unwrap_or_default(),
        span(&origin.failure),
        fence("console", &format!("$ {}", bounded(&quote(&origin.command)))),
    )
}

fn transform(transform: &Transform<Scrubbed>) -> String {
    let Transform { counter, index, change, workaround, .. } = transform;
    let mut text = format!(
        "## Transform\n\nThe bug first shows with transform {index} of the debug counter {}.",
        span(counter)
    );
    text.extend(workaround.as_ref().map(|flag| format!(" It goes away with {}.", span(flag))));
    text.extend(transform.shortfall().map(|sentence| format!(" {sentence}")));
    let diff = format!("\n\n{}", fence("diff", &bounded(&change.join("\n"))));
    text + if change.is_empty() { "" } else { &diff }
}

fn facts(report: &Report, unit: &str) -> Vec<String> {
    let pass = |pass: &NamedPass| match &pass.function {
        Some(function) => format!("{}, on {}", span(&pass.pass), span(function)),
        None => span(&pass.pass),
    };
    let versions = |verdict| {
        let matching = report.versions.iter().filter(|it| it.verdict == verdict);
        Some(matching.map(|it| prose(&it.version)).collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty())
    };
    let sizes =
        report.before.zip(report.after).filter(|(before, after)| after.bytes < before.bytes);
    let workaround = match &report.origin {
        Some(_) => report.origin_workaround.as_deref(),
        None => report.workaround.as_deref(),
    };
    let commit = match &report.first_bad[..] {
        [] => None,
        [only] => Some(format!("{} {}", only.hash, span(&only.subject))),
        all @ [first, .., last] => {
            Some(format!("one of {}, from {} to {}", all.len(), first.hash, last.hash))
        }
    };
    let facts = [
        ("Version", report.version.as_deref().map(span)),
        ("Culprit", report.culprit.as_ref().map(pass)),
        ("Trigger", report.trigger.as_ref().map(|it| span(&it.pass))),
        ("Detected by", report.detector.as_ref().map(|it| span(&it.pass))),
        ("Workaround, for the original command", workaround.map(span)),
        ("First bad commit", commit),
        ("Bad versions", versions("bad")),
        ("Good versions", versions("good")),
        (
            "Reduced",
            sizes.map(|(before, after)| {
                format!("from {} to {}", size(before, unit), size(after, unit))
            }),
        ),
    ];
    facts.into_iter().filter_map(|(name, it)| Some(format!("- **{name}:** {}", it?))).collect()
}

fn size(Size { functions, instructions, bytes }: Size, unit: &str) -> String {
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let (instructions, functions) = (count(instructions, unit), count(functions, "function"));
    format!("{instructions} in {functions} ({bytes} bytes)")
}

pub fn bounded(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_BLOCK);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}

pub fn folded(summary: &str, block: String, most_lines: usize) -> String {
    if block.lines().count() <= most_lines + 2 {
        return block;
    }
    format!("<details>\n<summary>{summary}</summary>\n\n{block}\n\n</details>")
}

pub fn fence(language: &str, text: &str) -> String {
    let ticks = "`".repeat(longest_ticks(text).max(2) + 1);
    format!("{ticks}{language}\n{}\n{ticks}", text.trim_end())
}

pub fn span(text: &str) -> String {
    let text = clip(text, LONGEST_SPAN).replace(char::is_control, " ");
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let pad = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A sentence. Each word that Markdown or GitHub would act on becomes a code span.
pub fn prose(text: &str) -> String {
    let word = |word: &str| {
        let is_tag = word.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let is_plain = |c: char| c.is_alphanumeric() || ".,:;'\"()/=?-".contains(c);
        let bare =
            word.strip_prefix('`').and_then(|it| it.strip_suffix('`')).filter(|it| !it.is_empty());
        if is_tag.unwrap_or(word).chars().all(is_plain) && !word.contains("://") {
            word.to_owned()
        } else {
            span(bare.unwrap_or(word))
        }
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_cannot_end_a_span_or_a_fence() {
        assert_eq!(span("a``b`\n# c"), "``` a``b` # c ```");
        assert_eq!(fence("llvm", "````\n</details>\n"), "`````llvm\n````\n</details>\n`````");
    }

    #[test]
    fn prose_mentions_no_one_and_holds_no_markup() {
        assert_eq!(prose("[X86] on @f,\n<b> [a](b) `c`"), "[X86] on `@f,` `<b>` `[a](b)` `c`");
    }
}
