//! The raw speed of the search, without clocks or reductions, against Spin's compiled `pan`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Bench;
use crate::Result;
use crate::table::Comparison;

pub fn run(bench: &Bench) -> Result {
    let rows = bench.rows("untimed/expected.tsv")?;
    let spin = bench.peer("spin");
    let mut comparison = Comparison::start("No clocks, no reductions, one thread", "pan");
    let mut per_state = Vec::new();
    for row in rows.iter().filter(|row| bench.wants(&row["file"])) {
        let (name, states) = (&row["file"], &row["discrete_states"]);
        let file = bench.corpus(&format!("untimed/{name}"))?;
        let arguments = ["-p", &row["property"], "--threads", "1", "--reductions", "none"];
        let ours = bench.check(&file, &arguments, &row["expected"])?;
        let count: f64 = states.parse()?;
        let mut line = format!("{name}, {states} states: {:.1} bytes each", ours.run.peak_bytes / count);
        let mut theirs = None;
        if let Some(spin) = &spin {
            let pan = compile_pan(spin, &file.with_extension("pml"), &bench.scratch)?;
            let table_size = format!("-w{}", count.log2().ceil());
            let mut command = Command::new(pan);
            command.current_dir(&bench.scratch).args([&table_size, "-m2000000", "-E"]);
            let run = theirs.insert(bench.time_peer(&mut command, "errors: 0")?);
            line += &format!(", against pan's {:.1}", run.peak_bytes / count);
        }
        comparison.row(name, &ours.run, theirs.as_ref(), true);
        per_state.push(line);
    }
    comparison.finish();
    println!("\nPeak memory per state:\n\n- {}", per_state.join("\n- "));
    Ok(())
}

fn compile_pan(spin: &Path, model: &Path, folder: &Path) -> Result<PathBuf> {
    let mut generate = Command::new(spin);
    generate.args(["-o1", "-o2", "-a"]).arg(model);
    let mut compile = Command::new("cc");
    compile.args(["-O2", "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-o", "pan", "pan.c"]);
    for mut command in [generate, compile] {
        let output = command.current_dir(folder).output()?;
        if !output.status.success() {
            return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
    }
    Ok(folder.join("pan"))
}
