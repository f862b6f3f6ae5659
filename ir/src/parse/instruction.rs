//! The grammar of instructions.

use bytes::Bytes;

use super::cursor::Parser;
use crate::lexer::Kind;
use crate::{Instruction, InstructionId, Opcode, PartKind, Role, Size, Type};

/// Reads edited text as one instruction.
pub(crate) fn instruction(text: &Bytes, id: InstructionId) -> Instruction {
    let mut instruction = Parser::new(text).instruction(id);
    instruction.statement.text = text.clone();
    instruction
}

impl Parser<'_> {
    pub(super) fn instruction(&mut self, id: InstructionId) -> Instruction {
        let result = self.symbol().filter(|_| self.assigns());
        let opcode = self.known_instruction().unwrap_or_else(|| {
            self.restart();
            self.opaque_instruction();
            Opcode::Opaque
        });
        let written = Size::of_tokens(self.consumed());
        let mut instruction =
            Instruction { id, opcode, result, statement: self.finish(), size: written };
        instruction.size = Size::of_instruction(&instruction, written);
        instruction
    }

    fn assigns(&self) -> bool {
        self.kind() == Kind::Local && self.kind_after(1) == Kind::Equals
    }

    /// LLVM ignores line ends, but they are the only clue to where unknown syntax stops.
    pub(super) fn starts_statement(&self) -> bool {
        match self.kind() {
            Kind::End | Kind::CloseBrace | Kind::Label | Kind::DebugRecord => true,
            _ if self.starts_line() || self.assigns() => true,
            _ => is_tail_marker(self.word()) || Opcode::from_keyword(self.word()).is_some(),
        }
    }

    fn result_name(&mut self) {
        if self.assigns() {
            self.out.name = Some(self.bump());
            self.bump();
        }
    }

    fn known_instruction(&mut self) -> Option<Opcode> {
        self.result_name();
        if is_tail_marker(self.word()) {
            self.decoration(self.at, PartKind::Flag)?;
        }
        let opcode = match self.kind() {
            Kind::DebugRecord => Opcode::DebugRecord,
            _ => Opcode::from_keyword(self.word())?,
        };
        self.out.keyword = self.bump();
        match opcode {
            call if call.is_call() => self.call(call),
            exceptional if is_funclet_syntax(exceptional) => self.funclet(exceptional),
            _ => self.operands(opcode),
        }?;
        self.trailer(PartKind::Flag)?;
        self.starts_statement().then_some(opcode)
    }

    fn operands(&mut self, opcode: Opcode) -> Option<()> {
        use Role::*;
        if !matches!(opcode, Opcode::Unreachable | Opcode::Fence | Opcode::DebugRecord) {
            self.decorations(PartKind::Flag)?;
        }
        if matches!(opcode, Opcode::Compare | Opcode::AtomicRmw) {
            self.out.parts.last_mut()?.kind = PartKind::Operation;
        }
        match opcode {
            Opcode::Unreachable => Some(()),
            Opcode::Ret => {
                let start = self.at;
                match self.main_type()? {
                    Type::Void => Some(()),
                    ty => self.operand_from(start, ty, Plain),
                }
            }
            Opcode::Br => self.operand_list(&[Condition]),
            Opcode::Switch => {
                self.operand_list(&[Condition])?;
                self.expect(Kind::OpenSquare)?;
                while !self.eat(Kind::CloseSquare) {
                    self.operand_list(&[Case])?;
                }
                Some(())
            }
            Opcode::IndirectBr => {
                self.typed_operand(Condition)?;
                self.expect(Kind::Comma)?;
                self.bracketed_operands(Successor)
            }
            Opcode::Binary | Opcode::Compare => {
                self.typed_operand(Plain)?;
                self.expect(Kind::Comma)?;
                self.operand(self.out.operands.first()?.ty.clone(), Plain)
            }
            Opcode::Cast | Opcode::VaArg => {
                self.typed_operand(Plain)?;
                (self.eat_word("to") || self.eat(Kind::Comma)).then_some(())?;
                self.main_type().map(drop)
            }
            Opcode::Select => self.operand_list(&[Condition, Plain]),
            Opcode::ExtractElement => self.operand_list(&[Plain, Lane]),
            Opcode::InsertElement => self.operand_list(&[Plain, Plain, Lane]),
            Opcode::ShuffleVector => self.operand_list(&[Plain, Plain, Mask]),
            Opcode::Alloca => self.type_then_operands(&[Plain]),
            Opcode::GetElementPtr => self.type_then_operands(&[Address, Index]),
            Opcode::Load => self.type_then_operands(&[Address]).and_then(|()| self.ordering()),
            Opcode::Store => self.operand_list(&[Plain, Address]).and_then(|()| self.ordering()),
            Opcode::CmpXchg | Opcode::AtomicRmw => {
                self.operand_list(&[Address, Plain]).and_then(|()| self.ordering())
            }
            Opcode::Fence => self.ordering(),
            Opcode::Phi => self.phi(),
            Opcode::LandingPad => self.landing_pad(),
            Opcode::DebugRecord => {
                self.expect(Kind::OpenParen)?;
                self.list(Kind::CloseParen, |parser| parser.metadata().map(drop))
            }
            Opcode::UseListOrder => {
                self.typed_operand(Debug)?;
                self.expect(Kind::Comma)?;
                let start = self.at;
                self.skip();
                self.out.list = self.since(start);
                Some(())
            }
            _ => self.operand_list(&[Plain]),
        }
    }

    /// Typed operands with commas between them. The last of `roles` serves all the rest.
    fn operand_list(&mut self, roles: &[Role]) -> Option<()> {
        for index in 0.. {
            self.typed_operand(*roles.get(index).or(roles.last())?)?;
            if !self.eat_comma_before_type() {
                break;
            }
        }
        Some(())
    }

    fn eat_comma_before_type(&mut self) -> bool {
        let before = self.at;
        let found = self.eat(Kind::Comma) && self.starts_type();
        if !found {
            self.at = before;
        }
        found
    }

    fn type_then_operands(&mut self, roles: &[Role]) -> Option<()> {
        self.main_type()?;
        if self.eat_comma_before_type() { self.operand_list(roles) } else { Some(()) }
    }

    pub(super) fn bracketed_operands(&mut self, role: Role) -> Option<()> {
        let start = self.at;
        self.expect(Kind::OpenSquare)?;
        self.list(Kind::CloseSquare, |parser| parser.typed_operand(role))?;
        if self.out.list.is_empty() {
            self.out.list = self.since(start);
        }
        Some(())
    }

    fn ordering(&mut self) -> Option<()> {
        while self.kind() == Kind::Word && !self.starts_statement() {
            self.decoration(self.at, PartKind::Flag)?;
        }
        Some(())
    }

    fn phi(&mut self) -> Option<()> {
        let ty = self.main_type()?;
        let start = self.at;
        while self.eat(Kind::OpenSquare) {
            self.operand(ty.clone(), Role::Plain)?;
            self.expect(Kind::Comma)?;
            self.operand(Type::Label, Role::Incoming)?;
            self.expect(Kind::CloseSquare)?;
            if self.kind_after(1) == Kind::OpenSquare {
                self.expect(Kind::Comma)?;
            }
        }
        self.out.list = self.since(start);
        Some(())
    }

    fn landing_pad(&mut self) -> Option<()> {
        self.main_type()?;
        loop {
            let start = self.at;
            if self.eat_word("catch") || self.eat_word("filter") {
                self.typed_operand(Role::Exception)?;
            } else if !self.eat_word("cleanup") {
                return Some(());
            }
            self.part(PartKind::Clause, start);
        }
    }

    fn funclet(&mut self, opcode: Opcode) -> Option<()> {
        (self.eat_word("within") || self.eat_word("from")).then_some(())?;
        self.operand(Type::Token, Role::Exception)?;
        if self.kind() == Kind::OpenSquare {
            self.bracketed_operands(Role::Exception)?;
        }
        if opcode == Opcode::CatchRet {
            self.expect_word("to")?;
            self.typed_operand(Role::Successor)?;
        } else if opcode.is_terminator() {
            self.expect_word("unwind")?;
            match self.eat_word("to") {
                true => self.expect_word("caller")?,
                false => self.typed_operand(Role::Successor)?,
            }
        }
        Some(())
    }

    /// Takes the rest of the line, and finds in it what looks like operands and attachments.
    fn opaque_instruction(&mut self) {
        self.result_name();
        self.out.keyword = self.bump();
        let mut depth = 0usize;
        while self.kind() != Kind::End && (depth > 0 || !self.ends_opaque_instruction()) {
            let (start, types) = (self.at, self.out.types.len());
            let understood = match (self.kind(), self.kind_after(1)) {
                (Kind::Comma, Kind::MetadataName) if depth == 0 => {
                    self.bump();
                    self.decoration(start, PartKind::Attachment)
                }
                (Kind::Local, next) if !matches!(next, Kind::Local | Kind::Star) => {
                    self.operand(Type::Unknown, Role::Plain)
                }
                _ if self.starts_type() => self.opaque_operand(),
                _ => None,
            };
            if understood.is_none() {
                self.at = start;
                self.out.types.truncate(types);
                depth = self.kind().nested(depth);
                self.bump();
            }
        }
    }

    fn opaque_operand(&mut self) -> Option<()> {
        let start = self.at;
        let ty = self.ty()?;
        let is_value = matches!(self.kind(), Kind::Local | Kind::Global | Kind::Integer);
        if is_value && !self.starts_line() {
            self.operand_from(start, ty, Role::Plain)
        } else {
            Some(())
        }
    }

    fn ends_opaque_instruction(&self) -> bool {
        let continues = self.previous_kind() == Kind::Comma
            || matches!(self.word(), b"to" | b"unwind" | b"cleanup" | b"catch" | b"filter");
        self.kind() == Kind::CloseBrace || self.starts_line() && !continues
    }
}

fn is_tail_marker(word: &[u8]) -> bool {
    matches!(word, b"tail" | b"musttail" | b"notail")
}

fn is_funclet_syntax(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, CatchSwitch | CatchPad | CleanupPad | CatchRet | CleanupRet)
}
