//! Prints the answer of a search of commits.

use interestingness::quote;
use serde::Serialize;

use crate::bisection::Mark;
use crate::programs::answer::Answer;
use crate::programs::console::Console;
use crate::report::Summary;
use crate::steps::commits::{Commits, Description, FileChange, Goal, Outcome, Skipped};
use crate::trouble::Result;

/// A merge or a mass rename changes thousands of files. JSON lists them all.
const FILES_SHOWN: usize = 40;
/// The range between two prebuilt compilers may be as long.
const UNBUILT_SHOWN: usize = 40;

/// The JSON fields that commits and toolchains share.
#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub summary: Summary,
    /// If set, `last_good` and `first_bad` are the last with the bug and the first with the fix.
    pub find_fix: bool,
    pub last_good: Option<String>,
    pub first_bad: Option<String>,
    pub suspects: Vec<String>,
    pub builds: u64,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    change: Change,
    commit: Option<Culprit<'a>>,
    skipped: Vec<Skipped>,
    replay_log: String,
    prebuilt: u64,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Culprit<'a> {
    #[serde(flatten)]
    description: &'a Description,
    files: Vec<FileChange>,
}

pub fn answer(
    asked: &Commits,
    outcome: Outcome,
    summary: Summary,
    console: Console,
) -> Result<Answer> {
    let Outcome { located: answer, suspects, files, builds, prebuilt, .. } = outcome;
    let (term, mut notes) = (asked.goal.term(Mark::Bad), answer.notes);
    let commit = if let [description] = &suspects[..] {
        notes
            .extend(files.is_none().then(|| "This clone lacks the commit's list of files.".into()));
        Some(Culprit { description, files: files.unwrap_or_default() })
    } else {
        None
    };

    let commands = answer.replay_text.lines().filter(|line| !line.starts_with('#'));
    let mut lines: Vec<String> = commands.map(String::from).chain([String::new()]).collect();
    if let Some(Culprit { description: Description { hash, subject, author }, files }) = &commit {
        lines.push(format!("{hash} is the first {term} commit\n  {subject}\n  by {author}"));
        lines.extend(
            files.iter().take(FILES_SHOWN).map(|it| format!("  {} {}", it.status, it.path)),
        );
        if files.len() > FILES_SHOWN {
            lines.push(format!("  and {} more files", files.len() - FILES_SHOWN));
        }
    } else {
        let count = answer.suspects.len();
        let is_unbuilt = asked.prebuilt.is_some() && asked.build.is_none();
        lines.push(match is_unbuilt {
            true => {
                format!("the first {term} commit is one of these {count}; add --build to find it:")
            }
            false => format!("skips hide the first {term} commit, which is one of these {count}:"),
        });
        let shown = if is_unbuilt { count.min(UNBUILT_SHOWN) } else { count };
        for suspect in &suspects[..shown] {
            lines.push(format!("  {suspect}"));
            let skip = answer.skipped.iter().find(|skip| skip.commit == suspect.hash);
            lines.extend(skip.map(|it| format!("    {}; see {}", it.reason, it.log.display())));
        }
        if shown < count {
            lines.push(format!("  and {} more", count - shown));
        }
        if answer.may_be_older {
            lines.push("or one before them, as the merge base could not be tested".into());
        }
        if let (true, Some(before), Some(last)) =
            (is_unbuilt, answer.before, answer.suspects.last())
        {
            lines.push(format!("range:   {before}..{last}"));
        }
    }
    lines.push(format!("failure: {}", answer.bug.summary()));
    lines.push(match asked.prebuilt {
        Some(_) => format!("builds:  {builds}, and {prebuilt} prebuilt"),
        None => format!("builds:  {builds}"),
    });
    lines.extend(notes.iter().map(|note| format!("note:    {note}")));
    lines.push(format!("replay:  git bisect replay {}", quote(&[&answer.replay_log])));
    console.result(lines.join("\n"));

    let json = Json {
        change: Change {
            summary,
            find_fix: asked.goal == Goal::Fix,
            last_good: answer.before.map(|commit| commit.to_string()),
            first_bad: commit.as_ref().map(|commit| commit.description.hash.clone()),
            suspects: answer.suspects.iter().map(ToString::to_string).collect(),
            builds,
        },
        commit,
        skipped: answer.skipped,
        replay_log: answer.replay_log.display().to_string(),
        prebuilt,
        notes,
    };
    Answer::new(&json.change.summary, &json)
}
