//! Looks for several goals in one search. Each run is replayed as soon as it is found.

use super::{Checker, Finding, Found};
use crate::compile::Question;
use crate::compile::formula::{Formula, Term};
use crate::replay::{Replayer, Witness};
use crate::space::{Precision, Scratch, Space};
use crate::{Condition, TraceKind};
use engine::{Attempt, Counts, End, Flow, Observer, Order, State, Trail};
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// With stopwatches, the next path to a goal is often feasible where the first is not.
const STOPWATCH_ATTEMPTS: u32 = 8;

/// The search for one goal, or for a failure.
#[derive(Default)]
pub struct Hunt {
    is_over: AtomicBool,
    spurious: AtomicU32,
    pub witness: OnceLock<Witness>,
}

impl Hunt {
    #[inline]
    fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    pub fn met_spurious(&self) -> bool {
        self.spurious.load(Relaxed) > 0
    }

    /// [`Hunt::settle`], for a hunt whose end is the end of the search.
    pub fn flow(&self, space: &Space<'_>, witness: Option<Witness>) -> Flow {
        if self.settle(space, witness) { Flow::Stop } else { Flow::Continue }
    }

    /// Takes the result of a replay, and says whether the hunt is over.
    pub fn settle(&self, space: &Space<'_>, witness: Option<Witness>) -> bool {
        let attempts = if space.compiled.has_stopwatches { STOPWATCH_ATTEMPTS } else { 1 };
        match witness {
            Some(witness) => _ = self.witness.set(witness),
            None if self.spurious.fetch_add(1, Relaxed) + 1 < attempts => return false,
            None => {}
        }
        self.is_over.store(true, Relaxed);
        true
    }
}

struct Seeker<'s, 'a> {
    space: &'a Space<'a>,
    replayer: &'s Replayer<'s>,
    hunts: Vec<(Hunt, OnceLock<(u64, Duration)>)>,
    failure: Hunt,
}

impl<'a> Observer<&'a Space<'a>> for Seeker<'_, 'a> {
    #[inline]
    fn stored(&self, scratch: &mut Scratch<'a>, state: State<'_>, trail: Trail<'_>) -> Flow {
        for (index, ((hunt, _), goal)) in self.hunts.iter().zip(&self.space.compiled.goals).enumerate() {
            if hunt.is_over() {
                continue;
            }
            let (stepper, mut region) = scratch.with(state.region);
            let met = stepper.goal_cases(goal, state.key, &mut region, |_, _| ControlFlow::Break(()));
            if met != Ok(ControlFlow::Continue(())) && self.replay(scratch, index, trail) == Flow::Stop {
                return Flow::Stop;
            }
        }
        Flow::Continue
    }

    fn failed(&self, scratch: &mut Scratch<'a>, trail: Trail<'_>) -> Flow {
        self.failure.flow(self.space, self.replayer.to_failure(self.space, scratch, &trail.path()))
    }
}

impl<'a> Seeker<'_, 'a> {
    #[cold]
    fn replay(&self, scratch: &mut Scratch<'a>, goal: usize, trail: Trail<'_>) -> Flow {
        let ((hunt, effort), control) = (&self.hunts[goal], self.replayer.control);
        if hunt.settle(self.space, self.replayer.to_goal(self.space, scratch, &trail.path(), goal)) {
            effort.get_or_init(|| (control.states(), control.elapsed()));
        }
        if self.hunts.iter().all(|(hunt, _)| hunt.is_over()) { Flow::Stop } else { Flow::Continue }
    }
}

impl Checker<'_> {
    /// A finding for each goal, in order.
    pub(super) fn reach(&self, goals: &[Condition]) -> Vec<Finding> {
        let started = self.control.elapsed();
        let mut findings = vec![None; goals.len()];
        let mut counts = Counts::default();
        let result = engine::refine(self.control, Precision::Coarse, |precision| {
            let open: Vec<usize> = (0..goals.len()).filter(|&goal| findings[goal].is_none()).collect();
            let question =
                Question { goals: open.iter().map(|&goal| goals[goal].clone()).collect(), ..Question::default() };
            let mut finer = None;
            for (goal, mut finding) in open.into_iter().zip(self.reach_at(&question, precision, started)) {
                counts = finding.counts;
                if matches!(finding.found, Found::Spurious) {
                    finer = precision.finer();
                    finding.found = Found::Unknown(self.why_spurious());
                    if finer.is_some() {
                        continue;
                    }
                }
                findings[goal] = Some(finding);
            }
            finer.map_or(Attempt::Done(()), Attempt::Refine)
        });
        let stopped =
            || Finding { found: Found::from(result.unwrap_err()), counts, time: self.control.elapsed() - started };
        findings.into_iter().map(|finding| finding.unwrap_or_else(stopped)).collect()
    }

    fn reach_at(&self, question: &Question, precision: Precision, started: Duration) -> Vec<Finding> {
        let compiled = self.compile(question);
        let space = &Space::new(&compiled, question, precision);
        let replayer = Replayer::new(self.network, question, self.control);
        let hunts = question.goals.iter().map(|_| Default::default()).collect();
        let seeker = Seeker { space, replayer: &replayer, hunts, failure: Hunt::default() };
        let order = match self.options.trace {
            TraceKind::Shortest => Order::Shortest,
            _ if compiled.goals.iter().all(|goal| matches!(goal, Formula::Data(Term::Constant(0)))) => Order::Ranked,
            _ => Order::Mixed,
        };
        let stored_before = self.control.states();
        let exploration = engine::explore(&space, self.control, order, &seeker);
        let finding = |(hunt, effort): (Hunt, OnceLock<(u64, Duration)>)| {
            let met_spurious = hunt.met_spurious();
            let found = match hunt.witness.into_inner() {
                Some(witness) => Found::Run(witness),
                None => self.conclude(space, exploration.end, &seeker.failure, met_spurious),
            };
            let (stored, time) = effort.into_inner().unwrap_or((u64::MAX, self.control.elapsed()));
            let Counts { states, discrete_states, expanded } = exploration.counts;
            let cap = |count: u64| count.min((stored - stored_before).max(1));
            Finding {
                found,
                counts: Counts { states: cap(states), discrete_states: cap(discrete_states), expanded },
                time: time - started,
            }
        };
        seeker.hunts.into_iter().map(finding).collect()
    }

    /// What a search shows about something for which it has no run.
    pub(super) fn conclude(&self, space: &Space<'_>, end: End, failure: &Hunt, met_spurious: bool) -> Found {
        match (failure.witness.get(), end) {
            (Some(witness), _) => Found::Run(witness.clone()),
            (None, End::Limit(limit)) => limit.into(),
            (None, End::Exhausted) if !met_spurious && !failure.met_spurious() && !space.has_given_up() => {
                Found::Nothing
            }
            (None, _) => self.control.poll().map_or_else(Found::from, |()| Found::Spurious),
        }
    }
}
