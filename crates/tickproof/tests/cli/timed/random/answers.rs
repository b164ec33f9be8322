//! Answers queries on a region graph, by the simplest means.

use std::collections::VecDeque;

use super::generate::LARGEST_BOUND;
use super::network::{Formula, Measure, Query, Test};
use super::regions::{Graph, UNIT};

#[derive(Debug, PartialEq)]
pub enum Answer {
    Verdict(bool),
    Value(i64),
    /// Unbounded, or larger than regions can tell.
    Above(i64),
    /// No state passes the filter.
    Nothing,
}

/// For each node, a number that it shares with just those that it can both reach and be reached from.
fn components(edges: &[Vec<usize>]) -> Vec<usize> {
    let mut finished = Vec::new();
    let mut next_edge = vec![None; edges.len()];
    for root in 0..edges.len() {
        let mut stack = if next_edge[root].is_none() { vec![root] } else { vec![] };
        while let Some(&node) = stack.last() {
            let position = next_edge[node].get_or_insert(0);
            *position += 1;
            match edges[node].get(*position - 1) {
                Some(&target) if next_edge[target].is_none() => stack.push(target),
                Some(_) => {}
                None => finished.extend(stack.pop()),
            }
        }
    }
    let mut sources = vec![vec![]; edges.len()];
    edges.iter().enumerate().for_each(|(node, targets)| targets.iter().for_each(|&target| sources[target].push(node)));
    let mut component = vec![usize::MAX; edges.len()];
    for &root in finished.iter().rev() {
        let mut stack = vec![root];
        while let Some(node) = stack.pop() {
            if component[node] == usize::MAX {
                component[node] = root;
                stack.extend(&sources[node]);
            }
        }
    }
    component
}

/// Whether `starts` reach a component that has one of the `counted` edges inside it and all the `wanted` marks.
fn has_fair_cycle(
    edges: &[Vec<usize>],
    counted: &[Vec<usize>],
    mut starts: Vec<usize>,
    marks: &[u32],
    wanted: u32,
) -> bool {
    let component = components(edges);
    let (mut seen, mut met, mut cyclic) = (vec![false; edges.len()], vec![0; edges.len()], vec![false; edges.len()]);
    while let Some(node) = starts.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            met[component[node]] |= marks[node];
            cyclic[component[node]] |= counted[node].iter().any(|&target| component[target] == component[node]);
            starts.extend(&edges[node]);
        }
    }
    (0..edges.len()).any(|root| cyclic[root] && met[root] == wanted)
}

/// A position of a run, with a guess at which temporal subformulas hold from the next position on.
struct Position<'a> {
    holds: &'a dyn Fn(&Test) -> bool,
    next: u32,
    /// How many temporal subformulas have been met.
    count: u32,
    now: u32,
    /// Those that promise nothing here, or keep their promise.
    fair: u32,
}

impl Position<'_> {
    fn until(&mut self, left: bool, right: bool) -> bool {
        let value = right || left && self.next >> self.count & 1 == 1;
        self.now |= u32::from(value) << self.count;
        self.fair |= u32::from(right || !value) << self.count;
        self.count += 1;
        value
    }

    fn evaluate(&mut self, formula: &Formula) -> bool {
        match formula {
            Formula::Atom(test) => (self.holds)(test),
            Formula::Not(inner) => !self.evaluate(inner),
            Formula::And(left, right) => self.evaluate(left) & self.evaluate(right),
            Formula::Or(left, right) => self.evaluate(left) | self.evaluate(right),
            Formula::Always(inner) => {
                let fails = !self.evaluate(inner);
                !self.until(true, fails)
            }
            Formula::Eventually(inner) => {
                let comes = self.evaluate(inner);
                self.until(true, comes)
            }
            Formula::Until(left, right) => {
                let (left, right) = (self.evaluate(left), self.evaluate(right));
                self.until(left, right)
            }
        }
    }
}

fn as_test(formula: &Formula) -> Option<Test> {
    match formula {
        Formula::Atom(test) => Some(test.clone()),
        Formula::Not(inner) => Some(Test::Not(Box::new(as_test(inner)?))),
        _ => None,
    }
}

pub struct Reference {
    pub graph: Graph,
    deadlocked: Vec<bool>,
    /// Actions and delays. A state with neither repeats for ever.
    moves: Vec<Vec<usize>>,
}

impl Reference {
    pub fn new(graph: Graph) -> Reference {
        let states = 0..graph.states.len();
        let moves = |state: usize| match (&graph.actions[state][..], graph.delays[state]) {
            ([], None) => vec![state],
            (actions, delay) => actions.iter().copied().chain(delay).collect(),
        };
        let deadlocked = states.clone().map(|state| graph.is_deadlocked(state)).collect();
        Reference { deadlocked, moves: states.map(moves).collect(), graph }
    }

    fn holds(&self, state: usize, test: &Test) -> bool {
        self.graph.states[state].satisfies(test, self.deadlocked[state])
    }

    /// Whether some maximal run gives the formula this value.
    fn has_run(&self, formula: &Formula, value: bool) -> bool {
        let evaluate = |state: usize, next: u32| {
            let mut position = Position { holds: &|test| self.holds(state, test), next, count: 0, now: 0, fair: 0 };
            (position.evaluate(formula), position.count, position.now, position.fair)
        };
        let guesses = 1usize << evaluate(0, 0).1;
        let nodes: Vec<_> =
            (0..self.moves.len() * guesses).map(|node| evaluate(node / guesses, (node % guesses) as u32)).collect();
        let nodes_of = |state: &usize| state * guesses..(state + 1) * guesses;
        let targets = |node: usize| {
            self.moves[node / guesses]
                .iter()
                .flat_map(nodes_of)
                .filter(|&next| nodes[next].2 as usize == node % guesses)
                .collect()
        };
        let edges: Vec<Vec<usize>> = (0..nodes.len()).map(targets).collect();
        let starts = self.graph.initial.iter().flat_map(nodes_of).filter(|&node| nodes[node].0 == value).collect();
        let marks: Vec<_> = (0..nodes.len()).map(|node| nodes[node].3 << 2 | self.graph.beat(node / guesses)).collect();
        has_fair_cycle(&edges, &edges, starts, &marks, 4 * guesses as u32 - 1)
    }

    /// The fewest transitions after which the test can hold.
    pub fn distance(&self, test: &Test) -> Option<usize> {
        let mut seen = vec![false; self.moves.len()];
        let mut queue: VecDeque<_> = self.graph.initial.iter().map(|&state| (state, 0)).collect();
        while let Some((state, transitions)) = queue.pop_front() {
            if self.holds(state, test) {
                return Some(transitions);
            }
            if !std::mem::replace(&mut seen[state], true) {
                self.graph.delays[state].iter().for_each(|&later| queue.push_front((later, transitions)));
                queue.extend(self.graph.actions[state].iter().map(|&next| (next, transitions + 1)));
            }
        }
        None
    }

    pub fn answer(&self, query: &Query) -> Answer {
        let mut states = 0..self.graph.states.len();
        let atom = |test: &Test| Box::new(Formula::Atom(test.clone()));
        Answer::Verdict(match query {
            Query::Possibly(test) => states.any(|state| self.holds(state, test)),
            Query::Invariantly(test) => states.all(|state| self.holds(state, test)),
            Query::Eventually(test) => !self.has_run(&Formula::Eventually(atom(test)), false),
            Query::PotentiallyAlways(test) => self.has_run(&Formula::Always(atom(test)), true),
            Query::LeadsTo(cause, effect) => {
                let response =
                    Formula::Or(Box::new(Formula::Not(atom(cause))), Box::new(Formula::Eventually(atom(effect))));
                !self.has_run(&Formula::Always(Box::new(response)), false)
            }
            // This is `A[]`, which asks about states and not about runs, so it counts those that only Zeno runs reach.
            Query::Ltl(Formula::Always(inner)) if let Some(test) = as_test(inner) => {
                states.all(|state| self.holds(state, &test))
            }
            Query::Ltl(formula) => !self.has_run(formula, false),
            Query::Cycle(tests) => {
                let marks = |state| {
                    tests
                        .iter()
                        .fold(self.graph.beat(state), |marks, test| marks << 1 | u32::from(self.holds(state, test)))
                };
                let (marks, wanted): (Vec<_>, _) = (states.map(marks).collect(), (4 << tests.len()) - 1);
                has_fair_cycle(&self.moves, &self.graph.actions, self.graph.initial.clone(), &marks, wanted)
            }
            Query::Sup(filter, measure) | Query::Inf(filter, measure) => {
                let values = states.filter(|&state| self.holds(state, filter)).map(|state| match *measure {
                    Measure::Variable(variable) => self.graph.states[state].variables[variable] * UNIT,
                    Measure::Clock(clock) => self.graph.states[state].clocks[clock],
                });
                let is_sup = matches!(query, Query::Sup(..));
                return match if is_sup { values.max() } else { values.min() } {
                    None => Answer::Nothing,
                    Some(value) if value > LARGEST_BOUND * UNIT => Answer::Above(LARGEST_BOUND - i64::from(!is_sup)),
                    Some(value) => Answer::Value(if is_sup { value + UNIT - 1 } else { value } / UNIT),
                };
            }
        })
    }
}
