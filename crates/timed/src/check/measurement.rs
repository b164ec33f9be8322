//! Bounds, as reports show them.

use super::survey::{Extent, Interval};
use crate::Time;
use num_traits::ToPrimitive;
use outcome::Measurement;

fn signed(value: &Time, sign: i64) -> Time {
    value * &Time::from(sign)
}

fn number(extent: &Extent, sign: i64) -> Option<f64> {
    let Extent::Finite { value, .. } = extent else { return None };
    signed(value, sign).to_big().to_f64()
}

fn named(name: &str, proved: &Extent, sign: i64, text: String) -> Measurement {
    let strict = !matches!(proved, Extent::Finite { attained: true, .. });
    Measurement { name: name.to_owned(), value: number(proved, sign), text, strict, ..Measurement::default() }
}

pub fn nowhere(name: &str) -> Measurement {
    named(name, &Extent::Infinite, 1, format!("{name} has no value: no reachable state satisfies the filter"))
}

/// `sign` is 1 for a supremum and -1 for an infimum.
pub fn extreme(name: &str, sign: i64, proved: &Extent, replayed: Option<&Extent>) -> Measurement {
    let Extent::Finite { value, attained } = proved else {
        return named(name, proved, sign, format!("{name} is unbounded"));
    };
    let relation = format!("{}{}", if sign > 0 { "<" } else { ">" }, if *attained { "=" } else { "" });
    let caveat = match replayed {
        Some(shown) if shown == proved => String::new(),
        Some(Extent::Finite { value, .. }) => {
            format!(" (proved; the best replayed run gets to {})", signed(value, sign))
        }
        _ => " (proved; no run to it could be replayed)".into(),
    };
    let replayed = replayed.filter(|shown| *shown != proved).and_then(|shown| number(shown, sign));
    Measurement { replayed, ..named(name, proved, sign, format!("{name} {relation} {}{caveat}", signed(value, sign))) }
}

pub fn bounds<'i>(name: &str, intervals: impl Iterator<Item = &'i Interval> + Clone, is_exact: bool) -> Measurement {
    let end = |extent: &Extent, sign, [closed, open]: [char; 2]| match extent {
        Extent::Finite { value, attained } => (signed(value, sign).to_string(), if *attained { closed } else { open }),
        Extent::Infinite => ("∞".into(), open),
    };
    let interval = |[low, high]: &Interval| {
        let ((low, opening), (high, closing)) = (end(low, -1, ['[', '(']), end(high, 1, [']', ')']));
        format!("{opening}{low}, {high}{closing}")
    };
    let caveat = if is_exact { "" } else { " (proved; some ends could not be replayed)" };
    let text = format!("{name} in {}{caveat}", intervals.clone().map(interval).collect::<Vec<_>>().join(" or "));
    named(name, intervals.last().map_or(&Extent::Infinite, |[_, high]| high), 1, text)
}
