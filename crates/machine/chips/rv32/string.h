#pragma once
#include <stddef.h>

void *memcpy(void *target, const void *source, size_t size);
void *memset(void *target, int value, size_t size);
