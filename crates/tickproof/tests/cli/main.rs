//! Tests through the real binary. They share one executable, because each link takes long.

mod baselines;
mod docs;
mod firmware;
mod formats;
mod manners;
mod projects;
mod random_rules;
mod rtos;
mod rules;
mod support;
mod timed;
