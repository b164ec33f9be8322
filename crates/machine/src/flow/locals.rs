//! Which local variables are dead, in functions that keep them at fixed offsets from a frame pointer.

use std::collections::BTreeMap;

use super::summary::{Summariser, Summary};
use super::{Cells, Flow};
use crate::firmware::Firmware;

/// Bit `n` is the word that ends `n` words below the frame pointer.
pub type Locals = u128;
pub const WORD: u64 = 4;

impl Flow {
    /// Per slot: the locals that are not read again after it. `frame` is the frame pointer's cell.
    pub(super) fn find_dead_locals(
        &self,
        firmware: &Firmware,
        summariser: &mut Summariser<'_>,
        frame: usize,
    ) -> Vec<Locals> {
        let mut dead = vec![0; firmware.slots()];
        for symbol in firmware.image.symbols.iter().filter(|symbol| !symbol.is_data) {
            let slots = (symbol.address..symbol.address + symbol.size)
                .map_while(|address| (address < firmware.address_of(firmware.slots())).then(|| firmware.slot(address)));
            let code: Vec<_> =
                slots.flatten().filter_map(|slot| Some((slot, self.summaries[slot].as_ref()?))).collect();
            for (slot, locals) in self.dead_in(firmware, summariser, frame, &code).into_iter().flatten() {
                dead[slot] = locals;
            }
        }
        dead
    }

    fn dead_in(
        &self,
        firmware: &Firmware,
        summariser: &mut Summariser<'_>,
        frame: usize,
        code: &[(usize, &Summary)],
    ) -> Option<Vec<(usize, Locals)>> {
        let pointer: Cells = 1 << frame;
        let mut setters = code.iter().filter(|(_, summary)| summary.overwrites & pointer != 0 && !summary.reads_memory);
        setters.next().filter(|(_, setter)| setter.uses == self.stack_pointer && setters.next().is_none())?;

        // Each instruction is tried with the frame at a known place, to see which bytes it touches.
        let base = firmware.chip.settings.stack_top - WORD as i64;
        let (_, origin) = firmware.chip.memory_at(base as u64)?;
        let word = |offset: i64| {
            u32::try_from((-1 - offset).div_euclid(WORD as i64)).map_or(0, |word| (1 as Locals).unbounded_shl(word))
        };
        let (mut effects, mut erasable, mut escaped) = (Vec::new(), 0, 0);
        for (_, summary) in code {
            let (mut reads, mut written) = (0, BTreeMap::<Locals, u64>::new());
            if summary.uses & pointer != 0 {
                let probe = summariser.probe(summary.start, self.cells[frame], base);
                for &(index, is_write) in &probe.accessed {
                    let local = word(index - origin as i64);
                    if is_write { *written.entry(local).or_default() += 1 } else { reads |= local }
                }
                if !summary.reads_memory {
                    // An address was taken, of an object that may reach to the top of the frame.
                    let lowest = word(probe.result? - base);
                    escaped |= lowest | lowest.wrapping_sub(1);
                }
            }
            erasable |= written.keys().fold(0, |all, local| all | local);
            effects.push((
                reads,
                written.into_iter().filter(|&(_, bytes)| bytes == WORD).fold(0, |all, (local, _)| all | local),
            ));
        }

        let (mut before, mut after) = (vec![0; code.len()], vec![0; code.len()]);
        while code.iter().enumerate().rev().fold(false, |changed, (at, (_, summary))| {
            let live_at = |target: Option<u64>| {
                let position =
                    target.and_then(|target| code.binary_search_by_key(&target, |(_, summary)| summary.start).ok());
                position.map_or(Locals::MAX, |position| before[position])
            };
            after[at] = match summary {
                Summary { returns: true, .. } => 0,
                Summary { calls: true, .. } => live_at(Some(summary.following)),
                _ => summary.targets.iter().fold(0, |all, &target| all | live_at(target)),
            };
            let live = effects[at].0 | after[at] & !effects[at].1;
            changed | (std::mem::replace(&mut before[at], live) != live)
        }) {}
        Some(code.iter().zip(after).map(|(&(slot, _), live)| (slot, erasable & !escaped & !live)).collect())
    }
}
