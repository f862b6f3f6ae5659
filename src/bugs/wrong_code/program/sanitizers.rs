//! Runs the test on a build with clang's sanitizers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use interestingness::{Options, PROBE_PATIENCE, Toolchain, demangle};
use regex::Regex;

use super::objects::BadObjects;
use super::suspect::Suspect;
use crate::bugs::wrong_code::build::Made;
use crate::case::{Established, Link, NoBug, Undefined, relative};
use crate::trouble::{Explain, Result};

/// A runtime, with the flags for the guilty files and for the others.
struct Sanitizer {
    guilty: &'static str,
    others: &'static str,
}

/// Only in the guilty files has an optimiser made use of what UndefinedBehaviorSanitizer finds.
const ADDRESS: Sanitizer = Sanitizer {
    guilty: "-fsanitize=address,undefined -fno-sanitize=function,vptr -fsanitize-recover=undefined",
    others: "-fsanitize=address",
};
const MEMORY_FLAGS: &str =
    "-fsanitize=memory -fsanitize-memory-track-origins -fsanitize-recover=memory";
const MEMORY: Sanitizer = Sanitizer { guilty: MEMORY_FLAGS, others: MEMORY_FLAGS };
/// MemorySanitizer knows what these write. What any other library writes seems uninitialised.
const KNOWN_LIBRARIES: [&str; 7] = ["c", "m", "pthread", "dl", "rt", "gcc", "gcc_s"];
/// Parts of AddressSanitizer's names for undefined behaviour. It also reports a lack of memory.
const MISUSES: &str =
    "buffer- container- use-after free overlap mismatch negative-size unknown-crash";
const NO_MEMORY: [&str; 3] = ["failed to allocate", "allocation-size-too-big", "out-of-memory"];
const SANITIZER_SLOWDOWN: u32 = 5;

/// Sentences on what the sanitizers find, unless they show that the program is at fault. What they
/// find in a function that need not be optimised is no cause.
pub fn sanitize(
    bad: &BadObjects,
    toolchain: &Toolchain,
    suspects: &[Suspect],
) -> Established<Vec<String>> {
    let cx = &bad.relinker.cx;
    cx.note("running it under the sanitizers");
    let log = match run_sanitized(bad, toolchain, &ADDRESS)? {
        Ok(log) => log,
        Err(unbuilt) => {
            cx.warn(format_args!("cannot use the sanitizers: {unbuilt}"));
            return Ok(Ok(vec!["The program could not be built with the sanitizers.".into()]));
        }
    };
    let mut notes = vec![established!(judge(bad, &log, suspects))];
    if is_all_instrumented(bad)
        && let Ok(log) = run_sanitized(bad, toolchain, &MEMORY)?
    {
        let guilty = || suspects.iter().flat_map(|it| &it.functions);
        let uses = uninitialised_uses(&log);
        let is_cause =
            |frames: &[&str]| guilty().any(|own| frames.iter().any(|it| is_named(own, it)));
        if let Some((cause, _)) = uses.iter().find(|it| is_cause(&it.1)) {
            return Ok(Err(cause.answer()));
        }
        let finding = match uses.is_empty() {
            true => "finds nothing",
            false => "objects only to code that need not be optimised",
        };
        notes.extend(
            (!uses.is_empty() || log.is_empty()).then(|| format!("MemorySanitizer {finding}.")),
        );
    }
    Ok(Ok(notes))
}

fn is_named(symbol: &str, function: &str) -> bool {
    symbol == function || demangle(symbol) == function
}

fn judge(bad: &BadObjects, log: &str, suspects: &[Suspect]) -> Established<String> {
    let (cx, reports) = (&bad.relinker.cx, read_reports(log));
    let is_cleared = |function: &String| {
        suspects.iter().flat_map(|it| &it.cleared).any(|own| is_named(own, function))
    };
    let is_cause =
        |it: &&SanitizerReport| it.is_of_memory || !it.function.as_ref().is_some_and(is_cleared);
    Ok(match (reports.iter().find(is_cause), reports.first()) {
        (Some(cause), _) => Err(cause.answer()),
        (None, Some(other)) => {
            // The report is public, and a path with a space in it is not known for one.
            let line = other.source_line.as_deref().and_then(|it| it.rsplit('/').next());
            // Nor may it quote the program's data.
            let words = other.what.split(':').next().unwrap_or_default().split(' ');
            let what = Vec::from_iter(words.filter(|it| !it.contains(char::is_numeric))).join(" ");
            let other =
                SanitizerReport { source_line: line.map(Into::into), what, ..other.clone() };
            Ok(format!("The sanitizers object only to code that need not be optimised: {other}."))
        }
        (None, None) if NO_MEMORY.iter().any(|it| log.contains(it)) => {
            let note = "An allocation fails in the unoptimised program. LLVM may remove one whose \
                        memory is not needed, and it then seems to succeed.";
            cx.note(note);
            Ok(note.into())
        }
        (None, None) if log.contains("ERROR: ") => {
            Ok("The sanitizers could not finish the run.".into())
        }
        (None, None) => Ok("The address and undefined-behaviour sanitizers find nothing.".into()),
    })
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{what}, at {}", source_line.as_deref().unwrap_or("an unknown line"))]
struct SanitizerReport {
    what: String,
    function: Option<String>,
    source_line: Option<String>,
    is_of_memory: bool,
}

impl SanitizerReport {
    fn answer(&self) -> NoBug {
        let printable = |text: &str| text.replace(char::is_control, " ");
        let function =
            printable(&demangle(self.function.as_deref().unwrap_or("an unknown function")));
        let source = self.source_line.as_deref().map(printable);
        let (what, cause) =
            (self.what.clone(), Some(crate::case::Place { function, instruction: None, source }));
        let message =
            format!("the program has undefined behaviour, so no pass is to blame: {self}");
        NoBug::Undefined(Undefined { what, cause, used: None, message, oracle: "sanitizer" }.into())
    }
}

/// What a sanitizer says of one run.
fn run_sanitized(bad: &BadObjects, toolchain: &Toolchain, sanitizer: &Sanitizer) -> Made<String> {
    let (relinker, mut test) = (&bad.relinker, bad.test.clone());
    let Some(&first) = clang_units(bad, bad.units.clone()).first() else {
        return Ok(Ok(String::new()));
    };
    let flags = |unit: usize| -> Vec<String> {
        let checks = if bad.units.contains(&unit) { sanitizer.guilty } else { sanitizer.others };
        checks.split(' ').chain(["-O0", "-g"]).map(Into::into).collect()
    };
    let mut substitutes = bad.substitutes(&[]);
    substitutes
        .extend(established!(relinker.recompile(&clang_units(bad, relinker.units(&test)), flags)));
    let folder = relinker.cx.temp_folder()?;
    let view = established!(relinker.view_with(&test, folder.path(), |_, link, output| {
        // A library finds the runtime in the program that loads it.
        let added =
            if link.is_library() { Vec::new() } else { runtime(bad, first, link, sanitizer)? };
        relinker.make_link(&link.allowing_undefined(), &substitutes, &added, output)
    }));
    if links(bad).all(Link::is_library) {
        let words = links(bad).next().map(|it| runtime(bad, first, it, sanitizer)).transpose()?;
        let mut archives = words.iter().flatten().map(|it| Path::new(it).with_extension("so"));
        let shared = archives.find(|it| it.is_file()).unwrap_or_default();
        test.command = test.command.with_env("LD_PRELOAD", shared);
    }
    let logs = relinker.cx.temp_folder()?;
    let symbolizer = toolchain.tool("llvm-symbolizer");
    let symbolizer = symbolizer.map_or("allow_addr2line=1".into(), |it| {
        format!("external_symbolizer_path='{}'", it.display())
    });
    let options = format!(
        "log_path='{}/log' {symbolizer} print_stacktrace=1 detect_leaks=0 detect_odr_violation=0 \
         allocator_may_return_null=1 verify_asan_link_order=0 handle_segv=0 demangle=0 stack_trace_format='frame %f at %s:%l'",
        logs.path().display()
    );
    for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS"] {
        test.command = test.command.with_env(name, &options);
    }
    let command = relinker.cx.pool.in_view(&view, &test.whole_command(), folder.path())?;
    relinker.test(&test, &command, bad.expected_time() * SANITIZER_SLOWDOWN)?;
    let mut said = String::new();
    for log in logs.path().read_dir()? {
        said += &String::from_utf8_lossy(&fs::read(log?.path())?);
    }
    Ok(Ok(said))
}

pub fn clang_units(bad: &BadObjects, units: impl IntoIterator<Item = usize>) -> Vec<usize> {
    units.into_iter().filter(|it| !bad.unit(*it).is_rust() && bad.unit(*it).has_source()).collect()
}

fn links(bad: &BadObjects) -> impl Iterator<Item = &Link> {
    bad.test.links().into_iter().map(|it| &*bad.relinker.built.links[it])
}

fn is_all_instrumented(bad: &BadObjects) -> bool {
    let own: BTreeSet<_> = bad.test.products.keys().filter_map(|it| library_name(it)).collect();
    let is_known = |name: &str| KNOWN_LIBRARIES.contains(&name) || own.contains(name);
    let is_such = |link: &Link| {
        let words = link.linker.lossy_words();
        let named = link
            .linker
            .inputs()
            .filter(|it| !bad.relinker.built.is_fresh(&link.linker.folder().join(it)));
        let mut names = words
            .iter()
            .filter_map(|it| it.strip_prefix("-l"))
            .chain(named.filter_map(library_name));
        let mut units = link.parts().into_iter().map(|it| it.unit());
        names.all(|it| is_known(it) || it.starts_with("clang_rt"))
            && link.stale.is_empty()
            && units.all(|it| clang_units(bad, it).len() == 1)
    };
    links(bad).all(is_such) && !links(bad).all(Link::is_library)
}

/// `z` for `libz.so.1`.
fn library_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.strip_prefix("lib")?.split('.').next()
}

/// What the driver adds to a link for the sanitizer.
fn runtime(
    bad: &BadObjects,
    unit: usize,
    link: &Link,
    sanitizer: &Sanitizer,
) -> Result<Vec<OsString>> {
    let relinker = &bad.relinker;
    let is_cxx = link.linker.lossy_words().iter().any(|it| it.ends_with("c++"));
    let driver = bad.unit(unit).compile.retaining(|name| ["target", "sysroot"].contains(&name));
    let flags = sanitizer.guilty.split(' ').chain(is_cxx.then_some("--driver-mode=g++"));
    let asking = driver.and(flags).and(["-###", "-x", "c", "/dev/null"]);
    let listing = relinker.cx.exec(&asking.command(), &Options::timeout(PROBE_PATIENCE))?.printed();
    let link = listing.lines().last().and_then(shlex::split).context("clang lists no link")?;
    let archives = link
        .iter()
        .filter(|it| it.contains("clang_rt.") && it.contains("san") && it.ends_with(".a"));
    // The archives come before the libraries that they need.
    let libraries = ["-lpthread", "-lrt", "-lm", "-ldl", "-lresolv"]
        .into_iter()
        .filter(|it| link.iter().any(|word| word == it));
    let words =
        ["--export-dynamic", "--whole-archive"].into_iter().chain(archives.map(String::as_str));
    Ok(words.chain(["--no-whole-archive"]).chain(libraries).map(Into::into).collect())
}

/// Each, with the functions that use the value, pass it on or make it.
fn uninitialised_uses(log: &str) -> Vec<(SanitizerReport, Vec<&str>)> {
    let reports = log.split("MemorySanitizer: use-of-uninitialized-value\n").skip(1);
    let read = |text| {
        let functions =
            str::split(text, "\n\n").filter_map(|stack| own_frame(stack)).map(|it| it.0);
        let (function, line) = own_frame(text)?;
        let report = SanitizerReport {
            what: "a use of an uninitialised value".into(),
            function: Some(function.into()),
            source_line: Some(relative(Path::new(line)).display().to_string()),
            is_of_memory: true,
        };
        Some((report, functions.collect()))
    };
    reports.filter_map(read).collect()
}

/// The function and the line. The first frames may be the sanitizer's own, in `memcpy` or the like.
fn own_frame(stack: &str) -> Option<(&str, &str)> {
    let mut frames = stack.lines().filter_map(|it| it.strip_prefix("frame ")?.split_once(" at "));
    frames.find(|(_, place)| !place.ends_with(":0") && !place.contains("compiler-rt"))
}

fn read_reports(log: &str) -> Vec<SanitizerReport> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?m)^(.+): runtime error: (.+)|ERROR: AddressSanitizer: (?:attempting )?(\S+).*(?:\n((?:READ|WRITE) of size \d+))?";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let report = |start: regex::Captures| {
        let frame = own_frame(&log[start.get(0).map_or(0, |it| it.end())..]);
        let text = |group| start.get(group).map(|it| it.as_str());
        let access = text(4).map(|it| format!(": a {}", it.to_lowercase())).unwrap_or_default();
        let source = text(1).or(frame.map(|(_, place)| place));
        SanitizerReport {
            what: text(2)
                .map_or_else(|| format!("{}{access}", text(3).unwrap_or_default()), Into::into),
            function: frame.map(|(function, _)| function.to_owned()),
            source_line: source.map(|it| relative(Path::new(it)).display().to_string()),
            is_of_memory: text(3).is_some(),
        }
    };
    let is_undefined = |it: &SanitizerReport| {
        !it.is_of_memory || MISUSES.split(' ').any(|part| it.what.contains(part))
    };
    START.captures_iter(log).map(report).filter(is_undefined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sanitizers_report_names_the_programs_own_frame() {
        let log = "==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\nWRITE of size 4 at 0x1\n\
            frame __asan_memcpy at compiler-rt/asan.cpp:63\nframe fill at lib.c:9\n\
            a.c:2:16: runtime error: signed integer overflow\nframe add at a.c:2\n";
        let [memory, overflow] = &read_reports(log)[..] else { panic!("two reports") };
        assert_eq!(memory.to_string(), "heap-buffer-overflow: a write of size 4, at lib.c:9");
        assert_eq!(overflow.to_string(), "signed integer overflow, at a.c:2:16");
        assert!(memory.is_of_memory && !overflow.is_of_memory);
    }
}
