//! The nodes of a hierarchy: the one in the file, or a schema that stands for all of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use syntax::Diagnostic;

use crate::spec::{Branch, Spec};

/// In a tree, and so also under one node of a schema.
pub const MAX_NODES: usize = 250_000;
/// A step, its parent and its grandparent: as far as rules that write only upward can reach.
const SCHEMA_LEVELS: usize = 3;
const MAX_SCHEMA_NODES: usize = 2000;

pub type NodeId = usize;

/// Parents come before their children, and a node's descendants follow it directly.
#[derive(Clone, Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub is_schema: bool,
}

#[derive(Clone, Default)]
pub struct Node {
    /// Such as `key[3]`.
    pub name: String,
    pub kind: usize,
    pub parent: Option<NodeId>,
    pub children: Vec<NodeId>,
    pub depth: usize,
    /// In a schema, a stand-in per type for any number of further children.
    pub stand_ins: Vec<NodeId>,
    pub is_stand_in: bool,
}

/// The types of children that each type has somewhere in a tree.
pub type Nesting = BTreeMap<usize, BTreeSet<usize>>;

impl Tree {
    pub fn new(root: &Branch) -> syntax::Result<Tree> {
        fn size(branch: &Branch) -> usize {
            branch.children.iter().map(size).fold(1, usize::saturating_add).saturating_mul(branch.count.unwrap_or(1))
        }
        if size(root) > MAX_NODES {
            return Err(Diagnostic::error(root.name.span, format!("this tree has more than {MAX_NODES} nodes")));
        }
        let mut tree = Tree::default();
        tree.grow(root, None);
        Ok(tree)
    }

    fn add(&mut self, node: Node) -> NodeId {
        let id = self.nodes.len();
        if let Some(parent) = node.parent.map(|parent| &mut self.nodes[parent]) {
            if node.is_stand_in { &mut parent.stand_ins } else { &mut parent.children }.push(id);
        }
        self.nodes.push(Node { depth: node.parent.map_or(0, |parent| self.nodes[parent].depth + 1), ..node });
        id
    }

    fn grow(&mut self, branch: &Branch, parent: Option<NodeId>) {
        for index in 0..branch.count.unwrap_or(1) {
            let name = branch.name.text.clone() + &branch.count.map(|_| format!("[{index}]")).unwrap_or_default();
            let id = self.add(Node { name, kind: branch.kind, parent, ..Node::default() });
            branch.children.iter().for_each(|child| self.grow(child, Some(id)));
        }
    }

    pub fn nesting(&self) -> Nesting {
        let mut nesting = Nesting::new();
        for node in &self.nodes {
            nesting.entry(node.kind).or_default().extend(node.children.iter().map(|&child| self.nodes[child].kind));
        }
        nesting
    }

    /// A small tree per type, in which each node may be absent and may have any number of further children. Any two
    /// nodes whose rules can interact, in any tree with this nesting, look like two of its nodes.
    pub fn schema(nesting: &Nesting) -> Option<Tree> {
        let mut tree = Tree { is_schema: true, ..Tree::default() };
        nesting.keys().try_for_each(|&kind| tree.grow_schema(nesting, kind, None))?;
        Some(tree)
    }

    fn grow_schema(&mut self, nesting: &Nesting, kind: usize, parent: Option<NodeId>) -> Option<()> {
        let id = self.add(Node { kind, parent, ..Node::default() });
        for &kind in &nesting[&kind] {
            self.add(Node { kind, parent: Some(id), is_stand_in: true, ..Node::default() });
            if self.nodes[id].depth + 1 < SCHEMA_LEVELS {
                (0..2).try_for_each(|_| self.grow_schema(nesting, kind, Some(id)))?;
            }
        }
        (self.nodes.len() <= MAX_SCHEMA_NODES).then_some(())
    }

    /// All nodes but stand-ins.
    pub fn ids(&self) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(|&id| !self.nodes[id].is_stand_in)
    }

    /// The node itself, then those above it.
    pub fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    /// The node itself, then those below it.
    pub fn subtree(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let is_inside = move |&other: &NodeId| other == node || self.nodes[other].depth > self.nodes[node].depth;
        (node..self.nodes.len()).take_while(is_inside).filter(|&id| !self.nodes[id].is_stand_in)
    }

    pub fn path(&self, node: NodeId) -> String {
        let mut names: Vec<_> = self.lineage(node).map(|node| self.nodes[node].name.as_str()).collect();
        names.reverse();
        names.join(".")
    }

    pub fn common_ancestor(&self, a: NodeId, b: NodeId) -> Option<NodeId> {
        self.lineage(a).find(|&above| self.lineage(b).any(|other| other == above))
    }

    /// Per node, the first one that a reordering of like siblings can swap it with. The children of a node for which
    /// `tells_apart` holds are never swapped.
    pub fn representatives(&self, spec: &Spec, tells_apart: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let (mut shapes, mut shape_numbers) = (vec![0; self.nodes.len()], HashMap::new());
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let mut below: Vec<_> = node.children.iter().map(|&child| shapes[child]).collect();
            below.sort_unstable();
            let is_unique = node.parent.is_some_and(&tells_apart) || spec.kinds[node.kind].is_bound;
            let place = is_unique.then_some(&node.name);
            shapes[id] = *shape_numbers.entry((node.kind, node.is_stand_in, place, below)).or_insert(id);
        }
        let (mut representatives, mut firsts) = (Vec::new(), HashMap::new());
        for (id, node) in self.nodes.iter().enumerate() {
            let context = node.parent.map(|parent| representatives[parent]);
            representatives.push(*firsts.entry((context, shapes[id])).or_insert(id));
        }
        representatives
    }
}
