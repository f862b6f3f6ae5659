//! What counts as smaller.

use reducers::Counts;

use crate::edit::CAST;
use crate::module::{Module, Op};

/// Earlier fields count for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub operations: usize,
    blocks: usize,
    /// Operands, results and arguments.
    values: usize,
    /// A value made from nothing says less to a reader than a constant.
    casts: usize,
    attributes: usize,
    weight: usize,
}

impl Module {
    pub fn size(&self) -> Size {
        let aliases = self.aliases.iter().flatten().map(|it| 2 + it.value.weight());
        let resources = self.resources.iter().map(|it| it.value.weight());
        let mut size = Size { weight: aliases.chain(resources).sum(), ..Size::default() };
        for op in self.ops() {
            let arguments: usize = op.blocks().map(|it| it.arguments.len()).sum();
            size.operations += 1;
            size.blocks += op.blocks().count();
            size.values += op.operands.len() + op.results.len() + arguments;
            size.casts += usize::from(&*op.name == CAST);
            size.attributes += op.all_attributes().count();
            size.weight += op.texts().map(|it| it.weight()).sum::<usize>();
        }
        size
    }

    /// The bytes are an estimate, which spares printing the module.
    pub fn counts(&self) -> Counts {
        const PER_OPERATION: usize = 32;
        let bytes = |op: &&Op| op.name.len() + op.texts().map(|it| it.len() + 4).sum::<usize>();
        let ops = self.ops();
        let data = self.resources.iter().map(|it| it.value.len());
        Counts {
            functions: ops.iter().filter(|op| op.is_function() && op.entry().is_some()).count(),
            instructions: ops.len(),
            bytes: ops.iter().map(bytes).chain(data).sum::<usize>() + PER_OPERATION * ops.len(),
        }
    }
}
