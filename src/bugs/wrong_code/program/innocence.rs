//! Looks for the fault in the program itself, before LLVM is blamed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use interestingness::{Options, PROBE_PATIENCE, Toolchain, demangle};
use regex::Regex;

use super::objects::BadObjects;
use crate::bisection::Mark;
use crate::bugs::wrong_code::build::Made;
use crate::case::{Established, NoBug, Undefined, relative};
use crate::trouble::{Explain, Result, Trouble};

/// Each of these defines what programs often rely on.
const LENIENT_FLAGS: [(&str, &str); 2] = [
    ("-fno-strict-aliasing", "reads memory through the wrong type"),
    ("-fwrapv", "overflows a signed integer"),
];
const SANITIZERS: &str = "-fsanitize=address,undefined";
/// Parts of AddressSanitizer's names for undefined behaviour. It also reports a lack of memory.
const MISUSES: &str =
    "buffer- container- use-after free overlap mismatch negative-size unknown-crash";
const NO_MEMORY: [&str; 3] = ["failed to allocate", "allocation-size-too-big", "out-of-memory"];
const SANITIZER_SLOWDOWN: u32 = 5;

/// A sentence for each lenient flag with which the program behaves.
pub fn lenient_flags(bad: &BadObjects) -> Result<Vec<String>> {
    let (relinker, units) = (&bad.relinker, clang_units(bad, &bad.units));
    let cures = |flags: &[&str]| {
        let mut substitutes = bad.substitutes(&bad.units);
        let flags = |_| flags.iter().map(|it| (*it).into()).collect();
        let Ok(lenient) = relinker.recompile(&units, flags)? else { return Ok(false) };
        substitutes.extend(lenient);
        Ok::<_, Trouble>(bad.mark_with(&substitutes)? == Mark::Good)
    };
    let mut sentences = Vec::new();
    if !units.is_empty() && cures(&LENIENT_FLAGS.map(|(flag, _)| flag))? {
        for (flag, fault) in LENIENT_FLAGS {
            sentences.extend(cures(&[flag])?.then(|| {
                format!(
                    "The bug goes away with {flag}, which often means that the program {fault}."
                )
            }));
        }
    }
    Ok(sentences)
}

/// A sentence on what the sanitizers find, unless they show that the program is at fault. What they
/// find in a function that is `cleared`, and so need not be optimised, is no cause.
pub fn sanitize(
    bad: &BadObjects,
    toolchain: &Toolchain,
    cleared: Option<&HashSet<String>>,
) -> Established<String> {
    let cx = &bad.relinker.cx;
    cx.note("running it under the sanitizers");
    let log = match run_sanitized(bad, toolchain)? {
        Ok(log) => log,
        Err(unbuilt) => {
            cx.warn(format_args!("cannot use the sanitizers: {unbuilt}"));
            return Ok(Ok("The program could not be built with the sanitizers.".into()));
        }
    };
    let reports = read_reports(&log);
    let is_cleared = |function: &String| {
        cleared.into_iter().flatten().any(|own| own == function || demangle(own) == *function)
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

/// What the sanitizers say of one run: bad uses of memory anywhere, and other undefined behaviour
/// in the guilty files, since only there has an optimiser made use of it.
fn run_sanitized(bad: &BadObjects, toolchain: &Toolchain) -> Made<String> {
    let relinker = &bad.relinker;
    let Some(&first) = clang_units(bad, &bad.units).first() else { return Ok(Ok(String::new())) };
    let all = clang_units(bad, &Vec::from_iter(relinker.built.link.units()));
    let flags = |unit: usize| -> Vec<String> {
        let checks = if bad.units.contains(&unit) { SANITIZERS } else { "-fsanitize=address" };
        let rest = "-O0 -g -fno-sanitize=function,vptr -fsanitize-recover=undefined";
        [checks].into_iter().chain(rest.split(' ')).map(Into::into).collect()
    };
    let mut substitutes = bad.substitutes(&[]);
    substitutes.extend(established!(relinker.recompile(&all, flags)));
    let mut program = established!(relinker.link(&substitutes, &runtime(bad, first)?));
    let logs = relinker.cx.temp_folder()?;
    let symbolizer = toolchain.tool("llvm-symbolizer");
    let symbolizer = symbolizer.map_or("allow_addr2line=1".into(), |it| {
        format!("external_symbolizer_path='{}'", it.display())
    });
    let options = format!(
        "log_path='{}/log' {symbolizer} print_stacktrace=1 detect_leaks=0 detect_odr_violation=0 \
         allocator_may_return_null=1 handle_segv=0 demangle=0 stack_trace_format='frame %f at %s:%l'",
        logs.path().display()
    );
    program.command =
        program.command.with_env("ASAN_OPTIONS", &options).with_env("UBSAN_OPTIONS", &options);
    relinker.test(&program.command, bad.expected_time() * SANITIZER_SLOWDOWN)?;
    let mut said = String::new();
    for log in logs.path().read_dir()? {
        said += &String::from_utf8_lossy(&fs::read(log?.path())?);
    }
    Ok(Ok(said))
}

fn clang_units(bad: &BadObjects, units: &[usize]) -> Vec<usize> {
    units.iter().copied().filter(|it| !bad.relinker.built.units[*it].is_rust()).collect()
}

/// What the driver adds to a link for the sanitizers.
fn runtime(bad: &BadObjects, unit: usize) -> Result<Vec<OsString>> {
    let relinker = &bad.relinker;
    let is_cxx = relinker.built.link.linker.lossy_words().iter().any(|it| it.ends_with("c++"));
    let driver =
        relinker.built.units[unit].compile.retaining(|name| ["target", "sysroot"].contains(&name));
    let asking = driver.and(is_cxx.then_some("--driver-mode=g++")).and([
        "-###",
        SANITIZERS,
        "-x",
        "c",
        "/dev/null",
    ]);
    let listing = relinker.cx.exec(&asking.command(), &Options::timeout(PROBE_PATIENCE))?.printed();
    let link = listing.lines().last().and_then(shlex::split).context("clang lists no link")?;
    let archives = link.iter().filter(|it| it.contains("clang_rt.") && it.contains("san"));
    // The archives come before the libraries that they need.
    let libraries = ["-lpthread", "-lrt", "-lm", "-ldl", "-lresolv"]
        .into_iter()
        .filter(|it| link.iter().any(|word| word == it));
    let words = ["--whole-archive"].into_iter().chain(archives.map(String::as_str));
    Ok(words.chain(["--no-whole-archive"]).chain(libraries).map(Into::into).collect())
}

fn read_reports(log: &str) -> Vec<SanitizerReport> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?m)^(.+): runtime error: (.+)|ERROR: AddressSanitizer: (?:attempting )?(\S+).*(?:\n((?:READ|WRITE) of size \d+))?";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let report = |start: regex::Captures| {
        let mut frames = log[start.get(0).map_or(0, |it| it.end())..]
            .lines()
            .filter_map(|it| it.strip_prefix("frame ")?.split_once(" at "));
        // The first frames may be the sanitizer's own, inside `memcpy` or the like.
        let frame =
            frames.find(|(_, place)| !place.ends_with(":0") && !place.contains("compiler-rt"));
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
