//! Lowering statements and expressions. Values are 64-bit integers; a store keeps as many low bits as fit.

use ir::{BinaryOp, Expr, Function, Local, Statement, Storage, UnaryOp, VariableId};
use syntax::{Diagnostic, ExprKind, Name, Result, Span};

use super::ast::{self, Definition};
use super::lower::{Lowering, Symbol, expect_constant};
use crate::operators;

/// A formula larger than this is called, not copied.
const INLINE_NODES: usize = 200;

/// The local names of one function.
#[derive(Default)]
pub(super) struct Scope {
    names: Vec<(String, Expr)>,
    parameters: u32,
    locals: u32,
}

impl Scope {
    pub fn with_parameters(parameters: &[Name]) -> Self {
        let mut scope = Self::with_unnamed(parameters.len() as u32);
        scope.rename_parameters(parameters);
        scope
    }

    pub fn with_unnamed(parameters: u32) -> Self {
        Self { names: Vec::new(), parameters, locals: parameters }
    }

    pub fn rename_parameters(&mut self, parameters: &[Name]) {
        self.names =
            (0..).zip(parameters).map(|(index, name)| (name.text.clone(), Expr::Local(Local(index)))).collect();
    }

    pub fn bind(&mut self, name: impl Into<String>, value: Expr) {
        self.names.push((name.into(), value));
    }

    /// Puts a value in a new local.
    pub fn keep(&mut self, value: Expr, out: &mut Vec<Statement>) -> Expr {
        self.locals += 1;
        out.push(Statement::Set(Local(self.locals - 1), value));
        Expr::Local(Local(self.locals - 1))
    }

    fn get(&self, name: &str) -> Option<&Expr> {
        self.names.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn finish(self, name: &str, body: Vec<Statement>) -> Function {
        Function { name: name.into(), parameters: self.parameters, locals: self.locals, body }
    }
}

/// Something that can be assigned.
enum Target {
    Local(Local),
    Element(VariableId, Expr),
    Bits { of: Box<Target>, low: Expr, width: u8 },
}

impl Target {
    fn value(&self) -> Expr {
        match self {
            Self::Local(local) => Expr::Local(*local),
            Self::Element(variable, index) => Expr::load(*variable, index.clone()),
            Self::Bits { of, low, width } => bits(of.value(), low.clone(), *width),
        }
    }
}

fn bits(value: Expr, low: Expr, width: u8) -> Expr {
    Expr::wrap(Expr::binary(BinaryOp::ShiftRight, value, low), width, false)
}

impl Lowering<'_> {
    pub fn block(&mut self, block: &[ast::Statement], scope: &mut Scope) -> Result<Vec<Statement>> {
        let visible = scope.names.len();
        let mut out = Vec::new();
        for statement in block {
            self.statement(statement, scope, &mut out)?;
        }
        scope.names.truncate(visible);
        Ok(out)
    }

    fn statement(&mut self, statement: &ast::Statement, scope: &mut Scope, out: &mut Vec<Statement>) -> Result<()> {
        match statement {
            ast::Statement::Let(name, value) => {
                let value = self.expr(value, scope)?;
                let local = scope.keep(value, out);
                scope.bind(&name.text, local);
            }
            ast::Statement::If(condition, then, otherwise) => {
                out.extend(Statement::branch(
                    self.expr(condition, scope)?,
                    self.block(then, scope)?,
                    self.block(otherwise, scope)?,
                ));
            }
            ast::Statement::For(name, first, end, body) => {
                let (first, end) = (self.expr(first, scope)?, self.expr(end, scope)?);
                let (counter, end) = (scope.keep(first, out), scope.keep(end, out));
                let Expr::Local(local) = counter else { unreachable!("`keep` returns a local") };
                let done = Expr::binary(BinaryOp::LessEqual, end, counter.clone());
                let mut round = Statement::branch(done, vec![Statement::Break], Vec::new());
                scope.bind(&name.text, counter.clone());
                round.extend(self.block(body, scope)?);
                scope.names.pop();
                round.push(Statement::Set(local, Expr::binary(BinaryOp::Add, counter, 1.into())));
                out.push(Statement::Loop(round));
            }
            ast::Statement::Return(value) => out.push(Statement::Return(self.expr(value, scope)?)),
            ast::Statement::Effect(effect) => match &effect.kind {
                ExprKind::Assign(operator, target, value) => {
                    let (target, mut value) = (self.target(target, scope, out)?, self.expr(value, scope)?);
                    if let Some(operator) = operator {
                        value = operators::binary(*operator, target.value(), value, effect.span)?;
                    }
                    self.assign(target, value, scope, out);
                }
                ExprKind::Call(callee, arguments) => match self.builtin_statement(callee, arguments, scope)? {
                    Some(statements) => out.extend(statements),
                    None => {
                        let value = self.expr(effect, scope)?;
                        out.extend(self.discard(&value));
                    }
                },
                _ => {
                    return Err(
                        Diagnostic::error(effect.span, "this does nothing").help("a statement assigns or calls")
                    );
                }
            },
        }
        Ok(())
    }

    /// Evaluates for the effects. A call of an empty function is left out.
    pub fn discard(&self, value: &Expr) -> Vec<Statement> {
        match value {
            Expr::Call(function, arguments) if self.program.function(*function).body.is_empty() => {
                arguments.iter().flat_map(|argument| self.discard(argument)).collect()
            }
            _ if value.is_inert() => Vec::new(),
            _ => vec![Statement::Evaluate(value.clone())],
        }
    }

    /// Stores `value` into what `target` names.
    pub fn store_into(&mut self, target: &syntax::Expr, value: Expr, scope: &mut Scope) -> Result<Vec<Statement>> {
        let mut out = Vec::new();
        let target = self.target(target, scope, &mut out)?;
        self.assign(target, value, scope, &mut out);
        Ok(out)
    }

    fn assign(&self, target: Target, value: Expr, scope: &mut Scope, out: &mut Vec<Statement>) {
        match target {
            Target::Local(local) => out.push(Statement::Set(local, value)),
            Target::Element(variable, index) => {
                let value = Expr::wrap(value, self.program.variable(variable).range.bits() as u8, false);
                out.push(Statement::Store { variable, index, value });
            }
            Target::Bits { of, low, width } => {
                let value = if value.is_inert() { value } else { scope.keep(value, out) };
                let raise = |value| Expr::binary(BinaryOp::ShiftLeft, Expr::wrap(value, width, false), low.clone());
                let kept =
                    Expr::binary(BinaryOp::And, of.value(), Expr::unary(UnaryOp::Complement, raise((-1).into())));
                self.assign(*of, Expr::binary(BinaryOp::Or, kept, raise(value)), scope, out);
            }
        }
    }

    fn target(&mut self, target: &syntax::Expr, scope: &mut Scope, out: &mut Vec<Statement>) -> Result<Target> {
        let refusal = || Diagnostic::error(target.span, "this cannot be assigned");
        match &target.kind {
            ExprKind::Name(name) => match (scope.get(name), self.definitions.get(name.as_str()).copied()) {
                (Some(Expr::Local(local)), _) => Ok(Target::Local(*local)),
                (Some(_), _) => Err(refusal()),
                (None, Some(Definition::Register(register))) if let Some(alias) = &register.alias => {
                    self.resolve(name, target.span)?;
                    let hidden = std::mem::take(&mut scope.names);
                    let found = self.target(alias, scope, out);
                    scope.names = hidden;
                    found.map_err(|_| refusal())
                }
                _ => match self.resolve(name, target.span)? {
                    Symbol::Scalar(variable) => Ok(Target::Element(variable, 0.into())),
                    _ => Err(refusal()),
                },
            },
            ExprKind::Index(base, index) => {
                let array = self.array(base, scope)?;
                let index = self.index(array, index, scope)?;
                let index = if index.is_inert() { index } else { scope.keep(index, out) };
                match array {
                    Some(variable) if self.program.variable(variable).storage == Storage::Constant => Err(refusal()),
                    Some(variable) => Ok(Target::Element(variable, index)),
                    None => Ok(Target::Bits { of: Box::new(self.target(base, scope, out)?), low: index, width: 1 }),
                }
            }
            ExprKind::Slice(base, high, low) => {
                let (low, width) = self.slice(high, low, scope)?;
                Ok(Target::Bits { of: Box::new(self.target(base, scope, out)?), low, width })
            }
            _ => Err(refusal()),
        }
    }

    fn array(&mut self, base: &syntax::Expr, scope: &Scope) -> Result<Option<VariableId>> {
        let Some(name) = base.as_name().filter(|name| scope.get(name).is_none()) else { return Ok(None) };
        Ok(if let Symbol::Array(variable) = self.resolve(name, base.span)? { Some(variable) } else { None })
    }

    /// An element of an array, or else a bit.
    fn index(&mut self, array: Option<VariableId>, index: &syntax::Expr, scope: &Scope) -> Result<Expr> {
        let value = self.expr(index, scope)?;
        if value.as_constant().is_some() {
            let memory = self.memories.iter().find(|memory| Some(memory.variable) == array);
            let length = array.map_or(64, |array| self.program.variable(array).initial.len() as u64);
            expect_constant(&value, index.span, 0..=memory.map_or(length, |memory| memory.length) as i64 - 1)?;
        }
        Ok(value)
    }

    fn slice(&mut self, high: &syntax::Expr, low: &syntax::Expr, scope: &Scope) -> Result<(Expr, u8)> {
        let high = expect_constant(&self.expr(high, scope)?, high.span, 0..=63)?;
        let low = expect_constant(&self.expr(low, scope)?, low.span, 0..=high)?;
        Ok((low.into(), (high - low + 1) as u8))
    }

    pub fn expr(&mut self, expr: &syntax::Expr, scope: &Scope) -> Result<Expr> {
        Ok(match &expr.kind {
            ExprKind::Integer(value) => (*value).into(),
            ExprKind::Boolean(value) => i64::from(*value).into(),
            ExprKind::Name(name) if let Some(value) = scope.get(name) => value.clone(),
            ExprKind::Name(name) => match self.resolve(name, expr.span)? {
                Symbol::Value(value) => value,
                Symbol::Scalar(variable) => Expr::load(variable, 0.into()),
                Symbol::Array(_) => return Err(Diagnostic::error(expr.span, format!("`{name}` needs an index"))),
                Symbol::Function(..) => return Err(Diagnostic::error(expr.span, format!("`{name}` needs arguments"))),
            },
            ExprKind::Index(base, index) => {
                let array = self.array(base, scope)?;
                let index = self.index(array, index, scope)?;
                match array {
                    Some(variable) => self.element(variable, index),
                    None => bits(self.expr(base, scope)?, index, 1),
                }
            }
            ExprKind::Slice(base, high, low) => {
                let (low, width) = self.slice(high, low, scope)?;
                bits(self.expr(base, scope)?, low, width)
            }
            ExprKind::Call(callee, arguments) => match self.builtin_value(callee, arguments, scope)? {
                Some(value) => value,
                None => {
                    let name =
                        callee.as_name().ok_or_else(|| Diagnostic::error(callee.span, "this is not a function"))?;
                    let arguments =
                        arguments.iter().map(|argument| self.expr(argument, scope)).collect::<Result<_>>()?;
                    self.call(name, callee.span, arguments)?
                }
            },
            ExprKind::Unary(operator, operand) => {
                Expr::unary(operators::unary(*operator, expr.span)?, self.expr(operand, scope)?)
            }
            ExprKind::Binary(operator, left, right) => {
                operators::binary(*operator, self.expr(left, scope)?, self.expr(right, scope)?, expr.span)?
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                Expr::select(self.expr(condition, scope)?, self.expr(then, scope)?, self.expr(otherwise, scope)?)
            }
            ExprKind::Assign(..) => {
                return Err(Diagnostic::error(expr.span, "an assignment is not a value").help("to compare, use `==`"));
            }
            _ => return Err(Diagnostic::error(expr.span, "a chip description cannot use this")),
        })
    }

    pub fn call(&mut self, name: &str, span: Span, arguments: Vec<Expr>) -> Result<Expr> {
        let Symbol::Function(function, formula) = self.resolve(name, span)? else {
            return Err(Diagnostic::error(span, format!("`{name}` is not a function")));
        };
        let parameters = self.program.function(function).parameters as usize;
        if parameters != arguments.len() {
            return Err(Diagnostic::error(
                span,
                format!("`{name}` takes {parameters} arguments, not {}", arguments.len()),
            ));
        }
        // An argument that reads state must not be moved past a call, which might change it.
        let (mut nodes, mut calls, mut loads) = (0, false, false);
        formula.iter().chain(&arguments).for_each(|part| part.walk(&mut |_| nodes += 1));
        formula.iter().for_each(|part| part.walk(&mut |inner| calls |= matches!(inner, Expr::Call(..))));
        arguments.iter().for_each(|part| part.walk(&mut |inner| loads |= matches!(inner, Expr::Load(..))));
        Ok(match formula {
            Some(value) if nodes <= INLINE_NODES && !(calls && loads) && arguments.iter().all(Expr::is_inert) => value
                .rewrite(&mut |expr| {
                    if let Expr::Local(local) = expr { arguments[local.index()].clone() } else { expr }
                }),
            _ => Expr::call(function, arguments),
        })
    }
}
