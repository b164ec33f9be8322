#pragma once
#include <stddef.h>

#define EOF (-1)

typedef struct __file FILE;
#define stdout ((FILE *)1)
#define stderr ((FILE *)2)

int fflush(FILE *file);
int fprintf(FILE *file, const char *format, ...);
int fputc(int letter, FILE *file);
int fputs(const char *text, FILE *file);
void perror(const char *text);
int printf(const char *format, ...);
int putchar(int letter);
int puts(const char *text);
