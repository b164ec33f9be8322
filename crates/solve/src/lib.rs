//! SAT encoding and exact linear arithmetic for Tickproof.
