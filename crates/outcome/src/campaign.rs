//! What a fault campaign showed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Campaign {
    /// The variables, riskiest first.
    pub ranking: Vec<Risk>,
    /// Such as the share of hazards by injection time, and the probability of corruption over time.
    pub curves: Vec<Curve>,
    /// The worst trial against the fault-free run: a curve per variable, whose first series is the fault-free one.
    pub trial: Vec<Curve>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Risk {
    pub variable: String,
    pub trials: u64,
    pub hazards: u64,
    /// The fewest iterations from a fault to a hazard.
    pub soonest: Option<u64>,
    /// The other variables that its corruption reaches.
    pub reaches: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Curve {
    pub title: String,
    /// What the axes measure.
    pub x: String,
    pub y: String,
    pub series: Vec<Series>,
    /// Named places on the x axis, such as the fault, the hazard or the advised reboot.
    pub marks: Vec<(String, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub name: String,
    /// Finite, and by ascending x.
    pub points: Vec<(f64, f64)>,
}
