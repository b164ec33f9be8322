//! `--coverage`: the parts of a model that no run meets, as one more result.

use std::collections::{BTreeMap, HashSet};

use engine::Control;
use outcome::{Outcome, Place, Verdict};
use syntax::Sources;
use timed::{Coverage, Move, Network};
use uppaal::{Loaded, ProbeKind};

fn at(place: &Option<Place>) -> String {
    place.as_ref().map(|place| format!(" ({}:{})", place.file, place.line)).unwrap_or_default()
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
    let mut notes = unreached_and_untaken(network, &coverage);
    notes.extend(coverage.unmet.iter().map(|&index| {
        let probe = &loaded.probes[index];
        let what = if probe.kind == ProbeKind::Disjunct { "disjunct never true" } else { "premise never holds" };
        let text = uppaal::plain_text(sources, probe.span);
        let context = if probe.context.is_empty() { "in a query" } else { &probe.context };
        format!("{what}: `{text}`, {context} ({})", sources.position(probe.span))
    }));
    let verdict = if notes.is_empty() { Verdict::Holds } else { Verdict::Violated };
    Outcome { verdict, notes, states: coverage.states, seconds: (control.elapsed() - start).as_secs_f64(), ..outcome }
}

/// An edge counts as taken if it is for any value of its `select`.
fn unreached_and_untaken(network: &Network, coverage: &Coverage) -> Vec<String> {
    let unreached = coverage.unreached.iter().map(|&(process, location)| {
        let (process, location) = (&network.processes[process], &network.processes[process].locations[location]);
        format!("location never reached: {}.{}{}", process.name, location.name, at(&location.place))
    });
    let mut notes: Vec<_> = unreached.collect();
    let untaken: HashSet<_> = coverage.untaken.iter().collect();
    for (index, process) in (0..).zip(&network.processes) {
        let mut written = BTreeMap::new();
        for (number, edge) in (0..).zip(&process.edges) {
            written.entry(edge.origin.index).or_insert((edge, true)).1 &=
                untaken.contains(&Move { process: index, edge: number });
        }
        notes.extend(written.into_values().filter(|(_, is_untaken)| *is_untaken).map(|(edge, _)| {
            let [from, to] = [edge.source, edge.target].map(|end| &process.locations[end].name);
            format!("edge never taken: {}: {from} -> {to}{}", process.name, at(&edge.origin.place))
        }));
    }
    notes
}
