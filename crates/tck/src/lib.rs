//! TChecker's format for Tickproof.
//!
//! A `.tck` file is read into the syntax tree of an UPPAAL model, so the two share their lowering and their queries.

mod declarations;
mod lines;
mod programs;

use syntax::{Diagnostics, SourceId, Sources};
use uppaal::{Loaded, Request};

/// Reads and checks a model with the requested queries. The format has none of its own.
pub fn load(sources: &Sources, model: SourceId, request: &Request) -> Result<Loaded, Diagnostics> {
    uppaal::load_with(sources, request, || declarations::model(model, &sources.get(model).text))
}
