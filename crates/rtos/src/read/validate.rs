//! The mistakes that show without running anything.

use std::collections::{BTreeMap, HashMap, HashSet};

use syntax::{Diagnostic, Diagnostics, Span};

use crate::kernel::{self, Kernel, Time};
use crate::task_set::{
    Arrival, Call, FOREVER, ObjectKind, Policy, Protocol, Statement, StatementKind, Task, TaskSet, flatten,
};

const MAX_TASKS: usize = 255;
const MAX_OBJECTS: usize = 1000;

pub fn task_set(set: &TaskSet, kernel: &Kernel) -> Result<(), Diagnostics> {
    let mut errors = Diagnostics::default();
    names(set, &mut errors);
    for task in &set.tasks {
        header(set, task, &mut errors);
        let mut body = Body {
            set,
            kernel,
            task,
            errors: &mut errors,
            held: BTreeMap::new(),
            in_critical: false,
            in_deadline: false,
        };
        if body.block(&task.body) && task.arrival != Arrival::Once {
            body.expect_held(&BTreeMap::new(), "when the job ends");
        }
    }
    timeless_loops(set, &mut errors);
    errors.finish(())
}

fn names(set: &TaskSet, errors: &mut Diagnostics) {
    let mut seen = HashMap::new();
    for name in set.objects.iter().map(|object| &object.name).chain(set.tasks.iter().map(|task| &task.name)) {
        if let Some(first) = seen.insert(&name.text, name.span) {
            errors.push(
                Diagnostic::error(name.span, format!("`{}` is declared twice", name.text)).label(first, "also here"),
            );
        } else if name.text.starts_with('_') {
            errors.push(kernel::trespass(name.span, &name.text));
        }
    }
    let too_many = |span, what, limit| Diagnostic::error(span, format!("there are more than {limit} {what}"));
    set.tasks.get(MAX_TASKS).into_iter().for_each(|task| errors.push(too_many(task.name.span, "tasks", MAX_TASKS)));
    set.objects
        .get(MAX_OBJECTS)
        .into_iter()
        .for_each(|object| errors.push(too_many(object.name.span, "objects", MAX_OBJECTS)));
    for object in &set.objects {
        let problem = match object.kind {
            ObjectKind::Resource(Protocol::Ceiling) if set.is_freertos => "FreeRTOS has no priority ceilings",
            ObjectKind::Resource(Protocol::Inherit | Protocol::Ceiling) if set.policy == Policy::EarliestDeadline => {
                "inheritance and ceilings need fixed priorities"
            }
            _ => continue,
        };
        errors.push(Diagnostic::error(object.name.span, problem));
    }
}

fn header(set: &TaskSet, task: &Task, errors: &mut Diagnostics) {
    let error = |message: &str| Diagnostic::error(task.name.span, format!("`{}` {message}", task.name.text));
    let is_ranked = matches!(set.policy, Policy::RateMonotonic | Policy::EarliestDeadline);
    match task.arrival {
        Arrival::Interrupt { .. } => {}
        _ if !is_ranked && task.priority.is_none() => {
            errors.push(error("has no priority").help("add `priority N`; larger is more urgent"))
        }
        Arrival::Periodic { .. } | Arrival::Sporadic { .. } if is_ranked && task.priority.is_some() => {
            errors.push(
                error("has a priority, but this scheduler ranks it by its period or deadline")
                    .help("remove the priority"),
            );
        }
        Arrival::Periodic { period, offset, .. }
            if set.tick > 0 && (period % set.tick != 0 || offset % set.tick != 0) =>
        {
            errors
                .push(error("is released between two ticks").help("make its period and offset whole numbers of ticks"));
        }
        _ => {}
    }
}

/// How often each resource is held, and where it was last taken.
type Held<'a> = BTreeMap<&'a str, (u32, Span)>;

struct Body<'a, 'e> {
    set: &'a TaskSet,
    kernel: &'a Kernel,
    task: &'a Task,
    errors: &'e mut Diagnostics,
    held: Held<'a>,
    in_critical: bool,
    in_deadline: bool,
}

impl<'a> Body<'a, '_> {
    /// Says whether the block can end.
    fn block(&mut self, block: &'a [Statement]) -> bool {
        let Some(endless) = block.iter().position(|statement| !self.statement(statement)) else { return true };
        if let Some(next) = block.get(endless + 1) {
            self.errors
                .push(Diagnostic::error(next.span, "this is never reached, since the loop before it never ends"));
        }
        false
    }

    fn expect_held(&mut self, expected: &Held<'_>, when: &str) {
        for (own, other) in [(&self.held, expected), (expected, &self.held)] {
            for (name, &(_, span)) in
                own.iter().filter(|(name, own)| other.get(*name).is_none_or(|other| other.0 < own.0))
            {
                self.errors
                    .push(Diagnostic::error(span, format!("`{name}` is taken here, but not released as often {when}")));
            }
        }
    }

    fn statement(&mut self, statement: &'a Statement) -> bool {
        let before = self.held.clone();
        match &statement.kind {
            StatementKind::Run(_) => true,
            StatementKind::Call(call) => {
                if call.name.text == "get_resource" && call.timeout() != FOREVER {
                    let help = "write `if (get_resource(...)) { ... } else { ... }`";
                    self.errors.push(Diagnostic::error(statement.span, "this may fail to get the resource").help(help));
                }
                self.call(call, statement.span);
                true
            }
            StatementKind::If(call, blocks) => {
                self.call(call, statement.span);
                let failed = if call.name.text == "get_resource" && call.timeout() != FOREVER {
                    before
                } else {
                    self.held.clone()
                };
                self.branches(blocks.iter().zip([self.held.clone(), failed]))
            }
            StatementKind::Either(blocks) => self.branches(blocks.iter().zip(std::iter::repeat(before))),
            StatementKind::Loop(body) | StatementKind::Repeat(_, body) => {
                let ends = self.block(body);
                if ends {
                    self.expect_held(&before, "within one round of the loop");
                }
                self.held = before;
                matches!(statement.kind, StatementKind::Repeat(count, _) if ends || count.least == 0)
            }
            StatementKind::Deadline(_, body) => self.scope(statement, body, |own| &mut own.in_deadline),
            StatementKind::Critical(body) => self.scope(statement, body, |own| &mut own.in_critical),
        }
    }

    fn scope(&mut self, statement: &Statement, body: &'a [Statement], flag: fn(&mut Self) -> &mut bool) -> bool {
        let was_inside = std::mem::replace(flag(self), true);
        if was_inside {
            self.errors.push(Diagnostic::error(statement.span, "this block is inside another of its kind"));
        }
        let ends = self.block(body);
        *flag(self) = was_inside;
        ends
    }

    fn branches(&mut self, branches: impl Iterator<Item = (&'a Vec<Statement>, Held<'a>)>) -> bool {
        let mut after: Option<Held<'a>> = None;
        for (block, held) in branches {
            self.held = held;
            if self.block(block) {
                after.iter().for_each(|first| self.expect_held(first, "on every branch"));
                after.get_or_insert_with(|| self.held.clone());
            }
        }
        after.map(|after| self.held = after).is_some()
    }

    fn call(&mut self, call: &'a Call, span: Span) {
        if let Err(error) = self.check_call(call, span) {
            self.errors.push(error);
        }
    }

    fn check_call(&mut self, call: &'a Call, span: Span) -> syntax::Result<()> {
        let name = &call.name.text[..];
        if !self.kernel.syscalls().any(|known| known == name) || kernel::IMPLICIT_CALLS.contains(&name) {
            let known = self.kernel.syscalls().filter(|known| !kernel::IMPLICIT_CALLS.contains(known));
            return Err(Diagnostic::error(call.name.span, format!("the kernel has no syscall `{name}` for tasks"))
                .suggest(name, known));
        }
        let object = call.object.as_ref().map(|object| {
            let known = self.set.objects.iter().map(|known| &known.name.text);
            let undeclared = || {
                Diagnostic::error(object.span, format!("`{}` is not declared", object.text))
                    .suggest(&object.text, known)
            };
            self.set.object(&object.text).ok_or_else(undeclared)
        });
        let object = object.transpose()?;
        let Some((noun, time)) = kernel::signature(name) else { return Ok(()) };
        let error = |message: String| Err(Diagnostic::error(span, message));
        match (noun, object) {
            (Some(noun), object) if object.is_none_or(|object| object.kind.noun() != noun) => {
                return error(format!("`{name}` needs the name of a declared {noun}"));
            }
            (None, Some(_)) => return error(format!("`{name}` takes no object")),
            _ => {}
        }
        match (time, call.time) {
            (Time::None, Some(_)) => return error(format!("`{name}` takes no time")),
            (Time::Duration, None | Some(FOREVER)) => return error(format!("`{name}` needs a time")),
            _ => {}
        }
        let may_wait = time != Time::None && call.timeout() != 0;
        if self.task.arrival.is_interrupt() && (may_wait || noun == Some("resource") || name == "yield") {
            return error("an interrupt handler cannot wait, yield or own a resource".into());
        }
        if self.in_critical && may_wait {
            return error("a task cannot wait in a critical section".into());
        }
        let Some(resource) = object.map(|object| &object.name.text[..]) else { return Ok(()) };
        match (name, self.held.get(resource).map_or(0, |held| held.0)) {
            ("get_resource", count) => _ = self.held.insert(resource, (count + 1, span)),
            ("release_resource", 0) => return error(format!("`{resource}` is released but not held")),
            ("release_resource", 1) => _ = self.held.remove(resource),
            ("release_resource", _) => _ = self.held.entry(resource).and_modify(|held| held.0 -= 1),
            _ => {}
        }
        Ok(())
    }
}

/// A loop that can only spin in no time would stop the clock, and every deadline would then be met.
fn timeless_loops(set: &TaskSet, errors: &mut Diagnostics) {
    let statements = set.tasks.iter().flat_map(|task| flatten(&task.body));
    let loops = statements.filter_map(|statement| {
        if let StatementKind::Loop(body) = &statement.kind { Some((statement.span, body)) } else { None }
    });
    let mut suspects: Vec<_> = loops.collect();
    loop {
        let calls = suspects.iter().flat_map(|(_, body)| flatten(body)).filter_map(Statement::call);
        let signals = calls.filter(|call| matches!(&call.name.text[..], "set_event" | "give" | "send"));
        let fed_in_no_time: HashSet<&str> = signals.filter_map(|call| Some(&call.object.as_ref()?.text[..])).collect();
        let count = suspects.len();
        suspects.retain(|(_, body)| !takes_time(set, body, &fed_in_no_time));
        if suspects.len() == count {
            break;
        }
    }
    for (span, _) in suspects {
        errors.push(
            Diagnostic::error(span, "this loop can go round without any time passing")
                .help("give each way through it a `run` or a `sleep`"),
        );
    }
}

fn takes_time(set: &TaskSet, block: &[Statement], fed_in_no_time: &HashSet<&str>) -> bool {
    let is_slow = |call: &Call| {
        let is_paced = call.object.as_ref().is_some_and(|object| !fed_in_no_time.contains(&object.text[..]));
        let waits =
            matches!(&call.name.text[..], "wait_event" | "take" | "receive") && is_paced || call.name.text == "sleep";
        set.kernel_time.most > 0 || waits && call.timeout() != 0
    };
    block.iter().any(|statement| match &statement.kind {
        StatementKind::Run(time) => time.most > 0,
        StatementKind::Loop(_) => true,
        StatementKind::Repeat(count, _) if count.least == 0 => false,
        _ => {
            let blocks = statement.blocks();
            statement.call().is_some_and(is_slow)
                || !blocks.is_empty() && blocks.iter().all(|block| takes_time(set, block, fed_in_no_time))
        }
    })
}
