//! Ancestry in a graph whose parents are numbered before their children.

use super::Position;

#[derive(Clone, Debug)]
pub(super) struct Graph {
    /// The parents of position `p` are `parents[starts[p]..starts[p + 1]]`.
    starts: Vec<usize>,
    parents: Vec<Position>,
}

impl Graph {
    pub fn new(lists: impl IntoIterator<Item = impl IntoIterator<Item = Position>>) -> Self {
        let mut graph = Self { starts: vec![0], parents: Vec::new() };
        for (child, parents) in lists.into_iter().enumerate() {
            for parent in parents {
                assert!(parent < child, "parent {parent} does not come before its child {child}");
                graph.parents.push(parent);
            }
            graph.starts.push(graph.parents.len());
        }
        graph
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn parents(&self, of: Position) -> &[Position] {
        &self.parents[self.starts[of]..self.starts[of + 1]]
    }

    pub fn set_of(&self, positions: impl IntoIterator<Item = Position>) -> Vec<bool> {
        let mut set = vec![false; self.len()];
        positions.into_iter().for_each(|position| set[position] = true);
        set
    }

    /// A position counts among its own ancestors.
    pub fn ancestors(&self, of: Position) -> Vec<bool> {
        let mut set = self.set_of([of]);
        for position in (0..=of).rev() {
            if set[position] {
                self.parents(position).iter().for_each(|&parent| set[parent] = true);
            }
        }
        set
    }

    /// A position counts among its own descendants.
    pub fn descendants(&self, of: Position) -> Vec<bool> {
        let mut set = self.set_of([of]);
        for position in of + 1..self.len() {
            set[position] = self.parents(position).iter().any(|&parent| set[parent]);
        }
        set
    }

    /// The part of the graph on `members`, which ascend, numbered by their place among them.
    pub fn among(&self, members: &[Position]) -> Self {
        Self::new(members.iter().map(|&member| {
            self.parents(member).iter().filter_map(|parent| members.binary_search(parent).ok())
        }))
    }

    /// For each position, how many of its ancestors are marked.
    pub fn count_ancestors(&self, marked: &[bool]) -> Vec<u64> {
        let mut counts = self.count_at_merges(marked);
        for position in 0..self.len() {
            let own = u64::from(marked[position]);
            match *self.parents(position) {
                [] => counts[position] = own,
                [parent] => counts[position] = counts[parent] + own,
                _ => {}
            }
        }
        counts
    }

    /// The parents of a merge share ancestors, so their counts do not add up. This passes bit sets
    /// down the graph instead, one word of marked positions at a time to keep memory linear.
    fn count_at_merges(&self, marked: &[bool]) -> Vec<u64> {
        let mut counts = vec![0; self.len()];
        let Some(last_merge) = (0..self.len()).rfind(|&at| self.parents(at).len() > 1) else {
            return counts;
        };
        let marked: Vec<Position> = (0..=last_merge).filter(|&at| marked[at]).collect();
        let mut reached = vec![0u128; last_merge + 1];
        for word in marked.chunks(u128::BITS as usize) {
            reached.fill(0);
            word.iter().enumerate().for_each(|(bit, &position)| reached[position] = 1 << bit);
            for position in word[0]..=last_merge {
                let parents = self.parents(position);
                for &parent in parents {
                    reached[position] |= reached[parent];
                }
                if parents.len() > 1 {
                    counts[position] += u64::from(reached[position].count_ones());
                }
            }
        }
        counts
    }
}
