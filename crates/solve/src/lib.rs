//! Decision procedures: exact linear arithmetic, and SAT on the intermediate code.

pub mod circuit;
pub mod linear;
pub mod sat;
