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
WEAK size_t __VERIFIER_nondet_size_t(void) { return NONDET; }
WEAK void *__VERIFIER_nondet_pointer(void) { return (void *)NONDET; }
WEAK long long __VERIFIER_nondet_longlong(void) { return (long long)NONDET << 32 | NONDET; }
WEAK unsigned long long __VERIFIER_nondet_ulonglong(void) { return __VERIFIER_nondet_longlong(); }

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

WEAK void *memmove(void *target, const void *source, size_t size)
{
    if (target <= source)
        return memcpy(target, source, size);
    while (size--)
        ((char *)target)[size] = ((const char *)source)[size];
    return target;
}

WEAK int memcmp(const void *left, const void *right, size_t size)
{
    for (const unsigned char *a = left, *b = right; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

WEAK size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

WEAK int strncmp(const char *left, const char *right, size_t most)
{
    for (; most--; left++, right++)
        if (*left != *right || !*left)
            return (unsigned char)*left - (unsigned char)*right;
    return 0;
}

WEAK char *strncpy(char *target, const char *source, size_t size)
{
    for (char *letter = target; size--; letter++)
        source += (*letter = *source) != 0;
    return target;
}

WEAK char *strncat(char *target, const char *source, size_t most)
{
    char *end = target + strlen(target);
    while (most-- && *source)
        *end++ = *source++;
    *end = 0;
    return target;
}

WEAK char *strchr(const char *text, int letter)
{
    for (; *text != (char)letter; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

WEAK char *strrchr(const char *text, int letter)
{
    for (size_t at = strlen(text) + 1; at--;)
        if (text[at] == (char)letter)
            return (char *)text + at;
    return NULL;
}

WEAK char *strstr(const char *text, const char *part)
{
    for (size_t length = strlen(part); strncmp(text, part, length); text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

WEAK int strcmp(const char *left, const char *right) { return strncmp(left, right, -1); }
WEAK char *strcpy(char *target, const char *source) { return memcpy(target, source, strlen(source) + 1); }
WEAK char *strcat(char *target, const char *source) { return strncat(target, source, -1); }
WEAK char *strdup(const char *text) { return strcpy(malloc(strlen(text) + 1), text); }

WEAK int abs(int number) { return number < 0 ? -number : number; }
WEAK int rand(void) { return NONDET & RAND_MAX; }
WEAK void srand(unsigned seed) {}

/* Output does nothing, and returns 0. */
#define SILENT(name) WEAK int name(void) { return 0; }
SILENT(fflush) SILENT(fprintf) SILENT(fputc) SILENT(fputs) SILENT(perror) SILENT(printf) SILENT(putchar) SILENT(puts)

/* A run that stops in one of these is described by the rest of its name. */
#define FAULT(name) WEAK void name(void) { __asm__ volatile("ebreak"); }
FAULT(__tickproof_the_program_divides_by_zero)
FAULT(__tickproof_an_index_is_outside_its_array)
FAULT(__tickproof_the_program_frees_what_is_not_a_live_block)
FAULT(__tickproof_the_program_calls_a_function_that_this_product_lacks)
WEAK void __tickproof_the_heap_is_exhausted(void) { __asm__ volatile("li a7, 0\n\tecall"); }

WEAK void __ubsan_handle_divrem_overflow_minimal_abort(void) { __tickproof_the_program_divides_by_zero(); }
WEAK void __ubsan_handle_out_of_bounds_minimal_abort(void) { __tickproof_an_index_is_outside_its_array(); }

/* rv32.chip says what a pointer into the heap is. No block is used twice, so a stale pointer stays invalid. */
#define HEAP_USED (*(volatile unsigned *)0x40000008)
#define HEAP_SIZE 0x8000
#define POINTER(start) ((void *)(0x80010000 | (start) << 15))
#define START(pointer) (((unsigned)(pointer) >> 18 & 0xfff) * 8)
#define LIMIT(start) (*(unsigned *)(0x30000000 + (start)))

WEAK void *malloc(size_t size)
{
    unsigned start = HEAP_USED;
    if (size >= HEAP_SIZE || start + 8 + size > HEAP_SIZE)
        __tickproof_the_heap_is_exhausted();
    HEAP_USED = start + 8 + ((size + 7) & ~7);
    LIMIT(start) = size + 1;
    return POINTER(start);
}

static size_t size_of(void *block)
{
    if (block != POINTER(START(block)) || START(block) >= HEAP_USED || LIMIT(START(block)) == 0)
        __tickproof_the_program_frees_what_is_not_a_live_block();
    return LIMIT(START(block)) - 1;
}

WEAK void free(void *block)
{
    /* Wiped, so that runs do not differ in what they have freed. */
    if (block)
        for (unsigned end = (size_of(block) + 11) & ~3; end;)
            LIMIT(START(block) + (end -= 4)) = 0;
}

WEAK void *calloc(size_t count, size_t size)
{
    size = count && size > HEAP_SIZE / count ? HEAP_SIZE : count * size;
    return memset(malloc(size), 0, size);
}

WEAK void *realloc(void *block, size_t size)
{
    size_t old = block ? size_of(block) : 0;
    void *moved = memcpy(malloc(size), block, old < size ? old : size);
    free(block);
    return moved;
}
