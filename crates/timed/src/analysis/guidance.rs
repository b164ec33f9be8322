//! Steers the depth-first probe towards a goal, by distances in the automata's graphs.

use crate::Network;
use crate::condition::Demand;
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
