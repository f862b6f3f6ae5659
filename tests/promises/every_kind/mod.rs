//! Every kind of bug, in every program, by every entry. `cell` holds the promises.
//!
//! A cell is a test such as `every_kind::hang::repro::build`. A new kind is one row below, and its
//! two files in `bugs/`.

mod cell;

use cell::Cell;

struct Kind {
    /// `bugs/STEM.ll` shows the bug under `tool`, and `bugs/STEM.c` under `clang`.
    stem: &'static str,
    /// opt or llc, with its flags.
    tool: &'static str,
    clang: &'static str,
    /// What tells our programs which kind to look for.
    flags: &'static str,
    bad: u32,
    good: u32,
    /// As `failure.kind` has it.
    name: &'static str,
    culprit: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Reduce,
    BisectPass,
    BisectCommit,
    Repro,
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    File,
    Source,
    Build,
    Folder,
}

/// Why a cell has no meaning. Such a cell must be refused, and not answered.
fn without_meaning(kind: &Kind, program: Program, entry: Entry) -> Option<&'static str> {
    match (program, entry) {
        (_, Entry::Build) if kind.name == "wrong-code" && !kind.is_run() => {
            Some("a build is judged by its test, and this has none")
        }
        (Program::Repro, _) | (_, Entry::File) => None,
        (_, Entry::Source) if matches!(kind.name, "worse-code" | "wrong-code") => None,
        (Program::Reduce | Program::BisectCommit, Entry::Source) => None,
        (_, Entry::Folder) => Some("only repro groups files"),
        (_, Entry::Build) => Some("only repro watches a build"),
        (_, Entry::Source) => Some("only repro takes IR out of a compile"),
    }
}

impl Kind {
    /// Whether it shows in the compiled program, and not in the compile.
    fn is_run(&self) -> bool {
        self.name == "wrong-code" && !self.clang.ends_with("-c")
    }
}

macro_rules! table {
    ($($row:ident: $kind:expr,)*) => {$(
        mod $row {
            use super::*;
            const KIND: Kind = $kind;
            table!(@programs reduce Reduce, bisect_pass BisectPass, bisect_commit BisectCommit, repro Repro);
        }
    )*};
    (@programs $($name:ident $program:ident),*) => {$(
        mod $name {
            use super::*;
            table!(@entries $program: file File, source Source, build Build, folder Folder);
        }
    )*};
    (@entries $program:ident: $($name:ident $entry:ident),*) => {$(
        #[test]
        fn $name() {
            Cell { kind: &KIND, program: Program::$program, entry: Entry::$entry }.check();
        }
    )*};
}

table! {
    crash: Kind {
        stem: "canonical", tool: "llc -o /dev/null", clang: "-O2", flags: "",
        bad: 19, good: 22, name: "crash", culprit: "x86-isel",
    },
    broken_ir: Kind {
        stem: "cells", tool: "opt -O2 -disable-output", clang: "-O2 -fverify-intermediate-code", flags: "",
        bad: 19, good: 22, name: "broken-ir", culprit: "slp-vectorizer",
    },
    hang: Kind {
        stem: "port", tool: "opt -O2 -disable-output", clang: "-O2", flags: "--timeout 0.5",
        bad: 19, good: 22, name: "hang", culprit: "instcombine",
    },
    slow: Kind {
        stem: "widths", tool: "llc -o /dev/null", clang: "-O2 -Xclang -disable-llvm-passes", flags: "--slower-than 22",
        bad: 19, good: 22, name: "slow", culprit: "x86-isel",
    },
    worse: Kind {
        stem: "extent", tool: "llc -O2", clang: "-O2", flags: "--worse-than 19",
        bad: 22, good: 19, name: "worse-code", culprit: "x86-isel",
    },
    wrong_from_opt: Kind {
        stem: "ramp", tool: "opt -O2", clang: "-O2", flags: "--wrong-code",
        bad: 19, good: 22, name: "wrong-code", culprit: "indvars",
    },
    wrong_function: Kind {
        stem: "glyph", tool: "opt -O2", clang: "-O2 -c", flags: "--wrong-code",
        bad: 14, good: 22, name: "wrong-code", culprit: "instcombine",
    },
    wrong_from_llc: Kind {
        stem: "swap", tool: "llc -O2", clang: "-O2", flags: "--wrong-code",
        bad: 14, good: 22, name: "wrong-code", culprit: "x86-isel",
    },
}
