//! Durations and sizes as users write them, and commands as a shell reads them.

use std::ffi::OsStr;
use std::time::Duration;

/// A year: longer than any run, and safe to multiply.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let usable = parsed.filter(|time| !time.is_zero() && *time <= LONGEST);
    usable.ok_or_else(|| "give a time above zero and under a year, such as 10, 500ms or 2m".into())
}

/// A bare number is bytes, and `K`, `M` and `G` are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let parsed = parse_size::Config::new().with_binary().parse_size(text);
    parsed.map_err(|_| "give a size such as 512M or 4G".into())
}

/// One line that a POSIX shell splits back into `argv`.
pub fn quote(argv: &[impl AsRef<OsStr>]) -> String {
    let words = argv.iter().enumerate().map(|(at, word)| {
        let word = word.as_ref().to_string_lossy();
        // shlex would quote every `-flag=value`. Only in the first word can `=` mean anything.
        let is_plain =
            |c: char| c.is_alphanumeric() || "-_./:,+@".contains(c) || c == '=' && at > 0;
        if !word.is_empty() && word.chars().all(is_plain) {
            word.into_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_sizes() {
        let millis = |text| parse_duration(text).ok().map(|time| time.as_millis());
        let good = [Some(10_000), Some(1500), Some(500), Some(120_000)];
        assert_eq!(["10", "1.5", "500ms", "2m"].map(millis), good);
        assert_eq!(["0", "-1", "nan", "1e30", "soon", ""].map(millis), [None; 6]);
        assert_eq!(parse_size("512M"), Ok(512 << 20));
        assert!(parse_size("lots").is_err());
    }

    #[test]
    fn a_shell_reads_quoted_words_back() {
        let words = ["-passes=default<O3>", "it's", "$(true) `x`", "", "a\nb", "入力.ll", "~", "*"];
        let script = format!("printf '%s|' {}", quote(&words));
        let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(printed.stdout).unwrap(), words.join("|") + "|");
        assert_eq!(quote(&["llc", "-mcpu=gfx950", "x.ll"]), "llc -mcpu=gfx950 x.ll");
    }
}
