//! What may have hidden a miscompile from a run that behaved.

use interestingness::Behaviour;
use ir::Module;

use super::build::{Build, Made, Runner};
use super::code::global;
use super::expected::Expected;
use super::replay::self_contained;

const READERS_OF_STDIN: &str =
    "stdin getchar getchar_unlocked gets scanf __isoc99_scanf __isoc23_scanf _ZSt3cin _ZSt4wcin";
/// Part of the name of Rust's `stdin`, in either mangling.
const RUSTS_STDIN: &[u8] = b"2io5stdio5stdin";
/// A miscompile that reads garbage may well be right by chance.
const REPEATS: usize = 4;

/// Why it would be too much to say that `module` does not fail.
pub fn untried(build: &Build, module: &Module, expected: &Expected) -> Made<Option<&'static str>> {
    if build.runner != Runner::Native {
        return Ok(Ok(None));
    }
    if reads_stdin(module) {
        return Ok(Ok(Some(
            "it reads its input, and was given none. Put the input into the program, or give a \
             --run that links it and runs it with its input",
        )));
    }
    let limit = expected.time_limit(&build.runner);
    let optimised = established!(build.build(&module.print()));
    let unoptimised = established!(build.unoptimised().build(&self_contained(module).print()));
    let (mut differs, mut said) = (true, None);
    for _ in 0..REPEATS {
        let run = established!(build.run(&optimised.command, limit));
        if Behaviour::of(&run) != *expected.behaviour() {
            return Ok(Ok(Some("it does so only some of the time")));
        }
        if differs {
            let own = established!(build.run(&unoptimised.command, limit)).stderr;
            differs = own != run.stderr && *said.get_or_insert(own.clone()) == own;
        }
    }
    Ok(Ok(differs.then_some(
        "it prints something else on stderr, for which there is no reference. Print that on stdout",
    )))
}

fn reads_stdin(module: &Module) -> bool {
    let is_reader = |item: &&ir::Item| {
        READERS_OF_STDIN.split(' ').any(|name| item.symbol == global(name))
            || memchr::memmem::find(item.name(), RUSTS_STDIN).is_some()
    };
    module.globals().filter(is_reader).any(|it| module.referrers(it.symbol).next().is_some())
}
