//! Finds the legs between the states of a path, which the search did not keep.

use crate::Move;
use crate::compile::Compiled;
use crate::compile::formula::Formula;
use crate::semantics::{Failure, Leg, LegKind, Sink, View};
use crate::space::{Region, Scratch, Space};
use engine::{OwnedState, State};
use std::ops::ControlFlow;
use zones::{Assignment, Constraint};

/// More cases than this are rarely feasible when the first ones are not.
const MAX_CASES: usize = 48;

#[derive(Clone, Debug)]
pub struct OwnedLeg {
    pub kind: LegKind,
    pub moves: Vec<Move>,
    pub guard: Vec<Constraint>,
    pub assignments: Vec<Assignment>,
    pub key: Vec<u64>,
    pub invariant: Vec<Constraint>,
    pub delay: bool,
    pub stopped: Vec<u32>,
    /// Holds when the delay is over.
    pub keep: Vec<Constraint>,
}

pub fn moves(compiled: &Compiled<'_>, edges: &[u32]) -> Vec<Move> {
    edges.iter().map(|&edge| compiled.tables.edges[edge as usize].taken_by).collect()
}

impl OwnedLeg {
    pub fn new(compiled: &Compiled<'_>, Leg { kind, edges, guard, target, keep }: Leg<'_>) -> Self {
        Self {
            kind,
            moves: moves(compiled, edges),
            guard: guard.to_vec(),
            assignments: target.assignments.clone(),
            key: target.key.clone(),
            invariant: target.whole_invariant(compiled).collect(),
            delay: target.delay,
            stopped: target.stopped.clone(),
            keep: keep.to_vec(),
        }
    }

    pub fn sets(&self, clock: u32) -> bool {
        self.assignments.iter().any(|assignment| assignment.clock == clock)
    }

    pub fn runs(&self, clock: u32) -> bool {
        self.delay && clock != 0 && !self.stopped.contains(&clock)
    }
}

/// Looks among the legs from a state for the one to a wanted state, and notes those that fail.
struct Finder<'f> {
    compiled: &'f Compiled<'f>,
    region: Region<'f>,
    wanted: Option<State<'f>>,
    /// With whether its region is the wanted one, and not merely inside it.
    best: Option<(OwnedLeg, bool)>,
    failing_guards: Vec<Vec<Constraint>>,
}

impl<'f> Sink for Finder<'f> {
    type View = Region<'f>;

    #[inline]
    fn view(&mut self) -> &mut Region<'f> {
        &mut self.region
    }

    fn leg(&mut self, leg: Leg<'_>) {
        let is_open = !self.best.as_ref().is_some_and(|&(_, is_equal)| is_equal);
        let Some(wanted) = self.wanted.filter(|wanted| is_open && wanted.key == leg.target.key) else { return };
        let Some(region) = self.region.after(leg).map(<[u64]>::to_vec) else { return };
        let (is_inside, is_equal) =
            self.region.domain.as_ref().map_or((true, true), |domain| domain.compare(&region, wanted.region));
        if is_inside && (is_equal || self.best.is_none()) {
            self.best = Some((OwnedLeg::new(self.compiled, leg), is_equal));
        }
    }

    fn failure(&mut self, _: &[u32], guard: &[Constraint], _: Failure) {
        if self.region.meets(guard) {
            self.failing_guards.push(guard.to_vec());
        }
    }
}

impl<'a> Space<'a> {
    fn find(
        &self,
        scratch: &mut Scratch<'a>,
        from: Option<&OwnedState>,
        wanted: Option<State<'_>>,
    ) -> (Option<OwnedLeg>, Vec<Vec<Constraint>>) {
        let origin = if from.is_none() { self.origin() } else { Vec::new() };
        let (stepper, region) = scratch.with(from.map_or(&origin, |state| &state.region));
        let mut finder = Finder { compiled: self.compiled, region, wanted, best: None, failing_guards: Vec::new() };
        match from {
            Some(state) => stepper.expand(&state.key, &mut finder),
            None => stepper.start(&mut finder),
        }
        (finder.best.map(|(leg, _)| leg), finder.failing_guards)
    }

    /// A leg into each state of the path, up to the first in which the run has ended.
    pub fn route(&self, scratch: &mut Scratch<'a>, path: &[OwnedState]) -> Option<Vec<OwnedLeg>> {
        let length = path.iter().position(|state| self.has_ended(&state.key)).map_or(path.len(), |last| last + 1);
        let leg = |index: usize| self.find(scratch, path[..index].last(), Some(path[index].as_state())).0;
        (0..length).map(leg).collect()
    }

    /// Where, in the path's last state, a step fails.
    pub fn failing_guards(&self, scratch: &mut Scratch<'a>, path: &[OwnedState]) -> Vec<Vec<Constraint>> {
        self.find(scratch, path.last(), None).1
    }
}

/// Where in the state the goal holds.
pub fn goal_cases(
    scratch: &mut Scratch<'_>,
    goal: &Formula,
    state: &OwnedState,
) -> Result<Vec<Vec<Constraint>>, Failure> {
    let (stepper, mut region) = scratch.with(&state.region);
    let mut cases = Vec::new();
    let _ = stepper.goal_cases(goal, &state.key, &mut region, |_, case| {
        cases.push(case.to_vec());
        if cases.len() < MAX_CASES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(cases)
}
