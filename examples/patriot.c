/* A clock like the one that failed at Dhahran in 1991. It counts tenths of a second, and turns them into seconds
 * with a tenth that was chopped to fit a 24-bit register. Nothing corrupts it: it is wrong by 0.000000095 s a tick. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdint.h>

#define FRACTION_BITS 23
#define TENTH ((1UL << FRACTION_BITS) / 10)

uint32_t seconds;
uint32_t fraction;

EMPTY_INTERRUPT(TIMER1_COMPA_vect);

__attribute__((noinline)) void track(void)
{
    fraction += TENTH;
    if (fraction >= 1UL << FRACTION_BITS) {
        fraction -= 1UL << FRACTION_BITS;
        seconds++;
    }
}

int main(void)
{
    OCR1A = 24999; /* 16 MHz / 64 / 25000 = 10 Hz */
    TCCR1B = _BV(WGM12) | _BV(CS11) | _BV(CS10);
    TIMSK1 = _BV(OCIE1A);
    sleep_enable();
    sei();
    for (;;) {
        track();
        sleep_cpu();
    }
}
