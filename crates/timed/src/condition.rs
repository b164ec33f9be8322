//! Ways to take a condition apart.

use crate::{ClockConstraint, Condition, Move, Network, Relation};
use ir::{BinaryOp, Expr, UnaryOp};

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }
}

impl Condition {
    /// The same condition with every `Not` on a `Deadlock` or an `Enabled`, no equations on clocks, and no member of its own kind.
    pub(crate) fn normalized(&self, positive: bool) -> Self {
        match self {
            Self::Data(value) => Self::Data(if positive { value.clone() } else { Expr::not(value.clone()) }),
            Self::Deadlock | Self::Enabled(_) if positive => self.clone(),
            Self::Deadlock | Self::Enabled(_) => !self.clone(),
            Self::Not(inner) => inner.normalized(!positive),
            Self::Clock(constraint) => {
                let with = |relation| Self::Clock(ClockConstraint { relation, ..constraint.clone() });
                match (constraint.relation, positive) {
                    (Relation::Equal, true) => Self::All(vec![with(Relation::LessEqual), with(Relation::GreaterEqual)]),
                    (Relation::Equal, false) => Self::Any(vec![with(Relation::Less), with(Relation::Greater)]),
                    (relation, true) => with(relation),
                    (Relation::Less, false) => with(Relation::GreaterEqual),
                    (Relation::LessEqual, false) => with(Relation::Greater),
                    (Relation::GreaterEqual, false) => with(Relation::Less),
                    (Relation::Greater, false) => with(Relation::LessEqual),
                }
            }
            Self::All(members) | Self::Any(members) => {
                Self::junction(matches!(self, Self::All(_)) == positive, members.iter().map(|m| m.normalized(positive)))
            }
        }
    }

    fn junction(is_all: bool, members: impl Iterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for member in members {
            match member {
                Self::All(inner) if is_all => flat.extend(inner),
                Self::Any(inner) if !is_all => flat.extend(inner),
                other => flat.push(other),
            }
        }
        match flat.len() {
            1 => flat.remove(0),
            _ if is_all => Self::All(flat),
            _ => Self::Any(flat),
        }
    }

    /// The members of a conjunction, or the condition alone.
    pub(crate) fn conjuncts(&self) -> &[Self] {
        if let Self::All(members) = self { members } else { std::slice::from_ref(self) }
    }

    /// Visits the condition and everything inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Self::Not(inner) => inner.walk(visit),
            Self::All(members) | Self::Any(members) => members.iter().for_each(|member| member.walk(visit)),
            Self::Data(_) | Self::Clock(_) | Self::Deadlock | Self::Enabled(_) => {}
        }
    }

    pub(crate) fn contains(&self, wanted: impl Fn(&Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part| found |= wanted(part));
        found
    }

    pub(crate) fn has_clocks(&self) -> bool {
        self.contains(|part| matches!(part, Self::Clock(_)))
    }

    pub(crate) fn has_deadlock(&self) -> bool {
        self.contains(|part| matches!(part, Self::Deadlock | Self::Enabled(_)))
    }

    pub(crate) fn has_diagonals(&self) -> bool {
        self.contains(|part| matches!(part, Self::Clock(ClockConstraint { right: Some(_), .. })))
    }

    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        let mut expressions = Vec::new();
        self.walk(&mut |part| match part {
            Self::Data(value) => expressions.push(value),
            Self::Clock(clock) => expressions.extend([&clock.left, &clock.bound].into_iter().chain(&clock.right)),
            _ => {}
        });
        expressions
    }

    /// As one expression, if it speaks of data alone.
    pub(crate) fn as_data(&self) -> Option<Expr> {
        match self {
            Self::Data(value) => Some(value.clone()),
            Self::Not(inner) => inner.as_data().map(Expr::not),
            Self::All(members) => Some(balanced(&as_data(members)?, Expr::and, 1)),
            Self::Any(members) => Some(balanced(&as_data(members)?, Expr::or, 0)),
            Self::Clock(_) | Self::Deadlock | Self::Enabled(_) => None,
        }
    }
}

fn as_data(members: &[Condition]) -> Option<Vec<Expr>> {
    members.iter().map(Condition::as_data).collect()
}

/// A long chain would be as deep as it is long.
fn balanced(members: &[Expr], join: fn(Expr, Expr) -> Expr, empty: i64) -> Expr {
    match members {
        [] => Expr::Constant(empty),
        [only] => only.clone(),
        _ => {
            let (left, right) = members.split_at(members.len() / 2);
            join(balanced(left, join, empty), balanced(right, join, empty))
        }
    }
}

/// What a test on data asks of the processes' locations, at the least.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Demand {
    At { process: usize, location: usize },
    All(Vec<Demand>),
    Any(Vec<Demand>),
}

impl Demand {
    pub const NOTHING: Self = Self::All(Vec::new());

    /// The condition must be normalized.
    pub fn of(network: &Network, condition: &Condition) -> Self {
        let members = |members: &[Condition]| members.iter().map(|member| Self::of(network, member)).collect();
        match condition {
            Condition::Data(value) => Self::of_value(network, value, true),
            Condition::All(all) => Self::All(members(all)),
            Condition::Any(any) => Self::Any(members(any)),
            Condition::Enabled(moves) => {
                let source = |taken: &Move| {
                    let process = taken.process as usize;
                    Self::At { process, location: network.processes[process].edges[taken.edge as usize].source }
                };
                Self::Any(moves.iter().map(source).collect())
            }
            _ => Self::NOTHING,
        }
    }

    fn of_value(network: &Network, value: &Expr, truth: bool) -> Self {
        let of = |value: &Expr, truth| Self::of_value(network, value, truth);
        let at = |variable, location: i64| {
            let process = network.processes.iter().position(|process| process.location == variable);
            process
                .filter(|&process| (0..network.processes[process].locations.len() as i64).contains(&location))
                .map_or(Self::NOTHING, |process| Self::At { process, location: location as usize })
        };
        match value {
            Expr::Constant(constant) if (*constant != 0) != truth => Self::Any(Vec::new()),
            Expr::Unary(UnaryOp::Not, inner) => of(inner, !truth),
            Expr::Load(variable, _) if !truth => at(*variable, 0),
            Expr::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), left, right) => {
                let is_equal = (*op == BinaryOp::Equal) == truth;
                match (&**left, &**right) {
                    (Expr::Load(variable, _), &Expr::Constant(location)) if is_equal => at(*variable, location),
                    (inner, Expr::Constant(0)) => of(inner, !is_equal),
                    _ => Self::NOTHING,
                }
            }
            Expr::Select(test, then, otherwise) => {
                let side = |taken, side: &Expr| match side.as_constant() {
                    Some(constant) => ((constant != 0) == truth).then(|| of(test, taken)),
                    None if taken && otherwise.as_constant().is_some_and(|other| (other != 0) != truth) => {
                        Some(Self::All(vec![of(test, taken), of(side, truth)]))
                    }
                    None if !taken && then.as_constant().is_some_and(|other| (other != 0) != truth) => {
                        Some(Self::All(vec![of(test, taken), of(side, truth)]))
                    }
                    // Looking at the test both ways would take exponential time on nested ones.
                    None => Some(of(side, truth)),
                };
                let mut sides: Vec<Self> = side(true, then).into_iter().chain(side(false, otherwise)).collect();
                if sides.len() == 1 { sides.remove(0) } else { Self::Any(sides) }
            }
            _ => Self::NOTHING,
        }
    }

    /// Locations, as process and index, one of which is occupied whenever the demand is met.
    pub fn witnesses(&self) -> Option<Vec<(usize, usize)>> {
        match self {
            Self::At { process, location } => Some(vec![(*process, *location)]),
            Self::All(members) => members.iter().filter_map(Self::witnesses).min_by_key(Vec::len),
            Self::Any(members) => Some(members.iter().map(Self::witnesses).collect::<Option<Vec<_>>>()?.concat()),
        }
    }
}
