//! What is left of a formula once the data are known: a tree of clock constraints, and the search for its cases.

use super::View;
use std::ops::ControlFlow;
use zones::Constraint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    False,
    True,
    /// It depends on the clocks, as the node just added says.
    Open,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

/// A junction's members follow it, up to `end`.
#[derive(Clone, Copy)]
enum Node {
    Leaf(Constraint),
    Junction { is_all: bool, end: usize },
}

#[derive(Default)]
pub struct Residual {
    nodes: Vec<Node>,
    /// What the view implies and the tree relies on. Every case repeats it, so that it stands without the view.
    assumed: Vec<Constraint>,
    pending: Vec<usize>,
    case: Vec<Constraint>,
}

/// A conjunction or disjunction under construction.
pub struct Junction {
    start: usize,
    is_all: bool,
    is_settled: bool,
}

impl Junction {
    /// Takes note of a member, and says whether more are needed.
    pub fn add(&mut self, member: Truth) -> bool {
        self.is_settled |= member == Truth::from(!self.is_all);
        !self.is_settled
    }
}

impl Residual {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.assumed.clear();
    }

    pub fn leaf(&mut self, constraint: Constraint, view: &impl View) -> Truth {
        if let Some(truth) = constraint.decided() {
            truth.into()
        } else if !view.meets_each(&[constraint]) {
            Truth::False
        } else if !view.meets_each(&[!constraint]) {
            self.assumed.push(constraint);
            Truth::True
        } else {
            self.nodes.push(Node::Leaf(constraint));
            Truth::Open
        }
    }

    /// The conjunction of the constraints, or its negation.
    pub fn leaves(&mut self, constraints: &[Constraint], positive: bool, view: &impl View) -> Truth {
        let mut junction = self.open(positive);
        for &constraint in constraints {
            if !junction.add(self.leaf(if positive { constraint } else { !constraint }, view)) {
                break;
            }
        }
        self.close(junction)
    }

    pub fn open(&mut self, is_all: bool) -> Junction {
        self.nodes.push(Node::Junction { is_all, end: 0 });
        Junction { start: self.nodes.len() - 1, is_all, is_settled: false }
    }

    pub fn close(&mut self, Junction { start, is_all, is_settled }: Junction) -> Truth {
        if is_settled || self.nodes.len() == start + 1 {
            self.nodes.truncate(start);
            return (is_all != is_settled).into();
        }
        self.nodes[start] = Node::Junction { is_all, end: self.nodes.len() };
        Truth::Open
    }

    /// Visits conjunctions that the view meets, and that together make up the tree that has this truth. Cases that are
    /// `disjoint` where they can be are fewer, but test clocks in ways that the model does not.
    pub fn cases<V: View>(
        &mut self,
        truth: Truth,
        disjoint: bool,
        view: &mut V,
        mut visit: impl FnMut(&mut V, &[Constraint]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match truth {
            Truth::False => ControlFlow::Continue(()),
            Truth::True => visit(view, &self.assumed),
            Truth::Open => {
                self.case.clone_from(&self.assumed);
                self.pending.clear();
                self.pending.push(0);
                self.search(disjoint, view, &mut visit)
            }
        }
    }

    fn after(&self, node: usize) -> usize {
        if let Node::Junction { end, .. } = self.nodes[node] { end } else { node + 1 }
    }

    fn implies(&self, constraint: Constraint) -> bool {
        self.case.iter().any(|known| known.implies(constraint))
    }

    /// Whether the case plainly makes the node true. Splitting it again would multiply the cases for nothing.
    fn is_implied(&self, node: usize) -> bool {
        match self.nodes[node] {
            Node::Leaf(constraint) => self.implies(constraint),
            Node::Junction { is_all, end } => {
                let mut members = std::iter::successors(Some(node + 1), |&member| {
                    Some(self.after(member)).filter(|&next| next < end)
                });
                !is_all && members.any(|member| self.is_implied(member))
            }
        }
    }

    fn search<V: View>(
        &mut self,
        disjoint: bool,
        view: &mut V,
        visit: &mut impl FnMut(&mut V, &[Constraint]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Some(node) = self.pending.pop() else { return visit(view, &self.case) };
        let (pending, assumed) = (self.pending.len(), self.case.len());
        let mut member = node + 1;
        match self.nodes[node] {
            _ if self.is_implied(node) => self.search(disjoint, view, visit)?,
            Node::Leaf(constraint) if self.implies(!constraint) => {}
            Node::Leaf(constraint) => {
                self.case.push(constraint);
                if view.meets(&self.case) {
                    self.search(disjoint, view, visit)?;
                }
            }
            Node::Junction { is_all: true, end } => {
                while member < end {
                    self.pending.push(member);
                    member = self.after(member);
                }
                self.pending[pending..].reverse();
                self.search(disjoint, view, visit)?;
            }
            Node::Junction { is_all: false, end } => {
                while member < end {
                    self.pending.push(member);
                    self.search(disjoint, view, visit)?;
                    self.pending.truncate(pending);
                    if let (true, Node::Leaf(constraint)) = (disjoint, self.nodes[member]) {
                        self.case.push(!constraint);
                    }
                    member = self.after(member);
                }
            }
        }
        self.pending.truncate(pending);
        self.pending.push(node);
        self.case.truncate(assumed);
        ControlFlow::Continue(())
    }
}
