//! Development tasks: `cargo xtask --help`.

mod bench;
mod measure;
mod table;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time whole processes beside each peer found on PATH, and print Markdown tables
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let Task::Bench(options) = Task::parse();
    match bench::run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
