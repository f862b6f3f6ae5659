//! Whether a program's two builds agree once one kind of its own faults is made harmless.

use std::sync::LazyLock;

use interestingness::Behaviour;
use ir::{Cleanup, Module};
use regex::bytes::Regex;

use super::build::Build;
use super::miscompile::Miscompile;
use super::promises::erasures;
use super::replay::{Fault, self_contained};
use crate::trouble::Result;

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
