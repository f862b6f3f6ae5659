//! clang's offload bundles, which hold one module for each GPU.

use bstr::ByteSlice;
use interestingness::{Format, Invocation};

use crate::case::{Established, Found, Input, Naming, NoBug};

const MAGIC: &str = "__CLANG_OFFLOAD_BUNDLE__";

/// The IR in a bundle, each with its target. Empty if `input` is no bundle of IR.
pub fn modules(input: &Input) -> Vec<(String, Input)> {
    let entries = binary_entries(&input.bytes).unwrap_or_else(|| text_entries(&input.bytes));
    let is_ir =
        |code: &[u8]| Format::detect(code) == Format::Bitcode || code.contains_str("\ndefine ");
    let modules = entries.into_iter().filter(|(_, code)| is_ir(code));
    let named = |(target, code): (&[u8], &[u8])| {
        let target = target.to_str_lossy().replace(char::is_control, "?");
        (target, Input::new(&input.path, input.bytes.slice_ref(code)))
    };
    modules.map(named).collect()
}

/// The first of the `modules` in which `find` sees the bug. A test that names a target would compile
/// any module for it, so it gets only those that are meant for it.
pub fn first_failing(
    mut modules: Vec<(String, Input)>,
    naming: &Naming,
    find: impl Fn(&str, Input) -> Established<Found>,
) -> Established<Found> {
    let (triple, cpu) = match naming {
        Naming::InProcess(it) | Naming::Search(it) => (it.triple.clone(), it.cpu.clone()),
        Naming::Command(it) | Naming::Script(it) => {
            let flag = |name| Invocation::read(it).value(name).map(str::to_owned);
            (flag("mtriple").or(flag("march")), flag("mcpu"))
        }
    };
    let wanted = [triple.as_deref().and_then(|it| it.split('-').next()), cpu.as_deref()];
    let targets = modules.iter().map(|it| &*it.0).collect::<Vec<_>>().join(", ");
    modules.retain(|(target, _)| {
        wanted.iter().flatten().all(|word| target.split(['-', ':']).any(|it| it == *word))
    });
    ensure!(
        !modules.is_empty(),
        "the bundle has no IR for the target that you name, only for {targets}"
    );
    let (mut reasons, mut doubt) = (Vec::new(), None);
    for (target, input) in modules {
        match find(&target, input)? {
            Ok(mut found) => {
                found.notes.push(format!("The IR is that for {target} in an offload bundle."));
                return Ok(Ok(found));
            }
            Err(NoBug::DoesNotFail(reason)) => reasons.push(format!("{target}: {reason}")),
            Err(other) => doubt = doubt.or(Some(other)),
        }
    }
    Ok(Err(doubt.unwrap_or(NoBug::DoesNotFail(reasons.join("\n")))))
}

/// After the magic come the number of entries, and for each its offset, its size and its target.
fn binary_entries(bytes: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?).try_into().ok()
    }
    let rest = &mut bytes.strip_prefix(MAGIC.as_bytes())?;
    let entries = (0..number(rest)?).map(|_| {
        let (start, size, length) = (number(rest)?, number(rest)?, number(rest)?);
        Some((rest.split_off(..length)?, bytes.get(start..)?.get(..size)?))
    });
    entries.collect()
}

fn text_entries(bytes: &[u8]) -> Vec<(&[u8], &[u8])> {
    let [start, end] = ["START", "END"].map(|it| format!("; {MAGIC}__{it}__ "));
    let entries =
        bytes.trim_ascii_start().strip_prefix(start.as_bytes()).map(|it| it.split_str(&start));
    let entries = entries.into_iter().flatten().filter_map(|entry| {
        let (target, rest) = entry.split_once_str("\n")?;
        Some((target.trim_ascii(), rest.split_once_str(&end)?.0))
    });
    entries.collect()
}
