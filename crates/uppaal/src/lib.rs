//! UPPAAL's formats for Tickproof.
