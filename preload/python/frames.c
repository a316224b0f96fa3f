#include "preload/python/frames.h"

#include "preload/python/lines.h"
#include "preload/unwind/stacks.h"

enum { MOST_DEPTH = 4096, CODE_TAGS = 3, INSTRUCTION_BYTES = 2, FRAME_BYTES = 104 };

struct raw_frame {
    const char *code; /* NULL for a frame that only marks a call of the evaluator */
    uint32_t index;
    uintptr_t anchor; /* an address in that call's native frame, or 0 if an outer frame has it */
};

struct kept {
    const char *code;
    uint32_t index;
};

/* A CPU sample may interrupt the thread, so it leaves `paths` alone, and the rest too while `is_busy`. */
struct python_frames {
    struct paths paths;
    bool is_busy, is_cut;
    uint32_t depth, count, generation;
    uint32_t path;                /* of `inserts` */
    struct raw_frame *raw_frames; /* innermost first */
    struct kept *kept;            /* outermost first */
    struct walk_insert *inserts;  /* the same */
    struct walk_merged merged;
    struct noted_stack once; /* for a stack that is not kept */
#ifdef CHECK_STACKS
    struct python_frames *twin;
    struct walker walker;
#endif
};

static OUT_OF_LINE struct python_frames *create(void) {
    uint64_t native_depth = ledger.header->settings.depth;
    uint32_t depth = (uint32_t)MIN(native_depth, (uint64_t)MOST_DEPTH);
    struct paths paths = {0};
    if (!paths_init(&paths, depth)) /* the larger comes first, or each retry would use up more of what is left */
        return NULL;
    struct python_frames *own =
        arena_allocate(sizeof(*own) + depth * (sizeof(*own->raw_frames) + sizeof(*own->kept) + sizeof(*own->inserts)) +
                       (native_depth + depth) * sizeof(*own->merged.links));
    if (!own)
        return NULL;
    own->paths = paths;
    own->depth = depth;
    own->raw_frames = (void *)(own + 1);
    own->kept = (void *)(own->raw_frames + depth);
    own->inserts = (void *)(own->kept + depth);
    own->merged.links = (void *)(own->inserts + depth);
    return own;
}

INLINE const char *follow(const char *object, int offset, bool is_wary) {
    bool can_read = object && offset >= 0 && (!is_wary || interpreter_can_read(object + offset, sizeof(void *), true));
    return can_read ? PYTHON_FIELD(const char *, object, offset) : NULL;
}

INLINE const char *innermost_frame(const struct python_version *version, const char *state, bool is_wary) {
    return version->state.frame >= 0
               ? PYTHON_FIELD(const char *, state, version->state.frame)
               : follow(PYTHON_FIELD(const char *, state, version->state.c_frame), version->c_frame.frame, is_wary);
}

/* False for a frame that has not begun to run. */
INLINE bool read_place(const struct python_version *version, const char *frame, struct raw_frame *raw, bool is_wary) {
    const char *code = (const char *)(PYTHON_FIELD(uintptr_t, frame, version->frame.code) & ~(uintptr_t)CODE_TAGS);
    if (!code || (is_wary && !interpreter_can_read(code, (size_t)version->code.bytes, true)) ||
        PYTHON_FIELD(const void *, code, PYTHON_TYPE_AT) != interpreter.code_type)
        return false;
    raw->code = code;
    if (version->frame.has_index) {
        raw->index = (uint32_t)MAX(PYTHON_FIELD(int, frame, version->frame.place), 0);
        return true;
    }
    intptr_t index = (PYTHON_FIELD(intptr_t, frame, version->frame.place) - (intptr_t)code - version->code.bytes) /
                     INSTRUCTION_BYTES;
    raw->index = (uint32_t)index;
    return index >= PYTHON_FIELD(int, code, version->code.first_traceable) &&
           index < PYTHON_FIELD(intptr_t, code, PYTHON_LENGTH_AT);
}

/* For a stack that is cut. */
static OUT_OF_LINE uintptr_t find_anchor(const char *frame, bool is_wary) {
    for (uint32_t seen = 0; frame && seen < MOST_DEPTH && interpreter_can_read(frame, FRAME_BYTES, is_wary); seen++) {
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
    const char *frame = innermost_frame(version, state, is_wary);
    uint32_t count = 0;
    uint32_t seen = 0;
    for (; frame && seen < own->depth && (!is_wary || interpreter_can_read(frame, FRAME_BYTES, true)); seen++) {
        struct raw_frame *raw = &own->raw_frames[count];
        bool is_first = c_frame == state + version->state.first_c_frame;
        const char *outer = is_first ? NULL : follow(c_frame, version->c_frame.previous, is_wary);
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
    own->is_cut = frame && seen == own->depth;
    if (UNLIKELY(own->is_cut) && count && version->frame.owner >= 0 && own->raw_frames[count - 1].code)
        own->raw_frames[count - 1].anchor = find_anchor(frame, is_wary);
    return count;
}

/* Most frames are as they were the last time. */
INLINE void keep(struct python_frames *own, uint32_t raw_count, bool is_wary) {
    uint32_t generation = PEEK(interpreter.generation);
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
            own->inserts[count].frame = lines_frame(raw->code, raw->index, is_wary);
            *kept = (struct kept){raw->code, raw->index};
        }
        own->inserts[count++].anchor = anchor;
    }
    own->count = count;
}

/* Brings `inserts` up to date if there is a state to read. The caller ends with `end`. */
INLINE void begin(struct python_frames *own, const char *state, uint32_t path, bool is_wary) {
    own->is_busy = true;
    BARRIER();
    if (state) {
        keep(own, read_raw_frames(own, state, is_wary), is_wary);
        own->path = path;
    } else if (interpreter_hold) { /* it is finalizing */
        own->count = own->path = 0;
    }
}

INLINE void end(struct python_frames *own) {
    BARRIER();
    own->is_busy = false;
}

/* NULL if the thread has never run Python. */
INLINE struct python_frames *own_frames(struct python_frames **slot, const char *state) {
    return LIKELY(*slot) || !state ? *slot : (*slot = create());
}

INLINE uint32_t find_path(struct python_frames *own, const char *state) {
    const struct python_version *version = interpreter.version;
    uint32_t path = paths_find(&own->paths, version, innermost_frame(version, state, false));
    if (UNLIKELY(!path))
        own->path = PATH_UNKNOWN;
    return path;
}

static uint32_t merge(struct python_frames *own, const struct walker *walker) {
    return walk_with(walker, &own->merged, own->inserts, own->count, own->is_cut);
}

/* A native stack that was recalled has no stack pointers, so it is walked again. Most of it is as in the last walk. */
static uint32_t merge_call(struct python_frames *own, const struct caller *caller, uint32_t native,
                           struct walker *walker) {
    if (!own->count || stacks_is_overflow(native) || !walk_init(walker, (uint32_t)ledger.header->settings.depth))
        return native;
    uint32_t again =
        walk_from(walker, (struct registers){caller->return_address, caller->sp, *caller->fp_slot, 0}, true);
    return stacks_leaf(again == MARKER_TOO_MANY ? again : merge(own, walker), stacks_at(native)->frame);
}

#ifdef CHECK_STACKS
/* A twin that remembers nothing reads and merges the frames of every call once more. */
static struct python_frames *read_twin(struct python_frames *own, const char *state) {
    struct python_frames *twin = own_frames(&own->twin, state);
    if (!twin)
        return NULL;
    twin->count = state ? 0 : twin->count;
    own->is_busy = true; /* a sample would share the tables of lines */
    begin(twin, state, PATH_UNKNOWN, false);
    end(own);
    return twin;
}

static void check(struct python_frames *own, const char *state, const struct caller *caller, uint32_t native,
                  struct range own_stack, uint32_t whole) {
    struct python_frames *twin = read_twin(own, state);
    if (!twin)
        return;
    twin->merged.count = 0;
    twin->walker.stack = own_stack;
    walk_forget(&twin->walker);
    unwinder_count_check(merge_call(twin, caller, native, &twin->walker) == whole);
}
#endif

void frames_update(struct python_frames **slot) {
    const char *state = interpreter_own_state();
    struct python_frames *own = own_frames(slot, state);
    if (!own || own->is_busy)
        return;
    begin(own, state, state ? find_path(own, state) : PATH_UNKNOWN, false);
    end(own);
#ifdef CHECK_STACKS
    read_twin(own, state);
#endif
}

static OUT_OF_LINE struct noted_stack *merge_anew(struct python_frames *own, const char *state, uint32_t path,
                                                  const struct caller *caller, const struct recalled *found,
                                                  struct walker *walker) {
    if (own->is_busy)
        return NULL;
    if (LIKELY(!found->is_irregular))
        begin(own, state, path, false);
    else
        begin(own, state, PATH_UNKNOWN, true);
    uint32_t stack = merge_call(own, caller, found->stack, walker);
    end(own);
    if (!stacks_is_overflow(stack) && path)
        return &paths_add_stack(&own->paths, path, found->stack, stack)->whole;
    if (stacks_is_overflow(stack) && !stacks_is_overflow(found->stack))
        ledger_lose(LOST_STACKS);
    own->once = (struct noted_stack){.stack = stack};
    return &own->once;
}

static OUT_OF_LINE struct noted_stack *merge_slowly(struct python_frames **slot, const struct caller *caller,
                                                    struct recalled *found, struct walker *walker, const char *state) {
    struct python_frames *own = own_frames(slot, state);
    if (UNLIKELY(!own))
        return NULL;
    uint32_t path = PATH_UNKNOWN;
    if (LIKELY(state && !found->is_irregular))
        path = find_path(own, state);
    else if (!state && !interpreter_hold)
        path = own->path;
    struct path_stack *kept = paths_find_stack(&own->paths, path, found->stack);
    if (UNLIKELY(!kept))
        return merge_anew(own, state, path, caller, found, walker);
    if (LIKELY(state))
        found->guess = paths_make_guess(&own->paths, kept);
    return &kept->whole;
}

struct noted_stack *frames_merge(struct python_frames **slot, const struct caller *caller, struct recalled *found,
                                 struct walker *walker) {
    const char *state = interpreter_own_state();
    struct path_stack *guessed = NULL;
    /* A stack that is irregular never has a guess. */
    if (LIKELY(state && found->guess))
        guessed = paths_confirm(&(*slot)->paths, found->guess, found->stack, interpreter.version,
                                innermost_frame(interpreter.version, state, false));
    struct noted_stack *whole = LIKELY(guessed) ? &guessed->whole : merge_slowly(slot, caller, found, walker, state);
#ifdef CHECK_STACKS
    if (whole && !found->is_irregular)
        check(*slot, state, caller, found->stack, walker->stack, whole->stack);
#endif
    return whole;
}

uint32_t frames_merge_sample(struct python_frames **slot, const struct walker *walker, uint32_t stack) {
    if (*slot && (*slot)->is_busy)
        return stack;
    const char *state = interpreter_own_state();
    struct python_frames *own = own_frames(slot, state);
    if (!own)
        return stack;
    begin(own, state, PATH_UNKNOWN, true);
    stack = own->count && !stacks_is_overflow(stack) ? merge(own, walker) : stack;
    end(own);
    return stack;
}

void frames_forget(struct python_frames *own) {
    if (!own)
        return;
    paths_forget(&own->paths);
    own->count = own->path = own->merged.count = 0;
#ifdef CHECK_STACKS
    frames_forget(own->twin);
#endif
    end(own);
}
