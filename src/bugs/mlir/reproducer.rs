//! The pipeline inside a crash reproducer is a stranger's text, so it runs only if it is known to
//! be harmless: some passes write a file or start a program that their options name.

use bstr::ByteSlice;
use interestingness::{Invocation, Test};
use mlir::{Pass, Pipeline, Reproducer};

use super::establish::{parts, refusal};
use super::help::Help;
use super::tool::{Form, MlirOpt, is_script};
use crate::case::{Context, Established, Input, NoBug};

pub const FLAG: &str = "run-reproducer";

/// A pass or an option with one of these words in its name reaches outside the module.
const OUTWARD_WORDS: &str = "snapshot dump view graph binary binaries serialize load preload \
    plugin jit jiteval file filename files path paths dir directory lib libs library libraries l \
    toolkit tool tools cmd opts output log substitute preprocess executable executables import";
/// These run a GPU vendor's tools.
const OUTWARD_PIPELINES: &str = "gpu-lower-to-";
/// Options whose text is never a path or a command.
const PLAIN_TEXT: &str = "chip chipset target arch triple features abi module data-layout data-layout-str \
    entry-point exclude disable-patterns enable-patterns dialect-filter filter-dialects \
    allowed-dialects analysis-heuristic source-types target-type extra-types client-api \
    region-simplify runtime profiles extensions level name op-name ops tag mapping-policy \
    debug-payload-root-tag no-analysis-func-filter unknown-type-conversion";
const NESTED_PIPELINES: &str = "default-pipeline op-pipelines pipeline dynamic-pipeline";

/// Whether the command, or the text of the script, has the flag.
pub fn is_run_by(test: &Test) -> bool {
    let (Test::Command(command) | Test::Script(command)) = test else { return false };
    let script =
        Some(command.program()).filter(|it| is_script(it)).and_then(|it| std::fs::read(it).ok());
    let words = command.argv.iter().map(|it| it.as_encoded_bytes());
    words.chain(script.as_deref()).any(|it| it.contains_str(FLAG))
}

pub fn check(test: &Test, input: &Input, cx: &Context) -> Established<()> {
    let own = test.invocation().filter(|it| it.has(FLAG));
    // What a script passes on to its tool cannot be seen before it runs.
    let is_hidden =
        super::tool::direct(test).is_none() && input.bytes.contains_str(Reproducer::KEY);
    if cx.request.trusts_input || own.is_none() && !is_hidden {
        return Ok(Ok(()));
    }
    let (path, mut help) = (input.path.display(), Default::default());
    let mut text = input.bytes.to_vec();
    if parts(test, &text).len() > 1 {
        answer!(Refused, "{path} holds several modules with a pipeline; give one of them");
    }
    if let Some(command) = own.as_ref().map(|it: &Invocation| it.without(&[FLAG])) {
        // The tool prints again what it took the file to hold, in one spelling.
        let opt = MlirOpt::new(&command, b"", cx)?;
        let printed = match opt.print(&text, 0, Form::GENERIC)? {
            Ok(printed) => printed,
            Err(run) => return Ok(Err(refusal(input, &opt, &run))),
        };
        (text, help) = (printed, Help::of(&command, cx)?);
        if !text.contains_str(Reproducer::KEY) {
            answer!(Refused, "{path} holds no pipeline for --{FLAG} to run; name the passes");
        }
    }
    // Text that the tool has not printed may spell a name with escapes.
    let names_passes = own.is_none() || text.contains_str("apply_registered_pass");
    // MLIR pairs these otherwise than we do, and so might see other passes.
    let is_plain = |it: &Reproducer| !it.pipeline.contains(['[', ']', '<', '>', '"', '\'', '\\']);
    let pipeline =
        Reproducer::in_file(&text).filter(is_plain).and_then(|it| Pipeline::parse(&it.pipeline));
    let doubt = match pipeline {
        Some(pipeline) => first_doubtful(&pipeline.passes, &help, names_passes),
        None => Some("a pipeline that cannot be read".into()),
    };
    Ok(doubt.map_or(Ok(()), |doubt| {
        Err(NoBug::Refused(format!(
            "{path} asks for {doubt}, which is not known to be harmless: some passes run a program \
             or write a file. If you trust the file, pass --trust-input"
        )))
    }))
}

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

/// `names_passes` says that a transform script in the module runs passes of its own choice.
fn first_doubtful(passes: &[Pass], help: &Help, names_passes: bool) -> Option<String> {
    let is_outward = |name: &str| name.split(['-', '_']).any(|it| lists(OUTWARD_WORDS, it));
    passes.iter().find_map(|Pass { name: pass, options, .. }| {
        // In the name of a pass, these two are mostly about operations.
        let telling = pass.replace("load", "").replace("graph", "");
        if is_outward(&telling)
            || pass.contains("preload")
            || pass.starts_with(OUTWARD_PIPELINES)
            || names_passes && pass.contains("transform")
        {
            return Some(format!("the pass `{pass}`"));
        }
        options.iter().find_map(|option| {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let bare = value.trim_matches(['{', '}']);
            let doubt = || format!("`{pass}{{{:.80}}}`", option.replace(char::is_control, "?"));
            if lists(NESTED_PIPELINES, name) {
                let is_wrapped = value.starts_with('{') && value.len() > 1;
                let inner = if is_wrapped { value.get(1..value.len() - 1) } else { Some(value) };
                return match inner.and_then(|it| Pipeline::parse(&format!("any({it})"))) {
                    Some(nested) if value.matches('{').count() < 16 => {
                        first_doubtful(&nested.passes, help, names_passes)
                    }
                    _ => Some(doubt()),
                };
            }
            let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
            let is_off = ["", "false"].contains(&bare);
            let is_number = bare == "true"
                || bare.chars().all(|it| it.is_ascii_digit() || ",-+.e".contains(it));
            let is_word = !bare.contains(|it: char| it.is_whitespace() || "{}()/".contains(it))
                && (lists(PLAIN_TEXT, name) || help.is_choice(pass, name));
            (!is_name || !is_off && (is_outward(name) || !is_number && !is_word)).then(doubt)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_text_is_harmless() {
        let is_harmless = |passes: &str| {
            let pipeline = Pipeline::parse(&format!("any({passes})")).unwrap();
            first_doubtful(&pipeline.passes, &Help::default(), false).is_none()
        };
        assert!(is_harmless(
            "cse,func.func(a{n=4,8 b=true c= chip=gfx942}),amdgpu-maskedload-to-load"
        ));
        assert!(is_harmless(
            "inline{default-pipeline=canonicalize{top-down=true} max-iterations=4}"
        ));
        for passes in [
            "snapshot-op-locations",
            "gpu-module-to-binary",
            "a{filename=1}",
            "a{unknown=text}",
            "a{b,c}",
            "a{chip={x} toolkit=y}",
            "inline{default-pipeline=snapshot-op-locations{filename=x}}",
            "inline{op-pipelines={func.func(cse,a{b=c})}}",
        ] {
            assert!(!is_harmless(passes), "{passes}");
        }
    }
}
