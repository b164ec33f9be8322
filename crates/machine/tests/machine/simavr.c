/* Runs cases on simavr. Reads the flash image's size and bytes, then for each case: PC, a number of steps, SREG, SP,
 * the registers and RAM. Writes PC, the cycles taken, SREG, SP, the registers and RAM. Numbers have 32 bits. */
#include <sim_avr.h>
#include <sim_core.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    avr_t *avr = avr_make_mcu_by_name(arguments[1]);
    FILE *in = fopen(arguments[2], "rb"), *out = fopen(arguments[3], "wb");
    uint32_t size, header[4];
    if (count != 4 || avr_init(avr) || !fread(&size, 4, 1, in) || !fread(avr->flash, size, 1, in))
        return 1;
    uint8_t *ram = avr->data + avr->ioend + 1;
    size = avr->ramend - avr->ioend;
    while (fread(header, sizeof header, 1, in) && fread(avr->data, 32, 1, in) && fread(ram, size, 1, in)) {
        avr->pc = header[0];
        avr->cycle = 0;
        avr->data[0x3e] = 0; /* GPIOR0 */
        avr->data[0x5b] = 0; /* RAMPZ */
        for (int bit = 0; bit < 8; bit++)
            avr->sreg[bit] = header[2] >> bit & 1;
        _avr_sp_set(avr, header[3]);
        while (header[1]--) {
            avr->state = cpu_Running;
            avr->run_cycle_count = 0;
            avr->pc = avr_run_one(avr) & avr->flashend;
        }
        uint32_t result[4] = {avr->pc, avr->cycle, 0, _avr_sp_get(avr)};
        for (int bit = 0; bit < 8; bit++)
            result[2] |= !!avr->sreg[bit] << bit;
        fwrite(result, sizeof result, 1, out);
        fwrite(avr->data, 32, 1, out);
        fwrite(ram, size, 1, out);
    }
    return fclose(out);
}
