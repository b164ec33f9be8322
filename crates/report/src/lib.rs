//! Tickproof's results as text and files.
