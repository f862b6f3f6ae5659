//! Turns calls of the C library, and variadic calls, into plain calls of unknown functions.
//!
//! Alive2 gives no verdict on `printf`, and a driver can stand in only for a fixed signature.

use std::collections::HashSet;

use ir::{Cleanup, Edit, ItemKind, Module, Place, Role, Type};

use super::code::{plain_name, spelled, string};
use super::function::Signature;

/// `@printf` becomes `@printf.1`, and `@printf.2` where it is given other types.
pub fn with_unknown_callees(module: &Module, is_kept: &dyn Fn(&str) -> bool) -> Module {
    let unknown: HashSet<_> = interpreter::unmodelled(module).into_iter().collect();
    let mut edits = Vec::new();
    for item in module.items_of(ItemKind::Declaration).filter(|it| !it.is_reserved()) {
        let name = plain_name(item);
        let is_free = |it: &String| module.item(super::code::global(it)).is_none();
        let mut names =
            (1..).map(|number| format!("{name}.{number}")).filter(is_free).map(spelling);
        if is_kept(&name) || module.referrers(item.symbol).next().is_none() {
            continue;
        } else if !item.statement().variadic {
            let renamed = names.next().filter(|_| !unknown.contains(&name));
            edits.extend(renamed.map(|name| Edit::Rename { old: item.symbol, name: name.into() }));
            continue;
        }
        let mut declared: Vec<(Signature, String)> = Vec::new();
        for function in module.referrers(item.symbol).filter_map(|it| it.function()) {
            for call in
                function.instructions().filter(|it| it.called_function() == Some(item.symbol))
            {
                let Some(((span, Type::Function { result, .. }), callee)) =
                    call.main_type().zip(call.callee())
                else {
                    continue;
                };
                let count = call.operands_in(Role::Argument).count();
                let Some(signature) = Signature::with(module, call, count) else { continue };
                let signature = Signature { is_variadic: false, ..signature };
                let known = declared.iter().find(|it| it.0 == signature).map(|it| it.1.clone());
                let Some(new) = known.clone().or_else(|| names.next()) else { continue };
                if known.is_none() {
                    let (head, list) = (signature.head(), signature.list(|_| String::new(), false));
                    let text = format!("declare {head} @{new}{list}\n").into();
                    edits.push(Edit::Add { beside: item.symbol, text });
                    declared.push((signature, new.clone()));
                }
                let place = Place::Instruction(function.symbol, call.id);
                edits.push(Edit::Splice { place, span: *span, text: spelled(result).into() });
                edits.push(Edit::Splice {
                    place,
                    span: callee.span,
                    text: format!("@{new}").into(),
                });
            }
        }
    }
    module.apply(&edits, Cleanup::Minimal)
}

/// In quotes, where it needs them.
fn spelling(name: String) -> String {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._$".contains(&it));
    if is_plain { name } else { string(name.as_bytes())[1..].to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_signature_of_a_variadic_call_gets_a_declaration() {
        let module = Module::read(
            "declare i32 @printf(ptr, ...)\ndeclare i32 @puts(ptr)\ndeclare i64 @strlen(ptr)\n\
             declare void @own()\ndefine void @f(ptr %p) {\n  \
             %a = call i32 (ptr, ...) @printf(ptr %p, i8 signext 1)\n  \
             %b = call i32 (ptr, ...) @printf(ptr %p, double 1.0)\n  \
             %c = call i32 (ptr, ...) @printf(ptr %p, i8 signext 2)\n  \
             %d = call i32 @puts(ptr %p)\n  %e = call i64 @strlen(ptr %p)\n  \
             call void @own()\n  ret void\n}\n",
        )
        .unwrap();
        let text = with_unknown_callees(&module, &|name| name == "strlen").print();
        let text = String::from_utf8(text).unwrap();
        for expected in [
            "declare i32 @printf.1(ptr, i8 signext)",
            "%b = call i32 @printf.2(ptr %p, double 1.0)",
            "%c = call i32 @printf.1(ptr %p, i8 signext 2)",
            "call i32 @puts.1(",
            "call i64 @strlen(",
            "call void @own()",
        ] {
            assert!(text.contains(expected), "{expected}\n{text}");
        }
    }
}
