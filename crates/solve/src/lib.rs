//! Decision procedures: exact linear arithmetic, and SAT on the intermediate code.

pub mod linear;
