//! Every distinct fault behind a violated check: which invariants, rules and properties are to blame.

use std::collections::BTreeSet;
use std::time::Duration;

use engine::Control;
use ir::VariableId;
use outcome::{Finding, Place};
use syntax::{Sources, Span};

use crate::bounded::Bounded;
use crate::decide::{Knowledge, is_searchable, is_small, places};
use crate::exhaustive::Exhaustive;
use crate::findings::{Check, Checks, Usage};
use crate::prove::Prover;
use crate::replay::quote;
use crate::system::{Instance, System};
use crate::tree::NodeId;
use crate::{Method, Options};

/// A part of a node type, whichever node it shows at. Each comes with the index of the type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A rule or an invariant.
    Text(usize, Span),
    /// A shared property has no type.
    Property(Option<usize>, String),
}

/// A check, and the parts that break it together.
pub type Culprit = (Check, Vec<Part>);

impl System {
    pub fn text_part(&self, node: NodeId, span: Span) -> Part {
        Part::Text(self.space.tree.nodes[node].kind, span)
    }

    pub fn rule_part(&self, instance: &Instance) -> Part {
        self.text_part(instance.node, self.space.spec.rules[instance.rule].span)
    }

    pub fn conflict_parts(&self, rules: [usize; 2]) -> Vec<Part> {
        let parts: BTreeSet<_> = rules.iter().map(|&rule| self.rule_part(&self.rules[rule])).collect();
        parts.into_iter().collect()
    }

    pub fn property_part(&self, variable: VariableId) -> Part {
        let kind = self.space.slot(variable).node.map(|node| self.space.tree.nodes[node].kind);
        Part::Property(kind, self.space.program.variable(variable).name.clone())
    }
}

/// Goes on past the first violation of each of the `asked` checks.
pub fn list_all(
    system: &mut System,
    knowledge: &mut Knowledge,
    asked: Checks,
    options: Options,
    control: &Control,
    spent: Duration,
) {
    let wanted: Checks = asked.iter().filter(|check| knowledge.broken.contains_key(check)).collect();
    if wanted.is_empty() {
        return;
    }
    let usage = Usage::listing(system.space.spec.rules.len(), std::mem::take(&mut knowledge.culprits));
    knowledge.listed = control.briefly(spent, || {
        let proved = if is_small(system, options) {
            Checks::default()
        } else {
            hunt_and_prove(system, &usage, wanted, options, control)
        };
        let open = Checks(wanted.0 & !proved.0);
        if open.is_empty() || options.method == Method::Induction || !is_searchable(system, options) {
            return proved;
        }
        let searched =
            Exhaustive { system, control, usage: &usage, wanted: open, simultaneous: options.simultaneous }.run();
        if searched.limit.is_none() { wanted } else { proved }
    });
    knowledge.culprits = usage.culprits();
}

/// Returns the checks that are proved to hold, apart from their culprits.
fn hunt_and_prove(system: &mut System, usage: &Usage, wanted: Checks, options: Options, control: &Control) -> Checks {
    let (claims, places) = (system.claims.clone(), places(system));
    let (mut proved, mut hints) = (Checks::default(), Vec::new());
    loop {
        let known = usage.culprits();
        let others = claims
            .iter()
            .filter(|claim| !known.contains(&(claim.check, vec![system.text_part(claim.node, claim.span)])));
        system.set_claims(others.cloned().collect());
        system.excused.clone_from(&known);
        let open = |proved: Checks| wanted.iter().filter(|&check| !proved.has(check)).collect::<Checks>();
        let provable = open(proved)
            .iter()
            .filter(|check| matches!(check, Check::Invariants | Check::Complements | Check::NoConflict));
        let provable: Checks = provable.collect();
        let should_stop = || control.poll().is_err();
        if !provable.is_empty()
            && let Some(mut prover) = Prover::new(system, options.simultaneous, &should_stop)
        {
            proved.0 |= prover.prove(provable).0;
            hints = prover.hints;
        }
        if !open(proved).is_empty() {
            Bounded::new(system, control, usage, open(proved), options.simultaneous).run(&hints, &places);
        }
        if usage.culprits().len() == known.len() || should_stop() {
            break;
        }
    }
    system.set_claims(claims);
    system.excused.clear();
    proved
}

pub fn finding(system: &System, sources: &Sources, parts: &[Part], predicate: &str) -> Finding {
    let kind = |kind: usize| &system.space.spec.kinds[kind].name.text;
    let names = parts.iter().map(|part| match part {
        Part::Text(of, span) => {
            (format!("{}: {}", kind(*of), quote(sources, *span)), format!("`{}`", quote(sources, *span)))
        }
        Part::Property(of, name) => {
            let name = of.map_or(name.clone(), |of| format!("{}.{name}", kind(of)));
            (name.clone(), name)
        }
    });
    let mut names: Vec<_> = names.collect();
    names.sort();
    let (ids, texts): (Vec<_>, Vec<_>) = names.into_iter().unzip();
    let span = parts.iter().find_map(|part| match part {
        Part::Text(_, span) => Some(*span),
        Part::Property(of, name) => {
            let spec = &system.space.spec;
            let properties = of.map_or(&spec.shared, |of| &spec.kinds[of].properties);
            properties.iter().find(|property| property.name.text == *name).map(|property| property.name.span)
        }
    });
    let place = span.map(|span| Place { file: sources.get(span.source).name.clone(), line: sources.line(span) as u32 });
    Finding::new(ids.join(" and "), format!("{} {predicate}.", texts.join(" and ")), place)
}

pub fn findings(system: &System, sources: &Sources, knowledge: &Knowledge, check: Check) -> Vec<Finding> {
    let predicate = match check {
        Check::Invariants => "can be false when propagation has settled",
        Check::Complements => "are not complements",
        Check::InRange => "can leave its range",
        Check::Terminates => "can fire for ever",
        Check::Confluent => "can depend on the order of firing",
        Check::NoConflict => "can give one property different values at once",
        Check::NoRedundantRule | Check::Query | Check::Defined => return Vec::new(),
    };
    let own = knowledge.culprits.iter().filter(|(broken, _)| *broken == check);
    let mut findings: Vec<_> = own.map(|(_, parts)| finding(system, sources, parts, predicate)).collect();
    Finding::make_distinct(&mut findings);
    if !knowledge.listed.has(check) {
        findings.push(Finding::unlisted("others could not be ruled out; try --all-findings, or a smaller tree"));
    }
    findings
}
