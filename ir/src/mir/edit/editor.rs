//! Makes the changes to one machine function, and then the repairs, in the order they need.

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Change, StandIn};
use crate::Cleanup;
use crate::mir::block::Line;
use crate::mir::{Function, Id, Instruction, Operand, Virtual};

pub(super) struct Editor<'a> {
    pub(super) base: &'a Function,
    pub(super) function: Function,
    /// The virtual registers of `base`.
    pub(super) virtuals: FxHashMap<Bytes, Virtual>,
    /// Removed instructions. They keep their places until their results have been seen to.
    pub(super) gone: FxHashMap<Id, StandIn>,
    pub(super) gone_blocks: FxHashSet<u32>,
    pub(super) indirect_branches: FxHashSet<Id>,
}

pub(super) fn edited(
    base: &Function,
    changes: &[&Change],
    strips_debug_info: bool,
    cleanup: Cleanup,
) -> Function {
    let mut editor = Editor {
        base,
        function: base.clone(),
        virtuals: base.virtuals(),
        gone: FxHashMap::default(),
        gone_blocks: FxHashSet::default(),
        indirect_branches: base.indirect_branches(),
    };
    if strips_debug_info {
        editor.strip_debug_info();
    }
    editor.change_fields(changes);
    editor.change_instructions(changes);
    editor.change_headers(changes);
    editor.change_control_flow(changes);
    editor.pair_call_frames();
    editor.forward_registers();
    if cleanup == Cleanup::Thorough {
        editor.remove_dead_code();
    }
    editor.place_placeholders();
    editor.repair_physical_liveness();
    editor.close_blocks();
    editor.repair_virtual_uses();
    editor.repair_fields();
    let mut function = editor.function;
    if changes.contains(&&Change::Renumber) {
        function.renumber();
    }
    function.measure();
    function
}

impl Editor<'_> {
    pub(super) fn remove(&mut self, id: Id) {
        self.gone.entry(id).or_insert(StandIn::Nothing);
    }

    pub(super) fn remove_all(&mut self, goes: impl Fn(&Instruction) -> bool) {
        for instruction in self.function.instructions().filter(|it| goes(it)) {
            self.gone.entry(instruction.id).or_insert(StandIn::Nothing);
        }
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = &Instruction> {
        self.function.instructions().filter(|it| !self.gone.contains_key(&it.id))
    }

    /// A removed instruction that tells the repairs which registers have lost their value.
    pub(super) fn tombstone(&mut self, defs: Vec<Operand>, is_bundled: bool) -> Line {
        let id = self.function.new_id();
        self.remove(id);
        Line::new(Instruction { id, operands: defs, is_bundled, ..Instruction::default() })
    }
}

impl Function {
    pub(super) fn new_id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub(super) fn lines_mut(&mut self) -> impl Iterator<Item = &mut Line> {
        self.blocks.iter_mut().flat_map(|block| &mut block.lines)
    }
}

impl Line {
    /// Edits the operands that `picks`. Without any, the line keeps its text.
    pub(super) fn edit_operands(
        &mut self,
        picks: impl Fn(&Operand) -> bool,
        edit: impl FnMut(&mut Operand),
    ) {
        if self.instruction.operands.iter().any(&picks) {
            self.edit().operands.iter_mut().filter(|it| picks(it)).for_each(edit);
        }
    }
}
