/* Builds a string in the caller's buffer, without stdio. A hook or a signal handler may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *bytes; /* always ends in a NUL */
    size_t capacity, length;
    bool cut; /* something did not fit */
};

struct text text_over(char *buffer, size_t capacity);
#define TEXT_OVER(array) text_over(array, sizeof(array))

void text_add_bytes(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_add_number(struct text *text, uint64_t number);
void text_add_hex(struct text *text, const void *bytes, size_t length);

/* Reads digits in base 10 or 16 and moves the cursor past them. */
uint64_t text_read_number(const char **cursor, unsigned base);

bool text_ends_with(const char *string, const char *suffix);
