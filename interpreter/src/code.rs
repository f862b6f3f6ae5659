//! A function in the form that runs: operations on numbered registers.

use std::cell::OnceCell;
use std::rc::Rc;

use ir::{Symbol, Type};
use rustc_hash::FxHashMap;

use crate::compute::{Flags, Formula};
use crate::gpu::Query;
use crate::halt::{Halt, Site};
use crate::memory::{Declared, Effects, Permission, Rights};
use crate::quick::Quick;
use crate::shape::{Class, Form, Scalar, Shape};
use crate::track::Track;

/// The first register of a value, in the running function's frame or among the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub u32);

impl Slot {
    pub const CONSTANT: u32 = 1 << 31;
    /// The first constant is a known zero.
    pub const ZERO: Slot = Slot(Slot::CONSTANT);

    pub fn is_constant(self) -> bool {
        self.0 >= Slot::CONSTANT
    }

    #[inline(always)]
    pub fn plus(self, cells: u32) -> Slot {
        Slot(self.0 + cells)
    }
}

/// A value, and its type.
#[derive(Clone, Debug)]
pub(crate) struct Typed {
    pub slot: Slot,
    pub shape: Rc<Shape>,
}

pub(crate) type BlockIndex = usize;

#[derive(Debug)]
pub(crate) struct Code {
    pub symbol: Symbol,
    pub signature: Signature,
    /// The parameters are the first registers.
    pub cells: usize,
    pub ops: Vec<Op>,
    /// One for each of `ops`.
    pub quick: Vec<Quick>,
    pub blocks: Vec<Block>,
    /// The size of the locals that are kept in registers.
    pub local_bytes: u64,
    pub nounwind: bool,
    pub willreturn: bool,
    pub norecurse: bool,
    pub nosync: bool,
    /// Of an external function that is made up.
    pub contract: Option<Rc<Contract>>,
}

/// What the attributes of a declaration or of a call ask of a made-up external function.
#[derive(Debug)]
pub(crate) struct Contract {
    pub effects: Effects,
    pub arguments: Vec<Permission>,
    pub types: Vec<Type>,
    pub returned: Option<usize>,
    /// The arguments that `allocsize` names.
    pub size_factors: Vec<usize>,
    pub never_returns: bool,
    pub is_speculatable: bool,
    pub returns_new_memory: bool,
    /// Whether metadata says more about what it leaves alone.
    pub is_scoped: bool,
}

/// What a run on a made-up input tells the search.
#[derive(Debug)]
pub(crate) enum Probe {
    Block(Site),
    Compare {
        operands: [Slot; 2],
        scalar: Scalar,
        orders: bool,
    },
    /// A subtraction, which may be of two pointers.
    Distance([Slot; 2]),
    /// A sum or a difference that may not wrap.
    Wrap {
        operands: [Slot; 2],
        scalar: Scalar,
        subtracts: bool,
        flags: Flags,
    },
    /// The value, its width and the cases.
    Switch(Slot, u32, Vec<u64>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub first_op: usize,
    pub steps: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub result: Rc<Shape>,
    pub parameters: Vec<Rc<Shape>>,
    pub variadic: bool,
    /// Whether it has the C calling convention.
    pub is_c: bool,
    /// A hash of the calling convention, the types, and the attributes that move arguments.
    pub key: u64,
    /// `zeroext` and `signext` of the result and then of each parameter.
    pub extensions: Vec<Option<Extension>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extension {
    Zero,
    Sign,
}

impl Signature {
    /// Whether it is a C prototype such as `i:pz.`, which is `int (void *, size_t, ...)`.
    /// The other letters are `v`oid, `q` for 64 bits, `f`loat, `d`ouble and `x` for long double.
    /// A `b`ool has 1 bit, a `c`har 8 and a `s`hort 16, and a `t`uple has two members.
    pub fn is(&self, prototype: &str, pointer_width: u32) -> bool {
        let letter = |shape: &Shape| match shape.form {
            Form::Scalar(Scalar { class: Class::Pointer, .. }) => 'p',
            Form::Scalar(Scalar { class: Class::Integer, width: 32 }) => 'i',
            Form::Scalar(Scalar { class: Class::Integer, width: 64 }) => 'q',
            Form::Scalar(Scalar { class: Class::Float(_), width: 32 }) => 'f',
            Form::Scalar(Scalar { class: Class::Float(_), width: 64 }) => 'd',
            Form::Scalar(Scalar { class: Class::Float(_), width: 65.. }) => 'x',
            Form::Scalar(Scalar { class: Class::Integer, width: 1 }) => 'b',
            Form::Scalar(Scalar { class: Class::Integer, width: 8 }) => 'c',
            Form::Scalar(Scalar { class: Class::Integer, width: 16 }) => 's',
            _ if shape.cells == 0 => 'v',
            _ if shape.cells == 2 && shape.lanes().is_err() => 't',
            _ => '?',
        };
        let parameters = self.parameters.iter().map(|shape| letter(shape));
        let own = [letter(&self.result), ':'].into_iter().chain(parameters);
        let size = if pointer_width == 64 { "q" } else { "i" };
        self.is_c
            && own.chain(self.variadic.then_some('.')).eq(prototype.replace('z', size).chars())
    }
}

#[derive(Debug)]
pub(crate) struct Op {
    pub kind: OpKind,
    pub to: Slot,
    /// The prologue has none, so that the call is blamed for its arguments.
    pub site: Site,
}

#[derive(Debug)]
pub(crate) enum OpKind {
    Do(Action),
    Jump(BlockIndex),
    Branch(Slot, [BlockIndex; 2]),
    Switch(Box<Switch>),
    IndirectBranch(Slot, Vec<(Symbol, BlockIndex)>),
    Call(Box<CallSite>),
    /// One that needs the frames.
    Intrinsic(Box<Intrinsic>),
    Return(Slot, u32),
    /// The body of a function of the library.
    Library,
    Barrier,
    /// The types that it catches, and whether it is also a cleanup.
    LandingPad(Vec<Slot>, bool),
    Resume(Slot),
    /// `va_arg` on this list.
    NextArgument(Slot, Scalar),
    Note(Note),
}

/// What a run that is profiled or watched records.
#[derive(Debug)]
pub(crate) enum Note {
    Block(Symbol),
    Parameter(Symbol, Typed),
    Value(Symbol, Typed),
    Arguments(Vec<Typed>),
    Result(Typed),
}

#[derive(Debug)]
pub(crate) struct Switch {
    pub value: Input,
    pub cases: FxHashMap<u128, BlockIndex>,
    pub default: BlockIndex,
}

#[derive(Debug)]
pub(crate) struct CallSite {
    pub callee: Slot,
    pub is_direct: bool,
    pub arguments: Vec<Argument>,
    pub signature: Signature,
    /// The key if all arguments are parameters, as when C calls a function with no prototype.
    pub unprototyped_key: u64,
    /// Its copies and guards last until the callee returns.
    pub setup: Vec<Op>,
    pub unwind: Option<BlockIndex>,
    pub nounwind: bool,
    pub builtin: bool,
    /// The number of the function that a direct call goes to, once it has been found to agree.
    pub resolved: OnceCell<usize>,
    /// Only where a function runs alone.
    pub contract: Option<Rc<Contract>>,
}

#[derive(Debug)]
pub(crate) struct Intrinsic {
    pub name: String,
    pub signature: Signature,
    pub arguments: Vec<Typed>,
}

#[derive(Debug)]
pub(crate) struct Argument {
    pub value: Typed,
    /// The size and alignment of what it points to.
    pub byval: Option<(u64, u64)>,
}

/// An operation that goes on to the next.
#[derive(Debug)]
pub(crate) enum Action {
    Move(Slot, u32),
    Lanewise(Box<Lanewise>),
    /// Chooses between two runs of this many cells.
    Select {
        condition: Slot,
        values: [Slot; 2],
        cells: u32,
        width: u32,
    },
    Bitcast {
        from: Input,
        cells: u32,
        to: Scalar,
    },
    /// Copies a lane out of `vector`, or `element` into the vector that is the result.
    Lane {
        vector: Slot,
        element: Option<Slot>,
        index: Slot,
        lanes: u32,
        cells: u32,
    },
    Address(Box<Address>),
    Alloca {
        count: Slot,
        size: u64,
        alignment: u64,
        dormant: bool,
        declared: Declared,
    },
    /// The copy that `byval` makes.
    CopyArgument {
        size: u64,
        alignment: u64,
    },
    Local(Local),
    Load(Transfer),
    /// The operation's `to` is what is stored.
    Store(Transfer),
    /// Destination, source and length.
    Copy {
        arguments: [Slot; 3],
        may_overlap: bool,
    },
    Fill([Slot; 3]),
    /// Stores so many times, one value after the other.
    Pattern(Transfer, Slot),
    Lifetime {
        pointer: Slot,
        starts: bool,
        size: u64,
    },
    /// Hides or shows the function's locals around a `tail` call.
    HideLocals(bool),
    RequireDefined {
        cells: u32,
        user: &'static str,
    },
    /// Makes the value poison if it breaks a promise.
    Check(Box<Check>),
    /// With the ranges that the parameter `initializes`.
    Guard(Rights, Box<[(i64, i64)]>),
    Track(Box<Track>),
    LimitEffects(Effects, Box<[Slot]>),
    /// Undefined behaviour, so described, unless the value is true.
    Require(&'static str),
    /// Undefined behaviour unless the value is this `returned` argument.
    RequireSame(Slot),
    When(Slot, Box<Action>),
    Halt(Box<Halt>),
    Probe(Box<Probe>),
    Ask(Query),
    CountVolatile(u64),
    /// Says whether the accesses that follow are atomic.
    Atomically(bool),
}

/// An operation on a local that is kept in a register. Except for a load, that is its `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Local {
    /// Its lifetime begins. It has so many bits.
    Start(u32),
    End,
    Load(Slot),
    Store(Slot),
}

/// An operand of an operation on lanes. A scalar serves every lane, so its stride is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub slot: Slot,
    pub stride: u32,
    pub scalar: Scalar,
}

impl Input {
    pub const ABSENT: Input = Input { slot: Slot::ZERO, stride: 0, scalar: Scalar::BOOL };

    pub fn lane(self, lane: u32) -> Input {
        Input { slot: self.slot.plus(lane * self.stride), stride: 0, ..self }
    }
}

#[derive(Debug)]
pub(crate) struct Lanewise {
    pub formula: Formula,
    pub inputs: [Input; 3],
    pub lanes: u32,
    pub is_wide: bool,
}

/// One lane of a `getelementptr`.
#[derive(Debug)]
pub(crate) struct Address {
    pub base: Slot,
    /// Each index, and the bytes that it counts in.
    pub indices: Vec<(Input, u64)>,
    pub width: u32,
    pub flags: Flags,
}

#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub pointer: Slot,
    pub shape: Rc<Shape>,
    pub alignment: u64,
    pub tag: u16,
}

#[derive(Debug)]
pub(crate) struct Check {
    pub promises: Promises,
    pub scalar: Scalar,
    pub lanes: u32,
}

/// What attributes or metadata say about a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Promises {
    pub nonnull: bool,
    pub alignment: Option<u64>,
    /// So many bytes, and whether null is allowed too.
    pub dereferenceable: Option<(u64, bool)>,
    /// Half-open, and they may wrap.
    pub ranges: Vec<(u128, u128)>,
    pub ruled_out_classes: u16,
}
