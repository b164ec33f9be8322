//! What a report draws beside the traces. It comes from the inputs, so stored results leave it out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Place;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Drawings {
    pub automata: Vec<Automaton>,
    /// The code around the steps of firmware traces, by ascending address.
    pub instructions: Vec<Instruction>,
    /// The text of the files that results point into, by name.
    pub sources: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Automaton {
    /// Its name as an actor.
    pub name: String,
    pub locations: Vec<DrawnLocation>,
    pub edges: Vec<DrawnEdge>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawnLocation {
    pub name: String,
    pub position: Option<(i32, i32)>,
    pub invariant: String,
    pub initial: bool,
    pub urgent: bool,
    pub committed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawnEdge {
    /// As in [`crate::Action::edge`].
    pub number: usize,
    /// Indices of locations.
    pub from: usize,
    pub to: usize,
    pub guard: String,
    pub sync: String,
    pub update: String,
    pub nails: Vec<(i32, i32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    pub address: u64,
    pub text: String,
    /// The function that starts here.
    pub label: Option<String>,
    pub place: Option<Place>,
}
