//! The products of a feature model, and sets of them in words.

use std::cmp::Reverse;
use std::collections::HashMap;

use num_bigint::BigUint;
use outcome::{Decision, Literal, ProductSet, Products};
use solve::bdd::{Bdd, Diagrams};
use syntax::{Diagnostic, Result, Span};

use crate::model::{FeatureModel, Formula};
use crate::order;

/// A longer formula helps nobody.
const MAX_TERMS: usize = 64;

/// Each feature is a variable of the sets.
#[derive(Clone)]
pub struct Space {
    pub model: FeatureModel,
    pub sets: Diagrams,
    pub valid: Bdd,
    /// Per feature.
    pub variable_of: Vec<usize>,
    feature_of: Vec<usize>,
}

/// The model's own order is given up past this many nodes, and the last one past the second.
const NODE_BUDGETS: [usize; 2] = [1 << 20, 1 << 24];
/// Finding an order takes time that grows with the square of the features.
const MAX_REORDERED: usize = 20_000;

impl Space {
    /// `composed` are features in the order of their composition. It is an error if there is no product.
    pub fn new(model: FeatureModel, composed: &[usize]) -> Result<Self> {
        let mut space = Self::in_order(order::by_tree(&model, composed), &[], model, NODE_BUDGETS[0])?;
        if space.sets.is_full() && space.feature_of.len() <= MAX_REORDERED {
            let (order, forced) = order::by_constraints(&space.model);
            space = Self::in_order(order, &forced, space.model, NODE_BUDGETS[1])?;
        }
        if space.sets.is_full() {
            return Err(Diagnostic::plain(
                "the feature model is too entangled: its products do not fit in a decision diagram",
            ));
        }
        space.sets.set_budget(usize::MAX);
        Ok(space)
    }

    /// Every product has the `forced` values.
    fn in_order(feature_of: Vec<usize>, forced: &[(usize, bool)], model: FeatureModel, budget: usize) -> Result<Self> {
        let mut variable_of = vec![0; feature_of.len()];
        feature_of.iter().enumerate().for_each(|(variable, &feature)| variable_of[feature] = variable);
        let mut sets = Diagrams::new(feature_of.len());
        sets.set_budget(budget);
        let mut constraints: Vec<_> =
            model.constraints.iter().map(|(span, formula)| (*span, formula.to_set(&mut sets, &variable_of))).collect();
        constraints.sort_by_key(|&(_, set)| Reverse(sets.split(set).0));
        let forced = sets.with(Bdd::ALL, forced.iter().map(|&(feature, value)| (variable_of[feature], value)));
        let valid = constraints.iter().fold(forced, |all, &(_, set)| sets.and(set, all));
        if valid.is_empty() && !sets.is_full() {
            sets.set_budget(usize::MAX);
            let conflict = conflict(&mut sets, constraints);
            let error = Diagnostic::error(
                conflict[conflict.len() - 1],
                "this model has no product: these constraints conflict",
            );
            return Err(conflict[..conflict.len() - 1]
                .iter()
                .fold(error, |error, &span| error.label(span, "in the conflict")));
        }
        Ok(Self { model, sets, valid, variable_of, feature_of })
    }

    pub fn count(&self) -> BigUint {
        self.sets.count(self.valid)
    }

    /// The features that every product has (for `true`), or that none has.
    pub fn always(&self, selected: bool) -> Vec<&str> {
        let values = self.sets.values(self.valid);
        self.names(&values.iter().map(|values| !values[usize::from(!selected)]).collect::<Vec<_>>())
    }

    /// The first products, each as the names of its features.
    pub fn list(&self, most: usize) -> Vec<Vec<&str>> {
        let variables: Vec<_> = (0..self.sets.variables()).collect();
        self.sets.members(self.valid, &variables).take(most).map(|product| self.names(&product)).collect()
    }

    /// The selected features, in the model's order.
    pub fn names(&self, product: &[bool]) -> Vec<&str> {
        let features = self.model.features.iter().zip(&self.variable_of);
        features
            .filter(|&(_, &variable)| product.get(variable) == Some(&true))
            .map(|(feature, _)| &*feature.name)
            .collect()
    }

    pub(crate) fn having(&mut self, formula: &Formula) -> Bdd {
        let set = formula.to_set(&mut self.sets, &self.variable_of);
        self.sets.and(set, self.valid)
    }

    /// Splits a set by the values of some features, if that gives no more than `most` parts.
    pub(crate) fn partition(&mut self, set: Bdd, features: &[usize], most: usize) -> Option<Vec<Bdd>> {
        let mut variables: Vec<_> = features.iter().map(|&feature| self.variable_of[feature]).collect();
        variables.sort_unstable();
        variables.dedup();
        let projected = self.sets.project(set, |variable| variables.binary_search(&variable).is_ok());
        let ways: Vec<_> = self.sets.members(projected, &variables).take(most + 1).collect();
        (ways.len() <= most).then(|| {
            ways.into_iter().map(|values| self.sets.with(set, variables.iter().copied().zip(values))).collect()
        })
    }

    pub(crate) fn features_of(&self, set: Bdd) -> impl Iterator<Item = usize> {
        self.sets.nodes_of(set).into_iter().map(|node| self.feature_of[self.sets.split(node).0])
    }

    /// A formula that is true of `set` and of nothing else in `universe`, and its terms.
    pub(crate) fn describe(&mut self, set: Bdd, universe: Bdd) -> (String, Vec<Vec<Literal>>) {
        // Of features that can stand for each other, the earliest or the latest may give the plainer formula.
        let mut avoided = [0, 1].map(|_| (0..self.feature_of.len()).collect::<Vec<_>>());
        avoided[0].reverse();
        for features in &mut avoided {
            features.sort_by_key(|&feature| !self.model.features[feature].is_abstract);
            features.iter_mut().for_each(|feature| *feature = self.variable_of[*feature]);
        }
        let others = self.sets.without(universe, set);
        let [terms, opposite] = [set, others].map(|set| {
            let covers = avoided.iter().filter_map(|avoided| self.sets.cover(set, universe, avoided, MAX_TERMS));
            let mut terms = covers.min_by_key(|terms| {
                (terms.iter().flatten().count(), terms.iter().flatten().filter(|literal| !literal.1).count())
            })?;
            terms.iter_mut().flatten().for_each(|literal| literal.0 = self.feature_of[literal.0]);
            terms.iter_mut().for_each(|term| term.sort_unstable());
            terms.sort_by_key(|term| (term.len(), term.clone()));
            let literal = |(feature, selected): (usize, bool)| Literal {
                feature: self.model.features[feature].name.clone(),
                selected,
            };
            Some(terms.into_iter().map(|term| term.into_iter().map(literal).collect()).collect::<Vec<Vec<_>>>())
        });
        let texts = terms.iter().map(|terms| sum(terms, false)).chain(opposite.iter().map(|terms| sum(terms, true)));
        let text = texts.min_by_key(|text| text.matches(['&', '|']).count());
        (text.unwrap_or_else(|| format!("(no formula of up to {MAX_TERMS} terms)")), terms.unwrap_or_default())
    }

    pub(crate) fn report(&mut self, failing: Bdd, checked: Bdd) -> Products {
        let (when, combinations) = self.describe(failing, checked);
        let mut index = HashMap::from([(Bdd::NONE, 0), (Bdd::ALL, 1)]);
        let nodes = self.sets.nodes_of(failing).into_iter().map(|node| {
            let (variable, low, high) = self.sets.split(node);
            index.insert(node, index.len());
            Decision {
                feature: self.model.features[self.feature_of[variable]].name.clone(),
                without: index[&low],
                with: index[&high],
            }
        });
        let features = self.model.features.iter();
        Products {
            checked: self.sets.count(checked).to_string(),
            violating: self.sets.count(failing).to_string(),
            when,
            combinations,
            features: features
                .map(|feature| outcome::Feature {
                    name: feature.name.clone(),
                    parent: feature.parent,
                    group: feature.group,
                })
                .collect(),
            failing: ProductSet { nodes: nodes.collect(), root: index[&failing] },
            ..Products::default()
        }
    }
}

/// A sum of products, or its negation, with what all terms share in front.
fn sum(terms: &[Vec<Literal>], negated: bool) -> String {
    let (times, plus) = if negated { (" || ", " && ") } else { (" && ", " || ") };
    let Some(first) = terms.first().filter(|first| !first.is_empty()) else {
        return (terms.is_empty() == negated).to_string();
    };
    let is_shared = |literal: &&Literal| terms.iter().all(|term| term.contains(literal));
    let show = |literal: &Literal| format!("{}{}", if literal.selected == negated { "!" } else { "" }, literal.feature);
    let mut factors: Vec<_> = first.iter().filter(is_shared).map(show).collect();
    if terms.len() > 1 {
        let term = |term: &Vec<Literal>| {
            let rest: Vec<_> = term.iter().filter(|literal| !is_shared(literal)).map(show).collect();
            if rest.len() > 1 { format!("({})", rest.join(times)) } else { rest.concat() }
        };
        let rest = terms.iter().map(term).collect::<Vec<_>>().join(plus);
        factors.push(if factors.is_empty() { rest } else { format!("({rest})") });
    }
    factors.join(times)
}

/// Some constraints that no product meets, none of which can be left out.
fn conflict(sets: &mut Diagrams, mut candidates: Vec<(Span, Bdd)>) -> Vec<Span> {
    let (mut spans, mut needed) = (Vec::new(), Bdd::ALL);
    while !needed.is_empty() {
        let mut all = needed;
        let last = candidates.iter().position(|&(_, set)| {
            all = sets.and(set, all);
            all.is_empty()
        });
        let last = last.expect("the candidates still conflict");
        spans.push(candidates[last].0);
        needed = sets.and(needed, candidates[last].1);
        candidates.truncate(last);
    }
    spans.sort_unstable();
    spans.dedup();
    spans
}
