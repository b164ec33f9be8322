//! One run again, shown from its fault to its end.

use engine::Control;
use outcome::{Action, Change, Curve, Outcome, Series, Step, Trace};

use crate::campaign::{Done, Results};
use crate::expression::TIME_NAMES;
use crate::faults::{Fault, Spot};
use crate::file::Time;
use crate::setup::Campaign;
use crate::trial::{Plan, Trial};
use crate::world::World;

const MOST_VARIABLES: usize = 12;
/// A trace has this many iterations from each end of the run, and the curves about `POINTS`.
const ENDS: u64 = 5;
const POINTS: u64 = 400;

struct Sample {
    time: Time,
    fault: Option<Fault>,
    values: Vec<(f64, String)>,
}

/// Keeps what is shown of a run between two iterations.
struct Recorder<'a> {
    campaign: &'a Campaign,
    leaves: &'a [usize],
    first: u64,
    last: u64,
    samples: Vec<Sample>,
}

impl Recorder<'_> {
    fn is_near_an_end(&self, iteration: u64) -> bool {
        iteration < self.first + ENDS || iteration + ENDS > self.last
    }

    fn see(&mut self, world: &World<'_>, fault: Option<Fault>) {
        let (iteration, stride) = (world.time.iterations, (self.last - self.first) / POINTS + 1);
        if iteration <= self.last
            && (fault.is_some() || self.is_near_an_end(iteration) || iteration.is_multiple_of(stride))
        {
            let (cells, state) =
                (self.leaves.iter().map(|&leaf| self.campaign.leaves[leaf].cell), world.simulator.bytes());
            let plant = world.plant[TIME_NAMES.len()..].iter().map(|&value| (value, format!("{:?}", value as f32)));
            let values = cells.map(|cell| (cell.number(state), cell.text(state))).chain(plant).collect();
            self.samples.push(Sample { time: world.now(), fault, values });
        }
    }

    fn series(&self, name: &str, index: usize) -> Series {
        let points = self.samples.iter().map(|sample| (sample.time.iterations as f64, sample.values[index].0));
        Series { name: name.into(), points: points.filter(|point| point.1.is_finite()).collect() }
    }
}

impl Campaign {
    /// Shows a trial, or else the fault-free run. A limit leaves it out.
    pub(crate) fn show_run(&self, results: &Results, done: Option<&Done>, control: &Control, outcome: &mut Outcome) {
        let reference = &results.reference;
        let corrupted =
            done.iter().flat_map(|done| &done.plan.faults).filter_map(|fault| match self.targets[fault.target].spot {
                Spot::Variable(leaf) | Spot::Assignment(leaf, _) => Some(leaf),
                _ => None,
            });
        let reached = done.iter().flat_map(|done| &done.record.reached).map(|&leaf| leaf as usize);
        let mut leaves = Vec::new();
        for leaf in corrupted.chain(reached).chain(self.state.iter().copied()) {
            if leaves.len() < MOST_VARIABLES && !leaves.contains(&leaf) {
                leaves.push(leaf);
            }
        }
        let first = done.map_or(0, |done| reference.windows[done.plan.window].start.time.iterations);
        let end = done.map_or(reference.end, |done| done.record.ended);
        let recorder =
            || Recorder { campaign: self, leaves: &leaves, first, last: end.iterations, samples: Vec::new() };
        let (mut plain, mut faulty) = (recorder(), recorder());
        let ending = match done {
            Some(done) => {
                let mut world = self.world(reference.seed);
                for (plan, recorder) in
                    [(&Plan { faults: Vec::new(), ..done.plan }, &mut plain), (&done.plan, &mut faulty)]
                {
                    if Trial::new(self, reference, &[], &mut world)
                        .run(plan, control, |world, fault| recorder.see(world, fault))
                        .is_err()
                    {
                        return;
                    }
                }
                format!("In trial {}, {}", done.number, done.record.ending.text(self.firmware()))
            }
            None => {
                let again = self.reference(reference.seed, 0, control, |world| plain.see(world, None));
                let Some(failure) = again.ok().and_then(|again| again.failure) else { return };
                format!("With no fault, {}", failure.text(self.firmware()))
            }
        };
        let plant = self.surroundings.quantities.iter().map(|(name, _)| name);
        let names: Vec<_> = leaves.iter().map(|&leaf| &self.leaves[leaf].name).chain(plant).collect();
        let marks = done.map(|done| ("fault".to_owned(), done.record.injected.iterations as f64));
        let last = if done.is_none_or(|done| done.record.is_hazard) { "hazard" } else { "end" };
        let curve = |(index, name): (usize, &&String)| Curve {
            title: name.to_string(),
            x: "iteration".into(),
            y: name.to_string(),
            series: [plain.series("fault-free", index)]
                .into_iter()
                .chain(done.map(|_| faulty.series("with the fault", index)))
                .collect(),
            marks: marks.iter().cloned().chain([(last.into(), end.iterations as f64)]).collect(),
        };
        outcome.campaign.get_or_insert_default().trial = names.iter().enumerate().map(curve).collect();
        let trace = self.trace(if done.is_some() { &faulty } else { &plain }, &names);
        outcome.trace = Some(Trace { ending: Some(format!("{ending} after {}.", self.time_text(end))), ..trace });
    }

    fn trace(&self, run: &Recorder<'_>, names: &[&String]) -> Trace {
        let shown =
            run.samples.iter().filter(|sample| sample.fault.is_some() || run.is_near_an_end(sample.time.iterations));
        let shown: Vec<_> = shown.collect();
        let changes = |before: Option<&Sample>, after: &Sample| {
            let changed = (0..names.len())
                .filter(|&index| before.is_none_or(|before| before.values[index].1 != after.values[index].1));
            changed.map(|index| Change { name: names[index].clone(), value: after.values[index].1.clone() }).collect()
        };
        let step = |pair: &[&Sample]| {
            let (from, to) = (pair[0].time.iterations + 1, pair[1].time.iterations);
            let (actor, text, place) = match pair[1].fault {
                Some(fault) => ("fault".into(), self.fault_text(&[fault]), self.targets[fault.target].place.clone()),
                None if from == to => (self.file.function.to_string(), format!("iteration {to}"), None),
                None => (self.file.function.to_string(), format!("iterations {from} to {to}"), None),
            };
            let action = Action { actor, text, place, ..Action::default() };
            Step { actions: vec![action], changes: changes(Some(pair[0]), pair[1]), ..Step::default() }
        };
        let initial = shown.first().map(|first| changes(None, first)).unwrap_or_default();
        Trace { initial, steps: shown.windows(2).map(step).collect(), ..Trace::default() }
    }
}
