//! Looks into llc. Its IR carries over from the older version to the newer, and its MIR does not.

use super::mir;
use super::timeline::{Cut, Method, Stop, Timeline};
use crate::bugs::worse::pair::Pair;
use crate::case::dumps::{has_machine_code, legacy_banner, module_of_mir};
use crate::trouble::Result;

/// Other passes ask for these, so `-stop-after` does not count them as the dumps do.
const UNSCHEDULED: [&str; 4] = ["verify", "loop-simplify", "lcssa", ""];

/// The function after one pass.
pub struct Dump<'a> {
    pub stop: Stop,
    pub is_machine_code: bool,
    pub text: &'a str,
    /// The `-opt-bisect-limit` that ends here.
    limit: u64,
}

/// What llc prints of the function under `flag`.
pub fn log((pair, module): (&Pair, &[u8]), side: usize, flag: String) -> Result<Option<String>> {
    let flags =
        [flag, format!("-filter-print-funcs={}", pair.function), "-opt-bisect-limit=-1".into()];
    let runs = pair.runner.compile(&pair.compilers[side], module, &flags)?.ok().map(|it| it.1);
    let run = runs.and_then(|it| it.into_iter().next()).filter(|it| !it.truncated);
    Ok(run.map(|it| String::from_utf8_lossy(&it.stderr).into_owned()))
}

pub fn dumps(log: &str) -> Vec<Dump<'_>> {
    const NUMBERED: &str = "BISECT: running pass (";
    let mut starts: Vec<_> =
        memchr::memmem::find_iter(log.as_bytes(), "*** IR Dump After ").collect();
    starts.iter_mut().for_each(|at| *at = log[..*at].rfind('\n').map_or(0, |it| it + 1));
    let ends = starts.iter().skip(1).copied().chain([log.len()]);
    let (mut dumps, mut limit, mut between) =
        (Vec::<Dump>::new(), 0, &log[..*starts.first().unwrap_or(&0)]);
    for (start, end) in starts.iter().zip(ends) {
        let number =
            between.rsplit_once(NUMBERED).and_then(|it| it.1.split(')').next()?.parse().ok());
        limit = number.unwrap_or(limit);
        let (line, rest) = log[*start..end].split_once('\n').unwrap_or_default();
        let text;
        (text, between) = rest.split_at(
            memchr::memmem::find(rest.as_bytes(), NUMBERED.as_bytes()).unwrap_or(rest.len()),
        );
        let Some(banner) = legacy_banner(line, "After") else { continue };
        let allocator =
            dumps.iter().rfind(|it| it.stop.display_name.contains("Register Allocator"));
        let applies = allocator
            .filter(|_| banner.argument == "virtregrewriter")
            .map(|it| it.stop.clone().into());
        let at = dumps.iter().filter(|it| it.stop.name == banner.argument).count();
        let stop = Stop {
            name: banner.argument.into(),
            display_name: banner.display_name.into(),
            at,
            applies,
        };
        dumps.push(Dump { stop, is_machine_code: banner.is_machine_pass, text, limit });
    }
    dumps
}

/// The passes before instruction selection at which llc can stop and start.
pub fn ir_passes(dumps: &[Dump]) -> Vec<Stop> {
    // A pass on loops or regions prints each of them.
    let is_whole = |it: &Dump| it.text.lines().any(|line| line.starts_with("define "));
    let passes = dumps.iter().take_while(|it| !it.is_machine_code);
    let passes = passes
        .filter(|it| !UNSCHEDULED.contains(&&*it.stop.name) && (it.stop.at == 0 || is_whole(it)));
    passes.map(|it| it.stop.clone()).collect()
}

pub fn ir_at(
    timeline: &Timeline,
    (pair, module): (&Pair, &[u8]),
    cut: Cut,
) -> Result<Option<Vec<u8>>> {
    let older = pair.older();
    let Some(Stop { name, at, .. }) = timeline.last(older, cut) else {
        return Ok(Some(module.into()));
    };
    let mir = pair.runner.output(
        &pair.compilers[older],
        module,
        &[format!("-stop-after={name},{at}")],
    )?;
    // llc runs to its end if it never meets the pass.
    Ok(mir
        .filter(|it| !has_machine_code(&it.text))
        .and_then(|it| module_of_mir(&it.text))
        .map(Into::into))
}

pub fn hand_over(
    timeline: &Timeline,
    (pair, module): (&Pair, &[u8]),
    cut: Cut,
) -> Result<Option<i64>> {
    let Some(ir) = ir_at(timeline, (pair, module), cut)? else { return Ok(None) };
    let newer = 1 - pair.older();
    let start =
        timeline.last(newer, cut).map(|Stop { name, at, .. }| format!("-start-after={name},{at}"));
    Ok(pair
        .runner
        .output(&pair.compilers[newer], &ir, start.as_slice())?
        .and_then(|it| pair.level(&it)))
}

/// One version's level at `cut`, among the machine passes.
pub fn level_at(
    timeline: &Timeline,
    (pair, module): (&Pair, &[u8]),
    side: usize,
    cut: Cut,
) -> Result<Option<i64>> {
    let is_measured = matches!(timeline.method, Method::Dumps);
    if is_measured && cut[side] == 0 {
        return Ok(Some(0));
    }
    let Some(stop) = timeline.last(side, cut).or(timeline.passes[side].first()) else {
        return Ok(None);
    };
    let Some(log) = log((pair, module), side, format!("-print-after={}", stop.name))? else {
        return Ok(None);
    };
    let Some(dump) = dumps(&log).into_iter().nth(stop.at) else { return Ok(None) };
    if is_measured {
        return Ok(mir::count(dump.text, pair.measure.counted));
    }
    // A selector that is skipped still runs, as it does at -O0.
    let limit = if cut[side] == 0 { dump.limit.saturating_sub(1) } else { dump.limit };
    let output = pair.runner.output(
        &pair.compilers[side],
        module,
        &[format!("-opt-bisect-limit={limit}")],
    )?;
    Ok(output.and_then(|it| pair.level(&it)))
}
