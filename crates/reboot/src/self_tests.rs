//! Range assertions on the risky variables, and how well they do on runs that had no part in deriving them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use engine::{Control, Limit};
use serde_json::{Value, json};

use crate::advice::{earliest, percent};
use crate::campaign::{Done, Results};
use crate::faults::Spot;
use crate::file::Time;
use crate::findings::Findings;
use crate::setup::Campaign;
use crate::trial::{Guard, Record};
use crate::variables::Leaf;

pub(crate) const COLUMNS: [&str; 5] =
    ["check", "hazards caught", "least warning", "median warning", "alarms with no hazard"];

pub struct SelfTests {
    /// A C header.
    pub header: String,
    /// The same ranges by address, as CSV, for a shadow monitor.
    pub table: String,
}

impl Campaign {
    /// A row and a JSON object that say how well an alarm foretells the hazards of some trials.
    pub(crate) fn warnings(
        &self,
        name: &str,
        trials: &[Done],
        alarm: impl Fn(&Record) -> Option<Time>,
    ) -> (Vec<String>, Value) {
        let (hazards, others): (Vec<_>, Vec<_>) =
            trials.iter().map(|done| &done.record).partition(|record| record.is_hazard);
        let mut warnings: Vec<_> =
            hazards.iter().filter_map(|record| Some(record.ended.since(alarm(record)?))).collect();
        warnings.sort_unstable();
        let needless = others.iter().filter(|record| alarm(record).is_some()).count();
        let [least, median] = [0, warnings.len() / 2].map(|at| warnings.get(at).copied());
        let share = |part, whole| format!("{part} of {whole} ({})", percent(part, whole));
        let text = |time: Option<Time>| time.map_or("-".into(), |time| self.time_text(time));
        let row = vec![
            name.into(),
            share(warnings.len(), hazards.len()),
            text(least),
            text(median),
            share(needless, others.len()),
        ];
        let entry = json!({
            "name": name,
            "hazards": hazards.len(),
            "caught": warnings.len(),
            "least_warning": self.time_json(least),
            "median_warning": self.time_json(median),
            "trials_without_hazard": others.len(),
            "alarms_without_hazard": needless,
        });
        (row, entry)
    }

    /// The variables whose corruption ends in a hazard, and those that it passes through on the way.
    fn risky(&self, results: &Results) -> Vec<&Leaf> {
        let mut risky = BTreeSet::new();
        for done in results.trials.iter().filter(|done| done.record.is_hazard) {
            risky.extend(
                done.record
                    .reached
                    .iter()
                    .map(|&leaf| leaf as usize)
                    .filter(|leaf| self.state.binary_search(leaf).is_ok()),
            );
            risky.extend(done.plan.faults.iter().filter_map(|fault| match self.targets[fault.target].spot {
                Spot::Variable(leaf) | Spot::Assignment(leaf, _) => Some(leaf),
                _ => None,
            }));
        }
        risky.into_iter().map(|leaf| &self.leaves[leaf]).collect()
    }

    /// Each variable's fault-free range with the margin on both sides, unless that rules nothing out.
    fn ranges<'a>(&self, risky: Vec<&'a Leaf>, control: &Control) -> Result<Vec<(&'a Leaf, Guard)>, Limit> {
        let mut guards: Vec<Guard> = risky.iter().map(|leaf| (leaf.cell, f64::INFINITY, f64::NEG_INFINITY)).collect();
        self.reference(self.file.seed, 0, control, |world| {
            for (cell, low, high) in &mut guards {
                let value = cell.number(world.simulator.bytes());
                (*low, *high) = (low.min(value), high.max(value));
            }
        })?;
        let widen = |(leaf, (cell, low, high)): (&'a Leaf, Guard)| {
            let (room, (least, most)) = (self.margin * (high - low), cell.limits());
            let (low, high) = match cell.is_float {
                true => (low - room, high + room),
                false => ((low - room).floor().max(least), (high + room).ceil().min(most)),
            };
            let is_useful = low.is_finite() && high.is_finite() && (cell.is_float || (low, high) != (least, most));
            is_useful.then_some((leaf, (cell, low, high)))
        };
        Ok(risky.into_iter().zip(guards).filter_map(widen).collect())
    }

    /// Derives self-tests, and adds their score to the findings.
    pub fn self_tests(&self, results: &Results, control: &Control, found: &mut Findings) -> Result<SelfTests, Limit> {
        let ranges = self.ranges(self.risky(results), control)?;
        let guards: Vec<_> = ranges.iter().map(|(_, guard)| *guard).collect();
        // Other random inputs, other samples, and later faults, in a run that goes on past the first.
        let seen = results.reference.end.iterations;
        let is_fresh = |iteration| self.surroundings.has_random_inputs() || iteration > seen;
        let (mut judged, mut false_alarms, mut own) = (0u64, 0u64, vec![0u64; guards.len()]);
        let reference = self.reference(!self.file.seed, seen / 2 + 1, control, |world| {
            if is_fresh(world.time.iterations) {
                let outside = guards
                    .iter()
                    .map(|&(cell, low, high)| !(low..=high).contains(&cell.number(world.simulator.bytes())));
                let raised =
                    own.iter_mut().zip(outside).filter(|(_, outside)| *outside).map(|(count, _)| *count += 1).count();
                (judged, false_alarms) = (judged + 1, false_alarms + u64::from(raised > 0));
            }
        })?;
        let (trials, stopped) = self.run_trials(&reference, &self.plans(&reference), &guards, control);
        stopped.map_or(Ok(()), Err)?;
        self.heed(results, &trials, found);
        let first = self.assertions.len();
        let (all, mut entry) =
            self.warnings("all together", &trials, |record| record.alarms[first..].iter().flatten().min().copied());
        let mut rows = vec![[all, vec![format!("{false_alarms} of {judged}")]].concat()];
        for (index, (leaf, (_, low, high))) in ranges.iter().enumerate() {
            let [low, high] =
                [low, high].map(|&end| if leaf.cell.is_float { format!("{:?}", end as f32) } else { end.to_string() });
            let (row, _) = self
                .warnings(&format!("{low} <= {} <= {high}", leaf.name), &trials, |record| record.alarms[first + index]);
            rows.push([row, vec![format!("{} of {judged}", own[index])]].concat());
        }
        let columns = [&COLUMNS[..], &["fault-free iterations with an alarm"]].concat();
        found.table("Self-tests, on trials that were not used to derive them", &columns, rows);
        entry["fault_free_iterations"] = judged.into();
        entry["false_alarms"] = false_alarms.into();
        entry["ranges"] = ranges
            .iter()
            .map(|(leaf, (_, low, high))| json!({"variable": leaf.name, "min": low, "max": high}))
            .collect();
        found.set("self_tests", entry);
        Ok(self.write_self_tests(&ranges))
    }

    /// The second campaign may find a hazard that comes before any of the first's.
    fn heed(&self, results: &Results, trials: &[Done], found: &mut Findings) {
        let known = self.advise(results).first_hazard;
        let hazards = trials.iter().filter(|done| done.record.is_hazard).map(|done| done.record.ended);
        let Some(first) = earliest(hazards.chain(known)).filter(|&first| Some(first) != known) else { return };
        let half = Time { iterations: first.iterations / 2, cycles: first.cycles / 2 };
        let values = vec![self.measurement("earliest hazard", first), self.measurement("reboot every", half)];
        found.set("first_hazard", self.time_json(Some(first)));
        found.set("reboot_every", self.time_json(Some(half)));
        found.set("hazard_share_below", Value::Null);
        let outcome = &mut found.outcome;
        (outcome.verdict, outcome.reason, outcome.values) = (outcome::Verdict::Violated, None, values);
        outcome
            .notes
            .push("The earliest hazard comes from the trials that score the self-tests; try more trials.".into());
    }

    fn write_self_tests(&self, ranges: &[(&Leaf, Guard)]) -> SelfTests {
        let (firmware, mut table) =
            (self.firmware(), "variable,address,bytes,first_bit,bits,type,min,max\n".to_owned());
        let mut tests = BTreeMap::<String, String>::new();
        for (leaf, (cell, low, high)) in ranges {
            let [low, high] = [low, high].map(|end| if cell.is_float { format!("{end:?}") } else { end.to_string() });
            let kind = if cell.is_float {
                "float"
            } else if cell.signed {
                "signed"
            } else {
                "unsigned"
            };
            let address = leaf.address - firmware.chip.settings.data_offset as u64;
            _ = writeln!(
                table,
                "{},{address:#x},{},{},{},{kind},{low},{high}",
                leaf.name, cell.bytes, cell.bits.0, cell.bits.1
            );
            // A static variable is tested where it can be seen: in its function, or in its file.
            let globals = firmware.image.debug.globals.iter();
            let Some(global) = globals
                .rev()
                .find(|global| global.address <= leaf.address && leaf.address < global.address + global.ty.bytes())
            else {
                continue;
            };
            let name = leaf
                .name
                .strip_prefix(&format!("{}.{}", global.owner, global.name))
                .map_or(leaf.name.clone(), |rest| global.name.clone() + rest);
            let is_whole = |end: &str, limit: f64| !cell.is_float && end == limit.to_string();
            let sides = [(&low, ">=", cell.limits().0), (&high, "<=", cell.limits().1)];
            let sides: Vec<_> = sides
                .iter()
                .filter(|side| !is_whole(side.0, side.2))
                .map(|(end, op, _)| format!("{name} {op} {end}"))
                .collect();
            let owner = global.owner.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_uppercase();
            _ = writeln!(
                tests.entry(owner).or_default(),
                "        if (!({})) fail(\"{name}\"); \\",
                sides.join(" && ")
            );
        }
        let mut header = "/* Range assertions derived by Tickproof. Each macro covers the variables of one file or function. Use it\n * there, at the start of each iteration; `fail` is given the name of a variable that is out of range. */\n".to_owned();
        header += "#ifndef TICKPROOF_SELF_TESTS_H\n#define TICKPROOF_SELF_TESTS_H\n";
        for (owner, lines) in tests {
            _ = write!(header, "\n#define SELF_TEST_{owner}(fail) \\\n    do {{ \\\n{lines}    }} while (0)\n");
        }
        SelfTests { header: header + "\n#endif\n", table }
    }
}
