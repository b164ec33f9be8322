//! UPPAAL's and TChecker's models.

mod random;
