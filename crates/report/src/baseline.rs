//! What differs from an earlier run, and whether it is worse.

use outcome::{Finding, Measurement, Outcome, Products, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Report;
use crate::product_sets::exceeds;

/// One thing that is not as in the baseline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// The check's name, in a project.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub check: String,
    pub property: String,
    pub effect: Effect,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Regression,
    /// A known failure may hide a new one.
    Unsure,
    Improvement,
    Change,
}

pub fn exit_status(changes: &[Difference]) -> u8 {
    let has = |effect| changes.iter().any(|change| change.effect == effect);
    [(Effect::Regression, 1), (Effect::Unsure, 3)].into_iter().find(|(effect, _)| has(*effect)).map_or(0, |pair| pair.1)
}

/// Spacing is no part of a property's identity.
fn identity(outcome: &Outcome) -> (&str, String) {
    (outcome.check(), outcome.property.split_whitespace().collect())
}

fn fails(outcome: &Outcome) -> bool {
    matches!(outcome.verdict, Verdict::Violated | Verdict::Error)
}

impl Report {
    /// Fills in [`Report::changes`].
    pub fn compare(&mut self, baseline: &Report) {
        let (mut unmatched, mut changes) =
            (Vec::from_iter(baseline.results.iter().map(|old| (identity(old), old))), Vec::new());
        let mut note = |outcome: &Outcome, (effect, text): (Effect, String)| {
            let effect = if outcome.is_waived() && effect == Effect::Regression { Effect::Change } else { effect };
            changes.push(Difference {
                check: outcome.check().into(),
                property: outcome.property.clone(),
                effect,
                text,
            });
        };
        for new in &self.results {
            let own = identity(new);
            match unmatched.iter().position(|(other, _)| *other == own) {
                Some(at) => differences(unmatched.remove(at).1, new).into_iter().for_each(|change| note(new, change)),
                None => note(
                    new,
                    (
                        if fails(new) { Effect::Regression } else { Effect::Change },
                        format!("added: {}", new.verdict.name()),
                    ),
                ),
            }
        }
        for (_, old) in unmatched {
            let effect = if old.verdict == Verdict::Holds { Effect::Regression } else { Effect::Change };
            note(old, (effect, format!("removed; it was `{}`", old.verdict.name())));
        }
        self.changes = Some(changes);
    }
}

fn differences(old: &Outcome, new: &Outcome) -> Vec<(Effect, String)> {
    let mut changes = Vec::new();
    if old.verdict != new.verdict {
        let effect = match (old.verdict, new.verdict) {
            (_, Verdict::Holds) => Effect::Improvement,
            (Verdict::Holds, _) | (_, Verdict::Violated | Verdict::Error) => Effect::Regression,
            (Verdict::Violated | Verdict::Error, _) => Effect::Unsure,
            _ => Effect::Change,
        };
        changes.push((effect, format!("{} -> {}", old.verdict.name(), new.verdict.name())));
    } else if new.verdict == Verdict::Error && error_shape(old) != error_shape(new) {
        changes.push((Effect::Unsure, format!("another error: {}", new.reason.as_deref().unwrap_or(""))));
    }
    let both_fail = fails(old) && fails(new);
    for value in &new.values {
        let earlier = old.values.iter().find(|earlier| earlier.name == value.name);
        changes.extend(earlier.and_then(|earlier| value_change(earlier, value, both_fail)));
    }
    if let (Some(before), Some(after)) = (&old.products, &new.products) {
        changes.extend(products_change(before, after));
    }
    changes.extend(finding_changes(old, new));
    changes
}

/// The reason without its numbers, which move with every edit.
fn error_shape(outcome: &Outcome) -> String {
    outcome.reason.as_deref().unwrap_or("").replace(|c: char| c.is_ascii_digit(), "")
}

/// A value that moves is a regression only where it makes a failure worse.
fn value_change(old: &Measurement, new: &Measurement, both_fail: bool) -> Option<(Effect, String)> {
    let [before, after] = [old, new].map(|measurement| measurement.value.unwrap_or(f64::INFINITY));
    let is_worse = if new.larger_is_better { after < before } else { after > before };
    let effect = if both_fail && is_worse { Effect::Regression } else { Effect::Change };
    let name = if new.text.contains(&new.name) { String::new() } else { format!("{}: ", new.name) };
    (old.text != new.text || before != after).then(|| (effect, format!("{name}{} -> {}", old.text, new.text)))
}

fn products_change(old: &Products, new: &Products) -> Option<(Effect, String)> {
    let (effect, what) = match (exceeds(&new.failing, &old.failing), exceeds(&old.failing, &new.failing)) {
        (Some(true), _) => (Effect::Regression, "products fail that did not"),
        (None, _) => (Effect::Unsure, "the failing products cannot be compared"),
        _ if new.lower_bound && new.violating != "0" => (Effect::Unsure, "more products may fail"),
        (_, Some(true)) => (Effect::Improvement, "fewer products fail"),
        _ if old.checked != new.checked => (Effect::Change, "the family has other products"),
        _ => return None,
    };
    let show = |products: &Products| format!("{} of {} ({})", products.violating, products.checked, products.when);
    Some((effect, format!("{what}: {} -> {}", show(old), show(new))))
}

fn finding_changes(old: &Outcome, new: &Outcome) -> Vec<(Effect, String)> {
    let lacks = |outcome: &Outcome, id: &str| outcome.findings.iter().all(|finding| finding.id != id);
    let mut changes = Vec::new();
    for finding in &new.findings {
        let is_waived = finding.waived.is_some();
        if finding.id == Finding::UNLISTED {
            changes.extend((!is_waived).then(|| (Effect::Unsure, finding.text.clone())));
        } else if lacks(old, &finding.id) {
            changes.push((
                if is_waived { Effect::Change } else { Effect::Regression },
                format!("new finding: {}", finding.id),
            ));
        }
    }
    if matches!(new.verdict, Verdict::Holds | Verdict::Violated) && lacks(new, Finding::UNLISTED) {
        let gone = old.findings.iter().filter(|finding| finding.id != Finding::UNLISTED && lacks(new, &finding.id));
        changes.extend(gone.map(|finding| (Effect::Improvement, format!("finding gone: {}", finding.id))));
    }
    changes
}
