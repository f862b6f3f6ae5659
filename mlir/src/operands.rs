//! Operands come in groups, whose sizes an attribute gives.

use crate::module::{Op, Value, take_unless};
use crate::scan::list;

pub(crate) const OPERAND_SIZES: &str = "operandSegmentSizes";
const RESULT_SIZES: &str = "resultSegmentSizes";

impl Op {
    pub fn sizes(&self, name: &str) -> Option<Vec<usize>> {
        let sizes = list(self.attribute(name)?, "array<i32:", ">")?;
        // No file has room for more values than that, and sums of such sizes cannot overflow.
        sizes.into_iter().map(|it| it.parse::<u32>().ok().map(|it| it as usize)).collect()
    }

    pub fn set_sizes(&mut self, name: &str, sizes: &[usize]) {
        let sizes = Vec::from_iter(sizes.iter().map(usize::to_string));
        self.set_attribute(name, format!("array<i32: {}>", sizes.join(", ")));
    }

    pub fn keep_operands(&mut self, keep: &[bool]) {
        self.shrink_groups(OPERAND_SIZES, keep);
        take_unless(&mut self.operands, keep);
    }

    /// Gives the others.
    pub fn keep_results(&mut self, keep: &[bool]) -> Vec<Value> {
        self.shrink_groups(RESULT_SIZES, keep);
        take_unless(&mut self.results, keep)
    }

    /// Adds to the last group that has any, or else to the first.
    pub fn add_operands(&mut self, added: Vec<Value>) {
        if let Some(mut sizes) = self.sizes(OPERAND_SIZES).filter(|it| !it.is_empty()) {
            let group = sizes.iter().rposition(|it| *it > 0).unwrap_or(0);
            sizes[group] += added.len();
            self.set_sizes(OPERAND_SIZES, &sizes);
        }
        self.operands.extend(added);
    }

    fn shrink_groups(&mut self, name: &str, keep: &[bool]) {
        if let Some(mut sizes) = self.sizes(name).filter(|_| keep.contains(&false)) {
            let mut keep = keep.iter();
            for size in &mut sizes {
                *size -= keep.by_ref().take(*size).filter(|it| !**it).count();
            }
            self.set_sizes(name, &sizes);
        }
    }
}

/// `keep` for a list of `length` items whose last ones it is about.
pub(crate) fn at_end(length: usize, keep: &[bool]) -> Vec<bool> {
    let mut all = vec![true; length.saturating_sub(keep.len())];
    all.extend(&keep[keep.len().saturating_sub(length)..]);
    all
}
