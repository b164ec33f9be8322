//! Finding and running C compilers for Tickproof.
