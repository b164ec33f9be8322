//! Formulas in negation normal form, with each distinct subformula stored once.

use std::collections::HashMap;
use syntax::Ltl;

pub type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(bool),
    /// A label's bit number, and the value it must have.
    Label(u32, bool),
    And(Id, Id),
    Or(Id, Id),
    Until(Id, Id),
    /// The second holds for ever, or up to and including a state where the first does.
    Release(Id, Id),
}

#[derive(Debug, Default)]
pub struct Formulas {
    /// Each with whether it speaks of one state only.
    nodes: Vec<(Node, bool)>,
    ids: HashMap<Node, Id>,
}

impl Formulas {
    pub fn node(&self, id: Id) -> Node {
        self.nodes[id as usize].0
    }

    pub fn is_propositional(&self, id: Id) -> bool {
        self.nodes[id as usize].1
    }

    pub fn add(&mut self, formula: &Ltl<usize>, positive: bool) -> Id {
        let node = match formula {
            Ltl::True => Node::Constant(positive),
            Ltl::False => Node::Constant(!positive),
            Ltl::Atom(bit) => Node::Label(*bit as u32, positive),
            Ltl::Not(inner) => return self.add(inner, !positive),
            Ltl::And(a, b) | Ltl::Or(a, b) => {
                let (a, b) = (self.add(a, positive), self.add(b, positive));
                if matches!(formula, Ltl::And(..)) == positive { Node::And(a, b) } else { Node::Or(a, b) }
            }
            Ltl::Always(inner) | Ltl::Eventually(inner) => {
                let eventually = matches!(formula, Ltl::Eventually(_)) == positive;
                let (left, right) = (self.intern(Node::Constant(eventually)), self.add(inner, positive));
                if eventually { Node::Until(left, right) } else { Node::Release(left, right) }
            }
            Ltl::Until(a, b) => {
                let (a, b) = (self.add(a, positive), self.add(b, positive));
                if positive { Node::Until(a, b) } else { Node::Release(a, b) }
            }
        };
        self.intern(node)
    }

    fn intern(&mut self, node: Node) -> Id {
        let propositional = match node {
            Node::Constant(_) | Node::Label(..) => true,
            Node::And(a, b) | Node::Or(a, b) => self.is_propositional(a) && self.is_propositional(b),
            Node::Until(..) | Node::Release(..) => false,
        };
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push((node, propositional));
            self.nodes.len() as Id - 1
        })
    }

    /// The value of a propositional formula in a state with these labels.
    pub fn holds(&self, id: Id, labels: u64) -> bool {
        match self.node(id) {
            Node::Constant(value) => value,
            Node::Label(bit, value) => (labels >> bit & 1 == 1) == value,
            Node::And(a, b) => self.holds(a, labels) && self.holds(b, labels),
            Node::Or(a, b) => self.holds(a, labels) || self.holds(b, labels),
            Node::Until(..) | Node::Release(..) => unreachable!("guards are propositional"),
        }
    }
}
