//! Product lines: one run over a family, beside our own runs over its products one by one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use super::Bench;
use crate::Result;
use crate::measure::measure;
use crate::table::{Table, costs, geometric_mean, ratio, seconds};

const ASSERTIONS: [&str; 4] = ["-p", "no-assertion-failure", "--threads", "1"];

pub fn run(bench: &Bench) -> Result {
    let table = Table::start("Families", &["Family and property", "Products", "Wall", "CPU", "Memory"]);
    for row in bench.rows("families/expected.tsv")? {
        let name = format!("{} `{}`", row["family"], row["property"]);
        if bench.wants(&name) {
            let file = bench.corpus(&format!("families/{}/family.toml", row["family"]))?;
            let answer = bench.check(&file, &["-p", &row["property"]], &row["expected"])?;
            table.row([name, row["checked"].clone()].into_iter().chain(costs(&answer.run)));
        }
    }
    simulators(bench)
}

/// An SV-COMP task, with a call at its error label.
fn task(bench: &Bench, row: &std::collections::HashMap<String, String>) -> Result<PathBuf> {
    let clone = bench.options.repos.join(row["repo"].replace('/', "+"));
    let clone = if clone.join("repo").is_dir() { clone.join("repo") } else { clone };
    let output = Command::new("git")
        .arg("-C")
        .arg(&clone)
        .arg("show")
        .arg(format!("{}:{}", row["commit"], row["path"]))
        .output()?;
    if !output.status.success() {
        return Err(format!("{} is not a clone of {}; see --repos", clone.display(), row["repo"]).into());
    }
    let (text, file) = (String::from_utf8_lossy(&output.stdout), bench.scratch.join("task.c"));
    std::fs::write(&file, format!("void reach_error(void);\n{}", text.replace("ERROR:", "ERROR: reach_error();")))?;
    Ok(file)
}

/// Times include compiling.
fn simulators(bench: &Bench) -> Result {
    let mut by_spec: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for row in bench.rows("product-lines/svcomp.tsv")? {
        let name = row["path"].trim_start_matches("product-lines/").split("_product").next().unwrap_or("");
        by_spec.entry(name.into()).or_default().push(row.clone());
    }
    let headings = ["Simulator", "Products", "One run, CPU", "One by one, CPU", "Ratio"];
    let table = Table::start("SV-COMP product lines, on one thread", &headings);
    let (mut ratios, mut wall, mut tasks) = (BTreeMap::<&str, Vec<f64>>::new(), 0.0, 0);
    for (name, rows) in by_spec.iter().filter(|(name, _)| bench.wants(name)) {
        let (mut together, mut apart) = (0.0, 0.0);
        for row in rows {
            let is_simulator = row["path"].contains("Simulator");
            let mut command = bench.tickproof();
            command.arg("check").arg(task(bench, row)?).args(ASSERTIONS);
            command.args(["--features", "__SELECTED_FEATURE_*"].iter().filter(|_| is_simulator));
            let run = measure(&mut command, bench.options.limit)?;
            if run.status != Some((row["expected"] != "safe").into()) {
                return Err(
                    format!("{} is {}, but:\n{}{}", row["path"], row["expected"], run.stdout, run.stderr).into()
                );
            }
            *(if is_simulator { &mut together } else { &mut apart }) += run.cpu_seconds;
            (wall, tasks) = (wall + run.wall_seconds, tasks + 1);
        }
        ratios.entry(name.split('_').next().unwrap_or(name)).or_default().push(apart / together);
        table.row([
            name.clone(),
            (rows.len() - 1).to_string(),
            seconds(together),
            seconds(apart),
            ratio(apart / together),
        ]);
    }
    for (family, ratios) in ratios {
        table.row([
            format!("{family}, geometric mean"),
            String::new(),
            String::new(),
            String::new(),
            ratio(geometric_mean(&ratios)),
        ]);
    }
    println!("\n{tasks} tasks took {} of wall time in all.", seconds(wall));
    Ok(())
}
