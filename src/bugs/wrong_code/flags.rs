//! The flags of opt and llc that may be promises, as `-enable-no-nans-fp-math` is.

use interestingness::{Invocation, Test, Tool};

use super::build::Build;
use super::expected::Expected;
use crate::trouble::Result;

/// These choose passes, a target or an algorithm, and allow a program no other behaviour. One that
/// ends in `*` stands for all that begin so, and one that begins with it for all that end so.
const MEAN_NOTHING: &str = "o S O O0 O1 O2 O3 Os Oz p passes aa-pipeline load load-pass-plugin \
    enable-new-pm opaque-pointers mtriple march mcpu mattr filetype relocation-model code-model \
    target-abi float-abi \
    frame-pointer function-sections data-sections addrsig global-isel* fast-isel* regalloc \
    enable-misched enable-post-misched misched pre-RA-sched enable-ipra enable-machine-outliner \
    enable-newgvn enable-gvn-* enable-loop* enable-dfa-jump-thread enable-constraint-elimination \
    enable-unroll-and-jam enable-epilogue-vectorization enable-early-exit-vectorization \
    hot-cold-split vectorize-loops vectorize-slp vectorizer-maximize-bandwidth slp-vectorize-* \
    prefer-predicate-over-epilogue force-tail-folding-style force-vector-interleave unroll-* \
    *-threshold verify-* print-* debug-counter opt-bisect-limit opt-disable start-* stop-*";
/// This one lets the vectoriser reorder arithmetic on floats, and says nothing else.
const WIDTH: &str = "force-vector-width";

impl Expected {
    /// The flags that are not known to mean nothing, if `module` behaves without them.
    pub fn needed_flags(&self, build: &Build, module: &[u8]) -> Result<Option<String>> {
        let Some((plain, why)) = build.without_unproved_flags(module) else { return Ok(None) };
        Ok((!matches!(self.mismatch(&plain, module)?, Ok(Some(_)))).then_some(why))
    }
}

impl Build {
    /// `None` if it has no such flag. Also says what it means if `module` behaves without them.
    pub fn without_unproved_flags(&self, module: &[u8]) -> Option<(Self, String)> {
        let (mut plain, mut removed) = (self.clone(), Vec::new());
        for stage in plain.opt.iter_mut().chain(&mut plain.llc) {
            let Some(flags) = Test::invocation(stage) else { continue };
            let unproved = unproved_flags(&flags, module);
            let rest = flags.retaining(|name| !unproved.iter().any(|it| it == name));
            if let Some(test) = stage.with_invocation(&rest).filter(|_| !unproved.is_empty()) {
                *stage = test;
            }
            removed.extend(unproved.iter().map(|name| format!("-{name}")));
        }
        removed.dedup();
        let why = format!(
            "that needs {}, and a flag may allow LLVM another result",
            removed.join(" or ")
        );
        (!removed.is_empty()).then_some((plain, why))
    }
}

fn unproved_flags(flags: &Invocation, module: &[u8]) -> Vec<String> {
    let has_floats = || {
        let types = ["half", "float", "double", "fp128", "fp80"];
        types.iter().any(|it| memchr::memmem::find(module, it.as_bytes()).is_some())
    };
    let fits = |name: &str, known: &str| match (known.strip_suffix('*'), known.strip_prefix('*')) {
        (Some(start), _) => name.starts_with(start),
        (_, Some(end)) => name.ends_with(end),
        _ => name == known,
    };
    // Up to LLVM 15, each pass of opt could be a flag of its own.
    let names_passes = flags.tool == Some(Tool::Opt)
        && !flags.arguments.iter().any(|it| flags.selects_passes(it.name()));
    let unproved = flags.arguments.iter().filter(|flag| match flag.name() {
        "" => false,
        WIDTH => has_floats(),
        _ if names_passes && flag.text().is_none() => false,
        name => !MEAN_NOTHING.split_whitespace().any(|known| fits(name, known)),
    });
    unproved.map(|flag| flag.name().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_unproved_unless_it_is_known_to_mean_nothing() {
        for (tool, line, module, expected) in [
            (
                Tool::Llc,
                "-O2 -mattr=+fma -global-isel-abort=2 -fp-contract=fast {} -o x",
                "",
                "fp-contract",
            ),
            (Tool::Opt, "-O2 -inline-threshold=9 -made-up -force-vector-width=4", "i32", "made-up"),
            (Tool::Opt, "-passes=loop-vectorize -force-vector-width=4", "fadd float", WIDTH),
            (Tool::Opt, "-instcombine -gvn -force-attribute=readnone", "", "force-attribute"),
        ] {
            let flags = Invocation::of(tool, line.split(' '));
            assert_eq!(unproved_flags(&flags, module.as_bytes()), [expected], "{line}");
        }
    }
}
