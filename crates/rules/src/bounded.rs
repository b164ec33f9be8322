//! A bounded search for bugs in a large tree. It steers towards the states in which an induction failed, and walks
//! at random in small parts of the tree. It proves nothing.

use engine::Control;
use ir::VariableId;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::findings::{Check, Checks, Move, Settings, Usage, Witness};
use crate::propagate::Propagator;
use crate::spec::Role;
use crate::stepper::State;
use crate::system::System;
use crate::tree::NodeId;

const WALKS: usize = 240;
const CHANGES_PER_WALK: usize = 200;
const STATES_PER_PROPAGATION: usize = 300;
/// In larger systems the start-up is followed in one order only.
const MOST_RULES_TO_EXPLORE_START_UP: usize = 3000;
const MOST_SHRINKING_RUNS: usize = 600;

/// What the user does.
#[derive(Clone, Default)]
struct Plan {
    fixed: Settings,
    changes: Vec<Settings>,
}

pub struct Bounded<'a> {
    system: &'a System,
    control: &'a Control,
    usage: &'a Usage,
    propagator: Propagator<'a>,
    random: ChaCha8Rng,
    simultaneous: bool,
    found: Vec<(Check, Witness)>,
}

impl<'a> Bounded<'a> {
    pub fn new(system: &'a System, control: &'a Control, usage: &'a Usage, wanted: Checks, simultaneous: bool) -> Self {
        let mut propagator = Propagator::new(system, control, usage, wanted);
        propagator.budget = STATES_PER_PROPAGATION;
        Bounded {
            system,
            control,
            usage,
            propagator,
            random: ChaCha8Rng::seed_from_u64(0),
            simultaneous,
            found: Vec::new(),
        }
    }

    /// `hints` are values of inputs and fixed properties, and `places` one node of each sort.
    pub fn run(mut self, hints: &[Settings], places: &[NodeId]) -> Vec<(Check, Witness)> {
        self.attempt(Plan::default(), None);
        for hint in hints {
            let plan = self.steer(hint);
            self.attempt(plan, None);
        }
        for walk in 0..WALKS {
            if self.is_done() {
                break;
            }
            let plan = self.wander(places[places.len() - 1 - walk % places.len()]);
            let postponed = self.usage.doubtful().choose(&mut self.random).copied().filter(|_| walk % 2 == 1);
            self.attempt(plan, postponed);
        }
        self.found
    }

    fn is_done(&self) -> bool {
        let wanted = self.propagator.wanted.without(Check::Defined);
        let is_using_all = !wanted.has(Check::NoRedundantRule) || self.usage.doubtful().is_empty();
        wanted.without(Check::NoRedundantRule).is_empty() && is_using_all || self.control.poll().is_err()
    }

    /// Goes to the hint's values, then changes each input there and back, then walks on.
    fn steer(&mut self, hint: &Settings) -> Plan {
        let is_fixed = |setting: &(VariableId, i64)| self.system.space.slot(setting.0).role == Role::Fixed;
        let (fixed, inputs): (Settings, Settings) = hint.iter().copied().partition(is_fixed);
        let mut changes: Vec<_> = inputs.iter().map(|&setting| vec![setting]).collect();
        for &(input, value) in inputs.iter().rev() {
            let range = self.system.range(input);
            let others = [value - 1, value + 1].into_iter().filter(|&other| range.contains(other));
            changes.extend(others.flat_map(|other| [vec![(input, other)], vec![(input, value)]]));
        }
        changes.extend(self.random_changes(&inputs.iter().map(|setting| setting.0).collect::<Vec<_>>()));
        Plan { fixed, changes }
    }

    /// Uses the shared properties, and those of a node, of the nodes above it and of a few below it.
    fn wander(&mut self, place: NodeId) -> Plan {
        let space = &self.system.space;
        let mut nodes: Vec<_> =
            space.tree.subtree(place).take(*[4, 16, 64, 1024].choose(&mut self.random).unwrap_or(&4)).collect();
        if self.random.random() {
            nodes.shuffle(&mut self.random);
            nodes.truncate(self.random.random_range(2..16));
        }
        let own = nodes.into_iter().chain(space.tree.lineage(place).skip(1)).flat_map(|node| space.variables(node));
        let variables: Vec<_> = (0..space.spec.shared.len() as u32).map(VariableId).chain(own).collect();
        let with_role =
            |role| variables.iter().copied().filter(|&variable| space.slot(variable).role == role).collect::<Vec<_>>();
        let bias = self.random.random();
        let fixed = with_role(Role::Fixed).into_iter().map(|variable| self.random_setting(variable, bias)).collect();
        Plan { fixed, changes: self.random_changes(&with_role(Role::Input)) }
    }

    /// A `bias` that holds for a whole walk lets it reach the states in which most inputs agree.
    fn random_setting(&mut self, variable: VariableId, bias: f64) -> (VariableId, i64) {
        let range = self.system.range(variable);
        let end = if self.random.random_bool(bias) { range.max } else { range.min };
        let is_inside = range.max - range.min > 1 && self.random.random_bool(0.7);
        (variable, if is_inside { self.random.random_range(range.min..=range.max) } else { end })
    }

    fn random_changes(&mut self, inputs: &[VariableId]) -> Vec<Settings> {
        let bias = self.random.random_range(0.1..0.9);
        let change = |_| {
            let count = if self.simultaneous { self.random.random_range(1..=4) } else { 1 };
            let mut chosen: Vec<_> = (0..count).filter_map(|_| inputs.choose(&mut self.random).copied()).collect();
            chosen.sort_unstable();
            chosen.dedup();
            chosen.into_iter().map(|input| self.random_setting(input, bias)).collect()
        };
        (0..CHANGES_PER_WALK).map(change).collect()
    }

    fn attempt(&mut self, plan: Plan, postponed: Option<usize>) {
        while !self.is_done()
            && let Some((check, witness)) = self.play(&plan, postponed)
        {
            let others = std::mem::replace(&mut self.propagator.wanted, Checks::default().with(check)).without(check);
            let witness = self.shrink(witness, postponed);
            self.found.push((check, witness));
            self.propagator.wanted = others;
        }
    }

    /// The first thing to go wrong under a plan.
    fn play(&mut self, plan: &Plan, postponed: Option<usize>) -> Option<(Check, Witness)> {
        let mut state: State = self.propagator.stepper.start(&plan.fixed);
        let is_hurried = postponed.is_some() || self.system.rules.len() > MOST_RULES_TO_EXPLORE_START_UP;
        let mut moves = if is_hurried { self.propagator.hurry(&mut state, postponed) } else { Vec::new() };
        for change in [None].into_iter().chain(plan.changes.iter().cloned().map(Some)) {
            let change = change.map(|mut settings| {
                settings.retain(|&(input, value)| self.propagator.stepper.get(&state, input) != value);
                settings
            });
            if change.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            let is_start_up = change.is_none();
            let mut propagation = self.propagator.explore(&state, change.map(Move::Change));
            if let Some((check, witness)) = propagation.findings.pop() {
                return Some((check, witness.after(&plan.fixed, &moves)));
            }
            // A change after which nothing settles is left out.
            match propagation.ends.pop() {
                _ if self.is_done() => return None,
                Some((end, firings)) => (state, _) = (end, moves.extend(firings)),
                None if is_start_up => return None,
                None => {}
            }
        }
        None
    }

    /// Leaves out ever smaller parts of what the user did, as long as the same check fails.
    fn shrink(&mut self, mut best: Witness, postponed: Option<usize>) -> Witness {
        let mut runs = 0;
        let mut size = Plan::of(&best, self.system).len().next_power_of_two();
        while size > 0 {
            let (mut start, mut has_shrunk) = (0, false);
            while let Some(plan) =
                Plan::of(&best, self.system).without(start, size).filter(|_| runs < MOST_SHRINKING_RUNS)
            {
                runs += 1;
                match self.play(&plan, postponed) {
                    Some((_, smaller)) => (best, has_shrunk) = (smaller, true),
                    None => start += size,
                }
            }
            if size > 1 || !has_shrunk {
                size /= 2;
            }
        }
        best
    }
}

impl Plan {
    fn of(witness: &Witness, system: &System) -> Plan {
        let is_unusual =
            |&(variable, value): &(VariableId, i64)| system.space.program.variable(variable).initial[0] != value;
        let changes = witness
            .moves
            .iter()
            .filter_map(|step| if let Move::Change(settings) = step { Some(settings.clone()) } else { None });
        Plan { fixed: witness.fixed.iter().copied().filter(is_unusual).collect(), changes: changes.collect() }
    }

    /// The number of settings, the changes' first.
    fn len(&self) -> usize {
        self.changes.iter().map(Vec::len).sum::<usize>() + self.fixed.len()
    }

    fn without(mut self, start: usize, count: usize) -> Option<Plan> {
        let mut numbers = 0..;
        for settings in self.changes.iter_mut().chain([&mut self.fixed]) {
            settings.retain(|_| numbers.next().is_none_or(|number| !(start..start + count).contains(&number)));
        }
        (start < numbers.start).then_some(self)
    }
}
