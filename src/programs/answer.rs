//! How a program ends, when it has an answer.

use std::time::Duration;

use interestingness::{Failure, Kind};
use serde::Serialize;

use super::console::Console;
use crate::case::{NoBug, Undefined};
use crate::report::{Conclusion, SCHEMA, Summary};
use crate::trouble::Result;

pub struct Answer {
    pub conclusion: Conclusion,
    /// Goes to stderr.
    pub reason: Option<String>,
    pub json: String,
}

/// The JSON of a program that has nothing else to say.
#[derive(Serialize)]
pub struct Bare<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<u32>,
    pub conclusion: Conclusion,
    pub reason: Option<&'a str>,
}

#[derive(Serialize)]
struct AtFault<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    culprit: (),
    undefined_behaviour: &'a Undefined,
}

impl Answer {
    /// `json` holds `summary`.
    pub fn new<T: ToString>(summary: &Summary<T>, json: &impl Serialize) -> Result<Self> {
        let (conclusion, reason) = (summary.conclusion, summary.reason.as_ref().map(T::to_string));
        Ok(Self { conclusion, reason, json: serde_json::to_string_pretty(json)? })
    }

    pub fn bare(conclusion: Conclusion, reason: Option<&str>) -> Self {
        let json = serde_json::to_string_pretty(&Bare { schema: Some(SCHEMA), conclusion, reason });
        Self { conclusion, reason: reason.map(Into::into), json: json.unwrap_or_default() }
    }

    /// Also prints where a program is at fault itself.
    pub fn of(no_bug: &NoBug, elapsed: Duration, console: Console) -> Result<Self> {
        let (conclusion, reason) = (no_bug.conclusion(), no_bug.reason());
        let NoBug::Undefined(undefined) = no_bug else {
            return Ok(Self::bare(conclusion, Some(reason)));
        };
        console.result(format_args!(
            "undefined behaviour: {}",
            undefined.what.replace(char::is_control, " ")
        ));
        for (label, place) in [("at", &undefined.cause), ("used by", &undefined.used)] {
            if let Some(crate::case::Place { function, instruction, source }) = place {
                let source = source.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
                let at =
                    instruction.as_ref().map(|it| format!("{label} `{it}` ")).unwrap_or_default();
                console.result(format_args!("  {at}in {function}{source}"));
            }
        }
        let failure = Failure { message: Some(reason.into()), ..Failure::of_kind(Kind::WrongCode) };
        let said = "the program has undefined behaviour, so no pass is to blame";
        let reason = Some(if console.is_json { reason } else { said }.into());
        let summary =
            &Summary { conclusion, reason, ..Summary::new(&failure, undefined.oracle, 1, elapsed) };
        Self::new(summary, &AtFault { summary, culprit: (), undefined_behaviour: undefined })
    }
}
