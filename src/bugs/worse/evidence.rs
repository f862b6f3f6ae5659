//! Worse code's part of run.sh, test.ll and report.md.

use interestingness::{Invocation, Regression, Tool, quote};

use super::bug::WorseCode;
use super::compiler::Compiler;
use super::output::{Code, Language};
use super::pair::{BETTER, WORSE, names};
use super::table::kernel_figures;
use crate::case::Publishing;
use crate::report::markdown::{bounded, fence, prose, span};
use crate::report::{
    Evidence, LIT_FILE, LIT_FOLDER, LitTest, OWN_FOLDER, Program, Script, Scrubbed, Scrubber,
    Shell, Shown, lit_word, literal, plain_words,
};
use crate::trouble::{Explain, Result};

const COUNTER: &str = "count.sh";

pub fn evidence(bug: &WorseCode, row: &Regression, publishing: &Publishing) -> Result<Evidence> {
    let (Publishing { scrubber, name, finding, .. }, pair) = (*publishing, &bug.pair);
    let (compiler, language) = (&pair.compilers[WORSE], bug.outputs[WORSE].language);
    let code =
        |side: usize| bug.outputs[side].function(&pair.function).context("the function is gone");
    let (code, names) = ([code(BETTER)?, code(WORSE)?], names(pair.llvms()));
    let counter = pair
        .measure
        .script(&pair.function, language, scrubber)
        .context("there is no such measure")?;

    // A build is bad from halfway between the two on, as for `Regression::recurs_as`.
    let (half, is_more) = (row.before.abs_diff(row.after).div_ceil(2), pair.measure.sign > 0);
    let (edge, is_bad, edge_is_beyond) =
        if is_more { (row.before + half, "-ge", "-gt") } else { (row.before - half, "-le", "-lt") };
    let run = pipeline(compiler, LIT_FILE, scrubber, |words| {
        words.iter().map(|it| lit_word(it)).collect::<Vec<_>>().join(" ")
    });
    let run = format!(
        "{run} | sh {} | xargs test {edge} {edge_is_beyond}",
        lit_word(&format!("{LIT_FOLDER}{COUNTER}"))
    );
    let told = literal(&scrubber.text(&format!(
        "{}, against {} on {}:",
        pair.measure.noun(),
        row.before,
        names[BETTER]
    )));
    let script = Script {
        set_up: set_up(compiler, name, scrubber),
        check: format!(
            "count=$(sh {COUNTER} <\"$work\"/{}) || exit 2\nprintf '%s %s\\n' {told} \"$count\" >&2\n[ \"$count\" {is_bad} {edge} ]",
            compiler.stages.len()
        ),
    };

    let mut sections = vec!["## Output".into(), figures(&pair.measure.noun(), row, &names, &code)];
    sections.extend(finding.iter().flat_map(|it| &it.notes).map(|it| prose(it)));
    sections.push(side_by_side(&names, &code));
    let steps = format!("{} | sh {COUNTER}", pipeline(compiler, name, scrubber, quote));
    let ending = if language == Language::Ir { "ll" } else { "s" };
    let outputs = ["better", "worse"].iter().zip(&code).map(|(stem, code)| {
        (format!("{stem}.{ending}"), scrubber.bytes((code.lines.join("\n") + "\n").as_bytes()))
    });
    let first = compiler.stages.first().context("there is nothing to compile with")?;
    Ok(Evidence {
        oracle: "command",
        command: words(first, name, scrubber),
        shown: Shown {
            sections: sections.iter().map(|it| scrubber.text(it)).collect(),
            steps: vec![scrubber.text(&steps)],
            ..Shown::default()
        },
        script,
        // CHECK lines of the better output would also fail on a fix that differs from it.
        lit: (!run.contains(['\n', '\r'])).then(|| LitTest { runs: vec![run], checks: Vec::new() }),
        checked_by: None,
        files: outputs.chain([(COUNTER.into(), counter.into_bytes())]).collect(),
        notes: Vec::new(),
        hidden_bin: None,
    })
}

fn words(stage: &Invocation, input: &str, scrubber: &Scrubber) -> Vec<Scrubbed> {
    let files = [input, "-o", "-"].map(|it| scrubber.word(it));
    plain_words(stage, scrubber).into_iter().chain(files).collect()
}

fn pipeline(
    compiler: &Compiler,
    input: &str,
    scrubber: &Scrubber,
    spell: fn(&[Scrubbed]) -> String,
) -> String {
    let commands = compiler
        .stages
        .iter()
        .zip([input, "-"])
        .map(|(it, input)| spell(&words(it, input, scrubber)));
    commands.collect::<Vec<_>>().join(" | ")
}

/// Leaves each stage's output in `$work`, under its number.
fn set_up(compiler: &Compiler, module: &str, scrubber: &Scrubber) -> String {
    let (shell, llvm) = (Shell { scrubber }, &compiler.llvm);
    let (mut script, mut input) = (OWN_FOLDER.to_owned(), module.to_owned());
    for (stage, number) in compiler.stages.iter().zip(1..) {
        let name = stage.tool.unwrap_or(Tool::Opt).name().to_owned();
        let program =
            match compiler.has_programs.then(|| stage.program().into()).or(llvm.tool(&name)) {
                Some(path) => Program::Installed { name, path },
                None => Program::Library { name, toolchain: llvm.clone() },
            };
        let flags = stage.llvm_flags().into_iter().map(|flag| shell.word(&flag));
        let words: Vec<_> = flags.chain([&input, "-o", "-"].map(Into::into)).collect();
        script += &format!("\n{}", shell.command(&program, &words, &input, llvm.major()));
        input = format!("\"$work\"/{number}");
        script += &format!("\"$@\" >{input} || exit 2\n");
    }
    script
}

fn figures(
    noun: &str,
    row: &Regression,
    [better, worse]: &[String; 2],
    code: &[Code; 2],
) -> String {
    let Regression { function, before, after, .. } = row;
    let kernel = kernel_figures(code.each_ref()).map(|it| format!(" ({it})")).unwrap_or_default();
    format!(
        "In {}, {} go from **{before}** on {better} to **{after}** on {worse}{kernel}.",
        span(function),
        prose(noun)
    )
}

fn side_by_side([better, worse]: &[String; 2], code: &[Code; 2]) -> String {
    let [left, right] = code.each_ref().map(|code| {
        let language = if code.language == Language::Ir { "llvm" } else { "asm" };
        format!("<td valign=\"top\">\n\n{}\n\n</td>", fence(language, &bounded(&code.shown())))
    });
    format!(
        "<table>\n<tr><th>{better}</th><th>{worse}</th></tr>\n<tr>\n{left}\n{right}\n</tr>\n</table>"
    )
}
