//! Changes that only make a function easier to read.

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::cat;
use crate::mir::{Function, field, scan};

impl Function {
    pub(super) fn lay_out(&mut self) {
        (self.opening, self.body_end, self.closing) =
            ("---\n".into(), Bytes::new(), "...\n".into());
        field::retain(&mut self.fields, &mut |field| {
            let lines = scan::lines(&field.text).into_iter().filter(|it| !field::is_trivia(it));
            let lines = lines.map(|it| cat!(scan::cut(it, " #").0.trim_ascii_end(), "\n"));
            (field.lead, field.text) = (Bytes::new(), bstr::concat(lines).into());
            true
        });
        self.blocks.iter_mut().for_each(|block| block.header = None);
        self.lines_mut().for_each(|line| line.text = None);
        self.measure();
    }

    /// Registers keep their numbers while a `registers` list describes them.
    pub(super) fn renumber(&mut self) {
        let blocks: FxHashMap<u32, u32> = self.blocks.iter().map(|it| it.number).zip(0..).collect();
        let mut registers = FxHashMap::<Bytes, usize>::default();
        if self.field("registers").is_none() {
            let operands = self.instructions().flat_map(|it| &it.operands);
            for operand in operands.filter(|it| it.is_virtual()) {
                let next = registers.len();
                registers.entry(operand.value.clone()).or_insert(next);
            }
        }
        self.replace_references(|it| match scan::block_number(it) {
            Some(number) => Some(format!("%bb.{}", blocks.get(&number)?).into()),
            None => Some(format!("%{}", registers.get(it)?).into()),
        });
        for block in &mut self.blocks {
            for number in block.successors.iter_mut().chain([&mut block.number]) {
                *number = blocks.get(number).copied().unwrap_or(*number);
            }
            block.header = None;
        }
    }
}
