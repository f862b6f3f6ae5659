//! Wrong code in one function or kernel, for which we find the input ourselves.
//!
//! A `compiler` is one opt or llc. Its output is interpreted, or run by `native`, and `compiled`
//! compares that with the function. `survey` searches all functions, and `proof` makes sure of what
//! it finds. Every later step looks for the same fault again `near` that input.

mod blame;
mod bug;
mod check;
mod compiled;
mod compiler;
mod evidence;
mod good_llvm;
mod instrumented;
mod judge;
mod native;
mod near;
mod proof;
mod recipe;
mod survey;

use std::collections::HashSet;
use std::sync::Arc;

use interestingness::{Invocation, Test, Toolchain, demangle, triple_of};
use interpreter::function::{Input, entries, exposed};
use ir::{ItemKind, Module, Symbol};

use super::build::{Made, Unbuilt, stages_of};
use super::callees::with_unknown_callees;
use super::code::{plain_name, text};
use crate::case::{Context, Established, Found, Translation};
use crate::report::Phase;
use crate::trouble::{Explain, Result};
pub use bug::WrongFunction;
pub use check::of_any_build;
use compiled::Compiled;
use compiler::Compiler;
pub use native::Signature;
use proof::Refuted;
use survey::{Survey, Target, Unseen};

const GPUS: [&str; 2] = ["amdg", "nvptx"];

/// The compile under suspicion.
pub struct Question<'a> {
    pub cx: &'a Context,
    pub toolchain: &'a Toolchain,
    /// Each opt is given the module, and llc what the last of them makes. The test says whether to
    /// run the flags as a program or in libLLVM.
    pub stages: Vec<(Test, Invocation)>,
    /// What `--function` names.
    pub function: Option<&'a str>,
    /// Inputs that showed a bug in another build.
    pub near: &'a [Input],
    pub cancel: Option<&'a interestingness::Cancel>,
}

impl<'a> Question<'a> {
    pub fn of(
        cx: &'a Context,
        test: &Test,
        toolchain: &'a Toolchain,
        function: Option<&'a str>,
    ) -> Result<Self> {
        let stages: Vec<_> = stages_of(test).into_iter().map(|it| (test.clone(), it)).collect();
        ensure!(
            !stages.is_empty(),
            "--wrong-code needs an opt or llc command, --passes or --codegen"
        );
        Ok(Self { cx, toolchain, stages, function, near: &[], cancel: None })
    }

    pub fn ask(&self, module: &Module) -> Established<Refuted> {
        let wanted = self.function.map(|name| named(module, name)).transpose()?;
        let mut survey = Survey { cx: self.cx, targets: Vec::new(), near: self.near };
        let (mut optimised, mut unseen, mut setback) = (None::<Arc<Compiled>>, None, None);
        for (test, flags) in &self.stages {
            let is_opt = flags.tool == Some(interestingness::Tool::Opt);
            let input = optimised.as_ref().and_then(|it| it.ir()).filter(|_| !is_opt);
            let (whole, rest) = match self.compiled((test, flags), input.unwrap_or(module), wanted)
            {
                Ok(Ok(compiled)) => compiled,
                // clang's exact pipeline may hold passes that only clang knows.
                Ok(Err(Unbuilt::Fails { .. })) if is_opt && optimised.is_some() => continue,
                // What is wrong with opt's output is still worth knowing.
                failed if optimised.is_some() => {
                    setback = Some(failed.map(|it| it.map(drop)));
                    continue;
                }
                Ok(Err(unbuilt)) => return Ok(Err(unbuilt.answer("the module"))),
                Err(trouble) => return Err(trouble),
            };
            if is_opt && optimised.as_ref().is_some_and(|it| is_alike(it, &whole)) {
                continue;
            }
            survey.targets.extend(targets(&whole, rest.as_ref(), wanted));
            match is_opt {
                true => optimised = Some(whole),
                false => unseen = unseen_by(&whole, flags),
            }
        }
        if let Some(refuted) = survey.run()? {
            return Ok(Ok(refuted));
        }
        if let Some(Err(unbuilt)) = setback.transpose()? {
            return Ok(Err(unbuilt.answer("what opt makes")));
        }
        Ok(Err(survey.answer(unseen)))
    }

    /// The module as it is, and with its internal functions exposed if that reaches more of them.
    fn compiled(
        &self,
        stage: (&Test, &Invocation),
        module: &Module,
        wanted: Option<Symbol>,
    ) -> Made<(Arc<Compiled>, Option<Arc<Compiled>>)> {
        let (mut compiler, text) =
            established!(Compiler::new(self.cx, stage, self.toolchain, module));
        compiler.build.cancel = self.cancel.cloned();
        let module = Module::read(text)?;
        let compile = |module: Module| -> Made<_> {
            Ok(Compiled::new(&compiler, Module::read(module.print())?.into())?.map(Arc::new))
        };
        if compiler.native.is_some() {
            // The driver has to reach every function and variable, and stand in for the library.
            let module = exposed(&module).unwrap_or(module);
            let is_kept = |name: &str| native::is_known_to_backends(name);
            let whole = compile(with_unknown_callees(&module, &is_kept))?;
            return Ok(whole.map(|it| (it, None)));
        }
        let open = exposed(&module);
        let whole = established!(compile(module));
        let (reached, stateful) = (comparable(&whole), with_own_state(&whole.module));
        let is_unreached = |it: &Symbol| {
            (!reached.contains(it) || stateful.contains(it)) && wanted.is_none_or(|own| own == *it)
        };
        let open = open.filter(|it| entries(it).iter().any(is_unreached));
        Ok(Ok((whole, open.map(compile).transpose()?.and_then(Result::<_, Unbuilt>::ok))))
    }
}

/// The bug in the IR of a compile.
pub fn in_source(
    translation: &Translation,
    function: Option<&str>,
    cx: &Context,
) -> Established<Found> {
    let Translation { module, opts, llc, toolchain, command, sources, .. } = translation;
    let stage = |flags: &Invocation| -> Result<_> {
        let test = Test::on_toolchain(&flags.on_candidate("output"), toolchain);
        let test = test.with_context(|| format!("{toolchain} has no {}", flags.plain_name()))?;
        Ok((test.clone(), test.invocation().unwrap_or(flags.clone())))
    };
    let stages = opts.iter().chain([llc]).map(stage).collect::<Result<_>>()?;
    let question = Question { cx, toolchain, stages, function, near: &[], cancel: None };
    let refuted = established!(question.ask(&Module::read(module.clone())?));
    let phase = if refuted.compiled.compiler.is_opt() { Phase::Optimiser } else { Phase::Backend };
    let origin = translation.origin(command.lossy_words(), phase, &refuted.failure());
    let found = Found::new(WrongFunction::found(refuted, None), Some(origin));
    Ok(Ok(Found { sources: sources.clone(), ..found }))
}

/// The functions that can be called on both sides. opt drops an inline function that nothing calls.
fn comparable(compiled: &Compiled) -> HashSet<Symbol> {
    let is_left = |function: &Symbol| {
        let after = compiled.ir().map(|it| it.item(*function));
        after.is_none_or(|it| it.is_some_and(|it| it.kind == ItemKind::Definition))
    };
    entries(&compiled.module).into_iter().filter(is_left).collect()
}

fn targets(
    whole: &Arc<Compiled>,
    rest: Option<&Arc<Compiled>>,
    only: Option<Symbol>,
) -> Vec<Target> {
    let (reached, more) = (comparable(whole), rest.map(|it| comparable(it)).unwrap_or_default());
    // Such a function has its code elsewhere.
    let is_own = |it: &&ir::Function| it.header.part("available_externally").is_none();
    let functions = whole.module.definitions().filter(is_own).map(|it| it.symbol);
    let stateful = with_own_state(&whole.module);
    let targets = |function| {
        let rest = rest.filter(|_| more.contains(&function));
        let first = rest.filter(|_| !reached.contains(&function)).unwrap_or(whole);
        let second = rest.filter(|_| reached.contains(&function) && stateful.contains(&function));
        [first].into_iter().chain(second).map(move |it| Target::new(it, function))
    };
    functions.filter(|it| only.is_none_or(|only| only == *it)).flat_map(targets).collect()
}

/// The functions that use an internal variable. Until it is exposed, it has only its first value.
fn with_own_state(module: &Module) -> HashSet<Symbol> {
    let is_own = |it: &&ir::Item| {
        let variable = it.statement();
        variable.keyword() == b"global"
            && ["internal", "private"].iter().any(|linkage| variable.part(linkage).is_some())
    };
    let own = Vec::from_iter(module.items_of(ItemKind::Variable).filter(is_own));
    let users = module.items_of(ItemKind::Definition);
    users.filter(|it| own.iter().any(|own| it.mentions(own.symbol))).map(|it| it.symbol).collect()
}

fn is_alike(one: &Compiled, other: &Compiled) -> bool {
    let [one, other] = [one, other].map(|it| super::wrong_output::plain(&it.output));
    one == other
}

fn unseen_by(llc: &Compiled, asked: &Invocation) -> Option<Unseen> {
    llc.ir()?;
    let source = llc.module.print();
    let triple = triple_of(&source).unwrap_or_default();
    let is_expected = GPUS.iter().any(|it| triple.starts_with(it))
        || asked.has("stop-before")
        || asked.has("stop-after");
    let sentence = match is_expected {
        true => {
            "That covers llc's IR passes, and not instruction selection or what follows it".into()
        }
        false => format!(
            "That covers only llc's IR passes, since we cannot run code for {triple}. Give a program \
             with a main, and a --run that can"
        ),
    };
    Some(Unseen { sentence, is_expected })
}

/// By its symbol, or by its name in the source.
fn named(module: &Module, name: &str) -> Result<Symbol> {
    let (name, all) = (name.trim_start_matches('@'), || module.items_of(ItemKind::Definition));
    if let Some(exact) = all().find(|it| plain_name(it) == name) {
        return Ok(exact.symbol);
    }
    let is_meant = |it: &&ir::Item| {
        let demangled = demangle(&plain_name(it));
        demangled == name || demangled.split('(').next() == Some(name)
    };
    let meant: Vec<_> = all().filter(is_meant).collect();
    let names: Vec<_> = meant.iter().map(|it| text(it.name())).collect();
    ensure!(meant.len() < 2, "--function {name} may mean any of {}; give one", names.join(", "));
    let only = meant.first().map(|it| it.symbol);
    only.with_context(|| format!("the module defines no function {name}; check --function"))
}
