//! Replayed runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A replayed run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    /// Every value in the first state.
    pub initial: Vec<Change>,
    pub steps: Vec<Step>,
    /// The steps from this index on repeat for ever.
    pub loop_start: Option<usize>,
    /// How the run ends, as a sentence.
    pub ending: Option<String>,
    /// Another way to go on from part of the way, which ends differently.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alternative: Option<Alternative>,
    /// The hierarchy that the actors form, parents first; empty if they form none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tree: Vec<TreeNode>,
    /// The values that grow with time. A step lists one as changed only if it is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<String>,
    /// Who ran when, for a task set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<Lane>,
}

/// A row of a Gantt chart: a task, a handler or the kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lane {
    pub name: String,
    pub spans: Vec<LaneSpan>,
    pub marks: Vec<LaneMark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LaneSpan {
    pub from: f64,
    pub to: f64,
    /// `running`, `ready`, `blocked` or `kernel`.
    pub kind: String,
    /// Such as what it is blocked on.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LaneMark {
    pub at: f64,
    /// `release`, `finish`, `deadline` or `miss`.
    pub kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alternative {
    /// How many steps of the trace come before these.
    pub shared_steps: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TreeNode {
    /// Its name as an actor. Its values are named `path.property`.
    pub path: String,
    /// Its type.
    pub kind: String,
    /// An index into [`Trace::tree`].
    pub parent: Option<usize>,
}

/// A delay, then some actions; either may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// Exact, such as `5` or `7/2`.
    pub delay: Option<String>,
    /// Since the start, after the delay.
    pub time: Option<String>,
    pub actions: Vec<Action>,
    pub changes: Vec<Change>,
    /// The stopwatches that stand still during the delay, as indices into the trace's clocks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<usize>,
    /// For firmware: the stack after the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stack {
    pub bytes: u64,
    /// The functions and handlers that have yet to return, outermost first.
    pub calls: Vec<String>,
}

/// What one process, handler, task or node does in a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub actor: String,
    /// The locations left and entered, for an automaton.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The synchronisation, the instruction or the rule.
    pub text: String,
    pub place: Option<Place>,
    /// Which of its template's edges an automaton takes, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edge: Option<usize>,
    /// The instruction's, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub name: String,
    pub value: String,
}
