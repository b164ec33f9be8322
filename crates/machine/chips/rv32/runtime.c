/* What a C program needs on the bare core. Everything is weak, so a program may bring its own. */
#include <stdlib.h>
#include <string.h>

#define WEAK __attribute__((weak))
#define NONDET (*(volatile unsigned *)0x40000000)
#define ASSUME (*(volatile unsigned *)0x40000004)

int main();

WEAK void exit(int status)
{
    __asm__ volatile("mv a0, %0\n\tli a7, 93\n\tecall" : : "r"(status) : "a0", "a7");
    __builtin_unreachable();
}

WEAK void _start(void) { exit(main(0, 0)); }

WEAK void abort(void) { exit(134); }
WEAK void reach_error(void) { abort(); }
WEAK void __VERIFIER_error(void) { abort(); }
WEAK void __assert_fail(const char *text, const char *file, unsigned line, const char *function) { abort(); }

WEAK void __VERIFIER_assume(int condition) { ASSUME = condition; }
WEAK _Bool __VERIFIER_nondet_bool(void) { return NONDET & 1; }
WEAK char __VERIFIER_nondet_char(void) { return NONDET; }
WEAK unsigned char __VERIFIER_nondet_uchar(void) { return NONDET; }
WEAK short __VERIFIER_nondet_short(void) { return NONDET; }
WEAK unsigned short __VERIFIER_nondet_ushort(void) { return NONDET; }
WEAK int __VERIFIER_nondet_int(void) { return NONDET; }
WEAK unsigned __VERIFIER_nondet_uint(void) { return NONDET; }
WEAK long __VERIFIER_nondet_long(void) { return NONDET; }
WEAK unsigned long __VERIFIER_nondet_ulong(void) { return NONDET; }

WEAK void *memset(void *target, int value, size_t size)
{
    for (char *byte = target; size--;)
        *byte++ = value;
    return target;
}

WEAK void *memcpy(void *target, const void *source, size_t size)
{
    const char *from = source;
    for (char *byte = target; size--;)
        *byte++ = *from++;
    return target;
}
