//! Propagation rules on hierarchies for Tickproof.
