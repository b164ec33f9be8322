//! The code being generated: a guard, an update, a constant or a function.
//!
//! IR expressions cannot assign, so lowering an expression may append statements that must run before it.

use std::collections::BTreeSet;

use ir::{Evaluator, Expr, Fault, Layout, Local, Range, Statement, VariableId};
use syntax::{Diagnostic, Span};

use super::places::Place;
use super::types::Type;
use super::values::{Int, Value};
use super::{Builder, Lowered};

/// What a piece of code does, calls included.
#[derive(Clone, Default)]
pub(super) struct Facts {
    pub reads_state: bool,
    /// Where it first assigns to a state variable or a clock.
    pub writes_state: Option<Span>,
    pub written: BTreeSet<VariableId>,
    /// Where it first needs a value that symbolic states do not have, and what that is.
    pub continuous: Option<(Span, &'static str)>,
}

impl Facts {
    pub fn include(&mut self, other: &Facts) {
        self.reads_state |= other.reads_state;
        self.writes_state = self.writes_state.or(other.writes_state);
        self.written.extend(&other.written);
        self.continuous = self.continuous.or(other.continuous);
    }
}

#[derive(Default)]
pub(super) struct Frame {
    pub locals: u32,
    pub body: Vec<Statement>,
    pub facts: Facts,
    /// Whether it reads a function's variable, which no constant may.
    pub reads_locals: bool,
    pub in_function: bool,
    /// The type of the function's result, and where an array or struct is returned.
    pub result: Option<(Type, Option<Place>)>,
    /// For each loop around this point: if it has a `continue`, the flag that tells `break` from it.
    pub loops: Vec<Option<Local>>,
    /// How many copies of the current code unrolling makes, or zero outside any.
    pub copies: u64,
    /// Quantifiers must be unrolled.
    pub unrolls: bool,
}

impl Frame {
    pub fn add_local(&mut self) -> Local {
        self.locals += 1;
        Local(self.locals - 1)
    }

    /// Evaluates now, for use after later statements.
    pub fn save(&mut self, expr: Expr) -> Expr {
        self.save_at(self.body.len(), expr)
    }

    /// Evaluates before the statements from `mark` on, if there are any.
    pub fn save_before(&mut self, mark: usize, expr: Expr) -> Expr {
        if self.body.len() == mark { expr } else { self.save_at(mark, expr) }
    }

    fn save_at(&mut self, position: usize, expr: Expr) -> Expr {
        if expr.as_constant().is_some() {
            return expr;
        }
        let local = self.add_local();
        self.body.insert(position, Statement::Set(local, expr));
        Expr::Local(local)
    }
}

impl<'a> Builder<'a> {
    /// Lowers into a frame of its own.
    pub(super) fn in_frame<T>(&mut self, frame: Frame, inside: impl FnOnce(&mut Self) -> T) -> (T, Frame) {
        let outside = std::mem::replace(&mut self.frame, frame);
        let result = inside(self);
        (result, std::mem::replace(&mut self.frame, outside))
    }

    /// Lowers into a list of statements of its own, such as one side of an `if`.
    pub(super) fn aside<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> (T, Vec<Statement>) {
        let outside = std::mem::take(&mut self.frame.body);
        let result = inside(self);
        (result, std::mem::replace(&mut self.frame.body, outside))
    }

    /// An expression that stands alone: if it needs the frame's statements, a call of a function made of both.
    pub(super) fn seal(&mut self, frame: &Frame, expr: Expr) -> Expr {
        if frame.body.is_empty() {
            return expr;
        }
        let body = frame.body.iter().cloned().chain([Statement::Return(expr)]).collect();
        Expr::call(
            self.intern(ir::Function { name: "condition".into(), parameters: 0, locals: frame.locals, body }),
            [],
        )
    }

    /// Faults with the message, in which `{}` stands for the value, unless the value is in the range.
    pub(super) fn checked(&mut self, value: Int, range: Range, message: impl FnOnce() -> String) -> Int {
        if range.covers(value.range) {
            return value;
        }
        let next = self.network.checks.len() as u32;
        let code = *self.code.checks.entry(message()).or_insert_with_key(|message| {
            self.network.checks.push(message.clone());
            next
        });
        Int::new(Expr::checked(value.expr, range, code), value.range.intersect(range).unwrap_or(range))
    }

    pub(super) fn constant(&mut self, expr: &'a syntax::Expr) -> Lowered<i64> {
        let value = self.early_value(expr, false)?;
        let value = self.expect_int(value, expr.span)?;
        value.expr.as_constant().map_or_else(|| self.fail(expr.span, "expected a constant integer"), Ok)
    }

    /// A value as it is before the run: any integer in it is a constant. It may read variables only if `initial`.
    pub(super) fn early_value(&mut self, expr: &'a syntax::Expr, initial: bool) -> Lowered<Value> {
        let (value, frame) = self.in_frame(Frame { unrolls: true, ..Frame::default() }, |builder| builder.value(expr));
        let (value, facts) = (value?, &frame.facts);
        let varies = facts.reads_state && !initial || frame.reads_locals || facts.writes_state.is_some();
        match value {
            Value::Int(_) | Value::Aggregate(_) if let Some((span, what)) = facts.continuous => {
                self.obstruct(span, what);
                Ok(value.map_int(|int| Int::constant(int.range.min.max(0).min(int.range.max))))
            }
            Value::Int(Int { expr: Expr::Constant(_), .. }) if frame.body.is_empty() => Ok(value),
            Value::Int(_) | Value::Aggregate(_) if varies => {
                let error = Diagnostic::error(expr.span, "this must be known before the model runs");
                Err(self.report(error.help("declare what it depends on as `const`")))
            }
            Value::Int(int) => Ok(Value::Int(Int::constant(self.evaluate(&frame, int.expr, expr.span)?))),
            Value::Aggregate(place) => self.snapshot(&frame, place, expr.span).map(Value::Aggregate),
            _ => Ok(value),
        }
    }

    /// Runs code in the initial state.
    pub(super) fn evaluate(&mut self, frame: &Frame, expr: Expr, span: Span) -> Lowered<i64> {
        let expr = self.seal(frame, expr);
        if let Some(value) = expr.as_constant() {
            return Ok(value);
        }
        let layout = Layout::new(&self.network.program);
        let mut evaluator = Evaluator::new(&self.network.program, &layout);
        let result = evaluator.value(&expr, &mut layout.initial().to_vec());
        self.spend(evaluator.context.work / 64, span)?;
        result.or_else(|fault| self.fail(span, self.describe_fault(fault)))
    }

    pub(super) fn describe_fault(&self, fault: Fault) -> String {
        let name = |variable| &self.network.program.variable(variable).name;
        match fault {
            Fault::Index { variable, index } => format!("`{}` has no element {index}", name(variable)),
            Fault::Range { variable, value, .. } => format!("{value} is outside the range of `{}`", name(variable)),
            Fault::DivisionByZero => "division by zero".into(),
            Fault::Check { code, value } => self.network.checks[code as usize].replace("{}", &value.to_string()),
            Fault::Endless => "this runs a loop that does not end".into(),
        }
    }
}
