//! `tickproof reboot`: `check`, for a fault campaign.

use std::path::PathBuf;

use super::{Failure, check};
use crate::{RebootOptions, Request};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tickproof example car
  tickproof reboot car.toml --report car.html
  tickproof reboot car.toml --csv trials.csv --self-tests guards.h
  tickproof reboot car.toml --replay 17")]
pub struct Arguments {
    /// The firmware, its loop, its hazard and the faults to try
    #[arg(value_name = "CAMPAIGN.toml")]
    file: PathBuf,
    #[command(flatten)]
    manner: check::Manner,
    #[command(flatten)]
    options: RebootOptions,
}

pub fn run(arguments: &Arguments) -> Result<u8, Failure> {
    if arguments.file.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("toml")) {
        let error = syntax::Diagnostic::plain(format!("{} is not a campaign", arguments.file.display()));
        return Err(error
            .help("a campaign is a .toml file that names the firmware; `tickproof example car` writes one")
            .into());
    }
    check::run(&Request { reboot: arguments.options.clone(), ..Request::new(&arguments.file) }, &arguments.manner)
}
