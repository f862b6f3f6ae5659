use super::*;

fn summary(trace: &Trace) -> Vec<(&str, Level, Option<&str>, Option<u64>)> {
    trace.executions.iter().map(|e| (&*e.name, e.level, e.function(), e.number)).collect()
}

#[test]
fn every_spelling_of_a_loop_finds_its_function() {
    for (function, unit) in [
        ("f g", "Loop at depth 1 containing: %l<header><latch><exiting>"),
        ("f g (7 instructions)", "l"),
        ("f g (1 instruction)", "loop %<unnamed loop> in function f g"),
    ] {
        let log = format!(
            "Running pass: LCSSAPass on {function}\nRunning analysis: LoopAnalysis on f g\n\
             BISECT: running pass (4) LICMPass on {unit}\nRunning pass: LICMPass on {unit}\n"
        );
        let trace = Trace::parse(Manager::New, log.as_bytes());
        assert_eq!(
            summary(&trace),
            [
                ("LCSSAPass", Level::Function, Some("f g"), None),
                ("LICMPass", Level::PartOfFunction, Some("f g"), Some(4))
            ]
        );
        assert_eq!(trace.diagnostics, "");
    }
}

#[test]
fn an_scc_concerns_each_member() {
    let trace = Trace::parse(Manager::New, b"Running pass: InlinerPass on (a, b) (2 nodes)\n");
    assert!(trace.executions[0].concerns(Some("b")));
    assert!(!trace.executions[0].concerns(Some("c")));
}

const LEGACY: &str = "\
Pass Arguments:  -early-cse -licm
  ModulePass Manager
[t] 0x1     Executing Pass 'Early CSE' on Function 'f'...
BISECT: running pass (1) Early CSE on function (f)
[t] 0x1      Freeing Pass 'Early CSE' on Function 'f'...
[t] 0x2       Executing Pass 'LICM' on Loop 'a'...
[t] 0x2       Executing Pass 'LICM' on Loop 'b'...
error: couldn't allocate input reg
[t] 0x1     Executing Pass 'Early CSE' on Function 'f'...
[t] 0x3       Executing Pass 'LICM' on Loop 'a'...
[t] 0x1     Executing Pass 'Early CSE' on Function 'g'...
";

#[test]
fn a_diagnostic_belongs_to_the_pass_that_printed_it() {
    let trace = Trace::parse(Manager::Legacy, LEGACY.as_bytes());
    assert_eq!(trace.diagnostics, "error: couldn't allocate input reg\n");
    assert_eq!(trace.printer_of(0), Some(2));
    assert_eq!(summary(&trace)[0], ("Early CSE", Level::Function, Some("f"), Some(1)));
    assert!(trace.executions[0].finished && !trace.executions[5].finished);
}

#[test]
fn instances_count_places_in_the_pipeline() {
    let trace = Trace::parse(Manager::Legacy, LEGACY.as_bytes());
    let instances: Vec<_> = (0..6).map(|at| trace.instance(at)).collect();
    assert_eq!(instances, [0, 0, 0, 1, 1, 0]);
}

#[test]
fn a_log_cut_anywhere_is_read() {
    for end in 0..LEGACY.len() {
        let trace = Trace::parse(Manager::Legacy, &LEGACY.as_bytes()[..end]);
        assert_eq!(trace.executions.len(), LEGACY[..end].matches("'...").count() - freed(end));
    }
    fn freed(end: usize) -> usize {
        LEGACY[..end].lines().filter(|l| l.contains("Freeing") && l.ends_with("'...")).count()
    }
}
