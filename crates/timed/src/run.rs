//! A concrete run of a network, with exact times.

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
