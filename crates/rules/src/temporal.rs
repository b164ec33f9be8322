//! Infinite runs, step by step through the engine. Rules that may fire do, and the user may stop in any settled state.

use engine::{Automaton, Control, Covering, Infinite, Limit, Model, State, Successors};
use ir::{Expr, Fault};

use crate::exhaustive::fixed_values;
use crate::findings::{Evidence, Move, Witness};
use crate::spec::Role;
use crate::stepper::{Stepper, combinations, user_moves};
use crate::system::System;

pub struct Runs<'a> {
    pub system: &'a System,
    pub atoms: &'a [Expr],
    pub simultaneous: bool,
}

pub enum Found {
    None,
    Run(Witness),
    /// Some step divides by zero or never ends, or the engine's run is not a real one.
    Undefined,
    Limit(Limit),
}

impl Runs<'_> {
    /// Also gives the number of states stored.
    pub fn find(&self, automaton: &Automaton, control: &Control) -> (Found, u64) {
        let (found, counts) = engine::find_run(self, control, automaton, Covering::OutsideCycles);
        let run = |states: &engine::Path, loop_start| self.witness(automaton, states, loop_start).map_or(Found::Undefined, Found::Run);
        let found = match found {
            Infinite::None => Found::None,
            Infinite::Lasso(lasso) => run(&lasso.states, Some(lasso.loop_start)),
            Infinite::Prefix(path) => run(&path, None),
            Infinite::Failure(_) => Found::Undefined,
            Infinite::Limit(limit) => Found::Limit(limit),
        };
        (found, counts.states)
    }

    /// Each move that the state allows, with where it leads. No move stands for the user's doing nothing.
    fn successors(&self, stepper: &mut Stepper, key: &[u64]) -> Vec<(Option<Move>, Result<Vec<u64>, Fault>)> {
        let ready = stepper.all_ready(&mut key.to_vec());
        let mut successors = if ready.is_empty() { vec![(None, Ok(key.to_vec()))] } else { Vec::new() };
        let changes = user_moves(self.system, key, self.simultaneous).take_while(|_| ready.is_empty());
        for step in changes.chain(ready.iter().map(|&rule| Move::Fire(rule))) {
            let mut state = key.to_vec();
            let result = stepper.take(&step, &mut state);
            successors.push((Some(step), result.map(|()| state)));
        }
        successors
    }

    fn witness(&self, automaton: &Automaton, states: &engine::Path, loop_start: Option<usize>) -> Option<Witness> {
        let (mut stepper, mut moves, mut repeats_from) = (self.scratch(), Vec::new(), None);
        for (index, pair) in states.windows(2).enumerate() {
            if loop_start == Some(index) {
                repeats_from = Some(moves.len());
            }
            let mut successors = self.successors(&mut stepper, &pair[0].key).into_iter();
            moves.extend(successors.find(|(_, state)| state.as_ref() == Ok(&pair[1].key))?.0);
        }
        let once_round = &states[..states.len() - usize::from(loop_start.is_some())];
        let labels: Vec<_> = once_round.iter().map(|state| self.labels(&mut stepper, state.as_state())).collect();
        let fixed = fixed_values(self.system, &states.first()?.key);
        automaton.accepts(&labels, loop_start).then_some(Witness { fixed, moves, evidence: Evidence::Run(repeats_from) })
    }
}

impl<'a> Model for Runs<'a> {
    type Scratch = Stepper<'a>;

    fn key_bits(&self) -> usize {
        self.system.layout.words() * 64
    }

    fn scratch(&self) -> Stepper<'a> {
        Stepper::new(self.system)
    }

    fn initial(&self, stepper: &mut Stepper, out: &mut Successors) {
        let fixed = self.system.with_role(Role::Fixed).collect();
        combinations(self.system, fixed).for_each(|fixed| out.push(&stepper.start(&fixed), &[]));
    }

    fn expand(&self, stepper: &mut Stepper, state: State<'_>, out: &mut Successors) {
        for (_, successor) in self.successors(stepper, state.key) {
            match successor {
                Ok(successor) => out.push(&successor, &[]),
                Err(Fault::Range { .. }) => {}
                Err(_) => out.fail(),
            }
        }
        if std::mem::take(&mut stepper.has_divided) {
            out.fail();
        }
    }

    fn labels(&self, stepper: &mut Stepper, state: State<'_>) -> u64 {
        let mut state = state.key.to_vec();
        let is_settled = stepper.all_ready(&mut state).is_empty();
        let holds = self.atoms.iter().map(|atom| u64::from(stepper.holds_given(atom, &mut state, is_settled)));
        holds.zip(0..).map(|(holds, bit)| holds << bit).sum()
    }
}
