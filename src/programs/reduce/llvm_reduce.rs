//! llvm-reduce's spellings: its pass names, and long flags with one dash.

use std::ffi::OsString;

use clap::CommandFactory;

use super::Args;

type Passes = &'static [(&'static str, &'static [&'static str])];

/// Each of llvm-reduce's IR passes, with the reducers that have its effect.
const IR_PASSES: Passes = &[
    ("strip-debug-info", &["debug-info"]),
    ("functions", &["functions", "focus"]),
    ("function-bodies", &["function-bodies"]),
    ("special-globals", &["unused"]),
    ("aliases", &["aliases"]),
    ("ifuncs", &["aliases"]),
    ("simplify-conditionals-true", &["branches"]),
    ("simplify-conditionals-false", &["branches"]),
    ("invokes", &["invokes", "landing-pads"]),
    ("unreachable-basic-blocks", &["unreachable-blocks"]),
    ("basic-blocks", &["blocks", "switch-cases"]),
    ("simplify-cfg", &["merge-blocks"]),
    ("function-data", &["linkage"]),
    ("global-values", &["linkage"]),
    ("global-objects", &["linkage", "alignment"]),
    ("global-initializers", &["initializers"]),
    ("global-variables", &["globals"]),
    ("di-metadata", &["metadata-nodes"]),
    ("dbg-records", &["debug-records"]),
    ("distinct-metadata", &["metadata-nodes"]),
    ("metadata", &["attachments"]),
    ("named-metadata", &["named-metadata"]),
    ("arguments", &["arguments"]),
    ("instructions", &["effects", "instructions"]),
    ("simplify-instructions", &["instructions"]),
    ("ir-passes", &["ir-passes"]),
    ("operands-zero", &["operands"]),
    ("operands-one", &["operands"]),
    ("operands-nan", &["operands"]),
    ("operands-poison", &["operands"]),
    ("operands-undef", &["operands"]),
    ("operands-to-args", &["operands"]),
    ("operands-skip", &["operands"]),
    ("operand-bundles", &["operand-bundles"]),
    ("attributes", &["attributes"]),
    ("target-features-attr", &["target-features"]),
    ("module-data", &["module-data", "target-triple"]),
    ("opcodes", &["opcodes"]),
    ("arguments-to-return", &["returns"]),
    ("instructions-to-return", &["returns"]),
    ("volatile", &["flags"]),
    ("atomic-ordering", &["atomics"]),
    ("syncscopes", &["atomics"]),
    ("instruction-flags", &["flags"]),
    ("inline-call-sites", &["inline"]),
    ("sink-defs-to-uses", &["sink"]),
];

const MIR_PASSES: Passes = &[
    ("instructions", &["instructions"]),
    ("ir-instruction-references", &["ir-instruction-references"]),
    ("ir-block-references", &["ir-block-references"]),
    ("ir-function-references", &["ir-function-references"]),
    ("instruction-flags", &["instruction-flags"]),
    ("register-uses", &["register-uses"]),
    ("register-defs", &["register-defs"]),
    ("register-hints", &["register-hints"]),
    ("register-masks", &["register-masks"]),
];

pub(super) fn reducers_of(pass: &str) -> impl Iterator<Item = &'static str> {
    let rows = IR_PASSES.iter().chain(MIR_PASSES).filter(move |(name, _)| *name == pass);
    rows.flat_map(|(_, reducers)| reducers.iter().copied())
}

pub(super) fn listing() -> String {
    let rows = |passes: Passes| -> String {
        passes
            .iter()
            .map(|(name, reducers)| format!("\n  {name:28} {}", reducers.join(", ")))
            .collect()
    };
    let title = "Delta passes for --delta-passes=A,B, and the reducers that stand for them:";
    format!("{title}\n IR:{}\n MIR:{}", rows(IR_PASSES), rows(MIR_PASSES))
}

/// Gives a second dash to each long flag that has one, as LLVM's tools allow.
pub(super) fn with_double_dashes(words: Vec<OsString>) -> Vec<OsString> {
    let mut command = Args::command();
    command.build();
    let takes_value = |name: &str| {
        let is_named = |arg: &&clap::Arg| {
            arg.get_long()
                .into_iter()
                .chain(arg.get_all_aliases().unwrap_or_default())
                .any(|long| long == name)
        };
        Some(command.get_arguments().find(is_named)?.get_action().takes_values())
    };
    let is = |value: Option<&str>, words: [&str; 4]| value.is_some_and(|it| words.contains(&it));
    let (mut is_value, mut is_command) = (true, false);
    let respell = |word: OsString| {
        let text = word.to_string_lossy();
        if std::mem::take(&mut is_value) || is_command || !text.starts_with('-') {
            return Some(word);
        }
        is_command = text == "--";
        let flag = text.trim_start_matches('-');
        let (name, value) =
            flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        Some(match takes_value(name) {
            // LLVM's switches take a value that says on or off.
            Some(false) if is(value, ["true", "True", "TRUE", "1"]) => format!("--{name}").into(),
            Some(false) if is(value, ["false", "False", "FALSE", "0"]) => return None,
            Some(takes_value) => {
                is_value = takes_value && value.is_none();
                let dash = if text.starts_with("--") { "" } else { "-" };
                [dash.as_ref(), word.as_os_str()].join("".as_ref() as &std::ffi::OsStr)
            }
            // `--o` and `--j=2` are as good as `-o` and `-j=2`.
            None if name.len() == 1 && text.starts_with("--") => text[1..].into(),
            None => word,
        })
    };
    words.into_iter().filter_map(respell).collect()
}

#[cfg(test)]
mod tests {
    use reducers::Document;

    use super::*;

    #[test]
    fn flags_get_a_dash_but_values_and_commands_do_not() {
        let respelt = |line: &str| {
            let words = with_double_dashes(line.split(' ').map(OsString::from).collect());
            words.join(" ".as_ref() as &std::ffi::OsStr).into_string().unwrap()
        };
        assert_eq!(
            respelt("reduce -test=t.sh -test-arg -verbose -in-place=true -resume=0 -j=2 x.ll"),
            "reduce --test=t.sh --test-arg -verbose --in-place -j=2 x.ll"
        );
        assert_eq!(
            respelt("reduce --o y.ll x.ll -- opt -passes=sroa"),
            "reduce -o y.ll x.ll -- opt -passes=sroa"
        );
    }

    #[test]
    fn each_mir_pass_stands_for_reducers_that_exist() {
        for name in MIR_PASSES.iter().flat_map(|(_, reducers)| *reducers) {
            assert!(ir::mir::File::REDUCERS.iter().any(|reducer| reducer.name == *name), "{name}");
        }
    }

    #[test]
    fn each_ir_pass_stands_for_reducers_that_exist() {
        for name in IR_PASSES.iter().flat_map(|(_, reducers)| *reducers) {
            assert!(ir::Module::REDUCERS.iter().any(|reducer| reducer.name == *name), "{name}");
        }
    }
}
