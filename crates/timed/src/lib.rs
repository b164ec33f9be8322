//! Networks of timed automata for Tickproof.
