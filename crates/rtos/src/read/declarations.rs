//! The top level of a file.

use std::collections::HashMap;

use syntax::{Diagnostic, Name, Result, Span};

use super::Reader;
use crate::task_set::{Arrival, Interval, Object, ObjectKind, Policy, Protocol, Statement, StatementKind, Task};

const DECLARATIONS: [&str; 12] = [
    "scheduler",
    "kernel",
    "kernel_time",
    "tick",
    "event",
    "resource",
    "semaphore",
    "queue",
    "task",
    "interrupt",
    "query",
    "automata",
];
const POLICIES: [(&str, Policy); 4] = [
    ("fixed_priority", Policy::FixedPriority),
    ("rate_monotonic", Policy::RateMonotonic),
    ("round_robin", Policy::RoundRobin),
    ("edf", Policy::EarliestDeadline),
];
const PROTOCOLS: [(&str, Protocol); 2] = [("inherit", Protocol::Inherit), ("ceiling", Protocol::Ceiling)];

fn unknown<'a>(what: &str, word: &Name, known: impl IntoIterator<Item = &'a str> + Clone) -> Diagnostic {
    let list = known.clone().into_iter().collect::<Vec<_>>().join(", ");
    Diagnostic::error(word.span, format!("`{}` is not {what}", word.text))
        .note(format!("there are: {list}"))
        .suggest(&word.text, known)
}

impl Reader<'_> {
    pub(super) fn file(&mut self) {
        let mut settings = HashMap::new();
        while !self.parser.at_end() {
            let mark = self.parser.mark();
            if let Err(error) = self.declaration(&mut settings) {
                self.errors.push(error);
                self.parser.recover(mark);
            }
        }
        if let (Policy::RoundRobin, 0, Some(&span)) = (self.set.policy, self.set.tick, settings.get("scheduler")) {
            self.errors.push(Diagnostic::error(span, "round robin needs a time slice").help("add `tick TIME;`"));
        }
        if let (Policy::EarliestDeadline, true, Some(&span)) =
            (self.set.policy, self.set.is_freertos, settings.get("scheduler"))
        {
            self.errors.push(Diagnostic::error(span, "FreeRTOS does not schedule by deadline"));
        }
        if self.set.tasks.is_empty() && !self.errors.has_errors() {
            self.errors.push(
                Diagnostic::error(self.parser.span(), "there is no task")
                    .help("declare one, as in `task blink priority 1 period 100 { run [1, 2]; }`"),
            );
        }
    }

    fn choice<T: Copy>(&mut self, what: &str, options: &[(&str, T)]) -> Result<T> {
        let word = self.parser.name()?;
        let found = options.iter().find(|(name, _)| *name == word.text);
        found.map(|&(_, value)| value).ok_or_else(|| unknown(what, &word, options.iter().map(|(name, _)| *name)))
    }

    fn declaration(&mut self, settings: &mut HashMap<String, Span>) -> Result<()> {
        let word = self.parser.name()?;
        if DECLARATIONS[..4].contains(&&word.text[..])
            && let Some(first) = settings.insert(word.text.clone(), word.span)
        {
            return Err(
                Diagnostic::error(word.span, format!("`{}` is given twice", word.text)).label(first, "first here")
            );
        }
        match &word.text[..] {
            "scheduler" => self.set.policy = self.choice("a scheduler", &POLICIES)?,
            "kernel" => self.set.is_freertos = self.choice("a kernel", &[("standard", false), ("freertos", true)])?,
            "kernel_time" => self.set.kernel_time = self.interval(Self::time)?,
            "tick" => self.set.tick = self.positive_time()?,
            "event" | "resource" | "semaphore" | "queue" => {
                let names = self.parser.separated(syntax::Parser::name)?;
                let kind = self.object_kind(&word)?;
                self.set.objects.extend(names.into_iter().map(|name| Object { name, kind }));
            }
            "task" | "interrupt" => return self.task(word.text == "interrupt").map(|task| self.set.tasks.push(task)),
            "query" => {
                let start = self.parser.span();
                while !self.parser.at(";") && !self.parser.at_end() {
                    self.parser.advance();
                }
                let is_empty = self.parser.span() == start;
                self.set.queries.push(if is_empty {
                    return Err(self.parser.expected("a query"));
                } else {
                    self.parser.since(start)
                });
            }
            "automata" => {
                let span = self.parser.span();
                self.set.automata.push((self.parser.string()?, span));
            }
            _ => return Err(unknown("a declaration", &word, DECLARATIONS)),
        }
        self.parser.expect(";").map(drop)
    }

    fn object_kind(&mut self, word: &Name) -> Result<ObjectKind> {
        let kind = match &word.text[..] {
            "event" => ObjectKind::Event,
            "resource" if self.parser.at(";") => ObjectKind::Resource(Protocol::Plain),
            "resource" => ObjectKind::Resource(self.choice("a locking protocol", &PROTOCOLS)?),
            "queue" => ObjectKind::Queue { length: self.parser.expect("length").and_then(|_| self.count())? },
            _ => {
                let initial = if self.parser.eat("initial") { self.count()? } else { 0 };
                ObjectKind::Semaphore {
                    initial,
                    limit: if self.parser.eat("limit") { self.count()? } else { initial.max(1) },
                }
            }
        };
        let error = |message| Err(Diagnostic::error(self.parser.since(word.span), message));
        match kind {
            ObjectKind::Queue { length: 0 } => error("a queue must have room for a message"),
            ObjectKind::Semaphore { initial, limit } if limit < initial.max(1) => {
                error("the limit must be at least 1, and not below the initial count")
            }
            _ => Ok(kind),
        }
    }

    fn task(&mut self, is_interrupt: bool) -> Result<Task> {
        let known: &[&str] = match is_interrupt {
            true => &["every", "offset", "priority"],
            false => &["priority", "period", "sporadic", "offset", "jitter", "deadline", "cooperative"],
        };
        let (name, mut given) = (self.parser.name()?, HashMap::new());
        while !self.parser.at("{") {
            let word = self.parser.name().map_err(|_| self.parser.expected("`{`"))?;
            let value = match &word.text[..] {
                other if !known.contains(&other) => {
                    return Err(unknown("one of its attributes", &word, known.iter().copied()));
                }
                "cooperative" => Interval::default(),
                "priority" => Interval::exactly(self.parser.integer()?),
                "every" => self.interval(Self::positive_time)?,
                "offset" | "jitter" => Interval::exactly(self.time()?),
                _ => Interval::exactly(self.positive_time()?),
            };
            if given.insert(word.text.clone(), (value, word.span)).is_some() {
                return Err(Diagnostic::error(word.span, format!("`{}` is given twice", word.text)));
            }
        }
        let mut body = self.block()?;
        let value = |attribute: &str| given.get(attribute).map(|(value, _)| value.least);
        let mut refuse = |attribute: &str, message: &str| {
            given.get(attribute).into_iter().for_each(|&(_, span)| self.errors.push(Diagnostic::error(span, message)));
        };
        let (offset, jitter) = (value("offset").unwrap_or(0), value("jitter").unwrap_or(0));
        if value("period").is_none_or(|period| jitter >= period) {
            refuse("jitter", "jitter needs a period that is longer");
        }
        let arrival = match (given.get("every"), value("period"), value("sporadic")) {
            (Some(&(gap, _)), ..) => Arrival::Interrupt {
                gap,
                first: value("offset").map_or(Interval { least: 0, ..gap }, Interval::exactly),
            },
            (None, ..) if is_interrupt => {
                return Err(Diagnostic::error(name.span, "this interrupt does not say how often it comes")
                    .help("add `every [least, most]`"));
            }
            (None, Some(period), _) => {
                refuse("sporadic", "a task is periodic or sporadic, not both");
                Arrival::Periodic { period, offset, jitter }
            }
            (None, None, Some(gap)) => {
                if value("deadline") > Some(gap) {
                    refuse(
                        "deadline",
                        "a sporadic task's deadline must not be longer than the time between its releases",
                    );
                }
                Arrival::Sporadic { gap, offset }
            }
            (None, None, None) => {
                refuse("offset", "a task that is not released has no offset; begin it with `sleep`");
                if let Some(&(limit, span)) = given.get("deadline") {
                    body = vec![Statement { kind: StatementKind::Deadline(limit.least, body), span }];
                }
                Arrival::Once
            }
        };
        let deadline = arrival.period().filter(|_| !is_interrupt).map(|period| value("deadline").unwrap_or(period));
        Ok(Task {
            name,
            priority: value("priority"),
            arrival,
            deadline,
            is_cooperative: given.contains_key("cooperative"),
            body,
        })
    }
}
