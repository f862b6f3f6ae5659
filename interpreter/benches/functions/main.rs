//! Measures the search for counterexamples on real code. Needs `opt-22`.
//!
//! ```text
//! cargo bench -p llwhittle-interpreter --bench functions -- alarms FOLDER [OPT-FLAG...]
//! cargo bench -p llwhittle-interpreter --bench functions -- faults FOLDER [COUNT [SEED]]
//! cargo bench -p llwhittle-interpreter --bench functions -- pair BEFORE.ll AFTER.ll [FUNCTION]
//! ```
//!
//! FOLDER holds unoptimised `.ll` files, or is one. `LLWHITTLE_INPUTS` sets how many inputs a
//! function gets, and `LLWHITTLE_OUTPUTS` names a folder that keeps what `opt` made of each file, and
//! the functions whose faults were missed.

mod faults;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use bstr::ByteSlice;
use interpreter::function::{
    Budget, CannotRun, Counterexample, Search, Statistics, Verdict, check, entries, exposed,
    simplified,
};
use ir::{ItemKind, Module, Symbol};
use rustix::time::{ClockId, clock_gettime};

const STEPS_AN_INPUT: u64 = 1000;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    let number = |at: usize, usual| arguments.get(at).map_or(usual, |it| it.parse().unwrap());
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["alarms", folder] => alarms(folder, &["-O2"]),
        ["alarms", folder, flags @ ..] => alarms(folder, flags),
        ["faults", folder, ..] => faults::plant(folder, number(2, 200), number(3, 1)),
        ["pair", before, after, only @ ..] => pair(before, after, only),
        _ => println!("the first lines of {} say how to run it", file!()),
    }
}

fn read(path: impl AsRef<Path>) -> Module {
    Module::read(std::fs::read(path).unwrap()).unwrap()
}

fn files(folder: &str) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else { return vec![folder.into()] };
    let mut all = Vec::from_iter(entries.map(|it| it.unwrap().path()));
    all.retain(|it| it.extension().is_some_and(|it| it == "ll"));
    all.sort();
    all
}

fn optimised(module: &Module, flags: &[&str]) -> Module {
    let (text, scratch) = (module.print(), tempfile::tempdir().unwrap());
    let folder = std::env::var_os("LLWHITTLE_OUTPUTS").map_or(scratch.path().into(), PathBuf::from);
    let output =
        folder.join(format!("{:016x}.ll", rustc_hash::FxBuildHasher.hash_one((&text, flags))));
    if !output.exists() {
        let (input, partial) = (scratch.path().join("input.ll"), output.with_extension("partial"));
        std::fs::write(&input, text).unwrap();
        assert!(
            Command::new("opt-22")
                .args(flags)
                .arg("-S")
                .arg(input)
                .arg("-o")
                .arg(&partial)
                .status()
                .unwrap()
                .success()
        );
        std::fs::rename(partial, &output).unwrap();
    }
    read(output)
}

fn name(module: &Module, function: Symbol) -> String {
    module.item(function).unwrap().name().to_str_lossy().into()
}

fn cpu_seconds() -> f64 {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap().as_secs_f64()
}

fn search(
    before: &Module,
    after: &Module,
    function: Symbol,
    usual: u64,
) -> (Result<Option<Counterexample>, CannotRun>, Statistics) {
    let inputs = std::env::var("LLWHITTLE_INPUTS").map_or(usual, |it| it.parse().unwrap());
    match Search::new(before, function, 1) {
        Ok(mut search) => {
            let budget = Budget { inputs, steps: inputs * STEPS_AN_INPUT };
            (search.refute(after, budget, &|| false), search.statistics())
        }
        Err(error) => (Err(error), Statistics::default()),
    }
}

fn show(before: &Module, after: &Module, function: Symbol, found: Counterexample) -> String {
    let Counterexample { input, mismatch, unproved } = simplified(before, after, function, found);
    let promise = unproved.first().map(|it| format!("\n    unproved: {it}")).unwrap_or_default();
    format!("{mismatch}\n    {:.1500}{promise}", input.to_string())
}

fn pair(before: &str, after: &str, only: &[&str]) {
    let (before, after) = (read(before), read(after));
    for function in entries(&before) {
        let name = name(&before, function);
        if only.iter().all(|it| *it == &name[1..]) {
            let (start, (found, counts)) =
                (cpu_seconds(), search(&before, &after, function, 20_000));
            let Statistics { tried, compared, blocks_reached, blocks, .. } = counts;
            print!(
                "{name}: {compared} of {tried} inputs, {blocks_reached} of {blocks} blocks, {:.2} s: ",
                cpu_seconds() - start
            );
            match found {
                Ok(None) => println!("no difference"),
                Ok(Some(found)) => {
                    println!("DIFFERS in {}", show(&before, &after, function, found))
                }
                Err(error) => println!("CANNOT RUN: {error}"),
            }
        }
    }
}

/// Each function is run as it stands if it is exported, and once more with all of them exported.
fn alarms(folder: &str, flags: &[&str]) {
    let (mut functions, mut run, mut alarms, mut unproved) = (0, 0, 0, 0);
    let (mut total, mut seconds, mut reasons) =
        (Statistics::default(), 0.0, BTreeMap::<String, u32>::new());
    for file in files(folder) {
        let (module, shown) = (read(&file), file.file_name().unwrap().display());
        let defined = module.items_of(ItemKind::Definition);
        functions +=
            defined.filter(|it| it.statement().part("available_externally").is_none()).count();
        let mut outcomes = BTreeMap::new();
        let exported = exposed(&module);
        for (before, label) in [(Some(module), ""), (exported, " (all exported)")] {
            let Some(before) = before else { continue };
            let after = optimised(&before, flags);
            for function in entries(&before) {
                let (start, (found, counts)) =
                    (cpu_seconds(), search(&before, &after, function, 500));
                seconds += cpu_seconds() - start;
                (total.tried, total.compared) =
                    (total.tried + counts.tried, total.compared + counts.compared);
                let place = format!("{shown} {}{label}", name(&before, function));
                if let Ok(Some(found)) = &found {
                    let is_proved = stays_without_promises(&before, function, found, flags);
                    *if is_proved { &mut alarms } else { &mut unproved } += 1;
                    let word = if is_proved { "ALARM" } else { "UNPROVED" };
                    println!("{word} {place}: {}", show(&before, &after, function, found.clone()));
                }
                let outcome =
                    outcomes.entry(function).or_insert((place, found.clone().map(drop), counts));
                if outcome.1.is_err() {
                    (outcome.1, outcome.2) = (found.map(drop), counts);
                }
            }
        }
        for (place, outcome, counts) in outcomes.into_values() {
            (total.blocks, total.blocks_reached) =
                (total.blocks + counts.blocks, total.blocks_reached + counts.blocks_reached);
            let Err(CannotRun { why }) = outcome else {
                run += 1;
                continue;
            };
            println!("cannot run {place}: {why:.400}");
            let kind = why
                .split([',', '`'])
                .next()
                .unwrap_or_default()
                .replace(|it: char| it.is_ascii_digit(), "");
            *reasons.entry(kind).or_default() += 1;
        }
    }
    reasons.iter().for_each(|(reason, count)| println!("{count:6} {reason}"));
    let Statistics { tried, compared, blocks_reached, blocks, .. } = total;
    println!(
        "{run} of {functions} functions were run; {alarms} alarms, and {unproved} differences that need an unproved promise"
    );
    println!(
        "{blocks_reached} of {blocks} blocks were reached; {compared} of {tried} inputs were compared"
    );
    println!("{:.0} inputs a second of CPU time, over {seconds:.0} s", tried as f64 / seconds);
}

fn stays_without_promises(
    before: &Module,
    function: Symbol,
    found: &Counterexample,
    flags: &[&str],
) -> bool {
    found.unproved.is_empty()
        || found.unproved.iter().all(|it| it.is_removable()) && {
            let plain = interpreter::without(before, &found.unproved);
            matches!(
                check(&plain, &optimised(&plain, flags), function, &found.input),
                Verdict::Differs(_)
            )
        }
}
