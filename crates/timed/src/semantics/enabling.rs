//! Where transitions are really possible, their targets' invariants included: for priorities, and for being stuck.

use super::residual::{Residual, Truth};
use super::transitions::{Span, Transition};
use super::{Everything, Failure, Stepper, Target, View};
use std::cmp::Reverse;
use std::ops::ControlFlow;
use zones::Constraint;

#[derive(Default)]
pub struct Buffers {
    /// The conjunction being worked on.
    region: Vec<Constraint>,
    invariant: Vec<Constraint>,
    blockers: Vec<Constraint>,
    blocker_spans: Vec<Span>,
    unblocked: Vec<Transition>,
    /// Whether some set of valuations could only be bounded from inside, so that too much counted as stuck.
    pub approximated: bool,
}

impl Stepper<'_> {
    /// Whether a valuation may have been called stuck that is not. That takes stopwatches and differences together.
    pub fn has_approximated(&self) -> bool {
        self.enabling.approximated
    }

    /// Sets the region to where the transition can be taken, and says whether the data allow it at all.
    fn enabled_region(&mut self, transition: Transition) -> bool {
        let Self { compiled, values, source, target, transitions, enabling: Buffers { region, .. }, .. } = self;
        region.clear();
        region.extend(&transitions.constraints[transition.guard.range()]);
        match target.fire(compiled, values, source, &transitions.edges[transition.edges.range()]) {
            Ok(true) => region.extend(target.whole_invariant(compiled).map(|bound| bound.before(&target.assignments))),
            Ok(false) => return false,
            // Expanding the state reports it.
            Err(_) => {}
        }
        true
    }

    /// Cuts from each transition the valuations at which a more urgent one is possible.
    pub(super) fn apply_priorities(&mut self, view: &mut impl View) {
        let (compiled, mut list) = (self.compiled, std::mem::take(&mut self.transitions.list));
        let priority = |transition: &Transition, edges: &[u32]| {
            let process = |&edge: &u32| {
                &compiled.network.processes[compiled.tables.edges[edge as usize].taken_by.process as usize]
            };
            (
                transition.channel_priority,
                edges[transition.edges.range()].iter().map(|edge| process(edge).priority).max(),
            )
        };
        list.sort_by_key(|transition| Reverse(priority(transition, &self.transitions.edges)));
        self.enabling.unblocked.clear();
        self.enabling.blockers.clear();
        self.enabling.blocker_spans.clear();
        let mut rest = &list[..];
        while let Some(first) = rest.first() {
            let edges = &self.transitions.edges;
            let level;
            (level, rest) =
                rest.split_at(rest.partition_point(|other| priority(other, edges) == priority(first, edges)));
            if !self.add_unblocked(level, view) || rest.is_empty() {
                break;
            }
            for &transition in level {
                if self.enabled_region(transition) {
                    let Buffers { region, blockers, blocker_spans, .. } = &mut self.enabling;
                    blockers.extend(region.iter());
                    blocker_spans.push(Span::since(blockers.len() - region.len(), blockers));
                }
            }
        }
        self.transitions.list = std::mem::replace(&mut self.enabling.unblocked, list);
    }

    /// False if everything is blocked.
    fn add_unblocked(&mut self, level: &[Transition], view: &mut impl View) -> bool {
        let (residual, Buffers { blockers, blocker_spans, unblocked, .. }) =
            (&mut self.values.residual, &mut self.enabling);
        let constraints = &mut self.transitions.constraints;
        residual.clear();
        let mut free = residual.open(true);
        for span in blocker_spans.iter() {
            free.add(residual.leaves(&blockers[span.range()], false, view));
        }
        let (truth, mut is_free) = (residual.close(free), false);
        let _ = residual.cases(truth, true, view, |_, case| {
            is_free = true;
            for &transition in level {
                let start = constraints.len();
                constraints.extend_from_within(transition.guard.range());
                constraints.extend(case);
                unblocked.push(Transition { guard: Span::since(start, constraints), ..transition });
            }
            ControlFlow::Continue(())
        });
        is_free
    }

    /// Adds the tree for: no transition is possible from the settled source, now or after a delay, and no delay breaks
    /// one of the `thresholds`. Or, if not `positive`, for its negation.
    pub(super) fn stuck<V: View>(
        &mut self,
        residual: &mut Residual,
        positive: bool,
        thresholds: &[Constraint],
        view: &mut V,
    ) -> Result<Truth, Failure> {
        if V::IS_CLOSED_UNDER_DELAY {
            self.list_transitions(view)?;
        } else {
            self.list_transitions(&mut Everything)?;
        }
        self.enabling.invariant.clear();
        self.enabling.invariant.extend(self.source.whole_invariant(self.compiled));
        let mut junction = residual.open(positive);
        // Extrapolation may have added valuations outside the invariant.
        if positive {
            junction.add(residual.leaves(&self.enabling.invariant, true, view));
        }
        for way_out in 0..self.transitions.list.len() + thresholds.len() {
            match self.transitions.list.get(way_out).copied() {
                Some(transition) if !self.enabled_region(transition) => continue,
                Some(_) => {}
                None => {
                    self.enabling.region.clear();
                    self.enabling.region.push(!thresholds[way_out - self.transitions.list.len()]);
                }
            }
            self.enabling.extend_backwards(&self.source);
            if !junction.add(residual.leaves(&self.enabling.region, !positive, view)) {
                break;
            }
        }
        Ok(residual.close(junction))
    }
}

impl Buffers {
    /// Replaces the region by the valuations within the invariant from which a delay leads into it. That eliminates the
    /// delay from each pair of a constraint that limits it and one that needs it.
    fn extend_backwards(&mut self, source: &Target) {
        let Self { region, invariant, .. } = self;
        let is_implied = |own: &Constraint| {
            invariant.iter().any(|known| (known.left, known.right) == (own.left, own.right) && known.bound <= own.bound)
        };
        region.retain(|own| own.decided() != Some(true) && !is_implied(own));
        let drift = |constraint: &Constraint| {
            i8::from(source.is_running(constraint.left)) - i8::from(source.is_running(constraint.right))
        };
        let given = region.len();
        for needs in 0..given {
            let needs = region[needs];
            if drift(&needs) >= 0 {
                continue;
            }
            for limit in 0..given + invariant.len() {
                let limit = if limit < given { region[limit] } else { invariant[limit - given] };
                let bound = limit.bound + needs.bound;
                match drift(&limit) {
                    ..=0 => {}
                    _ if limit.right == needs.left => {
                        region.push(Constraint { left: limit.left, right: needs.right, bound })
                    }
                    _ if limit.left == needs.right => {
                        region.push(Constraint { left: needs.left, right: limit.right, bound })
                    }
                    _ => {
                        self.approximated = true;
                        return region.truncate(given);
                    }
                }
            }
        }
        let mut position = 0;
        region.retain(|constraint| {
            position += 1;
            position > given || drift(constraint) >= 0
        });
    }
}
