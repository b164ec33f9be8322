//! Random RV32IM programs leave the same registers and memory as under qemu-riscv32.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rand::seq::IndexedRandom;
use tickproof_machine::{Action, Processor, Simulator};

use super::*;

const ROUNDS: usize = 12;
/// The first 256 bytes of the buffer take the loads and stores, and each result follows.
const BASE: u64 = 31;

/// Runs each instruction with fresh operands, and logs its destination. A jump or branch skips one `addi`.
fn program(chip: &Chip, random: &mut ChaCha8Rng) -> (String, usize) {
    let mut text = String::from(".globl _start\n_start:\nla x31, buffer\naddi x30, x31, 256\nli x29, 0\n");
    (1..29).for_each(|register| writeln!(text, "li x{register}, {register}").unwrap());
    let mut length = 256;
    for index in (0..ROUNDS).flat_map(|_| 0..chip.instructions.len()) {
        let (name, encoding) = (mnemonic(chip, index), &chip.instructions[index].encoding);
        let [source, other, target] = [(); 3].map(|()| random.random_range(0..29));
        for register in [source, other] {
            let value = *[0, 1, -1, 31, i32::MIN, i32::MAX, random.random(), random.random()].choose(random).unwrap();
            writeln!(text, "li x{register}, {value}").unwrap();
        }
        let operands: &[(char, u64)] = match name {
            "ecall" | "ebreak" => continue,
            "lb" | "lh" | "lw" | "lbu" | "lhu" | "sb" | "sh" | "sw" => {
                &[('s', BASE), ('i', random.random_range(0..252))]
            }
            "jal" => &[('i', 4 << 9)],
            "jalr" => &[('s', 1), ('i', 1)],
            _ if name.starts_with('b') => &[('i', 8)],
            _ => &[],
        };
        let fields = [('s', source), ('t', other), ('d', target)].into_iter().chain(operands.iter().copied());
        let word = fields
            .fold(random_word(encoding, random), |word, (letter, value)| with_field(encoding, word, letter, value));
        let prepare = if matches!(name, "jalr" | "ret") { "la x1, 1f\n" } else { "" };
        writeln!(text, "{prepare}.word {word}\naddi x29, x29, 1\n1: sw x{target}, 0(x30)\nsw x29, 4(x30)\nsw x2, 8(x30)\naddi x30, x30, 12").unwrap();
        length += 12;
    }
    write!(
        text,
        "li a0, 1\nmv a1, x31\nli a2, {length}\nli a7, 64\ndone: ecall\nli a0, 0\nli a7, 93\necall\n.data\nbuffer:\n"
    )
    .unwrap();
    (0..256).for_each(|_| writeln!(text, ".byte {}", random.random::<u8>()).unwrap());
    (text + &format!(".zero {length}\n"), length)
}

#[test]
fn rv32_instructions_agree_with_qemu() {
    let (mut random, folder) = (random(), tempfile::tempdir().unwrap());
    for _ in 0..setting("TICKPROOF_CASES", 3) {
        let chip = chip("rv32");
        let (source, length) = program(&chip, &mut random);
        let (elf, path) = (compile(&chip, "test.s", &source, |name| name.ends_with(".ld")), folder.path().join("test"));
        std::fs::write(&path, &elf).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
        let theirs = Command::new("qemu-riscv32").arg(&path).output().expect("this needs qemu-user");
        assert!(theirs.status.success(), "{theirs:?}");

        let firmware = Firmware::new(chip, Image::from_elf(&elf).unwrap()).unwrap();
        let mut simulator = Simulator::new(&firmware, &jit::Code::new(firmware.program().clone()));
        firmware.step(&mut simulator, Action::PowerOn, &mut Vec::new()).unwrap();
        while simulator.pc() != firmware.image.symbol("done").unwrap().address {
            firmware.step(&mut simulator, Action::Run, &mut Vec::new()).unwrap();
        }
        let (memory, start) = firmware.chip.memory_at(firmware.image.symbol("buffer").unwrap().address).unwrap();
        let ours: Vec<u8> = (start..start + length).map(|index| simulator.get(memory.variable, index) as u8).collect();
        assert_eq!(ours.len(), theirs.stdout.len());
        assert_eq!((0..length).find(|&at| ours[at] != theirs.stdout[at]), None, "the first byte that differs");
    }
}
