//! Loops that only pass time, as `_delay_ms` makes them.
//!
//! Forgetting their counters turns millions of rounds into one that may repeat, which only adds runs.

use std::collections::HashMap;

use super::{Cells, Flow};
use crate::firmware::Firmware;

const MOST_INSTRUCTIONS: usize = 8;

impl Flow {
    /// By the slot at which each such loop starts: its counters.
    pub(super) fn find_delays(&self, firmware: &Firmware) -> HashMap<usize, Cells> {
        (0..firmware.slots()).filter_map(|head| Some((head, self.counters(firmware, head)?))).collect()
    }

    /// The loop is straight, reads only what it writes itself, and nothing after it reads that.
    fn counters(&self, firmware: &Firmware, head: usize) -> Option<Cells> {
        let (start, mut slot, mut uses, mut overwrites) = (firmware.address_of(head), head, 0, 0);
        for _ in 0..MOST_INSTRUCTIONS {
            let summary = self.summaries[slot].as_ref().filter(|summary| !summary.reads_memory && !summary.calls)?;
            (uses, overwrites) = (uses | summary.uses, overwrites | summary.overwrites);
            slot = firmware.slot(summary.following)?;
            if summary.targets == [Some(start), Some(summary.following)] {
                let is_idle = uses != 0 && uses & !overwrites == 0 && overwrites & self.live[slot] == 0;
                return is_idle.then_some(overwrites);
            } else if summary.targets != [Some(summary.following)] {
                break;
            }
        }
        None
    }
}
