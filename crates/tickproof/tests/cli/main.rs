//! Tests through the real binary. They share one executable, because each link takes long.

mod support;
mod timed;
