//! What `UPPAAL_COMPILE_ONLY` prints: the names behind the numbers of an `.xtr` trace.

use std::io::{self, Write};

use timed::{Edge, Network, Process, Urgency};

/// The reference clock and the time since the start, which come before the model's clocks.
const BUILT_IN_CLOCKS: [&str; 2] = ["#t(0)", "#time"];

/// One edge for all the values of each `select`, in the order of the template.
pub fn written_edges(process: &Process) -> Vec<&Edge> {
    let mut edges: Vec<_> = process.edges.iter().collect();
    edges.sort_by_key(|edge| edge.origin.index);
    edges.dedup_by_key(|edge| edge.origin.index);
    edges
}

pub fn or<'a>(text: &'a str, if_empty: &'a str) -> &'a str {
    if text.is_empty() { if_empty } else { text }
}

pub fn write(out: &mut impl Write, network: &Network) -> io::Result<()> {
    let clocks = BUILT_IN_CLOCKS.into_iter().chain(network.clocks.iter().map(String::as_str));
    let mut cells: Vec<_> = clocks.enumerate().map(|(number, name)| format!("clock:{number}:{name}")).collect();
    let elements = network.shown.iter().flat_map(|shown| {
        let variable = network.program.variable(shown.variable);
        shown.names.iter().zip(&variable.initial).map(|(name, initial)| (name, initial, variable.range))
    });
    cells.extend(
        elements.enumerate().map(|(number, (name, initial, range))| {
            format!("var:{}:{}:{initial}:{number}:{name}", range.min, range.max)
        }),
    );

    // Traces show no invariant, so all locations share the first expression.
    let mut expressions = vec!["1"];
    let (mut processes, mut locations, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    for (number, process) in network.processes.iter().enumerate() {
        let first = cells.len();
        processes.push(format!("{number}:{}:{}", first + process.initial[0], process.name));
        for location in &process.locations {
            let flag = match location.urgency {
                Urgency::Normal => "",
                Urgency::Urgent => "urgent",
                Urgency::Committed => "committed",
            };
            locations.push(format!("{}:{number}:0", cells.len()));
            cells.push(format!("location:{flag}:{}", location.name));
        }
        for Edge { source, target, origin, .. } in written_edges(process) {
            let guard = expressions.len();
            edges.push(format!("{number}:{}:{}:{guard}:{}:{}", first + source, first + target, guard + 1, guard + 2));
            expressions.extend([or(&origin.guard, "1"), or(&origin.sync, "0"), or(&origin.update, "1")]);
        }
    }
    let sections = [
        ("layout", cells.iter().enumerate().map(|(index, cell)| format!("{index}:{cell}")).collect()),
        ("instructions", Vec::new()),
        ("processes", processes),
        ("locations", locations),
        ("edges", edges),
        ("expressions", expressions.iter().enumerate().map(|(address, text)| format!("{address}:::{text}")).collect()),
    ];
    let section =
        |(title, lines): (&str, Vec<String>)| lines.iter().fold(format!("{title}\n"), |text, line| text + line + "\n");
    out.write_all(sections.map(section).join("\n").as_bytes())
}
