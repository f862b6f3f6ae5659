//! One `clang -cc1` command, and the opt and llc flags that stand for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use interestingness::{Command, PLACEHOLDER};

/// Flags whose value may begin with a dash.
const TAKE_ANYTHING: [&str; 6] =
    ["-mllvm", "-target-feature", "-aux-target-feature", "-o", "-D", "-U"];
const ACTIONS: [&str; 5] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc", "-emit-codegen-only"];
/// Flags that write beside the output, or read what a program other than clang makes.
const SIDE_FILES: [&str; 14] = [
    "-dependency-file",
    "-header-include-file",
    "-serialize-diagnostic-file",
    "-split-dwarf-output",
    "-opt-record-file",
    "-stack-usage-file",
    "-coverage-notes-file",
    "-stats-file",
    "-ftime-trace",
    "-fmodule-output",
    "-fthin-link-bitcode",
    "-fcuda-include-gpubinary",
    "-fembed-offload-object",
    "-fcolor-diagnostics",
];
/// How the flags begin that have done their work once there is IR.
const FRONT_END: [&str; 15] = [
    "-I",
    "-D",
    "-U",
    "-MT",
    "-include",
    "-internal-",
    "-isystem",
    "-iquote",
    "-isysroot",
    "-resource-dir",
    "-main-file-name",
    "-mlink-",
    "-std",
    "-fdebug-compilation-dir",
    "-fcoverage-compilation-dir",
];
/// cc1 flags, and llc's for the same.
const BACKEND_FLAGS: [(&str, &str); 10] = [
    ("-mrelocation-model", "-relocation-model"),
    ("-mcmodel", "-code-model"),
    ("-target-cpu", "-mcpu"),
    ("-target-feature", "-mattr"),
    ("-target-abi", "-target-abi"),
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-femulated-tls", "-emulated-tls"),
    ("-exception-model", "-exception-model"),
    ("-split-dwarf-file", "-split-dwarf-file"),
];

#[derive(Clone, Debug)]
pub struct Job {
    pub program: PathBuf,
    pub cwd: Option<PathBuf>,
    /// Each flag with the words that follow it. The source follows `-x LANGUAGE`.
    pub flags: Vec<Vec<String>>,
}

impl Job {
    /// `None` unless `words` are a `-cc1` command.
    pub fn new(words: &[String]) -> Option<Self> {
        let [program, mode, rest @ ..] = words else { return None };
        let mut flags: Vec<Vec<String>> = Vec::new();
        for word in rest {
            match flags.last_mut() {
                Some(last)
                    if !word.starts_with('-')
                        || last.len() == 1 && TAKE_ANYTHING.contains(&last[0].as_str()) =>
                {
                    last.push(word.clone());
                }
                _ => flags.push(vec![word.clone()]),
            }
        }
        (mode == "-cc1").then(|| Self { program: program.into(), cwd: None, flags })
    }

    /// The `-cc1` commands in the output of `clang -###`, or in a crash script.
    pub fn all_in(text: &str) -> Vec<Self> {
        let commands = text.lines().filter(|line| line.trim_start().starts_with('"'));
        commands.filter_map(|line| Self::new(&shlex::split(line)?)).collect()
    }

    pub fn command(&self) -> Command {
        let start = [self.program.clone().into_os_string(), "-cc1".into()];
        let flags = self.flags.iter().flatten().map(OsString::from);
        Command { cwd: self.cwd.clone(), ..Command::new(start.into_iter().chain(flags)) }
    }

    pub fn value(&self, wanted: &str) -> Option<&str> {
        self.flags.iter().rev().filter(|flag| name(flag) == wanted).find_map(|flag| value(flag))
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.flags.iter().any(|flag| name(flag) == wanted)
    }

    /// Whether it goes on from the front end to LLVM.
    pub fn makes_code(&self) -> bool {
        ACTIONS.iter().any(|action| self.has(action))
    }

    /// Such as `amdgcn-amd-amdhsa gfx90a`.
    pub fn target(&self) -> String {
        let parts = [self.value("-triple"), self.value("-target-cpu")];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub fn with(&self, words: &[&str]) -> Self {
        let mut job = self.clone();
        job.flags.push(words.iter().map(|&word| word.to_owned()).collect());
        job
    }

    /// A source that happens to follow one of these flags stays.
    pub fn without(&self, names: &[&str]) -> Self {
        let keep = |flag: &Vec<String>| {
            if !names.contains(&name(flag)) {
                return Some(flag.clone());
            }
            let is_switch = ACTIONS.contains(&name(flag)) || flag[0].starts_with("-disable-");
            let own = if is_switch || flag[0].contains('=') { 1 } else { 2 };
            flag.get(own..).filter(|rest| !rest.is_empty()).map(<[String]>::to_vec)
        };
        Self { flags: self.flags.iter().filter_map(keep).collect(), ..self.clone() }
    }

    /// Writes `output` and nothing else.
    pub fn writing(&self, output: &Path) -> Self {
        self.without(&SIDE_FILES).without(&["-o"]).with(&["-o", &output.to_string_lossy()])
    }

    /// Stops before the backend, and writes text with the order of uses that some bugs depend on.
    pub fn writing_ir(&self, output: &Path) -> Self {
        self.writing(output).without(&ACTIONS).with(&["-emit-llvm"]).with(&["-emit-llvm-uselists"])
    }

    /// The same job with a candidate module in place of the source.
    pub fn reading_ir(&self) -> Self {
        let mut job = self.writing(Path::new("/dev/null"));
        job.flags.retain(|flag| {
            flag[0].starts_with('-')
                && flag[0] != "-x"
                && !FRONT_END.iter().any(|start| flag[0].starts_with(start))
        });
        job.with(&["-x", "ir", PLACEHOLDER])
    }

    /// `0` to `3`, `s` or `z`.
    fn level(&self) -> &str {
        match self.flags.iter().rev().find_map(|flag| flag[0].strip_prefix("-O")) {
            None => "0",
            Some("" | "g") => "1",
            Some(level @ ("0" | "1" | "2" | "s" | "z")) => level,
            Some(_) => "3",
        }
    }

    pub fn usual_pipeline(&self) -> String {
        let kind = match self.value("-flto") {
            Some("thin") => "thinlto-pre-link",
            _ if self.has("-flto") => "lto-pre-link",
            _ => "default",
        };
        format!("{kind}<O{}>", self.level())
    }

    pub fn opt_flags(&self, passes: &str) -> Vec<String> {
        let mut flags = self.translated(&[("-fpass-plugin", "-load-pass-plugin")]);
        flags.push(format!("-passes={passes}"));
        flags.extend(self.llvm_flags());
        flags
    }

    /// The plain command first, since the IR names its own CPU and features, and then the whole.
    pub fn llc_flags(&self) -> [Vec<String>; 2] {
        let level = if ["s", "z"].contains(&self.level()) { "2" } else { self.level() };
        let mut common = vec![format!("-O{level}")];
        common.extend(self.has("-emit-obj").then(|| "-filetype=obj".to_owned()));
        common.extend(self.llvm_flags());
        [&BACKEND_FLAGS[..4], &BACKEND_FLAGS]
            .map(|table| [common.clone(), self.translated(table)].concat())
    }

    fn llvm_flags(&self) -> impl Iterator<Item = String> {
        self.flags.iter().filter(|flag| flag[0] == "-mllvm").filter_map(|flag| flag.get(1).cloned())
    }

    fn translated(&self, table: &[(&str, &str)]) -> Vec<String> {
        let translate = |flag: &Vec<String>| {
            let (_, theirs) = table.iter().find(|(ours, _)| *ours == name(flag))?;
            Some(value(flag).map_or((*theirs).to_owned(), |value| format!("{theirs}={value}")))
        };
        self.flags.iter().filter_map(translate).collect()
    }
}

fn name(flag: &[String]) -> &str {
    flag[0].split_once('=').map_or(&flag[0], |(name, _)| name)
}

fn value(flag: &[String]) -> Option<&str> {
    flag[0].split_once('=').map(|(_, value)| value).or(flag.get(1).map(String::as_str))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = r#"clang version 22
 "/bin/clang" "-cc1" "-triple" "amdgcn" "-Os" "-emit-obj" "-mrelocation-model" "pic" "-target-cpu" "gfx90a" "-target-feature" "-xnack" "-ffunction-sections" "-mllvm" "-global-isel" "-D" "A=\"\$x\"" "-dependency-file" "k.d" "-o" "k.o" "-x" "hip" "my k.hip"
 "lld" "-o" "k.out"
"#;

    #[test]
    fn reads_jobs_and_translates_their_flags() {
        let [job] = &Job::all_in(LISTING)[..] else { panic!("there is one cc1 job") };
        assert_eq!(job.value("-D"), Some("A=\"$x\""));
        assert_eq!(job.opt_flags(&job.usual_pipeline()), ["-passes=default<Os>", "-global-isel"]);
        assert_eq!(
            job.llc_flags()[1].join(" "),
            "-O2 -filetype=obj -global-isel -relocation-model=pic -mcpu=gfx90a -mattr=-xnack \
             -function-sections"
        );
    }

    #[test]
    fn a_job_on_ir_names_no_file_of_the_user() {
        let words = Job::all_in(LISTING)[0].reading_ir().flags.concat().join(" ");
        assert!(words.ends_with("-mllvm -global-isel -o /dev/null -x ir {}"), "{words}");
    }
}
