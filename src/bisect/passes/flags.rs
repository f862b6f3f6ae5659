//! The flags of an opt or llc command, each as one word, so that they can be swapped and dropped.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flags(pub Vec<String>);

impl Flags {
    /// Joins `-mcpu gfx90a` into `-mcpu=gfx90a`, and leaves out the input and `-o`.
    pub fn parse(arguments: impl IntoIterator<Item = String>) -> Self {
        let mut flags: Vec<String> = Vec::new();
        let mut takes_value = false;
        for argument in arguments {
            let is_output = takes_value && flags.last().is_some_and(|flag| name(flag) == "o");
            let is_value = is_output || !argument.starts_with(['-', '@']);
            match flags.last_mut() {
                _ if !is_output && (argument == "{}" || argument == "-") => takes_value = false,
                Some(flag) if takes_value && is_value => {
                    *flag = format!("{flag}={argument}");
                    takes_value = false;
                }
                _ => {
                    takes_value = argument.starts_with('-') && !argument.contains('=');
                    flags.push(argument);
                }
            }
        }
        Self(flags).without(&["o"])
    }

    pub fn value(&self, wanted: &str) -> Option<&str> {
        let flag = self.0.iter().rfind(|flag| name(flag) == wanted)?;
        Some(flag.split_once('=').map_or("", |(_, value)| value))
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.value(wanted).is_some()
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.retaining(|name| !names.contains(&name))
    }

    pub fn retaining(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|flag| keep(name(flag))).cloned().collect())
    }

    /// Adds a flag in place of any that it contradicts: LLVM 13 and 14 reject a repeated flag.
    pub fn with(&self, flag: &str) -> Self {
        let mut flags = match name(flag) {
            "stop-before" | "stop-after" => self.without(&["stop-before", "stop-after"]),
            "start-before" | "start-after" => self.without(&["start-before", "start-after"]),
            "run-pass" => self.retaining(|name| !selects_passes(name)),
            "passes" => self.retaining(|name| !selects_passes(name) && !is_level(name)),
            own => self.without(&[own]),
        };
        flags.0.push(flag.to_owned());
        flags
    }
}

/// `--mcpu=gfx90a` gives `mcpu`.
pub fn name(flag: &str) -> &str {
    let flag = flag.trim_start_matches('-');
    flag.split_once('=').map_or(flag, |(name, _)| name)
}

pub fn selects_passes(name: &str) -> bool {
    matches!(name, "passes" | "p" | "run-pass")
        || matches!(name, "start-before" | "start-after" | "stop-before" | "stop-after")
}

/// A code generation level to llc, but a whole pipeline to opt.
pub fn is_level(name: &str) -> bool {
    matches!(name, "O" | "O0" | "O1" | "O2" | "O3" | "Os" | "Oz")
}

/// What `--help-hidden` says a tool accepts.
#[derive(Debug, Default)]
pub struct Help {
    pub overview: String,
    /// Each option's name, and whether it needs a value.
    options: BTreeMap<String, bool>,
}

impl Help {
    pub fn parse(text: &str) -> Self {
        let options = text.lines().filter_map(|line| {
            let word = line.split_whitespace().next().filter(|word| word.starts_with('-'))?;
            Some((name(word).trim_end_matches('[').to_owned(), word.contains("=<")))
        });
        let overview = text.lines().find(|line| line.starts_with("OVERVIEW:")).unwrap_or_default();
        Self { overview: overview.to_owned(), options: options.collect() }
    }

    pub fn lists(&self, name: &str) -> bool {
        self.options.contains_key(name)
    }

    /// The options that are either on or off.
    pub fn switches(&self) -> impl Iterator<Item = &str> {
        self.options.iter().filter(|(_, needs_value)| !**needs_value).map(|(name, _)| &**name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(command: &str) -> Flags {
        Flags::parse(command.split(' ').map(str::to_owned))
    }

    #[test]
    fn values_join_their_flags() {
        assert_eq!(
            parse("-S {} --mcpu gfx90a -o - -O2 @more").0,
            ["-S", "--mcpu=gfx90a", "-O2", "@more"]
        );
        assert_eq!(parse("-o out.s -mattr=-sse - -o=x").0, ["-mattr=-sse"]);
    }

    #[test]
    fn a_new_flag_replaces_those_it_contradicts() {
        let flags = parse("-O2 -stop-after=a --opt-bisect-limit 9");
        assert_eq!(flags.value("opt-bisect-limit"), Some("9"));
        let flags = flags.with("-opt-bisect-limit=3").with("-stop-before=b");
        assert_eq!(flags.0, ["-O2", "-opt-bisect-limit=3", "-stop-before=b"]);
        assert_eq!(flags.with("-passes=dce").0, ["-opt-bisect-limit=3", "-passes=dce"]);
    }

    #[test]
    fn help_tells_switches_from_options() {
        let help =
            Help::parse("OVERVIEW: x\n  --limit=<int> - A\n  --disable-lsr   - B\n    =a - C\n");
        assert!(help.lists("limit") && !help.lists("a"));
        assert_eq!(help.switches().collect::<Vec<_>>(), ["disable-lsr"]);
    }
}
