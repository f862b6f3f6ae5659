//! One function on both sides of a pass, such as the `@src` and `@tgt` pair that Alive2 reads.

use ir::lexer::{Kind, tokens};
use ir::{Cleanup, Edit, ItemKind, Module, PartKind, Symbol};

use super::callees::with_unknown_callees;
use super::code::{global, spliced};
use super::promises::statements;

/// Far above the numbers of a module's own metadata and attribute groups.
const RENUMBERING: u64 = 100_000_000;
const KNOWN_METADATA: &str =
    "!range !nonnull !noundef !align !dereferenceable !dereferenceable_or_null";
const SCOPE_DECLARATION: &[u8] = b"@llvm.experimental.noalias.scope.decl";
/// Parts of the names of the library functions on which Alive2 gives no verdict.
const PRINTERS: [&str; 5] = ["printf", "puts", "putc", "fwrite", "fflush"];

/// The only function whose instructions differ. `None` if several do, or its signature does.
pub fn changed_function(before: &Module, after: &Module) -> Option<Symbol> {
    let mut changed = changed_functions(before, after);
    changed.next().filter(|_| changed.next().is_none())?
}

/// Each function whose instructions differ, or `None` for one that is gone or has another signature.
pub fn changed_functions(before: &Module, after: &Module) -> impl Iterator<Item = Option<Symbol>> {
    let shape = |module: &Module, function: Symbol| {
        let function = module.function(function)?;
        let parameters: Vec<_> = function.typed_parameters().map(|(_, it)| it.ty.clone()).collect();
        let words = function.instructions().flat_map(|it| {
            let unnumbered = |kind| !matches!(kind, Kind::MetadataNumber | Kind::AttributeGroup);
            tokens(&it.text)
                .filter(move |token| unnumbered(token.kind))
                .map(|token| it.slice(token.span))
        });
        Some(((function.return_type().clone(), parameters), words.collect::<Vec<_>>()))
    };
    before.definitions().filter_map(move |function| {
        let (old, new) = (shape(before, function.symbol), shape(after, function.symbol));
        let is_alike = old.as_ref().map(|it| &it.0) == new.as_ref().map(|it| &it.0);
        (old != new).then_some(is_alike.then_some(function.symbol))
    })
}

/// `before`, with one function as `after` has it.
pub fn grafted(before: &Module, after: &Module, function: Symbol) -> Option<Vec<u8>> {
    let after = Module::read(renumbered(&after.print())).ok()?;
    let kept = before.items().filter(|item| item.symbol != function);
    let is_new = |item: &&ir::Item| {
        item.symbol == function
            || item.symbol.space() != ir::Space::Anonymous && before.item(item.symbol).is_none()
    };
    Some(
        kept.chain(after.items().filter(is_new))
            .flat_map(|item| item.text.iter().copied())
            .collect(),
    )
}

/// One module with `function` as it was in `@src`, and as the pass left it in `@tgt`.
pub fn pair(before: &Module, after: &Module, function: Symbol) -> Option<Vec<u8>> {
    let is_taken = |name| before.item(global(name)).is_some_and(|it| it.symbol != function);
    if is_taken("src") || is_taken("tgt") || recurses(before, function) {
        return None;
    }
    let source = alone(before, function, "src");
    let target = Module::read(renumbered(&alone(after, function, "tgt").print())).ok()?;
    let is_new =
        |item: &&ir::Item| item.kind != ItemKind::Setting && source.item(item.symbol).is_none();
    let added = target.items().filter(is_new).flat_map(|item| item.text.iter().copied());
    let both = Module::read(source.print().into_iter().chain(added).collect::<Vec<_>>()).ok()?;
    let is_known = |name: &str| !PRINTERS.iter().any(|it| name.contains(it));
    let both = with_unknown_callees(&both, &is_known);
    Some(both.apply(&[Edit::Sweep, Edit::Layout], Cleanup::Minimal).print())
}

/// The edits that take out what Alive2 refuses. All of it only promises something.
fn refused(module: &Module) -> Vec<Edit> {
    let erasures = statements(module).flat_map(|(place, statement)| {
        let is_refused = |part: &&ir::Part| match (part.kind, statement.head(part)) {
            (PartKind::Attachment, name) => {
                !KNOWN_METADATA.split(' ').any(|it| it.as_bytes() == name)
            }
            (kind, name) => kind == PartKind::Attribute && name == b"noalias",
        };
        statement.parts.iter().filter(is_refused).map(move |part| Edit::erase(place, part.removal))
    });
    let scopes = module.items().filter(|it| it.name() == SCOPE_DECLARATION);
    erasures.chain(scopes.map(|it| Edit::Remove(it.symbol))).collect()
}

fn recurses(module: &Module, function: Symbol) -> bool {
    let mut instructions = module.function(function).into_iter().flat_map(|it| it.instructions());
    instructions.any(|it| it.references.iter().any(|(_, symbol)| *symbol == function))
}

/// `function` under a new name, with declarations of what it calls.
fn alone(module: &Module, function: Symbol, name: &'static str) -> Module {
    let edits = module.items().filter_map(|item| match item.kind {
        ItemKind::Definition if item.symbol != function => Some(Edit::Declare(item.symbol)),
        ItemKind::NamedMetadata => Some(Edit::Remove(item.symbol)),
        ItemKind::Setting if item.statement().keyword() == b"source_filename" => {
            Some(Edit::Remove(item.symbol))
        }
        _ => None,
    });
    let rename = Edit::Rename { old: function, name: name.into() };
    let edits: Vec<_> =
        edits.chain([Edit::StripDebugInfo(None), Edit::Sweep, rename, Edit::Layout]).collect();
    let alone = module.apply(&edits, Cleanup::Thorough);
    alone.apply(&refused(&alone), Cleanup::Minimal)
}

fn renumbered(text: &[u8]) -> Vec<u8> {
    let numbered =
        tokens(text).filter(|it| matches!(it.kind, Kind::MetadataNumber | Kind::AttributeGroup));
    let splices = numbered.filter_map(|token| {
        let spelling = token.span.of(text);
        let number = Symbol::of_token(token.kind, spelling)?.number()?;
        Some((token.span, format!("{}{}", char::from(spelling[0]), number + RENUMBERING)))
    });
    spliced(text, splices)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(f: &str, g: &str) -> Module {
        let function =
            |name, it| format!("define i8 @{name}(i8 %x) {{\n  %y = {it}\n  ret i8 %y\n}}\n");
        Module::read(function("f", f) + &function("g", g)).unwrap()
    }

    #[test]
    fn a_pair_is_made_only_of_the_one_function_that_changed() {
        let (add, shift, call) = ("add i8 %x, %x", "shl i8 %x, 1", "call i8 @f(i8 %x)");
        let (before, after) = (module(add, call), module(shift, call));
        assert_eq!(changed_function(&before, &after), Some(global("f")));
        assert_eq!(changed_function(&before, &module(shift, add)), None);
        let both = Module::read(pair(&before, &after, global("f")).unwrap()).unwrap();
        let body =
            |name| String::from_utf8_lossy(&both.item(global(name)).unwrap().text).into_owned();
        assert!(body("src").contains(add) && body("tgt").contains(shift));
        assert_eq!(pair(&module(call, add), &after, global("f")), None, "it calls itself");
    }
}
