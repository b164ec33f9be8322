//! UPPAAL's other queries on large models: deadlock, leads-to and `sup`.

use super::Bench;
use crate::Result;
use crate::table::{Table, costs};

const CARE: &str = "uppaal/care/model_exhaustive.xml";
const TRAINS: &str = "uppaal/demos/train-gate.xml";
const CARE_DEADLOCK: &str = "A[] (not deadlock || (exists (i : id_t) SocketTimeout(i).Timeout) \
    || (ror.Terminated && (forall (i : id_t) RunnableOrchestratedContract(i).Terminated)))";
const CARE_LEADS_TO: &str = "ror.Stop --> ((exists (i : id_t) SocketTimeout(i).Timeout) \
    || (ror.Terminated && (forall (i : id_t) RunnableOrchestratedContract(i).Terminated)))";

/// The row's name, the model, its size if that is set, and a query that holds.
const ROWS: [(&str, &str, Option<&str>, &str); 6] = [
    ("train gate, N=8, deadlock", TRAINS, Some("N=8"), "A[] not deadlock"),
    ("Fischer, 10 processes, deadlock", "tchecker/fischer-10.tck", None, "A[] not deadlock"),
    ("train gate, N=8, leads-to", TRAINS, Some("N=8"), "Train(0).Appr --> Train(0).Cross"),
    ("train gate, N=8, sup", TRAINS, Some("N=8"), "sup{Train(0).Appr}: Train(0).x"),
    ("CARE, N=4, deadlock", CARE, Some("N=4"), CARE_DEADLOCK),
    ("CARE, N=4, leads-to", CARE, Some("N=4"), CARE_LEADS_TO),
];

pub fn run(bench: &Bench) -> Result {
    let table = Table::start("Deadlock, leads-to and sup, one thread", &["Model", "States", "Wall", "CPU", "Memory"]);
    for (name, file, size, query) in ROWS.into_iter().filter(|(name, ..)| bench.wants(name)) {
        let mut arguments = vec!["-p", query, "--threads", "1"];
        arguments.extend(size.into_iter().flat_map(|size| ["--set", size]));
        let answer = bench.check(&bench.corpus(file)?, &arguments, "holds")?;
        table.row([name.to_owned(), answer.states().to_string()].into_iter().chain(costs(&answer.run)));
    }
    Ok(())
}
