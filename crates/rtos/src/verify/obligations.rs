//! What verifying one configuration has to show: requirements to prove, and things to reach.

use std::collections::BTreeMap;

use ir::Expr;
use syntax::{Diagnostics, Sources};
use timed::{Condition, Move, Network, Query};
use uppaal::ProbeKind;

use super::features::{RUN_TIME, TIMEOUT};
use crate::kernel::Kernel;
use crate::model::{self, configuration::Configuration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Requirement,
    /// A corner case, or a bad composition.
    Scenario,
    Edge,
    GuardComponent,
}

pub struct Obligations {
    pub network: Network,
    /// The text of each property names it, the same way in every configuration.
    pub all: Vec<(Kind, timed::Property)>,
}

/// Whether the configuration's constants rule it out.
fn is_impossible(condition: &Condition) -> bool {
    match condition {
        Condition::Data(value) => *value == Expr::Constant(0),
        Condition::All(members) => members.iter().any(is_impossible),
        Condition::Any(members) => members.iter().all(is_impossible),
        _ => false,
    }
}

impl Obligations {
    pub fn new(sources: &mut Sources, kernel: &Kernel, configuration: &Configuration) -> Result<Self, Diagnostics> {
        let end_of_job = if configuration.syscalls.iter().any(|name| name == "wait_release") {
            "CALL_WAIT_RELEASE"
        } else {
            "NO_CALL"
        };
        let constants = format!(
            "const int ABSTRACT_BEST = {}, ABSTRACT_WORST = {}, ABSTRACT_TIMEOUT = {TIMEOUT}, END_OF_JOB = {end_of_job};\n",
            RUN_TIME.least, RUN_TIME.most
        );
        let mut parts = model::parts(sources, kernel, configuration, constants);
        parts.push(kernel.abstract_task());
        let (names, spans): (Vec<_>, Vec<_>) = kernel
            .query_files(&configuration.syscalls)
            .into_iter()
            .flat_map(|file| model::named_lines(sources, file))
            .unzip();
        let uppaal::Loaded { network, properties, probes, .. } = model::load(sources, &parts, spans, true)?;

        let in_range = ("nothing leaves its range".to_owned(), Query::Invariantly(Condition::default()));
        let written =
            [in_range].into_iter().chain(names.into_iter().zip(properties.into_iter().map(|property| property.query)));
        let mut all: Vec<(Kind, String, Query)> = written
            .map(|(name, query)| {
                (
                    if matches!(query, Query::Possibly(_) | Query::SomeRun(_)) {
                        Kind::Scenario
                    } else {
                        Kind::Requirement
                    },
                    name,
                    query,
                )
            })
            .collect();
        all.extend(
            edges(&network)
                .into_iter()
                .map(|(name, moves)| (Kind::Edge, name, Query::Possibly(Condition::Enabled(moves)))),
        );
        let mut components: BTreeMap<String, Vec<Condition>> = BTreeMap::new();
        for probe in probes.into_iter().filter(|probe| probe.kind == ProbeKind::Disjunct && !probe.context.is_empty()) {
            let name = format!("`{}` ({})", uppaal::plain_text(sources, probe.span), sources.position(probe.span));
            components.entry(name).or_default().push(probe.condition);
        }
        all.extend(
            components
                .into_iter()
                .map(|(name, instances)| (Kind::GuardComponent, name, Query::Possibly(Condition::Any(instances)))),
        );
        all.retain(|(.., query)| !matches!(query, Query::Possibly(condition) if is_impossible(condition)));
        all.sort_by_key(|&(kind, ..)| kind as u8);
        Ok(Self {
            network,
            all: all.into_iter().map(|(kind, text, query)| (kind, timed::Property { text, query })).collect(),
        })
    }
}

/// Each edge as it is written, with its instances.
fn edges(network: &Network) -> BTreeMap<String, Vec<Move>> {
    let mut edges: BTreeMap<String, Vec<Move>> = BTreeMap::new();
    for (index, process) in (0..).zip(&network.processes) {
        for (number, edge) in (0..).zip(&process.edges).filter(|(_, edge)| !is_impossible(&edge.guard)) {
            let [from, to] = [edge.source, edge.target].map(|end| &process.locations[end].name);
            let place =
                edge.origin.place.as_ref().map(|place| format!("{}:{}", place.file, place.line)).unwrap_or_default();
            edges.entry(format!("{from} -> {to} ({place})")).or_default().push(Move { process: index, edge: number });
        }
    }
    edges
}
