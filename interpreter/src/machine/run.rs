//! A whole run: constructors, `main`, and the handlers at exit.

use ir::{ItemKind, Module, Space, Symbol};

use super::{Machine, library};
use crate::compute::Choices;
use crate::ending::{Ending, Limit, Location, Stop};
use crate::halt::{Halt, NOWHERE, Site, Step, ensure, invalid, undefined, unsupported};
use crate::lane::Cell;
use crate::lower;
use crate::memory::Kind;
use crate::metadata::{inlined_from, locate};
use crate::options::Options;
use crate::profile::{Call, Profile};
use crate::proof::Coverage;
use crate::state::State;

#[derive(Clone, Debug)]
pub struct Run {
    pub ending: Ending,
    /// Standard output, as far as the run got.
    pub output: Vec<u8>,
    pub steps: u64,
    pub profile: Profile,
    /// The first 10,000 calls of the watched function, in the order in which they began.
    pub calls: Vec<Call>,
    /// If the ending hangs on choices between two results, the outcomes that were seen.
    pub allowed: Vec<Outcome>,
    /// Where it ran out of memory or stack, which is the fault of neither program nor compiler.
    pub exhausted: Option<Stop>,
    pub coverage: Coverage,
}

/// What a program that finishes does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: u8,
    pub output: Vec<u8>,
}

/// How far into a function to look for its first line.
const FIRST_OPS: usize = 64;
const OUT_OF_MEMORY: &str =
    "an allocation is so large that it may fail, and LLVM is allowed to assume that it does not";
const OUT_OF_STACK: &str =
    "the program may run out of stack, and LLVM is allowed to change how much it needs";

/// The functions and variables that the module mentions, does not define, and cannot use here.
pub fn unmodelled(module: &Module) -> Vec<String> {
    let is_external = |item: &&ir::Item| {
        item.kind == ItemKind::Declaration
            || item.kind == ItemKind::Variable && item.statement().operands.is_empty()
    };
    let mentioned = module
        .globals()
        .filter(is_external)
        .filter(|it| module.referrers(it.symbol).next().is_some());
    let is_modelled = |name: &String| {
        name.starts_with("llvm.dbg.")
            || lower::is_intrinsic(name)
            || lower::is_maths(name)
            || lower::is_library_variable(name)
            || library::find(name).is_some()
            || library::is_only_named(name)
    };
    mentioned.map(|item| lower::plain_name(item.name())).filter(|name| !is_modelled(name)).collect()
}

/// One run, with the choices that it met.
pub(super) struct Attempt {
    pub run: Run,
    pub choice_count: u64,
    /// The first few places that had a choice, each with what to say if it matters.
    pub choices: Vec<(Site, Stop)>,
}

pub(super) fn run_once(module: &Module, options: &Options, choices: Choices) -> Attempt {
    let mut machine = Machine::new(module, options, choices);
    let mut result = machine.start();
    if let Err(Halt::Exit(status)) = result.as_ref().map_err(|halt| &**halt) {
        result = Ok(*status);
    }
    let result = result.and_then(|status| machine.run_exit_handlers().map(|()| status));
    let coverage = machine.coverage();
    let Machine { state, recorder, library, .. } = machine;
    let stop_at =
        |site, what: &str| Stop { what: what.into(), at: place(&state, site), origin: None };
    let site = state.context.site;
    let ending = match result.map_err(|halt| *halt) {
        Ok(status) => Ending::Finished(status),
        Err(Halt::Over(limit)) => Ending::OverLimit(limit),
        Err(Halt::Stop { ending, what, origin }) => stopped(&state, ending, what, origin),
        Err(Halt::Unwind) => Ending::Aborted(stop_at(site, "an exception is not caught")),
        Err(Halt::Barrier | Halt::Leave) => Ending::Unsupported(stop_at(site, "a kernel")),
        Err(Halt::Exit(_)) => Ending::Undefined(stop_at(site, "`exit` is called during exit")),
    };
    let exhausted = match ending {
        Ending::OverLimit(Limit::Memory) => Some(stop_at(site, OUT_OF_MEMORY)),
        Ending::OverLimit(Limit::Depth) => Some(stop_at(site, OUT_OF_STACK)),
        _ => None,
    };
    let Choices { count, places, .. } = &state.context.choices;
    let choice = |(site, what): &(Site, &str)| {
        (*site, stop_at(*site, &format!("the result depends on {what}")))
    };
    let (profile, calls) = recorder.finish(&state, library.output.len());
    let (output, steps, allowed) = (library.output, state.context.steps, Vec::new());
    let run = Run { ending, output, steps, profile, calls, allowed, exhausted, coverage };
    Attempt { run, choice_count: *count, choices: places.iter().map(choice).collect() }
}

fn place(state: &State, site: Site) -> Option<Location> {
    let (function, id) = state.sites.get(site as usize)?;
    locate(state.module, *function, *id)
}

/// The ending of a run that has stopped at its current site.
pub(super) fn stopped(
    state: &State,
    ending: fn(Stop) -> Ending,
    mut what: String,
    origin: Site,
) -> Ending {
    let site = state.context.site;
    let cause = state.sites.get(if origin == NOWHERE { site } else { origin } as usize);
    what.extend(
        cause.and_then(|it| inlined_from(state.module, it.0, it.1)).map(|it| format!(" in `{it}`")),
    );
    ending(Stop {
        what,
        at: place(state, site),
        origin: place(state, origin).filter(|_| origin != site),
    })
}

impl Machine<'_> {
    pub(super) fn coverage(&mut self) -> Coverage {
        let mut coverage = Coverage::default();
        for (symbol, function) in &self.functions {
            let blocks = self.state.module.function(*symbol).into_iter().flat_map(|it| &it.blocks);
            // The prologue falls into the entry block.
            let ran = blocks.zip(1..).filter(|(_, at)| *at == 1 || function.reached[*at].get());
            let names = ran.map(|(block, _)| block.name).chain([*symbol]);
            coverage.reached.extend(names.map(|name| (*symbol, name)));
        }
        let State { context, memory, tags, .. } = &mut self.state;
        memory.guards.note_undecided(context);
        tags.note_undecided(context);
        coverage.undecided = std::mem::take(&mut context.undecided);
        coverage
    }

    fn start(&mut self) -> Step<u8> {
        let module = self.state.module;
        let main = module.item(Symbol::unquoted(Space::Global, b"main"));
        let is_exported = |it: &&ir::Item| {
            ["internal", "private", "available_externally"]
                .iter()
                .all(|linkage| it.statement().part(linkage).is_none())
        };
        let main = main.filter(|it| it.kind == ItemKind::Definition).filter(is_exported);
        let main = main.ok_or_else(|| unsupported("a module that exports no `main`"))?.symbol;
        ensure(self.state.pointer_width() != 0, || {
            unsupported("pointers of other than 32 or 64 bits")
        })?;
        self.library.at_exit =
            self.listed("llvm.global_dtors")?.into_iter().map(|it| (it, None)).collect();
        // glibc gives a constructor the arguments of `main`.
        let arguments = self.main_arguments(main)?;
        for constructor in self.listed("llvm.global_ctors")? {
            self.call_back(constructor, "v:ipp", &arguments)?;
        }
        let code = self.lowered(main)?;
        let (count, width) = (code.code.signature.parameters.len(), self.state.pointer_width());
        let is_main = ["i:", "i:ip", "i:ipp"].iter().any(|it| code.code.signature.is(it, width));
        ensure(is_main, || unsupported("a `main` of a type that C does not allow"))?;
        let status = self.call_code(code, &arguments[..count])?;
        Ok(self.state.context.observe(&status, "the exit status")? as u8)
    }

    /// `argc`, `argv` and `envp`. What differs from one machine to the next cannot be read.
    fn main_arguments(&mut self, main: Symbol) -> Step<[Cell; 3]> {
        let state = &mut self.state;
        let (width, unknown) =
            (state.pointer_width(), unsupported("the program's name or environment"));
        let opaque =
            state.memory.allocate(Kind::Opaque(main, unknown), 1, 8, &mut state.context)?;
        let list =
            state.memory.allocate(Kind::Library, u64::from(width / 4), 8, &mut state.context)?;
        for (offset, cell) in [(0, opaque), (width as usize / 8, Cell::ZERO)] {
            state.memory.fresh(list).write(
                offset,
                width,
                cell,
                &state.shapes.layout,
                &mut state.context,
            )?;
        }
        Ok([Cell::known(1), list, opaque])
    }

    /// The functions of `llvm.global_ctors` or `llvm.global_dtors`, by priority.
    fn listed(&mut self, name: &str) -> Step<Vec<Cell>> {
        let Some(list) = self.state.module.item(Symbol::unquoted(Space::Global, name.as_bytes()))
        else {
            return Ok(Vec::new());
        };
        let cells = lower::constant_value(&mut self.state, list)?;
        ensure(cells.len().is_multiple_of(3), invalid)?;
        let mut entries = cells.as_chunks::<3>().0.to_vec();
        entries.sort_by_key(|[priority, ..]| priority.bits);
        let mut ordered: Vec<(Cell, Cell)> = Vec::new();
        for [priority, function, _] in entries.into_iter().take_while(|it| it[1] != Cell::ZERO) {
            let mut at = ordered.len();
            while at > 0 && ordered[at - 1].0 == priority && self.overtakes(function)? {
                at -= 1;
            }
            ordered.insert(at, (priority, function));
        }
        Ok(ordered.into_iter().map(|(_, function)| function).collect())
    }

    /// Whether a function goes before the one that has its priority and is listed before it.
    fn overtakes(&mut self, function: Cell) -> Step<bool> {
        let function = self.function_at(function)?;
        let State { module, sites, context, .. } = &mut self.state;
        let has_line = |site: &Site| {
            let place = sites.get(*site as usize).and_then(|it| locate(module, it.0, it.1));
            place.is_some_and(|it| it.source.is_some())
        };
        let own = || function.code.ops.iter().map(|op| op.site).filter(|it| *it != NOWHERE);
        context.site = own().take(FIRST_OPS).find(has_line).or(own().next()).unwrap_or(NOWHERE);
        context.spend(FIRST_OPS as u64)?;
        Ok(context.either(
            "the order of constructors or destructors of equal priority",
            false,
            true,
        ))
    }

    fn run_exit_handlers(&mut self) -> Step {
        let must_return = self.frames.iter().any(|frame| frame.function.code.willreturn);
        ensure(!must_return, || undefined("`exit` is called within a `willreturn` function"))?;
        while let Some((handler, argument)) = self.library.at_exit.pop() {
            self.call_back(
                handler,
                if argument.is_some() { "v:p" } else { "v:" },
                argument.as_slice(),
            )?;
        }
        Ok(())
    }
}
