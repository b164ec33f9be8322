//! Tickproof's verdicts and traces, as plain data.
