//! The intermediate code as a circuit, for a SAT solver to answer questions about all states at once.

mod circuit;
mod encoder;
mod word;

pub use circuit::{Bit, Circuit, Undecided};
pub use encoder::{Encoder, Execution, Valuation};
pub use word::Word;
