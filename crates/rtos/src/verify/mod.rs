//! Verifies the kernel apart from any application, with abstract tasks.

pub mod features;
mod obligations;

use std::collections::HashSet;

use engine::Control;
use outcome::{Outcome, Verdict};
use syntax::{Diagnostics, Sources};

use crate::kernel::{self, Kernel, Overlay};
use features::{CORE, EXTENSIONS, Feature, KERNEL_TIME, RUN_TIME, Size, TIMEOUT};
use obligations::{Kind, Obligations};

pub struct Verifier<'v> {
    pub sources: &'v mut Sources,
    pub overlay: Option<&'v Overlay>,
    pub control: &'v Control,
}

/// The smallest size at which a feature is covered, if one was found.
pub struct Minimum {
    pub feature: &'static str,
    pub size: Option<Size>,
}

/// The size that the paper found to cover its model, and the one at which it also reached deadlock.
const PAPER: &str = "The paper's own model is covered at 4-1-1-2, and reaches its bad compositions at 4-1-2-2.";

impl Verifier<'_> {
    fn obligations(&mut self, size: Size, features: &[&Feature]) -> Result<(Kernel, Obligations), Diagnostics> {
        let kernel = Kernel::new(self.sources, features.iter().any(|feature| feature.name == "freertos"), self.overlay);
        let own: Vec<String> =
            kernel.syscalls().filter(|name| kernel::signature(name).is_none()).map(str::to_owned).collect();
        let obligations = Obligations::new(self.sources, &kernel, &features::configuration(size, features, &own))?;
        Ok((kernel, obligations))
    }

    fn check(&self, Obligations { network, all }: &Obligations) -> Vec<(Kind, Outcome)> {
        let properties: Vec<timed::Property> = all.iter().map(|(_, property)| property.clone()).collect();
        let answers = timed::check(
            network,
            &properties,
            timed::Options { rests_on_data: true, ..Default::default() },
            self.control,
        );
        all.iter().zip(answers).map(|((kind, _), answer)| (*kind, answer.outcome)).collect()
    }

    /// The paper's syscalls and these extensions together: every requirement, every scenario, and the coverage.
    pub fn verify(&mut self, size: Size, extensions: &[&'static Feature]) -> Result<Vec<Outcome>, Diagnostics> {
        let features: Vec<&Feature> = CORE.iter().chain(extensions.iter().copied()).collect();
        let (kernel, obligations) = self.obligations(size, &features)?;
        let checked = self.check(&obligations);
        let of = |wanted| checked.iter().filter(move |(kind, _)| *kind == wanted).map(|(_, outcome)| outcome);
        let scenarios = of(Kind::Scenario)
            .map(|outcome| Outcome { property: format!("reached: {}", outcome.property), ..without_witness(outcome) });
        let coverage =
            [("every edge is taken", Kind::Edge), ("every component of a guard is met", Kind::GuardComponent)];
        let outcomes = of(Kind::Requirement)
            .cloned()
            .chain(scenarios)
            .chain(coverage.map(|(name, kind)| together(name, of(kind))));
        let assumptions = assumptions(&kernel, size, &features);
        Ok(outcomes
            .map(|outcome| Outcome {
                assumptions: assumptions.clone(),
                notes: outcome.notes.into_iter().filter(|note| note.starts_with("missing")).collect(),
                ..outcome
            })
            .collect())
    }

    /// Finds each feature's smallest covering size and verifies the feature there. Then verifies the paper's features
    /// together, at the greatest of their sizes.
    pub fn minimal(&mut self, mut emit: impl FnMut(Outcome)) -> Result<Vec<Minimum>, Diagnostics> {
        let mut minima = Vec::new();
        for feature in CORE.iter().chain(&EXTENSIONS) {
            let (size, outcome) = self.minimum(feature)?;
            minima.push(Minimum { feature: feature.name, size });
            emit(outcome);
        }
        let sizes = minima[..CORE.len()].iter().map(|minimum| minimum.size);
        let greatest =
            |Size(first), Size(second): Size| Size(std::array::from_fn(|part| second[part].max(first[part])));
        let combined = sizes.collect::<Option<Vec<Size>>>().and_then(|sizes| sizes.into_iter().reduce(greatest));
        if let Some(size) = combined {
            let outcomes = self.verify(size, &[])?;
            let mut whole = together(&format!("the paper's features together, at {size}"), outcomes.iter());
            whole.notes.push(PAPER.into());
            emit(whole);
        }
        minima.push(Minimum { feature: "the first four together", size: combined });
        Ok(minima)
    }

    /// A feature has to cover whatever its syscalls and settings add to the kernel with none.
    fn minimum(&mut self, feature: &Feature) -> Result<(Option<Size>, Outcome), Diagnostics> {
        let names = |(_, obligations): (Kernel, Obligations)| {
            obligations
                .all
                .into_iter()
                .filter(|own| own.0 != Kind::Requirement)
                .map(|own| own.1.text)
                .collect::<HashSet<_>>()
        };
        let largest = feature.sizes[1];
        let wanted = &names(self.obligations(largest, &[feature])?) - &names(self.obligations(largest, &[])?);
        let mut last = Outcome::default();
        for size in feature.candidates() {
            let (kernel, mut obligations) = self.obligations(size, &[feature])?;
            obligations.all.retain(|(kind, property)| *kind == Kind::Requirement || wanted.contains(&property.text));
            if obligations.all.iter().filter(|own| own.0 != Kind::Requirement).count() < wanted.len() {
                continue;
            }
            let checked = self.check(&obligations);
            last = together(&format!("{} at {size}", feature.name), checked.iter().map(|(_, outcome)| outcome));
            last.assumptions = assumptions(&kernel, size, &[feature]);
            if last.verdict != Verdict::Violated || last.trace.is_some() {
                return Ok(((last.verdict == Verdict::Holds).then_some(size), last));
            }
        }
        Ok((None, last))
    }
}

fn without_witness(outcome: &Outcome) -> Outcome {
    Outcome { trace: outcome.trace.clone().filter(|_| outcome.verdict != Verdict::Holds), ..outcome.clone() }
}

/// One outcome that holds if all do. It takes after the worst, and names each that does not hold.
fn together<'o>(name: &str, outcomes: impl Iterator<Item = &'o Outcome> + Clone) -> Outcome {
    let badness = |outcome: &&Outcome| {
        let has_counterexample = outcome.verdict != Verdict::Holds && outcome.trace.is_some();
        (
            has_counterexample,
            matches!(outcome.verdict, Verdict::Unknown | Verdict::Unsupported),
            outcome.verdict != Verdict::Holds,
            outcome.states,
        )
    };
    let failing = outcomes.clone().filter(|outcome| outcome.verdict == Verdict::Violated);
    let notes = failing
        .map(|outcome| format!("{}: {}", if outcome.trace.is_some() { "broken" } else { "missing" }, outcome.property))
        .collect();
    Outcome {
        property: name.to_owned(),
        notes,
        ..outcomes
            .max_by_key(badness)
            .map_or_else(|| Outcome { verdict: Verdict::Holds, ..Outcome::default() }, without_witness)
    }
}

fn assumptions(
    kernel: &Kernel,
    size @ Size([tasks, events, resources, nesting]): Size,
    features: &[&Feature],
) -> Vec<String> {
    let features: Vec<&str> = features.iter().map(|feature| feature.name).collect();
    vec![
        format!("Kernel: {}; features: {}.", kernel.name, features.join(", ")),
        format!(
            "Configuration {size}: abstract tasks beside the idle one: {}; events: {events}; resources: {resources}; nesting: {nesting}.",
            tasks - 1
        ),
        format!(
            "The kernel takes {} to {}, a task's code {} to {}, and a timeout is 0 or {TIMEOUT}.",
            KERNEL_TIME.least, KERNEL_TIME.most, RUN_TIME.least, RUN_TIME.most
        ),
    ]
}
