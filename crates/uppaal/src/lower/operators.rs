//! Unary and binary operators.

use ir::{BinaryOp as Ir, Expr, Local, Range, Statement};
use syntax::{BinaryOp, Diagnostic, Span, UnaryOp};
use timed::{ClockConstraint, Condition, Relation};

use super::conditions::negation;
use super::places::Place;
use super::types::INT32;
use super::values::{Both, ClockSum, Int, Value, balanced};
use super::{Builder, Lowered};

/// Arithmetic is in 32 bits.
pub(super) fn arithmetic(operator: Ir, left: Int, right: Int) -> Int {
    let (expr, range) = (Expr::binary(operator, left.expr, right.expr), left.range.binary(operator, right.range));
    if INT32.covers(range) { Int::new(expr, range) } else { Int::new(Expr::wrap(expr, 32, true), INT32) }
}

fn negative(value: Int) -> Int {
    arithmetic(Ir::Subtract, Int::constant(0), value)
}

fn compare(operator: BinaryOp, left: Expr, right: Expr) -> Option<Expr> {
    // The IR has only `<` and `<=`. Swapping the operands would change the order of their effects.
    let reversed = |same, opposite, left: Expr, right: Expr| match left.is_inert() && right.is_inert() {
        true => Expr::binary(same, right, left),
        false => Expr::not(Expr::binary(opposite, left, right)),
    };
    Some(match operator {
        BinaryOp::Less => Expr::binary(Ir::Less, left, right),
        BinaryOp::LessEqual => Expr::binary(Ir::LessEqual, left, right),
        BinaryOp::Equal => Expr::binary(Ir::Equal, left, right),
        BinaryOp::NotEqual => Expr::binary(Ir::NotEqual, left, right),
        BinaryOp::GreaterEqual => reversed(Ir::LessEqual, Ir::Less, left, right),
        BinaryOp::Greater => reversed(Ir::Less, Ir::LessEqual, left, right),
        _ => return None,
    })
}

/// The relation, and the one that holds with the sides swapped. `!=` has those of `==`.
fn relations(operator: BinaryOp) -> Option<(Relation, Relation)> {
    use Relation::*;
    Some(match operator {
        BinaryOp::Less => (Less, Greater),
        BinaryOp::LessEqual => (LessEqual, GreaterEqual),
        BinaryOp::Equal | BinaryOp::NotEqual => (Equal, Equal),
        BinaryOp::GreaterEqual => (GreaterEqual, LessEqual),
        BinaryOp::Greater => (Greater, Less),
        _ => return None,
    })
}

pub(super) fn is_comparison(operator: BinaryOp) -> bool {
    relations(operator).is_some()
}

pub(super) fn as_clock_sum(value: &Value) -> Option<ClockSum> {
    let plain = |offset| ClockSum { added: Vec::new(), subtracted: Vec::new(), offset };
    match value {
        Value::Clocks(sum) => Some(sum.clone()),
        Value::Int(int) => Some(plain(int.clone())),
        Value::Real(Some(real)) if real.fract() == 0.0 && INT32.contains(*real as i64) => {
            Some(plain(Int::constant(*real as i64)))
        }
        _ => None,
    }
}

impl ClockSum {
    fn plus(mut self, other: ClockSum) -> ClockSum {
        self.added.extend(other.added);
        self.subtracted.extend(other.subtracted);
        ClockSum { offset: arithmetic(Ir::Add, self.offset, other.offset), ..self }
    }

    fn negative(self) -> ClockSum {
        ClockSum { added: self.subtracted, subtracted: self.added, offset: negative(self.offset) }
    }
}

/// `base ** exponent` in 32 bits, by squaring.
fn power_function() -> ir::Function {
    let (base, exponent, result) = (Local(0), Local(1), Local(2));
    let times_base = |local| Expr::wrap(Expr::binary(Ir::Multiply, Expr::Local(local), Expr::Local(base)), 32, true);
    let with_one = |operator| Expr::binary(operator, Expr::Local(exponent), Expr::Constant(1));
    let when = |condition, then| Statement::If { condition, then: vec![then], otherwise: Vec::new() };
    let round = vec![
        when(Expr::not(Expr::Local(exponent)), Statement::Break),
        when(with_one(Ir::And), Statement::Set(result, times_base(result))),
        Statement::Set(base, times_base(base)),
        Statement::Set(exponent, with_one(Ir::ShiftRight)),
    ];
    let body = vec![Statement::Set(result, Expr::TRUE), Statement::Loop(round), Statement::Return(Expr::Local(result))];
    ir::Function { name: "power".into(), parameters: 2, locals: 3, body }
}

impl<'a> Builder<'a> {
    pub(super) fn unary(&mut self, operator: UnaryOp, operand: &'a syntax::Expr, span: Span) -> Lowered<Value> {
        match (operator, self.value(operand)?) {
            (UnaryOp::Rate, _) => {
                let error = Diagnostic::error(span, "a rate cannot be set here");
                Err(self.report(error.help("an invariant joins `x' == rate` to its other parts with `&&`")))
            }
            (UnaryOp::Always | UnaryOp::Eventually, _) => self.fail(span, "a temporal formula is not a value"),
            (UnaryOp::Negate, Value::Real(real)) => Ok(Value::Real(real.map(|real| -real))),
            (UnaryOp::Negate, Value::Clocks(sum)) => Ok(Value::Clocks(sum.negative())),
            (_, value) => {
                let int = self.expect_int(value, operand.span)?;
                Ok(Value::Int(match operator {
                    UnaryOp::Negate => negative(int),
                    UnaryOp::Not => Int::boolean(Expr::not(int.expr)),
                    _ => arithmetic(Ir::Xor, int, Int::constant(-1)),
                }))
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOp,
        left: &'a syntax::Expr,
        right: &'a syntax::Expr,
        span: Span,
    ) -> Lowered<Value> {
        if !matches!(operator, BinaryOp::And | BinaryOp::Or | BinaryOp::Imply) {
            let first = self.value(left);
            let (first, second) = self.after(first, right)?;
            return self.apply(operator, (first, left.span), (second, right.span), span);
        }
        let first = self.int(left);
        let (condition, is_or) = (first.clone().map_or(Expr::TRUE, |first| first.expr), operator == BinaryOp::Or);
        let (second, statements) = self.only_if(&condition, !is_or, |builder| builder.aside(|inner| inner.int(right)));
        let (_, second) = (first, second).try_both()?;
        let second = (Expr::truth(second.expr), statements);
        let settled = (Expr::Constant(i64::from(operator != BinaryOp::And)), Vec::new());
        Ok(Value::Int(Int::boolean(self.choose(condition, if is_or { [settled, second] } else { [second, settled] }))))
    }

    /// An operator that evaluates both its operands.
    pub(super) fn apply(
        &mut self,
        operator: BinaryOp,
        left: (Value, Span),
        right: (Value, Span),
        span: Span,
    ) -> Lowered<Value> {
        match (left.0, right.0) {
            (Value::Aggregate(first), Value::Aggregate(second))
                if matches!(operator, BinaryOp::Equal | BinaryOp::NotEqual) =>
            {
                let equal = self.equal_aggregates(first, second, span)?;
                Ok(Value::Int(Int::boolean(if operator == BinaryOp::Equal { equal } else { Expr::not(equal) })))
            }
            (first @ Value::Clocks(_), second) | (first, second @ Value::Clocks(_))
                if let (Some(first), Some(second)) = (as_clock_sum(&first), as_clock_sum(&second)) =>
            {
                Ok(self.on_clocks(operator, first, second, span))
            }
            (first @ (Value::Real(_) | Value::Clocks(_)), second)
            | (first, second @ (Value::Real(_) | Value::Clocks(_))) => {
                let (first, second) =
                    (self.expect_real(first, left.1), self.expect_real(second, right.1)).try_both()?;
                self.on_reals(operator, first, second, span)
            }
            (first, second) => {
                let (first, second) = (self.expect_int(first, left.1), self.expect_int(second, right.1)).try_both()?;
                self.on_ints(operator, first, second, span).map(Value::Int)
            }
        }
    }

    fn on_ints(&mut self, operator: BinaryOp, left: Int, mut right: Int, span: Span) -> Lowered<Int> {
        let operator = match operator {
            BinaryOp::Add => Ir::Add,
            BinaryOp::Subtract => Ir::Subtract,
            BinaryOp::Multiply => Ir::Multiply,
            BinaryOp::Divide => Ir::Divide,
            BinaryOp::Remainder => Ir::Remainder,
            BinaryOp::Min => Ir::Min,
            BinaryOp::Max => Ir::Max,
            BinaryOp::BitAnd => Ir::And,
            BinaryOp::BitOr => Ir::Or,
            BinaryOp::BitXor => Ir::Xor,
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
                right = self.checked(right, Range::new(0, 31), || "cannot shift by {} bits".into());
                if operator == BinaryOp::ShiftLeft { Ir::ShiftLeft } else { Ir::ShiftRight }
            }
            BinaryOp::Xor => {
                return Ok(Int::boolean(Expr::binary(Ir::NotEqual, left.truth().expr, right.truth().expr)));
            }
            BinaryOp::Power => {
                let exponent = self.checked(right, Range::new(0, INT32.max), || "the exponent {} is negative".into());
                let power = self.intern(power_function());
                return Ok(Int::new(self.folded_call(power, vec![left.expr, exponent.expr]), INT32));
            }
            _ => match compare(operator, left.expr, right.expr) {
                Some(comparison) => return Ok(Int::boolean(comparison)),
                None => return self.fail(span, "a temporal formula is not a value"),
            },
        };
        Ok(arithmetic(operator, left, right))
    }

    fn on_clocks(&mut self, operator: BinaryOp, left: ClockSum, right: ClockSum, span: Span) -> Value {
        let Some((relation, swapped)) = relations(operator) else {
            return match operator {
                BinaryOp::Add => Value::Clocks(left.plus(right)),
                BinaryOp::Subtract => Value::Clocks(left.plus(right.negative())),
                _ => Value::Real(None),
            };
        };
        let is_swapped = left.added.is_empty() && right.subtracted.is_empty();
        let (left, right, relation) = if is_swapped { (right, left, swapped) } else { (left, right, relation) };
        let bound = arithmetic(Ir::Subtract, right.offset, left.offset).expr;
        let (added, subtracted) = ([left.added, right.subtracted].concat(), [left.subtracted, right.added].concat());
        self.usage.compared_clocks.extend(added.iter().chain(&subtracted).map(|(_, declaration)| declaration));
        let ([(clock, _)], [] | [_]) = (&added[..], &subtracted[..]) else {
            return Value::Int(self.unknown(span, "a sum of clocks", Range::BOOLEAN));
        };
        let right = subtracted.into_iter().next().map(|(clock, _)| clock);
        let constraint = Condition::Clock(ClockConstraint { left: clock.clone(), right, relation, bound });
        Value::Constraint(if operator == BinaryOp::NotEqual { negation(constraint) } else { constraint })
    }

    fn equal_aggregates(&mut self, left: Place, right: Place, span: Span) -> Lowered<Expr> {
        if !left.ty.same_shape(&right.ty) || !left.ty.is_data() {
            return self.fail(span, format!("cannot compare {} with {}", left.ty.describe(), right.ty.describe()));
        }
        let (left, right) = (self.pin(left), self.pin(right));
        let mut parts = Vec::new();
        for (position, leaf) in left.ty.leaves().into_iter().enumerate() {
            self.spend(leaf.1, span)?;
            for index in 0..leaf.1 as i64 {
                let [first, second] = [&left, &right].map(|side| self.read(side.scalar(position, leaf, index.into())));
                let equal = self.apply(BinaryOp::Equal, (first, span), (second, span), span)?;
                parts.push(self.expect_int(equal, span)?.expr);
            }
        }
        Ok(balanced(parts, &mut Expr::and).unwrap_or(Expr::TRUE))
    }
}
