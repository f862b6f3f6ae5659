//! Judges another build, for which the input may be invalid and an error an ordinary one.

use interestingness::{Failure, Format, Kind, Oracle};

use super::prefix::Prefixes;
use super::tool::{self, Form, MlirOpt};
use super::{establish, reproducer};
use crate::case::{Attempt, Check, Checked, Context, Input, NoBug, TestResult};
use crate::trouble::{Result, Trouble};

pub struct MlirCheck {
    pub inner: Box<dyn Check>,
    pub cx: Context,
}

impl Check for MlirCheck {
    fn run(&self, attempt: &Attempt) -> Result<Option<Checked>> {
        let (test, module) =
            (&attempt.test.clone().reading(Some(Format::Mlir)), attempt.module.unwrap_or_default());
        let input = Input::new("the input", module.to_vec());
        match reproducer::check(test, &input, &self.cx)? {
            Err(NoBug::InvalidInput(why)) => {
                let why = why.lines().next().unwrap_or_default();
                return Ok(Some(TestResult::Untestable(format!("cannot read {why}")).into()));
            }
            checked => checked.map_err(|doubt| Trouble::Unable(doubt.reason().into()))?,
        }
        ensure!(
            establish::parts(test, module).len() == 1,
            "the input holds several modules; give the one that fails, as `reduce` writes it"
        );
        let Some(mut checked) = self.inner.run(&Attempt { test, ..*attempt })? else {
            return Ok(None);
        };
        let is_settled = match checked.result {
            TestResult::Passes => !test.is_script(),
            TestResult::Killed | TestResult::Refuses(_) => true,
            _ => false,
        };
        let Some(run) = checked.run.as_ref().filter(|_| !is_settled) else {
            return Ok(Some(checked));
        };
        let opt = tool::behind(test, run, &self.cx)?
            .map(|it| MlirOpt::new(&it, module, &self.cx))
            .transpose()?;
        let printed =
            opt.as_ref().map(|it| establish::generic(it, module, Form::GENERIC)).transpose()?;
        if let Some(Err(refusal)) = printed {
            let why = Failure::of(&refusal).map(|it| it.message.clone().unwrap_or(it.summary()));
            checked.result = TestResult::Untestable(format!(
                "cannot read the input: {}",
                why.unwrap_or_default()
            ));
        } else if let TestResult::Fails(failure @ Failure { kind: Kind::Error, .. }) =
            &mut checked.result
        {
            let timeout = attempt.timeout.unwrap_or(self.cx.timeout());
            let oracle = Oracle::Signature(failure.clone());
            let prefixes =
                opt.as_ref().map(|opt| Prefixes { opt, module, oracle, timeout, tests: 0.into() });
            if prefixes.map_or(Ok(false), |it| it.is_broken_ir(it.first_failing(1)?))? {
                failure.kind = Kind::BrokenIr;
            } else {
                checked.result = TestResult::Untestable(format!(
                    "rejects the input with an ordinary {}",
                    failure.summary()
                ));
            }
        }
        Ok(Some(checked))
    }
}
