//! The first value that a pass has changed.

use interpreter::{Call, Ending, Options, Value};
use ir::{Module, Symbol};

use super::alive::{changed_functions, grafted};
use super::code::text;
use super::reference::{Interpreted, Reference};

/// The guilty function, and one sentence on where runs of `before` and `after` first part in it.
/// The pass worked on `function`, or on the whole module.
pub fn first_difference(
    reference: &Reference,
    before: &Module,
    after: &Module,
    function: Option<Symbol>,
) -> (Option<Symbol>, Option<String>) {
    let watched = |module, function| {
        interpreter::run(
            module,
            &Options { watch: Some(function), ..reference.options_for_output() },
        )
    };
    // Of the functions that a module pass has changed, the guilty one does harm on its own.
    let is_guilty = |function: &Symbol| {
        let interpreted = grafted(before, after, *function).map(|module| reference.read(&module));
        interpreted.is_some_and(|it| !matches!(it, Interpreted::Right | Interpreted::Unknown))
    };
    let function = function
        .or_else(|| changed_functions(before, after).flatten().take(MOST_GRAFTS).find(is_guilty));
    // A function that returns nothing shows its fault in what it passes on.
    let body =
        function.and_then(|it| before.function(it)).into_iter().flat_map(|it| it.instructions());
    let callees = body
        .filter_map(|it| it.called_function())
        .filter(|it| before.function(*it).is_some_and(|it| !it.blocks.is_empty()));
    let callees: std::collections::BTreeSet<_> = callees.collect();
    let in_function =
        function.into_iter().chain(callees.into_iter().take(MOST_CALLEES)).find_map(|function| {
            let (old, new) = (watched(before, function), watched(after, function));
            let name = text(before.item(function)?.name());
            old.calls.iter().zip(&new.calls).enumerate().find_map(|(at, (good, bad))| {
                let call = format!("call {} of {name}({})", at + 1, listed(&good.arguments));
                let printed =
                    [(&old, good), (&new, bad)].map(|(run, it)| run.output.get(it.output.clone()));
                let result =
                    good.result.as_ref().zip(bad.result.as_ref()).filter(|(a, b)| a.contradicts(b));
                let value = value_in([before, after], function, good, bad);
                match (result, value) {
                    (Some((good, bad)), _) => {
                        Some(format!("{call} returns {bad} instead of {good}"))
                    }
                    (_, Some(value)) => Some(format!("in {call}, {value}")),
                    _ => (printed[0] != printed[1] && bad.result.is_some())
                        .then(|| format!("{call} prints something else")),
                }
            })
        });
    let sentence = in_function.or_else(|| {
        match interpreter::run(after, &reference.options_for_output()).ending {
            Ending::Undefined(stop) => {
                Some(format!("the program now has undefined behaviour: {stop}"))
            }
            _ => None,
        }
    });
    (function, sentence)
}

/// A module pass may touch every function, and each one costs a run.
const MOST_GRAFTS: usize = 200;
const MOST_CALLEES: usize = 16;

/// The first value that an unchanged instruction computes otherwise. Numbers and even names are
/// reused by passes, so only an instruction with the same text, run as often, is the same one.
fn value_in(modules: [&Module; 2], function: Symbol, good: &Call, bad: &Call) -> Option<String> {
    let [before, after] = [modules[0].function(function)?, modules[1].function(function)?];
    let mut arguments = before.parameters.iter().zip(good.arguments.iter().zip(&bad.arguments));
    if before.parameters.len() == after.parameters.len()
        && let Some((parameter, (good, bad))) = arguments.find(|(_, (a, b))| a.contradicts(b))
    {
        return Some(format!("{} is {bad} instead of {good}", text(&before.spelling(*parameter)?)));
    }
    let history = |call: &'_ Call| {
        let mut history = std::collections::HashMap::<Symbol, Vec<Value>>::new();
        call.values
            .iter()
            .for_each(|(local, it)| history.entry(*local).or_default().push(it.clone()));
        history
    };
    let (old, new, mut rounds) = (history(good), history(bad), std::collections::HashMap::new());
    good.values.iter().find_map(|(local, value)| {
        let round = *rounds.entry(*local).and_modify(|round| *round += 1).or_insert(0);
        let [was, is] = [before.definer(*local)?, after.definer(*local)?].map(|it| it.at(it.span));
        let values = new.get(local).filter(|it| was == is && it.len() == old[local].len())?;
        value
            .contradicts(&values[round])
            .then(|| format!("`{}` gives {} instead of {value}", text(was), values[round]))
    })
}

fn listed(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bugs::wrong_code::code::global;
    use crate::bugs::wrong_code::reference::{MOST_STEPS, interpret};

    #[test]
    fn of_the_functions_that_a_module_pass_changed_the_harmful_one_is_named() {
        let module = |harmless: &str, harmful: u8| {
            let text = format!(
                "define i32 @a(i32 %x) {{\n  %y = {harmless}\n  ret i32 %y\n}}\n\
                 define i32 @b(i32 %x) {{\n  %y = add i32 %x, {harmful}\n  ret i32 %y\n}}\n\
                 define i32 @main() {{\n  %a = call i32 @a(i32 3)\n  %b = call i32 @b(i32 %a)\n  ret i32 %b\n}}\n"
            );
            Module::read(text).unwrap()
        };
        let (before, after) = (module("mul i32 %x, 2", 1), module("shl i32 %x, 1", 2));
        let reference = Reference::of(&interpret(&before, MOST_STEPS)).unwrap();
        let (function, sentence) = first_difference(&reference, &before, &after, None);
        assert_eq!(function, Some(global("b")));
        assert_eq!(sentence.unwrap(), "call 1 of @b(6) returns 8 instead of 7");
    }
}
