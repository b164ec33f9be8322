//! Whatever an instruction does to a concrete state, some three-valued run from any state that covers it covers that.

use ir::{Evaluator, Layout, Placement, Storage};
use tickproof_machine::ternary::{self, ANSWER_FLIP, GUESS};

use super::*;

/// Cases that would take more guesses than this are left out.
const MAX_GUESS_BITS: u32 = 10;

fn check(name: &str, pointer: i64) {
    let (chip, mut random) = (chip(name), random());
    let firmware = firmware_of(chip, (0..4096).map(|_| random.random()).collect());
    let (chip, program) = (&firmware.chip, firmware.program());
    let three_valued = ternary::transform(chip, program, false).program;
    let (layout, wide_layout) = (Layout::new(program), Layout::new(&three_valued));
    let (mut concrete, mut coarse) = (Evaluator::new(program, &layout), Evaluator::new(&three_valued, &wide_layout));
    let Placement::Scratch(pc) = layout.placement(chip.core.pc) else { panic!("PC is scratch") };
    let variables =
        (0..).map(VariableId).zip(&program.variables).filter(|(_, variable)| variable.storage == Storage::State);
    let cells: Vec<_> = variables
        .flat_map(|(id, variable)| {
            (0..variable.initial.len().min(4096)).map(move |index| (id, index, variable.range.bits()))
        })
        .collect();

    let mut checked = 0;
    for instruction in (0..setting("TICKPROOF_CASES", 20)).flat_map(|_| &chip.instructions) {
        let word = [random_word(&instruction.encoding, &mut random) as i64];
        let (mut state, mut start) = (layout.initial().to_vec(), wide_layout.initial().to_vec());
        for &(id, index, bits) in cells.iter().filter(|(id, ..)| chip.cpu.contains(id)) {
            let all = (1 << bits) - 1;
            let value = all & [random.random(), random.random_range(0..8), pointer][random.random_range(0..3)];
            let unknown = all & (0..random.random_range(1..6)).fold(-1, |sparse, _| sparse & random.random::<i64>());
            layout.set(&mut state, id, index, value);
            wide_layout.set(&mut start, id, index, value & !unknown | unknown << bits);
        }
        concrete.context.scratch[pc] = firmware.image.entry as i64 + 256;
        concrete.context.choices.replay(&[(); 8].map(|()| random.random_range(0..256)));
        let result = concrete.call(instruction.function, &mut state, &word);

        let (mut attempts, mut is_covered) = (vec![Vec::new()], false);
        while let Some(answers) = attempts.pop().filter(|_| !is_covered) {
            let mut after = start.clone();
            coarse.context.scratch[pc] = firmware.image.entry as i64 + 256;
            coarse.context.choices.replay(&answers);
            coarse.clear_events();
            let coarse_result = coarse.call(instruction.function, &mut after, &word);
            if let Some(&[_, bits, _]) = coarse.events().iter().filter(|event| event[0] == GUESS).nth(answers.len()) {
                if bits.count_ones() > MAX_GUESS_BITS {
                    (is_covered, checked) = (true, checked - 1);
                    break;
                }
                let subsets =
                    std::iter::successors(Some(bits), |&subset| (subset != 0).then(|| subset.wrapping_sub(1) & bits));
                attempts.extend(subsets.map(|subset| [&answers[..], &[subset ^ ANSWER_FLIP]].concat()));
                continue;
            }
            let covers = |&(id, index, bits): &(VariableId, usize, u32)| {
                let stored = wide_layout.get(&after, id, index) as u64;
                layout.get(&state, id, index) as u64 & !(stored >> bits) == stored & ((1 << bits) - 1)
            };
            let is_at_same_place = coarse.context.scratch[pc] == concrete.context.scratch[pc];
            is_covered = coarse_result == result && (result.is_err() || is_at_same_place && cells.iter().all(covers));
        }
        assert!(is_covered, "{name}: {}", instruction.assembly(word[0] as u64, 256, |_| None));
        checked += 1;
    }
    assert!(checked > 0, "every case was left out");
}

#[test]
fn three_valued_execution_covers_concrete_execution() {
    check("atmega328p", 4);
    check("rv32", 0x2000_0800);
}
