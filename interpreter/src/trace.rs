//! What a run on a made-up input tells the search: where it went, what it read and what it lacked.

use std::cmp::Ordering;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::halt::Site;
use crate::input::Part;
use crate::shape::{Scalar, Shape};

/// How many features are told apart.
pub(crate) const FEATURES: usize = 1 << 14;
/// How far from its start an object may grow, either way.
pub(crate) const LARGEST_OBJECT: i64 = 1 << 16;
const MOST_FIELDS: usize = 512;
const MOST_COMPARISONS: usize = 256;
const MOST_WANTS: usize = 64;

#[derive(Default)]
pub(crate) struct Trace {
    counts: Vec<u8>,
    /// The edges and the outcomes of comparisons that the run met, each once.
    features: Vec<u16>,
    last_block: Site,
    /// By slot and offset.
    loaded: FxHashSet<(usize, usize)>,
    /// It varies what is sampled.
    pub turn: usize,
    pub hints: Hints,
    /// For each object of the input.
    pub extents: Vec<Extent>,
    pub wants: Vec<Want>,
}

/// What is worth changing in an input.
#[derive(Clone, Default)]
pub(crate) struct Hints {
    /// In the order in which they were first read.
    pub fields: Vec<Field>,
    pub comparisons: Vec<Comparison>,
    /// Memory that external calls could write, with its size.
    pub writable: Vec<(Part, usize)>,
    /// Objects whose addresses were compared.
    pub compared_objects: Vec<[usize; 2]>,
}

/// A scalar of the input that the run read.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub part: Part,
    pub at: usize,
    pub scalar: Scalar,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    pub operands: [u64; 2],
    pub scalar: Scalar,
    /// How many fields had been read.
    pub fields: usize,
}

/// Bytes of an object that came from the input.
#[derive(Clone, Debug)]
pub(crate) struct Feed {
    pub start: usize,
    pub size: usize,
    pub part: Part,
    pub at: usize,
}

/// The offsets and the alignment that the run needed of an object.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    pub low: i64,
    pub high: i64,
    pub alignment: u64,
}

/// A change to the input that may let the run go further.
#[derive(Clone, Debug)]
pub(crate) enum Want {
    /// This number was used as an address.
    Address(u64),
    /// A number broke its range.
    InRange(u64, (u128, u128)),
    /// These objects were ordered or subtracted, as an end and its beginning are.
    SameObject([usize; 2]),
    /// This object was called.
    Function(usize),
    /// This object is a result whose size the call gave.
    Size(usize, u64),
    /// A variable that the input lacks, and its size.
    Variable(String, usize),
    /// A reply of this callee for this turn, whose result has this type.
    Reply(Rc<str>, usize, Rc<Shape>),
    /// A write of so many bytes, to initialise a local or since no more fit.
    Write(Part, usize),
}

impl Trace {
    pub fn restart(&mut self, objects: usize) {
        self.counts.resize(FEATURES, 0);
        self.features.drain(..).for_each(|it| self.counts[usize::from(it)] = 0);
        (self.last_block, self.turn) = (0, self.turn + 1);
        self.loaded.clear();
        self.wants.clear();
        self.extents.clear();
        self.extents.resize(objects, Extent::default());
        let Hints { fields, comparisons, writable, compared_objects } = &mut self.hints;
        fields.clear();
        comparisons.clear();
        writable.clear();
        compared_objects.clear();
    }

    /// Each feature, with one bit for the magnitude of its count.
    pub fn features(&self) -> impl Iterator<Item = (usize, u8)> {
        let magnitude =
            |count: u8| 1 << if count < 4 { count - 1 } else { 3 + count.ilog2() as u8 / 2 };
        self.features
            .iter()
            .map(|it| usize::from(*it))
            .map(move |it| (it, magnitude(self.counts[it])))
    }

    fn meet(&mut self, feature: u32) -> u8 {
        let index = (feature.wrapping_mul(0x9e37_79b1) >> (32 - FEATURES.ilog2())) as usize;
        let Some(count) = self.counts.get_mut(index) else { return u8::MAX };
        if *count == 0 {
            self.features.push(index as u16);
        }
        *count = count.saturating_add(1);
        *count
    }

    pub fn enter_block(&mut self, block: Site) {
        self.meet(block ^ self.last_block.rotate_left(16));
        self.last_block = block;
    }

    pub fn compare(&mut self, site: Site, operands: [u64; 2], scalar: Scalar) {
        let [a, b] = operands;
        let signs = (a ^ b) >> (scalar.width - 1) & 1;
        let outcome = (a.cmp(&b) as i32 + 2) as u32 | (signs as u32) << 2;
        let count = usize::from(self.meet(!site ^ outcome << 28));
        if count <= 2 || count == 3 + self.turn % 8 {
            self.hint(operands, scalar);
        }
    }

    /// For a comparison whose operands cannot be chosen.
    pub fn note_outcome(&mut self, site: Site, order: Ordering) {
        self.meet(!site ^ ((order as i32 + 10) as u32) << 28);
    }

    pub fn is_first_at(&mut self, site: Site) -> bool {
        self.loaded.insert((usize::MAX, site as usize))
    }

    pub fn hint(&mut self, operands: [u64; 2], scalar: Scalar) {
        let Hints { comparisons, fields, .. } = &mut self.hints;
        if comparisons.len() < MOST_COMPARISONS {
            comparisons.push(Comparison { operands, scalar, fields: fields.len() });
        }
    }

    /// Whether a load from this place is still worth a `Field`.
    pub fn is_new(&mut self, slot: usize, offset: usize) -> bool {
        !self.is_full() && self.loaded.insert((slot, offset))
    }

    pub fn is_full(&self) -> bool {
        self.hints.fields.len() >= MOST_FIELDS
    }

    /// All of a value is read.
    pub fn read(&mut self, part: &Part, shape: &Shape) {
        shape.each_field(0, &mut |at, scalar| {
            if !self.is_full() {
                self.hints.fields.push(Field { part: part.clone(), at, scalar });
            }
        });
    }

    /// The run needs `size` bytes at this offset of an object of the input.
    pub fn need(&mut self, object: usize, offset: i64, size: u64, alignment: u64) {
        let end = offset.saturating_add_unsigned(size);
        let is_near = offset > -LARGEST_OBJECT / 16 && end <= LARGEST_OBJECT;
        if let Some(extent) = self.extents.get_mut(object).filter(|_| is_near) {
            (extent.low, extent.high) = (extent.low.min(offset), extent.high.max(end));
            extent.alignment = extent.alignment.max(alignment);
        }
    }

    pub fn want(&mut self, want: Want) {
        if self.wants.len() < MOST_WANTS {
            self.wants.push(want);
        }
    }
}
