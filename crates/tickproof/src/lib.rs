//! A verifier for embedded software: [`load`] a file, [`check`](Loaded::check) it, and read the [`Report`].
//!
//! ```no_run
//! use tickproof::{Control, Request};
//!
//! let request = Request { properties: vec!["A[] not deadlock".into()], ..Request::new("train-gate.xml") };
//! let report = tickproof::load(&request)?.check(&Control::default(), |_| {});
//! println!("{}", report.results[0].verdict.name());
//! # Ok::<(), tickproof::Rejected>(())
//! ```

pub mod cli;
mod inputs;
mod kinds;
mod request;

use std::fmt;

pub use engine::Control;
use inputs::Inputs;
pub use kinds::firmware::{FirmwareOptions, Timers};
pub use kinds::rules::RulesOptions;
pub use kinds::timed::{Setting, TimedOptions, TraceKind};
pub use outcome::{Outcome, Trace, Verdict};
pub use report::Report;
pub use request::{Reductions, Request};
use syntax::{Diagnostics, Sources};

/// A file and its properties, read and type-checked.
pub struct Loaded {
    job: Box<dyn kinds::Job>,
    inputs: Inputs,
}

/// The mistakes in an input.
#[derive(Debug)]
pub struct Rejected {
    diagnostics: Diagnostics,
    sources: Sources,
}

pub fn load(request: &Request) -> Result<Loaded, Rejected> {
    let mut inputs = Inputs::default();
    match kinds::load(request, &mut inputs) {
        Ok(job) => Ok(Loaded { job, inputs }),
        Err(mut diagnostics) => {
            diagnostics.extend(inputs.warnings);
            Err(Rejected { diagnostics, sources: inputs.sources })
        }
    }
}

impl Loaded {
    /// Compiler-style warnings; empty if there are none.
    pub fn warnings(&self, colour: bool) -> String {
        self.inputs.warnings.render(&self.inputs.sources, colour)
    }

    /// Checks every property within the limits of `control`. `on_result` sees each result as soon as it is known.
    pub fn check(&self, control: &Control, mut on_result: impl FnMut(&Outcome)) -> Report {
        let mut results = Vec::new();
        self.job.check(&self.inputs.sources, control, &mut |outcome| {
            on_result(&outcome);
            results.push(outcome);
        });
        Report { inputs: self.inputs.files.clone(), tables: self.job.tables(&results), results }
    }
}

impl Rejected {
    /// Compiler-style messages.
    pub fn render(&self, colour: bool) -> String {
        self.diagnostics.render(&self.sources, colour)
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.render(false).trim_end())
    }
}

impl std::error::Error for Rejected {}
