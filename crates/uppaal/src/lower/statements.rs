//! The statements of functions and updates.

use ir::{BinaryOp, Expr, Local, Range, Statement};
use syntax::Span;

use super::places::{Leaf, Place};
use super::scope::Symbol;
use super::types::{Qualified, Type, count};
use super::values::{Int, Value};
use super::{Builder, Lowered};
use crate::ast;

/// A loop over a type is unrolled while that makes no more copies of its body. Known indices make faster code, and
/// show exactly which clocks are reset.
const MAX_LOOP_COPIES: u64 = 12;

/// Whether a `break` or a `continue` of the loop whose body this is satisfies `wanted`.
fn jumps(body: &ast::Statement, wanted: fn(&ast::Statement) -> bool) -> bool {
    match body {
        ast::Statement::Block(statements) => statements.iter().any(|statement| jumps(statement, wanted)),
        ast::Statement::If(_, then, otherwise) => otherwise.iter().chain([then]).any(|side| jumps(side, wanted)),
        _ => wanted(body),
    }
}

fn break_if(condition: Expr) -> Vec<Statement> {
    Statement::branch(condition, vec![Statement::Break], Vec::new())
}

impl<'a> Builder<'a> {
    /// Goes on after a mistake, to report the next.
    pub(super) fn block(&mut self, statements: &'a [ast::Statement]) -> Lowered<()> {
        self.in_block(|builder| {
            let mut result = Ok(());
            for statement in statements {
                result = builder.statement(statement).and(result);
            }
            result
        })
    }

    fn statement(&mut self, statement: &'a ast::Statement) -> Lowered<()> {
        match statement {
            ast::Statement::Variables(variables) => {
                let base = self.resolve(&variables.ty);
                self.each_declarator(base, variables, Self::local_variable)
            }
            ast::Statement::Typedef(names) => self.typedef(names),
            ast::Statement::Block(statements) => self.block(statements),
            ast::Statement::Expression(expr) => self.effect(expr),
            ast::Statement::If(condition, then, otherwise) => self.branch(condition, |builder, truth| {
                let side = if truth { Some(then) } else { otherwise.as_ref() };
                side.map_or(Ok(()), |side| builder.block(std::slice::from_ref(side)))
            }),
            ast::Statement::Loop(syntax) => {
                let (result, round) = self.aside(|builder| builder.loop_round(syntax));
                self.frame.body.push(Statement::Loop(round));
                result
            }
            ast::Statement::ForEach(name, ty, body) => self.for_each(name, ty, body),
            ast::Statement::Return(span, value) => self.return_from_function(*span, value.as_ref()),
            ast::Statement::Break(span) | ast::Statement::Continue(span) => {
                let Some(&flag) = self.frame.loops.last() else { return self.fail(*span, "this is not inside a loop") };
                let flag = flag.filter(|_| matches!(statement, ast::Statement::Break(_)));
                self.frame.body.extend(flag.map(|flag| Statement::Set(flag, Expr::TRUE)));
                self.frame.body.push(Statement::Break);
                Ok(())
            }
            ast::Statement::Assert(claim) => {
                let (value, position) = (self.int(claim)?.truth(), self.sources.position(claim.span));
                let checked = self.checked(value, Range::single(1), || format!("the assertion at {position} fails"));
                self.discard(checked.expr);
                Ok(())
            }
        }
    }

    fn loop_round(&mut self, syntax: &'a ast::Loop) -> Lowered<()> {
        let test = |builder: &mut Self, now: bool| match &syntax.condition {
            Some(condition) if now => {
                builder.int(condition).map(|goes_on| builder.frame.body.extend(break_if(Expr::not(goes_on.expr))))
            }
            _ => Ok(()),
        };
        let before = test(self, syntax.tests_first);
        let body = self.loop_body(&syntax.body);
        syntax.step.iter().try_for_each(|step| self.effect(step))?;
        before.and(body).and(test(self, !syntax.tests_first))
    }

    /// The IR has no `continue`, so a body with one becomes a loop that runs once, which it breaks.
    fn loop_body(&mut self, body: &'a ast::Statement) -> Lowered<()> {
        let broke = jumps(body, |jump| matches!(jump, ast::Statement::Continue(_))).then(|| self.frame.add_local());
        self.frame.loops.push(broke);
        let (result, mut statements) = self.aside(|builder| builder.block(std::slice::from_ref(body)));
        self.frame.loops.pop();
        if let Some(broke) = broke {
            statements.push(Statement::Break);
            statements = vec![Statement::Set(broke, Expr::FALSE), Statement::Loop(statements)];
            statements.extend(break_if(Expr::Local(broke)));
        }
        self.frame.body.extend(statements);
        result
    }

    fn for_each(&mut self, name: &'a syntax::Name, ty: &'a ast::Type, body: &'a ast::Statement) -> Lowered<()> {
        let values = self.values_of(ty)?;
        let has_jumps = jumps(body, |jump| matches!(jump, ast::Statement::Break(_) | ast::Statement::Continue(_)));
        if self.frame.copies.max(1).saturating_mul(count(values)) <= MAX_LOOP_COPIES && !has_jumps || count(values) == 0
        {
            return self.unrolled(name, values, |builder| builder.block(std::slice::from_ref(body))).map(drop);
        }
        self.counting_loop(values, |builder, counter| {
            let place = Place::new(&name.text, Type::Bounded(values), [Leaf::Local(counter, values)], false);
            builder.with_binding(name, place, |builder| builder.loop_body(body))
        })
    }

    pub(super) fn counting_loop(
        &mut self,
        values: Range,
        body: impl FnOnce(&mut Self, Local) -> Lowered<()>,
    ) -> Lowered<()> {
        let counter = self.frame.add_local();
        let (result, mut round) = self.aside(|builder| body(builder, counter));
        round.extend(break_if(Expr::binary(BinaryOp::LessEqual, values.max.into(), Expr::Local(counter))));
        round.push(Statement::Set(counter, Expr::binary(BinaryOp::Add, Expr::Local(counter), 1.into())));
        self.frame.body.extend([Statement::Set(counter, values.min.into()), Statement::Loop(round)]);
        result
    }

    fn return_from_function(&mut self, span: Span, value: Option<&'a syntax::Expr>) -> Lowered<()> {
        let (ty, place) = self.frame.result.clone().unwrap_or((Type::Void, None));
        let returned = match (value, place, ty.range()) {
            (None, ..) if ty == Type::Void => Expr::FALSE,
            (None, ..) => return self.fail(span, format!("this must return {}", ty.describe())),
            (Some(value), ..) if ty == Type::Void => {
                return self.fail(value.span, "a `void` function returns no value");
            }
            (Some(value), None, Some(range @ Range { min, max })) => {
                let result = self.value(value)?;
                let (result, position) = (self.converted(result, &ty, value.span)?, self.sources.position(span));
                self.checked(result, range, || format!("the result {{}} at {position} is outside {min} to {max}")).expr
            }
            (Some(value), place, _) => {
                let result = self.value(value)?;
                self.write(place.unwrap_or_else(|| Place::new("", ty, [Leaf::Ignored], true)), result, value.span)?;
                Expr::FALSE
            }
        };
        self.frame.body.push(Statement::Return(returned));
        Ok(())
    }

    fn local_variable(&mut self, declared: Qualified, declarator: &'a ast::Declarator) -> Lowered<Symbol> {
        let (Qualified { ty, constant, .. }, name) = (declared, &declarator.name);
        if !ty.is_data() {
            return self.fail(name.span, format!("a function cannot declare {}", ty.describe()));
        }
        let Some(range) = ty.range() else {
            let place = self.scratch(&name.text, &ty, name.span)?;
            match &declarator.initialiser {
                Some(initialiser) => self.initialise(place.clone(), initialiser)?,
                None => self.clear(&place, name.span)?,
            }
            return Ok(Symbol::Place(Place { writable: !constant, ..place }));
        };
        let value = match &declarator.initialiser {
            None => Int::constant(0.clamp(range.min, range.max)),
            Some(ast::Initialiser::List(span, _)) => return self.fail(*span, "expected one value, found a list"),
            Some(ast::Initialiser::Value(expr) | ast::Initialiser::Fill(expr)) => {
                let value = self.value(expr)?;
                self.converted(value, &ty, expr.span)?
            }
        };
        let value = self.in_range_of(value, range, &name.text);
        if let (true, Some(known)) = (constant, value.expr.as_constant()) {
            return Ok(Symbol::Place(Place::constant(known)));
        }
        let local = self.frame.add_local();
        self.frame.body.push(Statement::Set(local, value.expr));
        Ok(Symbol::Place(Place::new(&name.text, ty, [Leaf::Local(local, range)], !constant)))
    }

    fn clear(&mut self, place: &Place, span: Span) -> Lowered<()> {
        let leaves = place.ty.leaves();
        self.fill(place, span, |_, position, _| {
            Value::Int(Int::constant(leaves[position].0.range().map_or(0, |range| 0.clamp(range.min, range.max))))
        })
    }

    fn initialise(&mut self, place: Place, initialiser: &'a ast::Initialiser) -> Lowered<()> {
        match initialiser {
            ast::Initialiser::Value(expr) if place.ty == Type::Double => self
                .if_it_matters(|builder| builder.value(expr).and_then(|value| builder.write(place, value, expr.span))),
            ast::Initialiser::Value(expr) | ast::Initialiser::Fill(expr) => {
                let value = self.value(expr)?;
                self.write(place, value, expr.span)
            }
            ast::Initialiser::List(span, items) => {
                let parts = self.parts(place, items.len(), *span)?;
                parts.into_iter().zip(items).try_for_each(|(part, item)| self.initialise(part, item))
            }
        }
    }
}
