//! Replaces a call by a copy of the callee's blocks.

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::body::Editor;
use super::data::Replacement;
use super::statement_text::rewrite;
use crate::text::{comma_separated, splice};
use crate::{Block, Function, Instruction, Opcode, PartKind, Role, Span, Symbol, Type, cat};

impl Editor<'_> {
    pub(super) fn inline(&mut self) {
        for id in self.inlined.clone() {
            let Some((at, call)) = self.function.positioned().find(|(_, it)| it.id == id) else {
                continue;
            };
            let Some(callee) = call.called_function().and_then(|it| self.module.function(it))
            else {
                continue;
            };
            let mut rest = self.function.blocks[at.block].instructions.split_off(at.index);
            let call = rest.remove(0);
            let mut after = self.new_block();
            after.instructions = rest;
            let host = self.function.blocks[at.block].name;
            self.rerouting.inherited.extend(after.successors().map(|to| ((after.name, to), host)));
            let mut copies = self.copy_blocks(callee, &call, &mut after);
            let Some(entry) = copies.first().map(|entry| entry.name) else { continue };
            let jump = self.new_instruction(&cat!("  br label ", self.spelling(entry), "\n"));
            self.function.blocks[at.block].instructions.push(jump);
            self.rerouting.merged.extend([entry, after.name]);
            self.rerouting.changed = true;
            copies.push(after);
            self.function.blocks.splice(at.block + 1..at.block + 1, copies);
        }
    }

    fn new_block(&mut self) -> Block {
        let name = self.fresh_local();
        let mut block = Block { name, label: Default::default(), instructions: Vec::new() };
        block.set_label(&self.spelling(name)[1..], false);
        block
    }

    /// Copies the callee under fresh names, returning into `after`.
    fn copy_blocks(
        &mut self,
        callee: &Function,
        call: &Instruction,
        after: &mut Block,
    ) -> Vec<Block> {
        let arguments = call.operands_in(Role::Argument).map(|argument| call.slice(argument.span));
        let mut names: FxHashMap<Symbol, Bytes> =
            callee.parameters.iter().copied().zip(arguments).collect();
        let mut copies: Vec<Block> = callee.blocks.iter().map(|_| self.new_block()).collect();
        names
            .extend(callee.blocks.iter().zip(&copies).map(|(old, new)| (old.name, new.spelling())));
        for value in callee.instructions().filter_map(|instruction| instruction.result) {
            let fresh = self.fresh_local();
            names.insert(value, self.spelling(fresh));
        }
        let mut returned = Vec::new();
        for (block, copy) in callee.blocks.iter().zip(&mut copies) {
            for original in block.instructions.iter().filter(|it| !it.is_debug_info()) {
                let mut instruction = self.new_instruction(&renamed(original, &names));
                if instruction.opcode == Opcode::Ret {
                    let value = instruction.operands.first().map(|it| instruction.at(it.span));
                    returned
                        .extend(value.map(|value| cat!("[ ", value, ", ", copy.spelling(), " ]")));
                    let jump = vec![(instruction.span, cat!("br label ", after.spelling()))];
                    rewrite(&mut instruction, jump);
                }
                copy.instructions.push(instruction);
            }
        }
        if let Some(result) = call.result {
            self.receive(result, callee.return_type(), &returned, after);
        }
        copies
    }

    fn receive(&mut self, result: Symbol, ty: &Type, entries: &[Bytes], after: &mut Block) {
        if entries.is_empty() {
            self.substitutes.insert(result, Replacement::Zero);
            return;
        }
        let text = cat!(
            "  ",
            self.spelling(result),
            " = phi ",
            ty.text(),
            " ",
            comma_separated(entries),
            "\n"
        );
        let phi: Arc<Instruction> = self.new_instruction(&text);
        after.instructions.insert(0, phi);
    }
}

/// An instruction's text under new names. Attachments belong to the callee, so they go.
fn renamed(instruction: &Instruction, names: &FxHashMap<Symbol, Bytes>) -> Bytes {
    let name = |local: Symbol| names.get(&local).cloned().unwrap_or_default();
    let mut splices: Vec<_> =
        instruction.locals().map(|(it, local)| (it.span, name(local))).collect();
    splices.extend(instruction.result.map(|result| match instruction.name {
        Some(span) => (span, name(result)),
        None => (Span::empty(instruction.span.start), cat!(name(result), " = ")),
    }));
    splices.extend(instruction.parts_of(PartKind::Attachment).map(|it| (it.removal, Bytes::new())));
    splice(&instruction.text, splices)
}
