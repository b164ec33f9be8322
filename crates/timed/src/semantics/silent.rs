//! The steps that no process takes: time passing a threshold, ticks, and the ends of runs. And the splitting of every
//! leg so that it decides each threshold and each difference of clocks.

use super::residual::Residual;
use super::transitions::Span;
use super::values::Values;
use super::{Failure, Leg, LegKind, Sink, Stepper, Target, View};
use crate::compile::Compiled;
use crate::compile::watch::{Watch, marker};
use std::ops::ControlFlow;
use zones::{Assignment, Constraint};

#[derive(Default)]
pub struct Buffers {
    /// Which side of each threshold the source is on. A zone reaches up to the boundary, so guards must say it again.
    pub cell: Vec<Constraint>,
    /// The thresholds as they stand in the target.
    thresholds: Vec<Constraint>,
    guard: Vec<Constraint>,
    tests: Vec<Constraint>,
    sides: Vec<bool>,
    keep: Vec<Constraint>,
    ends: Residual,
    spans: Vec<Span>,
}

/// Visits each way to decide the tests that the sink's view meets, with the guard extended to match.
fn decide<S: Sink>(
    (tests, sides, guard): (&[Constraint], &mut Vec<bool>, &mut Vec<Constraint>),
    sink: &mut S,
    visit: &mut impl FnMut(&mut S, &[Constraint], &[bool]),
) {
    let Some(&test) = tests.get(sides.len()) else { return visit(sink, guard, sides) };
    for (side, constraint) in [(true, test), (false, !test)] {
        let known = guard.len();
        guard.extend(constraint.decided().is_none().then_some(constraint));
        if constraint.decided().unwrap_or_else(|| sink.view().meets(guard)) {
            sides.push(side);
            decide((tests, sides, guard), sink, visit);
            sides.pop();
        }
        guard.truncate(known);
    }
}

/// Lets time pass only up to the thresholds that are still ahead.
fn stop_at_thresholds(watch: &Watch, thresholds: &[Constraint], target: &mut Target) {
    for (threshold, passed) in thresholds.iter().zip(&watch.passed) {
        if passed.get(&target.key) == 0 && threshold.right == 0 {
            target.invariant.push(threshold.closure());
        }
    }
}

/// Gives the sink a leg, or a failure if an atom has no value where it leads.
fn hand_over(
    compiled: &Compiled<'_>,
    values: &mut Values,
    target: &mut Target,
    (kind, edges, guard, keep): (LegKind, &[u32], &[Constraint], &[Constraint]),
    sink: &mut impl Sink,
) {
    let mut fallible = compiled.watch.iter().flat_map(|watch| &watch.fallible);
    match fallible.try_for_each(|&atom| values.term(atom, &mut target.key).map(drop)) {
        Ok(()) => sink.leg(Leg { kind, edges, guard, target, keep }),
        Err(failure) => {
            let entered = target.whole_invariant(compiled).map(|bound| bound.before(&target.assignments));
            sink.failure(edges, &guard.iter().copied().chain(entered).collect::<Vec<_>>(), failure);
        }
    }
}

impl Buffers {
    fn evaluate_thresholds(&mut self, watch: &Watch, values: &mut Values, key: &mut [u64]) -> Result<(), Failure> {
        self.thresholds.clear();
        for threshold in &watch.thresholds {
            self.thresholds.push(values.comparison(threshold, key)?);
        }
        Ok(())
    }

    /// Gives the sink the legs into a settled target.
    pub fn enter(
        &mut self,
        compiled: &Compiled<'_>,
        diagonals: &[Constraint],
        values: &mut Values,
        target: &mut Target,
        (kind, edges, guard): (LegKind, &[u32], &[Constraint]),
        sink: &mut impl Sink,
    ) {
        self.guard.clear();
        self.guard.extend(guard.iter().chain(&self.cell));
        self.thresholds.clear();
        if let Some(watch) = &compiled.watch {
            watch.marker.set(&mut target.key, if kind == LegKind::Tick { marker::TICKED } else { marker::MOVED });
            if let Err(failure) = self.evaluate_thresholds(watch, values, &mut target.key) {
                return sink.failure(edges, &self.guard, failure);
            }
        }
        target.forget(compiled);
        let Self { thresholds, guard, tests, sides, keep, .. } = self;
        let tested = || thresholds.iter().chain(diagonals);
        tests.clear();
        tests.extend(tested().map(|test| test.before(&target.assignments)));
        let own_invariant = target.invariant.len();
        decide((tests, sides, guard), sink, &mut |sink, guard, sides| {
            keep.clear();
            keep.extend(
                tested()
                    .zip(sides)
                    .filter(|(test, _)| test.is_diagonal())
                    .map(|(&test, &holds)| if holds { test } else { !test }),
            );
            if let Some(watch) = &compiled.watch {
                watch
                    .passed
                    .iter()
                    .zip(sides)
                    .for_each(|(passed, &holds)| passed.set(&mut target.key, i64::from(!holds)));
                target.invariant.truncate(own_invariant);
                stop_at_thresholds(watch, thresholds, target);
            }
            hand_over(compiled, values, target, (kind, edges, guard, keep), sink);
        });
    }
}

impl Stepper<'_> {
    pub(super) fn silent_steps(&mut self, watch: &Watch, sink: &mut impl Sink) -> Result<(), Failure> {
        let compiled = self.compiled;
        self.source.settle(compiled, &mut self.values)?;
        self.silent.evaluate_thresholds(watch, &mut self.values, &mut self.source.key)?;
        let Buffers { cell, thresholds, .. } = &mut self.silent;
        let side = |(&threshold, passed): (&Constraint, &ir::Field)| {
            if passed.get(&self.source.key) == 0 { threshold } else { !threshold }
        };
        cell.clear();
        cell.extend(thresholds.iter().zip(&watch.passed).map(side));

        if cell.iter().any(|side| side.right == 0 && self.source.is_running(side.left)) {
            self.cross(watch, LegKind::Reach, sink)?;
            self.cross(watch, LegKind::Leave, sink)?;
        }
        if watch.runs.may_end {
            self.end(watch, sink)?;
        }
        if watch.runs.ticks {
            let clock = compiled.dimension as u32 - 1;
            self.stay()?;
            self.target.assignments.push(Assignment { clock, source: 0, offset: 0 });
            let tick = (LegKind::Tick, &[][..], &[Constraint::at_least(clock, 1)][..]);
            self.silent.enter(compiled, self.diagonals, &mut self.values, &mut self.target, tick, sink);
        }
        Ok(())
    }

    /// Makes the source the target.
    fn stay(&mut self) -> Result<(), Failure> {
        self.target.load(self.compiled, &self.source.key);
        self.target.settle(self.compiled, &mut self.values).map(drop)
    }

    /// Passes, all at once, the thresholds of one kind whose boundary has been reached.
    fn cross(&mut self, watch: &Watch, kind: LegKind, sink: &mut impl Sink) -> Result<(), Failure> {
        self.stay()?;
        let Self {
            compiled,
            values,
            source,
            target,
            silent: Buffers { cell, thresholds, guard, tests, sides, keep, .. },
            ..
        } = self;
        let is_due = |side: &Constraint| {
            side.right == 0 && source.is_running(side.left) && side.bound.is_strict() == (kind == LegKind::Reach)
        };
        guard.clear();
        guard.extend(cell.iter().filter(|side| !is_due(side)));
        tests.clear();
        tests.extend(cell.iter().filter(|side| is_due(side)).map(|side| side.interior()));
        let own_invariant = target.invariant.len();
        decide((tests, sides, guard), sink, &mut |sink, guard, sides| {
            if sides.iter().all(|&stays| stays) {
                return;
            }
            keep.clear();
            keep.extend(cell.iter().filter(|side| side.is_diagonal()));
            for ((&side, passed), &stays) in cell.iter().zip(&watch.passed).filter(|(side, _)| is_due(side)).zip(sides)
            {
                passed.set(&mut target.key, i64::from(!stays));
                keep.extend((!stays).then_some(!side));
            }
            for &diagonal in self.diagonals {
                keep.extend([diagonal, !diagonal].into_iter().find(|&side| !sink.view().meets_each(&[!side])));
            }
            target.invariant.truncate(own_invariant);
            stop_at_thresholds(watch, thresholds, target);
            hand_over(compiled, values, target, (kind, &[], guard, keep), sink);
        });
        Ok(())
    }

    fn end(&mut self, watch: &Watch, sink: &mut impl Sink) -> Result<(), Failure> {
        let cell = std::mem::take(&mut self.silent.cell);
        let source = &self.source;
        let is_deadline = |bound: Constraint| source.is_running(bound.left) && !source.is_running(bound.right);
        let may_idle =
            source.delay && !source.whole_invariant(self.compiled).chain(cell.iter().copied()).any(is_deadline);
        let mut residual = std::mem::take(&mut self.silent.ends);
        residual.clear();
        let mut ends = residual.open(true);
        ends.add(residual.leaves(&cell, true, &super::Everything));
        if !may_idle {
            let ahead = &mut self.silent.tests;
            ahead.clear();
            ahead.extend(cell.iter().filter(|&&side| is_deadline(side)));
            let ahead = std::mem::take(ahead);
            // Time does not diverge on a run that is stuck and cannot idle.
            ends.add(if watch.runs.ticks {
                false.into()
            } else {
                self.stuck(&mut residual, true, &ahead, sink.view())?
            });
            self.silent.tests = ahead;
        }
        let truth = residual.close(ends);
        if truth != false.into() {
            self.stay()?;
            self.target.delay = false;
            watch.marker.set(&mut self.target.key, marker::ENDED);
            let kind = if may_idle { LegKind::Idle } else { LegKind::Stuck };
            let Buffers { guard: guards, spans, .. } = &mut self.silent;
            guards.clear();
            let _ = residual.cases(truth, true, sink.view(), |_, case| {
                guards.extend(case);
                spans.push(Span::since(guards.len() - case.len(), guards));
                ControlFlow::Continue(())
            });
            for span in spans.drain(..) {
                sink.leg(Leg { kind, edges: &[], guard: &guards[span.range()], target: &self.target, keep: &[] });
            }
        }
        (self.silent.ends, self.silent.cell) = (residual, cell);
        Ok(())
    }
}
