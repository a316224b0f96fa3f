#include "preload/python/frames.h"

#include "preload/python/lines.h"
#include "preload/sys/map.h"
#include "preload/unwind/stacks.h"

enum {
    MOST_DEPTH = 4096,
    CODE_TAGS = 3,
    INSTRUCTION_BYTES = 2,
    FRAME_BYTES = 104,
    MOST_PATHS = 1 << 20 /* stands for all others */
};

struct raw_frame {
    const char *code; /* NULL for a frame that only marks a call of the evaluator */
    uint32_t index;
    uintptr_t anchor; /* an address in that call's native frame, or 0 if an outer frame has it */
};

struct kept {
    const char *code;
    uint32_t index;
    uint32_t path; /* numbers the frames up to this one */
};

struct python_frames {
    bool is_busy, is_cut;
    uint32_t depth, count, generation;
    struct raw_frame *raw_frames; /* innermost first */
    struct kept *kept;            /* outermost first */
    struct walk_insert *inserts;  /* the same */
    struct walker walker;
    struct map merged; /* by native stack and path */
};

static WIPED struct {
    struct map by_caller;
    uint32_t count;
} paths;

static uint32_t find_path(uint32_t caller, uint32_t frame) {
    uint64_t key = (uint64_t)(caller + 1) << 32 | frame;
    uint32_t path = (uint32_t)(uintptr_t)map_get(&paths.by_caller, key);
    if (!path && paths.count + 1 < MOST_PATHS)
        map_put(&paths.by_caller, key, (void *)(uintptr_t)(path = ++paths.count));
    return path ?: MOST_PATHS;
}

static struct python_frames *create(void) {
    uint32_t depth = (uint32_t)MIN(ledger.header->settings.depth, (uint64_t)MOST_DEPTH);
    struct python_frames *own =
        arena_allocate(sizeof(*own) + depth * (sizeof(*own->raw_frames) + sizeof(*own->kept) + sizeof(*own->inserts)));
    if (!own || !walk_init(&own->walker, (uint32_t)ledger.header->settings.depth))
        return NULL;
    own->depth = depth;
    own->raw_frames = (void *)(own + 1);
    own->kept = (void *)(own->raw_frames + depth);
    own->inserts = (void *)(own->kept + depth);
    return own;
}

INLINE const char *follow(const char *object, int offset, bool is_wary) {
    bool can_read = object && offset >= 0 && (!is_wary || lines_can_read(object + offset, sizeof(void *), true));
    return can_read ? PYTHON_FIELD(const char *, object, offset) : NULL;
}

/* False for a frame that has not begun to run. */
INLINE bool read_place(const struct python_version *version, const char *frame, struct raw_frame *raw, bool is_wary) {
    const char *code = (const char *)(PYTHON_FIELD(uintptr_t, frame, version->frame.code) & ~(uintptr_t)CODE_TAGS);
    if (!code || (is_wary && !lines_can_read(code, (size_t)version->code.bytes, true)) ||
        PYTHON_FIELD(const void *, code, PYTHON_TYPE_AT) != interpreter.code_type)
        return false;
    raw->code = code;
    if (version->frame.index >= 0) {
        raw->index = (uint32_t)MAX(PYTHON_FIELD(int, frame, version->frame.index), 0);
        return true;
    }
    intptr_t index =
        (PYTHON_FIELD(intptr_t, frame, version->frame.instruction) - (intptr_t)code - version->code.bytes) /
        INSTRUCTION_BYTES;
    raw->index = (uint32_t)index;
    return index >= PYTHON_FIELD(int, code, version->code.first_traceable) &&
           index < PYTHON_FIELD(intptr_t, code, PYTHON_LENGTH_AT);
}

/* For a stack that is cut. */
static OUT_OF_LINE uintptr_t find_anchor(const char *frame, bool is_wary) {
    for (uint32_t seen = 0; frame && seen < MOST_DEPTH && lines_can_read(frame, FRAME_BYTES, is_wary); seen++) {
        if (frame[interpreter.version->frame.owner] >= PYTHON_OWNED_BY_C)
            return (uintptr_t)frame;
        frame = PYTHON_FIELD(const char *, frame, interpreter.version->frame.previous);
    }
    return 0;
}

/* Before 3.12 each call of the evaluator has a record of its own. Since then, it has a frame. */
INLINE uint32_t read_raw_frames(struct python_frames *own, const char *state, bool is_wary) {
    const struct python_version *version = interpreter.version;
    const char *c_frame = follow(state, version->state.c_frame, false);
    const char *frame = follow(state, version->state.frame, false) ?: follow(c_frame, version->c_frame.frame, is_wary);
    uint32_t count = 0;
    for (uint32_t seen = 0;
         frame && count < own->depth && seen < 2 * MOST_DEPTH && (!is_wary || lines_can_read(frame, FRAME_BYTES, true));
         seen++) {
        struct raw_frame *raw = &own->raw_frames[count];
        const char *outer = follow(c_frame, version->c_frame.previous, is_wary);
        /* The thread's first record is not on the stack. A generator's `throw` adds frames that have none. */
        *raw = (struct raw_frame){.anchor = outer ? (uintptr_t)c_frame : 0};
        if (version->frame.owner >= 0 && frame[version->frame.owner] >= PYTHON_OWNED_BY_C)
            own->raw_frames[count++].anchor = (uintptr_t)frame;
        else
            count += read_place(version, frame, raw, is_wary);
        if (version->c_frame.previous >= 0 && (version->frame.is_entry < 0 || frame[version->frame.is_entry]))
            c_frame = outer;
        frame = PYTHON_FIELD(const char *, frame, version->frame.previous);
    }
    if (UNLIKELY(count == own->depth) && version->frame.owner >= 0 && own->raw_frames[count - 1].code)
        own->raw_frames[count - 1].anchor = find_anchor(frame, is_wary);
    return count;
}

/* Most frames are as they were the last time. */
INLINE void keep(struct python_frames *own, uint32_t raw_count, bool is_wary) {
    uint32_t generation = interpreter_generation(NULL);
    uint32_t valid = generation == own->generation ? own->count : 0;
    uint32_t count = 0;
    uintptr_t anchor = WALK_ANYWHERE;
    for (const struct raw_frame *outer = own->raw_frames + raw_count;
         anchor == WALK_ANYWHERE && outer-- > own->raw_frames;)
        anchor = outer->anchor ?: anchor;
    own->generation = generation - is_wary; /* it may have seen a dead object */
    for (const struct raw_frame *raw = own->raw_frames + raw_count; raw-- > own->raw_frames;) {
        struct kept *kept = &own->kept[count];
        anchor = raw->anchor ?: anchor;
        if (!raw->code)
            continue;
        if (count >= valid || kept->code != raw->code || kept->index != raw->index) {
            uint32_t frame = own->inserts[count].frame = lines_frame(raw->code, raw->index, is_wary);
            *kept = (struct kept){raw->code, raw->index, find_path(count ? kept[-1].path : 0, frame)};
            valid = 0;
        }
        own->inserts[count++].anchor = anchor;
    }
    own->count = count;
    own->is_cut = raw_count == own->depth;
}

/* NULL if the thread has never run Python, or was interrupted in here. Else the caller clears `is_busy`. */
INLINE struct python_frames *begin(struct python_frames **slot, bool is_wary) {
    if (*slot && (*slot)->is_busy)
        return NULL;
    const char *state = interpreter_own_state();
    struct python_frames *own = *slot = *slot ?: state ? create() : NULL;
    if (!own)
        return NULL;
    own->is_busy = true;
    BARRIER();
    if (state)
        keep(own, read_raw_frames(own, state, is_wary), is_wary);
    else if (interpreter_hold) /* it is finalizing */
        own->count = 0;
    return own;
}

INLINE void end(struct python_frames *own) {
    BARRIER();
    own->is_busy = false;
}

void frames_update(struct python_frames **own) {
    if (begin(own, false))
        end(*own);
}

static uint32_t merge(struct python_frames *own, struct registers registers, bool returning, uint32_t stack,
                      struct range native_stack) {
    uint64_t key = own->count && !stacks_is_overflow(stack)
                       ? (uint64_t)own->kept[own->count - 1].path << 32 | (uint64_t)own->is_cut << 31 | stack
                       : 0;
    uint32_t merged = key ? (uint32_t)(uintptr_t)map_get(&own->merged, key) : stack;
    if (!merged && key) {
        own->walker.stack = native_stack;
        merged = key >> 32 == MOST_PATHS
                     ? MARKER_TOO_MANY
                     : walk_with(&own->walker, registers, returning, own->inserts, own->count, own->is_cut);
        merged = returning ? stacks_leaf(merged, stacks_at(stack)->frame) : merged;
        if (stacks_is_overflow(merged))
            ledger_lose(LOST_STACKS);
        else
            map_put(&own->merged, key, (void *)(uintptr_t)merged);
    }
    end(own);
    return merged;
}

uint32_t frames_merge(struct python_frames **own, const struct caller *caller, const struct recalled *found,
                      struct range native_stack) {
    struct registers registers = {caller->return_address, caller->sp, *caller->fp_slot, 0};
    uint32_t stack = found->stack;
    if (LIKELY(!found->is_irregular) ? !begin(own, false) : !begin(own, true))
        return stack;
    return merge(*own, registers, true, stack, native_stack);
}

uint32_t frames_merge_sample(struct python_frames **own, struct registers registers, uint32_t stack,
                             struct range native_stack) {
    return begin(own, true) ? merge(*own, registers, false, stack, native_stack) : stack;
}

void frames_forget(struct python_frames *own) {
    if (own)
        own->count = own->is_busy = false;
}
