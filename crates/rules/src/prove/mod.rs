//! Proofs by induction. Each question to the SAT solver is about one step and the few nodes around it, and is asked
//! once for all the nodes that are alike.

mod confluence;
mod lemmas;
mod shape;
mod termination;

use std::collections::{BTreeSet, HashMap, HashSet};

use ir::{Expr, VariableId};
pub use lemmas::guess_counts;
use solve::sat::{Bit, Encoder, Execution, Undecided, Valuation};

use crate::findings::{Check, Checks, Need, Settings};
use crate::lower::{load, reads};
use crate::spec::Role;
use crate::system::{Claim, System, event};
use crate::tree::NodeId;

const MOST_HINTS: usize = 16;
/// How much of the tree around a failed step is filled in, to make a hint of it.
const MOST_NODES_IN_HINT: usize = 300;

type Answer<T = bool> = Result<T, Undecided>;

pub struct Prover<'a> {
    system: &'a System,
    should_stop: &'a dyn Fn() -> bool,
    simultaneous: bool,
    /// Per node, the one that stands for it.
    representatives: Vec<NodeId>,
    /// Per kind of node, the guesses that have failed. The others hold in every reachable state.
    refuted: HashMap<usize, HashSet<usize>>,
    /// Inputs and fixed values under which a proof failed. The states need not be reachable.
    pub hints: Vec<Settings>,
}

/// A step, at the node that it belongs to. The root stands in for the shared inputs.
enum Step {
    Fire(usize),
    Change(NodeId, Vec<VariableId>),
}

impl<'a> Prover<'a> {
    /// Finds the lemmas. `None` if this method does not apply, or the solver gives up.
    pub fn new(system: &'a System, simultaneous: bool, should_stop: &'a dyn Fn() -> bool) -> Option<Prover<'a>> {
        let space = &system.space;
        if space.may_divide_by_zero
            || simultaneous && !shape::changes_commute(system)
            || space.tree.is_schema && !shape::flows_upward(system)
        {
            return None;
        }
        let representatives = representatives(system);
        let mut prover =
            Prover { system, should_stop, simultaneous, representatives, refuted: HashMap::new(), hints: Vec::new() };
        prover.find_lemmas().ok().map(|()| prover)
    }

    /// Those of the checks that can be proved.
    pub fn prove(&mut self, wanted: Checks) -> Checks {
        let mut proved = Checks::default();
        // Newman's lemma needs termination, and runs that no fault cuts short.
        let premises = [Check::InRange, Check::Terminates].into_iter().filter(|_| wanted.has(Check::Confluent));
        for check in premises.fold(wanted, Checks::with).iter() {
            let answer = match check {
                Check::Invariants | Check::Complements | Check::Query => self.claims(check),
                Check::InRange => self.no_step(|_, execution| execution.faults),
                Check::Terminates => self.terminates(),
                Check::Confluent => {
                    self.pairs_join().map(|joins| joins && proved.has(Check::InRange) && proved.has(Check::Terminates))
                }
                Check::NoConflict => self.no_conflict(),
                Check::NoRedundantRule | Check::Defined => Ok(false),
            };
            if answer == Ok(true) {
                proved = proved.with(check);
            }
        }
        proved
    }

    fn places(&self) -> Vec<NodeId> {
        self.system.space.tree.ids().filter(|&node| self.representatives[node] == node).collect()
    }

    fn rules(&self) -> Vec<usize> {
        self.places().into_iter().flat_map(|node| self.system.rules_of(node)).collect()
    }

    fn steps(&self) -> Vec<Step> {
        let space = &self.system.space;
        let is_input = |variable: &VariableId| space.slot(*variable).role == Role::Input;
        let mut steps: Vec<_> = self.rules().into_iter().map(Step::Fire).collect();
        let shared = (0..space.spec.shared.len() as u32).map(VariableId).filter(is_input);
        let roots = || self.places().into_iter().filter(|&node| space.tree.nodes[node].parent.is_none());
        steps.extend(shared.flat_map(|input| roots().map(move |root| Step::Change(root, vec![input]))));
        for node in self.places() {
            let inputs: Vec<_> = space.variables(node).filter(is_input).collect();
            let together = if self.simultaneous { inputs.len().max(1) } else { 1 };
            steps.extend(inputs.chunks(together).map(|inputs| Step::Change(node, inputs.to_vec())));
        }
        steps
    }

    /// Keeps one of each set of items that the symmetries which fix `node` swap.
    fn distinct<T, K: Eq + std::hash::Hash>(
        &self,
        node: NodeId,
        mut items: Vec<T>,
        describe: impl Fn(&T) -> (NodeId, K),
    ) -> Vec<T> {
        let mut seen = HashSet::new();
        items.retain(|item| {
            let (other, detail) = describe(item);
            seen.insert((self.representatives[other], self.system.space.tree.common_ancestor(node, other), detail))
        });
        items
    }

    fn owners(&self, variables: impl IntoIterator<Item = VariableId>) -> BTreeSet<NodeId> {
        variables.into_iter().filter_map(|variable| self.system.space.slot(variable).node).collect()
    }

    fn node_of(&self, step: &Step) -> NodeId {
        match step {
            Step::Fire(rule) => self.system.rules[*rule].node,
            Step::Change(node, _) => *node,
        }
    }

    fn targets(&self, step: &Step) -> BTreeSet<VariableId> {
        match step {
            Step::Fire(rule) => self.system.step_targets(self.system.rules[*rule].targets()),
            Step::Change(_, inputs) => self.system.step_targets(inputs.iter().copied()),
        }
    }

    /// An unknown state in which the lemmas of these nodes and of their parents hold.
    fn around(&self, nodes: impl IntoIterator<Item = NodeId>) -> Encoder<'a> {
        let mut encoder = Encoder::new(&self.system.space.program, self.should_stop);
        let nodes: BTreeSet<_> =
            nodes.into_iter().flat_map(|node| self.system.space.tree.lineage(node).take(2)).collect();
        for node in nodes {
            let lemmas = self.lemmas_hold(&mut encoder, node);
            encoder.assume(lemmas);
        }
        encoder
    }

    fn is_quiet(&self, encoder: &mut Encoder, node: NodeId) -> Bit {
        let ready: Vec<_> =
            self.system.rules_of(node).map(|rule| now(encoder, &self.system.rules[rule].may_fire)).collect();
        !encoder.any(ready)
    }

    /// Any state that allows the step, and the state after it.
    fn take(&self, step: &Step, also_around: impl IntoIterator<Item = NodeId>) -> (Encoder<'a>, Valuation, Execution) {
        let node = self.node_of(step);
        let mut encoder = self.around(self.owners(self.targets(step)).into_iter().chain([node]).chain(also_around));
        let (allowed, code, arguments) = match step {
            Step::Fire(rule) => {
                (now(&mut encoder, &self.system.rules[*rule].may_fire), self.system.firing_code(*rule), Vec::new())
            }
            Step::Change(_, inputs) => {
                let values = inputs.iter().map(|&input| encoder.fresh_word(self.system.range(input))).collect();
                let exists = now(&mut encoder, &self.system.space.multiplicities[node]);
                // Several changes at once are taken as one after another, with nothing fired in between.
                let is_settled = if self.simultaneous { Bit::TRUE } else { self.is_quiet(&mut encoder, node) };
                (encoder.and(exists, is_settled), self.system.change_code(inputs), values)
            }
        };
        encoder.assume(allowed);
        let mut after = Valuation::default();
        let execution = encoder.run(&code, &arguments, Bit::TRUE, &mut after);
        (encoder, after, execution)
    }

    /// Whether `bad` is impossible. If not, keeps a hint: a way for it to hold with the other nodes nearby at rest.
    fn excludes(&mut self, encoder: &mut Encoder, bad: Bit, busy: &[NodeId]) -> Answer {
        if !encoder.can_hold(&[bad])? {
            return Ok(true);
        }
        let space = &self.system.space;
        if space.tree.is_schema || self.hints.len() >= MOST_HINTS {
            return Ok(false);
        }
        let is_small = |&node: &NodeId| space.tree.subtree(node).nth(MOST_NODES_IN_HINT).is_none();
        let top = space.tree.lineage(busy[0]).take(2).take_while(is_small).last().unwrap_or(busy[0]);
        let mut wishes = vec![bad];
        for node in space.tree.subtree(top).take(MOST_NODES_IN_HINT).filter(|node| !busy.contains(node)) {
            wishes.extend([self.lemmas_hold(encoder, node), self.is_quiet(encoder, node)]);
        }
        if encoder.can_hold(&wishes)? || encoder.can_hold(&[bad])? {
            let chosen = encoder.witness().filter(|&(variable, ..)| space.slot(variable).role != Role::Derived);
            let mut hint: Settings = chosen.map(|(variable, _, value)| (variable, value)).collect();
            hint.sort_by_key(|&(variable, _)| space.slot(variable).node.is_some_and(|node| busy.contains(&node)));
            self.hints.push(hint);
        }
        Ok(false)
    }

    /// Whether `holds` does for all items. In the real tree it goes on after a failure, for the hints.
    fn all<T>(&mut self, items: Vec<T>, mut holds: impl FnMut(&mut Self, T) -> Answer) -> Answer {
        let mut failures = 0;
        for item in items {
            failures += usize::from(!holds(self, item)?);
            if failures >= if self.system.space.tree.is_schema { 1 } else { MOST_HINTS / 2 } {
                break;
            }
        }
        Ok(failures == 0)
    }

    fn no_step(&mut self, bad: impl Fn(&mut Encoder, &Execution) -> Bit) -> Answer {
        self.all(self.steps(), |prover, step| {
            let (mut encoder, _, execution) = prover.take(&step, []);
            let bad = bad(&mut encoder, &execution);
            prover.excludes(&mut encoder, bad, &[prover.node_of(&step)])
        })
    }

    fn claims(&mut self, check: Check) -> Answer {
        let is_wanted = |claim: &&Claim| {
            claim.check == check && (check == Check::Query || self.representatives[claim.node] == claim.node)
        };
        let claims = self.system.claims.iter().filter(is_wanted).collect();
        self.all(claims, |prover, claim| {
            let mut encoder = prover.around([claim.node]);
            let is_settled =
                if claim.only_when_settled { Bit::TRUE } else { now(&mut encoder, &load(prover.system.space.settled)) };
            let broken = !now(&mut encoder, &claim.holds);
            // The node's own rules mostly suffice, and its children may be many.
            for nodes in [[claim.node].into(), prover.owners(reads([&claim.holds]))] {
                for node in nodes {
                    let (lemmas, is_quiet) =
                        (prover.lemmas_hold(&mut encoder, node), prover.is_quiet(&mut encoder, node));
                    let rests = encoder.or(!is_settled, is_quiet);
                    [lemmas, rests].into_iter().for_each(|fact| encoder.assume(fact));
                }
                if !encoder.can_hold(&[broken])? {
                    return Ok(true);
                }
            }
            prover.excludes(&mut encoder, broken, &[claim.node])
        })
    }

    fn no_conflict(&mut self) -> Answer {
        let rules = &self.system.rules;
        let rules_agree = self.all(self.rules(), |prover, rule| {
            let conflicts = prover.system.conflicts(rule).collect();
            let describe =
                |&(other, target, _): &(usize, VariableId, Expr)| (rules[other].node, (rules[other].rule, target));
            prover.all(prover.distinct(rules[rule].node, conflicts, describe), |prover, (other, _, conflict)| {
                let nodes = [rules[rule].node, rules[other].node];
                let mut encoder = prover.around(nodes);
                let conflict = now(&mut encoder, &conflict);
                prover.excludes(&mut encoder, conflict, &nodes)
            })
        })?;
        Ok(rules_agree && self.no_step(|encoder, execution| emits(encoder, execution, event::CLASHED, |_| true))?)
    }

    /// The most that a rule of the file can be needed.
    pub fn most_need(&mut self, rule: usize) -> Answer<Need> {
        let system = self.system;
        if system.space.spec.rules[rule].is_trigger {
            let is_ours = |trigger: usize| system.triggers[trigger].rule == rule;
            let is_dead = self.no_step(|encoder, execution| emits(encoder, execution, event::FIRED, is_ours))?;
            return Ok(if is_dead { Need::Dead } else { Need::Essential });
        }
        let mut most = Need::Dead;
        for index in self.rules().into_iter().filter(|&index| system.rules[index].rule == rule) {
            let instance = &system.rules[index];
            let mut nodes = self.owners(instance.reads());
            nodes.insert(instance.node);
            let mut encoder = self.around(nodes.iter().copied());
            let rivals =
                nodes.iter().flat_map(|&node| &system.rules[system.rules_of(node)]).filter(|other| other.rule != rule);
            let rivals: Vec<_> = rivals.map(|other| now(&mut encoder, &other.may_fire)).collect();
            let (may_fire, is_unmatched) =
                (now(&mut encoder, &instance.may_fire), now(&mut encoder, &system.is_unmatched(index)));
            let is_alone = encoder.all(rivals.into_iter().map(|rival| !rival).chain([is_unmatched]));
            if !self.excludes(&mut encoder, is_alone, &[instance.node])? {
                return Ok(Need::Essential);
            }
            for (need, shows) in [(Need::Matched, may_fire), (Need::Accompanied, is_unmatched)] {
                if encoder.can_hold(&[shows])? {
                    most = most.max(need);
                }
            }
        }
        Ok(most)
    }
}

/// Per node, the first one that is like it in every way that the rules can tell.
pub fn representatives(system: &System) -> Vec<NodeId> {
    let order_matters = shape::sibling_order_matters(system);
    system
        .space
        .tree
        .representatives(&system.space.spec, |node| order_matters || system.space.names_children.contains(&node))
}

/// In the state before any step.
fn now(encoder: &mut Encoder, expr: &Expr) -> Bit {
    encoder.test(expr, &mut Valuation::default())
}

/// Whether a step that does not fault emits an event of a kind about a chosen `on` rule. A firing must change something.
fn emits(encoder: &mut Encoder, execution: &Execution, kind: i64, is_chosen: impl Fn(usize) -> bool) -> Bit {
    let mut any = Bit::FALSE;
    for (happens, [what, subject, detail]) in &execution.events {
        if what.as_constant() == Some(kind) && subject.as_constant().is_none_or(|trigger| is_chosen(trigger as usize)) {
            let counts = if kind == event::FIRED { encoder.is_nonzero(detail) } else { Bit::TRUE };
            let here = encoder.and(*happens, counts);
            any = encoder.or(any, here);
        }
    }
    encoder.and(any, !execution.faults)
}
