//! Swaps an operation for a plainer one.

use ir::{Edit, Instruction, Module, Opcode, Role, Span, Type, cat};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "opcodes",
    about: "Turns divisions into multiplications and those into additions, and calls into loads or stores",
    stage: Stage::Operands,
    tactics: &[Tactic::Together(arithmetic), Tactic::Together(memory_accesses)],
};

fn arithmetic(module: &Module) -> Vec<Edit> {
    let plainer = |(_, place, it): (_, _, &Instruction)| {
        let opcode = match it.keyword() {
            b"udiv" | b"sdiv" | b"urem" | b"srem" => "mul ",
            b"mul" | b"sub" => "add ",
            b"fdiv" | b"frem" => "fmul ",
            b"fmul" | b"fsub" => "fadd ",
            b"sext" => "zext ",
            _ => return None,
        };
        // The flags go too, as they may not fit the new opcode.
        let span = Span::new(it.keyword.start, it.operands.first()?.whole.start);
        Some(Edit::Splice { place, span, text: cat!(opcode) })
    };
    walk::placed(module).filter_map(plainer).collect()
}

/// A call that only stands for "some effect" needs a declaration, and a load or store does not.
fn memory_accesses(module: &Module) -> Vec<Edit> {
    let access = |(_, place, call): (_, _, &Instruction)| {
        (call.opcode == Opcode::Call
            && module.dialect.opaque_pointers
            && !call.must_precede_return())
        .then_some(())?;
        let arguments: Vec<_> = call.operands_in(Role::Argument).collect();
        let is_free = |it: &&ir::Operand| it.ty.is_plain() && !call.is_marked(it, &["swifterror"]);
        let address = arguments
            .iter()
            .find(|it| it.ty.is_pointer())
            .filter(|_| arguments.iter().all(is_free))?;
        let typed = |it: &ir::Operand| cat!(it.ty.text(), " ", call.at(it.span));
        let text = match module.result_type(call)? {
            Type::Void => {
                let value = arguments.iter().find(|it| it.span != address.span)?;
                cat!("store ", typed(value), ", ", typed(address))
            }
            ty if ty.is_plain() => {
                cat!(call.at(call.name?), " = load ", ty.text(), ", ", typed(address))
            }
            _ => return None,
        };
        Some(Edit::Splice { place, span: call.span, text })
    };
    walk::placed(module).filter_map(access).collect()
}
