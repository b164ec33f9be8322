//! Tickproof's results as text and files.

mod baseline;
mod fold;
mod html;
mod json;
mod junit;
mod product_sets;
mod sarif;
mod table;
pub mod text;
mod waves;

use std::path::PathBuf;

pub use baseline::Difference;
use outcome::{Drawings, Outcome, Place, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use table::Table;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Everything that one run found.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub inputs: Vec<InputFile>,
    /// One for a file, and one per entry for a project.
    pub checks: Vec<Check>,
    /// One per property, in order.
    pub results: Vec<Outcome>,
    pub tables: Vec<Table>,
    /// What differs from the baseline, if there is one.
    pub changes: Option<Vec<Difference>>,
    /// More fields for the top level of the JSON, particular to the kind of input.
    pub summary: serde_json::Map<String, serde_json::Value>,
    /// What the names of files are relative to, as seen from where the run was started.
    pub folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InputFile {
    pub path: String,
    /// The algorithm's name, a colon and hexadecimal digits.
    pub hash: String,
}

/// One input under one set of options.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// Its name in a project.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub file: String,
    /// What to type in a shell to get its results again.
    pub command: String,
    /// Its results are those of an earlier run on the same inputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    #[serde(skip)]
    pub drawings: Drawings,
}

impl Report {
    /// 2 if a result is `error`; else 1 if one is `violated` and not waived; else 3 if one has no answer; else 0.
    ///
    /// Against a baseline: 1 for a regression; else 3 if one could have been missed; else 0.
    pub fn exit_status(&self) -> u8 {
        if let Some(changes) = &self.changes {
            return baseline::exit_status(changes);
        }
        let by_precedence =
            [(Verdict::Error, 2), (Verdict::Violated, 1), (Verdict::Unknown, 3), (Verdict::Unsupported, 3)];
        by_precedence.into_iter().find(|(verdict, _)| self.count(*verdict) > 0).map_or(0, |(_, status)| status)
    }

    /// How many results have the verdict, apart from waived ones.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.results.iter().filter(|result| result.verdict == verdict && !result.is_waived()).count()
    }

    fn check_of(&self, outcome: &Outcome) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == outcome.check())
    }
}

/// The line that a result is best shown at: where a violation ends, or else where the property is written.
fn place_of(outcome: &Outcome) -> Option<&Place> {
    let steps = outcome.trace.iter().flat_map(|trace| &trace.steps);
    let last = steps.flat_map(|step| &step.actions).filter_map(|action| action.place.as_ref()).next_back();
    outcome.place.as_ref().or(last)
}

/// The property, after its name and requirements if a project gives it any.
fn title(outcome: &Outcome) -> String {
    let listed = outcome.project.as_deref();
    let requirements = listed.map(|listed| listed.requirements.join(", ")).filter(|all| !all.is_empty());
    let name = listed.and_then(|listed| listed.name.as_ref());
    let requirements = requirements.map(|all| format!("[{all}] ")).unwrap_or_default();
    format!("{requirements}{}{}", name.map(|name| format!("{name}: ")).unwrap_or_default(), outcome.property)
}
