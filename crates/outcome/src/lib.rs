//! Tickproof's verdicts and traces, as plain data.

use serde::{Deserialize, Serialize};

/// The answer for one property.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub property: String,
    pub verdict: Verdict,
    /// Why the verdict is `unknown`, `unsupported` or `error`.
    pub reason: Option<String>,
    /// One entry per measured quantity; empty if the property measures nothing.
    pub values: Vec<Measurement>,
    pub states: u64,
    pub discrete_states: u64,
    pub seconds: f64,
    pub trace: Option<Trace>,
    /// What the verdict rests on, as sentences.
    pub assumptions: Vec<String>,
    /// What else the reader should know, as sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Violated,
    #[default]
    Unknown,
    Unsupported,
    Error,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Holds => "holds",
            Verdict::Violated => "violated",
            Verdict::Unknown => "unknown",
            Verdict::Unsupported => "unsupported",
            Verdict::Error => "error",
        }
    }
}

/// A bound or a response time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub name: String,
    /// The proved bound, which JSON shows as `value`. `None` if there is none.
    pub value: Option<f64>,
    /// The result in words or symbols, exactly: `x < 5`, `x in [1, 3] or [7, 9)`.
    pub text: String,
    /// Runs approach the bound without attaining it.
    pub strict: bool,
    /// How far a replayed run gets, where that falls short of the bound.
    pub replayed: Option<f64>,
}

/// A replayed run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// Every value in the first state.
    pub initial: Vec<Change>,
    pub steps: Vec<Step>,
    /// The steps from this index on repeat for ever.
    pub loop_start: Option<usize>,
    /// How the run ends, as a sentence.
    pub ending: Option<String>,
    /// Another way to go on from part of the way, which ends differently.
    pub alternative: Option<Alternative>,
    /// The hierarchy that the actors form, parents first; empty if they form none.
    pub tree: Vec<TreeNode>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Alternative {
    /// How many steps of the trace come before these.
    pub shared_steps: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeNode {
    /// Its name as an actor. Its values are named `path.property`.
    pub path: String,
    /// Its type.
    pub kind: String,
    /// An index into [`Trace::tree`].
    pub parent: Option<usize>,
}

/// A delay, then some actions; either may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Exact, such as `5` or `7/2`.
    pub delay: Option<String>,
    /// Since the start, after the delay.
    pub time: Option<String>,
    pub actions: Vec<Action>,
    pub changes: Vec<Change>,
}

/// What one process, handler, task or node does in a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub actor: String,
    /// The locations left and entered, for an automaton.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The synchronisation, the instruction or the rule.
    pub text: String,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub value: String,
}
