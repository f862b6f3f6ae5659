//! The `function_type` of an operation that is like a function.

use crate::module::{Op, take_unless};
use crate::scan::{group_end, list};
use crate::text::Text;

const TYPE: &str = "function_type";

pub(crate) struct Signature {
    pub inputs: Vec<String>,
    pub results: Vec<String>,
    /// For `!llvm.func<result (inputs)>` and its like: what comes before the result.
    opening: Option<String>,
    is_variadic: bool,
}

impl Op {
    pub fn is_function(&self) -> bool {
        !self.regions.is_empty() && self.attribute(TYPE).is_some()
    }

    pub fn signature(&self) -> Option<Signature> {
        Signature::parse(self.attribute(TYPE).filter(|_| !self.regions.is_empty())?)
    }

    /// Changes the type, and the attributes of its inputs and results. What is added goes last.
    pub fn change_signature(&mut self, keep: [&[bool]; 2], added: [&[Text]; 2]) {
        let Some(mut signature) = self.signature() else { return };
        let sides = [(&mut signature.inputs, "arg_attrs"), (&mut signature.results, "res_attrs")];
        for (((types, name), keep), added) in sides.into_iter().zip(keep).zip(added) {
            take_unless(types, keep);
            types.extend(added.iter().map(Text::to_string));
            self.change_array(name, keep, added.len());
        }
        self.set_attribute(TYPE, signature.print());
    }

    /// For an array with a dictionary for each input or result, if there is one.
    pub fn change_array(&mut self, name: &str, keep: &[bool], added: usize) {
        if let Some(mut items) = self.attribute(name).and_then(|it| list(it, "[", "]")) {
            take_unless(&mut items, keep);
            items.extend(vec!["{}"; added]);
            self.set_attribute(name, format!("[{}]", items.join(", ")));
        }
    }
}

impl Signature {
    fn parse(text: &str) -> Option<Self> {
        let owned = |items: Vec<&str>| items.into_iter().map(String::from).collect();
        if text.starts_with('(') {
            let (inputs, rest) = text.split_at_checked(group_end(text.as_bytes(), 0)?)?;
            let results = rest.trim_start().strip_prefix("->")?.trim_start();
            let results = owned(list(results, "(", ")").unwrap_or(vec![results]));
            let inputs = owned(list(inputs, "(", ")")?);
            return Some(Self { inputs, results, opening: None, is_variadic: false });
        }
        let (opening, rest) = text.split_at(text.find('<')? + 1);
        let mut at = 0;
        while *rest.as_bytes().get(at)? != b'(' {
            at = group_end(rest.as_bytes(), at)?;
        }
        let (result, mut inputs) = (rest[..at].trim(), list(&rest[at..], "(", ")>")?);
        let is_variadic = inputs.pop_if(|it| *it == "...").is_some();
        let results = Vec::from_iter((result != "void").then(|| result.into()));
        let opening = Some(opening.into());
        (!result.is_empty()).then(|| Self { inputs: owned(inputs), results, opening, is_variadic })
    }

    fn print(mut self) -> String {
        self.inputs.extend(self.is_variadic.then(|| "...".into()));
        let (inputs, results) = (self.inputs.join(", "), self.results.join(", "));
        match self.opening {
            Some(opening) if results.is_empty() => format!("{opening}void ({inputs})>"),
            Some(opening) => format!("{opening}{results} ({inputs})>"),
            None if self.results.len() == 1 && !results.starts_with('(') => {
                format!("({inputs}) -> {results}")
            }
            None => format!("({inputs}) -> ({results})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_print_back() {
        for (text, counts) in [
            ("(i32, (f32) -> f32) -> tensor<2xf32>", (2, 1)),
            ("() -> ((i1) -> i1)", (0, 1)),
            ("!llvm.func<struct<(i1, i8)> (ptr, ...)>", (1, 1)),
            ("!llvm.func<void ()>", (0, 0)),
        ] {
            let signature = Signature::parse(text).unwrap();
            assert_eq!((signature.inputs.len(), signature.results.len()), counts);
            assert_eq!(signature.print(), text);
        }
    }
}
