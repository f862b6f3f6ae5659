//! The grammar of `call`, `invoke` and `callbr`.

use super::cursor::Parser;
use crate::lexer::Kind;
use crate::{Opcode, PartKind, Role, Type};

impl Parser<'_> {
    pub(super) fn call(&mut self, opcode: Opcode) -> Option<()> {
        self.decorations(PartKind::Attribute)?;
        self.main_type()?;
        self.operand(Type::Unknown, Role::Callee)?;
        let list = self.at;
        self.expect(Kind::OpenParen)?;
        self.list(Kind::CloseParen, Self::argument)?;
        self.out.list = self.since(list);
        while self.continues_attributes() {
            self.decoration(self.at, PartKind::Attribute)?;
        }
        if self.eat(Kind::OpenSquare) {
            self.list(Kind::CloseSquare, Self::bundle)?;
        }
        if opcode == Opcode::Call {
            return Some(());
        }
        self.expect_word("to")?;
        self.typed_operand(Role::Successor)?;
        if opcode == Opcode::Invoke {
            self.expect_word("unwind")?;
            self.typed_operand(Role::Successor)
        } else {
            self.bracketed_operands(Role::Successor)
        }
    }

    fn argument(&mut self) -> Option<()> {
        if self.eat(Kind::Ellipsis) {
            self.out.variadic = true;
            return Some(());
        }
        let start = self.at;
        let ty = self.ty()?;
        while ty != Type::Metadata && !self.starts_value() {
            self.decoration(self.at, PartKind::Attribute)?;
        }
        self.operand_from(start, ty, Role::Argument)
    }

    fn continues_attributes(&self) -> bool {
        match self.kind() {
            Kind::AttributeGroup | Kind::String => true,
            Kind::Word => self.word() != b"to" && !self.starts_statement(),
            _ => false,
        }
    }

    fn bundle(&mut self) -> Option<()> {
        let start = self.at;
        self.expect(Kind::String)?;
        self.expect(Kind::OpenParen)?;
        self.list(Kind::CloseParen, |parser| parser.typed_operand(Role::Bundle))?;
        self.part(PartKind::Bundle, start);
        Some(())
    }
}
