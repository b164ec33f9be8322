//! The intermediate code that every Tickproof input lowers to.

mod code;

pub use code::*;
