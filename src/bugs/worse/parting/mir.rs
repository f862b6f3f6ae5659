//! The measures, as far as a dump of a machine function shows them.

use std::collections::BTreeMap;

use crate::bugs::worse::measure::Counted;

/// How the opcodes begin that make no code.
const PSEUDO: [&str; 13] = [
    "PHI",
    "IMPLICIT_DEF",
    "KILL",
    "DBG_",
    "CFI_",
    "REG_SEQUENCE",
    "INSERT_SUBREG",
    "SUBREG_TO_REG",
    "EXTRACT_SUBREG",
    "LIFETIME_",
    "ADJCALLSTACK",
    "EH_LABEL",
    "BUNDLE",
];

/// `None` for a measure that only assembly shows.
pub fn count(dump: &str, counted: Counted) -> Option<i64> {
    let accesses = |line: &str, kind| line.split_once(" :: ").is_some_and(|it| it.1.contains(kind));
    let counts: &dyn Fn(&str) -> bool = match counted {
        Counted::Instructions => &|_| true,
        Counted::Calls => &|line| line.contains("<regmask"),
        Counted::Loads => &|line| accesses(line, "load "),
        Counted::Stores => &|line| accesses(line, "store "),
        Counted::Spills => &|line| accesses(line, "into %stack."),
        Counted::Registers => return Some(vector_registers(dump)),
        Counted::LoopInstructions | Counted::Vectors | Counted::Matches => return None,
    };
    Some(instructions(dump).filter(|(_, line)| counts(line)).count() as i64)
}

pub fn opcodes(dump: &str) -> Vec<&str> {
    instructions(dump).map(|(opcode, _)| opcode).collect()
}

/// The lines of the blocks, without their slot indexes.
fn body(dump: &str) -> impl Iterator<Item = &str> {
    let lines = dump.lines().map(|line| line.split_once('\t').map_or(line, |it| it.1).trim_start());
    lines.skip_while(|line| !line.starts_with("bb.")).take_while(|line| !line.starts_with("# End"))
}

/// Each with its opcode.
fn instructions(dump: &str) -> impl Iterator<Item = (&str, &str)> {
    body(dump).filter_map(|line| {
        let is_other =
            ["bb.", "liveins:", "successors:", ";"].iter().any(|it| line.starts_with(it));
        let is_opcode =
            |word: &&str| !word.starts_with(['%', '$']) && word.contains(char::is_uppercase);
        let opcode = line.split(' ').find(is_opcode).filter(|_| !is_other)?;
        // Most copies of virtual registers are gone after allocation.
        let is_free = PSEUDO.iter().any(|it| opcode.starts_with(it))
            || opcode == "COPY" && line.contains('%');
        (!is_free).then_some((opcode, line))
    })
}

/// After allocation, the VGPRs in use. Before it, an estimate of the most that are live at once.
fn vector_registers(dump: &str) -> i64 {
    let number =
        |text: &str| text.split(|it: char| !it.is_ascii_digit()).next()?.parse::<i64>().ok();
    // Each virtual register's first line, last line and width, and the lines that each loop spans.
    let (mut lives, mut loops) = (BTreeMap::<i64, (usize, usize, i64)>::new(), Vec::new());
    let (mut starts, mut back_to, mut physical) = (BTreeMap::new(), Vec::new(), 0);
    let lines: Vec<_> = body(dump).chain(["bb."]).collect();
    for (at, line) in lines.iter().enumerate() {
        if let Some(block) = line.strip_prefix("bb.") {
            loops.extend(back_to.drain(..).map(|start| (start, at)));
            starts.insert(number(block), at);
        } else if line.starts_with("successors:") {
            back_to.extend(
                line.split("%bb.").skip(1).filter_map(|it| starts.get(&number(it)).copied()),
            );
        }
        physical = line
            .split("vgpr")
            .skip(1)
            .filter_map(number)
            .fold(physical, |most, it| most.max(it + 1));
        for (register, class) in
            line.split('%').skip(1).filter_map(|it| it.split([' ', ',']).next()?.split_once(':'))
        {
            let bits = ["vgpr_", "vreg_", "agpr_", "areg_", "av_"]
                .iter()
                .find_map(|it| number(class.strip_prefix(it)?));
            if let Some((register, bits)) = number(register).zip(bits) {
                lives.entry(register).or_insert((at, at, (bits + 31) / 32)).1 = at;
            }
        }
    }
    let mut changes = vec![0; lines.len()];
    for &(first, last, width) in lives.values() {
        // What a loop reads from outside stays live all through it.
        let around =
            loops.iter().filter(|(start, end)| first < *start && (*start..*end).contains(&last));
        changes[first] += width;
        changes[around.map(|it| it.1).max().unwrap_or(last)] -= width;
    }
    let live =
        changes.iter().scan(0, |live, change| Some(*live + change).inspect(|it| *live = *it));
    live.max().filter(|_| !lives.is_empty()).unwrap_or(physical)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUMP: &str = "# Machine code for function f: IsSSA
Function Live Ins: $vgpr0 in %0

0B\tbb.0 (%ir-block.2):
\t  liveins: $vgpr0
16B\t  %0:vgpr_32(s32) = COPY $vgpr0
32B\t  %1:vreg_128 = GLOBAL_LOAD_DWORDX4 %0:vgpr_32 :: (load (s128) from %ir.p)
48B\t  %2:vreg_64_align2 = nofpexcept GLOBAL_LOAD_DWORDX2 %0:vgpr_32 :: (load (s64) from %ir.q)
64B\t  GLOBAL_STORE_DWORDX4 %0:vgpr_32, %1:vreg_128 :: (store (s128) into %ir.p)
80B\t  SI_SPILL_V64_SAVE %2.sub0:vreg_64_align2 :: (store (s64) into %stack.0)

# End machine code for function f.
";

    #[test]
    fn a_dump_has_the_measures_that_do_not_need_assembly() {
        use Counted::*;
        let counts =
            [Instructions, Loads, Stores, Spills, Calls, Registers].map(|it| count(DUMP, it));
        assert_eq!(counts, [4, 2, 2, 1, 0, 7].map(Some));
        assert_eq!(count(DUMP, Matches), None);
        assert_eq!(count("bb.0:\n  $vgpr4_vgpr5 = V_MOV_B64 $vgpr0_vgpr1\n", Registers), Some(6));
    }
}
