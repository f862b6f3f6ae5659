//! Keeps machine code from naming IR values and blocks that are gone.

use bstr::ByteSlice;
use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::mir::{Function, field, scan};
use crate::{Space, Symbol, cat};

impl Function {
    /// Renumbers references to the IR function's `survivors`, and drops all others.
    pub(super) fn follow_ir(&mut self, survivors: &FxHashMap<Symbol, Option<u64>>) {
        let survives = |name: &[u8]| survivors.contains_key(&Symbol::unquoted(Space::Local, name));
        let followed = |text: &Bytes| {
            let local = |it| local(it).map(|(prefix, local)| (prefix, survivors.get(&local)));
            if scan::references(text).any(|at| matches!(local(&text[at]), Some((_, None)))) {
                return None;
            }
            let renumbered = scan::replaced(text, |it| {
                let (prefix, local) = self::local(it)?;
                Some(format!("{prefix}{}", (*survivors.get(&local)?)?).into())
            });
            Some(renumbered.unwrap_or(text.clone()))
        };
        let mut has_lost_names = false;
        for block in &mut self.blocks {
            let attributes: Vec<Bytes> = block.attributes.iter().filter_map(followed).collect();
            if !block.name.is_empty() && !survives(&block.name) {
                (block.name, block.header, has_lost_names) = (Bytes::new(), None, true);
            }
            if attributes != block.attributes {
                (block.attributes, block.header) = (attributes, None);
            }
        }
        self.lines_mut().for_each(|line| {
            let memory = line.instruction.memory.iter();
            let memory: Vec<Bytes> =
                memory.map(|it| followed(it).unwrap_or_else(|| anonymous(it))).collect();
            if memory != line.instruction.memory {
                line.edit().memory = memory;
            }
        });
        let stack = self.fields.iter_mut().filter(|it| it.key == "stack");
        for object in stack.flat_map(|it| &mut it.children) {
            if object.get("name").is_some_and(|name| !name.is_empty() && !survives(name)) {
                object.rewrite_pairs(|key, value| (key != b"name").then(|| cat!(value)));
                has_lost_names = true;
            }
        }
        if has_lost_names {
            self.drop_names_from("%bb.");
            self.drop_names_from("%stack.");
        }
        self.measure();
    }

    /// Turns each `%stack.0.name` into `%stack.0`, which is right whatever the object is called.
    pub(super) fn drop_names_from(&mut self, prefix: &str) {
        self.replace_references(|it| {
            (it.starts_with_str(prefix) && scan::unnamed(it) != it).then(|| cat!(scan::unnamed(it)))
        });
        if prefix == "%bb." {
            // A list of successors may have them too.
            let is_named = |text: &Bytes| {
                scan::references(text).any(|at| scan::unnamed(&text[at.clone()]) != &text[at])
            };
            self.blocks.iter_mut().for_each(|block| drop(block.header.take_if(|it| is_named(it))));
        }
    }

    pub(super) fn replace_references(&mut self, new: impl Fn(&[u8]) -> Option<Bytes>) {
        let replace =
            |text: &mut Bytes| scan::replaced(text, &new).into_iter().for_each(|it| *text = it);
        self.lines_mut().for_each(|line| {
            let registers = line.instruction.operands.iter().filter(|it| it.is_virtual());
            if registers
                .map(|it| &it.value[..])
                .chain(line.instruction.references())
                .any(|it| new(it).is_some())
            {
                let instruction = line.edit();
                instruction
                    .operands
                    .iter_mut()
                    .map(|it| &mut it.value)
                    .chain(&mut instruction.memory)
                    .for_each(replace);
            }
        });
        field::retain(&mut self.fields, &mut |field| {
            replace(&mut field.text);
            true
        });
    }
}

fn local(reference: &[u8]) -> Option<(&'static str, Symbol)> {
    let named = |prefix: &'static str| {
        Some((prefix, Symbol::named(Space::Local, reference.strip_prefix(prefix.as_bytes())?)))
    };
    named("%ir.").or_else(|| named("%ir-block."))
}

/// A memory operand without its IR address and its metadata.
pub(super) fn anonymous(operand: &Bytes) -> Bytes {
    let [b'(', inside @ .., b')'] = &operand[..] else { return operand.clone() };
    let mut pieces: Vec<&[u8]> = scan::list(inside).filter(|it| !it.starts_with(b"!")).collect();
    for word in [" from ", " into ", " on "] {
        let Some(access) = pieces.first_mut() else { break };
        let (before, address) = scan::cut(access, word);
        if ["%ir.", "@", "`", "call-entry @"].iter().any(|it| address.starts_with_str(it)) {
            *access = before;
        }
    }
    cat!("(", bstr::join(", ", pieces), ")")
}
