//! Sources, diagnostics and the expression grammar of Tickproof.
