//! CHECK lines for a lit test, in the style of LLVM's `update_test_checks.py`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use interestingness::{Format, Invocation, Tool};
use ir::lexer::{Kind, tokens};
use ir::{Function, ItemKind, Module, Span, Symbol};

use super::Scrubber;
use super::lit::{lit_word, with_runs};
use super::run_script::plain_words;

/// A test that opt or llc makes of a module what a good LLVM does.
pub struct CheckedTest<'a> {
    /// The command, with no files, as it prints text.
    pub flags: &'a Invocation,
    /// The bug may be in writing an object file, which FileCheck cannot read.
    pub needs_object: bool,
    /// For a hang.
    pub time_limit: Option<Duration>,
    pub title: &'a str,
    /// That of the good LLVM.
    pub version: &'a str,
}

impl CheckedTest<'_> {
    /// `None` if no function of `module` is left in the good LLVM's `output`.
    pub fn text(&self, module: &[u8], output: &[u8], scrubber: &Scrubber) -> Option<Vec<u8>> {
        let Self { flags, title, version, .. } = *self;
        let limit = self.time_limit.map(|it| format!("timeout {}", it.as_secs_f64()));
        let words = plain_words(flags, scrubber).into_iter().map(|it| lit_word(&it));
        let run = limit.into_iter().chain(words).collect::<Vec<_>>().join(" ");
        let (format, printed) = (Format::detect(module), String::from_utf8_lossy(output));
        let (checked, input) = match format {
            // llc knows MIR by the name of its file.
            Format::Mir => (with_machine_checks(module, &printed)?, "%s -o -"),
            _ => (with_checks(module, output, flags.tool == Some(Tool::Llc))?, "< %s"),
        };
        let comment = format.comment();
        let mut runs = format!("{comment} RUN: {run} {input} | FileCheck %s\n");
        if self.needs_object {
            writeln!(runs, "{comment} RUN: {run} -filetype=obj %s -o /dev/null").ok()?;
        }
        let head = format!(
            "\n{comment} {title}\n{comment} The checks are the output of LLVM {version}.\n\n"
        );
        (!run.contains(['\n', '\r']))
            .then(|| with_runs(&runs, &[head.as_bytes(), &checked].concat(), comment))
    }
}

/// `module` with CHECK lines at the head of each function. `output` is what a good opt, or a good
/// llc, makes of it. `None` if no function of the module is left in that.
fn with_checks(module: &[u8], output: &[u8], is_llc: bool) -> Option<Vec<u8>> {
    let module = Module::read(module.to_vec()).ok()?;
    let (printed, is_mir) =
        (String::from_utf8_lossy(output), Format::detect(output) == Format::Mir);
    // Where llc stops before instruction selection, its MIR holds only IR.
    let embedded =
        printed.lines().skip(1).take_while(|it| *it != "...").collect::<Vec<_>>().join("\n");
    let ir = if is_mir {
        embedded.into_bytes()
    } else if is_llc {
        Vec::new()
    } else {
        output.to_vec()
    };
    let optimised = Module::read(ir).ok()?;
    let (mut text, mut is_checked) = (Vec::new(), false);
    for item in module.items() {
        let name = String::from_utf8_lossy(item.name().get(1..).unwrap_or_default());
        let checks = match item.kind {
            ItemKind::Definition if is_llc && !is_mir => assembly_checks(&name, &printed),
            ItemKind::Definition => machine_checks(&name, &printed, ";")
                .or_else(|| optimised.function(item.symbol).and_then(ir_checks)),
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

/// The MIR `module`, after CHECK lines for each of its functions.
fn with_machine_checks(module: &[u8], output: &str) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(module);
    let names = text.lines().filter_map(|line| Some(line.strip_prefix("name:")?.trim()));
    let of = |name| {
        machine_checks(name, output, "#").or(assembly_checks(name, output)
            .map(|it| it.lines().map(|line| format!("#{}\n", &line[1..])).collect()))
    };
    let checks: String = names.filter_map(of).collect();
    (!checks.is_empty()).then(|| [checks.as_bytes(), b"\n", module].concat())
}

/// For the body of a function in MIR.
fn machine_checks(name: &str, mir: &str, comment: &str) -> Option<String> {
    let is_head = |line: &&str| line.strip_prefix("name:").is_some_and(|it| it.trim() == name);
    let function = mir.lines().skip_while(|line| !is_head(line)).take_while(|line| *line != "...");
    let body = function.skip_while(|line| !line.starts_with("body:")).skip(1).map(str::trim);
    let (mut checks, mut check) = (String::new(), "CHECK:     ");
    for line in body {
        if !line.is_empty() {
            writeln!(checks, "{comment} {check} {}", pattern_for(line.as_bytes())).ok()?;
        }
        check = if line.is_empty() { "CHECK:     " } else { "CHECK-NEXT:" };
    }
    let label = pattern_for(name.as_bytes());
    (!checks.is_empty()).then(|| format!("{comment} CHECK-LABEL: name: {label}\n{checks}"))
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

fn assembly_checks(name: &str, assembly: &str) -> Option<String> {
    // PTX has a signature where other targets have a label, which Darwin starts with `_`.
    let [label, signature] = [":", "("].map(|it| format!("{name}{it}"));
    let is_label =
        |line: &str| ["", ".L", "_"].iter().any(|it| line.starts_with(&format!("{it}{label}")));
    let is_signature = |line: &str| {
        (line.contains(".func ") || line.contains(".entry "))
            && line.contains(&format!(" {signature}"))
    };
    let mut lines = assembly.lines().skip_while(|line| !is_label(line) && !is_signature(line));
    let head = if is_label(lines.next()?) { &label } else { &signature };
    let is_end = |line: &&str| line.contains("Lfunc_end") || line.contains("-- End function");
    let body: Vec<_> = lines.take_while(|line| !is_end(line)).collect();
    let (mut checks, mut check) =
        (format!("; CHECK-LABEL: {}\n", pattern_for(head.as_bytes())), "CHECK:     ");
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
