//! A plain simulator of periodic tasks, tick by tick and over every choice of whole times. It follows docs/rtos.md and
//! shares nothing with the kernel model.

use std::collections::HashSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Plain,
    Inherit,
    Ceiling,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Run(u32, u32),
    Sleep(u32),
    Set,
    /// For the one event, with a timeout.
    Wait(u32),
    /// With a timeout, and where to go on if it passes.
    Get(usize, Option<u32>, usize),
    Release(usize),
}

#[derive(Clone, Debug)]
pub struct Task {
    pub priority: u32,
    pub period: u32,
    pub offset: u32,
    pub ops: Vec<Op>,
}

#[derive(Clone, Debug)]
pub struct System {
    pub tasks: Vec<Task>,
    pub resources: Vec<Protocol>,
    pub kernel_time: (u32, u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Wait {
    Nothing,
    #[default]
    Release,
    Sleep,
    Event,
    Resource(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct TaskState {
    next_op: usize,
    /// What is left of the stretch of code that it is in.
    code: Option<u32>,
    wait: Wait,
    timer: Option<u32>,
    priority: u32,
    until_release: u32,
    /// The ages of its unfinished jobs.
    jobs: Vec<u32>,
    is_released: bool,
    /// Its syscall has blocked, and has not returned.
    is_in_call: bool,
    has_finished: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    tasks: Vec<TaskState>,
    /// Ready tasks and waiters, each in the order of service.
    ready: Vec<usize>,
    waiters: Vec<usize>,
    owners: Vec<Option<usize>>,
    event: bool,
    /// The time left in the kernel, and on whose call.
    kernel: Option<(u32, Option<usize>)>,
    timer_is_due: bool,
    /// The running task's code has ended at this instant.
    is_finishing: bool,
}

/// For each task: its worst response, and whether a job outlasts its period. Runs are cut at the first such job.
pub fn simulate(system: &System) -> Vec<(u32, bool)> {
    let task = |task: &Task| TaskState {
        priority: task.priority,
        until_release: task.offset,
        is_in_call: true,
        ..TaskState::default()
    };
    let start = State {
        tasks: system.tasks.iter().map(task).collect(),
        owners: vec![None; system.resources.len()],
        ..State::default()
    };
    let mut results = vec![(0, false); system.tasks.len()];
    let (mut seen, mut stack) = (HashSet::new(), vec![start]);
    while let Some(state) = stack.pop() {
        if seen.insert(state.clone()) {
            stack.extend(state.successors(system, &mut results));
        }
    }
    results
}

impl State {
    fn successors(mut self, system: &System, results: &mut [(u32, bool)]) -> Vec<State> {
        let running = self.ready.first().copied();
        if let Some((0, _)) = self.kernel {
            self.kernel = None;
            running.into_iter().for_each(|task| self.tasks[task].is_in_call = false);
        }
        if let Some(task) = running.filter(|&task| self.kernel.is_none() && self.tasks[task].code == Some(0)) {
            (self.tasks[task].code, self.is_finishing) = (None, true);
        }
        for (index, (own, task)) in self.tasks.iter_mut().zip(&system.tasks).enumerate() {
            let has_returned =
                own.code.is_none() && !own.is_in_call && self.kernel.is_none_or(|(_, caller)| caller != Some(index));
            if own.next_op == task.ops.len() && has_returned && !own.has_finished {
                results[index].0 = results[index].0.max(own.jobs.remove(0));
                own.has_finished = true;
            }
            if own.until_release == 0 {
                (own.until_release, own.is_released, self.timer_is_due) = (task.period, true, true);
                own.jobs.push(0);
            }
            self.timer_is_due |= own.timer == Some(0);
        }
        match running {
            _ if self.kernel.is_some() => self.tick(results),
            _ if self.timer_is_due && !self.is_finishing => self.interrupt(system),
            Some(task) if self.tasks[task].code.is_none() => self.execute(task, system),
            _ => self.tick(results),
        }
    }

    /// Says whether every job is still within its period.
    fn is_in_time(&self, results: &mut [(u32, bool)]) -> bool {
        let late = self.tasks.iter().zip(results).filter(|(own, _)| own.jobs.len() > 1);
        late.map(|(_, result)| result.1 = true).count() == 0
    }

    fn tick(mut self, results: &mut [(u32, bool)]) -> Vec<State> {
        if !self.is_in_time(results) {
            return Vec::new();
        }
        match (&mut self.kernel, self.ready.first()) {
            (Some((left, _)), _) => *left -= 1,
            (None, Some(&task)) => *self.tasks[task].code.as_mut().unwrap() -= 1,
            (None, None) => {}
        }
        for own in &mut self.tasks {
            own.until_release -= 1;
            own.jobs.iter_mut().for_each(|age| *age += 1);
            own.timer = own.timer.map(|left| left.saturating_sub(1));
        }
        vec![self]
    }

    fn interrupt(mut self, system: &System) -> Vec<State> {
        self.timer_is_due = false;
        for task in 0..self.tasks.len() {
            let own = &mut self.tasks[task];
            if own.timer == Some(0) {
                if let Op::Get(.., skip) = system.tasks[task].ops[own.next_op - 1] {
                    own.next_op = skip;
                }
                self.wake(task);
            } else if own.wait == Wait::Release && own.is_released {
                (own.is_released, own.has_finished, own.next_op) = (false, false, 0);
                self.wake(task);
            }
        }
        self.leave_through_scheduler(None, system)
    }

    fn execute(mut self, task: usize, system: &System) -> Vec<State> {
        let own = &mut self.tasks[task];
        let op = system.tasks[task].ops.get(own.next_op).copied();
        own.next_op += usize::from(op.is_some());
        match op {
            None if own.is_released => (own.is_released, own.has_finished, own.next_op) = (false, false, 0),
            None => self.block(task, Wait::Release, None),
            Some(Op::Run(best, worst)) => {
                let with = |time| {
                    let mut state = State { is_finishing: false, ..self.clone() };
                    state.tasks[task].code = Some(time);
                    state
                };
                return (best..=worst).map(with).collect();
            }
            Some(Op::Sleep(time)) => self.block(task, Wait::Sleep, Some(time)),
            Some(Op::Set) => self.event = self.wake_first(Wait::Event).is_none(),
            Some(Op::Wait(_)) if self.event => self.event = false,
            Some(Op::Wait(time)) => self.block(task, Wait::Event, Some(time)),
            Some(Op::Get(resource, ..)) if self.owners[resource].is_none() => self.owners[resource] = Some(task),
            Some(Op::Get(resource, timeout, _)) => self.block(task, Wait::Resource(resource), timeout),
            Some(Op::Release(resource)) => self.owners[resource] = self.wake_first(Wait::Resource(resource)),
        }
        self.leave_through_scheduler(Some(task), system)
    }

    fn block(&mut self, task: usize, wait: Wait, timer: Option<u32>) {
        self.tasks[task] = TaskState { wait, timer, is_in_call: true, ..self.tasks[task].clone() };
        if matches!(wait, Wait::Event | Wait::Resource(_)) {
            self.waiters.push(task);
        }
    }

    fn wake(&mut self, task: usize) {
        (self.tasks[task].wait, self.tasks[task].timer) = (Wait::Nothing, None);
        self.waiters.retain(|&other| other != task);
    }

    fn wake_first(&mut self, wait: Wait) -> Option<usize> {
        self.waiters.iter().copied().find(|&task| self.tasks[task].wait == wait).inspect(|&task| self.wake(task))
    }

    fn priorities(&self, system: &System) -> Vec<u32> {
        let mut priorities: Vec<u32> = system.tasks.iter().map(|task| task.priority).collect();
        for _ in &self.tasks {
            for (resource, owner) in
                self.owners.iter().enumerate().filter_map(|(resource, owner)| Some((resource, (*owner)?)))
            {
                for (other, task) in system.tasks.iter().enumerate() {
                    let is_user = task.ops.iter().any(|op| matches!(op, Op::Get(used, ..) if *used == resource));
                    priorities[owner] = priorities[owner].max(match system.resources[resource] {
                        Protocol::Inherit if self.tasks[other].wait == Wait::Resource(resource) => priorities[other],
                        Protocol::Ceiling if is_user => task.priority,
                        _ => 0,
                    });
                }
            }
        }
        priorities
    }

    fn leave_through_scheduler(mut self, caller: Option<usize>, system: &System) -> Vec<State> {
        let before = self.ready.first().copied();
        self.ready.retain(|&task| self.tasks[task].wait == Wait::Nothing);
        for (task, priority) in self.priorities(system).into_iter().enumerate() {
            let has_moved = std::mem::replace(&mut self.tasks[task].priority, priority) != priority;
            match self.ready.iter().position(|&other| other == task) {
                Some(position) if has_moved => self.ready[..=position].rotate_right(1),
                None if self.tasks[task].wait == Wait::Nothing => self.ready.push(task),
                _ => {}
            }
            if let Some(position) = self.waiters.iter().position(|&other| other == task && has_moved) {
                self.waiters[position..].rotate_left(1);
            }
        }
        for list in [&mut self.ready, &mut self.waiters] {
            list.sort_by_key(|&task| std::cmp::Reverse(self.tasks[task].priority));
        }
        let (best, worst) = system.kernel_time;
        self.is_finishing &= worst == 0 && before == self.ready.first().copied();
        (best..=worst).map(|time| State { kernel: Some((time, caller)), ..self.clone() }).collect()
    }
}
