#pragma once
#include <stddef.h>

int memcmp(const void *left, const void *right, size_t size);
void *memcpy(void *target, const void *source, size_t size);
void *memmove(void *target, const void *source, size_t size);
void *memset(void *target, int value, size_t size);
char *strcat(char *target, const char *source);
char *strchr(const char *text, int letter);
int strcmp(const char *left, const char *right);
char *strcpy(char *target, const char *source);
char *strdup(const char *text);
size_t strlen(const char *text);
char *strncat(char *target, const char *source, size_t most);
int strncmp(const char *left, const char *right, size_t most);
char *strncpy(char *target, const char *source, size_t size);
char *strrchr(const char *text, int letter);
char *strstr(const char *text, const char *part);
