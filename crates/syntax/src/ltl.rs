//! Linear temporal logic. There is no "next", so steps that no atom can tell apart may be merged.

use std::convert::Infallible;

use crate::{BinaryOp, Diagnostic, Expr, ExprKind, UnaryOp};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ltl<Atom> {
    True,
    False,
    Atom(Atom),
    Not(Box<Ltl<Atom>>),
    And(Box<Ltl<Atom>>, Box<Ltl<Atom>>),
    Or(Box<Ltl<Atom>>, Box<Ltl<Atom>>),
    Always(Box<Ltl<Atom>>),
    Eventually(Box<Ltl<Atom>>),
    /// The second must come, and the first holds until then.
    Until(Box<Ltl<Atom>>, Box<Ltl<Atom>>),
}

impl<Atom> std::ops::Not for Ltl<Atom> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Ltl::Not(inner) => *inner,
            _ => Ltl::Not(Box::new(self)),
        }
    }
}

impl<Atom> Ltl<Atom> {
    pub fn and(self, other: Self) -> Self {
        Ltl::And(Box::new(self), Box::new(other))
    }

    pub fn or(self, other: Self) -> Self {
        Ltl::Or(Box::new(self), Box::new(other))
    }

    pub fn implies(self, other: Self) -> Self {
        (!self).or(other)
    }

    pub fn until(self, other: Self) -> Self {
        Ltl::Until(Box::new(self), Box::new(other))
    }

    pub fn always(self) -> Self {
        Ltl::Always(Box::new(self))
    }

    pub fn eventually(self) -> Self {
        Ltl::Eventually(Box::new(self))
    }

    /// The same formula over other atoms. They are visited from left to right.
    pub fn map<'a, New>(&'a self, mut convert: impl FnMut(&'a Atom) -> New) -> Ltl<New> {
        let Ok(formula) = self.try_map(|atom| Ok::<_, Infallible>(convert(atom)));
        formula
    }

    pub fn try_map<'a, New, E>(&'a self, mut convert: impl FnMut(&'a Atom) -> Result<New, E>) -> Result<Ltl<New>, E> {
        self.substitute(&mut |atom| convert(atom).map(Ltl::Atom))
    }

    /// Replaces each atom with a formula.
    pub fn substitute<'a, New, E>(
        &'a self,
        replace: &mut impl FnMut(&'a Atom) -> Result<Ltl<New>, E>,
    ) -> Result<Ltl<New>, E> {
        Ok(match self {
            Ltl::True => Ltl::True,
            Ltl::False => Ltl::False,
            Ltl::Atom(atom) => replace(atom)?,
            Ltl::Not(inner) => !inner.substitute(replace)?,
            Ltl::And(left, right) => left.substitute(replace)?.and(right.substitute(replace)?),
            Ltl::Or(left, right) => left.substitute(replace)?.or(right.substitute(replace)?),
            Ltl::Always(inner) => inner.substitute(replace)?.always(),
            Ltl::Eventually(inner) => inner.substitute(replace)?.eventually(),
            Ltl::Until(left, right) => left.substitute(replace)?.until(right.substitute(replace)?),
        })
    }

    /// From left to right, with repeats.
    pub fn atoms(&self) -> Vec<&Atom> {
        let mut atoms = Vec::new();
        self.map(|atom| atoms.push(atom));
        atoms
    }
}

/// Spelling out `<->` doubles its operands, so a short text can stand for a huge formula.
const MAX_ATOMS: usize = 4096;

impl Ltl<Expr> {
    /// See [`Ltl::borrowed_from`].
    pub fn from_expr(expr: &Expr) -> crate::Result<Self> {
        Ok(Ltl::borrowed_from(expr)?.map(|&atom| atom.clone()))
    }
}

impl<'a> Ltl<&'a Expr> {
    /// The atoms are the largest parts without a temporal operator. A quantifier around a temporal formula is an
    /// atom too, for the caller to expand.
    pub fn borrowed_from(expr: &'a Expr) -> crate::Result<Self> {
        Ok(match &expr.kind {
            ExprKind::Boolean(true) => Ltl::True,
            ExprKind::Boolean(false) => Ltl::False,
            ExprKind::Quantified { .. } => Ltl::Atom(expr),
            _ if !expr.is_temporal() => Ltl::Atom(expr),
            ExprKind::Unary(UnaryOp::Not, inner) => !Ltl::borrowed_from(inner)?,
            ExprKind::Unary(UnaryOp::Always, inner) => Ltl::borrowed_from(inner)?.always(),
            ExprKind::Unary(UnaryOp::Eventually, inner) => Ltl::borrowed_from(inner)?.eventually(),
            ExprKind::Binary(
                operator @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Imply | BinaryOp::Until | BinaryOp::Xor),
                left,
                right,
            ) => {
                let (left, right) = (Ltl::borrowed_from(left)?, Ltl::borrowed_from(right)?);
                match operator {
                    BinaryOp::And => left.and(right),
                    BinaryOp::Or => left.or(right),
                    BinaryOp::Imply => left.implies(right),
                    BinaryOp::Until => left.until(right),
                    _ if left.size() + right.size() > MAX_ATOMS => {
                        return Err(Diagnostic::error(expr.span, "this formula is too large"));
                    }
                    _ => left.clone().and(!right.clone()).or((!left).and(right)),
                }
            }
            _ => {
                return Err(Diagnostic::error(expr.span, "a temporal formula is not a value")
                    .help("only `!`, `&&`, `||`, `->`, `<->` and `U` combine temporal formulas"));
            }
        })
    }

    fn size(&self) -> usize {
        match self {
            Ltl::True | Ltl::False | Ltl::Atom(_) => 1,
            Ltl::Not(inner) | Ltl::Always(inner) | Ltl::Eventually(inner) => inner.size(),
            Ltl::And(left, right) | Ltl::Or(left, right) | Ltl::Until(left, right) => left.size() + right.size(),
        }
    }
}
