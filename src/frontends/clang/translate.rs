//! From a clang command to one module, and the opt and llc commands that stand for the compile.

use std::path::Path;

use interestingness::{Command, Invocation, Toolchain};
use ir::{Bytes, Module};

use super::units::kept_apart;
use super::{exact_pipeline, list_jobs};
use crate::case::{Context, Translation};
use crate::files::{read, write};
use crate::trouble::{Explain, Result, Trouble};

/// What clang links as it is.
const LINKED_ENDINGS: [&str; 3] = ["o", "a", "so"];

pub fn translate(cx: &Context, driver: &Invocation, has_lines: bool) -> Result<Translation> {
    let lines = (has_lines && !driver.has("g")).then_some("-gline-tables-only");
    let listed = list_jobs(cx, &driver.and(lines))?;
    let (mut jobs, _) = listed.map_err(|it| Trouble::Unable(it.reason().into()))?;
    let folder = cx.new_folder()?;
    jobs.retain(Invocation::makes_code);
    // One module has one target. In HIP and CUDA, a device's job comes first.
    let target = jobs.first().map(Invocation::job_target);
    jobs.retain(|job| Some(job.job_target()) == target);
    let Some(first) = jobs.first() else { bail!("this command compiles no source file") };
    let toolchain = cx.llvm.clone().or_else(|| Toolchain::of_program(first.program()));
    let toolchain = toolchain.context("cannot tell clang's LLVM; name it with --llvm")?;
    let (mut units, mut sources) = (Vec::new(), Vec::new());
    for job in &jobs {
        let path = folder.join("unit.ll");
        let front_end = job.and(["-disable-llvm-passes"]).writing_ir(&path);
        cx.succeed(&front_end.without(&["emit-llvm-uselists"]).command())?;
        let unit = Module::read(read(&path)?)?;
        let source = job.inputs().last().unwrap_or(Path::new("")).display().to_string();
        sources.push((source, unit.definitions().map(|function| function.symbol).collect()));
        units.push(unit);
    }
    let pipelines = match first.has("disable-llvm-passes") {
        true => [Some("verify".into()), None],
        false => [Some(first.usual_pipeline()), exact_pipeline(cx, first)?],
    };
    let is_linked = |argument: &&interestingness::Argument| match argument.name() {
        "" => Path::new(&argument.words()[0])
            .extension()
            .is_some_and(|it| LINKED_ENDINGS.iter().any(|known| it == *known)),
        name => ["l", "L", "Xlinker", "pthread"].contains(&name) || name.starts_with("Wl,"),
    };
    let [llc, _] = first.job_as_llc();
    Ok(Translation {
        module: joined(cx, &units, &toolchain)?,
        opts: pipelines.iter().flatten().map(|passes| first.job_as_opt(passes)).collect(),
        llc,
        libraries: driver
            .arguments
            .iter()
            .filter(is_linked)
            .flat_map(|it| it.words())
            .cloned()
            .collect(),
        toolchain,
        command: driver.clone(),
        compiler: cx.first_line(&driver.asking("--version"))?,
        sources,
    })
}

fn joined(cx: &Context, units: &[Module], toolchain: &Toolchain) -> Result<Bytes> {
    if let [only] = units {
        return Ok(only.print().into());
    }
    let (linker, folder) = (toolchain.tool("llvm-link"), cx.new_folder()?);
    let linker =
        linker.with_context(|| format!("several files need llvm-link, which {toolchain} lacks"))?;
    let output = folder.join("joined.ll");
    let mut command = Command::new([&*linker, "-S".as_ref(), "-o".as_ref(), &output]);
    for (number, text) in kept_apart(units).iter().enumerate() {
        let path = folder.join(format!("unit-{number}.ll"));
        write(&path, text)?;
        command.argv.push(path.into());
    }
    cx.succeed(&command)?;
    Ok(read(&output)?.into())
}
