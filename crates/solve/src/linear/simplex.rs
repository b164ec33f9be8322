//! The simplex method with bounded columns. A strict bound is a bound moved by an infinitesimal.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::Rational;
use super::tableau::{Row, Tableau};

/// After this many pivots per column, choices follow Bland's rule, which is slow but cannot cycle.
const FREE_PIVOTS_PER_COLUMN: usize = 10;

/// `real + nudge * epsilon`, for a positive epsilon as small as need be.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Value {
    pub real: Rational,
    pub nudge: Rational,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Bounds {
    lower: Option<Value>,
    upper: Option<Value>,
}

pub(super) struct Simplex {
    tableau: Tableau,
    bounds: Vec<Bounds>,
    /// Non-basic columns are always within their bounds.
    values: Vec<Value>,
    /// Includes every basic column that is out of bounds.
    suspects: BTreeSet<usize>,
    /// Columns without bounds that have left the tableau: each is the constant plus the row.
    eliminated: Vec<(usize, Value, Row)>,
    objective: usize,
    free_pivots: usize,
}

impl Value {
    fn plus(&self, other: &Value, factor: &Rational) -> Value {
        Value { real: &self.real + &(&other.real * factor), nudge: &self.nudge + &(&other.nudge * factor) }
    }

    fn minus(&self, other: &Value) -> Value {
        Value { real: &self.real - &other.real, nudge: &self.nudge - &other.nudge }
    }

    fn over(&self, divisor: &Rational) -> Value {
        Value { real: &self.real / divisor, nudge: &self.nudge / divisor }
    }
}

impl Bounds {
    pub fn at_least(&mut self, limit: Value) {
        self.lower = self.lower.take().max(Some(limit));
    }

    pub fn at_most(&mut self, limit: Value) {
        self.upper = self.upper.take().into_iter().chain([limit]).min();
    }

    pub fn is_empty(&self) -> bool {
        matches!((&self.lower, &self.upper), (Some(lower), Some(upper)) if lower > upper)
    }

    fn is_free(&self) -> bool {
        self.lower.is_none() && self.upper.is_none()
    }

    fn is_fixed(&self) -> bool {
        self.lower.is_some() && self.lower == self.upper
    }

    fn end(&self, upward: bool) -> Option<&Value> {
        if upward { self.upper.as_ref() } else { self.lower.as_ref() }
    }

    /// Where a non-basic column starts.
    fn resting_value(&self) -> Value {
        self.lower.as_ref().or(self.upper.as_ref()).cloned().unwrap_or_default()
    }
}

impl Simplex {
    pub fn new(mut bounds: Vec<Bounds>, sums: Vec<(usize, Row)>, objective_row: Row) -> Simplex {
        let objective = bounds.len();
        bounds.push(Bounds::default());
        let mut simplex = Simplex {
            tableau: Tableau::new(bounds.len()),
            values: bounds.iter().map(Bounds::resting_value).collect(),
            suspects: BTreeSet::new(),
            eliminated: Vec::new(),
            free_pivots: FREE_PIVOTS_PER_COLUMN * bounds.len(),
            objective,
            bounds,
        };
        for (column, mut row) in sums.into_iter().chain([(objective, objective_row)]) {
            simplex.values[column] = simplex.evaluate(&row);
            row.retain(|(term, _)| !simplex.bounds[*term].is_fixed());
            simplex.tableau.insert_row(column, row);
            simplex.suspects.insert(column);
        }
        simplex.eliminate_free_columns();
        simplex
    }

    fn evaluate(&self, row: &Row) -> Value {
        row.iter().fold(Value::default(), |sum, (column, coefficient)| sum.plus(&self.values[*column], coefficient))
    }

    /// Gaussian elimination, rarest column first. On a path this spares the quadratic fill-in of pivoting along it.
    fn eliminate_free_columns(&mut self) {
        let free = (0..self.objective).filter(|&column| self.bounds[column].is_free());
        let mut queue: BinaryHeap<_> = free.map(|column| Reverse((self.tableau.occurrences(column), column))).collect();
        while let Some(Reverse((expected, column))) = queue.pop() {
            if self.tableau.occurrences(column) > expected {
                queue.push(Reverse((self.tableau.occurrences(column), column)));
                continue;
            }
            let rows = self.tableau.column(column).into_iter().filter(|(basic, _)| *basic != self.objective);
            let cost = |basic: usize| (!self.bounds[basic].is_fixed(), self.tableau.row(basic).len());
            let Some((leaving, coefficient)) = rows.min_by_key(|(basic, _)| cost(*basic)) else { continue };
            let target = self.bounds[leaving].resting_value();
            self.shift(column, &target.minus(&self.values[leaving]).over(&coefficient));
            let row = self.tableau.pivot(leaving, column, self.bounds[leaving].is_fixed());
            self.eliminated.push((column, self.values[column].minus(&self.evaluate(&row)), row));
        }
    }

    /// Changes a non-basic column, and the basic ones with it.
    fn shift(&mut self, column: usize, change: &Value) {
        self.values[column] = self.values[column].plus(change, &Rational::ONE);
        for (basic, coefficient) in self.tableau.column(column) {
            self.values[basic] = self.values[basic].plus(change, &coefficient);
            self.suspects.insert(basic);
        }
    }

    fn pivot(&mut self, leaving: usize, entering: usize) {
        let row = self.tableau.pivot(leaving, entering, self.bounds[leaving].is_fixed());
        self.tableau.insert_row(entering, row);
        self.suspects.insert(entering);
        self.free_pivots = self.free_pivots.saturating_sub(1);
    }

    /// A non-basic column that can move `basic` in the given direction, with its coefficient.
    fn lever(&self, basic: usize, upward: bool) -> Option<(usize, Rational)> {
        let mut movable = self.tableau.row(basic).iter().filter(|(column, coefficient)| {
            self.bounds[*column].end(upward == coefficient.is_positive()) != Some(&self.values[*column])
        });
        match self.free_pivots {
            0 => movable.next().cloned(),
            _ => movable.min_by_key(|(column, _)| self.tableau.occurrences(*column)).cloned(),
        }
    }

    /// Brings every column within its bounds, or returns false if that cannot be done.
    pub fn make_feasible(&mut self) -> bool {
        while let Some(basic) = self.suspects.pop_first() {
            let (value, bounds) = (&self.values[basic], &self.bounds[basic]);
            let (gap, upward) = match (&bounds.lower, &bounds.upper) {
                (Some(lower), _) if value < lower => (lower.minus(value), true),
                (_, Some(upper)) if value > upper => (upper.minus(value), false),
                _ => continue,
            };
            let Some((entering, coefficient)) = self.lever(basic, upward) else { return false };
            self.shift(entering, &gap.over(&coefficient));
            self.pivot(basic, entering);
        }
        true
    }

    /// From a feasible point, climbs to the objective's maximum. `None` if it has none.
    pub fn maximize(&mut self) -> Option<Value> {
        while let Some((entering, gain)) = self.lever(self.objective, true) {
            let direction = Rational::from(if gain.is_positive() { 1 } else { -1 });
            let affected = self.tableau.column(entering).into_iter().chain([(entering, Rational::ONE)]);
            let stops = affected.filter_map(|(column, coefficient)| {
                let rate = &coefficient * &direction;
                let end = self.bounds[column].end(rate.is_positive())?;
                Some((end.minus(&self.values[column]).over(&rate), column))
            });
            let (distance, blocking) = stops.min()?;
            self.shift(entering, &distance.over(&direction));
            if blocking != entering {
                self.pivot(blocking, entering);
            }
        }
        Some(self.values[self.objective].clone())
    }

    /// Fixes epsilon at 1/n, for the least n that keeps every bound and moves the objective by less than 1.
    pub fn into_point(mut self) -> Vec<Rational> {
        for (column, constant, row) in std::mem::take(&mut self.eliminated).into_iter().rev() {
            self.values[column] = constant.plus(&self.evaluate(&row), &Rational::ONE);
        }
        let mut n = Rational::ONE.max(&Rational::ONE - &self.values[self.objective].nudge);
        for (value, bounds) in self.values.iter().zip(&self.bounds) {
            let above = bounds.lower.iter().map(|lower| value.minus(lower));
            let below = bounds.upper.iter().map(|upper| upper.minus(value));
            for slack in above.chain(below).filter(|slack| slack.real.is_positive()) {
                n = n.max(&-&slack.nudge / &slack.real);
            }
        }
        let n = n.ceil();
        self.values.iter().map(|value| &value.real + &(&value.nudge / &n)).collect()
    }
}
