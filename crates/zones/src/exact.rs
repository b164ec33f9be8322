//! A plain difference-bound matrix with 64-bit bounds and no extrapolation, for working out the times of a run.

use crate::{Assignment, Bound, Constraint};

/// Always canonical and never empty. Clocks are never negative.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExactZone {
    dimension: usize,
    bounds: Vec<Bound>,
}

impl ExactZone {
    /// The dimension counts clock 0.
    pub fn everything(dimension: usize) -> Self {
        let bound =
            |at: usize| if at < dimension || at.is_multiple_of(dimension + 1) { Bound::ZERO } else { Bound::NONE };
        Self { dimension, bounds: (0..dimension * dimension).map(bound).collect() }
    }

    pub fn origin(dimension: usize) -> Self {
        Self { dimension, bounds: vec![Bound::ZERO; dimension * dimension] }
    }

    pub fn bound(&self, left: u32, right: u32) -> Bound {
        self.bounds[left as usize * self.dimension + right as usize]
    }

    fn set(&mut self, left: u32, right: u32, bound: Bound) {
        self.bounds[left as usize * self.dimension + right as usize] = bound;
    }

    fn clocks(&self) -> std::ops::Range<u32> {
        0..self.dimension as u32
    }

    pub fn constraints(&self) -> impl Iterator<Item = Constraint> {
        let row =
            move |left| self.clocks().map(move |right| Constraint { left, right, bound: self.bound(left, right) });
        self.clocks()
            .flat_map(row)
            .filter(|constraint| constraint.left != constraint.right && constraint.bound != Bound::NONE)
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.bounds.iter().zip(&other.bounds).all(|(own, other)| own >= other)
    }

    #[must_use]
    pub fn constrained(mut self, constraints: impl IntoIterator<Item = Constraint>) -> Option<Self> {
        for Constraint { left, right, bound } in constraints {
            if self.bound(left, right) <= bound {
                continue;
            }
            if self.bound(right, left) + bound < Bound::ZERO {
                return None;
            }
            for from in self.clocks() {
                let through = self.bound(from, left) + bound;
                if through < self.bound(from, right) {
                    for to in self.clocks() {
                        self.set(from, to, self.bound(from, to).min(through + self.bound(right, to)));
                    }
                }
            }
        }
        Some(self)
    }

    /// Adds every valuation that a delay leads to.
    pub fn delay(&mut self) {
        self.clocks().skip(1).for_each(|clock| self.set(clock, 0, Bound::NONE));
    }

    /// Adds every valuation from which a delay leads here.
    pub fn undo_delay(&mut self) {
        for clock in self.clocks().skip(1) {
            let lowest = self.clocks().skip(1).map(|other| self.bound(other, clock)).min();
            self.set(0, clock, lowest.unwrap_or(Bound::ZERO));
        }
    }

    pub fn assign(&mut self, Assignment { clock, source, offset }: Assignment) {
        for other in self.clocks().filter(|&other| other != clock) {
            self.set(clock, other, self.bound(source, other) + Bound::at_most(offset));
            self.set(other, clock, self.bound(other, source) + Bound::at_most(-offset));
        }
    }

    /// The valuations that the assignment leads here from.
    #[must_use]
    pub fn before(self, Assignment { clock, source, offset }: Assignment) -> Option<Self> {
        if clock == source {
            let mut zone = self.constrained([Constraint::at_least(clock, offset)])?;
            zone.assign(Assignment { clock, source, offset: -offset });
            return Some(zone);
        }
        let at_most = Constraint { left: clock, right: source, bound: Bound::at_most(offset) };
        let mut zone = self.constrained([at_most, !at_most.interior()])?;
        for other in zone.clocks().filter(|&other| other != clock) {
            zone.set(clock, other, Bound::NONE);
            zone.set(other, clock, zone.bound(other, 0));
        }
        Some(zone)
    }
}
