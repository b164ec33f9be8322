//! One page with everything in it: the results as data, and the script and style that draw them.

use std::io::{self, Write};

use outcome::{Drawings, Trace};
use serde::Serialize;

use crate::Report;
use crate::fold::{Fold, folds};
use crate::json::Document;

macro_rules! page {
    ($($name:literal),*) => { [$(include_str!(concat!("../page/", $name))),*] };
}

/// Modules, each after those that it imports. They are joined into one, so no two may define the same name.
const SCRIPTS: [&str; 14] = page!(
    "script/dom.js",
    "script/time.js",
    "script/run.js",
    "script/layout.js",
    "script/automata.js",
    "script/sequence.js",
    "script/firmware.js",
    "script/gantt.js",
    "script/trees.js",
    "script/charts.js",
    "script/steps.js",
    "script/player.js",
    "script/result.js",
    "script/main.js"
);
const STYLES: [&str; 2] = page!("page.css", "views.css");

#[derive(Serialize)]
struct Data<'a> {
    report: Document<'a>,
    /// One per check.
    drawings: Vec<&'a Drawings>,
    /// One per result.
    folds: Vec<Vec<Fold>>,
}

/// No fold hides the start of the loop, or where another order branches off.
fn folds_of(trace: &Trace) -> Vec<Fold> {
    let fork = trace.alternative.as_ref().map(|alternative| alternative.shared_steps);
    let split = trace.loop_start.or(fork).unwrap_or(0).min(trace.steps.len());
    let later = folds(&trace.steps[split..]).into_iter();
    let later = later.map(|fold| Fold { hidden: fold.hidden.start + split..fold.hidden.end + split, ..fold });
    folds(&trace.steps[..split]).into_iter().chain(later).collect()
}

fn without_imports(module: &str) -> &str {
    module.rfind("\nimport ").and_then(|last| module[last..].split_once(';')).map_or(module, |(_, rest)| rest)
}

impl Report {
    pub fn write_html(&self, mut out: impl Write) -> io::Result<()> {
        let data = Data {
            report: self.document(),
            drawings: self.checks.iter().map(|check| &check.drawings).collect(),
            folds: self.results.iter().map(|result| result.trace.as_ref().map(folds_of).unwrap_or_default()).collect(),
        };
        // Only `<` can end the element or start a comment in it, and in JSON it occurs only in strings.
        let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
        let [head] = page!("head.html");
        let (style, script) = (STYLES.concat(), SCRIPTS.map(without_imports).concat());
        writeln!(out, "{head}<style>\n{style}</style>")?;
        writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
        writeln!(out, "<script type=\"module\">\n{script}</script>")
    }
}
