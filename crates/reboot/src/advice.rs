//! From trials to an interval.

use outcome::{Curve, Series};

use crate::campaign::{Done, Results};
use crate::file::{Period, Time};
use crate::setup::{Campaign, Corruption};

/// How finely the curve of corruption is integrated.
const SLICES: usize = 400;

pub(crate) fn duration(seconds: f64) -> String {
    let units = [("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3)];
    let (unit, size) = units.into_iter().find(|(_, size)| seconds >= *size).unwrap_or(("us", 1e-6));
    let amount = format!("{:.2}", seconds / size);
    format!("{} {unit}", amount.trim_end_matches('0').trim_end_matches('.'))
}

pub(crate) fn percent(part: usize, whole: usize) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// With 95% confidence, the share of hazards is below this when so many random trials had none.
pub(crate) fn confidence_bound(trials: usize) -> f64 {
    1.0 - 0.05f64.powf(1.0 / trials as f64)
}

/// The least iterations and the least time, which may come from different runs.
pub(crate) fn earliest(times: impl Iterator<Item = Time>) -> Option<Time> {
    times.reduce(|a, b| Time { iterations: a.iterations.min(b.iterations), cycles: a.cycles.min(b.cycles) })
}

pub(crate) struct Advice {
    /// g.
    pub first_hazard: Option<Time>,
    /// `None` if the trials support no advice.
    pub reboot_every: Option<Time>,
    /// From the curve of corruption: the interval, the risk then, and the curves.
    pub recommended: Option<(Time, f64, Curve)>,
}

impl Results {
    pub(crate) fn is_complete(&self) -> bool {
        self.stopped.is_none() && self.trials.len() == self.planned
    }

    /// The single faults of each injection time.
    pub(crate) fn by_window(&self) -> impl Iterator<Item = (Time, &[Done])> {
        let groups = self.singles().chunk_by(|a, b| a.plan.window == b.plan.window);
        groups.map(|group| (self.reference.windows[group[0].plan.window].start.time, group))
    }
}

impl Campaign {
    pub(crate) fn advise(&self, results: &Results) -> Advice {
        let reference = &results.reference;
        let own = reference.failure.filter(|failure| !failure.is_inconclusive()).map(|_| reference.end);
        let hazards = results.trials.iter().filter(|done| done.record.is_hazard).map(|done| done.record.ended);
        let first_hazard = earliest(hazards.chain(own));
        let watched = reference
            .windows
            .first()
            .map(|window| window.end)
            .filter(|_| results.is_complete() && reference.failure.is_none());
        let half = |time: Time| Time { iterations: time.iterations / 2, cycles: time.cycles / 2 };
        let recommended = self.corruption.as_ref().filter(|_| results.is_complete());
        Advice {
            first_hazard,
            reboot_every: first_hazard.map(half).or(watched),
            recommended: recommended.and_then(|corruption| self.recommend(corruption, results, own.map(half))),
        }
    }

    /// The longest interval in which a corruption and then its hazard both happen with no more than the accepted
    /// probability. A corruption behaves like the trials of the nearest injection time.
    fn recommend(&self, corruption: &Corruption, results: &Results, most: Option<Time>) -> Option<(Time, f64, Curve)> {
        let (first, last) = (results.reference.windows.first()?.start.time, results.reference.windows.last()?.end);
        let per_iteration = last.since(first).cycles.max(1) as f64 / last.since(first).iterations.max(1) as f64;
        let cycles = |period| match period {
            Period::Cycles(cycles) => cycles as f64,
            Period::Iterations(count) => count as f64 * per_iteration,
        };
        let given = corruption.curve.iter().map(|&(time, share)| (cycles(time), share));
        let points: Vec<_> = [(0.0, 0.0)].into_iter().chain(given).collect();
        let corrupted_by = |time: f64| match points.windows(2).find(|pair| time < pair[1].0) {
            Some(&[(t0, p0), (t1, p1)]) => p0 + (p1 - p0) * (time - t0) / (t1 - t0),
            _ => points[points.len() - 1].1,
        };
        let windows = results.by_window().map(|(start, trials)| {
            let mut latencies: Vec<_> = trials.iter().filter_map(|done| Some(done.record.latency()?.cycles)).collect();
            latencies.sort_unstable();
            (start.cycles as f64, latencies, trials.len() as f64)
        });
        let windows: Vec<_> = windows.collect();
        windows.first()?;
        let risk = |interval: f64| {
            let at = |slice: usize| interval * slice as f64 / SLICES as f64;
            let share = |slice| {
                let nearest = windows.iter().min_by(|a, b| (a.0 - at(slice)).abs().total_cmp(&(b.0 - at(slice)).abs()));
                let before = if slice == 0 { 0.0 } else { corrupted_by(at(slice)) };
                nearest.map_or(0.0, |(_, latencies, trials)| {
                    let in_time = latencies.partition_point(|&latency| latency as f64 <= interval - at(slice));
                    (corrupted_by(at(slice + 1)) - before) * in_time as f64 / trials
                })
            };
            (0..SLICES).map(share).sum::<f64>()
        };
        // Nothing is known beyond the curve, or beyond what was simulated.
        let end = points[points.len() - 1].0.min(most.unwrap_or(last).cycles as f64);
        let (mut low, mut high) = (if risk(end) <= corruption.risk { end } else { 0.0 }, end);
        for _ in 0..40 {
            let middle = (low + high) / 2.0;
            *(if risk(middle) <= corruption.risk { &mut low } else { &mut high }) = middle;
        }
        let seconds = |cycles: f64| cycles / self.clock() as f64;
        let series = |name: &str, value: &dyn Fn(f64) -> f64| Series {
            name: name.into(),
            points: (0..=50)
                .map(|step| end * f64::from(step) / 50.0)
                .map(|time| (seconds(time), value(time)))
                .collect(),
        };
        let curve = Curve {
            title: "Probability by the time of the reboot".into(),
            x: "seconds since boot".into(),
            y: "probability".into(),
            series: vec![series("corruption", &corrupted_by), series("hazard", &risk)],
            marks: vec![("recommended".into(), seconds(low))],
        };
        Some((Time { iterations: (low / per_iteration) as u64, cycles: low as u64 }, risk(low), curve))
    }
}
