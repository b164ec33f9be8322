//! Searching for a goal state, and stopping a search that has run away.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use engine::{Exploration, Flow, Model, Observer, Order, Path, State, Trail};

use crate::replay::{self, Candidate};
use crate::search::{Abstraction, FirmwareModel, GOAL, Header, Precision, Search, Stepper};
use crate::subject::{Ending, Subject};

/// A search that has stored more states than this may have found its goal by a detour.
const DIRECT_STATES: u64 = 2000;
/// A shortest path to the goal is then sought among this many.
const SHORTENING_STATES: u64 = 15_000;

pub enum Lead {
    /// It meets the target or ends in a fault. For a lasso, where its loop starts.
    Path(Path, Option<usize>),
    /// The search is following a loop for more rounds than it can really make.
    Runaway(Precision),
}

pub fn look<'s>(
    model: &FirmwareModel<'s>,
    search: &Search<'s>,
    traced: &OnceLock<Abstraction>,
) -> (Option<Lead>, Exploration) {
    let explore = |order, budget| {
        let lookout = Lookout { model, search, traced, budget, stored: AtomicU64::new(0), lead: OnceLock::new() };
        let exploration = engine::explore(model, search.control, order, &lookout);
        (lookout.lead.into_inner(), exploration)
    };
    let (lead, exploration) = explore(Order::Mixed, None);
    let Some(Lead::Path(path, _)) = &lead else { return (lead, exploration) };
    let overflows = path.last().is_some_and(|state| Header::unpack(&state.key).ending == Some(Ending::Overflow));
    let shortens = exploration.counts.states > DIRECT_STATES && !overflows;
    (shortens.then(|| explore(Order::Shortest, Some(SHORTENING_STATES)).0).flatten().or(lead), exploration)
}

/// The search looks at where it is going after this many states, and then each time they double.
const FIRST_LOOK: u64 = 1 << 6;
/// How many states of the way it looks at, and how often one guess must recur there to be suspect.
pub const LOOK_LENGTH: usize = 2048;
pub const RUNAWAY_GUESSES: usize = 17;

fn recurring(addresses: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    let mut counts: HashMap<u64, usize> = HashMap::new();
    addresses.for_each(|address| *counts.entry(address).or_default() += 1);
    counts.into_iter().filter(|&(_, count)| count >= RUNAWAY_GUESSES).map(|(address, _)| address)
}

/// Stops a search at a goal. A loop whose bound is guessed may never reach one, so it stops a runaway too.
struct Lookout<'a, 's> {
    model: &'a FirmwareModel<'s>,
    search: &'a Search<'s>,
    traced: &'a OnceLock<Abstraction>,
    /// How many states to store before giving up.
    budget: Option<u64>,
    stored: AtomicU64,
    lead: OnceLock<Lead>,
}

impl Lookout<'_, '_> {
    fn runaway(&self, mut path: Path) -> Option<Precision> {
        path.truncate(LOOK_LENGTH);
        let places = path.iter().map(|state| Header::unpack(&state.key).pc);
        let follows_guess = |pc: &u64| {
            self.search
                .subject
                .firmware
                .slot(*pc)
                .is_some_and(|slot| self.search.findings.follows_guess[slot].load(Relaxed))
        };
        recurring(places.filter(follows_guess)).next()?;
        let candidate = Candidate::new(self.search.retrace(self.traced, &path).ok()?, None);
        refute_runaway(self.search.subject, &candidate, self.search.precision)
    }
}

/// A finer model, if a run follows a loop for more rounds than it can really make.
pub fn refute_runaway(subject: &Subject<'_>, candidate: &Candidate, precision: &Precision) -> Option<Precision> {
    let suspects: Vec<_> =
        recurring(candidate.records.iter().filter(|record| record.guessed).map(|record| record.pc)).collect();
    (!suspects.is_empty()).then(|| replay::refute_at(subject, candidate, precision, &suspects))?
}

impl<'s> Observer<FirmwareModel<'s>> for Lookout<'_, 's> {
    fn stored(&self, stepper: &mut Stepper<'s>, state: State<'_>, trail: Trail<'_>) -> Flow {
        let stored = self.stored.fetch_add(1, Relaxed);
        let lead = if self.model.labels(stepper, state) >> GOAL == 1 {
            Some(Lead::Path(trail.path(), None))
        } else if let Some(budget) = self.budget {
            return if stored < budget { Flow::Continue } else { Flow::Stop };
        } else if stored >= FIRST_LOOK && stored.is_power_of_two() {
            self.runaway(trail.path()).map(Lead::Runaway)
        } else {
            None
        };
        lead.map_or(Flow::Continue, |lead| {
            self.lead.get_or_init(|| lead);
            Flow::Stop
        })
    }

    fn failed(&self, _: &mut Stepper<'s>, _: Trail<'_>) -> Flow {
        Flow::Stop
    }
}
