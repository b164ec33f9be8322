//! A task set as it was written. All times are whole numbers of one unit.

use syntax::{Name, Span};

pub const FOREVER: i64 = -1;

#[derive(Clone, Debug, Default)]
pub struct TaskSet {
    pub is_freertos: bool,
    pub policy: Policy,
    pub kernel_time: Interval,
    /// Zero if there is none.
    pub tick: i64,
    /// Empty if the file names none.
    pub unit: &'static str,
    pub objects: Vec<Object>,
    /// Interrupt handlers included. The kernel numbers them from 1.
    pub tasks: Vec<Task>,
    pub queries: Vec<Span>,
    /// Files of automata that run beside the tasks.
    pub automata: Vec<(String, Span)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    FixedPriority,
    RateMonotonic,
    RoundRobin,
    EarliestDeadline,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub least: i64,
    pub most: i64,
}

impl Interval {
    pub fn exactly(value: i64) -> Self {
        Self { least: value, most: value }
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub name: Name,
    pub kind: ObjectKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Event,
    Resource(Protocol),
    Semaphore { initial: i64, limit: i64 },
    Queue { length: i64 },
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Resource(_) => "resource",
            Self::Semaphore { .. } => "semaphore",
            Self::Queue { .. } => "queue",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Plain,
    Inherit,
    Ceiling,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub name: Name,
    pub priority: Option<i64>,
    pub arrival: Arrival,
    /// Relative to a release.
    pub deadline: Option<i64>,
    pub is_cooperative: bool,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The body starts at once, and is not repeated.
    Once,
    Periodic {
        period: i64,
        offset: i64,
        jitter: i64,
    },
    Sporadic {
        gap: i64,
        offset: i64,
    },
    Interrupt {
        gap: Interval,
        first: Interval,
    },
}

impl Arrival {
    /// The least time between two releases.
    pub fn period(self) -> Option<i64> {
        match self {
            Self::Once => None,
            Self::Periodic { period: gap, .. } | Self::Sporadic { gap, .. } => Some(gap),
            Self::Interrupt { gap, .. } => Some(gap.least),
        }
    }

    pub fn is_interrupt(self) -> bool {
        matches!(self, Self::Interrupt { .. })
    }
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// Without the blocks that it holds.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Run(Interval),
    Call(Call),
    /// On whether the call succeeds.
    If(Call, [Vec<Statement>; 2]),
    Either(Vec<Vec<Statement>>),
    Loop(Vec<Statement>),
    Repeat(Interval, Vec<Statement>),
    Deadline(i64, Vec<Statement>),
    Critical(Vec<Statement>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub object: Option<Name>,
    /// A duration or a timeout.
    pub time: Option<i64>,
}

impl Call {
    /// A message is dropped rather than waited with, unless a timeout is given.
    pub fn timeout(&self) -> i64 {
        self.time.unwrap_or(if self.name.text == "send" { 0 } else { FOREVER })
    }
}

impl Statement {
    pub fn blocks(&self) -> &[Vec<Self>] {
        match &self.kind {
            StatementKind::Run(_) | StatementKind::Call(_) => &[],
            StatementKind::If(_, blocks) => blocks,
            StatementKind::Either(blocks) => blocks,
            StatementKind::Loop(body)
            | StatementKind::Repeat(_, body)
            | StatementKind::Deadline(_, body)
            | StatementKind::Critical(body) => std::slice::from_ref(body),
        }
    }

    pub fn call(&self) -> Option<&Call> {
        if let StatementKind::Call(call) | StatementKind::If(call, _) = &self.kind { Some(call) } else { None }
    }
}

/// The statements of a block, and all inside them.
pub fn flatten(block: &[Statement]) -> Vec<&Statement> {
    let inside =
        |statement| [statement].into_iter().chain(Statement::blocks(statement).iter().flat_map(|block| flatten(block)));
    block.iter().flat_map(inside).collect()
}

impl Task {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        flatten(&self.body).into_iter().filter_map(Statement::call)
    }

    /// The distinct deadlines of its blocks.
    pub fn block_deadlines(&self) -> Vec<i64> {
        let deadline = |statement: &Statement| {
            if let StatementKind::Deadline(limit, _) = statement.kind { Some(limit) } else { None }
        };
        let mut deadlines: Vec<i64> = flatten(&self.body).into_iter().filter_map(deadline).collect();
        deadlines.sort_unstable();
        deadlines.dedup();
        deadlines
    }

    pub fn has_deadline(&self) -> bool {
        self.deadline.is_some() || !self.block_deadlines().is_empty()
    }

    pub fn has_critical_section(&self) -> bool {
        flatten(&self.body).iter().any(|statement| matches!(statement.kind, StatementKind::Critical(_)))
    }
}

impl TaskSet {
    pub fn object(&self, name: &str) -> Option<&Object> {
        self.objects.iter().find(|object| object.name.text == name)
    }

    /// A time with its unit.
    pub fn show(&self, time: impl std::fmt::Display) -> String {
        if self.unit.is_empty() { time.to_string() } else { format!("{time} {}", self.unit) }
    }

    /// Each task's priority, from 1 up without gaps. Handlers are above all tasks.
    pub fn priorities(&self) -> Vec<i64> {
        let urgency = |(index, task): (usize, &Task)| match (task.arrival.period(), self.policy) {
            _ if task.arrival.is_interrupt() => (2, task.priority.unwrap_or(0), 0),
            (Some(period), Policy::RateMonotonic) => (1, -period, -(index as i64)),
            (Some(_), Policy::EarliestDeadline) => (1, 0, 0),
            _ => (0, task.priority.unwrap_or(0), 0),
        };
        let urgencies: Vec<_> = self.tasks.iter().enumerate().map(urgency).collect();
        let mut levels = urgencies.clone();
        levels.sort_unstable();
        levels.dedup();
        urgencies.iter().map(|own| levels.partition_point(|level| level <= own) as i64).collect()
    }

    /// The part of its behaviour in which everything takes longest and comes most often.
    pub fn worst_case(&self) -> Self {
        fn slowest(block: &mut [Statement]) {
            for statement in block {
                match &mut statement.kind {
                    StatementKind::Run(time) => time.least = time.most,
                    StatementKind::Call(_) => {}
                    StatementKind::If(_, blocks) => blocks.iter_mut().for_each(|block| slowest(block)),
                    StatementKind::Either(blocks) => blocks.iter_mut().for_each(|block| slowest(block)),
                    StatementKind::Repeat(count, body) => {
                        count.least = count.most;
                        slowest(body);
                    }
                    StatementKind::Loop(body) | StatementKind::Deadline(_, body) | StatementKind::Critical(body) => {
                        slowest(body)
                    }
                }
            }
        }
        let mut worst = Self { kernel_time: Interval::exactly(self.kernel_time.most), ..self.clone() };
        for task in &mut worst.tasks {
            slowest(&mut task.body);
            task.arrival = match task.arrival {
                Arrival::Sporadic { gap, offset } => Arrival::Periodic { period: gap, offset, jitter: 0 },
                Arrival::Interrupt { gap, first } => {
                    Arrival::Interrupt { gap: Interval::exactly(gap.least), first: Interval::exactly(first.least) }
                }
                other => other,
            };
        }
        worst
    }
}
