//! What can be asked of a task set, and the queries that ask it.

use syntax::{Diagnostic, Dialect, Parser, Result, Sources, Span, Text};

use crate::task_set::{Arrival, ObjectKind, TaskSet};

/// Tasks are given by their index in the set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    Deadline(usize),
    NoDeadlock,
    NoStarvation(usize),
    NoQueueOverflow,
    Query(Span),
}

/// One way in which a task has to respond in time.
pub struct Response {
    /// A `sup` query.
    pub query: String,
    /// To be added to its value.
    pub shift: i64,
    pub deadline: i64,
}

impl Property {
    /// A task that meets its deadlines does not starve.
    pub fn defaults(set: &TaskSet) -> Vec<Self> {
        let tasks = || set.tasks.iter().enumerate();
        let deadlines = tasks().filter(|(_, task)| task.has_deadline()).map(|(index, _)| Self::Deadline(index));
        let starving =
            tasks().filter(|(_, task)| task.arrival == Arrival::Once).map(|(index, _)| Self::NoStarvation(index));
        let overflow = set
            .objects
            .iter()
            .any(|object| matches!(object.kind, ObjectKind::Queue { .. }))
            .then_some(Self::NoQueueOverflow);
        let queries = set.queries.iter().map(|&span| Self::Query(span));
        deadlines.chain([Self::NoDeadlock]).chain(overflow).chain(starving).chain(queries).collect()
    }

    pub fn read(set: &TaskSet, sources: &Sources, span: Span) -> Result<Self> {
        let text = Text::new(span.source, span.range().start, sources.snippet(span));
        let mut parser = Parser::new(&text, Dialect::UPPAAL);
        let task = |parser: &mut Parser<'_>| {
            let name = parser.between("(", ")", Parser::name)?;
            let names = set.tasks.iter().map(|task| &task.name.text);
            let unknown = || {
                Diagnostic::error(name.span, format!("there is no task `{}`", name.text))
                    .suggest(&name.text, names.clone())
            };
            names.clone().position(|known| *known == name.text).ok_or_else(unknown)
        };
        let property = if parser.eat("deadline") {
            let index = task(&mut parser)?;
            if !set.tasks[index].has_deadline() {
                return Err(Diagnostic::error(span, "this task has neither a period nor a deadline"));
            }
            Self::Deadline(index)
        } else if parser.eat_all(&["no", "-", "deadlock"]) {
            Self::NoDeadlock
        } else if parser.eat_all(&["no", "-", "starvation"]) {
            Self::NoStarvation(task(&mut parser)?)
        } else if parser.eat_all(&["no", "-", "queue", "-", "overflow"]) {
            Self::NoQueueOverflow
        } else if parser.at_all(&["no", "-"]) {
            let known = ["no-deadlock", "no-starvation(TASK)", "no-queue-overflow"];
            return Err(Diagnostic::error(span, "a task set has no such property").suggest(text.as_str(), known));
        } else {
            return Ok(Self::Query(span));
        };
        parser.expect_end().map(|()| property)
    }

    pub fn name(self, set: &TaskSet, sources: &Sources) -> String {
        match self {
            Self::Deadline(task) => format!("deadline({})", set.tasks[task].name.text),
            Self::NoDeadlock => "no-deadlock".into(),
            Self::NoStarvation(task) => format!("no-starvation({})", set.tasks[task].name.text),
            Self::NoQueueOverflow => "no-queue-overflow".into(),
            Self::Query(span) => sources.snippet(span).split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }

    /// The query that holds exactly if a built-in property does. An `excuse` is a state formula that ends a run's claim
    /// to be a counterexample.
    pub fn query(self, set: &TaskSet, excuse: Option<&str>) -> Option<String> {
        let excused = excuse.map(|excuse| format!(" || {excuse}")).unwrap_or_default();
        let bad = match self {
            Self::Deadline(task) => miss(set, task),
            Self::NoDeadlock => "exists (t : task_id) deadlocked(t)".into(),
            Self::NoQueueOverflow => "overflowed != NO_OBJECT".into(),
            Self::NoStarvation(task) => {
                return Some(format!("State({0}).Ready --> !State({0}).Ready{excused}", task + 1));
            }
            Self::Query(_) => return None,
        };
        Some(format!("A[] !({bad}){excused}"))
    }
}

fn miss(set: &TaskSet, index: usize) -> String {
    let (task, id) = (&set.tasks[index], index + 1);
    let job = task.deadline.zip(task.arrival.period());
    let job =
        job.map(|(deadline, period)| format!("jobs[{id}] > 0 && age[{id}] > {deadline} - (jobs[{id}] - 1) * {period}"));
    let block = (!task.block_deadlines().is_empty())
        .then(|| format!("Block({id}).Open && Block({id}).elapsed > Block({id}).limit"));
    job.into_iter().chain(block).collect::<Vec<_>>().join(" || ")
}

/// A task's age starts again at each release, so with several jobs unfinished the oldest has whole periods more.
pub fn responses(set: &TaskSet, index: usize) -> Vec<Response> {
    let (task, id) = (&set.tasks[index], index + 1);
    let jobs = task.deadline.zip(task.arrival.period()).into_iter().flat_map(|(deadline, period)| {
        let earlier = (0..).take_while(move |earlier| earlier * period < deadline);
        earlier.map(move |earlier| Response {
            query: format!("sup{{jobs[{id}] == {}}}: age[{id}]", earlier + 1),
            shift: earlier * period,
            deadline,
        })
    });
    let block = |deadline| Response {
        query: format!("sup{{Block({id}).Open && Block({id}).limit == {deadline}}}: Block({id}).elapsed"),
        shift: 0,
        deadline,
    };
    jobs.chain(task.block_deadlines().into_iter().map(block)).collect()
}
