//! Picks the IR verifier's complaints out of the values and metadata that it prints with them.

/// More distinct complaints than a module is likely to draw.
const MOST_COMPLAINTS: usize = 64;

/// How lines begin that some other part of LLVM printed: traces, dumps of IR, and lint's.
const FOREIGN: [&str; 19] = [
    "Undefined behavior: ",
    "Undefined result: ",
    "Unusual: ",
    "Pessimization: ",
    "BISECT: ",
    "OptDisable: ",
    "Running pass",
    "Running analysis",
    "Skipping pass",
    "Invalidating analysis",
    "Clearing all analysis",
    "Pass Arguments:",
    "*** IR Dump",
    "; ",
    "define ",
    "declare ",
    "attributes #",
    "target ",
    "}",
];
const TYPES: [&str; 12] = [
    "ptr",
    "label",
    "void",
    "half",
    "bfloat",
    "float",
    "double",
    "fp128",
    "x86_fp80",
    "ppc_fp128",
    "token",
    "metadata",
];

/// The distinct complaints at the end of `lines`, in the order they were printed.
pub(super) fn complaints(lines: &[&str]) -> Vec<String> {
    let is_foreign = |line: &&str| {
        FOREIGN.iter().any(|start| line.starts_with(start)) || line.contains("Executing Pass '")
            // What the verifier said of the input's debug info, which is then dropped.
            || line.contains("ignoring invalid debug info")
    };
    let start = lines.iter().rposition(is_foreign).map_or(0, |at| at + 1);
    let mut found: Vec<String> = Vec::new();
    for line in lines[start..].iter().filter(|line| is_complaint(line)) {
        if found.len() < MOST_COMPLAINTS && !found.iter().any(|seen| seen == line) {
            found.push((*line).to_owned());
        }
    }
    found
}

fn is_complaint(line: &str) -> bool {
    let Some((first, rest)) = line.split_once(' ') else { return false };
    let word = first.trim_end_matches('*');
    let is_integer = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
    let is_value = is_integer || TYPES.contains(&word) && rest.contains(['%', '@']);
    let is_prose = match first.strip_prefix(['!', '#', '\'']) {
        Some(name) => {
            name.starts_with(char::is_alphabetic) && !name.contains('(') && !rest.starts_with('=')
        }
        None => first.starts_with(char::is_alphabetic),
    };
    is_prose
        && !is_value
        && !line.starts_with("in function ")
        && !line.contains("warning: ")
        && !line.contains("(ignoring ")
}
