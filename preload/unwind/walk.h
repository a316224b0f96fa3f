/* Unwinds one thread's stack, reusing what has not changed since its last walk.
 *
 * A walk depends only on its first registers and on the words that it loads. So it keeps those words, and when it
 * meets a frame of the last walk and all the words outside that frame are unchanged, the rest is known. */
#pragma once

#include "preload/sys/arena.h"
#include "preload/sys/cpu.h"

/* A word that the walk depended on. */
struct check {
    uintptr_t slot, value;
};

enum { CHECKS_PER_FRAME = 3 };

struct walk_frame {
    uintptr_t pc, sp, fp;
    uint32_t stack;
    uint32_t check_count : 31; /* for this frame and those outside it */
    uint32_t needs_fp : 1;
};

/* Belongs to one thread, which must not enter it twice. */
struct walker {
    struct range stack; /* the part that is sure to be mapped; empty if not known */
    uint32_t depth;
    uint32_t frame_count;
    uint32_t length, root; /* of the last walk: all its frames, and the marker outside them */
    bool whole;            /* `frames` reach the innermost frame of the last walk */
    bool cut;
    struct walk_frame *frames; /* outermost first */
    struct check *checks;      /* outermost first */
    bool *is_pointer;          /* for each check: it is not of a return address */
    struct walk_step *steps;
};

/* Does nothing if it has been done. False when there is no memory. */
bool walk_init(struct walker *walker, uint32_t depth);

INLINE void walk_forget(struct walker *walker) {
    walker->frame_count = 0;
}

/* Whether the frame with this stack pointer is sure to lie between the caller and the library's next frame. */
bool walk_meets_frame(const struct caller *caller, const struct range *own_stack, uintptr_t sp);

/* The stack of these registers. `returning` says that the pc is a return address, not an interrupted instruction. */
uint32_t walk_from(struct walker *walker, struct registers registers, bool returning);

/* A frame of an interpreter's, which goes inside the native frame that holds `anchor`. */
struct walk_insert {
    uintptr_t anchor; /* or WALK_ANYWHERE */
    uint32_t frame;
};

#define WALK_ANYWHERE UINTPTR_MAX

/* The last result of walk_with, from which the next takes what has not changed. */
struct walk_merged {
    uint32_t root, count;
    struct walk_link {
        uint32_t frame, stack;
    } * links; /* outermost first; has room for the walker's depth and all inserts */
};

/* The stack of the walker's last walk, which must not have overflowed, with these frames. They come outermost first.
 * Those whose anchor lies in no frame any longer are left out. */
uint32_t walk_with(const struct walker *walker, struct walk_merged *last, const struct walk_insert *inserts,
                   uint32_t insert_count, bool is_cut);
