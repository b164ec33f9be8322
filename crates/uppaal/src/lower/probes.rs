//! Conditions that coverage looks for: the disjuncts of guards, and the premises of implications.

use syntax::{BinaryOp, ExprKind, Span};
use timed::Condition;

use super::conditions::{joined, negation};
use super::{Builder, Lowered};
use crate::{Probe, ProbeKind};

/// One instance of a probe: in one process, for one value of each `select` and quantifier.
struct Instance {
    span: Span,
    kind: ProbeKind,
    context: String,
    /// The process and the location that its edge leaves.
    source: Option<(usize, usize)>,
    condition: Condition,
}

pub(super) struct Probes {
    wanted: bool,
    /// While a guard is lowered, the process and the location that its edge leaves.
    pub source: Option<(usize, usize)>,
    /// What the operators around the current one must find before they evaluate it.
    preconditions: Vec<Condition>,
    instances: Vec<Instance>,
}

impl Probes {
    pub fn new(wanted: bool) -> Probes {
        Probes { wanted, source: None, preconditions: Vec::new(), instances: Vec::new() }
    }

    /// Lets the right side of `&&` or `||` know what its left side must be.
    pub fn enter(&mut self, left: &Lowered<Condition>, truth: bool) {
        if self.wanted {
            let left = left.clone().unwrap_or_default();
            self.preconditions.push(if truth { left } else { negation(left) });
        }
    }

    pub fn leave(&mut self) {
        self.preconditions.pop();
    }
}

impl<'a> Builder<'a> {
    /// The premise of a temporal implication, unless it is temporal itself.
    pub(super) fn probe_premise(&mut self, premise: &'a syntax::Expr) {
        if self.probes.wanted && !premise.is_temporal() {
            let condition = self.condition(premise);
            self.probe(ProbeKind::Premise, premise, &condition);
        }
    }

    pub(super) fn probe_premises_in(&mut self, formula: &'a syntax::Expr) {
        if formula.is_temporal() && !matches!(formula.kind, ExprKind::Quantified { .. }) {
            if let ExprKind::Binary(BinaryOp::Imply, premise, _) = &formula.kind {
                self.probe_premise(premise);
            }
            formula.operands().for_each(|operand| self.probe_premises_in(operand));
        }
    }

    pub(super) fn probe(&mut self, kind: ProbeKind, expr: &syntax::Expr, condition: &Lowered<Condition>) {
        let is_wanted = self.probes.source.is_some() || self.system.in_query && kind == ProbeKind::Premise;
        let has_own_probes = kind == ProbeKind::Disjunct && matches!(expr.kind, ExprKind::Binary(BinaryOp::Or, ..));
        let (Ok(condition), true) = (condition, self.probes.wanted && is_wanted && !has_own_probes) else { return };
        let is_safe = matches!(condition, Condition::Data(data) if !self.network.program.can_fault(data))
            || matches!(condition, Condition::Clock(clock) if [&clock.left, &clock.bound].into_iter().chain(&clock.right).all(|part| !self.network.program.can_fault(part)));
        let preconditions = self.probes.preconditions.iter().filter(|_| !is_safe);
        let condition = joined(true, preconditions.chain([condition]).cloned());
        self.probes.instances.push(Instance {
            span: expr.span,
            kind,
            context: self.context.clone(),
            source: self.probes.source,
            condition,
        });
    }

    /// One probe for each place in the text, which any of its instances meets.
    pub(super) fn finish_probes(&mut self) -> Vec<Probe> {
        let mut instances = std::mem::take(&mut self.probes.instances);
        instances.sort_by_key(|instance| instance.span);
        let whole = |instance: &Instance| {
            let at_source = instance.source.map(|(process, location)| Condition::Data(self.is_in(process, location)));
            joined(true, at_source.into_iter().chain([instance.condition.clone()]))
        };
        let probe = |group: &[Instance]| Probe {
            kind: group[0].kind,
            span: group[0].span,
            context: group[0].context.clone(),
            condition: joined(false, group.iter().map(whole)),
        };
        instances.chunk_by(|a, b| a.span == b.span).map(probe).collect()
    }
}
