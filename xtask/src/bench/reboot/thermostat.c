/* A control loop as they are usually written: it waits for a 1 ms tick, filters, and runs a PI controller. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <stdint.h>

int16_t goal = 500, temperature = 480, integral, history[8];
uint8_t position;
volatile uint8_t tick;

ISR(TIMER1_COMPA_vect) { tick = 1; }

__attribute__((noinline)) void step(void)
{
    int32_t sum = 0;
    history[position++ & 7] = temperature;
    for (uint8_t i = 0; i < 8; i++)
        sum += history[i];
    int16_t error = goal - sum / 8;
    integral = integral + error > 4000 ? 4000 : integral + error < 0 ? 0 : integral + error;
    int32_t power = 2L * error + integral / 16;
    PORTD = power < 0 ? 0 : power > 255 ? 255 : power;
    temperature += (PORTD - temperature / 4) / 8;
}

int main(void)
{
    OCR1A = 1999;
    TCCR1B = _BV(WGM12) | _BV(CS11);
    TIMSK1 = _BV(OCIE1A);
    sei();
    for (;;) {
        while (!tick) {}
        tick = 0;
        step();
    }
}
