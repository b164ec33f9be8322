//! The regions stored under one key, none of which covers another.
//!
//! The key's payload is the lock and the list. Most keys have a single region, and then it names that node directly.
//! A longer list is an array of signatures and indices, so that a scan touches few regions.

use super::{Inserted, Inserter, NODE_REGION};
use crate::{Limit, Model};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const LOCKED: u32 = 1 << 31;
const LIST: u32 = 1 << 30;
pub const EMPTY: u32 = LIST;
/// The units of an entry. A list starts with one more, which holds its length and capacity.
pub const ENTRY_UNITS: usize = 4;

#[derive(Clone, Copy)]
struct Entry {
    signature: u64,
    region: u32,
    node: u32,
}

impl Entry {
    #[inline]
    fn read(list: &[AtomicU32], index: usize) -> Self {
        let unit = |offset: usize| list[index * ENTRY_UNITS + offset].load(Relaxed);
        Self { signature: u64::from(unit(0)) | u64::from(unit(1)) << 32, region: unit(2), node: unit(3) }
    }

    fn write(self, list: &[AtomicU32], index: usize) {
        let units = [self.signature as u32, (self.signature >> 32) as u32, self.region, self.node];
        list[index * ENTRY_UNITS..].iter().zip(units).for_each(|(to, unit)| to.store(unit, Relaxed));
    }
}

/// The node that a payload names, if it has exactly one.
#[inline]
pub fn only_node(payload: u32) -> Option<u32> {
    (payload & LIST == 0).then_some(payload & !LOCKED)
}

/// The list that a payload names, if it has one.
#[inline]
pub fn list(payload: u32) -> Option<u32> {
    (payload & LIST != 0 && payload & !LOCKED != EMPTY).then_some(payload & !(LOCKED | LIST))
}

impl<M: Model> Inserter<'_, M> {
    /// Stores the region under the key unless a stored one covers it, and retires those that it covers.
    #[inline]
    pub(super) fn insert_covering(&mut self, key: u32, region: &[u64], parent: u32) -> Result<Inserted, Limit> {
        let payload = self.store.keys.payload(key);
        loop {
            let head = payload.load(Acquire) & !LOCKED;
            // Nodes never change their region, so the commonest answer needs no lock.
            let mut covers_only = false;
            if let Some(node) = only_node(head) {
                let stored = self.store.region(node);
                let inclusion = self.model.compare(self.scratch, region, stored);
                if inclusion.covered {
                    return Ok(Inserted::Known { node, exact: inclusion.covers });
                }
                covers_only = inclusion.covers;
            }
            if self.shared && payload.compare_exchange_weak(head, head | LOCKED, Acquire, Relaxed).is_err() {
                std::hint::spin_loop();
                continue;
            }
            let mut head = head;
            let inserted = match only_node(head) {
                Some(old) if self.model.joins() => {
                    let mut joined = region.to_vec();
                    self.model.join(self.scratch, &mut joined, self.store.region(old));
                    self.replace(&mut head, key, &joined, parent)
                }
                Some(_) if covers_only => self.replace(&mut head, key, region, parent),
                None if head == EMPTY => self.replace(&mut head, key, region, parent),
                _ => self.add_to_list(&mut head, key, region, parent),
            };
            payload.store(head, Release);
            return inserted;
        }
    }

    fn replace(&mut self, head: &mut u32, key: u32, region: &[u64], parent: u32) -> Result<Inserted, Limit> {
        let region = self.intern(region)?;
        let node = self.new_node(key, region, parent)?;
        let overtakes = only_node(*head).is_some_and(|old| self.retire(old, node));
        *head = node;
        Ok(Inserted::New { node, overtakes })
    }

    fn add_to_list(&mut self, head: &mut u32, key: u32, region: &[u64], parent: u32) -> Result<Inserted, Limit> {
        let store = self.store;
        if let Some(node) = only_node(*head) {
            let stored = store.nodes.item(node)[NODE_REGION].load(Relaxed);
            let signature = self.model.signature(self.scratch, store.regions.get(stored));
            let index = self.new_list(4)?;
            let list = store.lists.items(index, 4);
            list[0].store(1, Relaxed);
            Entry { signature, region: stored, node }.write(list, 1);
            *head = LIST | index;
        }
        let index = *head & !LIST;
        let capacity = store.lists.item(index)[1].load(Relaxed);
        let mut list = store.lists.items(index, capacity as usize);
        let mut length = list[0].load(Relaxed) as usize;

        let signature = self.model.signature(self.scratch, region);
        self.local.victims.clear();
        // The newest regions tend to be the largest.
        for position in (1..=length).rev() {
            let entry = Entry::read(list, position);
            if signature & !entry.signature != 0 && entry.signature & !signature != 0 {
                continue;
            }
            let inclusion = self.model.compare(self.scratch, region, store.regions.get(entry.region));
            if inclusion.covered {
                return Ok(Inserted::Known { node: entry.node, exact: inclusion.covers });
            }
            if inclusion.covers {
                self.local.victims.push(position);
            }
        }

        let region = self.intern(region)?;
        let node = self.new_node(key, region, parent)?;
        let mut overtakes = false;
        for victim in 0..self.local.victims.len() {
            let position = self.local.victims[victim];
            overtakes |= self.retire(Entry::read(list, position).node, node);
            Entry::read(list, length).write(list, position);
            length -= 1;
        }
        list[0].store(length as u32, Relaxed);
        if length + 1 == capacity as usize {
            let larger = self.new_list(capacity * 2)?;
            let copy = store.lists.items(larger, capacity as usize * 2);
            (1..=length).for_each(|position| Entry::read(list, position).write(copy, position));
            self.local.free_lists[capacity.ilog2() as usize].push(index);
            (list, *head) = (copy, LIST | larger);
        }
        Entry { signature, region, node }.write(list, length + 1);
        list[0].store(length as u32 + 1, Relaxed);
        Ok(Inserted::New { node, overtakes })
    }

    fn new_list(&mut self, capacity: u32) -> Result<u32, Limit> {
        let index = match self.local.free_lists[capacity.ilog2() as usize].pop() {
            Some(index) => index,
            None => self.store.lists.allocate(&mut self.local.lists, capacity)?,
        };
        self.store.lists.item(index)[1].store(capacity, Relaxed);
        Ok(index)
    }
}
