//! Native code for Tickproof's intermediate code.
