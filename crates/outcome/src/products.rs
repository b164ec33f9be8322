//! Sets of products.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Counts are decimal strings, since they can be very large.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Products {
    pub checked: String,
    pub violating: String,
    /// A short formula over features, for which products fail.
    pub when: String,
    /// Some of these products may not fail.
    pub upper_bound: bool,
    /// More products may fail.
    #[serde(default)]
    pub lower_bound: bool,
    /// `when` as alternatives, each of which is a combination of features.
    pub combinations: Vec<Vec<Literal>>,
    /// The features of the smallest failing product, which the trace is of.
    pub smallest: Vec<String>,
    /// The feature tree, parents first. A flat model has only roots.
    pub features: Vec<Feature>,
    /// Exactly the failing products, for comparing with a later run.
    pub failing: ProductSet,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Literal {
    pub feature: String,
    pub selected: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Feature {
    pub name: String,
    /// An index into the features.
    pub parent: Option<usize>,
    pub group: Group,
}

/// How a feature is chosen once its parent is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    Mandatory,
    #[default]
    Optional,
    Or,
    Alternative,
}

/// An ordered decision diagram. A reference is 0 for no product, 1 for all, and `2 + n` for the node with index `n`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProductSet {
    /// Each refers only to earlier ones.
    pub nodes: Vec<Decision>,
    pub root: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub feature: String,
    pub without: usize,
    pub with: usize,
}
