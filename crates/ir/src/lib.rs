//! The intermediate code that every Tickproof input lowers to.
