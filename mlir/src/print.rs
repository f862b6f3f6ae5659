//! Prints a module as it was read or, after an edit, in one fixed layout.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::module::{Alias, Attribute, Block, Id, Module, Op, Resource, Value};
use crate::text::Text;

/// What lay between the texts of a file: punctuation, blanks, comments, and the names of values
/// and blocks.
pub(crate) struct Spelling {
    pub source: String,
    pub gaps: Vec<Range<usize>>,
}

struct Printer<'a> {
    out: String,
    spelling: Option<&'a Spelling>,
    printed_texts: usize,
    /// Values are numbered as they come, so that equal modules print alike.
    values: FxHashMap<Id, usize>,
    blocks: FxHashMap<Id, usize>,
}

impl Module {
    pub fn print(&self) -> Vec<u8> {
        let mut printer = Printer {
            out: String::new(),
            spelling: self.spelling.as_deref(),
            printed_texts: 0,
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
        };
        printer.aliases(&self.aliases[0]);
        self.top.ops.iter().for_each(|op| printer.op(op, 0));
        printer.aliases(&self.aliases[1]);
        printer.resources(&self.resources);
        printer.text("");
        match printer.out {
            out if out.is_ascii() => out.into_bytes(),
            out => out.chars().map(|it| it as u8).collect(),
        }
    }
}

impl Printer<'_> {
    fn text(&mut self, text: &str) {
        if let Some(Spelling { source, gaps }) = self.spelling {
            self.out += &source[gaps[self.printed_texts].clone()];
            self.printed_texts += 1;
        }
        self.out += text;
    }

    fn gap(&mut self, usual: impl std::fmt::Display) {
        if self.spelling.is_none() {
            _ = write!(self.out, "{usual}");
        }
    }

    fn list<T>(&mut self, [open, close]: [&str; 2], items: &[T], print: impl Fn(&mut Self, &T)) {
        self.gap(open);
        for (at, item) in items.iter().enumerate() {
            self.gap(if at > 0 { ", " } else { "" });
            print(self, item);
        }
        self.gap(close);
    }

    fn aliases(&mut self, aliases: &[Alias]) {
        for Alias { name, value } in aliases {
            self.text(name);
            self.gap(" = ");
            self.text(value);
            self.gap("\n");
        }
    }

    fn op(&mut self, op: &Op, depth: usize) {
        self.indent(depth);
        if !op.results.is_empty() {
            self.list(["", " = "], &op.results, Self::value);
        }
        self.gap('"');
        self.text(&op.name);
        self.list(["\"(", ")"], &op.operands, Self::value);
        if !op.successors.is_empty() {
            self.list(["[", "]"], &op.successors, |this, id| this.label(*id));
        }
        match &op.properties[..] {
            [] => {}
            [Attribute { name, value: Some(value) }] if name.is_empty() => {
                self.list([" <", ">"], &[value], |this, it| this.text(it));
            }
            properties => self.list([" <{", "}>"], properties, Self::attribute),
        }
        if !op.regions.is_empty() {
            self.list([" (", ")"], &op.regions, |this, blocks| this.region(blocks, depth));
        }
        if !op.attributes.is_empty() {
            self.list([" {", "}"], &op.attributes, Self::attribute);
        }
        self.list([" : (", ") -> "], &op.operands, |this, it| this.text(&it.ty));
        let is_bare = matches!(&op.results[..], [only] if !only.ty.starts_with('('));
        self.list(if is_bare { ["", ""] } else { ["(", ")"] }, &op.results, |this, it| {
            this.text(&it.ty)
        });
        self.location(&op.location);
        self.gap("\n");
    }

    fn region(&mut self, blocks: &[Block], depth: usize) {
        self.blocks.extend(blocks.iter().map(|it| it.id).zip(0..));
        self.gap("{\n");
        for (at, block) in blocks.iter().enumerate() {
            if at > 0 || !block.arguments.is_empty() || block.ops.is_empty() {
                self.indent(depth);
                self.label(block.id);
                if !block.arguments.is_empty() {
                    self.list(["(", ")"], &block.arguments, Self::argument);
                }
                self.gap(":\n");
            }
            block.ops.iter().for_each(|op| self.op(op, depth + 1));
        }
        self.indent(depth);
        self.gap("}");
    }

    fn indent(&mut self, depth: usize) {
        self.gap(format_args!("{:1$}", "", 2 * depth));
    }

    fn label(&mut self, block: Id) {
        let number = self.blocks.get(&block).copied().unwrap_or_default();
        self.gap(format_args!("^bb{number}"));
    }

    fn value(&mut self, value: &Value) {
        let next = self.values.len();
        let number = *self.values.entry(value.id).or_insert(next);
        self.gap(format_args!("%{number}"));
    }

    fn argument(&mut self, value: &Value) {
        self.value(value);
        self.gap(": ");
        self.text(&value.ty);
        self.location(&value.location);
    }

    fn location(&mut self, location: &Option<Text>) {
        if let Some(location) = location {
            self.gap(" ");
            self.text(location);
        }
    }

    fn attribute(&mut self, Attribute { name, value }: &Attribute) {
        self.text(name);
        if let Some(value) = value {
            self.gap(" = ");
            self.text(value);
        }
    }

    fn resources(&mut self, resources: &[Resource]) {
        let sections = Vec::from_iter(resources.chunk_by(|a, b| a.groups[0] == b.groups[0]));
        if sections.is_empty() {
            return;
        }
        self.list(["{-#", "\n#-}\n"], &sections, |this, section| {
            this.gap(format_args!("\n  {}: ", section[0].groups[0]));
            let groups = Vec::from_iter(section.chunk_by(|a, b| a.groups[1] == b.groups[1]));
            this.list(["{", "\n  }"], &groups, |this, group| {
                this.gap(format_args!("\n    {}: ", group[0].groups[1]));
                this.list(["{", "\n    }"], group, |this, resource| {
                    this.gap("\n      ");
                    this.text(&resource.key);
                    this.gap(": ");
                    this.text(&resource.value);
                });
            });
        });
    }
}
