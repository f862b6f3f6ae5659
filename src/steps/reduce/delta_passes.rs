//! llvm-reduce's pass names.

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

pub fn reducers_of(pass: &str) -> impl Iterator<Item = &'static str> {
    let rows = IR_PASSES.iter().chain(MIR_PASSES).filter(move |(name, _)| *name == pass);
    rows.flat_map(|(_, reducers)| reducers.iter().copied())
}

pub fn listing() -> String {
    let rows = |passes: Passes| -> String {
        passes
            .iter()
            .map(|(name, reducers)| format!("\n  {name:28} {}", reducers.join(", ")))
            .collect()
    };
    let title = "Delta passes for --delta-passes=A,B, and the reducers that stand for them:";
    format!("{title}\n IR:{}\n MIR:{}", rows(IR_PASSES), rows(MIR_PASSES))
}

#[cfg(test)]
mod tests {
    use reducers::Document;

    use super::*;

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
