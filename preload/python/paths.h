/* Recalls the stack of a wrapped call that has Python frames, without decoding them.
 *
 * A path is a number for a chain of frames. It stands for each frame's code and place in that code, as raw words. A
 * thread compares its frames with the last chain, and looks up only those from the first change inwards. A path and a
 * native stack together give the whole stack. Nothing rests on a hash being unique.
 *
 * Each look-up must wait for the one before. So a caller first guesses the stack that it had the last time, and has
 * that confirmed, which takes only comparisons that the CPU can run ahead of.
 *
 * Both tables are caches. One that is full is emptied, and comes back larger up to a limit, so no call pays for
 * rehashing. They belong to one thread, which must not enter them twice. */
#pragma once

#include "preload/python/interpreter.h"

enum { PATH_UNKNOWN, PATH_EMPTY, PATH_CUT };

struct path {
    uintptr_t code, place; /* of the innermost frame */
    const struct path *caller;
    uint32_t generation; /* of that code */
    uint16_t next;
};

struct noted_stack {
    void *note;        /* for the caller, to save it a look-up; NULL at first */
    uint32_t note_ref; /* the same */
    uint32_t stack;
};

struct path_stack {
    struct noted_stack whole;
    uint32_t native;
    uint32_t stamp; /* when its path was last found */
    uint16_t path, next;
};

struct paths_index {
    uint32_t used, shift;
    uint16_t *buckets;
};

struct paths {
    uint32_t depth, times_emptied;
    uint32_t last_count, last_root, last_generation;
    struct path_step {
        uintptr_t code, place;
        uint32_t path;
    } * last;            /* outermost first */
    const char **frames; /* innermost first */
    struct paths_index path_index, stack_index;
    struct path *paths;
    struct path_stack *stacks;
};

/* For one that is all zeros. False when there is no memory. */
bool paths_init(struct paths *paths, uint32_t depth);

void paths_forget(struct paths *paths);

/* PATH_UNKNOWN if the table was full. All earlier paths are then void. */
uint32_t paths_add(struct paths *paths, uint32_t caller, uintptr_t code, uintptr_t place);

struct path_stack *paths_add_stack(struct paths *paths, uint32_t path, uint32_t native, uint32_t whole);

INLINE uint16_t *paths_bucket(const struct paths_index *index, uint64_t key, uint64_t path) {
    return &index->buckets[(key + (path << 40)) * HASH_MULTIPLIER >> index->shift];
}

INLINE uint32_t paths_extend(struct paths *paths, uint32_t caller, uintptr_t code, uintptr_t place) {
    for (uint32_t at = *paths_bucket(&paths->path_index, code + place, caller); LIKELY(at);) {
        const struct path *path = &paths->paths[at];
        if (LIKELY(path->place == place && path->caller == &paths->paths[caller] && path->code == code &&
                   path->generation == interpreter_generation((const void *)code)))
            return at;
        at = path->next;
    }
    return paths_add(paths, caller, code, place);
}

/* The path of the frames from this one outwards, which must be the calling thread's. May give what paths_add does. */
INLINE uint32_t paths_find(struct paths *paths, const struct python_version *version, const char *frame) {
    const char **outer = paths->frames;
    for (const char **end = outer + paths->depth; frame && LIKELY(outer < end);) {
        *outer++ = frame;
        frame = PYTHON_FIELD(const char *, frame, version->frame.previous);
    }
    uint32_t count = (uint32_t)(outer - paths->frames);
    uint32_t path = frame ? PATH_CUT : PATH_EMPTY;
    if (UNLIKELY(path != paths->last_root || interpreter.generation != paths->last_generation)) {
        paths->last_root = path;
        paths->last_generation = interpreter.generation;
        paths->last_count = 0;
    }
    ptrdiff_t code_at = version->frame.code;
    ptrdiff_t place_at = version->frame.place;
    struct path_step *step = paths->last;
    for (const struct path_step *known = step + MIN(count, paths->last_count);
         step < known && PYTHON_FIELD(uintptr_t, outer[-1], place_at) == step->place &&
         PYTHON_FIELD(uintptr_t, outer[-1], code_at) == step->code;
         outer--)
        path = step++->path;
    paths->last_count = count;
    for (; outer > paths->frames && LIKELY(path); outer--, step++) {
        step->code = PYTHON_FIELD(uintptr_t, outer[-1], code_at);
        step->place = PYTHON_FIELD(uintptr_t, outer[-1], place_at);
        path = step->path = paths_extend(paths, path, step->code, step->place);
    }
    return path;
}

/* NULL if it is not kept. The result is good until the next change. */
INLINE struct path_stack *paths_find_stack(struct paths *paths, uint32_t path, uint32_t native) {
    for (uint32_t at = *paths_bucket(&paths->stack_index, native, path); LIKELY(at);) {
        struct path_stack *stack = &paths->stacks[at];
        if (LIKELY(stack->native == native && stack->path == path))
            return stack;
        at = stack->next;
    }
    return NULL;
}

/* Changes whenever a path may have lost its meaning. */
INLINE uint32_t paths_stamp(const struct paths *paths) {
    return PEEK(interpreter.generation) + paths->times_emptied;
}

/* For one whose path has just been found. Returns the number by which paths_confirm takes it. */
INLINE uint16_t paths_make_guess(struct paths *paths, struct path_stack *stack) {
    stack->stamp = paths_stamp(paths);
    return (uint16_t)(stack - paths->stacks);
}

/* The stack of that number, which may be stale or 0, if it is the one for these frames. Else NULL. */
INLINE struct path_stack *paths_confirm(struct paths *paths, uint16_t guess, uint32_t native,
                                        const struct python_version *version, const char *frame) {
    struct path_stack *stack = &paths->stacks[guess];
    if (stack->native != native || stack->stamp != paths_stamp(paths))
        return NULL;
    const struct path *path = &paths->paths[stack->path];
    for (; frame; frame = PYTHON_FIELD(const char *, frame, version->frame.previous), path = path->caller)
        if (PYTHON_FIELD(uintptr_t, frame, version->frame.place) != path->place ||
            PYTHON_FIELD(uintptr_t, frame, version->frame.code) != path->code)
            return NULL;
    return path == &paths->paths[PATH_EMPTY] ? stack : NULL;
}
