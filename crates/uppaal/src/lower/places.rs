//! Where values are kept.
//!
//! Arrays and structs are flattened to one run of values per scalar leaf, so that each keeps its own range. Indexing
//! refines an offset that all leaves share, and a field picks some of the leaves.

use std::rc::Rc;

use ir::{BinaryOp, Expr, Local, Range, Storage, VariableId};
use syntax::{Diagnostic, Name, Span};

use super::frame::Frame;
use super::types::{INT32, Type, count};
use super::values::{ClockSum, Int, Value};
use super::{Builder, Lowered};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Leaf {
    Variable(VariableId),
    /// A scalar of a function.
    Local(Local, Range),
    Constant(i64),
    /// From this index of the network's clocks.
    Clocks(usize),
    /// From this index of the network's channels.
    Channels(usize),
    /// The bits of constant doubles.
    Doubles(Rc<[u64]>),
    /// Doubles and hybrid clocks, which symbolic states leave out; and strings.
    Ignored,
}

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub ty: Type,
    pub leaves: Rc<[Leaf]>,
    /// Which value of this type it is, among those that the leaves hold.
    pub offset: Expr,
    pub writable: bool,
    /// The variable that it is part of, for messages.
    pub name: Rc<str>,
}

pub(super) fn scaled(offset: Expr, size: u64, index: Expr) -> Expr {
    Expr::binary(BinaryOp::Add, Expr::binary(BinaryOp::Multiply, offset, Expr::Constant(size as i64)), index)
}

impl Place {
    pub fn new(name: &str, ty: Type, leaves: impl Into<Rc<[Leaf]>>, writable: bool) -> Place {
        Place { ty, leaves: leaves.into(), offset: Expr::Constant(0), writable, name: name.into() }
    }

    pub fn constant(value: i64) -> Place {
        Place::new("", Type::Bounded(INT32), [Leaf::Constant(value)], false)
    }

    pub fn double(value: f64) -> Place {
        Place::new("", Type::Double, [Leaf::Doubles([value.to_bits()].into())], false)
    }

    /// One value of one of its leaves, counted from the first that belongs to this place.
    pub fn scalar(&self, leaf: usize, (ty, size): (&Type, u64), index: Expr) -> Place {
        let offset = scaled(self.offset.clone(), size, index);
        Place { ty: ty.clone(), leaves: self.leaves[leaf..=leaf].into(), offset, ..self.clone() }
    }
}

impl Builder<'_> {
    pub(super) fn element(&mut self, array: Place, index: Int, span: Span) -> Lowered<Place> {
        let Type::Array(element, indices) = &array.ty else {
            return self.fail(span, format!("only arrays have elements, and this is {}", array.ty.describe()));
        };
        let Range { min, max } = *indices;
        let index = self.checked(index, *indices, || format!("index {{}} is outside `{}`[{min}..{max}]", array.name));
        let position = Expr::binary(BinaryOp::Add, index.expr, Expr::Constant(-min));
        Ok(Place { ty: (**element).clone(), offset: scaled(array.offset, count(*indices), position), ..array })
    }

    pub(super) fn field(&mut self, record: Place, name: &Name) -> Lowered<Place> {
        let Type::Struct(fields) = &record.ty else {
            return self.fail(name.span, format!("only structs have fields, and this is {}", record.ty.describe()));
        };
        let Some(position) = fields.iter().position(|(field, _)| *field == name.text) else {
            let error = Diagnostic::error(name.span, format!("`{}` has no field `{}`", record.name, name.text));
            return Err(self.report(error.suggest(&name.text, fields.iter().map(|(field, _)| field))));
        };
        let first = fields[..position].iter().map(|(_, field)| field.leaves().len()).sum();
        let ty = fields[position].1.clone();
        let leaves = record.leaves[first..][..ty.leaves().len()].into();
        Ok(Place { ty, leaves, name: format!("{}.{}", record.name, name.text).into(), ..record })
    }

    pub(super) fn read(&mut self, place: Place) -> Value {
        if place.ty.is_aggregate() {
            place.leaves.iter().for_each(|leaf| self.note_read(leaf));
            return Value::Aggregate(place);
        }
        self.note_read(&place.leaves[0]);
        let numbered = |first: usize| Expr::binary(BinaryOp::Add, place.offset.clone(), Expr::Constant(first as i64));
        match place.leaves[0] {
            Leaf::Variable(id) => {
                let program = &self.network.program;
                Value::Int(Int::new(program.load(id, place.offset), program.variable(id).range))
            }
            Leaf::Local(local, range) => Value::Int(Int::new(Expr::Local(local), range)),
            Leaf::Constant(value) => Value::Int(Int::constant(value)),
            Leaf::Clocks(first) => Value::Clocks(ClockSum::of(numbered(first), self.usage.clocks[first])),
            Leaf::Channels(first) => Value::Channel(numbered(first)),
            Leaf::Doubles(ref values) => {
                let value = place.offset.as_constant().and_then(|offset| values.get(offset as usize));
                Value::Real(value.copied().map(f64::from_bits))
            }
            Leaf::Ignored if place.ty == Type::String => Value::String,
            Leaf::Ignored => Value::Real(None),
        }
    }

    fn note_read(&mut self, leaf: &Leaf) {
        match leaf {
            Leaf::Local(..) => self.frame.reads_locals = true,
            Leaf::Variable(id) => match self.network.program.variable(*id).storage {
                Storage::State => self.frame.facts.reads_state = true,
                Storage::Scratch => self.frame.reads_locals = true,
                Storage::Constant => {}
            },
            _ => {}
        }
    }

    /// The same place, with its indices evaluated now and only once.
    pub(super) fn pin(&mut self, place: Place) -> Place {
        Place { offset: self.frame.save(place.offset), ..place }
    }

    /// Room outside the state, for the arrays and structs of functions.
    pub(super) fn scratch(&mut self, name: &str, ty: &Type, span: Span) -> Lowered<Place> {
        let mut leaves = Vec::new();
        for (leaf, size) in ty.leaves() {
            self.spend(size, span)?;
            leaves.push(leaf.range().map_or(Leaf::Ignored, |range| {
                let initial = vec![0.clamp(range.min, range.max); size as usize];
                let variable = ir::Variable { name: name.into(), storage: Storage::Scratch, range, initial };
                Leaf::Variable(self.network.program.add_variable(variable))
            }));
        }
        Ok(Place::new(name, ty.clone(), leaves, true))
    }

    /// A constant copy of what an array or struct holds after the frame's statements.
    pub(super) fn snapshot(&mut self, frame: &Frame, place: Place, span: Span) -> Lowered<Place> {
        let offset = Expr::Constant(self.evaluate(frame, place.offset.clone(), span)?);
        let mut place = Place { offset, ..place };
        let mut leaves = place.leaves.to_vec();
        for leaf in &mut leaves {
            let Leaf::Variable(id) = leaf else { continue };
            let mut copy = self.network.program.variable(*id).clone();
            if copy.storage == Storage::Scratch {
                for (index, value) in copy.initial.iter_mut().enumerate() {
                    *value = self.evaluate(frame, Expr::load(*id, Expr::Constant(index as i64)), span)?;
                }
            }
            if std::mem::replace(&mut copy.storage, Storage::Constant) != Storage::Constant {
                *id = self.network.program.add_variable(copy);
            }
        }
        (place.leaves, place.writable) = (leaves.into(), false);
        Ok(place)
    }
}
