//! Runs in UPPAAL's two forms: text, and the numbers of `.xtr`.

use std::io::{self, Write};

use timed::{Configuration, Move, Network, Run, Time};

use super::layout::{or, written_edges};

/// A whole number as such, and any other as a decimal.
fn decimal(time: &Time) -> String {
    match time.to_fraction() {
        Some((numerator, denominator @ 2..)) => (numerator as f64 / denominator as f64).to_string(),
        _ => time.to_string(),
    }
}

fn write_state(out: &mut impl Write, network: &Network, state: &Configuration) -> io::Result<()> {
    let locations = network.processes.iter().zip(&state.locations);
    let locations: String =
        locations.map(|(process, &at)| format!("{}.{} ", process.name, process.locations[at].name)).collect();
    let clocks = network.clocks.iter().zip(&state.clocks).map(|(name, value)| format!("{name}={}", decimal(value)));
    let names = network.shown.iter().flat_map(|shown| &shown.names);
    let values: Vec<_> =
        clocks.chain(names.zip(&state.values).map(|(name, value)| format!("{name}={value}"))).collect();
    writeln!(out, "\nState:\n( {locations})\n{}", values.join(" "))
}

pub fn write_text(out: &mut impl Write, network: &Network, run: &Run) -> io::Result<()> {
    let mut state = &run.initial;
    write_state(out, network, state)?;
    for (index, step) in run.steps.iter().enumerate() {
        if run.loop_start == Some(index) {
            writeln!(out, "\nStart of cycle:")?;
        }
        if !step.delay.is_zero() {
            writeln!(out, "\nDelay: {}", decimal(&step.delay))?;
            write_state(out, network, &network.after_delay(state, &step.delay))?;
        }
        state = &step.target;
        if step.moves.is_empty() {
            continue;
        }
        writeln!(out, "\nTransitions:")?;
        for &Move { process, edge } in &step.moves {
            let process = &network.processes[process as usize];
            let (name, edge) = (&process.name, &process.edges[edge as usize]);
            let [from, to] = [edge.source, edge.target].map(|end| &process.locations[end].name);
            let (guard, sync, update) =
                (or(&edge.origin.guard, "1"), or(&edge.origin.sync, "tau"), or(&edge.origin.update, "1"));
            writeln!(out, "  {name}.{from}->{name}.{to} {{ {guard}, {sync}, {update} }}")?;
        }
        write_state(out, network, state)?;
    }
    Ok(())
}

/// The least bound on a value that `.xtr` can write: twice a whole number, plus 1 if the value stays below it.
fn encoded_bound(value: &Time) -> i64 {
    let above = value.ceil();
    above.to_fraction().map_or(i64::from(i32::MAX), |(whole, _)| 2 * whole + i64::from(above != *value))
}

/// The time between two transitions.
struct Stay<'a> {
    state: &'a Configuration,
    entered_by: &'a [Move],
    since: Time,
    length: Time,
}

/// A state's zone has whole-number bounds around the clock values that the run passes through there.
fn write_stay(out: &mut impl Write, network: &Network, stay: &Stay) -> io::Result<()> {
    let listed = |numbers: &mut dyn Iterator<Item = String>| numbers.map(|number| number + " ").collect::<String>();
    writeln!(out, "{}\n.", listed(&mut stay.state.locations.iter().map(usize::to_string)))?;
    let entry = [&[Time::ZERO, stay.since.clone()][..], &stay.state.clocks].concat();
    let exit =
        [&[Time::ZERO, &stay.since + &stay.length][..], &network.after_delay(stay.state, &stay.length).clocks].concat();
    let pairs = (1..entry.len()).map(|clock| (0, clock)).chain((2..entry.len()).map(|clock| (clock - 1, clock)));
    for (left, right) in pairs.flat_map(|(first, second)| [(first, second), (second, first)]) {
        let largest = (&entry[left] - &entry[right]).max(&exit[left] - &exit[right]);
        writeln!(out, "{left} {right} {}\n.", encoded_bound(&largest))?;
    }
    writeln!(out, ".\n{}\n.", listed(&mut stay.state.values.iter().map(i64::to_string)))?;
    for &Move { process: number, edge } in stay.entered_by {
        let process = &network.processes[number as usize];
        let origin = &process.edges[edge as usize].origin;
        let position = written_edges(process).partition_point(|edge| edge.origin.index < origin.index);
        write!(
            out,
            "{number} {position} {}; ",
            listed(&mut origin.selected.iter().map(|(_, value)| value.to_string()))
        )?;
    }
    if stay.entered_by.is_empty() { Ok(()) } else { writeln!(out, ".") }
}

pub fn write_xtr(out: &mut impl Write, network: &Network, run: &Run) -> io::Result<()> {
    let mut stay = Stay { state: &run.initial, entered_by: &[], since: Time::ZERO, length: Time::ZERO };
    for step in &run.steps {
        stay.length = &stay.length + &step.delay;
        if !step.moves.is_empty() {
            write_stay(out, network, &stay)?;
            stay = Stay {
                state: &step.target,
                entered_by: &step.moves,
                since: &stay.since + &stay.length,
                length: Time::ZERO,
            };
        }
    }
    write_stay(out, network, &stay)?;
    writeln!(out, ".")
}
