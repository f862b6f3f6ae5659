//! llvm-reduce's spelling of long flags, with one dash.

use std::ffi::OsString;

use clap::CommandFactory;

use super::args::Args;

/// Gives a second dash to each long flag that has one, as LLVM's tools allow.
pub(super) fn with_double_dashes(words: Vec<OsString>) -> Vec<OsString> {
    let mut command = Args::command();
    command.build();
    let takes_value = |name: &str| {
        let is_named = |arg: &&clap::Arg| {
            arg.get_long()
                .into_iter()
                .chain(arg.get_all_aliases().unwrap_or_default())
                .any(|long| long == name)
        };
        Some(command.get_arguments().find(is_named)?.get_action().takes_values())
    };
    let is = |value: Option<&str>, words: [&str; 4]| value.is_some_and(|it| words.contains(&it));
    let (mut is_value, mut is_command) = (true, false);
    let respell = |word: OsString| {
        let text = word.to_string_lossy();
        if std::mem::take(&mut is_value) || is_command || !text.starts_with('-') {
            return Some(word);
        }
        is_command = text == "--";
        let flag = text.trim_start_matches('-');
        let (name, value) =
            flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        Some(match takes_value(name) {
            // LLVM's switches take a value that says on or off.
            Some(false) if is(value, ["true", "True", "TRUE", "1"]) => format!("--{name}").into(),
            Some(false) if is(value, ["false", "False", "FALSE", "0"]) => return None,
            Some(takes_value) => {
                is_value = takes_value && value.is_none();
                let dash = if text.starts_with("--") { "" } else { "-" };
                [dash.as_ref(), word.as_os_str()].join("".as_ref() as &std::ffi::OsStr)
            }
            // `--o` and `--j=2` are as good as `-o` and `-j=2`.
            None if name.len() == 1 && text.starts_with("--") => text[1..].into(),
            None => word,
        })
    };
    words.into_iter().filter_map(respell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_get_a_dash_but_values_and_commands_do_not() {
        let respelt = |line: &str| {
            let words = with_double_dashes(line.split(' ').map(OsString::from).collect());
            words.join(" ".as_ref() as &std::ffi::OsStr).into_string().unwrap()
        };
        assert_eq!(
            respelt("reduce -test=t.sh -test-arg -verbose -in-place=true -resume=0 -j=2 x.ll"),
            "reduce --test=t.sh --test-arg -verbose --in-place -j=2 x.ll"
        );
        assert_eq!(
            respelt("reduce --o y.ll x.ll -- opt -passes=sroa"),
            "reduce -o y.ll x.ll -- opt -passes=sroa"
        );
    }
}
