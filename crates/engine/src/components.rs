//! Strongly connected components, by Tarjan's algorithm without recursion.

pub trait Digraph {
    fn nodes(&self) -> u32;
    fn degree(&self, node: u32) -> u32;
    /// `None` for an edge that is left out.
    fn target(&self, node: u32, edge: u32) -> Option<u32>;
}

impl Digraph for [Vec<u32>] {
    fn nodes(&self) -> u32 {
        self.len() as u32
    }

    fn degree(&self, node: u32) -> u32 {
        self[node as usize].len() as u32
    }

    fn target(&self, node: u32, edge: u32) -> Option<u32> {
        Some(self[node as usize][edge as usize])
    }
}

const UNSEEN: u32 = 0;
const DONE: u32 = u32::MAX;

struct Frame {
    node: u32,
    edge: u32,
    degree: u32,
    /// One more than the node's position on the stack of open nodes.
    number: u32,
    loops: bool,
}

/// Offers each component that has a cycle, and returns the first that is accepted.
pub fn find_component(graph: &(impl Digraph + ?Sized), mut accept: impl FnMut(&[u32]) -> bool) -> Option<Vec<u32>> {
    let mut low = vec![UNSEEN; graph.nodes() as usize];
    let (mut open, mut frames) = (Vec::new(), Vec::<Frame>::new());
    for root in 0..graph.nodes() {
        let mut next = (low[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = next.take() {
                open.push(node);
                low[node as usize] = open.len() as u32;
                frames.push(Frame {
                    node,
                    edge: 0,
                    degree: graph.degree(node),
                    number: open.len() as u32,
                    loops: false,
                });
            }
            let Some(frame) = frames.last_mut() else { break };
            let node = frame.node as usize;
            if frame.edge < frame.degree {
                frame.edge += 1;
                match graph.target(frame.node, frame.edge - 1) {
                    Some(target) if low[target as usize] == UNSEEN => next = Some(target),
                    Some(target) => {
                        frame.loops |= target == frame.node;
                        low[node] = low[node].min(low[target as usize]);
                    }
                    None => {}
                }
                continue;
            }
            if low[node] == frame.number {
                let start = frame.number as usize - 1;
                if (frame.loops || open.len() > start + 1) && accept(&open[start..]) {
                    return Some(open.split_off(start));
                }
                open.drain(start..).for_each(|member| low[member as usize] = DONE);
            }
            frames.pop();
            if let Some(parent) = frames.last() {
                low[parent.node as usize] = low[parent.node as usize].min(low[node]);
            }
        }
    }
    None
}
