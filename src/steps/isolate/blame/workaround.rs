//! Finds a flag with which the user's command works.

use crate::steps::isolate::running::compiler::{Compiler, limit_flag};
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// Each switch that does not help a hang costs a timeout.
const MAX_SWITCHES_FOR_A_HANG: usize = 2;
const MAX_SWITCHES: usize = 6;
/// Passes, and the flags that turn them or a part of them off but are not named after them.
const OTHER_NAMES: [(&str, &str); 22] = [
    ("codegenprepare", "-disable-cgp"),
    ("loop-reduce", "-disable-lsr"),
    ("consthoist", "-disable-constant-hoisting"),
    ("machine-scheduler", "-enable-misched=false"),
    ("postmisched", "-enable-post-misched=false"),
    ("post-RA-sched", "-disable-post-ra"),
    ("early-machinelicm", "-disable-machine-licm"),
    ("machinelicm", "-disable-postra-machine-licm"),
    ("machine-cp", "-disable-copyprop"),
    ("branch-folder", "-disable-branch-fold"),
    ("tailduplication", "-disable-tail-duplicate"),
    ("early-tailduplication", "-disable-early-taildup"),
    ("peephole-opt", "-disable-peephole"),
    ("dead-mi-elimination", "-disable-machine-dce"),
    ("register-coalescer", "-join-liveintervals=false"),
    ("stack-coloring", "-no-stack-coloring"),
    ("stack-slot-coloring", "-disable-ssc"),
    ("gvn", "-enable-load-pre=false"),
    ("gvn", "-enable-pre=false"),
    ("indvars", "-disable-lftr"),
    ("simple-loop-unswitch", "-enable-nontrivial-unswitch=false"),
    ("loop-unroll", "-unroll-runtime=false"),
];

/// Tries to turn off the pass of one of the executions `suspects`, and then to skip the first alone.
/// Failing that, it offers the limit known to be good.
pub fn find(
    timeline: &Timeline,
    suspects: &[usize],
    good_limit: Option<u64>,
    works: impl Fn(&Compiler) -> Result<bool>,
) -> Result<Option<String>> {
    let compiler = &timeline.job.compiler;
    let (help, mut flags) = (timeline.executor.help(compiler)?, Vec::new());
    for execution in suspects.iter().map(|at| timeline.execution(*at)) {
        let Some(pass) = timeline.names.argument(execution) else { continue };
        if (help.lists("opt-disable") || compiler.is_library()) && execution.number.is_some() {
            let already = compiler.flags.value("opt-disable").map(|passes| format!("{passes},"));
            flags.push(format!("-opt-disable={}{pass}", already.unwrap_or_default()));
        }
        let named = help.switches().filter_map(|switch| turning_off(pass, switch));
        let others = OTHER_NAMES.iter().filter(|it| it.0 == pass).map(|it| it.1);
        let others =
            others.filter(|flag| flag[1..].split('=').next().is_some_and(|it| help.lists(it)));
        let of_part = help.switches().filter_map(|switch| {
            let bare = switch.trim_start_matches("disable-").trim_start_matches("enable-");
            let is_part = bare.strip_prefix(pass).is_some_and(|it| it.starts_with('-'));
            // A check that is turned off only hides the bug, and hardening must not go unnoticed.
            let guards = ["verif", "san-", "slh", "cfi", "protect", "harden", "guard"];
            (is_part && !guards.iter().any(|it| bare.contains(it))).then(|| off(switch))
        });
        let switches = named.chain(others.map(Into::into)).chain(of_part);
        flags.extend(switches.take(if timeline.hangs {
            MAX_SWITCHES_FOR_A_HANG
        } else {
            MAX_SWITCHES
        }));
    }
    let number = suspects.first().and_then(|at| timeline.execution(*at).number);
    if let Some(number @ 2..) = number.filter(|_| help.lists("opt-bisect") && !timeline.hangs) {
        flags.push(format!("-opt-bisect=1-{},{}-{}", number - 1, number + 1, i32::MAX - 1));
    }
    for flag in flags {
        if works(&compiler.with(&flag))? {
            return Ok(Some(flag));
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
    Some(off(switch))
}

fn off(switch: &str) -> String {
    if switch.contains("disable") { format!("-{switch}") } else { format!("-{switch}=false") }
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
