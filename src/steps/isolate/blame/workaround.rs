//! Finds a flag with which the user's command works.

use crate::steps::isolate::running::compiler::{Compiler, limit_flag};
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// Each switch that does not help a hang costs a timeout.
const MAX_SWITCHES: usize = 2;

/// Tries to turn off the pass of execution `at`; failing that, offers the limit known to be good.
pub fn find(
    timeline: &Timeline,
    at: usize,
    good_limit: Option<u64>,
    works: impl Fn(&Compiler) -> Result<bool>,
) -> Result<Option<String>> {
    let compiler = &timeline.job.compiler;
    let execution = timeline.execution(at);
    if let Some(pass) = timeline.names.argument(execution) {
        let help = timeline.executor.help(compiler)?;
        let mut flags = Vec::new();
        if (help.lists("opt-disable") || compiler.is_library()) && execution.number.is_some() {
            let already = compiler.flags.value("opt-disable").map(|passes| format!("{passes},"));
            flags.push(format!("-opt-disable={}{pass}", already.unwrap_or_default()));
        }
        flags.extend(
            help.switches().filter_map(|switch| turning_off(pass, switch)).take(MAX_SWITCHES),
        );
        for flag in flags {
            if works(&compiler.with(&flag))? {
                return Ok(Some(flag));
            }
        }
    }
    Ok(good_limit.map(limit_flag))
}

/// The flag, if `switch` is named after `pass`: `-vectorize-loops` after `loop-vectorize`.
fn turning_off(pass: &str, switch: &str) -> Option<String> {
    fn stems(name: &str) -> Vec<&str> {
        let words = name.split('-').filter(|word| !matches!(*word, "enable" | "disable"));
        let mut stems: Vec<_> =
            words.map(|word| word.get(..6).unwrap_or(word).trim_end_matches('s')).collect();
        stems.sort_unstable();
        stems
    }
    let has_target_prefix =
        pass.contains('-') && switch.split_once('-').is_some_and(|(_, rest)| rest == pass);
    // opt lists each legacy pass as a switch that runs it.
    if switch == pass || !(stems(switch) == stems(pass) || has_target_prefix) {
        return None;
    }
    Some(if switch.contains("disable") { format!("-{switch}") } else { format!("-{switch}=false") })
}

#[cfg(test)]
mod tests {
    use super::turning_off;

    #[test]
    fn switches_are_matched_by_their_words() {
        for (pass, switch, expected) in [
            ("loop-vectorize", "vectorize-loops", Some("-vectorize-loops=false")),
            ("slp-vectorizer", "vectorize-slp", Some("-vectorize-slp=false")),
            ("vector-combine", "disable-vector-combine", Some("-disable-vector-combine")),
            (
                "load-store-vectorizer",
                "amdgpu-load-store-vectorizer",
                Some("-amdgpu-load-store-vectorizer=false"),
            ),
            ("vector-combine", "vector-combine", None),
            ("instcombine", "instsimplify", None),
            ("licm", "disable-machine-licm", None),
        ] {
            assert_eq!(turning_off(pass, switch).as_deref(), expected);
        }
    }
}
