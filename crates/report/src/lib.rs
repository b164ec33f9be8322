//! Tickproof's results as text and files.

mod fold;
mod json;
mod table;
pub mod text;

use outcome::{Outcome, Verdict};
use serde::Serialize;
pub use table::Table;

/// Everything that one run found.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub inputs: Vec<InputFile>,
    /// One per property, in order.
    pub results: Vec<Outcome>,
    pub tables: Vec<Table>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InputFile {
    pub path: String,
    /// The algorithm's name, a colon and hexadecimal digits.
    pub hash: String,
}

impl Report {
    /// 2 if a result is `error`; else 1 if one is `violated`; else 3 if one has no answer; else 0.
    pub fn exit_status(&self) -> u8 {
        let by_precedence =
            [(Verdict::Error, 2), (Verdict::Violated, 1), (Verdict::Unknown, 3), (Verdict::Unsupported, 3)];
        by_precedence.into_iter().find(|(verdict, _)| self.count(*verdict) > 0).map_or(0, |(_, status)| status)
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.results.iter().filter(|result| result.verdict == verdict).count()
    }
}
