//! Things that many candidates need and that a worker can make once, before it forks.
//!
//! None of them is made from a candidate: only from its target and its functions' CPU attributes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::diagnostic;
use super::library::{Codegen, Library, Machine, Target};
use super::module::{Context, Module};
use crate::{Emit, Pipeline};

/// The function attributes by which targets choose a subtarget.
const SUBTARGET_KEYS: [&str; 6] = [
    "target-cpu",
    "target-features",
    "tune-cpu",
    "min-legal-vector-width",
    "prefer-vector-width",
    "use-soft-float",
];
/// Each warm thing makes every fork a little dearer.
const MOST_WARM: usize = 32;
const MOST_SUBTARGETS_PER_RUN: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Need {
    Machine(Target),
    /// The subtarget of the one empty function in this module text.
    Subtarget(Target, String),
    /// What the backend keeps once it has compiled that text, such as the aliases of registers.
    FirstCompile(Target, String),
    Codegen {
        target: Target,
        emit: Emit,
        verify: bool,
    },
}

#[derive(Default)]
pub(super) struct Warm {
    has_targets: bool,
    machines: HashMap<Target, Machine>,
    codegens: HashMap<(Target, Emit, bool), Codegen>,
    met: HashSet<Need>,
}

impl Warm {
    pub fn has(&self, need: &Need) -> bool {
        self.met.contains(need)
    }

    pub fn has_targets(&self) -> bool {
        self.has_targets
    }

    pub fn is_full(&self) -> bool {
        self.met.len() >= MOST_WARM
    }

    /// Forgets all that was made under other flags.
    pub fn cool(&mut self) {
        *self = Self { has_targets: self.has_targets, ..Self::default() };
    }

    pub fn meet(&mut self, library: &Library, need: &Need) -> Result<(), String> {
        match need {
            Need::Machine(target) => _ = self.machine(library, target)?,
            Need::Codegen { target, emit, verify } => {
                let codegen = self.take_codegen(library, target, *emit, *verify)?;
                self.codegens.insert((target.clone(), *emit, *verify), codegen);
            }
            Need::FirstCompile(target, sample) => {
                let (machine, module) = self.read(library, target, sample)?;
                let codegen = library.schedule(machine, Emit::Assembly, false)?;
                library.generate(&codegen, module);
                library.close(codegen);
            }
            Need::Subtarget(target, sample) => {
                let (machine, module) = self.read(library, target, sample)?;
                // Asking for cost information builds the subtarget, which the machine keeps.
                // `require` is never counted by `-opt-bisect-limit`. LLVM 19 renamed the analysis.
                let require = |name| {
                    let passes = format!("function(require<{name}>)");
                    library.run_passes(module, &passes, Some(machine), &Pipeline::default())
                };
                require("target-ir").or_else(|_| require("targetir"))?;
            }
        }
        self.met.insert(need.clone());
        Ok(())
    }

    fn read(
        &mut self,
        library: &Library,
        target: &Target,
        sample: &str,
    ) -> Result<(Machine, Module), String> {
        let machine = self.machine(library, target)?;
        let context = Context::new(library.api, diagnostic::print);
        let module = Module::parse(library.api, context, sample.as_bytes())?;
        module.set_triple(&target.triple);
        library.use_layout_of(machine, module);
        Ok((machine, module))
    }

    pub fn register_targets(&mut self, library: &Library) {
        if !std::mem::replace(&mut self.has_targets, true) {
            library.api.register_targets_and_passes();
        }
    }

    pub fn machine(&mut self, library: &Library, target: &Target) -> Result<Machine, String> {
        if let Some(&machine) = self.machines.get(target) {
            return Ok(machine);
        }
        let machine = library.machine(target)?;
        self.machines.insert(target.clone(), machine);
        Ok(machine)
    }

    pub fn take_codegen(
        &mut self,
        library: &Library,
        target: &Target,
        emit: Emit,
        verify: bool,
    ) -> Result<Codegen, String> {
        match self.codegens.remove(&(target.clone(), emit, verify)) {
            Some(codegen) => Ok(codegen),
            None => library.schedule(self.machine(library, target)?, emit, verify),
        }
    }
}

/// A module's text for each subtarget that this module's functions will ask for.
pub(super) fn samples(module: Module) -> impl Iterator<Item = String> {
    let bodies = module.functions().filter(|function| function.has_body());
    let kinds: BTreeSet<_> =
        bodies.map(|f| SUBTARGET_KEYS.map(|key| f.attribute(key).map(escape))).collect();
    kinds.into_iter().take(MOST_SUBTARGETS_PER_RUN).map(move |values| {
        let mut sample = "define void @sample()".to_owned();
        for (key, value) in SUBTARGET_KEYS.iter().zip(values) {
            sample.extend(value.map(|value| format!(" \"{key}\"=\"{value}\"")));
        }
        sample.push_str(" {\n  ret void\n}\n");
        // RISC-V and LoongArch build this flag into the subtarget that they cache.
        if let Some(abi) = module.flag("target-abi").map(escape) {
            let _ = writeln!(sample, "!0 = !{{i32 1, !\"target-abi\", !\"{abi}\"}}");
            sample.push_str("!llvm.module.flags = !{!0}\n");
        }
        sample + "\0"
    })
}

fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        if byte.is_ascii_graphic() && !b"\\\"".contains(&byte) {
            text.push(byte.into());
        } else {
            let _ = write!(text, "\\{byte:02X}");
        }
    }
    text
}
