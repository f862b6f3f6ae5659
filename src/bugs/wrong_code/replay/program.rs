//! Joins the functions of a call window and the code for its outside into a closed program.

use std::collections::BTreeMap;

use ir::lexer::tokens;
use ir::{
    Function, Instruction, InstructionId, Item, ItemKind, Module, PartKind, Role, Span, Symbol,
    Type,
};

use super::outside::{OLD_MAIN, Outside, PREFIX};
use super::trace::Trace;
use super::window::{CallWindow, ExternalCall};
use crate::bugs::wrong_code::code::{BYTE, Code, global, spelled, spliced, text};

pub struct Recording<'a> {
    pub module: &'a Module,
    pub trace: Trace,
    pub unmodelled: Vec<Symbol>,
}

/// Whether the optimiser may use what `main` passes to the function. A bug may need either.
#[derive(Clone, Copy, PartialEq)]
pub enum Arguments {
    Hidden,
    Visible,
}

type Changes = BTreeMap<(Symbol, InstructionId), String>;

impl Recording<'_> {
    pub fn program(&self, root: &Function, window: &CallWindow, arguments: Arguments) -> Vec<u8> {
        let module = self.module;
        let mut outside = Outside::new(Code::new(module, "v"), &self.trace, window);
        let marks = if arguments == Arguments::Hidden { " noinline" } else { "" };
        let mut added = outside.main(root, marks);
        let mut calls = BTreeMap::<_, Vec<&ExternalCall>>::new();
        for external in &window.externals {
            external
                .call
                .into_iter()
                .for_each(|call| calls.entry(call).or_default().push(external));
        }
        let find =
            |(function, id): &(Symbol, InstructionId)| module.function(*function)?.instruction(*id);
        let mut changes = Changes::new();
        for (site, externals) in &calls {
            let Some(call) = find(site) else { continue };
            let name = format!("@{PREFIX}call.{}", changes.len());
            added += &outside.stub(&name, call, externals);
            changes.insert(*site, call_of(module, call, &name));
        }
        let Outside { mut code, slots, .. } = outside;
        for (site, slot) in &slots {
            let Some(alloca) = find(site) else { continue };
            let name = alloca.result.and_then(|it| module.function(site.0)?.spelling(it));
            let (own, pointer) = (module.result_type(alloca), code.pointer_to(&BYTE));
            let mut typed =
                format!("{} {}", spelled(&own.unwrap_or(BYTE)), text(&name.unwrap_or_default()));
            code.line(text(alloca.at(alloca.span)));
            if !module.dialect.opaque_pointers {
                let cast = format!("%{}", &slot[1..]);
                code.line(format_args!("{cast} = bitcast {typed} to i8*"));
                typed = format!("i8* {cast}");
            }
            code.line(format_args!(
                "store {typed}, {} {slot}",
                spelled(&code.pointer_to(&pointer))
            ));
            changes.insert(*site, code.take());
        }
        let added = code.entities.concat() + &added;
        let hidden = (arguments == Arguments::Hidden).then_some(root.symbol);
        let kept = self.reached(root.symbol, added.as_bytes(), |item| match item.function() {
            Some(function) if window.functions.contains(&item.symbol) => {
                body(function, &changes, hidden)
            }
            _ => self.unchanged_or_empty(item),
        });
        self.renamed(&kept, window, true)
            .into_iter()
            .chain(self.renamed(added.as_bytes(), window, false))
            .collect()
    }

    /// The text of each item that `root` or `added` needs, in the module's order.
    fn reached(&self, root: Symbol, added: &[u8], write: impl Fn(&Item) -> Vec<u8>) -> Vec<u8> {
        let mentioned = |text: &[u8]| -> Vec<Symbol> {
            tokens(text).filter_map(|it| Symbol::of_token(it.kind, it.span.of(text))).collect()
        };
        let always = (self.module.items())
            .filter(|item| matches!(item.kind, ItemKind::Setting | ItemKind::NamedMetadata));
        let mut pending = mentioned(added);
        pending.retain(|symbol| *symbol != global("main"));
        pending.extend(always.map(|item| item.symbol).chain([root]));
        let mut texts = BTreeMap::new();
        while let Some(symbol) = pending.pop() {
            if let Some(item) = self.module.item(symbol).filter(|_| !texts.contains_key(&symbol)) {
                let text = write(item);
                pending.extend(mentioned(&text));
                if item.kind == ItemKind::Variable {
                    pending.push(symbol.own_comdat());
                }
                texts.insert(symbol, text);
            }
        }
        self.module.items().filter_map(|item| texts.remove(&item.symbol)).flatten().collect()
    }

    fn is_emptied(&self, item: &Item) -> bool {
        let is_foreign = item.kind == ItemKind::Variable && item.statement().operands.is_empty();
        !item.is_reserved()
            && (item.kind == ItemKind::Definition
                || is_foreign
                || self.unmodelled.contains(&item.symbol))
    }

    /// A function that does not run, or a library's variable, gets a definition that only links.
    fn unchanged_or_empty(&self, item: &Item) -> Vec<u8> {
        let (statement, name) = (item.statement(), text(item.name()));
        let Some((_, ty)) = statement.main_type().filter(|_| self.is_emptied(item)) else {
            return item.text.to_vec();
        };
        let Some(function) = item.function() else {
            let is_local = statement.part("thread_local").map_or("", |_| "thread_local ");
            let is_opaque = matches!(self.module.resolve(ty), Type::Named(..) | Type::Unknown);
            let ty = spelled(if is_opaque { &BYTE } else { ty });
            return format!("{name} = {is_local}global {ty} zeroinitializer, align 16\n").into();
        };
        let convention = statement.parts_of(PartKind::CallingConvention);
        let convention: String = convention.map(|it| text(statement.at(it.span)) + " ").collect();
        let parameters = function.typed_parameters().map(|(_, it)| spelled(&it.ty));
        let parameters: Vec<_> =
            parameters.chain(statement.variadic.then(|| "...".into())).collect();
        let (ty, parameters) = (spelled(ty), parameters.join(", "));
        format!("define weak {convention}{ty} {name}({parameters}) {{\n  unreachable\n}}\n").into()
    }

    /// What was emptied must not take the place of a library's own, and there is a new `main`.
    fn renamed(&self, source: &[u8], window: &CallWindow, has_old_main: bool) -> Vec<u8> {
        let splices = tokens(source).filter_map(|token| {
            let symbol = Symbol::of_token(token.kind, token.span.of(source))?;
            if symbol == global("main") {
                return has_old_main.then(|| (token.span, OLD_MAIN.to_owned()));
            }
            let item =
                self.module.item(symbol).filter(|it| it.symbol.space() == ir::Space::Global)?;
            let is_renamed = symbol.number().is_some()
                || self.is_emptied(item) && !window.functions.contains(&symbol);
            let name = text(&item.name()[1..]);
            is_renamed.then(|| (token.span, format!("@\"old.{}\"", name.trim_matches('"'))))
        });
        spliced(source, splices)
    }
}

/// The same call with another callee, and with none of the old one's promises.
fn call_of(module: &Module, call: &Instruction, callee: &str) -> String {
    let typed = |it: &ir::Operand| format!("{} {}", spelled(&it.ty), text(call.at(it.span)));
    // It is the caller that makes this promise.
    let marked = |it: &ir::Operand| match call.is_marked(it, &["noundef"]) {
        true => format!("{} noundef {}", spelled(&it.ty), text(call.at(it.span))),
        false => typed(it),
    };
    let arguments: Vec<_> = call.operands_in(Role::Argument).map(marked).collect();
    let name = call.name.map(|name| format!("{} = ", text(call.at(name)))).unwrap_or_default();
    let result = spelled(&module.result_type(call).unwrap_or(Type::Void));
    let call_text = format!("{result} {callee}({})", arguments.join(", "));
    match &call.operands_in(Role::Successor).map(typed).collect::<Vec<_>>()[..] {
        [normal, unwind] => format!("  {name}invoke {call_text} to {normal} unwind {unwind}\n"),
        _ => format!("  {name}call {call_text}\n"),
    }
}

fn body(function: &Function, changes: &Changes, hidden: Option<Symbol>) -> Vec<u8> {
    let header = &function.header;
    let is_dropped = |part: &&ir::Part| match header.head(part) {
        b"comdat" => true,
        b"internal" | b"private" | b"linkonce_odr" => hidden == Some(function.symbol),
        _ => false,
    };
    let dropped = header.parts.iter().filter(is_dropped).map(|it| (it.removal, String::new()));
    let comment = (Span::new(0, header.span.start), "\n".to_owned());
    let mut out =
        spliced(header.at(Span::new(0, header.span.end)), [comment].into_iter().chain(dropped));
    out.push(b'\n');
    for block in &function.blocks {
        if block.has_label() {
            out.extend(block.spelling()[1..].iter().chain(b":\n"));
        }
        for instruction in &block.instructions {
            let changed = changes.get(&(function.symbol, instruction.id));
            out.extend(changed.map_or(&instruction.text[..], String::as_bytes));
        }
    }
    out.extend(b"}\n");
    out
}
