//! The commands of a report that show a function's fault with stock tools.
//!
//! A wrong value is shown by running the code under a driver. Poison, undefined behaviour and a
//! kernel cannot be run, and for those the compiler's output is compared with one that is wrong.

use interestingness::{Invocation, Test, Tool, quote, triple_of};
use interpreter::function::{MismatchKind, replay};

use super::compiled::{Compiled, Outcome};
use super::compiler::Compiler;
use super::native::{Machine, Runner, driver_flags};
use super::proof::Refuted;
use crate::bugs::wrong_code::build::Made;
use crate::bugs::wrong_code::code::text;
use crate::bugs::wrong_code::recipe::{Stage, Steps};
use crate::bugs::wrong_code::wrong_output::{self, Shows};
use crate::case::Publishing;
use crate::report::{LIT_FILE, LIT_FOLDER, Lengths, LitTest, OWN_FOLDER, Script, Shell, lit_word};
use crate::trouble::Result;

const DRIVER: &str = "driver.ll";
const SECONDS: u32 = 20;

pub struct Demonstration {
    run: Option<NativeRun>,
    /// What a backend makes, for the reader.
    pub assembly: Option<String>,
}

struct NativeRun {
    llc: Compiler,
    driver: String,
    emulator_flags: Vec<String>,
}

impl Demonstration {
    pub fn of(refuted: &Refuted) -> Result<Self> {
        let Compiled { compiler, module, .. } = &*refuted.compiled;
        if compiler.native.is_none() {
            return Ok(Self { run: NativeRun::after_opt(refuted)?.ok().flatten(), assembly: None });
        }
        let printing = compiler.running(compiler.test(), &compiler.flags().without(&["filetype"]));
        let printed = printing.map(|it| it.compile(&module.print())).transpose()?;
        let assembly = printed.and_then(Result::ok).map(|it| instructions(&text(&it)));
        Ok(Self { assembly, ..Self::unrun(refuted) })
    }

    /// What can be had with no run.
    pub fn unrun(refuted: &Refuted) -> Self {
        let Compiled { compiler, output, .. } = &*refuted.compiled;
        Self { run: NativeRun::new(refuted, compiler, output), assembly: None }
    }

    pub fn shows(&self, refuted: &Refuted, publishing: &Publishing) -> Shows {
        let build = &refuted.compiled.compiler.build;
        let steps = Steps { major: build.toolchain.major(), scrubber: publishing.scrubber };
        match &self.run {
            Some(run) => run.shows(refuted, &steps, publishing.name),
            None => {
                let own = refuted.compiled.printed_ir().unwrap_or_default();
                wrong_output::shows(&build.stages()[0], &own, &steps, publishing)
            }
        }
    }

    /// The machine on which run.sh runs the code, if it does.
    pub fn runner(&self) -> Option<&Runner> {
        self.run.as_ref()?.llc.native.as_deref()
    }
}

impl NativeRun {
    fn new(refuted: &Refuted, llc: &Compiler, object: &[u8]) -> Option<Self> {
        let (runner, module, input) =
            (llc.native.as_ref()?, &refuted.compiled.module, &refuted.example.input);
        let expected = replay(module, refuted.function, input).ok()?;
        let driver = runner.driver_for((module, object), refuted.function, (input, &expected))?;
        let flags = runner.tools.emulator_flags(&module.print(), object)?;
        let emulator_flags = flags.iter().map(|it| it.to_string_lossy().into()).collect();
        Some(Self { llc: llc.clone(), driver, emulator_flags })
    }

    /// If unoptimised code of opt's input behaves, and that of its output does not.
    fn after_opt(refuted: &Refuted) -> Made<Option<Self>> {
        let Compiled { compiler: opt, module, output, .. } = &*refuted.compiled;
        let is_seen =
            matches!(refuted.example.mismatch.kind, MismatchKind::Value | MismatchKind::Calls);
        let source = module.print();
        let flags = Invocation::of(Tool::Llc, ["-filetype=obj"]).and(opt.flags().target_flags());
        let flags = driver_flags(&flags, &source).on_candidate("output");
        let test = Test::on_toolchain(&flags, &opt.build.toolchain);
        let llc = test.and_then(|it| opt.running(&it, &it.invocation()?));
        let machine = Machine::of(triple_of(&source)).filter(|_| opt.is_opt() && is_seen);
        // The report can do without an emulator.
        let llc = match llc.zip(machine).map(|(llc, machine)| llc.run_on(machine)) {
            Some(Ok(llc)) => llc,
            Some(Err(trouble)) if !trouble.is_of_request() => return Err(trouble),
            _ => return Ok(Ok(None)),
        };
        let mut refuted = refuted.clone();
        refuted.example.input.is_native = true;
        let object = established!(llc.compile(output));
        let wrong = established!(Compiled::with_output(&llc, module.clone(), object));
        let right = established!(Compiled::new(&llc, module.clone()));
        let [right_run, wrong_run] =
            [&right, &wrong].map(|it| it.check(refuted.function, &refuted.example.input));
        let tells = matches!((right_run?, wrong_run?), (Outcome::Right, Outcome::Wrong(_)));
        Ok(Ok(Self::new(&refuted, &llc, &wrong.output).filter(|_| tells)))
    }

    fn shows(&self, refuted: &Refuted, steps: &Steps, name: &str) -> Shows {
        let Compiled { compiler, module, .. } = &*refuted.compiled;
        let opt = compiler.build.stages().into_iter().filter(|_| compiler.is_opt());
        let stages: Vec<Stage> = opt.chain(self.llc.build.stages()).collect();
        let (llc, flags, object) = &stages[stages.len() - 1];
        let own = [(*llc, driver_flags(flags, &module.print()), "driver.o")];
        let tools = &self.llc.native.as_ref().expect("the driver was made for it").tools;
        let (linker, link_flags) = tools.machine.link_command();
        let link = quote(&[&["_", object, "driver.o", "-o", "program"], link_flags].concat());
        let (link, emulator) = (&link["_ ".len()..], tools.machine.emulator_name());
        let words = self.emulator_flags.iter().map(|it| crate::report::literal(it) + " ");
        let run = words.collect::<String>() + "./program >/dev/null";
        let typed_run = emulator.as_ref().map_or(run.clone(), |it| format!("{it} {run}"));
        let last_steps = [format!("{linker} {link}"), typed_run];

        let shell = Shell { scrubber: steps.scrubber };
        let found = |variable: &str, path: &std::path::Path, plain: &str| {
            let path = shell.word(&path.to_string_lossy());
            format!("{variable}=$(first_of {path} {plain}) || exit 2\n")
        };
        let mut set_up =
            format!("{OWN_FOLDER}cp {name} {DRIVER} \"$work\" && cd \"$work\" || exit 2\n");
        set_up += &(steps.script(&stages, name) + &steps.script(&own, DRIVER));
        set_up +=
            &format!("\n{}\"$linker\" {link} || exit 2\n", found("linker", &tools.linker, linker));
        let emulated = tools.emulator.as_ref().zip(emulator.as_ref());
        set_up.extend(emulated.map(|(path, plain)| found("emulator", path, plain)));
        let emulated = emulated.map_or("", |_| "\"$emulator\" ");
        let check = format!(
            "timeout -k 1 {SECONDS} ${{RUN_UNDER:+\"$RUN_UNDER\"}} {emulated}{run}\n\
             case $? in\n  \
               0) return 1 ;;\n  \
               2 | 126 | 127 | 132 | 159 | 255) echo \"run.sh: the code cannot be run here\" >&2; exit 2 ;;\n\
             esac\n\
             echo \"run.sh: the function does not do what {DRIVER} expects\" >&2"
        );

        let mut runs = vec!["rm -rf %t && mkdir %t && cd %t".to_owned()];
        runs.extend(steps.lit(&stages, LIT_FILE));
        runs.extend(steps.lit(&own, &format!("{LIT_FOLDER}{DRIVER}")));
        let escaped = |line: &String| {
            let words = shlex::split(line.trim_end_matches(" >/dev/null")).unwrap_or_default();
            words.iter().map(|it| lit_word(it)).collect::<Vec<_>>().join(" ")
        };
        runs.extend(last_steps.iter().map(escaped));
        let mut typed = [steps.typed(&stages, name), steps.typed(&own, DRIVER)].concat();
        typed.extend(last_steps.iter().map(|it| steps.scrubber.text(it)));
        let driver = format!("{}\n{}", driver_comment(refuted), self.driver);
        Shows {
            steps: typed,
            script: Script { set_up, check },
            lit: LitTest { runs, checks: Vec::new() },
            files: vec![(DRIVER.into(), steps.scrubber.module(driver.as_bytes(), Lengths::Kept))],
        }
    }
}

fn driver_comment(refuted: &Refuted) -> String {
    let shown = refuted.shown();
    let lines = [format!("Calls @{} with:", shown.function)].into_iter();
    let lines = lines.chain(shown.arguments.iter().map(|it| format!("  {it}"))).chain([
        format!("For {}, it expects {}.", shown.place, shown.expected),
        "It exits 1 if the function does anything that it should not.".into(),
    ]);
    lines.map(|it| format!("; {}\n", it.replace(char::is_control, " "))).collect()
}

/// Without directives and comments.
fn instructions(assembly: &str) -> String {
    let is_code = |line: &&str| {
        let word = line.split_whitespace().next().unwrap_or("#");
        let is_local_label = word.starts_with(".LBB");
        is_local_label || !word.starts_with(['.', '#', '/', '@', ';'])
    };
    assembly.lines().filter(is_code).collect::<Vec<_>>().join("\n")
}
