//! The attributes and metadata with which a program promises LLVM something.

use ir::{Edit, Module, PartKind, Place, Statement};

/// Promises that turn a harmless edit into undefined behaviour.
const PROMISES: &str = "!alias.scope !noalias !invariant.load !invariant.group initializes \
    noalias nocapture captures readonly readnone writeonly memory \
    argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly nofree nosync willreturn writable \
    dead_on_unwind dead_on_return dereferenceable dereferenceable_or_null noundef nonnull range \
    !tbaa !tbaa.struct !noundef !nonnull !range !align !dereferenceable";

/// One edit for each kind of promise.
pub fn promises(module: &Module) -> Vec<Edit> {
    erasures(module, PROMISES)
}

/// One edit for each of these kinds.
pub fn erasures(module: &Module, kinds: &str) -> Vec<Edit> {
    let kinds = kinds.split_whitespace();
    let mut erasures: Vec<_> = kinds.map(|kind| (kind.as_bytes(), Vec::new())).collect();
    for (place, statement) in statements(module) {
        for part in statement.parts.iter().filter(|part| part.kind != PartKind::Field) {
            let kind = erasures.iter_mut().find(|(kind, _)| *kind == statement.head(part));
            kind.into_iter().for_each(|(_, edits)| edits.push(Edit::erase(place, part.removal)));
        }
    }
    erasures.into_iter().filter(|(_, it)| !it.is_empty()).map(|(_, it)| Edit::All(it)).collect()
}

pub fn statements(module: &Module) -> impl Iterator<Item = (Place, &Statement)> {
    let items =
        module.items().filter(|it| it.is_function() || it.kind == ir::ItemKind::AttributeGroup);
    let instructions = module.definitions().flat_map(|function| {
        function.instructions().map(|it| (Place::Instruction(function.symbol, it.id), &**it))
    });
    items.map(|item| (Place::Item(item.symbol), &**item.statement())).chain(instructions)
}
