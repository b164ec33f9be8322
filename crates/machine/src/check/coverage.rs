//! The source lines that no run reaches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use engine::Control;
use ir::Expr;
use outcome::Place;

use super::Checker;
use super::refinement::{Conclusion, Target};
use crate::property::{Formula, at_any};
use crate::search::Findings;
use crate::subject::Watch;

impl Checker {
    /// Each line with code that never runs, and whether that is all its code. The error says why they cannot be told.
    pub fn unreached_lines(&self, control: &Control) -> Result<Vec<(Place, bool)>, String> {
        let debug = &self.firmware.image.debug;
        if debug.lines.is_empty() {
            return Err("the image has no line numbers; build it with -gdwarf-2".into());
        }
        let mut lines: BTreeMap<(&str, u32), Vec<Range<u64>>> = BTreeMap::new();
        for (code, file, line) in debug.rows() {
            lines.entry((file, line)).or_default().push(code);
        }
        let (watch, mut refinement) = (Watch { overflow: true, ..Watch::default() }, self.refinement(control));
        let checked = self.search(&Formula::invariant(Expr::TRUE), watch, &mut refinement);
        let (outcome, findings) = checked.map_err(|limit| limit.to_string())?;
        let mut findings = findings.ok_or_else(|| outcome.reason.unwrap_or_default())?;

        // The search may reach code only by a wrong guess, so each piece is sought until a real run has been through it.
        let mut doubtful: Vec<_> =
            lines.values().flatten().filter(|code| self.was_executed(code, &findings)).cloned().collect();
        while !doubtful.is_empty() {
            let subject = self.subject(&[Expr::not(at_any(&self.firmware, &doubtful))], watch);
            match refinement.conclude(&subject, Target::Invariant).map_err(|limit| limit.to_string())? {
                Conclusion::Found(run) if run.ended.is_none() => {
                    let mut visited: Vec<_> = run.frames.iter().map(|frame| frame.next_pc).collect();
                    visited.sort_unstable();
                    let meets = |code: &Range<u64>| {
                        visited.get(visited.partition_point(|&pc| pc < code.start)).is_some_and(|pc| code.contains(pc))
                    };
                    doubtful.retain(|code| !meets(code));
                }
                Conclusion::Exhausted(finer) => (findings, doubtful) = (finer, Vec::new()),
                _ => break,
            }
        }
        let unreached = lines.into_iter().filter_map(|((file, line), pieces)| {
            let missed = pieces.iter().filter(|code| !self.was_executed(code, &findings)).count();
            (missed > 0).then(|| (Place { file: file.into(), line }, missed == pieces.len()))
        });
        Ok(unreached.collect())
    }

    fn was_executed(&self, code: &Range<u64>, findings: &Findings) -> bool {
        let addresses = code.start..code.end.min(self.firmware.address_of(self.firmware.slots()));
        addresses.filter_map(|address| self.firmware.slot(address)).any(|slot| findings.executed[slot].load(Relaxed))
    }
}
