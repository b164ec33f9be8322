//! Difference-bound matrices for Tickproof.
