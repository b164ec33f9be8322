//! From LTL to a generalised Büchi automaton, by tableau.
//!
//! A state is what must hold from the next position on, and which eventualities it has just put off. Propositional
//! subformulas stay whole, as guards: splitting them would multiply the transitions for nothing.

use super::formula::{Formulas, Id, Node};
use crate::components::find_component;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use syntax::Ltl;

const MAX_BRANCHES: usize = 200_000;

/// The formula's automaton would be too large to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FormulaTooLarge;

impl fmt::Display for FormulaTooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the formula has too many temporal operators; check its parts one by one")
    }
}

impl std::error::Error for FormulaTooLarge {}

/// Accepts the runs that satisfy a formula. State 0 is where it stands before the first position.
#[derive(Debug)]
pub struct Automaton {
    formulas: Formulas,
    pub(super) states: Vec<AutomatonState>,
    /// A bit per eventuality.
    pub(super) sets: u64,
}

#[derive(Debug, Default)]
pub(super) struct AutomatonState {
    transitions: Vec<Transition>,
    /// The acceptance sets that it belongs to.
    pub marks: u64,
    /// Nothing is left to hold.
    pub is_final: bool,
    pub may_cycle: bool,
}

#[derive(Debug, PartialEq, Eq)]
struct Transition {
    guard: BTreeSet<(Id, bool)>,
    target: u32,
}

/// One way to satisfy a state's obligations, while it is worked out.
#[derive(Clone, Default)]
struct Branch {
    to_do: Vec<Id>,
    done: BTreeSet<Id>,
    guard: BTreeSet<(Id, bool)>,
    next: BTreeSet<Id>,
    postponed: BTreeSet<Id>,
}

impl Automaton {
    /// The atoms are bit numbers of a model's labels.
    pub fn new(formula: &Ltl<usize>) -> Result<Self, FormulaTooLarge> {
        let mut formulas = Formulas::default();
        let root = formulas.add(formula, true);
        let mut identities = vec![(BTreeSet::from([root]), BTreeSet::new())];
        let mut numbers = HashMap::new();
        let (mut states, mut fuel) = (Vec::new(), MAX_BRANCHES);
        while let Some((obligations, _)) = identities.get(states.len()) {
            let mut state = AutomatonState { is_final: obligations.is_empty(), ..Default::default() };
            for branch in branches(&formulas, obligations, &mut fuel)? {
                let target = *numbers.entry((branch.next, branch.postponed)).or_insert_with_key(|identity| {
                    identities.push(identity.clone());
                    identities.len() as u32 - 1
                });
                let transition = Transition { guard: branch.guard, target };
                if !state.transitions.contains(&transition) {
                    state.transitions.push(transition);
                }
            }
            states.push(state);
        }

        let eventualities: BTreeSet<Id> = identities.iter().flat_map(|(_, postponed)| postponed).copied().collect();
        if eventualities.len() >= 64 {
            return Err(FormulaTooLarge);
        }
        for (state, (_, postponed)) in states.iter_mut().zip(&identities) {
            let met = eventualities.iter().enumerate().filter(|(_, until)| !postponed.contains(until));
            state.marks = met.fold(0, |marks, (bit, _)| marks | 1 << bit);
        }
        let mut automaton = Self { formulas, states, sets: (1 << eventualities.len()) - 1 };
        automaton.find_accepting_components();
        Ok(automaton)
    }

    fn find_accepting_components(&mut self) {
        let targets = |state: &AutomatonState| state.transitions.iter().map(|transition| transition.target).collect();
        let graph: Vec<Vec<u32>> = self.states.iter().map(targets).collect();
        find_component(&graph[..], |members| {
            let marks = members.iter().fold(0, |marks, &member| marks | self.states[member as usize].marks);
            members.iter().for_each(|&member| self.states[member as usize].may_cycle = marks == self.sets);
            false
        });
    }

    /// Where the automaton can go on reading a position with these labels.
    pub(super) fn targets(&self, state: usize, labels: u64) -> impl Iterator<Item = u32> {
        let allows = move |&(formula, value): &(Id, bool)| self.formulas.holds(formula, labels) == value;
        let transitions = self.states[state].transitions.iter();
        transitions.filter(move |transition| transition.guard.iter().all(allows)).map(|transition| transition.target)
    }

    /// Whether the run that reads `labels`, then repeats them from `loop_start` on, is accepted. Without a loop,
    /// whether it is accepted however it goes on.
    pub fn accepts(&self, labels: &[u64], loop_start: Option<usize>) -> bool {
        let mut nodes = vec![(0, 0)];
        let mut numbers = HashMap::from([((0, 0), 0)]);
        let mut graph: Vec<Vec<u32>> = Vec::new();
        while let Some(&(position, state)) = nodes.get(graph.len()) {
            if self.states[state].is_final {
                return true;
            }
            let next = if position + 1 == labels.len() { loop_start.unwrap_or(labels.len()) } else { position + 1 };
            let targets = labels.get(position).into_iter().flat_map(|&labels| self.targets(state, labels));
            let number = |target: u32| {
                *numbers.entry((next, target as usize)).or_insert_with_key(|&node| {
                    nodes.push(node);
                    nodes.len() as u32 - 1
                })
            };
            graph.push(targets.map(number).collect());
        }
        let marks =
            |members: &[u32]| members.iter().fold(0, |all, &node| all | self.states[nodes[node as usize].1].marks);
        find_component(&graph[..], |members| marks(members) == self.sets).is_some()
    }
}

fn branches(formulas: &Formulas, obligations: &BTreeSet<Id>, fuel: &mut usize) -> Result<Vec<Branch>, FormulaTooLarge> {
    let mut open = vec![Branch { to_do: obligations.iter().copied().collect(), ..Default::default() }];
    let mut closed = Vec::new();
    'branches: while let Some(mut branch) = open.pop() {
        *fuel = fuel.checked_sub(1).ok_or(FormulaTooLarge)?;
        while let Some(id) = branch.to_do.pop() {
            if !branch.done.insert(id) {
                continue;
            }
            // Offers a second branch in which `now` holds, and rules that out for this one where it cheaply can.
            let mut fork = |branch: &mut Branch, now: Id| {
                let mut other = branch.clone();
                other.to_do.push(now);
                open.push(other);
                if formulas.is_propositional(now) {
                    branch.guard.insert((now, false));
                }
            };
            match formulas.node(id) {
                Node::Constant(true) => {}
                Node::Constant(false) => continue 'branches,
                Node::And(a, b) if !formulas.is_propositional(id) => branch.to_do.extend([a, b]),
                Node::Or(a, b) if !formulas.is_propositional(id) => {
                    let (a, b) = if formulas.is_propositional(b) { (b, a) } else { (a, b) };
                    fork(&mut branch, a);
                    branch.to_do.push(b);
                }
                Node::Until(a, b) => {
                    fork(&mut branch, b);
                    branch.to_do.push(a);
                    branch.next.insert(id);
                    branch.postponed.insert(id);
                }
                Node::Release(a, b) => {
                    branch.to_do.push(b);
                    fork(&mut branch, a);
                    branch.next.insert(id);
                }
                Node::Label(..) | Node::And(..) | Node::Or(..) => _ = branch.guard.insert((id, true)),
            }
        }
        if !branch.guard.iter().any(|&(id, value)| branch.guard.contains(&(id, !value))) {
            closed.push(branch);
        }
    }
    Ok(closed)
}
