/* Runs firmware on simavr for some iterations. With a hazard and some variables, it then tries each flip of one of
 * their bits, in a copy of the process, so that no trial repeats the warm-up.
 *
 * usage: ELF LOOP WARM_UP [HORIZON HAZARD LIMIT (ADDRESS BYTES)...]
 * The hazard is that the signed 16-bit variable at HAZARD exceeds LIMIT. */
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void stay_awake(avr_t *avr, avr_cycle_count_t cycles)
{
    (void)avr;
    (void)cycles;
}

static void iterate(avr_t *avr, avr_flashaddr_t loop)
{
    do {
        if (avr_run(avr) >= cpu_Done)
            _exit(1);
    } while (avr->pc != loop);
}

int main(int count, char **arguments)
{
    static elf_firmware_t firmware;
    long numbers[64];
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    if (count < 4 || count > 64 || avr_init(avr) || elf_read_firmware(arguments[1], &firmware))
        return 2;
    for (int i = 2; i < count; i++)
        numbers[i] = strtol(arguments[i], NULL, 16);
    avr_load_firmware(avr, &firmware);
    avr->frequency = 16000000;
    avr->sleep = stay_awake;
    for (long i = 0; i <= numbers[3]; i++)
        iterate(avr, numbers[2]);
    int trials = 0, hazards = 0, status;
    for (int variable = 7; variable + 1 < count; variable += 2) {
        for (int bit = 0; bit < 8 * numbers[variable + 1]; bit++, trials++) {
            if (fork() == 0) {
                uint8_t *watched = avr->data + (numbers[5] & 0xffff);
                avr->data[(numbers[variable] & 0xffff) + bit / 8] ^= 1 << bit % 8;
                for (long i = 0; i < numbers[4]; i++) {
                    iterate(avr, numbers[2]);
                    if ((int16_t)(watched[0] | watched[1] << 8) > numbers[6])
                        _exit(1);
                }
                _exit(0);
            }
            wait(&status);
            hazards += status != 0;
        }
    }
    printf("%d trials, %d hazards, %llu cycles\n", trials, hazards, (unsigned long long)avr->cycle);
    return 0;
}
