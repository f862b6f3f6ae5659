//! The promises that are unproved in a whole program, and kept when one function runs alone.

use ir::{Instruction, Item, ItemKind, Module};

use super::Coverage;
use super::scan::{Use, instructions};
use crate::lower::{is_exact_on_gpu, plain_name};
use crate::table::Category::*;
use crate::table::{Treatment, treatment};

/// Whether it is an external function whose results the input gives.
pub(super) fn is_made_up(coverage: &Coverage, item: &Item) -> bool {
    let is_outside =
        |is_native| treatment(&plain_name(item.name()), is_native, false) != Treatment::Library;
    item.kind == ItemKind::Declaration && coverage.alone.is_some_and(is_outside)
}

pub(super) fn is_kept_alone(module: &Module, coverage: &Coverage, found: &Use) -> bool {
    let subject =
        found.instruction.map_or(Some(found.owner), |it| module.item(it.called_function()?));
    let is_declared = subject.is_some_and(|it| it.kind == ItemKind::Declaration);
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|it| found.name.starts_with(it));
    coverage.alone.is_some()
        && match (found.category, found.name) {
            // A made-up function does nothing but return and write through its arguments.
            (FunctionAttribute, "nocallback" | "nocreateundeforpoison" | "speculatable") => {
                is_declared
            }
            (FunctionAttribute, "allocsize") => subject.is_some_and(|it| is_made_up(coverage, it)),
            (
                FunctionAttribute,
                "allockind" | "builtin" | "\"alloc-family\"" | "\"alloc-variant-zeroed\"",
            )
            | (ParameterAttribute, "allocalign" | "allocptr") => coverage.alone == Some(true),
            (FunctionAttribute | ParameterAttribute, "nofree")
            | (Metadata, "noalias.addrspace") => {
                !coverage.undecided.contains(&(found.category, found.name))
            }
            // A run holds a kernel to those that limit its grid or what it asks.
            (FunctionAttribute, _) => {
                starts_with(&["\"amdgpu-", "\"nvvm.", "\"uniform-work-group-size\""])
                    && !starts_with(&["\"amdgpu-unsafe", "\"amdgpu-ieee", "\"amdgpu-dx10"])
            }
            (ParameterAttribute, "byref") => found.instruction.is_none(),
            // If the output calls it and no longer has its body, nothing is decided.
            (Linkage, "available_externally") => true,
            (Metadata, "absolute_symbol" | "reqd_work_group_size" | "work_group_size_hint") => true,
            (Metadata, _) => starts_with(&["amdgpu.", "kernel_arg_"]),
            (Intrinsic, family) => is_exact_on_gpu(family),
            (Flag, "contract") => {
                let mut functions = module.items_of(ItemKind::Definition);
                !functions.any(|it| instructions(it, Some(coverage)).any(may_be_contracted))
            }
            _ => false,
        }
}

/// A product may be fused with a sum, and a root with a quotient.
fn may_be_contracted(instruction: &Instruction) -> bool {
    matches!(instruction.keyword(), b"fmul" | b"fdiv")
        || instruction.calls_intrinsic(&["fma", "sqrt", "amdgcn.rcp"])
}
