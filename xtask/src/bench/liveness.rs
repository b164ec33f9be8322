//! Cycle searches that find nothing, and so visit everything, against `tck-liveness`.

use std::process::Command;

use super::Bench;
use crate::Result;
use crate::table::Comparison;

/// A model, and labels that no cycle meets in one state. In the job shop they are reachable.
const ROWS: [(&str, &str); 6] = [
    ("fischer-9.tck", "cs1,cs2"),
    ("fischer-10.tck", "cs1,cs2"),
    ("csmacd-10.tck", "Station1_Start,Station2_Start,Station3_Start"),
    ("fire-alarm-16.tck", "sensor1_sent,sensor2_sent"),
    ("parallel-17.tck", "P1_A"),
    ("job-shop-feasible-8.tck", "scheduled"),
];

pub fn run(bench: &Bench) -> Result {
    let peer = bench.peer("tck-liveness");
    let title = "Cycle-free models, one thread (the means are of rows that take tck-liveness over 10 s)";
    let mut comparison = Comparison::start(title, "tck-liveness");
    for (name, labels) in ROWS.into_iter().filter(|(name, _)| bench.wants(name)) {
        let file = bench.corpus(&format!("tchecker/{name}"))?;
        let property = format!("cycle({})", labels.replace(',', " && "));
        let ours = bench.check(&file, &["-p", &property, "--threads", "1"], "violated")?;
        let theirs = peer.as_ref().map(|peer| {
            let arguments = ["-a", "ndfs", "-l", labels, "--table-size", "1048576"];
            bench.time_peer(Command::new(peer).args(arguments).arg(&file), "CYCLE false")
        });
        let theirs = theirs.transpose()?;
        comparison.row(name, &ours.run, theirs.as_ref(), theirs.as_ref().is_none_or(|run| run.cpu_seconds > 10.0));
    }
    comparison.finish();
    Ok(())
}
