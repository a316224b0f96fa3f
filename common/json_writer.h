/* Writes JSON to a descriptor without malloc, stdio or the locale. It places the commas itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json_writer {
    int fd;
    int error; /* the first failure, as a negated error number; later output is dropped */
    bool needs_comma;
    size_t length;
    char buffer[1 << 16];
};

void json_writer_init(struct json_writer *writer, int fd);

/* Writes what is left and returns `error`. */
int json_writer_finish(struct json_writer *writer);

/* In each of these, `key` is NULL inside an array. `bracket` is the character itself. */
void json_writer_open(struct json_writer *writer, const char *key, char bracket);
void json_writer_close(struct json_writer *writer, char bracket);
void json_writer_number(struct json_writer *writer, const char *key, int64_t number);
void json_writer_bool(struct json_writer *writer, const char *key, bool value);
void json_writer_string(struct json_writer *writer, const char *key, const char *string);

/* Bytes that are not UTF-8, and NULs, become U+FFFD. */
void json_writer_bytes(struct json_writer *writer, const char *key, const char *bytes, size_t length);

/* An array of numbers, inside an array. */
void json_writer_row(struct json_writer *writer, const int64_t *numbers, size_t count);
#define JSON_WRITER_ROW(writer, ...)                                                                                   \
    json_writer_row(writer, (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
