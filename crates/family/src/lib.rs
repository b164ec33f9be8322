//! Feature models, and C product lines, for Tickproof.
//!
//! A [`Space`] holds a model's products. A family becomes a few [`Program`]s, each of which stands for many of them:
//! feature [`Modules`] are composed into C that tests flags, and a [`preprocessor`] family is built once per distinct
//! image. A [`Question`] puts a property to those programs, and says which products fail.

pub mod encoded;
mod model;
mod modules;
mod order;
pub mod preprocessor;
mod program;
mod question;
mod space;
mod tokens;
mod trace;

use std::path::Path;

pub use model::FeatureModel;
pub use modules::{Modules, Spec};
pub use program::{Program, Target};
pub use question::Question;
pub use space::Space;
use syntax::{Result, SourceId, Sources};

/// Where texts come from.
pub trait Files {
    fn read(&mut self, path: &Path) -> Result<SourceId>;

    fn sources(&self) -> &Sources;
}
