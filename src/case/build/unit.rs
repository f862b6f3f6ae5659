//! One compile that went into the program: a source file of clang's, or a crate.

use std::path::{Path, PathBuf};

use interestingness::{Argument, Command, Exec, Invocation, Tool};

const BITCODE_CRATE: &str = "Clinker-plugin-lto";
const NO_PASSES: &str = "-opt-bisect-limit=0";
/// The flags of clang that write a file where the build wants it.
const CLANG_OUTPUTS: &str = "o c MD MMD MP MF MT MQ MJ save-temps serialize-diagnostics \
    ftime-trace fproc-stat-report save-stats foptimization-record-file fmodule-output coverage ftest-coverage";
const RUSTC_OUTPUTS: [&str; 8] =
    ["o", "out-dir", "emit", "json", "error-format", "Ccodegen-units", "Cincremental", "Clto"];

#[derive(Clone)]
pub struct Unit {
    /// As the build wrote it.
    pub typed: Vec<String>,
    pub source: PathBuf,
    /// Compiles `source` alone, and names no output.
    pub compile: Invocation,
    /// rustc has merged the crates that it depends on into its objects, as `-Clto` asks.
    pub merges_crates: bool,
}

impl Unit {
    /// The unit that a finished clang has compiled, and the object file that it wrote.
    pub fn of_clang(exec: &Exec) -> Option<(Self, PathBuf)> {
        let read = |exec: &Exec| Some(Invocation::read_as(exec.tool()?, &exec.command()));
        // The driver does a lone compile itself, and starts a job for each of several.
        let driver = read(exec.lineage().find(|it| it.tool() == Some(Tool::Clang))?)?;
        let own =
            read(exec).filter(|it| it.has("c") || it.makes_code() && it.tool == Some(Tool::Cc1))?;
        let source = own.inputs().last()?.to_owned();
        let beside = Path::new(source.file_name()?).with_extension("o");
        let object = exec.cwd.join(own.output().unwrap_or(&beside));
        let is_output = |name: &str| {
            CLANG_OUTPUTS.split_whitespace().any(|it| it == name)
                || ["Wp,-M", "Wa,-a", "MF", "MJ"].iter().any(|it| name.starts_with(it))
        };
        let mut compile = driver.retaining(|name| !name.is_empty() && !is_output(name));
        compile = compile.and(["-c", "-w", "-Qunused-arguments"]);
        compile.arguments.push(Argument::file(&source));
        let is_assembly = source.extension().is_some_and(|it| it.eq_ignore_ascii_case("s"));
        (!is_assembly).then(|| {
            (Self { typed: typed(&driver, exec), source, compile, merges_crates: false }, object)
        })
    }

    /// The crate that a rustc compiles, and where a library of it would be.
    pub fn of_rustc(exec: &Exec) -> Option<(Self, Vec<PathBuf>)> {
        let rustc = Invocation::read_as(Tool::Rustc, &exec.command());
        let source = rustc.inputs().next()?.to_owned();
        let stem = source.file_stem()?.to_string_lossy().replace('-', "_");
        let name = rustc.value("crate-name").unwrap_or(&stem);
        let (folder, extra) = (rustc.value("out-dir"), rustc.value("Cextra-filename"));
        let library = |ending: &str| {
            let file = format!("lib{name}{}.{ending}", extra.unwrap_or_default());
            exec.cwd
                .join(rustc.output().map_or(Path::new(folder.unwrap_or("")).join(file), Into::into))
        };
        let libraries = ["rlib", "a"].map(library).into();
        let compile = rustc
            .without(&RUSTC_OUTPUTS)
            .and(["--crate-name", name].into_iter().filter(|_| !rustc.has("crate-name")));
        let is_library = rustc.values("crate-type").any(|it| it.ends_with("rlib") || it == "lib");
        let is_lto =
            rustc.value("Clto").is_some_and(|it| !["off", "no", "n", "false"].contains(&it));
        let merges_crates = is_lto && !is_library;
        Some((Self { typed: typed(&rustc, exec), source, compile, merges_crates }, libraries))
    }

    pub fn is_rust(&self) -> bool {
        self.compile.tool == Some(Tool::Rustc)
    }

    pub fn is_optimised(&self) -> bool {
        self.compile.opt_level() != "0"
    }

    /// make removes a source that it has generated on the way.
    pub fn has_source(&self) -> bool {
        self.compile.folder().join(&self.source).is_file()
    }

    /// The pipeline that the linker runs on its object, if that is bitcode.
    pub fn lto(&self) -> Option<&'static str> {
        if self.is_rust() {
            return self.compile.has(BITCODE_CRATE).then_some("thinlto");
        }
        let flag =
            self.compile.arguments.iter().rfind(|it| ["flto", "fno-lto"].contains(&it.name()));
        let flag = flag.filter(|it| it.name() == "flto")?;
        Some(if flag.text() == Some("thin") { "thinlto" } else { "lto" })
    }

    /// From the caller's folder, if it lies beneath that.
    pub fn name(&self) -> String {
        let path = self.compile.folder().join(&self.source);
        relative(&path.canonicalize().unwrap_or(path)).display().to_string()
    }

    /// The flags that keep the front end as it is, and turn off every optional pass.
    pub fn unoptimising(&self) -> Vec<String> {
        self.compile.spell_llvm_flag(NO_PASSES)
    }

    /// Compiles it to one native object file, with these flags added.
    pub fn command(&self, flags: &[String], object: &Path) -> Command {
        let whole: &[&str] = match self.is_rust() {
            true => &["--emit=obj", "-Ccodegen-units=1"],
            false => &["-fno-lto", "-fno-whole-program-vtables"],
        };
        self.compile
            .without(&[BITCODE_CRATE])
            .and(whole)
            .and(flags)
            .and(["-o".as_ref(), object])
            .command()
    }
}

pub fn relative(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

/// With the program under the name by which the build called it.
fn typed(compiler: &Invocation, exec: &Exec) -> Vec<String> {
    let called =
        exec.lineage().find(|it| it.tool() == compiler.tool).and_then(|it| it.argv.first());
    called.map_or(compiler.clone(), |name| compiler.with_program(name)).lossy_words()
}
