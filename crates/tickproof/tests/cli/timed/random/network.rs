//! Small networks and their queries as plain data, and their text in `.xta` and `.tck`.

use std::fmt::{self, Display, Formatter};

/// Every variable holds `0..=TOP`.
pub const TOP: i64 = 2;
/// How many values the history takes. See [`Network::with_history`].
const HISTORIES: usize = 251;

#[derive(Clone, Debug)]
pub enum Term {
    Number(i64),
    /// A variable plus a number.
    Variable(usize, i64),
}

#[derive(Clone, Debug)]
pub enum Test {
    True,
    Data(usize, &'static str, Term),
    /// A clock, or the difference of two.
    Clock(usize, Option<usize>, &'static str, Term),
    At(usize, usize),
    Deadlock,
    /// Always true, in a way that keeps the history alive.
    History,
    Not(Box<Test>),
    And(Box<Test>, Box<Test>),
    Or(Box<Test>, Box<Test>),
}

#[derive(Clone, Debug)]
pub enum Update {
    /// Modulo the range.
    Wrap(usize, Term),
    /// In `.tck` only, where leaving the range disables the transition.
    Assign(usize, Term),
    Clock(usize, Term),
    Copy(usize, usize),
    /// Mixes a number into the history.
    History(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sync {
    Alone,
    Send(usize),
    Receive(usize),
    Event(usize),
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub source: usize,
    pub target: usize,
    pub guard: Vec<Test>,
    pub sync: Sync,
    pub updates: Vec<Update>,
}

#[derive(Clone, Debug, Default)]
pub struct Location {
    pub initial: bool,
    pub urgent: bool,
    pub committed: bool,
    pub invariant: Vec<Test>,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub locations: Vec<Location>,
    pub edges: Vec<Edge>,
    /// Never less than that of an earlier process.
    pub priority: u8,
}

#[derive(Clone, Debug)]
pub struct Channel {
    pub broadcast: bool,
    pub urgent: bool,
    /// Edges without a channel have 1.
    pub priority: u8,
}

#[derive(Clone, Debug)]
pub struct Participant {
    pub process: usize,
    pub event: usize,
    pub weak: bool,
}

#[derive(Clone, Debug)]
pub struct Network {
    pub tck: bool,
    pub clocks: usize,
    pub variables: usize,
    pub events: usize,
    pub channels: Vec<Channel>,
    pub vectors: Vec<Vec<Participant>>,
    pub processes: Vec<Process>,
}

#[derive(Clone, Debug)]
pub enum Formula {
    Atom(Test),
    Not(Box<Formula>),
    And(Box<Formula>, Box<Formula>),
    Or(Box<Formula>, Box<Formula>),
    Always(Box<Formula>),
    Eventually(Box<Formula>),
    Until(Box<Formula>, Box<Formula>),
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    Variable(usize),
    Clock(usize),
}

#[derive(Clone, Debug)]
pub enum Query {
    Possibly(Test),
    Invariantly(Test),
    Eventually(Test),
    PotentiallyAlways(Test),
    LeadsTo(Test, Test),
    Ltl(Formula),
    Cycle(Vec<Test>),
    Sup(Test, Measure),
    Inf(Test, Measure),
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Term::Number(number) => write!(f, "{number}"),
            Term::Variable(variable, 0) => write!(f, "v{variable}"),
            Term::Variable(variable, number) => write!(f, "v{variable} + {number}"),
        }
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Test::True => write!(f, "true"),
            Test::Data(variable, relation, term) => write!(f, "v{variable} {relation} {term}"),
            Test::Clock(clock, None, relation, term) => write!(f, "x{clock} {relation} {term}"),
            Test::Clock(clock, Some(other), relation, term) => write!(f, "x{clock} - x{other} {relation} {term}"),
            Test::At(process, location) => write!(f, "P{process}.L{location}"),
            Test::Deadlock => write!(f, "deadlock"),
            Test::History => write!(f, "history * history % 4 != 2"),
            Test::Not(inner) => write!(f, "!({inner})"),
            Test::And(left, right) => write!(f, "({left} && {right})"),
            Test::Or(left, right) => write!(f, "({left} || {right})"),
        }
    }
}

impl Display for Update {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Update::Wrap(variable, term) => write!(f, "v{variable} = ({term}) % {}", TOP + 1),
            Update::Assign(variable, term) => write!(f, "v{variable} = {term}"),
            Update::Clock(clock, term) => write!(f, "x{clock} = {term}"),
            Update::Copy(clock, source) => write!(f, "x{clock} = x{source}"),
            Update::History(number) => write!(f, "history = (history * 6 + {number}) % {HISTORIES}"),
        }
    }
}

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Formula::Atom(test) => write!(f, "({test})"),
            Formula::Not(inner) => write!(f, "!{inner}"),
            Formula::And(left, right) => write!(f, "({left} && {right})"),
            Formula::Or(left, right) => write!(f, "({left} || {right})"),
            Formula::Always(inner) => write!(f, "([] {inner})"),
            Formula::Eventually(inner) => write!(f, "(<> {inner})"),
            Formula::Until(left, right) => write!(f, "({left} U {right})"),
        }
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Measure::Variable(variable) => write!(f, "v{variable}"),
            Measure::Clock(clock) => write!(f, "x{clock}"),
        }
    }
}

impl Display for Query {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Query::Possibly(test) => write!(f, "E<> {test}"),
            Query::Invariantly(test) => write!(f, "A[] {test}"),
            Query::Eventually(test) => write!(f, "A<> {test}"),
            Query::PotentiallyAlways(test) => write!(f, "E[] {test}"),
            Query::LeadsTo(cause, effect) => write!(f, "{cause} --> {effect}"),
            Query::Ltl(formula) => write!(f, "{formula}"),
            Query::Cycle(tests) => write!(f, "cycle({})", joined(tests, ", ")),
            Query::Sup(filter, measure) => write!(f, "sup{{{filter}}}: {measure}"),
            Query::Inf(filter, measure) => write!(f, "inf{{{filter}}}: {measure}"),
        }
    }
}

impl Display for Network {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.tck { self.write_tck(f) } else { self.write_xta(f) }
    }
}

/// The text between its two marks, or nothing if it is empty.
fn wrapped(before: &str, text: String, after: &str) -> String {
    if text.is_empty() { text } else { format!("{before}{text}{after}") }
}

impl Network {
    /// The same behaviour in many more states, since a search brings in more threads only after its first thousands.
    pub fn with_history(&self) -> Network {
        let mut network = self.clone();
        for (edge, number) in network.processes.iter_mut().flat_map(|process| &mut process.edges).zip(1..) {
            edge.guard.push(Test::History);
            edge.updates.push(Update::History(number));
        }
        network
    }

    fn write_xta(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "int[0,{HISTORIES}] history;")?;
        writeln!(f, "clock {};", joined((0..self.clocks).map(|clock| format!("x{clock}")), ", "))?;
        writeln!(f, "int[0,{TOP}] {};", joined((0..self.variables).map(|variable| format!("v{variable}")), ", "))?;
        let mut levels = [vec![], vec!["default".to_string()], vec![]];
        for (index, channel) in self.channels.iter().enumerate() {
            let word = |word, present| if present { word } else { "" };
            writeln!(f, "{}{}chan c{index};", word("urgent ", channel.urgent), word("broadcast ", channel.broadcast))?;
            levels[usize::from(channel.priority)].push(format!("c{index}"));
        }
        if self.channels.iter().any(|channel| channel.priority != 1) {
            let levels = levels.iter().filter(|level| !level.is_empty()).map(|level| level.join(", "));
            writeln!(f, "chan priority {};", joined(levels, " < "))?;
        }
        let mut system = String::from("system P0");
        for (index, process) in self.processes.iter().enumerate() {
            let locations = || process.locations.iter().enumerate();
            let those = |has: fn(&Location) -> bool| {
                joined(locations().filter(|l| has(l.1)).map(|l| format!("L{}", l.0)), ", ")
            };
            let state = |(at, location): (_, &Location)| {
                format!("L{at}{}", wrapped(" { ", joined(&location.invariant, " && "), " }"))
            };
            writeln!(f, "process P{index}() {{\n  state {};", joined(locations().map(state), ", "))?;
            write!(f, "{}", wrapped("  commit ", those(|location| location.committed), ";\n"))?;
            write!(f, "{}", wrapped("  urgent ", those(|location| location.urgent), ";\n"))?;
            writeln!(f, "  init {};", those(|location| location.initial))?;
            let edge = |edge: &Edge| {
                let sync = match edge.sync {
                    Sync::Send(channel) => format!("sync c{channel}!; "),
                    Sync::Receive(channel) => format!("sync c{channel}?; "),
                    _ => String::new(),
                };
                let guard = wrapped("guard ", joined(&edge.guard, " && "), "; ");
                let updates = wrapped("assign ", joined(&edge.updates, ", "), "; ");
                format!("L{} -> L{} {{ {guard}{sync}{updates}}}", edge.source, edge.target)
            };
            writeln!(f, "{}}}", wrapped("  trans ", joined(process.edges.iter().map(edge), ",\n    "), ";\n"))?;
            if index > 0 {
                system += &format!(
                    "{} P{index}",
                    if process.priority > self.processes[index - 1].priority { " <" } else { "," }
                );
            }
        }
        writeln!(f, "{system};")
    }

    fn write_tck(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "system:random\nevent:alone\nint:1:0:{HISTORIES}:0:history")?;
        (0..self.events).try_for_each(|event| writeln!(f, "event:e{event}"))?;
        (0..self.clocks).try_for_each(|clock| writeln!(f, "clock:1:x{clock}"))?;
        (0..self.variables).try_for_each(|variable| writeln!(f, "int:1:0:{TOP}:0:v{variable}"))?;
        let attributes = |all: &[String]| joined(all.iter().filter(|one| !one.is_empty()), " : ");
        for (index, process) in self.processes.iter().enumerate() {
            writeln!(f, "process:P{index}")?;
            for (at, location) in process.locations.iter().enumerate() {
                let flag = |name: &str, present| if present { format!("{name}:") } else { String::new() };
                let all = attributes(&[
                    flag("initial", location.initial),
                    flag("urgent", location.urgent),
                    flag("committed", location.committed),
                    wrapped("invariant: ", joined(&location.invariant, " && "), ""),
                ]);
                writeln!(f, "location:P{index}:L{at}{{{all}}}")?;
            }
            for edge in &process.edges {
                let event = if let Sync::Event(event) = edge.sync { format!("e{event}") } else { "alone".into() };
                let guard = wrapped("provided: ", joined(&edge.guard, " && "), "");
                let all = attributes(&[guard, wrapped("do: ", joined(&edge.updates, "; "), "")]);
                writeln!(f, "edge:P{index}:L{}:L{}:{event}{{{all}}}", edge.source, edge.target)?;
            }
        }
        let participant =
            |one: &Participant| format!("P{}@e{}{}", one.process, one.event, if one.weak { "?" } else { "" });
        self.vectors.iter().try_for_each(|vector| writeln!(f, "sync:{}", joined(vector.iter().map(participant), ":")))
    }
}
