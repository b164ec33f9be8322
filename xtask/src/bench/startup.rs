//! Small models, from start to exit.

use super::Bench;
use crate::Result;
use crate::table::{Table, costs};

pub fn run(bench: &Bench) -> Result {
    let table = Table::start("Small inputs, from start to exit", &["Command", "Wall", "CPU", "Memory"]);
    let rows: [&[&str]; 2] = [&["--version"], &["check", "examples/train-gate.xml"]];
    for arguments in rows {
        let run = bench.time(bench.tickproof().current_dir(&bench.root).args(arguments))?;
        if !matches!(run.status, Some(0 | 1)) {
            return Err(format!("{arguments:?} gave no answer: {}", run.stderr).into());
        }
        table.row([format!("`tickproof {}`", arguments.join(" "))].into_iter().chain(costs(&run)));
    }
    Ok(())
}
