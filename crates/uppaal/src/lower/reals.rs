//! Doubles and the built-in functions.
//!
//! Symbolic states leave doubles out. Constant ones are computed here. Code whose course depends on any other is marked,
//! and a model in which such code decides anything gets no symbolic verdict.

use ir::{Expr, Range};
use syntax::{BinaryOp, Span};

use super::frame::Facts;
use super::operators::{arithmetic, is_comparison};
use super::types::INT32;
use super::values::{Int, Value};
use super::{Builder, Lowered};

pub(super) const CONTINUOUS: &str = "a double or a continuous clock";

enum Builtin {
    /// With the number of arguments. Without a definition, the result is never known.
    Real(usize, Option<fn(&[f64]) -> f64>),
    Integer(Option<fn(f64) -> i64>),
}

fn builtin(name: &str) -> Option<Builtin> {
    let real = |arity, function| Builtin::Real(arity, Some(function));
    let integer = |function| Builtin::Integer(Some(function));
    Some(match name {
        "fabs" => real(1, |x| x[0].abs()),
        "exp" => real(1, |x| x[0].exp()),
        "exp2" => real(1, |x| x[0].exp2()),
        "expm1" => real(1, |x| x[0].exp_m1()),
        "ln" | "log" => real(1, |x| x[0].ln()),
        "log10" => real(1, |x| x[0].log10()),
        "log2" => real(1, |x| x[0].log2()),
        "log1p" => real(1, |x| x[0].ln_1p()),
        "sqrt" => real(1, |x| x[0].sqrt()),
        "cbrt" => real(1, |x| x[0].cbrt()),
        "sin" => real(1, |x| x[0].sin()),
        "cos" => real(1, |x| x[0].cos()),
        "tan" => real(1, |x| x[0].tan()),
        "asin" => real(1, |x| x[0].asin()),
        "acos" => real(1, |x| x[0].acos()),
        "atan" => real(1, |x| x[0].atan()),
        "sinh" => real(1, |x| x[0].sinh()),
        "cosh" => real(1, |x| x[0].cosh()),
        "tanh" => real(1, |x| x[0].tanh()),
        "asinh" => real(1, |x| x[0].asinh()),
        "acosh" => real(1, |x| x[0].acosh()),
        "atanh" => real(1, |x| x[0].atanh()),
        "ceil" => real(1, |x| x[0].ceil()),
        "floor" => real(1, |x| x[0].floor()),
        "trunc" => real(1, |x| x[0].trunc()),
        "round" => real(1, |x| x[0].round()),
        "fmod" => real(2, |x| x[0] % x[1]),
        "fmax" => real(2, |x| x[0].max(x[1])),
        "fmin" => real(2, |x| x[0].min(x[1])),
        "fdim" => real(2, |x| (x[0] - x[1]).max(0.0)),
        "pow" => real(2, |x| x[0].powf(x[1])),
        "hypot" => real(2, |x| x[0].hypot(x[1])),
        "atan2" => real(2, |x| x[0].atan2(x[1])),
        "ldexp" => real(2, |x| x[0] * x[1].exp2()),
        "copysign" => real(2, |x| x[0].copysign(x[1])),
        "fma" => real(3, |x| x[0].mul_add(x[1], x[2])),
        "erf" | "erfc" | "tgamma" | "lgamma" | "logb" | "random" | "random_poisson" => Builtin::Real(1, None),
        "nextafter" | "random_arcsine" | "random_beta" | "random_gamma" | "random_normal" | "random_weibull" => {
            Builtin::Real(2, None)
        }
        "random_tri" => Builtin::Real(3, None),
        "fint" => integer(|x| (x as i32).into()),
        "isfinite" => integer(|x| x.is_finite().into()),
        "isinf" => integer(|x| x.is_infinite().into()),
        "isnan" => integer(|x| x.is_nan().into()),
        "isnormal" => integer(|x| x.is_normal().into()),
        "signbit" => integer(|x| x.is_sign_negative().into()),
        "ilogb" | "fpclassify" | "isunordered" => Builtin::Integer(None),
        _ => return None,
    })
}

impl<'a> Builder<'a> {
    /// Stands for an integer that no symbolic state can tell. Code that holds one never runs.
    pub(super) fn unknown(&mut self, span: Span, what: &'static str, range: Range) -> Int {
        self.frame.facts.continuous.get_or_insert((span, what));
        self.checked(Int::constant(range.max + 1), range, || format!("this depends on {what}"))
    }

    pub(super) fn expect_real(&mut self, value: Value, span: Span) -> Lowered<Option<f64>> {
        match value {
            Value::Real(real) => Ok(real),
            Value::Int(int) => {
                let known = int.expr.as_constant().map(|value| value as f64);
                self.discard(int.expr);
                Ok(known)
            }
            Value::Clocks(_) | Value::Constraint(_) => Ok(None),
            other => self.fail(span, format!("expected a number, found {}", other.describe())),
        }
    }

    /// Lowers code whose result is left out of the state. Unless it also changes the state, nothing of it remains.
    pub(super) fn if_it_matters<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outside = std::mem::take(&mut self.frame.facts);
        let locals_before = self.frame.locals;
        let (result, statements) = self.aside(inside);
        let facts: Facts = std::mem::replace(&mut self.frame.facts, outside);
        let mut sets_older_local = false;
        ir::Statement::walk(&statements, &mut |statement| {
            sets_older_local |= matches!(statement, ir::Statement::Set(local, _) if local.0 < locals_before);
        });
        if facts.writes_state.is_some() || sets_older_local || self.frame.in_function && !facts.written.is_empty() {
            self.frame.facts.include(&facts);
            self.frame.body.extend(statements);
        }
        result
    }

    pub(super) fn on_reals(
        &mut self,
        operator: BinaryOp,
        left: Option<f64>,
        right: Option<f64>,
        span: Span,
    ) -> Lowered<Value> {
        let both = left.zip(right);
        if is_comparison(operator) {
            let Some((left, right)) = both else {
                return Ok(Value::Int(self.unknown(span, CONTINUOUS, Range::BOOLEAN)));
            };
            return Ok(Value::Int(Int::constant(i64::from(match operator {
                BinaryOp::Less => left < right,
                BinaryOp::LessEqual => left <= right,
                BinaryOp::Equal => left == right,
                BinaryOp::NotEqual => left != right,
                BinaryOp::GreaterEqual => left >= right,
                _ => left > right,
            }))));
        }
        let compute: fn(f64, f64) -> f64 = match operator {
            BinaryOp::Add => |a, b| a + b,
            BinaryOp::Subtract => |a, b| a - b,
            BinaryOp::Multiply => |a, b| a * b,
            BinaryOp::Divide => |a, b| a / b,
            BinaryOp::Power => f64::powf,
            BinaryOp::Min => f64::min,
            BinaryOp::Max => f64::max,
            _ => return self.fail(span, "this operator takes integers"),
        };
        Ok(Value::Real(both.map(|(left, right)| compute(left, right))))
    }

    /// `None` if no built-in function has the name.
    pub(super) fn call_builtin(
        &mut self,
        name: &str,
        arguments: &'a [syntax::Expr],
        span: Span,
    ) -> Lowered<Option<Value>> {
        if let ("abs", [argument]) = (name, arguments) {
            return Ok(Some(match self.value(argument)? {
                Value::Int(int) => {
                    let int =
                        Int { expr: if int.expr.is_inert() { int.expr } else { self.frame.save(int.expr) }, ..int };
                    let negative = arithmetic(ir::BinaryOp::Subtract, Int::constant(0), int.clone());
                    Value::Int(arithmetic(ir::BinaryOp::Max, int, negative))
                }
                other => Value::Real(self.expect_real(other, argument.span)?.map(f64::abs)),
            }));
        }
        let Some(function) = builtin(name) else { return Ok(None) };
        self.check_arity(name, if let Builtin::Real(arity, _) = function { arity } else { 1 }, arguments.len(), span)?;
        let mut known = Vec::new();
        for argument in arguments {
            let value = self.value(argument)?;
            known.push(self.expect_real(value, argument.span)?);
        }
        let known: Option<Vec<f64>> = known.into_iter().collect();
        Ok(Some(match function {
            Builtin::Real(_, compute) => Value::Real(compute.zip(known).map(|(compute, known)| compute(&known))),
            Builtin::Integer(compute) => Value::Int(match compute.zip(known) {
                Some((compute, known)) => Int::constant(compute(known[0])),
                None => self.unknown(span, CONTINUOUS, INT32),
            }),
        }))
    }

    /// Evaluates for the effects and faults alone.
    pub(super) fn discard(&mut self, expr: Expr) {
        if !expr.is_inert() {
            self.frame.body.push(ir::Statement::Evaluate(expr));
        }
    }
}
