/* Compute-bound work for the simulators: WORK picks a checksum, a sort, or floating-point filters. */
#include <stdint.h>

uint8_t data[256];
uint32_t crc = 1;
float filters[16];

__attribute__((noinline)) void step(void)
{
#if WORK == 0
    for (uint16_t i = 0; i < sizeof data; i++) {
        crc ^= data[i];
        for (uint8_t bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        data[i] = crc;
    }
#elif WORK == 1
    for (uint8_t i = 0; i < 100; i++)
        data[i] = (crc = crc * 1664525 + 1013904223) >> 24;
    for (uint8_t i = 1; i < 100; i++) {
        uint8_t moved = data[i], j = i;
        for (; j && data[j - 1] > moved; j--)
            data[j] = data[j - 1];
        data[j] = moved;
    }
#else
    for (uint8_t round = 0; round < 4; round++) {
        float input = (uint8_t)((crc = crc * 1664525 + 1013904223) >> 24);
        for (uint8_t i = 0; i < 16; i++)
            input = filters[i] += (input - filters[i]) / (i + 2.5f);
    }
#endif
}

int main(void)
{
    for (;;)
        step();
}
