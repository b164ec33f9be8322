//! Gates in an incremental SAT solver. Equal gates are built once, and constants fold.

use std::collections::HashMap;
use std::ops::Not;

/// A question that takes more than this is left undecided, so that the caller can try another way.
const MAX_CONFLICTS: i32 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bit(i32);

/// The solver gave up, or was told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecided;

#[derive(PartialEq, Eq, Hash)]
enum Gate {
    And(Bit, Bit),
    Xor(Bit, Bit),
    Select(Bit, Bit, Bit),
}

struct Stop<'a>(&'a dyn Fn() -> bool);

pub struct Circuit<'a> {
    solver: cadical::Solver<Stop<'a>>,
    gates: HashMap<Gate, Bit>,
    variables: i32,
    /// Something was left out of the circuit, so its answers would mean nothing.
    pub(super) is_incomplete: bool,
}

impl Bit {
    pub const TRUE: Bit = Bit(1);
    pub const FALSE: Bit = Bit(-1);
}

impl From<bool> for Bit {
    fn from(value: bool) -> Bit {
        if value { Bit::TRUE } else { Bit::FALSE }
    }
}

impl Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        Bit(-self.0)
    }
}

impl cadical::Callbacks for Stop<'_> {
    fn terminate(&mut self) -> bool {
        self.0()
    }
}

impl<'a> Circuit<'a> {
    /// The solver asks `should_stop` now and then.
    pub fn new(should_stop: &'a dyn Fn() -> bool) -> Circuit<'a> {
        let mut solver = cadical::Solver::new();
        solver.set_callbacks(Some(Stop(should_stop)));
        solver.add_clause([Bit::TRUE.0]);
        Circuit { solver, gates: HashMap::new(), variables: 1, is_incomplete: false }
    }

    pub fn fresh(&mut self) -> Bit {
        self.variables += 1;
        Bit(self.variables)
    }

    /// Holds in every later question.
    pub fn assume(&mut self, bit: Bit) {
        self.solver.add_clause([bit.0]);
    }

    /// Whether the bits can all be true together. If so, [`Circuit::value`] shows how, until the circuit grows.
    pub fn can_hold(&mut self, bits: &[Bit]) -> Result<bool, Undecided> {
        if self.is_incomplete || self.solver.get_callbacks().is_some_and(|stop| stop.0()) {
            return Err(Undecided);
        }
        if bits.contains(&Bit::FALSE) {
            return Ok(false);
        }
        self.solver.set_limit("conflicts", MAX_CONFLICTS).map_err(|_| Undecided)?;
        self.solver.solve_with(bits.iter().map(|bit| bit.0)).ok_or(Undecided)
    }

    pub fn value(&self, bit: Bit) -> bool {
        let variable = bit.0.abs();
        let is_set = variable <= self.solver.max_variable() && self.solver.value(variable) == Some(true);
        is_set == (bit.0 > 0)
    }

    fn gate(&mut self, gate: Gate) -> Bit {
        if let Some(&known) = self.gates.get(&gate) {
            return known;
        }
        let out = self.fresh();
        let clauses: &[&[Bit]] = match gate {
            Gate::And(a, b) => &[&[!out, a], &[!out, b], &[out, !a, !b]],
            Gate::Xor(a, b) => &[&[!out, a, b], &[!out, !a, !b], &[out, !a, b], &[out, a, !b]],
            Gate::Select(c, a, b) => {
                &[&[!c, !a, out], &[!c, a, !out], &[c, !b, out], &[c, b, !out], &[!a, !b, out], &[a, b, !out]]
            }
        };
        for clause in clauses {
            self.solver.add_clause(clause.iter().map(|bit| bit.0));
        }
        self.gates.insert(gate, out);
        out
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        match (a, b) {
            (Bit::FALSE, _) | (_, Bit::FALSE) => Bit::FALSE,
            (Bit::TRUE, other) | (other, Bit::TRUE) => other,
            _ if a == b => a,
            _ if a == !b => Bit::FALSE,
            _ => self.gate(Gate::And(a.min(b), a.max(b))),
        }
    }

    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        match (a, b) {
            (Bit::FALSE, other) | (other, Bit::FALSE) => other,
            (Bit::TRUE, other) | (other, Bit::TRUE) => !other,
            _ if a.0.abs() == b.0.abs() => (a != b).into(),
            _ if a.0 < 0 => !self.xor(!a, b),
            _ if b.0 < 0 => !self.xor(a, !b),
            _ => self.gate(Gate::Xor(a.min(b), a.max(b))),
        }
    }

    pub fn select(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        match (condition, then, otherwise) {
            (Bit::TRUE, ..) => then,
            (Bit::FALSE, ..) => otherwise,
            (_, Bit::TRUE, _) => self.or(condition, otherwise),
            (_, Bit::FALSE, _) => self.and(!condition, otherwise),
            (.., Bit::TRUE) => self.or(!condition, then),
            (.., Bit::FALSE) => self.and(condition, then),
            _ if then == otherwise => then,
            _ => self.gate(Gate::Select(condition, then, otherwise)),
        }
    }

    pub fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        bits.into_iter().fold(Bit::TRUE, |all, bit| self.and(all, bit))
    }

    pub fn any(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        !self.all(bits.into_iter().map(Not::not))
    }
}
