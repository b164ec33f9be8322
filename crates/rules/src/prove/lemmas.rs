//! Guesses facts about each kind of node, and keeps the largest set of them that is inductive.

use std::collections::{BTreeMap, BTreeSet};

use ir::{BinaryOp, Expr, VariableId};
use solve::sat::{Bit, Encoder, Valuation, Word};
use syntax::{Quantifier, Span};

use super::{Answer, Prover, now};
use crate::findings::Check;
use crate::lower::{Place, Scope, Space, load, reads};
use crate::spec::Role;
use crate::system::Index;
use crate::tree::NodeId;

/// Pairs of Booleans are guessed among this many per node.
const MOST_PAIRED: usize = 16;

/// Two guesses per integer property: that it follows what its children count it up for, and what they count it down
/// for. A guess that cannot be spelt out is `false`.
pub fn guess_counts(space: &mut Space, node: NodeId) -> Vec<Expr> {
    let counters: Vec<_> = space.variables(node).filter(|&variable| !space.slot(variable).is_boolean).collect();
    let guesses = counters.into_iter().flat_map(|counter| [(counter, 1), (counter, -1)]);
    guesses.map(|(counter, step)| guess_count(space, node, counter, step).unwrap_or(Expr::FALSE)).collect()
}

fn guess_count(space: &mut Space, node: NodeId, counter: VariableId, step: i64) -> syntax::Result<Expr> {
    let spec = space.spec.clone();
    // Per sign, and per rule of a child that counts with it: the condition that each child adds one under.
    let mut sums = BTreeMap::<_, BTreeMap<_, _>>::new();
    for child in space.below(node) {
        let rules = spec.kinds[space.tree.nodes[child].kind].members.rules.iter().map(|&rule| &spec.rules[rule]);
        let counts = |write: &syntax::Expr| matches!(write.kind, syntax::ExprKind::Step { by, .. } if by == step);
        let mut terms = Vec::new();
        for rule in rules.filter(|rule| rule.body.iter().any(counts)) {
            let writes = space.writes(&rule.body, child)?;
            // An `on` rule counts while its head holds. A `when` rule counts while what it sets alongside stays so.
            let is_counted = match writes.iter().find(|write| write.value.as_constant().is_some()) {
                _ if !writes.iter().any(|write| write.target == counter && write.step == step) => continue,
                _ if rule.is_trigger => Expr::truth(space.lower(&rule.head, &Scope::of(child))?),
                Some(mark) => Expr::binary(BinaryOp::Equal, load(mark.target), mark.value.clone()),
                None => continue,
            };
            let at_start = is_counted.rewrite(&mut |inner| match inner {
                Expr::Load(variable, _) if space.slot(variable).role != Role::Fixed => {
                    Expr::Constant(space.program.variable(variable).initial[0])
                }
                other => other,
            });
            terms.push((is_counted, at_start));
        }
        for (number, (is_counted, at_start)) in terms.into_iter().enumerate() {
            // A pair of rules that count up and down then gives the same guess twice, which costs no more than once.
            let signed = match at_start.as_constant() {
                Some(0) => vec![(step, is_counted)],
                Some(_) => vec![(-step, Expr::not(is_counted))],
                None => vec![
                    (step, Expr::and(is_counted.clone(), Expr::not(at_start.clone()))),
                    (-step, Expr::and(Expr::not(is_counted), at_start)),
                ],
            };
            signed.into_iter().for_each(|(sign, term)| _ = sums.entry((sign, number)).or_default().insert(child, term));
        }
    }
    let (mut total, children) = (Expr::Constant(space.program.variable(counter).initial[0]), space.below(node));
    for ((sign, _), mut terms) in sums {
        let terms = children.iter().map(|&child| (Place::Node(child), terms.remove(&child).unwrap_or(Expr::FALSE)));
        let sum = space.quantify(Quantifier::Sum, terms.collect(), Span::default())?;
        total = Expr::binary(if sign > 0 { BinaryOp::Add } else { BinaryOp::Subtract }, total, sum);
    }
    Ok(Expr::binary(BinaryOp::Equal, load(counter), total))
}

impl Prover<'_> {
    /// The guesses about a node that still stand, with numbers that are the same for all nodes of its kind.
    fn lemmas(&self, node: NodeId) -> Vec<(usize, Expr)> {
        let (system, space) = (self.system, &self.system.space);
        let mut guesses = system.counts[node].clone();
        guesses
            .extend(space.variables(node).map(|variable| system.fits(variable, &load(variable)).unwrap_or(Expr::TRUE)));
        let first = system.claims.partition_point(|claim| claim.check != Check::Query && claim.node < node);
        let own = system.claims[first..].iter().take_while(|claim| claim.check != Check::Query && claim.node == node);
        guesses.extend(own.map(|claim| claim.holds.clone()));
        let booleans = space.variables(node).filter(|&variable| space.slot(variable).is_boolean).take(MOST_PAIRED);
        let literals: Vec<_> = booleans.flat_map(|variable| [load(variable), Expr::not(load(variable))]).collect();
        let pairs = (0..literals.len()).flat_map(|a| (0..=a).filter(move |b| a ^ b != 1).map(move |b| (a, b)));
        let refuted = self.refuted.get(&space.tree.nodes[node].kind);
        let stands = |number: &usize| refuted.is_none_or(|refuted| !refuted.contains(number));
        let clauses = (guesses.len()..).zip(pairs).filter(|(number, _)| stands(number));
        let clauses = clauses.map(|(number, (a, b))| (number, Expr::or(literals[a].clone(), literals[b].clone())));
        guesses.into_iter().enumerate().filter(|(number, _)| stands(number)).chain(clauses).collect()
    }

    pub(super) fn lemmas_hold(&self, encoder: &mut Encoder, node: NodeId) -> Bit {
        let lemmas: Vec<_> = self.lemmas(node).iter().map(|(_, lemma)| now(encoder, lemma)).collect();
        encoder.all(lemmas)
    }

    pub(super) fn find_lemmas(&mut self) -> Answer<()> {
        let (system, space) = (self.system, &self.system.space);
        for node in self.places() {
            let mut encoder = Encoder::new(&space.program, self.should_stop);
            let mut start = self.start(&mut encoder, node);
            self.weed(&mut encoder, &mut start, &[node])?;
        }
        let count_readers = Index::new(space.slots.len(), system.counts.iter().map(reads));
        let steps = self.steps().into_iter().map(|step| {
            let targets = self.targets(&step);
            let claims =
                system.claim_readers.of(targets.iter().copied()).into_iter().map(|claim| system.claims[claim].node);
            let mut nodes: BTreeSet<_> = count_readers.of(targets.iter().copied()).into_iter().chain(claims).collect();
            nodes.extend(self.owners(targets));
            nodes.retain(|&node| !space.tree.nodes[node].is_stand_in);
            (self.distinct(self.node_of(&step), nodes.into_iter().collect(), |&node| (node, ())), step)
        });
        let steps: Vec<_> = steps.collect();
        // Each step is looked at again until a whole round has refuted nothing.
        let mut unchanged = 0;
        for (affected, step) in steps.iter().cycle() {
            let (mut encoder, mut after, execution) = self.take(step, affected.iter().copied());
            encoder.assume(!execution.faults);
            unchanged = if self.weed(&mut encoder, &mut after, affected)? { 0 } else { unchanged + 1 };
            if unchanged == steps.len() {
                break;
            }
        }
        Ok(())
    }

    /// The first state, as far as the lemmas of a node read it.
    fn start(&self, encoder: &mut Encoder, node: NodeId) -> Valuation {
        let (space, mut start) = (&self.system.space, Valuation::default());
        let tallies: Vec<_> = space
            .tallies
            .iter()
            .filter(|((stand_in, _), _)| space.tree.nodes[*stand_in].parent == Some(node))
            .collect();
        let lemmas = self.lemmas(node);
        for variable in
            reads(lemmas.iter().map(|(_, lemma)| lemma).chain(tallies.iter().map(|((_, condition), _)| condition)))
        {
            if space.slot(variable).role != Role::Fixed {
                start.set(variable, 0, Word::constant(space.program.variable(variable).initial[0]));
            }
        }
        for ((stand_in, condition), tally) in tallies {
            let count = match encoder.test(condition, &mut start) {
                Bit::TRUE => space.multiplicities[*stand_in].clone(),
                Bit::FALSE => Expr::FALSE,
                _ => continue,
            };
            let is_right = encoder.test(&Expr::binary(BinaryOp::Equal, tally.clone(), count), &mut start);
            encoder.assume(is_right);
        }
        start
    }

    /// Drops the guesses about these nodes that can be false in `state`. Returns whether there were any.
    fn weed(&mut self, encoder: &mut Encoder, state: &mut Valuation, nodes: &[NodeId]) -> Answer {
        let mut goals = Vec::new();
        for &node in nodes {
            let kind = self.system.space.tree.nodes[node].kind;
            goals.extend(
                self.lemmas(node).into_iter().map(|(number, lemma)| (kind, number, encoder.test(&lemma, state))),
            );
        }
        let count = goals.len();
        loop {
            let all_hold = encoder.all(goals.iter().map(|goal| goal.2));
            if !encoder.can_hold(&[!all_hold])? {
                return Ok(goals.len() < count);
            }
            for (kind, number, _) in goals.extract_if(.., |goal| !encoder.value(goal.2)) {
                self.refuted.entry(kind).or_default().insert(number);
            }
        }
    }
}
