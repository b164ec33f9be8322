//! Firmware: beside machine-check-avr on the programs that it can check, and alone on those with interrupts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use super::Bench;
use crate::Result;
use crate::table::{Comparison, Table, costs};

type Row = HashMap<String, String>;

fn name(row: &Row) -> String {
    format!("{} {} `{}`", row["source"], row["cflags"].replace(" -gdwarf-2", ""), row["property"])
}

pub fn succeed(command: &mut Command) -> Result {
    let status = command.status().map_err(|error| format!("{command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

fn build(bench: &Bench, folder: &str, row: &Row) -> Result<PathBuf> {
    let (source, image) = (bench.corpus(&format!("{folder}/{}", row["source"]))?, bench.scratch.join("firmware.elf"));
    let mut compiler = Command::new("avr-gcc");
    compiler.arg(format!("-mmcu={}", row["mcu"])).args(row["cflags"].split_whitespace());
    succeed(compiler.arg(source).arg("-o").arg(&image))?;
    Ok(image)
}

pub fn run(bench: &Bench) -> Result {
    let peer = bench.peer("machine-check-avr");
    let mut comparison = Comparison::start("Firmware without interrupts, one thread", "machine-check-avr");
    for row in bench.rows("firmware/peer/peer.tsv")?.iter().filter(|row| bench.wants(&name(row))) {
        let (image, hex) = (build(bench, "firmware/peer", row)?, bench.scratch.join("firmware.hex"));
        succeed(Command::new("avr-objcopy").args(["-O", "ihex"]).arg(&image).arg(&hex))?;
        let ours = bench.check(&image, &["-p", &row["property"], "--threads", "1"], &row["expected"])?;
        let expected = if row["expected"] == "holds" { "Result: HOLDS" } else { "Result: DOES NOT HOLD" };
        let time = |peer| {
            bench
                .time_peer(Command::new(peer).arg("-H").arg(&hex).args(["--property", &row["peer_property"]]), expected)
        };
        comparison.row(&name(row), &ours.run, peer.as_ref().map(time).transpose()?.as_ref(), true);
    }
    comparison.finish();

    let table = Table::start("Firmware with interrupts, one thread", &["Program", "States", "Wall", "CPU", "Memory"]);
    for row in bench.rows("firmware/expected.tsv")?.iter().filter(|row| bench.wants(&name(row))) {
        let image = build(bench, "firmware", row)?;
        let ours = bench.check(&image, &["-p", &row["property"], "--threads", "1"], &row["expected"])?;
        table.row([name(row), ours.states().to_string()].into_iter().chain(costs(&ours.run)));
    }
    Ok(())
}
