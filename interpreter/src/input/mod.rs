//! All that a function gets from outside when it runs alone, as plain data.

mod data;
mod text;

pub use data::{Data, Pointer, Target};
pub use text::describe;
pub(crate) use text::{describe_bytes, object_name};

use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Input {
    pub arguments: Vec<Argument>,
    pub objects: Vec<Object>,
    /// By the callee's plain name. The nth call takes the nth reply, and those after the last take
    /// the last. With none, a call returns zeros. A pure call always takes the first.
    pub replies: BTreeMap<String, Vec<Reply>>,
    /// Only a kernel has one.
    pub grid: Option<Grid>,
    /// Whether it is meant for a native run, so that allocation and output are made-up calls too.
    pub is_native: bool,
    /// The byte order of the target, which `lines` needs.
    pub big_endian: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// With its `%`.
    pub name: String,
    pub ty: String,
    pub data: Data,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// The variable that it is, which the module declares or exports. Bytes that `data` lacks keep
    /// their initialiser, or are zero.
    pub global: Option<String>,
    pub alignment: u64,
    pub data: Data,
}

/// What an external function does when it is called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// Padded with zeros, or cut, to the size of the result.
    pub result: Data,
    pub writes: Vec<Write>,
}

/// The callee copies `data` to `offset` bytes after one of its arguments, counted from zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub argument: usize,
    pub offset: u64,
    pub data: Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub order: Order,
}

/// The order of the groups, and of the work-items between two barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
    Shuffled(u64),
}

/// Names one `Data` of an input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Argument(usize),
    Object(usize),
    /// The callee, and which of its replies.
    Result(Rc<str>, usize),
    /// Also the argument that is written through.
    Write(Rc<str>, usize, usize),
}

impl Grid {
    pub(crate) fn work_items(&self) -> u64 {
        self.groups.iter().chain(&self.group_size).fold(1, |all, it| all.saturating_mul(*it as u64))
    }
}

impl Input {
    /// The name under which a [`Target::Callback`] has its replies.
    pub fn callback_name(number: u32) -> String {
        format!("callback.{number}")
    }

    pub(crate) fn part(&self, part: &Part) -> Option<&Data> {
        Some(match part {
            Part::Argument(index) => &self.arguments.get(*index)?.data,
            Part::Object(index) => &self.objects.get(*index)?.data,
            Part::Result(callee, turn) => &self.replies.get(&**callee)?.get(*turn)?.result,
            Part::Write(callee, turn, argument) => {
                let writes = &self.replies.get(&**callee)?.get(*turn)?.writes;
                &writes.iter().find(|it| it.argument == *argument)?.data
            }
        })
    }

    pub(crate) fn part_mut(&mut self, part: &Part) -> Option<&mut Data> {
        Some(match part {
            Part::Argument(index) => &mut self.arguments.get_mut(*index)?.data,
            Part::Object(index) => &mut self.objects.get_mut(*index)?.data,
            Part::Result(callee, turn) => {
                &mut self.replies.get_mut(&**callee)?.get_mut(*turn)?.result
            }
            Part::Write(callee, turn, argument) => {
                let writes = &mut self.replies.get_mut(&**callee)?.get_mut(*turn)?.writes;
                &mut writes.iter_mut().find(|it| it.argument == *argument)?.data
            }
        })
    }

    fn outer_data(&self) -> impl Iterator<Item = &Data> {
        let replies = self.replies.values().flatten();
        let replies =
            replies.flat_map(|it| it.writes.iter().map(|it| &it.data).chain([&it.result]));
        self.arguments.iter().map(|it| &it.data).chain(replies)
    }

    pub(crate) fn all_data(&self) -> impl Iterator<Item = &Data> {
        self.outer_data().chain(self.objects.iter().map(|it| &it.data))
    }

    pub(crate) fn pointers_mut(&mut self) -> impl Iterator<Item = &mut Pointer> {
        let replies = self.replies.values_mut().flatten().flat_map(|Reply { result, writes }| {
            writes.iter_mut().map(|it| &mut it.data).chain([result])
        });
        let objects = self.objects.iter_mut().map(|it| &mut it.data);
        let all = self.arguments.iter_mut().map(|it| &mut it.data).chain(replies).chain(objects);
        all.flat_map(|it| &mut it.pointers)
    }

    pub(crate) fn references_to(&self, object: usize) -> usize {
        let pointers = self.all_data().flat_map(|it| &it.pointers);
        pointers.filter(|it| it.target == Target::Object(object)).count()
    }

    /// Drops the objects that nothing leads to.
    pub(crate) fn prune(&mut self) {
        let mut is_reached = Vec::from_iter(self.objects.iter().map(|it| it.global.is_some()));
        let globals = self.objects.iter().filter(|it| it.global.is_some()).map(|it| &it.data);
        let mut pending = Vec::from_iter(self.outer_data().chain(globals));
        while let Some(data) = pending.pop() {
            for pointer in &data.pointers {
                if let Target::Object(index) = pointer.target
                    && is_reached.get(index) == Some(&false)
                {
                    is_reached[index] = true;
                    pending.push(&self.objects[index].data);
                }
            }
        }
        if !is_reached.contains(&false) {
            return;
        }
        let mut kept = is_reached.iter();
        self.objects.retain(|_| kept.next() == Some(&true));
        for pointer in self.pointers_mut() {
            if let Target::Object(index) = &mut pointer.target {
                *index -= is_reached.iter().take(*index).filter(|it| !**it).count();
            }
        }
    }
}
