//! A release build of LLVM leaves its verifiers off, so a compile may succeed and still break the IR.

use interestingness::{Invocation, Kind, Tool, quote, triple_of};

use crate::case::{Context, Established, Found, NoBug};
use crate::trouble::Result;

/// LLVM's own tests of these leave the machine verifier off, as their code is known not to pass it.
const UNVERIFIED_TARGETS: [&str; 6] = ["nvptx", "spirv", "dxil", "lanai", "ve-", "xcore"];
const MACHINE: &str = "-verify-machineinstrs";

/// The broken IR or machine code that `find` sees once `command` has its verifiers on.
pub fn with_verifiers(
    command: &Invocation,
    find: impl Fn(&Invocation) -> Established<Found>,
    cx: &Context,
) -> Result<Option<Found>> {
    let machine = command.with_llvm_flags(&[MACHINE.into()]);
    // An older clang refuses the flag of a newer one.
    let spellings = match command.tool {
        Some(Tool::Opt) if !command.has("verify-each") => vec![command.and(["-verify-each"])],
        _ if command.llvm_flags().iter().any(|it| it.contains(MACHINE)) => Vec::new(),
        Some(Tool::Llc | Tool::Rustc) => vec![machine],
        Some(Tool::Cc1) => vec![machine.without(&["disable-llvm-verifier"])],
        Some(Tool::Clang) => vec![machine.and(["-fverify-intermediate-code"]), machine],
        _ => Vec::new(),
    };
    spellings
        .first()
        .inspect(|_| cx.note("the compile succeeds; trying it with LLVM's verifiers on"));
    for verifying in spellings {
        let mut found = match find(&verifying)? {
            Err(NoBug::Refused(_)) => continue,
            Ok(found) if is_llvms_fault(&found, command) => found,
            _ => break,
        };
        let added = verifying.arguments.iter().filter(|it| !command.arguments.contains(it));
        let added: Vec<_> = added.flat_map(|it| it.words().to_vec()).collect();
        let flags = if added.is_empty() { String::new() } else { format!(" ({})", quote(&added)) };
        let note = format!("The compile succeeds unless LLVM's verifiers are on{flags}.");
        cx.warn(format_args!("{note} This report is about their complaint."));
        found.notes.push(note);
        return Ok(Some(found));
    }
    Ok(None)
}

fn is_llvms_fault(found: &Found, command: &Invocation) -> bool {
    // Only valid IR that a pass has broken counts.
    let Some(bug) = found.bug.as_ref().ok().filter(|it| it.subject().limits.verify) else {
        return false;
    };
    let subject = bug.subject();
    let named = command.value("mtriple").or(command.value("march"));
    let triple = format!("{}-", named.or(triple_of(&subject.case.input.bytes)).unwrap_or_default());
    let is_unverified = UNVERIFIED_TARGETS.iter().any(|it| triple.starts_with(it));
    found.failure.kind == Kind::BrokenIr && (command.tool == Some(Tool::Opt) || !is_unverified)
}
