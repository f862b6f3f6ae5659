//! Removes the optional words of functions and variables.

use ir::{Edit, Item, ItemKind, Module, Part, PartKind, Place, Statement, cat};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "linkage",
    about: "Removes linkage, visibility, sections, comdats, personalities, prefix data and the like",
    stage: Stage::Details,
    tactics: &[
        Tactic::Together(words),
        Tactic::Together(plain_variables),
        Tactic::Together(null_personalities),
    ],
};

pub(super) const CALLING_CONVENTIONS: IrReducer = Reducer {
    name: "calling-conventions",
    about: "Gives a function, and the calls to it, the default calling convention",
    stage: Stage::Details,
    tactics: &[Tactic::Together(calling_conventions)],
};

fn words(module: &Module) -> Vec<Edit> {
    walk::parts(walk::headers(module), |place, statement, part| {
        let Place::Item(symbol) = place else { return false };
        matches!(part.kind, PartKind::Linkage | PartKind::Property)
            && module.item(symbol).is_some_and(|item| !is_required(module, item, statement, part))
    })
}

fn is_required(module: &Module, item: &Item, statement: &Statement, part: &Part) -> bool {
    let body = || item.function().into_iter().flat_map(|function| function.instructions());
    match statement.head(part) {
        b"external" | b"extern_weak" => item.kind == ItemKind::Variable,
        b"appending" => item.is_reserved(),
        b"personality" => body().any(|it| it.opcode.is_pad() || it.opcode == ir::Opcode::Resume),
        b"gc" => body().any(|it| it.calls_intrinsic(&["gc", "experimental.gc"])),
        b"thread_local" => {
            module.globals().any(|it| it.name().starts_with(b"@llvm.threadlocal.address"))
        }
        b"available_externally" => {
            module.referrers(item.symbol).any(|it| it.kind == ItemKind::Alias)
        }
        _ => false,
    }
}

fn plain_variables(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for item in module.items_of(ItemKind::Variable) {
        let (place, variable) = (Place::Item(item.symbol), item.statement());
        if variable.keyword() == b"constant" {
            edits.push(Edit::Splice { place, span: variable.keyword, text: cat!("global") });
        }
        edits.extend(variable.part("extern_weak").map(|it| Edit::Splice {
            place,
            span: it.span,
            text: cat!("external"),
        }));
    }
    edits
}

/// Which routine it is may not matter, and then its declaration can go.
fn null_personalities(module: &Module) -> Vec<Edit> {
    let null = |(place, header): (Place, &Statement)| {
        let personality = header.part("personality")?;
        let routine = header
            .operands
            .iter()
            .find(|it| personality.span.contains(it.span) && it.ty.is_pointer())?;
        (routine.value != ir::Value::Null).then(|| Edit::Splice {
            place,
            span: routine.span,
            text: cat!("null"),
        })
    };
    walk::headers(module).filter_map(null).collect()
}

/// A call whose convention differs from its callee's is undefined, so they change together.
fn calling_conventions(module: &Module) -> Vec<Edit> {
    if walk::placed(module).any(|(_, _, it)| it.must_precede_return()) {
        return Vec::new();
    }
    let removal = |place, it: &Statement| {
        Some(Edit::erase(place, it.parts_of(PartKind::CallingConvention).next()?.removal))
    };
    let mut groups = std::collections::BTreeMap::<Place, Vec<Edit>>::new();
    for (place, header) in walk::headers(module) {
        removal(place, header)
            .into_iter()
            .for_each(|edit| groups.entry(place).or_default().push(edit));
    }
    for (_, place, call) in walk::placed(module) {
        let group = call.called_function().map_or(place, Place::Item);
        removal(place, call)
            .into_iter()
            .for_each(|edit| groups.entry(group).or_default().push(edit));
    }
    groups.into_values().map(Edit::All).collect()
}
