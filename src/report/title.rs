//! A title in the style of LLVM's tracker: `[VectorCombine] crash in vector-combine`.

use std::sync::LazyLock;

use interestingness::{Command, Failure, Invocation, Kind, Tool, triple_of};
use regex::Regex;

use super::fields::{Conclusion, NamedPass};
use super::scrub::Scrubbed;
use super::{Phase, Report, Scrubber, clip};

const MESSAGE_WIDTH: usize = 90;
/// How a triple begins, and the tag of its backend.
const TARGETS: [(&str, &str); 25] = [
    ("aarch64", "AArch64"),
    ("arm64", "AArch64"),
    ("arm", "ARM"),
    ("thumb", "ARM"),
    ("amdgcn", "AMDGPU"),
    ("amdgpu", "AMDGPU"),
    ("r600", "AMDGPU"),
    ("avr", "AVR"),
    ("bpf", "BPF"),
    ("hexagon", "Hexagon"),
    ("i386", "X86"),
    ("i586", "X86"),
    ("i686", "X86"),
    ("x86", "X86"),
    ("loongarch", "LoongArch"),
    ("mips", "Mips"),
    ("nvptx", "NVPTX"),
    ("powerpc", "PowerPC"),
    ("ppc", "PowerPC"),
    ("riscv", "RISCV"),
    ("s390x", "SystemZ"),
    ("sparc", "Sparc"),
    ("spirv", "SPIRV"),
    ("ve", "VE"),
    ("wasm", "WebAssembly"),
];

/// `module` is the IR, if there is any.
pub fn title(report: &Report, failure: &Failure, module: &[u8], scrubber: &Scrubber) -> Scrubbed {
    if report.summary.conclusion == Conclusion::Unproved
        && report.command.is_none()
        && failure.kind == Kind::WrongCode
    {
        return scrubber.text("Unproved: the program behaves otherwise once it is optimised");
    }
    let is_machine_code =
        report.shown.printed.message.iter().any(|it| it.contains("Bad machine code"));
    let what = match failure.kind {
        Kind::BrokenIr if is_machine_code && report.culprit.is_some() => "bad machine code after",
        Kind::BrokenIr if report.culprit.is_some() => "broken IR after",
        Kind::BrokenIr => "broken IR found by",
        Kind::Hang => "hang in",
        Kind::Slow => "slow compile in",
        Kind::OutOfMemory => "out of memory in",
        Kind::Error => "error in",
        Kind::Crash => "crash in",
        Kind::WorseCode => "worse code from",
        Kind::WrongCode | Kind::Script => "wrong output from",
    };
    let is_front_end = report.origin.as_ref().is_some_and(|it| it.phase == Phase::FrontEnd);
    let culprit = report.culprit.as_ref().map(|it| &*it.pass);
    let dumped = failure.pass.as_deref().and_then(|pass| pass.split('<').next());
    let place = match culprit.or(dumped).or(failure.frames.first().map(String::as_str)) {
        _ if is_front_end => "the front end",
        place => place.unwrap_or("the compiler"),
    };
    // The normalised message has lost the addresses and value names.
    let message = failure.message.as_deref().map(without_places);
    let is_plain = |it: &String| !it.contains(['%', '\n']) && !it.contains("0x");
    let message = message.filter(|it| failure.kind == Kind::WorseCode || is_plain(it));
    let message = message.or(failure.messages.first().cloned()).filter(|it| !it.is_empty());
    let message = message
        .or(failure.silent_ending().filter(|_| !is_front_end))
        .map(|it| format!(": {}", clip(&scrubber.text(&it), MESSAGE_WIDTH)))
        .unwrap_or_default();
    let is_clangs = is_front_end && tag(report, module) == "clang";
    let usual = || format!("[{}] {what} {}", tag(report, module), clip(place, MESSAGE_WIDTH));
    let title = super::front_end::headline(failure, is_clangs).unwrap_or_else(usual) + &message;
    scrubber.text(&title.replace(char::is_control, " "))
}

/// The place and the function are those of the reduced module, and say nothing of the bug.
fn without_places(message: &str) -> String {
    static PLACES: LazyLock<Regex> = LazyLock::new(|| {
        let parts = r"^(<inline )?\S*:\d+:\d+: | \(in function: .*| in function '.*'|in function \S+ [^:]*: ";
        Regex::new(parts).expect("the pattern is a constant")
    });
    PLACES.replace_all(message, "").into_owned()
}

fn tag<'a>(report: &'a Report, module: &[u8]) -> &'a str {
    let command = Invocation::parse(&Command::new(report.command.iter().flatten().map(|it| &**it)));
    if report.command.iter().flatten().any(|word| word.ends_with(".mlir")) {
        return "mlir";
    }
    let phase = report.origin.as_ref().map(|origin| origin.phase);
    let runs_llc = command.tool == Some(Tool::Llc);
    // The optimiser's passes go by their class, and the backend's by a phrase.
    let class = |pass: &'a NamedPass| {
        let name = pass.display_name.split('<').next()?.rsplit("::").next()?;
        (!name.contains(' ') && !runs_llc).then(|| name.strip_suffix("Pass").unwrap_or(name))
    };
    let target = || {
        let is_backend = runs_llc || phase == Some(Phase::Backend) || report.culprit.is_some();
        let triple = command.value("mtriple").or_else(|| triple_of(module))?;
        let known = TARGETS.iter().find(|(start, _)| triple.starts_with(start));
        known.map(|(_, tag)| *tag).filter(|_| is_backend)
    };
    let compiler = || {
        let origin = report.origin.as_ref().filter(|it| it.phase == Phase::FrontEnd)?;
        Some(if origin.compiler.starts_with("rustc") { "rustc" } else { "clang" })
    };
    let otherwise = if runs_llc { "CodeGen" } else { "LLVM" };
    compiler().or(report.culprit.as_ref().and_then(class)).or_else(target).unwrap_or(otherwise)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_title_has_no_place_and_no_function() {
        for (message, expected) in [
            ("<unknown>:0:0: in function k void (ptr): unsupported call", "unsupported call"),
            ("a.c:3:1: stack frame size (9) in function 'f' [-W]", "stack frame size (9) [-W]"),
            (
                "unable to translate instruction: ret (in function: f)",
                "unable to translate instruction: ret",
            ),
        ] {
            assert_eq!(super::without_places(message), expected);
        }
    }
}
