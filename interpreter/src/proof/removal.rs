//! Takes promises out of a module. What is left does one of the things that the module may do.

use bstr::ByteSlice;
use ir::{
    BodyEdit, Bytes, Cleanup, Edit, FloatKind, Instruction, InstructionId, Item, Module, Opcode,
    Part, PartKind, Place, Replacement, Role, Space, Span, Statement, Symbol, Type, cat,
};

use super::Promise;
use crate::lower::{is_maths, plain_name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Removal {
    Edit(Edit),
    /// Gives a definition a name that LLVM does not know.
    Rename(Symbol),
    /// Turns this function's call of `llvm.fmuladd` into `fmul` and `fadd`.
    Unfuse(Symbol, InstructionId),
}

/// The module without these promises, which were found in it. Some
/// [cannot be taken out](Promise::is_removable).
pub fn without<'a>(module: &Module, promises: impl IntoIterator<Item = &'a Promise>) -> Module {
    let (mut first, mut inlines, mut last) = (Vec::new(), Vec::new(), Vec::new());
    for removal in promises.into_iter().filter_map(|it| it.removal.as_ref()) {
        match *removal {
            Removal::Edit(ref edit) => first.push(edit.clone()),
            Removal::Rename(old) => last.extend(module.item(old).map(|item| Edit::Rename {
                old,
                name: cat!("\"", plain_name(item.name()), ".defined\""),
            })),
            Removal::Unfuse(function, id) => {
                let call = module.function(function).and_then(|it| it.instruction(id));
                let Some((helper, edit)) = call.and_then(|it| unfused(function, it)) else {
                    continue;
                };
                first.push(edit);
                inlines.push(Edit::Body(function, BodyEdit::Inline(id)));
                last.push(Edit::Remove(helper));
            }
        }
    }
    let apply = |module: &Module, edits: &[Edit]| module.apply(edits, Cleanup::Minimal);
    apply(&apply(&apply(module, &first), &inlines), &last)
}

/// A function that multiplies and then adds, and the edit that has `call` call it.
fn unfused(function: Symbol, call: &Instruction) -> Option<(Symbol, Edit)> {
    let (callee, ty) = (call.callee()?.span, call.operands_in(Role::Argument).next()?.ty.text());
    let name = plain_name(call.at(callee)).replacen("llvm.", "unfused.", 1);
    let ty = ty.to_str_lossy();
    let text = format!(
        "define internal {ty} @{name}({ty} %a, {ty} %b, {ty} %c) {{\n  \
         %product = fmul {ty} %a, %b\n  %sum = fadd {ty} %product, %c\n  ret {ty} %sum\n}}\n"
    );
    let edits = vec![
        Edit::Add { beside: function, text: text.into() },
        Edit::Splice {
            place: Place::Instruction(function, call.id),
            span: callee,
            text: cat!("@", name),
        },
    ];
    Some((Symbol::unquoted(Space::Global, name.as_bytes()), Edit::All(edits)))
}

pub(super) fn of_intrinsic(name: &str, function: Symbol, call: &Instruction) -> Option<Removal> {
    match name {
        _ if call.opcode != Opcode::Call => None,
        "fmuladd" => Some(Removal::Unfuse(function, call.id)),
        "is.constant" => {
            Some(Removal::Edit(Edit::Body(function, BodyEdit::Remove(call.id, Replacement::Zero))))
        }
        _ if is_maths(name) => library_call(name, function, call).map(Removal::Edit),
        _ => None,
    }
}

/// Calls `sinf` as `nobuiltin` in place of `llvm.sin.f32`.
fn library_call(name: &str, function: Symbol, call: &Instruction) -> Option<Edit> {
    let (suffix, ty) = match call.operands_in(Role::Argument).next()?.ty {
        Type::Float(FloatKind::Float) => ("f", "float"),
        Type::Float(FloatKind::Double) => ("", "double"),
        _ => return None,
    };
    let parameters = Vec::from_iter(call.operands_in(Role::Argument).map(|_| ty)).join(", ");
    let declaration = format!("declare {ty} @{name}{suffix}({parameters}) nobuiltin\n");
    let place = Place::Instruction(function, call.id);
    Some(Edit::All(vec![
        Edit::Add { beside: function, text: declaration.into() },
        Edit::Splice { place, span: call.callee()?.span, text: cat!("@", name, suffix) },
        Edit::Splice { place, span: Span::empty(call.list.end), text: " nobuiltin".into() },
    ]))
}

/// On the declaration it also holds for calls through a pointer.
pub(super) fn nobuiltin(declaration: &Item) -> Removal {
    let header = declaration.statement();
    let earlier = header
        .parts
        .iter()
        .filter(|it| matches!(it.kind, PartKind::Linkage | PartKind::AddressSpace));
    let span = Span::empty(earlier.map(|it| it.span.end).fold(header.list.end, u32::max));
    Removal::Edit(Edit::Splice {
        place: Place::Item(declaration.symbol),
        span,
        text: " nobuiltin".into(),
    })
}

/// Makes a definition `internal`, which allows no visibility.
pub(super) fn internal(place: Place, statement: &Statement, linkage: &Part) -> Edit {
    let ruled_out =
        ["hidden", "protected", "dllimport"].into_iter().filter_map(|it| statement.part(it));
    let change = Edit::Splice { place, span: linkage.span, text: Bytes::from("internal") };
    Edit::All(ruled_out.map(|it| Edit::erase(place, it.removal)).chain([change]).collect())
}
