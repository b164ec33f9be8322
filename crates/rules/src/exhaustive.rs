//! Every reachable state of a small tree, through the engine. It stores only the settled ones.

use std::sync::OnceLock;

use engine::{Control, Limit, Model, Order, Path, State, Successors};

use crate::findings::{Check, Checks, Move, Settings, Usage, Witness};
use crate::propagate::{Propagation, Propagator};
use crate::spec::Role;
use crate::stepper::{combinations, user_moves};
use crate::system::System;

/// The last word of a key is 0 in a settled state. Otherwise it is this, or the label of a check that the propagation
/// from that state breaks.
const START_UP: u64 = 1 << 63;

pub struct Exhaustive<'a> {
    pub system: &'a System,
    pub control: &'a Control,
    pub usage: &'a Usage,
    pub wanted: Checks,
    pub simultaneous: bool,
}

/// Without a limit, the checks that were not found broken hold.
pub struct Searched {
    pub found: Vec<(Check, Witness)>,
    pub limit: Option<Limit>,
    pub states: u64,
}

struct Search<'a> {
    setting: &'a Exhaustive<'a>,
    /// A limit that cut a propagation short.
    limit: OnceLock<Limit>,
    is_undefined: OnceLock<()>,
}

pub fn fixed_values(system: &System, state: &[u64]) -> Settings {
    system.with_role(Role::Fixed).map(|variable| (variable, system.layout.get(state, variable, 0))).collect()
}

impl Exhaustive<'_> {
    pub fn run(&self) -> Searched {
        let search = Search { setting: self, limit: OnceLock::new(), is_undefined: OnceLock::new() };
        let order = if self.control.threads() == 1 { Order::Shortest } else { Order::Ranked };
        let mut reached = engine::reach(&search, self.control, order, self.wanted.without(Check::Defined).0);
        // As a goal from the start, this would keep the search going after all the others have been met.
        if search.is_undefined.get().is_some() {
            let again = engine::reach(&search, self.control, order, Checks::default().with(Check::Defined).0);
            reached.found.extend(again.found);
            reached.limit = reached.limit.or(again.limit);
        }
        let found = reached.found.iter().filter_map(|(_, path)| search.witness(path)).collect::<Vec<_>>();
        let lost = (found.len() < reached.found.len()).then_some(Limit::Interrupted);
        Searched { found, limit: reached.limit.or(search.limit.get().copied()).or(lost), states: reached.counts.states }
    }
}

impl Search<'_> {
    /// Hands each propagation from a state to `visit`, until that returns something.
    fn propagations<T>(
        &self,
        propagator: &mut Propagator,
        key: &[u64],
        mut visit: impl FnMut(Propagation) -> Option<T>,
    ) -> Option<T> {
        let (&tag, state) = key.split_last()?;
        let Exhaustive { system, control, simultaneous, .. } = *self.setting;
        let changes = user_moves(system, state, simultaneous).take_while(|_| tag == 0).map(Some);
        for (change, count) in (tag == START_UP).then_some(None).into_iter().chain(changes).zip(1_u64..) {
            let propagation = propagator.explore(state, change);
            let limit = propagation.limit.or_else(|| if count % 256 == 0 { control.poll().err() } else { None });
            let result = visit(propagation);
            if limit.map(|limit| self.limit.set(limit)).is_some() || result.is_some() {
                return result;
            }
        }
        None
    }

    fn witness(&self, path: &Path) -> Option<(Check, Witness)> {
        // What has been found is kept, even if a limit has been reached since.
        let unlimited = Control::default();
        let setting = Exhaustive { control: &unlimited, ..*self.setting };
        let search = Search { setting: &setting, limit: OnceLock::new(), is_undefined: OnceLock::new() };
        let (mut propagator, mut moves) = (search.scratch(), Vec::<Move>::new());
        let (marker, states) = path.split_last()?;
        for pair in states.windows(2) {
            let leads_there = |end: &(Vec<u64>, _)| pair[1].key.starts_with(&end.0);
            moves.extend(
                search.propagations(&mut propagator, &pair[0].key, |found| found.ends.into_iter().find(leads_there))?.1,
            );
        }
        let labels = Checks(*marker.key.last()?);
        let breaks = |found: Propagation| found.findings.into_iter().find(|(check, _)| labels.has(*check));
        let (check, witness) = search.propagations(&mut propagator, &states.last()?.key, breaks)?;
        Some((check, witness.after(&fixed_values(setting.system, &marker.key), &moves)))
    }
}

impl<'a> Model for Search<'a> {
    type Scratch = Propagator<'a>;

    fn key_bits(&self) -> usize {
        (self.setting.system.layout.words() + 1) * 64
    }

    fn scratch(&self) -> Propagator<'a> {
        let Exhaustive { system, control, usage, wanted, .. } = *self.setting;
        Propagator::new(system, control, usage, wanted)
    }

    fn initial(&self, propagator: &mut Propagator, out: &mut Successors) {
        let system = self.setting.system;
        for fixed in combinations(system, system.with_role(Role::Fixed).collect()) {
            out.push(&[&propagator.stepper.start(&fixed)[..], &[START_UP]].concat(), &[]);
        }
    }

    fn expand(&self, propagator: &mut Propagator, state: State<'_>, out: &mut Successors) {
        let source = &state.key[..state.key.len() - 1];
        self.propagations(propagator, state.key, |propagation| {
            for (check, _) in propagation.findings {
                if check == Check::Defined {
                    self.is_undefined.get_or_init(|| ());
                }
                out.push(&[source, &[Checks::default().with(check).0]].concat(), &[]);
            }
            propagation.ends.iter().for_each(|(end, _)| out.push(&[end, &[0][..]].concat(), &[]));
            None::<()>
        });
    }

    fn labels(&self, _: &mut Propagator, state: State<'_>) -> u64 {
        state.key[state.key.len() - 1] & !START_UP
    }
}
