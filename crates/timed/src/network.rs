//! A network of timed automata, as front ends hand it over: templates are instantiated, `select`s expanded and branch
//! points joined to their edges.

use crate::Move;
use ir::{Expr, FunctionId, Program, Statement, VariableId};
use outcome::Place;

#[derive(Clone, Debug, Default)]
pub struct Network {
    /// Every variable and function, those of the queries included.
    pub program: Program,
    pub clocks: Vec<String>,
    pub channels: Vec<Channel>,
    /// Receivers of a broadcast update in this order.
    pub processes: Vec<Process>,
    pub vectors: Vec<SyncVector>,
    /// The priority of edges without a channel. Larger is more urgent.
    pub internal_priority: i32,
    /// The variables that traces show.
    pub shown: Vec<Shown>,
    /// State variables that need not be kept from one transition to the next unless behaviour depends on them.
    pub meta: Vec<VariableId>,
    /// What each code of [`ir::Fault::Check`] means. `{}` stands for the value.
    pub checks: Vec<String>,
    /// A value outside its variable's range disables the transition, instead of being an error.
    pub ranges_disable: bool,
    /// What every verdict on this network rests on, as sentences.
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Shown {
    pub variable: VariableId,
    /// One per element, such as `Gate.queue[2].id`.
    pub names: Vec<String>,
    pub boolean: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Channel {
    pub name: String,
    pub broadcast: bool,
    pub urgent: bool,
    pub priority: i32,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub name: String,
    /// A state scalar with the range `0..locations.len()`, which the search alone writes.
    pub location: VariableId,
    pub locations: Vec<Location>,
    /// At least one.
    pub initial: Vec<usize>,
    pub edges: Vec<Edge>,
    pub priority: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Location {
    pub name: String,
    pub urgency: Urgency,
    /// Convex once the variables are known: an `Any` has clocks in one of its members at most.
    pub invariant: Condition,
    /// As written.
    pub invariant_text: String,
    pub rates: Vec<Rate>,
    pub place: Option<Place>,
    /// Where the file draws it.
    pub position: Option<(i32, i32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    #[default]
    Normal,
    Urgent,
    Committed,
}

/// A stopwatch: the clock stands still while any current location says that it is not `running`.
#[derive(Clone, Debug)]
pub struct Rate {
    pub clock: Expr,
    pub running: Expr,
}

#[derive(Clone, Debug, Default)]
pub struct Edge {
    pub source: usize,
    pub target: usize,
    pub guard: Condition,
    pub sync: Sync,
    /// Has no parameters. It sets clocks with [`set_clock`], itself or in the functions it calls.
    pub update: Option<FunctionId>,
    pub origin: EdgeOrigin,
}

/// The edge as its author wrote it.
#[derive(Clone, Debug, Default)]
pub struct EdgeOrigin {
    /// Its position among the template's edges, which all values of its `select` share.
    pub index: usize,
    pub selected: Vec<(String, i64)>,
    pub guard: String,
    pub sync: String,
    pub update: String,
    pub place: Option<Place>,
    /// The bends of the drawn edge.
    pub nails: Vec<(i32, i32)>,
}

#[derive(Clone, Debug, Default)]
pub enum Sync {
    #[default]
    Internal,
    /// An index into [`Network::channels`], evaluated only if the guard's data allow the edge.
    Send(Expr),
    Receive(Expr),
    /// Taken only as part of a [`SyncVector`] that names this process and event.
    Event(u32),
}

/// Processes that move together, updating in this order.
#[derive(Clone, Debug, Default)]
pub struct SyncVector {
    pub participants: Vec<Participant>,
}

#[derive(Clone, Copy, Debug)]
pub struct Participant {
    pub process: usize,
    pub event: u32,
    /// Joins if it has an enabled edge, and otherwise lets the others go ahead.
    pub weak: bool,
}

/// A guard, an invariant or a state formula. Its expressions write no state, and members are evaluated in order until
/// the data settle the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// True if nonzero.
    Data(Expr),
    Clock(ClockConstraint),
    /// In queries only.
    Deadlock,
    /// In queries only: a transition with one of these edges can be taken now.
    Enabled(Vec<Move>),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Default for Condition {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}

/// `left - right relation bound`. Clocks are given as indices into [`Network::clocks`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClockConstraint {
    pub left: Expr,
    pub right: Option<Expr>,
    pub relation: Relation,
    pub bound: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Less,
    LessEqual,
    Equal,
    GreaterEqual,
    Greater,
}

/// The source of a clock assignment that copies no clock.
pub(crate) const NO_CLOCK: i64 = -1;

/// `clock = source + offset`, or `clock = offset`. A negative result is an error of the model.
pub fn set_clock(clock: Expr, source: Option<Expr>, offset: Expr) -> Statement {
    Statement::Emit([clock, source.unwrap_or(Expr::Constant(NO_CLOCK)), offset])
}
