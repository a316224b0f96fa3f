#include "common/text.h"

#include <string.h>

struct text text_over(char *buffer, size_t capacity) {
    buffer[0] = '\0';
    return (struct text){.bytes = buffer, .capacity = capacity};
}

void text_add_bytes(struct text *text, const char *bytes, size_t length) {
    size_t room = text->capacity - text->length - 1;
    if (length > room) {
        length = room;
        text->cut = true;
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_add_number(struct text *text, uint64_t number) {
    char digits[20];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    text_add_bytes(text, digits + first, sizeof(digits) - first);
}

void text_add_hex(struct text *text, const void *bytes, size_t length) {
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *byte = bytes; length > 0; byte++, length--)
        text_add_bytes(text, (char[]){digits[*byte >> 4], digits[*byte & 15]}, 2);
}

uint64_t text_read_number(const char **cursor, unsigned base) {
    for (uint64_t number = 0;; ++*cursor) {
        char digit = **cursor;
        if (digit >= '0' && digit <= '9')
            number = number * base + (unsigned)(digit - '0');
        else if (base == 16 && digit >= 'a' && digit <= 'f')
            number = number * base + (unsigned)(digit - 'a' + 10);
        else
            return number;
    }
}

bool text_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(string + length - suffix_length, suffix);
}
