//! When undefined behaviour in a replay is the program's own, and the cause of what it does.
//!
//! Numbers are replayed exactly, but memory is only modelled. So a fault of memory counts only if
//! the real program's two builds agree once that kind of fault is made harmless.

use std::sync::LazyLock;

use interestingness::Behaviour;
use interpreter::Stop;
use ir::{Cleanup, Module};
use regex::bytes::Regex;

use super::self_contained;
use crate::bugs::wrong_code::build::Build;
use crate::bugs::wrong_code::miscompile::Miscompile;
use crate::bugs::wrong_code::promises::erasures;
use crate::trouble::Result;

/// Words in what the interpreter says, and the promises that the program then breaks.
const BROKEN_PROMISES: [(&str, &str); 4] = [
    ("`noalias`", "noalias"),
    ("tbaa", "!tbaa !tbaa.struct"),
    ("attributes of", "memory readnone readonly writeonly argmemonly"),
    ("!invariant", "!invariant.load !invariant.group"),
];

pub struct Suspicion {
    pub stop: Stop,
    pub fault: Fault,
}

/// The least sure comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// It may well be the replay's.
    Unsure,
    Uninitialised,
    /// One of these attributes or kinds of metadata is false.
    Breaks(&'static str),
    Arithmetic,
}

impl Fault {
    /// Of a stop in the program's own code. A pointer that a stub `hands_back` has lost its origin.
    pub fn of(stop: &Stop, hands_back: bool) -> Self {
        match BROKEN_PROMISES.iter().find(|(words, _)| stop.what.contains(words)) {
            Some((_, "noalias")) if hands_back => Self::Unsure,
            Some((_, kinds)) => Self::Breaks(kinds),
            None if stop.what.contains("uninitialised") => Self::Uninitialised,
            None => Self::Unsure,
        }
    }
}

impl Miscompile {
    pub fn is_caused_by(&self, fault: Fault) -> Result<bool> {
        let module = Module::read(self.module.clone())?;
        let harmless = match fault {
            Fault::Unsure => return Ok(false),
            Fault::Arithmetic => return Ok(true),
            Fault::Uninitialised => Module::read(initialised(&module))?,
            Fault::Breaks(kinds) => module.apply(&erasures(&module, kinds), Cleanup::Minimal),
        };
        let behaviour = |build: &Build, module: &Module| -> Result<_> {
            let Ok(program) = build.build(&module.print())? else { return Ok(None) };
            let run = build.run(&program.command, self.expected.time_limit(&build.runner))?;
            Ok(run.ok().filter(|it| it.ending.is_own()).map(|it| Behaviour::of(&it)))
        };
        let unoptimised = behaviour(&self.build.unoptimised(), &self_contained(&harmless))?;
        Ok(unoptimised.is_some() && unoptimised == behaviour(&self.build, &harmless)?)
    }
}

/// With each local variable zero from the start of its function.
fn initialised(module: &Module) -> Vec<u8> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let alloca = r"(?m)^ +(%[\w.]+) = alloca ([^,\n]+|<?\{.*\}>?), (align \d+).*$";
        [r"(?m)^ +(tail )?call void @llvm\.lifetime\..*\n", alloca]
            .map(|it| Regex::new(it).expect("the pattern is valid"))
    });
    let ([lifetime, alloca], text) = (&*PATTERNS, module.print());
    let pointer = if module.dialect.opaque_pointers { "ptr" } else { "${2}*" };
    let zeroed = format!("${{0}}\n  store ${{2}} zeroinitializer, {pointer} ${{1}}, ${{3}}");
    alloca.replace_all(&lifetime.replace_all(&text, &b""[..]), zeroed.as_bytes()).into_owned()
}
