//! Tickproof's state store and searches.

mod control;
mod model;

pub use control::{Control, Limit};
pub use model::{Inclusion, Model, OwnedState, State, Successors, key_words};
