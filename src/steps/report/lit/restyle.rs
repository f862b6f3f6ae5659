//! Brings the reduced module and its command into the style of LLVM's tests, as far as the bug allows.

use bstr::ByteSlice;
use interestingness::{Invocation, Kind, Tool, triple_of};
use ir::{Bytes, Module};

use crate::case::{AnyBug, Bug};
use crate::report::Scrubber;
use crate::report::style::{RULES, with_telling_name};
use crate::trouble::Result;

/// How many forms are tried after the first, which has every change.
const MOST_TRIES: usize = 64;
/// Each form of a hang that holds costs its time limit.
const MOST_TRIES_OF_A_HANG: usize = 6;
pub const PARTIAL_PIPELINE: [&str; 4] =
    ["start-before", "start-after", "stop-before", "stop-after"];

/// A module with the command for it, if the bug has a plain one.
#[derive(Clone, PartialEq)]
struct Form {
    text: Vec<u8>,
    compiler: Option<Invocation>,
}

struct Restyling<'a> {
    scrubber: &'a Scrubber,
    bug: AnyBug,
    form: Form,
    /// `None` while every change is taken untried.
    tries_left: Option<usize>,
}

/// `whole` is the bug before reduction, with its `text`. It has the target's full name.
pub fn restyle(
    bug: &AnyBug,
    (whole, text): (&dyn Bug, &[u8]),
    culprit: &str,
    scrubber: &Scrubber,
) -> Result<AnyBug> {
    let subject = bug.subject();
    let compiler = bug.compilers().into_iter().next().map(|it| it.0);
    let form = Form { text: subject.case.input.bytes.to_vec(), compiler };
    let what = if subject.failure.kind == Kind::Script { "" } else { subject.failure.kind.name() };
    let (fault, target) = (format!("{culprit} {what}"), Target::of(whole, text));
    let most = if subject.failure.is_runaway() { MOST_TRIES_OF_A_HANG } else { MOST_TRIES };
    let start =
        |tries_left| Restyling { scrubber, bug: bug.clone(), form: form.clone(), tries_left };
    let (mut hopeful, mut careful) = (start(None), start(Some(most)));
    hopeful.run(&target, &fault)?;
    if !careful.take(hopeful.form)? {
        careful.run(&target, &fault)?;
    }
    Ok(careful.bug)
}

impl Restyling<'_> {
    fn run(&mut self, target: &Target, fault: &str) -> Result<()> {
        for rule in RULES {
            let Some(module) = self.module() else { return Ok(()) };
            let all = 0..(rule.places)(&module);
            let (mut kept, mut waiting) = (Vec::new(), vec![all]);
            while let Some(places) = waiting.pop().filter(|it| !it.is_empty()) {
                let chosen: Vec<_> = kept.iter().copied().chain(places.clone()).collect();
                let middle = places.start + places.len() / 2;
                if self.take_text((rule.mend)(&module, &chosen))? {
                    kept = chosen;
                } else if places.len() > 1 && self.tries_left != Some(0) {
                    waiting.extend([middle..places.end, places.start..middle]);
                }
            }
        }
        if let Some(named) = self.module().and_then(|it| with_telling_name(&it, fault)) {
            self.take_text(named)?;
        }
        if let Some(form) = target.named_in(&self.form, true)
            && !self.take(form)?
            && let Some(form) = target.named_in(&self.form, false)
        {
            self.take(form)?;
        }
        // A test of all of llc outlives the renaming of its passes.
        let compiler = self.form.compiler.as_ref().map(|it| it.without(&PARTIAL_PIPELINE));
        self.take(Form { compiler, ..self.form.clone() }).map(drop)
    }

    fn module(&self) -> Option<Module> {
        let mut module = Module::read(self.form.text.clone()).ok()?;
        let major = self.bug.subject().oldest_reader().and_then(|it| it.major());
        module.dialect = major.map_or(module.dialect, |it| module.dialect.read_by(it));
        Some(module)
    }

    fn take_text(&mut self, text: Vec<u8>) -> Result<bool> {
        self.take(Form { text, compiler: self.form.compiler.clone() })
    }

    /// Goes on with `form` if the bug shows in it.
    fn take(&mut self, form: Form) -> Result<bool> {
        match &mut self.tries_left {
            _ if form == self.form => return Ok(true),
            None => {}
            Some(0) => return Ok(false),
            Some(left) => {
                *left -= 1;
                let found = match &form.compiler {
                    Some(compiler) => self.bug.assumed_on(&form.text)?.under(0, compiler)?,
                    None => self.bug.on(&form.text, self.scrubber)?,
                };
                let Some(found) = found else { return Ok(false) };
                self.bug = found;
            }
        }
        self.form = form;
        Ok(true)
    }
}

/// As the user's own module and command name it.
struct Target {
    triple: Option<String>,
    processor: Option<String>,
}

impl Target {
    fn of(whole: &dyn Bug, text: &[u8]) -> Self {
        let command = whole.subject().compiler().map(Invocation::parse);
        let command = command.or(whole.subject().case.test.invocation());
        let flag = |name| command.as_ref().and_then(|it| it.value(name)).map(str::to_owned);
        let triple = flag("mtriple").or(triple_of(text).map(Into::into));
        Self {
            triple: triple.filter(|it| !it.is_empty() && flag("march").is_none()),
            processor: flag("mcpu").or(processor_of(text)).filter(|it| it != "native"),
        }
    }

    /// `form` with the target on its command line, if it needs one at all.
    fn named_in(&self, form: &Form, has_processor: bool) -> Option<Form> {
        let compiler =
            form.compiler.as_ref().filter(|it| it.is_opt_or_llc() && !it.has("march"))?;
        let short = compiler.value("mtriple").or(triple_of(&form.text))?;
        let triple = self.triple.as_deref().unwrap_or(short);
        let rest = if triple.contains('-') { "" } else { "-unknown-unknown" };
        let lacks_processor = !compiler.has("mcpu") && processor_of(&form.text).is_none();
        let processor = (self.processor.as_ref())
            .filter(|_| has_processor && lacks_processor && compiler.tool == Some(Tool::Llc));
        let mut named = compiler.with_arguments([]).and([format!("-mtriple={triple}{rest}")]);
        named = named.and(processor.map(|it| format!("-mcpu={it}")));
        named.arguments.extend(compiler.without(&["mtriple"]).arguments);
        let lines = form.text.lines_with_terminator().filter(|it| triple_of(it).is_none());
        let text = Bytes::from(bstr::concat(lines)).trim_ascii_start().to_vec();
        Some(Form { text, compiler: Some(named) })
    }
}

fn processor_of(text: &[u8]) -> Option<String> {
    let (_, rest) = text.split_once_str("\"target-cpu\"=\"")?;
    Some(rest.split_once_str("\"")?.0.to_str().ok()?.to_owned())
}
