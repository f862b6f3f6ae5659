//! Gives a definition again to each value that lost its own and is still used.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Editor, Fill};
use crate::module::{Block, Id, Op, Value};
use crate::text::Text;

/// Makes a value of any type from nothing, and every tool knows it.
pub(crate) const CAST: &str = "builtin.unrealized_conversion_cast";

/// What is known inside one function.
#[derive(Default)]
struct Scope {
    /// The values that dominate the place, by type, the nearest last.
    visible: FxHashMap<Text, Vec<Id>>,
    defined: Vec<Text>,
    /// `None` outside a function.
    added: Option<Vec<Value>>,
}

impl Editor<'_> {
    pub(super) fn fill_holes(&mut self, top: &mut Block) {
        let (used, mut has_holes) = (self.update_uses(top), false);
        top.each_block(&mut |block| {
            block.ops.retain(|op| {
                op.hole.is_none() || op.results.iter().any(|it| used.contains(&it.id))
            });
            has_holes |= block.ops.iter().any(|op| op.hole.is_some());
        });
        if has_holes {
            self.fill_block(top, &mut Scope::default());
            self.update_uses(top);
        }
    }

    /// Gives the values that are used.
    fn update_uses(&self, top: &mut Block) -> FxHashSet<Id> {
        let mut used = FxHashSet::default();
        top.each_op(&mut |op| {
            for operand in &mut op.operands {
                operand.id = self.resolve(operand.id);
                used.insert(operand.id);
            }
        });
        used
    }

    fn fill_block(&mut self, block: &mut Block, scope: &mut Scope) {
        scope.define(&block.arguments);
        block.ops.retain_mut(|op| {
            let stays = match op.hole.take() {
                Some(fill) => self.fill(op, fill, scope),
                None => {
                    self.fill_inside(op, scope);
                    true
                }
            };
            scope.define(if stays { &op.results } else { &[] });
            stays
        });
    }

    fn fill_inside(&mut self, op: &mut Op, outer: &mut Scope) {
        let mut own = Scope { added: op.signature().map(|_| Vec::new()), ..Scope::default() };
        let is_isolated = op.is_function() || op.symbol().is_some();
        let scope = if is_isolated { &mut own } else { outer };
        for blocks in &mut op.regions {
            let before = scope.defined.len();
            let mut after_entry = None;
            for block in blocks {
                self.fill_block(block, scope);
                // Only the entry block is sure to dominate another.
                let kept = *after_entry.get_or_insert(scope.defined.len());
                scope.forget_after(kept);
            }
            scope.forget_after(before);
        }
        if let Some(added) = own.added.filter(|it| !it.is_empty()) {
            self.add_arguments(op, added);
        }
    }

    /// False if no operation is needed.
    fn fill(&mut self, hole: &mut Op, fill: Fill, scope: &mut Scope) -> bool {
        let value = hole.results[0].clone();
        if let (Fill::Operand(_) | Fill::Argument, Some(added)) = (fill, &mut scope.added) {
            added.push(value);
            return false;
        }
        let nearest = scope.visible.get(&value.ty).and_then(|it| it.last());
        if let Some(nearest) = nearest.filter(|_| !matches!(fill, Fill::Constant(_) | Fill::Cast)) {
            self.replaced.insert(value.id, *nearest);
            return false;
        }
        match if let Fill::Constant(number) = fill { literal(&value.ty, number) } else { None } {
            Some(number) => {
                let is_llvm = hole.dialect() == "llvm";
                hole.name = if is_llvm { "llvm.mlir.constant" } else { "arith.constant" }.into();
                hole.set_attribute("value", number);
            }
            None => hole.name = CAST.into(),
        }
        true
    }
}

impl Scope {
    fn define(&mut self, values: &[Value]) {
        for value in values {
            self.visible.entry(value.ty.clone()).or_default().push(value.id);
            self.defined.push(value.ty.clone());
        }
    }

    fn forget_after(&mut self, count: usize) {
        for ty in self.defined.drain(count..) {
            self.visible.get_mut(&ty).and_then(Vec::pop);
        }
    }
}

/// The attribute for `number`, in each element, if `ty` is one of the builtin types that have one.
pub(crate) fn literal(ty: &str, number: u8) -> Option<String> {
    let shaped =
        ["tensor<", "vector<"].iter().find_map(|it| ty.strip_prefix(it)?.strip_suffix('>'));
    let is_size = |c: char| c.is_ascii_digit() || "x[]".contains(c);
    let element = shaped.map_or(ty, |it| it.trim_start_matches(is_size));
    let is_numbered = |starts: &[&str]| {
        let mut widths = starts.iter().filter_map(|it| element.strip_prefix(it));
        widths.any(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let scalar = match () {
        () if element == "index" || is_numbered(&["i", "si", "ui"]) => number.to_string(),
        () if is_numbered(&["f", "bf", "tf"]) => format!("{number}.0"),
        () => return None,
    };
    Some(if shaped.is_some() {
        format!("dense<{scalar}> : {ty}")
    } else {
        format!("{scalar} : {ty}")
    })
}
