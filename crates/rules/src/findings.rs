//! The built-in checks, and the runs that break them.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use ir::VariableId;

use crate::culprits::Culprit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Invariants,
    InRange,
    Terminates,
    Confluent,
    NoConflict,
    NoRedundantRule,
    Complements,
    /// The claims of the query in hand.
    Query,
    /// Nothing divides by zero, and `on` rules come to an end or repeat. Otherwise no proof is complete.
    Defined,
}

pub const CHECKS: [(&str, Check); 7] = [
    ("invariants", Check::Invariants),
    ("in-range", Check::InRange),
    ("terminates", Check::Terminates),
    ("confluent", Check::Confluent),
    ("no-conflict", Check::NoConflict),
    ("no-redundant-rule", Check::NoRedundantRule),
    ("complements", Check::Complements),
];

/// A set of checks, as the engine's labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks(pub u64);

impl Checks {
    pub fn has(self, check: Check) -> bool {
        self.0 >> check as u8 & 1 == 1
    }

    pub fn with(self, check: Check) -> Checks {
        Checks(self.0 | 1 << check as u8)
    }

    pub fn without(self, check: Check) -> Checks {
        Checks(self.0 & !(1 << check as u8))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Check> {
        let all = CHECKS.into_iter().map(|(_, check)| check).chain([Check::Query, Check::Defined]);
        all.filter(move |&check| self.has(check))
    }
}

impl FromIterator<Check> for Checks {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Checks {
        checks.into_iter().fold(Checks::default(), Checks::with)
    }
}

pub type Settings = Vec<(VariableId, i64)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    /// The user's.
    Change(Settings),
    /// An index into the system's `when` rules.
    Fire(usize),
}

/// A run that has yet to be replayed.
#[derive(Clone, Debug)]
pub struct Witness {
    pub fixed: Settings,
    pub moves: Vec<Move>,
    pub evidence: Evidence,
}

/// What is wrong at the end of a run.
#[derive(Clone, Debug)]
pub enum Evidence {
    /// An index into the system's claims.
    Claim(usize),
    /// The last step writes a value out of range.
    Range,
    /// The last step's `on` rules never stop.
    Cascade,
    /// The last step, or an expression in the last state, divides by zero.
    Division,
    /// Two `on` rules of the last step disagree.
    Clash,
    /// Two `when` rules disagree about the variable.
    Conflict([usize; 2], VariableId),
    /// The firings from this index on lead back to where they began.
    Loop(usize),
    /// These firings, after so many moves, settle in another state.
    Fork(usize, Vec<Move>),
    /// A run for a temporal query, which checks it itself. The moves from the index on repeat.
    Run(Option<usize>),
}

impl Witness {
    /// This run, which starts part of the way, after the moves that lead there.
    pub fn after(mut self, fixed: &Settings, earlier: &[Move]) -> Witness {
        if let Evidence::Loop(index) | Evidence::Fork(index, _) = &mut self.evidence {
            *index += earlier.len();
        }
        Witness { fixed: fixed.clone(), moves: [earlier, &self.moves].concat(), evidence: self.evidence }
    }
}

/// How much a rule is needed. Each level implies those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It never changes anything.
    Dead,
    /// It may fire, but other enabled rules then make the same changes.
    Matched,
    /// It makes changes of its own, but some other rule may then fire too.
    Accompanied,
    /// Without it, propagation would settle too early.
    Essential,
}

/// What the runs so far have shown.
pub struct Usage {
    /// Per rule of the file, the most that it has been seen to be needed.
    needs: Vec<AtomicU8>,
    culprits: Mutex<BTreeSet<Culprit>>,
    /// Searches go on past a violation, and only note its culprits.
    pub is_listing: bool,
}

impl Usage {
    pub fn new(rules: usize) -> Usage {
        Usage { needs: (0..rules).map(|_| AtomicU8::new(0)).collect(), culprits: Mutex::default(), is_listing: false }
    }

    pub fn listing(rules: usize, known: BTreeSet<Culprit>) -> Usage {
        Usage { culprits: known.into(), is_listing: true, ..Usage::new(rules) }
    }

    pub fn blame(&self, culprits: impl IntoIterator<Item = Culprit>) {
        self.culprits.lock().expect("no holder panics").extend(culprits);
    }

    pub fn culprits(&self) -> BTreeSet<Culprit> {
        self.culprits.lock().expect("no holder panics").clone()
    }

    pub fn get(&self, rule: usize) -> Need {
        [Need::Dead, Need::Matched, Need::Accompanied, Need::Essential][usize::from(self.needs[rule].load(Relaxed))]
    }

    pub fn raise(&self, rule: usize, need: Need) {
        if self.get(rule) < need {
            self.needs[rule].fetch_max(need as u8, Relaxed);
        }
    }

    /// The rules not yet seen to be essential.
    pub fn doubtful(&self) -> Vec<usize> {
        (0..self.needs.len()).filter(|&rule| self.get(rule) < Need::Essential).collect()
    }
}
