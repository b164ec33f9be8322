/* A car follows a line. Every 10 ms it reads its distance from the line, and steers with a PID controller.
 * Two checks guard it: one on the estimate, and a second copy of the set point. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdint.h>

#define CENTRE 512    /* what the sensor reads on the line; 200 counts are a metre */
#define STRAIGHT 1500 /* the servo's pulse, in microseconds */

struct gains {
    float p, i, d;
} gains = {1.5f, 0.004f, 60.0f};

int16_t set_point = CENTRE;
int16_t set_point_copy = ~CENTRE;
float estimate;
float integral;
uint8_t alarm;
uint16_t steering;
volatile uint8_t tick;

ISR(TIMER2_COMPA_vect) { tick = 1; }

static int16_t read_sensor(void)
{
    ADCSRA |= _BV(ADSC);
    while (ADCSRA & _BV(ADSC)) {}
    return ADC;
}

static float limit(float value, float most) { return value > most ? most : value < -most ? -most : value; }

__attribute__((noinline)) void control(void)
{
    float before = estimate;
    estimate += 0.25f * (read_sensor() - set_point - estimate);
    integral = limit(integral + estimate, 20000.0f);
    float effort = gains.p * estimate + gains.i * integral + gains.d * (estimate - before);
    steering = STRAIGHT - (int16_t)limit(effort, 400.0f);
    OCR1A = 2 * steering;

    if (set_point != ~set_point_copy || !(estimate > -150.0f && estimate < 150.0f))
        alarm = 1;
    if (alarm)
        PORTD &= ~_BV(PD2); /* the motor is off, and the brake is on */
}

int main(void)
{
    DDRD = PORTD = _BV(PD2);
    ADCSRA = _BV(ADEN) | 7;
    /* The servo: a pulse every 20 ms. */
    DDRB = _BV(PB1);
    ICR1 = 39999;
    TCCR1A = _BV(COM1A1) | _BV(WGM11);
    TCCR1B = _BV(WGM13) | _BV(WGM12) | _BV(CS11);
    /* The tick. */
    OCR2A = 155;
    TCCR2A = _BV(WGM21);
    TCCR2B = 7;
    TIMSK2 = _BV(OCIE2A);
    sleep_enable();
    sei();
    for (;;) {
        while (!tick)
            sleep_cpu();
        tick = 0;
        control();
    }
}
