//! Whole programs leave the same memory, after as many cycles, as under simavr.

use super::parse;
use crate::support::{Folder, Run, setting};

const ITERATIONS: &str = "400";

const DRIVER: &str = r#"#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **arguments) {
    static elf_firmware_t firmware;
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    if (count != 4 || avr_init(avr) || elf_read_firmware("program.elf", &firmware)) return 1;
    avr_load_firmware(avr, &firmware);
    for (int left = atoi(arguments[1]); left >= 0; left -= avr->pc == strtol(arguments[2], 0, 16)) avr_run(avr);
    printf("\n%llu", (unsigned long long)avr->cycle);
    for (int at = 0; at < 64; at++) printf(" %d", avr->data[(strtol(arguments[3], 0, 16) & 0xffff) + at]);
}
"#;

const PROGRAM: &str = "#include <avr/interrupt.h>
#include <stdlib.h>
union { uint8_t bytes[64]; struct { uint32_t random; float mean; volatile uint16_t ticks; char text[12]; uint8_t list[24]; }; } all = {.random = SEED + 1};
ISR(TIMER1_COMPA_vect) { all.ticks++; }
static int compare(const void *a, const void *b) { return *(const uint8_t *)a - *(const uint8_t *)b; }
__attribute__((noinline)) void step(void) {
#ifdef TIMER
    for (uint8_t before = all.ticks; (uint8_t)all.ticks == before;) {}
#endif
    all.random = all.random * 1664525 + 1013904223;
    all.mean += ((all.random >> 20) - all.mean) / 7;
    ultoa(all.random % 99991, all.text, 10);
    all.list[(all.random >> 9) % 24] = all.random >> 24;
    qsort(all.list, 24, 1, compare);
}
int main(void) {
#ifdef TIMER
    OCR1A = 29999; TIMSK1 = _BV(OCIE1A); TCCR1B = _BV(WGM12) | _BV(CS10); sei();
#endif
    for (;;) step();
}
";

#[test]
fn whole_programs_agree() {
    let folder = Folder::new();
    let output = |program: &str, arguments: &[&str]| {
        let run = Run::of(folder.command(program).args(arguments));
        assert_eq!(run.status, 0, "{run:?}");
        run.stdout
    };
    output("cc", &[folder.write("driver.c", DRIVER), "-I/usr/include/simavr", "-lsimavr", "-o", "driver"]);
    let seed = format!("-DSEED={}", setting("TICKPROOF_SEED", 1) as u32);
    // With a timer, the count may differ by a handler's entry and by the phase of the waiting loop.
    for (option, tolerance) in [("-Os", 0.0), ("-O0", 0.0), ("-DTIMER", 16.0)] {
        let source = folder.write("program.c", PROGRAM);
        output("avr-gcc", &["-mmcu=atmega328p", "-Os", option, &seed, "-gdwarf-2", source, "-o", "program.elf"]);
        let symbols = output("avr-nm", &["program.elf"]);
        let address = |name: &str| &symbols.lines().find(|line| line.ends_with(name)).unwrap()[..8];
        let theirs = output(folder.path("driver").to_str().unwrap(), &[ITERATIONS, address(" step"), address(" all")]);
        let mut theirs = theirs.lines().last().unwrap().split(' ');
        let cycles: f64 = theirs.next().unwrap().parse().unwrap();
        let same: String = theirs.enumerate().map(|(at, byte)| format!(" && all.bytes[{at}] == {byte}")).collect();
        let rest = format!("hazard = 'iteration == {ITERATIONS}{same}'\nhorizon = {ITERATIONS}\nfaults.kinds = []");
        folder.write("program.toml", format!("firmware = 'program.elf'\nclock = '1MHz'\nloop = 'step'\n{rest}"));
        let found = parse(&folder.line("reboot program.toml --json"));
        let ours = found["fault_free_hazard"]["seconds"].as_f64().unwrap_or_else(|| panic!("{option}: memory differs"));
        assert!(((ours * 1e6).round() - cycles).abs() <= tolerance, "{option}: {ours} s against {cycles} cycles");
    }
}
