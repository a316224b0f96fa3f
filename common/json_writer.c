#include "common/json_writer.h"

#include "common/files.h"
#include "common/text.h"

#include <string.h>

enum { NUMBER_BYTES = 24 }; /* with its sign and punctuation */

void json_writer_init(struct json_writer *writer, int fd, struct json_sink *sink) {
    writer->sink = sink;
    writer->fd = fd;
    writer->error = 0;
    writer->needs_comma = false;
    writer->length = 0;
}

static char *reserve(struct json_writer *writer, size_t bytes) {
    if (writer->length + bytes > sizeof(writer->buffer)) {
        writer->error = writer->error ?: files_write_all(writer->fd, writer->buffer, writer->length);
        writer->length = 0;
    }
    return writer->buffer + writer->length;
}

static void put(struct json_writer *writer, const char *bytes, size_t length) {
    memcpy(reserve(writer, length), bytes, length);
    writer->length += length;
}

int json_writer_finish(struct json_writer *writer) {
    if (writer->sink)
        return 0;
    put(writer, "\n", 1);
    reserve(writer, sizeof(writer->buffer));
    return writer->error;
}

static void begin_value(struct json_writer *writer, const char *key) {
    if (writer->needs_comma)
        put(writer, ",", 1);
    writer->needs_comma = true;
    if (key) {
        put(writer, "\"", 1);
        put(writer, key, strlen(key));
        put(writer, "\":", 2);
    }
}

void json_writer_open(struct json_writer *writer, const char *key, char bracket) {
    if (writer->sink)
        return writer->sink->open(writer->sink, key, bracket);
    begin_value(writer, key);
    put(writer, &bracket, 1);
    writer->needs_comma = false;
}

void json_writer_close(struct json_writer *writer, char bracket) {
    if (writer->sink)
        return writer->sink->close(writer->sink);
    put(writer, &bracket, 1);
    writer->needs_comma = true;
}

/* The eight digits of a number below 10^8, the first in the lowest byte, by halving all fields of one word at once. */
static uint64_t eight_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007fULL;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000fULL;
    return tens | (twos - tens * 10) << 8;
}

/* A large profile is mostly numbers of varying length, so this has no branch for each digit. It may write past the end.
 */
static inline char *format_digits(char *out, uint64_t number, bool padded) {
    uint64_t digits = eight_digits(number);
    unsigned skipped = padded ? 0 : (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    uint64_t characters = (digits | 0x3030303030303030ULL) >> skipped * 8;
    memcpy(out, &characters, sizeof(characters));
    return out + sizeof(characters) - skipped;
}

static char *format_number(char *out, int64_t number) {
    const uint64_t unit = 100000000;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *out = '-';
    out += number < 0;
    if (rest < unit)
        return format_digits(out, rest, false);
    if (rest >= unit * unit)
        out = format_digits(out, rest / unit / unit, false);
    out = format_digits(out, rest / unit % unit, rest >= unit * unit);
    return format_digits(out, rest % unit, true);
}

void json_writer_number(struct json_writer *writer, const char *key, int64_t number) {
    if (writer->sink)
        return writer->sink->number(writer->sink, key, number);
    begin_value(writer, key);
    writer->length = (size_t)(format_number(reserve(writer, NUMBER_BYTES), number) - writer->buffer);
}

void json_writer_row(struct json_writer *writer, const int64_t *numbers, size_t count) {
    if (writer->sink) {
        json_writer_open(writer, NULL, '[');
        for (size_t i = 0; i < count; i++)
            json_writer_number(writer, NULL, numbers[i]);
        return json_writer_close(writer, ']');
    }
    begin_value(writer, NULL);
    char *out = reserve(writer, count * NUMBER_BYTES);
    for (size_t i = 0; i < count; i++) {
        *out++ = i ? ',' : '[';
        out = format_number(out, numbers[i]);
    }
    *out++ = ']';
    writer->length = (size_t)(out - writer->buffer);
}

void json_writer_bool(struct json_writer *writer, const char *key, bool value) {
    if (writer->sink)
        return writer->sink->boolean(writer->sink, key, value);
    begin_value(writer, key);
    put(writer, value ? "true" : "false", value ? 4 : 5);
}

/* The length of the well-formed character here, or 0. Overlong forms and surrogates are not well-formed. */
static size_t character_length(const unsigned char *bytes, size_t available) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    return code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

void json_writer_bytes(struct json_writer *writer, const char *key, const char *bytes, size_t length) {
    if (writer->sink)
        return writer->sink->bytes(writer->sink, key, bytes, length);
    begin_value(writer, key);
    put(writer, "\"", 1);
    for (const char *end = bytes + length; bytes < end;) {
        size_t step = character_length((const unsigned char *)bytes, (size_t)(end - bytes));
        if (step == 0) {
            put(writer, "\\ufffd", 6);
        } else if ((unsigned char)*bytes < ' ' || *bytes == '"' || *bytes == '\\') {
            char buffer[8];
            struct text escape = TEXT_OVER(buffer);
            text_add(&escape, "\\u00");
            text_add_hex(&escape, bytes, 1);
            put(writer, buffer, escape.length);
        } else {
            put(writer, bytes, step);
        }
        bytes += step ?: 1;
    }
    put(writer, "\"", 1);
}

void json_writer_string(struct json_writer *writer, const char *key, const char *string) {
    json_writer_bytes(writer, key, string, strlen(string));
}
