//! The output of `--json`, which docs/cli.md describes.

use std::io::{self, Write};

use outcome::{Measurement, Outcome};
use serde::Serialize;
use serde_json::Value;

use crate::{InputFile, Report, Table};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    version: &'a str,
    inputs: &'a [InputFile],
    results: Vec<Entry<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tables: &'a [Table],
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    value: Value,
}

impl Report {
    /// Writes one object, and a line break.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let results = self.results.iter().map(|outcome| Entry { outcome, value: value(&outcome.values) }).collect();
        let document = Document {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION"),
            inputs: &self.inputs,
            results,
            tables: &self.tables,
        };
        serde_json::to_writer(&mut out, &document)?;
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
