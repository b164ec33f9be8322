//! Finds the legs between the states of a path, which the search did not keep.

use crate::Move;
use crate::compile::Compiled;
use crate::compile::formula::Formula;
use crate::semantics::{Failure, Leg, LegKind, Sink, View};
use crate::space::{LONGEST_CHAIN, Region, Scratch, Space};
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
    findings: Findings,
}

#[derive(Default)]
struct Findings {
    /// With whether its region is the wanted one, and not merely inside it.
    best: Option<(OwnedLeg, bool)>,
    /// The legs to other states that are committed.
    committed: Vec<(OwnedLeg, OwnedState)>,
    failing_guards: Vec<Vec<Constraint>>,
}

impl<'f> Sink for Finder<'f> {
    type View = Region<'f>;

    fn view(&mut self) -> &mut Region<'f> {
        &mut self.region
    }

    fn leg(&mut self, leg: Leg<'_>) {
        let Findings { best, committed, .. } = &mut self.findings;
        let Some(wanted) = self.wanted.filter(|_| !matches!(best, Some((_, true)))) else { return };
        let is_candidate = wanted.key == leg.target.key;
        if !is_candidate && !leg.target.is_committed() {
            return;
        }
        let Some(region) = self.region.after(leg).map(<[u64]>::to_vec) else { return };
        let compare =
            || self.region.domain.as_ref().map_or((true, true), |domain| domain.compare(&region, wanted.region));
        match is_candidate.then(compare) {
            Some((true, is_equal)) if is_equal || best.is_none() => {
                *best = Some((OwnedLeg::new(self.compiled, leg), is_equal))
            }
            _ if leg.target.is_committed() => {
                committed.push((OwnedLeg::new(self.compiled, leg), OwnedState { key: leg.target.key.clone(), region }))
            }
            _ => {}
        }
    }

    fn failure(&mut self, _: &[u32], guard: &[Constraint], _: Failure) {
        if self.region.meets(guard) {
            self.findings.failing_guards.push(guard.to_vec());
        }
    }
}

impl<'a> Space<'a> {
    fn find(&self, scratch: &mut Scratch<'a>, from: Option<&OwnedState>, wanted: Option<State<'_>>) -> Findings {
        let origin = if from.is_none() { self.origin() } else { Vec::new() };
        let (stepper, region) = scratch.with(from.map_or(&origin, |state| &state.region));
        let mut finder = Finder { compiled: self.compiled, region, wanted, findings: Findings::default() };
        match from {
            Some(state) => stepper.expand(&state.key, &mut finder),
            None => stepper.start(&mut finder),
        }
        finder.findings
    }

    /// The leg from one stored state to the next, or the chain of legs that the search passed through.
    fn legs_between(
        &self,
        scratch: &mut Scratch<'a>,
        from: Option<&OwnedState>,
        to: State<'_>,
    ) -> Option<Vec<OwnedLeg>> {
        let Findings { best, committed, .. } = self.find(scratch, from, Some(to));
        if self.open_goals.is_none() || matches!(best, Some((_, true))) {
            return best.map(|(leg, _)| vec![leg]);
        }
        committed.into_iter().find_map(|(first, mut state)| {
            let mut chain = vec![first];
            for _ in 0..LONGEST_CHAIN {
                let Findings { best, mut committed, .. } = self.find(scratch, Some(&state), Some(to));
                if let Some((last, true)) = best {
                    chain.push(last);
                    return Some(chain);
                }
                let leg;
                (leg, state) = committed.pop()?;
                chain.push(leg);
            }
            None
        })
    }

    /// The legs along the path, up to the first state in which the run has ended.
    pub fn route(&self, scratch: &mut Scratch<'a>, path: &[OwnedState]) -> Option<Vec<OwnedLeg>> {
        let length = path.iter().position(|state| self.has_ended(&state.key)).map_or(path.len(), |last| last + 1);
        let mut legs = Vec::with_capacity(length);
        for index in 0..length {
            legs.extend(self.legs_between(scratch, path[..index].last(), path[index].as_state())?);
        }
        Some(legs)
    }

    /// Where, in the path's last state, a step fails.
    pub fn failing_guards(&self, scratch: &mut Scratch<'a>, path: &[OwnedState]) -> Vec<Vec<Constraint>> {
        self.find(scratch, path.last(), None).failing_guards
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
