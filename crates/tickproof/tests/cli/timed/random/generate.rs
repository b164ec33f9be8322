//! Random networks and queries. Each network draws its own mix of features, so that each also occurs alone.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::network::*;

/// No clock is compared with more, or set to more than [`TOP`].
pub const LARGEST_BOUND: i64 = 3;

pub struct Generator {
    random: ChaCha8Rng,
    tck: bool,
    clocks: usize,
    variables: usize,
    diagonals: bool,
    strict: bool,
    variable_bounds: bool,
    clock_values: bool,
    urgency: bool,
}

impl Generator {
    pub fn new(seed: u64, tck: bool) -> Generator {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let diagonals = random.random_bool(0.25);
        Generator {
            tck,
            clocks: if diagonals { 2 } else { random.random_range(1..=3) },
            variables: random.random_range(1..=2),
            diagonals,
            strict: random.random_bool(0.7),
            variable_bounds: random.random_bool(0.3),
            clock_values: random.random_bool(0.3),
            urgency: random.random_bool(0.5),
            random,
        }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.random.random_range(0..limit)
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn several<T>(&mut self, counts: std::ops::RangeInclusive<usize>, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.random_range(counts)).map(|_| make(self)).collect()
    }

    fn term(&mut self, largest: i64, may_vary: bool) -> Term {
        if may_vary && self.chance(0.35) {
            Term::Variable(self.below(self.variables), self.random.random_range(0..=largest - TOP))
        } else {
            Term::Number(self.random.random_range(0..=largest))
        }
    }

    fn data_test(&mut self) -> Test {
        Test::Data(self.below(self.variables), ["==", "!=", "<", ">=", "<="][self.below(5)], self.term(TOP, true))
    }

    fn clock_test(&mut self, closed: &[&'static str], open: &[&'static str]) -> Test {
        let relations = if self.strict && self.chance(0.4) { open } else { closed };
        let (clock, relation) = (self.below(self.clocks), relations[self.below(relations.len())]);
        let other = (self.diagonals && self.chance(0.4)).then(|| 1 - clock);
        Test::Clock(clock, other, relation, self.term(LARGEST_BOUND, self.variable_bounds))
    }

    fn guard_part(&mut self, with_clocks: bool) -> Test {
        match self.below(10) {
            0 if !self.tck => Test::Or(Box::new(self.guard_part(with_clocks)), Box::new(self.guard_part(with_clocks))),
            0..7 if with_clocks => self.clock_test(&["<=", ">=", ">=", "=="], &["<", ">"]),
            _ => self.data_test(),
        }
    }

    fn update(&mut self) -> Update {
        let (clock, variable) = (self.below(self.clocks), self.below(self.variables));
        match self.below(10) {
            0 | 1 if self.tck => Update::Assign(variable, self.term(TOP + 1, true)),
            0..3 => Update::Wrap(variable, self.term(TOP + 1, true)),
            3 => Update::Wrap(variable, Term::Variable(variable, 1)),
            4 | 5 if self.clock_values => Update::Clock(clock, self.term(TOP, true)),
            6 if self.clock_values && self.tck => Update::Copy(clock, self.below(self.clocks)),
            _ => Update::Clock(clock, Term::Number(0)),
        }
    }

    fn location(&mut self, index: usize) -> Location {
        let initial = index == 0 || self.tck && self.chance(0.1);
        let mut invariant = self.several(0..=1, |generator| generator.clock_test(&["<="], &["<"]));
        if !initial && self.chance(0.08) {
            invariant.push(if self.chance(0.5) { self.data_test() } else { self.clock_test(&[">="], &[">"]) });
        }
        // The initial state must exist.
        invariant
            .retain(|test| !initial || !matches!(test, Test::Clock(_, _, "<", Term::Number(0) | Term::Variable(_, 0))));
        let urgency = if self.urgency { self.below(9) } else { 9 };
        Location { initial, urgent: urgency == 0, committed: urgency == 1, invariant }
    }

    fn edge(&mut self, source: usize, target: usize, channels: &[Channel], events: usize) -> Edge {
        let channel = self.below(channels.len().max(1));
        let sync = match self.below(9) {
            0..4 if self.tck => Sync::Event(self.below(events)),
            0 | 1 if !channels.is_empty() => Sync::Send(channel),
            2 | 3 if !channels.is_empty() => Sync::Receive(channel),
            _ => Sync::Alone,
        };
        let is_urgent = matches!(sync, Sync::Send(_) | Sync::Receive(_)) && channels[channel].urgent;
        let parts = [0, 0, 1, 1, 1, 2][self.below(6)];
        let guard = self.several(parts..=parts, |generator| generator.guard_part(!is_urgent));
        Edge { source, target, guard, sync, updates: self.several(0..=2, Self::update) }
    }

    pub fn network(&mut self) -> Network {
        let (tck, events) = (self.tck, if self.tck { 2 } else { 0 });
        let (channel_priorities, process_priorities) = (self.chance(0.2), !tck && self.chance(0.2));
        let channels = self.several(0..=if tck { 0 } else { 2 }, |generator| Channel {
            broadcast: generator.chance(0.5),
            urgent: generator.urgency && generator.chance(0.3),
            priority: if channel_priorities { generator.below(3) as u8 } else { 1 },
        });
        let mut priority = 0;
        let processes = self.several(1 + usize::from(tck)..=3, |generator| {
            let size = 2 + generator.below(3);
            let mut ends: Vec<_> = (0..size - generator.below(2)).map(|source| (source, (source + 1) % size)).collect();
            ends.extend(generator.several(0..=3, |generator| (generator.below(size), generator.below(size))));
            priority += u8::from(process_priorities && generator.chance(0.6));
            Process {
                locations: (0..size).map(|index| generator.location(index)).collect(),
                edges: ends
                    .into_iter()
                    .map(|(source, target)| generator.edge(source, target, &channels, events))
                    .collect(),
                priority,
            }
        });
        let vectors = self.several(0..=if tck { 3 } else { 0 }, |generator| {
            let (first, size) = (generator.below(processes.len()), 2 + generator.below(processes.len() - 1));
            let participant = |offset| Participant {
                process: (first + offset) % processes.len(),
                event: generator.below(events),
                weak: generator.chance(0.3),
            };
            (0..size).map(participant).collect()
        });
        Network { tck, clocks: self.clocks, variables: self.variables, events, channels, vectors, processes }
    }

    fn state_test(&mut self, network: &Network, with_clocks: bool) -> Test {
        let inner = |generator: &mut Self| Box::new(generator.state_test(network, with_clocks));
        match self.below(12) {
            0 => Test::Not(inner(self)),
            1 | 2 => Test::And(inner(self), inner(self)),
            3 => Test::Or(inner(self), inner(self)),
            4 | 5 => self.data_test(),
            6..9 if with_clocks => self.clock_test(&["<=", ">=", "==", "!="], &["<", ">"]),
            _ => {
                let process = self.below(network.processes.len());
                Test::At(process, self.below(network.processes[process].locations.len()))
            }
        }
    }

    fn formula(&mut self, network: &Network, operators: usize, with_clocks: bool) -> Formula {
        if operators == 0 {
            let atom = Formula::Atom(self.state_test(network, with_clocks));
            return if self.chance(0.3) { Formula::Not(Box::new(atom)) } else { atom };
        }
        let (kind, left) = (self.below(6), self.below(operators));
        let mut inner = |operators| Box::new(self.formula(network, operators, with_clocks));
        match kind {
            0 | 1 => Formula::Always(inner(operators - 1)),
            2 => Formula::Eventually(inner(operators - 1)),
            3 => Formula::Until(inner(left), inner(operators - 1 - left)),
            4 => Formula::Or(inner(left), inner(operators - left)),
            _ => Formula::And(inner(left), Box::new(Formula::Not(inner(operators - left)))),
        }
    }

    /// One or two of every kind.
    pub fn queries(&mut self, network: &Network) -> Vec<Query> {
        let test = |generator: &mut Self| {
            let with_clocks = generator.chance(0.5);
            generator.state_test(network, with_clocks)
        };
        let measure = |generator: &mut Self| match generator.chance(0.7) {
            true => Measure::Clock(generator.below(network.clocks)),
            false => Measure::Variable(generator.below(network.variables)),
        };
        let (operators, timed_atoms) = (1 + self.below(3), self.chance(0.4));
        let deadlock = if self.chance(0.5) { Test::Deadlock } else { Test::Not(Box::new(Test::Deadlock)) };
        vec![
            Query::Possibly(Test::And(Box::new(test(self)), Box::new(test(self)))),
            Query::Invariantly(Test::Or(Box::new(test(self)), Box::new(test(self)))),
            Query::Invariantly(Test::Not(Box::new(Test::Deadlock))),
            Query::Possibly(Test::And(Box::new(test(self)), Box::new(deadlock))),
            Query::Eventually(test(self)),
            Query::PotentiallyAlways(Test::Not(Box::new(test(self)))),
            Query::LeadsTo(test(self), test(self)),
            Query::Ltl(self.formula(network, operators, timed_atoms)),
            Query::Cycle(self.several(1..=2, |generator| generator.state_test(network, false))),
            Query::Sup(if self.chance(0.3) { Test::True } else { test(self) }, measure(self)),
            Query::Inf(test(self), measure(self)),
        ]
    }
}
