//! What libLLVM does to a candidate, and the opt and llc commands that do the same.

use serde::{Deserialize, Serialize};

use crate::{Command, Invocation, Tool};

/// opt's work, llc's work, or the one and then the other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipeline {
    /// As for opt's `-passes`.
    pub passes: Option<String>,
    pub codegen: Option<Emit>,
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
    /// Of code generation; 2 if `None`, as in llc.
    pub opt_level: Option<u8>,
    pub relocation_model: Option<String>,
    pub code_model: Option<String>,
    pub verify_each: bool,
    pub debug_pass_manager: bool,
    /// Leaves out the verifiers that opt and llc run after their passes.
    pub disable_verify: bool,
    pub llvm_args: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Emit {
    Assembly,
    Object,
}

impl Pipeline {
    /// Reading and printing a module need none.
    pub(crate) fn needs_targets(&self) -> bool {
        self.passes.is_some() || self.codegen.is_some()
    }

    /// Translates a plain opt or llc command. Flags that we do not know become `llvm_args`, and
    /// running the pipeline fails with [`crate::Error::Llvm`] if libLLVM does not know them either.
    pub fn from_command(command: &Command) -> Option<Self> {
        let invocation = Invocation::parse(command);
        let is_llc = invocation.tool == Some(Tool::Llc);
        if !invocation.is_opt_or_llc() || invocation.is_wrapped() || !command.env.is_empty() {
            return None;
        }
        let mut pipeline = Self { codegen: is_llc.then_some(Emit::Assembly), ..Self::default() };
        for argument in invocation.arguments.iter().filter(|it| !it.is_candidate()) {
            let value = || argument.text().map(str::to_owned);
            let is_switch = argument.value().is_none();
            match (argument.name(), is_llc) {
                ("o", _) => _ = argument.value()?,
                ("S" | "f" | "disable-output", false) => {}
                ("mtriple", _) => pipeline.triple = Some(value()?),
                ("mcpu", _) => pipeline.cpu = Some(value().filter(|cpu| cpu != "help")?),
                ("mattr", _) => {
                    let all: Vec<_> = pipeline.features.into_iter().chain([value()?]).collect();
                    pipeline.features = Some(all.join(","));
                }
                ("relocation-model", _) => pipeline.relocation_model = Some(value()?),
                ("code-model", _) => pipeline.code_model = Some(value()?),
                ("disable-verify", _) if is_switch => pipeline.disable_verify = true,
                ("verify-each", false) if is_switch => pipeline.verify_each = true,
                ("debug-pass-manager", false) if is_switch => pipeline.debug_pass_manager = true,
                ("passes", false) => pipeline.set_passes_once(value()?)?,
                ("O", false) => pipeline.set_passes_once(format!("default<O{}>", value()?))?,
                ("O", true) => pipeline.opt_level = Some(value()?.parse().ok()?),
                ("filetype", true) => {
                    pipeline.codegen = Some(match argument.text()? {
                        "asm" => Emit::Assembly,
                        "obj" => Emit::Object,
                        _ => return None,
                    });
                }
                // No name: another file, a response file, or the value of a flag unknown to us.
                ("" | "march" | "run-pass" | "passes" | "x" | "load" | "load-pass-plugin", _) => {
                    return None;
                }
                _ => pipeline.llvm_args.push(argument.joined().into_string().ok()?),
            }
        }
        (is_llc || pipeline.passes.is_some()).then_some(pipeline)
    }

    /// The opt and llc invocations that do the same, in order, without input and output.
    pub fn invocations(&self) -> Vec<Invocation> {
        let halves = [(Tool::Opt, self.opt_args()), (Tool::Llc, self.llc_args())];
        halves.into_iter().filter_map(|(tool, flags)| Some(Invocation::of(tool, flags?))).collect()
    }

    /// The flags of the equivalent opt command, without input and output.
    pub fn opt_args(&self) -> Option<Vec<String>> {
        let mut args = vec![format!("-passes={}", self.passes.as_ref()?)];
        args.extend(self.verify_each.then(|| "-verify-each".to_owned()));
        args.extend(self.debug_pass_manager.then(|| "-debug-pass-manager".to_owned()));
        args.extend(self.shared_args());
        Some(args)
    }

    /// The flags of the equivalent llc command, without input and output.
    pub fn llc_args(&self) -> Option<Vec<String>> {
        let is_object = self.codegen? == Emit::Object;
        let mut args = Vec::from_iter(self.opt_level.map(|level| format!("-O{level}")));
        args.extend(is_object.then(|| "-filetype=obj".to_owned()));
        args.extend(self.shared_args());
        Some(args)
    }

    fn shared_args(&self) -> impl Iterator<Item = String> {
        let valued = [
            ("mtriple", &self.triple),
            ("mcpu", &self.cpu),
            ("mattr", &self.features),
            ("relocation-model", &self.relocation_model),
            ("code-model", &self.code_model),
        ];
        valued
            .into_iter()
            .filter_map(|(name, value)| Some(format!("-{name}={}", value.as_ref()?)))
            .chain(self.disable_verify.then(|| "-disable-verify".to_owned()))
            .chain(self.llvm_args.iter().cloned())
    }

    fn set_passes_once(&mut self, passes: String) -> Option<()> {
        self.passes.replace(passes).is_none().then_some(())
    }
}
