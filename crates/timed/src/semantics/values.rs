//! Evaluates terms and formulas in a discrete state.

use super::residual::{Residual, Truth};
use super::{Failure, View};
use crate::compile::Compiled;
use crate::compile::formula::{Comparison, Formula, Outlook, Term};
use jit::Runner;
use zones::Constraint;

pub struct Values {
    pub runner: Runner,
    pub residual: Residual,
}

/// Adds to a residual the tree for a test on what can happen next, or for its negation.
pub type LookAhead<'d, V> = dyn FnMut(&mut Residual, &Outlook, bool, &mut V) -> Result<Truth, Failure> + 'd;

impl Values {
    pub fn new(compiled: &Compiled<'_>) -> Self {
        Self { runner: compiled.code.runner(), residual: Residual::default() }
    }

    #[inline(always)]
    pub fn term(&mut self, term: Term, key: &mut [u64]) -> Result<i64, Failure> {
        match term {
            Term::Constant(value) => Ok(value),
            Term::Call(function) => Ok(self.runner.call(function, key, &[])?),
        }
    }

    #[inline]
    pub fn comparison(&mut self, comparison: &Comparison, key: &mut [u64]) -> Result<Constraint, Failure> {
        let Comparison { left, right, bound, .. } = *comparison;
        Ok(comparison.with([self.term(left, key)?, self.term(right, key)?, self.term(bound, key)?]))
    }

    /// Appends the constraints, and says whether they can hold.
    #[inline]
    pub fn comparisons(
        &mut self,
        all: &[Comparison],
        key: &mut [u64],
        out: &mut Vec<Constraint>,
    ) -> Result<bool, Failure> {
        for comparison in all {
            let constraint = self.comparison(comparison, key)?;
            match constraint.decided() {
                None => out.push(constraint),
                Some(true) => {}
                Some(false) => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Replaces the residual by that of a guard or an invariant.
    pub fn condition<V: View>(&mut self, formula: &Formula, key: &mut [u64], view: &mut V) -> Result<Truth, Failure> {
        self.residual.clear();
        self.formula(formula, key, view, &mut |_, _, _, _| unreachable!("only queries look ahead"))
    }

    pub fn formula<V: View>(
        &mut self,
        formula: &Formula,
        key: &mut [u64],
        view: &mut V,
        look_ahead: &mut LookAhead<'_, V>,
    ) -> Result<Truth, Failure> {
        Ok(match formula {
            Formula::Data(term) => (self.term(*term, key)? != 0).into(),
            Formula::Fixed(constraint) => self.residual.leaf(*constraint, view),
            Formula::Clock(comparison) => {
                let constraint = self.comparison(comparison, key)?;
                self.residual.leaf(constraint, view)
            }
            Formula::Outlook(outlook, positive) => look_ahead(&mut self.residual, outlook, *positive, view)?,
            Formula::All(members) | Formula::Any(members) => {
                let mut junction = self.residual.open(matches!(formula, Formula::All(_)));
                for member in members {
                    if !junction.add(self.formula(member, key, view, look_ahead)?) {
                        break;
                    }
                }
                self.residual.close(junction)
            }
        })
    }
}
