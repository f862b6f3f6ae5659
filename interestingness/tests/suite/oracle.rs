use interestingness::{Behaviour, Ending, Failure, Oracle, Run, Strictness, Verdict};
use regex::bytes::Regex;

fn run(ending: Ending, printed: &str) -> Run {
    Run { stdout: printed.into(), stderr: printed.into(), ..Run::ended(ending) }
}

fn crash_in(pass: &str) -> Run {
    run(
        Ending::Signal(11),
        &format!("Stack dump:\n1.\tRunning pass \"{pass}\" on function \"f\"\n"),
    )
}

fn letter(verdict: Verdict) -> char {
    match verdict {
        Verdict::Shows => 'S',
        Verdict::Passes => 'P',
        Verdict::FailsOtherwise(_) => 'O',
        Verdict::Invalid(_) => 'I',
        Verdict::Untestable(_) => 'U',
        _ => '-',
    }
}

#[test]
fn each_kind_judges_each_ending() {
    let runs = [
        run(Ending::Exit(0), ""),
        run(Ending::Exit(0), "needle"),
        run(Ending::Exit(1), ""),
        run(Ending::Exit(125), ""),
        crash_in("gvn"),
        crash_in("licm"),
        run(Ending::TimedOut, ""),
        Run { truncated: true, ..run(Ending::Exit(0), "") },
        run(Ending::Invalid(Default::default()), "needle"),
        run(Ending::Cancelled, "needle"),
        run(Ending::Signal(9), ""),
        run(Ending::Signal(15), ""),
    ];
    let needle = || Regex::new("needle").unwrap();
    for (oracle, expected) in [
        (Oracle::AnyFailure, "PPSSSSSPI-UU"),
        (Oracle::Signature(Failure::of(&crash_in("gvn")).unwrap()), "PPOOSOOPI-UU"),
        (Oracle::Pattern(needle()), "PSOOOOOUI-UU"),
        (Oracle::Script(None), "SSPUUUUSI-UU"),
        (Oracle::Script(Some(needle())), "PSPUUUUUI-UU"),
        (Oracle::Behaviour(Behaviour::of(&runs[0])), "PSSSSSSUI-US"),
    ] {
        let seen = runs.iter().map(|run| letter(oracle.judge(run, Strictness::SameBuild)));
        assert_eq!(seen.collect::<String>(), expected, "{oracle:?}");
    }
}

#[test]
fn strictness_says_what_may_differ() {
    let culprit = |is_alone| Strictness::SameCulprit { names: &["gvn", "GVNPass"], is_alone };
    let all = [Strictness::SameBuild, Strictness::AcrossBuilds, culprit(false), culprit(true)];
    let fatal = |message| run(Ending::Exit(1), &format!("LLVM ERROR: {message}\n"));
    for (bug, seen, expected) in [
        (crash_in("gvn"), run(Ending::Signal(11), "Stack dump:\n"), "OSOS"),
        (crash_in("gvn"), crash_in("GVNPass"), "OOSS"),
        (crash_in("gvn"), run(Ending::Signal(8), "Stack dump:\n"), "OOOO"),
        (fatal("did not reach a fixpoint"), fatal("on f did not reach a fixpoint. Use x"), "OSOO"),
        (
            fatal("Cannot select: t1: f32 = fsin t0"),
            fatal("Cannot select: t1: f32 = fcos t0"),
            "OOOO",
        ),
    ] {
        let oracle = Oracle::Signature(Failure::of(&bug).unwrap());
        assert_eq!(String::from_iter(all.map(|it| letter(oracle.judge(&seen, it)))), expected);
    }
}
