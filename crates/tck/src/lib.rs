//! TChecker's format for Tickproof.
