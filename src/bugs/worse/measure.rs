//! The measures. Each is a pattern for lines, so that a report can count them with `grep -P`.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::output::{Code, LOOPS_AWK, Language, in_loops};
use crate::report::{Scrubber, literal};

/// The lines that count, and those among them that do not.
type Patterns = (&'static str, Option<&'static str>);

const INSTRUCTION: Patterns = (r"^\t\s*([a-zA-Z]|@[%!])", None);
const CALL: Patterns = (
    r"^\t((call[lq]?|call\.uni|bl|blr|blx|jalr?|tail|brasl|bctrl|s_swappc_b64)\s|(b|jg)\t[A-KM-Za-z_])|# TAILCALL",
    None,
);
/// Only x86 has `(%` in an address, and there the destination comes last.
const LOAD: Patterns = (
    r"^\t([a-z][^#]*\(,?%|v?ld|vl[a-z]*\d+\.v|f?l[bhwd][uza]?x?\s|\w+\.load|\w+_load|ds_read)",
    Some(r"^\t(lea|nop|prefetch|(v?mov|set|v?p?extr|fi?st)[^#]*\)( \{%k\d\})?\s*(#|$))"),
);
const STORE: Patterns = (
    r"^\t([a-z][^#]*\(,?%[^#(]*\)( \{%k\d\})?\s*(#|$)|v?st|vs[a-z]*\d+\.v|f?s[bhwd]\s|\w+\.store|\w+_store|ds_write)",
    Some(
        r"^\t(cmp[bwlq]|test|bt[wlq]|nop|prefetch|push|call|jmp|i?div|i?mul|fi?(ld|add|sub|mul|div))",
    ),
);
/// x86 also keeps scalar floats in vector registers.
const VECTOR: Patterns = (
    r"^\t([a-z][^#]*%[xyz]mm|[a-z].*\b(v\d+\.\d+[bhsd]|[qz]\d+)\b|\w+\.\d+[bhsd]\s|v\w+\.v|v_pk_|v128\.|[if]\d+x\d+\.)",
    Some(
        r"^\t(v?(?:[a-oq-uw-z]\w*)s[sd]|v?cvt\w*s[sdi][lq]?)\s|^\tv?(movap[sd]|xorp[sd])\s+%xmm\d+, %xmm",
    ),
);
const IR_MARKERS: Option<&str> = Some(r"@llvm\.(dbg|lifetime|assume|experimental\.noalias)");

/// Each with its name, and its patterns for IR and for assembly.
const NAMED: [(&str, Counted, Option<Patterns>, Patterns); 8] = [
    ("instructions", Counted::Instructions, Some((r"^  [^ \];]", IR_MARKERS)), INSTRUCTION),
    ("loop-instructions", Counted::LoopInstructions, None, INSTRUCTION),
    (
        "calls",
        Counted::Calls,
        Some((r"^  (%.* = )?(\w*tail )?(call|invoke) ", Some(r"@llvm\.| asm "))),
        CALL,
    ),
    (
        "loads",
        Counted::Loads,
        Some((r"^  %.* = (load |.*@llvm\.masked\.(load|gather))", None)),
        LOAD,
    ),
    (
        "stores",
        Counted::Stores,
        Some((r"^  (store |.*@llvm\.masked\.(store|scatter))", None)),
        STORE,
    ),
    ("spills", Counted::Spills, None, (r"-byte (Folded )?Spill", None)),
    ("registers", Counted::Registers, None, (r"^; (Total)?NumVgprs: \d+$", None)),
    (
        "vector-instructions",
        Counted::Vectors,
        Some((r"^  [^ ].*<(vscale x )?\d+ x ", None)),
        VECTOR,
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counted {
    Instructions,
    LoopInstructions,
    Calls,
    Loads,
    Stores,
    Spills,
    Registers,
    Vectors,
    Matches,
}

#[derive(Clone, Debug)]
pub struct Measure {
    /// As `--measure` takes it.
    pub name: String,
    pub counted: Counted,
    /// 1 if more is worse, and -1 if fewer is. A count times this is its level.
    pub sign: i64,
    in_ir: Option<Rule>,
    in_assembly: Rule,
}

#[derive(Clone, Debug)]
struct Rule {
    pattern: Regex,
    except: Option<Regex>,
}

impl Measure {
    pub fn all_named() -> Vec<Self> {
        NAMED.iter().filter_map(|it| it.0.parse().ok()).collect()
    }

    pub fn needs_machine_code(&self) -> bool {
        self.in_ir.is_none()
    }

    /// `None` if such code has no such measure.
    pub fn of(&self, code: &Code) -> Option<u64> {
        let Rule { pattern, except } = self.rule(code.language)?;
        let looping = (self.counted == Counted::LoopInstructions).then(|| in_loops(&code.lines));
        let counts = |line: &[u8]| {
            pattern.is_match(line) && !except.as_ref().is_some_and(|it| it.is_match(line))
        };
        let lines =
            looping.as_ref().unwrap_or(&code.lines).iter().filter(|it| counts(it.as_bytes()));
        match self.counted {
            Counted::Registers => lines.filter_map(|it| it.rsplit(' ').next()?.parse().ok()).max(),
            _ => Some(lines.count() as u64),
        }
    }

    /// Vector instructions that are folded away are no loss. Those of a loop, or that have become
    /// scalar ones, are.
    pub fn is_loss(&self, [old, new]: [&Code; 2]) -> bool {
        static ALL: LazyLock<Measure> =
            LazyLock::new(|| "instructions".parse().expect("it is named"));
        let scalar = |code| Some(ALL.of(code)?.saturating_sub(self.of(code)?));
        let loops = |line: &&str| line.contains(" = phi ") || line.contains("Loop Header: ");
        self.counted != Counted::Vectors || scalar(new) > scalar(old) || new.lines.iter().any(loops)
    }

    /// Whether its pattern says nothing of this kind of assembly.
    pub fn is_blind_to(&self, assembly: &str) -> bool {
        use Counted::*;
        match self.counted {
            Loads | Stores | Vectors => assembly.contains("\t.intel_syntax"),
            // NVPTX and WebAssembly have as many registers as they need.
            Spills => assembly.contains("\n.target sm_") || assembly.contains("\t.functype\t"),
            _ => false,
        }
    }

    /// What it counts, for a sentence.
    pub fn noun(&self) -> String {
        match self.name.split_once(':') {
            Some((_, pattern)) => format!("lines that match {pattern}"),
            None => self.name.replace('-', " "),
        }
    }

    /// A script that prints what [`Self::of`] gives for `function`, or else exits 2.
    pub fn script(
        &self,
        function: &str,
        language: Language,
        scrubber: &Scrubber,
    ) -> Option<String> {
        let Rule { pattern, except } = self.rule(language)?;
        let word = |text: &str| literal(&scrubber.text(text));
        let mut filters = vec![r#"printf '%s\n' "$code""#.to_owned()];
        filters.extend(
            (self.counted == Counted::LoopInstructions).then(|| format!("awk '{LOOPS_AWK}'")),
        );
        filters.push(r#"grep -aP -e "$pattern""#.into());
        filters.extend(except.as_ref().map(|it| format!("grep -avP -e {}", word(it.as_str()))));
        filters.push(match self.counted {
            Counted::Registers => {
                r"grep -oP '\d+$' | sort -n | tail -n 1 | grep . || exit 2".into()
            }
            _ => "wc -l".into(),
        });
        Some(format!(
            "#!/bin/sh\n# Reads the compiler's output, and prints one measure of one function.\n\
             name={}\npattern={}\nexport name\n\
             echo | grep -qP -e \"$pattern\"\n[ $? -le 1 ] || exit 2\n\
             code=$(awk '{}') || exit 2\n{}\n",
            word(function),
            word(pattern.as_str()),
            language.awk(),
            filters.join(" |\n  ")
        ))
    }

    fn rule(&self, language: Language) -> Option<&Rule> {
        if language == Language::Ir { self.in_ir.as_ref() } else { Some(&self.in_assembly) }
    }
}

impl FromStr for Measure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.to_owned();
        if let Some((direction @ ("more" | "fewer"), pattern)) = text.split_once(':') {
            let in_class =
                pattern.contains('[') && ["&&", "--", "~~"].iter().any(|it| pattern.contains(it));
            if in_class || [r"\<", r"\>", r"\b{"].iter().any(|it| pattern.contains(it)) {
                return Err(r"a report counts with `grep -P`, which reads \<, \>, \b{} and operations on classes otherwise; use \b".into());
            }
            let rule =
                Rule { pattern: Regex::new(pattern).map_err(|it| it.to_string())?, except: None };
            let (counted, sign) = (Counted::Matches, if direction == "more" { 1 } else { -1 });
            return Ok(Self { name, counted, sign, in_ir: Some(rule.clone()), in_assembly: rule });
        }
        let Some(&(_, counted, in_ir, in_assembly)) = NAMED.iter().find(|it| it.0 == text) else {
            let names = NAMED.map(|it| it.0).join(", ");
            return Err(format!("the measures are {names}, more:REGEX and fewer:REGEX"));
        };
        let compiled = |pattern| {
            RegexBuilder::new(pattern).unicode(false).build().expect("the pattern is a constant")
        };
        let rule = |(pattern, except): Patterns| Rule {
            pattern: compiled(pattern),
            except: except.map(compiled),
        };
        let sign = if counted == Counted::Vectors { -1 } else { 1 };
        Ok(Self { name, counted, sign, in_ir: in_ir.map(rule), in_assembly: rule(in_assembly) })
    }
}
