/* A lamp fades up over 300 steps, again and again. At each zero crossing of the mains, a handler sets the
 * firing delay from the level. The C looks right; the machine code is not. For the ATmega328P; -DFIXED repairs it. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <util/atomic.h>

#define FULL 300

volatile int level;

ISR(INT0_vect)
{
    OCR1A = FULL - level;
}

static void set_level(int value)
{
#ifdef FIXED
    ATOMIC_BLOCK(ATOMIC_FORCEON)
#endif
    level = value;
}

int main(void)
{
    EICRA = _BV(ISC01);
    EIMSK = _BV(INT0);
    sei();
    for (;;)
        set_level(level < FULL ? level + 1 : 0);
}
