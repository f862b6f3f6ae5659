//! An input on which a compiled function does something that it should not.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counterexample<T = String> {
    /// Its symbol in the user's input.
    pub function: T,
    /// One line for each argument, object in memory and result of an external call.
    pub arguments: Vec<T>,
    /// What differs, such as the result or some bytes of memory.
    pub place: T,
    pub expected: T,
    pub got: T,
    /// The same for the reproducer, if that is another module.
    pub reduced: Option<Box<Self>>,
}

impl Counterexample {
    pub fn map<T>(&self, change: &impl Fn(&str) -> T) -> Counterexample<T> {
        Counterexample {
            function: change(&self.function),
            arguments: self.arguments.iter().map(|it| change(it)).collect(),
            place: change(&self.place),
            expected: change(&self.expected),
            got: change(&self.got),
            reduced: self.reduced.as_ref().map(|it| it.map(change).into()),
        }
    }

    /// The call, with each further line of its input after `separator`.
    pub fn call(&self, separator: &str) -> String {
        let lines = [format!("@{}", self.function)].into_iter().chain(self.arguments.clone());
        lines.map(|it| it.replace(char::is_control, "?")).collect::<Vec<_>>().join(separator)
    }
}
