//! Exact values of clocks, and the delays that lead from them into a set of constraints.

use super::route::OwnedLeg;
use crate::Time;
use crate::semantics::View;
use zones::{Assignment, Constraint};

/// Clock 0 comes first.
#[derive(Clone, Debug)]
pub struct Valuation(pub Vec<Time>);

impl Valuation {
    pub fn origin(dimension: usize) -> Self {
        Self(vec![Time::ZERO; dimension])
    }

    /// How far the difference is from its bound; negative if beyond it.
    fn slack(&self, Constraint { left, right, bound }: Constraint) -> Time {
        &(&Time::from(bound.value()) - &self.0[left as usize]) + &self.0[right as usize]
    }

    pub fn satisfies(&self, constraint: Constraint) -> bool {
        let slack = self.slack(constraint);
        slack.is_positive() || slack.is_zero() && !constraint.bound.is_strict()
    }

    pub fn assign(&mut self, assignments: &[Assignment]) {
        for &Assignment { clock, source, offset } in assignments {
            self.0[clock as usize] = &self.0[source as usize] + &Time::from(offset);
        }
    }

    /// Lets time pass in the state that the leg led to.
    pub fn wait(&mut self, leg: &OwnedLeg, delay: &Time) {
        if !delay.is_zero() {
            self.0
                .iter_mut()
                .zip(0..)
                .filter(|&(_, clock)| leg.runs(clock))
                .for_each(|(value, _)| *value = &*value + delay);
        }
    }
}

impl View for Valuation {
    const IS_CLOSED_UNDER_DELAY: bool = false;

    fn meets_each(&self, constraints: &[Constraint]) -> bool {
        constraints.iter().all(|&constraint| self.satisfies(constraint))
    }
}

/// An interval of delays that is not empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub earliest: Time,
    pub earliest_excluded: bool,
    pub latest: Option<Time>,
    pub latest_excluded: bool,
}

impl Window {
    /// The delays after the leg that make the constraints hold.
    pub(crate) fn of<'c>(
        valuation: &Valuation,
        leg: &OwnedLeg,
        constraints: impl IntoIterator<Item = &'c Constraint>,
    ) -> Option<Self> {
        let latest = (!leg.delay).then_some(Time::ZERO);
        let mut window = Self { earliest: Time::ZERO, earliest_excluded: false, latest, latest_excluded: false };
        for &constraint in constraints {
            let (slack, strict) = (valuation.slack(constraint), constraint.bound.is_strict());
            match (leg.runs(constraint.left), leg.runs(constraint.right)) {
                (true, false) => {
                    if window.latest.as_ref().is_none_or(|latest| (&slack, !strict) < (latest, !window.latest_excluded))
                    {
                        (window.latest, window.latest_excluded) = (Some(slack), strict);
                    }
                }
                (false, true) => {
                    let earliest = (-&slack, strict).max((window.earliest, window.earliest_excluded));
                    (window.earliest, window.earliest_excluded) = earliest;
                }
                _ => valuation.satisfies(constraint).then_some(())?,
            }
        }
        let is_wide = window.latest.as_ref().is_none_or(|latest| *latest > window.earliest);
        (is_wide || window.contains(&window.earliest)).then_some(window)
    }

    pub fn contains(&self, delay: &Time) -> bool {
        let is_late_enough = *delay > self.earliest || *delay == self.earliest && !self.earliest_excluded;
        is_late_enough
            && self.latest.as_ref().is_none_or(|latest| delay < latest || delay == latest && !self.latest_excluded)
    }

    /// The earliest delay if there is one, else the first whole number, half, quarter and so on.
    pub fn simplest(&self) -> Time {
        let mut grain = Time::ONE;
        let mut delay = self.earliest.clone();
        while !self.contains(&delay) {
            let floor = -&(-&(&self.earliest / &grain)).ceil();
            delay = &(&floor + &Time::ONE) * &grain;
            // A long run of ever narrower windows must not cost a round for each bit.
            grain = if grain > Time::new(1, 16) { &grain / &Time::from(2) } else { &grain * &grain };
        }
        delay
    }
}
