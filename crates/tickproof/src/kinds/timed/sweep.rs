//! `--set N=2..8`: one check for each value, and a table of them.

use outcome::Outcome;
use report::Table;
use report::text::count;
use syntax::{Diagnostic, Diagnostics};
use uppaal::Loaded;

use super::Setting;

const MAX_POINTS: usize = 256;

/// One value for each constant that is set.
#[derive(Clone, Default)]
pub struct Point {
    pub constants: Vec<(String, i64)>,
    /// The swept ones, as in `N = 2, M = 1`.
    label: String,
}

impl Point {
    pub fn name(&self, property: &str) -> String {
        if self.label.is_empty() { property.into() } else { format!("{}: {property}", self.label) }
    }

    /// Says for which values the model is wrong.
    pub fn explain(&self, errors: Diagnostics) -> Diagnostics {
        if self.label.is_empty() {
            return errors;
        }
        let mut explained = Diagnostics::default();
        errors.iter().for_each(|error| explained.push(error.clone().note(format!("with {}", self.label))));
        explained
    }
}

pub fn points(settings: &[Setting]) -> syntax::Result<Vec<Point>> {
    let mut points = vec![Point::default()];
    for (index, Setting { name, values }) in settings.iter().enumerate() {
        if settings[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(Diagnostic::plain(format!("`{name}` is set twice")));
        }
        if points.len() * values.clone().take(MAX_POINTS + 1).count() > MAX_POINTS {
            return Err(Diagnostic::plain(format!("a sweep has at most {MAX_POINTS} combinations of values")));
        }
        let extended = |point: &Point, value: i32| {
            let mut point = point.clone();
            point.constants.push((name.clone(), value.into()));
            if values.start() != values.end() {
                point.label += &format!("{}{name} = {value}", if point.label.is_empty() { "" } else { ", " });
            }
            point
        };
        points = points.iter().flat_map(|point| values.clone().map(move |value| extended(point, value))).collect();
    }
    Ok(points)
}

/// A row for each property at each point, with those of one property together.
pub fn table(variants: &[(Point, Loaded)], results: &[Outcome]) -> Option<Table> {
    let each = (variants.len() > 1).then(|| results.len() / variants.len())?;
    let row = |property: usize, variant: usize| {
        let (point, outcome) = (&variants[variant].0, &results[variant * each + property]);
        let values: Vec<_> = outcome.values.iter().map(|value| value.text.as_str()).collect();
        let text = if variant == 0 { &outcome.property[point.name("").len()..] } else { "" };
        let result = if values.is_empty() { outcome.verdict.name().into() } else { values.join(", ") };
        vec![point.label.clone(), result, count(outcome.states), format!("{:.3}", outcome.seconds), text.into()]
    };
    Some(Table {
        title: "Sweep".into(),
        columns: ["constants", "result", "states", "seconds", "property"].map(String::from).into(),
        rows: (0..each).flat_map(|property| (0..variants.len()).map(move |variant| row(property, variant))).collect(),
    })
}
