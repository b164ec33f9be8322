//! Picks exact delays for a sequence of legs with stopwatches, by linear programming over the times of its legs.

use super::route::OwnedLeg;
use super::schedule::Plan;
use crate::Time;
use solve::linear::{Optimum, Point, Problem, Relation, Variable};
use zones::Constraint;

/// A clock: the sum of the terms and the constant, plus the time if it is running.
#[derive(Clone, Default)]
struct Reading {
    terms: Vec<(Variable, i64)>,
    constant: i64,
    running: bool,
}

impl Reading {
    fn at(&self, now: Variable, sign: i64) -> impl Iterator<Item = (Variable, i64)> {
        self.terms
            .iter()
            .copied()
            .chain(self.running.then_some((now, 1)))
            .map(move |(time, weight)| (time, sign * weight))
    }

    fn set_running(&mut self, running: bool, now: Variable) {
        if running != self.running {
            self.terms.push((now, if running { -1 } else { 1 }));
            self.running = running;
        }
    }
}

pub struct Timing {
    problem: Problem,
    /// When each leg is taken, and when the last delay ends. Legs with no delay between them share one.
    times: Vec<Variable>,
    clocks: Vec<Reading>,
}

/// How far a clock can go at the end of a plan.
pub enum Reach {
    Unbounded(Vec<Time>),
    Bounded { value: Time, strict: bool, delays: Vec<Time> },
}

impl Timing {
    pub fn new(plan: &Plan<'_>, dimension: usize) -> Self {
        let mut problem = Problem::new();
        let start = problem.variable();
        problem.constrain([(start, 1)], Relation::Equal, 0);
        let mut timing = Self { problem, times: vec![start], clocks: vec![Reading::default(); dimension] };
        let mut loop_entry = None;
        for (index, leg) in plan.legs.iter().enumerate() {
            if plan.repeat.as_ref().is_some_and(|repeat| repeat.start == index) {
                loop_entry = Some((timing.now(), timing.clocks.clone()));
            }
            timing.add_leg(leg, plan.legs.get(index + 1));
            if let (Some(repeat), Some((entered, readings))) = (plan.repeat.clone(), &loop_entry)
                && repeat.end == index + 1
            {
                timing.close_loop(plan, &plan.legs[repeat.start..], &plan.legs[repeat], *entered, readings);
            }
        }
        plan.goal.iter().for_each(|&constraint| timing.require(constraint));
        timing
    }

    fn now(&self) -> Variable {
        self.times[self.times.len() - 1]
    }

    fn require(&mut self, Constraint { left, right, bound }: Constraint) {
        let (left, right, now) = (&self.clocks[left as usize], &self.clocks[right as usize], self.now());
        let relation = if bound.is_strict() { Relation::Less } else { Relation::LessEqual };
        let limit = bound.value() - left.constant + right.constant;
        self.problem.constrain(left.at(now, 1).chain(right.at(now, -1)), relation, limit);
    }

    fn add_leg(&mut self, leg: &OwnedLeg, next: Option<&OwnedLeg>) {
        let taken = self.now();
        leg.guard.iter().for_each(|&constraint| self.require(constraint));
        for assignment in &leg.assignments {
            let source = self.clocks[assignment.source as usize].clone();
            self.clocks[assignment.clock as usize] =
                Reading { constant: source.constant + assignment.offset, ..source };
        }
        leg.invariant.iter().filter(|bound| bound.right != 0).for_each(|&bound| self.require(bound));
        self.times.push(if leg.delay { self.problem.variable() } else { taken });
        if leg.delay {
            self.problem.constrain([(self.now(), 1), (taken, -1)], Relation::GreaterEqual, 0);
            for (clock, reading) in self.clocks.iter_mut().enumerate() {
                reading.set_running(leg.runs(clock as u32), taken);
            }
        }
        // An upper bound that goes on holding is tightest later.
        let recurs = |bound: &Constraint| {
            bound.right == 0 && next.is_some_and(|next| !next.sets(bound.left) && next.invariant.contains(bound))
        };
        leg.invariant.iter().filter(|bound| !recurs(bound)).chain(&leg.keep).for_each(|&bound| self.require(bound));
    }

    /// A round can be repeated with the same delays if it ends as it began, but for clocks that only grow and that
    /// nothing from there on bounds above or copies.
    fn close_loop(
        &mut self,
        plan: &Plan<'_>,
        later: &[OwnedLeg],
        round: &[OwnedLeg],
        entered: Variable,
        readings: &[Reading],
    ) {
        let now = self.now();
        for (clock, (old, new)) in readings.iter().zip(&self.clocks).enumerate().skip(1) {
            let clock = clock as u32;
            let bounds = later.iter().flat_map(|leg| leg.guard.iter().chain(&leg.invariant).chain(&leg.keep));
            let is_bounded = bounds.chain(plan.goal).any(|bound| bound.left == clock);
            let is_copied = later.iter().flat_map(|leg| &leg.assignments).any(|assignment| assignment.source == clock);
            if is_bounded || is_copied || round.iter().any(|leg| leg.sets(clock)) {
                self.problem.constrain(
                    new.at(now, 1).chain(old.at(entered, -1)),
                    Relation::Equal,
                    old.constant - new.constant,
                );
            }
        }
        if let Some(pace) = plan.pace {
            let relation = if pace.is_strict() { Relation::Less } else { Relation::LessEqual };
            self.problem.constrain([(entered, 1), (now, -1)], relation, pace.value());
        }
    }

    fn delays(&self, point: &Point) -> Vec<Time> {
        self.times.windows(2).map(|pair| &point[pair[1]] - &point[pair[0]]).collect()
    }

    pub fn schedule(&self) -> Option<Vec<Time>> {
        self.problem.feasible().map(|point| self.delays(&point))
    }

    /// The supremum of the clock's last value times `sign`.
    pub fn reach(&self, clock: u32, sign: i64) -> Option<Reach> {
        let reading = &self.clocks[clock as usize];
        match self.problem.maximize(reading.at(self.now(), sign)) {
            Optimum::Infeasible => None,
            Optimum::Unbounded => self.schedule().map(Reach::Unbounded),
            Optimum::Bounded { value, attained, point } => {
                let value = &value + &Time::from(sign * reading.constant);
                Some(Reach::Bounded { value, strict: !attained, delays: self.delays(&point) })
            }
        }
    }
}
