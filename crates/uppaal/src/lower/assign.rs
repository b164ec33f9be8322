//! Assignments.

use ir::{Expr, Range, Statement, Storage};
use syntax::{BinaryOp, ExprKind, Span};

use super::operators::as_clock_sum;
use super::places::{Leaf, Place};
use super::reals::CONTINUOUS;
use super::types::Type;
use super::values::{Int, Value};
use super::{Builder, Lowered};

/// Longer runs of values are copied by a loop.
const MAX_UNROLLED_COPY: u64 = 16;

fn has_effects(expr: &Expr) -> bool {
    let mut calls = false;
    expr.walk(&mut |inner| calls |= matches!(inner, Expr::Call(..)));
    calls
}

impl<'a> Builder<'a> {
    /// Lowers an expression whose value nothing uses.
    pub(super) fn effect(&mut self, expr: &'a syntax::Expr) -> Lowered<()> {
        match &expr.kind {
            ExprKind::Assign(..) | ExprKind::Step { .. } => self.assignment(expr, false).map(drop),
            ExprKind::Conditional(condition, then, otherwise) => {
                self.branch(condition, |builder, truth| builder.effect(if truth { then } else { otherwise }))
            }
            ExprKind::Binary(BinaryOp::Equal, ..) => {
                let warning = syntax::Diagnostic::warning(expr.span, "this compares, and changes nothing");
                self.report(warning.help("`=` assigns"));
                self.value(expr).map(drop)
            }
            _ => self.value(expr).map(|value| {
                if let Value::Int(int) = value {
                    self.discard(int.expr);
                }
            }),
        }
    }

    /// An `if`, each side of which `side` lowers.
    pub(super) fn branch(
        &mut self,
        condition: &'a syntax::Expr,
        mut side: impl FnMut(&mut Self, bool) -> Lowered<()>,
    ) -> Lowered<()> {
        let (before, mark) = (self.frame.facts.continuous, self.frame.body.len());
        let condition = self.int(condition);
        let own = std::mem::replace(&mut self.frame.facts.continuous, before);
        let [(first, then), (second, otherwise)] =
            [true, false].map(|truth| self.aside(|builder| side(builder, truth)));
        let condition = condition?.expr;
        // A test of a double may choose between assignments to doubles, since all of that is left out.
        let is_left_out = own != before && then.is_empty() && otherwise.is_empty() && self.frame.body.len() == mark;
        if !is_left_out || has_effects(&condition) {
            self.frame.facts.continuous = own.or(self.frame.facts.continuous);
            self.frame.body.extend(Statement::branch(condition, then, otherwise));
        }
        first.and(second)
    }

    /// `=`, `+=` and the like, `++` or `--`. The result is its value only if that is `wanted`.
    pub(super) fn assignment(&mut self, expr: &'a syntax::Expr, wanted: bool) -> Lowered<Value> {
        let (ExprKind::Assign(_, target, _) | ExprKind::Step { target, .. }) = &expr.kind else { unreachable!() };
        self.assign_to(target, expr, wanted)
    }

    fn assign_to(&mut self, target: &'a syntax::Expr, expr: &'a syntax::Expr, wanted: bool) -> Lowered<Value> {
        if let (ExprKind::Conditional(condition, then, otherwise), false) = (&target.kind, wanted) {
            let side = |builder: &mut Self, truth| {
                builder.assign_to(if truth { then } else { otherwise }, expr, false).map(drop)
            };
            return self.branch(condition, side).map(|()| Value::Void);
        }
        let mut place = self.place(target)?;
        if !place.writable {
            return self.fail(target.span, "this is a constant, and cannot be assigned to");
        }
        if place.leaves[..] == [Leaf::Ignored] && !place.ty.is_aggregate() {
            if let ExprKind::Assign(_, _, source) = &expr.kind {
                self.if_it_matters(|builder| {
                    builder.value(source).and_then(|value| builder.expect_real(value, source.span))
                })?;
            }
            return Ok(Value::Real(None));
        }
        if wanted || has_effects(&place.offset) {
            place = self.pin(place);
        }
        let mark = self.frame.body.len();
        let mut result = None;
        let (value, span) = match &expr.kind {
            ExprKind::Assign(None, _, source) => (self.value(source)?, source.span),
            ExprKind::Assign(Some(operator), _, source) => {
                let old = self.read(place.clone());
                let (old, operand) = self.after(Ok(old), source)?;
                (self.apply(*operator, (old, target.span), (operand, source.span), expr.span)?, expr.span)
            }
            ExprKind::Step { by, prefix, .. } => {
                let mut old = self.read(place.clone());
                if wanted && !prefix {
                    old = old.map_int(|int| Int { expr: self.frame.save(int.expr), ..int });
                    result = Some(old.clone());
                }
                let step = Value::Int(Int::constant(*by));
                (self.apply(BinaryOp::Add, (old, target.span), (step, expr.span), expr.span)?, expr.span)
            }
            _ => unreachable!(),
        };
        place.offset = self.frame.save_before(mark, place.offset);
        self.write(place.clone(), value, span)?;
        Ok(if wanted { result.unwrap_or_else(|| self.read(place)) } else { Value::Void })
    }

    /// A value as a variable of this type holds it.
    pub(super) fn converted(&mut self, value: Value, ty: &Type, span: Span) -> Lowered<Int> {
        let int = self.expect_int(value, span)?;
        Ok(if *ty == Type::Bool { int.truth() } else { int })
    }

    pub(super) fn in_range_of(&mut self, value: Int, range: Range, name: &str) -> Int {
        let Range { min, max } = range;
        self.checked(value, range, || format!("{{}} is outside the range of `{name}`, {min} to {max}"))
    }

    pub(super) fn write(&mut self, place: Place, value: Value, span: Span) -> Lowered<()> {
        let statement = match (&place.leaves[0], value) {
            (_, Value::Aggregate(source)) => return self.copy(place, source, span),
            (_, value) if place.ty.is_aggregate() => {
                return self.fail(span, format!("expected {}, found {}", place.ty.describe(), value.describe()));
            }
            (&Leaf::Variable(variable), value) => {
                let value = self.converted(value, &place.ty, span)?.expr;
                self.frame.facts.written.insert(variable);
                if self.network.program.variable(variable).storage == Storage::State {
                    self.frame.facts.writes_state.get_or_insert(span);
                    self.usage.note_assignable(&place.leaves[0]);
                }
                Statement::Store { variable, index: place.offset, value }
            }
            (&Leaf::Local(local, range), value) => {
                let value = self.converted(value, &place.ty, span)?;
                Statement::Set(local, self.in_range_of(value, range, &place.name).expr)
            }
            (&Leaf::Clocks(first), value) => {
                self.frame.facts.writes_state.get_or_insert(span);
                let sum = as_clock_sum(&value).filter(|sum| sum.added.len() <= 1 && sum.subtracted.is_empty());
                let Some(mut sum) = sum else {
                    self.expect_real(value, span)?;
                    self.usage.continuous_clocks.insert(self.usage.clocks[first]);
                    self.unknown(span, CONTINUOUS, Range::BOOLEAN);
                    return Ok(());
                };
                self.usage.compared_clocks.extend(sum.added.iter().map(|(_, declaration)| declaration));
                let clock = Expr::binary(ir::BinaryOp::Add, place.offset, Expr::Constant(first as i64));
                timed::set_clock(clock, sum.added.pop().map(|(source, _)| source), sum.offset.expr)
            }
            (Leaf::Ignored, Value::String) => return Ok(()),
            (Leaf::Ignored, value) => return self.expect_real(value, span).map(drop),
            _ => return self.fail(span, format!("{} cannot be assigned to", place.ty.describe())),
        };
        self.frame.body.push(statement);
        Ok(())
    }

    pub(super) fn copy(&mut self, target: Place, source: Place, span: Span) -> Lowered<()> {
        if !target.ty.same_shape(&source.ty) {
            return self.fail(span, format!("expected {}, found {}", target.ty.describe(), source.ty.describe()));
        }
        let (target, source) = (self.pin(target), self.pin(source));
        let source_leaves = source.ty.leaves();
        self.fill(&target, span, |builder, position, index| {
            builder.read(source.scalar(position, source_leaves[position], index))
        })
    }

    /// Writes every value of a place. `value` is given the leaf's position and the index within it.
    pub(super) fn fill(
        &mut self,
        target: &Place,
        span: Span,
        mut value: impl FnMut(&mut Self, usize, Expr) -> Value,
    ) -> Lowered<()> {
        for (position, leaf) in target.ty.leaves().into_iter().enumerate() {
            self.spend(leaf.1.min(MAX_UNROLLED_COPY), span)?;
            let mut write_one = |builder: &mut Self, index: Expr| {
                let value = value(builder, position, index.clone());
                builder.write(target.scalar(position, leaf, index), value, span)
            };
            let last = leaf.1 as i64 - 1;
            if leaf.1 <= MAX_UNROLLED_COPY {
                (0..=last).try_for_each(|index| write_one(self, index.into()))?;
            } else {
                self.counting_loop(Range::new(0, last), |builder, index| write_one(builder, Expr::Local(index)))?;
            }
        }
        Ok(())
    }
}
