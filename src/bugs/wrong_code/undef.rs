//! Keeps `undef` out of a reproducer: a maintainer who sees it suspects the test first.

use ir::lexer::tokens;
use ir::{Cleanup, Edit, Instruction, Module, Place, Span};

pub fn holds_undef(module: &Module) -> bool {
    let mut functions = module.definitions();
    functions.any(|function| function.instructions().any(|it| undefs(it).next().is_some()))
}

/// Any value may stand for `undef`, so the program stays as defined as it was.
pub fn without_undef(module: &Module) -> Module {
    let mut edits = Vec::new();
    for function in module.definitions() {
        for instruction in function.instructions() {
            edits.extend(undefs(instruction).map(|span| {
                let operand = instruction.operands.iter().find(|operand| operand.span == span);
                let zero = operand.map(|operand| module.dialect.zero(&operand.ty));
                let place = Place::Instruction(function.symbol, instruction.id);
                Edit::Splice { place, span, text: zero.unwrap_or("zeroinitializer".into()) }
            }));
        }
    }
    module.apply(&edits, Cleanup::Minimal)
}

fn undefs(instruction: &Instruction) -> impl Iterator<Item = Span> {
    let may_hold = memchr::memmem::find(&instruction.text, b" undef").is_some();
    let spans = tokens(if may_hold { &instruction.text } else { b"" }).map(|token| token.span);
    spans.filter(|span| instruction.at(*span) == b"undef")
}
