//! For a failure in a machine pass: the same bug on reduced MIR, under that pass alone.

use interestingness::{Format, Kind};

use crate::case::{AnyBug, Bug, Capture, Case, Input, Reproducer};
use crate::steps::isolate::isolate_quietly;
use crate::steps::reduce::{Settings, reduce_to_file};
use crate::trouble::Result;

pub fn is_on_mir(reproducer: &Reproducer) -> bool {
    reproducer.input.extension() == Some(Format::Mir.extension().as_ref())
        && [Kind::Crash, Kind::BrokenIr, Kind::Error].contains(&reproducer.failure.kind)
}

/// `None` if llc cannot read its own MIR back, or the pass does not fail on it.
pub fn on_mir(bug: &dyn Bug, capture: &Capture, settings: &Settings) -> Result<Option<AnyBug>> {
    let cx = &capture.cx.quieter();
    let Some(short) = isolate_quietly(bug, cx)?.reproducer.filter(is_on_mir) else {
        return Ok(None);
    };
    let toolchain = bug.subject().case.toolchain.clone();
    let case = Case { input: Input::read(&short.input)?, test: short.test, toolchain };
    let Ok(found) = capture.establish(case)? else { return Ok(None) };
    let output = cx.temp_folder()?;
    let output = output.path().join("reduced.mir");
    if !reduce_to_file(&*found, &output, settings, cx)?.searched.outcome.is_minimal {
        return Ok(None);
    }
    found.assumed_on(&Input::read(&output)?.bytes).map(Some)
}
