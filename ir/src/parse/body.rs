//! The grammar of function bodies, and the numbers LLVM gives to unnamed values.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::cursor::Parser;
use crate::lexer::Kind;
use crate::{Block, Function, InstructionId, Item, Opcode, Role, Space, Span, Symbol};

pub(crate) fn function(item: &Item) -> Function {
    let header = item.statement().clone();
    let mut numbers = Numbers::default();
    let parameters =
        header.operands_in(Role::Parameter).map(|it| numbers.define(it.local())).collect();
    let body = item.text.slice(header.text.len()..);
    let mut parser = Parser::new(&body);
    let (mut blocks, mut use_list_orders, mut next_id) = (Vec::<Block>::new(), Vec::new(), 0);
    while !matches!(parser.kind(), Kind::CloseBrace | Kind::End) {
        let terminated = (blocks.last())
            .is_none_or(|block| block.terminator().is_some_and(|it| it.opcode.is_terminator()));
        if parser.kind() == Kind::Label {
            let span = parser.bump();
            let label = (parser.finish().text, Span::new(span.start, span.end - 1));
            let name = numbers.define(Some(Symbol::named(Space::Local, label.1.of(&label.0))));
            blocks.push(Block { name, label, instructions: Vec::new() });
            continue;
        }
        let mut instruction = parser.instruction(InstructionId(next_id));
        next_id += 1;
        if instruction.opcode == Opcode::UseListOrder && at_end(&parser) {
            use_list_orders.push(Arc::new(instruction));
            continue;
        }
        if terminated {
            let label = (Bytes::new(), Span::default());
            blocks.push(Block { name: numbers.define(None), label, instructions: Vec::new() });
        }
        if instruction.result.is_some() || instruction.has_value() {
            instruction.result = Some(numbers.define(instruction.result));
        }
        if let Some(block) = blocks.last_mut() {
            block.instructions.push(Arc::new(instruction));
        }
    }
    Function {
        symbol: item.symbol,
        header,
        parameters,
        blocks,
        use_list_orders,
        footer: parser.rest(),
        next_id,
        next_number: numbers.next,
        analysis: OnceLock::new(),
    }
}

fn at_end(parser: &Parser) -> bool {
    parser.kind() == Kind::CloseBrace || parser.word() == b"uselistorder"
}

#[derive(Default)]
struct Numbers {
    next: u64,
}

impl Numbers {
    fn define(&mut self, written: Option<Symbol>) -> Symbol {
        let symbol = written.unwrap_or(Symbol::numbered(Space::Local, self.next));
        if let Some(number) = symbol.number() {
            self.next = self.next.max(number + 1);
        }
        symbol
    }
}
