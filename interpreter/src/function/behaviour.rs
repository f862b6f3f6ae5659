//! One run of one module, and what it did.

use std::rc::Rc;

use bstr::ByteSlice;
use ir::{Module, Symbol};

use super::check::{MOST_STEPS, add_variables};
use super::fit::fitted;
use crate::input::{Data, Input, Target};
use crate::lower::plain_name;
use crate::machine::alone::{End, Final, Record, Runner, refusal};
use crate::proof::unproved_in;
use crate::{Ending, Promise};

/// What a defined run does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub end: End,
    /// The final contents of the input's objects. Empty where they are not to be compared.
    pub objects: Vec<Data>,
    /// The calls of made-up functions, in order.
    pub calls: Vec<ExternalCall>,
    /// The library functions that the interpreter ran itself, as LLVM knows their meaning.
    pub library: Vec<String>,
    /// What those printed.
    pub output: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalCall {
    pub callee: String,
    /// Each with its type.
    pub arguments: Vec<(String, Data)>,
    /// Whether LLVM may drop, repeat or move it.
    pub is_pure: bool,
}

/// One run, held to every rule. An error says why this input is no reference.
#[expect(clippy::result_large_err, reason = "a run costs far more than moving its ending")]
pub fn replay(module: &Module, function: Symbol, input: &Input) -> Result<Behaviour, Ending> {
    Ok(Behaviour::of(module, input, &run(module, function, input)?.1?))
}

/// The unchecked promises in the code that `input` runs.
pub fn unproved_on(module: &Module, function: Symbol, input: &Input) -> Vec<Promise> {
    let coverage = run(module, function, input).ok().and_then(|(mut runner, record)| {
        let mut coverage = runner.coverage();
        coverage.tried_every_choice = runner.choices() == 0;
        record.is_ok().then_some(coverage)
    });
    unproved_in(module, coverage.as_ref())
}

/// The numbers that a run left in the function's registers.
pub fn computed_values(module: &Module, function: Symbol, input: &Input) -> Vec<u64> {
    let Ok((runner, _)) = run(module, function, input) else { return Vec::new() };
    let mut values =
        Vec::from_iter(runner.registers().filter(|it| it.is_known()).map(|it| it.bits));
    values.sort_unstable();
    values.dedup();
    values
}

#[expect(clippy::result_large_err, reason = "a run costs far more than moving its ending")]
fn run<'a>(
    module: &'a Module,
    function: Symbol,
    input: &Input,
) -> Result<(Runner<'a>, Result<Record, Ending>), Ending> {
    let mut runner =
        Runner::reference(module, function, input.is_native).map_err(|it| refusal(&it))?;
    let mut input = Rc::new(fitted(input, &runner.entry).0);
    loop {
        let record = runner.record(&input, MOST_STEPS, 0).map_err(|it| runner.ending(&it));
        if !add_variables(&mut input, &runner) {
            return Ok((runner, record));
        }
    }
}

impl Behaviour {
    pub(super) fn of(module: &Module, input: &Input, record: &Record) -> Behaviour {
        let returns = matches!(record.end, End::Returns(_));
        let objects =
            input.objects.iter().zip(&record.objects).map(|(object, state)| match state {
                Final::Written(data) => data.clone(),
                Final::Untouched | Final::Read if returns => unchanged(&object.data),
                _ => Data::default(),
            });
        let calls = record.calls.iter().map(|call| {
            let types = call.site.types.iter().map(|it| it.text().to_str_lossy().into_owned());
            let arguments = types.zip(call.arguments.iter().cloned()).collect();
            ExternalCall { callee: call.callee.to_string(), arguments, is_pure: call.is_pure }
        });
        let library =
            record.library.iter().filter_map(|it| Some(plain_name(module.item(*it)?.name())));
        Behaviour {
            end: record.end.clone(),
            objects: objects.collect(),
            calls: calls.collect(),
            library: library.collect(),
            output: record.output.clone(),
        }
    }
}

/// An input's data, in the form that a run gives.
fn unchanged(given: &Data) -> Data {
    let mut data = given.clone();
    data.pointers.retain(|it| it.target != Target::Null);
    let free = data
        .pointers
        .iter()
        .flat_map(|it| it.bytes())
        .chain(data.poison.iter().map(|it| *it as usize));
    for at in free.filter(|at| *at < given.bytes.len()) {
        data.free.resize(given.bytes.len(), 0);
        data.free[at] = 0xff;
    }
    data
}
