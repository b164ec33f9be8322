//! A verifier for embedded software.
