//! A concrete run of a network, with exact times.

use ir::{Evaluator, Layout};

use crate::Network;

/// An exact time or clock value.
pub type Time = solve::linear::Rational;

#[derive(Clone, Debug)]
pub struct Run {
    pub initial: Configuration,
    pub steps: Vec<RunStep>,
    /// The transitions from this step on repeat for ever.
    pub loop_start: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration {
    /// One per process.
    pub locations: Vec<usize>,
    /// Every element of every shown variable, in order.
    pub values: Vec<i64>,
    pub clocks: Vec<Time>,
}

#[derive(Clone, Debug)]
pub struct RunStep {
    pub delay: Time,
    /// In the order of their updates. Empty if the step is only a delay.
    pub moves: Vec<Move>,
    pub target: Configuration,
}

/// One process taking one of its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub process: u32,
    pub edge: u32,
}

impl Network {
    /// A configuration of a run once it has waited, which moves every clock that is not stopped.
    pub fn after_delay(&self, configuration: &Configuration, delay: &Time) -> Configuration {
        let mut clocks: Vec<_> = configuration.clocks.iter().map(|value| value + delay).collect();
        let locations = self.processes.iter().zip(&configuration.locations);
        let mut rates = locations.flat_map(|(process, &at)| &process.locations[at].rates).peekable();
        if rates.peek().is_some() {
            let layout = Layout::new(&self.program);
            let (mut evaluator, mut state) = (Evaluator::new(&self.program, &layout), layout.initial().to_vec());
            let elements =
                self.shown.iter().flat_map(|shown| (0..shown.names.len()).map(|index| (shown.variable, index)));
            for ((variable, index), &value) in elements.zip(&configuration.values) {
                layout.set(&mut state, variable, index, value);
            }
            for rate in rates {
                if let (Ok(clock), Ok(0)) =
                    (evaluator.value(&rate.clock, &mut state), evaluator.value(&rate.running, &mut state))
                {
                    clocks[clock as usize] = configuration.clocks[clock as usize].clone();
                }
            }
        }
        Configuration { clocks, ..configuration.clone() }
    }
}
