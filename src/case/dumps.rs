//! Reads the IR that `-print-before` and `-stop-before` write.

use std::sync::LazyLock;

use regex::Regex;

const BANNER: &str = "*** IR Dump Before ";

/// A legacy pass, as its banner names it.
#[derive(Debug, PartialEq)]
pub struct Banner<'a> {
    pub display_name: &'a str,
    pub argument: &'a str,
    pub is_machine_pass: bool,
}

/// `# *** IR Dump Before Machine code sinking (machine-sink) ***:`
pub fn legacy_banners(log: &str) -> impl Iterator<Item = Banner<'_>> {
    log.lines().filter_map(|line| legacy_banner(line, "Before"))
}

/// `when` is `Before` or `After`.
pub fn legacy_banner<'a>(line: &'a str, when: &str) -> Option<Banner<'a>> {
    let (lead, rest) = line.split_once("*** IR Dump ")?;
    let rest = rest.strip_prefix(when)?.strip_prefix(' ')?;
    let (display_name, argument) = rest.split_once(") ***")?.0.rsplit_once(" (")?;
    Some(Banner { display_name, argument, is_machine_pass: lead == "# " })
}

/// The module printed before the `nth` execution of `pass`, under `-print-module-scope`.
pub fn nth_module<'a>(log: &'a str, pass: &str, nth: usize) -> Option<&'a str> {
    let (banner, _) = log.match_indices(&format!("{BANNER}{pass} ")).nth(nth)?;
    let dump = log[banner..].split_once('\n')?.1.trim_start();
    // Region passes print bare blocks whatever the scope.
    dump.starts_with("; ModuleID").then(|| &dump[..end_of_module(dump)])
}

/// Nothing marks the end of a dump, and the crash message follows it directly.
fn end_of_module(dump: &str) -> usize {
    // From LLVM 23 on, `module asm` has its strings on indented lines of their own.
    const KEYWORDS: [&str; 7] = [
        "source_filename ",
        "target ",
        "module ",
        "    \"",
        "declare ",
        "attributes ",
        "uselistorder",
    ];
    let (mut end, mut in_body) = (0, false);
    for line in dump.split_inclusive('\n') {
        if in_body {
            in_body = !line.starts_with('}');
        } else if line.starts_with("define ") {
            in_body = true;
        } else if line.contains(BANNER)
            || !(line.starts_with([';', '%', '$', '@', '!', '^', '\n'])
                || KEYWORDS.iter().any(|keyword| line.starts_with(keyword)))
        {
            break;
        }
        end += line.len();
    }
    end
}

/// The IR module that a MIR file starts with, indented, between `--- |` and `...`.
pub fn module_of_mir(mir: &str) -> Option<String> {
    let block = mir.strip_prefix("--- |\n")?.split_inclusive('\n');
    let lines = block.take_while(|line| line.starts_with([' ', '\n']));
    Some(lines.map(|line| line.strip_prefix("  ").unwrap_or(line)).collect())
}

/// For a stack slot that holds several variables, llc prints their debug info run together, and
/// then cannot read it. Such a slot loses its debug info.
pub fn readable_mir(mir: &str) -> String {
    static SHARED_SLOT: LazyLock<Regex> = LazyLock::new(|| {
        let fields = r"debug-info-variable: '![0-9]+![^']*',\s*debug-info-expression: '[^']*',\s*debug-info-location: '[^']*'";
        Regex::new(fields).expect("the pattern is valid")
    });
    SHARED_SLOT.replace_all(mir, "debug-info-variable: ''").into_owned()
}

/// Whether instruction selection has filled any function of a MIR file.
pub fn has_machine_code(mir: &str) -> bool {
    mir.split("\nbody:")
        .skip(1)
        .any(|body| body.trim_start_matches([' ', '|', '\n']).starts_with("bb."))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "; ModuleID = 'x'\n\ndefine void @f() {\nentry:\n  ret void\n}\n";

    #[test]
    fn a_dump_ends_at_the_next_banner_or_the_crash() {
        let banner = "; *** IR Dump Before DCEPass on f ***\n";
        let log = format!("{banner}{MODULE}{banner}{MODULE}LLVM ERROR: no\n@not = ir\n");
        assert_eq!(nth_module(&log, "DCEPass", 0), Some(MODULE));
        assert_eq!(nth_module(&log, "DCEPass", 1), Some(MODULE));
        assert_eq!(nth_module(&log, "DCEPass", 2), None);
        assert_eq!(nth_module(&log, "DCE", 0), None);
    }

    #[test]
    fn module_asm_may_take_several_lines() {
        let module =
            MODULE.replace("\n\n", "\nmodule asm(target_cpu: \"z\")\n    \"a\"\n    \"b\"\n\n");
        let log = format!("; *** IR Dump Before DCEPass on f ***\n{module}LLVM ERROR: no\n");
        assert_eq!(nth_module(&log, "DCEPass", 0), Some(&*module));
    }

    #[test]
    fn a_display_name_may_hold_parentheses() {
        let log = "# *** IR Dump Before Expand memcmp() (late) (expand-memcmp) ***:\n";
        let expected = Banner {
            display_name: "Expand memcmp() (late)",
            argument: "expand-memcmp",
            is_machine_pass: true,
        };
        assert_eq!(legacy_banners(log).collect::<Vec<_>>(), [expected]);
    }

    #[test]
    fn only_a_shared_slot_loses_its_debug_info() {
        let slot = |ids| {
            format!(
                "{{ debug-info-variable: '{ids}', debug-info-expression: '!e', \n debug-info-location: '{ids}' }}"
            )
        };
        assert_eq!(readable_mir(&slot("!5")), slot("!5"));
        assert_eq!(readable_mir(&slot("!5!7")), "{ debug-info-variable: '' }");
    }

    #[test]
    fn mir_gives_up_its_module() {
        let indented: String = MODULE.lines().map(|line| format!("  {line}\n")).collect();
        let mir = format!("--- |\n{indented}...\n---\nname: f\nbody:             |\n\n...\n");
        assert_eq!(module_of_mir(&mir).as_deref(), Some(MODULE));
        assert!(!has_machine_code(&mir));
        assert!(has_machine_code(&mir.replace("|\n\n...", "|\n  bb.0.entry:\n...")));
    }
}
