//! What the recording knows of library functions, by their names.

use ir::{Instruction, Module, Role};

/// The numbers are those of arguments.
#[derive(Clone, Copy)]
pub enum Effect {
    /// Touches no memory that matters.
    None,
    Copies,
    Fills,
    /// Reads this many buffers, of the length that argument 2 gives.
    ReadsBytes(usize),
    /// Reads this many strings, no further than argument 2 says if there is one.
    ReadsStrings(usize),
    StartsLifetime,
    /// A replay stands in for this call.
    Outside(Heap),
}

#[derive(Clone, Copy, Default)]
pub struct Heap {
    pub frees_first: bool,
    /// The product of these is the size of the block that is returned.
    pub size: &'static [usize],
}

/// The calls that LLVM folds stay in a replay, since the fold may be the bug.
pub fn effect(module: &Module, unmodelled: &[ir::Symbol], call: &Instruction) -> Effect {
    let callee = call.called_function().and_then(|symbol| module.function(symbol));
    let Some(callee) = callee.filter(|callee| callee.blocks.is_empty()) else {
        return match call.callee().map(|callee| callee.value) {
            Some(ir::Value::Assembly) => Effect::None,
            _ => Effect::Outside(Heap::default()),
        };
    };
    let name = module.item(callee.symbol).map(|item| item.name()).unwrap_or_default();
    let name = str::from_utf8(name).unwrap_or_default().trim_matches(['@', '"']);
    let outside = |frees_first, size| Effect::Outside(Heap { frees_first, size });
    let takes_pointers = callee.return_type().is_pointer()
        || call.operands_in(Role::Argument).any(|argument| argument.ty.is_pointer());
    match name {
        _ if call.calls_intrinsic(&["memcpy", "memmove"]) => Effect::Copies,
        _ if call.calls_intrinsic(&["memset.p", "memset.inline"]) => Effect::Fills,
        _ if call.calls_intrinsic(&["lifetime.start"]) => Effect::StartsLifetime,
        _ if call.intrinsic().is_some() => Effect::None,
        "memcpy" | "memmove" => Effect::Copies,
        "memset" => Effect::Fills,
        "memchr" => Effect::ReadsBytes(1),
        "memcmp" | "bcmp" => Effect::ReadsBytes(2),
        "strlen" | "strchr" | "strrchr" => Effect::ReadsStrings(1),
        "strcmp" | "strncmp" | "strstr" | "strspn" | "strcspn" | "strpbrk" => {
            Effect::ReadsStrings(2)
        }
        "malloc" => outside(false, &[0]),
        "calloc" => outside(false, &[0, 1]),
        "aligned_alloc" => outside(false, &[1]),
        "realloc" => outside(true, &[1]),
        "free" => outside(true, &[]),
        _ if name.starts_with("_Znwm") || name.starts_with("_Znam") => outside(false, &[0]),
        _ if name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv") => outside(true, &[]),
        _ if name.ends_with("__rust_alloc") || name.ends_with("__rust_alloc_zeroed") => {
            outside(false, &[0])
        }
        _ if name.ends_with("__rust_realloc") => outside(true, &[3]),
        _ if name.ends_with("__rust_dealloc") => outside(true, &[]),
        _ if takes_pointers || unmodelled.contains(&callee.symbol) || name.starts_with("__cxa") => {
            outside(false, &[])
        }
        _ => Effect::None,
    }
}
