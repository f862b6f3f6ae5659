//! CHECK lines for a lit test, in the style of LLVM's `update_test_checks.py`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use interestingness::{Invocation, Tool};
use ir::lexer::{Kind, tokens};
use ir::{Function, Item, ItemKind, Module, Span, Symbol};

use super::Scrubber;
use super::lit::lit_word;
use super::run_script::plain_words;

/// A test that the opt or llc command, which has no files, makes `output` of `module`.
pub fn checked_test(
    flags: &Invocation,
    title: &str,
    module: &[u8],
    output: &[u8],
    scrubber: &Scrubber,
) -> Option<Vec<u8>> {
    let words: Vec<_> = plain_words(flags, scrubber).iter().map(|it| lit_word(it)).collect();
    let run = Some(words.join(" ")).filter(|run| !run.contains(['\n', '\r']))?;
    let head = format!("; RUN: {run} %s -o - | FileCheck %s\n; END.\n\n; {title}\n\n");
    Some([head.into_bytes(), with_checks(module, output, flags.tool == Some(Tool::Llc))?].concat())
}

/// `module` with CHECK lines at the head of each function. `output` is what a good opt, or a good
/// llc, makes of it. `None` if no function of the module is left in that.
fn with_checks(module: &[u8], output: &[u8], is_assembly: bool) -> Option<Vec<u8>> {
    let module = Module::read(module.to_vec()).ok()?;
    let optimised = Module::read(if is_assembly { Vec::new() } else { output.to_vec() }).ok()?;
    let assembly = String::from_utf8_lossy(output);
    let (mut text, mut is_checked) = (Vec::new(), false);
    for item in module.items() {
        let checks = match item.kind {
            ItemKind::Definition if is_assembly => assembly_checks(item, &assembly),
            ItemKind::Definition => optimised.function(item.symbol).and_then(ir_checks),
            _ => None,
        };
        let body = checks.as_ref().map_or(0, |_| item.statement().text.len());
        is_checked |= checks.is_some();
        text.extend(
            [&item.text[..body], checks.unwrap_or_default().as_bytes(), &item.text[body..]]
                .concat(),
        );
    }
    is_checked.then_some(text)
}

/// Gives each value and block a FileCheck variable, so that a test outlives their renaming.
#[derive(Default)]
struct Variables {
    names: BTreeMap<Symbol, String>,
    taken: BTreeSet<String>,
}

impl Variables {
    /// `pattern` matches the text the first time.
    fn mention(&mut self, local: Symbol, spelling: &str, stem: &str, pattern: &str) -> String {
        if let Some(name) = self.names.get(&local) {
            return format!("[[{name}]]");
        }
        let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
        let mut name: String = spelling.chars().map(letter).collect();
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            name.insert_str(0, stem);
        }
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        self.names.insert(local, name.clone());
        format!("[[{name}:{pattern}]]")
    }

    /// The stretch of `text`, with patterns for what LLVM numbers or names.
    fn generalise(&mut self, function: &Function, text: &[u8], stretch: Span) -> String {
        let (mut line, mut copied) = (String::new(), stretch.start);
        for token in tokens(text).filter(|token| stretch.contains(token.span)) {
            let spelling = String::from_utf8_lossy(token.span.of(text));
            let symbol = Symbol::of_token(token.kind, token.span.of(text));
            let definition = symbol.and_then(|it| function.analysis().definition(it));
            let pattern = match (token.kind, symbol.zip(definition)) {
                (Kind::Local, Some((block, ir::Definition::Block(_)))) => {
                    format!("%{}", self.mention(block, &spelling[1..], "BB", "[^ ,]+"))
                }
                (Kind::Local, Some((value, _))) => {
                    self.mention(value, &spelling[1..], "TMP", "%.*")
                }
                (Kind::AttributeGroup | Kind::MetadataNumber, _) => {
                    format!("{}{{{{[0-9]+}}}}", &spelling[..1])
                }
                _ => continue,
            };
            line += &pattern_for(Span::new(copied, token.span.start).of(text));
            line += &pattern;
            copied = token.span.end;
        }
        line + &pattern_for(Span::new(copied, stretch.end).of(text))
    }
}

fn ir_checks(function: &Function) -> Option<String> {
    let (header, mut variables) = (&function.header, Variables::default());
    function.blocks.first()?;
    let list = header.list.start + 1;
    let label = pattern_for(header.at(Span::new(header.span.start, list)));
    let rest = variables.generalise(function, &header.text, Span::new(list, header.span.end));
    let mut checks = format!("; CHECK-LABEL: {label}\n; CHECK-SAME: {rest}\n");
    for (index, block) in function.blocks.iter().enumerate() {
        let spelling = String::from_utf8_lossy(&block.spelling()[1..]).into_owned();
        if block.has_label() {
            let name = variables.mention(block.name, &spelling, "BB", "[^ :]+");
            let check = if index == 0 { "CHECK-NEXT:  " } else { "CHECK:       " };
            writeln!(checks, "; {check}{name}:").ok()?;
        }
        for instruction in &block.instructions {
            for line in variables.generalise(function, &instruction.text, instruction.span).lines()
            {
                writeln!(checks, "; CHECK-NEXT:    {}", line.trim()).ok()?;
            }
        }
    }
    Some(checks + ";\n")
}

fn assembly_checks(function: &Item, assembly: &str) -> Option<String> {
    let name = String::from_utf8_lossy(&function.name()[1..]);
    let is_label = |line: &&str| line.trim_start_matches(".L").starts_with(&format!("{name}:"));
    let lines = assembly.lines().skip_while(|line| !is_label(line)).skip(1);
    let body: Vec<_> = lines.take_while(|line| !line.contains("Lfunc_end")).collect();
    let (mut checks, mut check) =
        (format!("; CHECK-LABEL: {}:\n", pattern_for(name.as_bytes())), "CHECK:     ");
    for line in body.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")) {
        // Directives say nothing of the code, and change with the file around it.
        if line.is_empty() || line.starts_with('.') && !line.contains(':') {
            check = "CHECK:     ";
            continue;
        }
        let indent = if line.starts_with(['.', '#', ';', '/']) { "" } else { "  " };
        writeln!(checks, "; {check}  {indent}{}", pattern_for(line.as_bytes())).ok()?;
        check = "CHECK-NEXT:";
    }
    (!body.is_empty()).then_some(checks)
}

/// FileCheck gives `{{` and `[[` a meaning.
pub fn pattern_for(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace("{{", "{{[{][{]}}");
    text.replace("[[", r"{{\[\[}}")
}
