//! How a type lies in memory and in registers.

use std::hash::BuildHasher;
use std::rc::Rc;

use bstr::ByteSlice;
use ir::{FloatKind, Module, Type};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::halt::{Step, ensure, invalid, unsupported};
use crate::layout::{Alignment, Layout};
use crate::word::{Wide, Word};

const MOST_LANES: u64 = 1 << 16;
const DEEPEST: u32 = 128;
/// No object is this large, and sums of such sizes do not overflow.
const LARGEST: u64 = 1 << 60;

#[derive(Debug)]
pub(crate) struct Shape {
    pub form: Form,
    /// The bytes from one element of an array to the next.
    pub size: u64,
    /// The bytes that a load or store touches.
    pub stored: u64,
    pub alignment: Alignment,
    /// The registers that a value fills. It saturates.
    pub cells: u32,
    /// Equal for types that differ only in their names and in what their pointers point to.
    pub key: u64,
    depth: u32,
}

#[derive(Debug)]
pub(crate) enum Form {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Array(Rc<Shape>, u64),
    /// `void` is a struct with no fields.
    Struct(Vec<Member>),
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub shape: Rc<Shape>,
    pub offset: u64,
    pub first_cell: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    pub width: u32,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Integer,
    Pointer,
    Float(FloatKind),
}

impl Scalar {
    pub const BOOL: Scalar = Scalar::integer(1);

    pub const fn integer(width: u32) -> Scalar {
        Scalar { width, class: Class::Integer }
    }

    pub fn cells(self) -> u32 {
        self.width.div_ceil(64)
    }

    /// What memory holds, and how many: lanes that are not whole bytes are packed into one integer.
    pub fn in_memory(self, lanes: u32) -> (Scalar, u32) {
        match self.width.is_multiple_of(8) {
            true => (self, lanes),
            false => (Scalar::integer(self.width * lanes), 1),
        }
    }

    /// The width of each of its cells, from the least significant.
    pub fn limbs(self) -> impl Iterator<Item = u32> {
        (0..self.cells()).map(move |limb| (self.width - limb * 64).min(64))
    }
}

impl Shape {
    /// The type of a lane, and how many there are.
    pub fn lanes(&self) -> Step<(Scalar, u32)> {
        match self.form {
            Form::Scalar(scalar) => Ok((scalar, 1)),
            Form::Vector(scalar, lanes) => Ok((scalar, lanes)),
            _ => Err(invalid()),
        }
    }

    /// Of a definition that states none. LLVM relies on the alignment that it gives a large one.
    pub fn variable_alignment(&self) -> u64 {
        self.alignment.preferred.max(if self.size > 16 { 16 } else { 1 })
    }

    pub fn member(&self, index: u64) -> Option<Member> {
        match &self.form {
            Form::Struct(members) => members.get(usize::try_from(index).ok()?).cloned(),
            Form::Array(element, length) if index < *length => Some(Member {
                shape: element.clone(),
                offset: index * element.size,
                first_cell: (index as u32).wrapping_mul(element.cells),
            }),
            _ => None,
        }
    }

    /// The members of an aggregate that hold anything.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        let all = (0..).map_while(|index| self.member(index).filter(|_| self.cells > 0));
        all.filter(|member| member.shape.cells > 0)
    }

    /// Visits each scalar that memory holds of it, with its offset after `at`.
    pub fn each_field(&self, at: usize, visit: &mut dyn FnMut(usize, Scalar)) {
        let Ok((scalar, lanes)) = self.lanes() else {
            return self
                .members()
                .for_each(|it| it.shape.each_field(at + it.offset as usize, visit));
        };
        let (unit, units) = scalar.in_memory(lanes);
        (0..units).for_each(|it| visit(at + (it * unit.width / 8) as usize, unit));
    }

    /// Visits the type of each lane of each member.
    pub fn each_scalar(&self, visit: &mut impl FnMut(Scalar)) {
        match self.lanes() {
            Ok((scalar, lanes)) => (0..lanes).for_each(|_| visit(scalar)),
            Err(_) => self.members().for_each(|member| member.shape.each_scalar(visit)),
        }
    }
}

pub(crate) struct Shapes<'a> {
    module: &'a Module,
    pub layout: Layout,
    known: FxHashMap<Type, Rc<Shape>>,
}

impl<'a> Shapes<'a> {
    pub fn new(module: &'a Module) -> Self {
        Shapes { module, layout: Layout::of(module), known: FxHashMap::default() }
    }

    pub fn of(&mut self, ty: &Type) -> Step<Rc<Shape>> {
        self.nested(ty, 0)
    }

    /// `scalar`, in as many lanes as `shape` has.
    pub fn with_scalar(&self, shape: &Shape, scalar: Scalar) -> Rc<Shape> {
        match shape.form {
            Form::Vector(_, lanes) => {
                Rc::new(self.leaf(Form::Vector(scalar, lanes), scalar, lanes))
            }
            _ => self.single(scalar),
        }
    }

    pub fn single(&self, scalar: Scalar) -> Rc<Shape> {
        Rc::new(self.leaf(Form::Scalar(scalar), scalar, 1))
    }

    fn nested(&mut self, ty: &Type, depth: u32) -> Step<Rc<Shape>> {
        if let Some(shape) = self.known.get(ty) {
            return Ok(shape.clone());
        }
        let too_deep = || unsupported(format!("a type nested more than {DEEPEST} deep"));
        ensure(depth <= DEEPEST, too_deep)?;
        let shape = match self.module.resolve(ty) {
            Type::Void => self.structure(&[], false, depth)?,
            Type::Struct { packed, fields } => self.structure(fields, *packed, depth)?,
            Type::Array { length, element } => array(self.nested(element, depth + 1)?, *length)?,
            Type::Vector { lanes: lanes @ 1..=MOST_LANES, scalable: false, element } => {
                let scalar = self.scalar(element)?;
                self.leaf(Form::Vector(scalar, *lanes as u32), scalar, *lanes as u32)
            }
            other => {
                let scalar = self.scalar(other)?;
                self.leaf(Form::Scalar(scalar), scalar, 1)
            }
        };
        ensure(shape.depth <= DEEPEST, too_deep)?;
        Ok(self.known.entry(ty.clone()).or_insert(Rc::new(shape)).clone())
    }

    fn scalar(&self, ty: &Type) -> Step<Scalar> {
        let (width, class) = match *ty {
            Type::Integer(width) | Type::Byte(width) => (width, Class::Integer),
            Type::Pointer { space, .. } if let Some(width) = self.layout.width_in(space) => {
                (width, Class::Pointer)
            }
            Type::Float(kind) if kind != FloatKind::PpcFp128 => {
                (ty.bits().unwrap_or(0) as u32, Class::Float(kind))
            }
            _ => (0, Class::Integer),
        };
        ensure((1..=Wide::WIDTH).contains(&width), || {
            unsupported(format!("the type {}", ty.text().as_bstr()))
        })?;
        Ok(Scalar { width, class })
    }

    fn leaf(&self, form: Form, scalar: Scalar, lanes: u32) -> Shape {
        let letter = match scalar.class {
            _ if matches!(form, Form::Vector(..)) => 'v',
            Class::Integer => 'i',
            Class::Pointer => 'p',
            Class::Float(_) => 'f',
        };
        let width = u64::from(scalar.width * lanes);
        let (alignment, stored) = (self.layout.alignment(letter, width), width.div_ceil(8));
        let size = stored.next_multiple_of(alignment.required);
        let key = FxBuildHasher.hash_one((letter, scalar, lanes));
        Shape { form, size, stored, alignment, cells: scalar.cells() * lanes, key, depth: 0 }
    }

    fn structure(&mut self, fields: &[Type], packed: bool, outer: u32) -> Step<Shape> {
        let (mut members, mut size, mut cells, mut required) = (Vec::new(), 0u64, 0u32, 1);
        let (mut key, mut depth) = (u64::from(packed), 0);
        for field in fields {
            let shape = self.nested(field, outer + 1)?;
            let alignment = if packed { 1 } else { shape.alignment.required };
            let (offset, first_cell) = (size.next_multiple_of(alignment), cells);
            (size, cells) = (offset + shape.size, cells.saturating_add(shape.cells));
            ensure(size <= LARGEST, too_large)?;
            (required, depth) = (required.max(alignment), depth.max(shape.depth + 1));
            key = FxBuildHasher.hash_one((key, shape.key));
            members.push(Member { shape, offset, first_cell });
        }
        let size = size.next_multiple_of(required);
        let alignment = Alignment { required, preferred: required.max(8) };
        Ok(Shape { form: Form::Struct(members), size, stored: size, alignment, cells, key, depth })
    }
}

fn array(element: Rc<Shape>, length: u64) -> Step<Shape> {
    let size = element.size.saturating_mul(length);
    ensure(size <= LARGEST, too_large)?;
    Ok(Shape {
        size,
        stored: size,
        alignment: element.alignment,
        cells: element.cells.saturating_mul(length.try_into().unwrap_or(u32::MAX)),
        key: FxBuildHasher.hash_one(('a', element.key, length)),
        depth: element.depth + 1,
        form: Form::Array(element, length),
    })
}

fn too_large() -> Box<crate::halt::Halt> {
    unsupported("a type larger than any memory")
}
