//! Spells out quantifiers, also over the children of a schema's nodes, whose number is unknown.

use ir::{BinaryOp, Expr};
use syntax::{Diagnostic, Domain, Quantifier, Result, Span};

use super::{BOOLEAN, Place, Scope, Space, reads};
use crate::tree::{MAX_NODES, NodeId};

/// How many instances nested quantifiers may have in one expression.
const MAX_INSTANCES: usize = 2_000_000;

/// Combines neighbours first, so that the depth grows only with the logarithm of the number of terms.
pub fn combine(quantifier: Quantifier, terms: impl IntoIterator<Item = Expr>) -> Expr {
    fn halves(quantifier: Quantifier, terms: &[Expr]) -> Expr {
        let (left, right) = match terms {
            [] => return Expr::Constant((quantifier == Quantifier::Forall).into()),
            [only] if quantifier == Quantifier::Sum => return only.clone(),
            [only] => return Expr::truth(only.clone()),
            _ => terms.split_at(terms.len() / 2),
        };
        let (left, right) = (halves(quantifier, left), halves(quantifier, right));
        match quantifier {
            Quantifier::Forall => Expr::and(left, right),
            Quantifier::Exists => Expr::or(left, right),
            Quantifier::Sum => Expr::binary(BinaryOp::Add, left, right),
        }
    }
    halves(quantifier, &terms.into_iter().collect::<Vec<_>>())
}

impl Space {
    /// The children of a node, and its stand-ins.
    pub fn below(&self, node: NodeId) -> Vec<NodeId> {
        [&self.tree.nodes[node].children[..], &self.tree.nodes[node].stand_ins].concat()
    }

    /// A type's name means the children of that type, or in a query, all nodes of that type.
    pub fn domain(&mut self, domain: &Domain, scope: &Scope) -> Result<Vec<Place>> {
        let too_many =
            |span| Diagnostic::error(span, format!("these quantifiers have more than {MAX_INSTANCES} instances"));
        let (places, span): (Vec<_>, _) = match domain {
            Domain::Range(min, max) => {
                let numbers = self.constant(min, scope)?..=self.constant(max, scope)?;
                (numbers.take(MAX_INSTANCES + 1).map(Place::Number).collect(), max.span)
            }
            Domain::Named(name) => {
                let everything = if scope.node.is_some() { "children" } else { "nodes" };
                let known = self.spec.kinds.iter().map(|kind| kind.name.text.as_str()).chain([everything]);
                if !known.clone().any(|known| known == name.text) {
                    let message = format!("expected `{everything}` or a node type");
                    return Err(Diagnostic::error(name.span, message).suggest(&name.text, known));
                }
                let mut nodes = scope.node.map_or_else(|| self.tree.ids().collect(), |node| self.below(node));
                nodes.retain(|&id| {
                    name.text == everything || self.spec.kinds[self.tree.nodes[id].kind].name.text == name.text
                });
                (nodes.into_iter().map(Place::Node).collect(), name.span)
            }
        };
        self.instances += places.len();
        if self.instances > MAX_INSTANCES { Err(too_many(span)) } else { Ok(places) }
    }

    pub fn quantify(&mut self, quantifier: Quantifier, terms: Vec<(Place, Expr)>, span: Span) -> Result<Expr> {
        let (mut shares, mut tallies, mut most) = (Vec::new(), Vec::new(), Vec::new());
        for (place, term) in terms {
            match place {
                Place::Node(child) if self.tree.nodes[child].is_stand_in => {
                    tallies.push(self.weigh(quantifier, child, term, span)?);
                    most.push(self.multiplicities[child].clone());
                }
                Place::Node(child) if self.tree.is_schema => shares.push(self.weigh(quantifier, child, term, span)?),
                _ => shares.push(term),
            }
        }
        let mut rest = combine(quantifier, tallies);
        if quantifier == Quantifier::Sum && most.len() > 1 && rest != Expr::FALSE {
            // This changes no value, but saves the solver from deriving the bound through the additions.
            rest = Expr::binary(BinaryOp::Min, rest, combine(quantifier, most));
        }
        Ok(combine(quantifier, [combine(quantifier, shares), rest]))
    }

    /// A child's share in a quantifier, given that in a schema it may be absent or stand for many.
    fn weigh(&mut self, quantifier: Quantifier, child: NodeId, term: Expr, span: Span) -> Result<Expr> {
        let all = self.multiplicities[child].clone();
        if quantifier == Quantifier::Forall {
            return self.weigh(Quantifier::Exists, child, Expr::not(term), span).map(Expr::not);
        } else if !self.tree.nodes[child].is_stand_in {
            return Ok(Expr::select(all, term, Expr::FALSE));
        }
        let own: Vec<_> = self.variables(child).collect();
        let is_count = quantifier == Quantifier::Exists || BOOLEAN.covers(self.program.range_of(&term));
        if !is_count || reads([&term]).iter().any(|variable| !own.contains(variable)) {
            return Err(Diagnostic::error(span, "this is not a count of children"));
        }
        // Negating normalises the condition, so that it shares a tally with its opposite.
        let (yes, no) = (Expr::not(Expr::not(term.clone())), Expr::not(term));
        if let Some(constant) = yes.as_constant() {
            return Ok(if constant == 0 { Expr::FALSE } else { all });
        } else if let Some(others) = self.tallies.get(&(child, no)) {
            return Ok(Expr::binary(BinaryOp::Subtract, all, others.clone()));
        } else if let Some(tally) = self.tallies.get(&(child, yes.clone())) {
            return Ok(tally.clone());
        }
        let unknown = self.unknown_constant(self.tree.nodes[child].parent.unwrap_or(child), MAX_NODES as i64);
        let tally = Expr::binary(BinaryOp::Min, unknown, all);
        self.tallies.insert((child, yes), tally.clone());
        Ok(tally)
    }
}
