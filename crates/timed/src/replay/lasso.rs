//! Replays infinite runs: those that loop, those that end, and those whose beginning settles the matter.

use super::route::OwnedLeg;
use super::schedule::Plan;
use super::{Replayer, Witness, has_stopwatches};
use crate::compile::Compiled;
use crate::semantics::LegKind;
use zones::Bound;

/// The labels of a run's states, and where they start to repeat.
pub struct Word {
    pub labels: Vec<u64>,
    pub loop_start: Option<usize>,
}

const DIVERGES: &str = "The loop repeats for ever, and time diverges.";
const IDLES: &str = "The system stays here for ever, and time diverges.";
const ZENO: &str = "The loop repeats for ever, but time does not diverge: this is a Zeno run.";

impl Witness {
    pub fn diverges(&self) -> bool {
        matches!(self.ending.as_deref(), Some(DIVERGES | IDLES))
    }
}

impl Replayer<'_> {
    /// The legs after `loop_start` lead back to where that one leads.
    pub fn infinite(
        &self,
        searched: &Compiled<'_>,
        legs: &[OwnedLeg],
        loop_start: Option<usize>,
    ) -> Option<(Witness, Word)> {
        let ending = match legs.last()?.kind {
            LegKind::Idle => Some(IDLES),
            LegKind::Stuck => Some("No transition is possible any more, and time cannot diverge."),
            _ => None,
        };
        let Some(loop_start) = loop_start.filter(|_| ending.is_none()) else {
            let (witness, word) = self.read(searched, &Plan::to(legs, &[]), ending)?;
            return Some((witness, Word { loop_start: ending.map(|_| legs.len() - 1), ..word }));
        };
        // A first round may still change what the search had forgotten, or clocks that it then leaves alone.
        let round = &legs[loop_start + 1..];
        let unrolled = [legs, round].concat();
        let attempt = |pace, ending| {
            [legs, &unrolled].into_iter().find_map(|legs| {
                let repeat = Some(legs.len() - round.len()..legs.len());
                self.read(searched, &Plan { legs, goal: &[], repeat, pace }, Some(ending))
            })
        };
        if !round.iter().any(|leg| leg.delay) {
            return attempt(None, ZENO);
        }
        if searched.dimension == 1 {
            return attempt(None, DIVERGES);
        }
        // With stopwatches every round has the same delays. Without, rounds that each take some time can be stretched
        // to diverge unless a clock that is never reset holds them back.
        let can_stretch = has_stopwatches(legs) || !is_blocked(round);
        attempt(Some(Bound::at_most(-1)), DIVERGES)
            .or_else(|| can_stretch.then(|| attempt(Some(Bound::below(0)), DIVERGES))?)
            .or_else(|| attempt(None, ZENO))
    }

    fn read(&self, searched: &Compiled<'_>, plan: &Plan<'_>, ending: Option<&str>) -> Option<(Witness, Word)> {
        let delays = self.delays(searched, plan)?;
        let loop_entry = plan.repeat.as_ref().map(|repeat| repeat.start - 1);
        let (mut concrete, mut labels, mut entry_key) = (self.start(), Vec::new(), None);
        for (index, (leg, delay)) in plan.legs.iter().zip(&delays).enumerate() {
            concrete.follow(leg, searched)?;
            let key = concrete.key().to_vec();
            if loop_entry.is_some() && index + 1 == plan.legs.len() {
                (entry_key == Some(key)).then_some(())?;
                break;
            }
            labels.push(concrete.stepper.labels(&key));
            if loop_entry == Some(index) {
                concrete.start_loop();
                entry_key = Some(key);
            }
            concrete.wait(delay)?;
        }
        Some((Witness::of(concrete, ending), Word { labels, loop_start: loop_entry }))
    }
}

fn is_blocked(round: &[OwnedLeg]) -> bool {
    let is_reset =
        |clock| clock == 0 || round.iter().flat_map(|leg| &leg.assignments).any(|a| a.clock == clock && a.source == 0);
    let mut bounds = round.iter().flat_map(|leg| leg.guard.iter().chain(&leg.invariant));
    bounds.any(|bound| !is_reset(bound.left) && is_reset(bound.right))
}
