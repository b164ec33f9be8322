//! Queries, and the names that only they can use: processes, locations and labels.

use ir::{Expr, Range};
use syntax::{Diagnostic, Domain, ExprKind, Ltl, Name, Quantifier, Severity, UnaryOp};
use timed::{Condition, Measure, Property, Quantity, Query};

use super::scope::Symbol;
use super::types::count;
use super::values::{Both, Int, Value, balanced};
use super::{Builder, Lowered, Reported};
use crate::QueryOrigin;
use crate::ast::{self, Formula};

/// Whether the name occurs, other than under a quantifier that binds it.
fn mentions(expr: &syntax::Expr, name: &str) -> bool {
    match &expr.kind {
        ExprKind::Quantified { variable, .. } if variable.text == name => false,
        _ => expr.as_name() == Some(name) || expr.operands().any(|operand| mentions(operand, name)),
    }
}

/// `a.b.c` as one name, which TChecker allows.
fn dotted(expr: &syntax::Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Member(base, name) => Some(format!("{}.{}", dotted(base)?, name.text)),
        _ => expr.as_name().map(String::from),
    }
}

impl<'a> Builder<'a> {
    pub(super) fn properties(&mut self, queries: &'a [ast::Query]) -> Vec<(Property, QueryOrigin)> {
        self.system.in_query = true;
        let properties = queries.iter().map(|query| self.property(query)).collect();
        self.system.in_query = false;
        properties
    }

    fn property(&mut self, syntax: &'a ast::Query) -> (Property, QueryOrigin) {
        let earlier = std::mem::take(&mut self.diagnostics);
        let lowered = match &syntax.formula {
            Ok(formula) => self.query(formula),
            Err(error) => Err(self.report(error.clone())),
        };
        let mistakes = std::mem::replace(&mut self.diagnostics, earlier);
        let is_saved = syntax.origin.element.is_some() && self.work <= super::MAX_WORK;
        for mut mistake in mistakes.iter().cloned() {
            // Only the query's own text is excused, and not a function that it calls.
            if is_saved
                && mistake
                    .span
                    .is_some_and(|span| span.start >= syntax.origin.span.start && span.end <= syntax.origin.span.end)
            {
                mistake.severity = Severity::Warning;
            }
            self.diagnostics.push(mistake);
        }
        let own_obstacle = self.system.query_obstacle.take().map(|what| format!("the query depends on {what}"));
        let origin = QueryOrigin { is_broken: lowered.is_err(), ..syntax.origin };
        let query = match (lowered, self.obstacle.clone().or(own_obstacle)) {
            (Err(Reported), _) => Query::Unsupported(mistakes.iter().next().map_or("", |first| &first.message).into()),
            (Ok(Query::Unsupported(reason)), _) | (Ok(_), Some(reason)) => Query::Unsupported(reason),
            (Ok(query), None) => query,
        };
        (Property { text: syntax.text.clone(), query }, origin)
    }

    fn query(&mut self, formula: &'a Formula) -> Lowered<Query> {
        match formula {
            Formula::Unsupported(reason) => Ok(Query::Unsupported((*reason).into())),
            Formula::AllRuns(expr) => self.all_runs(expr),
            Formula::SomeRun(expr) => match &expr.kind {
                ExprKind::Unary(UnaryOp::Eventually, goal) if !goal.is_temporal() => {
                    self.condition(goal).map(Query::Possibly)
                }
                _ => self.temporal(expr).map(Query::SomeRun),
            },
            Formula::LeadsTo(cause, effect) => self.leads_to(cause, effect),
            Formula::Cycle(goals) => {
                goals.iter().map(|goal| self.condition(goal)).collect::<Lowered<_>>().map(Query::Cycle)
            }
            Formula::Extremes(kind, filter, measures) => {
                let filter = filter.as_ref().map_or(Ok(Condition::default()), |filter| self.condition(filter));
                let (filter, measures) =
                    (filter, measures.iter().map(|measure| self.measure(measure)).collect()).try_both()?;
                Ok(Query::Extremes { kind: *kind, filter, measures })
            }
            Formula::Quantified(quantifier, name, domain, inner) => {
                self.instances(*quantifier, name, domain, |builder| builder.query(inner))
            }
        }
    }

    fn instances(
        &mut self,
        quantifier: Quantifier,
        name: &'a Name,
        domain: &'a Domain,
        instance: impl FnMut(&mut Self) -> Lowered<Query>,
    ) -> Lowered<Query> {
        let values = self.values_in(domain)?;
        self.spend(count(values).saturating_mul(64), name.span)?;
        let queries = (values.min..).zip(self.unrolled(name, values, instance)?);
        let instances =
            queries.map(|(value, query)| Property { text: format!("{} = {value}", name.text), query }).collect();
        Ok(if quantifier == Quantifier::Forall { Query::ForAll(instances) } else { Query::Exists(instances) })
    }

    fn all_runs(&mut self, expr: &'a syntax::Expr) -> Lowered<Query> {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Always, claim) if !claim.is_temporal() => {
                self.condition(claim).map(Query::Invariantly)
            }
            ExprKind::Quantified { quantifier: Quantifier::Forall, variable, domain, body } => {
                self.instances(Quantifier::Forall, variable, domain, |builder| builder.all_runs(body))
            }
            _ => self.temporal(expr).map(Query::AllRuns),
        }
    }

    /// In UPPAAL a quantifier ends at `-->`. It reaches further only where that reading would leave a name unknown.
    fn leads_to(&mut self, cause: &'a syntax::Expr, effect: &'a syntax::Expr) -> Lowered<Query> {
        let mut inner = cause;
        while let ExprKind::Quantified { quantifier: Quantifier::Forall | Quantifier::Exists, variable, body, .. } =
            &inner.kind
        {
            if let ExprKind::Quantified { quantifier, variable: outermost, domain, body } = &cause.kind
                && mentions(effect, &variable.text)
                && self.lookup(&variable.text).is_none()
            {
                return self.instances(*quantifier, outermost, domain, |builder| builder.leads_to(body, effect));
            }
            inner = body;
        }
        self.probe_premise(cause);
        let (cause, effect) = (self.temporal(cause), self.temporal(effect)).try_both()?;
        Ok(Query::AllRuns(cause.implies(effect.eventually()).always()))
    }

    fn temporal(&mut self, expr: &'a syntax::Expr) -> Lowered<Ltl<Condition>> {
        if !expr.is_temporal() {
            return self.condition(expr).map(Ltl::Atom);
        }
        if let ExprKind::Quantified { quantifier, variable, domain, body } = &expr.kind {
            let values = self.values_in(domain)?;
            let mut join = match quantifier {
                Quantifier::Forall => Ltl::and,
                Quantifier::Exists => Ltl::or,
                Quantifier::Sum => return self.fail(expr.span, "a temporal formula is not a value"),
            };
            let neutral = if *quantifier == Quantifier::Forall { Ltl::True } else { Ltl::False };
            return Ok(balanced(self.unrolled(variable, values, |builder| builder.temporal(body))?, &mut join)
                .unwrap_or(neutral));
        }
        self.probe_premises_in(expr);
        let formula = Ltl::borrowed_from(expr).map_err(|error| self.report(error))?;
        formula.substitute(&mut |atom| self.temporal(atom))
    }

    fn measure(&mut self, measure: &'a ast::Quoted<syntax::Expr>) -> Lowered<Measure> {
        let expr = &measure.syntax;
        let (quantity, frame) = self.observation(|builder| match builder.value(expr)? {
            Value::Clocks(sum) if let Some(&(Expr::Constant(clock), declaration)) = sum.as_clock() => {
                builder.usage.compared_clocks.insert(declaration);
                Ok(Quantity::Clock(clock as usize))
            }
            Value::Clocks(_) => Ok(Quantity::Data(
                builder.unknown(expr.span, "the bounds of an expression over clocks", Range::BOOLEAN).expr,
            )),
            other => builder.expect_int(other, expr.span).map(|int| Quantity::Data(int.expr)),
        })?;
        let quantity =
            if let Quantity::Data(data) = quantity { Quantity::Data(self.seal(&frame, data)) } else { quantity };
        Ok(Measure { name: measure.text.clone(), quantity })
    }

    pub(super) fn is_in(&self, process: usize, location: usize) -> Expr {
        let current = Expr::load(self.network.processes[process].location, 0.into());
        Expr::binary(ir::BinaryOp::Equal, current, Expr::Constant(location as i64))
    }

    /// Whether some process is in a location with the label, if the expression is one.
    pub(super) fn label_test(&self, expr: &syntax::Expr) -> Option<Expr> {
        let name = (self.system.in_query && !self.system.labels.is_empty()).then(|| dotted(expr))??;
        if self.names.view.bindings.iter().any(|(bound, _)| *bound == name) {
            return None;
        }
        let places = self.system.labels.get(name.as_str())?;
        balanced(places.iter().map(|&(process, location)| self.is_in(process, location)).collect(), &mut Expr::or)
    }

    /// The value of a label or of `Process.location`, if the expression is one.
    pub(super) fn location_test(&mut self, expr: &'a syntax::Expr) -> Lowered<Option<Value>> {
        if !self.system.in_query || dotted(expr).is_some_and(|name| self.lookup(&name).is_some()) {
            return Ok(None);
        }
        if expr.as_name() == Some("deadlock") {
            return self.fail(expr.span, "`deadlock` is a condition, and cannot be used as a number");
        }
        let mut test = self.label_test(expr);
        if let (None, ExprKind::Member(base, name)) = (&test, &expr.kind)
            && let Some(process) = self.process(base)?
        {
            let location =
                self.network.processes[process].locations.iter().position(|location| location.name == name.text);
            test = location.map(|location| self.is_in(process, location));
        }
        self.frame.facts.reads_state |= test.is_some();
        Ok(test.map(|test| Value::Int(Int::boolean(test))))
    }

    /// In a query, what `Process.name` or a name with dots stands for. `None` for the field of a struct.
    pub(super) fn member_symbol(
        &mut self,
        whole: &syntax::Expr,
        base: &'a syntax::Expr,
        name: &Name,
    ) -> Lowered<Option<Symbol>> {
        if !self.system.in_query {
            return Ok(None);
        }
        if let Some(symbol) = dotted(whole).and_then(|name| self.lookup(&name)) {
            return Ok(Some(symbol));
        }
        let Some(process) = self.process(base)? else { return Ok(None) };
        match self.names.in_process(process, &name.text) {
            Some(Symbol::Broken) => Err(Reported),
            Some(symbol) => Ok(Some(symbol)),
            None => {
                let owner = &self.network.processes[process];
                let known = owner.locations.iter().map(|location| location.name.as_str());
                let error = Diagnostic::error(
                    name.span,
                    format!("`{}` has no location or variable `{}`", owner.name, name.text),
                )
                .suggest(&name.text, known.chain(self.names.all_in_process(process).map(|name| -> &str { name })));
                Err(self.report(error))
            }
        }
    }

    /// The process that `Name` or `Name(arguments)` stands for, if it is one.
    fn process(&mut self, expr: &'a syntax::Expr) -> Lowered<Option<usize>> {
        let (head, arguments) = match &expr.kind {
            ExprKind::Call(head, arguments) => (&**head, &arguments[..]),
            _ => (expr, &[][..]),
        };
        let Some(name) = dotted(head) else { return Ok(None) };
        let (first, parameters) = match self.system.families.get(name.as_str()) {
            None => return Ok(None),
            Some(None) => return Err(Reported),
            Some(Some(family)) => (family.first, family.parameters.clone()),
        };
        self.check_arity(&name, parameters.len(), arguments.len(), expr.span)?;
        let mut number = 0;
        for (argument, range @ Range { min, max }) in arguments.iter().zip(parameters) {
            let value = self.constant(argument)?;
            if !range.contains(value) && (!self.system.in_dead_code || min > max) {
                return self
                    .fail(argument.span, format!("there is no such `{name}`: this is {value}, not {min} to {max}"));
            }
            number = number * count(range) as usize + (value.clamp(min, max) - min) as usize;
        }
        Ok(Some(first + number).filter(|&process| process < self.network.processes.len()))
    }
}
