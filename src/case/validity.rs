//! Which LLVM reads the input, and what to tell the user when none does.

use std::fmt::Write;

use interestingness::{Bitcode, Format, Options, Rejection, Run, Toolchain, Validity, rejection};

use super::Input;
use super::answer::{Established, NoBug};
use super::context::Context;
use super::input::Pointers;
use crate::trouble::{Result, Trouble, check_interrupt};

/// Later versions turn typed pointers into `ptr` as they read.
const LAST_TYPED: u32 = 15;
/// Earlier versions read `ptr`, if at all, only to crash on it.
const FIRST_OPAQUE: u32 = 15;
/// The longest source line that an error shows, in bytes.
const LONGEST_EXCERPT: usize = 200;

/// What one LLVM makes of the input.
#[derive(Clone, Debug, Default)]
pub enum Reading {
    Valid,
    /// Valid, once LLVM has stripped its debug info.
    BrokenDebugInfo,
    Invalid(Rejection),
    #[default]
    Unchecked,
}

impl Reading {
    /// What a run of opt or llc says of its input, if it is seen to have got past its verifier.
    pub fn shown_by(run: &Run) -> Option<Self> {
        let said = String::from_utf8_lossy(&run.stderr);
        let is_in_pass = said.contains(".\tRunning pass ")
            || said.contains("runPassPipeline")
            || said.contains("(in function: ");
        match rejection(&run.stderr) {
            _ if !run.success() && !is_in_pass => None,
            None => Some(Self::Valid),
            Some(why) => why.debug_info_only.then_some(Self::BrokenDebugInfo),
        }
    }
}

pub struct Reader<'a> {
    pub cx: &'a Context,
    pub input: &'a Input,

    pub mir_flags: &'a [String],
}

impl Reader<'_> {
    /// Has a worker load the verifier, for the candidates to come.
    pub fn warm_up(&self, toolchain: &Toolchain) -> Result<Reading> {
        let options = Options { forked: true, ..Options::default() };
        if self.cx.request.wants_trial_run && self.input.format.is_llvm() {
            self.cx.pool.verify(toolchain, b"", &options)?;
        }
        Ok(Reading::Unchecked)
    }

    pub fn check(&self, toolchain: &Toolchain) -> Result<Reading> {
        if !self.input.format.is_llvm() {
            return Ok(Reading::Unchecked);
        }
        let verify = |allow_broken_debug_info| {
            let mir_flags = self.mir_flags.to_vec();
            let options = Options { allow_broken_debug_info, mir_flags, ..Options::default() };
            self.cx.pool.verify(toolchain, &self.input.bytes, &options)
        };
        let (validity, if_valid) = match verify(false)? {
            Validity::Invalid(why) if why.debug_info_only => {
                (verify(true)?, Reading::BrokenDebugInfo)
            }
            validity => (validity, Reading::Valid),
        };
        check_interrupt()?;
        Ok(match validity {
            Validity::Valid => if_valid,
            Validity::Invalid(rejection) => Reading::Invalid(rejection),
            Validity::Unknown => Reading::Unchecked,
        })
    }

    /// One broken installation is no reason to pass over the others.
    pub fn check_if_able(&self, toolchain: &Toolchain) -> Result<Reading> {
        match self.check(toolchain) {
            Err(Trouble::Run(interestingness::Error::Library { .. })) => Ok(Reading::Unchecked),
            reading => reading,
        }
    }

    /// The first of `toolchains` to accept the input. It is refused if all that can check it
    /// refuse it, and `None` if none can.
    pub fn first_to_accept(
        &self,
        toolchains: impl IntoIterator<Item = Toolchain>,
    ) -> Established<Option<(Toolchain, Reading)>> {
        let mut refusals = Vec::new();
        for toolchain in toolchains {
            match self.check_if_able(&toolchain)? {
                Reading::Invalid(rejection) => refusals.push((toolchain, rejection)),
                Reading::Unchecked => {}
                reading => return Ok(Ok(Some((toolchain, reading)))),
            }
        }
        // The LLVM that read furthest is the likeliest to speak the file's dialect.
        let furthest = refusals.iter().max_by_key(|(toolchain, rejection)| {
            (
                rejection.line.unwrap_or(u32::MAX),
                rejection.column,
                !toolchain.is_rustc(),
                toolchain.major(),
            )
        });
        Ok(furthest.map_or(Ok(None), |(toolchain, why)| Err(self.refusal(Some(toolchain), why))))
    }

    pub fn refusal(&self, toolchain: Option<&Toolchain>, why: &Rejection) -> NoBug {
        let input = self.input;
        let mut text = input.path.display().to_string();
        if let Some(advice) =
            super::crash_log::describe(&input.bytes).or_else(|| input.how_to_unbundle())
        {
            return NoBug::Refused(format!("{text} {advice}"));
        }
        for number in [why.line, why.column].into_iter().flatten() {
            let _ = write!(text, ":{number}");
        }
        let _ = write!(text, ": {}", why.message);
        let at = why.line.and_then(|line| (line as usize).checked_sub(1));
        let source = at.and_then(|at| input.bytes.split(|&byte| byte == b'\n').nth(at));
        if let Some(source) = source.filter(|source| source.len() <= LONGEST_EXCERPT) {
            let source = String::from_utf8_lossy(source).replace(char::is_control, " ");
            let _ = write!(text, "\n  {}", source.trim());
        }
        let judge = toolchain.map_or("The compiler".to_owned(), Toolchain::to_string);
        let otherwise = if self.cx.request.no_verify { "" } else { ", or pass --no-verify" };
        NoBug::Refused(format!(
            "{text}\n{judge} does not accept this input. If it is meant for another LLVM, name that \
         with --llvm{otherwise}."
        ))
    }
}

impl Input {
    /// Every installed LLVM, those that leave this dialect alone first.
    pub fn installed_llvms(&self) -> Vec<Toolchain> {
        let (suitable, mut all): (Vec<_>, _) = (suitable(self).collect(), Toolchain::installed());
        all.sort_by_key(|toolchain| !suitable.contains(toolchain));
        all
    }
}

pub fn reads_pointers_of(toolchain: &Toolchain, text: &[u8]) -> bool {
    toolchain.major().is_none_or(|it| it >= FIRST_OPAQUE)
        || Input::new("", text.to_vec()).pointers() != Some(Pointers::Opaque)
}

/// The installed LLVMs, in the order in which to try them on `input`.
pub fn suitable(input: &Input) -> Box<dyn Iterator<Item = Toolchain>> {
    let is_within = |range: std::ops::RangeInclusive<u32>| {
        move |toolchain: &Toolchain| toolchain.major().is_none_or(|major| range.contains(&major))
    };
    if input.format == Format::Bitcode {
        // The LLVM nearest to the file's writer is likeliest to write what the test can read.
        let writer =
            Bitcode::read(&input.bytes).and_then(|it| it.producer_major()).unwrap_or(u32::MAX);
        let mut all = Toolchain::installed();
        all.sort_by_cached_key(|toolchain| {
            let major = toolchain.major().unwrap_or(0);
            (major < writer, major.abs_diff(writer))
        });
        return Box::new(all.into_iter());
    }
    match input.pointers() {
        Some(Pointers::Typed) => {
            let (keep, upgrade): (Vec<_>, Vec<_>) =
                Toolchain::each_installed().partition(is_within(0..=LAST_TYPED));
            Box::new(if keep.is_empty() { upgrade } else { keep }.into_iter())
        }
        Some(Pointers::Opaque) => {
            Box::new(Toolchain::each_installed().filter(is_within(FIRST_OPAQUE..=u32::MAX)))
        }
        None => Box::new(Toolchain::each_installed()),
    }
}
