//! An opt or llc that a build runs, which has its IR in a file already.

use anyhow::{Context, Result};
use interestingness::{Invocation, Test, Tool};

use super::{Capture, Captured, Outcome, portable};
use crate::case::{Case, Input, Subject};
use crate::report::{Origin, Phase};

pub fn capture(capture: &Capture, tool: &Invocation) -> Result<Captured> {
    let path = tool.inputs().map(|it| tool.folder().join(it)).find(|it| it.is_file());
    let path = path.with_context(|| {
        let name = tool.plain_name();
        format!("{name} fails on IR from a pipe; have the build write that to a file")
    })?;
    let test = Test::Command(portable(&tool.with_candidate_for(&path), tool).command());
    let case = Case { input: Input::read(&path)?, test, toolchain: capture.asked.clone() };
    let subject = Subject::new(capture.pool, case, capture.request)?;
    let (failure, run) = (subject.bug.failure.clone(), subject.first.run.clone());
    let origin = Origin {
        compiler: tool.plain_name(),
        command: tool.lossy_words(),
        source: Some(path.to_string_lossy().into_owned()),
        target: None,
        phase: if tool.tool == Some(Tool::Llc) { Phase::Backend } else { Phase::Optimiser },
        failure: failure.summary(),
    };
    Ok(Captured {
        origin,
        failure,
        run,
        outcome: Outcome::Reproduced(subject),
        folder: None,
        vetted: None,
    })
}
