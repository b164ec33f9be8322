//! Stepping through a network with exact times, by hand or at random.

use crate::compile::{Compiled, Purpose, Question};
use crate::replay::concrete::Concrete;
use crate::replay::route::OwnedLeg;
use crate::replay::valuation::{Valuation, Window};
use crate::semantics::View;
use crate::{Configuration, Move, Network, Run, Time, describe};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use zones::Constraint;

/// How far past its earliest moment a random delay may go when nothing bounds it.
const OPEN_ENDED_SPREAD: i64 = 10;

/// A transition that can be taken next.
#[derive(Clone, Debug)]
pub struct Choice {
    pub moves: Vec<Move>,
    /// The delays after which it can be taken.
    pub window: Window,
    /// What is wrong, if taking it breaks the model's rules.
    pub error: Option<String>,
    leg: Option<OwnedLeg>,
}

pub struct Simulation<'s> {
    concrete: Concrete<'s>,
    random: ChaCha8Rng,
}

/// Where a delay from a valuation can lead.
struct Future<'f> {
    valuation: &'f Valuation,
    leg: &'f OwnedLeg,
}

impl Future<'_> {
    fn window(&self, constraints: &[Constraint]) -> Option<Window> {
        Window::of(self.valuation, self.leg, constraints.iter().chain(&self.leg.invariant))
    }
}

impl View for Future<'_> {
    fn meets_each(&self, constraints: &[Constraint]) -> bool {
        constraints.iter().all(|&constraint| self.window(&[constraint]).is_some())
    }

    fn meets(&mut self, constraints: &[Constraint]) -> bool {
        self.window(constraints).is_some()
    }
}

/// Lends `drive` a simulation in an initial state, and returns the run that it made. Fails, with the reason, if the
/// network has no such state.
pub fn simulate<T>(
    network: &Network,
    seed: u64,
    drive: impl FnOnce(&mut Simulation<'_>) -> T,
) -> Result<(Run, T), String> {
    let compiled = Compiled::new(network, &Question::default(), Purpose::Replay);
    let mut simulation = Simulation { concrete: Concrete::new(&compiled), random: ChaCha8Rng::seed_from_u64(seed) };
    if let Some((moves, failure)) = simulation.concrete.failure() {
        return Err(describe::failure(network, &moves, failure));
    }
    let origin = simulation.concrete.valuation.clone();
    let mut starts = simulation.concrete.offer(&mut origin.clone()).legs;
    starts.retain(|leg| origin.meets_each(&leg.invariant));
    let start = starts.choose(&mut simulation.random).and_then(|leg| simulation.concrete.take(leg.clone()));
    start.ok_or(describe::NO_INITIAL_STATE)?;
    let result = drive(&mut simulation);
    Ok((simulation.concrete.into_run(), result))
}

impl Simulation<'_> {
    pub fn configuration(&self) -> Configuration {
        self.concrete.configuration()
    }

    /// Empty in a deadlock.
    pub fn choices(&mut self) -> Vec<Choice> {
        let (valuation, Some(leg)) = (self.concrete.valuation.clone(), self.concrete.leg.clone()) else {
            return Vec::new();
        };
        let (future, network) = (Future { valuation: &valuation, leg: &leg }, self.concrete.compiled.network);
        let mut view = Future { ..future };
        let offer = self.concrete.offer(&mut view);
        let sound = offer.legs.into_iter().filter_map(|leg| {
            let arrival = leg.invariant.iter().map(|bound| bound.before(&leg.assignments));
            let window = future.window(&arrival.chain(leg.guard.iter().copied()).collect::<Vec<_>>())?;
            Some(Choice { moves: leg.moves.clone(), window, error: None, leg: Some(leg) })
        });
        let failing = offer.failures.into_iter().filter_map(|(moves, guard, failure)| {
            Some(Choice {
                window: future.window(&guard)?,
                error: Some(describe::failure(network, &moves, failure)),
                moves,
                leg: None,
            })
        });
        sound.chain(failing).collect()
    }

    /// Waits, and takes one of the current choices. Fails, with the reason, on a delay outside its window or an error.
    pub fn take(&mut self, choice: &Choice, delay: &Time) -> Result<(), String> {
        let refusal = || format!("the transition is not possible after a delay of {delay}");
        choice.window.contains(delay).then(|| self.concrete.wait(delay)).flatten().ok_or_else(refusal)?;
        choice
            .leg
            .clone()
            .and_then(|leg| self.concrete.take(leg))
            .ok_or_else(|| choice.error.clone().unwrap_or_else(refusal))
    }

    /// One of the choices, and a delay in its window.
    pub fn pick(&mut self, choices: &[Choice]) -> Option<(Choice, Time)> {
        let choice = choices.choose(&mut self.random)?;
        let Window { earliest, latest, .. } = &choice.window;
        let width = latest.as_ref().and_then(|latest| (latest - earliest).ceil().to_fraction());
        let delay =
            earliest + &Time::from(self.random.random_range(0..=width.map_or(OPEN_ENDED_SPREAD, |width| width.0)));
        Some((choice.clone(), if choice.window.contains(&delay) { delay } else { choice.window.simplest() }))
    }
}
