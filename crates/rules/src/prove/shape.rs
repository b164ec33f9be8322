//! What the rules read and write, which decides the arguments that apply to them.

use std::collections::HashSet;

use ir::VariableId;

use crate::lower::reads;
use crate::spec::Role;
use crate::system::{Instance, System};
use crate::tree::NodeId;

fn owner(system: &System, variable: VariableId) -> Option<NodeId> {
    system.space.slot(variable).node
}

fn is_own(system: &System, rule: &Instance, variable: VariableId) -> bool {
    system.space.variables(rule.node).any(|own| own == variable)
}

fn is_own_or_parents(system: &System, rule: &Instance, variable: VariableId) -> bool {
    system.space.tree.lineage(rule.node).take(2).any(|node| owner(system, variable) == Some(node))
}

/// Leaves out the variable that says whether a node of a schema exists.
fn without_presence(system: &System, node: NodeId, mut variables: Vec<VariableId>) -> Vec<VariableId> {
    let presence = reads([&system.space.multiplicities[node]]);
    variables.retain(|variable| !presence.contains(variable));
    variables
}

/// Whether the head of each `on` rule reads only properties of its own node, and none of `excluded`.
fn triggers_are_local(system: &System, excluded: &HashSet<VariableId>) -> bool {
    system.triggers.iter().all(|trigger| {
        let read = without_presence(system, trigger.node, reads([&trigger.head]));
        read.into_iter().all(|variable| is_own(system, trigger, variable) && !excluded.contains(&variable))
    })
}

/// Whether one wave may hold `on` rules of several siblings that write outside their nodes. They fire in the order of
/// the tree, so the siblings cannot be swapped.
pub fn sibling_order_matters(system: &System) -> bool {
    let mut all = system.rules.iter().chain(&system.triggers);
    let stays_in_lineage = all.all(|rule| rule.targets().all(|target| is_own_or_parents(system, rule, target)));
    system.triggers.iter().any(|trigger| trigger.targets().any(|target| !is_own(system, trigger, target)))
        && !(stays_in_lineage && triggers_are_local(system, &HashSet::new()))
}

/// Whether changing inputs of several nodes at once does the same as changing them node by node.
pub fn changes_commute(system: &System) -> bool {
    let mut writes = system.triggers.iter().flat_map(|trigger| &trigger.writes);
    triggers_are_local(system, &writes.clone().map(|write| write.target).collect())
        && writes.all(|write| write.step != 0 && system.space.slot(write.target).role != Role::Input)
}

/// Whether a step touches only its node and the parent, sets off no rule of the parent, and never looks upward. Then
/// a schema shows every way in which nodes can interact, and a node's rules can fire only finitely often once those
/// below it have stopped.
pub fn flows_upward(system: &System) -> bool {
    let nodes = &system.space.tree.nodes;
    let looks_down = |node: NodeId, variables: Vec<VariableId>| {
        let is_near = |other: NodeId| other == node || nodes[other].parent == Some(node);
        without_presence(system, node, variables)
            .into_iter()
            .all(|variable| owner(system, variable).is_none_or(is_near))
    };
    let is_plain = |rule: &Instance| {
        looks_down(rule.node, rule.reads()) && rule.targets().all(|target| is_own(system, rule, target))
    };
    let reports_upward = |trigger: &Instance| {
        trigger.writes.iter().all(|write| {
            let reads_own = || reads([&write.value]).into_iter().all(|variable| is_own(system, trigger, variable));
            is_own_or_parents(system, trigger, write.target) && (write.step != 0 || reads_own())
        })
    };
    let from_below = system
        .triggers
        .iter()
        .flat_map(|trigger| trigger.targets().filter(move |&target| !is_own(system, trigger, target)));
    system.rules.iter().all(is_plain)
        && system.triggers.iter().all(reports_upward)
        && triggers_are_local(system, &from_below.collect())
        && system.claims.iter().all(|claim| looks_down(claim.node, reads([&claim.holds])))
}
