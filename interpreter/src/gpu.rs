//! Kernels, and the grids that their attributes allow.

use bstr::ByteSlice;
use ir::{Function, Module, PartKind, Statement, Symbol};

use crate::input::{Grid, Order};
use crate::metadata;

/// The address space of a group's shared memory, on AMDGPU and NVPTX alike.
pub(crate) const SHARED: u32 = 3;
const LARGEST_GROUP: [u32; 3] = [1024, 1024, 64];
const MOST_WORK_ITEMS: u64 = 4096;

/// What a work-item can ask about itself. The first four have three dimensions.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Query {
    Item(usize),
    Group(usize),
    GroupSize(usize),
    Groups(usize),
    Dispatch,
    ImplicitArguments,
    Arguments,
}

impl Query {
    pub const COUNT: usize = 15;

    pub fn index(self) -> usize {
        match self {
            Query::Item(dimension) => dimension,
            Query::Group(dimension) => 3 + dimension,
            Query::GroupSize(dimension) => 6 + dimension,
            Query::Groups(dimension) => 9 + dimension,
            Query::Dispatch => 12,
            Query::ImplicitArguments => 13,
            Query::Arguments => 14,
        }
    }
}

/// The grids on which a function may run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    required: Option<[u32; 3]>,
    /// The least and the greatest number of work-items in a group.
    items: (u32, u32),
    largest: [u32; 3],
    most_groups: [u32; 3],
}

pub fn is_kernel(module: &Module, function: Symbol) -> bool {
    let Some(header) = module.function(function).map(|it| &it.header) else { return false };
    let mut conventions = header.parts_of(PartKind::CallingConvention);
    conventions.any(|it| matches!(header.at(it.span), b"amdgpu_kernel" | b"ptx_kernel"))
        || annotation(module, function, "kernel") == Some(1)
}

/// An entry of `!nvvm.annotations`, such as `!{ptr @f, !"maxntidx", i32 64}`.
fn annotation(module: &Module, function: Symbol, key: &str) -> Option<u32> {
    let key = format!("!\"{key}\"");
    let nodes = module.items().filter(|it| it.text.starts_with(b"!") && it.mentions(function));
    nodes.into_iter().find_map(|node| {
        let mut values = metadata::values(node.statement()).skip_while(|it| *it != key.as_bytes());
        metadata::number(values.nth(1)?)?.try_into().ok()
    })
}

/// The text of a string attribute of a function, from after its name.
pub(crate) fn attribute<'m>(
    module: &'m Module,
    header: &'m Statement,
    name: &str,
) -> Option<&'m [u8]> {
    let groups =
        header.parts_of(PartKind::Attribute).filter_map(|it| metadata::node(module, header, it));
    let name = format!("\"{name}\"");
    groups.chain([header]).find_map(|statement| {
        let mut parts = statement.parts.iter().map(|it| statement.at(it.span));
        parts.find_map(|it| it.strip_prefix(name.as_bytes()))
    })
}

impl Launch {
    pub fn of(module: &Module, function: &Function) -> Launch {
        let header = &*function.header;
        let number = |text: &[u8]| u32::try_from(metadata::number(text)?).ok();
        let sizes = |numbers: Vec<u32>| {
            (!numbers.is_empty()).then(|| [0, 1, 2].map(|it| numbers.get(it).copied().unwrap_or(1)))
        };
        let listed = |name| {
            let words = attribute(module, header, name)?.fields_with(|it| !it.is_ascii_digit());
            sizes(words.filter_map(number).collect())
        };
        let annotated = |name: &str| {
            let each = ["x", "y", "z"]
                .map(|it| annotation(module, function.symbol, &format!("{name}{it}")));
            each.iter().any(Option::is_some).then(|| each.map(|it| it.unwrap_or(1)))
        };
        let node =
            header.part("!reqd_work_group_size").and_then(|it| metadata::node(module, header, it));
        let required = node.and_then(|it| sizes(metadata::values(it).filter_map(number).collect()));
        Launch {
            required: required.or(listed("nvvm.reqntid")).or_else(|| annotated("reqntid")),
            items: listed("amdgpu-flat-work-group-size").map_or((1, 1024), |it| (it[0], it[1])),
            largest: listed("nvvm.maxntid")
                .or_else(|| annotated("maxntid"))
                .unwrap_or(LARGEST_GROUP),
            most_groups: listed("amdgpu-max-num-workgroups").unwrap_or([u32::MAX; 3]),
        }
    }

    pub fn allows(&self, grid: &Grid) -> bool {
        let within =
            |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|it| (1..=most[it]).contains(&sizes[it]));
        grid.work_items() <= MOST_WORK_ITEMS
            && within(grid.groups, self.most_groups)
            && within(grid.group_size, self.largest)
            && self.required.is_none_or(|it| it == grid.group_size)
            && (self.items.0..=self.items.1).contains(&grid.group_size.iter().product())
    }

    /// The smallest grid, unless the attributes contradict each other.
    pub fn smallest(&self) -> Grid {
        let group_size = self.required.unwrap_or([self.items.0.max(1), 1, 1]);
        Grid { groups: [1; 3], group_size, order: Order::Ascending }
    }
}
