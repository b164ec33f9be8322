//! Finds the stretches of a trace in which the same few actions repeat.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use outcome::Step;

const LONGEST_PERIOD: usize = 200;
/// Hiding fewer steps than these saves the reader nothing.
const FEWEST_HIDDEN: usize = 8;

/// Whole rounds of a repetition. A round before them and a round after them stay in view.
#[derive(Debug, PartialEq, Eq, serde::Serialize)]
pub struct Fold {
    pub hidden: Range<usize>,
    pub period: usize,
}

/// In ascending order. Steps count as the same if their actions are, whatever values they write.
pub fn folds(steps: &[Step]) -> Vec<Fold> {
    let shapes: Vec<u64> = steps.iter().map(shape).collect();
    let mut folds = Vec::new();
    let mut start = 0;
    while start < shapes.len() {
        let rest = &shapes[start..];
        let candidates = (1..=LONGEST_PERIOD.min(rest.len() / 3)).map(|period| {
            let matching = rest.iter().zip(&rest[period..]).take_while(|(a, b)| a == b).count();
            let hidden_rounds = (matching / period).saturating_sub(1);
            Fold { hidden: start + period..start + period + hidden_rounds * period, period }
        });
        let best =
            candidates.filter(|fold| fold.hidden.len() >= FEWEST_HIDDEN).rev().max_by_key(|fold| fold.hidden.len());
        start = best.as_ref().map_or(start + 1, |fold| fold.hidden.end + fold.period);
        folds.extend(best);
    }
    folds
}

fn shape(step: &Step) -> u64 {
    let mut hasher = DefaultHasher::new();
    for action in &step.actions {
        let line = action.place.as_ref().map(|place| place.line);
        (&action.actor, &action.from, &action.to, &action.text, line).hash(&mut hasher);
    }
    hasher.finish()
}
