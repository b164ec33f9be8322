//! The variables that a property names: C objects, their members and their elements.

use std::sync::Arc;

use ir::{BinaryOp, Expr, Range};
use syntax::{Diagnostic, ExprKind, Result, Span};

use super::values::{Lowering, Typed};
use crate::image::{Member, Type, find_member};

/// The code of the fault for an index past the end of an array, which is none of the chip's.
const BAD_INDEX: u32 = u32::MAX;

/// Part of a variable.
pub(super) struct Object {
    name: String,
    address: u64,
    extent: u64,
    offset: Expr,
    bits: Option<(u8, u8)>,
    ty: Arc<Type>,
}

impl Object {
    fn whole(name: &str, address: u64, ty: Arc<Type>) -> Self {
        Self { name: name.into(), address, extent: ty.bytes(), offset: Expr::FALSE, bits: None, ty }
    }
}

impl Lowering<'_> {
    /// A static variable may be named with its function or file as `owner`.
    fn variable(&self, owner: Option<&str>, name: &str, span: Span) -> Result<Option<Object>> {
        let image = &self.firmware.image;
        let mut described: Vec<_> = image
            .debug
            .globals
            .iter()
            .filter(|global| global.name == name && owner.is_none_or(|owner| owner == global.owner))
            .collect();
        if described.len() > 1 {
            let names: Vec<_> = described.iter().map(|global| format!("`{}.{name}`", global.owner)).collect();
            return Err(Diagnostic::error(span, format!("several variables are called `{name}`"))
                .help(format!("write one of {}", names.join(", "))));
        }
        if let Some(global) = described.pop() {
            return Ok(Some(Object::whole(name, global.address, global.ty.clone())));
        }
        // Compilers add a suffix or a prefix to the names of static variables.
        let mut symbols = image
            .symbols
            .iter()
            .filter(|symbol| symbol.is_data && owner.is_none() && symbol.name.split('.').any(|part| part == name));
        match (symbols.next(), symbols.next()) {
            (Some(_), Some(_)) => Err(Diagnostic::error(span, format!("several variables are called `{name}`"))
                .help("build the image with -gdwarf-2, and write `owner.name`")),
            (symbol, _) => {
                Ok(symbol
                    .map(|symbol| Object::whole(name, symbol.address, Arc::new(Type::Opaque { bytes: symbol.size }))))
            }
        }
    }

    /// `None` if the expression does not start with the name of a variable.
    pub fn object(&mut self, expr: &syntax::Expr) -> Result<Option<Object>> {
        let needs_types = |error: Diagnostic, ty: &Type| match ty {
            Type::Opaque { .. } => error.help("the image does not give its type; build it with -gdwarf-2"),
            _ => error,
        };
        match &expr.kind {
            ExprKind::Name(name) => self.variable(None, name, expr.span),
            ExprKind::Member(base, name) => {
                if let Some(owner) = base.as_name()
                    && let Some(object) = self.variable(Some(owner), &name.text, expr.span)?
                {
                    return Ok(Some(object));
                }
                let Some(object) = self.object(base)? else { return Ok(None) };
                let members: &[Member] = if let Type::Record { members, .. } = &*object.ty { members } else { &[] };
                let member = find_member(members, &name.text).ok_or_else(|| {
                    let error = Diagnostic::error(name.span, format!("there is no member `{}` here", name.text));
                    needs_types(error.suggest(&name.text, members.iter().map(|member| &member.name)), &object.ty)
                })?;
                let offset = Expr::binary(BinaryOp::Add, object.offset, (member.offset as i64).into());
                Ok(Some(Object { offset, bits: member.bits, ty: member.ty, ..object }))
            }
            ExprKind::Index(base, index) => {
                let Some(object) = self.object(base)? else { return Ok(None) };
                let Type::Array { element, length } = &*object.ty else {
                    return Err(needs_types(Diagnostic::error(base.span, "this is not an array"), &object.ty));
                };
                let (position, indices) = (self.integer(index)?.value, Range::new(0, (*length as i64).max(1) - 1));
                if position.as_constant().is_some_and(|position| !indices.contains(position)) {
                    return Err(Diagnostic::error(
                        index.span,
                        format!("this index is outside the array, which has {length} elements"),
                    ));
                }
                let skipped = Expr::binary(
                    BinaryOp::Multiply,
                    Expr::checked(position, indices, BAD_INDEX),
                    (element.bytes() as i64).into(),
                );
                Ok(Some(Object {
                    offset: Expr::binary(BinaryOp::Add, object.offset, skipped),
                    ty: element.clone(),
                    ..object
                }))
            }
            _ => Ok(None),
        }
    }

    /// `signed` is the user's word on a variable whose type is not known.
    pub fn read(&mut self, object: &Object, signed: Option<bool>, span: Span) -> Result<Typed> {
        let (bytes, signed) = match *object.ty {
            Type::Integer { bytes: bytes @ 1..=8, signed: declared, .. } => (bytes, signed.unwrap_or(declared)),
            Type::Float { bytes: 4 } => (4, false),
            Type::Opaque { bytes: bytes @ (1 | 2 | 4 | 8) } => {
                (bytes, signed.unwrap_or_else(|| self.guess_sign(&object.name)))
            }
            Type::Array { .. } => {
                return Err(Diagnostic::error(span, "this is an array").help("name one of its elements"));
            }
            Type::Record { .. } => {
                return Err(Diagnostic::error(span, "this is a struct or a union").help("name one of its members"));
            }
            _ => return Err(Diagnostic::error(span, "this is not an integer or a `float`, as far as the image says")),
        };
        let (lowest, width) = object.bits.unwrap_or((0, 8 * bytes as u8));
        let stored =
            self.firmware.read_at(object.address, object.extent, &object.offset, u64::from(lowest + width).div_ceil(8));
        let stored = stored.ok_or_else(|| Diagnostic::error(span, "this is not in the chip's memory"))?;
        let value = Expr::wrap(Expr::binary(BinaryOp::ShiftRight, stored, i64::from(lowest).into()), width, signed);
        Ok(if matches!(*object.ty, Type::Float { .. }) {
            Typed::float(value)
        } else {
            self.promote(value, width, signed)
        })
    }

    fn guess_sign(&mut self, name: &str) -> bool {
        if self.untyped.iter().all(|known| known != name) {
            self.untyped.push(name.into());
        }
        self.untyped
            .iter()
            .position(|known| known == name)
            .is_some_and(|index| self.signs.unbounded_shr(index as u32) & 1 == 1)
    }
}
