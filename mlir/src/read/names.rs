//! Gives ids to the names of values and blocks. A name holds to the end of its region, and may be
//! used above its definition.

use rustc_hash::FxHashMap;

use crate::module::Id;

/// `%name#1`.
pub(super) type ValueName<'a> = (&'a str, u32);

#[derive(Default)]
pub(super) struct Names<'a> {
    pub next_id: Id,
    values: FxHashMap<ValueName<'a>, Id>,
    awaited: FxHashMap<ValueName<'a>, Id>,
    /// The outermost first.
    regions: Vec<Scope<'a>>,
}

#[derive(Default)]
struct Scope<'a> {
    values: Vec<ValueName<'a>>,
    /// Each with whether it is defined.
    blocks: FxHashMap<&'a str, (Id, bool)>,
}

impl<'a> Names<'a> {
    pub fn starting_at(next_id: Id) -> Self {
        Self { next_id, ..Self::default() }
    }

    pub fn fresh(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn depth(&self) -> usize {
        self.regions.len()
    }

    pub fn enter(&mut self) {
        self.regions.push(Scope::default());
    }

    /// False if a successor has no block.
    pub fn leave(&mut self) -> bool {
        let scope = self.regions.pop().unwrap_or_default();
        scope.values.iter().for_each(|name| _ = self.values.remove(name));
        scope.blocks.values().all(|it| it.1)
    }

    pub fn are_all_defined(&self) -> bool {
        self.awaited.is_empty()
    }

    pub fn used(&mut self, name: ValueName<'a>) -> Id {
        self.values.get(&name).or(self.awaited.get(&name)).copied().unwrap_or_else(|| {
            let id = self.fresh();
            self.awaited.insert(name, id);
            id
        })
    }

    /// `None` if the name is taken.
    pub fn define(&mut self, name: ValueName<'a>) -> Option<Id> {
        let id = self.awaited.remove(&name).unwrap_or_else(|| self.fresh());
        self.regions.last_mut()?.values.push(name);
        self.values.insert(name, id).is_none().then_some(id)
    }

    /// `None` if it is defined twice.
    pub fn block(&mut self, name: &'a str, defines: bool) -> Option<Id> {
        let fresh = self.fresh();
        let (id, is_defined) =
            self.regions.last_mut()?.blocks.entry(name).or_insert((fresh, false));
        (!defines || !std::mem::replace(is_defined, true)).then_some(*id)
    }
}
