//! Opening a report with a long trace in Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use super::Bench;
use crate::Result;
use crate::table::{Table, megabytes, seconds};

/// Its run repeats nothing for long, so little of it folds.
const MODEL: &str = "int[0, 100000] n; int[0, 65536] r = 1; clock x;
process P() { state s; init s; trans
    s -> s { guard n < 100000 && x >= 1 && r % 2 == 0; assign n++, r = r * 75 % 65537, x = 0; },
    s -> s { guard n < 100000 && r % 2 == 1; assign n++, r = r * 75 % 65537; }; }
system P;";

pub fn run(bench: &Bench) -> Result {
    let Some(chromium) = bench.peer("chromium") else { return Ok(()) };
    let table = Table::start("Opening a trace, with the browser's own start and exit", &["Steps", "Size", "Wall"]);
    let (model, page) = (bench.scratch.join("long.xta"), bench.scratch.join("long.html"));
    std::fs::write(&model, MODEL)?;
    for (steps, shown) in [(10, "10"), (100_000, "100,000")] {
        let (query, out) = (format!("E<> n == {steps}"), page.to_string_lossy());
        bench.check(&model, &["-p", &query, "--report", &out], "holds")?;
        let mut browser = Command::new(&chromium);
        browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
        browser.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
        // Chromium refuses to start as root with its sandbox.
        browser.args((page.metadata()?.uid() == 0).then_some("--no-sandbox"));
        browser
            .arg(format!("--user-data-dir={}", bench.scratch.join("profile").display()))
            .arg(format!("file://{out}#1"));
        let run = bench.time_peer(&mut browser, &format!("Step {shown} of {shown}"))?;
        table.row([shown.to_owned(), megabytes(page.metadata()?.len() as f64), seconds(run.wall_seconds)]);
    }
    Ok(())
}
