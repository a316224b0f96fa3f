/* Writes JSON to a descriptor, or hands its values to a sink, without malloc, stdio or the locale. It places the commas
 * itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each is as the function below of its name. */
struct json_sink {
    void (*open)(struct json_sink *sink, const char *key, char bracket);
    void (*close)(struct json_sink *sink);
    void (*number)(struct json_sink *sink, const char *key, int64_t number);
    void (*boolean)(struct json_sink *sink, const char *key, bool value);
    void (*bytes)(struct json_sink *sink, const char *key, const char *bytes, size_t length);
};

struct json_writer {
    struct json_sink *sink; /* or NULL, for text */
    int fd;
    int error; /* the first failure, as a negated error number; later output is dropped */
    bool needs_comma;
    size_t length;
    char buffer[1 << 16];
};

void json_writer_init(struct json_writer *writer, int fd, struct json_sink *sink);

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
