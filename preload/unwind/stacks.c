/* A stack's children form a binary trie, steered by the bits of each frame's hash. It only ever gains leaves, so
 * adding is one compare-and-swap, nothing is resized, and the rows of a new path lie side by side. */
#include "preload/unwind/stacks.h"

#include "preload/sys/clock.h"
#include "preload/sys/slow_path.h"

enum { RESERVED_FOR_LEAVES = 4096 };

WIPED_LARGE struct ledger_stacks *stacks_records[MAX_STACKS / LEDGER_STACKS_PER_RECORD];

static WIPED struct {
    uint32_t record_count;
    struct ledger_frames *frames; /* the record being filled */
} stacks;

/* The first frame of a record makes it, so only there does `stacks.frames` change. */
static OUT_OF_LINE bool add_first_frame(uint32_t id, struct ledger_frame frame, bool *is_full) {
    SLOW_PATH_SCOPE();
    if (ledger.header->frame_count != id)
        return false;
    uint32_t ref = id < MAX_FRAMES || frame.module == FRAME_LABEL ? LEDGER_ADD(RECORD_FRAMES, struct ledger_frames) : 0;
    *is_full = !ref;
    if (!ref)
        return false;
    stacks.frames = ledger_at(ref);
    stacks.frames->frames[0] = frame;
    STORE(ledger.header->frame_count, id + 1);
    return true;
}

uint32_t stacks_add_frame(uint32_t module, uint64_t offset) {
    const struct ledger_frame frame = {offset, module == FRAME_JIT ? clock_now_ns() : 0, module};
    for (bool is_full = false; !is_full;) {
        uint32_t id = LOAD(ledger.header->frame_count);
        struct ledger_frames *record = LOAD(stacks.frames);
        if (id % LEDGER_FRAMES_PER_RECORD == 0) {
            if (add_first_frame(id, frame, &is_full))
                return id;
        } else if (SWAP_IF(ledger.header->frame_count, id, id + 1)) {
            record->frames[id % LEDGER_FRAMES_PER_RECORD] = frame;
            return id;
        }
    }
    return MARKER_UNKNOWN;
}

/* Blocks are added in order, since a stack's id is its place among them. */
static OUT_OF_LINE bool add_record_for(uint32_t id) {
    SLOW_PATH_SCOPE();
    while (stacks.record_count <= id / LEDGER_STACKS_PER_RECORD) {
        uint32_t ref = LEDGER_ADD(RECORD_STACKS, struct ledger_stacks);
        if (!ref)
            return false;
        STORE(stacks_records[stacks.record_count++], ledger_at(ref));
    }
    return true;
}

static uint32_t add_stack(uint32_t parent, uint32_t frame, uint32_t limit) {
    uint32_t id = PEEK(ledger.header->stack_count);
    do {
        if (id >= limit || (!LOAD(stacks_records[id / LEDGER_STACKS_PER_RECORD]) && !add_record_for(id)))
            return 0;
    } while (!SWAP_IF(ledger.header->stack_count, id, id + 1));
    *stacks_at(id) = (struct ledger_stack){.parent = parent, .frame = frame};
    return id;
}

INLINE uint32_t find_or_add(uint32_t parent, uint32_t frame, uint32_t limit) {
    uint32_t *link = &stacks_at(parent)->child;
    uint32_t added = 0;
    for (uint64_t path = frame * HASH_MULTIPLIER;; path <<= 1) {
        uint32_t id = LOAD(*link);
        if (!id) {
            added = added ?: add_stack(parent, frame, limit);
            if (!added)
                return MARKER_TOO_MANY;
            if (SWAP_IF(*link, id, added))
                return added;
        }
        struct ledger_stack *stack = stacks_at(id);
        if (stack->frame == frame)
            return id;
        link = &stack->sibling[path >> 63];
    }
}

uint32_t stacks_child(uint32_t parent, uint32_t frame) {
    if (parent == MARKER_TOO_MANY || frame == MARKER_UNKNOWN)
        return MARKER_TOO_MANY;
    return find_or_add(parent, frame, MAX_STACKS - RESERVED_FOR_LEAVES);
}

uint32_t stacks_leaf(uint32_t parent, uint32_t label) {
    uint32_t id = stacks_child(parent, label);
    return id == MARKER_TOO_MANY ? find_or_add(MARKER_TOO_MANY, label, MAX_STACKS) : id;
}

bool stacks_init(void) {
    static const char *const names[] = {SCHEMA_MARKERS(SCHEMA_NAME)};
    for (uint32_t marker = 0; marker < MARKERS; marker++)
        add_stack(MARKER_UNKNOWN, stacks_add_frame(FRAME_LABEL, ledger_add_string(names[marker])), MAX_STACKS);
    return ledger.header->stack_count == MARKERS && ledger.header->frame_count == MARKERS;
}
