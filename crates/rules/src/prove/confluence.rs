//! Critical pairs: after any two firings that interfere, further firings lead to one state again.

use std::collections::BTreeSet;

use ir::VariableId;
use solve::sat::{Bit, Encoder, Valuation};

use super::{Answer, Prover, now};
use crate::system::Index;
use crate::tree::NodeId;

/// How often the rules of the two nodes are gone through; after that, also those of the nodes that they write to.
const NARROW_SWEEPS: usize = 4;
const WIDE_SWEEPS: usize = 3;

impl Prover<'_> {
    pub(super) fn pairs_join(&mut self) -> Answer {
        let system = self.system;
        let touched = (0..system.space.tree.nodes.len()).map(|node| {
            let triggers =
                system.cascade(self.direct_targets(node)).into_iter().map(|trigger| &system.triggers[trigger]);
            let rules = system.rules[system.rules_of(node)].iter().chain(triggers);
            rules.flat_map(|rule| rule.reads().into_iter().chain(rule.targets())).collect()
        });
        let touchers = Index::new(system.space.slots.len(), touched);
        let pairs = self.places().into_iter().flat_map(|node| {
            let others = touchers.of(system.step_targets(self.direct_targets(node)));
            self.distinct(node, others, |&other| (other, ())).into_iter().map(move |other| [node, other])
        });
        self.all(pairs.collect(), Self::joins)
    }

    fn direct_targets(&self, node: NodeId) -> impl Iterator<Item = VariableId> {
        self.system.rules[self.system.rules_of(node)].iter().flat_map(|rule| rule.targets())
    }

    fn joins(&mut self, pair: [NodeId; 2]) -> Answer {
        let narrow = BTreeSet::from(pair);
        let wide = &self.owners(self.system.step_targets(pair.into_iter().flat_map(|node| self.direct_targets(node))))
            | &narrow;
        let mut encoder = self.around(wide.iter().copied());
        let mut sides = pair.map(|node| self.fire_any(&mut encoder, node));
        let mut same = encoder.same_state(&sides[0], &sides[1]);
        for nodes in [&narrow; NARROW_SWEEPS].into_iter().chain([&wide; WIDE_SWEEPS]) {
            if !encoder.can_hold(&[!same])? {
                return Ok(true);
            }
            // Children come after their parents, and mostly feed them.
            for rule in nodes.iter().rev().flat_map(|&node| self.system.rules_of(node)) {
                for side in &mut sides {
                    let may_fire = encoder.test(&self.system.rules[rule].may_fire, side);
                    encoder.run(&self.system.firing_code(rule), &[], may_fire, side);
                }
            }
            same = encoder.same_state(&sides[0], &sides[1]);
        }
        self.excludes(&mut encoder, !same, &pair)
    }

    /// The state after one of the node's rules has fired.
    fn fire_any(&self, encoder: &mut Encoder, node: NodeId) -> Valuation {
        let (mut state, mut has_fired) = (Valuation::default(), Bit::FALSE);
        for rule in self.system.rules_of(node) {
            let conditions = [encoder.fresh(), now(encoder, &self.system.rules[rule].may_fire), !has_fired];
            let fires = encoder.all(conditions);
            encoder.run(&self.system.firing_code(rule), &[], fires, &mut state);
            has_fired = encoder.or(has_fired, fires);
        }
        encoder.assume(has_fired);
        state
    }
}
