//! A lexicographic ranking, found one component at a time.
//!
//! A rule can fire only finitely often if, the rules ranked before it aside, nothing enables it again, or if it
//! always moves some property in a direction that nothing moves it back from.

use std::collections::{HashMap, HashSet};

use ir::VariableId;
use solve::sat::Valuation;

use super::{Answer, Prover, Step, now};
use crate::tree::NodeId;

/// A rule of the file at all the nodes that one node stands for.
type Class = (NodeId, usize);
/// A property at all the nodes that one node stands for, and whether it rises.
type Motion = (VariableId, bool);

#[derive(Default)]
struct Effects {
    may_enable: HashSet<Class>,
    may_move: HashSet<Motion>,
    always_moves: Vec<Motion>,
}

impl Prover<'_> {
    pub(super) fn terminates(&mut self) -> Answer {
        let mut unranked = HashMap::new();
        for rule in self.rules() {
            unranked.insert(self.class(rule), self.effects(rule)?);
        }
        loop {
            let enabled: HashSet<_> = unranked.values().flat_map(|effects| &effects.may_enable).copied().collect();
            let moved: HashSet<_> = unranked.values().flat_map(|effects| &effects.may_move).copied().collect();
            let before = unranked.len();
            unranked.retain(|class, effects| {
                enabled.contains(class)
                    && effects.always_moves.iter().all(|&(property, rises)| moved.contains(&(property, !rises)))
            });
            if unranked.len() == before {
                break;
            }
        }
        let suspects = self.rules().into_iter().filter(|&rule| unranked.contains_key(&self.class(rule))).collect();
        // What is left may loop. A state in which such a rule fires is a hint.
        self.all(suspects, |prover, rule| {
            let (node, may_fire) = (prover.system.rules[rule].node, &prover.system.rules[rule].may_fire);
            let mut encoder = prover.around([node]);
            let may_fire = now(&mut encoder, may_fire);
            prover.excludes(&mut encoder, may_fire, &[node])
        })
    }

    fn class(&self, rule: usize) -> Class {
        let rule = &self.system.rules[rule];
        (self.representatives[rule.node], rule.rule)
    }

    fn property(&self, variable: VariableId) -> VariableId {
        let space = &self.system.space;
        let Some(node) = space.slot(variable).node else { return variable };
        let mut pairs = space.variables(node).zip(space.variables(self.representatives[node]));
        pairs.find(|pair| pair.0 == variable).map_or(variable, |pair| pair.1)
    }

    fn effects(&self, rule: usize) -> Answer<Effects> {
        let (rules, step) = (&self.system.rules, Step::Fire(rule));
        let targets = self.targets(&step);
        let readers = self.system.readers.of(targets.iter().copied());
        let readers = self.distinct(rules[rule].node, readers, |&other| (rules[other].node, rules[other].rule));
        let (mut encoder, mut after, execution) = self.take(&step, readers.iter().map(|&other| rules[other].node));
        encoder.assume(!execution.faults);
        let mut effects = Effects::default();
        for other in readers {
            let mut enables = vec![encoder.test(&rules[other].may_fire, &mut after)];
            if other != rule {
                enables.push(!now(&mut encoder, &rules[other].may_fire));
            }
            if encoder.can_hold(&enables)? {
                effects.may_enable.insert(self.class(other));
            }
        }
        for target in targets {
            let (old, new) = (encoder.load(&Valuation::default(), target, 0), encoder.load(&after, target, 0));
            for (rises, moves) in [(true, encoder.less(&old, &new)), (false, encoder.less(&new, &old))] {
                if encoder.can_hold(&[moves])? {
                    effects.may_move.insert((self.property(target), rises));
                }
                if !encoder.can_hold(&[!moves])? {
                    effects.always_moves.push((self.property(target), rises));
                }
            }
        }
        Ok(effects)
    }
}
