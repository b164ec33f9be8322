//! Tickproof's state store and searches.
