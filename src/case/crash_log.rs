//! A compiler's output, given in place of its input.

use bstr::ByteSlice;
use interestingness::{Ending, Failure, Format, Tool, quote};

/// How lines begin that only a failing compiler prints.
const MARKS: [&str; 5] = [
    "Stack dump:",
    "PLEASE submit a bug report",
    "LLVM ERROR: ",
    "fatal error: error in backend",
    "error: rustc interrupted by ",
];

/// What a log shows and what to ask its sender for. `None` if `text` is no log.
pub fn describe(text: &[u8]) -> Option<String> {
    if Format::detect(text) == Format::Bitcode {
        return None;
    }
    // Mail and chat put quotation marks before each line.
    let lines =
        text.lines().map(|it| it.trim_start_with(|c| c == '>' || c == ' ').trim_ascii_end());
    let lines: Vec<_> = lines.filter(|it| !it.starts_with(b";")).collect();
    lines.iter().find(|line| MARKS.iter().any(|it| line.starts_with_str(it)))?;
    let after = |mark: &str| {
        let rests = lines.iter().filter_map(|line| line.split_once_str(mark));
        rests.map(|(_, it)| it.to_str_lossy().replace(char::is_control, " ")).collect::<Vec<_>>()
    };
    let failure = Failure::parse(&Ending::Exit(1), &bstr::join("\n", &lines))?;
    let command = after("Program arguments: ").into_iter().next();
    let tool = command.as_deref().and_then(|it| Tool::of(it.split(' ').next()?.as_ref()));
    let saved = after("diagnostic msg: ");
    let saved: Vec<_> = saved.iter().map(|it| it.trim()).filter(|it| it.contains('/')).collect();
    let wanted = match tool {
        _ if let Some(script) = saved.iter().find(|it| it.ends_with(".sh")) => format!(
            "the files that clang saved:\n  {}\nThen run `repro {}` beside them",
            saved.join("\n  "),
            quote(&[script.rsplit('/').next().unwrap_or_default()])
        ),
        Some(Tool::Linker) => "the archive that the link writes with \
            `-Wl,--reproduce=link.tar`. Unpack it, and there run `repro -- ld.lld @response.txt`"
            .into(),
        _ if tool.map_or(text.contains_str("clang"), |it| it == Tool::Clang) => {
            "the source and the script \
            that clang saves with `-fcrash-diagnostics-dir=DIR`. Then run `repro` on the script"
                .into()
        }
        None if text.contains_str("rustc") => {
            "the crate, and there run `repro -- cargo build --release`".into()
        }
        _ => "the file that this command reads, and then run `repro --` before the command".into(),
    };
    let version =
        after("clang version ").into_iter().next().map(|it| format!("\n  clang version {it}"));
    let command = command.map(|it| format!("\n  {}", it.chars().take(300).collect::<String>()));
    Some(format!(
        "is a compiler's log, and not its input. It shows:\n  {}{}{}\nAsk for {wanted}.",
        failure.summary(),
        version.unwrap_or_default(),
        command.unwrap_or_default(),
    ))
}
