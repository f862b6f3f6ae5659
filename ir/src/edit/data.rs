//! What an edit can say.

use std::ops::Range;

use bytes::Bytes;

use super::type_change::TypeChange;
use crate::{Instruction, InstructionId, Operand, Span, Symbol, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Several edits that only make sense together.
    All(Vec<Edit>),
    /// Replaces a stretch of one statement. Commas left over by a removal go too.
    Splice {
        place: Place,
        span: Span,
        text: Bytes,
    },
    /// Adds a top-level entity, unless there is one of its name.
    Add {
        beside: Symbol,
        text: Bytes,
    },
    /// Removes a top-level entity. Calls to it go too, and other uses become `null`.
    Remove(Symbol),
    /// Turns a function or variable into a declaration.
    Declare(Symbol),
    /// Removes `old` and uses `new`, a constant of the same type or a metadata node, in its place.
    Replace {
        old: Symbol,
        new: Bytes,
    },
    /// Removes every declaration, variable, type, attribute group and node that nothing reaches.
    Sweep,
    Body(Symbol, BodyEdit),
    /// Removes a parameter and its arguments. Its uses become zero.
    RemoveParameter {
        function: Symbol,
        index: usize,
    },
    /// Makes a function return `value` wherever that is available, or makes it void.
    Return {
        function: Symbol,
        value: Option<Symbol>,
    },
    Retype {
        change: TypeChange,
        sites: Vec<Site>,
    },
    /// Removes fields or elements from a struct or array type, wherever it is used.
    RemoveMembers {
        ty: Type,
        members: Range<u64>,
    },
    /// Strips debug info from one function, or from everything.
    StripDebugInfo(Option<Symbol>),
    /// Renames a top-level entity. `name` has no sigil.
    Rename {
        old: Symbol,
        name: Bytes,
    },
    /// Drops comments and evens out spacing.
    Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// A top-level entity, or a function's header.
    Item(Symbol),
    Instruction(Symbol, InstructionId),
}

/// A place where types are written that must agree with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    /// An instruction, or only its operands if it has a separate `Output`.
    Input(Symbol, InstructionId),
    /// The result of a cast or shuffle that may differ from its operands in what is changed.
    Output(Symbol, InstructionId),
    Parameter(Symbol, usize),
    Result(Symbol),
    Variable(Symbol),
    /// The members of a named struct, and of its constants.
    Members(Symbol),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BodyEdit {
    /// Removes an instruction, and says what stands in for its value.
    Remove(InstructionId, Replacement),
    SetOperand(InstructionId, usize, Replacement),
    /// Removes the argument with this index from one call alone.
    RemoveArgument(InstructionId, usize),
    /// Ends a block with a branch to one of its successors. An `invoke` stays, as a call.
    Jump {
        block: Symbol,
        target: Symbol,
    },
    /// Ends a block with `ret`, after `last` or else in place of its terminator.
    End {
        block: Symbol,
        last: Option<InstructionId>,
    },
    /// Removes a block. What branched to it goes to `target`, one of its successors.
    Bypass {
        block: Symbol,
        target: Symbol,
    },
    /// Moves a block's instructions, but for its terminator, to the end of its only predecessor.
    Hoist(Symbol),
    /// Appends a block to its only predecessor.
    Merge(Symbol),
    RemoveUnreachable,
    /// Moves an instruction to just before another.
    Sink {
        moved: InstructionId,
        before: InstructionId,
    },
    Inline(InstructionId),
    /// `name` has no sigil. An empty name removes the entry block's label.
    Rename {
        local: Symbol,
        name: Bytes,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Replacement {
    Zero,
    /// A new parameter, or zero where the function can take none.
    Argument,
    Local(Symbol),
    Constant(Bytes),
}

/// How much goes along with the edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    /// Only what LLVM itself would not print again, and blocks that were cut off.
    Minimal,
    /// Also the instructions, parameters, declarations and variables that lost their last use.
    Thorough,
}

impl Edit {
    pub fn erase(place: Place, span: Span) -> Edit {
        Edit::Splice { place, span, text: Bytes::new() }
    }

    pub(super) fn flatten<'a>(&'a self, into: &mut Vec<&'a Edit>) {
        match self {
            Edit::All(edits) => edits.iter().for_each(|edit| edit.flatten(into)),
            single => into.push(single),
        }
    }
}

impl Replacement {
    /// The value of one of `instruction`'s operands.
    pub fn of(instruction: &Instruction, operand: &Operand) -> Replacement {
        match operand.local() {
            Some(local) => Replacement::Local(local),
            None => Replacement::Constant(instruction.slice(operand.span)),
        }
    }
}
