//! Results side by side.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    /// Each has a cell per column.
    pub rows: Vec<Vec<String>>,
}
