//! Orders for the search, read off the automata's graphs.

use crate::condition::Demand;
use crate::{Network, Process};
use ir::{Field, Layout};

/// A number for each location of one process.
pub struct Scores {
    location: Field,
    scores: Vec<u32>,
}

impl Scores {
    #[inline]
    pub fn get(&self, key: &[u64]) -> u32 {
        self.scores[self.location.get(key) as usize]
    }
}

/// Each location's level once the edges that close cycles are left out. Expanding low levels first lets the paths to a
/// state meet there before it is expanded, so that fewer zones are expanded and then covered (Herbreteau and Tran,
/// "Improving search order for reachability testing in timed automata").
pub fn levels(process: &Process, layout: &Layout) -> Scores {
    let mut outgoing = vec![Vec::new(); process.locations.len()];
    process.edges.iter().for_each(|edge| outgoing[edge.source].push(edge.target));
    let (mut seen, mut finished) = (vec![false; outgoing.len()], Vec::new());
    for &root in &process.initial {
        let mut stack = if std::mem::replace(&mut seen[root], true) { Vec::new() } else { vec![(root, 0)] };
        while let Some((location, next)) = stack.pop() {
            let Some(&target) = outgoing[location].get(next) else {
                finished.push(location);
                continue;
            };
            stack.push((location, next + 1));
            if !std::mem::replace(&mut seen[target], true) {
                stack.push((target, 0));
            }
        }
    }
    let (mut scores, mut is_done) = (vec![0; outgoing.len()], vec![false; outgoing.len()]);
    for &location in finished.iter().rev() {
        is_done[location] = true;
        for &target in outgoing[location].iter().filter(|&&target| !is_done[target]) {
            scores[target] = scores[target].max(scores[location] + 1);
        }
    }
    Scores { location: layout.field(process.location, 0), scores }
}

/// How many edges the processes must take, at the least, to meet a demand.
pub enum Distance {
    To(Scores),
    Sum(Vec<Distance>),
    Least(Vec<Distance>),
}

const UNREACHABLE: u32 = 1000;

impl Distance {
    pub fn new(network: &Network, layout: &Layout, demand: &Demand) -> Self {
        let members = |members: &[Demand]| members.iter().map(|member| Self::new(network, layout, member)).collect();
        match demand {
            Demand::All(all) => Self::Sum(members(all)),
            Demand::Any(any) => Self::Least(members(any)),
            &Demand::At { process, location } => {
                let process = &network.processes[process];
                let mut scores = vec![UNREACHABLE; process.locations.len()];
                scores[location] = 0;
                process.propagate_backwards(|_, edge| {
                    let through = scores[edge.source].min(scores[edge.target] + 1);
                    std::mem::replace(&mut scores[edge.source], through) != through
                });
                Self::To(Scores { location: layout.field(process.location, 0), scores })
            }
        }
    }

    pub fn from(&self, key: &[u64]) -> u32 {
        match self {
            Self::To(scores) => scores.get(key),
            Self::Sum(members) => members.iter().map(|member| member.from(key)).sum(),
            Self::Least(members) => members.iter().map(|member| member.from(key)).min().unwrap_or(UNREACHABLE),
        }
    }
}
