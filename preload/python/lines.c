#include "preload/python/lines.h"

#include "preload/python/interpreter.h"
#include "preload/sys/map.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/stacks.h"

#include <string.h>

enum { MOST_TEXT_BYTES = 1024, INDEX_BITS = 20, PAGE_BYTES = 4096, COMPACT = 0x20, ASCII = 0x40 };

static WIPED struct {
    struct map by_place;   /* the code's generation above the frame */
    struct map by_content; /* frames */
    struct map texts;      /* refs, by hash */
} lines;

bool lines_can_read(const void *address, size_t size, bool is_wary) {
    for (uintptr_t at = (uintptr_t)address; is_wary && at < (uintptr_t)address + size; at = (at | (PAGE_BYTES - 1)) + 1)
        if (!arena_is_readable(at))
            return false;
    return address && (uintptr_t)address % sizeof(void *) == 0;
}

/* Python keeps a byte of a file's name that it could not decode as a lone surrogate. */
static size_t encode(uint32_t letter, char *bytes) {
    if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
        *bytes = (char)letter;
        return 1;
    }
    size_t size = letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
    for (size_t i = size; i-- > 1; letter >>= 6)
        bytes[i] = (char)(0x80 | (letter & 0x3f));
    *bytes = (char)(0xf00 >> size | letter);
    return size;
}

static size_t read_text(const char *text, char bytes[MOST_TEXT_BYTES], bool is_wary) {
    const struct python_version *version = interpreter.version;
    uint32_t flags = lines_can_read(text, (size_t)version->text.ascii, is_wary)
                         ? PYTHON_FIELD(uint32_t, text, PYTHON_TEXT_FLAGS_AT)
                         : 0;
    if (!(flags & COMPACT))
        return 0;
    size_t width = MIN(flags >> 2 & 7, (uint32_t)sizeof(uint32_t));
    size_t count = MIN(PYTHON_FIELD(size_t, text, PYTHON_LENGTH_AT), (size_t)MOST_TEXT_BYTES);
    const char *letters = text + (flags & ASCII ? version->text.ascii : version->text.others);
    size_t size = 0;
    count = lines_can_read(letters, count * width, is_wary) ? count : 0;
    for (size_t i = 0; i < count && size + sizeof(uint32_t) <= MOST_TEXT_BYTES; i++) {
        uint32_t letter = 0;
        memcpy(&letter, letters + i * width, width);
        size += encode(letter, bytes + size);
    }
    return size;
}

static uint32_t keep_text(const char *text, bool is_wary) {
    static char bytes[MOST_TEXT_BYTES];
    size_t size = read_text(text, bytes, is_wary);
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * HASH_MULTIPLIER;
    uint32_t ref = (uint32_t)(uintptr_t)map_get(&lines.texts, hash | 1);
    const struct ledger_text *known = ref ? ledger_at(ref) : NULL;
    if (known && known->length == size && !memcmp(known->bytes, bytes, size))
        return ref;
    ref = ledger_add_text(bytes, size);
    map_put(&lines.texts, hash | 1, (void *)(uintptr_t)ref);
    return ref;
}

/* 3.10 has pairs of a length in bytes and a step of the line. */
static int64_t step_by_pairs(const uint8_t *at, const uint8_t *end, uint32_t index) {
    int64_t step = 0;
    for (uint64_t covered = 0; at + 1 < end && covered <= 2 * (uint64_t)index; at += 2) {
        covered += at[0];
        step += (int8_t)at[1] == INT8_MIN ? 0 : (int8_t)at[1];
    }
    return step;
}

static int64_t read_signed(const uint8_t *at, const uint8_t *end) {
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint64_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Later ones have entries whose first byte alone has the top bit set. It holds a form, and a length less one. */
static int64_t step_by_entries(const uint8_t *at, const uint8_t *end, uint32_t index) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_PLACE = 15 };
    int64_t step = 0;
    for (uint64_t covered = 0; at < end && covered <= index; at++) {
        unsigned form = *at >> 3 & 15;
        if (!(*at & 0x80))
            continue;
        covered += (*at & 7) + 1U;
        if (form > SAME_LINE && form != NO_PLACE)
            step += form < NO_COLUMNS ? form - SAME_LINE : read_signed(at + 1, end);
    }
    return step;
}

static uint64_t find_line(const char *code, uint32_t index, bool is_wary) {
    const struct python_version *version = interpreter.version;
    const char *table = PYTHON_FIELD(const char *, code, version->code.lines);
    size_t size = lines_can_read(table, PYTHON_BYTES_AT, is_wary) ? PYTHON_FIELD(uint32_t, table, PYTHON_LENGTH_AT) : 0;
    if (!size || !lines_can_read(table + PYTHON_BYTES_AT, size, is_wary))
        return 0;
    const uint8_t *start = (const uint8_t *)table + PYTHON_BYTES_AT;
    int64_t line = PYTHON_FIELD(int, code, version->code.first_line) +
                   (version->frame.index < 0 ? step_by_entries : step_by_pairs)(start, start + size, index);
    return line > 0 && line < 1 << LEDGER_LINE_BITS ? (uint64_t)line : 0;
}

static OUT_OF_LINE uint32_t find_frame(const char *code, uint32_t index, bool is_wary) {
    const struct python_version *version = interpreter.version;
    uint64_t name = keep_text(PYTHON_FIELD(const char *, code, version->code.name), is_wary);
    uint64_t file = keep_text(PYTHON_FIELD(const char *, code, version->code.file), is_wary);
    uint64_t content = (name << LEDGER_REF_BITS | file) << LEDGER_LINE_BITS | find_line(code, index, is_wary);
    uint32_t frame = name ? (uint32_t)(uintptr_t)map_get(&lines.by_content, content) : MARKER_UNKNOWN;
    if (frame || !name)
        return frame;
    SLOW_PATH_SCOPE();
    frame = stacks_add_frame(FRAME_PYTHON, content);
    map_put(&lines.by_content, content, (void *)(uintptr_t)frame);
    return frame;
}

/* Code objects are more than 16 bytes apart. */
uint32_t lines_frame(const char *code, uint32_t index, bool is_wary) {
    uint64_t key = (uintptr_t)code / 16 << INDEX_BITS | index;
    uint64_t generation = interpreter_generation(code);
    if (index >> INDEX_BITS)
        return find_frame(code, index, is_wary);
    uint64_t known = (uintptr_t)map_get(&lines.by_place, key);
    if (known && known >> 32 == generation)
        return (uint32_t)known;
    uint32_t frame = find_frame(code, index, is_wary);
    if (!is_wary)
        map_put(&lines.by_place, key, (void *)(generation << 32 | frame));
    return frame;
}
