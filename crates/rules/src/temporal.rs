//! Infinite runs, step by step through the engine. Rules that may fire do, and the user may stop in any settled state.

use engine::{Automaton, Control, Covering, Infinite, Limit, Model, State, Successors};
use ir::{Expr, Fault};
use syntax::Ltl;

use crate::exhaustive::fixed_values;
use crate::findings::{Evidence, Move, Witness};
use crate::query::Response;
use crate::spec::Role;
use crate::stepper::{Stepper, combinations, user_moves};
use crate::system::System;

/// The runs that fail to give a response.
pub struct Runs<'a> {
    system: &'a System,
    atoms: Vec<&'a Expr>,
    automaton: Automaton,
    simultaneous: bool,
}

type Successor = Result<Vec<u64>, Fault>;

pub enum Found {
    None,
    Run(Witness),
    /// Some step divides by zero or never ends, or the engine's run is not a real one.
    Undefined,
    Limit(Limit),
}

impl<'a> Runs<'a> {
    pub fn new(system: &'a System, response: &'a Response, simultaneous: bool) -> Runs<'a> {
        let never = (!Ltl::Atom(0)).always();
        let formula = if response.premise.is_some() { Ltl::Atom(1).and(never).eventually() } else { never };
        let automaton = Automaton::new(&formula).expect("a formula of two atoms is small");
        Runs {
            system,
            atoms: [&response.conclusion].into_iter().chain(&response.premise).collect(),
            automaton,
            simultaneous,
        }
    }

    /// Also gives the number of states stored.
    pub fn find(&self, control: &Control) -> (Found, u64) {
        let (found, counts) = engine::find_run(self, control, &self.automaton, Covering::OutsideCycles);
        let run =
            |states: &engine::Path, loop_start| self.witness(states, loop_start).map_or(Found::Undefined, Found::Run);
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
    fn successors(&self, stepper: &mut Stepper, key: &[u64]) -> Vec<(Option<Move>, Successor)> {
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

    fn witness(&self, states: &engine::Path, loop_start: Option<usize>) -> Option<Witness> {
        let (mut stepper, mut moves, mut repeats_from) = (self.scratch(), Vec::new(), None);
        for (index, pair) in states.windows(2).enumerate() {
            if loop_start == Some(index) {
                repeats_from = Some(moves.len());
            }
            let mut successors = self.successors(&mut stepper, &pair[0].key).into_iter();
            moves.extend(successors.find(|(_, state)| state.as_ref() == Ok(&pair[1].key))?.0);
        }
        let witness = Witness {
            fixed: fixed_values(self.system, &states.first()?.key),
            moves,
            evidence: Evidence::Run(repeats_from),
        };
        self.accepts(&witness).then_some(witness)
    }

    /// Whether the states of a run fail to give the response. That its moves are allowed is left to the replay.
    pub fn accepts(&self, run: &Witness) -> bool {
        let (Evidence::Run(repeats_from), mut stepper) = (&run.evidence, self.scratch()) else { return false };
        let mut key = stepper.start(&run.fixed);
        let mut labels = vec![self.labels(&mut stepper, State { key: &key, region: &[] })];
        for step in &run.moves {
            if stepper.take(step, &mut key).is_err() {
                return false;
            }
            labels.push(self.labels(&mut stepper, State { key: &key, region: &[] }));
        }
        if repeats_from.is_some_and(|index| index < run.moves.len()) {
            labels.pop();
        }
        self.automaton.accepts(&labels, *repeats_from)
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
