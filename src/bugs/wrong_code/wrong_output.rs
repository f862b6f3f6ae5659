//! Shows a fault that no run can show, by comparing the compiler's output with one that is wrong.

use bstr::ByteSlice;

use super::recipe::{Stage, Steps};
use crate::case::Publishing;
use crate::report::{
    Files, LIT_FILE, LIT_FOLDER, Lengths, LitTest, OWN_FOLDER, Script, Scrubbed, lit_word,
};

/// How the lines begin that tell nothing of the code.
const NOISE: [&str; 3] = [";", "source_filename", "target datalayout"];
/// The last part drops a label's comment, as the scrubber does.
const WITHOUT_NOISE: &str = "sed -e '/^;/d' -e '/^source_filename/d' -e '/^target datalayout/d' \
    -e '/^$/d' -e '/^[^ @!%]/s/:  *; .*/:/'";
const IR_OF_MIR: &str = r"sed -n '2,/^\.\.\.$/s/^  //p'";
const FIRST: &str = "wrong.ll";

/// How a report shows its bug.
pub struct Shows {
    pub steps: Vec<Scrubbed>,
    pub script: Script,
    pub lit: LitTest,
    pub files: Files,
}

/// `own` is the IR that `stage` makes. Other LLVMs that have the bug may print it otherwise.
pub fn shows(stage: &Stage, own: &[u8], steps: &Steps, publishing: &Publishing) -> Shows {
    let Publishing { name, other_runs, scrubber, .. } = *publishing;
    let mut files = Files::new();
    for output in [own].into_iter().chain(other_runs.iter().filter_map(|it| it.output.as_deref())) {
        let output = scrubber.module(&plain(output), Lengths::Kept);
        if files.iter().all(|it| it.1 != output) {
            let number = files.len() + 1;
            files.push((
                if number == 1 { FIRST.into() } else { format!("wrong-{number}.ll") },
                output,
            ));
        }
    }
    let names = files.iter().map(|it| &*it.0).collect::<Vec<_>>().join(" ");
    let is_mir = stage.1.tool == Some(interestingness::Tool::Llc);
    let output = if is_mir { "output.mir" } else { "output.ll" };
    let stages = &[(stage.0, stage.1.clone(), output)];
    let filter = match is_mir {
        true => format!("{IR_OF_MIR} {output} | {WITHOUT_NOISE}"),
        false => format!("{WITHOUT_NOISE} {output}"),
    };
    let set_up = format!(
        "{OWN_FOLDER}cp {name} {names} \"$work\" && cd \"$work\" || exit 2\n{}{filter} >actual.ll || exit 2\n",
        steps.script(stages, name)
    );
    let check = format!(
        "# No run shows this fault, so the output is compared with those that are known to have it.\n\
         for wrong in {names}; do\n  \
           cmp -s \"$wrong\" actual.ll && echo \"run.sh: the output is $wrong\" >&2 && return 0\n\
         done\n\
         diff {FIRST} actual.ll | head -n 40 >&2\n\
         echo \"run.sh: the output is none that is known to be wrong\" >&2\n\
         return 1"
    );
    let mut runs = vec!["rm -rf %t && mkdir %t && cd %t".to_owned()];
    runs.extend(steps.lit(stages, LIT_FILE));
    runs.push(format!("{filter} > actual.ll"));
    let differs =
        |name: &str| format!("not cmp -s {} actual.ll", lit_word(&format!("{LIT_FOLDER}{name}")));
    runs.extend(files.iter().map(|it| differs(&it.0)));
    Shows {
        steps: steps.typed(stages, name),
        script: Script { set_up, check },
        lit: LitTest { runs, checks: Vec::new() },
        files,
    }
}

/// Without the lines that [`WITHOUT_NOISE`] drops.
pub fn plain(ir: &[u8]) -> Vec<u8> {
    let is_noise = |line: &[u8]| line == b"\n" || NOISE.iter().any(|it| line.starts_with_str(it));
    ir.lines_with_terminator().filter(|it| !is_noise(it)).flatten().copied().collect()
}
