//! Guards, invariants and state formulas: expressions in which clocks may be compared.

use ir::{Expr, Range};
use syntax::{BinaryOp, Diagnostic, ExprKind, Quantifier, Span, UnaryOp};
use timed::{ClockConstraint, Condition, Rate, Relation};

use super::frame::Frame;
use super::types::count;
use super::values::{Both, MAX_QUANTIFIER_COPIES, Value, balanced};
use super::{Builder, Lowered};
use crate::ProbeKind;

/// Pushes the negation down to the atoms.
pub(super) fn negation(condition: Condition) -> Condition {
    match condition {
        Condition::Data(expr) => Condition::Data(Expr::not(expr)),
        Condition::Clock(constraint) => {
            let with = |relation| Condition::Clock(ClockConstraint { relation, ..constraint.clone() });
            match constraint.relation {
                Relation::Less => with(Relation::GreaterEqual),
                Relation::LessEqual => with(Relation::Greater),
                Relation::Equal => Condition::Any(vec![with(Relation::Less), with(Relation::Greater)]),
                Relation::GreaterEqual => with(Relation::Less),
                Relation::Greater => with(Relation::LessEqual),
            }
        }
        Condition::Deadlock => Condition::Not(Box::new(condition)),
        Condition::Not(inner) => *inner,
        Condition::All(members) => joined(false, members.into_iter().map(negation)),
        Condition::Any(members) => joined(true, members.into_iter().map(negation)),
        enabled @ Condition::Enabled(_) => !enabled,
    }
}

/// `All` or `Any`, flattened, with constants folded and neighbouring data made one expression.
pub(super) fn joined(all: bool, parts: impl IntoIterator<Item = Condition>) -> Condition {
    let (mut members, mut data) = (Vec::new(), Vec::new());
    let merge = |data: &mut Vec<Expr>| {
        balanced(std::mem::take(data), &mut if all { Expr::and } else { Expr::or }).map(Condition::Data)
    };
    let flat = parts.into_iter().flat_map(|part| match part {
        Condition::All(inner) if all => inner,
        Condition::Any(inner) if !all => inner,
        other => vec![other],
    });
    for part in flat {
        match part {
            Condition::Data(Expr::Constant(value)) if (value != 0) == all => {}
            Condition::Data(expr @ Expr::Constant(_)) => {
                data.push(expr);
                break;
            }
            Condition::Data(expr) => data.push(expr),
            other => members.extend(merge(&mut data).into_iter().chain([other])),
        }
    }
    members.extend(merge(&mut data));
    match members.len() {
        0 => Condition::Data(Expr::Constant(all.into())),
        1 => members.remove(0),
        _ if all => Condition::All(members),
        _ => Condition::Any(members),
    }
}

fn size(condition: &Condition) -> u64 {
    match condition {
        Condition::All(members) | Condition::Any(members) => members.iter().map(size).sum(),
        _ => 1,
    }
}

fn has_clocks(condition: &Condition) -> bool {
    !matches!(condition, Condition::Data(_))
}

fn is_convex(condition: &Condition) -> bool {
    match condition {
        Condition::All(members) => members.iter().all(is_convex),
        Condition::Any(members) => {
            members.iter().all(is_convex) && members.iter().filter(|&one| has_clocks(one)).count() < 2
        }
        _ => true,
    }
}

/// The value of a condition that is a constant, or else one that says nothing.
fn known(condition: &Lowered<Condition>) -> Expr {
    if let Ok(Condition::Data(expr)) = condition { expr.clone() } else { Expr::Local(ir::Local(0)) }
}

impl<'a> Builder<'a> {
    pub(super) fn conjunction(&mut self, parts: &'a [syntax::Expr]) -> Lowered<Condition> {
        let parts: Vec<_> = parts.iter().map(|part| self.condition(part)).collect();
        Ok(joined(true, parts.into_iter().collect::<Lowered<Vec<_>>>()?))
    }

    pub(super) fn condition(&mut self, expr: &'a syntax::Expr) -> Lowered<Condition> {
        self.spend(1, expr.span)?;
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => self.condition(operand).map(negation),
            ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Imply), left, right) => {
                self.connective(*operator, left, right)
            }
            ExprKind::Binary(BinaryOp::Xor, left, right) => match (self.condition(left), self.condition(right))
                .try_both()?
            {
                (Condition::Data(first), Condition::Data(second)) => {
                    Ok(Condition::Data(Expr::binary(ir::BinaryOp::NotEqual, Expr::truth(first), Expr::truth(second))))
                }
                (first, second) => self.either(first, negation(second.clone()), second, expr.span),
            },
            ExprKind::Conditional(test, then, otherwise) => {
                let test = self.condition(test);
                let mut side = |truth, side| self.only_if(&known(&test), truth, |builder| builder.condition(side));
                let (then, otherwise) = (side(true, then), side(false, otherwise)).try_both()?;
                self.either(test?, then, otherwise, expr.span)
            }
            ExprKind::Quantified {
                quantifier: quantifier @ (Quantifier::Forall | Quantifier::Exists),
                variable,
                domain,
                body,
            } => {
                let values = self.values_in(domain)?;
                let is_large = self.frame.copies.max(1).saturating_mul(count(values)) > MAX_QUANTIFIER_COPIES;
                if is_large && !self.system.in_query {
                    let first =
                        self.unrolled(variable, Range::single(values.min), |builder| builder.condition(body))?;
                    if matches!(&first[..], [Condition::Data(data)] if data.as_constant().is_none()) {
                        return self.atom(expr);
                    }
                }
                Ok(joined(
                    *quantifier == Quantifier::Forall,
                    self.unrolled(variable, values, |builder| builder.condition(body))?,
                ))
            }
            ExprKind::Name(name) if name == "deadlock" && self.system.in_query => Ok(Condition::Deadlock),
            _ => self.label_test(expr).map_or_else(|| self.atom(expr), |test| Ok(Condition::Data(test))),
        }
    }

    fn connective(
        &mut self,
        operator: BinaryOp,
        left: &'a syntax::Expr,
        right: &'a syntax::Expr,
    ) -> Lowered<Condition> {
        let (all, mut first) = (operator == BinaryOp::And, self.condition(left));
        if operator == BinaryOp::Imply {
            self.probe(ProbeKind::Premise, left, &first);
            first = first.map(negation);
        } else if !all {
            self.probe(ProbeKind::Disjunct, left, &first);
        }
        self.probes.enter(&first, all);
        let second = self.only_if(&known(&first), all, |builder| builder.condition(right));
        if operator == BinaryOp::Or {
            self.probe(ProbeKind::Disjunct, right, &second);
        }
        self.probes.leave();
        Ok(joined(all, <[_; 2]>::from((first, second).try_both()?)))
    }

    /// `test ? then : otherwise`, in the form that keeps an invariant convex.
    fn either(&mut self, test: Condition, then: Condition, otherwise: Condition, span: Span) -> Lowered<Condition> {
        self.spend(size(&test) + size(&then) + size(&otherwise), span)?;
        Ok(match (test, then, otherwise) {
            (Condition::Data(test), Condition::Data(then), Condition::Data(otherwise)) => {
                Condition::Data(Expr::select(test, then, otherwise))
            }
            (test, then, otherwise) => {
                joined(true, [joined(false, [negation(test.clone()), then]), joined(false, [test, otherwise])])
            }
        })
    }

    /// Lowers a part of a guard, an invariant, a synchronisation or a query, none of which may change the state.
    pub(super) fn observation<T>(&mut self, inside: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(T, Frame)> {
        let frame = Frame { unrolls: self.system.in_query, copies: self.frame.copies, ..Frame::default() };
        let (result, frame) = self.in_frame(frame, inside);
        let result = result?;
        if let Some(span) = frame.facts.writes_state {
            let error = Diagnostic::error(span, "only an update may change a variable or a clock");
            return Err(self.report(error.help("to compare, write `==`")));
        }
        self.depend_on(&frame);
        Ok((result, frame))
    }

    /// The behaviour of the model, or the meaning of the current query, depends on this code.
    pub(super) fn depend_on(&mut self, frame: &Frame) {
        match frame.facts.continuous {
            Some(_) if self.system.in_dead_code => {}
            Some((_, what)) if self.system.in_query => self.system.query_obstacle = Some(what),
            Some((span, what)) => self.obstruct(span, what),
            None => {}
        }
    }

    fn atom(&mut self, expr: &'a syntax::Expr) -> Lowered<Condition> {
        let (condition, frame) = self.observation(|builder| match builder.value(expr)? {
            Value::Constraint(constraint) => Ok(constraint),
            Value::Clocks(_) => builder.fail(expr.span, "a clock is not a condition: compare it with a bound"),
            other => builder.expect_int(other, expr.span).map(|int| Condition::Data(int.expr)),
        })?;
        Ok(self.seal_condition(&frame, condition))
    }

    fn seal_condition(&mut self, frame: &Frame, condition: Condition) -> Condition {
        match condition {
            Condition::Data(expr) => Condition::Data(self.seal(frame, expr)),
            Condition::Clock(ClockConstraint { left, right, relation, bound }) => {
                let mut clock =
                    |index: Expr| if index.as_constant().is_some() { index } else { self.seal(frame, index) };
                let (left, right) = (clock(left), right.map(clock));
                Condition::Clock(ClockConstraint { left, right, relation, bound: self.seal(frame, bound) })
            }
            Condition::Any(members) => {
                Condition::Any(members.into_iter().map(|one| self.seal_condition(frame, one)).collect())
            }
            other => other,
        }
    }

    pub(super) fn invariant(&mut self, expr: &'a syntax::Expr, rates: &mut Vec<Rate>) -> Lowered<Condition> {
        let rate_of = |side: &'a syntax::Expr| match &side.kind {
            ExprKind::Unary(UnaryOp::Rate, clock) => Some(&**clock),
            _ => None,
        };
        match &expr.kind {
            ExprKind::Binary(BinaryOp::And, left, right) => Ok(joined(
                true,
                <[_; 2]>::from((self.invariant(left, rates), self.invariant(right, rates)).try_both()?),
            )),
            ExprKind::Quantified { quantifier: Quantifier::Forall, variable, domain, body } => {
                let values = self.values_in(domain)?;
                Ok(joined(true, self.unrolled(variable, values, |builder| builder.invariant(body, rates))?))
            }
            ExprKind::Binary(BinaryOp::Equal, left, right)
                if let Some((clock, rate)) = rate_of(left).zip(Some(right)).or(rate_of(right).zip(Some(left))) =>
            {
                rates.extend(self.rate(clock, rate)?);
                Ok(Condition::Data(Expr::TRUE))
            }
            _ => match self.condition(expr)? {
                condition if is_convex(&condition) => Ok(condition),
                _ => self.fail(expr.span, "an invariant cannot offer a choice between conditions on clocks"),
            },
        }
    }

    fn rate(&mut self, clock: &'a syntax::Expr, rate: &'a syntax::Expr) -> Lowered<Option<Rate>> {
        let (index, declaration) = match self.observation(|builder| builder.value(clock))? {
            (Value::Clocks(ref sum), frame) if let Some((index, declaration)) = sum.as_clock() => {
                (self.seal(&frame, index.clone()), *declaration)
            }
            (Value::Real(None), _) => {
                return self.in_frame(Frame::default(), |builder| builder.value(rate)).0.map(|_| None);
            }
            (other, _) => {
                return self.fail(clock.span, format!("only clocks have rates, and this is {}", other.describe()));
            }
        };
        let (value, frame) = self.observation(|builder| builder.value(rate))?;
        let stopwatch =
            super::operators::as_clock_sum(&value).filter(|_| !matches!(value, Value::Clocks(_))).map(|sum| sum.offset);
        let Some(running) = stopwatch.filter(|rate| rate.range.intersect(Range::BOOLEAN).is_some()) else {
            self.usage.continuous_clocks.insert(declaration);
            return self.in_frame(Frame::default(), |builder| builder.expect_real(value, rate.span)).0.map(|_| None);
        };
        if !Range::BOOLEAN.covers(running.range) {
            self.usage.doubtful_clocks.insert(declaration);
        }
        let running = self.checked(running, Range::BOOLEAN, || "a stopwatch's rate must be 0 or 1, and is {}".into());
        let running = self.seal(&frame, running.expr);
        Ok((running != Expr::TRUE).then_some(Rate { clock: index, running }))
    }
}
