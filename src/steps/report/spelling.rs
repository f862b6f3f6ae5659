//! Spells a reproducer so that older LLVMs take it too, where the bug does not need the newer words.

use bstr::ByteSlice;
use interestingness::{Format, Invocation, Options, Rejection, Toolchain, Validity};
use ir::lexer::tokens;
use ir::{Cleanup, Edit, Module, Part, PartKind, Place, Statement, Value};

use super::lit::PARTIAL_PIPELINE;
use crate::case::{Context, reads_pointers_of};
use crate::trouble::Result;

/// More kinds of syntax than ten releases of LLVM have added.
const MOST_ROUNDS: usize = 40;
const OPTIONAL: [PartKind; 4] =
    [PartKind::Attribute, PartKind::Flag, PartKind::Field, PartKind::Attachment];

/// The command as it is, and then with fewer of the names that change between releases.
pub fn commands(compiler: &Invocation) -> Vec<Invocation> {
    let mut selecting = compiler.clone();
    // Up to LLVM 15 a selector has no name, but its neighbours do.
    for (name, neighbour) in [
        ("start-before", "-start-after=stack-protector"),
        ("stop-after", "-stop-after=finalize-isel"),
    ] {
        if compiler.value(name).is_some_and(|it| it.ends_with("-isel")) {
            selecting = selecting.with(neighbour);
        }
    }
    if selecting != *compiler {
        selecting = selecting.on_candidate_quietly();
    }
    let whole = compiler.without(&PARTIAL_PIPELINE);
    let mut all = vec![compiler.clone()];
    for command in [whole.clone(), selecting, whole.without_pass_parameters()] {
        all.extend((!all.contains(&command)).then_some(command));
    }
    all
}

/// `text` without the attributes, flags and fields that `toolchain` does not know. `None` if it
/// cannot read the module even then.
pub fn readable_by(toolchain: &Toolchain, text: &[u8], cx: &Context) -> Result<Option<Vec<u8>>> {
    let (mut text, options) =
        (text.to_vec(), Options { allow_broken_debug_info: true, ..Options::default() });
    if !reads_pointers_of(toolchain, &text) {
        return Ok(None);
    }
    for _ in 0..MOST_ROUNDS {
        let why = match cx.pool.verify(toolchain, &text, &options) {
            Ok(Validity::Valid) => return Ok(Some(text)),
            Ok(Validity::Invalid(why)) => why,
            Err(error) if error.is_own_trouble() => return Err(error.into()),
            _ => break,
        };
        let Some(older) = without(&text, &why).filter(|it| *it != text) else { break };
        text = older;
    }
    Ok(None)
}

/// Every use of what `why` points at goes.
fn without(text: &[u8], why: &Rejection) -> Option<Vec<u8>> {
    let without_lines = |start: &str| {
        let is_kept = |line: &&[u8]| !line.trim_ascii_start().starts_with_str(start);
        bstr::concat(text.lines_with_terminator().filter(is_kept))
    };
    if let Some((_, key)) = why.message.split_once("unknown key '") {
        return Some(without_lines(&format!("{}:", key.split('\'').next()?)));
    }
    let line = why.line.and_then(|it| text.lines().nth(it.checked_sub(1)? as usize));
    let line = line.unwrap_or_default();
    let rest = line.get(why.column.unwrap_or(1).saturating_sub(1) as usize..).unwrap_or_default();
    if line.starts_with(b"target datalayout") {
        return Some(without_lines("target datalayout"));
    }
    let module =
        Module::read(text.to_vec()).ok().filter(|_| Format::detect(text) == Format::Text)?;
    let edits = match tokens(rest).next().map(|it| it.span.of(rest)) {
        // From LLVM 22 on these have no size.
        _ if why.message.contains("@llvm.lifetime.") => {
            let markers = module.globals().filter(|it| it.name().starts_with(b"@llvm.lifetime."));
            markers.map(|it| Edit::Remove(it.symbol)).collect()
        }
        _ if line.trim_ascii_start().starts_with(b"#dbg_") => vec![Edit::StripDebugInfo(None)],
        Some(b"splat") => in_statements(&module, spelled_splats),
        word => {
            let word = word?;
            in_statements(&module, |place, statement| {
                let has_word = |part: &&Part| {
                    let text = statement.at(part.span);
                    OPTIONAL.contains(&part.kind)
                        && (statement.head(part) == word
                            || text.starts_with(b"memory") && text.contains_str(word))
                };
                statement
                    .parts
                    .iter()
                    .filter(has_word)
                    .map(|it| Edit::erase(place, it.removal))
                    .collect()
            })
        }
    };
    (!edits.is_empty()).then(|| module.apply(&edits, Cleanup::Minimal).print())
}

fn in_statements(module: &Module, edit: impl Fn(Place, &Statement) -> Vec<Edit>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for item in module.items() {
        edits.extend(edit(Place::Item(item.symbol), item.statement()));
        for instruction in item.function().into_iter().flat_map(|it| it.instructions()) {
            edits.extend(edit(Place::Instruction(item.symbol, instruction.id), instruction));
        }
    }
    edits
}

fn spelled_splats(place: Place, statement: &Statement) -> Vec<Edit> {
    let constants = statement.operands.iter().filter(|it| !matches!(it.value, Value::Local(_)));
    let spelled = constants.filter_map(|operand| {
        let typed = statement.at(operand.span).strip_prefix(b"splat (")?.strip_suffix(b")")?;
        let lane = typed.strip_prefix(&operand.ty.scalar().text()[..])?.trim_ascii();
        let text = ir::Dialect::default().repeated(&operand.ty, lane)?;
        Some(Edit::Splice { place, span: operand.span, text })
    });
    spelled.collect()
}
