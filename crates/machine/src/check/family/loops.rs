//! A finished graph as a model for the engine's search for loops.

use std::sync::Mutex;

use engine::{Model, OwnedState, State, Successors};
use solve::bdd::{Bdd, Diagrams};

use super::graph::{Edge, Graph, ROOT};
use crate::search::STARTED;

/// The label of states that a product without an answer is in.
pub const UNANSWERED: usize = 61;

/// A key is a node, and the products that can have come all the way there.
pub struct Loops<'a> {
    edges: &'a [Edge],
    /// Per node: its edges and its labels.
    nodes: Vec<(std::ops::Range<usize>, u64)>,
    products: Bdd,
    /// `None` ignores the flags, which is quick, and enough to show that no product has such a loop.
    sets: Option<Mutex<&'a mut Diagrams>>,
    answered: Bdd,
}

fn unpack(key: &[u64]) -> (usize, Bdd) {
    (key[0] as u32 as usize, Bdd((key[0] >> 32) as u32))
}

impl<'a> Loops<'a> {
    pub fn new(graph: &'a Graph<'_>, sets: Option<&'a mut Diagrams>, answered: Bdd) -> Self {
        let describe = |node| {
            let progress = graph.header(node).progress;
            (graph.edges_from(node), progress.atoms | u64::from(progress.started) << STARTED)
        };
        let (nodes, products) = ((0..graph.nodes.len()).map(describe).collect(), graph.nodes[ROOT].products);
        Self { edges: &graph.edges, nodes, products, sets: sets.map(Mutex::new), answered }
    }

    fn with_sets(&self, otherwise: Bdd, compute: impl FnOnce(&mut Diagrams) -> Bdd) -> Bdd {
        self.sets.as_ref().map_or(otherwise, |sets| compute(&mut sets.lock().expect("no thread has panicked")))
    }

    fn steps(&self, (node, products): (usize, Bdd)) -> impl Iterator<Item = (usize, u64)> {
        self.nodes[node].0.clone().filter_map(move |index| {
            let edge = &self.edges[index];
            let arriving = self.with_sets(products, |sets| edge.carry(sets, products));
            (!arriving.is_empty()).then_some((index, u64::from(edge.to) | u64::from(arriving.0) << 32))
        })
    }

    /// The edge into each state of a path.
    pub fn edges_of(&self, path: &[OwnedState]) -> Vec<usize> {
        let sources = std::iter::once((ROOT, self.products)).chain(path.iter().map(|state| unpack(&state.key)));
        let edge = |(from, to): (_, &OwnedState)| self.steps(from).find(|(_, key)| *key == to.key[0]);
        sources.zip(path).map(|step| edge(step).expect("each state of a path follows from the one before").0).collect()
    }
}

impl Model for Loops<'_> {
    type Scratch = ();

    fn key_bits(&self) -> usize {
        64
    }

    fn scratch(&self) {}

    fn initial(&self, (): &mut (), out: &mut Successors) {
        self.steps((ROOT, self.products)).for_each(|(_, key)| out.push(&[key], &[]));
    }

    fn expand(&self, (): &mut (), state: State<'_>, out: &mut Successors) {
        self.steps(unpack(state.key)).for_each(|(_, key)| out.push(&[key], &[]));
    }

    fn labels(&self, (): &mut (), state: State<'_>) -> u64 {
        let (node, products) = unpack(state.key);
        let unanswered = self.with_sets(products, |sets| sets.without(products, self.answered));
        self.nodes[node].1 | u64::from(!unanswered.is_empty()) << UNANSWERED
    }
}
