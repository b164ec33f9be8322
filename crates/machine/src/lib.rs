//! Chip descriptions and firmware checking for Tickproof.
