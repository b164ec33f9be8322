//! The earliest hazard over all inputs and injection times, by the model checker.
//!
//! The chip's description is given a count of iterations and one optional fault on entry to the loop. A search then
//! settles whether the hazard can come within a bound, and the bound is narrowed.

use std::sync::Arc;

use engine::Control;
use ir::{BinaryOp, Expr, Local, Range, Statement, Storage, Variable};
use machine::chip::{Stop, Visible};
use machine::{Checker, Firmware, Property};
use outcome::{Measurement, Outcome, Verdict};
use serde_json::json;
use syntax::Sources;

use crate::file::{Kind, Period, Targets};
use crate::findings::Findings;
use crate::setup::Campaign;

/// The name that the property uses for "the loop's first instruction is next".
const AT_ENTRY: &str = "starting_an_iteration";

fn equal(left: &Expr, right: i64) -> Expr {
    Expr::binary(BinaryOp::Equal, left.clone(), right.into())
}

/// The statements of each fault.
fn faults(campaign: &Campaign, firmware: &Firmware) -> Vec<Vec<Statement>> {
    let (mut all, kinds) = (Vec::new(), &campaign.file.faults.kinds);
    for leaf in campaign.state.iter().map(|&leaf| &campaign.leaves[leaf]) {
        let (cell, Some((memory, start))) = (leaf.cell, firmware.chip.memory_at(leaf.address)) else { continue };
        let change_byte = |byte: u8, by: Expr| {
            let index = Expr::from((start + usize::from(byte)) as i64);
            let value = Expr::binary(BinaryOp::Xor, Expr::load(memory.variable, index.clone()), by);
            Statement::Store { variable: memory.variable, index, value }
        };
        if kinds.contains(&Kind::Random) {
            let any = |byte: u8| {
                let mask = (cell.mask() << cell.bits.0 >> (8 * byte) & 0xff) as i64;
                change_byte(byte, Expr::binary(BinaryOp::And, Expr::Choose(Range::of_bits(8, false)), mask.into()))
            };
            all.push((0..cell.bytes).map(any).collect());
        } else if kinds.contains(&Kind::BitFlip) {
            all.extend(
                (cell.bits.0..cell.bits.0 + cell.bits.1).map(|bit| vec![change_byte(bit / 8, (1 << (bit % 8)).into())]),
            );
        }
    }
    all
}

/// Firmware whose runs may have one fault once `warm_up` iterations are complete, and end after `bound`.
fn instrument(campaign: &Campaign, plain: &Firmware, warm_up: u64, bound: u64) -> Result<Arc<Firmware>, String> {
    let (mut chip, entry) = (plain.chip.clone(), campaign.board.body.start);
    let mut state = |name: &str, bits| {
        let (name, range) = (name.into(), Range::of_bits(bits, false));
        chip.program.add_variable(Variable { name, storage: Storage::State, range, initial: vec![0] })
    };
    let (count, injected) = (state("iteration", 32), state("injected", 1));
    let set = |variable, value| Statement::Store { variable, index: 0.into(), value };
    let (completed, is_injected) = (Expr::load(count, 0.into()), Expr::load(injected, 0.into()));
    let first = plain.instruction_at(entry).ok_or("the loop has no code")?;
    let function = &mut chip.program.functions[chip.instructions[first.instruction].function.index()];
    let choice: Local = function.add_local();
    let faults = faults(campaign, plain);
    let bits = Range::new(0, faults.len() as i64).bits().max(1) as u8;
    let mut inject =
        vec![Statement::Set(choice, Expr::call(chip.core.known, [Expr::Choose(Range::of_bits(bits, false))]))];
    for (number, mut fault) in (1..).zip(faults) {
        fault.push(set(injected, Expr::TRUE));
        inject.extend(Statement::branch(equal(&Expr::Local(choice), number), fault, Vec::new()));
    }
    let is_warm = Expr::binary(BinaryOp::LessEqual, (warm_up as i64).into(), completed.clone());
    let mut prefix = Stop::Assumed.unless(Expr::binary(BinaryOp::Less, completed.clone(), (bound as i64).into()));
    prefix.extend(Statement::branch(Expr::and(is_warm, Expr::not(is_injected)), inject, Vec::new()));
    prefix.push(set(count, Expr::wrap(Expr::binary(BinaryOp::Add, completed, 1.into()), 32, false)));
    let is_entry = equal(&Expr::load(chip.core.pc, 0.into()), entry as i64);
    function.body.splice(..0, Statement::branch(is_entry.clone(), prefix, Vec::new()));
    chip.names.insert(AT_ENTRY.into(), Visible::Value(is_entry));
    Firmware::new(chip, plain.image.clone())
}

/// The iterations of the earliest fault and of the last hazard to look for, or why the campaign does not suit.
fn scope(campaign: &Campaign) -> Result<(u64, u64), &'static str> {
    let file = &campaign.file;
    let iterations = |period: &Period| if let Period::Iterations(count) = *period { Some(count) } else { None };
    let times: Option<Vec<_>> = campaign.injections.iter().map(iterations).collect();
    let (Some(times), Some(horizon), None) = (times, iterations(&campaign.horizon), campaign.field_time) else {
        return Err("`warm_up` and `horizon` in iterations, and no `field_time`");
    };
    if !file.plant.is_empty() || campaign.leaves.iter().any(|leaf| campaign.surroundings.drives(leaf.cell)) {
        Err("a campaign with no plant, whose inputs are the chip's own")
    } else if file.faults.kinds.iter().any(|kind| !matches!(kind, Kind::BitFlip | Kind::Random)) {
        Err("faults of the kinds bit-flip and random only")
    } else if file.faults.targets != [Targets::State] || file.faults.combinations > 0 {
        Err("single faults in the feedback state only")
    } else if crate::feedback::jumps_to_its_start(&campaign.board) {
        Err("a loop function that does not begin with a loop of its own")
    } else {
        let (first, last) = (times.iter().copied().min().unwrap_or(0), times.iter().copied().max().unwrap_or(0));
        Ok((first, last.saturating_add(horizon).min(u64::from(u32::MAX) - 1)))
    }
}

/// `plain` is the campaign's image on a chip that is not simulated.
pub fn prove(campaign: &Campaign, plain: &Firmware, control: &Control) -> Findings {
    let unknown = |verdict, reason: String| Outcome { verdict, reason: Some(reason), ..Outcome::default() };
    let mut found = Findings::default();
    let (mut outcome, mut states, mut earliest) = (Outcome::default(), 0, None);
    // No hazard comes before `low` iterations are complete.
    let mut low = 0;
    match scope(campaign) {
        Err(need) => outcome = unknown(Verdict::Unsupported, format!("--exhaustive needs {need}")),
        Ok((warm_up, last)) => {
            let check = |bound| {
                let (firmware, mut sources) = (instrument(campaign, plain, warm_up, bound)?, Sources::default());
                let source = sources.add("hazard", format!("[] !({AT_ENTRY} && ({}\n))", campaign.file.hazard));
                let property = Property::parse(&firmware, &sources, source).map_err(|error| error.message)?;
                Ok::<_, String>(Checker::new(firmware, machine::Options::default()).check(&property, control))
            };
            while low < earliest.unwrap_or(last + 1) {
                // Short bounds are cheap, so they double until there is a hazard.
                let doubled = (2 * low).saturating_sub(warm_up).max(warm_up.saturating_add(1)).min(last);
                let bound = earliest.map_or(doubled, |high: u64| (low + high) / 2);
                let answer = check(bound).unwrap_or_else(|cause| {
                    unknown(Verdict::Unsupported, format!("the checker cannot take this campaign: {cause}"))
                });
                states += answer.states;
                match answer.verdict {
                    Verdict::Violated => (earliest, outcome) = (Some(bound), answer),
                    Verdict::Holds => {
                        low = bound + 1;
                        outcome = if earliest.is_some() { outcome } else { answer };
                    }
                    _ if earliest.is_some() => {
                        outcome
                            .notes
                            .push(format!("There may be an earlier hazard: {}.", answer.reason.unwrap_or_default()));
                        break;
                    }
                    _ => {
                        outcome = answer;
                        break;
                    }
                }
            }
            outcome.assumptions.push(format!("At most one fault hits the feedback state, on any entry to the loop once {warm_up} iterations are complete. Runs are followed for {last} iterations."));
            let advice = earliest.map(|g| g / 2).or((outcome.verdict == Verdict::Holds).then_some(last));
            let name =
                if earliest == Some(low) { "earliest hazard over all inputs and injection times" } else { "a hazard" };
            for (name, count) in [(name, earliest), ("reboot every", advice)] {
                outcome.values.extend(count.map(|count| Measurement {
                    name: name.into(),
                    value: Some(count as f64),
                    text: format!("{name}: {count} iterations"),
                    larger_is_better: true,
                    ..Measurement::default()
                }));
            }
            found.set("first_hazard", earliest.map(|count| json!({"iterations": count, "seconds": null})));
            found.set("reboot_every", advice.map(|count| json!({"iterations": count, "seconds": null})));
            found.set("proved", earliest == Some(low) || outcome.verdict == Verdict::Holds);
        }
    }
    found.set("feedback_state", campaign.state_names());
    let blank = campaign.blank_outcome();
    found.outcome =
        Outcome { property: blank.property, place: blank.place, states, discrete_states: states, ..outcome };
    found
}
