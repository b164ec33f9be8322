//! `tickproof check`.

use report::text;

use super::limits::Limits;
use super::progress::with_progress;
use super::{Failure, load, print};
use crate::{Outcome, Rejected, Request};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: Request,
    /// Print one JSON object instead of text
    #[arg(long, help_heading = "Output")]
    json: bool,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(arguments: &Arguments) -> Result<u8, Failure> {
    let control = arguments.limits.start();
    let loaded = load(&arguments.request)?;
    if loaded.job.lacks_properties() {
        let error = syntax::Diagnostic::plain("there is nothing to check")
            .help("name a file of queries, or give one, as in -p 'A[] not deadlock'");
        return Err(Rejected { diagnostics: error.into(), sources: loaded.inputs.sources }.into());
    }
    let (mut written, mut previous) = (Ok(()), None);
    let report = with_progress(&control, |progress| {
        loaded.check(&control, |outcome| {
            if !arguments.json && written.is_ok() {
                written = progress.suspend(|| print(|out| text::write_outcome(out, outcome, previous.as_ref())));
                previous = Some(Outcome { assumptions: outcome.assumptions.clone(), ..Outcome::default() });
            }
        })
    });
    written?;
    print(|out| if arguments.json { report.write_json(out) } else { text::write_summary(out, &report) })?;
    Ok(report.exit_status())
}
