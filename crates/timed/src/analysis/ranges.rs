//! Narrows each variable's range to the values that it can be given. Most models declare far more than they use, and a
//! narrow range packs into fewer bits and makes a smaller ceiling when it bounds a clock.

use crate::Network;
use ir::{FunctionId, Program, Range, Storage};
use std::collections::BTreeSet;

/// A variable that is still growing after this many rounds is a counter.
const PATIENCE: u8 = 4;

/// The part of a range that indexes a list.
pub fn indices(range: Range, length: usize) -> std::ops::Range<usize> {
    let clamp = |value: i64| value.clamp(0, length as i64) as usize;
    clamp(range.min)..clamp(range.max.saturating_add(1))
}

/// A value outside the declared range is outside the narrowed one too, so the same stores fault.
pub fn narrow(network: &Network, program: &mut Program) {
    let declared: Vec<Range> = program.variables.iter().map(|variable| variable.range).collect();
    let is_location: BTreeSet<usize> = network.processes.iter().map(|process| process.location.index()).collect();
    for (index, variable) in program.variables.iter_mut().enumerate() {
        if variable.storage == Storage::State && !is_location.contains(&index) {
            variable.range = variable
                .initial
                .iter()
                .map(|&value| Range::single(value))
                .reduce(Range::join)
                .unwrap_or(variable.range);
        }
    }
    let mut waiting: BTreeSet<FunctionId> = network.edges().filter_map(|edge| edge.update).collect();
    let mut readers = vec![BTreeSet::new(); declared.len()];
    let mut growths = vec![0u8; declared.len()];
    while !waiting.is_empty() {
        let mut grown = BTreeSet::new();
        for update in std::mem::take(&mut waiting) {
            let effects = program.effects_of_function(update);
            effects.reads.iter().for_each(|(variable, _)| _ = readers[variable.index()].insert(update));
            for (variable, stored) in effects.stored {
                let (index, range) = (variable.index(), &mut program.variables[variable.index()].range);
                let Some(mut stored) = stored.intersect(declared[index]).filter(|&stored| !range.covers(stored)) else {
                    continue;
                };
                if growths[index] >= PATIENCE {
                    stored.min = if stored.min < range.min { declared[index].min } else { range.min };
                    stored.max = if stored.max > range.max { declared[index].max } else { range.max };
                }
                *range = range.join(stored);
                grown.insert(index);
            }
        }
        for index in grown {
            growths[index] += 1;
            waiting.extend(&readers[index]);
        }
    }
}
