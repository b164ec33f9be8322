//! Exact linear programming over the rationals, with strict and non-strict constraints.
//!
//! ```
//! use tickproof_solve::linear::{Optimum, Problem, Rational, Relation};
//!
//! let mut problem = Problem::new();
//! let (start, end) = (problem.variable(), problem.variable());
//! problem.constrain([(start, 1)], Relation::Equal, 0);
//! problem.constrain([(end, 2), (start, -2)], Relation::Less, 7);
//! let Optimum::Bounded { value, attained, .. } = problem.maximize([(end, 1)]) else { unreachable!() };
//! assert_eq!((value, attained), (Rational::new(7, 2), false));
//! ```

mod rational;
mod simplex;
mod tableau;

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

pub use rational::Rational;
use simplex::{Bounds, Simplex, Value};
use tableau::Row;

/// An unknown, which may take any rational value until it is constrained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Less,
    LessEqual,
    Equal,
    GreaterEqual,
    Greater,
}

/// A conjunction of linear constraints.
///
/// Variables without bounds of their own are eliminated first, in an order that keeps the rows sparse. So a path is
/// best described by time stamps and their differences, without the redundant `stamp >= 0`.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// Per column: a variable, or the value of a sum.
    bounds: Vec<Bounds>,
    /// The column of each distinct sum, scaled so that its first coefficient is 1.
    sums: HashMap<Row, usize>,
    has_false_constant: bool,
}

/// A value for each variable: `point[variable]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point(Vec<Rational>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Optimum {
    Infeasible,
    Unbounded,
    /// `point` meets every constraint. There the objective is `value` if that is `attained`, else less than 1 below.
    Bounded {
        value: Rational,
        attained: bool,
        point: Point,
    },
}

impl Problem {
    pub fn new() -> Problem {
        Problem::default()
    }

    pub fn variable(&mut self) -> Variable {
        self.bounds.push(Bounds::default());
        Variable(self.bounds.len() - 1)
    }

    /// Requires that the sum of `terms` stands in `relation` to `constant`. A variable may occur more than once.
    pub fn constrain<C: Into<Rational>>(
        &mut self,
        terms: impl IntoIterator<Item = (Variable, C)>,
        relation: Relation,
        constant: impl Into<Rational>,
    ) {
        let (mut sum, constant) = (collect_terms(terms), constant.into());
        let Some(scale) = sum.first().map(|(_, coefficient)| coefficient.clone()) else {
            self.has_false_constant |= !relation.holds(&Rational::ZERO, &constant);
            return;
        };
        let column = if let [(only, _)] = sum[..] {
            only
        } else {
            sum.iter_mut().for_each(|(_, coefficient)| *coefficient = &*coefficient / &scale);
            *self.sums.entry(sum).or_insert_with(|| {
                self.bounds.push(Bounds::default());
                self.bounds.len() - 1
            })
        };
        let limit = |nudge: i64| Value { real: &constant / &scale, nudge: nudge.into() };
        let bounds = &mut self.bounds[column];
        match if scale.is_positive() { relation } else { relation.mirrored() } {
            Relation::Less => bounds.at_most(limit(-1)),
            Relation::LessEqual => bounds.at_most(limit(0)),
            Relation::GreaterEqual => bounds.at_least(limit(0)),
            Relation::Greater => bounds.at_least(limit(1)),
            Relation::Equal => {
                bounds.at_most(limit(0));
                bounds.at_least(limit(0));
            }
        }
    }

    /// A point that meets every constraint, if there is one.
    pub fn feasible(&self) -> Option<Point> {
        self.solve(Row::new()).map(|simplex| Point(simplex.into_point()))
    }

    /// The supremum of the sum of `objective`. For an infimum, negate the coefficients and the value.
    pub fn maximize<C: Into<Rational>>(&self, objective: impl IntoIterator<Item = (Variable, C)>) -> Optimum {
        let Some(mut simplex) = self.solve(collect_terms(objective)) else { return Optimum::Infeasible };
        let Some(Value { real, nudge }) = simplex.maximize() else { return Optimum::Unbounded };
        Optimum::Bounded { value: real, attained: nudge.is_zero(), point: Point(simplex.into_point()) }
    }

    fn solve(&self, objective: Row) -> Option<Simplex> {
        if self.has_false_constant || self.bounds.iter().any(Bounds::is_empty) {
            return None;
        }
        let mut sums: Vec<_> = self.sums.iter().map(|(sum, column)| (*column, sum.clone())).collect();
        // The same problem must give the same point in every run.
        sums.sort_unstable_by_key(|(column, _)| *column);
        let mut simplex = Simplex::new(self.bounds.clone(), sums, objective);
        simplex.make_feasible().then_some(simplex)
    }
}

fn collect_terms<C: Into<Rational>>(terms: impl IntoIterator<Item = (Variable, C)>) -> Row {
    let mut sum = BTreeMap::<usize, Rational>::new();
    for (variable, coefficient) in terms {
        let total = sum.entry(variable.0).or_default();
        *total = &*total + &coefficient.into();
    }
    sum.into_iter().filter(|(_, coefficient)| !coefficient.is_zero()).collect()
}

impl Relation {
    pub fn holds(self, left: &Rational, right: &Rational) -> bool {
        match self {
            Relation::Less => left < right,
            Relation::LessEqual => left <= right,
            Relation::Equal => left == right,
            Relation::GreaterEqual => left >= right,
            Relation::Greater => left > right,
        }
    }

    fn mirrored(self) -> Relation {
        match self {
            Relation::Less => Relation::Greater,
            Relation::LessEqual => Relation::GreaterEqual,
            Relation::Equal => Relation::Equal,
            Relation::GreaterEqual => Relation::LessEqual,
            Relation::Greater => Relation::Less,
        }
    }
}

impl Index<Variable> for Point {
    type Output = Rational;

    fn index(&self, variable: Variable) -> &Rational {
        &self.0[variable.0]
    }
}
