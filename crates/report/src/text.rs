//! Results for people. The text has ANSI colours, for the stream to keep or strip.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use outcome::{Action, Change, Finding, Outcome, Products, Step, Trace, Verdict};

use crate::baseline::Effect;
use crate::fold::folds;
use crate::{Difference, Report, Table, title};

const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();
const WAIVED: Style = AnsiColor::Blue.on_default().bold();
const VALUE: Style = AnsiColor::Cyan.on_default();
/// Lines of details start under the property.
const MARGIN: &str = "          ";
/// Past this many, the first state is left to `--json`.
const MOST_INITIAL_VALUES: usize = 24;

/// Text from an input file, with its control characters made visible.
struct Plain<'a>(&'a str);

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, line) in self.0.lines().enumerate() {
            f.write_str(if index > 0 { " " } else { "" })?;
            for c in line.trim().chars() {
                match c {
                    '\t' => f.write_str(" ")?,
                    _ if c.is_control() => c.escape_default().fmt(f)?,
                    _ => fmt::Write::write_char(f, c)?,
                }
            }
        }
        Ok(())
    }
}

fn style(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Holds => AnsiColor::Green,
        Verdict::Violated | Verdict::Error => AnsiColor::Red,
        Verdict::Unknown | Verdict::Unsupported => AnsiColor::Yellow,
    };
    colour.on_default().bold()
}

/// `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// One verdict with its details. Assumptions that `previous` had too are not spelt out again.
pub fn write_outcome(out: &mut impl Write, outcome: &Outcome, previous: Option<&Outcome>) -> io::Result<()> {
    let (style, seconds) = (style(outcome.verdict), outcome.seconds);
    let time = if seconds < 1.0 { format!("{:.0} ms", seconds * 1e3) } else { format!("{seconds:.1} s") };
    let states = match outcome.states {
        0 => String::new(),
        1 => "1 state, ".to_owned(),
        states => format!("{} states, ", count(states)),
    };
    let (title, waiver) = (title(outcome), outcome.project.as_ref().and_then(|listed| listed.waived.as_ref()));
    let (verdict, style) = if waiver.is_some() { ("waived", WAIVED) } else { (outcome.verdict.name(), style) };
    let property = Plain(&title);
    writeln!(out, "{style}{verdict:9}{style:#} {BOLD}{property}{BOLD:#}  {DIM}({states}{time}){DIM:#}")?;
    for measurement in &outcome.values {
        writeln!(out, "{MARGIN}{VALUE}{}{VALUE:#}", Plain(&measurement.text))?;
    }
    for sentence in outcome.reason.iter().chain(&outcome.notes) {
        writeln!(out, "{MARGIN}{}", Plain(sentence))?;
    }
    if let Some(products) = outcome.products.as_ref().filter(|products| products.violating != "0") {
        writeln!(out, "{MARGIN}{VALUE}{}{VALUE:#}", Plain(&failing_products(products)))?;
        if outcome.project.is_some() && waiver.is_none() {
            write_identity(out, &products.when)?;
        }
        if !products.smallest.is_empty() {
            writeln!(out, "{MARGIN}the smallest: {}", Plain(&products.smallest.join(", ")))?;
        }
    }
    outcome.findings.iter().try_for_each(|finding| write_finding(out, finding, outcome.project.is_some()))?;
    if let Some(reason) = waiver {
        return if outcome.findings.is_empty() {
            writeln!(out, "{MARGIN}{DIM}waived: {}{DIM:#}", Plain(reason))
        } else {
            Ok(())
        };
    }
    if outcome.assumptions.len() > 1 && previous.is_some_and(|previous| previous.assumptions == outcome.assumptions) {
        writeln!(out, "{MARGIN}{DIM}assumes the same as above{DIM:#}")?;
    } else {
        for assumption in &outcome.assumptions {
            writeln!(out, "{MARGIN}{DIM}assumes: {}{DIM:#}", Plain(assumption))?;
        }
    }
    outcome.trace.as_ref().map_or(Ok(()), |trace| write_trace(out, trace))
}

/// In a project, a finding comes with the identity that a waiver needs.
fn write_finding(out: &mut impl Write, finding: &Finding, in_project: bool) -> io::Result<()> {
    let place = finding.place.as_ref().map(|place| format!("{}:{}: ", place.file, place.line)).unwrap_or_default();
    writeln!(out, "{MARGIN}- {}", Plain(&(place + &finding.text)))?;
    match &finding.waived {
        Some(reason) => writeln!(out, "{MARGIN}  {DIM}waived: {}{DIM:#}", Plain(reason)),
        None if in_project => write_identity(out, &finding.id),
        None => Ok(()),
    }
}

fn write_identity(out: &mut impl Write, identity: &str) -> io::Result<()> {
    writeln!(out, "{MARGIN}  {DIM}finding = {}{DIM:#}", serde_json::Value::from(identity))
}

fn failing_products(products: &Products) -> String {
    let bound = match (products.upper_bound, products.lower_bound) {
        (true, true) => "perhaps ",
        (true, false) => "at most ",
        (false, true) => "at least ",
        (false, false) => "",
    };
    format!("{bound}{} of {} products fail, when {}", products.violating, products.checked, products.when)
}

/// The verdict and its main cause, on one line.
pub(crate) fn gist(outcome: &Outcome) -> String {
    let waiver =
        outcome.project.as_ref().and_then(|listed| listed.waived.as_ref()).map(|reason| format!("waived: {reason}"));
    let products = outcome.products.as_deref().filter(|products| products.violating != "0").map(failing_products);
    let cause = outcome.reason.clone().or_else(|| outcome.trace.as_ref()?.ending.clone());
    let values = outcome.values.iter().map(|measurement| measurement.text.clone());
    let parts =
        [outcome.verdict.name().to_owned()].into_iter().chain(waiver).chain(products).chain(values).chain(cause);
    parts.collect::<Vec<_>>().join("; ")
}

/// The line above the results of one of a project's checks.
pub fn write_heading(out: &mut impl Write, name: &str, command: &str) -> io::Result<()> {
    writeln!(out, "{BOLD}== {}{BOLD:#}  {DIM}{}{DIM:#}", Plain(name), Plain(command))
}

fn write_changes(out: &mut impl Write, changes: &[Difference]) -> io::Result<()> {
    let regressions = changes.iter().filter(|change| change.effect == Effect::Regression).count();
    let verdict = match (regressions, changes.len()) {
        (_, 0) => "no change".to_owned(),
        (0, _) => "no regression found".to_owned(),
        (1, _) => "1 regression".to_owned(),
        _ => format!("{regressions} regressions"),
    };
    writeln!(out, "\n{BOLD}Against the baseline: {verdict}{BOLD:#}")?;
    changes.iter().try_for_each(|Difference { check, property, effect, text }| {
        let (word, style) = match effect {
            Effect::Regression => ("regression", style(Verdict::Violated)),
            Effect::Unsure => ("unsure", style(Verdict::Unknown)),
            Effect::Improvement => ("better", style(Verdict::Holds)),
            Effect::Change => ("changed", BOLD),
        };
        let check = if check.is_empty() { String::new() } else { format!("{}: ", Plain(check)) };
        writeln!(out, "{style}{word:10}{style:#} {check}{BOLD}{}{BOLD:#}: {}", Plain(property), Plain(text))
    })
}

fn write_table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    let lines = || [&table.columns].into_iter().chain(&table.rows);
    let widths: Vec<_> =
        (0..table.columns.len()).map(|at| lines().map(|cells| cells[at].chars().count()).max()).collect();
    writeln!(out, "\n{BOLD}{}{BOLD:#}", Plain(&table.title))?;
    lines().try_for_each(|cells| {
        let padded =
            |(cell, width): (&String, &Option<usize>)| format!("{:1$}  ", Plain(cell).to_string(), width.unwrap_or(0));
        writeln!(out, "{}", cells.iter().zip(&widths).map(padded).collect::<String>().trim_end())
    })
}

/// The tables, how many properties got each verdict, and what differs from the baseline.
pub fn write_summary(out: &mut impl Write, report: &Report) -> io::Result<()> {
    report.tables.iter().try_for_each(|table| write_table(out, table))?;
    write_totals(out, report)?;
    report.changes.iter().try_for_each(|changes| write_changes(out, changes))
}

fn write_totals(out: &mut impl Write, report: &Report) -> io::Result<()> {
    if report.results.len() < 2 {
        return Ok(());
    }
    let verdicts = [Verdict::Holds, Verdict::Violated, Verdict::Error, Verdict::Unknown, Verdict::Unsupported];
    let parts = verdicts.into_iter().filter(|verdict| report.count(*verdict) > 0).map(|verdict| {
        let (style, count) = (style(verdict), report.count(verdict));
        let word = if verdict == Verdict::Holds && count > 1 { "hold" } else { verdict.name() };
        format!("{style}{count} {word}{style:#}")
    });
    let waived = report.results.iter().filter(|result| result.is_waived()).count();
    let parts = parts.chain((waived > 0).then(|| format!("{WAIVED}{waived} waived{WAIVED:#}")));
    let gap = if report.tables.is_empty() && report.results.last().is_some_and(|last| last.trace.is_some()) {
        ""
    } else {
        "\n"
    };
    writeln!(out, "{gap}{} properties: {}", report.results.len(), parts.collect::<Vec<_>>().join(", "))
}

pub fn write_trace(out: &mut impl Write, trace: &Trace) -> io::Result<()> {
    writeln!(out)?;
    if (1..=MOST_INITIAL_VALUES).contains(&trace.initial.len()) {
        writeln!(out, "{DIM}   start{DIM:#}  {}", changes(&trace.initial))?;
    }
    let fork = trace.alternative.as_ref().map(|alternative| alternative.shared_steps);
    let split = trace.loop_start.or(fork).unwrap_or(0).min(trace.steps.len());
    write_steps(out, &trace.steps[..split], 0)?;
    if trace.loop_start.is_some() && split < trace.steps.len() {
        writeln!(out, "{MARGIN}{BOLD}and then, for ever:{BOLD:#}")?;
    } else if fork.is_some() {
        writeln!(out, "{MARGIN}{BOLD}in one order:{BOLD:#}")?;
    }
    write_steps(out, &trace.steps[split..], split)?;
    if let Some(alternative) = &trace.alternative {
        writeln!(out, "{MARGIN}{BOLD}in another:{BOLD:#}")?;
        write_steps(out, &alternative.steps, alternative.shared_steps)?;
    }
    if let Some(ending) = &trace.ending {
        writeln!(out, "{MARGIN}{BOLD}{}{BOLD:#}", Plain(ending))?;
    }
    writeln!(out)
}

fn write_steps(out: &mut impl Write, steps: &[Step], earlier: usize) -> io::Result<()> {
    let mut next = 0;
    for fold in folds(steps) {
        (next..fold.hidden.start).try_for_each(|index| write_step(out, &steps[index], earlier + index + 1))?;
        let what = if fold.period == 1 { "step".to_owned() } else { format!("{} steps", fold.period) };
        let rounds = count((fold.hidden.len() / fold.period) as u64);
        writeln!(out, "{DIM}     ...  the last {what}, {rounds} more time(s){DIM:#}")?;
        next = fold.hidden.end;
    }
    (next..steps.len()).try_for_each(|index| write_step(out, &steps[index], earlier + index + 1))
}

fn write_step(out: &mut impl Write, step: &Step, number: usize) -> io::Result<()> {
    let mut lines = Vec::new();
    if let Some(delay) = step.delay.as_ref().filter(|delay| *delay != "0") {
        let until = step.time.as_ref().map(|time| format!(", until {time}")).unwrap_or_default();
        lines.push(format!("{DIM}wait {delay}{until}{DIM:#}"));
    }
    lines.extend(step.actions.iter().map(action));
    if !step.changes.is_empty() {
        lines.push(format!("  {}", changes(&step.changes)));
    }
    writeln!(out, "{DIM}{number:8}{DIM:#}  {}", lines.join(&format!("\n{MARGIN}")))
}

fn action(action: &Action) -> String {
    let mut parts = vec![format!("{BOLD}{}{BOLD:#}:", Plain(&action.actor))];
    if let (Some(from), Some(to)) = (&action.from, &action.to) {
        parts.push(format!("{} -> {} ", Plain(from), Plain(to)));
    }
    if !action.text.is_empty() {
        parts.push(format!("{} ", Plain(&action.text)));
    }
    if let Some(place) = &action.place {
        parts.push(format!("{DIM}{}:{}{DIM:#}", Plain(&place.file), place.line));
    }
    parts.join(" ").trim_end().to_owned()
}

fn changes(changes: &[Change]) -> String {
    let show = |change: &Change| format!("{} = {VALUE}{}{VALUE:#}", Plain(&change.name), Plain(&change.value));
    changes.iter().map(show).collect::<Vec<_>>().join(", ")
}
