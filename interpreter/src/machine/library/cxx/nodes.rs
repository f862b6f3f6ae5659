//! What links the nodes of `std::list`, `std::map` and `std::set`, and sizes a hash table.
//!
//! A tree has a header, whose parent is the root and whose children are the first and last nodes.

use crate::halt::{Step, unsupported};
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::library::Entry;

/// The words of a list's node, and of a tree's after its colour.
const NEXT: u64 = 0;
const PREVIOUS: u64 = 1;
const PARENT: u64 = 1;
const LEFT: u64 = 2;
const RIGHT: u64 = 3;
const RED: u64 = 0;
const BLACK: u64 = 1;
/// How the buckets of a table grow as its elements come one by one. The order of iteration shows it.
const BUCKETS: [u64; 12] = [1, 13, 29, 59, 127, 257, 541, 1109, 2357, 5087, 10273, 20753];

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "_ZNSt8__detail15_List_node_base7_M_hookEPS0_" => ("v:pp", |m, a| {
            let previous = m.member(a[1], PREVIOUS)?;
            m.link(previous, a[0])?;
            m.link(a[0], a[1])
        }),
        "_ZNSt8__detail15_List_node_base9_M_unhookEv" => ("v:p", |m, a| {
            let (previous, next) = (m.member(a[0], PREVIOUS)?, m.member(a[0], NEXT)?);
            m.link(previous, next)
        }),
        "_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base"
        | "_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base" => {
            ("p:p", |m, a| m.neighbour(a[0], RIGHT))
        }
        "_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base"
        | "_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base" => {
            ("p:p", |m, a| m.neighbour(a[0], LEFT))
        }
        "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_" => {
            ("v:bppp", |m, a| {
                m.attach(a[1], a[2], if a[0].bits != 0 { LEFT } else { RIGHT }, a[3])?;
                m.rebalance(a[1], a[3]).map(|()| Cell::ZERO)
            })
        }
        "_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_" => {
            ("p:pp", |m, a| m.detach(a[0], a[1]).map(|()| a[0]))
        }
        "_ZNKSt8__detail20_Prime_rehash_policy14_M_need_rehashEmmm" => ("t:pqqq", |m, a| {
            let is_usual = m.number(a[0], 32)? == 1f32.to_bits().into() && a[3].bits == 1;
            let step = BUCKETS.windows(2).find(|it| is_usual && it[0] == a[1].bits);
            let step = step.ok_or_else(|| unsupported("a hash table of this size or load"))?;
            let grows = a[2].bits >= m.count(a[0], 1)?;
            if grows {
                m.set_field(a[0], 1, Cell::known(step[1]))?;
            }
            m.library.second = Some(Cell::known(if grows { step[1] } else { 0 }));
            Ok(Cell::truth(grows))
        }),
        _ => return None,
    })
}

fn opposite(side: u64) -> u64 {
    LEFT + RIGHT - side
}

impl Machine<'_> {
    fn link(&mut self, first: Cell, second: Cell) -> Step<Cell> {
        self.set_field(first, NEXT, second)?;
        self.set_field(second, PREVIOUS, first).map(|()| Cell::ZERO)
    }

    /// Each link costs a step, so that a broken tree cannot hold a run for ever.
    fn follow(&mut self, node: Cell, link: u64) -> Step<Cell> {
        self.state.context.spend(1)?;
        self.member(node, link)
    }

    fn is_red(&mut self, node: Cell) -> Step<bool> {
        Ok(node != Cell::ZERO && self.number(node, 32)? == RED)
    }

    fn paint(&mut self, node: Cell, colour: u64) -> Step {
        self.state.write_word(node, 32, Cell::known(colour))
    }

    /// The root is also its parent's parent, but is black.
    fn is_header(&mut self, node: Cell) -> Step<bool> {
        let parent = self.follow(node, PARENT)?;
        Ok(parent == Cell::ZERO
            || self.is_red(node)? && self.follow(parent, PARENT)?.bits == node.bits)
    }

    fn side_of(&mut self, node: Cell, parent: Cell) -> Step<u64> {
        Ok(if self.follow(parent, LEFT)?.bits == node.bits { LEFT } else { RIGHT })
    }

    fn outermost(&mut self, mut node: Cell, side: u64) -> Step<Cell> {
        loop {
            match self.follow(node, side)? {
                Cell::ZERO => return Ok(node),
                child => node = child,
            }
        }
    }

    fn neighbour(&mut self, mut node: Cell, side: u64) -> Step<Cell> {
        if self.is_header(node)? {
            return if side == LEFT {
                self.follow(node, RIGHT)
            } else {
                Err(unsupported("a step beyond the end of a tree"))
            };
        }
        let child = self.follow(node, side)?;
        if child != Cell::ZERO {
            return self.outermost(child, opposite(side));
        }
        loop {
            let parent = self.follow(node, PARENT)?;
            if self.is_header(parent)? || self.side_of(node, parent)? != side {
                return Ok(parent);
            }
            node = parent;
        }
    }

    fn set_child(&mut self, parent: Cell, link: u64, child: Cell) -> Step {
        self.set_field(parent, link, child)?;
        if child == Cell::ZERO { Ok(()) } else { self.set_field(child, PARENT, parent) }
    }

    /// Hangs `new` where `old` hangs.
    fn supplant(&mut self, old: Cell, new: Cell, header: Cell) -> Step {
        let parent = self.follow(old, PARENT)?;
        let link = if parent.bits == header.bits { PARENT } else { self.side_of(old, parent)? };
        self.set_child(parent, link, new)
    }

    /// Moves a node down to this side, and its other child up.
    fn rotate(&mut self, node: Cell, side: u64, header: Cell) -> Step {
        let risen = self.follow(node, opposite(side))?;
        let inner = self.follow(risen, side)?;
        self.supplant(node, risen, header)?;
        self.set_child(node, opposite(side), inner)?;
        self.set_child(risen, side, node)
    }

    fn attach(&mut self, node: Cell, parent: Cell, side: u64, header: Cell) -> Step {
        let is_root = parent.bits == header.bits;
        for end in [LEFT, RIGHT] {
            self.set_field(node, end, Cell::ZERO)?;
            if is_root || end == side && self.follow(header, end)?.bits == parent.bits {
                self.set_field(header, end, node)?;
            }
        }
        self.paint(node, RED)?;
        self.set_child(parent, if is_root { PARENT } else { side }, node)
    }

    fn rebalance(&mut self, mut node: Cell, header: Cell) -> Step {
        loop {
            let mut parent = self.follow(node, PARENT)?;
            if parent.bits == header.bits {
                return self.paint(node, BLACK);
            } else if !self.is_red(parent)? {
                return Ok(());
            }
            let above = self.follow(parent, PARENT)?;
            let side = self.side_of(parent, above)?;
            let uncle = self.follow(above, opposite(side))?;
            self.paint(above, RED)?;
            if !self.is_red(uncle)? {
                if self.side_of(node, parent)? != side {
                    self.rotate(parent, side, header)?;
                    parent = node;
                }
                self.paint(parent, BLACK)?;
                return self.rotate(above, opposite(side), header);
            }
            self.paint(parent, BLACK)?;
            self.paint(uncle, BLACK)?;
            node = above;
        }
    }

    /// The tree gets no deeper, so it is not balanced again.
    fn detach(&mut self, node: Cell, header: Cell) -> Step {
        let (left, right) = (self.follow(node, LEFT)?, self.follow(node, RIGHT)?);
        let mut heir = if left == Cell::ZERO { right } else { left };
        if left != Cell::ZERO && right != Cell::ZERO {
            heir = self.outermost(right, LEFT)?;
            let orphan = self.follow(heir, RIGHT)?;
            self.supplant(heir, orphan, header)?;
            for side in [LEFT, RIGHT] {
                let child = self.follow(node, side)?;
                self.set_child(heir, side, child)?;
            }
        }
        self.supplant(node, heir, header)?;
        let root = self.follow(header, PARENT)?;
        for end in [LEFT, RIGHT] {
            let last = if root == Cell::ZERO { header } else { self.outermost(root, end)? };
            self.set_field(header, end, last)?;
        }
        if root == Cell::ZERO { Ok(()) } else { self.paint(root, BLACK) }
    }
}
