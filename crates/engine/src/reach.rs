//! Reachability of labelled states.

use crate::{Control, Counts, End, Flow, Limit, Model, Observer, Order, Path, State, Trail, explore};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

/// With no `failure` and no `limit`, the goals that were not found are unreachable.
#[derive(Debug)]
pub struct Reached {
    /// A path to each goal found, with the goal's bit number.
    pub found: Vec<(u32, Path)>,
    /// A path to a state from which a step breaks the model's rules.
    pub failure: Option<Path>,
    pub limit: Option<Limit>,
    pub counts: Counts,
}

struct Goals<'a, M> {
    model: &'a M,
    open: AtomicU64,
    found: Mutex<Vec<(u32, Path)>>,
    failure: OnceLock<Path>,
}

impl<M: Model> Observer<M> for Goals<'_, M> {
    fn stored(&self, scratch: &mut M::Scratch, state: State<'_>, trail: Trail<'_>) -> Flow {
        let met = self.model.labels(scratch, state) & self.open.load(Relaxed);
        if met == 0 {
            return Flow::Continue;
        }
        let open = self.open.fetch_and(!met, Relaxed);
        let first_met = (0..64).filter(|bit| (met & open) >> bit & 1 == 1);
        self.found.lock().unwrap_or_else(PoisonError::into_inner).extend(first_met.map(|bit| (bit, trail.path())));
        if open & !met == 0 { Flow::Stop } else { Flow::Continue }
    }

    fn failed(&self, _: &mut M::Scratch, trail: Trail<'_>) -> Flow {
        self.failure.get_or_init(|| trail.path());
        Flow::Stop
    }
}

/// Searches until each label in `goals` has been met, or the model fails. With no goals it explores everything.
pub fn reach<M: Model>(model: &M, control: &Control, order: Order, goals: u64) -> Reached {
    let goals = Goals { model, open: AtomicU64::new(goals), found: Mutex::default(), failure: OnceLock::new() };
    let exploration = explore(model, control, order, &goals);
    Reached {
        found: goals.found.into_inner().unwrap_or_else(PoisonError::into_inner),
        failure: goals.failure.into_inner(),
        limit: if let End::Limit(limit) = exploration.end { Some(limit) } else { None },
        counts: exploration.counts,
    }
}
