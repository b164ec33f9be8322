//! `--coverage`: the parts of a model that no run meets, as one more result.

use std::collections::{BTreeMap, HashSet};

use engine::Control;
use outcome::{Finding, Outcome, Place, Verdict};
use syntax::Sources;
use timed::{Coverage, Move, Network};
use uppaal::{Loaded, ProbeKind};

fn finding(id: String, place: &Option<Place>) -> Finding {
    Finding::new(id.clone(), id, place.clone())
}

/// Holds if there is nothing to list.
pub fn outcome(loaded: &Loaded, sources: &Sources, options: timed::Options, control: &Control) -> Outcome {
    let (network, start) = (&loaded.network, control.elapsed());
    let outcome =
        Outcome { property: "coverage".into(), assumptions: network.assumptions.clone(), ..Outcome::default() };
    if loaded.obstacle.is_some() {
        return Outcome { verdict: Verdict::Unsupported, reason: loaded.obstacle.clone(), ..outcome };
    }
    let conditions: Vec<_> = loaded.probes.iter().map(|probe| probe.condition.clone()).collect();
    let coverage = match timed::coverage(network, &conditions, options, control) {
        Ok(coverage) => coverage,
        Err(reason) => return Outcome { reason: Some(reason), ..outcome },
    };
    let mut findings = unreached_and_untaken(network, &coverage);
    findings.extend(coverage.unmet.iter().map(|&index| {
        let probe = &loaded.probes[index];
        let what = if probe.kind == ProbeKind::Disjunct { "disjunct never true" } else { "premise never holds" };
        let text = uppaal::plain_text(sources, probe.span);
        let context = if probe.context.is_empty() { "in a query" } else { &probe.context };
        finding(format!("{what}: `{text}`, {context}"), &Some(crate::kinds::place(sources, probe.span)))
    }));
    Finding::make_distinct(&mut findings);
    let verdict = if findings.is_empty() { Verdict::Holds } else { Verdict::Violated };
    Outcome {
        verdict,
        findings,
        states: coverage.states,
        seconds: (control.elapsed() - start).as_secs_f64(),
        ..outcome
    }
}

/// An edge counts as taken if it is for any value of its `select`.
fn unreached_and_untaken(network: &Network, coverage: &Coverage) -> Vec<Finding> {
    let unreached = coverage.unreached.iter().map(|&(process, location)| {
        let (process, location) = (&network.processes[process], &network.processes[process].locations[location]);
        finding(format!("location never reached: {}.{}", process.name, location.name), &location.place)
    });
    let mut findings: Vec<_> = unreached.collect();
    let untaken: HashSet<_> = coverage.untaken.iter().collect();
    for (index, process) in (0..).zip(&network.processes) {
        let mut written = BTreeMap::new();
        for (number, edge) in (0..).zip(&process.edges) {
            written.entry(edge.origin.index).or_insert((edge, true)).1 &=
                untaken.contains(&Move { process: index, edge: number });
        }
        findings.extend(written.into_values().filter(|(_, is_untaken)| *is_untaken).map(|(edge, _)| {
            let [from, to] = [edge.source, edge.target].map(|end| &process.locations[end].name);
            finding(format!("edge never taken: {}: {from} -> {to}", process.name), &edge.origin.place)
        }));
    }
    findings
}
