//! The grammar of operands.

use bytes::Bytes;

use super::cursor::Parser;
use crate::lexer::Kind;
use crate::{Element, Opcode, Operand, Role, Type, Value};

impl Parser<'_> {
    /// `i32 %x`
    pub(super) fn typed_operand(&mut self, role: Role) -> Option<()> {
        let start = self.at;
        let ty = self.ty()?;
        self.operand_from(start, ty, role)
    }

    /// A value whose type is written elsewhere, or not at all.
    pub(super) fn operand(&mut self, ty: Type, role: Role) -> Option<()> {
        self.operand_from(self.at, ty, role)
    }

    pub(super) fn operand_from(&mut self, whole: usize, ty: Type, role: Role) -> Option<()> {
        let role = if ty == Type::Label && role != Role::Incoming { Role::Successor } else { role };
        let start = self.at;
        let value = if ty == Type::Metadata { self.metadata()? } else { self.value()? };
        let (span, whole) = (self.since(start), self.since(whole));
        self.out.operands.push(Operand { ty, value, span, whole, role });
        Some(())
    }

    /// Parses a metadata operand. Values wrapped in it become operands of the statement.
    pub(super) fn metadata(&mut self) -> Option<Value> {
        self.eat_word("distinct");
        match self.kind() {
            Kind::MetadataName if self.word() == b"!DIArgList" => {
                self.bump();
                self.expect(Kind::OpenParen)?;
                self.list(Kind::CloseParen, Self::wrapped_value)?;
            }
            Kind::MetadataName | Kind::Bang => {
                self.bump();
                self.skip();
            }
            Kind::MetadataNumber => self.skip(),
            _ => self.wrapped_value()?,
        }
        Some(Value::Metadata)
    }

    fn wrapped_value(&mut self) -> Option<()> {
        (self.word() != b"metadata").then_some(())?;
        self.typed_operand(Role::Debug)
    }

    pub(super) fn value(&mut self) -> Option<Value> {
        let value = match self.kind() {
            Kind::Local => Value::Local(self.symbol()?),
            Kind::Global => Value::Global(self.symbol()?),
            Kind::Integer | Kind::Float => Value::Literal,
            Kind::OpenAngle | Kind::OpenSquare | Kind::OpenBrace => Value::Aggregate,
            Kind::Word => return self.keyword_value(),
            _ => return None,
        };
        self.skip();
        Some(value)
    }

    fn keyword_value(&mut self) -> Option<Value> {
        let word = self.word();
        self.bump();
        Some(match word {
            b"undef" | b"poison" => Value::Undefined,
            b"null" => Value::Null,
            b"c" => self.expect(Kind::String).map(|()| Value::Aggregate)?,
            b"dso_local_equivalent" | b"no_cfi" => {
                self.expect(Kind::Global).map(|()| Value::Expression)?
            }
            b"asm" => {
                while self.eat(Kind::Word) {}
                self.expect(Kind::String)?;
                self.expect(Kind::Comma)?;
                self.expect(Kind::String).map(|()| Value::Assembly)?
            }
            _ if is_expression(word) || self.kind() == Kind::OpenParen => {
                while self.kind() == Kind::Word {
                    let has_range = self.word() == b"inrange";
                    self.bump();
                    if has_range {
                        self.skip();
                    }
                }
                (self.kind() == Kind::OpenParen).then(|| self.skip())?;
                if word == b"splat" { Value::Aggregate } else { Value::Expression }
            }
            _ => Value::Literal,
        })
    }

    /// Tells a value from the attributes before it.
    pub(super) fn starts_value(&self) -> bool {
        match (self.kind(), self.word()) {
            (Kind::String, _) => false,
            (Kind::Word, b"c" | b"asm" | b"dso_local_equivalent" | b"no_cfi" | b"distinct") => true,
            (Kind::Word, word) => {
                is_expression(word) || matches!(self.kind_after(1), Kind::Comma | Kind::CloseParen)
            }
            _ => true,
        }
    }
}

fn is_expression(word: &[u8]) -> bool {
    matches!(word, b"splat" | b"blockaddress" | b"ptrauth") || Opcode::from_keyword(word).is_some()
}

/// The typed values directly inside an aggregate constant or a constant expression.
pub(crate) fn typed_values(text: &Bytes) -> Vec<Element> {
    let mut parser = Parser::new(text);
    while parser.kind() == Kind::Word {
        if parser.eat_word("inrange") {
            parser.skip();
        } else {
            parser.bump();
        }
    }
    let mut found = Vec::new();
    if !parser.kind().opens() {
        return found;
    }
    let packed = parser.kind() == Kind::OpenAngle && parser.kind_after(1) == Kind::OpenBrace;
    parser.at += 1 + usize::from(packed);
    loop {
        parser.eat_word("inrange");
        let whole = parser.at;
        if let Some(ty) = parser.starts_type().then(|| parser.bare_type()).flatten() {
            let start = parser.at;
            if let Some(value) = parser.value() {
                found.push(Element {
                    ty,
                    value,
                    span: parser.since(start),
                    whole: parser.since(whole),
                });
            }
        }
        parser.skip_element();
        if !parser.eat(Kind::Comma) {
            return found;
        }
    }
}
