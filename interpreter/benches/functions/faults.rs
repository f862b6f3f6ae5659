//! Plants small faults in `opt -O2`'s output, one at a time, and counts those that are found.
//!
//! Some do not change what their function means. Each one that is missed is printed, to be judged.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::ByteSlice;
use fastrand::Rng;
use interpreter::function::{entries, exposed};
use ir::{
    BodyEdit, Cleanup, Edit, Instruction, Opcode, PartKind, Place, Replacement, Role, Span, Symbol,
    Type, Value,
};

use crate::{cpu_seconds, files, name, optimised, read, search};

const KINDS: [&str; 4] = ["flipped predicate", "added flag", "changed constant", "dropped store"];
const PREDICATES: [[&str; 2]; 9] = [
    ["eq", "ne"],
    ["ult", "ule"],
    ["ugt", "uge"],
    ["slt", "sle"],
    ["sgt", "sge"],
    ["oeq", "une"],
    ["olt", "ole"],
    ["ogt", "oge"],
    ["one", "ueq"],
];

/// The edit, and what it does.
fn fault(
    kind: usize,
    function: Symbol,
    instruction: &Instruction,
    rng: &mut Rng,
) -> Option<(Edit, String)> {
    let place = Place::Instruction(function, instruction.id);
    let splice =
        |span, text: String| Some((Edit::Splice { place, span, text: text.clone().into() }, text));
    match (kind, instruction.opcode) {
        (0, Opcode::Compare) => {
            let span = instruction.parts_of(PartKind::Operation).next()?.span;
            let own = instruction.at(span).to_str().ok()?;
            let pair = PREDICATES.iter().find(|it| it.contains(&own))?;
            splice(span, pair[usize::from(pair[0] == own)].into())
        }
        (1, Opcode::Binary) => {
            let flags: &[&str] = match instruction.keyword() {
                b"add" | b"sub" | b"mul" | b"shl" => &["nsw", "nuw"],
                b"lshr" | b"ashr" | b"udiv" | b"sdiv" => &["exact"],
                b"or" => &["disjoint"],
                _ => return None,
            };
            let flag = rng.choice(flags).filter(|it| instruction.part(it).is_none())?;
            splice(Span::empty(instruction.keyword.end), format!(" {flag}"))
        }
        (
            2,
            Opcode::Binary
            | Opcode::Compare
            | Opcode::Select
            | Opcode::Store
            | Opcode::Phi
            | Opcode::Call
            | Opcode::Ret,
        ) => {
            let is_number = |it: &&ir::Operand| {
                it.value == Value::Literal
                    && matches!(it.ty, Type::Integer(8..))
                    && it.role != Role::Bundle
            };
            let operands =
                instruction.operands.iter().filter(|_| instruction.intrinsic().is_none());
            let span = rng.choice(Vec::from_iter(operands.filter(is_number)))?.span;
            splice(span, (ir::integer(instruction.at(span))? ^ 1).to_string())
        }
        (3, Opcode::Store) => Some((
            Edit::Body(function, BodyEdit::Remove(instruction.id, Replacement::Zero)),
            "nothing".into(),
        )),
        _ => None,
    }
}

pub fn plant(folder: &str, count: u64, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let modules = Vec::from_iter(files(folder).into_iter().map(|file| {
        let module = read(&file);
        let before = exposed(&module).unwrap_or(module);
        (file, optimised(&before, &["-O2"]), before)
    }));
    let mut functions = Vec::from_iter(
        modules
            .iter()
            .flat_map(|it| entries(&it.2).into_iter().map(move |function| (it, function))),
    );
    rng.shuffle(&mut functions);
    let (mut planted, mut tally, start) = (0, BTreeMap::<&str, [u32; 2]>::new(), cpu_seconds());
    for ((file, after, before), function) in functions {
        let kind = planted as usize % KINDS.len();
        let instructions = after.function(function).into_iter().flat_map(|it| it.instructions());
        let faults = Vec::from_iter(
            instructions.filter_map(|it| Some((it, fault(kind, function, it, &mut rng)?))),
        );
        let Some((instruction, (edit, text))) = rng.choice(faults) else { continue };
        let (found, counts) =
            search(before, &after.apply(&[edit], Cleanup::Minimal), function, 20_000);
        let is_found = matches!(&found, Ok(Some(_)));
        let row = tally.entry(KINDS[kind]).or_default();
        *row = [row[0] + u32::from(is_found), row[1] + 1];
        let outcome = match found {
            Ok(Some(found)) if found.unproved.is_empty() => "found".into(),
            Ok(Some(found)) => format!("found, with {}", found.unproved[0]),
            Ok(None) => "MISSED".into(),
            Err(error) => format!("MISSED, as {:.200}", error.why),
        };
        println!(
            "{planted} {outcome} ({} of {} inputs, {} of {} blocks): {} {}: `{:.200}` gets `{}`",
            counts.compared,
            counts.tried,
            counts.blocks_reached,
            counts.blocks,
            file.file_name().unwrap().display(),
            name(before, function),
            instruction.at(instruction.span).as_bstr().to_string(),
            text.trim(),
        );
        if let Some(kept) = std::env::var_os("LLWHITTLE_OUTPUTS").filter(|_| !is_found) {
            let text = &after.item(function).unwrap().text;
            std::fs::write(Path::new(&kept).join(format!("missed-{seed}-{planted}.txt")), text)
                .unwrap();
        }
        planted += 1;
        if planted == count {
            break;
        }
    }
    tally.iter().for_each(|(kind, [found, all])| println!("{kind}: {found} of {all}"));
    let found: u32 = tally.values().map(|it| it[0]).sum();
    println!(
        "{found} of {planted} faults were found, in {:.0} s of CPU time",
        cpu_seconds() - start
    );
}
