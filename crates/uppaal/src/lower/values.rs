//! Expressions: names, their parts, conditionals and quantifiers.

use ir::{BinaryOp, Expr, Range, Statement};
use syntax::{Diagnostic, ExprKind, Name, Quantifier, Span};
use timed::Condition;

use super::places::{Leaf, Place};
use super::scope::Symbol;
use super::types::{INT32, Type, count};
use super::{Builder, Lowered};

/// A quantifier becomes a loop rather than make more copies of its body.
pub(super) const MAX_QUANTIFIER_COPIES: u64 = 128;

/// An integer, with bounds that let most range checks be left out.
#[derive(Clone, Debug)]
pub(super) struct Int {
    pub expr: Expr,
    pub range: Range,
}

impl Int {
    pub fn new(expr: Expr, range: Range) -> Int {
        Int { range: expr.as_constant().map_or(range, Range::single), expr }
    }

    pub fn constant(value: i64) -> Int {
        Int { expr: Expr::Constant(value), range: Range::single(value) }
    }

    pub fn boolean(expr: Expr) -> Int {
        Int::new(expr, Range::BOOLEAN)
    }

    pub fn truth(self) -> Int {
        if Range::BOOLEAN.covers(self.range) { self } else { Int::boolean(Expr::truth(self.expr)) }
    }
}

/// Clocks added and subtracted, and an integer. Each clock is its index and the span of its declaration.
#[derive(Clone, Debug)]
pub(super) struct ClockSum {
    pub added: Vec<(Expr, Span)>,
    pub subtracted: Vec<(Expr, Span)>,
    pub offset: Int,
}

impl ClockSum {
    pub fn of(clock: Expr, declaration: Span) -> ClockSum {
        ClockSum { added: vec![(clock, declaration)], subtracted: Vec::new(), offset: Int::constant(0) }
    }

    /// If it is one clock and nothing else.
    pub fn as_clock(&self) -> Option<&(Expr, Span)> {
        let is_plain = self.added.len() == 1 && self.subtracted.is_empty() && self.offset.expr.as_constant() == Some(0);
        self.added.first().filter(|_| is_plain)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Int(Int),
    /// Known only if it is a constant.
    Real(Option<f64>),
    Clocks(ClockSum),
    /// A comparison of clocks.
    Constraint(Condition),
    /// An index into the network's channels.
    Channel(Expr),
    Aggregate(Place),
    String,
    Void,
}

impl Value {
    pub fn describe(&self) -> String {
        match self {
            Value::Int(_) => "an integer".into(),
            Value::Real(_) => "a double".into(),
            Value::Clocks(_) => "a clock".into(),
            Value::Constraint(_) => "a condition on clocks".into(),
            Value::Channel(_) => "a channel".into(),
            Value::Aggregate(place) => place.ty.describe(),
            Value::String => "a string".into(),
            Value::Void => "a call that returns nothing".into(),
        }
    }

    pub fn map_int(self, change: impl FnOnce(Int) -> Int) -> Value {
        if let Value::Int(int) = self { Value::Int(change(int)) } else { self }
    }
}

/// Joins the items two by two, so that the result is shallow.
pub(super) fn balanced<T>(mut items: Vec<T>, join: &mut impl FnMut(T, T) -> T) -> Option<T> {
    if items.len() < 2 {
        return items.pop();
    }
    let second = items.split_off(items.len() / 2);
    let (first, second) = (balanced(items, join)?, balanced(second, join)?);
    Some(join(first, second))
}

impl<'a> Builder<'a> {
    pub(super) fn value(&mut self, expr: &'a syntax::Expr) -> Lowered<Value> {
        let span = expr.span;
        self.spend(1, span)?;
        match &expr.kind {
            // One more than the largest integer is allowed, so that the least can be written.
            ExprKind::Integer(value) if *value > INT32.max + 1 => self.fail(span, "this does not fit in 32 bits"),
            ExprKind::Integer(value) => Ok(Value::Int(Int::constant(*value))),
            ExprKind::Boolean(value) => Ok(Value::Int(Int::constant(i64::from(*value)))),
            ExprKind::Float(value) => Ok(Value::Real(Some(*value))),
            ExprKind::String(_) => Ok(Value::String),
            ExprKind::Name(_) | ExprKind::Member(..) if let Some(value) = self.location_test(expr)? => Ok(value),
            ExprKind::Name(_) | ExprKind::Member(..) | ExprKind::Index(..) => {
                let place = self.place(expr)?;
                Ok(self.read(place))
            }
            ExprKind::Slice(..) => self.fail(span, "there are no slices of bits"),
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, span),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand, span),
            ExprKind::Binary(operator, left, right) => self.binary(*operator, left, right, span),
            ExprKind::Conditional(condition, then, otherwise) => self.conditional(condition, then, otherwise, span),
            ExprKind::Assign(..) | ExprKind::Step { .. } => self.assignment(expr, true),
            ExprKind::Quantified { quantifier, variable, domain, body } => {
                let values = self.values_in(domain)?;
                self.quantified(*quantifier, variable, values, body).map(Value::Int)
            }
        }
    }

    pub(super) fn int(&mut self, expr: &'a syntax::Expr) -> Lowered<Int> {
        let value = self.value(expr)?;
        self.expect_int(value, expr.span)
    }

    pub(super) fn expect_int(&mut self, value: Value, span: Span) -> Lowered<Int> {
        match value {
            Value::Int(int) => Ok(int),
            Value::Constraint(_) => {
                Ok(self.unknown(span, "a clock's value outside a guard or invariant", Range::BOOLEAN))
            }
            Value::Real(None) => Ok(self.unknown(span, super::reals::CONTINUOUS, INT32)),
            Value::Real(Some(_)) => {
                Err(self
                    .report(Diagnostic::error(span, "expected an integer, found a double").help("`fint` converts it")))
            }
            other => self.fail(span, format!("expected an integer or a boolean, found {}", other.describe())),
        }
    }

    pub(super) fn place(&mut self, expr: &'a syntax::Expr) -> Lowered<Place> {
        match &expr.kind {
            ExprKind::Index(array, index) => {
                let (array_place, mark) = (self.place(array), self.frame.body.len());
                let (mut array_place, index) = (array_place, self.int(index)).try_both()?;
                array_place.offset = self.frame.save_before(mark, array_place.offset);
                self.element(array_place, index, array.span)
            }
            ExprKind::Name(_) | ExprKind::Member(..) if let Some(symbol) = self.symbol(expr, "name")? => match symbol {
                Symbol::Place(place) => Ok(place),
                other => self.fail(expr.span, format!("expected a value, found {}", other.describe())),
            },
            ExprKind::Member(record, name) => {
                let record = self.place(record)?;
                self.field(record, name)
            }
            _ => match self.value(expr)? {
                Value::Aggregate(place) => Ok(Place { writable: false, ..place }),
                other => self.fail(expr.span, format!("expected a variable, found {}", other.describe())),
            },
        }
    }

    /// What a name stands for, or in a query a name inside a process. `None` for other expressions.
    pub(super) fn symbol(&mut self, expr: &'a syntax::Expr, wanted: &str) -> Lowered<Option<Symbol>> {
        match &expr.kind {
            ExprKind::Name(name) => self.find(name, expr.span, wanted).map(Some),
            ExprKind::Member(base, name) => self.member_symbol(expr, base, name),
            _ => Ok(None),
        }
    }

    /// Lowers `second` after `first`, which keeps the value that it had before.
    pub(super) fn after(&mut self, first: Lowered<Value>, second: &'a syntax::Expr) -> Lowered<(Value, Value)> {
        let mark = self.frame.body.len();
        let (first, second) = (first, self.value(second)).try_both()?;
        Ok((first.map_int(|int| Int { expr: self.frame.save_before(mark, int.expr), ..int }), second))
    }

    /// Lowers code that runs only if `condition` has this truth.
    pub(super) fn only_if<T>(&mut self, condition: &Expr, truth: bool, inside: impl FnOnce(&mut Self) -> T) -> T {
        let is_dead = condition.as_constant().is_some_and(|value| (value != 0) != truth);
        let was_dead = self.system.in_dead_code;
        self.system.in_dead_code |= is_dead;
        let result = inside(self);
        self.system.in_dead_code = was_dead;
        result
    }

    /// One of two expressions, each with the statements that it needs.
    pub(super) fn choose(&mut self, condition: Expr, sides: [(Expr, Vec<Statement>); 2]) -> Expr {
        let [(then, mut then_body), (otherwise, mut otherwise_body)] = sides;
        if let Some(truth) = condition.as_constant() {
            self.frame.body.append(if truth != 0 { &mut then_body } else { &mut otherwise_body });
            return Expr::select(condition, then, otherwise);
        }
        if then_body.is_empty() && otherwise_body.is_empty() {
            return Expr::select(condition, then, otherwise);
        }
        let result = self.frame.add_local();
        then_body.push(Statement::Set(result, then));
        otherwise_body.push(Statement::Set(result, otherwise));
        self.frame.body.push(Statement::If { condition, then: then_body, otherwise: otherwise_body });
        Expr::Local(result)
    }

    fn conditional(
        &mut self,
        condition: &'a syntax::Expr,
        then: &'a syntax::Expr,
        otherwise: &'a syntax::Expr,
        span: Span,
    ) -> Lowered<Value> {
        let condition = self.int(condition)?.expr;
        let mut side =
            |truth, expr| self.only_if(&condition, truth, |builder| builder.aside(|inner| inner.value(expr)));
        let ((first, mut first_body), (second, mut second_body)) = (side(true, then), side(false, otherwise));
        let value = match (first?, second?) {
            (first, second) if let Some(truth) = condition.as_constant() => {
                if truth != 0 {
                    first
                } else {
                    second
                }
            }
            (first @ (Value::Int(_) | Value::Constraint(_)), second @ (Value::Int(_) | Value::Constraint(_))) => {
                let (first, second) = (self.expect_int(first, then.span)?, self.expect_int(second, otherwise.span)?);
                let chosen = self.choose(condition, [(first.expr, first_body), (second.expr, second_body)]);
                return Ok(Value::Int(Int::new(chosen, first.range.join(second.range))));
            }
            (Value::Channel(first), Value::Channel(second)) => {
                return Ok(Value::Channel(self.choose(condition, [(first, first_body), (second, second_body)])));
            }
            (Value::Clocks(ref first), Value::Clocks(ref second))
                if let (Some(first), Some(second)) = (first.as_clock(), second.as_clock()) =>
            {
                self.usage.compared_clocks.insert(second.1);
                let chosen = self.choose(condition, [(first.0.clone(), first_body), (second.0.clone(), second_body)]);
                return Ok(Value::Clocks(ClockSum::of(chosen, first.1)));
            }
            (Value::Aggregate(first), Value::Aggregate(second)) => {
                let result = self.scratch(&first.name, &first.ty, span)?;
                for (source, body) in [(first, &mut first_body), (second, &mut second_body)] {
                    let (copied, copy) = self.aside(|builder| builder.copy(result.clone(), source, span));
                    copied.map(|()| body.extend(copy))?;
                }
                Value::Aggregate(result)
            }
            (Value::Real(_) | Value::Int(_) | Value::Clocks(_), Value::Real(_) | Value::Int(_) | Value::Clocks(_)) => {
                Value::Real(None)
            }
            (Value::Void, Value::Void) => Value::Void,
            (first, second) => {
                return self
                    .fail(span, format!("one side is {} and the other {}", first.describe(), second.describe()));
            }
        };
        self.frame.body.extend(Statement::branch(condition, first_body, second_body));
        Ok(value)
    }

    fn quantified(
        &mut self,
        quantifier: Quantifier,
        name: &'a Name,
        values: Range,
        body: &'a syntax::Expr,
    ) -> Lowered<Int> {
        let neutral = Int::constant(i64::from(quantifier == Quantifier::Forall));
        let join = &mut |first: Int, second: Int| match quantifier {
            Quantifier::Forall => Int::boolean(Expr::and(first.expr, second.expr)),
            Quantifier::Exists => Int::boolean(Expr::or(first.expr, second.expr)),
            Quantifier::Sum => super::operators::arithmetic(BinaryOp::Add, first, second),
        };
        let term = |builder: &mut Self| {
            builder.int(body).map(|int| if quantifier == Quantifier::Sum { int } else { int.truth() })
        };
        let copies = self.frame.copies.max(1).saturating_mul(count(values));
        if copies > MAX_QUANTIFIER_COPIES && !self.frame.unrolls {
            let (result, range) =
                (self.frame.add_local(), if quantifier == Quantifier::Sum { INT32 } else { Range::BOOLEAN });
            self.frame.body.push(Statement::Set(result, neutral.expr));
            self.counting_loop(values, |builder, counter| {
                let place = Place::new(&name.text, Type::Bounded(values), [Leaf::Local(counter, values)], false);
                let term = builder.with_binding(name, place, term)?;
                builder.frame.body.push(Statement::Set(result, join(Int::new(Expr::Local(result), range), term).expr));
                let settled = match quantifier {
                    Quantifier::Forall => Expr::not(Expr::Local(result)),
                    Quantifier::Exists => Expr::Local(result),
                    Quantifier::Sum => Expr::FALSE,
                };
                builder.frame.body.extend(Statement::branch(settled, vec![Statement::Break], Vec::new()));
                Ok(())
            })?;
            return Ok(Int::new(Expr::Local(result), range));
        }
        let terms = self.unrolled(name, values, |builder| {
            let (term, statements) = builder.aside(term);
            Ok((term?, statements))
        })?;
        if terms.iter().all(|(_, statements)| statements.is_empty()) {
            return Ok(balanced(terms.into_iter().map(|(term, _)| term).collect(), join).unwrap_or(neutral));
        }
        let mut total = neutral;
        for (term, statements) in terms {
            let before = Int { expr: self.frame.save(total.expr), ..total };
            let goes_on = match quantifier {
                Quantifier::Forall => before.expr.clone(),
                Quantifier::Exists => Expr::not(before.expr.clone()),
                Quantifier::Sum => Expr::TRUE,
            };
            self.frame.body.extend(Statement::branch(goes_on, statements, Vec::new()));
            total = join(before, term);
        }
        Ok(total)
    }

    /// Lowers `inside` once for each value, with the name bound to it.
    pub(super) fn unrolled<T>(
        &mut self,
        name: &'a Name,
        values: Range,
        mut inside: impl FnMut(&mut Self) -> Lowered<T>,
    ) -> Lowered<Vec<T>> {
        self.spend(count(values), name.span)?;
        let outside = self.frame.copies;
        self.frame.copies = outside.max(1).saturating_mul(count(values));
        let each = |value| self.with_binding(name, Place::constant(value), &mut inside);
        let results = (values.min..=values.max).map(each).collect();
        self.frame.copies = outside;
        results
    }
}

/// Two steps that both run, so that each reports its own mistakes.
pub(super) trait Both<A, B> {
    fn try_both(self) -> Lowered<(A, B)>;
}

impl<A, B> Both<A, B> for (Lowered<A>, Lowered<B>) {
    fn try_both(self) -> Lowered<(A, B)> {
        Ok((self.0?, self.1?))
    }
}
