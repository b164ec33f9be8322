//! A task's body as an automaton on the kernel's interface.

use syntax::Span;

use super::configuration::Configuration;
use crate::task_set::{Arrival, Call, FOREVER, Statement, StatementKind, Task};

/// How many tasks have had their turn to start.
pub const STARTED: &str = "started";

/// What an edge means to the reader of a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Bookkeeping,
    Statement(Span),
    /// The start of a real-time block, with its deadline.
    Opens(Span, i64),
    Closes(Span),
    FinishesJob,
}

pub struct Automaton {
    pub text: String,
    /// One for each edge, in order.
    pub meanings: Vec<Meaning>,
}

struct Edge {
    ends: [usize; 2],
    guard: String,
    channel: &'static str,
    update: String,
}

struct Builder<'b> {
    configuration: &'b Configuration,
    /// For each location, the one that it has turned out to be.
    locations: Vec<usize>,
    counters: Vec<i64>,
    edges: Vec<Edge>,
    meanings: Vec<Meaning>,
}

/// Tasks whose first step needs no processor would take it in every order. They take turns instead, and `turn` is the
/// next free one.
pub fn automaton(template: &str, id: usize, task: &Task, configuration: &Configuration, turn: &mut usize) -> Automaton {
    let mut builder =
        Builder { configuration, locations: vec![0], counters: Vec::new(), edges: Vec::new(), meanings: Vec::new() };
    let mut end = builder.block(&task.body, 0);
    if task.deadline.is_some() {
        end = builder.step(end, "returned(id)", "observe", "finish_job(id)", Meaning::FinishesJob);
    }
    let next = if task.arrival == Arrival::Once { builder.location() } else { 0 };
    builder.syscall(end, next, ("wait_release", 0, FOREVER), Meaning::Bookkeeping);

    let Builder { locations, counters, mut edges, meanings, .. } = builder;
    let is_eager =
        |edge: &&mut Edge| task.arrival == Arrival::Once && edge.ends[0] == 0 && edge.guard.starts_with("returned");
    let mut takes_turn = false;
    for edge in edges.iter_mut().filter(is_eager) {
        edge.guard += &format!(" && {STARTED} >= {turn}");
        edge.update +=
            &format!("{}{STARTED} = {STARTED} >? {}", if edge.update.is_empty() { "" } else { ", " }, *turn + 1);
        takes_turn = true;
    }
    *turn += usize::from(takes_turn);
    let edge = |Edge { ends, guard, channel, update }: &Edge| {
        let [from, to] = ends.map(|end| resolve(&locations, end));
        let update = if update.is_empty() { String::new() } else { format!(" assign {update};") };
        format!("        L{from} -> L{to} {{ guard {guard}; sync {channel}!;{update} }}")
    };
    let counters = counters.iter().enumerate().map(|(index, most)| format!("    int[0, {most}] rounds{index};\n"));
    let names: Vec<String> =
        (0..locations.len()).filter(|&own| locations[own] == own).map(|location| format!("L{location}")).collect();
    let text = format!(
        "process {template}() {{\n    const task_id id = {id};\n{}    state {};\n    init L0;\n    trans\n{};\n}}\n",
        counters.collect::<String>(),
        names.join(", "),
        edges.iter().map(edge).collect::<Vec<_>>().join(",\n"),
    );
    Automaton { text, meanings }
}

fn resolve(locations: &[usize], mut location: usize) -> usize {
    while locations[location] != location {
        location = locations[location];
    }
    location
}

impl Builder<'_> {
    fn location(&mut self) -> usize {
        self.locations.push(self.locations.len());
        self.locations.len() - 1
    }

    /// Makes a location that has no edge of its own yet the same as another.
    fn merge(&mut self, location: usize, into: usize) {
        self.locations[location] = resolve(&self.locations, into);
    }

    fn edge(&mut self, (from, to): (usize, usize), guard: &str, channel: &'static str, update: &str, meaning: Meaning) {
        self.edges.push(Edge { ends: [from, to], guard: guard.to_owned(), channel, update: update.to_owned() });
        self.meanings.push(meaning);
    }

    /// An edge to a new location.
    fn step(&mut self, from: usize, guard: &str, channel: &'static str, update: &str, meaning: Meaning) -> usize {
        let to = self.location();
        self.edge((from, to), guard, channel, update, meaning);
        to
    }

    /// Moves on as soon as the last statement is over. Only a `choice` may have an alternative.
    fn jump(&mut self, ends: (usize, usize), condition: &str, update: &str, is_choice: bool) {
        let guard =
            if condition.is_empty() { "returned(id)".to_owned() } else { format!("returned(id) && {condition}") };
        self.edge(ends, &guard, if is_choice { "step" } else { "observe" }, update, Meaning::Bookkeeping);
    }

    fn syscall(&mut self, from: usize, to: usize, (name, object, timeout): (&str, usize, i64), meaning: Meaning) {
        let timeout = if timeout == FOREVER { "FOREVER".to_owned() } else { timeout.to_string() };
        let update = format!("call = CALL_{}, call_object = {object}, call_timeout = {timeout}", name.to_uppercase());
        self.edge((from, to), "may_step(id)", "syscall", &update, meaning);
    }

    fn call(&mut self, from: usize, call: &Call, span: Span) -> usize {
        let (object, to) =
            (call.object.as_ref().map_or(0, |name| self.configuration.object_id(&name.text)), self.location());
        self.syscall(from, to, (&call.name.text, object, call.timeout()), Meaning::Statement(span));
        to
    }

    /// Returns the location after the block.
    fn block(&mut self, block: &[Statement], start: usize) -> usize {
        block.iter().fold(start, |from, statement| self.statement(statement, from))
    }

    fn branches<'s>(&mut self, from: usize, branches: impl Iterator<Item = (&'s str, &'s Vec<Statement>)>) -> usize {
        let join = self.location();
        for (condition, block) in branches {
            let start = self.location();
            self.jump((from, start), condition, "", condition.is_empty());
            let end = self.block(block, start);
            self.merge(end, join);
        }
        join
    }

    fn statement(&mut self, statement: &Statement, from: usize) -> usize {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Run(time) if time.most == 0 => from,
            StatementKind::Run(time) => {
                let update = format!("run_best = {}, run_worst = {}", time.least, time.most);
                self.step(from, "may_step(id)", "execute[id]", &update, Meaning::Statement(span))
            }
            StatementKind::Call(call) => self.call(from, call, span),
            StatementKind::If(call, blocks) => {
                let called = self.call(from, call, span);
                self.branches(called, ["succeeded[id]", "!succeeded[id]"].into_iter().zip(blocks))
            }
            StatementKind::Either(blocks) => self.branches(from, std::iter::repeat("").zip(blocks)),
            StatementKind::Loop(body) => {
                let end = self.block(body, from);
                self.merge(end, from);
                self.location()
            }
            StatementKind::Repeat(count, body) => {
                let (rounds, start) = (format!("rounds{}", self.counters.len()), self.location());
                self.counters.push(count.most);
                let is_choice = count.least < count.most;
                self.jump((from, start), &format!("{rounds} < {}", count.most), &format!("{rounds}++"), is_choice);
                let end = self.block(body, start);
                self.merge(end, from);
                let after = self.location();
                self.jump((from, after), &format!("{rounds} >= {}", count.least), &format!("{rounds} = 0"), is_choice);
                after
            }
            StatementKind::Deadline(limit, body) => {
                let start = self.step(
                    from,
                    "returned(id)",
                    "open_block[id]",
                    &format!("block_deadline = {limit}"),
                    Meaning::Opens(span, *limit),
                );
                let end = self.block(body, start);
                self.step(end, "returned(id)", "close_block[id]", "", Meaning::Closes(span))
            }
            StatementKind::Critical(body) => {
                let start = self.location();
                self.syscall(from, start, ("enter_critical", 0, FOREVER), Meaning::Statement(span));
                let (end, after) = (self.block(body, start), self.location());
                self.syscall(end, after, ("leave_critical", 0, FOREVER), Meaning::Bookkeeping);
                after
            }
        }
    }
}
