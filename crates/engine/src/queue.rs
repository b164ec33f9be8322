//! The nodes waiting to be expanded. Threads visit it once per batch, to leave what they found and take more.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

const MAX_RANK: usize = 1 << 14;

#[derive(Default)]
pub struct Queue {
    waiting: Mutex<Waiting>,
    wake: Condvar,
}

#[derive(Default)]
struct Waiting {
    by_rank: Vec<VecDeque<u32>>,
    /// No lower rank has a node.
    lowest: usize,
    count: usize,
    /// How many more nodes may be taken in this round.
    budget: u64,
    /// The threads that hold a batch, and those asleep for want of one.
    busy: usize,
    asleep: usize,
}

/// How a thread takes its nodes.
#[derive(Clone, Copy)]
pub struct Appetite {
    pub batch: usize,
    pub newest_first: bool,
    pub threads: usize,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.lock().count == 0
    }

    /// With no budget, every thread's next exchange ends its round.
    pub fn set_budget(&self, budget: u64) {
        self.lock().budget = budget;
        self.wake.notify_all();
    }

    /// Adds the nodes found, each with its rank, and replaces the batch. It comes back empty when the round is over.
    pub fn exchange(&self, found: &mut Vec<(u32, u32)>, batch: &mut Vec<u32>, appetite: Appetite) {
        let mut waiting = self.lock();
        found.drain(..).for_each(|(rank, node)| waiting.push(rank, node));
        waiting.busy -= usize::from(!batch.is_empty());
        batch.clear();
        while waiting.count == 0 && waiting.busy > 0 && waiting.budget > 0 {
            waiting.asleep += 1;
            waiting = self.wake.wait(waiting).unwrap_or_else(PoisonError::into_inner);
            waiting.asleep -= 1;
        }
        if waiting.count > 0 && waiting.budget > 0 {
            waiting.take(batch, appetite);
        }
        // Waking a thread costs more than expanding a few states.
        if waiting.asleep > 0 && (batch.is_empty() || waiting.count >= 4) {
            self.wake.notify_all();
        }
    }
}

impl Waiting {
    #[inline]
    fn push(&mut self, rank: u32, node: u32) {
        let rank = (rank as usize).min(MAX_RANK);
        if rank >= self.by_rank.len() {
            self.by_rank.resize_with(rank + 1, VecDeque::new);
        }
        self.by_rank[rank].push_back(node);
        self.lowest = self.lowest.min(rank);
        self.count += 1;
    }

    fn take(&mut self, batch: &mut Vec<u32>, appetite: Appetite) {
        while self.by_rank[self.lowest].is_empty() {
            self.lowest += 1;
        }
        let nodes = &mut self.by_rank[self.lowest];
        let size = appetite.batch.min(self.count.div_ceil(appetite.threads)).min(nodes.len());
        if appetite.newest_first {
            batch.extend(nodes.drain(nodes.len() - size..));
        } else {
            batch.extend(nodes.drain(..size));
        }
        self.count -= size;
        self.budget = self.budget.saturating_sub(size as u64);
        self.busy += 1;
    }
}
