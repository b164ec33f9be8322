//! Value change dumps, for GTKWave: a scope per trace, and a signal per value.

use std::collections::HashMap;
use std::io::{self, Write};

use outcome::Trace;
use vcd::{IdCode, TimescaleUnit, Value, VarType, Writer};

use crate::{Report, VERSION};

/// A unit of time without a name, or a step without a time, is a millisecond. Steps at one instant are a nanosecond apart.
const TICKS_PER_UNIT: f64 = 1e6;

/// A name, and its values by tick.
type Signal<'a> = (&'a str, Vec<(u64, String)>);

/// How many ticks the unit of a trace's times has.
fn ticks_per_unit(trace: &Trace) -> f64 {
    match trace.steps.iter().find_map(|step| step.time.as_ref()?.split_once(' ')) {
        Some((_, "s")) => 1e9,
        Some((_, "us")) => 1e3,
        Some((_, "ns")) => 1.0,
        _ => TICKS_PER_UNIT,
    }
}

/// `7/2` or `7/2 ms` as a number.
fn number(text: &str) -> Option<f64> {
    let text = text.split(' ').next()?;
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?).filter(|number| number.is_finite())
}

/// Registers are shown as `0x1f` or `0x100 (256)`.
fn integer(text: &str) -> Option<i64> {
    text.strip_prefix("0x").map_or(text.parse().ok(), |digits| i64::from_str_radix(digits.split(' ').next()?, 16).ok())
}

/// Spaces end a word in a dump, `$` starts a command, and brackets select bits.
fn word(text: &str) -> String {
    let plain = |c: char| match c {
        '[' => '(',
        ']' => ')',
        _ if c.is_ascii_graphic() && c != '$' && c != '\\' => c,
        _ => '_',
    };
    if text.is_empty() { "_".into() } else { text.chars().take(100).map(plain).collect() }
}

fn signals(trace: &Trace) -> Vec<Signal<'_>> {
    let (mut signals, mut indices) = (Vec::<Signal>::new(), HashMap::new());
    let mut set = |name, tick, value: String| {
        let index = *indices.entry(name).or_insert(signals.len());
        if index == signals.len() {
            signals.push((name, Vec::new()));
        }
        signals[index].1.push((tick, value));
    };
    trace.initial.iter().for_each(|change| set(change.name.as_str(), 0, change.value.clone()));
    let start = |name: &String| {
        trace.initial.iter().find(|change| change.name == *name).and_then(|change| number(&change.value))
    };
    let (mut clocks, mut tick) = (Vec::from_iter(trace.clocks.iter().map(|name| start(name).unwrap_or(0.0))), 0_u64);
    let scale = ticks_per_unit(trace);
    let is_timed = trace.steps.iter().any(|step| step.time.is_some());
    for (step, count) in trace.steps.iter().zip(1_u32..) {
        let time = if is_timed { step.time.as_deref().and_then(number).unwrap_or(0.0) } else { count.into() };
        tick = tick.saturating_add(1).max((time * scale) as u64);
        let delay = step.delay.as_deref().and_then(number).unwrap_or(0.0);
        for (index, (name, value)) in trace.clocks.iter().zip(&mut clocks).enumerate() {
            if let Some(change) = step.changes.iter().find(|change| change.name == *name) {
                *value = number(&change.value).unwrap_or(0.0);
            } else if delay > 0.0 && !step.stopped.contains(&index) {
                *value += delay;
                set(name, tick, value.to_string());
            }
        }
        for action in &step.actions {
            match &action.to {
                Some(location) => set(&action.actor, tick, location.clone()),
                None => set("(actor)", tick, action.actor.clone()),
            }
        }
        step.changes.iter().for_each(|change| set(&change.name, tick, change.value.clone()));
        step.stack.iter().for_each(|stack| set("(stack_bytes)", tick, stack.bytes.to_string()));
    }
    for lane in &trace.lanes {
        let ticks = |time: f64| (time * scale) as u64;
        let spans =
            lane.spans.iter().flat_map(|span| [(ticks(span.from), span.kind.clone()), (ticks(span.to), "-".into())]);
        signals.push((&lane.name, [(0, "-".into())].into_iter().chain(spans).collect()));
    }
    signals
}

fn kind(values: &[(u64, String)]) -> (VarType, u32) {
    let all = |test: fn(&str) -> bool| values.iter().all(|(_, value)| test(value));
    match () {
        () if all(|value| value.parse::<bool>().is_ok()) => (VarType::Wire, 1),
        () if all(|value| integer(value).is_some()) => (VarType::Integer, 64),
        () if all(|value| number(value).is_some()) => (VarType::Real, 64),
        () => (VarType::String, 1),
    }
}

fn write_value(writer: &mut Writer<impl Write>, id: IdCode, kind: VarType, value: &str) -> io::Result<()> {
    match kind {
        VarType::Wire => writer.change_scalar(id, value == "true"),
        VarType::Integer => {
            let bits = format!("{:b}", integer(value).unwrap_or(0));
            writer.change_vector(id, bits.chars().map(|bit| Value::from(bit == '1')))
        }
        VarType::Real => writer.change_real(id, number(value).unwrap_or(0.0)),
        _ => writer.change_string(id, &word(value)),
    }
}

impl Report {
    pub fn write_vcd(&self, out: impl Write) -> io::Result<()> {
        let (mut writer, mut changes) = (Writer::new(out), Vec::new());
        writer.version(&format!("Tickproof {VERSION}"))?;
        writer.timescale(1, TimescaleUnit::NS)?;
        for (outcome, number) in self.results.iter().zip(1..) {
            let Some(trace) = &outcome.trace else { continue };
            writer.add_module(&word(&format!("{number}_{}", outcome.property)).replace('.', "_"))?;
            let signals = signals(trace);
            let last = signals.iter().filter_map(|(_, values)| values.last()).map(|(tick, _)| *tick).max().unwrap_or(0);
            let running =
                ("(in_trace)", vec![(0, "true".into()), (last.saturating_add(TICKS_PER_UNIT as u64), "false".into())]);
            for (name, values) in signals.into_iter().chain([running]) {
                let (kind, width) = kind(&values);
                let id = writer.add_var(kind, width, &word(name), None)?;
                changes.extend(values.into_iter().map(|(tick, value)| (tick, id, kind, value)));
            }
            writer.upscope()?;
        }
        writer.enddefinitions()?;
        changes.sort_by_key(|change| change.0);
        for instant in changes.chunk_by(|a, b| a.0 == b.0) {
            writer.timestamp(instant[0].0)?;
            instant.iter().try_for_each(|(_, id, kind, value)| write_value(&mut writer, *id, *kind, value))?;
        }
        Ok(())
    }
}
