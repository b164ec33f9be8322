//! Replays a run on the whole tree, checks that it shows what it is said to, and describes it.

use ir::{Fault, VariableId};
use outcome::{Action, Alternative, Change, Place, Step, Trace, TreeNode};
use syntax::{Sources, Span};

use crate::findings::{Check, Evidence, Move, Settings, Witness};
use crate::spec::Role;
use crate::stepper::{State, Stepper};
use crate::system::{Instance, System, event};

/// How many differences between two settled states are named.
const MOST_DIFFERENCES: usize = 4;

struct Replay<'a> {
    system: &'a System,
    sources: &'a Sources,
    stepper: Stepper<'a>,
    state: State,
    /// Kept apart from the searches' own bookkeeping: per rule, whether it may fire.
    ready: Vec<bool>,
    steps: Vec<Step>,
    /// Per event of the last move, how many steps came before it.
    event_steps: Vec<usize>,
}

/// `None` if the run is not one of the system's, or does not show its evidence.
pub fn replay(system: &System, sources: &Sources, witness: &Witness) -> Option<Trace> {
    let stepper = Stepper::new(system);
    let state = stepper.start(&witness.fixed);
    let mut replay =
        Replay { system, sources, stepper, state, ready: Vec::new(), steps: Vec::new(), event_steps: Vec::new() };
    let mut trace = Trace { initial: replay.values(), tree: tree(system), ..Trace::default() };
    replay.describe_start_up(&witness.fixed);
    let mark = match witness.evidence {
        Evidence::Loop(index) | Evidence::Fork(index, _) | Evidence::Run(Some(index)) => index,
        _ => witness.moves.len().saturating_sub(1),
    };
    let (before, after) = witness.moves.split_at_checked(mark)?;
    replay.play(before)?.ok()?;
    let (marked_state, marked_step) = (replay.state.clone(), replay.steps.len());
    let result = replay.play(after)?;
    let only_firings = |moves: &[Move]| !moves.is_empty() && moves.iter().all(|step| matches!(step, Move::Fire(_)));
    trace.ending = match (&witness.evidence, result) {
        (Evidence::Claim(index), Ok(())) => Some(replay.broken_claim(*index)?),
        (Evidence::Conflict(rules, variable), Ok(())) => Some(replay.conflict(*rules, *variable)?),
        (Evidence::Clash, Ok(())) => {
            let (trigger, variable) = replay.stepper.events_of(event::CLASHED).next()?;
            let (rule, name) =
                (replay.name(&system.triggers[trigger]), system.space.full_name(VariableId(variable as u32)));
            Some(format!("In the last step, {rule} and another `on` rule give {name} different values at once."))
        }
        (Evidence::Range, Err(Fault::Range { variable, value, .. })) => {
            let (name, range) = (system.space.full_name(variable), system.range(variable));
            Some(format!("{name} would be {value}, outside its range [{}, {}].", range.min, range.max))
        }
        (Evidence::Division, Err(Fault::DivisionByZero)) => Some("The last step divides by zero.".into()),
        (Evidence::Division, Ok(())) => Some(replay.division()?),
        (Evidence::Cascade, Err(Fault::Check { .. })) => {
            let (first, again) = replay.stepper.repeated_wave(&marked_state)?;
            trace.loop_start = Some(replay.event_steps[first]);
            replay.steps.truncate(replay.event_steps[again]);
            Some("These `on` rules set each other off for ever.".into())
        }
        (Evidence::Loop(_), Ok(())) if replay.state == marked_state && only_firings(after) => {
            trace.loop_start = Some(marked_step);
            Some("Propagation need never settle.".into())
        }
        (Evidence::Fork(_, other), Ok(())) if replay.is_settled() && only_firings(after) && only_firings(other) => {
            let (end, steps) = (std::mem::replace(&mut replay.state, marked_state), std::mem::take(&mut replay.steps));
            replay.play(other)?.ok()?;
            trace.alternative =
                Some(Alternative { shared_steps: marked_step, steps: std::mem::replace(&mut replay.steps, steps) });
            Some(replay.differences(&end).filter(|_| replay.is_settled())?)
        }
        (Evidence::Run(Some(_)), Ok(())) if after.is_empty() && replay.is_settled() => {
            Some("Propagation has settled, and the user may leave it so for ever.".into())
        }
        (Evidence::Run(Some(_)), Ok(())) if replay.state == marked_state && !after.is_empty() => {
            trace.loop_start = Some(marked_step);
            None
        }
        (Evidence::Run(None), Ok(())) => None,
        _ => return None,
    };
    Some(Trace { steps: replay.steps, ..trace })
}

fn tree(system: &System) -> Vec<TreeNode> {
    let space = &system.space;
    let describe = |id| {
        let node = &space.tree.nodes[id];
        TreeNode { path: space.tree.path(id), kind: space.spec.kinds[node.kind].name.text.clone(), parent: node.parent }
    };
    space.tree.ids().map(describe).collect()
}

/// Source text on one line.
pub fn quote(sources: &Sources, span: Span) -> String {
    sources.snippet(span).split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Replay<'_> {
    fn is_settled(&self) -> bool {
        !self.ready.contains(&true)
    }

    fn refresh(&mut self, rules: impl IntoIterator<Item = usize>) {
        self.ready.resize(self.system.rules.len(), false);
        for rule in rules {
            self.ready[rule] = self.stepper.holds(&self.system.rules[rule].may_fire, &mut self.state);
        }
    }

    /// `None` if a move is not allowed. Only the last may fault.
    fn play(&mut self, moves: &[Move]) -> Option<Result<(), Fault>> {
        let mut result = Ok(());
        self.refresh(0..self.system.rules.len());
        for step in moves {
            let is_input = |setting: &(VariableId, i64)| self.system.space.slot(setting.0).role == Role::Input;
            let action = match step {
                _ if result.is_err() => return None,
                Move::Fire(rule) if self.ready[*rule] => self.action(&self.system.rules[*rule]),
                Move::Change(settings) if self.is_settled() && settings.iter().all(is_input) => {
                    let text = if settings.len() == 1 { "changes an input" } else { "changes several inputs" };
                    Action { actor: "user".into(), text: text.into(), ..Action::default() }
                }
                _ => return None,
            };
            let before = self.state.clone();
            result = self.stepper.take(step, &mut self.state);
            self.describe(action, &before);
            self.refresh(self.system.readers.of(self.stepper.written()));
        }
        self.refresh(0..self.system.rules.len());
        Some(result)
    }

    /// The first state of a large tree is too long to read, so the fixed values that stand out get a step.
    fn describe_start_up(&mut self, fixed: &Settings) {
        let unusual =
            fixed.iter().filter(|&&(variable, value)| self.system.space.program.variable(variable).initial[0] != value);
        let changes: Vec<_> = unusual.map(|&(variable, value)| self.change(variable, value)).collect();
        if !changes.is_empty() {
            let action = Action { actor: "start-up".into(), text: "fixes".into(), ..Action::default() };
            self.steps.push(Step { actions: vec![action], changes, ..Step::default() });
        }
    }

    /// One step for the move, and one for each `on` rule that it set off.
    fn describe(&mut self, action: Action, before: &[u64]) {
        let mut values = std::collections::HashMap::new();
        self.steps.push(Step { actions: vec![action], ..Step::default() });
        self.event_steps.clear();
        for &[kind, subject, value] in &self.stepper.events {
            self.event_steps.push(self.steps.len());
            let variable = VariableId(subject as u32);
            if kind == event::FIRED {
                self.steps.push(Step {
                    actions: vec![self.action(&self.system.triggers[subject as usize])],
                    ..Step::default()
                });
            } else if kind == event::WROTE
                && values.insert(variable, value).unwrap_or(self.stepper.get(before, variable)) != value
            {
                let change = self.change(variable, value);
                self.steps.last_mut().into_iter().for_each(|step| step.changes.push(change.clone()));
            }
        }
    }

    fn action(&self, instance: &Instance) -> Action {
        let span = self.system.space.spec.rules[instance.rule].span;
        let place = Place { file: self.sources.get(span.source).name.clone(), line: self.sources.line(span) as u32 };
        let actor = self.system.space.tree.path(instance.node);
        Action { actor, text: quote(self.sources, span), place: Some(place), ..Action::default() }
    }

    fn name(&self, instance: &Instance) -> String {
        let span = self.system.space.spec.rules[instance.rule].span;
        format!(
            "`{}` ({}) at {}",
            quote(self.sources, span),
            self.sources.position(span),
            self.system.space.tree.path(instance.node)
        )
    }

    fn change(&self, variable: VariableId, value: i64) -> Change {
        let value =
            if self.system.space.slot(variable).is_boolean { (value != 0).to_string() } else { value.to_string() };
        Change { name: self.system.space.full_name(variable), value }
    }

    fn variables(&self) -> impl Iterator<Item = VariableId> {
        (0..self.system.space.slots.len() as u32)
            .map(VariableId)
            .filter(|&variable| variable != self.system.space.settled)
    }

    fn values(&self) -> Vec<Change> {
        self.variables().map(|variable| self.change(variable, self.stepper.get(&self.state, variable))).collect()
    }

    fn broken_claim(&mut self, index: usize) -> Option<String> {
        let (claim, is_settled) = (&self.system.claims[index], self.is_settled());
        if self.stepper.holds_given(&claim.holds, &mut self.state, is_settled) || claim.only_when_settled && !is_settled
        {
            return None;
        }
        let (text, position) = (quote(self.sources, claim.span), self.sources.position(claim.span));
        let path = self.system.space.tree.path(claim.node);
        let read = crate::lower::reads([&claim.holds])
            .into_iter()
            .filter(|&variable| self.system.space.slot(variable).node.is_none_or(|node| node == claim.node));
        let values = read.filter(|&variable| variable != self.system.space.settled).map(|variable| {
            format!(
                "{} = {}",
                self.system.space.program.variable(variable).name,
                self.change(variable, self.stepper.get(&self.state, variable)).value
            )
        });
        let values = Some(values.collect::<Vec<_>>().join(", ")).filter(|values| !values.is_empty());
        let place = format!("at {path}{}", values.map(|values| format!(", where {values}")).unwrap_or_default());
        Some(match claim.check {
            Check::Invariants => format!("Propagation has settled, and `{text}` ({position}) is false {place}."),
            _ if claim.is_complement => format!("The groups `{text}` are both enabled, or neither is, {place}."),
            _ => "This state decides the query.".into(),
        })
    }

    fn conflict(&mut self, rules: [usize; 2], variable: VariableId) -> Option<String> {
        let [first, second] = rules.map(|rule| {
            let rule = &self.system.rules[rule];
            let value = self.stepper.value(rule.value_of(variable)?, &mut self.state);
            self.stepper.holds(&rule.head, &mut self.state).then(|| (self.name(rule), self.change(variable, value)))
        });
        let ((first, a), (second, b)) = (first?, second?);
        (a != b).then(|| format!("Now {first} would set {} to {}, and {second} to {}.", a.name, a.value, b.value))
    }

    fn differences(&self, other: &[u64]) -> Option<String> {
        let values = self
            .variables()
            .map(|variable| [other, &self.state].map(|state| (variable, self.stepper.get(state, variable))));
        let differences = values.filter(|[a, b]| a != b).take(MOST_DIFFERENCES).map(|pair| {
            let [first, second] = pair.map(|(variable, value)| self.change(variable, value));
            format!("{} is {} in one and {} in the other", first.name, first.value, second.value)
        });
        let text = differences.collect::<Vec<_>>().join("; ");
        (!text.is_empty()).then(|| format!("Both orders settle, but {text}."))
    }

    fn division(&mut self) -> Option<String> {
        let (space, is_settled) = (&self.system.space, self.is_settled());
        let rules = self.system.rules.iter().map(|rule| (&rule.may_fire, space.spec.rules[rule.rule].span, rule.node));
        let writes = self.system.rules.iter().flat_map(|rule| {
            rule.writes.iter().map(|write| (&write.value, space.spec.rules[rule.rule].span, rule.node))
        });
        let claims = self.system.claims.iter().map(|claim| (&claim.holds, claim.span, claim.node));
        let (_, span, node) = rules.chain(claims).chain(writes).find(|(expr, ..)| {
            self.stepper.has_divided = false;
            self.stepper.holds_given(expr, &mut self.state, is_settled);
            self.stepper.has_divided
        })?;
        Some(format!(
            "`{}` ({}) divides by zero at {}.",
            quote(self.sources, span),
            self.sources.position(span),
            space.tree.path(node)
        ))
    }
}
