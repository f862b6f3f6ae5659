//! Both LLVMs are given the older clang's IR, which hides what the newer clang does otherwise.

use interestingness::{Invocation, Options, Sink, Tool};

use super::WorseKind;
use super::output::{Language, Output};
use super::table;
use crate::case::{Context, Established, WHOLE_OUTPUT};
use crate::trouble::Result;

const WRITING: [&str; 10] = ["o", "c", "S", "MD", "MMD", "MF", "MJ", "MT", "MQ", "save-temps"];

impl WorseKind {
    /// Compares the assembly of the two clangs themselves, where one command can print it.
    pub(super) fn compare_front_ends(&self, clang: &Invocation, cx: &Context) -> Established<()> {
        let name = clang.plain_name();
        let theirs = self.reference.tool(&name).filter(|_| clang.tool == Some(Tool::Clang));
        let Some(theirs) = theirs else { return Ok(Ok(())) };
        let own = cx.llvm.as_ref().and_then(|it| it.tool(clang.program().to_str()?));
        let printing =
            clang.retaining(|name| !WRITING.contains(&name) && !name.starts_with("Wp,-M"));
        let printing = printing.and(["-S", "-w", "-o", "-"]);
        let assembly = |program| -> Result<_> {
            let options =
                Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..Options::timeout(cx.timeout()) };
            let run = cx.exec(&printing.with_program(program).command(), &options)?;
            let text = String::from_utf8_lossy(&run.stdout).into_owned();
            Ok(run.success().then_some(Output {
                language: Language::Assembly,
                text,
                optimised: None,
            }))
        };
        let outputs = assembly(theirs)?.zip(assembly(own.unwrap_or(clang.program().into()))?);
        let Some(outputs) = outputs.map(<[_; 2]>::from) else { return Ok(Ok(())) };
        let rows = self.question.table(&outputs[0], &outputs[1]).rows;
        if !rows.is_empty() {
            answer!(
                Unproved,
                "on the same IR, opt and llc do no worse, so this comes from clang's front end or \
                 its choice of passes:\n{}",
                table::text(&rows, &outputs, &["before", "after"].map(Into::into))
            );
        }
        Ok(Ok(()))
    }
}
