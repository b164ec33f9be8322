//! Random AVR instruction sequences end in the same state, after as many cycles, as under simavr.

use std::collections::BTreeSet;
use std::process::Command;

use rand::RngExt;
use rand::seq::IndexedRandom;
use tickproof_machine::{Action, Firmware, Processor, Simulator};

use super::*;

const GPIOR0: u64 = 0x1e;
const FLAGS: [&str; 8] = ["C", "Z", "N", "V", "S", "H", "T", "I"];

/// The state as `simavr.c` reads and writes it.
fn dump(firmware: &Firmware, simulator: &mut Simulator, count: u64) -> Vec<u8> {
    let chip = &firmware.chip;
    let status = (0..8).fold(0, |status, bit| status | simulator.get(variable(chip, FLAGS[bit]), 0) << bit);
    let header = [simulator.pc() as u32, count as u32, status as u32, simulator.get(variable(chip, "SP"), 0) as u32];
    let mut bytes: Vec<u8> = header.into_iter().flat_map(u32::to_le_bytes).collect();
    for array in [variable(chip, "R"), variable(chip, "sram")] {
        bytes.extend((0..chip.program.variable(array).initial.len()).map(|index| simulator.get(array, index) as u8));
    }
    bytes
}

/// Whether the datasheet defines the next instruction's result, and it stays away from the peripherals.
fn is_comparable(firmware: &Firmware, simulator: &mut Simulator) -> bool {
    let pc = simulator.pc();
    let (text, registers) = (firmware.assembly(pc), variable(&firmware.chip, "R"));
    let ram = firmware.chip.memories.iter().find(|memory| memory.filled.is_none()).unwrap();
    let safe = (ram.address & 0xffff) as i64 + 1..((ram.address + ram.length) & 0xffff) as i64 - 64;
    let pair = |low: usize| simulator.get(registers, low + 1) << 8 | simulator.get(registers, low);
    let pointers_are_safe = [('X', 26), ('Y', 28), ('Z', 30)].into_iter().all(|(pointer, low)| {
        let names_itself =
            text.split([' ', ',']).any(|word| word == format!("r{low}") || word == format!("r{}", low + 1));
        !text.contains(pointer) || safe.contains(&pair(low)) && !(names_itself && text.contains(['+', '-']))
    });
    let mnemonic = text.split(' ').next().unwrap();
    // simavr 1.6 takes some ADIW and SBIW for two words when it skips them. The instruction set manual gives one.
    let skips_word_arithmetic =
        ["cpse", "sbrc", "sbrs", "sbic", "sbis"].contains(&mnemonic) && firmware.assembly(pc + 2).contains("iw ");
    pointers_are_safe
        && !skips_word_arithmetic
        && (!mnemonic.ends_with("lpm") || safe.contains(&pair(30)))
        && mnemonic != "spm"
}

fn compare(name: &str, folder: &std::path::Path) {
    let (chip, mut random) = (chip(name), random());
    let ram = chip.memories.iter().find(|memory| memory.filled.is_none()).unwrap().clone();
    let (first, last) = (ram.address & 0xffff, (ram.address + ram.length - 1) & 0xffff);
    let (mut flash, mut starts) = (Vec::new(), Vec::new());
    for _ in 0..6000 {
        let index = random.random_range(0..chip.instructions.len());
        let encoding = &chip.instructions[index].encoding;
        let mut word = with_field(encoding, random_word(encoding, &mut random), 'A', GPIOR0);
        if matches!(mnemonic(&chip, index), "lds" | "sts") {
            word = with_field(encoding, word, 'k', random.random_range(first..=last));
        }
        starts.push(flash.len() as u64);
        flash.extend(bytes_of(&chip, encoding, word));
    }
    let mut input: Vec<u8> = (flash.len() as u32).to_le_bytes().into_iter().chain(flash.iter().copied()).collect();
    let firmware = firmware_of(chip, flash);
    let (chip, code) = (&firmware.chip, jit::Code::new(firmware.program().clone()));
    let mut simulator = Simulator::new(&firmware, &code);
    (0..ram.length as usize).for_each(|index| simulator.set(ram.variable, index, random.random_range(0..256)));
    let (blank, registers) = (simulator.state.clone(), variable(chip, "R"));

    let (mut cases, mut covered) = (Vec::new(), BTreeSet::new());
    for _ in 0..setting("TICKPROOF_CASES", 1500) {
        simulator.state.clone_from(&blank);
        simulator.set_pc(*starts.choose(&mut random).unwrap());
        for index in 0..32 {
            let value = *[0, 1, 0x7f, 0x80, 0xff, random.random(), random.random(), random.random::<u8>()]
                .choose(&mut random)
                .unwrap();
            simulator.set(registers, index, value.into());
        }
        [27, 29, 31].into_iter().for_each(|high| simulator.set(registers, high, random.random_range(3..8)));
        FLAGS.into_iter().for_each(|flag| simulator.set(variable(chip, flag), 0, random.random_range(0..2)));
        simulator.set(variable(chip, "SP"), 0, random.random_range(first + 40..last - 40) as i64);
        let mut start = dump(&firmware, &mut simulator, 0);
        let (mut listing, mut cycles) = (Vec::new(), 0);
        while listing.len() < 10
            && starts.binary_search(&simulator.pc()).is_ok()
            && is_comparable(&firmware, &mut simulator)
        {
            listing.push(firmware.assembly(simulator.pc()));
            covered.insert(firmware.instruction_at(simulator.pc()).unwrap().instruction);
            cycles += firmware
                .step(&mut simulator, Action::Run, &mut Vec::new())
                .unwrap_or_else(|fault| panic!("{fault:?} in {listing:?}"))
                .cycles;
        }
        start[4] = listing.len() as u8;
        input.extend(start);
        cases.push((listing, dump(&firmware, &mut simulator, cycles)));
    }
    let missing: Vec<_> = (0..chip.instructions.len())
        .filter(|index| !covered.contains(index))
        .map(|index| mnemonic(chip, index))
        .collect();
    assert_eq!(missing, ["spm"], "every instruction that is modelled is covered");

    std::fs::write(folder.join("in"), input).unwrap();
    let run = Command::new(folder.join("simavr")).current_dir(folder).args([name, "in", "out"]).output().unwrap();
    assert!(run.status.success(), "{run:?}");
    let output = std::fs::read(folder.join("out")).unwrap();
    assert_eq!(output.len(), cases.len() * cases[0].1.len());
    for ((listing, ours), theirs) in cases.iter().zip(output.chunks(cases[0].1.len())) {
        assert_eq!(ours[..48], theirs[..48], "{name}: {listing:?}");
        assert!(ours == theirs, "{name}: RAM differs after {listing:?}");
    }
}

#[test]
fn avr_instructions_agree_with_simavr() {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/machine/simavr.c");
    let built = Command::new("cc")
        .args([source, "-I/usr/include/simavr", "-lsimavr", "-o"])
        .arg(folder.path().join("simavr"))
        .status();
    assert!(built.unwrap().success(), "this needs libsimavr-dev");
    compare("atmega328p", folder.path());
    compare("atmega2560", folder.path());
}
