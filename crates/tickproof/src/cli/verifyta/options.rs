//! verifyta's flags.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Arg, ArgAction, value_parser};
use timed::TraceKind;

use crate::Setting;
use crate::cli::limits::Limits;

/// Flags that tune UPPAAL's search, its statistics or its licence, and so change no verdict here.
const IGNORED_SWITCHES: [(&str, Option<char>); 8] = [
    ("silence-progress", Some('s')),
    ("reuse", Some('T')),
    ("plain-dbm", Some('C')),
    ("convex-hull", Some('A')),
    ("bit-state-hashing", Some('Z')),
    ("pre-stable", Some('y')),
    ("post-stable", Some('Y')),
    ("clear-key", None),
];
const IGNORED_VALUES: [(&str, Option<char>); 18] = [
    ("hashtable-size", Some('H')),
    ("extrapolation", Some('n')),
    ("state-representation", None),
    ("exploration", None),
    ("alpha", Some('a')),
    ("beta", Some('B')),
    ("epsilon", Some('E')),
    ("discretization", Some('D')),
    ("ldelta", None),
    ("udelta", None),
    ("histogram-bar-width", Some('w')),
    ("histogram-bar-count", None),
    ("learning-method", None),
    ("good-runs", None),
    ("total-runs", None),
    ("eval-runs", None),
    ("key", None),
    ("lease", None),
];

fn ignored() -> impl Iterator<Item = Arg> {
    let flag = |(long, short): (&'static str, Option<char>), action| {
        Arg::new(long).long(long).short(short).action(action).hide(true)
    };
    let switches = IGNORED_SWITCHES.map(|names| flag(names, ArgAction::SetTrue));
    switches.into_iter().chain(IGNORED_VALUES.map(|names| flag(names, ArgAction::Set)))
}

fn refuse_xml(_: &str) -> Result<String, &'static str> {
    Err("traces are not written as XML; use -f for .xtr, or `tickproof check --json`")
}

#[derive(clap::Args)]
#[command(args = ignored(), args_override_self = true)]
#[command(after_help = "Flags that only tune UPPAAL, such as -s, -C, -T, -H and -n, are accepted and change nothing.")]
pub struct Arguments {
    #[arg(required_unless_present = "version")]
    pub model: Option<PathBuf>,
    /// A file of queries [default: those in the model]
    pub queries: Option<PathBuf>,
    /// Give a trace: 0 some, 1 shortest, 2 fastest
    #[arg(short = 't', long, value_name = "0|1|2", value_parser = value_parser!(u8).range(0..=2))]
    pub diagnostic: Option<u8>,
    /// Write the trace of query N to PREFIX-N, in the .xtr format
    #[arg(short = 'f', long = "save-trace", value_name = "PREFIX")]
    pub trace_prefix: Option<String>,
    #[arg(short = 'X', long = "xml-trace", hide = true, value_parser = refuse_xml)]
    xml_trace: Option<String>,
    /// Check only the query with this index, counted from 0; may be repeated
    #[arg(long, value_name = "INDEX", value_delimiter = ',')]
    query_index: Vec<usize>,
    /// Show the states, time and memory of each query
    #[arg(short = 'u', long = "summary")]
    pub statistics: bool,
    /// Do not list the options
    #[arg(short = 'q', long = "nosummary")]
    quiet: bool,
    #[arg(short = 'o', long, hide = true)]
    search_order: Option<u8>,
    #[arg(short = 'S', long, hide = true)]
    statespace_consumption: Option<u8>,
    #[arg(short = 'r', long, hide = true)]
    seed: Option<u64>,
    /// Give a constant another value, as in N=5
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<Setting>,
    /// Print the version
    #[arg(short = 'v', long)]
    pub version: bool,
    #[command(flatten)]
    pub limits: Limits,
}

impl Arguments {
    pub fn selects(&self, query: usize) -> bool {
        self.query_index.is_empty() || self.query_index.contains(&query)
    }

    pub fn trace_kind(&self) -> TraceKind {
        match self.diagnostic {
            Some(1) => TraceKind::Shortest,
            Some(2) => TraceKind::Fastest,
            _ => TraceKind::Some,
        }
    }

    /// Repeats the options as UPPAAL does, line for line, since scripts count the lines.
    pub fn write_banner(&self, out: &mut impl Write) -> io::Result<()> {
        if self.quiet {
            return Ok(());
        }
        let pick = |words: [&'static str; 3], index: u8| words[usize::from(index).min(2)];
        let trace = self.diagnostic.map_or("no", |kind| pick(["some", "shortest", "fastest"], kind));
        let order = pick(["breadth first", "depth first", "random depth first"], self.search_order.unwrap_or(0));
        let space = pick(["no", "conservative", "aggressive"], self.statespace_consumption.unwrap_or(1));
        writeln!(out, "Options for the verification:\n  Generating {trace} trace\n  Search order is {order}")?;
        writeln!(out, "  Using {space} space optimisation\n  Seed is {}", self.seed.unwrap_or(0))?;
        writeln!(out, "  State space representation uses minimal constraint systems")
    }
}
