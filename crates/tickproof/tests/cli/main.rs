//! Tests through the real binary. They share one executable, because each link takes long.

mod firmware;
mod manners;
mod random_rules;
mod rules;
mod support;
mod timed;
