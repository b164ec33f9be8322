//! Takes single steps in concrete states, through the evaluator.

use std::collections::HashMap;

use ir::{Evaluator, Expr, Fault, FunctionId, Program, VariableId};

use crate::findings::{Move, Settings};
use crate::system::{System, event};

pub type State = Vec<u64>;

pub struct Stepper<'a> {
    pub system: &'a System,
    /// The system's variables, and the code of each step that has been taken so far.
    program: Program,
    firings: HashMap<usize, FunctionId>,
    changes: HashMap<Vec<VariableId>, FunctionId>,
    evaluator: Evaluator<'a>,
    /// Of the last step.
    pub events: Vec<[i64; 3]>,
    /// Whether [`Stepper::holds`] has divided by zero since this was last cleared.
    pub has_divided: bool,
}

impl<'a> Stepper<'a> {
    pub fn new(system: &'a System) -> Stepper<'a> {
        Stepper {
            system,
            program: system.space.program.clone(),
            firings: HashMap::new(),
            changes: HashMap::new(),
            evaluator: Evaluator::new(&system.space.program, &system.layout),
            events: Vec::new(),
            has_divided: false,
        }
    }

    pub fn start(&self, fixed: &Settings) -> State {
        let mut state = self.system.layout.initial().to_vec();
        fixed.iter().for_each(|&(variable, value)| self.system.layout.set(&mut state, variable, 0, value));
        state
    }

    pub fn get(&self, state: &[u64], variable: VariableId) -> i64 {
        self.system.layout.get(state, variable, 0)
    }

    pub fn value(&mut self, expr: &Expr, state: &mut [u64]) -> i64 {
        self.evaluator.value(expr, state).inspect_err(|_| self.has_divided = true).unwrap_or(0)
    }

    pub fn holds(&mut self, expr: &Expr, state: &mut [u64]) -> bool {
        self.value(expr, state) != 0
    }

    /// For an expression that may mention `settled`, which stored states leave false.
    pub fn holds_given(&mut self, expr: &Expr, state: &mut [u64], is_settled: bool) -> bool {
        let flag = self.system.layout.field(self.system.space.settled, 0);
        flag.set(state, is_settled.into());
        let holds = self.holds(expr, state);
        flag.set(state, 0);
        holds
    }

    /// Those of the rules that may fire.
    pub fn ready(&mut self, rules: impl IntoIterator<Item = usize>, state: &mut [u64]) -> Vec<usize> {
        rules.into_iter().filter(|&rule| self.holds(&self.system.rules[rule].may_fire, state)).collect()
    }

    pub fn all_ready(&mut self, state: &mut [u64]) -> Vec<usize> {
        self.ready(0..self.system.rules.len(), state)
    }

    /// The caller has made sure that the move is allowed.
    pub fn take(&mut self, step: &Move, state: &mut [u64]) -> Result<(), Fault> {
        let (system, program) = (self.system, &mut self.program);
        let (function, arguments) = match step {
            Move::Fire(rule) => (
                *self.firings.entry(*rule).or_insert_with(|| program.add_function(system.firing_code(*rule))),
                Vec::new(),
            ),
            Move::Change(settings) => {
                let (inputs, values) = settings.iter().copied().unzip();
                (
                    *self
                        .changes
                        .entry(inputs)
                        .or_insert_with_key(|inputs| program.add_function(system.change_code(inputs))),
                    values,
                )
            }
        };
        let mut evaluator = Evaluator::new(&self.program, &system.layout);
        let result = evaluator.call(function, state, &arguments);
        evaluator.events().clone_into(&mut self.events);
        result.map(drop)
    }

    /// The subject and the detail of each of the last step's events of one kind.
    pub fn events_of(&self, kind: i64) -> impl Iterator<Item = (usize, i64)> {
        self.events.iter().filter(move |event| event[0] == kind).map(|event| (event[1] as usize, event[2]))
    }

    pub fn written(&self) -> Vec<VariableId> {
        self.events_of(event::WROTE).map(|(variable, _)| VariableId(variable as u32)).collect()
    }

    /// Two waves of the last step, as ranges' starts in its events, that begin alike. The step then never ends.
    pub fn repeated_wave(&self, before: &[u64]) -> Option<(usize, usize)> {
        let (mut state, mut seen) = (before.to_vec(), HashMap::new());
        for (at, &[kind, subject, value]) in self.events.iter().enumerate() {
            if kind == event::WROTE {
                self.system.layout.set(&mut state, VariableId(subject as u32), 0, value);
            } else if kind == event::WAVE {
                let wave = self.events[at + 1..].iter().take_while(|later| later[0] != event::WAVE);
                let fired: Vec<_> = wave.filter(|later| later[0] == event::FIRED).map(|later| later[1]).collect();
                if let Some(earlier) = seen.insert((state.clone(), fired), at) {
                    return Some((earlier, at));
                }
            }
        }
        None
    }
}

/// Every way to give these variables values.
pub fn combinations(system: &System, variables: Vec<VariableId>) -> impl Iterator<Item = Settings> {
    let first: Settings = variables.into_iter().map(|variable| (variable, system.range(variable).min)).collect();
    std::iter::successors(Some(first), move |last| {
        let mut next = last.clone();
        let carry = next.iter().position(|&(variable, value)| value < system.range(variable).max)?;
        next[..carry].iter_mut().for_each(|(variable, value)| *value = system.range(*variable).min);
        next[carry].1 += 1;
        Some(next)
    })
}

/// Everything that the user may do in a settled state.
pub fn user_moves<'s>(system: &'s System, state: &'s [u64], simultaneous: bool) -> impl Iterator<Item = Move> + 's {
    let inputs = system.with_role(crate::spec::Role::Input);
    let groups = if simultaneous { vec![inputs.collect()] } else { inputs.map(|input| vec![input]).collect() };
    groups.into_iter().flat_map(|group| combinations(system, group)).filter_map(|mut settings| {
        settings.retain(|&(variable, value)| system.layout.get(state, variable, 0) != value);
        (!settings.is_empty()).then_some(Move::Change(settings))
    })
}
