//! The region graph of a network, straight from the semantics in UPPAAL's and TChecker's manuals.
//!
//! Each region is represented by one valuation in it, so guards are evaluated on plain numbers.

use std::collections::HashMap;

use super::generate::LARGEST_BOUND;
use super::network::*;

/// Clock values count in these parts of one time unit.
pub const UNIT: i64 = 10;
/// Without differences of clocks, all values above the largest bound are alike.
const BEYOND: i64 = (LARGEST_BOUND + 1) * UNIT;
/// With them, a gap counts as long as a bound or a clock's new value can tell it from a wider one.
const WIDEST_GAP: i64 = (LARGEST_BOUND + TOP + 1) * UNIT;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub locations: Vec<usize>,
    pub variables: Vec<i64>,
    pub clocks: Vec<i64>,
}

pub struct Graph {
    pub states: Vec<State>,
    pub initial: Vec<usize>,
    pub actions: Vec<Vec<usize>>,
    /// The next region that time leads to.
    pub delays: Vec<Option<usize>>,
    /// One more clock follows the model's: the fraction of the time since the start.
    pub has_metronome: bool,
}

fn compare(left: i64, relation: &str, right: i64) -> bool {
    match relation {
        "<" => left < right,
        "<=" => left <= right,
        "==" => left == right,
        "!=" => left != right,
        ">=" => left >= right,
        _ => left > right,
    }
}

impl State {
    fn value(&self, term: &Term) -> i64 {
        match *term {
            Term::Number(number) => number,
            Term::Variable(variable, number) => self.variables[variable] + number,
        }
    }

    pub fn satisfies(&self, test: &Test, is_deadlocked: bool) -> bool {
        match test {
            Test::True | Test::History => true,
            Test::Data(variable, relation, term) => compare(self.variables[*variable], relation, self.value(term)),
            Test::Clock(clock, other, relation, term) => compare(
                self.clocks[*clock] - other.map_or(0, |other| self.clocks[other]),
                relation,
                self.value(term) * UNIT,
            ),
            Test::At(process, location) => self.locations[*process] == *location,
            Test::Deadlock => is_deadlocked,
            Test::Not(inner) => !self.satisfies(inner, is_deadlocked),
            Test::And(left, right) => self.satisfies(left, is_deadlocked) && self.satisfies(right, is_deadlocked),
            Test::Or(left, right) => self.satisfies(left, is_deadlocked) || self.satisfies(right, is_deadlocked),
        }
    }
}

/// The processes that move together and their edges, in the order of their updates.
type Step<'a> = Vec<(usize, &'a Edge)>;

struct Explorer<'a> {
    network: &'a Network,
    has_differences: bool,
}

impl<'a> Explorer<'a> {
    fn locations(&self, state: &State) -> impl Iterator<Item = &'a Location> {
        self.network.processes.iter().zip(state.locations.clone()).map(|(process, at)| &process.locations[at])
    }

    /// The state's representative, if it satisfies all invariants.
    fn admit(&self, mut state: State) -> Option<State> {
        self.locations(&state)
            .flat_map(|location| &location.invariant)
            .all(|test| state.satisfies(test, false))
            .then_some(())?;
        let clocks = &mut state.clocks;
        clocks[self.network.clocks..].iter_mut().for_each(|metronome| *metronome %= UNIT);
        if self.has_differences {
            for clock in 0..clocks.len() {
                while clocks[clock] - clocks.iter().copied().filter(|&lower| lower < clocks[clock]).max().unwrap_or(0)
                    > WIDEST_GAP
                {
                    let from = clocks[clock];
                    clocks.iter_mut().filter(|value| **value >= from).for_each(|value| *value -= UNIT);
                }
            }
        } else {
            clocks.iter_mut().filter(|value| **value > LARGEST_BOUND * UNIT).for_each(|value| *value = BEYOND);
        }
        // Fractions become 2, 4, 6 and 8 parts, in their order. That leaves room to move just off a whole number.
        let mut fractions: Vec<_> = clocks.iter().map(|value| value % UNIT).chain([0]).collect();
        fractions.sort();
        fractions.dedup();
        for value in clocks {
            *value += 2 * fractions.binary_search(&(*value % UNIT)).unwrap() as i64 - *value % UNIT;
        }
        Some(state)
    }

    fn enabled(&self, state: &State, process: usize, sync: Sync) -> Step<'a> {
        let edges = self.network.processes[process].edges.iter();
        edges
            .filter(|edge| edge.source == state.locations[process] && edge.sync == sync)
            .filter(|edge| edge.guard.iter().all(|test| state.satisfies(test, false)))
            .map(|edge| (process, edge))
            .collect()
    }

    /// The steps whose guards hold.
    fn steps(&self, state: &State) -> Vec<Step<'a>> {
        let network = self.network;
        let processes = 0..network.processes.len();
        let extended = |steps: &[Step<'a>], choices: &Step<'a>| -> Vec<Step<'a>> {
            steps.iter().flat_map(|step| choices.iter().map(move |choice| [&step[..], &[*choice]].concat())).collect()
        };
        let mut steps = Vec::new();
        for process in processes.clone() {
            let alone = |sync| extended(&[vec![]], &self.enabled(state, process, sync));
            let is_free = |event: &usize| {
                !network.vectors.iter().flatten().any(|one| (one.process, one.event) == (process, *event))
            };
            steps.extend((0..network.events).filter(is_free).map(Sync::Event).chain([Sync::Alone]).flat_map(alone));
            for (index, channel) in network.channels.iter().enumerate() {
                let mut sending = alone(Sync::Send(index));
                for receiver in processes.clone().filter(|&other| other != process) {
                    let joined = extended(&sending, &self.enabled(state, receiver, Sync::Receive(index)));
                    if !channel.broadcast {
                        steps.extend(joined);
                    } else if !joined.is_empty() {
                        sending = joined;
                    }
                }
                steps.extend(sending.into_iter().filter(|_| channel.broadcast));
            }
        }
        for vector in &network.vectors {
            let mut together = vec![vec![]];
            for one in vector {
                let choices = self.enabled(state, one.process, Sync::Event(one.event));
                if !(one.weak && choices.is_empty()) {
                    together = extended(&together, &choices);
                }
            }
            steps.extend(together.into_iter().filter(|step| !step.is_empty()));
        }
        steps
    }

    fn channel(&self, step: &Step) -> Option<&'a Channel> {
        if let Sync::Send(channel) = step[0].1.sync { Some(&self.network.channels[channel]) } else { None }
    }

    fn take(&self, state: &State, step: &Step) -> Option<State> {
        let committed: Vec<_> = self.locations(state).map(|location| location.committed).collect();
        if committed.contains(&true) && !step.iter().any(|(process, _)| committed[*process]) {
            return None;
        }
        let mut next = state.clone();
        for (process, edge) in step {
            next.locations[*process] = edge.target;
            for update in &edge.updates {
                match update {
                    Update::Wrap(variable, term) => next.variables[*variable] = next.value(term) % (TOP + 1),
                    Update::Assign(variable, term) => {
                        next.variables[*variable] = Some(next.value(term)).filter(|value| *value <= TOP)?
                    }
                    Update::Clock(clock, term) => next.clocks[*clock] = next.value(term) * UNIT,
                    Update::Copy(clock, source) => next.clocks[*clock] = next.clocks[*source],
                    Update::History(_) => {}
                }
            }
        }
        self.admit(next)
    }

    fn successors(&self, state: &State) -> (Vec<State>, Option<State>) {
        let steps = self.steps(state);
        let priority = |step: &Step| {
            let processes = step.iter().map(|(process, _)| self.network.processes[*process].priority);
            (self.channel(step).map_or(1, |channel| channel.priority), processes.max())
        };
        let possible: Vec<_> =
            steps.iter().filter_map(|step| Some((priority(step), self.take(state, step)?))).collect();
        let highest = possible.iter().map(|(priority, _)| *priority).max();
        let actions = possible.into_iter().filter(|(priority, _)| Some(*priority) == highest).map(|(_, next)| next);

        let is_urgent = self.locations(state).any(|location| location.urgent || location.committed)
            || steps.iter().any(|step| self.channel(step).is_some_and(|channel| channel.urgent));
        let counted = state.clocks.iter().filter(|&&value| self.has_differences || value != BEYOND);
        let delay = counted.map(|value| if value % UNIT == 0 { 1 } else { UNIT - value % UNIT }).min().unwrap_or(0);
        let later = State { clocks: state.clocks.iter().map(|value| value + delay).collect(), ..state.clone() };
        (actions.collect(), self.admit(later).filter(|_| !is_urgent))
    }
}

impl Graph {
    /// `None` if there are more than `limit` regions.
    pub fn explore(network: &Network, has_differences: bool, has_metronome: bool, limit: usize) -> Option<Graph> {
        let explorer = Explorer { network, has_differences };
        let mut starts = vec![vec![]];
        for process in &network.processes {
            let initial = || (0..process.locations.len()).filter(|&at| process.locations[at].initial);
            starts =
                starts.iter().flat_map(|start: &Vec<usize>| initial().map(|at| [&start[..], &[at]].concat())).collect();
        }
        let mut numbers = HashMap::new();
        let mut number = |states: &mut Vec<State>, state: State| {
            *numbers.entry(state).or_insert_with_key(|state| {
                states.push(state.clone());
                states.len() - 1
            })
        };
        let mut graph = Graph { states: vec![], initial: vec![], actions: vec![], delays: vec![], has_metronome };
        for locations in starts {
            let start = State {
                locations,
                variables: vec![0; network.variables],
                clocks: vec![0; network.clocks + usize::from(has_metronome)],
            };
            graph.initial.extend(explorer.admit(start).map(|start| number(&mut graph.states, start)));
        }
        while let Some(state) = graph.states.get(graph.actions.len()) {
            let (actions, delay) = explorer.successors(state);
            graph.actions.push(actions.into_iter().map(|next| number(&mut graph.states, next)).collect());
            graph.delays.push(delay.map(|next| number(&mut graph.states, next)));
            if graph.states.len() > limit {
                return None;
            }
        }
        Some(graph)
    }

    /// Two marks, both of which a run meets infinitely often just if time diverges on it. Without a metronome, every state has both.
    pub fn beat(&self, state: usize) -> u32 {
        match self.states[state].clocks.last() {
            _ if !self.has_metronome => 0b11,
            Some(0) => 0b01,
            _ => 0b10,
        }
    }

    /// No action is possible, now or after any delay.
    pub fn is_deadlocked(&self, state: usize) -> bool {
        let mut seen = vec![];
        let mut at = Some(state);
        while let Some(here) = at.filter(|here| !seen.contains(here)) {
            if !self.actions[here].is_empty() {
                return false;
            }
            seen.push(here);
            at = self.delays[here];
        }
        true
    }
}
