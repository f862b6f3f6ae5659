//! What a reduction has learnt of a hang: how its time grows, and where in LLVM it goes.

use std::collections::BTreeMap;
use std::fmt;

use reducers::Law;
use serde::Serialize;

const MOST_FUNCTIONS: usize = 3;

#[derive(Clone, Serialize)]
pub struct Growth {
    law: &'static str,
    power: Option<f64>,
    /// The constant that the time follows, if it does not follow the amount of code.
    constant: Option<String>,
    points: Vec<Point>,
    /// LLVM's functions that were most often innermost on the stack of a stopped run.
    functions: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Point {
    instructions: usize,
    /// Of the constant.
    value: Option<u64>,
    seconds: f64,
}

impl Growth {
    /// `stops` counts the stopped runs that each function was seen in.
    pub fn new(measured: reducers::Growth, stops: BTreeMap<String, u32>) -> Self {
        let (law, power) = match measured.law {
            Law::Endless => ("endless", None),
            Law::Unknown => ("unknown", None),
            Law::Finite => ("finite", None),
            Law::Power(power) => ("power", Some((power * 10.0).round() / 10.0)),
            Law::Exponential => ("exponential", None),
        };
        let points = measured.points.iter().map(|it| Point {
            instructions: it.instructions,
            value: measured.number.is_some().then_some(it.length),
            seconds: it.cpu.as_millis() as f64 / 1000.0,
        });
        let mut functions: Vec<_> = stops.into_iter().collect();
        functions.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let functions = functions.into_iter().take(MOST_FUNCTIONS).map(|(name, _)| name);
        let points = points.collect();
        Growth { law, power, constant: measured.number, points, functions: functions.collect() }
    }

    pub fn functions(&self) -> Option<String> {
        (!self.functions.is_empty()).then(|| self.functions.join(", "))
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.law, self.power) {
            (_, Some(power)) if self.constant.is_some() => write!(f, "about n^{power}")?,
            (_, Some(power)) => write!(f, "about length^{power}")?,
            ("endless", _) => {
                f.write_str("looks endless: no smaller version was seen to end slowly")?
            }
            ("unknown", _) => f.write_str("unknown: the search stopped before it could tell")?,
            ("finite", _) => f.write_str("finite: smaller versions end slowly")?,
            (law, _) if self.constant.is_some() => write!(f, "{law} in n")?,
            (law, _) => f.write_str(law)?,
        }
        if let Some(constant) = &self.constant {
            write!(f, ", where n is {constant}")?;
        }
        let point = |it: &Point| match it.value {
            Some(value) => format!("{:.2} s at n = {value}", it.seconds),
            None => format!("{:.2} s at {}", it.seconds, it.instructions),
        };
        let unit = if self.constant.is_some() { "" } else { " instructions" };
        match self.points.iter().map(point).collect::<Vec<_>>().join(", ") {
            points if points.is_empty() => Ok(()),
            points => write!(f, " ({points}{unit})"),
        }
    }
}
