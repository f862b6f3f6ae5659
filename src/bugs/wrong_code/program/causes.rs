//! What a guilty function does that often breaks once it is optimised, and that nothing can check.

use std::sync::LazyLock;

use interestingness::demangle;
use ir::{Function, Instruction, ItemKind, Module, Value};
use regex::bytes::Regex;

use super::functions::{has_linkage, symbol_name};
use super::suspect::Suspect;
use crate::bugs::wrong_code::replay::is_standard;
use crate::case::Translation;
use crate::trouble::Result;

const STARTING_THREADS: [&str; 4] =
    ["pthread_create", "thrd_create", "_ZNSt6thread15_M_start_thread", "__kmpc_fork_call"];
const RETURNING_TWICE: [&str; 6] =
    ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "vfork", "getcontext"];

/// A sentence for each. `modules` are those of the `units` around the suspects.
pub fn likely(
    suspects: &[Suspect],
    units: &[Translation],
    modules: &[Module],
) -> Result<Vec<String>> {
    let mut sentences = Vec::new();
    for suspect in suspects {
        let module = suspect.module()?;
        let name = |function| symbol_name(&module, function);
        let optimised =
            || module.definitions().filter(|it| !suspect.cleared.contains(&name(it.symbol)));
        let first = |is_such: &dyn Fn(&Instruction) -> bool| {
            optimised()
                .find(|it| it.instructions().any(is_such))
                .map(|it| demangle(&name(it.symbol)))
        };
        let jumps = first(&|it| {
            it.called_function().is_some_and(|it| RETURNING_TWICE.contains(&&*name(it)))
        });
        sentences.extend(jumps.map(|function| {
            format!(
                "A likely cause is setjmp, or its like, in {function}: after the second return, a \
                 local that has changed has its value only if it is volatile."
            )
        }));
        let assembles = first(&|it| it.callee().is_some_and(|it| it.value == Value::Assembly));
        sentences.extend(assembles.map(|function| {
            format!(
                "A likely cause is the inline assembly in {function}. It must name each register \
                 and all memory that it uses, and be volatile if it has effects."
            )
        }));
        let shared = module.globals().filter(|it| it.is_function() && !is_standard(it));
        let twice = shared.map(|it| it.symbol).find_map(|symbol| {
            let mut bodies = units.iter().zip(modules).filter_map(|(unit, module)| {
                let item = module.item(symbol).filter(|it| it.kind == ItemKind::Definition)?;
                let is_shared = !has_linkage(item, &["internal", "private", "weak"]);
                Some((&unit.sources.first()?.0, outline(item.function().filter(|_| is_shared)?)))
            });
            let (one, body) = bodies.next()?;
            Some((demangle(&name(symbol)), one, bodies.find(|it| it.1 != body)?.0))
        });
        sentences.extend(twice.map(|(function, one, other)| {
            format!(
                "A likely cause is a breach of the one-definition rule: {function} is not the same \
                 in {one} and {other}, so inlining it changes which of them runs."
            )
        }));
    }
    let starts_threads = |module: &Module| {
        let mut names =
            module.items_of(ItemKind::Declaration).map(|it| symbol_name(module, it.symbol));
        names.any(|name| STARTING_THREADS.iter().any(|it| name.starts_with(it)))
    };
    if sentences.is_empty() && modules.iter().any(starts_threads) {
        sentences.push(
            "The program has threads, and a data race is not checked. Try -fsanitize=thread."
                .into(),
        );
    }
    Ok(sentences)
}

/// Its instructions, without the names and the hints that depend on the rest of a file.
fn outline(function: &Function) -> Vec<Vec<u8>> {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#", ![\w.]+ !\d+| #\d+|(%|@\.|@__)("[^"]*"|[\w.$]+)"#)
            .expect("the pattern is valid")
    });
    let real = function
        .instructions()
        .filter(|it| !it.is_debug_info() && !it.calls_intrinsic(&["lifetime"]));
    real.map(|it| NAMES.replace_all(it.at(it.span), &b""[..]).into_owned()).collect()
}
