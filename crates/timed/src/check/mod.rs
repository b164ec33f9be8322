//! From queries to verdicts.

pub mod coverage;
mod extremes;
mod hull;
mod liveness;
mod measurement;
mod safety;
pub mod survey;

use crate::compile::{Compiled, Purpose, Question};
use crate::replay::Witness;
use crate::space::{Precision, Space};
use crate::{Answer, Condition, Extreme, Measure, Network, Options, Property, Quantity, Query, TraceKind};
use engine::{Control, Counts, Limit};
use extremes::Measured;
use outcome::{Outcome, Verdict};
use std::cell::OnceCell;
use std::time::Duration;

/// What a search for some kind of run came to.
#[derive(Clone, Debug)]
enum Found {
    /// A proof that there is none.
    Nothing,
    NothingInHulls,
    Run(Witness),
    Measured(Measured),
    /// Only runs that could not be replayed.
    Spurious,
    Unknown(String),
    Unsupported(String),
}

impl From<Limit> for Found {
    fn from(limit: Limit) -> Self {
        Self::Unknown(limit.to_string())
    }
}

#[derive(Clone, Debug)]
struct Finding {
    found: Found,
    counts: Counts,
    time: Duration,
}

impl From<Found> for Finding {
    fn from(found: Found) -> Self {
        Self { found, counts: Counts::default(), time: Duration::ZERO }
    }
}

struct Checker<'a> {
    network: &'a Network,
    options: Options,
    control: &'a Control,
    largest_constant: OnceCell<i64>,
}

/// Answers each property, in order. All `E<>` and `A[]` queries share one search, which comes first.
pub fn check(network: &Network, properties: &[Property], options: Options, control: &Control) -> Vec<Answer> {
    let checker = Checker::new(network, options, control);
    if let Some(reason) = refusal(network) {
        let refuse = |property| checker.answer(property, Found::Unsupported(reason.clone()).into(), true);
        return properties.iter().map(refuse).collect();
    }
    let mut goals = Vec::new();
    properties.iter().for_each(|property| collect_goals(&property.query, &mut goals));
    let findings = if goals.is_empty() { Vec::new() } else { checker.reach(&goals) };
    let mut reached = goals.into_iter().zip(findings);
    properties.iter().map(|property| checker.solve(property, &mut reached)).collect()
}

fn refusal(network: &Network) -> Option<String> {
    let is_urgent = |edge| network.channels[network.channels_of(edge)].iter().any(|channel| channel.urgent);
    let edge = network.edges().find(|&edge| edge.guard.has_clocks() && is_urgent(edge))?;
    Some(format!(
        "the guard `{}` tests a clock on an urgent channel, where that has no agreed meaning",
        edge.origin.guard
    ))
}

fn collect_goals(query: &Query, goals: &mut Vec<Condition>) {
    match query {
        Query::Possibly(goal) => goals.push(goal.clone()),
        Query::Invariantly(invariant) => goals.push(!invariant.clone()),
        Query::ForAll(members) | Query::Exists(members) => {
            members.iter().for_each(|member| collect_goals(&member.query, goals))
        }
        _ => {}
    }
}

impl<'a> Checker<'a> {
    fn new(network: &'a Network, options: Options, control: &'a Control) -> Self {
        Self { network, options, control, largest_constant: OnceCell::new() }
    }

    fn compile(&self, question: &Question) -> Compiled<'a> {
        Compiled::new(self.network, question, Purpose::Search { reductions: !self.options.no_reductions })
    }

    fn largest_constant(&self) -> i64 {
        *self.largest_constant.get_or_init(|| {
            let question = Question::default();
            Space::new(&self.compile(&question), &question, Precision::Coarse).largest.max(1)
        })
    }

    fn why_spurious(&self) -> String {
        let cause = if self.network.has_stopwatches() {
            "zones over-approximate stopwatches"
        } else {
            "zones over-approximate how this model combines clocks"
        };
        format!(
            "{cause}, no run found in them has real delays, and exact polyhedra did not finish; try a smaller model, or one with fewer such clocks"
        )
    }

    /// `reached` has the findings for the goals that [`collect_goals`] listed, from this property's on.
    fn solve(&self, property: &Property, reached: &mut dyn Iterator<Item = (Condition, Finding)>) -> Answer {
        let (finding, run_means_holds) = match &property.query {
            query @ (Query::Possibly(_) | Query::Invariantly(_)) => {
                let (goal, finding) = reached.next().expect("each goal has a finding");
                (self.hasten(&goal, finding), matches!(query, Query::Possibly(_)))
            }
            Query::AllRuns(formula) => (self.find_run(&!formula.clone()), false),
            Query::SomeRun(formula) => (self.find_run(formula), true),
            Query::Cycle(conditions) => (self.find_cycle(conditions), true),
            Query::Extremes { kind, filter, measures } => (self.measure(*kind, filter, measures), true),
            Query::ForAll(members) => return self.quantify(property, members, Verdict::Violated, reached),
            Query::Exists(members) => return self.quantify(property, members, Verdict::Holds, reached),
            Query::Unsupported(reason) => (Found::Unsupported(reason.clone()).into(), true),
        };
        self.answer(property, finding, run_means_holds)
    }

    /// Replaces a run to the goal by a fastest one, if that was asked for.
    fn hasten(&self, goal: &Condition, mut finding: Finding) -> Finding {
        if self.options.trace == TraceKind::Fastest
            && matches!(&finding.found, Found::Run(witness) if !witness.is_error)
        {
            let time = Measure { name: "time".into(), quantity: Quantity::Clock(self.network.clocks.len()) };
            if let Found::Measured(Measured { witness: Some(witness), .. }) =
                self.measure(Extreme::Inf, goal, &[time]).found
            {
                finding.found = Found::Run(witness);
            }
        }
        finding
    }

    /// The first member with the `decisive` verdict settles the whole.
    fn quantify(
        &self,
        property: &Property,
        members: &[Property],
        decisive: Verdict,
        reached: &mut dyn Iterator<Item = (Condition, Finding)>,
    ) -> Answer {
        let weight = |verdict| match verdict {
            Verdict::Error => 2,
            Verdict::Unknown | Verdict::Unsupported => 1,
            _ if verdict == decisive => 2,
            _ => 0,
        };
        let mut whole = self.answer(property, Found::Nothing.into(), decisive == Verdict::Holds);
        let mut seconds = 0.0;
        for member in members {
            if weight(whole.outcome.verdict) == 2 {
                let mut skipped = Vec::new();
                collect_goals(&member.query, &mut skipped);
                reached.take(skipped.len()).for_each(drop);
                continue;
            }
            let mut answer = self.solve(member, reached);
            let is_shared = matches!(member.query, Query::Possibly(_) | Query::Invariantly(_));
            seconds = if is_shared { answer.outcome.seconds.max(seconds) } else { seconds + answer.outcome.seconds };
            if weight(answer.outcome.verdict) > weight(whole.outcome.verdict)
                || whole.outcome.states == 0 && weight(whole.outcome.verdict) == 0
            {
                if answer.run.is_some() || answer.outcome.reason.is_some() || answer.outcome.verdict == decisive {
                    answer.outcome.notes.push(format!("This is for {}.", member.text));
                }
                whole = answer;
            }
        }
        Answer { outcome: Outcome { property: property.text.clone(), seconds, ..whole.outcome }, ..whole }
    }

    fn answer(&self, property: &Property, Finding { found, counts, time }: Finding, run_means_holds: bool) -> Answer {
        let mut outcome = Outcome {
            property: property.text.clone(),
            states: counts.states,
            discrete_states: counts.discrete_states,
            seconds: time.as_secs_f64(),
            assumptions: self.network.assumptions.clone(),
            ..Outcome::default()
        };
        let decide = |holds| if holds { Verdict::Holds } else { Verdict::Violated };
        let mut witness = None;
        (outcome.verdict, outcome.reason) = match found {
            Found::Nothing => {
                outcome.notes.extend(
                    (counts.discrete_states == 0
                        && self.network.ranges_disable
                        && matches!(property.query, Query::Possibly(_) | Query::Invariantly(_) | Query::Cycle(_)))
                    .then(|| "No state is reachable: the initial ones break an invariant.".into()),
                );
                (decide(!run_means_holds), None)
            }
            Found::NothingInHulls => {
                outcome.notes.push(hull::NOTE.into());
                (decide(!run_means_holds), None)
            }
            Found::Run(run) if run.is_error => (Verdict::Error, witness.insert(run).ending.take()),
            Found::Run(run) => {
                witness = Some(run);
                (decide(run_means_holds), None)
            }
            Found::Measured(measured) => {
                if measured.is_exact && self.network.has_stopwatches() {
                    outcome.notes.push("A replayed run meets each proved bound, so the bounds are exact.".into());
                }
                (outcome.values, witness) = (measured.values, measured.witness);
                (Verdict::Holds, None)
            }
            Found::Spurious => (Verdict::Unknown, Some(self.why_spurious())),
            Found::Unknown(reason) => (Verdict::Unknown, Some(reason)),
            Found::Unsupported(reason) => (Verdict::Unsupported, Some(reason)),
        };
        if self.options.ignore_zeno && matches!(property.query, Query::AllRuns(_) | Query::SomeRun(_) | Query::Cycle(_))
        {
            outcome.assumptions.push("Only runs on which time diverges count.".into());
        }
        outcome.trace = witness.as_ref().map(|witness| self.network.describe_run(&witness.run, witness.ending.clone()));
        Answer { outcome, run: witness.map(|witness| witness.run) }
    }
}
