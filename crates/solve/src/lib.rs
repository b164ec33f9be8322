//! Decision procedures: exact linear arithmetic, decision diagrams, and SAT on the intermediate code.

pub mod bdd;
pub mod circuit;
pub mod linear;
pub mod sat;
