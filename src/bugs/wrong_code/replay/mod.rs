//! Record and replay: turns one function of any program into a closed program.
//!
//! One native run of the unoptimised program is recorded. From that, each function gets a `main`
//! that calls it as it was called, and stubs for the libraries that it calls. Nothing rests
//! on a replay being faithful: it counts only if the interpreter finds it defined.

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
use interpreter::{Ending, Location, Stop};
use ir::{BodyEdit, Bytes, Cleanup, Edit, ItemKind, Module, Opcode, Place, Replacement, Symbol};
use rayon::prelude::*;

use super::build::{Build, Made, Unbuilt};
use super::code::global;
use super::promises::promises;
use super::reference::{Reference, interpret};
use crate::files::write;
use crate::trouble::Result;
use program::{Arguments, Recording};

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
    /// Each function that has calls left to replay, and the event that they start from.
    pending: Vec<(Symbol, usize)>,
    /// The first undefined behaviour that a replay met in the program's own code.
    pub undefined: Option<Suspicion>,
    /// Whether the run may have read its environment or a file.
    pub is_private: bool,
    /// The recorded bytes of a private run that the last replay found cannot do without.
    pub needed: Vec<u8>,
}

pub struct Suspicion {
    pub stop: Stop,
    /// Numbers are replayed exactly, but memory is only modelled.
    pub is_arithmetic: bool,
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

fn is_standard(function: &ir::Item) -> bool {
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
        write(&recorder, RECORDER)?;
        let mut build = unoptimised.in_process();
        build.libraries.insert(0, recorder.into());
        let program = established!(build.build(&text));
        let name = if build.is_confined() { WRITABLE_FILE } else { "LLWHITTLE_TRACE" };
        let run = established!(build.run(&program.command.clone().with_env(name, &file), limit));
        if !file.exists() {
            return Ok(Err(Unbuilt::Fails { step: "the recorded run", run: run.into() }));
        }
        let bytes = Bytes::from(crate::files::read(&file)?);
        let length = bytes.first_chunk().map_or(0, |it| u64::from_le_bytes(*it) as usize);
        let trace = trace::read(module, &sites, &bytes.slice(..length.min(bytes.len())));
        let pending = module.definitions().map(|function| (function.symbol, 0)).collect();
        Ok(Ok(Self {
            recording: Recording { module, trace, unmodelled },
            pending,
            undefined: None,
            is_private: true,
            needed: Vec::new(),
        }))
    }

    /// Tries the next calls of each function, those that run the least code first, and gives what
    /// `test` first finds in a defined replay. `None` if it finds nothing.
    pub fn round<T: Send>(
        &mut self,
        test: impl Fn(Module, Reference) -> Result<Option<T>> + Sync,
    ) -> Result<Option<T>> {
        // A program is mostly its standard library, which the replays of its own functions run too.
        let Recording { module, trace, .. } = &self.recording;
        let mut tiers = BTreeMap::<_, Vec<_>>::new();
        for (root, from) in std::mem::take(&mut self.pending) {
            let tier =
                (module.item(root).is_some_and(is_standard), window::is_long(trace, root, from));
            tiers.entry(tier).or_default().push((root, from));
        }
        tiers.values().find_map(|roots| self.try_each(roots, &test).transpose()).transpose()
    }

    fn try_each<T: Send>(
        &mut self,
        roots: &[(Symbol, usize)],
        test: &(impl Fn(Module, Reference) -> Result<Option<T>> + Sync),
    ) -> Result<Option<T>> {
        let Recording { module, trace, .. } = &self.recording;
        let window = |(root, from): &(Symbol, usize)| {
            Some((module.function(*root)?, window::window(module, trace, *root, *from)?))
        };
        let mut windows: Vec<_> = roots.par_iter().filter_map(window).collect();
        windows.sort_by_cached_key(|(_, window)| {
            let functions = window.functions.iter().filter_map(|function| module.item(*function));
            functions.map(|item| item.size().instructions).sum::<u32>()
        });
        self.pending.extend(windows.iter().map(|(root, window)| (root.symbol, window.end)));
        let replays: Vec<_> = (windows.iter())
            .flat_map(|it| [(it, Arguments::Hidden), (it, Arguments::Visible)])
            .collect();
        for batch in replays.chunks(2 * rayon::current_num_threads()) {
            let tried = batch.par_iter().map(|((root, window), arguments)| {
                match repaired(self.recording.program(root, window, *arguments)) {
                    Ok((module, reference)) => Ok((test(module, reference)?, None)),
                    Err(suspicion) => Ok((None, suspicion)),
                }
            });
            let tried = tried.collect::<Result<Vec<_>>>()?;
            for ((found, suspicion), ((root, window), arguments)) in tried.into_iter().zip(batch) {
                if let Some(mut found) = found {
                    let test = |window: &_| {
                        let replay = repaired(self.recording.program(root, window, *arguments));
                        replay.map_or(Ok(None), |(module, reference)| test(module, reference))
                    };
                    if self.is_private {
                        (found, self.needed) = neutral::overwrite(window.clone(), found, test)?;
                    }
                    return Ok(Some(found));
                }
                let is_surer = |new: &Suspicion| {
                    self.undefined
                        .as_ref()
                        .is_none_or(|old| new.is_arithmetic && !old.is_arithmetic)
                };
                if let Some(suspicion) = suspicion.filter(|it| is_surer(it)) {
                    self.undefined = Some(*suspicion);
                }
            }
        }
        Ok(None)
    }

    pub fn is_exhausted(&self) -> bool {
        self.pending.is_empty()
    }
}

/// Drops what makes the replay itself undefined: a print of padding, or a promise that a stub
/// breaks by printing or by writing through an address of its own.
fn repaired(text: Vec<u8>) -> Result<(Module, Reference), Option<Box<Suspicion>>> {
    let mut module = Module::read(text).map_err(|_| None)?;
    let is_ours = |at: &Location| {
        at.function == global("main") || at.function_name[1..].starts_with(outside::PREFIX)
    };
    for _ in 0..MOST_REPAIRS {
        let run = interpret(&module, MOST_STEPS);
        if let Some(reference) = Reference::of(&run) {
            return Ok((module, reference));
        }
        let is_undefined = matches!(run.ending, Ending::Undefined(_));
        let (Ending::Undefined(stop) | Ending::NotDeterministic(stop)) = run.ending else { break };
        let instruction = |at: &Location| module.function(at.function)?.instruction(at.instruction);
        let cause =
            stop.origin.as_ref().or(stop.at.as_ref()).filter(|at| is_undefined && !is_ours(at));
        let is_arithmetic =
            cause.and_then(instruction).is_some_and(|it| it.opcode == Opcode::Binary);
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
        if edits.is_empty() {
            return Err(cause.is_some().then(|| Suspicion { stop, is_arithmetic }.into()));
        }
        module = module.apply(&edits, Cleanup::Thorough);
    }
    Err(None)
}
