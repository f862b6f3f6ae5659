//! Keeps `uselistorder` directives, which must list exactly a value's uses, true or absent.

use super::body::Editor;
use super::draft::Draft;
use super::statement_text::rewrite;
use crate::lexer::{Kind, tokens};
use crate::text::comma_separated;
use crate::{Item, ItemKind, Role, Space, cat, integer};

impl Editor<'_> {
    /// A value that lost uses keeps the order of as many as it has left.
    pub(super) fn repair_use_list_orders(&mut self) {
        let mut orders = std::mem::take(&mut self.function.use_list_orders);
        orders.retain_mut(|order| {
            let Some(value) = order.operands.first().and_then(|operand| operand.local()) else {
                return false;
            };
            let counts = |(operand, local): &(&crate::Operand, _)| {
                *local == value && !matches!(operand.role, Role::Debug | Role::Incoming)
            };
            let uses =
                self.function.instructions().flat_map(|it| it.locals()).filter(counts).count();
            let list = order.at(order.list);
            let numbers = tokens(list).filter(|token| token.kind == Kind::Integer);
            let mut indices: Vec<i128> =
                numbers.filter_map(|it| integer(it.span.of(list))).collect();
            let was_exact = indices.len() == self.base.analysis().uses(value).len();
            indices.retain(|index| *index < uses as i128);
            // LLVM refuses an order that changes nothing.
            let keeps = was_exact && indices.len() == uses && !indices.is_sorted();
            if keeps {
                let text = cat!("{ ", comma_separated(indices.iter().map(i128::to_string)), " }");
                let list = order.list;
                rewrite(order, vec![(list, text)]);
            }
            keeps
        });
        self.function.use_list_orders = orders;
    }
}

impl Draft<'_> {
    /// A top-level directive stays only while every item mentions its global as often as before.
    pub(super) fn repair_use_list_orders(&mut self) {
        let module = self.base;
        let is_order = |index: &usize| module.items[*index].kind == ItemKind::UseListOrder;
        let orders: Vec<usize> = (0..self.items.len()).filter(is_order).collect();
        if orders.is_empty() {
            return;
        }
        let changed: Vec<usize> =
            (0..self.items.len()).filter(|it| !self.is_untouched(*it)).collect();
        for order in orders {
            let directive = &module.items[order];
            let is_of_plain_global = directive.statement().keyword() == b"uselistorder"
                && memchr::memchr(b'(', &directive.text).is_none();
            let global = directive.references.iter().find(|it| it.space() == Space::Global);
            let holds = |index: &usize| {
                let Some(global) = global.filter(|_| is_of_plain_global) else { return false };
                let count = |item: &Item| item.references.iter().filter(|it| *it == global).count();
                let old = &module.items[*index];
                old.symbol != *global
                    && self.items[*index].as_deref().map_or(0, count) == count(old)
            };
            if !changed.iter().all(holds) {
                self.items[order] = None;
            }
        }
    }
}
