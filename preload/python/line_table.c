#include "preload/python/line_table.h"

#include "preload/python/interpreter.h"

enum { STRIDE = 512 /* instructions between marks */, MARK_BITS = 12, BLOCK_BYTES = 128 };
enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 }; /* forms of an entry */
enum { DIGIT_BITS = 6, MORE_DIGITS = 1 << DIGIT_BITS, QUICK_DIGITS = 4 };

struct table {
    const uint8_t *bytes;
    uint32_t size;
    bool has_pairs;
};

/* What the entries before `offset` add up to. */
struct cursor {
    uint32_t offset, instructions;
    uint32_t lines; /* modulo 2^32, since a step may go back */
};

/* A cache. Mark n lies before instruction n * STRIDE. A search that finds its mark gone takes an earlier one. */
static WIPED struct mark {
    const char *code;
    uint32_t generation, table_bytes, number;
    bool is_wary; /* its object may have been dead, so only another wary search takes it */
    struct cursor cursor;
} marks[1 << MARK_BITS];

INLINE uint32_t read_signed(const uint8_t *at, const uint8_t *end) {
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += DIGIT_BITS) {
        value |= (uint32_t)(*at % MORE_DIGITS) << shift;
        if (!(*at++ & MORE_DIGITS))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Passes the entries that start before `end`, up to that of the instruction.
 *
 * 3.10 has pairs of a length in bytes and a step of the line. Later ones have entries whose first byte alone has the
 * top bit set. It holds a form, and a length less one. */
static struct cursor pass_entries(const struct table *table, struct cursor cursor, uint32_t end, uint32_t index) {
    for (; cursor.offset + table->has_pairs < end && cursor.instructions <= index;
         cursor.offset += 1U + table->has_pairs) {
        const uint8_t *at = table->bytes + cursor.offset;
        unsigned form = *at >> 3 & 15;
        if (table->has_pairs) {
            cursor.instructions += at[0] / 2U;
            cursor.lines += (int8_t)at[1] == INT8_MIN ? 0 : (uint32_t)(int8_t)at[1];
        } else if (*at & 0x80) {
            cursor.instructions += (*at & 7) + 1U;
            if (form > SAME_LINE && form <= LONG_FORM)
                cursor.lines += form < NO_COLUMNS ? form - SAME_LINE : read_signed(at + 1, table->bytes + table->size);
        }
    }
    return cursor;
}

typedef int8_t byte_vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef int16_t sum_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

INLINE bool has_any(byte_vector bytes) {
    return ((word_vector)bytes)[0] | ((word_vector)bytes)[1];
}

INLINE sum_vector add_pairs(byte_vector bytes) {
    return ((sum_vector)bytes >> 8) + ((sum_vector)bytes * 256 >> 8);
}

INLINE uint32_t add_lanes(sum_vector sums) {
    return (uint32_t)(sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]);
}

/* The same for a whole block, 16 bytes at a time, so that a first search through megabytes is no pause. It reads
 * QUICK_DIGITS bytes past the block. A comparison gives -1 in each lane where it holds. */
static struct cursor pass_block(const struct table *table, struct cursor cursor) {
    uint32_t end = cursor.offset + BLOCK_BYTES;
    if (table->has_pairs)
        return pass_entries(table, cursor, end, UINT32_MAX);
    byte_vector instructions = {0};
    byte_vector short_steps = {0};
    sum_vector digits[QUICK_DIGITS] = {0};
    for (const uint8_t *at = table->bytes + cursor.offset; at < table->bytes + end; at += sizeof(byte_vector)) {
        byte_vector head = *(const byte_vector *)at;
        byte_vector form = head & (head < 0) & 15 << 3;
        byte_vector more = (form == NO_COLUMNS << 3) | (form == LONG_FORM << 3);
        byte_vector sign = (*(const byte_vector *)(at + 1) & 1) == 1;
        instructions += (head < 0) & ((head & 7) + 1);
        short_steps += ((form == (SAME_LINE + 1) << 3) & 1) | ((form == (SAME_LINE + 2) << 3) & 2);
#pragma GCC unroll 4
        for (unsigned i = 0; i < QUICK_DIGITS; i++) {
            if (!has_any(more))
                break;
            byte_vector byte = *(const byte_vector *)(at + 1 + i);
            byte_vector digit = more & byte & (int8_t)(i ? MORE_DIGITS - 1 : MORE_DIGITS - 2);
            digits[i] += add_pairs((digit ^ sign) - sign);
            more &= byte > MORE_DIGITS - 1;
        }
        if (has_any(more))
            return pass_entries(table, cursor, end, UINT32_MAX);
    }
    /* A number's lowest bit is its sign, so the digits add up to twice the steps. */
    cursor.lines += add_lanes(add_pairs(short_steps) + (digits[0] >> 1));
#pragma GCC unroll 4
    for (unsigned i = 1; i < QUICK_DIGITS; i++)
        cursor.lines += add_lanes(digits[i]) << (i * DIGIT_BITS - 1);
    return (struct cursor){end, cursor.instructions + add_lanes(add_pairs(instructions)), cursor.lines};
}

static struct mark *slot_of(const struct mark *key) {
    uint64_t hash = ((uintptr_t)key->code + key->number) * HASH_MULTIPLIER;
    return &marks[(hash ^ hash >> 32) * HASH_MULTIPLIER >> (64 - MARK_BITS)];
}

/* Moves back to the nearest mark, or to the table's start. */
static void find_mark(struct mark *place) {
    for (; place->number; place->number--) {
        const struct mark *mark = slot_of(place);
        if (mark->code == place->code && mark->number == place->number && mark->generation == place->generation &&
            mark->table_bytes == place->table_bytes && mark->is_wary <= place->is_wary) {
            place->cursor = mark->cursor;
            return;
        }
    }
}

static void leave_mark(struct mark place) {
    struct mark *mark = slot_of(&place);
    const char *code = place.code;
    STORE(mark->code, place.code = NULL); /* a signal's handler may jump out of here */
    BARRIER();
    *mark = place;
    STORE(mark->code, code);
}

uint32_t line_table_find(const char *code, uint32_t index, bool is_wary) {
    const struct python_version *version = interpreter.version;
    const char *object = PYTHON_FIELD(const char *, code, version->code.lines);
    uint32_t size =
        interpreter_can_read(object, PYTHON_BYTES_AT, is_wary) ? PYTHON_FIELD(uint32_t, object, PYTHON_LENGTH_AT) : 0;
    if (!size || !interpreter_can_read(object + PYTHON_BYTES_AT, size, is_wary))
        return 0;
    struct table table = {(const uint8_t *)object + PYTHON_BYTES_AT, size, version->frame.has_index};
    struct mark place = {code, interpreter_generation(code), size, index / STRIDE, is_wary, {0}};
    find_mark(&place);
    while (size - place.cursor.offset >= BLOCK_BYTES + QUICK_DIGITS) {
        struct cursor next = pass_block(&table, place.cursor);
        while (place.number < MIN(next.instructions, index) / STRIDE) {
            place.number++;
            leave_mark(place);
        }
        if (next.instructions > index)
            break;
        place.cursor = next;
    }
    return PYTHON_FIELD(uint32_t, code, version->code.first_line) +
           pass_entries(&table, place.cursor, size, index).lines;
}
