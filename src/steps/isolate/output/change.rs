//! Tells the difference between two versions of a module.

use std::sync::LazyLock;

use imara_diff::{Algorithm, Diff, InternedInput};
use regex::Regex;

const MOST_LINES: usize = 24;

/// The lines that go, after `-`, and those that come, after `+`.
pub fn change(old: &[u8], new: &[u8]) -> Vec<String> {
    // One more instruction renumbers all that follow it.
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[%!#][0-9]+|^[0-9]+:.*").expect("the pattern is valid"));
    let texts = [old, new].map(String::from_utf8_lossy);
    let [old, new] = texts.each_ref().map(|text| {
        // Each run reads its input under another name, and MIR lists its registers.
        let is_code = |line: &&str| !line.starts_with([';', '-']) && !line.starts_with("source_");
        text.lines().map(str::trim).filter(is_code).collect::<Vec<_>>()
    });
    let [old_shapes, new_shapes] = [&old, &new]
        .map(|lines| lines.iter().map(|line| NUMBER.replace_all(line, "")).collect::<Vec<_>>());
    let mut input = InternedInput::<&str>::default();
    if old_shapes == new_shapes {
        input.update_before(old.iter().copied());
        input.update_after(new.iter().copied());
    } else {
        input.update_before(old_shapes.iter().map(|it| &**it));
        input.update_after(new_shapes.iter().map(|it| &**it));
    }
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let mut lines = Vec::new();
    for hunk in diff.hunks() {
        lines.extend(hunk.before.map(|at| format!("- {}", old[at as usize])));
        lines.extend(hunk.after.map(|at| format!("+ {}", new[at as usize])));
    }
    if lines.len() > MOST_LINES + 1 {
        let more = lines.split_off(MOST_LINES).len();
        lines.push(format!("  and {more} more lines"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::change;

    #[test]
    fn renumbering_is_no_change_but_a_new_operand_is() {
        let old = b"%1 = add i8 %0, 0\n%2 = mul i8 %1, 3\nret i8 %2\n";
        assert_eq!(change(old, b"%1 = mul i8 %0, 3\nret i8 %1\n"), ["- %1 = add i8 %0, 0"]);
        assert_eq!(change(b"ret i8 %1\n", b"ret i8 %0\n"), ["- ret i8 %1", "+ ret i8 %0"]);
    }
}
