//! Which functions got worse, worst first.

use std::collections::HashMap;

use interestingness::{Failure, Kind, Regression, demangle};

use super::measure::{Counted, Measure};
use super::output::{Code, Output};

const MOST_SHOWN: usize = 20;
const LONGEST_NAME: usize = 100;
/// Added to a count, so that 1 against 0 does not outrank 53 against 25.
const DAMPING: f64 = 16.0;
/// The weight of a loss that may be the price of a gain.
const EXCUSED: f64 = 0.25;

/// What the user wants compared.
#[derive(Clone)]
pub struct Question {
    pub measures: Vec<Measure>,
    /// Its symbol, or its demangled name.
    pub function: Option<String>,
}

pub struct Table {
    pub rows: Vec<Regression>,
    /// How many functions had a measure on both LLVMs.
    pub compared: usize,
}

impl Question {
    pub fn table(&self, better: &Output, worse: &Output) -> Table {
        let (named, mut rows, mut compared) = (Measure::all_named(), Vec::new(), 0);
        let old: HashMap<_, _> = better.functions().into_iter().map(|it| (it.name, it)).collect();
        for new in worse.functions().iter().filter(|it| self.asks_for(it.name)) {
            let Some(old) = old.get(new.name) else { continue };
            let counts = |measure: &Measure| measure.of(old).zip(measure.of(new));
            let other = |counted| named.iter().find(|it| it.counted == counted).and_then(counts);
            let measured: Vec<_> =
                self.measures.iter().filter_map(|it| Some((it, counts(it)?))).collect();
            compared += usize::from(!measured.is_empty());
            for (measure, (before, after)) in measured {
                if before != after
                    && (after > before) == (measure.sign > 0)
                    && measure.is_loss([old, new])
                {
                    let (function, name) = (new.name.into(), measure.name.clone());
                    let weight = weight(measure.counted, (before, after), other);
                    rows.push((weight, Regression { function, measure: name, before, after }));
                }
            }
        }
        rows.sort_by(|one, other| other.0.total_cmp(&one.0));
        Table { rows: rows.into_iter().map(|(_, row)| row).collect(), compared }
    }

    pub fn measure(&self, row: &Regression) -> Option<&Measure> {
        self.measures.iter().find(|it| it.name == row.measure)
    }

    fn asks_for(&self, symbol: &str) -> bool {
        let asked = self.function.as_deref().map(|it| it.trim_start_matches('@'));
        asked.is_none_or(|it| it == symbol || it == demangle(symbol))
    }
}

/// `other` gives the same function's counts by another measure.
fn weight(
    counted: Counted,
    counts: (u64, u64),
    other: impl Fn(Counted) -> Option<(u64, u64)>,
) -> f64 {
    let (before, after) = counts;
    let is_excused = match counted {
        // The same work in fewer vector instructions is no loss.
        Counted::Vectors => after * 2 > before,
        Counted::Registers | Counted::Calls | Counted::Matches => false,
        // Inlining and vectorising make a function longer.
        _ => {
            other(Counted::Calls).is_some_and(|(before, after)| after < before)
                || other(Counted::Vectors).is_some_and(|(before, after)| after > before * 2)
        }
    };
    let share = before.abs_diff(after) as f64 / (before.max(after) as f64 + DAMPING);
    if is_excused { share * EXCUSED } else { share }
}

/// `names` are those of the better LLVM and the worse.
pub fn failure(
    row: &Regression,
    measure: &Measure,
    names: &[String; 2],
    all: Vec<Regression>,
) -> Failure {
    let (Regression { function, before, after, .. }, [better, worse]) = (row, names);
    Failure {
        function: Some(function.clone()),
        message: Some(format!(
            "{} go from {before} on {better} to {after} on {worse}",
            measure.noun()
        )),
        messages: vec![measure.name.clone()],
        regressions: all,
        ..Failure::of_kind(Kind::WorseCode)
    }
}

/// What goes with a kernel's registers, such as `occupancy 8 -> 7, scratch 0 -> 0 bytes`.
pub fn kernel_figures([better, worse]: [&Code; 2]) -> Option<String> {
    let both = |label| Some(format!("{} -> {}", better.figure(label)?, worse.figure(label)?));
    Some(format!("occupancy {}, scratch {} bytes", both("Occupancy")?, both("ScratchSize")?))
}

pub fn text(rows: &[Regression], outputs: &[Output; 2], [better, worse]: &[String; 2]) -> String {
    let width = rows
        .iter()
        .map(|it| it.measure.len())
        .max()
        .unwrap_or(0)
        .clamp("measure".len(), LONGEST_NAME);
    let wide = better.len().max(worse.len());
    let mut lines =
        vec![format!("{:width$}  {better:>wide$}  {worse:>wide$}  function", "measure")];
    for Regression { function, measure, before, after } in rows.iter().take(MOST_SHOWN) {
        let kernel =
            || kernel_figures([&outputs[0].function(function)?, &outputs[1].function(function)?]);
        let kernel = (measure == "registers").then(kernel).flatten().map(|it| format!(" ({it})"));
        let (name, kernel) = (demangle(function), kernel.unwrap_or_default());
        let line = format!(
            "{measure:width$}  {before:>wide$}  {after:>wide$}  {name:.LONGEST_NAME$}{kernel}"
        );
        lines.push(line.replace(char::is_control, "?"));
    }
    let more = rows.len().saturating_sub(MOST_SHOWN);
    lines.extend((more > 0).then(|| format!("and {more} more, which --json lists")));
    lines.join("\n")
}
