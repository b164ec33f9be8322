//! Reachability on one thread, against `tck-reach` at its best setting for each model.

use std::process::Command;

use super::Bench;
use crate::Result;
use crate::table::Comparison;

/// The families on which TChecker's time is mostly start-up.
const START_UP_BOUND: [&str; 2] = ["fddi", "gps-mc"];

pub fn run(bench: &Bench) -> Result {
    let rows = bench.rows("tchecker/tuned.tsv")?;
    let peer = bench.peer("tck-reach");
    let mut comparison = Comparison::start("Reachability, one thread", "tck-reach");
    // `concur19` is a partial-order method, which these rows do not set out to match.
    for row in rows.iter().filter(|row| row["best_algorithm"] != "concur19" && bench.wants(&row["file"])) {
        let (name, labels) = (&row["file"], &row["labels"]);
        let file = bench.corpus(&format!("tchecker/{name}"))?;
        let goal = if labels == "-" { "false".to_owned() } else { labels.replace(',', " && ") };
        let verdict = if row["reachable"] == "true" { "holds" } else { "violated" };
        let ours = bench.check(&file, &["-p", &format!("E<> {goal}"), "--threads", "1"], verdict)?;
        let theirs = peer.as_ref().map(|peer| -> Result<_> {
            let mut command = Command::new(peer);
            command.args(["-a", &row["best_algorithm"], "-s", &row["search_order"]]);
            if labels != "-" {
                command.args(["-l", labels]);
            }
            if row["stored"].parse::<u64>()? > 65_536 {
                command.args(["--table-size", "1048576"]);
            }
            bench.time_peer(command.arg(&file), &format!("REACHABLE {}", row["reachable"]))
        });
        let counted = !START_UP_BOUND.iter().any(|family| name.starts_with(family));
        comparison.row(name, &ours.run, theirs.transpose()?.as_ref(), counted);
    }
    comparison.finish();
    Ok(())
}
