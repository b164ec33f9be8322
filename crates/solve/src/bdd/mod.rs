//! Reduced ordered binary decision diagrams. Variable 0 is at the top, and nodes are never freed.

mod cover;
mod queries;

/// A variable and its value.
pub type Literal = (usize, bool);

/// A set of assignments, which only its [`Diagrams`] can read. Equal sets are equal handles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bdd(pub u32);

impl Bdd {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(1);

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Node {
    variable: u32,
    low: Bdd,
    high: Bdd,
}

/// About a gigabyte, with the tables.
const MAX_NODES: usize = 1 << 25;

#[derive(Clone, Debug)]
pub struct Diagrams {
    nodes: Vec<Node>,
    /// Open addressing over `nodes`; zero is a free slot.
    unique: Vec<u32>,
    /// The operands and the result of some earlier choices.
    computed: Vec<[Bdd; 4]>,
    budget: usize,
    is_full: bool,
}

fn slot(words: [u32; 3], slots: usize) -> usize {
    let mix = |hash: u64, word: u32| (hash.rotate_left(26) ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (words.into_iter().fold(0, mix) >> 32) as usize & (slots - 1)
}

impl Diagrams {
    pub fn new(variables: usize) -> Self {
        let leaf = |value| Node { variable: variables as u32, low: value, high: value };
        Self {
            nodes: vec![leaf(Bdd::NONE), leaf(Bdd::ALL)],
            unique: vec![0; 1 << 12],
            computed: vec![[Bdd::NONE; 4]; 1 << 10],
            budget: MAX_NODES,
            is_full: false,
        }
    }

    pub fn variables(&self) -> usize {
        self.nodes[0].variable as usize
    }

    /// Leaves room for this many nodes at most.
    pub fn set_budget(&mut self, nodes: usize) {
        self.budget = nodes.min(MAX_NODES);
    }

    /// Once there is no room for a node, every later result is meaningless.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// The top variable, and the sets for its being false and true. A constant has one past the last variable.
    #[inline]
    pub fn split(&self, set: Bdd) -> (usize, Bdd, Bdd) {
        let node = self.nodes[set.0 as usize];
        (node.variable as usize, node.low, node.high)
    }

    #[inline]
    fn sides(&self, set: Bdd, variable: usize) -> (Bdd, Bdd) {
        let (top, low, high) = self.split(set);
        if top == variable { (low, high) } else { (set, set) }
    }

    fn find(&self, node: Node) -> usize {
        let mut at = slot([node.variable, node.low.0, node.high.0], self.unique.len());
        while self.unique[at] != 0 && self.nodes[self.unique[at] as usize] != node {
            at = (at + 1) & (self.unique.len() - 1);
        }
        at
    }

    fn node(&mut self, variable: usize, low: Bdd, high: Bdd) -> Bdd {
        if low == high {
            return low;
        }
        let node = Node { variable: variable as u32, low, high };
        let at = self.find(node);
        if self.unique[at] != 0 {
            return Bdd(self.unique[at]);
        }
        self.is_full |= self.nodes.len() >= self.budget;
        if self.is_full {
            return Bdd::NONE;
        }
        self.unique[at] = self.nodes.len() as u32;
        self.nodes.push(node);
        if 2 * self.nodes.len() > self.unique.len() {
            self.unique = vec![0; 2 * self.unique.len()];
            self.computed = vec![[Bdd::NONE; 4]; self.unique.len() / 4];
            for index in 2..self.nodes.len() {
                let at = self.find(self.nodes[index]);
                self.unique[at] = index as u32;
            }
        }
        Bdd(self.nodes.len() as u32 - 1)
    }

    pub fn literal(&mut self, (variable, value): Literal) -> Bdd {
        self.node(variable, Bdd((!value).into()), Bdd(value.into()))
    }

    /// `then` within `condition`, and `otherwise` outside it.
    pub fn choose(&mut self, condition: Bdd, then: Bdd, otherwise: Bdd) -> Bdd {
        let then = if then == condition { Bdd::ALL } else { then };
        let otherwise = if otherwise == condition { Bdd::NONE } else { otherwise };
        if condition == Bdd::ALL || then == otherwise {
            return then;
        } else if condition == Bdd::NONE || self.is_full {
            return otherwise;
        } else if (then, otherwise) == (Bdd::ALL, Bdd::NONE) {
            return condition;
        }
        let (operands, words) = ([condition, then, otherwise], [condition.0, then.0, otherwise.0]);
        let known = self.computed[slot(words, self.computed.len())];
        if known[..3] == operands {
            return known[3];
        }
        let top = self.split(condition).0.min(self.split(then).0).min(self.split(otherwise).0);
        let [c, t, o] = operands.map(|operand| self.sides(operand, top));
        let (low, high) = (self.choose(c.0, t.0, o.0), self.choose(c.1, t.1, o.1));
        let result = self.node(top, low, high);
        let at = slot(words, self.computed.len());
        self.computed[at] = [condition, then, otherwise, result];
        result
    }

    pub fn and(&mut self, left: Bdd, right: Bdd) -> Bdd {
        self.choose(left, right, Bdd::NONE)
    }

    pub fn or(&mut self, left: Bdd, right: Bdd) -> Bdd {
        self.choose(left, Bdd::ALL, right)
    }

    pub fn without(&mut self, set: Bdd, removed: Bdd) -> Bdd {
        self.choose(removed, Bdd::NONE, set)
    }

    pub fn complement(&mut self, set: Bdd) -> Bdd {
        self.without(Bdd::ALL, set)
    }

    /// The members that have all these values.
    pub fn with(
        &mut self,
        set: Bdd,
        literals: impl IntoIterator<Item = Literal, IntoIter: DoubleEndedIterator>,
    ) -> Bdd {
        let cube = literals.into_iter().rfold(Bdd::ALL, |cube, literal| {
            let literal = self.literal(literal);
            self.and(literal, cube)
        });
        self.and(cube, set)
    }

    pub fn single(&mut self, member: &[bool]) -> Bdd {
        self.with(Bdd::ALL, member.iter().copied().enumerate())
    }
}
