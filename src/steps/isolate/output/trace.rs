//! Reads what a compiler prints under `-debug-pass-manager` or `-debug-pass=Executions`, together
//! with `-opt-bisect-limit`.

use std::collections::HashSet;
use std::ops::Range;

/// Each pass manager has a trace flag, a format and pass names of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manager {
    New,
    Legacy,
}

impl Manager {
    pub fn trace_flag(self) -> &'static str {
        match self {
            Self::New => "-debug-pass-manager",
            Self::Legacy => "-debug-pass=Executions",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Level {
    Module,
    Scc,
    Function,
    /// A loop or a region.
    PartOfFunction,
}

/// A debug counter, and the transforms that it numbers in one execution.
#[derive(Debug, Clone)]
pub struct Counter {
    pub name: String,
    pub indices: Range<u64>,
}

/// One pass running on one unit of IR.
#[derive(Debug, Clone)]
pub struct Execution {
    /// The class (`LICMPass`) in the new pass manager, the display name in the legacy one.
    pub name: String,
    pub level: Level,
    /// The function, or the members of an SCC.
    pub functions: Vec<String>,
    /// Its place in `-opt-bisect-limit`'s count. Required passes have none.
    pub number: Option<u64>,
    /// What the `BISECT` line calls it: from LLVM 22, the command-line name.
    pub bisect_name: Option<String>,
    pub skipped: bool,
    /// Only the legacy pass manager says when a pass has ended.
    pub finished: bool,
    /// Whether a legacy pass says that it changed something.
    pub modified: bool,
    /// Only under `-print-debug-counter-queries`.
    pub counters: Vec<Counter>,
    /// The address of the legacy pass manager that runs it.
    owner: String,
    log_offset: usize,
    diagnostics_offset: usize,
}

impl Execution {
    pub fn function(&self) -> Option<&str> {
        self.functions.first().map(String::as_str)
    }

    /// Whether it can change `function`.
    pub fn concerns(&self, function: Option<&str>) -> bool {
        self.functions.is_empty()
            || function.is_none_or(|function| self.functions.iter().any(|own| own == function))
    }

    /// Whether it is the same pass on the same function.
    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && self.functions == other.functions
    }

    pub fn is_verifier(&self) -> bool {
        matches!(&*self.name, "VerifierPass" | "Module Verifier") || self.is_machine_verifier()
    }

    pub fn is_machine_verifier(&self) -> bool {
        matches!(&*self.name, "MachineVerifierPass" | "Verify generated machine code")
    }

    pub fn is_writer(&self) -> bool {
        matches!(&*self.name, "BitcodeWriterPass" | "PrintModulePass")
    }

    /// A legacy pass is entered even when skipped, and instruction selection then still runs.
    pub fn is_passed_over(&self) -> bool {
        self.skipped && self.owner.is_empty()
    }
}

#[derive(Debug, Clone)]
pub struct Trace {
    pub manager: Manager,
    pub executions: Vec<Execution>,
    /// What the compiler would have printed without tracing.
    pub diagnostics: String,
}

impl Trace {
    pub fn parse(manager: Manager, log: &[u8]) -> Self {
        let mut reader = Reader {
            trace: Self { manager, executions: Vec::new(), diagnostics: String::new() },
            offset: 0,
            announced: None,
            in_schedule: false,
            functions_have_sizes: false,
            loops_name_functions: false,
            function: None,
            known_functions: HashSet::new(),
        };
        for line in String::from_utf8_lossy(log).split_inclusive('\n') {
            if !reader.read(line.trim_start().trim_end_matches(['\n', '\r'])) {
                reader.trace.diagnostics.push_str(line);
            }
            reader.offset += line.len();
        }
        reader.trace
    }

    /// The execution under way once this many bytes of the log were written.
    pub fn running_at(&self, log_offset: usize) -> Option<usize> {
        let begun = self.executions.partition_point(|e| e.log_offset < log_offset);
        self.executions[..begun].iter().rposition(|e| !e.is_passed_over())
    }

    /// The execution that printed this byte of [`Self::diagnostics`].
    pub fn printer_of(&self, offset: usize) -> Option<usize> {
        self.executions.iter().rposition(|e| e.diagnostics_offset <= offset && !e.is_passed_over())
    }

    /// The execution that `-opt-bisect-limit` counts as `number`.
    pub fn numbered(&self, number: u64) -> Option<usize> {
        self.executions.iter().rposition(|e| e.number.is_some_and(|own| own <= number))
    }

    /// How many earlier places in a legacy pipeline hold the same pass: the `K` of
    /// `-stop-before=PASS,K`.
    pub fn instance(&self, at: usize) -> usize {
        let this = &self.executions[at];
        let earlier = self.executions[..at].iter().filter(|e| e.name == this.name);
        match this.level {
            Level::Module | Level::Function => {
                earlier.filter(|e| e.functions == this.functions).count()
            }
            // These run many times from one place, and a nested manager holds a pass only once.
            Level::Scc | Level::PartOfFunction => {
                let owners = earlier.map(|e| &e.owner).take_while(|owner| **owner != this.owner);
                owners.collect::<HashSet<_>>().len()
            }
        }
    }
}

struct Reader {
    trace: Trace,
    offset: usize,
    /// The new pass manager prints the `BISECT` line ahead of the pass.
    announced: Option<(u64, String)>,
    in_schedule: bool,
    functions_have_sizes: bool,
    loops_name_functions: bool,
    /// Most releases do not say which function a loop is in.
    function: Option<String>,
    known_functions: HashSet<String>,
}

impl Reader {
    /// Returns whether the line belongs to the trace.
    fn read(&mut self, line: &str) -> bool {
        if let Some(rest) = line.strip_prefix("BISECT: ") {
            return self.read_bisect(rest).is_some();
        }
        if let Some(rest) = line.strip_prefix("DebugCounter ") {
            self.read_query(rest);
            return true;
        }
        match self.trace.manager {
            Manager::New => self.read_new(line),
            Manager::Legacy => self.read_legacy(line).is_some(),
        }
    }

    /// `early-cse=7 execute`
    fn read_query(&mut self, line: &str) -> Option<()> {
        let (name, index) = line.strip_suffix(" execute")?.split_once('=')?;
        let index: u64 = index.parse().ok()?;
        let counters = &mut self.trace.executions.last_mut()?.counters;
        match counters.iter_mut().find(|it| it.name == name) {
            Some(counter) => counter.indices.end = index + 1,
            None => counters.push(Counter { name: name.to_owned(), indices: index..index + 1 }),
        }
        Some(())
    }

    fn read_bisect(&mut self, line: &str) -> Option<()> {
        let (number, rest) = line.split_once("pass (")?.1.split_once(") ")?;
        let number = number.parse().ok()?;
        let name = rest.split_once(" on ").map_or(rest, |(name, _)| name).to_owned();
        match (self.trace.manager, self.trace.executions.last_mut()) {
            (Manager::Legacy, Some(last)) if last.number.is_none() => {
                (last.number, last.bisect_name) = (Some(number), Some(name));
                last.skipped = line.starts_with("NOT");
            }
            _ => self.announced = Some((number, name)),
        }
        Some(())
    }

    fn read_new(&mut self, line: &str) -> bool {
        const BOOKKEEPING: [&str; 6] = [
            "Running analysis: ",
            "Invalidating analysis: ",
            "Clearing all analysis results",
            "Verifying function ",
            "Verifying module ",
            "Verifying machine function ",
        ];
        let skipped = line.strip_prefix("Skipping pass: ");
        let Some(rest) = skipped.or_else(|| line.strip_prefix("Running pass: ")) else {
            return BOOKKEEPING.iter().any(|start| line.starts_with(start));
        };
        let (name, unit) = rest.split_once(" on ").unwrap_or((rest, "[module]"));
        let (level, functions) = self.new_unit(unit, skipped.is_some());
        let announced = self.announced.take();
        let execution = self.push(name, level, functions);
        execution.skipped = skipped.is_some();
        (execution.number, execution.bisect_name) = announced.unzip();
        true
    }

    fn new_unit(&mut self, unit: &str, skipped: bool) -> (Level, Vec<String>) {
        let sized = without_size(unit);
        self.functions_have_sizes |= sized.is_some();
        let unit = sized.unwrap_or(unit);
        if unit == "[module]" {
            return (Level::Module, Vec::new());
        }
        if let Some(members) = unit.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            return (Level::Scc, members.split(", ").map(str::to_owned).collect());
        }
        if let Some((_, function)) = unit.split_once(" in function ") {
            self.loops_name_functions = true;
            return (Level::PartOfFunction, vec![function.to_owned()]);
        }
        // LLVM 16 calls a loop by its header alone. A function has a size, unless it is skipped.
        let is_header = if skipped {
            let last = self.trace.executions.last();
            let follows_loop_pass =
                last.is_some_and(|e| e.name == "LCSSAPass" || e.level == Level::PartOfFunction);
            follows_loop_pass && !self.loops_name_functions && !self.known_functions.contains(unit)
        } else {
            self.functions_have_sizes && sized.is_none()
        };
        if is_header || unit.contains("Loop at depth ") || unit == "<unnamed loop>" {
            return (Level::PartOfFunction, self.function.iter().cloned().collect());
        }
        self.known_functions.insert(unit.to_owned());
        self.function = Some(unit.to_owned());
        (Level::Function, vec![unit.to_owned()])
    }

    /// `[time] 0xADDRESS   Executing Pass 'NAME' on Function 'f'...`
    fn read_legacy(&mut self, line: &str) -> Option<()> {
        self.in_schedule |= line.starts_with("Pass Arguments:");
        let Some((_, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once("] 0x"))
        else {
            return self.in_schedule.then_some(());
        };
        self.in_schedule = false;
        let (owner, event) = rest.split_once(' ')?;
        let (verb, rest) = event.trim_start().split_once(" '")?;
        if verb != "Executing Pass" {
            if let Some(last) = self.trace.executions.last_mut() {
                last.finished = true;
                last.modified |= verb == "Made Modification" && rest.starts_with(&last.name);
            }
            return Some(());
        }
        let (name, rest) = rest.split_once("' on ")?;
        let (kind, unit) = rest.strip_suffix("'...")?.split_once(" '")?;
        let level = match kind {
            "Module" => Level::Module,
            "Call Graph Nodes" => Level::Scc,
            "Function" => Level::Function,
            _ => Level::PartOfFunction,
        };
        if level == Level::Function {
            self.function = Some(unit.to_owned());
        }
        let functions = match level {
            Level::Module | Level::Scc => Vec::new(),
            Level::Function | Level::PartOfFunction => self.function.iter().cloned().collect(),
        };
        self.push(name, level, functions).owner = owner.to_owned();
        Some(())
    }

    fn push(&mut self, name: &str, level: Level, functions: Vec<String>) -> &mut Execution {
        self.trace.executions.push_mut(Execution {
            name: name.to_owned(),
            level,
            functions,
            number: None,
            bisect_name: None,
            skipped: false,
            finished: false,
            modified: false,
            counters: Vec::new(),
            owner: String::new(),
            log_offset: self.offset,
            diagnostics_offset: self.trace.diagnostics.len(),
        })
    }
}

/// Strips ` (7 instructions)` or ` (1 node)`.
fn without_size(unit: &str) -> Option<&str> {
    let (name, size) = unit.strip_suffix(')')?.rsplit_once(" (")?;
    let (count, noun) = size.split_once(' ')?;
    let is_size = matches!(noun.trim_end_matches('s'), "instruction" | "node");
    (is_size && count.parse::<u64>().is_ok()).then_some(name)
}

#[cfg(test)]
mod tests;
