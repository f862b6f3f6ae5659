//! An opt, llc or mlir-opt that a build runs, which has its IR in a file already.

use interestingness::{Invocation, Test, Tool};

use super::alike::portable;
use crate::case::{Capture, Case, Established, Found, Frontend, Input};
use crate::report::{Origin, Phase};
use crate::trouble::Explain;

pub struct OptOrLlc;

impl Frontend for OptOrLlc {
    fn recognises(&self, command: &Invocation) -> bool {
        command.is_opt_or_llc() || command.tool == Some(Tool::MlirOpt)
    }

    fn failing_case(&self, tool: &Invocation, capture: &Capture) -> Established<Found> {
        let (name, path) = (
            tool.plain_name(),
            tool.inputs().map(|it| tool.folder().join(it)).find(|it| it.is_file()),
        );
        let path = path.with_context(|| {
            format!("{name} gets its IR from a pipe; have the build write that to a file")
        })?;
        let test = Test::Command(
            portable(&tool.without_empty_options().with_candidate_for(&path), tool).command(),
        );
        let case = Case { input: Input::read(&path)?, test, toolchain: capture.cx.llvm.clone() };
        let bug = established!(capture.establish(case));
        let origin = Origin {
            compiler: name,
            command: tool.lossy_words(),
            source: Some(path.to_string_lossy().into_owned()),
            target: None,
            phase: if tool.tool == Some(Tool::Llc) { Phase::Backend } else { Phase::Optimiser },
            failure: bug.subject().failure.summary(),
        };
        Ok(Ok(Found { compile: Some(tool.clone()), ..Found::new(bug, Some(origin)) }))
    }

    fn first_case(&self, tool: &Invocation, capture: &Capture) -> Established<Found> {
        self.failing_case(tool, capture)
    }
}
