//! Finds the bits of a state that nothing will read before they are overwritten, so that states which differ only
//! there can be made equal.
//!
//! An element is live if any process may read it before that same process has overwritten it. This holds for shared
//! variables too. One that a sender always overwrites is not live for being read by its receivers: that is how
//! models pass values over channels.

use super::summary::Summaries;
use crate::{Edge, Network, Sync};
use ir::{Accesses, Expr, Layout, Program, Range, Statement, Storage, VariableId};
use std::collections::BTreeSet;

/// A set of a state's bits.
pub type Mask = Vec<u64>;

struct Masks<'a> {
    program: &'a Program,
    layout: &'a Layout,
}

impl Masks<'_> {
    fn of(&self, accesses: impl IntoIterator<Item = (VariableId, Range)>) -> Mask {
        let mut mask = vec![0; self.layout.words()];
        for (variable, elements) in accesses {
            let declared = self.program.variable(variable);
            let Some(elements) = elements.intersect(declared.indices()).filter(|_| declared.storage == Storage::State)
            else {
                continue;
            };
            for field in (elements.min..=elements.max).map(|element| self.layout.field(variable, element as usize)) {
                mask[field.word as usize] |= field.mask() << field.shift;
            }
        }
        mask
    }

    fn read_by<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> Mask {
        let mut reads = Accesses::default();
        expressions.into_iter().for_each(|expr| reads.extend(&self.program.effects_of(expr).reads));
        self.of(reads.iter())
    }
}

pub fn mask_of(program: &Program, layout: &Layout, variables: impl IntoIterator<Item = VariableId>) -> Mask {
    Masks { program, layout }.of(variables.into_iter().map(|variable| (variable, Range::FULL)))
}

/// The live bits at each location of each process, in order, or `None` if no bit is ever dead. The `observed`
/// expressions may be evaluated in any state.
pub fn live_bits(
    network: &Network,
    program: &Program,
    layout: &Layout,
    summaries: &Summaries,
    observed: &[&Expr],
) -> Option<Vec<Mask>> {
    let masks = Masks { program, layout };
    let summary = |edge: &Edge| edge.update.map(|update| &summaries[&update]);
    let overwritten = |edge: &Edge| {
        masks.of(summary(edge).iter().flat_map(|s| &s.overwritten).map(|&(variable, at)| (variable, Range::single(at))))
    };
    let mut sent = vec![vec![u64::MAX; layout.words()]; network.channels.len()];
    for edge in network.edges().filter(|edge| matches!(edge.sync, Sync::Send(_))) {
        let own = overwritten(edge);
        network.channels_of(edge).for_each(|channel| intersect(&mut sent[channel], &own));
    }

    let modelled = network.program.variables.len() as u32;
    let bookkeeping = (modelled..program.variables.len() as u32).map(VariableId);
    let mut always = mask_of(program, layout, network.processes.iter().map(|p| p.location).chain(bookkeeping));
    unite(&mut always, masks.read_by(observed.iter().copied()));

    let mut all = Vec::new();
    let mut never_dead = always.clone();
    for process in &network.processes {
        let mut live: Vec<Mask> = process.locations.iter().map(|location| masks.read_by(location.tests())).collect();
        let mut killed = Vec::new();
        for edge in &process.edges {
            let mut received = vec![if matches!(edge.sync, Sync::Receive(_)) { u64::MAX } else { 0 }; layout.words()];
            network.channels_of(edge).for_each(|channel| intersect(&mut received, &sent[channel]));
            let exposed = masks.of(summary(edge).iter().flat_map(|summary| summary.exposed.iter()));
            unite(&mut live[edge.source], exposed.iter().zip(&received).map(|(read, sent)| read & !sent));
            unite(&mut live[edge.source], masks.read_by(edge.tests()));
            unite(&mut received, overwritten(edge));
            killed.push(received);
        }
        process.propagate_backwards(|index, edge| {
            let surviving: Mask =
                live[edge.target].iter().zip(&killed[index]).map(|(live, dead)| live & !dead).collect();
            unite(&mut live[edge.source], surviving)
        });
        let mut everywhere = vec![u64::MAX; layout.words()];
        live.iter().for_each(|live| intersect(&mut everywhere, live));
        unite(&mut never_dead, everywhere);
        all.extend(live);
    }
    all.iter_mut().for_each(|live| _ = unite(live, always.iter().copied()));
    (never_dead != mask_of(program, layout, (0..program.variables.len() as u32).map(VariableId))).then_some(all)
}

fn unite(mask: &mut Mask, more: impl IntoIterator<Item = u64>) -> bool {
    mask.iter_mut().zip(more).fold(false, |grew, (own, more)| grew | (std::mem::replace(own, *own | more) != *own))
}

fn intersect(mask: &mut Mask, other: &Mask) {
    mask.iter_mut().zip(other).for_each(|(own, other)| *own &= other);
}

/// The meta variables whose values reach nothing but other such variables.
pub fn inert_meta(network: &Network, observed: &[&Expr]) -> Vec<VariableId> {
    let mut inert: BTreeSet<VariableId> = network.meta.iter().copied().collect();
    while !inert.is_empty() {
        let mut used = BTreeSet::new();
        let mut note = |expr: &Expr| {
            expr.walk(&mut |part| {
                if let Expr::Load(variable, _) = part {
                    used.insert(*variable);
                }
            });
        };
        let tests = network.edges().flat_map(Edge::tests).chain(network.locations().flat_map(|l| l.tests()));
        tests.chain(observed.iter().copied()).for_each(&mut note);
        for function in &network.program.functions {
            Statement::walk(&function.body, &mut |statement| match statement {
                Statement::Store { variable, index, value } if inert.contains(variable) && !calls(value) => note(index),
                other => other.for_each_operand(&mut note),
            });
        }
        if inert.is_disjoint(&used) {
            break;
        }
        inert.retain(|variable| !used.contains(variable));
    }
    inert.into_iter().collect()
}

fn calls(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= matches!(part, Expr::Call(..)));
    found
}
