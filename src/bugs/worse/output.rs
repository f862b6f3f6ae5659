//! The functions in what opt or llc prints. `count.sh` must find the same lines, so each reader
//! has its awk program beside it.

const BEGIN: &str = "-- Begin function ";
const END: &str = "-- End function";
const NUMBERED: [&str; 4] = ["OUTLINED_FUNCTION_", "outlined_ir_func_", ".cold.", ".specialized."];

/// Each awk program prints the lines of the function in `$name`, and fails if there are none.
const IR_AWK: &str = r#"/^define / { on = index($0, "@" ENVIRON["name"] "(") || index($0, "@\"" ENVIRON["name"] "\"(") }
  on { found = 1; print }
  /^}/ { on = 0 }
  END { exit !found }"#;
const ASSEMBLY_AWK: &str = r#"/-- Begin function / { own = $0; sub(/.*-- Begin function /, "", own); on = code = own == ENVIRON["name"] }
  /-- End function/ { code = 0 }
  on && (code || /^;/) { found = 1; print }
  END { exit !found }"#;
/// Does what [`in_loops`] does.
pub const LOOPS_AWK: &str = r#"/^[^ \t]*BB[0-9]+_[0-9]+:|%bb\.[0-9]+:/ { on = 0 }
  /in Loop: |Loop Header: / { on = 1 }
  on"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Ir,
    Assembly,
}

#[derive(Clone)]
pub struct Output {
    pub language: Language,
    pub text: String,
    /// What opt made, if llc went on from there.
    pub optimised: Option<Vec<u8>>,
}

pub struct Code<'a> {
    pub name: &'a str,
    pub language: Language,
    pub lines: Vec<&'a str>,
}

impl Language {
    pub fn awk(self) -> &'static str {
        if self == Self::Ir { IR_AWK } else { ASSEMBLY_AWK }
    }
}

impl Output {
    pub fn functions(&self) -> Vec<Code<'_>> {
        let (language, mut functions, mut is_open) = (self.language, Vec::new(), false);
        for line in self.text.lines() {
            let name = match language {
                Language::Ir => line.strip_prefix("define ").and_then(defined_name),
                Language::Assembly => line.rsplit_once(BEGIN).map(|(_, name)| name),
            };
            if let Some(name) = name {
                functions.push(Code { name, language, lines: Vec::new() });
            }
            let is_assembly = language == Language::Assembly;
            is_open = name.is_some() || is_open && !(is_assembly && line.contains(END));
            // AMDGPU gives a function's registers in comments after its end.
            if is_open || is_assembly && line.starts_with(';') {
                functions.last_mut().into_iter().for_each(|it| it.lines.push(line));
            }
            is_open &= is_assembly || !line.starts_with('}');
        }
        // Only a name tells that two functions are the same, and not one that LLVM has numbered.
        functions.retain(|it| {
            let stem = it.name.trim_end_matches(|it: char| it.is_ascii_digit());
            !stem.is_empty() && !NUMBERED.iter().any(|end| stem.ends_with(end))
        });
        functions
    }

    pub fn function(&self, name: &str) -> Option<Code<'_>> {
        self.functions().into_iter().find(|it| it.name == name)
    }

    /// What opt made, if it ran.
    pub fn ir(&self) -> Option<&[u8]> {
        self.optimised
            .as_deref()
            .or((self.language == Language::Ir).then_some(self.text.as_bytes()))
    }
}

impl Code<'_> {
    /// The number in a comment of AMDGPU's, such as `; Occupancy: 8`.
    pub fn figure(&self, label: &str) -> Option<u64> {
        let figure = |line: &&str| {
            line.strip_prefix("; ")?.strip_prefix(label)?.strip_prefix(": ")?.parse().ok()
        };
        self.lines.iter().find_map(figure)
    }

    /// Without the directives and comments that say nothing of the code.
    pub fn shown(&self) -> String {
        const FIGURES: [&str; 4] = ["NumVgprs:", "NumAgprs:", "ScratchSize:", "Occupancy:"];
        let is_shown = |line: &&str| match line.trim_start().chars().next() {
            _ if self.language == Language::Ir => true,
            Some('.') => line.contains("BB") && line.contains(':'),
            Some(';' | '#' | '/') => {
                line.contains("%bb.") || FIGURES.iter().any(|it| line.contains(it))
            }
            first => first.is_some() && !line.contains(BEGIN),
        };
        self.lines.iter().copied().filter(is_shown).collect::<Vec<_>>().join("\n")
    }
}

/// llc marks each block of a loop with a comment.
pub fn in_loops<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut is_inside = false;
    let keep = |line: &&str| {
        let label = line.split_once(':').map_or("", |(label, _)| label);
        let is_block = label.ends_with(|it: char| it.is_ascii_digit())
            && (label.contains("%bb.") || label.contains("BB") && !label.contains([' ', '\t']));
        is_inside =
            is_inside && !is_block || line.contains("in Loop: ") || line.contains("Loop Header: ");
        is_inside
    };
    lines.iter().copied().filter(keep).collect()
}

fn defined_name(header: &str) -> Option<&str> {
    let rest = header.split_once('@')?.1;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split('(').next(),
    }
}
