//! Record and replay: turns one function of any program into a closed program.
//!
//! One native run of the unoptimised program is recorded. From that, each function gets a `main`
//! that calls it as it was called, and stubs for the libraries that it calls. Nothing rests
//! on a replay being faithful: it counts only if the interpreter finds it defined.

mod fault;
mod instrument;
mod library;
mod neutral;
mod outside;
mod program;
mod trace;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use interestingness::WRITABLE_FILE;
use interpreter::{Ending, Location};
use ir::{BodyEdit, Cleanup, Edit, ItemKind, Module, Opcode, Place, Replacement, Symbol};
use rayon::prelude::*;

use super::build::{Build, Made, Unbuilt};
use super::code::global;
use super::promises::promises;
use super::reference::{Reference, interpret};
use crate::files::write;
use crate::trouble::{Explain, Result};
pub use fault::{Fault, Suspicion};
use program::{Arguments, Recording};
use trace::Calls;
use window::CallWindow;

/// A recorded run gets at least this long.
const RECORDING_TIME: Duration = Duration::from_secs(20);
const RECORDER: &str = include_str!("recorder.c");
/// A call window is cut long before this, so a replay that gets here has lost its way.
const MOST_STEPS: u64 = 20_000_000;
/// How many of its own prints a replay may drop because they would show padding or poison.
const MOST_REPAIRS: usize = 24;
/// The names of C++ and Rust. A replay needs neither runtime.
const RUNTIMES: [&str; 6] = ["@_Z", "@_R", "@__cxa", "@__gxx", "@__rust", "@rust_"];
/// What marks the mangled names of the standard libraries of C++ and Rust.
const STANDARD_NAMES: &str = "@_ZSt @_ZNSt @_ZNKSt @_ZNSa @_ZNKSa @_ZN9__gnu @_ZNK9__gnu _ZN4core \
    _ZN5alloc _ZN3std _4core _5alloc _3std $LT$core.. $LT$alloc.. $LT$std..";

pub struct Replays<'a> {
    recording: Recording<'a>,
    pending: Vec<Calls>,
    /// Whether the recording lacks some of the run.
    pub is_partial: bool,
    /// The surest undefined behaviour that a replay met in the program's own code.
    pub undefined: Option<Suspicion>,
    /// Whether the run may have read its environment or a file.
    pub is_private: bool,
    /// The recorded bytes of a private run that the last replay found cannot do without.
    pub needed: Vec<u8>,
}

/// A body that is only there to be inlined is not used at `-O0`. The C library has its own, but
/// that of C++ may not.
pub fn self_contained(module: &Module) -> Module {
    let edits = module.globals().filter_map(|item| {
        let span = item.statement().part("available_externally")?.span;
        let (place, text) = (Place::Item(item.symbol), "linkonce_odr".into());
        Some(match is_of_runtime(item) {
            true => Edit::Splice { place, span, text },
            false => Edit::Declare(item.symbol),
        })
    });
    module.apply(&edits.collect::<Vec<_>>(), Cleanup::Minimal)
}

pub fn is_standard(function: &ir::Item) -> bool {
    let name = String::from_utf8_lossy(function.name());
    STANDARD_NAMES.split(' ').any(|part| name.contains(part))
}

fn is_of_runtime(item: &ir::Item) -> bool {
    let name = String::from_utf8_lossy(item.name()).replace('"', "");
    RUNTIMES.iter().any(|prefix| name.starts_with(prefix))
}

impl<'a> Replays<'a> {
    /// Runs `module`, which is [`self_contained`], as `unoptimised` builds it.
    pub fn record(unoptimised: &Build, module: &'a Module, limit: Duration) -> Made<Self> {
        let mut unmodelled: Vec<_> =
            interpreter::unmodelled(module).iter().map(|it| global(it)).collect();
        let runtime = module.items_of(ItemKind::Declaration).filter(|item| is_of_runtime(item));
        unmodelled.extend(runtime.map(|item| item.symbol));
        let (text, sites) = instrument::instrument(module, &unmodelled);

        let folder = unoptimised.cx.temp_folder()?;
        let (recorder, file) = (folder.path().join("recorder.c"), folder.path().join("trace"));
        let path = file.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}"));
        write(&recorder, format!("#define TRACE \"{}\"\n{RECORDER}", String::from_iter(path)))?;
        let mut build = unoptimised.in_process();
        build.libraries.insert(0, recorder.into());
        let program = established!(build.build(&text));
        let mut command = program.command.clone();
        command
            .env
            .extend(build.is_confined().then(|| (WRITABLE_FILE.into(), file.clone().into())));
        let run = established!(build.run(&command, limit.max(RECORDING_TIME)));
        if !file.exists() {
            return Ok(Err(Unbuilt::Fails { step: "the recorded run", run: run.into() }));
        }
        let (slots, is_partial) = trace::slots(&file).context("cannot read the recording")?;
        let trace = trace::read(module, &sites, &slots);
        let pending = module.definitions().filter_map(|it| Calls::of(&trace, it.symbol)).collect();
        Ok(Ok(Self {
            recording: Recording { module, trace, unmodelled },
            pending,
            is_partial: is_partial || !run.ending.is_own(),
            undefined: None,
            is_private: true,
            needed: Vec::new(),
        }))
    }

    /// Tries the next calls of each function, those that run the least code first, and gives what
    /// `prove` first finds in a defined replay that `guess` takes for wrong. `None` if it finds nothing.
    pub fn round<T: Send>(
        &mut self,
        guess: impl Fn(&Module, &Reference) -> Result<bool> + Sync,
        prove: impl Fn(Module) -> Result<Option<T>> + Sync,
    ) -> Result<Option<T>> {
        // A program is mostly its standard library, which the replays of its own functions run too.
        let Recording { module, trace, .. } = &self.recording;
        let mut tiers = BTreeMap::<_, Vec<_>>::new();
        for calls in std::mem::take(&mut self.pending) {
            let is_standard = module.item(calls.function).is_some_and(is_standard);
            tiers.entry((is_standard, window::is_long(trace, calls))).or_default().push(calls);
        }
        tiers
            .values()
            .find_map(|roots| self.try_each(roots, &guess, &prove).transpose())
            .transpose()
    }

    fn try_each<T: Send>(
        &mut self,
        roots: &[Calls],
        guess: &(impl Fn(&Module, &Reference) -> Result<bool> + Sync),
        prove: &(impl Fn(Module) -> Result<Option<T>> + Sync),
    ) -> Result<Option<T>> {
        let test =
            |module, reference| if guess(&module, &reference)? { prove(module) } else { Ok(None) };
        let Recording { module, trace, .. } = &self.recording;
        let window = |calls: &Calls| {
            let window = window::window(module, trace, *calls)?;
            Some((calls.after(trace, window.end), (module.function(calls.function)?, window)))
        };
        let (left, mut windows): (Vec<_>, Vec<_>) = roots.par_iter().filter_map(window).unzip();
        windows.sort_by_cached_key(|(_, window)| {
            let functions = window.functions.iter().filter_map(|function| module.item(*function));
            functions.map(|item| item.size().instructions).sum::<u32>()
        });
        self.pending.extend(left.into_iter().flatten());
        let replays: Vec<_> = (windows.iter())
            .flat_map(|it| [(it, Arguments::Hidden), (it, Arguments::Visible)])
            .collect();
        for batch in replays.chunks(2 * rayon::current_num_threads()) {
            let tried = batch.par_iter().map(|((root, window), arguments)| {
                let text = self.recording.program(root, window, *arguments);
                let (replay, suspicion) = repaired(text, window);
                Ok((
                    replay.map_or(Ok(None), |(module, reference)| test(module, reference))?,
                    suspicion,
                ))
            });
            let tried = tried.collect::<Result<Vec<_>>>()?;
            for ((found, suspicion), ((root, window), arguments)) in tried.into_iter().zip(batch) {
                if let Some(found) = found {
                    if !self.is_private {
                        return Ok(Some(found));
                    }
                    let replay = |window: &_| {
                        repaired(self.recording.program(root, window, *arguments), window).0
                    };
                    let guessing = |window: &_| {
                        let is_wrong = |(module, reference)| {
                            Ok(guess(&module, &reference)?.then_some(Some(module)))
                        };
                        replay(window).map_or(Ok(None), is_wrong)
                    };
                    let proving =
                        |window: &_| replay(window).map_or(Ok(None), |it| test(it.0, it.1));
                    // Overwriting takes hundreds of tests, so only its result is proved.
                    let (guessed, needed) = neutral::overwrite(window.clone(), None, guessing)?;
                    let (found, needed) = match guessed.map(prove).transpose()?.flatten() {
                        Some(proved) => (proved, needed),
                        None => neutral::overwrite(window.clone(), found, proving)?,
                    };
                    self.needed = needed;
                    return Ok(Some(found));
                }
                let old = self.undefined.as_ref().map(|it| it.fault);
                if let Some(surer) = suspicion.filter(|it| Some(it.fault) > old) {
                    self.undefined = Some(surer);
                }
            }
        }
        Ok(None)
    }

    pub fn keep_only(&mut self, functions: &[Symbol]) {
        self.pending.retain(|it| functions.contains(&it.function));
    }

    pub fn is_exhausted(&self) -> bool {
        self.pending.is_empty()
    }
}

/// Drops what makes the replay itself undefined: a print of padding, or a promise that a stub
/// breaks by printing or by writing through an address of its own. Also gives what was undefined in
/// the program's own code.
fn repaired(
    text: Vec<u8>,
    window: &CallWindow,
) -> (Option<(Module, Reference)>, Option<Suspicion>) {
    let (Ok(mut module), mut suspicion) = (Module::read(text), None) else { return (None, None) };
    let is_ours = |at: &Location| {
        at.function == global("main") || at.function_name[1..].starts_with(outside::PREFIX)
    };
    for _ in 0..MOST_REPAIRS {
        let run = interpret(&module, MOST_STEPS);
        if let Some(reference) = Reference::of(&run) {
            return (Some((module, reference)), suspicion);
        }
        let is_undefined = matches!(run.ending, Ending::Undefined(_));
        let (Ending::Undefined(stop) | Ending::NotDeterministic(stop)) = run.ending else { break };
        let instruction = |at: &Location| module.function(at.function)?.instruction(at.instruction);
        let cause =
            stop.origin.as_ref().or(stop.at.as_ref()).filter(|at| is_undefined && !is_ours(at));
        let is_arithmetic = cause.and_then(instruction).is_some_and(|it| {
            it.opcode == Opcode::Binary || [&b"fptosi"[..], b"fptoui"].contains(&it.keyword())
        });
        // What a stub prints, the program did hand to a library. What `main` prints, it may ignore.
        let is_spurious =
            |at: &&Location| is_ours(at) && (!is_arithmetic || at.function == global("main"));
        let own = stop.at.as_ref().filter(is_spurious).filter(|at| {
            instruction(at).is_some_and(|it| match it.called_function() {
                Some(callee) => callee == global("printf"),
                None => matches!(it.opcode, Opcode::Load | Opcode::Store),
            })
        });
        let edits = match own {
            Some(at) => {
                vec![Edit::Body(at.function, BodyEdit::Remove(at.instruction, Replacement::Zero))]
            }
            None if is_arithmetic => Vec::new(),
            None => promises(&module),
        };
        let fault = match stop.at.as_ref().filter(|at| cause.is_some() && !is_ours(at)) {
            _ if is_arithmetic && own.is_none() => Fault::Arithmetic,
            Some(_) => Fault::of(&stop, window.hands_back),
            None => Fault::Unsure,
        };
        if cause.is_some() && (fault != Fault::Unsure || edits.is_empty()) {
            let old = suspicion.filter(|it: &Suspicion| it.fault >= fault);
            suspicion = old.or(Some(Suspicion { stop, fault }));
        }
        if edits.is_empty() {
            break;
        }
        module = module.apply(&edits, Cleanup::Thorough);
    }
    (None, suspicion)
}
