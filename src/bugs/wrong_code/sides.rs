//! The guilty function on both sides of the culprit, for a report.

use ir::Module;

use super::alive::{changed_function, pair};
use super::blame::sides;
use super::code::{global, text};
use crate::case::{Finding, Publishing};
use crate::report::Lengths;
use crate::report::markdown::{UNFOLDED_LINES, bounded, fence, folded};
use crate::trouble::Result;

/// Alive2 sees one function, so a pass that looks at its callers or callees is beyond it.
const INTERPROCEDURAL: &str = "inline always-inline module-inline partial-inliner ipsccp argpromotion \
    deadargelim function-attrs rpo-function-attrs globalopt attributor attributor-cgscc mergefunc";

#[derive(Default)]
pub struct Sides {
    pub before: Option<String>,
    pub after: Option<String>,
    /// `alive2.ll`.
    pub alive: Option<Vec<u8>>,
}

impl Sides {
    pub fn of(Publishing { scrubber, finding, .. }: &Publishing) -> Result<Self> {
        let Some([before, after]) = finding.map(sides).transpose()?.flatten() else {
            return Ok(Self::default());
        };
        let read = |text: &[u8]| Module::read(scrubber.module(text, Lengths::Kept));
        let (before, after) = (read(&before)?, read(&after)?);
        // The first pass is given the user's own spelling, in which every function may differ.
        let named = finding.and_then(|it| Some(global(it.culprit.as_ref()?.symbol.as_ref()?)));
        let function = changed_function(&before, &after).or(named);
        let side = |module: &Module| {
            let function = function.and_then(|it| module.function(it));
            Some(text(&function.map_or(module.print(), |it| it.print().into())).trim().to_owned())
        };
        let is_within_function = finding
            .and_then(Finding::culprit_name)
            .is_some_and(|pass| INTERPROCEDURAL.split_whitespace().all(|it| it != pass));
        let alive =
            function.filter(|_| is_within_function).and_then(|it| pair(&before, &after, it));
        Ok(Self { before: side(&before), after: side(&after), alive })
    }

    pub fn sections(&self) -> Vec<String> {
        let sides = [("Before the culprit", &self.before), ("After the culprit", &self.after)];
        let section = |(name, text): (&str, &Option<String>)| {
            let block = folded(name, fence("llvm", &bounded(text.as_ref()?)), UNFOLDED_LINES);
            Some(format!("### {name}\n\n{block}"))
        };
        sides.into_iter().filter_map(section).collect()
    }
}
