//! What a state needs to know so that atoms on clocks become atoms on data.
//!
//! Liveness judges a run during its delays too. So each comparison in an atom becomes a threshold with a bit in the
//! state, time stops at thresholds, and passing one is a silent step.

use super::formula::{Comparison, Lowering, Term};
use crate::{ClockConstraint, Condition, Relation};
use ir::{Expr, Field, Layout, Range, Storage, Variable, VariableId};

/// Which runs a liveness search looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runs {
    /// Whether a run may end by being stuck or by waiting for ever.
    pub may_end: bool,
    /// Whether each unit of time is marked by a silent step, so that divergence can be required.
    pub ticks: bool,
}

/// The values of the marker, which says how a state was entered.
pub mod marker {
    pub const MOVED: i64 = 0;
    pub const TICKED: i64 = 1;
    pub const ENDED: i64 = 2;
}

pub struct Watch {
    pub runs: Runs,
    /// Upper bounds or differences.
    pub thresholds: Vec<Comparison>,
    /// For each threshold, 1 once it no longer holds.
    pub passed: Vec<Field>,
    pub marker: Field,
    pub atoms: Vec<Term>,
    /// The atoms that may fail to evaluate.
    pub fallible: Vec<Term>,
}

/// A [`Watch`] whose variables have no place yet.
pub struct Unplaced {
    runs: Runs,
    constraints: Vec<ClockConstraint>,
    thresholds: Vec<Comparison>,
    passed: Vec<VariableId>,
    marker: VariableId,
    atoms: Vec<Term>,
    fallible: Vec<Term>,
}

fn add_variable(lowering: &mut Lowering, name: &str, max: i64) -> VariableId {
    let variable = Variable { name: name.into(), storage: Storage::State, range: Range::new(0, max), initial: vec![0] };
    lowering.program.add_variable(variable)
}

impl Unplaced {
    pub fn new(runs: Runs, atoms: &[Condition], lowering: &mut Lowering) -> Self {
        let marker = add_variable(lowering, "marker", marker::ENDED);
        let (constraints, thresholds, passed) = Default::default();
        let mut watch = Self { runs, constraints, thresholds, passed, marker, atoms: Vec::new(), fallible: Vec::new() };
        for atom in atoms {
            let value = watch.on_bits(&atom.normalized(true), lowering).as_data().expect("atoms have no `deadlock`");
            let term = lowering.term(&value);
            watch.atoms.push(term);
            watch.fallible.extend(lowering.program.can_fault(&value).then_some(term));
        }
        watch
    }

    fn on_bits(&mut self, condition: &Condition, lowering: &mut Lowering) -> Condition {
        let mut members = |all: &[Condition]| all.iter().map(|member| self.on_bits(member, lowering)).collect();
        match condition {
            Condition::All(all) => Condition::All(members(all)),
            Condition::Any(any) => Condition::Any(members(any)),
            Condition::Clock(constraint) => {
                let (relation, is_passed) = match constraint.relation {
                    Relation::Greater => (Relation::LessEqual, true),
                    Relation::GreaterEqual => (Relation::Less, true),
                    upper => (upper, false),
                };
                let threshold = ClockConstraint { relation, ..constraint.clone() };
                let index = self.constraints.iter().position(|known| *known == threshold).unwrap_or_else(|| {
                    self.thresholds.push(lowering.comparison(&threshold));
                    self.passed.push(add_variable(lowering, "passed", 1));
                    self.constraints.push(threshold);
                    self.passed.len() - 1
                });
                let passed = Expr::load(self.passed[index], Expr::Constant(0));
                Condition::Data(if is_passed { passed } else { Expr::not(passed) })
            }
            other => other.clone(),
        }
    }

    /// What zones must tell apart.
    pub fn observed(&self) -> impl Iterator<Item = Condition> {
        let both_sides =
            |threshold: &ClockConstraint| ClockConstraint { relation: Relation::Equal, ..threshold.clone() };
        self.constraints.iter().map(both_sides).map(Condition::Clock)
    }

    pub fn place(self, layout: &Layout) -> Watch {
        let passed = self.passed.iter().map(|&variable| layout.field(variable, 0)).collect();
        let Self { runs, thresholds, atoms, fallible, .. } = self;
        Watch { runs, thresholds, passed, marker: layout.field(self.marker, 0), atoms, fallible }
    }
}
