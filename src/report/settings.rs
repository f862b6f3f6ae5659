//! The values of macros and environment variables, which may be anything.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

/// A shorter value cannot be told from other text.
const SHORTEST_VALUE: usize = 6;
/// The `a=b` after one of these is an option of the compiler.
const TAKES_OPTION: &str = "-C -Z -L -l --codegen --emit --extern --param";

#[derive(Clone, Debug, Default)]
pub struct Settings(Vec<Setting>);

#[derive(Clone, Debug)]
struct Setting {
    name: String,
    value: String,
    /// A macro may become a symbol, or be quoted in a message. A variable only becomes data.
    is_macro: bool,
    /// The bug needs it.
    is_shown: bool,
}

impl Settings {
    pub fn learn_command(&mut self, words: &[String]) {
        for (name, value) in (0..words.len()).filter_map(|at| setting(words, at)) {
            self.learn(name, value, true);
        }
    }

    pub fn learn(&mut self, name: &str, value: &str, is_macro: bool) {
        let parts = value.split(['"', '\\', ',', '=']).chain([value.trim_matches(['"', '\\'])]);
        let is_telling = |part: &&str| {
            let is_path = part.starts_with('/') && std::path::Path::new(part).exists();
            let is_llvms = part.starts_with('-') || part.starts_with("llvm.");
            let is_code = is_macro && (is_llvms || part.parse::<f64>().is_ok());
            part.len() >= SHORTEST_VALUE && !is_path && !is_code
        };
        for part in parts.map(str::trim).filter(is_telling) {
            self.0.push(Setting {
                name: name.into(),
                value: part.into(),
                is_macro,
                is_shown: false,
            });
        }
        self.0.sort_by_key(|it| std::cmp::Reverse(it.value.len()));
    }

    pub(super) fn forget_those_in(&mut self, public: &str) {
        self.0.retain(|it| !public.contains(&it.value));
    }

    /// The hidden values that `text` holds, each after its name.
    pub fn found_in(&self, text: &[u8]) -> Vec<(String, String)> {
        let found = self.0.iter().filter(|it| !it.is_shown && text.contains_str(&it.value));
        let mut found: Vec<_> = found.map(|it| (it.name.clone(), it.value.clone())).collect();
        found.dedup();
        found
    }

    pub fn show(&mut self, value: &str, is_shown: bool) {
        self.0.iter_mut().filter(|it| it.value == value).for_each(|it| it.is_shown = is_shown);
    }

    /// Keeps each length, and keeps two symbols apart.
    pub(super) fn hide(&self, text: &[u8], is_data: bool) -> Vec<u8> {
        let all = self.0.iter().enumerate();
        let hidden = all.filter(|(_, it)| !it.is_shown && (it.is_macro || is_data));
        hidden.fold(text.to_vec(), |text, (at, Setting { value, .. })| {
            text.replace(value, format!("{at:x>width$}", width = value.len()))
        })
    }
}

/// The command, with `...` for the value of each macro and variable.
pub fn without_values(words: &[String]) -> impl Iterator<Item = String> {
    words.iter().enumerate().map(|(at, word)| match setting(words, at) {
        Some((_, value)) => format!("{}...", &word[..word.len() - value.len()]),
        None => word.clone(),
    })
}

/// The name and value that word `at` sets. The value is the rest of the word.
fn setting(words: &[String], at: usize) -> Option<(&str, &str)> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let flags = r"[-/]D|-X\w+=-D|-W[pal],.*?(?:-D|-defsym)[,=]?|--(?:define-macro|defsym|cfg|env|env-set)=";
        Regex::new(&format!(r"(?s)^(?:{flags})?\s*([\w$]+)(?:\([^)]*\))?\s*=(.+)"))
            .expect("the pattern is a constant")
    });
    let is_option =
        words[..at].last().is_some_and(|it| TAKES_OPTION.split(' ').any(|flag| flag == it));
    let (_, [name, value]) = FORMS.captures(&words[at]).filter(|_| !is_option)?.extract();
    Some((name, value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_way_to_set_a_value_is_known() {
        let line = "env A=# cc -DB=# -D C=# -Xclang -DD(x)=# -Wp,-MD,-DE=# --define-macro=F=# \
                    --cfg g=# --env-set=H=# -DI -std=c11 -C panic=abort -mllvm -a=b";
        let words: Vec<_> = line.split(' ').map(String::from).collect();
        let hidden: Vec<_> = super::without_values(&words).collect();
        assert_eq!(hidden.join(" "), line.replace('#', "..."));
    }
}
