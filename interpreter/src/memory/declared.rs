//! What the type of a variable or a local says about the uses that its source may make of it.

use ir::{Module, Type};

/// Ends a walk through types that are huge or form a cycle.
const MOST_TYPES: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Declared {
    /// It stays in memory, where a scalar or a struct may become registers.
    pub is_array: bool,
    /// It has no union and no array of bytes, in which C++ may build objects of any type.
    pub has_fixed_type: bool,
}

impl Declared {
    pub fn of(module: &Module, ty: &Type) -> Declared {
        let is_array = matches!(ty, Type::Array { .. });
        Declared { is_array, has_fixed_type: is_fixed(module, ty) }
    }
}

fn is_fixed(module: &Module, ty: &Type) -> bool {
    let mut pending = vec![ty];
    for _ in 0..MOST_TYPES {
        let Some(ty) = pending.pop() else { return true };
        match module.resolve(ty) {
            Type::Integer(8) | Type::Byte(_) => return false,
            Type::Array { element, .. } => pending.push(element),
            // Clang spells a union as its largest member, and with no name in an initialiser.
            Type::Struct { fields, .. } => {
                let name = ty.text();
                let name =
                    name.strip_prefix(b"%\"").or(name.strip_prefix(b"%")).unwrap_or_default();
                if !name.starts_with(b"struct.") && !name.starts_with(b"class.") {
                    return false;
                }
                pending.extend(fields.iter());
            }
            _ => {}
        }
    }
    false
}
