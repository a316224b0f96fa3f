#include "preload/python/lines.h"

#include "preload/python/interpreter.h"
#include "preload/python/line_table.h"
#include "preload/sys/map.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/stacks.h"

#include <string.h>

enum { MOST_TEXT_BYTES = 1024, COMPACT = 0x20, ASCII = 0x40, PLACE_BITS = 13 };

static WIPED struct {
    struct map by_content; /* frames */
    struct map texts;      /* refs, by hash */
    struct place {
        const char *code;
        uint32_t index, generation, frame;
    } places[1 << PLACE_BITS]; /* a cache */
} lines;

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
    uint32_t flags = interpreter_can_read(text, (size_t)version->text.ascii, is_wary)
                         ? PYTHON_FIELD(uint32_t, text, PYTHON_TEXT_FLAGS_AT)
                         : 0;
    if (!(flags & COMPACT))
        return 0;
    size_t width = MIN(flags >> 2 & 7, (uint32_t)sizeof(uint32_t));
    size_t count = MIN(PYTHON_FIELD(size_t, text, PYTHON_LENGTH_AT), (size_t)MOST_TEXT_BYTES);
    const char *letters = text + (flags & ASCII ? version->text.ascii : version->text.others);
    size_t size = 0;
    count = interpreter_can_read(letters, count * width, is_wary) ? count : 0;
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

static OUT_OF_LINE uint32_t find_frame(const char *code, uint32_t index, bool is_wary) {
    const struct python_version *version = interpreter.version;
    uint64_t name = keep_text(PYTHON_FIELD(const char *, code, version->code.name), is_wary);
    uint64_t file = keep_text(PYTHON_FIELD(const char *, code, version->code.file), is_wary);
    uint32_t line = line_table_find(code, index, is_wary);
    uint64_t content = (name << LEDGER_REF_BITS | file) << LEDGER_LINE_BITS | (line >> LEDGER_LINE_BITS ? 0 : line);
    uint32_t frame = name ? (uint32_t)(uintptr_t)map_get(&lines.by_content, content) : MARKER_UNKNOWN;
    if (frame || !name)
        return frame;
    SLOW_PATH_SCOPE();
    frame = stacks_add_frame(FRAME_PYTHON, content);
    map_put(&lines.by_content, content, (void *)(uintptr_t)frame);
    return frame;
}

uint32_t lines_frame(const char *code, uint32_t index, bool is_wary) {
    struct place *place =
        &lines.places[((uintptr_t)code + ((uint64_t)index << 32)) * HASH_MULTIPLIER >> (64 - PLACE_BITS)];
    uint32_t generation = interpreter_generation(code);
    if (place->code == code && place->index == index && place->generation == generation)
        return place->frame;
    uint32_t frame = find_frame(code, index, is_wary);
    if (is_wary)
        return frame;
    STORE(place->code, NULL); /* a signal's handler may jump out of here */
    BARRIER();
    *place = (struct place){NULL, index, generation, frame};
    STORE(place->code, code);
    return frame;
}
