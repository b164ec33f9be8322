//! A run of a family's image, told in the lines of C that it goes through.

use std::collections::HashMap;
use std::path::PathBuf;

use outcome::{Step, Trace};
use syntax::Sources;

/// A compiler may spell a path otherwise than it was given.
fn identity(file: &str) -> PathBuf {
    std::fs::canonicalize(file).unwrap_or_else(|_| file.into())
}

/// Each step shows its line for its instruction, and its file's feature as its actor. What the runtime does belongs to
/// the step that called it, and a call that merely passes through a feature that `product` lacks is left out.
pub fn in_source_lines(trace: &mut Trace, sources: &Sources, owners: &HashMap<String, String>, product: &[String]) {
    let by_identity: HashMap<_, _> = sources.iter().map(|source| (identity(&source.name), source)).collect();
    let mut steps: Vec<Step> = Vec::new();
    let loop_start = trace.loop_start;
    for (index, mut step) in std::mem::take(&mut trace.steps).into_iter().enumerate() {
        if loop_start == Some(index) {
            trace.loop_start = Some(steps.len());
        }
        step.changes.retain(|change| change.name != "HEAP_USED");
        let [action] = &mut step.actions[..] else {
            steps.push(step);
            continue;
        };
        let input = action
            .text
            .find(" (input ")
            .and_then(|at| action.text[at..].split_inclusive(')').next())
            .unwrap_or("")
            .to_owned();
        let source = action.place.as_ref().and_then(|place| by_identity.get(&identity(&place.file)));
        let owner = source.and_then(|source| owners.get(&source.name));
        if owner.is_some_and(|owner| !product.contains(owner)) && step.changes.is_empty() && loop_start != Some(index) {
            continue;
        }
        owner.into_iter().for_each(|owner| action.actor.clone_from(owner));
        action.address = None;
        let continues = |last: &&mut Step| {
            let is_summary = [&*action, &last.actions[0]].iter().any(|action| action.actor == "...");
            !is_summary
                && loop_start != Some(index)
                && (action.place.is_none() || action.place == last.actions[0].place)
        };
        if let Some(last) = steps.last_mut().filter(continues) {
            last.actions[0].text += &input;
            last.changes.retain(|old| step.changes.iter().all(|new| new.name != old.name));
            last.changes.extend(step.changes);
            continue;
        }
        let line = source
            .zip(action.place.as_ref())
            .and_then(|(source, place)| source.text.lines().nth((place.line as usize).checked_sub(1)?));
        let call = action.text.split(['(', ')']).find(|part| part.starts_with("calls "));
        if let Some(text) = line.or(call) {
            action.text = format!("{}{input}", text.trim());
        }
        steps.push(step);
    }
    trace.steps = steps;
}
