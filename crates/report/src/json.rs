//! The output of `--json`, which docs/cli.md describes.

use std::borrow::Cow;
use std::io::{self, Write};

use outcome::{Measurement, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Check, Difference, InputFile, Report, Table, VERSION};

/// Rises only when a field goes or changes its meaning.
const SCHEMA: u32 = 1;

/// The results of one run of Tickproof.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(title = "Tickproof results")]
pub(crate) struct Document<'a> {
    /// The version of this format.
    #[schemars(range(min = SCHEMA, max = SCHEMA))]
    schema: u32,
    /// Tickproof's version.
    version: Cow<'a, str>,
    inputs: Cow<'a, [InputFile]>,
    #[serde(default)]
    checks: Cow<'a, [Check]>,
    /// One per property, in order.
    results: Vec<Entry<'a>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    tables: Cow<'a, [Table]>,
    /// What differs from the baseline, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes: Option<Cow<'a, [Difference]>>,
    #[serde(flatten)]
    summary: Cow<'a, Map<String, Value>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Result")]
struct Entry<'a> {
    #[serde(flatten)]
    outcome: Cow<'a, Outcome>,
    /// `values` in short: a number, null if unbounded or absent, an array for several.
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct Versioned {
    schema: u32,
}

impl Report {
    pub(crate) fn document(&self) -> Document<'_> {
        let entry = |outcome| Entry { outcome: Cow::Borrowed(outcome), value: value(&outcome.values) };
        Document {
            schema: SCHEMA,
            version: VERSION.into(),
            inputs: Cow::Borrowed(&self.inputs),
            checks: Cow::Borrowed(&self.checks),
            results: self.results.iter().map(entry).collect(),
            tables: Cow::Borrowed(&self.tables),
            changes: self.changes.as_deref().map(Cow::Borrowed),
            summary: Cow::Borrowed(&self.summary),
        }
    }

    /// Writes one object, and a line break.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut out, &self.document())?;
        writeln!(out)
    }

    /// Reads what [`Report::write_json`] wrote. The error is a clause.
    pub fn from_json(text: &str) -> Result<Report, String> {
        let foreign = |error| format!("it does not hold results as --json writes them: {error}");
        let Versioned { schema } = serde_json::from_str(text).map_err(foreign)?;
        if schema != SCHEMA {
            return Err(format!("it has schema {schema}, and this version of Tickproof reads schema {SCHEMA}"));
        }
        let document: Document = serde_json::from_str(text).map_err(foreign)?;
        Ok(Report {
            inputs: document.inputs.into_owned(),
            checks: document.checks.into_owned(),
            results: document.results.into_iter().map(|entry| entry.outcome.into_owned()).collect(),
            tables: document.tables.into_owned(),
            changes: document.changes.map(Cow::into_owned),
            summary: document.summary.into_owned(),
            ..Report::default()
        })
    }

    /// Writes the JSON Schema of what [`Report::write_json`] writes.
    pub fn write_schema(mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, &schemars::schema_for!(Document))?;
        writeln!(out)
    }
}

fn value(measurements: &[Measurement]) -> Value {
    let number = |measurement: &Measurement| match measurement.value {
        Some(value) if value == value as i64 as f64 => Value::from(value as i64),
        other => Value::from(other),
    };
    match measurements {
        [] => Value::Null,
        [only] => number(only),
        several => several.iter().map(number).collect(),
    }
}
